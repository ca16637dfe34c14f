"""Detection of the numbers, such as -9999, that data loggers and surveys write for a missing value."""

import math

import numpy as np
from numpy.typing import NDArray

__all__ = ["find_sentinels"]

#: The absolute values of sentinels: nines, optionally with a fraction of nines, and Campbell loggers' 6999 and 7999.
SENTINEL_MAGNITUDES = frozenset(
    {float("9" * digit_count + fraction) for digit_count in range(2, 10) for fraction in ("", ".9", ".99", ".999")}
    | {6999.0, 7999.0}
)
#: From this magnitude on, a negative sentinel is so rarely a measurement that one occurrence is enough.
MIN_RARE_MAGNITUDE = 999
#: A negative sentinel lies below the other values by at least this fraction of their range.
MIN_NEGATIVE_GAP = 0.25
#: Prices and counts do end in nines, so a positive sentinel lies above the other values by this multiple of their
#: range, and these are too many to be a price list.
MIN_POSITIVE_GAP = 10
MIN_DISTINCT_COUNT = 10


def find_sentinels(values: NDArray) -> list[float]:
    """Return the extremes of `values` that consist of nines and are too far from the others to be measurements."""
    sentinels = []
    while len(values):
        minimum, maximum = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
        if -minimum in SENTINEL_MAGNITUDES and _is_negative_sentinel(minimum, values):
            sentinels.append(minimum)
        elif maximum in SENTINEL_MAGNITUDES and _is_positive_sentinel(maximum, values):
            sentinels.append(maximum)
        else:
            break
        values = values[values != sentinels[-1]]
    return sentinels


def _is_negative_sentinel(minimum: float, values: NDArray) -> bool:
    other_values = values[values > minimum]
    # A file may use both -9999 and -999.
    other_values = other_values[~np.isin(-other_values, [*SENTINEL_MAGNITUDES]) | (-other_values < MIN_RARE_MAGNITUDE)]
    if -minimum < MIN_RARE_MAGNITUDE:
        return bool(len(other_values) and other_values.min() >= 0 and (values == minimum).sum() > 1)
    lowest = other_values.min(initial=math.inf)
    return bool(lowest >= 0 or lowest - minimum > MIN_NEGATIVE_GAP * np.ptp(other_values))


def _is_positive_sentinel(maximum: float, values: NDArray) -> bool:
    if maximum < MIN_RARE_MAGNITUDE or (values == maximum).sum() < 2:
        return False
    other_values = np.unique(values[values < maximum])
    if len(other_values) < MIN_DISTINCT_COUNT:
        return False
    return bool(maximum - other_values[-1] > MIN_POSITIVE_GAP * np.ptp(other_values))
