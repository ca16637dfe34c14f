"""Chains over generations, from a world's `history()` or an experiment's table."""

import math
from collections.abc import Hashable, Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba, to_rgba_array
from matplotlib.patches import Patch
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from learnscape.viz.style import GREY, INK, escape_label, get_color, legend, prepare_axes

__all__ = ["count_tile_columns", "plot_chains"]

MAX_CHAINS = 40
MAX_GENERATIONS = 200
MAX_LEGEND_ENTRIES = 12
#: Labels on tiles are sized for at least this many generations, unless they would be smaller than is readable.
MIN_TILE_COLUMNS = 8
READABLE_FONT_SIZE = 8
#: Tiles are labeled if there are at most this many chains, and the font size in points can be in this range.
MAX_LABELED_CHAINS = 12
MIN_FONT_SIZE = 6.5
MAX_FONT_SIZE = 13
POINTS_PER_INCH = 72
#: The contributions of red, green and blue to perceived brightness.
LUMINANCE_WEIGHTS = (0.3, 0.6, 0.1)


def plot_chains(
    history: pd.DataFrame,
    ax: Axes | None = None,
    *,
    numeric: bool = False,
    colors: Mapping[Hashable, str] | None = None,
) -> Axes:
    """Plot the first 40 chains over their first 200 generations.

    Args:
        history: A table with the columns `chain`, `generation` and `state`.
        ax: The axes to draw on. By default, new ones.
        numeric: Whether to draw states as lines. Otherwise they are tiles, which are labeled if the names fit.
        colors: The color of each state.

    Returns:
        The axes.
    """
    ax = prepare_axes(ax)
    chains = history["chain"].unique()
    visible_rows = history[history["chain"].isin(chains[:MAX_CHAINS])]
    visible_rows = visible_rows[visible_rows["generation"] < visible_rows["generation"].min() + MAX_GENERATIONS]
    ax.set_title(f"The first {MAX_CHAINS} of {len(chains):,} chains" if len(chains) > MAX_CHAINS else "Chains")
    ax.set_xlabel("generation")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if numeric:
        _plot_lines(ax, visible_rows, history)
        return ax
    known_states = history.attrs.get("states", ())
    if colors is None and set(visible_rows["state"]) <= set(known_states):
        colors = {state: get_color(index) for index, state in enumerate(known_states)}
    _plot_tiles(ax, visible_rows, colors)
    return ax


def _plot_lines(ax: Axes, visible_rows: pd.DataFrame, history: pd.DataFrame) -> None:
    """Plot a line for each visible chain, and the mean of all chains where at least half of them have a value."""
    states = visible_rows.pivot(index="generation", columns="chain", values="state")
    line_style: dict[str, Any] = {"color": get_color(0), "alpha": 0.3, "linewidth": 0.8, "marker": ".", "markersize": 2}
    ax.plot(states.index, states.to_numpy(float), **line_style)
    means = history.groupby("generation")["state"].agg(["mean", "size"]).loc[states.index]
    has_most_chains = 2 * means["size"] >= means["size"].max()
    ax.plot(means["mean"].where(has_most_chains), color=INK, label="mean")
    ax.set_ylabel("state")
    legend(ax)


def _plot_tiles(ax: Axes, visible_rows: pd.DataFrame, colors: Mapping[Hashable, str] | None) -> None:
    """Plot a tile for each chain and generation, with the state's name on it or else in a legend."""
    chain_codes, chains = pd.factorize(visible_rows["chain"])
    state_codes, states = pd.factorize(visible_rows["state"], sort=True)
    if colors is None:
        colors = {state: get_color(code) for code, state in enumerate(states)}
    state_colors = [colors.get(state, GREY) for state in states]
    generations = visible_rows["generation"].to_numpy(int)
    x_edges = np.arange(generations.min(), generations.max() + 2) - 0.5
    y_edges = np.arange(len(chains) + 1) - 0.5

    image = np.zeros((len(chains), len(x_edges) - 1, 4))
    image[chain_codes, generations - generations.min()] = to_rgba_array(state_colors)[state_codes]
    ax.pcolormesh(x_edges, y_edges, image)
    ax.set(xlim=(x_edges[0], x_edges[-1]), ylim=(y_edges[-1], y_edges[0]), ylabel="chain")
    ax.hlines(y_edges[1:-1], x_edges[0], x_edges[-1], color="white", linewidth=min(2, 30 / len(chains)))
    axes_width, axes_height = (POINTS_PER_INCH * pixels / ax.figure.dpi for pixels in ax.bbox.size)
    max_tick_count = max(10, int(axes_height / 12))
    ticks = range(0, len(chains), math.ceil(len(chains) / max_tick_count))
    ax.set_yticks(ticks, [escape_label(chains[row], 14) for row in ticks])

    # Every state that has a color is included, visible or not, so that labels and legend are stable between steps.
    tile_width = axes_width / max(image.shape[1], count_tile_columns(colors, ax))
    font_size = min(MAX_FONT_SIZE, tile_width / _measure_label_width(colors), 0.8 * axes_height / len(chains))
    if len(chains) <= MAX_LABELED_CHAINS and font_size >= MIN_FONT_SIZE:
        ax.vlines(x_edges[1:-1], y_edges[0], y_edges[-1], color="white", linewidth=2)
        for code, (state, color) in enumerate(zip(states, state_colors, strict=True)):
            has_state = state_codes == code
            _label_tiles(ax, generations[has_state], chain_codes[has_state], escape_label(state), color, font_size)
    elif len(colors) <= MAX_LEGEND_ENTRIES:
        legend(ax, handles=[Patch(color=color, label=escape_label(state, 18)) for state, color in colors.items()])


def count_tile_columns(states: Iterable[Hashable], ax: Axes) -> int:
    """Return how many tiles, from 2 to `MIN_TILE_COLUMNS`, fit across `ax` with room for any of `states`."""
    axes_width = POINTS_PER_INCH * ax.bbox.width / ax.figure.dpi
    return int(np.clip(axes_width / (READABLE_FONT_SIZE * _measure_label_width(states)), 2, MIN_TILE_COLUMNS))


def _measure_label_width(states: Iterable[Hashable]) -> float:
    """Return the width that the longest names of `states` need, with a margin, as a multiple of the font size."""
    longest_names = sorted(map(escape_label, states), key=len)[-MAX_LEGEND_ENTRIES:]
    markers = [marker for marker in map(_build_text_marker, longest_names) if marker is not None]
    return 0.5 + max((2 * np.abs(marker.vertices).max() for marker in markers), default=0)


def _label_tiles(ax: Axes, x: NDArray, y: NDArray, label: str, tile_color: str, font_size: float) -> None:
    marker = _build_text_marker(label)
    if marker is None:
        return
    is_dark = np.dot(to_rgba(tile_color)[:3], LUMINANCE_WEIGHTS) < 0.5
    marker_size = 2 * font_size * np.abs(marker.vertices).max()
    ax.plot(x, y, linestyle="", marker=marker, ms=marker_size, mew=0, color="white" if is_dark else INK)


@lru_cache(maxsize=256)
def _build_text_marker(name: str) -> Path | None:
    """Build a centered marker of `name`, one point high. Markers are much faster than a text for each tile."""
    if not name.strip():
        return None
    text = TextPath((0, 0), name, size=1)
    vertices = np.asarray(text.vertices) - (text.get_extents().intervalx.mean(), 0.3)
    return Path(np.where(np.equal(text.codes, Path.CLOSEPOLY)[:, None], 0, vertices), text.codes)
