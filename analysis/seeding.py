"""Conversion of a `seed` argument to a random number generator."""

import numpy as np

from learnscape.agents._base.validation import Seed, resolve_seed

__all__ = ["create_rng"]


def create_rng(seed: Seed) -> np.random.Generator:
    """Return a generator for `seed`. A generator is returned as it is, so drawing advances the caller's stream."""
    if seed is None or isinstance(seed, np.random.Generator):
        return np.random.default_rng(seed)
    return np.random.default_rng(resolve_seed(seed))
