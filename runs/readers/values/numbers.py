"""Parsing a column of numbers, with one decimal mark for all of its cells."""

import contextlib
import math
import re
from collections.abc import Iterable
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from learnscape.runs.readers.cell_parsing import parse_number
from learnscape.runs.readers.formats.blocks import NumberCell
from learnscape.runs.readers.notes import add_reader_note
from learnscape.runs.readers.raw_table import RawTable
from learnscape.runs.readers.values.cells import Cells, flag_missing

__all__ = ["QUANTITY_PATTERN", "Numbers", "are_lists", "parse_distinct_numbers", "strip_common_unit"]

#: The part of the table that is searched for evidence of the decimal mark.
DECIMAL_MARK_SAMPLE_ROWS = 500
DECIMAL_MARK_SAMPLE_COLUMNS = 200

#: A number and its unit, such as 3.96 kg.
QUANTITY_PATTERN = re.compile(r"(?P<number>[-+−]?\d[\d.,]*)\s?(?P<unit>(?![eE][-+]?\d)[A-Za-zµμΩ°][A-Za-z/²³]{0,7})")
#: Characters that no number contains. Testing for them is faster than parsing.
_NON_NUMERIC_PATTERN = re.compile(r"[A-DF-Za-df-z:/]|\d-.")
#: Two small integers, which may be a list of tags or of a survey's answers as well as a decimal fraction.
_LIST_PATTERN = re.compile(r"[1-9]\d?,[1-9]\d?")
_DECIMAL_MARKS_BY_TABLE: WeakKeyDictionary[RawTable, set[str]] = WeakKeyDictionary()


class Numbers(NamedTuple):
    """The numbers in a column.

    Attributes:
        values: The value of each distinct cell, or NaN.
        decimal_mark: The mark with which they were parsed, or None if either mark gives the same values.
    """

    values: NDArray
    decimal_mark: str | None


def parse_distinct_numbers(cells: Cells) -> Numbers:
    """Parse `cells.distinct`, and raise `InputError` if nothing determines their decimal mark."""
    is_typed = np.zeros(len(cells.distinct), bool)
    if not cells.table.separator:
        is_typed[:] = [type(cell) is NumberCell for cell in cells.distinct]
    strings = np.where(is_typed | cells.is_missing, "nan", cells.distinct)
    numbers = _parse_plain_numbers(strings, cells.table) or _parse_with_best_mark(strings, cells)
    numbers.values[is_typed] = cells.distinct[is_typed].astype(float)
    return numbers


def are_lists(cells: Cells) -> bool:
    """Return whether `cells` are repeated labels such as "1,2", in a table that writes its numbers without commas."""
    table = cells.table
    if table.file_format.get("decimal") == "," or not cells.are_repeated:
        return False
    strings = cells.distinct[~cells.is_missing]
    if not _may_be_lists(strings) or not any("," in string for string in strings):
        return False
    return not table.separator or (table.separator != ";" and _get_decimal_marks(table) == {"."})


def strip_common_unit(cells: Cells) -> Cells | None:
    """Return `cells` without their unit, with a note, or None unless nearly all of them are numbers with one unit."""
    matches = [QUANTITY_PATTERN.fullmatch(cell) for cell in cells.distinct]
    units = {match["unit"] for match in matches if match}
    has_unit = np.array([match is not None for match in matches], bool)
    if len(units) != 1 or not cells.is_majority(has_unit):
        return None
    add_reader_note(f'{cells.describe_first_cell(has_unit)} and the like were read without their unit "{units.pop()}".')
    strings = [match["number"] if match else cell for match, cell in zip(matches, cells.distinct, strict=True)]
    return cells.replace_distinct(np.array(strings, object))


def _parse_plain_numbers(strings: NDArray, table: RawTable) -> Numbers | None:
    """Convert all `strings` in one call, if they contain at most one mark and it is no thousands separator."""
    text = "\n".join(["", *strings, ""])
    marks = [mark for mark in ".," if mark in text]
    if "_" in text or len(marks) > 1:  # `float` would accept 1_0
        return None
    mark = marks[0] if marks else None
    if requested_mark := table.file_format.get("decimal"):
        if mark not in (None, requested_mark):
            return None
    # A thousands separator is followed by three digits, and is not preceded by a lone zero.
    elif mark and not re.search(rf"[{mark}](?!\d{{3}}\n|\n)|\n-?0[{mark}]", text):
        return None
    if mark == ",":
        strings = np.array([string.replace(",", ".") for string in strings], object)
    with contextlib.suppress(ValueError):  # a cell such as 5% or $3 needs `parse_number`
        values = strings.astype(float)
        return Numbers(np.where(np.isinf(values), np.nan, values), mark)
    return None


def _parse_with_best_mark(strings: NDArray, cells: Cells) -> Numbers:
    """Parse with the user's decimal mark, or else with the one that more cells accept."""
    values = {mark: np.full(len(strings), np.nan) for mark in ".,"}
    for index, string in enumerate(strings):
        if not _NON_NUMERIC_PATTERN.search(string):
            for mark in values:
                values[mark][index] = parse_number(string, mark)
    if requested_mark := cells.table.file_format.get("decimal"):
        return Numbers(values[requested_mark], requested_mark)
    point_count, comma_count = (cells.count_cells(~np.isnan(values[mark])) for mark in ".,")
    is_ambiguous = np.abs(values["."] - values[","]) > 0
    if point_count != comma_count:
        mark = "." if point_count > comma_count else ","
    elif is_ambiguous.any():
        mark = _resolve_ambiguous_mark(cells, is_ambiguous)
    else:
        mark = "."
    return Numbers(values[mark], mark)


def _resolve_ambiguous_mark(cells: Cells, is_ambiguous: NDArray) -> str:
    """Return the decimal mark of cells such as 1,234 or 1.234, from the table's other columns of numbers."""
    table = cells.table
    table_marks = _get_decimal_marks(table)
    has_commas = any("," in cell for cell in cells.distinct[is_ambiguous])
    if len(table_marks) != 1:
        if has_commas or table.separator == ";":
            cells.reject_cells(
                is_ambiguous, "could have decimals or thousands", remedy="Set {decimal} to point or comma."
            )
        return "."
    [mark] = table_marks
    if has_commas == (mark == "."):
        add_reader_note(
            f"{cells.describe_first_cell(is_ambiguous)} was read with a thousands separator, because the decimal mark "
            f'of other columns is "{mark}".',
            remedy="To change that, set {decimal}.",
        )
    return mark


def _get_decimal_marks(table: RawTable) -> set[str]:
    if table not in _DECIMAL_MARKS_BY_TABLE:
        _DECIMAL_MARKS_BY_TABLE[table] = _find_decimal_marks(table)
    return _DECIMAL_MARKS_BY_TABLE[table]


def _find_decimal_marks(table: RawTable) -> set[str]:
    """Return each decimal mark that is the only valid one for some column of numbers, in the first rows of `table`."""
    first_rows = table[:DECIMAL_MARK_SAMPLE_ROWS]
    decimal_marks = set()
    for column_index in range(min(first_rows.row_lengths.max(), DECIMAL_MARK_SAMPLE_COLUMNS)):
        if column_index in table.text_column_indices:
            continue
        column = first_rows.get_column(column_index)
        strings = {cell for cell in column[~flag_missing(column)] if type(cell) is not NumberCell}
        valid_marks = [mark for mark in ".," if not any(math.isnan(parse_number(cell, mark)) for cell in strings)]
        if len(valid_marks) == 1 and (table.separator == ";" or not _may_be_lists(strings)):
            decimal_marks.add(valid_marks[0])
    return decimal_marks


def _may_be_lists(strings: Iterable[str]) -> bool:
    return all(_LIST_PATTERN.fullmatch(string) or string.isdecimal() for string in strings)
