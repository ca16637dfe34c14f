"""Plots of each context's rows, with its law and its prediction band."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray

from learnscape.agents._base.validation import check_integer
from learnscape.agents.formulas.columns import convert_to_dates
from learnscape.analysis.contexts.array_types import FloatArray
from learnscape.analysis.contexts.condition_tree import (
    NO_CONTEXT,
    assign_leaves,
)
from learnscape.analysis.contexts.defaults import DEFAULT_CONFIDENCE_LEVEL
from learnscape.analysis.contexts.fitted_model import FittedModel
from learnscape.viz.contexts.axes import (
    list_condition_columns,
    map_column_to_axis,
    sample_rows,
    select_main_input,
    select_x_column,
)
from learnscape.viz.style import GREY, INK, escape_label, get_color, legend, prepare_axes

if TYPE_CHECKING:
    from learnscape.analysis import ContextRegressor

__all__ = ["plot_context_law", "plot_contexts"]

#: A law is drawn through this many points.
CURVE_POINT_COUNT = 300
BAND_OPACITY = 0.2


def plot_contexts(
    model: "ContextRegressor", X: ArrayLike | None = None, y: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a scatter plot of the rows, colored by context.

    If the conditions use two or more ordered columns, two of those are the axes. Otherwise the target is plotted
    against one column, with each law that depends on that column alone, and its 90% prediction band.

    Args:
        model: A fitted model.
        X: The inputs to plot. By default, the training rows that the model retains.
        y: The target of each row in `X`.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    Raises:
        InputError: `X` or `y` is invalid, only one is given, or neither is and the model has no training rows.
    """
    ax = prepare_axes(ax)
    fitted_model = model.fitted_model_
    rows = sample_rows(model, X, y)
    columns = fitted_model.schema.columns
    condition_columns = [index for index in list_condition_columns(fitted_model) if columns[index].is_ordered]
    x_column = select_x_column(fitted_model)
    x_values = map_column_to_axis(fitted_model, rows.table, x_column, ax.xaxis)
    if len(condition_columns) > 1:
        y_values = map_column_to_axis(fitted_model, rows.table, condition_columns[1], ax.yaxis)
    else:
        y_values = rows.target
        ax.set_ylabel(escape_label(fitted_model.schema.target.name))
    for context_index, context in enumerate(fitted_model.contexts):
        is_member = rows.context_indices == context_index
        label = f"{context_index}: {escape_label(context.condition, 50)}\n    {escape_label(context.models[0], 50)}"
        _plot_points(ax, x_values[is_member], y_values[is_member], context_index, label)
        law_columns = set(fitted_model.schema.find_column_indices(context.models[:1]))
        if len(condition_columns) < 2 and law_columns <= {x_column} and is_member.any():
            _plot_law(ax, fitted_model, context_index, rows.table[:, is_member], x_column)
    has_no_context = rows.context_indices == NO_CONTEXT
    if has_no_context.any():
        ax.plot(x_values[has_no_context], y_values[has_no_context], "x", color=GREY, markersize=3, label="unseen label")
    legend(ax, markerscale=2.5, labelspacing=1)
    ax.set_title(f"{len(rows.target):,} rows, by context")
    return ax


def plot_context_law(
    model: "ContextRegressor",
    context_index: int,
    X: ArrayLike | None = None,
    y: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one context's rows, its law and its 90% prediction band, against the input that matters most in it.

    If the law has other inputs, they are held at their typical values, and each row is drawn at its distance from the
    law.

    Args:
        model: A fitted model.
        context_index: An index into `contexts_`.
        X: The inputs to plot. By default, the training rows that the model retains.
        y: The target of each row in `X`.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    Raises:
        InputError: There is no such context, or `X` and `y` are invalid as for `plot_contexts`.
    """
    fitted_model = model.fitted_model_
    context_index = check_integer("context_index", context_index, 0, len(fitted_model.contexts) - 1)
    context = fitted_model.contexts[context_index]
    law = context.models[0]
    rows = sample_rows(model, X, y)
    is_member = rows.context_indices == context_index
    ax = prepare_axes(ax)
    ax.set_title(f"{context_index}: {escape_label(context.condition, 42)}\n{escape_label(law, 45)}", fontsize="small")
    if not is_member.any():
        return ax

    table = rows.table[:, is_member]
    x_column = select_main_input(fitted_model, law, table)
    if x_column is None:
        x_column = select_x_column(fitted_model)
    typical_table = table.copy()
    other_columns = set(fitted_model.schema.find_column_indices([law])) - {x_column}
    for index in other_columns:
        is_ordered = fitted_model.schema.columns[index].is_ordered
        typical_table[index] = (
            np.median(table[index]) if is_ordered else np.bincount(table[index].clip(0).astype(int)).argmax()
        )
    residuals = rows.target[is_member] - fitted_model.evaluate_formula(law, table)
    y_values = residuals + fitted_model.evaluate_formula(law, typical_table)
    _plot_points(ax, map_column_to_axis(fitted_model, table, x_column, ax.xaxis), y_values, context_index)
    _plot_law(ax, fitted_model, context_index, typical_table, x_column)
    target_name = escape_label(fitted_model.schema.target.name, 25)
    ax.set_ylabel(f"{target_name},\nother inputs typical" if other_columns else target_name)
    return ax


def _plot_points(ax: Axes, x_values: NDArray, y_values: NDArray, context_index: int, label: str | None = None) -> None:
    ax.plot(x_values, y_values, "o", color=get_color(context_index), markersize=3, markeredgewidth=0, label=label)


def _plot_law(ax: Axes, fitted_model: FittedModel, context_index: int, table: FloatArray, x_column: int) -> None:
    """Draw a law and its band over the range of `table`, whose rows have equal values in the law's other inputs."""
    column = fitted_model.schema.columns[x_column]
    grid = np.repeat(table[:, :1], CURVE_POINT_COUNT, axis=1)
    x_values = grid[x_column] = np.linspace(table[x_column].min(), table[x_column].max(), CURVE_POINT_COUNT)
    if not column.is_ordered:  # the law is drawn across the jittered points of each label
        x_values = np.linspace(x_values[0] - 0.5, x_values[-1] + 0.5, CURVE_POINT_COUNT)
        grid[x_column] = np.where(np.isin(x_values.round(), table[x_column]), x_values.round(), np.nan)
    values = fitted_model.evaluate_formula(fitted_model.laws[context_index], grid)
    values[np.isnan(grid[x_column])] = np.nan
    if list_condition_columns(fitted_model) == [x_column]:  # a context that recurs has gaps
        values[assign_leaves(fitted_model.tree, grid) != context_index] = np.nan
    coordinates = convert_to_dates(x_values) if column.column_type == "date" else x_values
    ax.plot(coordinates, values, color=INK, linewidth=1)
    if fitted_model.uncertainty is not None and fitted_model.has_current_uncertainty:
        estimate = fitted_model.uncertainty.laws[context_index]
        low, high = estimate.compute_bounds(fitted_model.schema, grid, values, DEFAULT_CONFIDENCE_LEVEL)
        ax.fill_between(coordinates, low, high, color=get_color(context_index), alpha=BAND_OPACITY, linewidth=0)
