"""Parsing of a column as numbers, dates, durations or labels. An ambiguous column is refused."""

import contextlib
import re
from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.runs.readers.cell_parsing import (
    ERROR_VALUE_PATTERN,
    FRACTION_PATTERN,
    MISSING_MARKERS,
    is_number,
    parse_number,
)
from learnscape.runs.readers.dates import parse_date_column
from learnscape.runs.readers.formats.pandas_block import MAX_EXACT_INTEGER
from learnscape.runs.readers.notes import add_reader_note
from learnscape.runs.readers.raw_table import RawTable
from learnscape.runs.readers.values.cells import Cells, list_missing_markers
from learnscape.runs.readers.values.durations import parse_duration_column
from learnscape.runs.readers.values.labels import merge_spellings, normalize_states
from learnscape.runs.readers.values.numbers import (
    QUANTITY_PATTERN,
    Numbers,
    are_lists,
    parse_distinct_numbers,
    strip_common_unit,
)
from learnscape.runs.readers.values.sentinels import find_sentinels

__all__ = ["MISSING_MARKERS", "ColumnParser", "NonNumericCellError"]

_CODE_PATTERN = re.compile(r"^0\d+$", re.MULTILINE)


class NonNumericCellError(InputError):
    """A column whose cells are mostly numbers has a cell that is not a number."""


class ColumnParser:
    """Parses cells that have one type, such as those of a column.

    Args:
        table: The table that the cells come from.
        cells: The strings to parse, or the index of a column of `table`. The strings of a column are created only if
            they are needed.
        format_location: Maps the index of a cell to its location in the file, for a message.
    """

    def __init__(self, table: RawTable, cells: NDArray | int, format_location: Callable[[int], str]) -> None:
        self.table = table
        self.format_location = format_location
        self._source = cells

    @classmethod
    def from_column(cls, table: RawTable, column_index: int, name: str) -> "ColumnParser":
        """Create a parser for one column of `table`, which messages call `name`."""
        return cls(table, int(column_index), lambda row_index: f'{table.format_location(row_index)}, column "{name}"')

    @property
    def cells(self) -> NDArray:
        """A string for each cell. One that the user's option `missing` lists is empty."""
        return self._cells.strings

    def parse_text(self, *, allow_missing: bool = True) -> NDArray:
        """Return the cells unchanged, with NaN for an empty cell."""
        return self._expand_text(self._cells.distinct, allow_missing=allow_missing)

    def parse_labels(self, *, allow_missing: bool = True) -> NDArray:
        """Return the cells as text, with each label in its most frequent spelling. A change causes a note."""
        return self._expand_text(merge_spellings(self._cells), allow_missing=allow_missing)

    def normalize_state_labels(self) -> "ColumnParser":
        """Return a parser in which R's NA and JavaScript's null are empty cells, and pandas' 3.0 is 3."""
        cells = normalize_states(self._cells)
        return self if cells is self._cells else ColumnParser(self.table, cells.strings, self.format_location)

    def has_numbers(self) -> bool:
        """Return whether any cell is a number."""
        return self._complete_parsed_numbers() is not None or any(map(is_number, self._cells.distinct))

    def parse_numbers(self, *, allow_missing: bool = True) -> NDArray:
        """Return the cells as floats, with NaN for a missing value. A fraction such as 1/3 is a number too."""
        values = self._complete_parsed_numbers()
        if values is None or (not allow_missing and np.isnan(values).any()):
            cells = self._cells
            if cells.is_frequent_in_sample(QUANTITY_PATTERN.fullmatch):
                cells = strip_common_unit(cells) or cells
            values = _expand_numbers(cells, parse_distinct_numbers(cells), allow_missing=allow_missing)
        return self._remove_sentinels(values, allow_missing=allow_missing)

    def infer_values(self) -> NDArray:
        """Return numbers, dates or durations if nearly all cells have that type, and otherwise text."""
        values = self._complete_parsed_numbers()
        if values is not None:
            return self._remove_sentinels(values, allow_missing=True)
        cells = self._cells
        for parse_column in (self._infer_numbers, parse_date_column, self._infer_quantities, parse_duration_column):
            values = parse_column(cells)
            if values is not None:
                return values
        return self.parse_labels() if cells.are_repeated else self.parse_text()

    @cached_property
    def _cells(self) -> Cells:
        strings = self.table.get_column(self._source) if isinstance(self._source, int) else self._source
        return _build_cells(self.table, strings, self.format_location)

    def _expand_text(self, distinct: NDArray, *, allow_missing: bool) -> NDArray:
        """Return the counterpart in `distinct` of each cell, with NaN for an empty one."""
        is_empty = distinct == ""
        if not allow_missing and is_empty.any():
            location = self.format_location(int(is_empty[self._cells.codes].argmax()))
            raise InputError(f"{location} is empty. Fill it in, or remove the row.")
        if self._cells.has_literal_text:
            distinct = np.array(list(map(str, distinct)), object)
        return np.where(is_empty, np.nan, distinct)[self._cells.codes]

    def _complete_parsed_numbers(self) -> NDArray | None:
        """Return the numbers that pandas parsed and those of the other rows, or None unless they are all alike."""
        parsed_numbers = self.table.get_parsed_numbers(self._source) if isinstance(self._source, int) else None
        if parsed_numbers is None:
            return None
        assert isinstance(self._source, int)
        values, row_indices = parsed_numbers.values, parsed_numbers.unparsed_indices
        strings = self.table[row_indices].get_column(self._source)
        cells = _build_cells(self.table, strings, lambda index: self.format_location(row_indices[index]))
        with contextlib.suppress(InputError):  # the parsed rows may determine an ambiguous decimal mark
            numbers = parse_distinct_numbers(cells)
            is_alike = numbers.decimal_mark in (None, self.table.grid.decimal_mark)
            if is_alike and not _are_codes(cells, numbers) and not _are_inexact(numbers) and not cells.has_literal_text:
                values[row_indices] = _expand_numbers(cells, numbers, allow_missing=True)
                return values
        return None

    def _infer_numbers(self, cells: Cells) -> NDArray | None:
        """Return floats, text for codes, or None if the cells are not numbers."""
        if len(cells.sample) and not cells.is_frequent_in_sample(_is_numeric_cell):
            return None
        if cells.has_literal_text or are_lists(cells):
            return self.parse_text()
        numbers = parse_distinct_numbers(cells)
        is_numeric = ~np.isnan(numbers.values)
        if is_numeric.any():  # an error value counts as numeric, so that it is refused
            is_numeric[~is_numeric] = [
                bool(ERROR_VALUE_PATTERN.fullmatch(cell)) for cell in cells.distinct[~is_numeric]
            ]
        if not cells.is_majority(is_numeric):
            return None
        if _are_codes(cells, numbers):
            return self.parse_text()
        if _are_inexact(numbers) and all(re.fullmatch(r"-?\d+", cell) for cell in cells.distinct):
            try:
                return np.array(list(map(int, cells.distinct)), np.int64)[cells.codes]
            except OverflowError:
                return self.parse_text()
        try:
            return self._remove_sentinels(_expand_numbers(cells, numbers, allow_missing=True), allow_missing=True)
        except InputError as error:
            raise NonNumericCellError(error.message, remedy=error.remedy) from None

    def _infer_quantities(self, cells: Cells) -> NDArray | None:
        """Return the numbers in cells such as 3.96 kg. Repeated doses such as 5 mg, and ids such as 12a, are labels."""
        if self.table.is_verbatim or not cells.is_frequent_in_sample(_is_measurement):
            return None
        stripped_cells = None if cells.are_repeated else strip_common_unit(cells)
        return None if stripped_cells is None else self._infer_numbers(stripped_cells)

    def _remove_sentinels(self, values: NDArray, *, allow_missing: bool) -> NDArray:
        """Replace the user's numeric markers of a missing value, or else the detected ones, with NaN."""
        is_detected = "missing" not in self.table.file_format
        if is_detected:
            sentinels = find_sentinels(values)
        else:
            sentinels = [parse_number(marker, ".") for marker in list_missing_markers(self.table)]
        for sentinel in sentinels:
            is_sentinel = values == sentinel
            if not is_sentinel.any():
                continue
            description = f"{self.format_location(int(is_sentinel.argmax()))}: {sentinel:.12g}"
            remedy = 'If it is a measurement, set {missing} to "".'
            if not allow_missing:
                raise InputError(f"{description} marks a missing value. Fill it in, or remove the row.", remedy=remedy)
            if is_detected:
                counts = f"{is_sentinel.sum():,} of {len(values):,} rows"
                add_reader_note(f"{description} was read as a missing value, in {counts}.", remedy=remedy)
            values[is_sentinel] = np.nan
        return values


def _build_cells(table: RawTable, strings: NDArray, format_location: Callable[[int], str]) -> Cells:
    if markers := list_missing_markers(table):
        strings = np.where(pd.Series(strings, dtype=object).isin(markers), "", strings)
    return Cells(table, strings, format_location)


def _expand_numbers(cells: Cells, numbers: Numbers, *, allow_missing: bool) -> NDArray:
    """Return the value of each cell, and raise `InputError` for one that has none."""
    values = numbers.values.copy()
    for index in np.flatnonzero(np.isnan(values)):
        if fraction := FRACTION_PATTERN.fullmatch(cells.distinct[index]):
            values[index] = float(fraction[1]) / float(fraction[2])
    is_invalid = np.isnan(values) & ~cells.is_missing
    if allow_missing:
        remedy = "For a missing value, leave the cell empty, or set {missing}."
        cells.reject_cells(is_invalid, "is not a number", remedy=remedy)
    else:
        cells.reject_cells(is_invalid, "is not a number")
        cells.reject_cells(cells.is_missing, "is not a number. Fill it in (0 for none), or remove the row")
    return values[cells.codes]


def _is_numeric_cell(cell: str) -> bool:
    return is_number(cell) or bool(ERROR_VALUE_PATTERN.fullmatch(cell))


def _is_measurement(cell: str) -> bool:
    return bool(QUANTITY_PATTERN.fullmatch(cell) and re.search(r"[\s.,]", cell))


def _are_codes(cells: Cells, numbers: Numbers) -> bool:
    """Return whether the numbers are codes such as 0011."""
    return bool((numbers.values > 0).any() and _CODE_PATTERN.search("\n".join(cells.distinct)))


def _are_inexact(numbers: Numbers) -> bool:
    """Return whether floats may have merged distinct integers, such as long ids or times in nanoseconds."""
    return bool((np.abs(numbers.values) >= MAX_EXACT_INTEGER).any())
