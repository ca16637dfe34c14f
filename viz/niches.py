"""Figures of a niche world. A species has the same color in every panel, and keeps it from step to step."""

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents.formulas.columns import convert_to_dates
from learnscape.viz.style import GREY, INK, PALETTE, escape_label, figure, get_color, legend, prepare_axes
from learnscape.worlds.niche.model import NicheWorld

__all__ = [
    "assign_species_colors",
    "niche_overview",
    "plot_compound",
    "plot_coverage",
    "plot_domains",
    "plot_dominant",
    "plot_fitness",
    "plot_species_map",
]

MAX_COLORED_SPECIES = 10
_MAX_TARGET_LABEL_LENGTH = 22
#: The margin above and below the observed values, as a fraction of their range.
_Y_MARGIN = 0.1
#: The shortest generation axis, so that the first frames of a run share one scale.
_MIN_GENERATION_LIMIT = 10
#: Keeps the highest point of a line below the top of the axes.
_Y_HEADROOM_FACTOR = 1.02
#: Markers distinguish dominant individuals, because colors denote species.
_DOMINANT_MARKERS = ("o", "s", "^", "D", "v")


@dataclass
class _ColorState:
    """The assignment of palette colors to the species of one world."""

    #: The color of each species, least recently used first. An unassigned color is its own key.
    recent_colors: dict[str, str] = field(default_factory=lambda: {color: color for color in PALETTE})
    #: The last result, and the population that it is for. Every panel of a frame requests the same colors.
    cached_colors: dict[str, str] = field(default_factory=dict)
    cached_program_indices: NDArray[np.intp] | None = None

    def assign_colors(self, species_names: list[str]) -> dict[str, str]:
        """Keep the color of each known species, and give each new one the least recently used color."""
        colors = self.recent_colors
        known_names = [name for name in species_names if name in colors]
        new_names = [name for name in species_names if name not in colors]
        for name in known_names:
            colors[name] = colors.pop(name)
        for name in new_names:
            least_recent_name = next(iter(colors))
            colors[name] = colors.pop(least_recent_name)
        return {name: colors[name] for name in species_names}


_COLOR_STATES: WeakKeyDictionary[NicheWorld, _ColorState] = WeakKeyDictionary()


def assign_species_colors(world: NicheWorld) -> dict[str, str]:
    """Return the colors of the `MAX_COLORED_SPECIES` largest species in `world`, largest first."""
    state = _COLOR_STATES.setdefault(world, _ColorState())
    if state.cached_program_indices is not world.pool.program_indices:
        sizes = world.domains()["species"].value_counts().sort_index()
        largest_species = sizes.sort_values(ascending=False, kind="stable").index[:MAX_COLORED_SPECIES]
        state.cached_colors = state.assign_colors(list(largest_species))
        state.cached_program_indices = world.pool.program_indices
    return dict(state.cached_colors)


def plot_compound(world: NicheWorld, ax: Axes | None = None) -> Axes:
    """Plot the compound model's predictions, in the colors of the species that make them.

    On a one-dimensional grid, they are plotted with the data against position. On a two-dimensional grid, they are
    plotted against the observed values.

    Args:
        world: The world to plot.
        ax: The axes to draw on. By default a new figure is created.

    Returns:
        The axes.
    """
    ax = prepare_axes(ax)
    table = world.compound()
    observed = table["observed"]
    target_label = escape_label(world.problem.target, _MAX_TARGET_LABEL_LENGTH)
    if len(world.problem.over) == 2:
        x_values = observed.to_numpy()
        ax.axline((observed.mean(), observed.mean()), slope=1, color=INK, linewidth=0.6)
        ax.set(xlabel=f"observed {target_label}", ylabel="predicted", title="The compound model")
    else:
        position_name = table.columns[0]
        table = table.sort_values(position_name)
        x_values = _convert_positions(world, table[position_name], axis=0)
        ax.plot(x_values, table["observed"], color=INK, linewidth=0.6, zorder=1)
        ax.set(
            xlabel=escape_label(position_name), ylabel=target_label, title="Data (line) and the compound model (dots)"
        )
    predicted = table["predicted"].to_numpy()
    _scatter_by_species(ax, x_values, predicted, table["species"], assign_species_colors(world), marker_size=3)
    # The limits follow the observed values, so that an outlying prediction does not flatten the data.
    margin = _Y_MARGIN * (observed.max() - observed.min()) or 1
    ax.set_ylim(observed.min() - margin, observed.max() + margin)
    return ax


def plot_domains(world: NicheWorld, ax: Axes | None = None, *, by_rank: bool = False) -> Axes:
    """Plot the positions of the largest species along the grid's first axis, as in figure 8 of Edmonds (2001).

    Args:
        world: The world to plot.
        ax: The axes to draw on. By default a new figure is created.
        by_rank: Whether to label species by their rank in size, instead of by their names in bracket notation.

    Returns:
        The axes.
    """
    ax = prepare_axes(ax)
    colors = assign_species_colors(world)
    agents = world.domains()
    position_name = agents.columns.drop(["species", "site", "error"])[0]
    positions = _convert_positions(world, agents[position_name], axis=0)
    for rank, (species, color) in enumerate(colors.items()):
        x_values = positions[agents["species"] == species]
        ax.plot(x_values, np.full(len(x_values), rank), "|", color=color, markersize=8, markeredgewidth=1.2)
    labels = [str(rank) if by_rank else escape_label(species) for rank, species in enumerate(colors, start=1)]
    ax.set_yticks(range(len(colors)), labels, fontsize="x-small")
    ax.set_ylabel("rank by size" if by_rank else "")
    ax.set(ylim=(len(colors) - 0.5, -0.5), xlabel=escape_label(position_name), title="Domains of the largest species")
    return ax


def plot_species_map(world: NicheWorld, ax: Axes | None = None) -> Axes:
    """Plot each row at its position on a two-dimensional grid, in the color of the species that predicts it.

    Args:
        world: A world whose `over` names two columns.
        ax: The axes to draw on. By default a new figure is created.

    Returns:
        The axes.

    Raises:
        InputError: The world's grid is one-dimensional.
    """
    if len(world.problem.over) != 2:
        raise InputError(
            "plot_species_map needs a world over two columns. For one column, use plot_domains.", parameter="world"
        )
    ax = prepare_axes(ax)
    table = world.compound()
    colors = assign_species_colors(world)
    x_name, y_name = table.columns[:2]
    x_values = _convert_positions(world, table[x_name], axis=0)
    y_values = _convert_positions(world, table[y_name], axis=1)
    _scatter_by_species(ax, x_values, y_values, table["species"], colors, marker_size=5)
    handles = [
        Line2D([], [], color=color, marker="o", linestyle="", label=escape_label(species))
        for species, color in colors.items()
    ]
    legend(ax, handles=handles, fontsize="x-small")
    ax.set(xlabel=escape_label(x_name), ylabel=escape_label(y_name), title="Domains of the largest species")
    return ax


def plot_fitness(world: NicheWorld, ax: Axes | None = None, label: str | None = None) -> Axes:
    """Plot the mean fitness by generation, as in figure 5 of Edmonds (2001).

    Args:
        world: The world to plot.
        ax: The axes to draw on. By default a new figure is created.
        label: The line's legend entry, for comparing several worlds on one `ax`.

    Returns:
        The axes.
    """
    ax = prepare_axes(ax)
    _plot_measure(ax, world, "fitness", label)
    ax.set(ylabel="1 / (1 + error)", title="Mean fitness")
    return ax


def plot_coverage(world: NicheWorld, ax: Axes | None = None, label: str | None = None) -> Axes:
    """Plot the most sites that copies of one formula occupy, by generation, as in figure 6 of Edmonds (2001).

    Args:
        world: The world to plot.
        ax: The axes to draw on. By default a new figure is created.
        label: The line's legend entry, for comparing several worlds on one `ax`.

    Returns:
        The axes.
    """
    ax = prepare_axes(ax)
    _plot_measure(ax, world, "coverage", label)
    ax.set(ylabel="sites", title="Maximum coverage")
    return ax


def plot_dominant(world: NicheWorld, ax: Axes | None = None) -> Axes:
    """Plot the coverage of the dominant individual by generation, as in figure 7 of Edmonds (2001).

    The line breaks, and the marker changes, where another individual becomes dominant.

    Args:
        world: The world to plot.
        ax: The axes to draw on. By default a new figure is created.

    Returns:
        The axes.
    """
    ax = prepare_axes(ax)
    history = world.collector.get_model_vars_dataframe()
    steps = history.index.to_numpy(float)
    coverage = history["coverage"].to_numpy()
    dominant_ids = history["dominant"].to_numpy()
    dominant_codes, _ = pd.factorize(dominant_ids)
    for marker_index, marker in enumerate(_DOMINANT_MARKERS):
        has_marker = dominant_codes % len(_DOMINANT_MARKERS) == marker_index
        ax.plot(steps[has_marker], coverage[has_marker], marker, color=INK, markersize=3.5, fillstyle="none")
    breaks = np.flatnonzero(np.diff(dominant_ids)) + 1
    ax.plot(np.insert(steps, breaks, np.nan), np.insert(coverage, breaks, np.nan), color=INK, linewidth=0.8)
    ax.set(xlabel="generation", ylabel="sites", title="The dominant individual (a new mark for each)", ylim=(0, None))
    return ax


def niche_overview(world: NicheWorld) -> Figure:
    """Plot the compound model, the domains, the mean fitness and the dominant individual's coverage.

    Args:
        world: The world to plot.

    Returns:
        A figure with four panels.

    Examples:
        >>> overview = niche_overview(NicheWorld(population=50, seed=1).run(2))
        >>> len(overview.axes)
        4
    """
    overview = figure(10, 9)
    panels = overview.subplot_mosaic([["compound", "compound"], ["domains", "domains"], ["fitness", "dominant"]])
    plot_compound(world, panels["compound"])
    if len(world.problem.over) == 2:
        plot_species_map(world, panels["domains"])
    else:
        panels["domains"].sharex(panels["compound"])
        plot_domains(world, panels["domains"])
    plot_fitness(world, panels["fitness"])
    plot_dominant(world, panels["dominant"])
    return overview


def _plot_measure(ax: Axes, world: NicheWorld, measure: str, label: str | None) -> None:
    history = world.collector.get_model_vars_dataframe()[measure]
    marker = "." if len(history) == 1 else ""
    if label is None:
        ax.plot(history.index, history, color=INK, marker=marker)
    else:
        ax.plot(history.index, history, color=get_color(len(ax.lines)), marker=marker, label=escape_label(label))
        legend(ax)
    last_generation = max(_MIN_GENERATION_LIMIT, *(np.max(line.get_xdata()) for line in ax.lines))
    ax.set_xlabel("generation")
    ax.set_xlim(0, _round_up_to_tick(last_generation, bin_count=6))
    ax.set_ylim(0, _round_up_to_tick(_Y_HEADROOM_FACTOR * ax.dataLim.y1 or 1, bin_count=4))


def _round_up_to_tick(limit: float, *, bin_count: int) -> float:
    return MaxNLocator(bin_count, steps=[1, 2, 5, 10]).tick_values(0, limit)[-1]


def _convert_positions(world: NicheWorld, positions: pd.Series, *, axis: int) -> NDArray:
    """Return `positions` along a grid axis, as dates if the axis is a column of dates."""
    over = world.problem.over
    if over and over[axis] in world.data and world.data[over[axis]].dtype.kind == "M":
        return convert_to_dates(positions)
    return positions.to_numpy()


def _scatter_by_species(
    ax: Axes, x_values: NDArray, y_values: NDArray, species: pd.Series, colors: dict[str, str], *, marker_size: float
) -> None:
    """Plot points in the `colors` of their `species`, above those of all other species in gray."""
    point_colors = species.map(colors).fillna(GREY).to_numpy()
    for color in [GREY, *colors.values()]:
        has_color = point_colors == color
        ax.plot(x_values[has_color], y_values[has_color], "o", color=color, markersize=marker_size, markeredgewidth=0)
