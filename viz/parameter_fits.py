"""Figures of a task's parameters, fitted to chains."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import match_choice
from learnscape.analysis.priors.diagnostics import WARNING_ALPHA
from learnscape.analysis.priors.intervals import estimate_proportions
from learnscape.analysis.priors.parameters.profiles import CRITICAL_DEVIANCE
from learnscape.analysis.priors.parameters.result import ParameterFit
from learnscape.viz.style import GREY, INK, escape_label, figure, get_color, legend, prepare_axes

__all__ = ["fit_overview", "plot_fitted_transitions", "plot_profile"]

MAX_PLOTTED_CONDITIONS = 6
MAX_PLOTTED_TRANSITIONS = 20
MAX_PANEL_COLUMNS = 3
MAX_STATE_LABEL_LENGTH = 26
#: A profile is shown up to this deviance.
MAX_PLOTTED_DEVIANCE = 10
#: The axis of a positive parameter is logarithmic if the visible values span this ratio.
MIN_LOG_SCALE_RATIO = 30


def plot_profile(fit: ParameterFit, parameter: str, ax: Axes | None = None) -> Axes:
    """Plot the profile likelihood of one parameter. Its 95% interval is where the curve is below the dashed line.

    Args:
        fit: The result of `fit_parameters`. Each of its first 6 conditions has a curve.
        parameter: The name of a fitted parameter.
        ax: The axes to plot on. By default, those of a new figure.

    Returns:
        The axes.

    Raises:
        InputError: `parameter` was not fitted.
    """
    parameter = match_choice("parameter", parameter, fit.table.index.unique("parameter"))
    ax = prepare_axes(ax)
    visible_values = []
    for index, (condition, part) in enumerate(_list_conditions(fit)):
        values, deviances = part.profiles.loc[[parameter]].to_numpy().T
        # The square root of the deviance is nearly linear between the computed values, so the curve is smooth.
        positions = np.linspace(0, len(values) - 1, 10 * len(values) - 9)
        curve_values, z_scores = (np.interp(positions, range(len(values)), a) for a in (values, np.sqrt(deviances)))
        ax.plot(curve_values, z_scores**2, color=get_color(index), label=escape_label(condition))
        ax.plot(part.table.loc[parameter, "estimate"], 0, "o", color=get_color(index), clip_on=False, zorder=3)
        visible_values += curve_values[z_scores**2 <= MAX_PLOTTED_DEVIANCE].tolist()
    ax.axhline(CRITICAL_DEVIANCE, color=GREY, linestyle="--", linewidth=1)
    low, high = min(visible_values), max(visible_values)
    if low > 0 and high > MIN_LOG_SCALE_RATIO * low and np.median(visible_values) < high / 4:
        ax.set_xscale("log")
        ax.xaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
    ax.set(xlim=(low, high), ylim=(0, MAX_PLOTTED_DEVIANCE), xlabel=escape_label(parameter), ylabel="deviance")
    if fit.conditions:
        ax.legend(frameon=False, fontsize="small", loc="best")
    return ax


def plot_fitted_transitions(fit: ParameterFit, ax: Axes | None = None) -> Axes:
    """Plot the observed probability of each transition, with its 95% interval, beside the fitted one.

    Args:
        fit: The result of `fit_parameters`, or one of its `conditions`. The 20 transitions with the largest expected
            counts are shown. If the model is rejected, large observed counts qualify too.
        ax: The axes to plot on. By default, those of a new figure.

    Returns:
        The axes.

    Raises:
        InputError: `fit` has conditions.
    """
    if fit.conditions:
        raise InputError("This fit has conditions. Plot one of fit.conditions.", parameter="fit")
    ax = prepare_axes(ax)
    transitions = fit.transitions
    sizes = (transitions["total"] * transitions["fitted"]).to_numpy()
    if fit.p_value <= WARNING_ALPHA:  # otherwise this would select the counts that are high by chance
        sizes = np.maximum(sizes, transitions["count"].to_numpy())
    rows = transitions.iloc[np.sort(np.argsort(-sizes, kind="stable")[:MAX_PLOTTED_TRANSITIONS])]
    observed = estimate_proportions(rows["count"].to_numpy(), rows["total"].to_numpy())
    positions = np.arange(len(rows))
    ax.hlines(positions, observed.low, observed.high, color=GREY)
    ax.plot(observed.estimate, positions, "o", color=INK, label="observed", clip_on=False)
    ax.plot(
        rows["fitted"],
        positions,
        "|",
        color=get_color(5),
        markersize=12,
        markeredgewidth=2,
        label="fitted",
        clip_on=False,
    )
    labels = [" → ".join(escape_label(state, MAX_STATE_LABEL_LENGTH) for state in pair) for pair in rows.index]
    ax.set_yticks(positions, labels, fontsize="small")
    title = f"goodness of fit: p = {fit.p_value:.2g}"
    if len(rows) < len(transitions):
        title += f"\n({len(rows)} most frequent transitions)"
    ax.set(xlim=(0, 1), ylim=(len(rows) - 0.5, -0.5), xlabel="probability of the transition")
    ax.set_title(title, fontsize="medium")
    legend(ax)
    return ax


def fit_overview(fit: ParameterFit) -> Figure:
    """Create a figure of each parameter's profile likelihood, above the observed and the fitted transitions.

    Args:
        fit: The result of `fit_parameters`. Its first 6 conditions are shown.

    Returns:
        A new figure.
    """
    names = list(fit.table.index.unique("parameter"))
    conditions = _list_conditions(fit)
    profile_row_count = math.ceil(len(names) / MAX_PANEL_COLUMNS)
    transition_row_count = math.ceil(len(conditions) / 2)
    transition_count = min(MAX_PLOTTED_TRANSITIONS, max(len(part.transitions) for _, part in conditions))
    heights = [2.8 * profile_row_count + 0.1, (1.4 + 0.2 * transition_count) * transition_row_count]
    overview = figure(11, sum(heights))
    upper_part, lower_part = overview.subfigures(2, height_ratios=heights, squeeze=False).flat
    for index, name in enumerate(names):
        plot_profile(
            fit, name, upper_part.add_subplot(profile_row_count, min(len(names), MAX_PANEL_COLUMNS), index + 1)
        )
    if names:
        upper_part.suptitle(
            "Profile likelihoods. A 95% interval is the range below the dashed line.", fontsize="medium"
        )
    for index, (condition, part) in enumerate(conditions):
        ax = plot_fitted_transitions(
            part, lower_part.add_subplot(transition_row_count, min(len(conditions), 2), index + 1)
        )
        if fit.conditions:
            ax.set_title(f"{escape_label(condition)}, {ax.get_title()}", fontsize="medium")
        if index < len(conditions) - 1:
            ax.legend().remove()
    if len(conditions) < len(fit.conditions):
        overview.suptitle(f"The first {len(conditions)} of {len(fit.conditions)} conditions")
    return overview


def _list_conditions(fit: ParameterFit) -> list[tuple[object, ParameterFit]]:
    return list((fit.conditions or {"": fit}).items())[:MAX_PLOTTED_CONDITIONS]
