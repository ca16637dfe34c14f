"""Heat maps of a sweep's measures over two numeric parameters. They take `Sweep.summary`, or a subset of its rows."""

import itertools
import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import match_choice
from learnscape.viz.style import escape_label, figure, prepare_axes
from learnscape.viz.sweep_axes import (
    assign_facets,
    check_varied_parameters,
    find_level_indices,
    format_first_values,
    get_levels,
    is_numeric,
    list_numeric_parameters,
    list_varied_parameters,
    select_first_values,
    select_measures,
    select_scale,
    set_numeric_ticks,
    split_facets,
)

__all__ = ["heatmap_overview", "plot_heatmap"]


def plot_heatmap(summary: pd.DataFrame, measure: str, x: str, y: str, ax: Axes | None = None) -> Axes:
    """Plot the means of one measure over two numeric parameters. A condition that has no mean is left blank.

    Args:
        summary: `Sweep.summary`, or a subset of its rows. They may differ only in the parameters `x` and `y`.
        measure: A value of the column `measure`.
        x: The varied parameter on the x axis.
        y: The varied parameter on the y axis.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    Raises:
        InputError: `measure`, `x` or `y` is unknown, one is not numeric, or the rows also differ in another parameter.
    """
    measure = match_choice("measure", measure, summary["measure"].unique())
    x, y = check_varied_parameters(summary, x, y)
    if x == y or not (is_numeric(get_levels(summary, x)) and is_numeric(get_levels(summary, y))):
        raise InputError(f"A heat map needs two parameters that vary over numbers, not {x} and {y}.")
    ax = prepare_axes(ax)
    rows = summary[summary["measure"] == measure]
    _plot_cells(ax, rows, get_levels(summary, x), get_levels(summary, y), _create_norm(rows))
    ax.figure.colorbar(ax.collections[-1], ax=ax, label=escape_label(measure))
    return ax


def heatmap_overview(summary: pd.DataFrame) -> Figure:
    """Plot a heat map for each measure of a sweep, over the two numeric parameters that have the most values.

    Further parameters get columns of panels. Any that do not fit are held at their first value, which the title states.

    Args:
        summary: `Sweep.summary`, or a subset of its rows.

    Returns:
        A new figure.

    Raises:
        InputError: Fewer than two parameters vary over numbers.
    """
    axis_names = list_numeric_parameters(summary)[:2]
    if len(axis_names) < 2:
        raise InputError("A heat map needs two parameters that vary over numbers.", parameter="summary")
    x_levels, y_levels = (get_levels(summary, name) for name in axis_names)
    other_names = [name for name in list_varied_parameters(summary) if name not in axis_names]
    facet_names, constant_names = assign_facets(summary, other_names)
    summary = select_first_values(summary, constant_names)
    measures = select_measures(summary)
    facets, column_count = split_facets(summary, facet_names, len(measures))
    row_count = math.ceil(len(measures) * len(facets) / column_count)

    overview = figure(4 * column_count + 0.5, 3 * row_count + 0.4)
    panel_numbers = itertools.count(1)
    for measure in measures:
        norm = _create_norm(summary[summary["measure"] == measure])
        for rows in facets:
            ax = overview.add_subplot(row_count, column_count, next(panel_numbers))
            _plot_cells(ax, rows[rows["measure"] == measure], x_levels, y_levels, norm)
            ax.set_title("\n".join([escape_label(measure), *format_first_values(rows, facet_names)]), fontsize="medium")
        overview.colorbar(ax.collections[-1], ax=ax)
    title = "Means over replicates"
    if constant_names:
        title += ", at " + ", ".join(format_first_values(summary, constant_names))
    overview.suptitle(title, fontsize="medium", wrap=True)
    return overview


def _create_norm(rows: pd.DataFrame) -> Normalize:
    """Return the range of colors for the means in `rows`. Rounding errors in a constant measure get no contrast."""
    low, high = rows["mean"].min(), rows["mean"].max()
    return Normalize(low - 1, high + 1) if math.isclose(low, high) else Normalize(low, high)


def _plot_cells(ax: Axes, rows: pd.DataFrame, x_levels: pd.Index, y_levels: pd.Index, norm: Normalize) -> None:
    x_levels = x_levels.sort_values()
    y_levels = y_levels.sort_values()
    means = np.full((len(y_levels), len(x_levels)), np.nan)
    means[find_level_indices(rows, y_levels), find_level_indices(rows, x_levels)] = rows["mean"]
    x_positions, y_positions = x_levels.to_numpy(float), y_levels.to_numpy(float)
    ax.set_xscale(**select_scale(x_positions))
    ax.set_yscale(**select_scale(y_positions))
    ax.pcolormesh(
        _compute_cell_edges(ax.xaxis, x_positions), _compute_cell_edges(ax.yaxis, y_positions), means, norm=norm
    )
    set_numeric_ticks(ax.xaxis, x_positions)
    set_numeric_ticks(ax.yaxis, y_positions)
    ax.set(xlabel=x_levels.name, ylabel=y_levels.name)


def _compute_cell_edges(axis: Axis, positions: NDArray) -> NDArray:
    """Return the edges that lie halfway between `positions`, on the scale of `axis`."""
    scale = axis.get_transform()
    centers = np.pad(scale.transform(positions), 1, mode="reflect", reflect_type="odd")
    return scale.inverted().transform((centers[:-1] + centers[1:]) / 2)
