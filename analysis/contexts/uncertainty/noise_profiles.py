"""Estimation of how the size and the shape of a law's noise vary within its context."""

import math

import numpy as np
from scipy.special import ndtri

from learnscape.analysis.contexts.array_types import FloatArray
from learnscape.analysis.contexts.uncertainty.estimates import NORMAL_SCORES, NoiseProfile

__all__ = ["fit_noise_profile"]

#: The numbers of bins of the covariate that are tried for the scale.
_BIN_COUNTS = (2, 3, 5, 8, 12)
_MIN_ROWS_PER_BIN = 15
#: The shape of the noise is estimated in at most this many groups, each of at least this many rows.
_MAX_GROUP_COUNT = 8
_MIN_ROWS_PER_GROUP = 200
#: Beyond the outer bins, the scale is extrapolated down to at most this fraction of theirs.
_MIN_END_FRACTION = 0.5


def fit_noise_profile(
    covariates: dict[int | None, FloatArray], residuals: FloatArray, weights: FloatArray, min_scale: float
) -> NoiseProfile:
    """Choose the covariate and the number of bins that describe `residuals` most briefly, if any does.

    Args:
        covariates: The candidates for `NoiseProfile.column_index`, each with its value on each row.
        residuals: The residual of each row, corrected for its leverage.
        weights: The weight of each row, with mean 1.
        min_scale: A lower bound on the scale.
    """
    magnitudes = abs(residuals)
    magnitudes = magnitudes.clip(min_scale, max(np.quantile(magnitudes, 0.99), min_scale))  # against gross errors

    def compute_length(profile: NoiseProfile, bin_count: int) -> float:
        """Compute the description length under Laplace noise, which tolerates heavy tails."""
        scales = profile.compute_scales(covariates[profile.column_index])
        model_length = (bin_count - 1) * math.log(len(residuals)) / 2 + min(bin_count - 1, 1) * math.log(
            len(covariates)
        )
        return float(weights @ (np.log(scales) + magnitudes / scales)) + model_length

    no_knot = np.zeros(1)
    constant = NoiseProfile(None, no_knot, np.array([weights @ magnitudes / weights.sum()]), no_knot, np.empty(0))
    candidates = [(compute_length(constant, 1), constant)]
    for column_index, covariate in covariates.items():
        if np.ptp(covariate) == 0:
            continue
        order = covariate.argsort()
        for bin_count in (count for count in _BIN_COUNTS if count * _MIN_ROWS_PER_BIN <= len(residuals)):
            knots, scales = _average_in_bins(covariate[order], magnitudes[order], weights[order], bin_count)
            profile = constant._replace(column_index=column_index, scale_knots=knots, scales=scales)
            candidates.append((compute_length(profile, bin_count), profile))
    _, profile = min(candidates, key=lambda candidate: candidate[0])

    covariate = covariates[profile.column_index]
    standardized = residuals / profile.compute_scales(covariate)
    group_count = 1 if profile is constant else min(max(len(residuals) // _MIN_ROWS_PER_GROUP, 1), _MAX_GROUP_COUNT)
    shape_knots = np.unique([values.mean() for values in np.array_split(np.sort(covariate), group_count)])
    groups = profile._replace(shape_knots=shape_knots).assign_groups(covariate)
    used_groups = np.unique(groups)
    quantiles = [_estimate_quantiles(standardized[groups == group], weights[groups == group]) for group in used_groups]
    return profile._replace(shape_knots=shape_knots[used_groups], quantiles=np.array(quantiles))


def _average_in_bins(
    sorted_covariate: FloatArray, magnitudes: FloatArray, weights: FloatArray, bin_count: int
) -> tuple[FloatArray, FloatArray]:
    """Return the mean covariate and magnitude of bins of equal size, and their extrapolation by half a bin."""
    edges = sorted_covariate[np.arange(bin_count) * len(magnitudes) // bin_count]
    starts = np.unique(sorted_covariate.searchsorted(edges))
    knots, scales = np.add.reduceat(
        np.array([sorted_covariate, magnitudes]) * weights, starts, axis=1
    ) / np.add.reduceat(weights, starts)
    if len(starts) == 1:
        return knots, scales
    end_knots = 1.5 * knots[[0, -1]] - 0.5 * knots[[1, -2]]
    end_scales = np.maximum(1.5 * scales[[0, -1]] - 0.5 * scales[[1, -2]], _MIN_END_FRACTION * scales[[0, -1]])
    return np.r_[end_knots[0], knots, end_knots[1]], np.r_[end_scales[0], scales, end_scales[1]]


def _estimate_quantiles(values: FloatArray, weights: FloatArray) -> FloatArray:
    """Estimate the quantiles at `NORMAL_SCORES`. Beyond the data, the tails are Gaussian.

    A new value is below the k-th smallest of n with probability k / (n + 1), whatever their distribution.
    """
    if len(values) == 1:
        return NORMAL_SCORES * max(abs(values[0]), 1)
    order = values.argsort()
    ranks = (weights[order].cumsum() - weights[order] / 2) / weights.mean() + 0.5
    scores = ndtri(ranks / (len(values) + 1))
    excess_scores = NORMAL_SCORES - NORMAL_SCORES.clip(scores[0], scores[-1])
    return np.interp(NORMAL_SCORES, scores, values[order]) + excess_scores * values.std()
