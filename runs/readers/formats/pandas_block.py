"""A block of regular lines, which pandas' C parser reads without creating a string for each number."""

import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property, reduce
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.runs.readers.cell_parsing import MISSING_MARKERS
from learnscape.runs.readers.formats.blocks import MAX_CELL_COUNT, clean_cells, take_rows

__all__ = ["BlockLayout", "IrregularBlockError", "PandasBlock"]

#: Floats represent every integer below this.
MAX_EXACT_INTEGER = 2**53
#: Before pandas 3.1, the default converter can be wrong in the last bit.
_PRECISION_OPTIONS: dict[str, Any] = (
    {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}
)
#: What `str.strip` removes, except line breaks.
_ASCII_SPACES = b" \t\v\f\x1c\x1d\x1e\x1f"
_PLAIN_NUMBER_PATTERNS = {mark: re.compile(rf"[+-]?(?!0\d)\d+(?:[{mark}]\d+)?(?:[eE][+-]?\d+)?") for mark in ".,"}


class IrregularBlockError(Exception):
    """The lines of a block are not one row each, or some row is longer than the first."""


class BlockLayout(NamedTuple):
    """What pandas is told about the lines of a file.

    Attributes:
        separator: The cell separator.
        decimal_mark: The decimal mark.
        width: The number of columns that have content.
        missing_markers: By index, the columns of plain numbers, each with its one spelling of a missing value.
    """

    separator: str
    decimal_mark: str
    width: int
    missing_markers: dict[int, str]

    @classmethod
    def from_sample(cls, rows: Sequence[list[str]], separator: str, decimal_mark: str | None) -> Self:
        """Infer the layout from `rows` of data. By default the decimal mark is the one that more columns accept."""
        width = max(map(len, rows), default=0)
        markers_by_mark: dict[str, dict[int, str]] = {".": {}, ",": {}}
        for column_index in range(width):
            counts = Counter(row[column_index] if column_index < len(row) else "" for row in rows)
            markers = [cell for cell, _ in counts.most_common() if cell.lower() in MISSING_MARKERS]
            cells = counts.keys() - markers
            for mark, pattern in _PLAIN_NUMBER_PATTERNS.items():
                if cells and all(map(pattern.fullmatch, cells)):
                    markers_by_mark[mark][column_index] = markers[0] if markers else ""
        if not decimal_mark:
            comma_excess = len(markers_by_mark[","]) - len(markers_by_mark["."])
            decimal_mark = "," if comma_excess > 0 or (comma_excess == 0 and separator == ";") else "."
        return cls(separator, decimal_mark, width, markers_by_mark[decimal_mark])


class PandasBlock:
    """A `RowBlock` of lines that are one row each. Numeric columns are read again if their text is requested.

    Args:
        content: Whole lines in UTF-8.
        first_line_number: The line of the file on which `content` begins.
        layout: The separator and the numeric columns.

    Raises:
        IrregularBlockError: pandas cannot read the lines as they are.
    """

    def __init__(self, content: memoryview, first_line_number: int, layout: BlockLayout) -> None:
        self._content = content
        self._layout = layout
        lines = bytes(content)
        self._has_apostrophes = b"'" in lines
        self._is_clean = lines.isascii() and not self._has_apostrophes and not _has_padding(lines, layout.separator)
        frame = self._parse_lines(lines, layout.missing_markers)
        line_count = int(np.count_nonzero(_flag_bytes(lines, b"\n")))
        if len(frame) != line_count or frame.shape[1] < layout.width:
            raise IrregularBlockError
        self._width = frame.shape[1]
        text_indices = [index for index in range(self._width) if index not in layout.missing_markers]
        self._text_columns = {index: frame[index].to_numpy() for index in text_indices}
        self.parsed_numbers = self._select_exact_numbers(frame, lines)
        self.integer_column_indices = {
            index for index, dtype in enumerate(frame.dtypes) if dtype.kind == "i" and index in self.parsed_numbers
        }
        self.line_numbers = np.arange(first_line_number, first_line_number + line_count, dtype=np.int32)
        self.row_lengths = self._measure_rows()
        all_rows = np.arange(line_count)
        filled_indices = (index for index in range(self._width) if self._flag_filled(index, all_rows).any())
        self.empty_column_count = next(filled_indices, MAX_CELL_COUNT)

    def get_row(self, row_index: int) -> list[str]:
        """Return the cells of one row."""
        cells = [column[row_index] for column in self._all_text_columns[: self.row_lengths[row_index]]]
        return clean_cells(cells, has_apostrophes=self._has_apostrophes).tolist()

    def get_cells(self, column_index: int, row_indices: NDArray) -> NDArray:
        """Return the cells of one column, or "" where a row is too short."""
        if column_index >= self._width:
            return np.full(len(row_indices), "", object)
        column = self._text_columns.get(column_index)
        if column is None:
            column = self._all_text_columns[column_index]
        cells = take_rows(column, row_indices)
        return cells if self._is_clean else clean_cells(cells.tolist(), has_apostrophes=self._has_apostrophes)

    @cached_property
    def _all_text_columns(self) -> list[NDArray]:
        return list(self._parse_lines(bytes(self._content), {}).to_numpy().T)

    def _parse_lines(self, lines: bytes, missing_markers: dict[int, str]) -> pd.DataFrame:
        """Infer the types of the columns in `missing_markers`, and read the others as strings."""
        max_width = lines.count(self._layout.separator.encode(), 0, lines.find(b"\n")) + 1
        try:
            return pd.read_csv(
                io.BytesIO(lines),
                engine="c",
                sep=self._layout.separator,
                decimal=self._layout.decimal_mark,
                header=None,
                dtype={index: object for index in range(max_width) if index not in missing_markers},
                keep_default_na=False,
                na_values={index: [marker] for index, marker in missing_markers.items()},
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,  # otherwise a long row at the start of a chunk loses its extra cells
                **_PRECISION_OPTIONS,
            )
        except (pd.errors.ParserError, pd.errors.EmptyDataError, OverflowError):
            raise IrregularBlockError from None

    def _select_exact_numbers(self, frame: pd.DataFrame, lines: bytes) -> dict[int, NDArray]:
        """Return the numeric columns from whose values the meaning of every cell can be recovered."""
        numbers = {}
        integer_indices = []
        for index in self._layout.missing_markers:
            values = frame[index].to_numpy()
            if values.dtype.kind not in "if":
                continue
            values = values.astype(float, copy=False)
            if (np.abs(values) >= MAX_EXACT_INTEGER).any():  # which includes inf
                continue
            numbers[index] = values
            if not (values > np.floor(values)).any():
                integer_indices.append(index)
        if integer_indices and _has_leading_zeros(lines, self._layout.separator):
            for index in integer_indices:
                del numbers[index]
        return numbers

    def _measure_rows(self) -> NDArray:
        row_lengths = np.zeros(len(self.line_numbers), np.int32)
        unmeasured_rows = np.arange(len(row_lengths))
        for column_index in reversed(range(self._width)):
            is_filled = self._flag_filled(column_index, unmeasured_rows)
            row_lengths[unmeasured_rows[is_filled]] = column_index + 1
            unmeasured_rows = unmeasured_rows[~is_filled]
            if not len(unmeasured_rows):
                break
        return row_lengths

    def _flag_filled(self, column_index: int, row_indices: NDArray) -> NDArray:
        if column_index not in self.parsed_numbers:
            return self.get_cells(column_index, row_indices).astype(bool)
        if self._layout.missing_markers[column_index]:  # then an empty cell is not parsed
            return np.ones(len(row_indices), bool)
        return ~np.isnan(take_rows(self.parsed_numbers[column_index], row_indices))


# The tests below are on the bytes of whole lines, which is many times faster than on their cells. A separator inside
# quotation marks counts as the edge of a cell, so a test can be true in error, but never false in error.


def _has_padding(lines: bytes, separator: str) -> bool:
    """Return whether some cell of `lines` starts or ends with ASCII whitespace."""
    spaces = [space for space in _ASCII_SPACES if space != ord(separator) and space in lines]
    if not spaces:
        return False
    is_space = _flag_bytes(lines, spaces)
    is_edge = _flag_bytes(lines, (separator + '\r\n"').encode())
    return bool(is_space[0] or (is_space[:-1] & is_edge[1:]).any() or (is_edge[:-1] & is_space[1:]).any())


def _flag_bytes(lines: bytes, values: Iterable[int]) -> NDArray:
    characters = np.frombuffer(lines, np.uint8)
    return reduce(np.logical_or, (characters == value for value in values))


def _has_leading_zeros(lines: bytes, separator: str) -> bool:
    """Return whether some cell of `lines` is a code such as 0011."""
    characters = np.frombuffer(lines, np.uint8)
    is_edge = characters <= ord('"')  # whitespace or a quotation mark
    is_edge |= characters == ord(separator)
    is_start = characters == ord("0")
    is_start[1:] &= is_edge[:-1]
    positions = np.flatnonzero(is_start) + 1
    while len(positions):
        positions = positions[(characters[positions] >= ord("0")) & (characters[positions] <= ord("9"))] + 1
        if is_edge[positions].any():
            return True
    return False
