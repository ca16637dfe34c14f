"""The stationary mean and variance of a series that may be one coordinate of a larger state, recorded with error.

Such a series approaches its mean at several rates. A first-order fit finds a rate between them, and so places the mean
too near the start. A test for a second rate has little power exactly where that bias is large, so no model is selected.
Instead the result is a Bayesian average over all linear models with a two-dimensional state (see `kalman`), weighted by
how well they predict each generation from the earlier ones. A slow component that the data cannot exclude then widens
the interval. The weights depend only on the sum of squared prediction errors, so the noise need not be Gaussian.

The prior over models is in `_build_models`. benchmarks/priors.py measures the frequentist coverage that results.
"""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from learnscape.analysis.priors.histories import History
from learnscape.analysis.priors.numeric.kalman import ChainGroup, StateSpaceModels, compute_gram_matrices
from learnscape.analysis.priors.numeric.monte_carlo import sample_posterior

__all__ = ["PARTICLE_COUNT", "StationaryDraws", "sample_stationary_moments"]

PARTICLE_COUNT = 1000
#: A particle is a prior quantile for each parameter: the six of `_build_models`, and then the scale of the start.
PARAMETER_COUNT = 7

#: The prior of the faster time scale 1 / (1 − λ), in transitions, is log-uniform between these quantiles.
TIME_SCALE_QUANTILES = {0: 1, 0.99: 30, 1: 1e4}
#: The same for the ratio of the slower time scale to the faster. No chain can exclude a component that never changes,
#: so if the last segment had more mass, no mean would ever be determined.
TIME_SCALE_RATIO_QUANTILES = {0: 1, 0.25: 5, 0.995: 40, 1: 1e4}
#: The faster rate is negative, so that the series alternates, with this prior probability.
ALTERNATION_PROBABILITY = 0.1
#: The prior probability that the chain is irreversible, which that of learners who sample never is.
ROTATION_PROBABILITY = 0.3
#: The prior probability that values are recorded without error.
EXACT_RECORDING_PROBABILITY = 0.4
#: The limit on the absolute value of a negative rate and on the error's share of the standard deviation.
MAX_FRACTION = 0.99
#: The prior standard deviation of the unrecorded part of the start, in stationary standard deviations, has a Pareto
#: distribution with this minimum and shape. Its heavy tail allows for a start at any distance.
MIN_START_SCALE = 0.9
START_SCALE_SHAPE = 2
#: Experiments start at an extreme of the recorded value, so its prior standard deviation is this many times as large.
RECORDED_START_RATIO = 3

#: Generations are thinned until filtering one model costs at most this many updates of a series.
MAX_FILTER_COST = 100_000
#: The cost of updating the covariance and the Gram matrix, in the same unit.
COST_PER_GENERATION = 32
#: A longer run of missing generations is shortened to this many transitions.
MAX_INTERVAL = 100
#: The relative amount that keeps a Gram matrix positive definite despite rounding, and a floor for divisors.
EPSILON = 1e-12


class StationaryDraws(NamedTuple):
    """Draws from a posterior distribution, as arrays of equal length.

    Attributes:
        means: The stationary mean.
        variances: The stationary variance, including that of the recording error.
        decay_rates: The fraction of the distance from the mean that remains after a transition.
    """

    means: NDArray
    variances: NDArray
    decay_rates: NDArray


class _Regressions(NamedTuple):
    """For each particle, the Bayesian regression of its prediction errors on (α, β, μ)."""

    log_likelihoods: NDArray
    means: NDArray
    #: The precision of μ, if the prediction errors have the variance 1.
    mean_precisions: NDArray
    residual_sums: NDArray
    #: The variance of a prediction error, as a fraction of the stationary variance.
    prediction_variances: NDArray


def sample_stationary_moments(
    history: History, values: NDArray, rng: np.random.Generator, *, particle_count: int = PARTICLE_COUNT
) -> StationaryDraws:
    """Draw `particle_count` times with `rng`. `values` has a number for each row of `history`."""
    center = values[history.first_rows].mean()
    scale = values.std()
    standardized = (values - center) / scale
    thinning, chain_rows = _group_chains(history)
    groups = [_compress_chains(intervals, standardized[rows]) for intervals, rows in chain_rows]
    error_count = sum(len(rows) * int((intervals == 1).sum()) for intervals, rows in chain_rows)
    fit_regressions = partial(
        _fit_regressions, groups=groups, error_count=error_count, start_variance=standardized[history.first_rows].var()
    )
    particles = sample_posterior(
        lambda points: fit_regressions(points).log_likelihoods, PARAMETER_COUNT, particle_count, rng
    )

    regressions = fit_regressions(particles)
    error_variances = regressions.residual_sums / rng.chisquare(error_count, particle_count)
    means = rng.normal(regressions.means, np.sqrt(error_variances / regressions.mean_precisions))
    return StationaryDraws(
        center + scale * means,
        scale**2 * error_variances / regressions.prediction_variances,
        _compute_decay_rates(_build_models(particles)) ** (1 / thinning),
    )


def _build_models(particles: NDArray) -> StateSpaceModels:
    """Map prior quantiles to models. A is a rotation times a diagonal matrix of rates, which is fully general."""
    slow, fast, rotation, direction, error, start = (particles[:, index] for index in range(PARAMETER_COUNT - 1))
    signed_quantiles = np.interp(fast, [0, ALTERNATION_PROBABILITY, 1], [-MAX_FRACTION, 0, 1])
    fast_time_scales = _interpolate_quantiles(signed_quantiles, TIME_SCALE_QUANTILES)
    fast_rates = np.where(signed_quantiles > 0, 1 - 1 / fast_time_scales, signed_quantiles)
    slow_rates = 1 - 1 / (fast_time_scales * _interpolate_quantiles(slow, TIME_SCALE_RATIO_QUANTILES))
    # The cube favors small angles, which are the ones that matter to a slow chain.
    rotation_quantiles = [0, ROTATION_PROBABILITY / 2, 1 - ROTATION_PROBABILITY / 2, 1]
    angles = np.interp(rotation, rotation_quantiles, [-1, 0, 0, 1]) ** 3 * np.pi / 2
    cosines, sines = np.cos(angles), np.sin(angles)
    transitions = np.column_stack([cosines * slow_rates, -sines * fast_rates, sines * slow_rates, cosines * fast_rates])

    error_deviations = np.interp(error, [EXACT_RECORDING_PROBABILITY, 1], [0, MAX_FRACTION])
    directions = np.column_stack([np.cos(direction * np.pi / 2), np.sin(direction * np.pi / 2)])
    loadings = np.sqrt(1 - error_deviations**2)[:, None] * directions
    # Identical starts, independent starts, and anything between are equally probable.
    start_variances = np.interp(start, [1 / 3, 2 / 3], [0, 1])
    return StateSpaceModels(transitions.reshape(-1, 2, 2), loadings, start_variances)


def _interpolate_quantiles(probabilities: NDArray, quantiles: dict[float, float]) -> NDArray:
    return np.exp(np.interp(probabilities, list(quantiles), np.log(list(quantiles.values()))))


def _compute_decay_rates(models: StateSpaceModels) -> NDArray:
    """Return the mean of each model's eigenvalues, weighted by their contributions to the sum of autocovariances."""
    loadings = models.loadings[:, :, None]
    weights = np.linalg.solve(np.eye(2) - models.transitions, loadings)
    return np.abs((loadings.mT @ models.transitions @ weights) / (loadings.mT @ weights)).ravel()


def _fit_regressions(
    particles: NDArray, *, groups: list[ChainGroup], error_count: int, start_variance: float
) -> _Regressions:
    """Integrate out the variance, and α, β and μ, whose Gaussian priors are ridge penalties."""
    models = _build_models(particles)
    gram_matrices, expected_sums = compute_gram_matrices(models, groups)
    prediction_variances = expected_sums / error_count
    start_precisions = np.maximum(particles[:, -1], EPSILON) ** (2 / START_SCALE_SHAPE) / MIN_START_SCALE**2
    slope_factor = max(start_variance, EPSILON)
    penalty_factors = [1, 1, slope_factor, slope_factor, RECORDED_START_RATIO**-2]
    penalties = np.outer(prediction_variances * start_precisions, penalty_factors)
    penalties[:, -1] /= (models.loadings**2).sum(axis=1)  # recording error does not move the start
    diagonals = np.einsum("nii->ni", gram_matrices)  # a view
    diagonals *= 1 + EPSILON
    diagonals[:, :-1] += penalties
    diagonals[:, -1] += EPSILON * error_count

    factors = np.linalg.cholesky(gram_matrices)
    pivots = np.einsum("nii->ni", factors) ** 2
    log_likelihoods = -(np.log(pivots[:, :-1] / penalties).sum(axis=1) + error_count * np.log(pivots[:, -1])) / 2
    means = factors[:, -1, -2] / factors[:, -2, -2]
    return _Regressions(log_likelihoods, means, pivots[:, -2], pivots[:, -1], prediction_variances)


def _group_chains(history: History) -> tuple[int, list[tuple[NDArray, NDArray]]]:
    """Group the chains by their intervals, keeping every generation if affordable, or else every 2nd, 4th, etc.

    Returns:
        The number of transitions in an interval of 1. For each group, its intervals and its rows of the table, which
        have the axes [chain, generation].
    """
    generations = history.table["generation"].to_numpy()
    chain_indices = np.repeat(np.arange(len(history.first_rows)), history.last_rows - history.first_rows + 1)
    elapsed = generations - generations[history.first_rows][chain_indices]
    rows = np.arange(len(generations))
    thinning = 1
    result: tuple[int, list] = (thinning, [])
    while True:
        differences = np.diff(elapsed[rows]) / (history.stride * thinning)
        intervals = np.where(differences == 1, 1, differences.round().clip(2, MAX_INTERVAL)).astype(np.int64)
        starts = np.flatnonzero(elapsed[rows] == 0).tolist()
        starts_by_intervals = defaultdict(list)
        for start, end in zip(starts, [*starts[1:], len(rows)], strict=True):
            starts_by_intervals[intervals[start : end - 1].tobytes()].append(start)
        groups = []
        cost = 0
        for key, group_starts in starts_by_intervals.items():
            group_intervals = np.frombuffer(key, np.int64).copy()
            if 1 not in group_intervals:
                continue
            value_count = len(group_intervals) + 1
            groups.append((group_intervals, rows[np.add.outer(group_starts, np.arange(value_count))]))
            cost += group_intervals.sum() * (COST_PER_GENERATION + min(len(group_starts), value_count))
        if not groups:  # thinning removed every transition
            return result
        result = thinning, groups
        if cost <= MAX_FILTER_COST:
            return result
        thinning *= 2
        rows = np.flatnonzero(elapsed % (history.stride * thinning) == 0)


def _compress_chains(intervals: NDArray, values: NDArray) -> ChainGroup:
    """Replace `values`, which has a row for each chain, by a triangular matrix with the same inner products."""
    matrix = np.column_stack([np.ones(len(values)), values])
    # A row of zeros changes no inner product, and gives R a second row if there is only one chain.
    triangle = np.linalg.qr(np.vstack([matrix, np.zeros(matrix.shape[1])]), mode="r")
    return ChainGroup(intervals, np.ascontiguousarray(np.transpose(triangle)))
