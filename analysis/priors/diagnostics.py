"""Checks of what the estimators assume: an irreducible, first-order Markov chain that is recorded without error."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import fdtrc, ndtr

from learnscape.analysis.markov.communicating_classes import find_communicating_classes

__all__ = [
    "WARNING_ALPHA",
    "MixingTime",
    "Reducibility",
    "compute_lag_p_value",
    "compute_return_p_value",
    "diagnose_reducibility",
    "find_outlier_row",
]

#: The significance level at which a violated assumption is reported.
WARNING_ALPHA = 0.01
#: The F test is skipped with fewer residual degrees of freedom.
MIN_DEGREES_OF_FREEDOM = 10
#: Added to the residual sum of squares, as a fraction of the predictor's, so that an exact fit does not divide by 0.
RESIDUAL_FLOOR = 1e-12
#: Only this many closed classes are considered for the list in `Reducibility`, which keeps its description short.
MAX_REPORTED_CLASSES = 3

#: Outliers are sought only if there are at least this many values.
MIN_OUTLIER_SAMPLE_SIZE = 21
MIN_INLIER_FRACTION = 0.8
#: With fewer distinct inliers, as on a rating scale, their range does not show what is extreme.
MIN_DISTINCT_INLIERS = 11


class MixingTime(NamedTuple):
    """The time that a chain needs to approach its stationary distribution, compared with the time that it had.

    Attributes:
        generations: The estimated mixing time, which is infinite for a periodic chain.
        median_chain_length: The number of generations of the median chain.
    """

    generations: float
    median_chain_length: int

    @property
    def is_reached(self) -> bool:
        """Whether the median chain is at least as long as the mixing time."""
        return bool(self.median_chain_length >= self.generations)


class Reducibility(NamedTuple):
    """The reasons why the observed transitions do not connect every state to every other, as state labels.

    Attributes:
        unobserved_states: States that were listed as possible, but occur in no row.
        source_states: States that are never entered from another state.
        absorbing_states: States that are never left.
        closed_classes: Sets of several states that are never left.
    """

    unobserved_states: list
    source_states: list
    absorbing_states: list
    closed_classes: list[list]


def diagnose_reducibility(counts: NDArray, codes: NDArray, labels: pd.Index) -> Reducibility:
    """Find why the chain with the transition `counts` is reducible. `codes` has the state of each row of the data."""
    is_observed = np.bincount(codes, minlength=len(labels)) > 0

    def select_observed(classes: list[NDArray]) -> list[NDArray]:
        return [states for states in classes if is_observed[states].any()]

    structure = find_communicating_classes(counts > 0)
    closed_classes = select_observed(structure.closed_classes)
    source_classes = select_observed(find_communicating_classes(counts.T > 0).closed_classes)

    source_states = []
    if is_observed.sum() > 1:
        source_states = [labels[states[0]] for states in source_classes if len(states) == 1]
    reported_classes = []
    if len(select_observed(structure.classes)) > 1:
        reported_classes = [list(labels[states]) for states in closed_classes[:MAX_REPORTED_CLASSES] if len(states) > 1]
    return Reducibility(
        unobserved_states=list(labels[~is_observed]),
        source_states=source_states,
        absorbing_states=[labels[states[0]] for states in closed_classes if len(states) == 1],
        closed_classes=reported_classes,
    )


def compute_lag_p_value(previous: NDArray, current: NDArray, following: NDArray) -> float:
    """Test the null hypothesis that `previous` does not improve the linear prediction of `following` from `current`.

    Each array has a column for each variable. The result is the smallest p-value of an F test for each variable, with
    the Bonferroni correction. It is 1 if the data are insufficient.
    """
    row_count, variable_count = current.shape
    degrees_of_freedom = row_count - 2 * variable_count - 1
    if degrees_of_freedom < MIN_DEGREES_OF_FREEDOM or not np.ptp(current, axis=0).all():
        return 1.0
    mean = current.mean(axis=0)
    scale = current.std(axis=0)
    design = np.column_stack([np.ones(row_count), (current - mean) / scale, (previous - mean) / scale])
    restricted_rss = _compute_residual_sum_of_squares(design[:, : variable_count + 1], following)
    full_rss = _compute_residual_sum_of_squares(design, following)
    residual_variance = (full_rss + RESIDUAL_FLOOR * row_count * current.var(axis=0)) / degrees_of_freedom
    f_statistics = (restricted_rss - full_rss).clip(0) / variable_count / residual_variance
    p_values = fdtrc(variable_count, degrees_of_freedom, f_statistics)
    return min(1.0, variable_count * float(p_values.min()))


def _compute_residual_sum_of_squares(design: NDArray, targets: NDArray) -> NDArray:
    coefficients = np.linalg.lstsq(design.T @ design, design.T @ targets)[0]
    return ((targets - design @ coefficients) ** 2).sum(axis=0)


def compute_return_p_value(previous: NDArray, current: NDArray, following: NDArray, counts: NDArray) -> float:
    """Test the null hypothesis that a chain returns to the state it just left no more often than `counts` implies.

    The first three arrays are the state codes of three consecutive generations, and `counts` is the matrix of
    transition counts. The test is one-sided, and uses the normal approximation with a continuity correction.
    """
    has_switched = previous != current
    return_probabilities = counts[current, previous][has_switched] / counts.sum(axis=1)[current][has_switched]
    variance = (return_probabilities * (1 - return_probabilities)).sum()
    if not variance:
        return 1.0
    excess_returns = (following == previous)[has_switched].sum() - return_probabilities.sum()
    return float(ndtr(-(excess_returns - 0.5) / variance**0.5))


def find_outlier_row(values: NDArray, first_rows: NDArray) -> int | None:
    """Return the index of the first outlier in `values`, or None.

    The sorted values are split at their largest difference, and the larger part is the inliers. An outlier is further
    from the inliers than their range. None is reported if any is in `first_rows`, because an experiment may start
    its chains at an extreme value.
    """
    if len(values) < MIN_OUTLIER_SAMPLE_SIZE:
        return None
    sorted_values = np.sort(values)
    split_index = int(np.diff(sorted_values).argmax()) + 1
    inliers = max(sorted_values[:split_index], sorted_values[split_index:], key=len)
    distinct_count = (np.diff(inliers) > 0).sum() + 1
    if len(inliers) < MIN_INLIER_FRACTION * len(values) or distinct_count < MIN_DISTINCT_INLIERS:
        return None
    inlier_range = np.ptp(inliers)
    is_outlier = (values < inliers[0] - inlier_range) | (values > inliers[-1] + inlier_range)
    if not is_outlier.any() or is_outlier[first_rows].any():
        return None
    return int(is_outlier.argmax())
