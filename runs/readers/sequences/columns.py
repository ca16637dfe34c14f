"""Selecting the columns of a table of sequences by name."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import format_list
from learnscape.analysis.markov.labels import format_labels
from learnscape.runs.readers.cell_parsing import normalize_name
from learnscape.runs.readers.columns import ColumnParser
from learnscape.runs.readers.header import MAX_PREAMBLE_ROWS, is_unnamed, split_header
from learnscape.runs.readers.notes import add_reader_note
from learnscape.runs.readers.raw_table import RawTable

__all__ = ["SUBJECT_PATTERN", "NamedColumns", "list_header_keys"]

#: The normalized names of columns that identify whose sequence a row belongs to.
SUBJECT_PATTERN = re.compile(
    r"p?id|(user|person|participant|subject|patient|respondent|individual|customer|session|case|sequence|chain|sentence)(id)?"
)


def list_header_keys(table: RawTable) -> set[str]:
    """Return the normalized cells of the rows in which a header can be."""
    row_indices = range(min(len(table), MAX_PREAMBLE_ROWS + 1))
    return set(map(normalize_name, {cell for row_index in row_indices for cell in table.get_row(row_index)}))


class NamedColumns(NamedTuple):
    """The names of a table's columns, and its rows of data. An unnamed column is called as pandas calls it."""

    names: list[str]
    body: RawTable

    @classmethod
    def from_header(cls, table: RawTable, header_index: int) -> "NamedColumns":
        """Split `table` at the header in row `header_index`."""
        header, body = split_header(table, header_index)
        return cls([name or f"Unnamed: {index}" for index, name in enumerate(header)], body)

    def find_index(self, name: str) -> int | None:
        """Return the index of the column `name`, or None. An exact match takes precedence over a normalized one."""
        indices = [index for index, other in enumerate(self.names) if other == name]
        key = normalize_name(name)
        indices = indices or [index for index, other in enumerate(self.names) if normalize_name(other) == key]
        if len(indices) > 1:
            raise InputError(f'{self.body.name}: {len(indices)} columns are called "{name}". Rename all but one.')
        return indices[0] if indices else None

    def get_index(self, name: str, parameter: str) -> int:
        """Return the index of the column `name`, which `parameter` selected and which must exist."""
        index = self.find_index(name)
        if index is None:
            raise InputError(
                f'{self.body.name} has no column "{name}". Its columns are: {format_list(self.names)}.',
                parameter=parameter,
            )
        return index

    def create_parser(self, column_index: int) -> ColumnParser:
        """Create the parser of one column."""
        return ColumnParser.from_column(self.body, column_index, self.names[column_index])

    def note_unused_columns(self, used_indices: Iterable[int | None], remedy: str = "") -> None:
        """Add a note that names the other columns, except a saved index."""
        used_indices = set(used_indices)
        unused_names: Sequence[str] = [
            name
            for index, name in enumerate(self.names)
            if index not in used_indices and (index or not is_unnamed(name))
        ]
        if unused_names:
            add_reader_note(
                f"{self.body.name}: these columns are not used: {format_labels(unused_names)}.",
                remedy=remedy,
                should_warn=False,
            )
