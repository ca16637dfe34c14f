"""Probability distributions: validation, confidence intervals for proportions, and alias tables for sampling."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.jit import jit_kernel

__all__ = ["build_alias_tables", "check_probabilities", "compute_wilson_interval"]

#: A sum that is this close to 1 is always accepted.
SUM_TOLERANCE = 1e-6
#: Probabilities are assumed to be rounded to no fewer and no more decimals than these.
MIN_DECIMALS = 2
MAX_DECIMALS = 6
#: The largest deviation of a sum from 1 that is attributed to rounding.
MAX_ROUNDING_ERROR = 0.03
#: If all column sums are this close to 1, the error suggests a transposed matrix.
TRANSPOSE_TOLERANCE = 0.011


def check_probabilities(
    name: str, values: ArrayLike, row_labels: Sequence[object] | None = None, description: str = ""
) -> NDArray:
    """Return a float copy of `values` that sums to 1 along its last axis.

    Args:
        name: The parameter that holds `values`.
        values: Probabilities. A row whose sum differs from 1 only by rounding (0.333, 0.333, 0.333) is rescaled.
        row_labels: The labels of the first axis, for errors.
        description: A sentence that says what a row means, which ends each error.

    Raises:
        InputError: `values` is ragged or empty, an entry is not a probability, or a row does not sum to 1.
    """

    def build_error(problem: str, row_index: Sequence[int] = ()) -> InputError:
        if not row_index:
            subject = name
        elif row_labels is not None and row_index[0] < len(row_labels):
            subject = f'{name}: row "{row_labels[row_index[0]]}"'
        else:
            subject = f"{name}: row {row_index[0]}"
        return InputError(f"{subject} {problem}. {description}".strip(), parameter=name)

    try:
        probabilities = np.array(values, dtype=float, order="C")
    except (TypeError, ValueError, OverflowError):
        raise build_error("must contain only numbers, in rows of equal length") from None
    if probabilities.ndim == 0 or probabilities.size == 0:
        raise build_error("must contain at least one row of probabilities")
    if not (probabilities.min() >= 0 and probabilities.max() < np.inf):
        cell_index = tuple(np.argwhere(~(probabilities >= 0) | np.isinf(probabilities))[0])
        raise build_error(f"contains {probabilities[cell_index]:g}, which is not a probability", cell_index[:-1])
    sums = probabilities.sum(axis=-1)
    for row_index in map(tuple, np.argwhere(np.abs(sums - 1) > SUM_TOLERANCE)):
        if abs(sums[row_index] - 1) > _compute_rounding_error(probabilities[row_index]):
            problem = f"sums to {sums[row_index]:.6g}, not 1"
            if _is_column_stochastic(probabilities):
                problem += ", but the columns sum to 1: transpose it"
            raise build_error(problem, row_index)
    probabilities /= sums[..., None]
    return probabilities


def _is_column_stochastic(matrix: NDArray) -> bool:
    return matrix.ndim == 2 and len(matrix) > 1 and np.allclose(matrix.sum(axis=0), 1, atol=TRANSPOSE_TOLERANCE)


def _compute_rounding_error(row: NDArray) -> float:
    """Return the largest error that rounding can cause in the sum: half a unit of the last decimal for each entry."""
    decimal_count = MIN_DECIMALS
    while decimal_count < MAX_DECIMALS and not np.allclose(row.round(decimal_count), row, rtol=0, atol=1e-12):
        decimal_count += 1
    return min(np.count_nonzero(row) * 0.5 * 10.0**-decimal_count, MAX_ROUNDING_ERROR) + 1e-12


def compute_wilson_interval(share: NDArray, trial_count: NDArray, z_score: ArrayLike) -> tuple[NDArray, NDArray]:
    """Return the Wilson score interval for a `share` of `trial_count`. With no trials it is [0, 1]."""
    success_count = np.nan_to_num(share * trial_count)
    z_squared = np.square(z_score)
    center = success_count + z_squared / 2
    half_width = np.sqrt(z_squared * (np.nan_to_num(success_count * (1 - share)) + z_squared / 4))
    denominator = trial_count + z_squared
    return np.clip((center - half_width) / denominator, 0, 1), np.clip((center + half_width) / denominator, 0, 1)


def build_alias_tables(weights: NDArray, row_starts: NDArray | None = None) -> tuple[NDArray, NDArray]:
    """Build Walker's alias tables, which sample from each row of `weights` in constant time.

    To sample from a row of k weights, draw u uniformly from [0, k) and let i = ⌊u⌋. The result is i if
    u − i < thresholds[i], and otherwise aliases[i]. An entry of weight zero is never sampled.

    Args:
        weights: Unnormalized weights, with rows along the last axis, or the flat data of a CSR matrix.
        row_starts: For flat data, the index pointer of the CSR matrix.

    Returns:
        `thresholds` and `aliases`, each with the shape of `weights`.
    """
    if row_starts is None:
        row_starts = np.arange(0, weights.size + 1, weights.shape[-1])
    thresholds = np.empty(weights.size)
    aliases = np.empty(weights.size, np.int32)
    stacks = np.empty(np.diff(row_starts).max(initial=0), np.int32)
    _fill_alias_tables(np.array(weights, dtype=float).ravel(), row_starts.astype(np.int64), thresholds, aliases, stacks)
    return thresholds.reshape(weights.shape), aliases.reshape(weights.shape)


@jit_kernel
def _fill_alias_tables(
    weights: NDArray, row_starts: NDArray, thresholds: NDArray, aliases: NDArray, stacks: NDArray
) -> None:
    """Run Vose's algorithm. Entries below the mean are stacked from the start of `stacks`, the others from its end."""
    for row in range(len(row_starts) - 1):
        start = row_starts[row]
        size = row_starts[row + 1] - start
        total = 0.0
        max_index = 0
        for i in range(size):
            total += weights[start + i]
            if weights[start + i] > weights[start + max_index]:
                max_index = i
        small_end = 0
        large_start = size
        for i in range(size):
            thresholds[start + i] = weights[start + i] / total * size
            aliases[start + i] = max_index  # a rounding remainder goes here, never to an entry of weight zero
            if thresholds[start + i] < 1:
                stacks[small_end] = i
                small_end += 1
            else:
                large_start -= 1
                stacks[large_start] = i
        while small_end > 0 and large_start < size:
            small_end -= 1
            small_index = stacks[small_end]
            large_index = stacks[large_start]
            aliases[start + small_index] = large_index
            thresholds[start + large_index] -= 1 - thresholds[start + small_index]
            if thresholds[start + large_index] < 1:
                large_start += 1
                stacks[small_end] = large_index
                small_end += 1
