"""The eight principles of context identification in Edmonds (2001), "Learning appropriate contexts", section 4.

They are in the paper's order. Each logs its changes in the `SearchState`, and the text of those events is stored in
saved models. Contexts are split, merged or moved only if that shortens the total description length.
"""

import math
from collections.abc import Sequence, Set
from dataclasses import replace

import numpy as np

from learnscape.agents.formulas.columns import Variable
from learnscape.agents.formulas.formula import Formula
from learnscape.agents.formulas.simplification import get_structure_key
from learnscape.analysis.contexts.array_types import BoolArray, FloatArray, IndexArray
from learnscape.analysis.contexts.condition_text import format_condition
from learnscape.analysis.contexts.condition_tree import (
    LinearThreshold,
    Predicate,
    Split,
    Tree,
    assign_leaves,
    count_nodes,
    graft_branch,
    list_leaves,
    map_leaves,
)
from learnscape.analysis.contexts.fitted_model import Event
from learnscape.analysis.contexts.search.boundaries.partitioning import (
    propose_segments,
    rank_candidate_splits,
    rank_segmentations,
    select_covering_formulas,
)
from learnscape.analysis.contexts.search.boundaries.splits import SplitFinder
from learnscape.analysis.contexts.search.boundaries.tree_fitting import compute_tree_length, fit_tree
from learnscape.analysis.contexts.search.description_length import ScoredFormula
from learnscape.analysis.contexts.search.state import CandidateContext, MergeHistory, SearchState, renumber_leaves
from learnscape.analysis.contexts.search.templates import TemplateDataset
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS

__all__ = [
    "FAILING_LEAF",
    "MODELS_PER_CONTEXT",
    "PASSING_LEAF",
    "apply_abstraction",
    "apply_content_addition",
    "apply_content_correction",
    "apply_expansion",
    "apply_formation",
    "apply_removal",
    "apply_restriction",
    "apply_specialization",
    "find_failing_region",
]

#: Three is the fewest models among which one that is wrong is a minority.
MODELS_PER_CONTEXT = 3
#: For successive attempts at formation, the ranks of the candidate splits whose columns span the niche world's grid.
#: With no ranks, a column is segmented directly.
_GRID_COLUMN_RANKS = ((0,), (), (0, 1), (1,), (0,), (2,), (0, 2), (1, 2))
#: An existing model is kept under this multiple of the tolerance that a new model must meet.
_EXISTING_MODEL_TOLERANCE_FACTOR = 2

#: The leaves of the tree that restriction returns.
PASSING_LEAF = 0
FAILING_LEAF = 1


def apply_formation(state: SearchState, context: CandidateContext) -> tuple[Tree, list[CandidateContext]]:
    """Principle 1: clusters of models with similar domains suggest contexts.

    Formulas evolve in a niche world whose grid spans the best columns for splitting `context`. Successive attempts use
    different columns. With a template nothing evolves, and each attempt is the exact segmentation of one column.

    Returns:
        A proposed partition of `context`: a tree, and the contexts at its leaves. The tree of `state` is not changed.
    """
    table = state.table[:, context.row_indices]
    attempt_index = context.split_attempt_count
    context.split_attempt_count += 1
    if isinstance(context.dataset, TemplateDataset):
        trees = rank_segmentations(state.split_finder, table, context.dataset.build_design(context.best))
        tree = trees[attempt_index] if attempt_index < len(trees) else 0
        return _create_parts(state, context, tree, [context.best] * len(list_leaves(tree)))
    input_names = state.formula_search.select_inputs(context.dataset, context.best)
    # If the best formula leaves only noise, the residuals of a simpler one show where it imitates a boundary.
    reference = context.scored_formulas[-1] if state.is_explained(context) else context.best
    splits = rank_candidate_splits(state.split_finder, table, context.dataset, reference, input_names)
    if not splits:
        return 0, [context]

    ranks = _GRID_COLUMN_RANKS[attempt_index % len(_GRID_COLUMN_RANKS)]
    grid_columns = list(dict.fromkeys(splits[rank % len(splits)].column_indices[0] for rank in ranks))
    tree, leaf_formulas = _partition_by_local_formulas(state, context, table, grid_columns)
    if not isinstance(tree, Split):
        tree = _partition_directly(state, context, table, splits[max(attempt_index - 1, 0) % len(splits)])
        leaf_formulas = [context.best] * len(list_leaves(tree))

    return _create_parts(state, context, tree, leaf_formulas)


def _create_parts(
    state: SearchState, context: CandidateContext, tree: Tree, leaf_formulas: Sequence[ScoredFormula]
) -> tuple[Tree, list[CandidateContext]]:
    """Create a context for each leaf of `tree` that has rows of `context`, starting from the leaf's formula."""
    if not isinstance(tree, Split):
        return 0, [context]
    leaves = assign_leaves(tree, state.table[:, context.row_indices])
    used_leaves = np.unique(leaves).tolist()
    parts = [
        state.create_context(context.row_indices[leaves == leaf], [leaf_formulas[leaf].formula, *context.formulas])
        for leaf in used_leaves
    ]
    return renumber_leaves(tree, used_leaves), parts


def _partition_directly(state: SearchState, context: CandidateContext, table: FloatArray, split: Predicate) -> Tree:
    """Return the exact segmentation of the column of `split` or, if that finds no break, `split` itself."""
    column_index = split.column_indices[0]
    tree: Tree = 0
    for name, source in state.schema.variable_sources.items():
        if source.column_index == column_index and isinstance(split, LinearThreshold):
            tree = propose_segments(
                state.split_finder, table, context.dataset, context.best, column_index=column_index, variable_name=name
            )
    return tree if isinstance(tree, Split) else Split(split, 0, 1)


def _partition_by_local_formulas(
    state: SearchState, context: CandidateContext, table: FloatArray, grid_columns: list[int]
) -> tuple[Tree, list[ScoredFormula]]:
    """Evolve local formulas over `grid_columns`, and return a tree whose leaves index the few that cover `table`."""
    if not grid_columns:
        return 0, []
    local_formulas = state.formula_search.find_local_formulas(
        context.dataset, context.best, table[grid_columns], generations=THRESHOLDS.search_generations // 2
    )
    if not local_formulas:
        return 0, []
    losses = context.dataset.compute_losses(local_formulas)
    model_lengths = np.array([scored.model_length for scored in local_formulas])
    selected_indices = select_covering_formulas(state.split_finder, table, losses, model_lengths)
    tree = fit_tree(state.split_finder, table, losses[selected_indices])
    return tree, [local_formulas[index] for index in selected_indices]


def apply_abstraction(
    state: SearchState, first: CandidateContext, second: CandidateContext, *, generations: int
) -> bool:
    """Principle 2: two contexts that share their models are merged into one with a wider domain.

    Args:
        state: The search state that contains both contexts.
        first: One context.
        second: The other context.
        generations: The length of the search for a shared formula. With 0, only known formulas are tried.

    Returns:
        Whether the contexts were merged.
    """
    merged = _fit_merged_context(state, first, second, generations)
    first_index = state.contexts.index(first)
    second_index = state.contexts.index(second)
    merged_tree = map_leaves(state.tree, lambda leaf: first_index if leaf == second_index else leaf)
    saved_node_count = count_nodes(state.tree, [first.best.formula, second.best.formula])
    saved_node_count -= count_nodes(merged_tree, [merged.best.formula])
    split_finder = _select_split_finder(state, saved_node_count)
    allowance = compute_tree_length(split_finder, state.tree, merged.row_count)
    allowance -= compute_tree_length(split_finder, merged_tree, merged.row_count)
    separate_length = first.best.description_length + second.best.description_length
    if _compute_shared_length(merged, [first, second]) > separate_length + allowance:
        return False

    detail = f"joins {state.format_condition(first)} with {state.format_condition(second)}"
    state.set_tree(merged_tree, [merged if context is first else context for context in state.contexts])
    state.record_event("abstraction", merged, detail)
    return True


def _fit_merged_context(
    state: SearchState, first: CandidateContext, second: CandidateContext, generations: int
) -> CandidateContext:
    """Create the union of two contexts, search for its formula, and update their merge history."""
    earlier_formulas, search_count = first.get_merge_history(second)
    formulas = [*(scored.formula for scored in earlier_formulas), *first.formulas, *second.formulas]
    merged = state.create_context(np.union1d(first.row_indices, second.row_indices), formulas)
    if generations:
        if search_count == 1:  # the first search has shown that a shared formula is likely
            merged.search_count = 1
            state.seed_context(merged)
        merged.scored_formulas = state.formula_search.improve_formulas(
            merged.dataset,
            merged.scored_formulas,
            generations=generations,
            attempt_index=search_count,
            is_noisy=state.is_noisy(first) and state.is_noisy(second),
        )
        if search_count == 0:
            merged.add_formulas(state.formula_search.add_shapes(merged.dataset, merged.best))
        search_count += 1
    first.merge_histories[second] = MergeHistory(merged.scored_formulas, search_count)
    return merged


def apply_specialization(state: SearchState, context: CandidateContext) -> bool:
    """Principle 3: split `context` if its parts have better models. Return whether it was split."""
    subtree, parts = apply_formation(state, context)
    context_count = len(state.contexts)
    if len(parts) < 2 or context_count + len(parts) - 1 > state.max_contexts:
        return False
    if min(part.row_count for part in parts) < THRESHOLDS.min_context_rows:
        return False
    for part in parts:
        state.improve_context(part, generations=THRESHOLDS.search_generations // 2)
    split_length = sum(part.best.description_length for part in parts)
    added_node_count = count_nodes(subtree, [part.best.formula for part in parts]) - context.best.formula.size
    split_length += compute_tree_length(_select_split_finder(state, added_node_count), subtree, context.row_count)
    if split_length >= _compute_shared_length(context, parts):
        return False

    context_index = state.contexts.index(context)
    parent_condition = state.format_condition(context)
    tree = graft_branch(state.tree, context_index, subtree, first_leaf=context_count)
    state.set_tree(tree, [*state.contexts, *parts])
    for part in parts:
        if context_count == 1:
            state.record_event("formation", part, f"{part.row_count:,} rows on which the same models hold")
        else:
            state.record_event("specialisation", part, f"{part.row_count:,} rows of {parent_condition}")
    return True


def _select_split_finder(state: SearchState, extra_node_count: int) -> SplitFinder:
    """Waive the penalty for readability, unless separate contexts print `extra_node_count` > 0 more nodes than one."""
    return state.split_finder if extra_node_count > 0 else replace(state.split_finder, split_penalty=0)


def _compute_shared_length(union: CandidateContext, parts: Sequence[CandidateContext]) -> float:
    """Compute the shortest description length of `parts` under one formula of their `union`.

    Each part may keep its own noise level, so that a difference in noise alone does not justify separate contexts.
    """
    weights = union.dataset.weights.copy()
    for part in parts:
        weights[np.searchsorted(union.row_indices, part.row_indices)] /= part.best.noise_std**2
    reweighted = replace(union.dataset, weights=weights / weights.mean())
    noise_stds = [part.best.noise_std for part in parts]
    are_unequal = max(noise_stds) > THRESHOLDS.max_unweighted_noise_ratio * min(noise_stds)
    refitted = reweighted.refit_formulas(union.formulas[: THRESHOLDS.refit_count], union.best) if are_unequal else []

    extra_noise_length = 0.5 * math.log(parts[0].row_count) * (len(parts) - 1)
    lengths = [union.best.description_length]
    for scored in (union.best, *refitted):
        residual_length = sum(part.dataset.estimate_noise(scored.formula).length for part in parts)
        lengths.append(scored.model_length + extra_noise_length + residual_length)
    return min(lengths)


def apply_content_correction(state: SearchState, context: CandidateContext) -> None:
    """Principle 4: a model of `context` that is wrong where the others fit is refitted or, failing that, dropped."""
    corrected_models = []
    for index, model in enumerate(context.models):
        if context.is_fitted_by(model, tolerance_factor=_EXISTING_MODEL_TOLERANCE_FACTOR):
            corrected_models.append(model)
            continue
        refitted = context.dataset.refit_formulas([model], context.best)[0]
        other_models = context.models[:index] + context.models[index + 1 :]
        if refitted.description_length < math.inf and _is_acceptable_model(context, refitted.formula, other_models):
            corrected_models.append(refitted.formula)
            state.record_event("content correction", context, f"model {index + 1} has new constants")
        else:
            state.record_event("content correction", context, f"model {index + 1} is dropped")
    context.models = corrected_models
    if context.models:
        _promote_better_model(state, context)


def _promote_better_model(state: SearchState, context: CandidateContext) -> None:
    """Make the best formula the first model of `context`, if it is clearly better than the current first model."""
    first_model = context.dataset.score_formula(context.models[0])
    if not context.has_better_formula_than(first_model):
        return
    if context.dataset.estimate_noise(context.models[0]).std <= context.best.noise_std:
        return  # its description is longer only because it is a refinement
    other_models = [model for model in context.models if _has_new_structure(model, [context.best.formula])]
    context.models = [context.best.formula, *other_models][:MODELS_PER_CONTEXT]
    state.record_event("content correction", context, "a better model comes first")


def apply_content_addition(state: SearchState, context: CandidateContext, used_variables: Set[Variable]) -> None:
    """Principle 5: a new model that fits all of `context` is added to it.

    It may read only `used_variables` and those of the first model. A negligible term in any other column would make
    prediction require that column, and would put its labels in the saved model.
    """
    initial_count = len(context.models)
    if initial_count >= MODELS_PER_CONTEXT:
        return
    if not context.models:
        context.models = [context.best.formula]
    allowed_variables = {*used_variables, *context.models[0].variables}
    variants = state.formula_search.generate_variants(context.dataset, context.best, allowed_variables)
    for scored in [*context.scored_formulas, *variants]:
        if not allowed_variables.issuperset(scored.formula.variables):
            continue
        if len(context.models) < MODELS_PER_CONTEXT and _is_acceptable_model(context, scored.formula, context.models):
            context.models.append(scored.formula)
    added_count = len(context.models) - initial_count
    if added_count:
        detail = f"{added_count} added, which makes {len(context.models)} models"
        state.record_event("content addition", context, detail)


def _is_acceptable_model(context: CandidateContext, formula: Formula, other_models: Sequence[Formula]) -> bool:
    return context.is_fitted_by(formula) and _has_new_structure(formula, other_models)


def _has_new_structure(formula: Formula, other_models: Sequence[Formula]) -> bool:
    return all(get_structure_key(formula) != get_structure_key(model) for model in other_models)


def apply_restriction(
    state: SearchState, context: CandidateContext, row_indices: IndexArray, is_failing: BoolArray
) -> Tree:
    """Principle 6: a context does not apply where most of its models fail together.

    Scattered failures are treated as outliers, because no short condition describes them.

    Args:
        state: The search state that contains the context.
        context: The context to test.
        row_indices: The rows to test it on.
        is_failing: For each of those rows, whether at least half of the models are wrong.

    Returns:
        A tree with `FAILING_LEAF` where the context does not apply, and `PASSING_LEAF` elsewhere.
    """
    region = find_failing_region(state, row_indices, is_failing)
    if region == PASSING_LEAF:
        return region
    if region == FAILING_LEAF:
        location = "everywhere"
    else:
        location = f"where {format_condition(region, FAILING_LEAF, state.split_finder.columns)}"
    state.record_event("restriction", context, f"most of its models fail {location}")
    return region


def find_failing_region(state: SearchState, row_indices: IndexArray, is_failing: BoolArray) -> Tree:
    """Fit a tree with `FAILING_LEAF` where most of `row_indices` are failing, and `PASSING_LEAF` elsewhere."""
    if is_failing.sum() < THRESHOLDS.min_context_rows:
        return PASSING_LEAF
    probabilities = np.array([[THRESHOLDS.failure_probability_inside], [THRESHOLDS.failure_probability_outside]])
    losses = -np.log(np.where(is_failing, probabilities, 1 - probabilities))  # by leaf and row
    table = state.table[:, row_indices]
    region = fit_tree(replace(state.split_finder, split_penalty=0), table, losses)
    covered_count = (assign_leaves(region, table)[is_failing] == FAILING_LEAF).sum()
    return region if covered_count >= THRESHOLDS.min_context_rows else PASSING_LEAF


def apply_expansion(
    state: SearchState, new_contexts: Sequence[CandidateContext] = (), *, max_depth: int = THRESHOLDS.max_tree_depth
) -> None:
    """Principle 7: each context expands to the conditions under which its models fit, which restricts its neighbors.

    Args:
        state: The search state whose tree is refitted.
        new_contexts: Contexts that have formulas, but are not yet in the tree.
        max_depth: The maximum depth of a newly grown tree.
    """
    contexts = [*state.contexts, *new_contexts]
    if len(contexts) < 2:
        return
    losses = state.compute_losses(contexts)
    tree = fit_tree(state.split_finder, state.table, losses, initial_trees=[state.tree], max_depth=max_depth)
    tree = apply_removal(state, tree, losses)

    old_leaves = assign_leaves(state.tree, state.table)
    new_leaves = assign_leaves(tree, state.table)
    for leaf in np.unique(new_leaves).tolist():
        context = contexts[leaf]
        gained_count = ((new_leaves == leaf) & (old_leaves != leaf)).sum()
        lost_count = ((old_leaves == leaf) & (new_leaves != leaf)).sum()
        condition = format_condition(tree, leaf, state.split_finder.columns)
        if context in new_contexts:
            state.events.append(Event("formation", condition, f"{gained_count:,} rows on which new models hold"))
        elif gained_count >= THRESHOLDS.min_context_rows:
            state.record_event("expansion", context, f"its models hold on {gained_count:,} more rows: now {condition}")
        if lost_count >= THRESHOLDS.min_context_rows:
            detail = f"other models do better on {lost_count:,} rows: now {condition}"
            state.record_event("restriction", context, detail)
    state.set_tree(tree, contexts)


def apply_removal(state: SearchState, tree: Tree, losses: FloatArray) -> Tree:
    """Principle 8: a context with almost no rows is removed.

    Args:
        state: The search state, for its rows and its log.
        tree: A proposed tree.
        losses: The loss of each row under the best formula of each leaf, with shape (leaf_count, row_count).

    Returns:
        `tree`, in which each removed leaf is replaced by the remaining leaf with the lowest loss on its rows.
    """
    leaves = assign_leaves(tree, state.table)
    row_counts = np.bincount(leaves, minlength=len(losses))
    remaining_leaves = np.flatnonzero(row_counts >= min(THRESHOLDS.min_context_rows, row_counts.max()))
    for leaf, context in enumerate(state.contexts):
        if leaf not in remaining_leaves:
            state.record_event("removal", context, f"{row_counts[leaf]} rows are left to it")

    def replace_removed_leaf(leaf: int) -> int:
        if leaf in remaining_leaves:
            return leaf
        total_losses = losses[remaining_leaves][:, leaves == leaf].sum(axis=1)
        return int(remaining_leaves[total_losses.argmin()])

    return map_leaves(tree, replace_removed_leaf)
