"""The columns that all tables of chains have: chain, generation and, optionally, condition."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import match_choice
from learnscape.analysis.priors import defaults

__all__ = ["find_condition_column", "match_column", "parse_generations", "prepare_frame"]

#: The limit on the absolute value of a generation number.
MAX_GENERATION = 1e9


def prepare_frame(frame: object, parameter_name: str) -> pd.DataFrame:
    """Return the DataFrame `frame` with its named index levels as columns, or raise InputError."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"{parameter_name} must be a DataFrame with a row for each generation, such as world.history(), not a "
            f"{type(frame).__name__}.",
            parameter=parameter_name,
        )
    return frame.reset_index([name for name in frame.index.names if name and name not in frame])


def match_column(frame: pd.DataFrame, name: Hashable) -> Hashable:
    """Return the name of the one column of `frame` that `name` matches, regardless of letter case."""
    columns_by_text = {str(column): column for column in frame.columns}
    column = columns_by_text[match_choice("column", str(name), columns_by_text)]
    if frame[column].ndim > 1:
        raise InputError(f'Several columns are named "{column}". Rename all but one.')
    return column


def find_condition_column(frame: pd.DataFrame, name: Hashable | None) -> Hashable | None:
    """Return the column of conditions, or None. A `name` of None selects the default column, and "" selects none."""
    if name is None:
        matches = (column for column in frame.columns if str(column).strip().lower() == defaults.CONDITION_COLUMN)
        name = next(matches, "")
    return None if name == "" else match_column(frame, name)


def parse_generations(column: pd.Series, column_name: Hashable) -> pd.Series:
    """Return `column` as integers, or raise an InputError that names `column_name` and an invalid value."""
    generations = pd.to_numeric(column, errors="coerce").astype(float)
    is_time_column = column.dtype.kind in "mM"
    is_invalid = ~((generations % 1 == 0) & (generations.abs() < MAX_GENERATION)) | is_time_column
    if is_invalid.any():
        raise InputError(
            f'The column "{column_name}" must number the generations with integers, but it contains '
            f'"{column[is_invalid].iloc[0]}".',
            parameter="generation",
        )
    return generations.astype(np.int64)
