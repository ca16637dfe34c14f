"""The value of a measure that chains move towards.

If a later value is on average intercept + slope × an earlier one, the attractor is intercept / (1 − slope). Perez et
al. (2024) regress last values on first ones, which needs chains with different starts. Here each value is regressed on
the one half a run earlier, so a common start serves too. A shorter lag would give more pairs, but the noise in a
measure biases the slope towards 0, and so the attractor towards the mean of the regressed values, early ones included.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from learnscape.analysis.signals.measures import BOUNDS_BY_MEASURE

__all__ = ["estimate_attractors"]

#: Values that differ by less than this fraction of their size differ only by rounding.
RELATIVE_TOLERANCE = 1e-12


class Attractor(NamedTuple):
    """A row of `ChainMeasures.attractors`."""

    attractor: float = math.nan
    low: float = math.nan
    high: float = math.nan
    strength: float = math.nan


def estimate_attractors(values: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each condition and measure in `values`, which also has chain, generation and value."""
    keys = ["condition", "measure"]
    rows = [
        (condition, measure, *_estimate_attractor(group, BOUNDS_BY_MEASURE[measure]))
        for (condition, measure), group in values.groupby(keys, observed=True)
    ]
    return pd.DataFrame(rows, columns=[*keys, *Attractor._fields])


def _estimate_attractor(values: pd.DataFrame, bounds: tuple[float, float]) -> Attractor:
    generations = np.unique(values["generation"])
    lag = generations[len(generations) // 2] - generations[0]
    earlier = values.assign(generation=values["generation"] + lag)
    pairs = earlier.merge(values, on=["chain", "generation"], suffixes=("_earlier", ""))
    x, y = pairs["value_earlier"].to_numpy(), pairs["value"].to_numpy()
    if not lag or pairs.empty or np.ptp(x) <= RELATIVE_TOLERANCE * np.abs(x).max():
        return Attractor()
    center = x.mean()
    x, y = x - center, y - center
    terms = pd.DataFrame(np.column_stack([np.ones_like(x), x, y, x * x, x * y]))
    chain_sums = terms.groupby(pairs["chain"], observed=True).sum().to_numpy()
    total_sums = chain_sums.sum(axis=0)

    intercept, reversion = coefficients = _fit_lines(total_sums)
    if not RELATIVE_TOLERANCE < reversion < 2 - RELATIVE_TOLERANCE:
        return Attractor()
    strength = 1 - abs(1 - reversion) ** ((generations[-1] - generations[0]) / lag)
    low, high = _compute_ratio_interval(coefficients, _fit_lines(total_sums - chain_sums))
    if math.isinf(high):
        return Attractor(low=low, high=high)
    limited_values = np.clip(center + np.array([intercept / reversion, low, high]), *bounds)
    return Attractor._make([*limited_values, strength])


def _fit_lines(sums: NDArray) -> NDArray:
    """Return the intercept and 1 − slope, for each row of the sums of 1, x, y, x² and xy. NaN if x is constant."""
    count, x, y, xx, xy = sums.T
    determinant = count * xx - x * x
    determinant = np.where(determinant > RELATIVE_TOLERANCE * count * xx, determinant, np.nan)
    return np.array([xx * y - x * xy, determinant - (count * xy - x * y)]) / determinant


def _compute_ratio_interval(coefficients: NDArray, replicates: NDArray) -> tuple[float, float]:
    """Return Fieller's 95% interval for the ratio of two `coefficients`, from `replicates` that each omit one chain."""
    chain_count = replicates.shape[1]
    if chain_count < 2:
        return math.nan, math.nan
    jackknife_covariance = (chain_count - 1) * np.cov(replicates, bias=True)
    # The interval has each ratio r for which (1, −r) · form · (1, −r) is at most 0.
    form = np.outer(coefficients, coefficients) - stdtrit(chain_count - 1, 0.975) ** 2 * jackknife_covariance
    if not form[1, 1] > 0:
        return -math.inf, math.inf
    half_width = math.sqrt(max(-np.linalg.det(form), 0))
    return (form[0, 1] - half_width) / form[1, 1], (form[0, 1] + half_width) / form[1, 1]
