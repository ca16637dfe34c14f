"""Validation of a labeled transition matrix, and of the start of a chain."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.probabilities import check_probabilities
from learnscape.analysis.markov.labels import build_label_index, format_labels, look_up_codes

__all__ = ["Start", "build_start_distribution", "check_transition_matrix"]

#: A state, a mapping from states to probabilities, or None for the stationary distribution.
Start: TypeAlias = Hashable | Mapping | pd.Series | None


def check_transition_matrix(
    name: str, matrix: ArrayLike | pd.DataFrame, states: Iterable | None
) -> tuple[NDArray, pd.Index]:
    """Return `matrix` as a square row-stochastic array, and the index of its `states`. `name` labels it in errors."""
    labels = None if states is None else list(states)
    if isinstance(matrix, pd.DataFrame):
        if labels is None:
            labels = list(matrix.index)
        matrix = _align_frame(name, matrix, labels)
    elif hasattr(matrix, "toarray"):  # a sparse matrix
        matrix = matrix.toarray()
    probabilities = check_probabilities(name, matrix, labels, "Each row is P(next state | state).")
    if probabilities.ndim != 2 or probabilities.shape[0] != probabilities.shape[1]:
        raise InputError(
            f"{name} must have one row and one column for each state, not shape {probabilities.shape}.", parameter=name
        )
    return probabilities, build_label_index("state", labels, len(probabilities))


def _align_frame(name: str, frame: pd.DataFrame, states: list) -> pd.DataFrame:
    """Return `frame` with its rows and columns in the order of `states`, unless it has no labels."""
    if isinstance(frame.index, pd.RangeIndex) and isinstance(frame.columns, pd.RangeIndex):
        return frame
    # Labels are compared as text, because pandas reads 1 as a number in the index, and as text in the header.
    expected_labels = [str(state) for state in states]
    frame = frame.rename(index=str, columns=str)
    for axis_name, labels in (("rows", frame.index), ("columns", frame.columns)):
        if sorted(labels) != sorted(expected_labels):
            invalid_labels = sorted(set(labels) ^ set(expected_labels)) or labels[labels.duplicated()]
            raise InputError(
                f"{name} must have one row and one column for each state. "
                f"Check its {axis_name} for {format_labels(invalid_labels)}.",
                parameter=name,
            )
    return frame.loc[expected_labels, expected_labels]


def build_start_distribution(start: Start, state_index: pd.Index) -> NDArray:
    """Return the probability of each state in `state_index`. `start` is a state, or maps states to probabilities."""
    distribution = np.zeros(len(state_index))
    if isinstance(start, Hashable):
        distribution[look_up_codes(np.fromiter([start], object), state_index)] = 1
        return distribution
    if not isinstance(start, Mapping | pd.Series):
        raise InputError(
            f"start must be a state, or a mapping from states to probabilities, not {start!r}.", parameter="start"
        )
    probabilities = check_probabilities("start", [probability for _, probability in start.items()])
    np.add.at(distribution, look_up_codes(np.fromiter(start.keys(), object), state_index), probabilities)
    return distribution
