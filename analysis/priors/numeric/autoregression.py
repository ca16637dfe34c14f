"""The stationary mean and standard deviation of numeric states, from a first-order vector autoregression.

For a vector x of variables, x′ = c + Ax + noise. The stationary mean and covariance then solve

    μ = c + Aμ,   Σ = AΣAᵀ + Cov(noise).

The noise may be heteroscedastic: for variables i and j its covariance is v₀ + v₁xᵢ + v₂xⱼ + v₃xᵢxⱼ. So the model is
exact for Gaussian learners, and for Beta and Dirichlet learners, whose variance vanishes at 0 and 1.

Short chains show the noise only near their start, which says little about its form near the stationary mean. So the
interval of a standard deviation spans three noise models: the selected one, a linear one (v₃ = 0) for the upper
limit, and the quadratic one for the lower limit.

Intervals are quantiles of draws from the sampling distribution of the coefficients, which is taken to be a
multivariate t distribution with their cluster-robust covariance. Draw 0 is always the point estimate.
"""

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from learnscape.analysis.priors.intervals import ALPHA, IntervalEstimate

__all__ = [
    "MAX_VARIABLE_COUNT",
    "AutoregressionFit",
    "FitFailure",
    "compute_min_transition_count",
    "fit_autoregression",
]

MAX_VARIABLE_COUNT = 8
DRAW_COUNT = 2000
MIN_TRANSITIONS_PER_COEFFICIENT = 4
#: With at least this many chains, standard errors are clustered by chain, which allows for differences between chains.
MIN_CLUSTER_COUNT = 30
#: Beyond this many clusters, adjacent ones are merged, which bounds the memory.
MAX_CLUSTER_COUNT = 5000
#: The z-score of v₃ that rejects the linear noise model. Squared residuals are too skewed for the usual value of 2.
CURVATURE_Z_THRESHOLD = 6
#: A larger spectral radius is a unit root, up to rounding error.
MAX_SPECTRAL_RADIUS = 1 - 1e-9
#: The limit on a row's leverage, which keeps its corrected residual finite.
MAX_LEVERAGE = 0.99
#: The limit on the logarithm of the factor between a drawn and a fitted variance, which prevents overflow.
MAX_LOG_VARIANCE_FACTOR = 50
PSEUDOINVERSE_TOLERANCE = 1e-12
#: v₀ to v₃.
NOISE_TERM_COUNT = 4


class FitFailure(Enum):
    """The reason why a fit does not determine the stationary distribution."""

    TOO_FEW_TRANSITIONS = auto()
    CONSTANT_PREDICTOR = auto()
    NOT_STATIONARY = auto()
    WIDE_INTERVAL = auto()
    BEYOND_BOUND = auto()


class _Regression(NamedTuple):
    coefficients: NDArray
    residuals: NDArray
    #: The contribution of each cluster (row) to the error of each coefficient (column).
    influence: NDArray


class _NoiseModels(NamedTuple):
    """The regressions for the noise covariance of one pair of variables."""

    selected: _Regression
    upper_limit: _Regression
    lower_limit: _Regression


@dataclass(frozen=True)
class _StationaryDraws:
    """The draws that have a stationary distribution. Arrays are for the standardized variables (x − center) / scale."""

    center: NDArray
    scale: NDArray
    #: A, with the axes [draw, variable, variable].
    slopes: NDArray
    #: μ, with the axes [draw, variable].
    means: NDArray
    #: v₀ to v₃, with the axes [field of `_NoiseModels`, draw, term, pair of variables].
    noise_coefficients: NDArray
    #: The fraction of these draws beyond each limit of an interval.
    tail_probability: float

    @property
    def unscaled_means(self) -> NDArray:
        return self.center + self.scale * self.means

    def compute_interval(self, values: NDArray) -> IntervalEstimate:
        probabilities = [self.tail_probability, 1 - self.tail_probability]
        low, high = np.quantile(values[1:], probabilities, axis=0, method="nearest")
        return IntervalEstimate(values[0], low, high)


@dataclass(frozen=True)
class AutoregressionFit:
    """The result of `fit_autoregression`.

    Attributes:
        variable_count: The length of x.
        spectral_radius: The fraction of the distance from the mean that remains after a transition, in the slowest
            direction. NaN if no regression was fitted.
        failure: Why the stationary distribution is undetermined, or None if it is determined.
        draws: The simulated parameters, or None after a failure.
    """

    variable_count: int
    spectral_radius: float = math.nan
    failure: FitFailure | None = None
    draws: _StationaryDraws | None = None

    def estimate_means(self) -> IntervalEstimate:
        """Estimate the stationary mean of each variable."""
        draws = self.draws
        if draws is None:
            return IntervalEstimate.create_undetermined(self.variable_count, low=-math.inf, high=math.inf)
        return draws.compute_interval(draws.unscaled_means)

    def estimate_standard_deviations(self) -> IntervalEstimate:
        """Estimate the stationary standard deviation of each variable."""
        draws = self.draws
        if draws is None:
            return IntervalEstimate.create_undetermined(self.variable_count, low=0, high=math.inf)
        selected, upper, lower = (
            draws.compute_interval(draws.scale * _solve_standard_deviations(draws.slopes, draws.means, coefficients))
            for coefficients in draws.noise_coefficients
        )
        low = np.minimum(selected.low, lower.low)
        high = np.maximum(selected.high, upper.high)
        return IntervalEstimate(selected.estimate, low, high)


def fit_autoregression(
    current: NDArray, following: NDArray, chain_indices: NDArray, rng: np.random.Generator
) -> AutoregressionFit:
    """Fit the autoregression to transitions.

    Args:
        current: The earlier state of each transition, with the axes [transition, variable].
        following: The later state of each transition.
        chain_indices: The chain of each transition, in ascending order.
        rng: The source of the draws for the intervals.
    """
    transition_count, variable_count = current.shape
    if transition_count < compute_min_transition_count(variable_count):
        return AutoregressionFit(variable_count, failure=FitFailure.TOO_FEW_TRANSITIONS)
    if not np.ptp(current, axis=0).all():
        return AutoregressionFit(variable_count, failure=FitFailure.CONSTANT_PREDICTOR)

    center = current.mean(axis=0)
    scale = current.std(axis=0)
    predictors = (current - center) / scale
    cluster_starts = _find_cluster_starts(chain_indices)
    mean_model = _fit_regression(_add_intercept(predictors), (following - center) / scale, cluster_starts)
    noise_models = _fit_noise_models(predictors, mean_model.residuals, cluster_starts)
    coefficients, noise_coefficients = _sample_coefficients(mean_model, noise_models, rng)

    slopes = coefficients[:, 1:].mT
    eigenvalues = np.linalg.eigvals(slopes) if variable_count > 1 else slopes[:, 0]
    spectral_radii = np.abs(eigenvalues).max(axis=1)
    has_finite_variance = _has_finite_variance(slopes, noise_coefficients[0]).all(axis=1)
    is_stationary = (spectral_radii < MAX_SPECTRAL_RADIUS) & has_finite_variance
    if not is_stationary[0] or is_stationary.mean() < 1 - ALPHA / 2:
        return AutoregressionFit(variable_count, spectral_radii[0], failure=FitFailure.NOT_STATIONARY)

    slopes = slopes[is_stationary]
    means = np.linalg.solve(np.eye(variable_count) - slopes, coefficients[is_stationary, :1].mT)[..., 0]
    # The excluded draws could lie beyond either limit, so half of them count toward each tail.
    tail_probability = ALPHA / 2 - (1 - is_stationary.mean()) / 2
    draws = _StationaryDraws(center, scale, slopes, means, noise_coefficients[:, is_stationary], tail_probability)
    return AutoregressionFit(variable_count, spectral_radii[0], draws=draws)


def compute_min_transition_count(variable_count: int) -> int:
    """Return the number of transitions that a fit of `variable_count` variables requires."""
    return MIN_TRANSITIONS_PER_COEFFICIENT * (variable_count + 1)


def _add_intercept(predictors: NDArray) -> NDArray:
    return np.column_stack([np.ones(len(predictors)), predictors])


def _find_cluster_starts(chain_indices: NDArray) -> NDArray:
    """Return the first transition of each cluster. With too few chains, each transition is a cluster."""
    starts = np.flatnonzero(np.diff(chain_indices, prepend=-1))
    if len(starts) < MIN_CLUSTER_COUNT:
        starts = np.arange(len(chain_indices))
    return starts[:: math.ceil(len(starts) / MAX_CLUSTER_COUNT)]


def _fit_regression(design: NDArray, targets: NDArray, cluster_starts: NDArray) -> _Regression:
    """Fit by least squares. The influence uses leverage-corrected residuals (HC2)."""
    weights = np.linalg.pinv(design.T @ design, rcond=PSEUDOINVERSE_TOLERANCE) @ design.T
    coefficients = weights @ targets
    residuals = targets - design @ coefficients
    leverages = np.einsum("kn,nk->n", weights, design).clip(0, MAX_LEVERAGE)
    corrected_residuals = residuals / np.sqrt(1 - leverages)[:, None]
    influence = np.hstack([np.add.reduceat(row[:, None] * corrected_residuals, cluster_starts) for row in weights])
    return _Regression(coefficients, residuals, influence)


def _fit_noise_models(predictors: NDArray, residuals: NDArray, cluster_starts: NDArray) -> list[_NoiseModels]:
    """Regress the products of residuals on the predictors, for each pair of variables i ≤ j."""
    transition_count, variable_count = predictors.shape
    residuals = np.asfortranarray(residuals * math.sqrt(transition_count / (transition_count - variable_count - 1)))
    predictors = np.asfortranarray(predictors)
    pairs = np.transpose(np.triu_indices(variable_count))
    noise_models = []
    for i, j in pairs:
        terms = [np.ones(transition_count), predictors[:, i], predictors[:, j], predictors[:, i] * predictors[:, j]]
        products = residuals[:, [i]] * residuals[:, [j]]
        noise_models.append(_select_noise_models(np.array(terms).T, products, cluster_starts, len(pairs)))
    return noise_models


def _select_noise_models(design: NDArray, products: NDArray, cluster_starts: NDArray, pair_count: int) -> _NoiseModels:
    """Select the constant model unless heteroscedasticity is significant, and otherwise the quadratic model."""
    constant = _fit_regression(design[:, :1], products, cluster_starts)
    linear = _fit_regression(design[:, :3], products, cluster_starts)
    quadratic = _fit_regression(design, products, cluster_starts)

    # n·R² is compared with χ² with two degrees of freedom, with the Bonferroni correction for the pairs.
    critical_value = 2 * math.log(pair_count / ALPHA)
    if len(products) * (products.var() - quadratic.residuals.var()) <= critical_value * products.var():
        return _NoiseModels(selected=constant, upper_limit=linear, lower_limit=quadratic)
    curvature_standard_error = np.linalg.norm(quadratic.influence[:, 3])
    if abs(quadratic.coefficients[3, 0]) > CURVATURE_Z_THRESHOLD * curvature_standard_error:
        return _NoiseModels(selected=quadratic, upper_limit=quadratic, lower_limit=quadratic)
    return _NoiseModels(selected=quadratic, upper_limit=linear, lower_limit=quadratic)


def _sample_coefficients(
    mean_model: _Regression, noise_models: list[_NoiseModels], rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """Draw all coefficients jointly.

    Returns:
        For each draw, a matrix whose rows are c and then Aᵀ; and `_StationaryDraws.noise_coefficients`.
    """
    variable_count = mean_model.coefficients.shape[1]
    regressions = [mean_model, *(regression for models in noise_models for regression in models)]
    errors = iter(_sample_errors(regressions, variable_count, rng))
    coefficients = mean_model.coefficients + next(errors).reshape(DRAW_COUNT, variable_count + 1, variable_count)

    is_variance = np.equal(*np.triu_indices(variable_count))
    noise_coefficients = np.zeros((len(_NoiseModels._fields), DRAW_COUNT, NOISE_TERM_COUNT, len(noise_models)))
    for pair_index, models in enumerate(noise_models):
        for model_index, regression in enumerate(models):
            fitted = regression.coefficients[:, 0]
            error = next(errors)
            if len(fitted) == 1 and is_variance[pair_index] and fitted[0] > 0:
                # The error of a constant variance is multiplicative, so that every draw is positive.
                drawn = fitted * np.exp((error / fitted).clip(-MAX_LOG_VARIANCE_FACTOR, MAX_LOG_VARIANCE_FACTOR))
            else:
                drawn = fitted + error
            noise_coefficients[model_index, :, : len(fitted), pair_index] = drawn
    return coefficients, noise_coefficients


def _sample_errors(regressions: list[_Regression], variable_count: int, rng: np.random.Generator) -> list[NDArray]:
    """Draw the errors of each regression's coefficients from their joint t distribution. Draw 0 has no error."""
    influence = np.hstack([regression.influence for regression in regressions])
    cluster_count = len(influence)
    degrees_of_freedom = cluster_count - variable_count - 2
    covariance_root = np.linalg.qr(influence, mode="r")  # RᵀR is the covariance of the errors
    normal_errors = rng.standard_normal((DRAW_COUNT, len(covariance_root))) @ covariance_root
    errors = normal_errors * np.sqrt(cluster_count / rng.chisquare(degrees_of_freedom, (DRAW_COUNT, 1)))
    errors[0] = 0
    return np.split(errors, np.cumsum([regression.coefficients.size for regression in regressions[:-1]]), axis=1)


def _has_finite_variance(slopes: NDArray, noise_coefficients: NDArray) -> NDArray:
    """Return whether Aᵢᵢ² + v₃ < 1 for each draw and variable i, so that mean reversion outweighs the noise."""
    is_variance = np.equal(*np.triu_indices(slopes.shape[1]))
    return slopes.diagonal(axis1=1, axis2=2) ** 2 + noise_coefficients[:, 3, is_variance] < 1


def _solve_standard_deviations(slopes: NDArray, means: NDArray, noise_coefficients: NDArray) -> NDArray:
    """Return the stationary standard deviations of each draw, by solving for Σ[i, j] at every pair i ≤ j."""
    i, j = np.triu_indices(means.shape[1])
    v0, v1, v2, v3 = noise_coefficients.swapaxes(0, 1)
    rows_i = slopes[:, i]
    rows_j = slopes[:, j]
    # The linear map from Σ to AΣAᵀ, on upper triangles.
    propagation = rows_i[..., i] * rows_j[..., j] + rows_i[..., j] * rows_j[..., i] * (i < j)
    noise_at_mean = v0 + v1 * means[:, i] + v2 * means[:, j] + v3 * means[:, i] * means[:, j]
    covariances = np.linalg.solve(np.eye(len(i)) * (1 - v3[..., None]) - propagation, noise_at_mean[..., None])
    standard_deviations = np.sqrt(covariances[:, i == j, 0].clip(0))
    return np.where(_has_finite_variance(slopes, noise_coefficients), standard_deviations, np.inf)
