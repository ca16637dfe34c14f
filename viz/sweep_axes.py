"""How the parameters and measures in the summary of a sweep map to the axes and panels of its figures."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axis import Axis
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import format_list, match_choice
from learnscape.viz.style import escape_label
from learnscape.worlds.graphs.metrics import GRAPH_METRICS
from learnscape.worlds.interaction.defaults import CONVERGENCE_STEP_MEASURE

__all__ = [
    "assign_facets",
    "check_varied_parameters",
    "find_level_indices",
    "format_first_values",
    "get_levels",
    "is_numeric",
    "list_numeric_parameters",
    "list_varied_parameters",
    "select_first_values",
    "select_measures",
    "select_scale",
    "set_numeric_ticks",
    "split_facets",
]

MAX_MEASURE_COUNT = 7
#: When measures are omitted, this many are still taken from the end, where those of the whole population are.
TRAILING_MEASURE_COUNT = 2
MAX_PANEL_COLUMNS = 4

#: The most values of a parameter that each get a tick, on each type of axis.
MAX_LINEAR_TICKS = 6
MAX_LOG_TICKS = 12
#: A logarithmic axis is considered if the largest value is at least this multiple of the smallest.
MIN_LOG_SCALE_RATIO = 10


def select_measures(summary: pd.DataFrame) -> list[str]:
    """Return the measures that an overview shows."""
    names = [name for name in summary["measure"].unique() if name not in (*GRAPH_METRICS, CONVERGENCE_STEP_MEASURE)]
    if len(names) <= MAX_MEASURE_COUNT:
        return names
    return names[: MAX_MEASURE_COUNT - TRAILING_MEASURE_COUNT] + names[-TRAILING_MEASURE_COUNT:]


def _list_parameters(summary: pd.DataFrame) -> list[str]:
    return list(summary.columns[: summary.columns.get_loc("measure")])


def list_varied_parameters(summary: pd.DataFrame) -> list[str]:
    """Return the parameters that have more than one value in `summary`."""
    return [name for name in _list_parameters(summary) if len(get_levels(summary, name)) > 1]


def get_levels(summary: pd.DataFrame, name: str | None) -> pd.Index:
    """Return the distinct values of the parameter `name` in the experiment's order, or one blank value for None."""
    return pd.Index(summary[name].unique() if name else [""], name=name, dtype=object)


def find_level_indices(rows: pd.DataFrame, levels: pd.Index) -> NDArray[np.intp]:
    """Return the index in `levels` of the value of each of `rows`."""
    if not levels.name:
        return np.zeros(len(rows), np.intp)
    return levels.get_indexer(rows[levels.name].astype(object))


def is_numeric(levels: pd.Index) -> bool:
    """Return whether `levels` are several numbers."""
    return len(levels) > 1 and all(
        isinstance(level, Real) and not isinstance(level, bool) and pd.notna(level) for level in levels
    )


def format_first_values(rows: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """Return "name = value" for each of `names`, in the first of `rows`."""
    return [escape_label(f"{name} = {rows[name].iloc[0]}") for name in names]


def list_numeric_parameters(summary: pd.DataFrame) -> list[str]:
    """Return the parameters that vary over numbers, starting with the one that has the most values."""
    names = [name for name in _list_parameters(summary) if is_numeric(get_levels(summary, name))]
    return sorted(names, key=lambda name: -len(get_levels(summary, name)))


def check_varied_parameters(summary: pd.DataFrame, *names: str) -> list[str]:
    """Return the parameters that `names` match, or raise InputError if the rows also differ in another."""
    matches = [match_choice("varied parameter", name, _list_parameters(summary)) for name in names]
    other_names = [name for name in list_varied_parameters(summary) if name not in matches]
    if other_names:
        raise InputError(
            f"The rows of summary also differ in {format_list(other_names)}. "
            "Select one value of each with summary.query.",
            parameter="summary",
        )
    return matches


def assign_facets(summary: pd.DataFrame, names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Divide `names` into those whose combinations each get a column of panels, and those that do not fit."""
    facet_names = []
    constant_names = []
    column_count = 1
    for name in names:
        level_count = len(get_levels(summary, name))
        if column_count * level_count <= MAX_PANEL_COLUMNS:
            column_count *= level_count
            facet_names.append(name)
        else:
            constant_names.append(name)
    return facet_names, constant_names


def select_first_values(summary: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Return the rows of `summary` in which each of `names` has its first value."""
    for name in names:
        summary = summary[summary[name].isin(summary[name][:1])]
    return summary


def split_facets(summary: pd.DataFrame, names: list[str], measure_count: int) -> tuple[list[pd.DataFrame], int]:
    """Return the rows for each combination of the parameters `names`, and the number of columns of panels."""
    if names:
        facets = [rows for _, rows in summary.groupby(names, sort=False, dropna=False)]
        return facets, len(facets)
    return [summary], max(1, measure_count) if measure_count < MAX_PANEL_COLUMNS else math.ceil(measure_count / 2)


def select_scale(positions: NDArray) -> dict[str, Any]:
    """Return the arguments of `Axes.set_xscale` for `positions`. A zero is placed beside a logarithmic range."""
    positive_positions = positions[positions > 0]
    if positions.min() < 0 or not _prefers_log_scale(positive_positions):
        return {"value": "linear"}
    if positions.min() > 0:
        return {"value": "log"}
    mean_decades = np.ptp(np.log10(positive_positions)) / (len(positive_positions) - 1)
    return {"value": "symlog", "linthresh": positive_positions.min(), "linscale": mean_decades}


def set_numeric_ticks(axis: Axis, positions: NDArray) -> None:
    """Put a tick at each of `positions`, unless there are too many."""
    max_tick_count = MAX_LINEAR_TICKS if axis.get_scale() == "linear" else MAX_LOG_TICKS
    if len(positions) <= max_tick_count:
        axis.set_ticks(positions, [f"{position:g}" for position in positions])
        axis.minorticks_off()


def _prefers_log_scale(positions: NDArray) -> bool:
    """Return whether the positive `positions` span a wide range, and are more even on a logarithmic axis."""
    if len(positions) <= 2 or positions.max() < MIN_LOG_SCALE_RATIO * positions.min():
        return False
    linear_spacings = np.diff(np.sort(positions))
    log_spacings = np.diff(np.log(np.sort(positions)))
    return log_spacings.min() / log_spacings.max() > linear_spacings.min() / linear_spacings.max()
