"""The built-in measures of an interaction world, and those that a game adds."""

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.jit import jit_no_refcount
from learnscape.agents._base.validation import format_list
from learnscape.agents.games.errors import GameError

__all__ = ["FieldMeasures", "check_game_measures"]

#: Up to this many labels, one vectorized pass for each label is faster than one pass that increments counts.
MAX_LABELS_COUNTED_SEPARATELY = 8


class FieldMeasures:
    """Computes `success`, the mean and spread of each scalar field, and the share of each label.

    Args:
        arrays: The array of each field.
        field_labels: The game's labels for the values of each categorical field.

    Attributes:
        names: The name of each measure.
        labels: The labels of each categorical field, as text.

    Raises:
        InputError: `field_labels` does not give distinct labels to scalar fields of integers or booleans.
    """

    def __init__(self, arrays: Mapping[str, NDArray], field_labels: Any) -> None:
        self.labels = _check_labels(arrays, field_labels)
        self.names = ["success"]
        for name, array in arrays.items():
            if array.ndim == 1:
                self.names += [f"mean {name}", f"spread {name}"]
                self.names += [f"share {name}={label}" for label in self.labels.get(name, ())]

    def compute_rows(self, successes: NDArray, snapshots: Mapping[str, NDArray]) -> NDArray[np.float64]:
        """Return a row of measures for each of `successes`. `snapshots` has each scalar field, as [step, node]."""
        rows = np.empty((len(successes), len(self.names)))
        rows[:, 0] = successes
        column = 1
        for name, values in snapshots.items():
            label_count = len(self.labels.get(name, ()))
            if not label_count:
                _compute_moments(values, rows, column)
            elif not _compute_shares(values, label_count, rows, column):
                invalid_value = values[(values < 0) | (values >= label_count)][0]
                raise GameError(
                    f'The field "{name}" has the value {invalid_value}, but field_labels has labels only for 0 to '
                    f"{label_count - 1}.",
                    parameter="game",
                )
            column += 2 + label_count
        return rows


def check_game_measures(measures: Any, expected_names: Sequence[str] | None) -> dict[str, float]:
    """Validate the result of a game's `compute_measures`, which must have `expected_names` unless that is None."""
    if not isinstance(measures, Mapping):
        raise GameError(f"compute_measures must return a dictionary of numbers, not {measures!r:.60}.")
    for name, value in measures.items():
        if not isinstance(name, str) or not isinstance(value, numbers.Real | np.bool_):
            raise GameError(f"compute_measures must map names to numbers, not {name!r} to {value!r:.60}.")
    if expected_names is not None and measures.keys() != set(expected_names):
        raise GameError(
            f"compute_measures must return the same names at every step. At step 0 they were "
            f"[{format_list(expected_names)}], and now they are [{format_list(measures)}]."
        )
    return {name: float(measures[name]) for name in expected_names or measures}


def _check_labels(arrays: Mapping[str, NDArray], field_labels: Any) -> dict[str, list[str]]:
    if not isinstance(field_labels, Mapping):
        raise InputError(
            f'field_labels must map fields to labels, like {{"word": ["A", "B"]}}, not {field_labels!r:.60}.'
        )
    discrete_names = [name for name, array in arrays.items() if array.ndim == 1 and array.dtype.kind != "f"]
    checked_labels = {}
    for name, labels in field_labels.items():
        if name not in discrete_names:
            raise InputError(
                f'field_labels: "{name}" is not a field that stores one integer or boolean. '
                f"Those are: {format_list(discrete_names) or 'none'}."
            )
        is_sequence = isinstance(labels, Sequence | np.ndarray) and not isinstance(labels, str)
        texts = [str(label) for label in labels] if is_sequence else []
        if not texts or len(set(texts)) < len(texts):
            raise InputError(f'field_labels: "{name}" needs a list of distinct labels, not {labels!r:.60}.')
        checked_labels[name] = texts
    return checked_labels


@jit_no_refcount
def _compute_moments(values: NDArray, rows: NDArray, column: int) -> None:
    """Store the mean and the standard deviation of each row of `values`, from `column` on."""
    step_count, size = values.shape
    for step in range(step_count):
        origin = np.float64(values[step, 0])  # measuring from a value in the data avoids cancellation
        total = 0.0
        square_total = 0.0
        for node_index in range(size):
            deviation = values[step, node_index] - origin
            total += deviation
            square_total += deviation * deviation
        rows[step, column] = (origin * size + total) / size
        rows[step, column + 1] = math.sqrt(abs(square_total - total * total / size) / size)


@jit_no_refcount
def _compute_shares(values: NDArray, label_count: int, rows: NDArray, column: int) -> bool:
    """Store the mean, the standard deviation and the share of each label. Return whether every value has a label."""
    step_count, size = values.shape
    for step in range(step_count):
        counts = rows[step, column + 2 : column + 2 + label_count]
        for label in range(label_count):
            count = 0
            if label_count <= MAX_LABELS_COUNTED_SEPARATELY:
                for node_index in range(size):
                    count += values[step, node_index] == label
            counts[label] = count
        if label_count > MAX_LABELS_COUNTED_SEPARATELY:
            for node_index in range(size):
                if 0 <= values[step, node_index] < label_count:
                    counts[np.int64(values[step, node_index])] += 1
        labelled_count = 0.0
        total = 0.0
        for label in range(label_count):
            labelled_count += counts[label]
            total += label * counts[label]
        if labelled_count != size:
            return False
        mean = total / size
        variance = 0.0
        for label in range(label_count):
            counts[label] /= size
            variance += counts[label] * (label - mean) * (label - mean)
        rows[step, column] = mean
        rows[step, column + 1] = math.sqrt(variance)
    return True
