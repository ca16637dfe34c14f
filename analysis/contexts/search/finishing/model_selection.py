"""The choice of each context's models, and their conversion to the user's units."""

from collections.abc import Mapping

from learnscape.agents.formulas.columns import Variable
from learnscape.agents.formulas.formula import Formula
from learnscape.agents.formulas.simplification import get_structure_key
from learnscape.analysis.contexts import principles
from learnscape.analysis.contexts.array_types import IndexArray
from learnscape.analysis.contexts.condition_tree import list_predicates
from learnscape.analysis.contexts.search.finishing.rounding import round_formula
from learnscape.analysis.contexts.search.state import CandidateContext, SearchState
from learnscape.analysis.contexts.search.templates import TemplateDataset

__all__ = ["convert_formula", "select_models"]


def select_models(state: SearchState, existing_models: Mapping[Formula, Formula]) -> list[list[Formula]]:
    """Select the models of each context in `state`, best first, and convert them to the user's units.

    `existing_models` maps the models of an earlier fit from scaled units to the form that the user has seen, which
    they keep.
    """
    used_variables = _collect_used_variables(state)
    for context in state.contexts:
        principles.apply_content_correction(state, context)
        principles.apply_content_addition(state, context, used_variables)
    return [_convert_models(state, context, existing_models) for context in state.contexts]


def _collect_used_variables(state: SearchState) -> set[Variable]:
    """Collect the scaled variables of every column that a condition or a context's best formula reads."""
    sources = state.schema.variable_sources
    column_indices = {index for predicate in list_predicates(state.tree) for index in predicate.column_indices}
    for context in state.contexts:
        formula = context.models[0] if context.models else context.best.formula
        column_indices.update(sources[str(name)].column_index for name in formula.variables)
    return {name for name, source in sources.items() if source.column_index in column_indices}


def _convert_models(
    state: SearchState, context: CandidateContext, existing_models: Mapping[Formula, Formula]
) -> list[Formula]:
    """Round the models of `context` in the user's units, keeping the first of any that then have the same structure."""
    models_by_structure: dict[tuple, Formula] = {}
    for rank, scaled_model in enumerate(context.models):
        if scaled_model in existing_models:
            model = existing_models[scaled_model]
        else:
            # A later model may differ from the first only by a small term, which must not be rounded to zero.
            model = convert_formula(state, scaled_model, context.row_indices, allow_zero=rank == 0)
        models_by_structure.setdefault(get_structure_key(state.schema.to_scaled_units(model)), model)
    return list(models_by_structure.values())


def convert_formula(
    state: SearchState, formula: Formula, row_indices: IndexArray, *, allow_zero: bool = True
) -> Formula:
    """Convert `formula` to the user's units, with its constants rounded as far as the given rows of `state` allow."""
    row_indices = row_indices[state.dataset[row_indices].flag_inliers(formula)]
    if isinstance(state.dataset, TemplateDataset):
        rows = state.observations.select_rows(row_indices)
        return state.dataset.template.fit_law(rows, state.dataset.read_values(formula))
    return round_formula(formula, state.dataset[row_indices], state.schema, allow_zero=allow_zero)
