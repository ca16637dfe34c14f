"""Weighted training rows, in which copies of a row are merged."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from learnscape.analysis.contexts.array_types import BoolArray, FloatArray, IndexArray

__all__ = ["Observations", "hash_rows", "merge_duplicates"]

#: Equal rows are independent observations up to this multiple of the number expected if the target were independent of
#: the inputs.
_MAX_DEPENDENCE_FACTOR = 10
#: A table with fewer distinct rows than this is a look-up table, whose repeats confirm its entries.
_MIN_EVIDENCE_ROWS = 20
_MAX_EXPANDED_ROWS = 100_000


class Observations(NamedTuple):
    """Rows in the user's units. Each is one piece of evidence, whatever its weight.

    Attributes:
        table: The inputs, with shape (column_count, row_count).
        target: The target of each row.
        weights: The positive weight of each row.
    """

    table: FloatArray
    target: FloatArray
    weights: FloatArray

    @property
    def row_count(self) -> int:
        """The number of rows."""
        return len(self.target)

    def select_rows(self, rows: slice | IndexArray | BoolArray) -> "Observations":
        """Return the given `rows`."""
        return Observations(self.table[:, rows], self.target[rows], self.weights[rows])

    def append_rows(self, other: "Observations") -> "Observations":
        """Return these rows, followed by those of `other`."""
        return Observations(*(np.concatenate(arrays, axis=-1) for arrays in zip(self, other, strict=True)))


def hash_rows(table: FloatArray) -> IndexArray:
    """Return a 64-bit hash of each row of `table`, which has shape (column_count, row_count)."""
    return pd.util.hash_pandas_object(pd.DataFrame(table.T + 0.0), index=False).to_numpy()  # −0.0 + 0.0 is 0.0


def merge_duplicates(observations: Observations) -> Observations:
    """Merge the copies of each row into one row with their total weight.

    Where the inputs and the target both have few values, equal rows occur by chance, and are kept apart. The result
    depends only on the distinct rows and their total weights, and not on their order.
    """
    input_hashes = hash_rows(observations.table)
    row_hashes = hash_rows(np.array([input_hashes >> 32, input_hashes % 2**32, observations.target], np.float64))
    _, rows, inverse = np.unique(row_hashes, return_index=True, return_inverse=True)
    totals = np.bincount(inverse, observations.weights).astype(np.float64)

    other_input_weights = _sum_by_key(input_hashes[rows], totals) - totals
    other_target_weights = _sum_by_key(observations.target[rows], totals) - totals
    expected_counts = other_input_weights * other_target_weights / totals.sum()
    max_counts = np.maximum(1 + _MAX_DEPENDENCE_FACTOR * expected_counts, math.ceil(_MIN_EVIDENCE_ROWS / len(rows)))
    # Weights that are not counts of rows may be huge, and each copy takes memory.
    counts = np.minimum(totals, max_counts).clip(1, max(1, _MAX_EXPANDED_ROWS // len(rows))).astype(np.intp)
    return observations.select_rows(rows.repeat(counts))._replace(weights=(totals / counts).repeat(counts))


def _sum_by_key(keys: FloatArray | IndexArray, values: FloatArray) -> FloatArray:
    """Return, for each of `keys`, the sum of the `values` that have that key."""
    codes, _ = pd.factorize(keys)
    return np.bincount(codes, values).astype(np.float64)[codes]
