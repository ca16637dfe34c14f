"""Tests of whether a formula's residuals still depend on the inputs, and on which of them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from learnscape.analysis.contexts.array_types import FloatArray, IndexArray
from learnscape.analysis.contexts.search.dataset import ScaledDataset
from learnscape.analysis.contexts.search.description_length import ScoredFormula

__all__ = [
    "MAX_STANDARDIZED_RESIDUAL",
    "ResidualDependence",
    "assign_quantile_bins",
    "compute_dependence_scores",
    "measure_residual_dependence",
    "standardize_values",
]

#: Residuals are clipped at this many standard deviations, so that outliers do not dominate a test.
MAX_STANDARDIZED_RESIDUAL = 5
#: With at least this many clipped residuals, their locations are also tested for dependence on the inputs.
_MIN_OUTLIER_COUNT = 5
_MAX_TESTED_ROWS = 1500

_ROWS_PER_BIN = 25
_MIN_BIN_COUNT = 3
_MAX_BIN_COUNT = 12

_NEIGHBOR_COUNT = 6
#: Nearest neighbors are found in the formula's variables, and again with others added up to this many dimensions.
_NEIGHBOR_SPACE_DIMENSIONS = 6
#: Most neighbors are mutual, so their products count twice, which multiplies the variance of their sum by this.
_MUTUAL_NEIGHBOR_VARIANCE_FACTOR = 1.8
#: Random jitter of this size keeps tied rows from all having the same neighbors.
_TIE_BREAKING_JITTER = 1e-6


class ResidualDependence(NamedTuple):
    """How similar the residuals of rows with similar inputs are.

    Attributes:
        z_score: The largest z-score of several tests. For independent noise it is seldom above 3.
        predictable_fraction: The Moran's I that would give `z_score`: roughly, the predictable fraction of variance.
    """

    z_score: float
    predictable_fraction: float


def standardize_values(values: FloatArray) -> FloatArray:
    """Shift and scale `values` to mean 0 and standard deviation 1. Constant values are only shifted."""
    return (values - values.mean()) / (values.std() or 1)


def assign_quantile_bins(values: FloatArray, bin_count: int) -> IndexArray:
    """Assign `values` to about `bin_count` bins of equal frequency. Equal values get the same bin index."""
    edges = np.sort(values)[np.arange(1, bin_count) * len(values) // bin_count]
    return np.unique(edges).searchsorted(values, "right")


def compute_dependence_scores(inputs: FloatArray, responses: Sequence[FloatArray]) -> FloatArray:
    """Compute, for each variable in `inputs`, a z-score of how much a response's mean differs between its bins.

    Each score is the largest over `responses`.
    """
    standardized_responses = [standardize_values(response) for response in responses]
    z_scores = np.zeros(len(inputs))
    for index, values in enumerate(inputs):
        bin_count = min(max(len(values) // _ROWS_PER_BIN, _MIN_BIN_COUNT), _MAX_BIN_COUNT)
        bin_indices = assign_quantile_bins(values, bin_count)
        bin_sizes = np.bincount(bin_indices)
        degrees_of_freedom = np.count_nonzero(bin_sizes) - 1
        if degrees_of_freedom == 0:
            continue
        chi_squared = max(
            np.bincount(bin_indices, response) ** 2 @ (1 / np.maximum(bin_sizes, 1))
            for response in standardized_responses
        )
        # The Wilson–Hilferty approximation: the cube root of chi_squared / degrees_of_freedom is nearly normal.
        variance = 2 / 9 / degrees_of_freedom
        z_scores[index] = (np.cbrt(chi_squared / degrees_of_freedom) - 1 + variance) / np.sqrt(variance)
    return z_scores


def measure_residual_dependence(
    dataset: ScaledDataset, scored: ScoredFormula, extra_inputs: FloatArray
) -> ResidualDependence:
    """Measure the strongest dependence of the residuals of `scored` on the inputs of `dataset` or on `extra_inputs`."""
    dataset = dataset[:_MAX_TESTED_ROWS]
    if len(dataset) <= _NEIGHBOR_COUNT or _is_exact_fit(dataset, scored):
        return ResidualDependence(0, 0)

    residuals = np.nan_to_num(dataset.compute_residuals(scored.formula) / scored.noise_std)
    residuals = residuals.clip(-MAX_STANDARDIZED_RESIDUAL, MAX_STANDARDIZED_RESIDUAL)
    responses = [residuals]
    is_outlier = abs(residuals) == MAX_STANDARDIZED_RESIDUAL
    if is_outlier.sum() >= _MIN_OUTLIER_COUNT:
        responses.append(is_outlier.astype(float))
    all_inputs = np.vstack([dataset.inputs, extra_inputs[:, :_MAX_TESTED_ROWS]])
    z_scores = list(compute_dependence_scores(all_inputs, responses))

    is_used = np.isin(dataset.variable_names, scored.formula.variables)
    used_first = np.argsort(~is_used, kind="stable")
    for coordinates in (dataset.inputs[is_used], dataset.inputs[used_first[:_NEIGHBOR_SPACE_DIMENSIONS]]):
        if len(coordinates):
            z_scores.append(_compute_moran_z_score(coordinates, residuals))
    z_score = max(z_scores, default=0.0)
    z_score_per_unit = math.sqrt(_NEIGHBOR_COUNT * len(dataset) / _MUTUAL_NEIGHBOR_VARIANCE_FACTOR)
    return ResidualDependence(z_score, z_score / z_score_per_unit)


def _is_exact_fit(dataset: ScaledDataset, scored: ScoredFormula) -> bool:
    return scored.noise_std <= dataset.noise_model.min_std and len(dataset.select_inliers(scored)) == len(dataset)


def _compute_moran_z_score(coordinates: FloatArray, residuals: FloatArray) -> float:
    """Compute Moran's I of `residuals` among nearest neighbors in `coordinates`, as a z-score."""
    points = coordinates.T / np.maximum(coordinates.std(axis=1), 1e-300)
    points += _TIE_BREAKING_JITTER * np.random.default_rng(0).random(points.shape)
    _, nearest_indices = KDTree(points).query(points, _NEIGHBOR_COUNT + 1)
    neighbor_indices = nearest_indices[:, 1:]  # the nearest is the point itself
    standardized = standardize_values(residuals)
    product_sum = standardized @ standardized[neighbor_indices].sum(axis=1)
    return float(product_sum / np.sqrt(_MUTUAL_NEIGHBOR_VARIANCE_FACTOR * neighbor_indices.size))
