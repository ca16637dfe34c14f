"""Figures of the learners' current hypotheses. A task's `display` selects one."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import NDArray

from learnscape.agents.tasks.curves import X_GRID
from learnscape.viz.style import GREY, INK, escape_label, get_color, legend, prepare_axes
from learnscape.viz.transmission.chains import count_tile_columns, plot_chains
from learnscape.viz.transmission.networks import get_hypothesis_colors, plot_network
from learnscape.worlds.transmission.model import TransmissionWorld

__all__ = ["DISPLAYS", "plot_beliefs", "plot_curves", "plot_intervals", "plot_letters", "plot_nodes", "plot_numbers"]

MAX_GENERATIONS = 10


def plot_beliefs(world: TransmissionWorld, ax: Axes | None = None) -> Axes:
    """Plot the current hypotheses, with the function in `DISPLAYS` that the task's `display` selects.

    Args:
        world: A transmission world. If it records independent chains, several generations are shown.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.
    """
    return DISPLAYS[world.task.display](world, ax)


def plot_nodes(world: TransmissionWorld, ax: Axes | None = None) -> Axes:
    """Plot the network or, for recorded independent chains, their latest generations."""
    if world.network.neighbor_pairs.size or not world.record:
        return plot_network(world, ax)
    task = world.task
    if task.statistic == "mean":
        return _plot_trajectories(world, ax)
    ax = prepare_axes(ax)
    states = np.array(task.groups or task.features)
    column_count = count_tile_columns(set(states), ax)
    hypotheses = world.trajectory(node_indices=slice(8), generations=slice(-column_count, None))
    generations, node_indices = np.indices(hypotheses.shape).reshape(2, -1)
    history = {
        "chain": node_indices,
        "generation": generations + world.steps + 1 - len(hypotheses),
        "state": states[hypotheses.ravel()],
    }
    colors = dict(zip(states, get_hypothesis_colors(world), strict=True))
    plot_chains(pd.DataFrame(history), ax, colors=colors)
    ax.set_title(_format_chains_title(world, hypotheses))
    ax.set_xlim(
        right=max(world.steps, column_count - 1) + 0.5
    )  # tiles keep their size while the first generations arrive
    return ax


def _plot_trajectories(world: TransmissionWorld, ax: Axes | None) -> Axes:
    """Plot the first feature of the first chains, over their latest generations."""
    ax = prepare_axes(ax)
    hypotheses = world.trajectory(node_indices=slice(8), generations=slice(-40, None))
    values = world.task.describe(hypotheses.reshape(-1, *hypotheses.shape[2:]))[:, 0].reshape(hypotheses.shape[:2])
    generations = np.arange(world.steps + 1)[-len(hypotheses) :]
    ax.plot(generations, values[:, 1:], color=GREY, linewidth=0.7, marker=".", markevery=[-1])
    ax.plot(generations, values[:, 0], color=get_color(0), marker=".")
    ax.set(
        xlabel="generation",
        ylabel=escape_label(world.task.features[0]),
        xlim=(generations[0] - 0.5, max(world.steps, 9) + 0.5),
    )
    ax.locator_params("x", integer=True, nbins=5)
    ax.set_title(_format_chains_title(world, hypotheses))
    return ax


def _format_chains_title(world: TransmissionWorld, hypotheses: NDArray) -> str:
    return (
        f"{hypotheses.shape[1]} of {world.network.size:,} chains"
        if world.network.size > hypotheses.shape[1]
        else "Chains"
    )


def plot_intervals(world: TransmissionWorld, ax: Axes | None = None) -> Axes:
    """Plot the concept of each of the first nodes, as the interval of objects that it contains."""
    ax = prepare_axes(ax)
    task = _get_task(world)
    hypotheses = world.hypotheses[:30]
    members = task.members[hypotheses]
    colors = get_hypothesis_colors(world)
    ax.barh(
        range(len(hypotheses)),
        members.sum(axis=1),
        left=members.argmax(axis=1) + 0.5,
        color=[colors[h] for h in hypotheses],
    )
    ax.set(xlim=(0.5, len(task.objects) + 0.5), ylim=(len(hypotheses) - 0.5, -0.5), xlabel="object", ylabel="node")
    ax.locator_params(integer=True, min_n_ticks=1)
    ax.set_title(f"Concepts in generation {world.steps:,}")
    return ax


def plot_numbers(world: TransmissionWorld, ax: Axes | None = None) -> Axes:
    """Plot the distribution of the first feature over the nodes, with its prior."""
    ax = prepare_axes(ax)
    task = world.task
    values = task.describe(world.hypotheses)[:, 0]
    prior = np.empty(0)
    if task.bayesian:
        rng = np.random.default_rng(0)
        counts = np.rint(20_000 * world.population.compute_task_shares()).astype(int)
        prior = np.concatenate(
            [
                own_task.describe(own_task.sample_hypotheses(count, rng))[:, 0]
                for own_task, count in zip(world.tasks, counts, strict=True)
                if count
            ]
        )
    bins = np.histogram_bin_edges(np.append(values, prior), 30)
    ax.stairs(np.histogram(values, bins, density=True)[0], bins, fill=True, color=get_color(0), label="learners")
    if len(prior):
        ax.stairs(np.histogram(prior, bins, density=True)[0], bins, color=INK, label="prior")
    ax.set(xlabel=escape_label(task.features[0]), ylabel="density", title=f"Generation {world.steps:,}")
    legend(ax)
    return ax


def plot_curves(world: TransmissionWorld, ax: Axes | None = None) -> Axes:
    """Plot functions as curves, with a row for each of the first nodes and a column for each generation shown."""
    ax = prepare_axes(ax)
    generations, hypotheses = _select_generations(world, node_indices=slice(5))
    curves = _get_task(world).compute_curves(hypotheses)
    low = min(curves.min(), 0)
    high = max(curves.max(), 1)
    for node_index in range(curves.shape[1]):
        x_values = np.arange(len(curves))[:, None] + 0.8 * (X_GRID - 0.5)
        y_values = node_index + 0.42 - 0.84 * (curves[:, node_index] - low) / (high - low)
        breaks = np.full((len(curves), 1), np.nan)  # one broken line is much faster than a line for each curve
        ax.plot(np.c_[x_values, breaks].ravel(), np.c_[y_values, breaks].ravel(), color=INK, linewidth=1.2)
    ax.set_xticks(range(len(curves)), generations, fontsize="small")
    ax.set_yticks(range(curves.shape[1]))
    ax.vlines(np.arange(len(curves)) + 0.5, -0.5, curves.shape[1] - 0.5, color=GREY, linewidth=0.4)
    ax.hlines(np.arange(curves.shape[1]) - 0.5, -0.5, len(curves) - 0.5, color=GREY, linewidth=0.4)
    ax.set_xlim(-0.5, MAX_GENERATIONS - 0.5 if world.record else 0.5)
    ax.set(xlabel="generation", ylabel="node", ylim=(curves.shape[1] - 0.5, -0.5), title="Functions, y against x")
    return ax


def plot_letters(world: TransmissionWorld, ax: Axes | None = None) -> Axes:
    """Plot the first node's spacing of the word in several generations, the current average, and equal spacing."""
    ax = prepare_axes(ax)
    task = _get_task(world)
    generations, hypotheses = _select_generations(world, node_indices=slice(1), max_count=5)
    rows = [
        (f"generation {int(generation):,}", centers[0], INK)
        for generation, centers in zip(generations, hypotheses, strict=True)
    ]
    rows.append((f"average of {world.network.size:,}", world.hypotheses.mean(axis=0), get_color(0)))
    rows.append(("equal spacing", task.equal_positions, GREY))
    axis_width = max(len(task.word) + 1, 10)  # so that letters are about as close as in print
    for row, (_, centers, color) in enumerate(rows):
        for letter, center in zip(task.word, centers, strict=True):
            ax.text(
                center,
                row,
                escape_label(letter),
                ha="center",
                va="center",
                fontsize=260 / axis_width,
                color=color,
                clip_on=True,
            )
    ax.set_yticks(range(len(rows)), [name for name, *_ in rows])
    ax.set(
        xlim=(task.equal_positions.mean() - axis_width / 2, task.equal_positions.mean() + axis_width / 2),
        ylim=(len(rows) - 0.4, -0.6),
        xlabel="position",
        title="Letter spacing",
    )
    return ax


def _get_task(world: TransmissionWorld) -> Any:
    """Return the task untyped, because each display needs attributes of a different subclass."""
    return world.task


def _select_generations(
    world: TransmissionWorld, node_indices: slice, max_count: int = MAX_GENERATIONS
) -> tuple[list[str], NDArray]:
    """Select the first generations, which change most, and the last. Without a record, select only the last."""
    if not world.record:
        return [str(world.steps)], world.hypotheses[None, node_indices]
    generations = sorted({*range(min(max_count - 1, world.steps)), world.steps})
    return [str(generation) for generation in generations], world.trajectory(
        generations=generations, node_indices=node_indices
    )


#: The plot function for each value of `Task.display`.
DISPLAYS: dict[str, Callable[[TransmissionWorld, Axes | None], Axes]] = {
    "shares": plot_nodes,
    "intervals": plot_intervals,
    "numbers": plot_numbers,
    "curves": plot_curves,
    "letters": plot_letters,
}
