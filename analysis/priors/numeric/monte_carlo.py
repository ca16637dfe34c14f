"""Sequential Monte Carlo sampling of a posterior whose prior is uniform on the unit cube.

The likelihood's exponent rises from 0 to 1 in stages. Each stage reweights and resamples the particles, and then moves
them by Metropolis steps with differential-evolution proposals, which adapt to the scale of the posterior.

Reference: Del Moral, Doucet and Jasra (2006), "Sequential Monte Carlo samplers".
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

__all__ = ["sample_posterior"]

#: Each stage raises the exponent as far as leaves this effective sample size, as a fraction of the particles.
MIN_EFFECTIVE_FRACTION = 0.3
#: The candidates for a stage's increment, as fractions of the remaining exponent.
INCREMENT_FRACTIONS = 0.5 ** np.arange(40)
MOVES_PER_STAGE = 3
#: A proposal changes each coordinate with this probability, so that it can move along a narrow ridge.
CROSSOVER_PROBABILITY = 0.5
#: A proposal is the difference of two particles, multiplied by a log-uniform factor from this value to 1.
MIN_STEP_FACTOR = 0.1


def sample_posterior(
    compute_log_likelihoods: Callable[[NDArray], NDArray], dimension: int, particle_count: int, rng: np.random.Generator
) -> NDArray:
    """Sample points of the unit cube with a density that is proportional to their likelihood.

    Args:
        compute_log_likelihoods: Maps an array with a row for each point to their finite log-likelihoods.
        dimension: The number of coordinates of a point.
        particle_count: The number of points to return.
        rng: The source of randomness.

    Returns:
        An array with the axes [particle, coordinate].
    """
    particles = rng.random((particle_count, dimension))
    log_likelihoods = compute_log_likelihoods(particles)
    remaining_exponent = 1.0
    while remaining_exponent > 0:
        increment, weights = _select_increment(log_likelihoods, remaining_exponent)
        remaining_exponent -= increment
        indices = np.repeat(np.arange(particle_count), rng.multinomial(particle_count, weights))
        particles = particles[indices]
        log_likelihoods = log_likelihoods[indices]
        for _ in range(MOVES_PER_STAGE):
            proposals = _propose_moves(particles, rng)
            proposed_log_likelihoods = compute_log_likelihoods(proposals)
            log_ratios = (1 - remaining_exponent) * (proposed_log_likelihoods - log_likelihoods)
            is_accepted = log_ratios > -rng.exponential(size=particle_count)
            particles[is_accepted] = proposals[is_accepted]
            log_likelihoods[is_accepted] = proposed_log_likelihoods[is_accepted]
    return particles


def _select_increment(log_likelihoods: NDArray, remaining_exponent: float) -> tuple[float, NDArray]:
    """Return the largest increment of the exponent that keeps enough effective particles, and their weights."""
    for increment in remaining_exponent * INCREMENT_FRACTIONS:
        weights = np.exp(increment * (log_likelihoods - log_likelihoods.max()))
        weights /= weights.sum()
        if 1 / (weights @ weights) >= MIN_EFFECTIVE_FRACTION * len(weights):
            break
    return increment, weights


def _propose_moves(particles: NDArray, rng: np.random.Generator) -> NDArray:
    """Return a symmetric proposal for each particle. It wraps around at the faces of the cube."""
    first, second = particles[rng.integers(len(particles), size=(2, len(particles)))]
    step_factors = MIN_STEP_FACTOR ** rng.random((len(particles), 1))
    is_changed = rng.random(particles.shape) < CROSSOVER_PROBABILITY
    return (particles + is_changed * step_factors * (first - second)) % 1
