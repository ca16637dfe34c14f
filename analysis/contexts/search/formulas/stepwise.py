"""Stepwise regression, which recombines terms from many formulas into weighted sums."""

import math
from collections.abc import Sequence

import numpy as np

from learnscape.agents.formulas.formula import Formula
from learnscape.agents.formulas.simplification import build_weighted_sum
from learnscape.analysis.contexts.array_types import FloatArray, IndexArray
from learnscape.analysis.contexts.search.dataset import ScaledDataset
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS

__all__ = ["fit_stepwise_sums"]

_MIN_ROWS_PER_TERM = 3
_MAX_STEP_COUNT = 3 * THRESHOLDS.max_term_count
#: A step must shorten the description by more than this.
_MIN_GAIN = 1e-6
#: A term whose pivot is not above this is collinear with the selected terms.
_MIN_PIVOT = 1e-9
#: A vector counts as zero if its norm is below this fraction of a reference norm.
_RANK_TOLERANCE = 1e-7


def fit_stepwise_sums(
    dataset: ScaledDataset, candidate_terms: Sequence[Formula], initial_term_sets: Sequence[Sequence[Formula]]
) -> list[Formula]:
    """Fit weighted sums to `dataset`, by adding or dropping one term at a time while the description gets shorter.

    Args:
        dataset: The rows to fit.
        candidate_terms: The terms that may be added.
        initial_term_sets: The terms from which each run starts.

    Returns:
        A sum for each of `initial_term_sets`. The list is empty if there is no term, or if the target is constant.
    """
    initial_terms = [term for term_set in initial_term_sets for term in term_set]
    terms = list(dict.fromkeys([*initial_terms, *candidate_terms]))
    if not terms:
        return []
    with np.errstate(all="ignore"):
        values = np.vstack([dataset.evaluate_formulas(terms), dataset.target])  # the target is last
        shares = dataset.weights / dataset.weights.sum()
        means = values @ shares
        deviations = (values - means[:, None]) * np.sqrt(len(dataset) * shares)
        stds = np.sqrt(np.square(deviations).mean(axis=1))
        is_usable = (stds > _RANK_TOLERANCE * abs(means)) & np.isfinite(stds)
        standardized = np.where(is_usable[:, None], deviations / stds[:, None], 0)
    if not is_usable[-1]:
        return []
    min_variance = (dataset.noise_model.min_std / stds[-1]) ** 2
    # A term also takes a node for its weight and one for the multiplication.
    node_counts = np.array([term.size + 2 if term.size > 1 else 0 for term in terms])
    lengths = np.array([dataset.compute_formula_length(build_weighted_sum({term: 1})) for term in terms])
    penalties = lengths - dataset.compute_formula_length(Formula((0.0,)))

    sums = []
    for term_set in initial_term_sets:
        coefficients = _run_stepwise_regression(
            standardized,
            [terms.index(term) for term in term_set],
            penalties=penalties,
            node_counts=node_counts,
            min_variance=min_variance,
        )
        weights = {index: coefficient * stds[-1] / stds[index] for index, coefficient in coefficients.items()}
        intercept = means[-1] - sum(weight * means[index] for index, weight in weights.items())
        sums.append(build_weighted_sum({terms[index]: weight for index, weight in weights.items()}, intercept))
    return sums


class _SweptCorrelations:
    """The correlation matrix of terms and target under the sweep operator (Goodnight, 1979).

    Only the diagonal and the target's row are kept up to date. Any other row is computed when it is swept, so time and
    memory are linear in the number of terms.
    """

    def __init__(self, standardized: FloatArray) -> None:
        self._standardized = standardized
        #: The index of each sweep so far, with its row just before it.
        self._sweeps: list[tuple[int, FloatArray]] = []
        self.diagonal = np.square(standardized).mean(axis=1)
        self.target_row = self._compute_row(len(standardized) - 1)

    def sweep_term(self, index: int) -> None:
        """Add the term `index` to the regression, or remove it if it is there."""
        pivot_row = self._compute_row(index)
        self._sweeps.append((index, pivot_row))
        self.diagonal -= pivot_row * (pivot_row / pivot_row[index])
        self.diagonal[index] = -1 / pivot_row[index]
        self.target_row = _sweep_row(self.target_row, len(pivot_row) - 1, pivot_row, index)

    def _compute_row(self, index: int) -> FloatArray:
        row = self._standardized @ self._standardized[index] / self._standardized.shape[1]
        for pivot_index, pivot_row in self._sweeps:
            row = _sweep_row(row, index, pivot_row, pivot_index)
        return row


def _sweep_row(row: FloatArray, row_index: int, pivot_row: FloatArray, pivot_index: int) -> FloatArray:
    """Return one row of a symmetric matrix after a sweep on `pivot_index`."""
    pivot = pivot_row[pivot_index]
    if row_index == pivot_index:
        swept_row = pivot_row / abs(pivot)
        swept_row[pivot_index] = -1 / pivot
    else:
        swept_row = row - pivot_row[row_index] * (pivot_row / pivot)
        swept_row[pivot_index] = pivot_row[row_index] / abs(pivot)
    return swept_row


def _run_stepwise_regression(
    standardized: FloatArray,
    initial_indices: Sequence[int],
    *,
    penalties: FloatArray,
    node_counts: IndexArray,
    min_variance: float,
) -> dict[int, float]:
    """Select terms among the rows of `standardized`, whose last is the target. Return their coefficients by index."""
    row_count = standardized.shape[1]
    matrix = _SweptCorrelations(standardized)
    is_selected = np.zeros(len(penalties), np.bool_)

    def toggle_term(index: int) -> None:
        matrix.sweep_term(index)
        is_selected[index] = not is_selected[index]

    for index in initial_indices:
        if matrix.diagonal[index] > _MIN_PIVOT:
            toggle_term(index)
    for _ in range(_MAX_STEP_COUNT):
        pivots = matrix.diagonal[:-1]
        is_below_term_limit = is_selected.sum() < min(THRESHOLDS.max_term_count, row_count / _MIN_ROWS_PER_TERM)
        is_within_node_limit = node_counts + node_counts @ is_selected <= THRESHOLDS.max_formula_size
        can_toggle = is_selected | ((pivots > _MIN_PIVOT) & is_below_term_limit & is_within_node_limit)

        variance = max(matrix.target_row[-1], min_variance)
        variance_reductions = matrix.target_row[:-1] ** 2 / np.where(can_toggle, pivots, math.inf)
        new_variances = np.maximum(variance - variance_reductions, min_variance)
        gains = row_count / 2 * np.log(variance / new_variances) + np.where(is_selected, penalties, -penalties)
        gains = np.where(can_toggle, gains, 0)
        if gains.max() <= _MIN_GAIN:
            break
        removal_gains = np.where(is_selected, gains, 0)  # a removal takes precedence over any addition
        toggle_term(int(removal_gains.argmax() if removal_gains.max() > _MIN_GAIN else gains.argmax()))
    return {int(index): matrix.target_row[index] for index in np.flatnonzero(is_selected)}
