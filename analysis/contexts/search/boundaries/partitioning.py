"""Proposals for partitioning a context: which columns to split on, and which formulas to give the parts."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from learnscape.agents.formulas.simplification import build_weighted_sum, extract_terms
from learnscape.analysis.contexts.array_types import BoolArray, FloatArray, IndexArray
from learnscape.analysis.contexts.condition_tree import CategoryMembership, LinearThreshold, Predicate, Split, Tree
from learnscape.analysis.contexts.search.boundaries.segmentation import segment_regression, segment_sequence
from learnscape.analysis.contexts.search.boundaries.splits import SplitFinder
from learnscape.analysis.contexts.search.dataset import ScaledDataset
from learnscape.analysis.contexts.search.description_length import ScoredFormula
from learnscape.analysis.contexts.search.residuals import (
    MAX_STANDARDIZED_RESIDUAL,
    assign_quantile_bins,
    standardize_values,
)
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS

__all__ = [
    "build_interval_tree",
    "propose_segments",
    "rank_candidate_splits",
    "rank_segmentations",
    "select_covering_formulas",
]

#: A numeric column is discretized into this many bins.
_BIN_COUNT = 32
#: One proposal has at most this many formulas.
_MAX_FORMULA_COUNT = 6

#: The regression on the residuals uses the largest set of features that has this many rows per feature.
_MIN_ROWS_PER_FEATURE = 20
_RIDGE_PENALTY = 1e-6
#: This is added to a residual variance, to keep its log finite.
_VARIANCE_OFFSET = 1e-3


def rank_candidate_splits(
    split_finder: SplitFinder,
    table: FloatArray,
    dataset: ScaledDataset,
    scored: ScoredFormula,
    input_names: Sequence[str],
) -> list[Predicate]:
    """Find, for each column, the split that most improves a quadratic regression on the residuals of `scored`.

    Args:
        split_finder: Supplies the allowed columns.
        table: The rows in the user's units.
        dataset: The same rows in scaled units.
        scored: The current formula for those rows.
        input_names: The variables of the regression.

    Returns:
        At most one predicate for each column, best first.
    """
    design = _build_residual_design(dataset, scored, input_names)
    candidates = []
    for template in split_finder.list_single_column_templates():
        bin_indices = _assign_bins(template, table)
        bins = np.flatnonzero(np.bincount(bin_indices))
        if len(bins) < 2:
            continue
        blocks = (design[:, bin_indices == bin_index] for bin_index in bins)
        gram_matrices = np.array([block @ block.T for block in blocks])
        if isinstance(template, CategoryMembership):  # labels have no order, so sort them by mean residual
            order = np.argsort(gram_matrices[:, 0, -1] / gram_matrices[:, 0, 0])
            bins = bins[order]
            gram_matrices = gram_matrices[order]
        cumulative_matrices = gram_matrices.cumsum(axis=0)
        lengths_below = _compute_regression_lengths(cumulative_matrices[:-1])
        lengths_above = _compute_regression_lengths(cumulative_matrices[-1] - cumulative_matrices[:-1])
        lengths = lengths_below + lengths_above
        is_below = np.isin(bin_indices, bins[: lengths.argmin() + 1])
        candidates.append((lengths.min(), _fit_predicate(split_finder, template, table, is_below)))
    candidates.sort(key=lambda candidate: candidate[0])
    return [predicate for length, predicate in candidates if length < np.inf]


def propose_segments(
    split_finder: SplitFinder,
    table: FloatArray,
    dataset: ScaledDataset,
    scored: ScoredFormula,
    *,
    column_index: int,
    variable_name: str,
) -> Tree:
    """Divide an ordered column into intervals, in each of which its effect on the target is constant or linear.

    Args:
        split_finder: Rounds the thresholds.
        table: The rows in the user's units.
        dataset: The same rows in scaled units.
        scored: The current formula for those rows. Its terms in other variables are subtracted from the target.
        column_index: The column in `table`.
        variable_name: The column's variable in `dataset`.
    """
    terms = extract_terms(scored.formula)
    other_terms = {term: weight for term, weight in terms.items() if variable_name not in term.variables}
    rows = np.flatnonzero(dataset.flag_inliers(scored.formula))
    rows = rows[table[column_index, rows].argsort()]
    breaks, _ = segment_sequence(
        dataset.get_values(variable_name)[rows],
        dataset.compute_residuals(build_weighted_sum(other_terms))[rows],
        max_segments=_MAX_FORMULA_COUNT,
        parameter_length=math.log(len(rows)) / 2 + split_finder.split_penalty,
        min_variance=(THRESHOLDS.precise_relative_error * dataset.target.std()) ** 2,
    )
    return build_interval_tree(split_finder, column_index, table[column_index, rows], breaks)


def rank_segmentations(split_finder: SplitFinder, table: FloatArray, design: FloatArray) -> list[Tree]:
    """Divide each allowed column exactly into the segments on which separate regressions are shortest.

    Args:
        split_finder: Supplies the allowed columns.
        table: The rows in the user's units.
        design: A row for each regressor, and then the response, which has about unit variance.

    Returns:
        A tree for each column that is worth dividing, best first.
    """
    candidates = []
    for template in split_finder.list_single_column_templates():
        bin_indices = _assign_bins(template, table)
        if isinstance(template, CategoryMembership):  # labels have no order, so sort them by mean response
            label_means = np.bincount(bin_indices, design[-1]) / np.bincount(bin_indices).clip(1)
            bin_indices = assign_quantile_bins(label_means[bin_indices], _BIN_COUNT)
        bins = np.unique(bin_indices)
        blocks = (design[:, bin_indices == bin_index] for bin_index in bins)
        gram_matrices = np.array([block @ block.T for block in blocks])
        break_length = (
            split_finder.compute_predicate_length(template, table.shape[1])
            + (len(design) - 1) * math.log(table.shape[1]) / 2
        )
        breaks, length = segment_regression(
            gram_matrices, np.bincount(bin_indices)[bins], max_segments=_MAX_FORMULA_COUNT, break_length=break_length
        )
        tree: Tree = len(breaks)
        for leaf, bin_position in reversed(list(enumerate(breaks))):
            tree = Split(_fit_predicate(split_finder, template, table, bin_indices < bins[bin_position]), leaf, tree)
        if breaks:
            candidates.append((length, tree))
    return [tree for _, tree in sorted(candidates, key=lambda candidate: candidate[0])]


def build_interval_tree(
    split_finder: SplitFinder, column_index: int, sorted_values: FloatArray, breaks: Sequence[int]
) -> Tree:
    """Build the tree whose leaf k holds the k-th interval of `sorted_values`. `breaks` are where intervals start."""
    tree: Tree = len(breaks)
    for leaf, index in reversed(list(enumerate(breaks))):
        threshold = split_finder.choose_threshold(column_index, sorted_values[index - 1], sorted_values[index])
        tree = Split(LinearThreshold((column_index,), (1.0,), threshold), leaf, tree)
    return tree


def _fit_predicate(split_finder: SplitFinder, template: Predicate, table: FloatArray, is_below: BoolArray) -> Predicate:
    """Find the threshold or labels with which `template` matches the rows in `is_below`."""
    signs = np.where(is_below, -1.0, 1.0)  # labels are ordered by this value, so those to match must be lowest
    return split_finder.optimize_predicate(template, table, signs[None], lambda sums_below, _: -sums_below[0]).predicate


def _assign_bins(template: Predicate, table: FloatArray) -> IndexArray:
    """Return each row's label index, or its quantile bin, in the column of `template`."""
    values = table[template.column_indices[0]]
    if isinstance(template, CategoryMembership):
        return values.astype(np.intp)
    return assign_quantile_bins(values, _BIN_COUNT)


def _build_residual_design(dataset: ScaledDataset, scored: ScoredFormula, input_names: Sequence[str]) -> FloatArray:
    """Stack a constant 1, the features, and the standardized residuals of `scored`."""
    residuals = np.nan_to_num(dataset.compute_residuals(scored.formula) / scored.noise_std)
    residuals = residuals.clip(-MAX_STANDARDIZED_RESIDUAL, MAX_STANDARDIZED_RESIDUAL)
    inputs = [standardize_values(dataset.get_values(name)) for name in input_names]
    predictions = standardize_values(dataset.target - residuals * scored.noise_std)
    linear_features = [*inputs, predictions]
    products = [first * second for first, second in itertools.combinations_with_replacement(inputs, 2)]

    if len(dataset) >= _MIN_ROWS_PER_FEATURE * (len(linear_features) + len(products)):
        features = linear_features + products
    elif len(dataset) >= _MIN_ROWS_PER_FEATURE * len(linear_features):
        features = linear_features
    else:
        features = [predictions]
    return np.array([np.ones(len(dataset)), *features, residuals])


def _compute_regression_lengths(gram_matrices: FloatArray) -> FloatArray:
    """Compute row_count/2 · log(residual variance) for each Gram matrix of (1, features, response).

    The result is infinite unless there are more than two rows per coefficient.
    """
    row_counts = gram_matrices[:, 0, 0]
    coefficient_count = gram_matrices.shape[1] - 1
    regularized_matrices = gram_matrices[:, :-1, :-1] + _RIDGE_PENALTY * np.eye(coefficient_count)
    coefficients = np.linalg.solve(regularized_matrices, gram_matrices[:, :-1, -1:])[..., 0]
    residual_squares = gram_matrices[:, -1, -1] - (coefficients * gram_matrices[:, -1, :-1]).sum(axis=1)
    variances = residual_squares.clip(0) / (row_counts - coefficient_count).clip(1)
    return np.where(row_counts > 2 * coefficient_count, row_counts / 2 * np.log(variances + _VARIANCE_OFFSET), np.inf)


def select_covering_formulas(
    split_finder: SplitFinder, table: FloatArray, losses: FloatArray, model_lengths: FloatArray
) -> list[int]:
    """Select the few formulas that together describe the rows most briefly, as segments along one column.

    Args:
        split_finder: Supplies the allowed columns, each of which is tried.
        table: The rows.
        losses: The loss of each row under each formula, with shape (formula_count, row_count).
        model_lengths: The model length of each formula.

    Returns:
        The indices of the selected formulas.
    """
    segmentations: list[tuple[float, list[int]]] = [(np.inf, [])]
    for template in split_finder.list_single_column_templates():
        bin_indices = _assign_bins(template, table)
        bin_losses = np.array([np.bincount(bin_indices, row_losses) for row_losses in losses], np.float64).T
        bin_losses = bin_losses[np.unique(bin_indices)]
        segment_penalties = model_lengths + split_finder.compute_predicate_length(template, len(bin_indices))
        while True:
            path, formula_indices = _find_viterbi_path(bin_losses, segment_penalties)
            if len(formula_indices) <= _MAX_FORMULA_COUNT:
                break
            segment_penalties = 2 * segment_penalties
        total_length = bin_losses[np.arange(len(bin_losses)), path].sum() + model_lengths[formula_indices].sum()
        segmentations.append((float(total_length), formula_indices))
    _, best_indices = min(segmentations)
    return best_indices


def _find_viterbi_path(bin_losses: FloatArray, segment_penalties: FloatArray) -> tuple[list[int], list[int]]:
    """Assign a formula to each bin, minimizing the losses plus a formula's penalty for each segment that it starts.

    Returns:
        The formula index of each bin, and the distinct indices among those, starting from the last bin.
    """
    path_costs = [bin_losses[0] + segment_penalties]
    for losses in bin_losses[1:]:
        path_costs.append(losses + np.minimum(path_costs[-1], path_costs[-1].min() + segment_penalties))
    formula_index = int(path_costs[-1].argmin())
    reversed_path = [formula_index]
    for costs in reversed(path_costs[:-1]):
        continues_segment = costs[formula_index] <= costs.min() + segment_penalties[formula_index]
        if not continues_segment:
            formula_index = int(costs.argmin())
        reversed_path.append(formula_index)
    return reversed_path[::-1], list(dict.fromkeys(reversed_path))
