"""Plots of a sweep's measures against its varied parameters. They take `Sweep.summary`, or a subset of its rows."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from learnscape.agents._base.validation import match_choice
from learnscape.viz.style import INK, PALETTE, escape_label, figure, get_color, legend, prepare_axes
from learnscape.viz.sweep_axes import (
    assign_facets,
    check_varied_parameters,
    find_level_indices,
    format_first_values,
    get_levels,
    is_numeric,
    list_varied_parameters,
    select_first_values,
    select_measures,
    select_scale,
    set_numeric_ticks,
    split_facets,
)

__all__ = ["plot_sweep", "sweep_overview"]

#: A parameter with at most this many values can be shown by color, so that a numeric one gets the x axis.
MAX_PREFERRED_COLOR_COUNT = 8

#: The most labels on a categorical axis.
MAX_CATEGORY_TICKS = 24
#: Tick labels are rotated if together they have more characters than this.
MAX_HORIZONTAL_LABEL_LENGTH = 28

# The points of different colors are offset along the x axis, so that their intervals do not overlap.
#: The total offset on a categorical axis, whose values are 1 apart.
CATEGORY_DODGE_WIDTH = 0.6
#: The limit on the total offset, as a fraction of the smallest spacing of a numeric axis.
MAX_DODGE_PER_SPACING = 0.3
#: The limit on the offset per color, as a fraction of the range of a numeric axis.
MAX_DODGE_PER_RANGE = 0.015

_ROTATED_LABEL_STYLE: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
_EXACT_MARKER_STYLE: dict[str, Any] = {"marker": "_", "markersize": 11, "color": INK, "linestyle": "", "zorder": 3}


class _ParameterRoles(NamedTuple):
    """How an overview shows each varied parameter.

    Attributes:
        x: The parameter on the x axis.
        color: The parameter that selects the color.
        facets: The parameters whose combinations each get a column of panels.
        held_constant: The parameters that are shown only at their first value.
    """

    x: str | None
    color: str | None
    facets: list[str]
    held_constant: list[str]


def plot_sweep(summary: pd.DataFrame, measure: str, x: str, by: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot the means of one measure against a parameter, with 95% intervals and any exact values.

    Args:
        summary: `Sweep.summary`, or a subset of its rows. They may differ only in the parameters `x` and `by`.
        measure: A value of the column `measure`.
        x: The varied parameter on the x axis.
        by: A varied parameter whose values get different colors.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    Raises:
        InputError: `measure`, `x` or `by` is unknown, or the rows also differ in another parameter.
    """
    measure = match_choice("measure", measure, summary["measure"].unique())
    x, *color_names = check_varied_parameters(summary, x, *([by] if by else []))
    by = color_names[0] if by else None
    ax = prepare_axes(ax)
    _plot_estimates(ax, summary[summary["measure"] == measure], get_levels(summary, x), get_levels(summary, by))
    ax.set(xlabel=x, ylabel=escape_label(measure))
    if handles := _build_legend_handles(summary, by):
        legend(ax, handles=handles, title=by)
    return ax


def sweep_overview(summary: pd.DataFrame) -> Figure:
    """Plot a panel for each measure of a sweep.

    The parameter with the most values is on the x axis, and the next one selects the color. Further parameters get
    columns of panels. Any that do not fit are held at their first value, which the title states.

    Args:
        summary: `Sweep.summary`, or a subset of its rows.

    Returns:
        A new figure.
    """
    roles = _assign_roles(summary)
    summary = select_first_values(summary, roles.held_constant)
    overview = _plot_panel_grid(summary, roles)
    title = "No run has finished" if summary.empty else "Means with 95% intervals"
    if roles.held_constant:
        title += ", at " + ", ".join(format_first_values(summary, roles.held_constant))
    overview.suptitle(title, fontsize="medium", wrap=True)
    if handles := _build_legend_handles(summary, roles.color):
        overview.legend(handles=handles, title=roles.color, loc="outside right center", frameon=False, fontsize="small")
    return overview


def _assign_roles(summary: pd.DataFrame) -> _ParameterRoles:
    levels = {name: get_levels(summary, name) for name in list_varied_parameters(summary)}
    names = sorted(levels, key=lambda name: -len(levels[name]))
    if len(names) > 1 and len(levels[names[0]]) <= MAX_PREFERRED_COLOR_COUNT:
        names[:2] = sorted(names[:2], key=lambda name: not is_numeric(levels[name]))
    color_name = next((name for name in names[1:] if len(levels[name]) <= len(PALETTE)), None)
    facet_names, constant_names = assign_facets(summary, [name for name in names[1:] if name != color_name])
    return _ParameterRoles(names[0] if names else None, color_name, facet_names, constant_names)


def _plot_panel_grid(summary: pd.DataFrame, roles: _ParameterRoles) -> Figure:
    """Create a figure with a panel for each measure and facet. The facets of one measure share a y axis."""
    measures = select_measures(summary)
    facets, column_count = split_facets(summary, roles.facets, len(measures))
    panels = [(measure, rows) for measure in measures for rows in facets]
    row_count = max(1, math.ceil(len(panels) / column_count))
    is_grid_full = len(panels) % column_count == 0
    x_levels = get_levels(summary, roles.x)
    color_levels = get_levels(summary, roles.color)

    tick_label_inches = 0.5 if is_numeric(x_levels) else 1.5
    overview = figure(3.4 * column_count + 2, 2.6 * row_count + tick_label_inches)
    for panel_index, (measure, rows) in enumerate(panels):
        row_index, column_index = divmod(panel_index, column_count)
        shared_ax = overview.axes[row_index * column_count] if roles.facets and column_index > 0 else None
        ax = prepare_axes(overview.add_subplot(row_count, column_count, panel_index + 1, sharey=shared_ax))
        _plot_estimates(ax, rows[rows["measure"] == measure], x_levels, color_levels)
        if shared_ax is None:
            ax.set_ylabel(escape_label(measure, 28))
        if is_grid_full and row_index < row_count - 1:
            ax.tick_params(labelbottom=False)
        else:
            ax.set_xlabel(roles.x or "")
        if row_index == 0:
            ax.set_title("\n".join(format_first_values(rows, roles.facets)), fontsize="medium")
    return overview


def _plot_estimates(ax: Axes, rows: pd.DataFrame, x_levels: pd.Index, color_levels: pd.Index) -> None:
    """Plot the summary `rows` of one measure, with a series for each of `color_levels`."""
    has_numeric_axis = is_numeric(x_levels)
    positions = x_levels.to_numpy(float) if has_numeric_axis else np.arange(len(x_levels), dtype=float)
    if has_numeric_axis:
        ax.set_xscale(**select_scale(positions))
    scale = ax.xaxis.get_transform()
    scaled_positions = scale.transform(positions)
    color_count = len(color_levels)
    dodge_width = _compute_dodge_width(scaled_positions, color_count) if has_numeric_axis else CATEGORY_DODGE_WIDTH
    for color_index, series in rows.groupby(find_level_indices(rows, color_levels)):
        offset = (color_index - (color_count - 1) / 2) * dodge_width / color_count
        x_values = scale.inverted().transform(scaled_positions[find_level_indices(series, x_levels)] + offset)
        order = np.argsort(x_values)
        _plot_series(
            ax, x_values[order], series.iloc[order], color=get_color(color_index), is_connected=has_numeric_axis
        )
    if has_numeric_axis:
        set_numeric_ticks(ax.xaxis, positions)
    else:
        _set_category_ticks(ax, positions, x_levels)
    ax.ticklabel_format(axis="y", useOffset=False)


def _compute_dodge_width(scaled_positions: NDArray, color_count: int) -> float:
    min_spacing = np.diff(np.sort(scaled_positions)).min(initial=np.inf)
    return min(MAX_DODGE_PER_SPACING * min_spacing, MAX_DODGE_PER_RANGE * color_count * np.ptp(scaled_positions))


def _plot_series(ax: Axes, x_values: NDArray, rows: pd.DataFrame, *, color: str, is_connected: bool) -> None:
    """Plot the means, intervals and exact values in `rows`. The interval of a share is clipped to [0, 1]."""
    is_share = rows["measure"].str.startswith("share ")
    low = rows["low"].mask(is_share, rows["low"].clip(0, 1))
    high = rows["high"].mask(is_share, rows["high"].clip(0, 1))
    ax.vlines(x_values, low, high, color=color, linewidth=1.2)
    ax.plot(x_values, rows["mean"], "o-" if is_connected else "o", color=color, markersize=4.5, linewidth=1.2)
    if "exact" in rows:
        ax.plot(x_values, rows["exact"], **_EXACT_MARKER_STYLE)


def _set_category_ticks(ax: Axes, positions: NDArray, levels: pd.Index) -> None:
    stride = math.ceil(len(levels) / MAX_CATEGORY_TICKS)
    labels = [escape_label(level, 36) for level in levels[::stride]]
    label_style = _ROTATED_LABEL_STYLE if sum(map(len, labels)) > MAX_HORIZONTAL_LABEL_LENGTH else {}
    ax.set_xticks(positions[::stride], labels, fontsize="small", **label_style)
    ax.set_xlim(-0.6, len(levels) - 0.4)


def _build_legend_handles(summary: pd.DataFrame, color_name: str | None) -> list[Line2D]:
    handles = []
    if color_name:
        for index, level in enumerate(get_levels(summary, color_name)):
            handles.append(Line2D([], [], marker="o", color=get_color(index), label=escape_label(level)))
    if "exact" in summary and summary["exact"].notna().any():
        handles.append(Line2D([], [], label="exact", **_EXACT_MARKER_STYLE))
    return handles
