"""The main loop of the search: the order in which the principles are applied, and the stopping rules."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from learnscape.analysis.contexts import principles
from learnscape.analysis.contexts.search.dataset import ScaledDataset
from learnscape.analysis.contexts.search.state import CandidateContext, SearchState
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS

__all__ = ["ProgressCallback", "reconcile_contexts", "run_search"]

#: Called with the number of completed generations and their maximum.
ProgressCallback = Callable[[float, float], None]


def run_search(state: SearchState, effort: float, report_progress: ProgressCallback | None) -> None:
    """Improve and split the contexts of `state` until none needs a search, then try to merge them, and repeat."""
    generation_budget = effort * THRESHOLDS.generation_budget
    while state.formula_search.generation_count < generation_budget:
        state.record_snapshots()
        pending = [context for context in state.contexts if _needs_search(state, context, effort)]
        if pending:
            _improve_and_split(state, pending, effort)
        elif state.template or not _attempt_merges(state, effort):  # a template has no shared formula to search for
            break
        if report_progress is not None:
            report_progress(min(state.formula_search.generation_count, generation_budget), generation_budget)

    if not all(map(state.is_explained, state.contexts)):
        principles.apply_expansion(state, max_depth=THRESHOLDS.curved_boundary_depth)
    for context in state.contexts:
        if not context.frozen:
            state.improve_context(context, generations=0)
            context.scored_formulas = state.formula_search.simplify_formulas(context.dataset, context.scored_formulas)
    if report_progress is not None:
        report_progress(generation_budget, generation_budget)


def _improve_and_split(state: SearchState, contexts: list[CandidateContext], effort: float) -> None:
    for context in contexts:
        # Direct fits are costly, so a part of the table gets them only if evolution has failed to find a precise law.
        is_stuck = context.consecutive_failure_count > 1 and not state.is_noisy(context)
        if not context.has_direct_fits and (len(state.contexts) == 1 or is_stuck):
            state.seed_context(context)
        state.improve_context(context)
    state.record_snapshots()
    if any(context.consecutive_failure_count == 0 for context in contexts):
        reconcile_contexts(state)
    splittable = [context for context in contexts if context in state.contexts and _may_split(state, context, effort)]
    were_split = [principles.apply_specialization(state, context) for context in splittable]
    if any(were_split):
        reconcile_contexts(state)


def _needs_search(state: SearchState, context: CandidateContext, effort: float) -> bool:
    has_attempts = context.consecutive_failure_count < effort * _count_attempts(state, context)
    return not context.frozen and (context.search_count == 0 or has_attempts)


def _may_split(state: SearchState, context: CandidateContext, effort: float) -> bool:
    has_attempts = context.split_attempt_count < effort * _count_attempts(state, context)
    return has_attempts and len(state.contexts) < state.max_contexts


def _count_attempts(state: SearchState, context: CandidateContext) -> int:
    """Return how many searches in a row may fail to improve `context`, and how many attempts to split it."""
    if not state.is_explained(context):
        attempts = THRESHOLDS.attempts_per_predictable_fraction * state.measure_dependence(context).predictable_fraction
        return min(max(math.ceil(attempts), THRESHOLDS.min_attempts), THRESHOLDS.max_attempts)
    if state.template:  # its search is exact, so one attempt finds all that there is
        return 1
    # Large residuals can hide a pattern from the test, and a large formula can approximate a simpler one.
    return THRESHOLDS.speculative_attempts if context.has_large_residuals or not state.is_settled(context) else 0


def reconcile_contexts(state: SearchState) -> None:
    """Refit the boundaries in `state` to the current formulas, and merge the contexts that already share a formula."""
    principles.apply_expansion(state)
    while _merge_overlapping_pair(state):
        principles.apply_expansion(state)


def _merge_overlapping_pair(state: SearchState) -> bool:
    """Merge the first pair of contexts that share a formula without a search. Return whether there was one."""
    for first, second in _list_mergeable_pairs(state):
        overlaps = _fits_other_context(first, second) or _fits_other_context(second, first)
        if overlaps and principles.apply_abstraction(state, first, second, generations=0):
            return True
    return False


def _list_mergeable_pairs(state: SearchState) -> list[tuple[CandidateContext, CandidateContext]]:
    pairs = itertools.combinations(state.contexts, 2)
    return [(first, second) for first, second in pairs if not (first.frozen and second.frozen)]


def _fits_other_context(context: CandidateContext, other: CandidateContext) -> bool:
    """Return whether the best formula of `context` approximately fits the rows of `other`."""
    residuals = other.dataset[: THRESHOLDS.screening_row_count].compute_residuals(context.best.formula)
    return bool(np.median(abs(residuals)) < THRESHOLDS.noise_z_score * other.best.noise_std)


def _attempt_merges(state: SearchState, effort: float) -> bool:
    """Search for a shared formula for each pair of contexts that may have one, until one pair is merged.

    Returns:
        Whether any pair had attempts left.
    """
    has_searched = False
    for first, second in _list_mergeable_pairs(state):
        search_count = first.get_merge_history(second).search_count
        if search_count < effort * _count_merge_attempts(state, first, second):
            has_searched = True
            generations = THRESHOLDS.search_generations if search_count else THRESHOLDS.search_generations // 2
            if principles.apply_abstraction(state, first, second, generations=generations):
                reconcile_contexts(state)
                break
    return has_searched


def _count_merge_attempts(state: SearchState, first: CandidateContext, second: CandidateContext) -> int:
    """Return how many searches to spend on one formula for `first` and `second`.

    There are none if their formulas disagree where they meet, and several if a shared formula has nearly succeeded.
    """
    target_std = np.concatenate([first.dataset.target, second.dataset.target]).std()
    noise_std = max(first.best.noise_std, second.best.noise_std)
    max_mismatch = THRESHOLDS.precise_relative_error * target_std
    compared_rows = state.select_boundary_rows(first, second)
    are_adjacent = len(compared_rows) > 0
    are_explained = state.is_explained(first) and state.is_explained(second)
    if not are_adjacent:
        unshared_variables = set(first.best.formula.variables) ^ set(second.best.formula.variables)
        if len(unshared_variables) > 1 or not are_explained:
            return 0
        compared_rows = _select_overlapping_rows(first, second)
    if len(compared_rows):
        differences = np.subtract(*compared_rows.evaluate_formulas([first.best.formula, second.best.formula]))
        if not are_adjacent:  # the indicator of a label can supply a constant offset
            differences -= np.median(differences)
        if np.median(abs(differences)) > max(THRESHOLDS.noise_z_score * noise_std, max_mismatch):
            return 0
    shared_formulas = first.get_merge_history(second).scored_formulas
    has_nearly_succeeded = bool(shared_formulas) and shared_formulas[0].noise_std < max_mismatch
    return THRESHOLDS.merge_attempts if has_nearly_succeeded and are_explained else 1


def _select_overlapping_rows(first: CandidateContext, second: CandidateContext) -> ScaledDataset:
    """Select the rows of `first` that are within the range of `second` in every variable of their best formulas."""
    variables = [*first.best.formula.variables, *second.best.formula.variables]
    is_used = np.isin(first.dataset.variable_names, variables)
    first_inputs = first.dataset.inputs[is_used]
    second_inputs = second.dataset.inputs[is_used]
    minimums = second_inputs.min(axis=1, keepdims=True)
    maximums = second_inputs.max(axis=1, keepdims=True)
    return first.dataset[((first_inputs >= minimums) & (first_inputs <= maximums)).all(axis=0)]
