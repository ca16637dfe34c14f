"""The Kalman filter of a series that records one coordinate of a two-dimensional state, for many models at once.

In units of its stationary standard deviation, the series is y = μ + h·z + e. The state follows z′ = Az + noise, and
its stationary covariance is the identity, so the noise has the covariance I − AAᵀ. The recording error e has the
variance 1 − h·h. The series is centered so that the first values y₀ of the chains have the mean 0, in which their
recording errors cancel. Given y₀, a chain's first state is

    z₀ = −μ h / h·h + h y₀ + L (α + β y₀ + individual deviation),   LLᵀ = I − hhᵀ,

where the vectors α and β are common to all chains. They allow for a start that is atypical in its unrecorded part.

Prediction errors are linear in (α, β, μ), so one pass gives their sum of squares for all values of those. They are
linear in the data too, so chains with the same recorded generations are replaced by the R of their QR decomposition.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from learnscape.agents._base.jit import jit_inline, jit_kernel

__all__ = ["GRAM_SIZE", "ChainGroup", "StateSpaceModels", "compute_gram_matrices"]

#: A Gram matrix has a row and a column for each of α₁, α₂, β₁, β₂, μ and the data.
GRAM_SIZE = 6
#: The filter runs on three series before the data: the responses to α₁, α₂ and μ.
RESPONSE_COUNT = 3


class StateSpaceModels(NamedTuple):
    """The parameters of several models. The first axis of each array is the model.

    Attributes:
        transitions: The matrix A.
        loadings: The vector h.
        start_variances: The variance of each component of the individual deviation. At stationarity it is 1.
    """

    transitions: NDArray
    loadings: NDArray
    start_variances: NDArray


class ChainGroup(NamedTuple):
    """Chains that have the same intervals between their recorded values.

    Attributes:
        intervals: The number of transitions from each value to the next. Only the prediction errors after an interval
            of 1 are counted.
        columns: Rᵀ for the matrix that has a row (1, y₀, y₁, …) for each chain, with at least two columns.
    """

    intervals: NDArray
    columns: NDArray


def compute_gram_matrices(models: StateSpaceModels, groups: list[ChainGroup]) -> tuple[NDArray, NDArray]:
    """Filter all `groups` with each of the `models`.

    Returns:
        For each model, the matrix G such that the sum of squared prediction errors is vᵀGv, with v = (−α, −β, −μ, 1).
        Only its lower triangle is filled. And for each model, the expected sum for a stationary variance of 1.
    """
    gram_matrices = np.zeros((len(models.loadings), GRAM_SIZE, GRAM_SIZE))
    expected_sums = np.zeros(len(models.loadings))
    for group in groups:
        _run_filter(*models, *group, gram_matrices, expected_sums)
    return gram_matrices, expected_sums


@jit_kernel
def _run_filter(
    transitions: NDArray,
    loadings: NDArray,
    start_variances: NDArray,
    intervals: NDArray,
    columns: NDArray,
    gram_matrices: NDArray,
    expected_sums: NDArray,
) -> None:
    """Add the contribution of one `ChainGroup` to `gram_matrices` and `expected_sums`."""
    series_count = RESPONSE_COUNT + columns.shape[1]
    values = np.zeros((len(columns) - 1, series_count))
    values[:, RESPONSE_COUNT - 1] = 1
    values[:, RESPONSE_COUNT:] = columns[1:]
    z1, z2, errors = np.empty(series_count), np.empty(series_count), np.empty(series_count)
    for model in range(len(loadings)):
        a11, a12 = transitions[model, 0, 0], transitions[model, 0, 1]
        a21, a22 = transitions[model, 1, 0], transitions[model, 1, 1]
        h1, h2 = loadings[model, 0], loadings[model, 1]
        error_variance = max(1 - h1 * h1 - h2 * h2, 0.0)
        for series in range(series_count):
            z1[series] = h1 * values[0, series]
            z2[series] = h2 * values[0, series]
        shrinkage = 1 / (1 + error_variance**0.5)  # L = I − shrinkage · hhᵀ
        z1[0], z2[0] = shrinkage * h1 * h1 - 1, shrinkage * h1 * h2
        z1[1], z2[1] = shrinkage * h1 * h2, shrinkage * h2 * h2 - 1
        z1[2], z2[2] = h1 / (h1 * h1 + h2 * h2), h2 / (h1 * h1 + h2 * h2)
        # D is the covariance of the estimated state, so that its error has the covariance I − D.
        variance = start_variances[model]
        d11, d12, d22 = 1 - variance * (1 - h1 * h1), variance * h1 * h2, 1 - variance * (1 - h2 * h2)

        for step in range(len(intervals)):
            for _ in range(intervals[step]):
                for series in range(series_count):
                    z1[series], z2[series] = a11 * z1[series] + a12 * z2[series], a21 * z1[series] + a22 * z2[series]
                d11, d12, d22 = (
                    a11 * a11 * d11 + 2 * a11 * a12 * d12 + a12 * a12 * d22,
                    a11 * a21 * d11 + (a11 * a22 + a12 * a21) * d12 + a12 * a22 * d22,
                    a21 * a21 * d11 + 2 * a21 * a22 * d12 + a22 * a22 * d22,
                )
            covariance1, covariance2 = h1 - d11 * h1 - d12 * h2, h2 - d12 * h1 - d22 * h2
            prediction_variance = h1 * covariance1 + h2 * covariance2 + error_variance
            gain1, gain2 = covariance1 / prediction_variance, covariance2 / prediction_variance
            d11, d12, d22 = d11 + gain1 * covariance1, d12 + gain1 * covariance2, d22 + gain2 * covariance2
            for series in range(series_count):
                errors[series] = values[step + 1, series] - h1 * z1[series] - h2 * z2[series]
                z1[series] += gain1 * errors[series]
                z2[series] += gain2 * errors[series]
            if intervals[step] == 1:
                _add_errors(errors, columns, gram_matrices, model)
                expected_sums[model] += prediction_variance * (columns[0, 0] * columns[0, 0])


@jit_inline
def _add_errors(errors: NDArray, columns: NDArray, gram_matrices: NDArray, model: int) -> None:
    """Add one generation to a Gram matrix. R is triangular, so only its first two rows have a constant or a y₀."""
    for row in range(2):
        constant, start = columns[0, row], columns[1, row]
        terms = (
            constant * errors[0],
            constant * errors[1],
            start * errors[0],
            start * errors[1],
            constant * errors[2],
            errors[RESPONSE_COUNT + row],
        )
        for i in range(GRAM_SIZE):
            for j in range(i + 1):
                gram_matrices[model, i, j] += terms[i] * terms[j]
    sum_of_squares = 0.0
    for series in range(RESPONSE_COUNT + 2, len(errors)):
        sum_of_squares += errors[series] * errors[series]
    gram_matrices[model, -1, -1] += sum_of_squares
