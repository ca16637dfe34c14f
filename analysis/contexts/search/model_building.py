"""The first fit: search a sample of the rows, refit the result to all of them, and build the `FittedModel`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from learnscape.analysis.contexts import principles
from learnscape.analysis.contexts.array_types import IndexArray
from learnscape.analysis.contexts.condition_tree import assign_leaves
from learnscape.analysis.contexts.fitted_model import FittedModel, ReplayBuffer
from learnscape.analysis.contexts.forms import Form
from learnscape.analysis.contexts.observations import Observations
from learnscape.analysis.contexts.schema import Schema
from learnscape.analysis.contexts.search.boundaries.splits import SplitFinder
from learnscape.analysis.contexts.search.boundaries.tree_fitting import refit_predicates
from learnscape.analysis.contexts.search.column_roles import find_time_column
from learnscape.analysis.contexts.search.dataset import ScaledDataset
from learnscape.analysis.contexts.search.finishing.pipeline import finish_search
from learnscape.analysis.contexts.search.formulas.evolution import FormulaSearch
from learnscape.analysis.contexts.search.loop import ProgressCallback, run_search
from learnscape.analysis.contexts.search.series import apply_change_points
from learnscape.analysis.contexts.search.state import SearchState
from learnscape.analysis.contexts.search.templates import Template, TemplateDataset, TemplateSearch
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS

__all__ = ["SearchConfig", "fit_model"]


@dataclass
class SearchConfig:
    """The validated arguments of a `ContextRegressor`, for one call to `fit` or `partial_fit`."""

    condition_column_indices: Sequence[int]
    function_names: Sequence[str]
    max_contexts: int
    effort: float
    rng: np.random.Generator
    report_progress: ProgressCallback | None = None
    template: Form | None = None

    def create_state(self, schema: Schema, observations: Observations, time_column: int | None = None) -> SearchState:
        """Create a search state for `observations`, with no contexts yet. `time_column` orders them in time."""
        split_penalty = THRESHOLDS.split_penalty_per_row * observations.row_count
        if self.template is None:
            dataset = ScaledDataset.from_observations(schema, observations, time_column)
            formula_search = FormulaSearch(self.function_names, self.rng)
        else:
            template = Template(self.template, schema, observations)
            dataset = TemplateDataset.from_observations(schema, observations, time_column, template=template)
            formula_search = TemplateSearch((), self.rng)
        return SearchState(
            schema=schema,
            observations=observations,
            dataset=dataset,
            split_finder=SplitFinder(schema.columns, self.condition_column_indices, split_penalty),
            formula_search=formula_search,
            max_contexts=self.max_contexts if self.condition_column_indices else 1,
        )


def fit_model(schema: Schema, observations: Observations, config: SearchConfig) -> FittedModel:
    """Fit a model to `observations`, starting from one context with a constant formula."""
    time_column = find_time_column(schema, observations.table)
    # Rows are sampled in proportion to their weights (Efraimidis and Spirakis, 2006).
    observations = observations.select_rows(np.argsort(config.rng.exponential(1 / observations.weights)))

    def create_state(rows: IndexArray) -> SearchState:
        return config.create_state(schema, observations.select_rows(rows), time_column)

    all_rows = np.arange(observations.row_count)
    search_rows = all_rows[: THRESHOLDS.search_row_count]
    state = create_state(search_rows)
    state.contexts = [state.create_context(search_rows)]
    run_search(state, config.effort, config.report_progress)

    if observations.row_count > len(search_rows):
        rare_rows = _find_failing_regions(state, create_state(all_rows))
        if len(rare_rows) and len(state.contexts) < state.max_contexts:
            search_rows = config.rng.permutation(np.union1d(search_rows, rare_rows))
            state = _transfer_contexts(state, create_state(search_rows))
            rare_context = state.create_context(np.flatnonzero(np.isin(search_rows, rare_rows)))
            state.improve_context(rare_context)
            principles.apply_expansion(state, [rare_context])
            run_search(state, config.effort, config.report_progress)
    if state.is_series and state.max_contexts > 1 and state.template is None:
        apply_change_points(state)
    if observations.row_count > len(search_rows):
        refinement_rows = np.union1d(all_rows[: THRESHOLDS.refinement_row_count], search_rows)
        state = _transfer_contexts(state, create_state(refinement_rows))
        for context in state.contexts:
            state.improve_context(context, generations=0)

    chosen, alternatives = finish_search(state, observations, existing_models={})
    return FittedModel(
        schema=schema,
        column_ranges=np.array([observations.table.min(axis=1), observations.table.max(axis=1)]),
        replay_buffer=ReplayBuffer(observations.select_rows(search_rows), len(search_rows)),
        event_batches=[state.events],
        alternatives=alternatives,
        **chosen._asdict(),
    )


def _find_failing_regions(state: SearchState, full_state: SearchState) -> IndexArray:
    """Select rows of `full_state` from the regions where the contexts of `state` fail, which a sample can miss."""
    leaves = assign_leaves(state.tree, full_state.table)
    failing_rows = [np.empty(0, np.intp)]
    for index, context in enumerate(state.contexts):
        rows = np.flatnonzero(leaves == index)
        is_failing = ~full_state.dataset[rows].flag_inliers(context.best.formula)
        region = principles.find_failing_region(full_state, rows, is_failing)
        failing_rows.append(rows[assign_leaves(region, full_state.table[:, rows]) == principles.FAILING_LEAF])
    return np.concatenate([rows[: THRESHOLDS.rare_regime_row_count] for rows in failing_rows])


def _transfer_contexts(source: SearchState, destination: SearchState) -> SearchState:
    """Refit the boundaries and the constants of `source` to the rows of `destination`, and return it."""
    losses = destination.compute_losses(source.contexts)
    tree = refit_predicates(source.split_finder, source.tree, destination.table, losses)
    destination.events = source.events
    destination.history = source.history
    destination.set_tree(tree, [replace(context, row_indices=np.empty(0, np.intp)) for context in source.contexts])
    return destination
