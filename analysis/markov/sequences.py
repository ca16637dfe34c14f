"""Sequences of unequal lengths, packed into one array for the kernels."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError

__all__ = ["PackedSequences", "pack_sequences"]

#: An item of one of these types is a sequence. Any other item, including a string, is a label.
_SEQUENCE_TYPES = (list, tuple, np.ndarray, pd.Series, range)


class PackedSequences(NamedTuple):
    """Concatenated sequences. Sequence i is `values[starts[i] : starts[i + 1]]`.

    Attributes:
        values: The labels or codes of all sequences.
        starts: The index in `values` at which each sequence starts, followed by the total length.
        is_nested: Whether the input was a list of sequences, as opposed to a single sequence.
    """

    values: NDArray
    starts: NDArray
    is_nested: bool = True

    def replace_values(self, values: NDArray) -> "PackedSequences":
        """Return sequences with the same boundaries and other `values`."""
        return PackedSequences(values, self.starts, self.is_nested)

    def unpack_results(self, results: NDArray) -> NDArray | list[NDArray]:
        """Split `results`, which has a row for each value, into an array for each sequence if the input was nested."""
        if not self.is_nested:
            return results
        return [results[start:end] for start, end in itertools.pairwise(self.starts.tolist())]

    def find_initial_indices(self) -> NDArray:
        """Return the index of the first value of each non-empty sequence."""
        return self.starts[:-1][np.diff(self.starts) > 0]

    def find_transition_indices(self) -> NDArray:
        """Return the index of each value that has a successor in its sequence."""
        has_successor = np.ones(len(self.values) + 1, bool)  # the extra entry takes the index −1 of starts[0] − 1
        has_successor[self.starts - 1] = False
        return np.flatnonzero(has_successor[:-1])

    def format_location(self, index: int) -> str:
        """Return the position of `values[index]` in its sequence, counting from 1, for a message."""
        sequence_index = np.searchsorted(self.starts, index, side="right") - 1
        location = f"position {index - self.starts[sequence_index] + 1}"
        return f"{location} of sequence {sequence_index + 1}" if self.is_nested else location


def pack_sequences(sequences: Iterable) -> PackedSequences:
    """Pack `sequences`, which is one sequence of labels, a list of sequences, or a table with a sequence per row."""
    if isinstance(sequences, PackedSequences):
        return sequences
    if isinstance(sequences, pd.DataFrame | pd.Series):
        sequences = sequences.to_numpy()
    items = sequences if isinstance(sequences, np.ndarray) else list(sequences)
    if len(items) and isinstance(items[0], _SEQUENCE_TYPES):
        return _pack_nested_sequences(items)
    values = items if isinstance(items, np.ndarray) else np.fromiter(items, object, len(items))
    return PackedSequences(values, np.array([0, len(values)]), is_nested=False)


def _pack_nested_sequences(sequences: NDArray | list) -> PackedSequences:
    if isinstance(sequences, np.ndarray) and sequences.ndim == 2:
        sequence_count, length = sequences.shape
        if length == 1:
            raise InputError(
                f"Each row of a table is read as a sequence, and this table has shape {sequences.shape}. "
                "Pass its column as a one-dimensional array."
            )
        return PackedSequences(sequences.ravel(), np.arange(sequence_count + 1) * length)
    if not all(isinstance(sequence, _SEQUENCE_TYPES) for sequence in sequences):
        raise InputError("Give one sequence of labels or a list of sequences, not a mixture of labels and sequences.")
    starts = np.cumsum([0, *map(len, sequences)])
    dtype_kinds = {
        sequence.dtype.kind if isinstance(sequence, np.ndarray) and sequence.ndim == 1 else None
        for sequence in sequences
    }
    if len(dtype_kinds) == 1 and None not in dtype_kinds:  # otherwise concatenation could convert the labels
        return PackedSequences(np.concatenate(sequences), starts)
    return PackedSequences(np.fromiter(itertools.chain.from_iterable(sequences), object, starts[-1]), starts)
