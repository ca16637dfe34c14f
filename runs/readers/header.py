"""Finding a table's header row, and the rows of data below it."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import format_list
from learnscape.runs.readers.cell_parsing import MISSING_MARKERS, normalize_name
from learnscape.runs.readers.extra_rows import (
    drop_extra_rows,
    find_value_columns,
    is_import_id_row,
    is_rule_row,
    is_unit,
    is_value,
    note_skipped_rows,
)
from learnscape.runs.readers.raw_table import RawTable

__all__ = [
    "MAX_PREAMBLE_ROWS",
    "MissingColumnError",
    "are_row_numbers",
    "drop_row_numbers",
    "find_header",
    "is_unnamed",
    "split_header",
]

#: The number of non-blank rows that may precede the header.
MAX_PREAMBLE_ROWS = 50
MAX_COLUMN_COUNT = 20_000
_UNNAMED_PATTERN = re.compile(r"|Unnamed: \d+(\.\d+)?|\.\.\.\d+")
#: A year or a colon, which column names rarely contain.
_TITLE_PATTERN = re.compile(r"\b(19|20)\d\d\b|:")


class MissingColumnError(InputError):
    """A table lacks the required column `column_name`."""

    column_name: str

    @classmethod
    def from_header(cls, table: RawTable, header_index: int, column_name: str) -> "MissingColumnError":
        """Create an error that lists the columns in row `header_index` of `table`."""
        available_names = format_list(filter(None, table.get_row(header_index)))
        error = cls(f'{table.name} has no column "{column_name}". Its columns are: {available_names}.')
        error.column_name = column_name
        return error


def is_unnamed(column_name: str) -> bool:
    """Return whether `column_name` is empty, or is what pandas or R substitutes for an empty name."""
    return bool(_UNNAMED_PATTERN.fullmatch(column_name))


def are_row_numbers(cells: NDArray) -> bool:
    """Return whether `cells` are consecutive integers from 0 or 1."""
    return cells[0] in ("0", "1") and all(cell == str(number) for number, cell in enumerate(cells, int(cells[0])))


def find_header(table: RawTable, required_names: Sequence[str], requested_names: Sequence[str]) -> int:
    """Return the index of the row with the most `requested_names`, which must have all `required_names`."""
    row_count = 1 if table.is_verbatim else min(len(table), MAX_PREAMBLE_ROWS + 1)
    rows = [table.get_row(row_index) for row_index in range(row_count)]
    if not requested_names:
        return _find_header_by_content(table, rows)
    row_keys = [set(map(normalize_name, _remove_comment_mark(row, table))) for row in rows]
    requested_keys = list(map(normalize_name, requested_names))
    match_counts = [sum(key in keys for key in requested_keys) for keys in row_keys]
    if any(match_counts):  # in a tie, a row of one cell is a title
        header_index = max(range(len(rows)), key=lambda index: (match_counts[index], len(rows[index]) > 1))
    else:
        header_index = _find_header_by_content(table, rows)
    for name in required_names:
        if normalize_name(name) not in row_keys[header_index]:
            raise MissingColumnError.from_header(table, header_index, name)
    return header_index


def _find_header_by_content(table: RawTable, rows: Sequence[list[str]]) -> int:
    """Return the index of the last complete row of text above the first row with a value, and above any units."""
    for index, row in enumerate(rows):
        if is_import_id_row(row):
            return max(index - 2, 0)
    modal_length = np.bincount(table.row_lengths).argmax()
    full_indices = [index for index, row in enumerate(rows) if len(row) >= modal_length] or [0]
    value_columns = find_value_columns(table[len(rows) // 2 : len(rows)])
    # A title may contain a year, but then the next row has no value.
    value_indices = [index for index in full_indices if _has_values(rows[index], value_columns)]
    if value_indices[:1] == full_indices[:1] and full_indices[1:2] != value_indices[1:2]:
        del value_indices[0]
    if not value_indices:
        return full_indices[0]
    text_indices = [
        index
        for index in full_indices
        if index < value_indices[0]
        and len(rows[index]) > value_columns[-1]
        and MISSING_MARKERS.isdisjoint(cell.lower() for cell in rows[index][1:])
        and not is_rule_row(rows[index])
    ]
    while len(text_indices) > 1 and _has_units_of(rows[text_indices[-1]], rows[text_indices[-2]]):
        text_indices.pop()
    return text_indices[-1] if text_indices else full_indices[0]


def _has_values(row: list[str], column_indices: Sequence[int]) -> bool:
    return any(is_value(row[index]) for index in column_indices if index < len(row))


def _has_units_of(row: list[str], row_above: list[str]) -> bool:
    """Return whether most of `row` is units, and `row_above` is not a title."""
    is_title = len(row_above) != len(row) or any(map(_TITLE_PATTERN.search, row_above))
    return sum(map(is_unit, row)) > sum(map(bool, row)) / 2 and not is_title


def _remove_comment_mark(row: list[str], table: RawTable) -> list[str]:
    """Return a header without the cell "#" that `numpy.savetxt` writes before names between spaces."""
    has_mark = table.separator == " " and row[0] == "#" and len(row) == np.bincount(table.row_lengths).argmax() + 1
    return row[1:] if has_mark else row


def split_header(table: RawTable, header_index: int) -> tuple[list[str], RawTable]:
    """Return the header in row `header_index`, and the rows of data below it. Any other row causes a note."""
    header = _remove_comment_mark(table.get_row(header_index), table)
    body = table[header_index + 1 :]
    if len(header) > MAX_COLUMN_COUNT:
        raise InputError(f"{table.name} has {len(header):,} columns, and the limit is {MAX_COLUMN_COUNT:,}.")
    note_skipped_rows(table[:header_index], "text above the header")
    body = drop_extra_rows(body, header)
    if not len(body):
        raise InputError(f"{table.name} has no rows below its header.")
    has_one_extra_cell = (body.row_lengths == len(header) + 1).all()
    if table.separator != "," and has_one_extra_cell and len(set(body.get_column(0))) == len(body):
        return ["", *header], body  # R's write.table writes no header cell above the row names
    is_too_long = body.row_lengths > len(header)
    if is_too_long.any():
        row_index = int(is_too_long.argmax())
        raise InputError(
            f"{body.format_location(row_index)} has {body.row_lengths[row_index]} cells, and the header has "
            f"{len(header)}.",
            remedy="Name every column, put quotation marks around a cell that contains the separator, or set "
            "{separator}.",
        )
    return header, body


def drop_row_numbers(table: RawTable) -> RawTable | None:
    """Return `table` without the column of row numbers that pandas and R write, or None if it has none."""
    for header_index in range(min(len(table) - 2, MAX_PREAMBLE_ROWS + 1)):
        body = table[header_index + 1 :]
        # pandas writes an empty header cell above the row numbers, and R's write.table writes none.
        placeholder_count = 1 if is_unnamed(table.get_row(header_index)[0]) else 0
        name_count = table.row_lengths[header_index] - placeholder_count
        if name_count + 1 == body.row_lengths.max() and are_row_numbers(body.get_column(0)):
            return table[header_index:].drop_leading_columns(np.append(placeholder_count, np.ones(len(body), int)))
    return None
