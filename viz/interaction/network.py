"""The current graph of an interaction world, with each node colored by a field."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from learnscape.agents._base.validation import match_choice
from learnscape.viz.graph_layout import MAX_NODES, compute_edge_points, compute_layout, create_legend_handle, plot_edges
from learnscape.viz.style import GREY, PALETTE, escape_label, get_color, legend, prepare_axes
from learnscape.worlds.graphs.network import Network
from learnscape.worlds.interaction.model import InteractionWorld

__all__ = ["plot_agents", "select_field"]

#: The total area of all markers, and the limits for one, in square points.
TOTAL_MARKER_AREA = 9000
MARKER_AREA_LIMITS = (9, 200)
#: A layout takes longer than many frames. While edges change, nodes move only when the run has grown by this factor.
LAYOUT_GROWTH_FACTOR = 2


class _Layout(NamedTuple):
    """The result of `compute_layout` at `step`."""

    step: int
    positions: NDArray
    edge_points: NDArray
    directions: NDArray


_LAYOUTS: WeakKeyDictionary[InteractionWorld, _Layout] = WeakKeyDictionary()


def select_field(world: InteractionWorld, field: str | None) -> str:
    """Return the name of `field`, or by default of the first categorical field, or else of the first field."""
    if field is None:
        return next(iter(world.field_labels or world.field_names))
    return field if field in world.field_names else match_choice("field", field, world.field_names)


def plot_agents(world: InteractionWorld, field: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot the current graph, with nodes colored by a field.

    Args:
        world: An interaction world. Its first 1,000 nodes are drawn, and arrows point from speaker to hearer.
        field: The field. By default the first categorical one, or else the first. Agents with equal arrays of integers
            share a color, and an array of floats is shown by the index of its largest element.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Raises:
        InputError: The game has no such field.
    """
    field = select_field(world, field)
    ax = prepare_axes(ax)
    _, positions, edge_points, directions = _update_layout(world)
    plot_edges(ax, edge_points, directions)
    values = np.asarray(world.agent_array[field])[: len(positions)]
    marker_style: dict = {"s": np.clip(TOTAL_MARKER_AREA / len(positions), *MARKER_AREA_LIMITS), "lw": 0, "zorder": 2}
    is_discrete = field in world.field_labels or values.dtype.kind == "b" or values.ndim > 1
    if is_discrete or (values.dtype.kind == "i" and len(np.unique(values)) <= len(PALETTE)):
        codes, labels = _encode_values(values, world.field_labels.get(field))
        colors = [get_color(code) if code < len(PALETTE) else GREY for code in range(len(labels))]
        ax.scatter(positions[:, 0], positions[:, 1], c=[colors[code] for code in codes], **marker_style)
        if len(labels) > len(PALETTE):
            ranks = ["commonest", *(f"rank {rank}" for rank in range(2, len(PALETTE) + 1))]
            labels = [*(ranks if values.ndim > 1 else labels[: len(PALETTE)]), "others"]
        handles = [create_legend_handle(escape_label(text, 24), colors[code]) for code, text in enumerate(labels)]
    else:  # a legend, because a color bar would make an animation lay out every frame again
        points = ax.scatter(positions[:, 0], positions[:, 1], c=values, cmap="cividis", **marker_style)
        levels = np.asarray(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]).tick_values(*points.get_clim()))
        points.set_clim(levels[0], levels[-1])
        level_colors = zip(levels, points.to_rgba(levels), strict=True)
        handles = [create_legend_handle(f"{level:g}", tuple(color)) for level, color in level_colors]
    legend(ax, handles=handles, title=escape_label(field, 24), title_fontsize="small")
    ax.set_aspect("equal", adjustable="datalim")
    title_suffix = f", the first {MAX_NODES:,} nodes" if len(world.nodes) > MAX_NODES else ""
    ax.set_title(f"Step {world.steps:,}{title_suffix}")
    ax.set_axis_off()
    return ax


def _update_layout(world: InteractionWorld) -> _Layout:
    """Return the positions of the nodes, which are cached between frames, with the current edges."""
    layout = _LAYOUTS.get(world)
    if layout and not world.game_graph.is_mutable:
        return layout
    network = Network(world.game_graph.to_matrix(), 0, np.random.default_rng(0))  # only a named topology uses these
    if layout and layout.step < world.steps < LAYOUT_GROWTH_FACTOR * layout.step:
        return _Layout(layout.step, layout.positions, *compute_edge_points(network, layout.positions))
    _LAYOUTS[world] = _Layout(world.steps, *compute_layout(network))
    return _LAYOUTS[world]


def _encode_values(values: NDArray, declared_labels: list[str] | None) -> tuple[NDArray, list[str]]:
    """Return the index of each agent's label, and the labels. Arrays are ordered from the most frequent."""
    if declared_labels is not None:
        return values.astype(int), list(declared_labels)
    if values.ndim == 1:
        distinct_values, codes = np.unique(values, return_inverse=True)
        return codes, [str(value) for value in distinct_values]
    prefix = ""
    if values.dtype.kind == "f":
        values = values.argmax(axis=-1)
        prefix = "largest at "
    rows, codes, counts = np.unique(
        values.reshape(len(values), -1).astype(int), axis=0, return_inverse=True, return_counts=True
    )
    order = np.argsort(-counts, kind="stable")
    return np.argsort(order)[codes.ravel()], [prefix + " ".join(map(str, row)) for row in rows[order]]
