"""The storage of a file's cells, as consecutive blocks of rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from learnscape.runs.readers.escaping import unescape_text

__all__ = [
    "MAX_CELL_COUNT",
    "CellGrid",
    "LiteralCell",
    "NumberCell",
    "ParsedNumbers",
    "RowBlock",
    "StringBlock",
    "clean_cell",
    "clean_cells",
    "take_rows",
]

MAX_CELL_COUNT = 50_000_000


class NumberCell(str):
    """The `repr` of a workbook's numeric cell. Its point is a decimal point, whatever the other cells suggest."""

    __slots__ = ()


class LiteralCell(str):
    """Text that was escaped with an apostrophe. It is never a missing value, and its column is text."""

    __slots__ = ()


class RowBlock(Protocol):
    """Consecutive rows of a file.

    Attributes:
        row_lengths: The number of cells in each row, up to its last non-empty one. It is 0 for a blank row.
        line_numbers: The line of the file on which each row begins, counting from 1.
        empty_column_count: The number of leading columns that are empty in every row.
        parsed_numbers: By column index, the values of the columns that are already parsed.
        integer_column_indices: Those of the parsed columns whose cells are all written as integers.
    """

    row_lengths: NDArray
    line_numbers: NDArray
    empty_column_count: int
    parsed_numbers: dict[int, NDArray]
    integer_column_indices: set[int]

    def get_row(self, row_index: int) -> list[str]:
        """Return the cells of one row."""

    def get_cells(self, column_index: int, row_indices: NDArray) -> NDArray:
        """Return the cells of one column, or "" where a row is too short."""


def clean_cells(cells: Sequence[str] | NDArray, *, has_apostrophes: bool) -> NDArray:
    """Apply `clean_cell` to `cells`, which is faster if none has an apostrophe."""
    cleaned_cells = np.fromiter(map(str.strip, cells), object, len(cells))
    if has_apostrophes:
        for index in np.flatnonzero(cleaned_cells.astype("U1") == "'").tolist():
            cleaned_cells[index] = clean_cell(cells[index])
    return cleaned_cells


def clean_cell(cell: str) -> str:
    """Return the literal text of `cell` if it is escaped, and otherwise `cell` without surrounding whitespace."""
    if cell.startswith("'") and (text := unescape_text(cell)) != cell:
        return LiteralCell(text)
    return cell.strip()


def take_rows(column: NDArray, row_indices: NDArray) -> NDArray:
    """Return `column` at the ascending, distinct `row_indices`, without a copy if they are all of its rows."""
    return column if len(row_indices) == len(column) else column.take(row_indices)


class StringBlock:
    """A `RowBlock` that holds a string for each cell, in rows of any lengths.

    Args:
        cells: The cleaned cells of all rows, concatenated.
        cell_counts: The number of `cells` in each row, including empty ones.
        line_numbers: The line on which each row begins.
    """

    def __init__(self, cells: NDArray, cell_counts: NDArray, line_numbers: NDArray) -> None:
        row_ends = np.cumsum(cell_counts)
        self._cells = cells
        self._row_starts = row_ends - cell_counts
        filled_indices = np.flatnonzero(cells != "")
        # The positions in `filled_indices` of each row's first and last non-empty cell.
        first_filled = np.searchsorted(filled_indices, self._row_starts)
        last_filled = np.searchsorted(filled_indices, row_ends) - 1
        has_content = first_filled <= last_filled
        filled_starts = self._row_starts[has_content]
        self.row_lengths = np.zeros(len(cell_counts), np.int32)
        self.row_lengths[has_content] = filled_indices[last_filled[has_content]] + 1 - filled_starts
        self.line_numbers = line_numbers.astype(np.int32)
        empty_counts = filled_indices[first_filled[has_content]] - filled_starts
        self.empty_column_count = int(empty_counts.min(initial=MAX_CELL_COUNT))
        self.parsed_numbers: dict[int, NDArray] = {}
        self.integer_column_indices: set[int] = set()

    def get_row(self, row_index: int) -> list[str]:
        """Return the cells of one row."""
        start = self._row_starts[row_index]
        return self._cells[start : start + self.row_lengths[row_index]].tolist()

    def get_cells(self, column_index: int, row_indices: NDArray) -> NDArray:
        """Return the cells of one column, or "" where a row is too short."""
        cells = self._cells.take(self._row_starts[row_indices] + column_index, mode="clip")
        return np.where(column_index < self.row_lengths[row_indices], cells, "")


class ParsedNumbers(NamedTuple):
    """The part of a column that pandas parsed as numbers.

    Attributes:
        values: A float for each row. It is NaN for a missing value, and for a row that was not parsed.
        unparsed_indices: The rows that were not parsed.
        are_integers: Whether every parsed cell is written as an integer, unlike 2.0 or 2E3.
    """

    values: NDArray
    unparsed_indices: NDArray
    are_integers: bool


class CellGrid:
    """All rows of a file, blank ones included.

    Args:
        blocks: The rows, in the order of the file.
        decimal_mark: The mark with which the `parsed_numbers` of the blocks were parsed.
    """

    def __init__(self, blocks: Sequence[RowBlock], decimal_mark: str = ".") -> None:
        self.blocks = blocks
        self.decimal_mark = decimal_mark
        self._block_starts = np.cumsum([0, *(len(block.row_lengths) for block in blocks)], dtype=np.int32)

    def get_row(self, row_index: int) -> list[str]:
        """Return the cells of one row."""
        block_index = int(self._block_starts.searchsorted(row_index, side="right")) - 1
        return self.blocks[block_index].get_row(row_index - self._block_starts[block_index])

    def get_cells(self, column_index: int, row_indices: NDArray) -> NDArray:
        """Return the cells of one column in the ascending `row_indices`."""
        parts = [block.get_cells(column_index, indices) for block, _, indices in self._split_rows(row_indices)]
        return np.concatenate(parts) if parts else np.empty(0, object)

    def get_parsed_numbers(self, column_index: int, row_indices: NDArray) -> ParsedNumbers | None:
        """Return the numbers of one column in the ascending `row_indices`, or None if none is parsed."""
        if not len(row_indices) or not any(column_index in block.parsed_numbers for block in self.blocks):
            return None
        values = np.full(len(row_indices), np.nan)
        is_unparsed = np.ones(len(row_indices), bool)
        are_integers = True
        for block, positions, indices in self._split_rows(row_indices):
            if column_index in block.parsed_numbers:
                values[positions] = take_rows(block.parsed_numbers[column_index], indices)
                is_unparsed[positions] = False
                are_integers &= column_index in block.integer_column_indices
        return ParsedNumbers(values, np.flatnonzero(is_unparsed), are_integers)

    def flag_text_rows(self, row_indices: NDArray) -> NDArray:
        """Return whether each of the ascending `row_indices` is in a block that has no parsed numbers."""
        is_text = np.zeros(len(row_indices), bool)
        for block, positions, _ in self._split_rows(row_indices):
            is_text[positions] = not block.parsed_numbers
        return is_text

    def _split_rows(self, row_indices: NDArray) -> Iterator[tuple[RowBlock, slice, NDArray]]:
        """Yield each block that has some of `row_indices`, their positions, and their indices within the block."""
        bounds = row_indices.searchsorted(self._block_starts).tolist()
        for block_index, block in enumerate(self.blocks):
            positions = slice(bounds[block_index], bounds[block_index + 1])
            if positions.start < positions.stop:
                yield block, positions, row_indices[positions] - self._block_starts[block_index]
