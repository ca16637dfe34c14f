"""Reading the table of a regression problem, and dropping its rows with missing values."""

from collections.abc import Iterable
from typing import NamedTuple, Unpack

import pandas as pd

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import format_list
from learnscape.runs.readers.file_format import FileFormat
from learnscape.runs.readers.files import Source
from learnscape.runs.readers.notes import add_reader_note
from learnscape.runs.readers.tables import read_table
from learnscape.worlds.niche.arguments import Lags, Names, parse_lags, parse_list
from learnscape.worlds.niche.problem import resolve_column_roles

__all__ = ["CompleteRows", "drop_incomplete_rows", "read_problem_table", "select_complete_rows"]

#: If more rows than this are incomplete, a sparse column was probably included by mistake.
MAX_DROPPED_SHARE = 0.5


class CompleteRows(NamedTuple):
    """The result of dropping rows with missing values.

    Attributes:
        table: The remaining rows, with all columns.
        incomplete_columns: The checked columns that had missing values.
        dropped_count: The number of rows that were dropped.
    """

    table: pd.DataFrame
    incomplete_columns: list[str]
    dropped_count: int

    @property
    def note(self) -> str:
        """A sentence that reports the dropped rows, or "" if there are none."""
        if not self.dropped_count:
            return ""
        return (
            f"Dropped {self.dropped_count:,} of {len(self.table) + self.dropped_count:,} rows, "
            f"which have missing values in {format_list(self.incomplete_columns)}."
        )


def read_problem_table(
    source: Source,
    *,
    target: str | None,
    over: Names | None,
    inputs: Names | None,
    lags: Lags | None,
    **file_format: Unpack[FileFormat],
) -> pd.DataFrame:
    """Read the table for a `NicheWorld` that has the arguments `target`, `over`, `inputs` and `lags`.

    The index counts rows from 1, as error messages do. Rows with a missing value in a column that the world uses are
    dropped with a note. In a series they are an error instead, because dropping a row would shift all later ones.
    """
    is_series = not over or bool(parse_lags(lags))
    table = read_table(
        source,
        numbers=[target] if target else [],
        columns=[*parse_list(over or ()), *parse_list(inputs or ())],
        allow_missing=not is_series,
        **file_format,
    )
    table.index += 1
    if inputs is None:
        _note_unused_columns(table, target=target, over=over)
    if is_series:
        return table
    complete_rows = select_complete_rows(table, target=target, over=over, inputs=inputs)
    if complete_rows.dropped_count:
        add_reader_note(complete_rows.note)
    return complete_rows.table


def _note_unused_columns(table: pd.DataFrame, *, target: str | None, over: Names | None) -> None:
    roles = resolve_column_roles(table, target=target, over=over, inputs=None, lags=0)
    used_names = {roles.target, *roles.over, *roles.inputs}
    if unused_names := [name for name in table if name not in used_names]:
        add_reader_note(f"Formulas do not read these columns: {format_list(unused_names)}.", should_warn=False)


def select_complete_rows(
    table: pd.DataFrame, *, target: str | None, over: Names | None, inputs: Names | None
) -> CompleteRows:
    """Drop the rows with a missing value in a column that a `NicheWorld` uses. Raise `InputError` if most have one."""
    roles = resolve_column_roles(table, target=target, over=over, inputs=inputs, lags=0)
    complete_rows = drop_incomplete_rows(table, [roles.target, *roles.over, *roles.inputs])
    if complete_rows.dropped_count > MAX_DROPPED_SHARE * len(table):
        raise InputError(
            f"Most rows have a missing value in one of these columns: {format_list(complete_rows.incomplete_columns)}.",
            parameter="inputs",
            remedy="Choose other columns with {inputs}.",
        )
    return complete_rows


def drop_incomplete_rows(table: pd.DataFrame, column_names: Iterable[str]) -> CompleteRows:
    """Drop the rows of `table` that have a missing value in any of `column_names`."""
    incomplete_columns = [name for name in dict.fromkeys(column_names) if table[name].isna().any()]
    complete_table = table.dropna(subset=incomplete_columns)
    return CompleteRows(complete_table, incomplete_columns, len(table) - len(complete_table))
