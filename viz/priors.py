"""Figures of an estimated prior, and of experimental designs for measuring one."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from learnscape.analysis.priors.result import MIN_REPORTED_UNSEEN_SHARE, PriorEstimate
from learnscape.viz.style import GREY, INK, escape_label, figure, get_color, legend, prepare_axes
from learnscape.viz.transmission.chains import plot_chains

__all__ = ["plot_estimate", "plot_plan", "prior_overview"]

MAX_PLOTTED_STATES = 20
MAX_PLOTTED_CONDITIONS = 8
MAX_TICK_LABEL_LENGTH = 24
#: The vertical distance of the pooled and last markers from the estimate, in rows.
MARKER_OFFSET = 0.18
#: For the interval of each rule: its label, its line style, and its vertical distance from the estimate, in rows.
RULE_STYLES = {"sample": ("sampling", "solid", 0.3), "map": ("MAP", "dashed", 0.38)}


def plot_estimate(estimate: PriorEstimate, ax: Axes | None = None) -> Axes:
    """Plot each estimate with its interval, beside its values in the pooled and the last generations.

    Args:
        estimate: The result of `estimate_prior`. At most the 20 most frequent states are shown.
        ax: The axes to plot on. By default, those of a new figure.

    Returns:
        The axes.
    """
    ax = prepare_axes(ax)
    most_frequent_rows = np.argsort(-estimate.table["pooled"].to_numpy(), kind="stable")[:MAX_PLOTTED_STATES]
    table = estimate.table.iloc[np.sort(most_frequent_rows)]
    _plot_intervals(table, ax)
    if estimate.rules is not None:
        _plot_rule_intervals(table, estimate.rules, ax)

    tick_labels = list(table.index)
    if table.index.nlevels > 1:
        tick_labels = [", ".join(map(str, levels)) for levels in table.index]
    if estimate.unseen is not None and estimate.unseen >= MIN_REPORTED_UNSEEN_SHARE:
        ax.hlines(len(table), 0, estimate.unseen, INK)
        tick_labels.append("unobserved")
    ax.set_yticks(range(len(tick_labels)), [escape_label(label, MAX_TICK_LABEL_LENGTH) for label in tick_labels])
    ax.set(
        ylim=(len(tick_labels) - 0.4, -0.6),
        title=_format_title(estimate, table),
        xlabel=escape_label(estimate.names[0]) if len(estimate.names) == 1 else table.columns[0],
    )
    if "share" in table:
        largest_share = max(np.nanmax(table), estimate.unseen or 0)
        ax.set_xlim(0, min(1.1 * largest_share, 1))
    legend(ax)
    return ax


def _plot_intervals(table: pd.DataFrame, ax: Axes) -> None:
    positions = np.arange(len(table))
    values = table.iloc[:, 0]
    is_determined = values.notna().to_numpy()
    if is_determined.any():
        rows = table[is_determined]
        ax.hlines(positions[is_determined], rows["low"], rows["high"], INK, linestyle="-", label="95% interval")
    # The interval of an undetermined numeric estimate is infinite, and cannot be plotted.
    if "share" in table and not is_determined.all():
        rows = table[~is_determined]
        ax.hlines(positions[~is_determined], rows["low"], rows["high"], INK, linestyle=":", label="undetermined")
    if is_determined.any():
        ax.plot(values, positions, "o", color=INK, label="estimate", clip_on=False)
    ax.plot(table["pooled"], positions - MARKER_OFFSET, "v", color=GREY, label="pooled", clip_on=False)
    ax.plot(table["last"], positions + MARKER_OFFSET, "^", color=GREY, label="last", clip_on=False)


def _plot_rule_intervals(table: pd.DataFrame, rules: pd.DataFrame, ax: Axes) -> None:
    """Plot the interval under each rule alone. Its limits have markers, because under MAP it can be a single point."""
    is_rejected = rules["rejected"].groupby(level="rule").all()
    for rule, (name, line_style, offset) in RULE_STYLES.items():
        positions = np.arange(len(table)) + offset
        limits = table[[f"{rule}_low", f"{rule}_high"]].to_numpy().T
        label = f"under {name} (rejected)" if is_rejected[rule] else f"under {name}"
        ax.hlines(positions, *limits, color=GREY, linestyle=line_style, label=label)
        ax.plot(limits.T, positions, "|", color=GREY, markersize=6, clip_on=False)


def _format_title(estimate: PriorEstimate, plotted_table: pd.DataFrame) -> str:
    title = "The stationary distribution" if estimate.rules is None else "The prior"
    if plotted_table.iloc[:, 0].isna().all():
        title += " is undetermined"
    if len(plotted_table) < len(estimate.table):
        title += f"\n({len(plotted_table)} most frequent of {len(estimate.table):,})"
    return title


def prior_overview(estimate: PriorEstimate) -> Figure:
    """Create a figure of the chains over generations, beside the estimate.

    Args:
        estimate: The result of `estimate_prior`. Each of its first 8 conditions has a row of panels.

    Returns:
        A new figure.

    Examples:
        >>> from learnscape.analysis import estimate_prior
        >>> chains = pd.DataFrame({"chain": 1, "generation": range(9), "state": list("aaabaaaba")})
        >>> len(prior_overview(estimate_prior(chains)).axes)
        2
    """
    conditions = list((estimate.conditions or {None: estimate}).items())[:MAX_PLOTTED_CONDITIONS]
    is_numeric = "share" not in estimate.table
    state_colors = {}
    if not is_numeric:
        _, states = pd.factorize(estimate.history["state"], sort=True)
        state_colors = {state: get_color(index) for index, state in enumerate(states)}

    overview = figure(12, 4 * len(conditions))
    axes_grid = overview.subplots(len(conditions), 2, squeeze=False)
    for (condition, condition_estimate), (chains_ax, estimate_ax) in zip(conditions, axes_grid, strict=True):
        plot_chains(condition_estimate.history, chains_ax, numeric=is_numeric, colors=state_colors)
        plot_estimate(condition_estimate, estimate_ax)
        if is_numeric:
            chains_ax.set_ylabel(escape_label(estimate.names[0]))
        if condition is not None:
            chains_ax.set_title(f"{escape_label(condition)}: {chains_ax.get_title().lower()}")

    # Common limits make the conditions comparable.
    if is_numeric:
        y_limits = _merge_limits(ax.get_ylim() for ax in axes_grid[:, 0])
        for ax in axes_grid[:, 0]:
            ax.set_ylim(y_limits)
    x_limits = _merge_limits(ax.get_xlim() for ax in axes_grid[:, 1])
    for ax in axes_grid[:, 1]:
        ax.set_xlim(x_limits)
    return overview


def _merge_limits(limits: Iterable[tuple[float, float]]) -> tuple[float, float]:
    endpoints = np.array(list(limits))
    return endpoints.min(), endpoints.max()


def plot_plan(plan: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot the interval width and the bias of each design, over bars of its fraction of undetermined results.

    Args:
        plan: The result of `plan_experiment`.
        ax: The axes to plot on. By default, those of a new figure.

    Returns:
        The axes.
    """
    ax = prepare_axes(ax)
    designs = list(plan.index)
    positions = np.arange(len(designs))
    ax.bar(positions, plan["undetermined"], width=0.5, color=GREY, alpha=0.5, label="share undetermined")
    labels_by_column = {"width": "width of interval", "bias": "bias", "pooled_bias": "bias of pooling"}
    for index, (column, label) in enumerate(labels_by_column.items()):
        ax.plot(positions, plan[column], "o-", color=get_color(index), label=label, clip_on=False)
    ax.set_xticks(positions, [f"{chains} × {generations}" for chains, generations in designs], fontsize="small")
    best_design = plan.attrs.get("best")
    if best_design in designs:
        ax.axvline(designs.index(best_design), color=INK, linestyle=":", linewidth=1, label="recommended")
    ax.set(xlabel="chains × generations", ylim=(0, None), title="Designs for one budget")
    legend(ax)
    return ax
