"""Conversion of a regressor's X and y, which may be arrays or any library's data frames, to pandas objects."""

from collections.abc import Sequence
from typing import TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_array, column_or_1d

from learnscape.agents._base.errors import InputError
from learnscape.agents.formulas.columns import convert_to_finite_numbers
from learnscape.analysis.contexts.array_types import FloatArray

__all__ = ["TableLike", "convert_target", "convert_to_frame", "has_text_names", "select_weighted_rows"]

TableLike: TypeAlias = pd.DataFrame | ArrayLike

_MAX_WEIGHT = 1e100


def convert_to_frame(X: TableLike, fitted_names: Sequence[str] = ()) -> pd.DataFrame:
    """Convert X to a pandas DataFrame whose column names are text.

    A data frame keeps its names, so the column 7 becomes "7". The columns of an array get `fitted_names` by position
    or, if there are none, the names x0, x1, ….
    """
    if isinstance(X, pd.DataFrame):
        frame = X.set_axis(_convert_column_names(list(X.columns), fitted_names), axis=1)
    elif nw.dependencies.is_into_dataframe(X):
        columns = nw.from_native(X, eager_only=True).iter_columns()
        frame = pd.DataFrame({column.name: _convert_series(column) for column in columns})
    else:
        array = _convert_to_array(X)
        frame = pd.DataFrame(array, columns=_name_by_position(array.shape[1], fitted_names))
    duplicate_names = frame.columns[frame.columns.duplicated()]
    if len(duplicate_names):
        raise InputError(f'Two columns are named "{duplicate_names[0]}". Rename one.', parameter="X")
    return frame


def has_text_names(X: TableLike) -> bool:
    """Return whether X is a data frame whose column names are all text."""
    if isinstance(X, pd.DataFrame):
        return all(isinstance(name, str) for name in X.columns)
    return nw.dependencies.is_into_dataframe(X)


def _convert_column_names(names: list[object], fitted_names: Sequence[str]) -> list[str]:
    """Convert `names` to text. Integers that are not among `fitted_names` may denote the columns of an array."""
    texts = [str(name) for name in names]
    if not fitted_names:
        return texts
    known_names = set(fitted_names)
    array_names = [name if isinstance(name, str) else f"x{name}" for name in names]
    if known_names.issuperset(array_names) and not known_names.issuperset(texts):
        return array_names
    if names == list(range(len(names))) and not any(name.isdecimal() for name in fitted_names):
        return _name_by_position(len(names), fitted_names)  # as in DataFrame(array), which has no names
    return texts


def _name_by_position(column_count: int, fitted_names: Sequence[str]) -> list[str]:
    if fitted_names and column_count != len(fitted_names):
        raise InputError(  # scikit-learn's estimator checks require this wording
            f"X has {column_count} features, but ContextRegressor is expecting {len(fitted_names)} features as input.",
            parameter="X",
        )
    return list(fitted_names) or [f"x{index}" for index in range(column_count)]


def _convert_series(series: nw.Series) -> pd.Series:
    """Convert another library's column to pandas. `Series.to_pandas` would require pyarrow."""
    dtype = series.dtype
    if dtype in (nw.Categorical, nw.Enum):
        return pd.Series(series.to_list(), dtype="category", name=series.name)
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        instants = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return pd.Series(instants.to_numpy(), name=series.name).dt.tz_localize("UTC")
    return pd.Series(series.to_numpy(), name=series.name)


def _convert_to_array(X: ArrayLike) -> FloatArray:
    try:
        return check_array(X, dtype=np.float64, estimator="ContextRegressor", input_name="X")
    except ValueError as error:
        raise InputError(str(error), parameter="X") from None


def convert_target(y: ArrayLike | None, row_count: int) -> pd.Series:
    """Convert y to a named Series of `row_count` finite numbers."""
    if y is None:  # scikit-learn's estimator checks require this wording
        raise InputError("ContextRegressor requires y to be passed, but the target y is None.", parameter="y")
    if isinstance(y, pd.Series):
        series = y
    elif nw.dependencies.is_into_series(y):
        series = _convert_series(nw.from_native(y, series_only=True))
    elif nw.dependencies.is_into_dataframe(y) and y.shape[1] == 1:
        series = convert_to_frame(y).iloc[:, 0]
    else:
        try:
            series = pd.Series(column_or_1d(y, warn=True))
        except ValueError as error:
            raise InputError(str(error), parameter="y") from None
    if len(series) != row_count or row_count == 0:
        raise InputError(
            f"X has {row_count:,} rows and y has {len(series):,}. They need the same number, above 0.", parameter="y"
        )
    name = "y" if series.name in (None, "") else str(series.name)
    return pd.Series(convert_to_finite_numbers(series, name), name=name)


def select_weighted_rows(
    frame: pd.DataFrame, target: pd.Series, sample_weight: ArrayLike | None
) -> tuple[pd.DataFrame, pd.Series, FloatArray]:
    """Validate `sample_weight`, and return the rows of `frame` and `target` whose weight is not 0, with the weights."""
    try:
        weights = np.asarray(1 if sample_weight is None else sample_weight, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must contain numbers: {error}.", parameter="sample_weight") from None
    if weights.shape not in ((), (len(frame),)):
        raise InputError(
            f"sample_weight has the shape {weights.shape}, but X has {len(frame):,} rows.", parameter="sample_weight"
        )
    weights = np.broadcast_to(weights, len(frame))
    invalid_rows = np.flatnonzero(~((weights >= 0) & (weights < _MAX_WEIGHT)))
    if len(invalid_rows):
        raise InputError(
            f"sample_weight is {weights[invalid_rows[0]]:g} in row {frame.index[invalid_rows[0]]}. "
            f"A weight must not be negative or missing, and must be below {_MAX_WEIGHT:g}.",
            parameter="sample_weight",
        )
    if not weights.any():
        raise InputError(
            "sample_weight is zero in every row. At least one weight must be positive.", parameter="sample_weight"
        )
    is_kept = weights > 0
    return (frame, target, weights) if is_kept.all() else (frame[is_kept], target[is_kept], weights[is_kept])
