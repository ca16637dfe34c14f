"""Selection of complete models, from the simplest to the most accurate, among those that a search has passed."""

import math
from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

from learnscape.analysis.contexts.condition_tree import assign_leaves, count_nodes
from learnscape.analysis.contexts.search.state import SearchState, Snapshot
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS

__all__ = ["select_front", "select_snapshots"]

T = TypeVar("T")


def select_snapshots(state: SearchState) -> list[Snapshot]:
    """Select the simpler models of `state` that are worth finishing: earlier ones, and those with simpler laws."""
    dataset = state.dataset[: THRESHOLDS.search_row_count]
    table = state.table[:, : THRESHOLDS.search_row_count]
    points = []
    for snapshot in dict.fromkeys([*state.history, *_iter_simplifications(state)]):
        leaves = assign_leaves(snapshot.tree, table)
        if set(leaves) == set(range(len(snapshot.formulas))):
            predictions = np.take_along_axis(dataset.evaluate_formulas(snapshot.formulas), leaves[None], axis=0)[0]
            error = math.sqrt(np.average((dataset.target - predictions) ** 2, weights=dataset.weights))
            points.append((count_nodes(snapshot.tree, snapshot.formulas), error, snapshot))
    front = select_front(points, min_gain=THRESHOLDS.min_front_gain)
    while len(front) > THRESHOLDS.max_front_size:  # drop the model that gains least over its predecessor
        errors = np.array([error for _, error, _ in front])
        del front[1 + np.argmax(errors[1:-1] / errors[:-2])]
    return [snapshot for _, _, snapshot in front]


def select_front(points: Sequence[tuple[int, float, T]], min_gain: float) -> list[tuple[int, float, T]]:
    """Sort (complexity, error, item) by complexity, keeping those that lower the error by the fraction `min_gain`."""
    front: list[tuple[int, float, T]] = []
    for point in sorted((point for point in points if math.isfinite(point[1])), key=lambda point: point[:2]):
        if not front or point[1] < (1 - min_gain) * front[-1][1]:
            front.append(point)
    return front


def _iter_simplifications(state: SearchState) -> Iterator[Snapshot]:
    """Yield the current model, and then replace one law at a time by the simpler one that loses least per node."""
    chosen = [context.best for context in state.contexts]
    while True:
        yield Snapshot(state.tree, tuple(scored.formula for scored in chosen))
        options = [
            ((scored.noise_std**2 - current.noise_std**2) * context.row_count / saved_nodes, index, scored)
            for index, (context, current) in enumerate(zip(state.contexts, chosen, strict=True))
            for scored in context.scored_formulas
            if (saved_nodes := current.formula.size - scored.formula.size) > 0
        ]
        if not options:
            return
        _, index, simpler = min(options, key=lambda option: option[0])
        chosen[index] = simpler
