"""Sampling for hooks, which runs alike in Python and in compiled code."""

import math
from typing import Any

from numpy.random import Generator

from learnscape.agents._base.errors import InputError

__all__ = ["sample_index"]


def sample_index(weights: Any, rng: Generator) -> int:
    """Sample an index with probability proportional to its weight, using one draw from `rng`.

    Args:
        weights: A one-dimensional array or a list of unnormalized weights.
        rng: The generator.

    Returns:
        An index of `weights` whose weight is not zero.

    Raises:
        InputError: A weight is negative or not finite, or all are zero.

    Examples:
        >>> import numpy as np
        >>> sample_index([0, 2.5, 0], np.random.default_rng(1))
        1
    """
    total = 0.0
    has_negative_weight = False
    for weight in weights:
        total += weight
        has_negative_weight |= weight < 0
    if has_negative_weight or not 0 < total < math.inf:
        raise InputError("sample_index: weights must be finite and not negative, and at least one must be positive.")
    threshold = rng.random() * total
    cumulative_weight = 0.0
    for index in range(len(weights)):
        cumulative_weight += weights[index]
        if cumulative_weight > threshold or cumulative_weight == total:
            return index
    return len(weights) - 1
