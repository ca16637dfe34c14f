"""Reading sequences from a long table, which has a row for each step."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.runs.readers.cell_parsing import normalize_name
from learnscape.runs.readers.header import is_unnamed
from learnscape.runs.readers.notes import add_reader_note
from learnscape.runs.readers.sequences.columns import SUBJECT_PATTERN, NamedColumns
from learnscape.runs.readers.sequences.ordering import (
    COUNTER_NAMES,
    RowOrder,
    order_by_file,
    order_by_steps,
    parse_steps,
)
from learnscape.runs.readers.sequences.sequence_table import (
    DEFAULT_COLUMN_NAMES,
    ColumnNames,
    Role,
    SequenceTable,
    build_rows,
    split_at_missing_values,
)
from learnscape.runs.readers.values.integer_labels import format_integer_labels, get_label_column, parse_integer_labels

__all__ = ["TIMESTAMP_NAMES", "RoleColumns", "parse_long_table", "select_role_columns"]

#: The columns that order the rows if there is no step column, provided that they can.
TIMESTAMP_NAMES = ("timestamp", "datetime", "date")
#: A column such as "id" identifies sequences only if it has at least this many rows for each value, on average.
MIN_ROWS_PER_SUBJECT = 2

#: For each role that a table has, the index of each of its columns by name. Only "sequence" can have several.
RoleColumns = dict[Role, dict[str, int]]


def select_role_columns(columns: NamedColumns, requested_names: ColumnNames) -> RoleColumns:
    """Select the requested columns of each role, or else the first of its default names that `columns` has."""
    role_columns: RoleColumns = {}
    for role, name in requested_names.items():
        if name:
            is_list = role == "sequence" and columns.find_index(name) is None
            names = [part.strip() for part in name.split(",")] if is_list else [name]
            role_columns[role] = {part: columns.get_index(part, role) for part in names}
    requested_indices = {index for indices in role_columns.values() for index in indices.values()}
    for role, name in requested_names.items():
        for default_name in DEFAULT_COLUMN_NAMES[role] if name is None else ():
            index = columns.find_index(default_name)
            if index is not None and index not in requested_indices:
                role_columns[role] = {default_name: index}
                break
    return {role: role_columns[role] for role in requested_names if role in role_columns}


def parse_long_table(
    columns: NamedColumns,
    role_columns: RoleColumns,
    requested_names: ColumnNames,
    required_roles: Sequence[Role],
    *,
    split_at_gaps: bool | None,
    keep_other_columns: bool,
) -> SequenceTable:
    """Group and order the rows of `columns`. The arguments that `read_sequences` has too have the same meaning."""
    role_columns = dict(role_columns)
    if requested_names["step"] is None and "step" not in role_columns:
        role_columns |= _find_timestamp_column(columns, role_columns)
    if requested_names["sequence"] is None and "sequence" not in role_columns:
        role_columns |= _find_subject_column(columns, role_columns)
    values_by_index = {
        index: _parse_labels(columns, index, role, needs_text=keep_other_columns or role != "sequence")
        for role, indices in role_columns.items()
        if role != "step"
        for index in indices.values()
    }
    sequence_ids = _assign_sequence_ids(columns, role_columns.get("sequence", {}), values_by_index)

    order = None
    for name, index in role_columns.get("step", {}).items():
        try:
            steps = parse_steps(columns, index)
            order = order_by_steps(columns, index, steps, sequence_ids, split_at_gaps=split_at_gaps)
        except InputError as error:
            if requested_names["step"] or name in DEFAULT_COLUMN_NAMES["step"]:
                raise
            add_reader_note(f'{error.message} So the rows keep the order of the file, and not that of "{name}".')
            del role_columns["step"]
        else:
            is_integer = steps.dtype.kind == "f" and (steps == steps.round()).all()
            values_by_index.setdefault(index, steps.astype(int) if is_integer else steps)
    if order is None:
        order = _order_without_steps(columns, role_columns, sequence_ids, split_at_gaps=split_at_gaps)

    rows = _build_rows(columns, role_columns, values_by_index, keep_other_columns=keep_other_columns)
    column_names: dict[str, str] = {role: ",".join(indices) for role, indices in role_columns.items()}
    table = split_at_missing_values(
        rows.iloc[order.row_indices],
        order.continues_sequence,
        column_names,
        required_roles,
        columns.body,
        order.row_indices,
    )
    return replace(table, summary=_format_summary(table))


def _list_unassigned_columns(columns: NamedColumns, role_columns: RoleColumns) -> dict[int, str]:
    assigned_indices = {index for indices in role_columns.values() for index in indices.values()}
    return {index: name for index, name in enumerate(columns.names) if index not in assigned_indices}


def _find_subject_column(columns: NamedColumns, role_columns: RoleColumns) -> RoleColumns:
    """Find the columns such as "user" that identify sequences, unless numbered steps show that there is only one."""
    for name, index in role_columns.get("step", {}).items():
        if normalize_name(name) in COUNTER_NAMES and pd.Index(get_label_column(columns.body, index)).is_unique:
            return {}
    indices_by_name = {}
    for index, name in _list_unassigned_columns(columns, role_columns).items():
        if SUBJECT_PATTERN.fullmatch(normalize_name(name)):
            codes, labels = pd.factorize(get_label_column(columns.body, index))
            # With nothing to order the rows, values that recur may be positions, as a treebank's id is.
            is_grouping = "step" in role_columns or (np.diff(codes) >= 0).all()
            if is_grouping and 1 < len(labels) <= len(codes) / MIN_ROWS_PER_SUBJECT:
                indices_by_name[name] = index
    return {"sequence": indices_by_name} if indices_by_name else {}


def _find_timestamp_column(columns: NamedColumns, role_columns: RoleColumns) -> RoleColumns:
    for index, name in _list_unassigned_columns(columns, role_columns).items():
        if normalize_name(name) in TIMESTAMP_NAMES:
            return {"step": {name: index}}
    return {}


def _parse_labels(columns: NamedColumns, column_index: int, role: Role, *, needs_text: bool) -> NDArray:
    """Parse a column of labels. Unless it `needs_text`, integers stay integers, which are faster to group."""
    integers = parse_integer_labels(columns.body, column_index)
    if integers is not None:
        return format_integer_labels(integers) if needs_text else integers
    parser = columns.create_parser(column_index).normalize_state_labels()
    return parser.parse_text() if role == "symbol" else parser.parse_labels()  # a word's letter case is information


def _assign_sequence_ids(
    columns: NamedColumns, key_indices: dict[str, int], values_by_index: dict[int, NDArray]
) -> NDArray:
    """Return the number of each row's sequence. Sequences are numbered in order of first occurrence."""
    sequence_ids = np.zeros(len(columns.body), int)
    for index in key_indices.values():
        codes, labels = pd.factorize(values_by_index[index])
        if codes.min() < 0:
            raise InputError(
                f"{columns.create_parser(index).format_location(int(codes.argmin()))} has no value.",
                parameter="sequence",
                remedy="Fill it in, or select another column with {sequence}.",
            )
        sequence_ids = pd.factorize(sequence_ids * len(labels) + codes)[0] if sequence_ids.any() else codes
    return sequence_ids


def _order_without_steps(
    columns: NamedColumns, role_columns: RoleColumns, sequence_ids: NDArray, *, split_at_gaps: bool | None
) -> RowOrder:
    if split_at_gaps:
        raise InputError(f"{columns.body.name} has no column of steps, which gaps need.", remedy="Set {step}.")
    if (np.diff(sequence_ids) < 0).any():
        add_reader_note(
            f'{columns.body.name}: rows with the same "{",".join(role_columns["sequence"])}" are not contiguous, and '
            "were joined in file order.",
            remedy="Select the column that orders them with {step}, so that different sequences cannot be joined.",
        )
    return order_by_file(sequence_ids)


def _build_rows(
    columns: NamedColumns, role_columns: RoleColumns, values_by_index: dict[int, NDArray], *, keep_other_columns: bool
) -> pd.DataFrame:
    """Return the columns in the order of the file. Those without a role are kept as text, or listed in a note."""
    named_indices = [item for indices in role_columns.values() for item in indices.items()]
    if keep_other_columns:
        for index, name in _list_unassigned_columns(columns, role_columns).items():
            if index or not is_unnamed(name):
                is_distinct = not is_unnamed(name) and columns.names.count(name) == 1
                named_indices.append((name if is_distinct else f"column {index + 1}", index))
                values_by_index[index] = columns.create_parser(index).parse_text()
    else:
        remedy = "" if "sequence" in role_columns else "If one identifies sequences, set {sequence}."
        columns.note_unused_columns(values_by_index, remedy)
    named_indices.sort(key=lambda item: item[1])
    return build_rows({name: values_by_index[index] for name, index in named_indices})


def _format_summary(table: SequenceTable) -> str:
    sequence_count = len(table.starts) - 1
    noun = "sequence" if sequence_count == 1 else "sequences"
    grouping = f' by "{table.column_names["sequence"]}"' if "sequence" in table.column_names else ""
    ordering = f'"{table.column_names["step"]}"' if "step" in table.column_names else "the file"
    return f"{len(table.rows):,} rows in {sequence_count:,} {noun}{grouping}, in the order of {ordering}"
