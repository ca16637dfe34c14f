"""Reading sequences from a file, in the layout that its header shows."""

from collections.abc import Sequence

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import format_list
from learnscape.runs.readers.cell_parsing import normalize_name
from learnscape.runs.readers.header import find_header
from learnscape.runs.readers.raw_table import RawTable
from learnscape.runs.readers.sequences.columns import NamedColumns, list_header_keys
from learnscape.runs.readers.sequences.long_tables import parse_long_table, select_role_columns
from learnscape.runs.readers.sequences.sequence_table import DEFAULT_COLUMN_NAMES, ColumnNames, Role, SequenceTable
from learnscape.runs.readers.sequences.wide_tables import (
    find_step_columns,
    find_wide_header,
    parse_lines,
    parse_wide_table,
    select_step_columns,
)

__all__ = ["read_sequences"]


def read_sequences(
    table: RawTable,
    column_names: ColumnNames,
    required_roles: Sequence[Role],
    *,
    lines: bool = False,
    split_at_gaps: bool | None = None,
    keep_other_columns: bool = False,
    missing_state_remedy: str = "",
) -> SequenceTable:
    """Read sequences from a long table, a wide table or lines. docs/markov.md has an example of each.

    Args:
        table: The file.
        column_names: The column of each role to read, which must include "sequence" and "step". The value for
            "sequence" may list several columns, and so may that for the only required role, in a wide table.
        required_roles: The roles whose values must exist. A wide table or lines can supply only one.
        lines: Whether each row is a sequence.
        split_at_gaps: Whether a sequence is split where its step column skips a value. By default it is if the column
            counts steps, and is not if it holds ids or times.
        keep_other_columns: Whether the rows of a long table keep the columns that have no role, as text.
        missing_state_remedy: A further remedy for the error that there is no state column.

    Raises:
        InputError: A required column is absent or empty, or the rows cannot be grouped and ordered unambiguously.
    """
    if lines:
        return _read_lines(table, column_names, required_roles, missing_state_remedy)
    role = required_roles[0]
    may_be_wide = len(required_roles) == 1 and not column_names["step"]
    columns = _split_at_header(table, column_names, role)
    step_names = column_names[role]
    if may_be_wide and step_names and columns.find_index(step_names) is None and {",", ":"} & set(step_names):
        return parse_wide_table(columns, select_step_columns(columns, step_names, role), role, column_names["sequence"])

    role_columns = select_role_columns(columns, column_names)
    missing_roles = [role for role in required_roles if role not in role_columns]
    if not missing_roles:
        return parse_long_table(
            columns,
            role_columns,
            column_names,
            required_roles,
            split_at_gaps=split_at_gaps,
            keep_other_columns=keep_other_columns,
        )
    if may_be_wide and "step" not in role_columns and (step_indices := find_step_columns(columns, role)):
        return parse_wide_table(columns, step_indices, role, column_names["sequence"])
    role = missing_roles[0]
    remedy = f"Select one with {{{role}}}."
    raise InputError(
        f'{table.name} has no column "{role}". Its columns are: {format_list(columns.names)}.',
        parameter=role,
        remedy=f"{remedy} {missing_state_remedy}" if role == "state" else remedy,
    )


def _split_at_header(table: RawTable, column_names: ColumnNames, value_role: Role) -> NamedColumns:
    """Split `table` at the row that has the most of the requested and default names."""
    candidates = [name for role, name in column_names.items() if name]
    candidates += [part for name in candidates for part in name.replace(":", ",").split(",")]
    candidates += [name for role in column_names if column_names[role] is None for name in DEFAULT_COLUMN_NAMES[role]]
    header_keys = list_header_keys(table)
    names = [name for name in dict.fromkeys(candidates) if normalize_name(name) in header_keys]
    header_index = None
    if not column_names[value_role] and header_keys.isdisjoint(DEFAULT_COLUMN_NAMES[value_role]):
        header_index = find_wide_header(table)
    return NamedColumns.from_header(table, find_header(table, [], names) if header_index is None else header_index)


def _read_lines(
    table: RawTable, column_names: ColumnNames, required_roles: Sequence[Role], missing_state_remedy: str
) -> SequenceTable:
    if len(required_roles) > 1:
        raise InputError("Lines hold symbols, and no states.", parameter="lines", remedy=missing_state_remedy)
    for role, name in column_names.items():
        if name:
            raise InputError(f'Lines have no column "{name}".', parameter=role, remedy=f"Omit {{{role}}} or {{lines}}.")
    role = required_roles[0]
    header_index = find_wide_header(table)
    if header_index is not None:
        columns = NamedColumns.from_header(table, header_index)
        if step_indices := find_step_columns(columns, role):
            return parse_wide_table(columns, step_indices, role, None)
    return parse_lines(table, role)
