"""Figures of the measures of chains of words or texts."""

import math

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from learnscape.agents._base.validation import match_choice
from learnscape.analysis.signals.result import ChainMeasures
from learnscape.viz.style import PALETTE, escape_label, figure, get_color, legend, prepare_axes

__all__ = ["plot_signal_measure", "signal_overview"]

MAX_PLOTTED_CHAINS = 40
MAX_PLOTTED_CONDITIONS = len(PALETTE)
#: The title and the label of the vertical axis, for each measure.
_LABELS_BY_MEASURE = {
    "transmission_error": ("Transmission error", "edits per {unit}"),
    "distinct_count": ("Variety", "distinct signals"),
    "mean_length": ("Length", "{unit}s"),
    "mantel_r": ("Structure", "Mantel's r"),
    "mantel_z": ("Structure", "z-score of Mantel's r"),
}


def plot_signal_measure(result: ChainMeasures, measure: str = "transmission_error", ax: Axes | None = None) -> Axes:
    """Plot one measure over generations: a thin line for each chain, and a thick one for each condition's mean.

    Args:
        result: The result of `measure_chains`. The first 12 conditions are shown, each with its first 40 chains.
        measure: A measure in `result.measures`, such as "mean_length" or "mantel_r".
        ax: The axes to plot on. By default, those of a new figure.

    Returns:
        The axes. An attractor is marked to the right of the last generation.

    Raises:
        InputError: `result` has no such measure.
    """
    measure = match_choice("measure", measure, [name for name in _LABELS_BY_MEASURE if name in result.measures])
    ax = prepare_axes(ax)
    _plot_conditions(result, measure, ax)
    legend(ax)
    return ax


def signal_overview(result: ChainMeasures) -> Figure:
    """Create a figure with a panel for each measure.

    Args:
        result: The result of `measure_chains`.

    Returns:
        A new figure. It has no panel of distinct signals if each generation has one response.

    Examples:
        >>> from learnscape.analysis import measure_chains
        >>> table = pd.DataFrame({"chain": 1, "generation": [0, 1, 2], "state": ["night", "light", "lit"]})
        >>> len(signal_overview(measure_chains(table)).axes)
        2
    """
    measures = [name for name in _LABELS_BY_MEASURE if name in result.measures and name != "mantel_z"]
    if result.measures["response_count"].max() == 1:
        measures.remove("distinct_count")
    row_count = math.ceil(len(measures) / 3)
    overview = figure(12, 3.8 * row_count)
    entries: dict[str, Artist] = {}
    for ax, measure in zip(overview.subplots(row_count, len(measures) // row_count).flat, measures, strict=True):
        _plot_conditions(result, measure, prepare_axes(ax))
        handles, labels = ax.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    overview.legend(entries.values(), entries, loc="outside right center", frameon=False)
    return overview


def _plot_conditions(result: ChainMeasures, measure: str, ax: Axes) -> None:
    measures = result.measures
    conditions = list(measures.groupby("condition", observed=True)) if "condition" in measures else [("mean", measures)]
    first_generation, last_generation = measures["generation"].agg(["min", "max"])
    marker_spacing = 0.025 * max(last_generation - first_generation, 1)
    attractors = result.attractors[result.attractors["measure"] == measure].dropna(subset="attractor")
    for index, (condition, rows) in enumerate(conditions[:MAX_PLOTTED_CONDITIONS]):
        color = get_color(index)
        values = rows.pivot(index="generation", columns="chain", values=measure).astype(float)
        ax.plot(values.index, values.to_numpy()[:, :MAX_PLOTTED_CHAINS], color=color, alpha=0.3, linewidth=0.8)
        ax.plot(values.mean(axis=1), color=color, marker=".", linewidth=2, zorder=3, label=escape_label(condition))
    ax.update_datalim([(last_generation, attractor) for attractor in attractors["attractor"]])
    ax.autoscale_view()
    ax.set_autoscaley_on(False)  # a wide interval would flatten the chains
    for index, (condition, _) in enumerate(conditions[:MAX_PLOTTED_CONDITIONS]):
        rows = attractors[attractors["condition"] == condition] if "condition" in attractors else attractors
        _plot_attractor(rows, last_generation + (index + 2) * marker_spacing, get_color(index), ax)
    if not attractors.empty:
        ax.plot([], [], "<", color="grey", label="attractor, with\n95% interval")

    title, axis_label = _LABELS_BY_MEASURE[measure]
    if len(conditions) > MAX_PLOTTED_CONDITIONS:
        title += f" (the first {MAX_PLOTTED_CONDITIONS} of {len(conditions)} conditions)"
    ax.set(title=title, xlabel="generation", ylabel=axis_label.format(unit=result.unit))
    ax.set_xlim(left=first_generation - marker_spacing)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def _plot_attractor(rows: pd.DataFrame, x: float, color: str, ax: Axes) -> None:
    for row in rows.itertuples():
        ax.plot([x, x], [row.low, row.high], color=color, linewidth=1)
        ax.plot(x, row.attractor, "<", color=color)
