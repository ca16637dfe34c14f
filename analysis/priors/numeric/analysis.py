"""The analysis of numeric states: their stationary moments, mixing time and outliers."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.analysis.priors.diagnostics import MixingTime, find_outlier_row
from learnscape.analysis.priors.histories import History
from learnscape.analysis.priors.numeric.moments import MomentEstimates, estimate_moments
from learnscape.analysis.priors.result import PriorEstimate

__all__ = ["NumericAnalysis", "Outlier", "analyze_numeric_states"]

#: A chain has mixed when its expected value is within this many standard deviations of the stationary mean.
MIXING_TOLERANCE = 0.125
#: The square of a larger value could overflow.
MAX_ABSOLUTE_VALUE = 1e150
#: For the mixing time, the stationary standard deviation is taken to be at least this fraction of the pooled one.
MIN_STANDARD_DEVIATION_RATIO = 1e-9
#: Prevents a logarithm of 0.
EPSILON = 1e-300


class Outlier(NamedTuple):
    """A value that is far from all others in its column, and its location in the table."""

    column_name: Hashable
    chain: Hashable
    generation: int
    value: float


@dataclass(frozen=True)
class NumericAnalysis:
    """The result for numeric states.

    Attributes:
        estimate: The estimate, without notes.
        moments: The means and standard deviations, and the diagnostics of their fit.
        outliers: The first outlier of each column that has any.
        mixing_time: The mixing time, or None if the estimate is undetermined.
    """

    estimate: PriorEstimate
    moments: MomentEstimates
    outliers: list[Outlier]
    mixing_time: MixingTime | None


def analyze_numeric_states(
    history: History, column_names: list[Hashable], rng: np.random.Generator, *, complete_state: bool
) -> NumericAnalysis:
    """Estimate the stationary mean and standard deviation of the state columns, whose names are `column_names`."""
    values = _parse_values(history, column_names)
    moments = estimate_moments(history, values, rng, complete_state=complete_state)
    table = _build_table(history, values, column_names, moments)
    estimate = PriorEstimate(table, history.table, determined=moments.means.is_determined, names=column_names)
    mixing_time = None
    if estimate.determined:
        mixing_time = _estimate_mixing_time(history, values, moments)
        estimate.generations_to_forget = mixing_time.generations
        estimate.forgotten = mixing_time.is_reached
    return NumericAnalysis(estimate, moments, _find_outliers(history, values, column_names), mixing_time)


def _parse_values(history: History, column_names: list[Hashable]) -> NDArray:
    cells = history.table.filter(like="state")
    values = cells.apply(pd.to_numeric, errors="coerce").to_numpy(float)
    is_valid = np.abs(values) < MAX_ABSOLUTE_VALUE
    if not is_valid.all():
        row, column = np.argwhere(~is_valid)[0]
        raise InputError(
            f'The column "{column_names[column]}" contains "{cells.iat[row, column]}", which is not a number.',
            parameter="state",
        )
    return values


def _build_table(
    history: History, values: NDArray, column_names: list[Hashable], moments: MomentEstimates
) -> pd.DataFrame:
    index: pd.Index = pd.MultiIndex.from_product([column_names, ["mean", "spread"]], names=["state", "measure"])
    if len(column_names) == 1:
        index = index.droplevel("state")
    columns = ["estimate", "low", "high"]
    intervals = np.dstack([moments.means, moments.standard_deviations]).reshape(len(columns), -1).T
    table = pd.DataFrame(intervals, index=index, columns=columns)
    table["pooled"] = _compute_sample_moments(values)
    table["last"] = _compute_sample_moments(values[history.last_rows])
    return table


def _compute_sample_moments(values: NDArray) -> NDArray:
    """Return the mean and then the standard deviation of each column, as a flat array."""
    return pd.DataFrame(values).agg(["mean", "std"]).to_numpy().T.ravel()


def _estimate_mixing_time(history: History, values: NDArray, moments: MomentEstimates) -> MixingTime:
    """Estimate when the distance of the start states from the mean has decayed to `MIXING_TOLERANCE`."""
    start_offsets = np.sqrt(((values[history.first_rows] - moments.means.estimate) ** 2).mean(axis=0))
    scales = np.maximum(moments.standard_deviations.estimate, MIN_STANDARD_DEVIATION_RATIO * values.std(axis=0))
    start_distance = max((start_offsets / scales).max(), 1)
    log_decay_rate = math.log(max(moments.decay_rate, EPSILON))
    transition_count = math.ceil(math.log(MIXING_TOLERANCE / start_distance) / log_decay_rate)
    return MixingTime(transition_count * history.stride, history.median_chain_length)


def _find_outliers(history: History, values: NDArray, column_names: list[Hashable]) -> list[Outlier]:
    outliers = []
    for column_name, column in zip(column_names, values.T, strict=True):
        row = find_outlier_row(column, history.first_rows)
        if row is not None:
            chain = history.table["chain"].iloc[row]
            generation = history.table["generation"].iloc[row]
            outliers.append(Outlier(column_name, chain, generation, column[row]))
    return outliers
