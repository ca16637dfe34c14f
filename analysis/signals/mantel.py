"""Mantel's test of the correlation between two distance matrices.

Permuting each matrix in m ways, the first of which is the identity, gives m² correlations for the cost of 2m permuted
copies and one matrix product. Under the null hypothesis those correlations are exchangeable by rows and by columns, so
the rank of the observed one is an exact p-value. They are also pairwise independent, so its Monte Carlo error is that
of as many separate permutations.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

__all__ = ["MantelResult", "run_mantel_test"]

#: Correlations that differ by less than this are tied. Repeated signals make ties frequent.
TIE_TOLERANCE = 1e-10
#: The permuted copies are built in blocks of rows with about this many values, which fit in the processor's cache.
BLOCK_VALUE_COUNT = 1 << 16


class MantelResult(NamedTuple):
    """The result of Mantel's test. Its values are NaN if either matrix has only one distance.

    Attributes:
        r: Pearson's correlation between the two distances, over all pairs.
        z: `r` divided by its exact standard deviation over all permutations.
        p: The fraction of the sampled permutations, with the identity, whose correlation is at least `r`.
    """

    r: float = math.nan
    z: float = math.nan
    p: float = math.nan


def run_mantel_test(first: NDArray, second: NDArray, permutation_count: int, rng: np.random.Generator) -> MantelResult:
    """Test the symmetric matrices `first` and `second` with at least `permutation_count` permutations from `rng`.

    With a `permutation_count` of 0, the p-value is NaN.
    """
    if _is_constant(first) or _is_constant(second):
        return MantelResult()
    first, second = _standardize_distances(first), _standardize_distances(second)
    r = float(np.clip(np.vdot(first, second), -1, 1))
    variance = _compute_permutation_variance(first, second)
    z = r / math.sqrt(variance) if variance > TIE_TOLERANCE else math.nan
    if not permutation_count:
        return MantelResult(r, z)
    correlations = _sample_correlations(first, second, math.isqrt(permutation_count) + 1, rng)
    return MantelResult(r, z, float(np.mean(correlations >= r - TIE_TOLERANCE)))


def _is_constant(distances: NDArray) -> bool:
    if len(distances) < 3:
        return True
    is_different = np.abs(distances - distances[0, 1]) > TIE_TOLERANCE * distances[0, 1]
    np.fill_diagonal(is_different, False)
    return not is_different.any()


def _standardize_distances(distances: NDArray) -> NDArray:
    """Center and scale the off-diagonal entries, so that the inner product of two results is their correlation."""
    size = len(distances)
    centered = distances - distances.sum() / (size * (size - 1))
    np.fill_diagonal(centered, 0)
    return centered / np.linalg.norm(centered)


def _compute_permutation_variance(first: NDArray, second: NDArray) -> float:
    """Return the variance of the correlation of standardized matrices over all permutations (Mantel 1967).

    Two pairs of indices involve 2, 3 or 4 distinct indices. Each case contributes its sums of products in the two
    matrices, divided by the number of ways to choose that many indices in order.
    """
    size = len(first)
    first_triples, second_triples = (np.square(matrix.sum(axis=1)).sum() - 1 for matrix in (first, second))
    variance = 2 / math.perm(size, 2) + 4 * first_triples * second_triples / math.perm(size, 3)
    if size > 3:
        variance += (4 * first_triples + 2) * (4 * second_triples + 2) / math.perm(size, 4)
    return float(variance)


def _sample_correlations(first: NDArray, second: NDArray, copy_count: int, rng: np.random.Generator) -> NDArray:
    """Return the correlation of each of `copy_count` permuted copies of `first` with each such copy of `second`."""
    size = len(first)
    orders = np.tile(np.arange(size), (2, copy_count, 1))
    orders[:, 1:] = rng.permuted(orders[:, 1:], axis=2)
    correlations = np.zeros((copy_count, copy_count))
    row_count = max(1, BLOCK_VALUE_COUNT // (copy_count * size))
    for start in range(0, size, row_count):
        end = min(start + row_count, size)
        first_block, second_block = (
            matrix.take(size * order[:, start:end, None] + order[:, None, :end])
            for matrix, order in zip((first, second), orders, strict=True)
        )
        first_block[:, :, :start] *= 2  # these entries also stand for their transposes, which no block contains
        correlations += first_block.reshape(copy_count, -1) @ second_block.reshape(copy_count, -1).T
    return correlations
