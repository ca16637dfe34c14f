"""Reading sequences from a wide table or from lines, which have a row for each sequence."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.analysis.markov.labels import format_labels
from learnscape.runs.readers.cell_parsing import is_number, normalize_name
from learnscape.runs.readers.columns import MISSING_MARKERS, ColumnParser
from learnscape.runs.readers.extra_rows import note_skipped_rows
from learnscape.runs.readers.header import MAX_PREAMBLE_ROWS, are_row_numbers, is_unnamed
from learnscape.runs.readers.notes import add_reader_note
from learnscape.runs.readers.raw_table import RawTable
from learnscape.runs.readers.sequences.columns import SUBJECT_PATTERN, NamedColumns
from learnscape.runs.readers.sequences.sequence_table import Role, SequenceTable, build_rows, split_at_missing_values
from learnscape.runs.readers.sequences.step_names import get_name_form, order_step_names
from learnscape.runs.readers.values.integer_labels import get_label_column
from learnscape.runs.readers.values.similar_labels import note_similar_labels

__all__ = ["find_step_columns", "find_wide_header", "parse_lines", "parse_wide_table", "select_step_columns"]

#: The layout of a file is detected from this many rows.
SAMPLE_ROW_COUNT = 100
#: The form of a survey's Q1 and Q2, which are different questions and not steps.
_QUESTION_FORM = "q#"


def find_wide_header(table: RawTable) -> int | None:
    """Return the index of a header that names steps, as "id, t1, t2" does, and cannot be a sequence. Or return None."""
    header_index = int((table.row_lengths[: MAX_PREAMBLE_ROWS + 1] >= table.row_lengths.max() - 1).argmax())
    if table.row_lengths[header_index] == 1:
        return None
    header = table.get_row(header_index)
    sample = table[header_index + 1 : header_index + SAMPLE_ROW_COUNT]
    labels = {cell for row_index in range(len(sample)) for cell in sample.get_row(row_index)} - {""}
    step_names = max(_group_steps(header), key=len, default=[])
    if not len(sample) or len(set(header)) < len(header) or header[0] in labels:
        return None
    if _is_subject_name(header[0]):
        return header_index if step_names or labels.isdisjoint(header) else None
    has_own_form = step_names and get_name_form(header[step_names[0]]) not in set(map(get_name_form, labels))
    return header_index if has_own_form and labels.isdisjoint(header) else None


def select_step_columns(columns: NamedColumns, names: str, role: Role) -> list[int]:
    """Return the indices of the columns in `names`: a list such as "jan,feb,mar", or a range such as "jan:mar"."""
    indices: list[int] = []
    for part in names.split(","):
        is_range = ":" in part and columns.find_index(part.strip()) is None
        first, last = (
            columns.get_index(name.strip(), role) for name in (part.split(":", 1) if is_range else [part] * 2)
        )
        direction = 1 if first <= last else -1
        indices += range(first, last + direction, direction)
    return indices


def find_step_columns(columns: NamedColumns, role: Role) -> list[int]:
    """Return the indices, in the order of time, of the columns that hold the same labels at successive steps.

    They are columns whose names differ only in a number or a month or, failing that, columns of text that share labels.
    """
    sample = columns.body[:SAMPLE_ROW_COUNT]
    labels_by_index = {
        index: {cell for cell in set(sample.get_column(index)) if cell.lower() not in MISSING_MARKERS}
        for index, name in enumerate(columns.names)
        if not _is_subject_name(name)
    }
    groups = [
        indices
        for indices in _group_steps(columns.names)
        if _select_sharing_columns({index: labels_by_index[index] for index in indices})
    ]
    if len(groups) > 1:
        raise InputError(
            f"{sample.name} has several series of columns, which begin with "
            f"{format_labels(columns.names[indices[0]] for indices in groups)}.",
            parameter=role,
            remedy=f"Select one with {{{role}}}, as a list (t1,t2,t3) or a range (t1:t3).",
        )
    text_labels = {index: labels for index, labels in labels_by_index.items() if not all(map(is_number, labels))}
    sharing_indices = _select_sharing_columns(text_labels)
    if not groups:
        is_survey = any(get_name_form(name) == _QUESTION_FORM for name in columns.names)
        has_no_header = any(not labels.isdisjoint(columns.names) for labels in labels_by_index.values())
        return [] if is_survey or has_no_header else sharing_indices
    order = order_step_names([columns.names[index] for index in groups[0]])
    if order is None:
        raise InputError(
            f"{sample.name}: the columns {format_labels(columns.names[index] for index in groups[0])} may not be in "
            "the order of time.",
            parameter=role,
            remedy=f"Give their order with {{{role}}}, as a list (t1,t2,t3) or a range (t1:t3).",
        )
    return [groups[0][position] for position in order]


def parse_wide_table(
    columns: NamedColumns, step_indices: Sequence[int], role: Role, id_name: str | None
) -> SequenceTable:
    """Read each row as a sequence of the cells in `step_indices`. The column `id_name` labels the sequences."""
    body = columns.body
    other_indices = [index for index in range(len(columns.names)) if index not in step_indices]
    if id_name is None:
        id_index = next((index for index in other_indices if _is_subject_name(columns.names[index])), None)
    else:
        id_index = columns.get_index(id_name, "sequence") if id_name else None
    columns.note_unused_columns([*step_indices, id_index], f"To choose the columns of steps, set {{{role}}}.")

    cells = np.column_stack([get_label_column(body, index) for index in step_indices])
    body_indices, positions = np.indices(cells.shape).reshape(2, -1)
    step_names = np.array([columns.names[index] for index in step_indices], object)
    ids = np.arange(1, len(body) + 1) if id_index is None else get_label_column(body, id_index)

    def format_location(index: int) -> str:
        return f'{body.format_location(body_indices[index])}, column "{step_names[positions[index]]}"'

    parser = ColumnParser(body, cells.ravel(), format_location).normalize_state_labels()
    values = parser.parse_labels() if role == "state" else parser.parse_text()
    table = _build_table(body, body_indices, role, values, ids[body_indices], step_names[positions])
    return replace(
        table, summary=f'{len(body):,} rows, each a sequence from the column "{step_names[0]}" to "{step_names[-1]}"'
    )


def parse_lines(table: RawTable, role: Role) -> SequenceTable:
    """Read each row of `table`, which has no header, as a sequence. A first column of ids is not part of it."""
    is_title = (table.row_lengths[:MAX_PREAMBLE_ROWS] == 1) & [
        " " in cell for cell in table[:MAX_PREAMBLE_ROWS].get_column(0)
    ]
    title_count = int(is_title.argmin())
    note_skipped_rows(table[:title_count], "a title")
    table = table[title_count:]
    ids = table.line_numbers
    if _starts_with_ids(table):
        add_reader_note(f"{table.name}: the first cell of each line is its id, and is not a {role}.")
        ids = table.get_column(0)
        table = table.drop_leading_columns(1)
    lengths = table.row_lengths
    starts = np.cumsum(lengths) - lengths
    cells = np.empty(lengths.sum(), object)
    if len(table) > lengths.max():  # the shorter loop is faster
        for position in range(lengths.max()):
            cells[starts[lengths > position] + position] = table[lengths > position].get_column(position)
    else:
        for row_index, start in enumerate(starts.tolist()):
            cells[start : start + lengths[row_index]] = table.get_row(row_index)
    body_indices = np.arange(len(table)).repeat(lengths)
    parser = ColumnParser(table, cells, lambda index: table.format_location(body_indices[index]))
    values = parser.normalize_state_labels().parse_text()  # lines may be sentences, whose letter case is information
    if role == "state":
        note_similar_labels(table.name, pd.Series(pd.unique(values)).dropna().tolist(), "states")
    steps = np.arange(len(cells)) - starts[body_indices] + 1
    sequence_table = _build_table(table, body_indices, role, values, ids[body_indices], steps)
    return replace(sequence_table, summary=f"{len(table):,} lines")


def _build_table(
    body: RawTable, body_indices: NDArray, role: Role, values: NDArray, ids: NDArray, steps: NDArray
) -> SequenceTable:
    """Build the long table of `values`, without the missing ones that pad a row to the width of the file."""
    columns = {"sequence": ids, "step": steps, role: values}
    present_indices = np.flatnonzero(pd.notna(values))
    if len(present_indices) < len(values):
        last_indices = np.full(len(body), -1)
        np.maximum.at(last_indices, body_indices[present_indices], present_indices)
        is_kept = np.arange(len(values)) <= last_indices[body_indices]
        columns = {name: column[is_kept] for name, column in columns.items()}
        body_indices = body_indices[is_kept]
    rows = build_rows(columns)
    column_names = {name: name for name in columns}
    return split_at_missing_values(rows, np.diff(body_indices) == 0, column_names, [role], body, body_indices)


def _starts_with_ids(table: RawTable) -> bool:
    """Return whether the first cells are distinct, and are numbered labels of a form that no other cell has."""
    sample = table[:SAMPLE_ROW_COUNT]
    first_cells = sample.get_column(0)
    if (
        len(sample) < 2
        or len(set(first_cells)) < len(sample)
        or not all(re.search(r"\d", cell) for cell in first_cells)
    ):
        return False
    labels = {cell for row_index in range(len(sample)) for cell in sample.get_row(row_index)[1:]}
    if len(sample) > len(labels) + 1 and are_row_numbers(first_cells):
        return bool(labels)
    return bool(labels) and set(map(get_name_form, first_cells)).isdisjoint(map(get_name_form, labels))


def _is_subject_name(name: str) -> bool:
    return is_unnamed(name) or bool(SUBJECT_PATTERN.fullmatch(normalize_name(name)))


def _group_steps(names: Sequence[str]) -> list[list[int]]:
    """Return the indices of each series of at least two `names` that differ only in a number, a month or a day."""
    indices_by_form = defaultdict(list)
    for index, name in enumerate(names):
        form = get_name_form(name)
        if "#" in form and form != _QUESTION_FORM and not _is_subject_name(name):
            indices_by_form[form].append(index)
    return [indices for indices in indices_by_form.values() if len(indices) > 1]


def _select_sharing_columns(labels_by_index: dict[int, set[str]]) -> list[int]:
    """Return the columns that have a label in common with another."""
    column_counts = pd.Series([label for labels in labels_by_index.values() for label in labels]).value_counts()
    shared_labels = set(column_counts.index[column_counts > 1])
    return [index for index, labels in labels_by_index.items() if not shared_labels.isdisjoint(labels)]
