"""The order of the finishing steps: rounding, refinement or continuity, and limits on extrapolation."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from learnscape.agents.formulas.evaluation import compute_rmse
from learnscape.agents.formulas.formula import Formula
from learnscape.agents.functions import FUNCTIONS
from learnscape.analysis.contexts import principles
from learnscape.analysis.contexts.array_types import BoolArray, FloatArray
from learnscape.analysis.contexts.condition_text import format_condition
from learnscape.analysis.contexts.condition_tree import (
    Tree,
    assign_leaves,
    count_nodes,
    evaluate_laws,
    graft_branch,
    list_leaves,
    list_used_columns,
    map_leaves,
)
from learnscape.analysis.contexts.fitted_model import RESIDUAL_Z_THRESHOLD, Alternative, Context, Event
from learnscape.analysis.contexts.observations import Observations
from learnscape.analysis.contexts.search.boundaries.tree_fitting import round_weights
from learnscape.analysis.contexts.search.finishing.continuity import join_laws, unfold_hinges
from learnscape.analysis.contexts.search.finishing.extrapolation import limit_inputs, limit_outputs
from learnscape.analysis.contexts.search.finishing.model_selection import convert_formula, select_models
from learnscape.analysis.contexts.search.finishing.refinement import refine_laws
from learnscape.analysis.contexts.search.pareto_front import select_front, select_snapshots
from learnscape.analysis.contexts.search.state import SearchState, Snapshot
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS
from learnscape.analysis.contexts.summaries import summarize_contexts
from learnscape.analysis.contexts.uncertainty.boundaries import estimate_uncertainty

__all__ = ["finish_search", "finish_unchanged_search"]

#: If residuals have heavy tails, a context's noise is raised until this fraction of its rows counts as correct.
_MIN_CORRECT_FRACTION = 0.975


def finish_search(
    state: SearchState, all_rows: Observations, existing_models: Mapping[Formula, Formula]
) -> tuple[Alternative, list[Alternative]]:
    """Return the model that the search has chosen, and the other models on its Pareto front.

    Args:
        state: The result of the search.
        all_rows: The training rows, of which `state` may have a sample.
        existing_models: The models of an earlier fit, as for `select_models`. They are not changed.
    """
    tree = round_weights(state.split_finder, state.tree, state.table, state.compute_losses(state.contexts))
    state.set_tree(tree, state.contexts)
    draft = _Draft(state, state.tree, select_models(state, existing_models), existing_models.values())
    is_precise = all(state.is_explained(context) and not context.has_large_residuals for context in state.contexts)
    may_refine = "hinge" in state.formula_search.function_names and not (
        is_precise or state.is_series or state.template
    )
    is_refined = may_refine and draft.refine_laws()
    if not is_refined:
        draft.unfold_hinges(state.events)
    draft.join_laws()
    # Many formulas can be precise and still only approximate a curve.
    if not is_precise or sum(context.best.formula.size for context in state.contexts) > THRESHOLDS.max_exact_size:
        is_law = not is_refined and all(map(state.is_settled, state.contexts))
        max_distance = THRESHOLDS.near_probe_distance if is_law else THRESHOLDS.far_probe_distance
        draft.limit_extrapolation(max_distance, faded_column=state.time_column if is_refined else None)
    chosen = draft.build_alternative(all_rows)

    current = Snapshot(state.tree, tuple(context.best.formula for context in state.contexts))
    snapshots = [snapshot for snapshot in select_snapshots(state) if is_refined or snapshot != current]
    return chosen, _select_alternatives(state, chosen, snapshots, all_rows)


def finish_unchanged_search(state: SearchState, models: list[list[Formula]]) -> Alternative:
    """Describe the tree of `state` with `models`, which are in the user's units, without changing either."""
    return _Draft(state, state.tree, models).build_alternative(state.observations)


def _select_alternatives(
    state: SearchState, chosen: Alternative, snapshots: Sequence[Snapshot], all_rows: Observations
) -> list[Alternative]:
    """Finish `snapshots` on a sample of the rows, and keep those that make a Pareto front with `chosen`.

    One that reads a further column is left out, because a saved model would have to describe that column.
    """
    rows = slice(THRESHOLDS.search_row_count)
    sample_state = replace(state, observations=state.observations.select_rows(rows), dataset=state.dataset[rows])
    used_columns = set(
        list_used_columns(state.schema, chosen.tree, [model for context in chosen.contexts for model in context.models])
    )
    chosen_size = count_nodes(chosen.tree, [context.models[0] for context in chosen.contexts])
    points = [(chosen_size, chosen.rmse or 0.0, chosen)]
    for tree, formulas in snapshots:
        leaves = assign_leaves(tree, sample_state.table)
        laws = [
            convert_formula(sample_state, formula, np.flatnonzero(leaves == leaf))
            for leaf, formula in enumerate(formulas)
        ]
        if not used_columns.issuperset(list_used_columns(state.schema, tree, laws)):
            continue
        draft = _Draft(sample_state, tree, [[law] for law in laws])
        draft.unfold_hinges(events=[])
        draft.join_laws()
        draft.limit_extrapolation(THRESHOLDS.far_probe_distance)
        alternative = draft.build_alternative(all_rows)
        size, error = count_nodes(draft.tree, draft.laws), alternative.rmse or 0.0
        # The chosen model stays on the front, even if a smaller one has a lower training error.
        if size > chosen_size or (size < chosen_size and (1 - THRESHOLDS.min_front_gain) * error > points[0][1]):
            points.append((size, error, alternative))
    return [member for _, _, member in select_front(points, THRESHOLDS.min_front_gain) if member is not chosen]


@dataclass
class _Draft:
    """A model in the user's units, while it is finished on the rows of `state`.

    Attributes:
        state: Supplies the rows and the settings.
        tree: The conditions.
        models: The models of each leaf, best first.
        fixed_laws: First models that must not change.
    """

    state: SearchState
    tree: Tree
    models: list[list[Formula]]
    fixed_laws: Container[Formula] = ()

    def __post_init__(self) -> None:
        self._renumber_contexts()

    @property
    def laws(self) -> list[Formula]:
        return [context_models[0] for context_models in self.models]

    def refine_laws(self) -> bool:
        """Put a refinement before the models of each context if that predicts better, and return whether it does."""
        indices = self._list_free_contexts()
        inliers = self.state.observations.select_rows(self._flag_inliers())
        refinements = refine_laws(self.state, self.tree, self.laws, inliers) if indices else None
        if refinements is None:
            return False
        for index in indices:
            self.models[index] = [refinements[index], *self.models[index]][: principles.MODELS_PER_CONTEXT]
        return True

    def unfold_hinges(self, events: list[Event]) -> None:
        """Divide each context at the hinges of its law, unless that law is too large to be worth repeating."""
        state = self.state
        for index in self._list_free_contexts():
            law, *other_models = self.models[index]
            if law.size > THRESHOLDS.max_formula_size or state.template or FUNCTIONS["hinge"] not in law.nodes:
                continue
            table = state.table[:, self._flag_members(index, state.table)]
            branch, pieces = unfold_hinges(law, state.schema, table, state.split_finder.allowed_column_indices)
            if len(pieces) == 1 or len(set(list_leaves(self.tree))) + len(pieces) - 1 > state.max_contexts:
                continue
            self.tree = graft_branch(self.tree, index, branch, first_leaf=len(self.models))
            for piece in pieces:
                condition = format_condition(self.tree, len(self.models), state.schema.columns)
                events.append(Event("formation", condition, "its law is one piece of a law with a hinge"))
                self.models.append([piece, *other_models])
        self._renumber_contexts()

    def join_laws(self) -> None:
        """Move thresholds to where the laws meet. A template's constants are refitted to the moved thresholds."""
        template = self.state.template
        inliers = self.state.observations.select_rows(self._flag_inliers())

        def refit_laws(tree: Tree, laws: Sequence[Formula]) -> list[Formula]:
            assert template is not None
            leaves = assign_leaves(tree, inliers.table)
            return [
                law if law in self.fixed_laws else template.refit_law(law, inliers.select_rows(leaves == leaf))
                for leaf, law in enumerate(laws)
            ]

        self.tree, laws = join_laws(self.tree, self.laws, self.state.schema, inliers, refit_laws if template else None)
        self.models = [[law, *models[1:]] for law, models in zip(laws, self.models, strict=True)]

    def limit_extrapolation(self, max_distance: float, faded_column: int | None = None) -> None:
        """Keep the laws from diverging within `max_distance` column ranges of the rows. A template keeps its form."""
        if self.state.template:
            return
        for index in self._list_free_contexts():
            flag_members = partial(self._flag_members, index)
            self.models[index][0] = limit_inputs(
                self.laws[index],
                self.state.schema,
                self.state.observations,
                flag_members,
                max_distance=max_distance,
                faded_column=faded_column,
            )
        limited_laws = limit_outputs(self.tree, self.laws, self.state.schema, self.state.observations)
        for index in self._list_free_contexts():
            self.models[index][0] = limited_laws[index]

    def build_alternative(self, all_rows: Observations) -> Alternative:
        """Add the noise, the intervals and the summaries of each context."""
        state = self.state
        is_inlier = self._flag_inliers()
        leaves = assign_leaves(self.tree, state.table)
        residuals = self._compute_residuals(state.observations)
        template = state.template.form if state.template else None
        uncertainty = estimate_uncertainty(
            state.schema,
            self.tree,
            self.laws,
            state.observations,
            is_inlier,
            template=template,
            time_column=state.time_column,
        )
        shares = np.bincount(assign_leaves(self.tree, all_rows.table), all_rows.weights) / all_rows.weights.sum()
        contexts = []
        for index in range(len(self.models)):
            rows = (leaves == index) & is_inlier
            noise = _estimate_noise_std(
                residuals[rows], state.observations.weights[rows], state.dataset.count_constants(self.models[index][-1])
            )
            noise = max(noise, state.dataset.noise_model.min_std * state.schema.target.scale)
            condition = format_condition(self.tree, index, state.schema.columns)
            contexts.append(Context(condition, self.models[index], float(noise), float(shares[index])))
        column_indices = list_used_columns(
            state.schema, self.tree, [model for models in self.models for model in models]
        )
        summaries = summarize_contexts(state.schema, self.tree, column_indices, all_rows.table, all_rows.target)
        rmse = compute_rmse(self._compute_residuals(all_rows) * np.sqrt(all_rows.weights / all_rows.weights.mean()))
        return Alternative(self.tree, contexts, summaries, uncertainty, rmse)

    def _list_free_contexts(self) -> list[int]:
        return [index for index, law in enumerate(self.laws) if law not in self.fixed_laws]

    def _renumber_contexts(self) -> None:
        """Number the contexts in the order of their leaves, and drop those that have none."""
        leaf_order = list(dict.fromkeys(list_leaves(self.tree)))
        self.tree = map_leaves(self.tree, leaf_order.index)
        self.models = [self.models[leaf] for leaf in leaf_order]

    def _flag_members(self, index: int, table: FloatArray) -> BoolArray:
        return assign_leaves(self.tree, table) == index

    def _compute_residuals(self, rows: Observations) -> FloatArray:
        """Compute the residuals of `rows`. One on which its law is undefined, outside the search's sample, gets 0."""
        residuals = rows.target - evaluate_laws(self.state.schema, self.tree, self.laws, rows.table)
        return np.nan_to_num(residuals, posinf=0, neginf=0)

    def _flag_inliers(self) -> BoolArray:
        dataset = self.state.dataset
        residuals = self._compute_residuals(self.state.observations) / self.state.schema.target.scale
        leaves = assign_leaves(self.tree, self.state.table)
        is_inlier = np.empty(len(residuals), np.bool_)
        for rows in leaves == np.arange(len(self.models))[:, None]:
            is_inlier[rows] = dataset.noise_model.flag_inliers(residuals[rows], dataset.target[rows])
        return is_inlier


def _estimate_noise_std(residuals: FloatArray, weights: FloatArray, constant_count: int) -> float:
    degrees_of_freedom = max(len(residuals) - constant_count, len(residuals) / 2)
    noise_std = np.sqrt(np.average(residuals**2, weights=weights) * len(residuals) / degrees_of_freedom)
    return max(noise_std, np.quantile(abs(residuals), _MIN_CORRECT_FRACTION) / RESIDUAL_Z_THRESHOLD)
