"""The rows that a plot of contexts shows, and the columns on its axes."""

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import FuncFormatter, MultipleLocator
from numpy.typing import ArrayLike, NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents.formulas.columns import convert_to_dates
from learnscape.agents.formulas.formula import Formula
from learnscape.analysis.contexts.array_types import FloatArray, IndexArray
from learnscape.analysis.contexts.condition_text import format_duration
from learnscape.analysis.contexts.condition_tree import (
    LinearThreshold,
    Predicate,
    assign_leaves,
    list_predicates,
)
from learnscape.analysis.contexts.fitted_model import FittedModel
from learnscape.analysis.contexts.input_conversion import convert_target
from learnscape.viz.style import escape_label

if TYPE_CHECKING:
    from learnscape.analysis import ContextRegressor

__all__ = [
    "PlottedRows",
    "list_condition_columns",
    "map_column_to_axis",
    "sample_rows",
    "select_main_input",
    "select_x_column",
]

#: A larger table is plotted as a random sample of this many rows.
MAX_PLOTTED_ROWS = 5000
#: Points on a categorical axis, whose labels are 1 apart, are displaced at random by up to this distance.
CATEGORY_JITTER = 0.3
#: The ticks of a time axis are the first of these intervals apart that gives at most `MAX_TIME_TICKS` of them.
TIME_TICK_SECONDS = (1, 5, 15, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, 24 * 3600)
MAX_TIME_TICKS = 8
SECONDS_PER_DAY = 24 * 3600


class PlottedRows(NamedTuple):
    """The rows to plot.

    Attributes:
        table: The inputs, with shape (column_count, row_count).
        target: The observed value of each row.
        context_indices: The context of each row.
    """

    table: FloatArray
    target: FloatArray
    context_indices: IndexArray


def sample_rows(model: "ContextRegressor", X: ArrayLike | None, y: ArrayLike | None) -> PlottedRows:
    """Sample the rows of `X` and `y` or, without them, the training rows that `model` retains."""
    fitted_model = model.fitted_model_
    if X is None and y is None:
        table, target, _ = fitted_model.replay_buffer.observed_rows
        if not len(target):
            raise InputError("The model was saved without its training rows. Give X and y to plot.", parameter="X")
    elif X is None or y is None:
        raise InputError("Give both X and y, or neither.", parameter="X" if X is None else "y")
    else:
        table = model.encode_table(X, [select_x_column(fitted_model)])
        target = convert_target(y, table.shape[1]).to_numpy()
    row_indices = np.random.default_rng(0).permutation(len(target))[:MAX_PLOTTED_ROWS]
    table = table[:, row_indices]
    return PlottedRows(table, target[row_indices], assign_leaves(fitted_model.tree, table))


def list_condition_columns(fitted_model: FittedModel) -> list[int]:
    """Return the columns in conditions. Those of oblique predicates are first, so that a plot shows the boundary."""
    predicates = sorted(list_predicates(fitted_model.tree), key=lambda predicate: not _is_oblique(predicate))
    return list(dict.fromkeys(index for predicate in predicates for index in predicate.column_indices))


def _is_oblique(predicate: Predicate) -> bool:
    return isinstance(predicate, LinearThreshold) and len(predicate.column_indices) > 1


def select_main_input(fitted_model: FittedModel, law: Formula, table: FloatArray) -> int | None:
    """Return the ordered column whose permutation changes `law` most on `table`, or None if the law reads none."""
    schema = fitted_model.schema
    values = fitted_model.evaluate_formula(law, table)

    def measure_importance(column_index: int) -> float:
        permuted = table.copy()
        permuted[column_index] = np.random.default_rng(0).permutation(table[column_index])
        return np.nansum(abs(fitted_model.evaluate_formula(law, permuted) - values))

    indices = [index for index in schema.find_column_indices([law]) if schema.columns[index].is_ordered]
    return max(indices, key=measure_importance, default=None)


def select_x_column(fitted_model: FittedModel) -> int:
    """Return an ordered column of the conditions, or else the one that most laws read, or else any that is used."""
    columns = fitted_model.schema.columns
    law_columns = Counter(
        index for law in fitted_model.laws for index in fitted_model.schema.find_column_indices([law])
    )
    used_indices = [*list_condition_columns(fitted_model), *(index for index, _ in law_columns.most_common())]
    candidates = used_indices or range(len(columns))
    return next((index for index in candidates if columns[index].is_ordered), candidates[0])


def map_column_to_axis(fitted_model: FittedModel, table: FloatArray, column_index: int, axis: Axis) -> NDArray:
    """Set the label and the ticks of `axis` for a column of `table`, and return each row's coordinate."""
    column = fitted_model.schema.columns[column_index]
    values = table[column_index]
    axis.set_label_text(escape_label(column.name))
    if column.column_type == "category":
        axis.set_ticks(range(len(column.labels)), [escape_label(label, 15) for label in column.labels])
        return values + np.random.default_rng(column_index).uniform(-CATEGORY_JITTER, CATEGORY_JITTER, len(values))
    if column.column_type == "date":
        dates = convert_to_dates(values)
        locator = AutoDateLocator(minticks=3, maxticks=7)
        axis.update_units(dates)
        axis.set_major_locator(locator)
        axis.set_major_formatter(ConciseDateFormatter(locator))
        return dates
    if column.column_type == "duration":
        _set_time_ticks(axis, np.ptp(values) * SECONDS_PER_DAY)
    return values


def _set_time_ticks(axis: Axis, range_seconds: float) -> None:
    """Label an axis in days as hours, minutes and seconds, with ticks at round times."""
    intervals = [seconds for seconds in TIME_TICK_SECONDS if seconds < range_seconds <= MAX_TIME_TICKS * seconds]
    if intervals:
        axis.set_major_locator(MultipleLocator(intervals[0] / SECONDS_PER_DAY))
    axis.set_major_formatter(FuncFormatter(lambda days, _: _format_time_tick(days)))


def _format_time_tick(days: float) -> str:
    return "24:00:00" if np.isclose(days, 1) else format_duration(days).replace("days ", "days\n")
