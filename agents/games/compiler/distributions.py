"""Distributions of a compiled `rng` that numba lacks, or whose parameters it does not check. They follow numpy."""

# mypy: allow-untyped-defs
# numba requires an overload and its implementation to have the same annotations, so neither has any.

import numpy as np
from numba.extending import overload_method
from numba.np.random.distributions import (
    random_beta,
    random_binomial,
    random_normal,
    random_poisson,
    random_standard_gamma,
)

from learnscape.agents.games.compiler.generator import GeneratorType, is_absent, jit_cached

#: numpy's tolerance for the sum of the probabilities in `multinomial`.
MULTINOMIAL_TOLERANCE = 1e-12
#: If all its parameters are below this, numpy samples a Dirichlet distribution by stick-breaking.
STICK_BREAKING_ALPHA = 0.1


@overload_method(GeneratorType, "binomial")
def _overload_binomial(rng, n, p, size=None):
    def sample_one(rng, n, p, size=None):
        if n < 0 or not 0 <= p <= 1:
            raise ValueError("rng.binomial: n must not be negative, and p must be from 0 to 1")
        return np.int64(random_binomial(rng.bit_generator, n, p))

    def sample_array(rng, n, p, size=None):
        samples = np.empty(size, np.int64)
        for index in range(samples.size):
            samples.flat[index] = rng.binomial(n, p)
        return samples

    return sample_one if is_absent(size) else sample_array


@overload_method(GeneratorType, "poisson")
def _overload_poisson(rng, lam=1.0, size=None):
    def sample_one(rng, lam=1.0, size=None):
        if not 0 <= lam < np.inf:
            raise ValueError("rng.poisson: lam must be finite and not negative")
        return np.int64(random_poisson(rng.bit_generator, lam))

    def sample_array(rng, lam=1.0, size=None):
        samples = np.empty(size, np.int64)
        for index in range(samples.size):
            samples.flat[index] = rng.poisson(lam)
        return samples

    return sample_one if is_absent(size) else sample_array


@overload_method(GeneratorType, "normal")
def _overload_normal(rng, loc=0.0, scale=1.0, size=None):
    def sample_one(rng, loc=0.0, scale=1.0, size=None):
        if scale < 0:
            raise ValueError("rng.normal: scale must not be negative")
        return random_normal(rng.bit_generator, loc, scale)

    def sample_array(rng, loc=0.0, scale=1.0, size=None):
        samples = np.empty(size)
        for index in range(samples.size):
            samples.flat[index] = rng.normal(loc, scale)
        return samples

    return sample_one if is_absent(size) else sample_array


@overload_method(GeneratorType, "multinomial")
def _overload_multinomial(rng, n, pvals):
    def sample_multinomial(rng, n, pvals):
        total = 0.0
        for index in range(len(pvals)):
            if not 0 <= pvals[index] <= 1 or total > 1 + MULTINOMIAL_TOLERANCE or n < 0:
                raise ValueError("rng.multinomial: n must not be negative, and pvals must be probabilities")
            total += pvals[index]
        counts = np.zeros(len(pvals), np.int64)
        remaining_count = np.int64(n)
        remaining_probability = 1.0
        for index in range(len(pvals) - 1):
            counts[index] = random_binomial(rng.bit_generator, remaining_count, pvals[index] / remaining_probability)
            remaining_count -= counts[index]
            if remaining_count == 0:
                break
            remaining_probability -= pvals[index]
        counts[-1] += remaining_count
        return counts

    return sample_multinomial


@jit_cached
def _break_sticks(rng, alpha, shares):
    """Sample from a Dirichlet distribution whose parameters are so small that gamma variates would underflow."""
    remaining_share = 1.0
    for index in range(len(alpha) - 1):
        remaining_alpha = 0.0
        for later_index in range(len(alpha) - 1, index, -1):
            remaining_alpha += alpha[later_index]
        fraction = random_beta(rng.bit_generator, np.float64(alpha[index]), remaining_alpha)
        shares[index] = remaining_share * fraction
        remaining_share *= 1 - fraction
        if remaining_alpha == 0:
            break
    shares[-1] = remaining_share


@overload_method(GeneratorType, "dirichlet")
def _overload_dirichlet(rng, alpha):
    def sample_dirichlet(rng, alpha):
        max_alpha = 0.0
        for parameter in alpha:
            if not parameter >= 0:
                raise ValueError("rng.dirichlet: alpha must not be negative or NaN")
            max_alpha = max(max_alpha, parameter)
        if max_alpha == 0:
            raise ValueError("rng.dirichlet: alpha must have a positive entry")
        shares = np.zeros(len(alpha))
        if max_alpha < STICK_BREAKING_ALPHA:
            _break_sticks(rng, alpha, shares)
            return shares
        total = 0.0
        for index in range(len(alpha)):
            shares[index] = random_standard_gamma(rng.bit_generator, np.float64(alpha[index]))
            total += shares[index]
        for index in range(len(alpha)):
            shares[index] *= 1 / total
        return shares

    return sample_dirichlet
