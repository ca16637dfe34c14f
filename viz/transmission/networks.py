"""The graph of a transmission world, with each node colored by its hypothesis."""

from collections.abc import Iterable
from typing import Any, cast
from weakref import WeakKeyDictionary

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from learnscape.viz.graph_layout import MAX_NODES, compute_layout, create_legend_handle, plot_edges
from learnscape.viz.style import GREY, INK, escape_label, get_color, legend, prepare_axes
from learnscape.worlds.graphs.network import Network
from learnscape.worlds.transmission.measures import ShareMeasures
from learnscape.worlds.transmission.model import TransmissionWorld

__all__ = ["get_hypothesis_colors", "plot_network"]

MAX_LABELED_NODES = 30
_LAYOUTS: WeakKeyDictionary[Network, tuple[NDArray, NDArray, NDArray]] = WeakKeyDictionary()


def get_hypothesis_colors(world: TransmissionWorld) -> list[str]:
    """Return the color of each hypothesis of a finite task: that of its collector column, or grey if it has none."""
    measures = cast(ShareMeasures, world.measures)
    palette = [*map(get_color, range(len(measures.tracked_labels))), GREY]
    return [palette[column] for column in measures.column_indices]


def plot_network(world: TransmissionWorld, ax: Axes | None = None) -> Axes:
    """Plot the graph, with nodes colored by hypothesis or, for a continuous task, by its first feature.

    Args:
        world: A transmission world. Its first 1,000 nodes are drawn, and arrows point from teacher to learner.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.
    """
    ax = prepare_axes(ax)
    network = world.network
    if network not in _LAYOUTS:
        _LAYOUTS[network] = compute_layout(network)
    positions, edge_points, directions = _LAYOUTS[network]
    width, height = _measure_panel(ax)
    is_tall = height > width
    is_wide_layout = np.ptp(positions[:, 0]) > 1.3 * np.ptp(positions[:, 1])
    if is_tall and is_wide_layout:  # swap x and y
        positions = positions[:, ::-1]
        edge_points = edge_points[:, ::-1]

    plot_edges(ax, edge_points, directions)
    marker_area = float(np.clip(width * height / 9 / len(positions), 9, 200))
    handles, title = _NODE_PLOTS_BY_STATISTIC[world.task.statistic](ax, world, positions, marker_area)
    handles += _annotate_nodes(ax, world, positions, marker_area)
    placement = _place_legend_below(handles, width) if is_tall else {}
    legend(ax, handles=handles, title=title, title_fontsize="small", **placement)
    ax.margins(0.04)
    ax.set_aspect("equal", adjustable="datalim")
    title_suffix = f", the first {MAX_NODES:,} nodes" if network.size > MAX_NODES else ""
    ax.set_title(f"Generation {world.steps:,}{title_suffix}")
    ax.set_axis_off()
    return ax


def _measure_panel(ax: Axes) -> Iterable[float]:
    """Return the size in points of the axes' cell of the figure, which unlike their own box ignores the legend."""
    cell = ax.get_subplotspec()
    box = cell.get_position(ax.figure) if cell else ax.get_position()  # type: ignore[arg-type]
    return box.transformed(ax.figure.transSubfigure).size * np.array(72 / ax.figure.dpi)


def _place_legend_below(handles: list[Line2D], panel_width: float) -> dict[str, Any]:
    """Return the options for a legend below the axes, with as many columns as fit in `panel_width` points."""
    max_label_length = max(len(str(handle.get_label())) for handle in handles)
    column_width = 30 + 6 * max_label_length
    return {
        "loc": "upper center",
        "bbox_to_anchor": (0.5, 0),
        "columnspacing": 1,
        "handletextpad": 0,
        "fontsize": "medium",
        "ncols": max(1, min(6, int(panel_width / column_width))),
    }


def _annotate_nodes(ax: Axes, world: TransmissionWorld, positions: NDArray, marker_area: float) -> list[Line2D]:
    """Label the nodes of a small graph, and circle those with another task than the first. Return legend handles."""
    if len(positions) <= MAX_LABELED_NODES:
        for node, position in zip(world.network.nodes, positions, strict=True):
            if isinstance(node, str):
                label_style: dict = {"xytext": (0, marker_area**0.5 / 2 + 1), "textcoords": "offset points"}
                ax.annotate(escape_label(node, 14), position, ha="center", fontsize="x-small", color=INK, **label_style)
    minority_positions = positions[world.population.node_task_indices[: len(positions)] > 0]
    if not len(minority_positions):
        return []
    ring_style: dict = {"marker": "o", "linestyle": "", "color": INK, "fillstyle": "none"}
    ax.plot(
        *minority_positions.T,
        markersize=marker_area**0.5 + 1,
        markeredgewidth=min(1.5, marker_area**0.5 / 6),
        **ring_style,
    )
    return [Line2D([], [], label="another task", **ring_style)]


def _plot_hypothesis_nodes(
    ax: Axes, world: TransmissionWorld, positions: NDArray, marker_area: float
) -> tuple[list[Line2D], str | None]:
    """Color the nodes by hypothesis. Return the legend's handles and title."""
    labels = world.measures.tracked_labels
    node_columns = cast(ShareMeasures, world.measures).column_indices[world.hypotheses[: len(positions)]]
    for column, color in [(-1, GREY), *enumerate(map(get_color, range(len(labels))))]:
        ax.plot(*positions[node_columns == column].T, "o", color=color, markersize=marker_area**0.5, markeredgewidth=0)
    return [create_legend_handle(escape_label(label, 18), get_color(index)) for index, label in enumerate(labels)], None


def _plot_feature_nodes(
    ax: Axes, world: TransmissionWorld, positions: NDArray, marker_area: float
) -> tuple[list[Line2D], str | None]:
    """Color the nodes by their first feature, on the prior's scale. Return the legend's handles and title."""
    values = world.task.describe(world.hypotheses[: len(positions)])[:, 0]
    if world.task.bayesian:
        mean, variance = (moment[0] for moment in world.population.compute_prior_moments())
        limits = mean - 1.7 * variance**0.5, mean + 1.7 * variance**0.5
    else:
        limits = values.min(), values.max()
    levels = np.asarray(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]).tick_values(*np.clip(limits, *world.task.bounds)))
    points = ax.scatter(positions[:, 0], positions[:, 1], marker_area, values, cmap="cividis", linewidths=0, zorder=2)
    points.set_clim(levels[0], levels[-1])
    handles = [
        create_legend_handle(f"{level:g}", tuple(color))
        for level, color in zip(levels, points.to_rgba(levels), strict=True)
    ]
    return handles, escape_label(world.task.features[0], 14)


_NODE_PLOTS_BY_STATISTIC = {"share": _plot_hypothesis_nodes, "mean": _plot_feature_nodes}
