"""The rows and columns of a file that `learnscape contexts` fits."""

from collections.abc import Collection
from typing import NamedTuple

import pandas as pd

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import format_list
from learnscape.agents.formulas.columns import infer_column_type
from learnscape.runs.options.contexts import ContextsOptions
from learnscape.runs.options.shared import join_repeated
from learnscape.runs.readers.cell_parsing import normalize_name
from learnscape.runs.readers.columns import NonNumericCellError
from learnscape.runs.readers.problems import drop_incomplete_rows
from learnscape.runs.readers.tables import read_table
from learnscape.runs.reports.predict import ROW_COLUMN
from learnscape.worlds.niche.arguments import parse_list

__all__ = ["TrainingData", "load_training_data"]

#: A column with a larger fraction of missing values is dropped unless an option names it. In any other column, a
#: missing value drops its row.
MAX_MISSING_FRACTION = 0.25
#: The normalized names of columns that usually identify rows.
_ROW_ID_NAMES = ("rownames", "rowname", "rowid", "index", "id")
#: An integer without a leading zero that fits in 64 bits.
_PLAIN_INTEGER_PATTERN = r"0|-?[1-9][0-9]{0,17}"


class TrainingData(NamedTuple):
    """The inputs, the target and the weights, with the columns that were dropped, and notes on all that was."""

    X: pd.DataFrame
    y: pd.Series
    weights: pd.Series
    dropped_names: list[str]
    notes: list[str]


def load_training_data(options: ContextsOptions) -> TrainingData:
    """Read the table, and drop unusable rows and columns. If only the target is left, the input is the row number."""
    target_name = options.target
    requested_names = [*_parse_column_names(options.inputs), *_parse_column_names(options.over)]
    table = _read_training_table(options, requested_names)
    weights = _remove_weights(table, options)
    notes = []

    checked_names = _find_columns_requiring_values(table, target_name)
    missing_fractions = table.loc[table[target_name].notna(), checked_names].isna().mean()
    sparse_names = [
        name for name in checked_names if missing_fractions[name] > MAX_MISSING_FRACTION and name not in requested_names
    ]
    if sparse_names:
        notes.append(f"Dropped {format_list(sparse_names)}: missing in over {MAX_MISSING_FRACTION:.0%} of rows.")
    table = table.drop(columns=sparse_names)

    complete_rows = drop_incomplete_rows(table, [name for name in checked_names if name not in sparse_names])
    if complete_rows.table.empty:
        raise InputError(
            f"Every row has a missing value in one of these columns: {format_list(complete_rows.incomplete_columns)}.",
            parameter="inputs",
            remedy="Choose others with {inputs}.",
        )
    if complete_rows.dropped_count:
        notes.append(complete_rows.note)

    id_names = [name for name in table if name not in (*requested_names, target_name) and _is_row_id(table[name])]
    if id_names:
        notes.append(f"Dropped {format_list(id_names)}, which only identifies the rows. To use it, give --inputs.")
    X = complete_rows.table.drop(columns=[target_name, *id_names])
    if X.columns.empty:
        X = X.assign(**{ROW_COLUMN: X.index})
    return TrainingData(X, complete_rows.table[target_name], weights[X.index], [*sparse_names, *id_names], notes)


def _remove_weights(table: pd.DataFrame, options: ContextsOptions) -> pd.Series:
    """Remove the column of weights from `table`, and return it. Without one, every weight is 1."""
    if not options.weights:
        return pd.Series(1.0, table.index)
    if options.weights == options.target:
        raise InputError(f'"{options.weights}" cannot be both the target and the weights.', parameter="weights")
    weights = table.pop(options.weights)
    invalid = weights[~(weights >= 0) & table[options.target].notna()]
    if len(invalid):
        description = "missing" if invalid.isna().iloc[0] else f"{invalid.iloc[0]:g}"
        raise InputError(
            f'Column "{options.weights}" is {description} in row {invalid.index[0]}, but a weight must be 0 or more.',
            parameter="weights",
        )
    return weights


def _parse_column_names(option_values: list[str] | None) -> list[str]:
    return parse_list(join_repeated(option_values) or ())


def _read_training_table(options: ContextsOptions, requested_names: Collection[str]) -> pd.DataFrame:
    """Read the table, with rows numbered from 1."""
    category_names = _parse_column_names(options.categories)
    try:
        table = read_table(
            options.table,
            numbers=[options.target, *filter(None, [options.weights])],
            columns=requested_names,
            text=category_names,
            others="dropped" if join_repeated(options.inputs) else "typed",
            **options.file_format,
        )
    except NonNumericCellError as error:
        remedy = f"{error.remedy} If the column holds labels, name it with {{categories}}.".lstrip()
        raise InputError(error.message, parameter="categories", remedy=remedy) from None
    for name in category_names:
        table[name] = _convert_to_category(table[name])
    return table.set_axis(table.index + 1)


def _convert_to_category(labels: pd.Series) -> pd.Series:
    """Keep `labels` as text unless all are plain integers, which conditions then compare as `read_csv` reads them."""
    if labels.dropna().astype(str).str.fullmatch(_PLAIN_INTEGER_PATTERN).all():
        labels = labels.astype("Int64")
    return labels.astype("category")


def _find_columns_requiring_values(table: pd.DataFrame, target_name: str) -> list[str]:
    """Return all columns but the categories, in which a missing value is a label. An empty column is no category."""
    rows = table[table[target_name].notna()]
    return [name for name in rows if infer_column_type(rows[name]) != "category" or rows[name].isna().all()]


def _is_row_id(column: pd.Series) -> bool:
    return normalize_name(str(column.name)) in _ROW_ID_NAMES and column.dtype.kind in "iuf" and column.is_unique
