"""Formatting tables as CSV, in which a user's text stays text."""

import csv
import re
from pathlib import Path

import pandas as pd

from learnscape.runs.readers.escaping import escape_text

__all__ = ["format_csv", "write_table"]


#: Characters that a reader can take for a separator or a line break, and that minimal quoting leaves unquoted.
_AMBIGUOUS_CHARACTER_PATTERN = re.compile(r"[;|\t\r]")


def format_csv(table: pd.DataFrame, *, include_header: bool = True) -> str:
    """Format the columns of `table` as CSV, with `escape_text` applied to every name and every text cell."""
    needs_quotes = _has_ambiguous_character(_find_distinct_texts(table.columns))
    table = table.rename(columns=_escape_value)
    for column_index, dtype in enumerate(table.dtypes):
        if dtype.kind != "O":
            continue
        column = table.iloc[:, column_index]
        texts = _find_distinct_texts(column)
        needs_quotes = needs_quotes or _has_ambiguous_character(texts)
        if any(escape_text(text) != text for text in texts):
            table.isetitem(column_index, column.astype(object).map(_escape_value))
    quoting = csv.QUOTE_NONNUMERIC if needs_quotes else csv.QUOTE_MINIMAL
    return table.to_csv(index=False, header=include_header, lineterminator="\n", quoting=quoting)


def _find_distinct_texts(values: pd.Series | pd.Index) -> set[str]:
    return {value for value in values.to_numpy() if isinstance(value, str)}


def _has_ambiguous_character(texts: set[str]) -> bool:
    return bool(_AMBIGUOUS_CHARACTER_PATTERN.search("".join(texts)))


def _escape_value(value: object) -> object:
    return escape_text(value) if isinstance(value, str) else value


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Write the columns of `table` to `path` as CSV in UTF-8."""
    path.write_text(format_csv(table), encoding="utf-8", newline="")
