"""The noise around a formula: which rows are gross errors, and the length of a description of the residuals.

Formulas are fitted and ranked by their squared error, which estimates the mean under any distribution. Only gross
errors are set aside, and a row is one only if no heavy tail of the other residuals accounts for it.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from learnscape.analysis.contexts.array_types import BoolArray, FloatArray, IndexArray
from learnscape.analysis.contexts.fitted_model import RESIDUAL_Z_THRESHOLD
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS
from learnscape.analysis.contexts.uncertainty.constants import compute_autocorrelation

__all__ = ["NoiseEstimate", "NoiseModel"]

#: Residuals are capped at this, so that their squares do not overflow. An undefined prediction gets the cap.
_MAX_RESIDUAL = 1e100
#: The precision of constant tuning, relative to the target's scale.
_MIN_RELATIVE_NOISE_STD = 1e-6
_MIN_DEGREES_OF_FREEDOM = 0.5
_LOG_SQRT_TWO_PI = math.log(2 * math.pi) / 2


class NoiseEstimate(NamedTuple):
    """The standard deviation and the autocorrelation of some residuals, and the length of their description."""

    std: float
    autocorrelation: float
    length: float


class NoiseModel(NamedTuple):
    """What is known of the noise from the whole target.

    Attributes:
        target_scale: The standard deviation of the target, without gross errors.
        min_std: A lower bound on the noise: the target's rounding error, or that of tuning.
        point_mass: A value that the target often has exactly, such as the zero of a zero-inflated target, or NaN.
    """

    target_scale: float
    min_std: float
    point_mass: float = math.nan

    @classmethod
    def from_target(cls, target: FloatArray) -> Self:
        """Estimate the scale, the rounding error and the point mass of `target`."""
        values, counts = np.unique(target, return_counts=True)
        is_frequent = counts.max() > max(THRESHOLDS.tail_fraction * len(target), THRESHOLDS.min_context_rows)
        point_mass = float(values[counts.argmax()]) if is_frequent and len(values) > 1 else math.nan
        is_inlier = cls(1, np.finfo(float).tiny, point_mass).flag_inliers(target - np.median(target), target)
        target_scale = float(target[is_inlier].std()) or 1.0
        resolution = np.diff(values).min(initial=target_scale / 3)
        rounding_std = resolution / math.sqrt(12)  # of a uniform distribution with that width
        return cls(target_scale, max(rounding_std, _MIN_RELATIVE_NOISE_STD * target_scale), point_mass)

    def flag_inliers(self, residuals: FloatArray, target: FloatArray) -> BoolArray:
        """Return a mask that is False for the gross errors among `residuals`.

        A Pareto tail, which is as heavy as any common noise, is fitted to the large residuals that cannot be gross
        errors. The largest are tested against it by the procedure of Benjamini and Hochberg (1995). Rows at the point
        mass take no part, or a rare event would be a gross error.
        """
        magnitudes = np.fmin(abs(residuals), _MAX_RESIDUAL)
        is_tested = target != self.point_mass
        descending = np.maximum(np.sort(magnitudes[is_tested])[::-1], self.min_std)
        max_count = math.ceil(THRESHOLDS.max_outlier_fraction * len(descending))
        if len(descending) <= THRESHOLDS.min_context_rows:
            return np.ones(len(residuals), np.bool_)
        tail_count = max(round(THRESHOLDS.tail_fraction * len(descending)), 2 * max_count)
        anchor = descending[max_count]
        tail_index = math.log(anchor / descending[tail_count]) / math.log(tail_count / max_count)
        ranks = np.arange(1, max_count + 1)
        limits = anchor * (max_count / (THRESHOLDS.outlier_false_discovery_rate * ranks)) ** tail_index
        bulk_limit = RESIDUAL_Z_THRESHOLD * math.sqrt(np.mean(descending[max_count:] ** 2))
        outliers = descending[:max_count][descending[:max_count] > np.maximum(limits, bulk_limit)]
        return (magnitudes < outliers.min(initial=math.inf)) | ~is_tested

    def estimate_noise(
        self,
        residuals: FloatArray,
        target: FloatArray,
        weights: FloatArray,
        *,
        time_order: IndexArray | None = None,
        constant_count: int = 0,
    ) -> NoiseEstimate:
        """Describe `residuals` as Gaussian noise with gross errors.

        Args:
            residuals: The target minus a formula, for each row.
            target: The target of each row.
            weights: The weight of each row. They do not change the amount of evidence.
            time_order: The rows in order of time, if they have one. The noise may then be an AR(1) process.
            constant_count: The number of fitted constants, each of which removes a degree of freedom.
        """
        is_inlier = self.flag_inliers(residuals, target)
        inlier_count = int(np.count_nonzero(is_inlier))
        squares = np.fmin(abs(residuals), _MAX_RESIDUAL) ** 2
        outlier_length = -np.log(self._compute_outlier_densities(squares[~is_inlier])).sum()
        shares = weights * is_inlier / (weights @ is_inlier)
        # A formula gains nothing by bending towards a few extreme rows.
        rank = max(len(squares) - THRESHOLDS.min_context_rows, 0)
        max_square = max(np.partition(squares * is_inlier, rank)[rank], THRESHOLDS.noise_z_score**2 * shares @ squares)
        variance = shares @ np.minimum(squares, max_square)
        # A run of rows at the point mass is not a precise law: it is as probable as the point mass makes it.
        min_variance = max(self.min_std**2, (self.target_scale / 2) ** 2 * np.mean(target == self.point_mass))
        correction = inlier_count / max(inlier_count - constant_count, _MIN_DEGREES_OF_FREEDOM)

        def compute_length(innovation_variance: float) -> float:
            coded_variance = max(correction * innovation_variance, min_variance)
            row_length = math.log(coded_variance) / 2 + innovation_variance / coded_variance / 2 + _LOG_SQRT_TWO_PI
            return inlier_count * row_length + outlier_length

        estimate = NoiseEstimate(math.sqrt(max(correction * variance, min_variance)), 0, compute_length(variance))
        if time_order is None:
            return estimate
        autocorrelation = compute_autocorrelation(np.where(is_inlier, residuals, 0)[time_order])
        autocorrelation = min(max(autocorrelation, 0), THRESHOLDS.max_autocorrelation)
        length = compute_length(variance * (1 - autocorrelation**2)) + math.log(len(residuals)) / 2
        return NoiseEstimate(estimate.std, autocorrelation, length) if length < estimate.length else estimate

    def compute_losses(self, residuals: FloatArray, noise_std: float | FloatArray) -> FloatArray:
        """Compute the negative log density of each of `residuals`, under a Gaussian with a few gross errors."""
        squares = np.fmin(abs(residuals), _MAX_RESIDUAL) ** 2
        exponents = np.maximum(squares * (-0.5 / noise_std**2), -200)  # smaller exponents are slow, and underflow
        inlier_densities = np.exp(exponents - _LOG_SQRT_TWO_PI) * ((1 - THRESHOLDS.outlier_probability) / noise_std)
        return -np.log(inlier_densities + self._compute_outlier_densities(squares))

    def _compute_outlier_densities(self, squares: FloatArray) -> FloatArray:
        """Compute the Cauchy density of gross errors with these `squares`, times the probability of one."""
        return THRESHOLDS.outlier_probability * self.target_scale / math.pi / (self.target_scale**2 + squares)
