"""Finding and parsing a square matrix, with or without labels: a graph's adjacencies or a chain's transitions."""

from collections.abc import Container, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.analysis.markov.labels import format_labels
from learnscape.runs.readers.cell_parsing import is_number, normalize_name
from learnscape.runs.readers.columns import MISSING_MARKERS, ColumnParser
from learnscape.runs.readers.header import MAX_PREAMBLE_ROWS, drop_row_numbers, split_header
from learnscape.runs.readers.notes import add_reader_note
from learnscape.runs.readers.raw_table import RawTable
from learnscape.runs.readers.values.integer_labels import get_label_column

__all__ = ["MatrixLayout", "find_matrix_layout", "parse_matrix"]

#: A matrix file has at most this many more rows than columns: a preamble, a header and a total.
MAX_EXTRA_ROWS = MAX_PREAMBLE_ROWS + 2
#: The type of a column is detected from this many rows.
SAMPLE_ROW_COUNT = 100


class MatrixLayout(NamedTuple):
    """The position of a matrix in a table.

    Attributes:
        table: The table, without any column of row numbers.
        first_row_index: The index of the matrix's first row of values.
        header: The row of column labels, which is above that one, or None.
        label_column_index: The index of the column of row labels, or None.
    """

    table: RawTable
    first_row_index: int
    header: list[str] | None
    label_column_index: int | None


def find_matrix_layout(table: RawTable, other_header_keys: Container[str] = ()) -> MatrixLayout | None:
    """Locate the matrix in `table`. Return None if there is none, or if a header has one of `other_header_keys`."""
    if len(table) > table.row_lengths.max() + MAX_EXTRA_ROWS:
        return None
    layout = _find_layout(table, other_header_keys)
    if layout is None and (unnumbered_table := drop_row_numbers(table)) is not None:
        return _find_layout(unnumbered_table, other_header_keys)
    return layout


def parse_matrix(layout: MatrixLayout, label_noun: str) -> pd.DataFrame:
    """Parse the matrix that `layout` locates, whose labels messages call `label_noun`. An empty cell is 0.

    Raises:
        InputError: The labels of the rows and the columns differ, or a cell is not a number.
    """
    table, first_row_index, header, label_column_index = layout
    if label_column_index is not None:
        return _parse_labeled_matrix(table, first_row_index - 1, label_column_index, label_noun)
    body = table[first_row_index:]
    if first_row_index > (header is not None):
        add_reader_note(f"{table.format_location(0)}: the text above the matrix is not used.", should_warn=False)
    numbers = [str(number) for number in range(1, len(body) + 1)]
    return pd.DataFrame(_parse_cells(body, numbers, dict(enumerate(numbers))), header, header)


def _find_layout(table: RawTable, other_header_keys: Container[str]) -> MatrixLayout | None:
    for header_index in range(min(len(table) - 1, MAX_PREAMBLE_ROWS + 1)):
        if _is_numeric_square(table[header_index:]):
            break
        header = table.get_row(header_index)
        body = table[header_index + 1 :]
        if len(header) == body.row_lengths.max() and all(map(is_number, header)):  # a row of values
            break
        label_column_index = _find_label_column(header, body)
        if label_column_index is not None and _has_values(header, body, label_column_index):
            return MatrixLayout(table, header_index + 1, header, label_column_index)
        if any(normalize_name(cell) in other_header_keys for cell in header):
            return None
    return _find_layout_without_row_labels(table)


def _find_label_column(header: list[str], body: RawTable) -> int | None:
    """Return the index of the column of `body` that repeats the labels in `header`, or None if there is none."""
    header_keys = set(map(normalize_name, header)) - {""}

    def count_shared_labels(column_index: int) -> int:
        return len(header_keys.intersection(map(normalize_name, get_label_column(body, column_index))))

    # In the first column half of the labels are enough, so that a misspelled one is reported as such.
    min_shared_count = max(min(len(header), len(body) + 1) // 2, 1)
    if len(header) > 1 and count_shared_labels(0) >= min_shared_count:
        return 0
    text_column_index = next((index for index, cell in enumerate(body.get_row(0)) if not is_number(cell)), 0)
    if len(body) > 1 and count_shared_labels(text_column_index) == len(body):
        return text_column_index
    return None


def _has_values(header: list[str], body: RawTable, label_column_index: int) -> bool:
    """Return whether a column that is called like a row has a number, or is empty."""
    row_keys = set(map(normalize_name, get_label_column(body, label_column_index)))
    offset = int((body.row_lengths == len(header) + 1).all())  # R writes no header cell above the row labels
    columns = (
        body[:SAMPLE_ROW_COUNT].get_column(column_index)
        for column_index, cell in enumerate(header, offset)
        if column_index != label_column_index and normalize_name(cell) in row_keys
    )
    return any(any(map(is_number, cells)) or not any(cells) for cells in columns)


def _find_layout_without_row_labels(table: RawTable) -> MatrixLayout | None:
    """Locate the square of numbers that ends `table`, labeled by the row above it if that has a label for each."""
    size = int(table.row_lengths[-1])
    first_row_index = len(table) - size
    is_single_column = size <= 1 and len(table) > 1
    if first_row_index < 0 or is_single_column or not _is_numeric_square(table[first_row_index:]):
        return None
    rows_above = [table.get_row(row_index) for row_index in range(first_row_index)]
    has_header = bool(rows_above) and len(set(rows_above[-1]) - {""}) == len(rows_above[-1]) == size
    header = rows_above.pop() if has_header else None
    if any(len(row) >= size and all(map(is_number, row)) for row in rows_above):  # more rows than columns
        return None
    return MatrixLayout(table, first_row_index, header, None)


def _is_numeric_square(table: RawTable) -> bool:
    """Return whether `table` is square, with numbers in its first row and column."""
    is_square = bool((table.row_lengths == len(table)).all())
    return is_square and all(map(is_number, {*table.get_row(0), *table[:SAMPLE_ROW_COUNT].get_column(0)}))


def _parse_labeled_matrix(table: RawTable, header_index: int, label_column_index: int, label_noun: str) -> pd.DataFrame:
    header, body = split_header(table, header_index)
    row_labels = get_label_column(body, label_column_index).tolist()
    # A header cell takes the spelling of the row label that it matches. An exact match takes precedence.
    row_labels_by_key = {normalize_name(label): label for label in row_labels} | {label: label for label in row_labels}
    labels_by_column = {}
    remark_names = []
    for column_index, cell in enumerate(header):
        if column_index == label_column_index:
            continue
        label = row_labels_by_key.get(cell) or row_labels_by_key.get(normalize_name(cell), cell)
        if label in row_labels_by_key or (label and _is_mostly_numeric(body.get_column(column_index))):
            labels_by_column[column_index] = label
        elif label:
            remark_names.append(label)
    column_labels = list(labels_by_column.values())
    _check_labels_match(table.name, row_labels, column_labels, label_noun)
    if remark_names:
        add_reader_note(
            f"{table.name}: the columns {format_labels(remark_names)} are not part of the matrix.", should_warn=False
        )
    return pd.DataFrame(_parse_cells(body, row_labels, labels_by_column), row_labels, column_labels)


def _check_labels_match(file_name: str, row_labels: list[str], column_labels: list[str], label_noun: str) -> None:
    if sorted(row_labels) == sorted(column_labels) and len(set(row_labels)) == len(row_labels):
        return
    invalid_labels = sorted(set(row_labels) ^ set(column_labels))
    if not invalid_labels:  # then some label is repeated
        all_labels = row_labels + column_labels
        invalid_labels = [label for label in dict.fromkeys(row_labels) if all_labels.count(label) > 2]
    raise InputError(
        f"{file_name}: each {label_noun} needs one row and one column. Check {format_labels(invalid_labels)}."
    )


def _is_mostly_numeric(cells: NDArray) -> bool:
    filled_cells = [cell for cell in cells if cell]
    return sum(map(is_number, filled_cells)) > len(filled_cells) / 2


def _parse_cells(body: RawTable, row_labels: list[str], labels_by_column: Mapping[int, str]) -> NDArray:
    """Parse the columns whose indices are in `labels_by_column` together, so that they share one decimal mark."""
    labels = list(labels_by_column.values())
    values = np.zeros((len(labels), len(body)))  # transposed, so that a column is contiguous
    is_text = np.ones(values.shape, bool)
    row_indices_by_label = {label: row_index for row_index, label in enumerate(row_labels)}
    text_columns = []
    for position, (column_index, label) in enumerate(labels_by_column.items()):
        numbers = body.get_parsed_numbers(column_index)
        if numbers is not None:
            values[position] = numbers.values
            is_text[position] = np.isnan(numbers.values)
        cells = body[is_text[position]].get_column(column_index)
        is_diagonal = np.flatnonzero(is_text[position]) == row_indices_by_label[label]
        if any(cell.lower() in MISSING_MARKERS for cell in cells[is_diagonal]):  # a dash or NA marks the diagonal
            cells = np.where(is_diagonal, "", cells)
        text_columns.append(np.where(cells == "", "0", cells))

    def format_location(cell_index: int) -> str:
        position, row_index = np.argwhere(is_text)[cell_index].tolist()
        return f'{body.format_location(row_index)}, column "{labels[position]}"'

    values[is_text] = ColumnParser(body, np.concatenate(text_columns), format_location).parse_numbers(
        allow_missing=False
    )
    return np.ascontiguousarray(values.T)
