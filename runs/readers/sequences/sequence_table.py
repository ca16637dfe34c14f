"""Sequences as a table with a row for each step, whatever their layout in the file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.analysis.markov.sequences import PackedSequences
from learnscape.runs.readers.notes import add_reader_note
from learnscape.runs.readers.raw_table import RawTable

__all__ = ["DEFAULT_COLUMN_NAMES", "ColumnNames", "Role", "SequenceTable", "build_rows", "split_at_missing_values"]

#: The function of a column. Each role is also the name of the option that selects the column.
Role: TypeAlias = Literal["sequence", "step", "symbol", "state"]
#: The column for each role: a name, None to search the default names, or "" for no column.
ColumnNames: TypeAlias = Mapping[Role, str | None]

#: The default names for each role, in order of preference.
DEFAULT_COLUMN_NAMES: dict[Role, tuple[str, ...]] = {
    "sequence": ("sequence", "chain", "sentence"),
    "step": ("step", "generation", "position", "time"),
    "symbol": ("symbol", "word", "token", "observation"),
    "state": ("state", "tag"),
}


@dataclass(frozen=True)
class SequenceTable:
    """A table with a row for each step.

    Attributes:
        rows: The complete rows, sorted by sequence and step. The index gives their order in the file.
        column_names: The column of each role that the table has. Several sequence columns are joined by commas.
        starts: The position in `rows` at which each sequence starts, followed by the number of rows.
        incomplete_rows: The rows that were excluded because a required value is missing.
        summary: The numbers of rows and sequences, and how the file groups and orders them.
    """

    rows: pd.DataFrame
    column_names: dict[str, str]
    starts: NDArray
    incomplete_rows: pd.DataFrame
    summary: str = ""

    def get_sequences(self, role: Role) -> PackedSequences:
        """Return the values of the column that has `role`, as sequences."""
        return PackedSequences(self.rows[self.column_names[role]].to_numpy(), self.starts)


def build_rows(columns: Mapping[str, NDArray]) -> pd.DataFrame:
    """Return a table of `columns`, without the time that pandas takes to copy them and convert text to its own type."""
    series = {name: pd.Series(values, dtype=values.dtype, copy=False) for name, values in columns.items()}
    return pd.DataFrame(series, copy=False)


def split_at_missing_values(
    rows: pd.DataFrame,
    continues_sequence: NDArray,
    column_names: dict[str, str],
    required_roles: Sequence[Role],
    body: RawTable,
    body_indices: NDArray,
) -> SequenceTable:
    """Exclude the `rows` that lack a required value. No transition across one was observed, so a sequence ends there.

    Args:
        rows: A row for each step, sorted by sequence and step.
        continues_sequence: Whether each row after the first continues the sequence of the previous row.
        column_names: The column of each role.
        required_roles: The roles that must have a value.
        body: The rows of the file.
        body_indices: The index in `body` of each of `rows`.
    """
    is_complete = np.logical_and.reduce([pd.notna(rows[column_names[role]].to_numpy()) for role in required_roles])
    if not is_complete.any():
        raise InputError(f"{body.name} has no row with a {' and a '.join(required_roles)}.")
    starts_sequence = np.append(True, ~continues_sequence | ~is_complete[:-1])
    starts = np.append(np.flatnonzero(starts_sequence[is_complete]), is_complete.sum())
    if is_complete.all():
        return SequenceTable(rows, column_names, starts, rows.iloc[:0])
    add_reader_note(
        f"{body.format_location(int(body_indices[~is_complete].min()))}: a step with no {' or '.join(required_roles)} "
        f"is excluded, and splits its sequence ({(~is_complete).sum():,} in all).",
        should_warn=False,
    )
    return SequenceTable(rows[is_complete], column_names, starts, rows[~is_complete])
