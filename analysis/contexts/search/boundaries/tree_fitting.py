"""Fitting the decision tree that assigns each row to a formula that fits it.

`losses[k, i]` is the loss of row i under formula k, and a leaf is a value of k. A tree is first grown until it
separates the regions that the formulas fit. Then each predicate is reoptimized or removed to minimize the total
description length, as in tree alternating optimization (Carreira-Perpiñán and Tavallali, 2018).
"""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from learnscape.analysis.contexts.array_types import FloatArray
from learnscape.analysis.contexts.condition_tree import (
    CategoryMembership,
    LinearThreshold,
    Predicate,
    Split,
    Tree,
    assign_leaves,
    list_predicates,
    map_leaves,
)
from learnscape.analysis.contexts.search.boundaries.splits import FULL_WEIGHT_GAIN, ScoredPredicate, SplitFinder
from learnscape.analysis.contexts.search.finishing.familiar_forms import round_to_significant_digits
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS

__all__ = ["compute_tree_length", "fit_tree", "refine_tree", "refit_predicates", "round_weights"]

#: Returns a replacement for a predicate, given the rows that reach it and their gains.
_PredicateUpdate = Callable[[SplitFinder, Predicate, FloatArray, FloatArray], Predicate]

#: Oblique predicates are tried only at nodes with at least this many levels left.
_MIN_OBLIQUE_DEPTH = 3
#: Oblique predicates are tried between each pair of this many formulas, those that fit the most rows.
_OBLIQUE_FORMULA_COUNT = 3
_WEIGHT_DIGIT_COUNTS = (1, 2, 3)


def fit_tree(
    split_finder: SplitFinder,
    table: FloatArray,
    losses: FloatArray,
    *,
    initial_trees: Iterable[Tree] = (),
    max_depth: int = THRESHOLDS.max_tree_depth,
) -> Tree:
    """Return the tree with the shortest description of the rows of `table`, after refining each candidate twice.

    The candidates are `initial_trees`, a new tree of single-column predicates, and a new tree that may also have
    oblique predicates. The new trees have at most `max_depth` levels.
    """
    new_trees = _grow_trees(split_finder, table, losses, oblique_flags=(False, True), max_depth=max_depth)
    refined_trees = []
    for tree in dict.fromkeys([*initial_trees, *new_trees]):
        refined_once = refine_tree(split_finder, tree, table, losses)
        refined_trees.append(refine_tree(split_finder, refined_once, table, losses))
    return min(refined_trees, key=lambda tree: _compute_total_length(split_finder, tree, table, losses))


def compute_tree_length(split_finder: SplitFinder, tree: Tree, row_count: int) -> float:
    """Compute the length of a description of the predicates of `tree`, where it splits `row_count` rows."""
    return sum(split_finder.compute_predicate_length(predicate, row_count) for predicate in list_predicates(tree))


def _compute_total_length(split_finder: SplitFinder, tree: Tree, table: FloatArray, losses: FloatArray) -> float:
    return _select_row_losses(tree, table, losses).sum() + compute_tree_length(split_finder, tree, table.shape[1])


def _select_row_losses(tree: Tree, table: FloatArray, losses: FloatArray) -> FloatArray:
    return np.take_along_axis(losses, assign_leaves(tree, table)[None], axis=0)[0]


def _compute_gains(split: Split, table: FloatArray, losses: FloatArray) -> FloatArray:
    """Compute how much lower each row's loss is in the true branch of `split` than in the false branch."""
    return _select_row_losses(split.if_false, table, losses) - _select_row_losses(split.if_true, table, losses)


def _compute_gini_purity(sums_below: FloatArray, sums_above: FloatArray) -> FloatArray:
    """Score splits by Gini purity which, unlike the loss, rewards a split that is useful only after a further split."""
    purity_below, purity_above = (
        (sums**2).sum(axis=0) / sums.sum(axis=0).clip(1e-9) for sums in (sums_below, sums_above)
    )
    return purity_below + purity_above


def _grow_trees(
    split_finder: SplitFinder, table: FloatArray, losses: FloatArray, *, oblique_flags: Sequence[bool], max_depth: int
) -> list[Tree]:
    """Grow a tree for each of `oblique_flags`, which states whether that tree may have oblique predicates.

    The trees share their computation for as long as they select the same predicates.
    """
    row_count = table.shape[1]
    total_losses = losses.sum(axis=1)
    best_leaf = int(total_losses.argmin())
    max_gain = total_losses[best_leaf] - losses.min(axis=0).sum()
    templates = split_finder.list_single_column_templates()
    min_predicate_length = min(
        (split_finder.compute_predicate_length(template, row_count) for template in templates), default=math.inf
    )
    if max_depth == 0 or row_count < THRESHOLDS.min_context_rows or max_gain < min_predicate_length:
        return [best_leaf] * len(oblique_flags)

    responsibilities = np.exp(losses.min(axis=0) - losses)  # each formula's posterior probability for each row
    responsibilities /= responsibilities.sum(axis=0)
    formula_totals = responsibilities.sum(axis=1)
    unsplit_purity = formula_totals @ formula_totals / row_count
    min_purity_gain = THRESHOLDS.min_relative_purity_gain * responsibilities.var(axis=1).sum()

    def optimize_purity(template: Predicate) -> ScoredPredicate:
        return split_finder.optimize_predicate(template, table, responsibilities, _compute_gini_purity)

    def compute_penalized_purity(candidate: ScoredPredicate) -> float:
        length = split_finder.compute_predicate_length(candidate.predicate, row_count)
        return candidate.score - THRESHOLDS.predicate_length_weight * length

    single_column_candidates = [optimize_purity(template) for template in templates]
    all_candidates = list(single_column_candidates)
    if any(oblique_flags) and max_depth >= _MIN_OBLIQUE_DEPTH:
        all_candidates += map(optimize_purity, _list_oblique_templates(split_finder, table, responsibilities))

    def select_candidate(allow_oblique: bool) -> ScoredPredicate:
        return max(all_candidates if allow_oblique else single_column_candidates, key=compute_penalized_purity)

    trees: list[Tree] = []
    for (purity, predicate), flag_group in itertools.groupby(oblique_flags, key=select_candidate):
        flags = list(flag_group)
        if purity - unsplit_purity < min_purity_gain:
            trees += [best_leaf] * len(flags)
            continue
        matches = predicate.match_rows(table)
        true_branches, false_branches = (
            _grow_trees(split_finder, table[:, rows], losses[:, rows], oblique_flags=flags, max_depth=max_depth - 1)
            for rows in (matches, ~matches)
        )
        trees += [Split(predicate, *branches) for branches in zip(true_branches, false_branches, strict=True)]
    return trees


def _list_oblique_templates(
    split_finder: SplitFinder, table: FloatArray, responsibilities: FloatArray
) -> list[Predicate]:
    main_formula_indices = np.argsort(-responsibilities.sum(axis=1))[:_OBLIQUE_FORMULA_COUNT]
    templates: list[Predicate] = []
    for first, second in itertools.combinations(main_formula_indices, 2):
        gains = FULL_WEIGHT_GAIN * (responsibilities[first] - responsibilities[second])
        templates += split_finder.iter_oblique_templates(table, gains)
    return templates


def refine_tree(split_finder: SplitFinder, tree: Tree, table: FloatArray, losses: FloatArray) -> Tree:
    """Refit each predicate of `tree` from the root down, then prune the splits that lengthen the description."""
    if table.shape[1] == 0:
        return tree
    best_leaf = int(losses.sum(axis=1).argmin())
    if not isinstance(tree, Split):
        return best_leaf
    predicate = _refit_predicate(split_finder, tree.predicate, table, _compute_gains(tree, table, losses))
    matches = predicate.match_rows(table)
    if_true = refine_tree(split_finder, tree.if_true, table[:, matches], losses[:, matches])
    if_false = refine_tree(split_finder, tree.if_false, table[:, ~matches], losses[:, ~matches])
    candidates = [best_leaf, if_true, if_false, Split(predicate, if_true, if_false)]
    best_tree = min(candidates, key=lambda candidate: _compute_total_length(split_finder, candidate, table, losses))
    return map_leaves(best_tree, int)  # collapses splits with equal branches


def refit_predicates(split_finder: SplitFinder, tree: Tree, table: FloatArray, losses: FloatArray) -> Tree:
    """Refit each predicate of `tree` to the rows of `table`, keeping the structure of the tree."""
    return _update_predicates(_refit_predicate, split_finder, tree, table, losses)


def round_weights(split_finder: SplitFinder, tree: Tree, table: FloatArray, losses: FloatArray) -> Tree:
    """Round the weights of the oblique predicates of `tree` as far as the rows of `table` allow."""
    return _update_predicates(_round_predicate, split_finder, tree, table, losses)


def _update_predicates(
    update_predicate: _PredicateUpdate, split_finder: SplitFinder, tree: Tree, table: FloatArray, losses: FloatArray
) -> Tree:
    if not isinstance(tree, Split) or table.shape[1] == 0:
        return tree
    predicate = update_predicate(split_finder, tree.predicate, table, _compute_gains(tree, table, losses))
    matches = predicate.match_rows(table)
    if_true, if_false = (
        _update_predicates(update_predicate, split_finder, branch, table[:, rows], losses[:, rows])
        for branch, rows in ((tree.if_true, matches), (tree.if_false, ~matches))
    )
    return Split(predicate, if_true, if_false)


def _compute_net_gain(split_finder: SplitFinder, predicate: Predicate, table: FloatArray, gains: FloatArray) -> float:
    return float(gains @ predicate.match_rows(table)) - split_finder.compute_predicate_length(predicate, len(gains))


def _refit_predicate(
    split_finder: SplitFinder, predicate: Predicate, table: FloatArray, gains: FloatArray
) -> Predicate:
    """Find the variant of `predicate` that best matches the rows with positive `gains`."""
    templates = [predicate]
    if len(predicate.column_indices) > 1:
        templates += split_finder.iter_oblique_templates(table, gains)
        templates += [LinearThreshold((index,), (1.0,), 0) for index in predicate.column_indices]
    candidates = [predicate, *(split_finder.maximize_gain(template, table, gains) for template in templates)]
    return max(candidates, key=lambda candidate: _compute_net_gain(split_finder, candidate, table, gains))


def _round_predicate(
    split_finder: SplitFinder, predicate: Predicate, table: FloatArray, gains: FloatArray
) -> Predicate:
    if isinstance(predicate, CategoryMembership) or len(predicate.column_indices) == 1:
        return predicate
    candidates = []
    for digit_count in _WEIGHT_DIGIT_COUNTS:
        weights = tuple(round_to_significant_digits(weight, digit_count) for weight in predicate.weights)
        candidates.append(split_finder.maximize_gain(predicate._replace(weights=weights), table, gains))
    candidates.append(predicate)
    # Subtracting the index penalizes each further digit by one nat.
    return max(
        candidates,
        key=lambda candidate: _compute_net_gain(split_finder, candidate, table, gains) - candidates.index(candidate),
    )
