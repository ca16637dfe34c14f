"""Exact segmentation into constant and linear pieces, or into separate regressions, by dynamic programming."""

import math
from typing import NamedTuple

import numpy as np

from learnscape.analysis.contexts.array_types import FloatArray, IndexArray
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS

__all__ = ["Segmentation", "segment_regression", "segment_sequence"]

#: Time and memory are quadratic in the number of possible breaks, so a longer sequence has only this many.
_MAX_BREAK_COUNT = 400
#: The parameters of a constant and of a linear segment, with the break that starts it.
_PARAMETER_COUNTS = (2, 3)
_RIDGE_PENALTY = 1e-9
#: A break inside a bin leaves about this fraction of the variance, so no further break is made to remove it.
_MIN_VARIANCE = 0.02


class Segmentation(NamedTuple):
    """The index at which each segment but the first starts, and the length of the description of the sequence."""

    breaks: list[int]
    length: float


def segment_sequence(
    positions: FloatArray, values: FloatArray, *, max_segments: int, parameter_length: float, min_variance: float
) -> Segmentation:
    """Minimize row_count/2 · log(residual variance + `min_variance`) + `parameter_length` × parameter count.

    Args:
        positions: The ascending position of each value. No break separates equal positions.
        values: The sequence.
        max_segments: The maximum number of segments.
        parameter_length: The length of a description of one level, slope or break.
        min_variance: A variance that no segmentation removes.
    """
    starts = np.flatnonzero(np.diff(positions)) + 1
    edges = np.r_[0, starts[:: len(starts) // _MAX_BREAK_COUNT + 1], len(values)]
    segment_costs = _compute_segment_costs(positions, values, edges)

    # Element j of squares[p] is the least sum of squares up to edges[j] with p parameters.
    squares = np.full((max_segments * max(_PARAMETER_COUNTS) + 1, len(edges)), np.inf)
    squares[0, 0] = 0
    for total in range(len(squares)):
        for count, costs in zip(_PARAMETER_COUNTS, segment_costs, strict=True):
            if count <= total:
                squares[total] = np.minimum(squares[total], (squares[total - count] + costs).min(axis=1))

    def trace_breaks(total: int) -> list[int]:
        edge_index = len(edges) - 1
        breaks: list[int] = []
        while edge_index:
            options = [
                squares[total - count] + costs[edge_index] if count <= total else np.full(len(edges), np.inf)
                for count, costs in zip(_PARAMETER_COUNTS, segment_costs, strict=True)
            ]
            segment_type, edge_index = divmod(int(np.argmin(options)), len(edges))
            total -= _PARAMETER_COUNTS[segment_type]
            breaks.insert(0, int(edges[edge_index]))
        return breaks[1:]

    lengths = len(values) / 2 * np.log(squares[:, -1] / len(values) + min_variance)
    lengths += parameter_length * (np.arange(len(squares)) - 1)
    for total in np.argsort(lengths)[: np.isfinite(lengths).sum()]:
        breaks = trace_breaks(total)
        if len(breaks) < max_segments:
            return Segmentation(breaks, lengths[total])
    return Segmentation([], math.inf)


def segment_regression(
    gram_matrices: FloatArray, row_counts: IndexArray, *, max_segments: int, break_length: float
) -> Segmentation:
    """Group consecutive bins into segments that each have their own regression.

    Args:
        gram_matrices: For each bin, the Gram matrix of the regressors and then the response.
        row_counts: The number of rows in each bin.
        max_segments: The maximum number of segments.
        break_length: The length of a description of one more segment.
    """
    cumulative_matrices = np.pad(gram_matrices.cumsum(axis=0), ((1, 0), (0, 0), (0, 0)))
    cumulative_counts = np.r_[0, row_counts.cumsum()]
    stops, starts = np.tril_indices(len(cumulative_counts), -1)
    matrices = cumulative_matrices[stops] - cumulative_matrices[starts]
    counts = cumulative_counts[stops] - cumulative_counts[starts]
    regressor_count = matrices.shape[1] - 1
    coefficients = np.linalg.solve(
        matrices[:, :-1, :-1] + _RIDGE_PENALTY * np.eye(regressor_count), matrices[:, :-1, -1:]
    )[..., 0]
    costs = np.full((len(cumulative_counts),) * 2, np.inf)
    is_allowed = counts >= max(THRESHOLDS.min_context_rows, 2 * regressor_count)
    costs[stops, starts] = np.where(
        is_allowed, matrices[:, -1, -1] - (coefficients * matrices[:, -1, :-1]).sum(axis=1), np.inf
    ).clip(0)

    squares = np.r_[0, np.full(len(row_counts), np.inf)]
    paths: list[list[int]] = [[] for _ in squares]  # the starts of the best segments up to each bin
    results = []
    for segment_count in range(1, max_segments + 1):
        last_starts = (squares + costs).argmin(axis=1)
        squares = (squares + costs).min(axis=1)
        paths = [[*paths[start], int(start)] for start in last_starts]
        length = row_counts.sum() / 2 * math.log(squares[-1] / row_counts.sum() + _MIN_VARIANCE)
        results.append(Segmentation(paths[-1][1:], length + break_length * segment_count))
    return min(results, key=lambda result: result.length)


def _compute_segment_costs(
    positions: FloatArray, values: FloatArray, edges: IndexArray
) -> tuple[FloatArray, FloatArray]:
    """Compute the sum of squares around a constant, and around a line, from edges[i] to edges[j], at index (j, i)."""
    x = positions - positions.mean()
    y = values - values.mean()
    cumulative_sums = np.pad(np.cumsum([np.ones(len(x)), x, y, x * x, x * y, y * y], axis=1), ((0, 0), (1, 0)))[
        :, edges
    ]
    counts, x_sums, y_sums, xx_sums, xy_sums, yy_sums = cumulative_sums[:, :, None] - cumulative_sums[:, None, :]
    is_allowed = counts >= THRESHOLDS.min_context_rows
    counts = counts.clip(1)
    constant_costs = yy_sums - y_sums**2 / counts
    x_squares = xx_sums - x_sums**2 / counts
    has_slope = x_squares > 1e-9 * xx_sums
    linear_costs = constant_costs - (xy_sums - x_sums * y_sums / counts) ** 2 / np.where(has_slope, x_squares, np.inf)
    return np.where(is_allowed, constant_costs.clip(0), np.inf), np.where(is_allowed, linear_costs.clip(0), np.inf)
