"""The stationary means and standard deviations of numeric states, from two complementary models.

`hidden_state` allows for recording error and for unrecorded parts of the state, but assumes noise of constant variance.
`autoregression` allows for any noise, but assumes that the recorded values are the whole state. The intervals span
both, except that those of the means omit the autoregression once its assumption is rejected.

Several variables are first transformed to modes, which are uncorrelated and each revert at their own rate. Each mode
is then a series for `hidden_state`, whose second dimension also absorbs the error of that transformation.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from learnscape.analysis.priors.diagnostics import WARNING_ALPHA, compute_lag_p_value
from learnscape.analysis.priors.histories import History
from learnscape.analysis.priors.intervals import ALPHA, IntervalEstimate
from learnscape.analysis.priors.numeric.autoregression import FitFailure, fit_autoregression
from learnscape.analysis.priors.numeric.hidden_state import PARTICLE_COUNT, StationaryDraws, sample_stationary_moments

__all__ = ["MomentEstimates", "estimate_moments"]

#: The posterior quantiles that are the estimate and the limits of its interval.
MEAN_QUANTILES = (0.5, ALPHA / 2, 1 - ALPHA / 2)
#: A slow component that short chains barely show can only add variance, so the upper limit needs a higher quantile.
DEVIATION_QUANTILES = (0.5, ALPHA / 2, 0.995)
#: A mean is undetermined if its interval is wider than this multiple of the range of the recorded values.
MAX_WIDTH_RATIO = 4
#: The posterior mass that may be removed at a bound which is not evident in the noise. With even prior odds that the
#: bound is real, at most `ALPHA` is then lost.
MAX_TRUNCATED_MASS = 2 * ALPHA
#: Values are kept this far from a bound, as a fraction of the largest, where their transformation has no derivative.
BOUND_MARGIN = 1e-9
#: A combination of standardized variables with a smaller variance is constant, up to rounding error.
MIN_VARIANCE = 1e-10


class MomentEstimates(NamedTuple):
    """The result of `estimate_moments`.

    Attributes:
        means: The stationary mean of each variable.
        standard_deviations: The stationary standard deviation of each variable, as it is recorded.
        has_second_order_dependence: Whether the second lag is significant at `WARNING_ALPHA`.
        failure: Why the moments are undetermined, or None if they are determined.
        decay_rate: The fraction of the distance from the mean that remains after a transition, in the slowest mode.
        is_truncated: Whether the interval of a mean was truncated at 0, or at 1 for a proportion.
    """

    means: IntervalEstimate
    standard_deviations: IntervalEstimate
    has_second_order_dependence: bool
    failure: FitFailure | None = None
    decay_rate: float = math.nan
    is_truncated: bool = False


def estimate_moments(
    history: History,
    values: NDArray,
    rng: np.random.Generator,
    *,
    complete_state: bool = False,
    particle_count: int = PARTICLE_COUNT,
) -> MomentEstimates:
    """Estimate the stationary moments of numeric states.

    Args:
        history: The chains.
        values: Their states, with a row for each row of `history` and a column for each variable.
        rng: The source of the draws for the intervals.
        complete_state: Whether to use the autoregression alone, unless its assumption is rejected.
        particle_count: The number of draws from the hidden-state model.
    """
    rows = history.interior_rows
    is_second_order = compute_lag_p_value(values[rows - 1], values[rows], values[rows + 1]) <= WARNING_ALPHA

    def report_failure(failure: FitFailure | None) -> MomentEstimates:
        means = IntervalEstimate.create_undetermined(values.shape[1], low=-math.inf, high=math.inf)
        deviations = IntervalEstimate.create_undetermined(values.shape[1], low=0, high=math.inf)
        return MomentEstimates(means, deviations, is_second_order, failure)

    rows = history.transition_rows
    first_order_fit = fit_autoregression(values[rows], values[rows + 1], np.searchsorted(history.last_rows, rows), rng)
    if first_order_fit.draws is None:
        return report_failure(first_order_fit.failure)

    means = first_order_fit.estimate_means()
    deviations = first_order_fit.estimate_standard_deviations()
    mean_draws = first_order_fit.draws.unscaled_means
    decay_rate = first_order_fit.spectral_radius
    if is_second_order or not complete_state:
        draws = _sample_moments(history, values, rng, particle_count)
        mean_draws = draws.means
        hidden_state_means = IntervalEstimate(*np.quantile(mean_draws, MEAN_QUANTILES, axis=0))
        hidden_state_deviations = IntervalEstimate(*np.quantile(np.sqrt(draws.variances), DEVIATION_QUANTILES, axis=0))
        if is_second_order:
            means, deviations = hidden_state_means, hidden_state_deviations.widen_to(deviations)
        else:
            means, deviations = means.widen_to(hidden_state_means), deviations.widen_to(hidden_state_deviations)
        decay_rate = max(decay_rate, np.median(draws.decay_rates, axis=0).max())
    if (means.high - means.low > MAX_WIDTH_RATIO * np.ptp(values, axis=0)).any():
        return report_failure(FitFailure.WIDE_INTERVAL)

    bounded_means = _apply_bounds(history, values, means, mean_draws, deviations.low)
    if bounded_means is None:
        return report_failure(FitFailure.BEYOND_BOUND)
    is_truncated = not np.array_equal(bounded_means, means)
    return MomentEstimates(bounded_means, deviations, is_second_order, None, decay_rate, is_truncated)


def _sample_moments(
    history: History, values: NDArray, rng: np.random.Generator, particle_count: int
) -> StationaryDraws:
    """Draw from the hidden-state model. The second axis is the variable, or for the decay rates the mode."""
    center = values.mean(axis=0)
    scale = values.std(axis=0)
    standardized = (values - center) / scale
    to_modes = _compute_mode_transformation(history, standardized)
    from_modes = np.linalg.pinv(to_modes) * scale
    modes = (standardized @ to_modes).T
    draws = [sample_stationary_moments(history, mode, rng, particle_count=particle_count) for mode in modes]
    means, variances, decay_rates = np.array(draws).transpose(1, 2, 0)
    return StationaryDraws(center + means @ from_modes, variances @ from_modes**2, decay_rates)


def _compute_mode_transformation(history: History, standardized: NDArray) -> NDArray:
    """Return the matrix that maps rows of `standardized` to modes. Constant combinations of variables are omitted.

    A chain of learners who sample is reversible. In coordinates where its noise is white, its matrix of slopes is
    therefore symmetric, and the modes are the eigenvectors of that matrix.
    """
    variances, directions = np.linalg.eigh(standardized.T @ standardized / len(standardized))
    basis = directions[:, variances > MIN_VARIANCE]
    _, residuals = _regress_on_previous(history, standardized @ basis)
    noise_variances, directions = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    whitening = basis @ directions / np.sqrt(np.maximum(noise_variances, MIN_VARIANCE))
    slopes, _ = _regress_on_previous(history, standardized @ whitening)
    return whitening @ np.linalg.eigh(slopes + slopes.T).eigenvectors


def _regress_on_previous(history: History, values: NDArray) -> tuple[NDArray, NDArray]:
    """Return the slopes and the residuals of the least-squares regression of each generation on the previous one."""
    current = values[history.transition_rows]
    following = values[history.transition_rows + 1]
    current = current - current.mean(axis=0)
    following = following - following.mean(axis=0)
    slopes = np.linalg.lstsq(current.T @ current, current.T @ following)[0]
    return slopes, following - current @ slopes


def _apply_bounds(
    history: History, values: NDArray, means: IntervalEstimate, mean_draws: NDArray, min_deviations: NDArray
) -> IntervalEstimate | None:
    """Resolve each interval that extends past a bound which no value crosses: 0, and also 1 for a proportion.

    The interval is truncated if the noise shrinks toward the bound, or if few of `mean_draws` are beyond it. If the
    whole interval is within a standard deviation of the bound or beyond it, the chains have merely not reached it yet.
    Otherwise the data cannot show whether the trend continues past the bound, and the result is None.
    """
    low, high = means.low.copy(), means.high.copy()
    for index, column in enumerate(values.T):
        minimum, maximum = _find_natural_bounds(column)
        if minimum <= low[index] and high[index] <= maximum:
            continue
        is_outside = (mean_draws[:, index] < minimum) | (mean_draws[:, index] > maximum)
        is_bound_real = is_outside.mean() <= MAX_TRUNCATED_MASS or _is_bounded(history, column, maximum == 1)
        if is_bound_real and minimum <= means.estimate[index] <= maximum:
            low[index] = max(low[index], minimum)
            high[index] = min(high[index], maximum)
        elif minimum + min_deviations[index] < high[index] and low[index] < maximum - min_deviations[index]:
            return None
    return IntervalEstimate(means.estimate, low, high)


def _find_natural_bounds(column: NDArray) -> tuple[float, float]:
    if column.min() >= 0:
        return 0, (1 if column.max() <= 1 else math.inf)
    return -math.inf, (0 if column.max() <= 0 else math.inf)


def _is_bounded(history: History, column: NDArray, is_proportion: bool) -> bool:
    """Return whether a Gaussian autoregression is more likely for √|x|, or arcsin √x for a proportion, than for x.

    These transformations stabilize the variance of counts and proportions. The comparison is that of Box and Cox.
    """
    magnitudes = np.abs(column) / (1 if is_proportion else np.abs(column).max())
    magnitudes = magnitudes.clip(BOUND_MARGIN, 1 - BOUND_MARGIN)
    transformed = np.sqrt(magnitudes)
    derivatives = 0.5 / transformed
    if is_proportion:
        transformed = np.arcsin(transformed)
        derivatives /= np.sqrt(1 - magnitudes)
    jacobian = np.exp(np.log(derivatives[history.transition_rows + 1]).mean())
    _, residuals = _regress_on_previous(history, magnitudes[:, None])
    _, transformed_residuals = _regress_on_previous(history, transformed[:, None])
    return bool(transformed_residuals.std() < jacobian * residuals.std())
