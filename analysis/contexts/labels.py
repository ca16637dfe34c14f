"""Labels that a model has not seen: other spellings of its labels, and new ones.

Each function takes the user's `frame` and the `table` that encodes it, in which such a label is `UNSEEN_LABEL`.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from learnscape.agents._base.validation import format_list, normalize_choice
from learnscape.agents.formulas.columns import convert_to_labels
from learnscape.analysis.contexts.array_types import FloatArray, IndexArray
from learnscape.analysis.contexts.schema import UNSEEN_LABEL, Schema

__all__ = ["add_new_labels", "describe_new_labels", "match_spellings"]

#: Unicode's categories of superscripts and subscripts, which distinguish labels such as kʷa and kwa, or 10² and 102.
_SIGNIFICANT_CHARACTER_CATEGORIES = ("Lm", "No")
_MAX_QUOTED_LABELS = 5


def match_spellings(schema: Schema, frame: pd.DataFrame, table: FloatArray) -> list[str]:
    """Give each unseen label that is another spelling of exactly one known label the index of that label, in `table`.

    Returns:
        A sentence for each column in which a label was matched.
    """
    notes = []
    for column_index, row_indices, cells in _iter_unseen_cells(schema, frame, table):
        column = schema.columns[column_index]
        has_lost_zeros = frame[column.name].dtype.kind in "iuf"  # as when pandas.read_csv turns 0011 into 11
        known_keys = [_compute_spelling_key(label, ignore_zeros=has_lost_zeros) for label in column.labels]
        key_counts = Counter(known_keys)
        indices_by_key = {key: index for index, key in enumerate(known_keys) if key_counts[key] == 1}
        label_indices = {
            cell: indices_by_key.get(_compute_spelling_key(cell, ignore_zeros=has_lost_zeros), UNSEEN_LABEL)
            for cell in cells.unique()
        }
        table[column_index, row_indices] = cells.map(label_indices)
        matches = [
            f'"{cell}" as "{column.labels[index]}"' for cell, index in label_indices.items() if index != UNSEEN_LABEL
        ]
        if matches:
            row_count = (table[column_index, row_indices] != UNSEEN_LABEL).sum()
            notes.append(
                f'Column "{column.name}": read {format_list(matches, _MAX_QUOTED_LABELS)}, '
                f"in {row_count:,} of {len(frame):,} rows."
            )
    return notes


def describe_new_labels(schema: Schema, frame: pd.DataFrame, table: FloatArray) -> list[str]:
    """Return a sentence for each column with unseen labels, which counts their rows and states how they are treated."""
    return [
        f'Column "{schema.columns[column_index].name}" has a label that the model has not seen in {len(cells):,} of '
        f"{len(frame):,} rows: {_quote_labels(cells.unique())}. "
        "Each such row gets the mean of its predictions under all known labels."
        for column_index, _, cells in _iter_unseen_cells(schema, frame, table)
    ]


def add_new_labels(schema: Schema, frame: pd.DataFrame, table: FloatArray) -> Schema:
    """Return a copy of `schema` with the unseen labels appended, and write their indices to `table`."""
    columns = list(schema.columns)
    for column_index, row_indices, cells in _iter_unseen_cells(schema, frame, table):
        column = columns[column_index]
        codes, new_labels = pd.factorize(cells)
        table[column_index, row_indices] = len(column.labels) + codes
        columns[column_index] = replace(column, labels=(*column.labels, *new_labels))
    return replace(schema, columns=tuple(columns))


def _iter_unseen_cells(
    schema: Schema, frame: pd.DataFrame, table: FloatArray
) -> Iterator[tuple[int, IndexArray, pd.Series]]:
    """Yield the index of each column that has unseen labels, the indices of those rows, and their labels."""
    for column_index, column in enumerate(schema.columns):
        if column.column_type == "category":
            row_indices = np.flatnonzero(table[column_index] == UNSEEN_LABEL)
            if len(row_indices):
                yield column_index, row_indices, pd.Series(convert_to_labels(frame[column.name].iloc[row_indices]))


def _compute_spelling_key(label: str, *, ignore_zeros: bool) -> str:
    """Remove differences in letter case, outer spaces, Unicode form, a final period, and the ".0" of an integer."""
    characters = (
        character
        if unicodedata.category(character) in _SIGNIFICANT_CHARACTER_CATEGORIES
        else unicodedata.normalize("NFKD", character)
        for character in label
    )
    key = re.sub(r"^(-?\d+)\.0$", r"\1", normalize_choice("".join(characters)).removesuffix("."))
    return re.sub(r"^0+(?=\d+$)", "", key) if ignore_zeros else key


def _quote_labels(labels: Iterable[str]) -> str:
    return format_list((f'"{label}"' if label else "a missing value" for label in labels), _MAX_QUOTED_LABELS)
