"""Updating a model with new rows: detect what they contradict, discard those old rows, and refit only what changed."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from learnscape.agents.formulas.formula import Formula
from learnscape.analysis.contexts import principles
from learnscape.analysis.contexts.array_types import BoolArray, FloatArray, IndexArray
from learnscape.analysis.contexts.condition_tree import Tree, assign_leaves, list_predicates
from learnscape.analysis.contexts.fitted_model import RESIDUAL_Z_THRESHOLD, Event, FittedModel, ReplayBuffer
from learnscape.analysis.contexts.observations import Observations, hash_rows
from learnscape.analysis.contexts.principles import FAILING_LEAF, PASSING_LEAF
from learnscape.analysis.contexts.search.boundaries.tree_fitting import refit_predicates
from learnscape.analysis.contexts.search.column_roles import find_time_column
from learnscape.analysis.contexts.search.description_length import ScoredFormula, get_description_length
from learnscape.analysis.contexts.search.finishing.model_selection import select_models
from learnscape.analysis.contexts.search.finishing.pipeline import finish_search, finish_unchanged_search
from learnscape.analysis.contexts.search.loop import reconcile_contexts, run_search
from learnscape.analysis.contexts.search.model_building import SearchConfig
from learnscape.analysis.contexts.search.state import CandidateContext, SearchState
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS
from learnscape.analysis.contexts.search.updating.rehearsal import add_synthetic_rows

__all__ = ["update_model"]

_MAX_BUFFER_ROWS = THRESHOLDS.search_row_count + 1000
#: Each context keeps this many rows in the replay buffer, however old they are.
_RESERVED_ROWS_PER_CONTEXT = 80
#: A batch that contradicts nothing alone is tested together with the rows before it, in windows of these sizes.
_WINDOW_SIZES = (15, 30, 60, 120, 240, 480)

#: A context needs this many new rows to be tested for drift.
_MIN_DRIFT_ROWS = 3 * THRESHOLDS.min_context_rows


class _Contradictions(NamedTuple):
    """What the new rows contradict. The masks are over all rows of the search state.

    Attributes:
        is_new: The rows that are treated as new.
        failed_regions: For each context, a tree with `FAILING_LEAF` where its models fail.
        is_crossed: The old rows that a boundary has moved across.
    """

    is_new: BoolArray
    failed_regions: list[Tree]
    is_crossed: BoolArray

    @property
    def is_empty(self) -> bool:
        return not self.is_crossed.any() and all(region == PASSING_LEAF for region in self.failed_regions)


def update_model(model: FittedModel, new_rows: Observations, config: SearchConfig) -> FittedModel:
    """Return a new model that is `model` updated with `new_rows`."""
    table, target, _ = new_rows
    if not model.replay_buffer.rows.row_count:
        model = add_synthetic_rows(model, new_rows, config.rng)
    schema = model.schema
    buffer = _extend_replay_buffer(model, new_rows, config.rng)
    buffer_indices = config.rng.permutation(buffer.rows.row_count)  # for each row of the search state
    state = config.create_state(
        schema, buffer.rows.select_rows(buffer_indices), find_time_column(schema, buffer.rows.table)
    )
    existing_models = _restore_contexts(state, model)

    contradictions = _find_contradictions(
        state, model, buffer, buffer_indices, min(len(target), THRESHOLDS.search_row_count)
    )
    has_doubled = buffer.rows.row_count >= 2 * buffer.row_count_at_last_search
    needs_full_search = has_doubled and not all(map(state.is_explained, state.contexts))

    if contradictions.is_empty and not needs_full_search:
        updated_model = _replace_models(model, state, select_models(state, existing_models))
    else:
        is_retained = _resolve_contradictions(state, contradictions)
        for context in state.contexts:
            has_new_rows = contradictions.is_new[is_retained][context.row_indices].any()
            context.frozen = bool(context.models) and not has_new_rows and not needs_full_search
        reconcile_contexts(state)
        run_search(state, config.effort, config.report_progress)
        buffer = _retain_searched_rows(buffer, np.sort(buffer_indices[is_retained]))
        chosen, alternatives = finish_search(state, state.observations, existing_models)
        updated_model = replace(model, alternatives=alternatives, **chosen._asdict())

    updated_model = replace(updated_model, replay_buffer=buffer, event_batches=[*model.event_batches, state.events])
    _expand_column_ranges(updated_model, table, target, was_out_of_range=model.flag_out_of_range_rows(table))
    return updated_model.with_summaries(buffer.rows.table, buffer.rows.target)


def _replace_models(model: FittedModel, state: SearchState, models: list[list[Formula]]) -> FittedModel:
    """Return `model` with the same conditions and the given `models`. A new first model gets new intervals."""
    contexts = [replace(context, models=new_models) for context, new_models in zip(model.contexts, models, strict=True)]
    model = replace(model, contexts=contexts)
    if model.has_current_uncertainty:
        return model
    finished = finish_unchanged_search(state, models)
    return replace(model, uncertainty=finished.uncertainty, rmse=finished.rmse, alternatives=[])


def _extend_replay_buffer(model: FittedModel, new_rows: Observations, rng: np.random.Generator) -> ReplayBuffer:
    """Append the new rows to the buffer. Drop older duplicates of them and, if it is full, random older rows."""
    buffer = model.replay_buffer
    old_count = buffer.rows.row_count
    new_indices = np.sort(rng.permutation(new_rows.row_count)[: THRESHOLDS.search_row_count])
    rows = buffer.rows.append_rows(new_rows.select_rows(new_indices))
    hashes = hash_rows(np.vstack([rows.table, rows.target]))
    old_indices = np.flatnonzero(~np.isin(hashes[:old_count], hashes[old_count:]))

    # Each context's reserved rows are kept first, then the rows in the largest window, then the others at random.
    random_keys = rng.random(len(old_indices))
    context_indices = assign_leaves(model.tree, buffer.rows.table[:, old_indices])
    is_reserved = pd.Series(random_keys).groupby(context_indices).rank().to_numpy() <= _RESERVED_ROWS_PER_CONTEXT
    is_in_window = old_indices >= old_count - min(buffer.recent_row_count, _WINDOW_SIZES[-1])
    retention_order = np.argsort(random_keys - np.where(is_in_window, 1, 0) - np.where(is_reserved, 2, 0))
    old_indices = np.sort(old_indices[retention_order[: _MAX_BUFFER_ROWS - len(new_indices)]])

    rows = rows.select_rows(np.r_[old_indices, old_count : old_count + len(new_indices)])
    recent_row_count = int((old_indices >= old_count - buffer.recent_row_count).sum()) + len(new_indices)
    return replace(buffer, rows=rows, recent_row_count=recent_row_count)


def _retain_searched_rows(buffer: ReplayBuffer, row_indices: IndexArray) -> ReplayBuffer:
    """Return the buffer after a search that kept only the sorted `row_indices`."""
    return replace(
        buffer,
        rows=buffer.rows.select_rows(row_indices),
        row_count_at_last_search=len(row_indices),
        recent_row_count=int((row_indices >= buffer.rows.row_count - buffer.recent_row_count).sum()),
    )


def _restore_contexts(state: SearchState, model: FittedModel) -> dict[Formula, Formula]:
    """Give `state` the tree and contexts of `model`. Return a map from each formula in scaled units to its original."""
    existing_models: dict[Formula, Formula] = {}
    leaves = assign_leaves(model.tree, state.table)
    for index, context in enumerate(model.contexts):
        scaled_models = [state.scale_formula(formula) for formula in context.models]
        existing_models.update(zip(scaled_models, context.models, strict=True))
        candidate = state.create_context(np.flatnonzero(leaves == index), scaled_models)
        # The earlier fit has searched this context, so it starts with part of its attempts used.
        state.contexts.append(
            replace(candidate, models=scaled_models, search_count=1, consecutive_failure_count=2, has_direct_fits=True)
        )
    state.tree = model.tree
    return existing_models


def _find_contradictions(
    state: SearchState, model: FittedModel, buffer: ReplayBuffer, buffer_indices: IndexArray, batch_size: int
) -> _Contradictions:
    """Test the last `batch_size` rows of `buffer`, then larger recent windows, until one contradicts `model`."""
    _, is_failing = model.count_wrong_models(state.table, state.observations.target)
    window_sizes = {max(batch_size, min(size, buffer.recent_row_count)) for size in (batch_size, *_WINDOW_SIZES)}
    for window_size in sorted(window_sizes):
        is_new = buffer_indices >= len(buffer_indices) - window_size
        failed_regions = [_find_failed_region(state, context, is_new, is_failing) for context in state.contexts]
        contradictions = _Contradictions(is_new, failed_regions, _flag_crossed_rows(state, model, is_new, is_failing))
        if not contradictions.is_empty:
            break
    return contradictions


def _find_failed_region(
    state: SearchState, context: CandidateContext, is_new: BoolArray, is_failing: BoolArray
) -> Tree:
    """Find where the new rows contradict `context`, either individually or by a drift too small for single rows."""
    new_rows = context.row_indices[is_new[context.row_indices]]
    region = principles.apply_restriction(state, context, new_rows, is_failing[new_rows])
    if region != PASSING_LEAF or len(new_rows) < _MIN_DRIFT_ROWS:
        return region
    dataset = state.dataset[new_rows]
    best = min(map(dataset.score_formula, context.models), key=get_description_length)
    residual_length = best.description_length - best.model_length
    drift_threshold = residual_length - THRESHOLDS.min_drift_gain - THRESHOLDS.min_drift_gain_per_row * len(new_rows)
    if dataset.refit_constants(best).description_length < drift_threshold:
        state.record_event("restriction", context, "its models are a little out everywhere")
        return FAILING_LEAF
    return PASSING_LEAF


def _flag_crossed_rows(state: SearchState, model: FittedModel, is_new: BoolArray, is_failing: BoolArray) -> BoolArray:
    """Flag the old rows that a boundary has moved across, if moving it corrects several failing new rows."""
    is_crossed = np.zeros(len(is_new), np.bool_)
    if (is_failing & is_new).sum() < THRESHOLDS.min_corrected_rows:
        return is_crossed
    noise_stds = np.array([[context.noise / model.schema.target.scale] for context in model.contexts])
    predictors = [context.models[0] for context in state.contexts]
    residuals = state.dataset.target - state.dataset.evaluate_formulas(predictors)
    losses = state.dataset.noise_model.compute_losses(residuals, noise_stds)
    refitted_tree = refit_predicates(state.split_finder, state.tree, state.table[:, is_new], losses[:, is_new])

    new_leaves = assign_leaves(refitted_tree, state.table)
    is_reassigned = new_leaves != assign_leaves(state.tree, state.table)
    is_correct = np.take_along_axis(abs(residuals) <= RESIDUAL_Z_THRESHOLD * noise_stds, new_leaves[None], axis=0)[0]
    corrected_count = (is_reassigned & is_new & is_failing & is_correct).sum()
    if corrected_count >= max(THRESHOLDS.min_corrected_rows, THRESHOLDS.min_corrected_fraction * is_new.sum()):
        old_rows = np.flatnonzero(is_reassigned & ~is_new)
        is_crossed[old_rows] = _flag_superseded_rows(state, old_rows, np.flatnonzero(is_reassigned & is_new))
    return is_crossed


def _resolve_contradictions(state: SearchState, contradictions: _Contradictions) -> BoolArray:
    """Remove the contradicted old rows from `state`, and refit its tree. Return a mask of the rows that remain."""
    is_retained = ~contradictions.is_crossed
    failed_rows: dict[CandidateContext, IndexArray] = {}
    for context, region in zip(state.contexts, contradictions.failed_regions, strict=True):
        in_region = assign_leaves(region, state.table[:, context.row_indices]) == FAILING_LEAF
        is_new = contradictions.is_new[context.row_indices]
        if not (in_region & is_new).any():
            continue
        if in_region[is_new].mean() > THRESHOLDS.total_failure_fraction:
            in_region[:] = True
        failed_rows[context] = context.row_indices[in_region & is_new]
        is_affected = in_region | _flag_rows_near_region(state, context, region, in_region, is_new)
        old_rows = context.row_indices[is_affected & ~is_new]
        is_retained[old_rows] &= ~_flag_superseded_rows(state, old_rows, failed_rows[context])

    new_contexts = _create_contexts_for_failures(state, failed_rows)
    state.dataset = state.dataset[is_retained]
    state.observations = state.observations.select_rows(is_retained)
    for context in (*state.contexts, *new_contexts):
        context.row_indices = np.flatnonzero(np.isin(np.flatnonzero(is_retained), context.row_indices))
    principles.apply_expansion(state, new_contexts)
    for context in state.contexts:
        rescored = state.create_context(context.row_indices, context.formulas)
        context.dataset = rescored.dataset
        context.scored_formulas = rescored.scored_formulas
    return is_retained


def _create_contexts_for_failures(
    state: SearchState, failed_rows: dict[CandidateContext, IndexArray]
) -> list[CandidateContext]:
    """Create a context for each group of `failed_rows` that no other context explains, up to `max_contexts`."""
    # These contexts were scored on a mixture of passing and failing rows, so rescore them on the passing rows.
    for context, row_indices in failed_rows.items():
        if len(row_indices) < context.row_count:
            passing_rows = np.setdiff1d(context.row_indices, row_indices)
            context.scored_formulas = state.create_context(passing_rows, context.models).scored_formulas

    new_contexts: list[CandidateContext] = []
    for context, row_indices in failed_rows.items():
        other_formulas = [other.best for other in state.contexts if other is not context]
        is_explained = any(_explains_rows(state, scored, row_indices) for scored in other_formulas)
        if not is_explained and len(state.contexts) + len(new_contexts) < state.max_contexts:
            new_context = state.create_context(row_indices, [other.best.formula for other in state.contexts])
            state.improve_context(new_context)
            new_contexts.append(new_context)
    return new_contexts


def _explains_rows(state: SearchState, scored: ScoredFormula, row_indices: IndexArray) -> bool:
    residuals = state.dataset[row_indices].compute_residuals(scored.formula)
    return bool(np.mean(abs(residuals) <= RESIDUAL_Z_THRESHOLD * scored.noise_std) > THRESHOLDS.min_explained_fraction)


def _flag_rows_near_region(
    state: SearchState, context: CandidateContext, region: Tree, in_region: BoolArray, is_new: BoolArray
) -> BoolArray:
    """Flag the rows of `context` that have a new row in `region` among their nearest new rows.

    The boundary of the region is known only to the spacing of the new rows. The masks are over the context's rows.
    """
    predicates = [*list_predicates(state.tree), *list_predicates(region)]
    column_indices = sorted({index for predicate in predicates for index in predicate.column_indices}) or [0]
    coordinates = state.table[column_indices]
    points = coordinates[:, context.row_indices].T / (coordinates.std(axis=1) + 1e-300)
    neighbor_count = min(is_new.sum(), 2 * len(column_indices))
    _, neighbor_indices = KDTree(points[is_new]).query(points, list(range(1, neighbor_count + 1)))
    return in_region[is_new][neighbor_indices].any(axis=1)


def _flag_superseded_rows(state: SearchState, old_rows: IndexArray, new_rows: IndexArray) -> BoolArray:
    """Flag the `old_rows` that are within the range of `new_rows` in every column that separates the two groups.

    Other old rows, such as those from an earlier date, are not contradicted by the new rows.
    """
    coordinates = state.table[list(state.split_finder.allowed_column_indices)]
    old_values = coordinates[:, old_rows]
    new_values = coordinates[:, new_rows]
    is_in_range = (old_values >= new_values.min(axis=1)[:, None]) & (old_values <= new_values.max(axis=1)[:, None])
    min_coverage = max(THRESHOLDS.min_range_coverage, 1 - THRESHOLDS.range_coverage_tolerance / len(new_rows))
    is_separating = is_in_range.sum(axis=1) < min_coverage * len(old_rows)
    return is_in_range[is_separating].all(axis=0)


def _expand_column_ranges(
    model: FittedModel, table: FloatArray, target: FloatArray, *, was_out_of_range: BoolArray
) -> None:
    """Extend the column ranges to the new rows on which most models are correct, and record that as an expansion."""
    _, is_failing = model.count_wrong_models(table, target)
    covered_values = np.hstack([model.column_ranges.T, table[:, ~is_failing]])
    model.column_ranges = np.array([covered_values.min(axis=1), covered_values.max(axis=1)])
    row_counts = Counter(assign_leaves(model.tree, table[:, ~is_failing & was_out_of_range]))
    for context_index, row_count in sorted(row_counts.items()):
        detail = f"its models hold on {row_count:,} rows beyond the data seen"
        model.event_batches[-1].append(Event("expansion", model.contexts[context_index].condition, detail))
