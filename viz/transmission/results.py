"""Figures of a transmission world's results: its measures over time, and its long-run estimates."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from learnscape.analysis.theory.comparison import Comparison, ExactResult, compare, compute_exact_result
from learnscape.viz.beliefs import plot_beliefs
from learnscape.viz.style import GREY, INK, escape_label, figure, get_color, legend, prepare_axes, round_limits
from learnscape.worlds.transmission.model import TransmissionWorld

__all__ = ["plot_course", "plot_long_run", "transmission_overview"]

MAX_POINTS = 200
MAX_SERIES = 12
#: With more series than this, lines have fewer points, and the axis of shares is scaled to the data.
MAX_DETAILED_SERIES = 4
MAX_SERIES_WITH_BANDS = 3
MAX_LABEL_LENGTH = 18


def plot_course(world: TransmissionWorld, ax: Axes | None = None) -> Axes:
    """Plot shares, or the means and spreads of features, over time. The prior is dotted.

    Args:
        world: A transmission world. A long run is averaged in bins.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.
    """
    ax = prepare_axes(ax)
    task = world.task
    labels = world.measures.tracked_labels
    series, bin_width = _bin_measures(world)
    for index, label in enumerate(labels[:MAX_SERIES]):
        line_style: dict[str, Any] = {"color": get_color(index), "linewidth": 1.2, "marker": ".", "markevery": [-1]}
        values = series[f"{task.statistic} {label}"]
        ax.plot(series["Step"], values, label=escape_label(label, MAX_LABEL_LENGTH), **line_style)
    prior = world.measures.select_tracked(world.population.compute_prior_moments()[0])[:MAX_SERIES]
    if task.statistic == "share":
        _set_share_limits(ax, series, prior, is_binned=bin_width > 1)
    elif len(labels) <= MAX_SERIES_WITH_BANDS or task.display == "letters":
        _plot_spread_bands(ax, series, labels[:MAX_SERIES])
    x_limit = round_limits(0, max(world.steps, 10))[1]
    title = "Over time"
    if task.bayesian:
        colors = [get_color(index) for index in range(len(prior))]
        ax.hlines(prior, 0, x_limit, colors=colors, linestyles=":", linewidth=1.3, zorder=3)
        title += ", with the prior dotted"
    if task.statistic == "mean":
        ax.set_ylim(round_limits(*ax.get_ylim()))
    ax.set_xlabel("generation" if bin_width == 1 else f"generation (averages of {bin_width:,})")
    ax.set_xlim(0, x_limit)
    ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=True))
    ax.set(ylabel=task.statistic, title=title)
    legend(ax)
    return ax


def _bin_measures(world: TransmissionWorld) -> tuple[pd.DataFrame, int]:
    """Return the measures averaged in bins, with step 0 as a bin of its own, and the width of a bin."""
    measures = world.collector.get_model_vars_dataframe()[world.measures.names].reset_index()
    point_count = MAX_POINTS if len(world.measures.tracked_labels) <= MAX_DETAILED_SERIES else MAX_POINTS // 4
    bin_width = math.ceil(max(len(measures) - 1, 1) / point_count)
    bin_indices = (np.arange(len(measures)) + bin_width - 1) // bin_width
    return measures.groupby(bin_indices).mean(), bin_width


def _set_share_limits(ax: Axes, series: pd.DataFrame, prior: NDArray, *, is_binned: bool) -> None:
    max_share = 1
    if len(prior) > MAX_DETAILED_SERIES:
        # In a long run, an initial share of 1 is only a spike at the axis, and would flatten the small shares.
        first_row = 2 if is_binned else 0
        max_share = series.filter(regex="^share ").iloc[first_row:].to_numpy().max()
    ax.set_ylim(np.array([-0.02, 1.02]) * min(1, round_limits(0, max(max_share, prior.max()))[1]))


def _plot_spread_bands(ax: Axes, series: pd.DataFrame, features: list[str]) -> None:
    for index, feature in enumerate(features):
        mean = series[f"mean {feature}"]
        spread = series[f"spread {feature}"]
        ax.fill_between(series["Step"], mean - spread, mean + spread, color=get_color(index), alpha=0.15, linewidth=0)


def plot_long_run(
    world: TransmissionWorld,
    ax: Axes | None = None,
    *,
    comparison: Comparison | None = None,
    theory: ExactResult | None = None,
) -> Axes:
    """Plot long-run shares, or means and spreads, with 95% intervals, the prior and any exact answer.

    Args:
        world: A transmission world. If it has not run, only the prior and the exact answer are shown.
        ax: The axes to draw on. By default, new ones.
        comparison: The result of `compare(world)`, if the caller already has it.
        theory: The result of `compute_exact_result(world)`, if the caller already has it.

    Returns:
        The axes.
    """
    ax = prepare_axes(ax)
    labels = [str(label) for label in world.measures.tracked_labels]
    if world.steps:
        comparison = comparison or compare(world, theory)
    table = comparison.table if comparison else _build_theory_table(world, theory or compute_exact_result(world))
    table = table.set_axis(table.index.map(str))
    table = table.loc[[label for label in labels if label in table.index][:MAX_SERIES]]
    rows = np.arange(len(table))
    bar_height = min(0.6, 0.2 * len(table))
    colors = [get_color(labels.index(label)) for label in table.index]
    _BAR_PLOTS_BY_STATISTIC[world.task.statistic](ax, table, bar_height, colors)
    _plot_reference_markers(ax, table, "prior", rows - bar_height / 2, marker="v", color="white")
    _plot_reference_markers(ax, table, "exact", rows + bar_height / 2, marker="^", color=INK)
    if comparison:
        interval_color = INK if comparison.mixed else GREY
        ax.hlines(rows, table["low"], table["high"], color=interval_color, linewidth=1.5, label="95%\ninterval")
        ax.set_title("The long run" if comparison.mixed else "The long run (not yet mixed)")
    else:
        ax.set_title("The long run (not yet run)")
    if world.task.statistic == "mean":
        ax.set_xlim(round_limits(*ax.get_xlim()))
    ax.set_yticks(rows, [escape_label(label, MAX_LABEL_LENGTH) for label in table.index], fontsize="small")
    ax.set(ylim=(len(table) - 0.4, -0.6), ylabel=world.measures.label_type)
    if ax.lines or comparison:
        legend(ax)
    return ax


def _plot_share_bars(ax: Axes, table: pd.DataFrame, bar_height: float, colors: list[str]) -> None:
    if "share" in table:
        ax.barh(np.arange(len(table)), table["share"], bar_height, color=colors)
    # The limit ignores the intervals, which are wide in a short run and would flatten the bars.
    max_share = table.filter(["share", "prior", "exact"]).to_numpy().max(initial=0.01)
    ax.set_xlim(0, 1 if len(table) <= MAX_DETAILED_SERIES else min(1, round_limits(0, 1.1 * max_share)[1]))
    ax.set_xlabel("share")


def _plot_moment_bars(ax: Axes, table: pd.DataFrame, bar_height: float, colors: list[str]) -> None:
    if "mean" in table:
        rows = np.arange(len(table))
        ax.barh(rows, 2 * table["spread"], bar_height, table["mean"] - table["spread"], color=colors, alpha=0.6)
        ax.vlines(table["mean"], rows - bar_height / 2, rows + bar_height / 2, color=colors)
    ax.set_xlabel("mean ± spread")


_BAR_PLOTS_BY_STATISTIC = {"share": _plot_share_bars, "mean": _plot_moment_bars}


def _plot_reference_markers(ax: Axes, table: pd.DataFrame, column: str, y: NDArray, *, marker: str, color: str) -> None:
    """Mark the values of `column`, if the table has it, and one spread to each side, if it has that."""
    if column not in table:
        return
    spread = np.asarray(table.get(f"{column}_spread", np.nan))
    x = np.concatenate([table[column] - spread, table[column], table[column] + spread])
    style: dict[str, Any] = {"color": color, "markeredgecolor": INK, "markersize": 7 if len(table) <= 6 else 4.5}
    ax.plot(x, np.tile(y, 3), marker, label=column, clip_on=False, zorder=3, **style)


def _build_theory_table(world: TransmissionWorld, theory: ExactResult) -> pd.DataFrame:
    """Build the columns of the prior and of the exact answer, where they exist."""
    measures = world.measures
    table = pd.DataFrame(index=measures.tracked_labels)
    if world.task.bayesian:
        mean, variance = world.population.compute_prior_moments()
        table["prior"] = measures.select_tracked(mean)
        if world.task.statistic == "mean":
            table["prior_spread"] = measures.select_tracked(variance**0.5)
    if theory.table is not None:
        for column, values in theory.table.items():
            table["exact_spread" if column == "spread" else "exact"] = measures.select_tracked(values.to_numpy())
    return table


def transmission_overview(world: TransmissionWorld, comparison: Comparison | None = None) -> Figure:
    """Create a figure of the current hypotheses, the measures over time, and the long-run estimates.

    Args:
        world: A transmission world.
        comparison: The result of `compare(world)`, if the caller already has it.

    Returns:
        A figure of three panels, which is not registered with pyplot.
    """
    overview = figure(12, 6)
    panels = overview.subplot_mosaic("AB;AC")
    plot_beliefs(world, panels["A"])
    plot_course(world, panels["B"])
    plot_long_run(world, panels["C"], comparison=comparison)
    return overview
