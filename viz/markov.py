"""Figures of Markov chains and hidden Markov models."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from learnscape.analysis.hmm.model import HiddenMarkovModel
from learnscape.analysis.markov.chain import MarkovChain
from learnscape.viz.style import INK, PALETTE, escape_label, get_color, legend, prepare_axes

__all__ = ["plot_convergence", "plot_posteriors", "plot_transitions"]

#: An axis with more entries has no tick label and no marker for each.
MAX_TICK_COUNT = 40
MAX_TICK_LABEL_LENGTH = 16
#: Tick labels are rotated if they need more characters than fit along the x axis.
X_AXIS_CHARACTER_COUNT = 55
#: The cells of a larger matrix are too small to show their values.
MAX_ANNOTATED_STATES = 10
#: A smaller positive probability is shown as "≈ 0".
MIN_ANNOTATED_PROBABILITY = 1e-9
#: A cell with a higher probability is dark, so its text is white.
DARK_CELL_PROBABILITY = 0.55
UNKNOWN_CELL_COLOR = "#DDDDDD"
#: By default, a convergence plot ends at this total variation distance from the stationary distribution.
FINAL_DISTANCE = 0.01
MIN_PLOTTED_STEPS = 8
MAX_PLOTTED_STEPS = 1000
#: The default for a chain that does not converge.
NONCONVERGENT_PLOTTED_STEPS = 20


def plot_transitions(chain: MarkovChain, ax: Axes | None = None) -> Axes:
    """Plot the transition matrix as a heat map, with unknown rows in gray.

    Args:
        chain: The chain to plot.
        ax: The axes to draw on. By default a new figure is created.

    Returns:
        The axes.
    """
    ax = _plot_heat_map(chain.matrix, chain.states, chain.states, ax)
    if len(chain.matrix) <= MAX_ANNOTATED_STATES:
        for (row, column), probability in np.ndenumerate(chain.matrix):
            color = "white" if probability > DARK_CELL_PROBABILITY else INK
            ax.text(column, row, _format_probability(probability), ha="center", va="center", color=color, size="small")
    ax.set(title="P(next state | state)", xlabel="next state", ylabel="state")
    return ax


def plot_convergence(chain: MarkovChain, start: Hashable, steps: int | None = None, ax: Axes | None = None) -> Axes:
    """Plot the probabilities of the most probable states at each step, with their stationary shares as dotted lines.

    Args:
        chain: The chain to plot.
        start: The initial state.
        steps: The number of steps, of which at most 1,000 are plotted. By default the plot ends at convergence.
        ax: The axes to draw on. By default a new figure is created.

    Returns:
        The axes.

    Raises:
        InputError: `start` is not a state, or `chain` has an unknown row.
    """
    ax = prepare_axes(ax)
    has_unique_stationary = len(chain.closed_classes) == 1
    probabilities = _compute_distributions(chain, start, steps)
    plotted_indices = np.sort(np.argsort(-probabilities.max(axis=0), kind="stable")[: len(PALETTE)])
    states = chain.states
    marker = "." if len(probabilities) - 1 <= MAX_TICK_COUNT else ""
    for color_index, state_index in enumerate(plotted_indices):
        color = get_color(color_index)
        ax.plot(probabilities[:, state_index], color=color, marker=marker, label=escape_label(states[state_index]))
        if has_unique_stationary:
            ax.axhline(chain.stationary.iloc[state_index], color=color, linestyle=":", linewidth=1)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    title = f"From {escape_label(start)}"
    if has_unique_stationary:
        title += " (dotted: stationary)"
    ax.set(title=title, xlabel="step", ylabel="probability", ylim=(-0.02, 1.02))
    legend(ax)
    return ax


def plot_posteriors(hmm: HiddenMarkovModel, sequence: Iterable, ax: Axes | None = None) -> Axes:
    """Plot the posterior of each state at each position as a heat map, with the Viterbi path as a line.

    Args:
        hmm: The model.
        sequence: One sequence of symbols.
        ax: The axes to draw on. By default a new figure is created.

    Returns:
        The axes.

    Raises:
        InputError: A symbol is unknown, or has probability zero.
    """
    symbols = list(sequence)
    ax = _plot_heat_map(np.transpose(hmm.posteriors(symbols)), hmm.states, symbols, ax)
    rows_by_state = {state: row for row, state in enumerate(hmm.states)}
    path_rows = [rows_by_state[state] for state in hmm.viterbi(symbols)]
    marker = "o" if len(path_rows) <= MAX_TICK_COUNT else ""
    ax.plot(path_rows, color=get_color(1), marker=marker, drawstyle="steps-mid")
    ax.set(title="P(state | sequence), and the most probable path", ylabel="state")
    return ax


def _format_probability(probability: float) -> str:
    if np.isnan(probability):
        return "?"
    if probability > MIN_ANNOTATED_PROBABILITY:
        return f"{probability:.2g}"
    return "≈ 0" if probability > 0 else ""


def _compute_distributions(chain: MarkovChain, start: Hashable, step_count: int | None) -> NDArray:
    """Return the distribution at each plotted step, as rows. Without `step_count`, they end at convergence."""
    limit = None
    if step_count is None:
        is_convergent = len(chain.closed_classes) == 1 and chain.period == 1
        limit = chain.stationary.to_numpy() if is_convergent else None
        step_count = MAX_PLOTTED_STEPS if is_convergent else NONCONVERGENT_PLOTTED_STEPS
    distributions = [chain.distribution(0, start).to_numpy()]
    for step in range(1, min(step_count, MAX_PLOTTED_STEPS) + 1):
        distributions.append(distributions[-1] @ chain.matrix)
        if (
            limit is not None
            and step >= MIN_PLOTTED_STEPS
            and np.abs(distributions[-1] - limit).sum() / 2 <= FINAL_DISTANCE
        ):
            break
    return np.array(distributions)


def _plot_heat_map(probabilities: NDArray, row_labels: Sequence, column_labels: Sequence, ax: Axes | None) -> Axes:
    ax = prepare_axes(ax)
    ax.set_facecolor(UNKNOWN_CELL_COLOR)
    # With many states all probabilities are small, so the color scale ends at the largest.
    color_limit = 1 if len(row_labels) <= MAX_TICK_COUNT else np.nanmax(probabilities)
    # Resampling before coloring avoids an RGBA copy of a large matrix.
    image = ax.imshow(probabilities, cmap="Blues", vmin=0, vmax=color_limit, aspect="auto", interpolation_stage="data")
    ax.figure.colorbar(image, ax=ax)
    _set_tick_labels(ax.yaxis, row_labels)
    _set_tick_labels(ax.xaxis, column_labels)
    if len(column_labels) <= MAX_TICK_COUNT:
        label_width = max(len(escape_label(label, MAX_TICK_LABEL_LENGTH)) + 1 for label in column_labels)
        if len(column_labels) * label_width > X_AXIS_CHARACTER_COUNT:
            ax.tick_params(axis="x", labelrotation=90)
    return ax


def _set_tick_labels(axis: Axis, labels: Sequence) -> None:
    if len(labels) <= MAX_TICK_COUNT:
        axis.set_ticks(range(len(labels)), [escape_label(label, MAX_TICK_LABEL_LENGTH) for label in labels])
