"""The variables of formulas, and the conversion of a table's columns to numbers, dates, durations and labels."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import format_list

__all__ = [
    "IndicatorVariable",
    "NamedColumns",
    "Variable",
    "convert_to_dates",
    "convert_to_durations",
    "convert_to_finite_numbers",
    "convert_to_labels",
    "convert_to_numbers",
    "infer_column_type",
    "read_variable",
]

_EPOCH_YEAR = 1970
_EPOCH = pd.Timestamp(f"{_EPOCH_YEAR}-01-01").as_unit("us")
_YEAR_LENGTH = pd.Timedelta(days=365.25).as_unit("us")
#: A year near 2000 is a float with a resolution of 7 µs. Instants are rounded up to this unit, so that comparing them
#: with a multiple of it gives the same result in years as in timestamps.
_DATE_RESOLUTION = pd.Timedelta(microseconds=100).as_unit("us")
_DAY_LENGTH = pd.Timedelta(days=1)
_ISO_DATE_PATTERN = r"\d{4}-\d\d-\d\d"
_HOURS_AND_MINUTES_PATTERN = r"[0-2]\d:[0-5]\d"
_CLOCK_PATTERN = rf"-?\d+:[0-5]\d:[0-5]\d(?:\.\d+)?|{_HOURS_AND_MINUTES_PATTERN}"
_LEADING_ZERO_PATTERN = r"0\d+"
#: The type of a text column is inferred from at most this many evenly spaced values.
_TYPE_SAMPLE_SIZE = 1000


class IndicatorVariable(NamedTuple):
    """The variable that is 1 in the rows where `column` equals `label`, and 0 elsewhere."""

    column: str
    label: str


#: The name of a numeric column, or an indicator of one label in a categorical column.
Variable = str | IndicatorVariable
#: A table, one row of a table, or a mapping from column names to arrays or numbers.
NamedColumns: TypeAlias = pd.DataFrame | pd.Series | Mapping[str, Any]


def read_variable(table: NamedColumns, variable: Variable) -> NDArray[np.floating]:
    """Return the values of `variable` in `table`."""
    column_name = variable.column if isinstance(variable, IndicatorVariable) else variable
    keys_by_name = {str(key): key for key in table.keys()}  # noqa: SIM118 (iterating over a Series gives its values)
    if column_name not in keys_by_name:
        raise InputError(f'The table has no column "{column_name}". Available columns: {format_list(keys_by_name)}.')
    values = table[keys_by_name[column_name]]
    if isinstance(variable, IndicatorVariable):
        return (convert_to_labels(values) == variable.label).astype(float)
    return convert_to_numbers(values, column_name)


def infer_column_type(column: pd.Series) -> Literal["number", "date", "duration", "category"]:
    """Infer the type of `column`. A time of day is the duration since midnight.

    Text in which most values are numbers, ISO dates or times has that type, so that conversion reports the invalid
    values. Text that contains a code with a leading zero, such as 0011, is a category.
    """
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return "date"
    if column.dtype.kind == "m":
        return "duration"
    if column.dtype.kind not in "OU":
        return "number"
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "category"
    stride = len(column) // _TYPE_SAMPLE_SIZE + 1
    sample = column.dropna().iloc[::stride].astype(object)
    texts = sample.map(str).astype(str)
    if _is_majority(texts.str.match(_ISO_DATE_PATTERN)):
        return "date"
    if pd.api.types.infer_dtype(sample) == "timedelta" or _is_majority(texts.str.fullmatch(_CLOCK_PATTERN)):
        return "duration"
    if _is_majority(pd.to_numeric(sample, errors="coerce").notna()):
        has_code = column.drop_duplicates().astype(str).str.fullmatch(_LEADING_ZERO_PATTERN).any()
        return "category" if has_code else "number"
    return "category"


def _is_majority(flags: pd.Series) -> bool:
    return flags.mean() > 0.5


def convert_to_numbers(values: ArrayLike, column_name: str) -> NDArray[np.floating]:
    """Convert `values` to floats, with NaN for missing values. `column_name` labels them in errors.

    A date becomes years of 365.25 days, with 1 January 1970 as 1970.0. It is taken in UTC if it has a
    time zone. A duration becomes days.
    """
    if getattr(values, "dtype", None) in (np.float64, np.float32):
        return np.atleast_1d(np.asarray(values))
    column = _convert_to_series(values).infer_objects()
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    column_type = infer_column_type(column)
    if column_type == "date":
        timestamps = pd.to_datetime(column, utc=True, format="ISO8601", errors="coerce").dt.tz_localize(None)
        numbers = _EPOCH_YEAR + (timestamps.dt.ceil(_DATE_RESOLUTION).dt.as_unit("us") - _EPOCH) / _YEAR_LENGTH
    elif column_type == "duration":
        numbers = _parse_durations(column) / _DAY_LENGTH
    else:
        numbers = pd.to_numeric(column, errors="coerce")
    invalid_values = column[numbers.isna() & column.notna()]
    if len(invalid_values):
        raise InputError(
            f'Column "{column_name}" must contain numbers, '
            f'but row {invalid_values.index[0]} contains "{invalid_values.iloc[0]}".'
        )
    return numbers.to_numpy(float, na_value=np.nan)


def _parse_durations(column: pd.Series) -> pd.Series:
    if column.dtype.kind == "m":
        return column
    texts = column.astype(str).str.replace(f"^({_HOURS_AND_MINUTES_PATTERN})$", r"\1:00", regex=True)
    return pd.to_timedelta(texts.where(texts.str.contains(":")), errors="coerce")  # pandas reads "5" as nanoseconds


def convert_to_finite_numbers(column: pd.Series, column_name: str) -> NDArray[np.float64]:
    """Convert `column` to float64, and raise `InputError` for a missing or infinite value."""
    values = convert_to_numbers(column, column_name).astype(float)
    invalid_rows = np.flatnonzero(~np.isfinite(values))
    if len(invalid_rows):
        row = invalid_rows[0]
        description = "a missing value (NaN)" if np.isnan(values[row]) else "an infinite value"
        raise InputError(
            f'Column "{column_name}" has {description} in row {column.index[row]}. Replace the value, or drop the row.'
        )
    return values


def convert_to_dates(years: ArrayLike) -> NDArray[np.datetime64]:
    """Invert `convert_to_numbers` for dates."""
    tick_counts = np.rint((np.asarray(years) - _EPOCH_YEAR) * (_YEAR_LENGTH / _DATE_RESOLUTION))
    return _EPOCH.to_datetime64() + tick_counts.astype("int64") * _DATE_RESOLUTION.to_timedelta64()


def convert_to_durations(days: ArrayLike) -> NDArray[np.timedelta64]:
    """Invert `convert_to_numbers` for durations, to the nearest microsecond."""
    microseconds = np.rint(np.asarray(days) * (_DAY_LENGTH / pd.Timedelta(microseconds=1)))
    return microseconds.astype("int64").astype("timedelta64[us]")


def convert_to_labels(values: ArrayLike) -> NDArray[np.object_]:
    """Convert categories to text, with "" for missing values. The numbers 1 and 1.0 give the same label."""
    codes, categories = pd.factorize(_convert_to_series(values))
    labels = [_format_label(category) for category in categories]
    return np.array([*labels, ""], object)[codes]  # the code of a missing value is −1


def _format_label(category: object) -> str:
    if isinstance(category, float) and category.is_integer():
        return str(int(category))
    return str(category)


def _convert_to_series(values: ArrayLike) -> pd.Series:
    try:
        return pd.Series(values)
    except ValueError as error:
        raise InputError(f"A column must be one-dimensional: {error}.") from None
