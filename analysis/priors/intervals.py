"""Point estimates with 95% confidence intervals."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from learnscape.agents._base.probabilities import compute_wilson_interval

__all__ = ["ALPHA", "MAX_SHARE_INTERVAL_WIDTH", "IntervalEstimate", "compute_critical_value", "estimate_proportions"]

#: One minus the confidence level of every interval.
ALPHA = 0.05
#: If a model gives any share a wider interval, the shares are reported as undetermined.
MAX_SHARE_INTERVAL_WIDTH = 0.8


class IntervalEstimate(NamedTuple):
    """Estimates of several parameters, with their 95% confidence intervals.

    Attributes:
        estimate: The point estimates, which are NaN if the data do not determine them.
        low: The lower limit of each interval.
        high: The upper limit of each interval.
    """

    estimate: NDArray
    low: NDArray
    high: NDArray

    @classmethod
    def create_undetermined(cls, size: int, *, low: float = 0, high: float = 1) -> "IntervalEstimate":
        """Create the result for `size` parameters that could have any value from `low` to `high`."""
        return cls(np.full(size, np.nan), np.full(size, low, float), np.full(size, high, float))

    @property
    def is_determined(self) -> bool:
        """Whether every parameter has a point estimate."""
        return not np.isnan(self.estimate).any()

    def select_first(self, count: int) -> "IntervalEstimate":
        """Return the result for the first `count` parameters."""
        return IntervalEstimate(self.estimate[:count], self.low[:count], self.high[:count])

    def discard_if_wider(self, max_width: float) -> "IntervalEstimate":
        """Return these intervals, without any estimate if one of them is wider than `max_width`."""
        if (self.high - self.low).max() <= max_width:
            return self
        return self._replace(estimate=np.full(len(self.estimate), np.nan))

    def widen_to(self, other: "IntervalEstimate") -> "IntervalEstimate":
        """Return these estimates, with the smallest intervals that contain both theirs and those of `other`."""
        return IntervalEstimate(self.estimate, np.minimum(self.low, other.low), np.maximum(self.high, other.high))


def compute_critical_value(share_count: int) -> float:
    """Return the z-score for simultaneous intervals of `share_count` shares, with the Bonferroni correction.

    Two shares need no correction, because they sum to 1.
    """
    comparison_count = share_count if share_count > 2 else 1
    return NormalDist().inv_cdf(1 - ALPHA / 2 / comparison_count)


def estimate_proportions(success_counts: NDArray, trial_counts: NDArray) -> IntervalEstimate:
    """Estimate binomial proportions with Wilson intervals, which are not corrected for multiple comparisons."""
    proportions = success_counts / np.where(trial_counts > 0, trial_counts, np.nan)
    low, high = compute_wilson_interval(proportions, trial_counts, compute_critical_value(1))
    return IntervalEstimate(proportions, low, high)
