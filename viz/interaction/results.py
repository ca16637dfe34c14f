"""Figures of an interaction world's measures over time."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from learnscape.agents._base.validation import match_choice
from learnscape.viz.interaction.network import plot_agents
from learnscape.viz.style import GREY, INK, PALETTE, escape_label, figure, get_color, legend, prepare_axes, round_limits
from learnscape.worlds.interaction.model import InteractionWorld

__all__ = ["group_measures", "interaction_overview", "plot_measures"]

MAX_POINTS = 300
#: The shortest step axis, so that the first frames of a run share one scale.
MIN_STEP_LIMIT = 10
#: The overview has at most this many panels of measures, beside the network.
MAX_MEASURE_PANELS = 5
MAX_COLUMNS = 3


def plot_measures(world: InteractionWorld, measures: str | Sequence[str] | None = None, ax: Axes | None = None) -> Axes:
    """Plot measures over time. A dotted line marks the step of convergence.

    Args:
        world: An interaction world. A long run is averaged in bins.
        measures: The names of collected measures. By default those from 0 to 1: shares, means and success.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Raises:
        InputError: A measure was not collected.
    """
    table = world.collector.get_model_vars_dataframe().select_dtypes(["number", "bool"])
    if measures is None:
        measures = next(iter(group_measures(world)), ["success"])
    requested_names = [measures] if isinstance(measures, str) else measures
    names = [match_choice("measure", name, table.columns) for name in requested_names]
    ax = prepare_axes(ax)
    bin_width = math.ceil(max(len(table) - 1, 1) / MAX_POINTS)
    series = table[names].reset_index().groupby((np.arange(len(table)) + bin_width - 1) // bin_width).mean()
    for index, name in enumerate(names):
        color = GREY if name == "success" and len(names) > 1 else get_color(index)
        ax.plot(series["Step"], series[name], ".-", markevery=[-1], lw=1.2, color=color, label=escape_label(name, 24))
    if world.convergence_step is not None:
        ax.axvline(world.convergence_step, color=INK, linestyle=":", linewidth=1, label="converged")
    ax.set_xlabel("step" if bin_width == 1 else f"step (averages of {bin_width:,} rows)")
    ax.set_xlim(0, round_limits(0, max(world.steps, MIN_STEP_LIMIT))[1])
    ax.set_ylim(round_limits(*ax.get_ylim()))
    if "success" in names and table[names].stack().dropna().between(0, 1).all():
        ax.set_ylim(-0.02, 1.02)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
    if len(names) == 1:
        ax.set_ylabel(escape_label(names[0]))
    else:
        legend(ax)
    return ax


def interaction_overview(world: InteractionWorld, field: str | None = None) -> Figure:
    """Create a figure of the current network and of the measures over time.

    Args:
        world: An interaction world.
        field: The field that colors the nodes, as in `plot_agents`.

    Returns:
        The figure.
    """
    groups = group_measures(world)[:MAX_MEASURE_PANELS]
    panel_count = 1 + len(groups)
    row_count = math.ceil(panel_count / MAX_COLUMNS)
    column_count = math.ceil(panel_count / row_count)
    overview = figure(5.5 * column_count, 3.8 * row_count)
    plot_agents(world, field, ax=overview.add_subplot(row_count, column_count, 1))
    for number, names in enumerate(groups, start=2):
        plot_measures(world, names, ax=overview.add_subplot(row_count, column_count, number))
    return overview


def group_measures(world: InteractionWorld) -> list[list[str]]:
    """Return the measures of each panel: those from 0 to 1 together, and each other one alone. Spreads are omitted."""
    table = world.collector.get_model_vars_dataframe()[list(world.collector.measures)].dropna(axis=1, how="all")
    omitted_names = {f"spread {name}" for name in world.field_names} | {f"mean {name}" for name in world.field_labels}
    names = [name for name in table if name not in omitted_names]
    names.sort(key=lambda name: (name == "success", not name.startswith("share ")))  # shares get the colors of nodes
    proportions = [name for name in names if table[name].dropna().between(0, 1).all()]
    groups = [proportions[: len(PALETTE)], *([name] for name in names if name not in proportions)]
    return [group for group in groups if group]
