"""The encoding of a DataFrame as an array, and the conversion of formulas between the user's units and scaled units.

Throughout this package, a `table` is a float array of shape (column_count, row_count) in the user's units, in which a
category is the index of its label. The search evolves formulas in scaled units, where values are near 1.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from learnscape.agents._base.errors import InputError
from learnscape.agents.formulas.columns import (
    IndicatorVariable,
    Variable,
    convert_to_finite_numbers,
    convert_to_labels,
    infer_column_type,
)
from learnscape.agents.formulas.evaluation import evaluate_programs
from learnscape.agents.formulas.formula import Formula
from learnscape.agents.formulas.programs import encode_programs
from learnscape.agents.formulas.simplification import simplify_formula
from learnscape.analysis.contexts.array_types import FloatArray

__all__ = ["UNSEEN_LABEL", "Column", "ColumnType", "Schema", "ValueType", "VariableSource"]

ColumnType = Literal["number", "date", "duration", "category", "unused"]
#: How the user's DataFrame holds a column, which determines how a condition must compare it:
#: - "native": it compares directly with the literal of its column type, which for a category is text.
#: - "small_integer": likewise, but arithmetic on it can overflow. This includes booleans.
#: - "zoned": timestamps with a time zone.
#: - "number", "boolean": a category whose labels have that type.
#: - "convertible", "convertible_zoned": it needs a cast, as do float32, dates in text, and labels of other types.
ValueType = Literal["native", "small_integer", "zoned", "number", "boolean", "convertible", "convertible_zoned"]

#: The label index, in a table, of a label that the schema does not have.
UNSEEN_LABEL = -1

#: A text column with more labels than this is treated as an identifier, and is unused.
_MAX_LABEL_COUNT = 10_000
#: A text column with fewer rows per label than this is also treated as an identifier.
_MIN_ROWS_PER_LABEL = 3
#: A text column with fewer non-empty cells per label than this is treated as free-text comments, and is unused.
_MIN_FILLED_CELLS_PER_LABEL = 2
#: Only this many of a column's most frequent labels become variables in formulas.
_MAX_INDICATORS_PER_COLUMN = 12
#: A column's largest absolute value must be below this, and above its reciprocal.
_MAX_MAGNITUDE = 1e60
#: A column whose magnitude is over this multiple of its range, such as years, has an offset.
_MAX_MAGNITUDE_TO_RANGE_RATIO = 10
#: The scale is the smallest power of ten that brings a column's magnitude down to this.
_MAX_SCALED_MAGNITUDE = 15
#: A date without a time, and a time without seconds, have the same order as text and as values.
_SORTABLE_TEXT_PATTERN = r"\d{4}-\d\d-\d\d|\d\d:\d\d"
_TIME_ZONE_PATTERN = r":\d\d(?:\.\d+)? ?(?:Z|[+-][\d:]+)$"
#: Keyed by the results of `pandas.api.types.infer_dtype`.
_LABEL_VALUE_TYPES: dict[str, ValueType] = {
    "string": "native",
    "empty": "native",
    "boolean": "boolean",
    "integer": "number",
    "floating": "number",
    "mixed-integer-float": "number",
}
_ZONED_VALUE_TYPES = ("zoned", "convertible_zoned")
_EXPECTED_VALUES = {"date": "dates, such as 2024-12-31", "duration": "times or durations, such as 11:07:00"}


@dataclass(frozen=True)
class Column:
    """The type and scaling of one column.

    In scaled units a number is (value − offset) / scale, and a category is an indicator variable for each label.
    """

    name: str
    column_type: ColumnType
    #: The labels of a category, most frequent first.
    labels: tuple[str, ...] = ()
    offset: float = 0.0
    scale: float = 1.0
    value_type: ValueType = "native"

    @classmethod
    def from_series(cls, name: str, series: pd.Series, *, is_code: bool = False) -> Self:
        """Infer the type, and the labels or scaling, of the column `name` from the values in `series`.

        With `is_code`, its numbers are labels.
        """
        column_type = "category" if is_code else infer_column_type(series)
        if column_type == "category":
            cells = pd.Series(convert_to_labels(series))
            labels = tuple(cells.value_counts().sort_index().sort_values(kind="stable").index[::-1])
            if not _is_categorical(cells, labels):
                return cls(name, "unused")
            return cls(name, "category", labels, value_type=_infer_label_type(series))

        values = convert_to_finite_numbers(series, name)
        return cls(name, column_type, value_type=_infer_value_type(series, column_type)).with_scaling(values)

    def with_scaling(self, values: FloatArray) -> Self:
        """Return a copy with the offset and the scale that suit `values`."""
        _check_magnitude(self.name, values)
        offset = _choose_offset(values, is_date=self.column_type == "date")
        return replace(self, offset=offset, scale=_choose_scale(values - offset))

    @property
    def is_ordered(self) -> bool:
        """Whether the column holds numbers, dates or durations."""
        return self.column_type not in ("category", "unused")

    @property
    def has_time_zone(self) -> bool:
        """Whether the column holds timestamps with a time zone."""
        return self.value_type in _ZONED_VALUE_TYPES

    def encode_series(self, series: pd.Series) -> FloatArray:
        """Return `series` as numbers in the user's units, or as label indices with `UNSEEN_LABEL` for any other."""
        if self.column_type == "category":
            return pd.Index(self.labels).get_indexer(convert_to_labels(series)).astype(float)
        if self.column_type in _EXPECTED_VALUES and len(series) and infer_column_type(series) != self.column_type:
            expected = _EXPECTED_VALUES[self.column_type]
            raise InputError(f'Column "{self.name}" must contain {expected}, as it did in the first fit.')
        return convert_to_finite_numbers(series, self.name)

    def list_variables(self) -> list[Variable]:
        """List the variables through which formulas can read this column."""
        if self.is_ordered:
            return [self.name]
        # Of two labels, one indicator determines the other.
        labels = self.labels[1:] if len(self.labels) <= 2 else self.labels[:_MAX_INDICATORS_PER_COLUMN]
        return [IndicatorVariable(self.name, label) for label in labels]


class VariableSource(NamedTuple):
    """The column that a scaled variable comes from, and the variable that stands for it in the user's formulas."""

    column_index: int
    user_variable: Variable


@dataclass(frozen=True)
class Schema:
    """The columns of X, and the target column."""

    columns: tuple[Column, ...]
    target: Column

    @property
    def column_names(self) -> list[str]:
        """The names of the columns of X."""
        return [column.name for column in self.columns]

    @cached_property
    def column_indices(self) -> dict[str, int]:
        """The index of each column of X, by its name."""
        return {column.name: index for index, column in enumerate(self.columns)}

    @cached_property
    def variable_sources(self) -> dict[str, VariableSource]:
        """The source of each scaled variable, by its internal name: v00000, v00001, …."""
        sources = [
            VariableSource(column_index, variable)
            for column_index, column in enumerate(self.columns)
            for variable in column.list_variables()
        ]
        return {f"v{index:05}": source for index, source in enumerate(sources)}

    @property
    def variable_scales(self) -> dict[str, float]:
        """The factor that converts each scaled variable to the user's units, by its internal name."""
        return {name: self.columns[source.column_index].scale for name, source in self.variable_sources.items()}

    def encode_table(self, frame: pd.DataFrame, column_indices: Collection[int] | None = None) -> FloatArray:
        """Encode `frame` as a table. If `column_indices` is given, other columns are zeros, as unused ones are."""
        if column_indices is None:
            column_indices = range(len(self.columns))
        table = np.zeros((len(self.columns), len(frame)))
        for index in column_indices:
            column = self.columns[index]
            if column.column_type != "unused":
                table[index] = column.encode_series(frame[column.name])
        return table

    def scale_inputs(self, table: FloatArray) -> FloatArray:
        """Return the value of each scaled variable on each row of `table`."""
        inputs = np.empty((len(self.variable_sources), table.shape[1]))
        for values, (column_index, variable) in zip(inputs, self.variable_sources.values(), strict=True):
            column = self.columns[column_index]
            values[:] = (self._read_variable(variable, table) - column.offset) / column.scale
        return inputs

    def evaluate_formulas(self, formulas: Sequence[Formula], table: FloatArray) -> FloatArray:
        """Evaluate `formulas`, which have the user's names and units, on `table`. The result has a row for each."""
        variables = list(dict.fromkeys(variable for formula in formulas for variable in formula.variables))
        inputs = np.empty((len(variables), table.shape[1]))
        for values, variable in zip(inputs, variables, strict=True):
            values[:] = self._read_variable(variable, table)
        return evaluate_programs(encode_programs([formula.nodes for formula in formulas], variables), inputs)

    def _read_variable(self, variable: Variable, table: FloatArray) -> FloatArray:
        if isinstance(variable, IndicatorVariable):
            column_index = self.column_indices[variable.column]
            return table[column_index] == self.columns[column_index].labels.index(variable.label)
        return table[self.column_indices[variable]]

    def describe_time_zone_mismatches(self, frame: pd.DataFrame, column_indices: Iterable[int]) -> list[str]:
        """Return a sentence for each of `column_indices` that has a time zone in only one of `frame` and the fit."""
        date_columns = [self.columns[index] for index in column_indices if self.columns[index].column_type == "date"]
        return [
            f'Column "{column.name}" has a time zone in only one of X and the model. A time without one is read as UTC.'
            for column in date_columns
            if column.has_time_zone != (_infer_value_type(frame[column.name].head(1), "date") in _ZONED_VALUE_TYPES)
        ]

    def find_column_indices(self, formulas: Iterable[Formula]) -> list[int]:
        """Return the indices of the columns that any of `formulas`, which have the user's names, reads."""
        names = {
            variable.column if isinstance(variable, IndicatorVariable) else variable
            for formula in formulas
            for variable in formula.variables
        }
        return [index for index, column in enumerate(self.columns) if column.name in names]

    def to_user_names(self, formula: Formula) -> Formula:
        """Replace each internal name in `formula` by the user's variable minus its offset. Scales are not changed."""
        replacements: dict[Variable, Formula] = {}
        for name, (column_index, variable) in self.variable_sources.items():
            offset = self.columns[column_index].offset
            if offset:
                replacements[name] = Formula.from_function("subtract" if offset > 0 else "add", variable, abs(offset))
            else:
                replacements[name] = Formula((variable,))
        return formula.substitute_variables(replacements)

    def to_internal_names(self, formula: Formula) -> Formula:
        """Invert `to_user_names`, and simplify."""
        replacements: dict[Variable, Formula] = {
            variable: Formula.from_function("add", name, self.columns[column_index].offset)
            for name, (column_index, variable) in self.variable_sources.items()
        }
        return simplify_formula(formula.substitute_variables(replacements))

    def to_scaled_units(self, formula: Formula) -> Formula:
        """Convert `formula` from the user's names and units to internal names and scaled units."""
        replacements: dict[Variable, Formula] = {}
        for name, (column_index, variable) in self.variable_sources.items():
            column = self.columns[column_index]
            unscaled = Formula.from_function("multiply", column.scale, name)
            replacements[variable] = Formula.from_function("add", unscaled, column.offset)
        shifted = Formula.from_function("subtract", formula.substitute_variables(replacements), self.target.offset)
        return simplify_formula(Formula.from_function("divide", shifted, self.target.scale))


def _infer_label_type(series: pd.Series) -> ValueType:
    distinct_values = np.asarray(series.dropna().unique(), object)
    return _LABEL_VALUE_TYPES.get(pd.api.types.infer_dtype(distinct_values), "convertible")


def _infer_value_type(series: pd.Series, column_type: ColumnType) -> ValueType:
    dtype = series.dtype
    if isinstance(dtype, pd.PeriodDtype):
        return "native"
    if dtype.kind == "M":
        return "native" if series.dt.tz is None else "zoned"
    if dtype.kind in "bui":
        return "native" if dtype.name.lower() == "int64" else "small_integer"
    if dtype.kind == "m" or dtype.name.lower() == "float64":
        return "native"
    if column_type == "number":
        return "convertible"
    texts = series.astype(str)
    if pd.api.types.infer_dtype(series) == "string" and texts.str.fullmatch(_SORTABLE_TEXT_PATTERN).all():
        return "native"
    return "convertible_zoned" if texts.str.contains(_TIME_ZONE_PATTERN).any() else "convertible"


def _is_categorical(cells: pd.Series, labels: Collection[str]) -> bool:
    """Return whether `labels` repeat often enough in `cells` to be neither identifiers nor free-text comments."""
    if len(labels) > min(_MAX_LABEL_COUNT, len(cells) / _MIN_ROWS_PER_LABEL):
        return False
    nonempty_label_count = len(set(labels) - {""})
    filled_cell_count = (cells != "").sum()
    return nonempty_label_count < 2 or nonempty_label_count <= filled_cell_count / _MIN_FILLED_CELLS_PER_LABEL


def _check_magnitude(name: str, values: FloatArray) -> None:
    magnitude = np.abs(values).max()
    if magnitude and not 1 / _MAX_MAGNITUDE < magnitude < _MAX_MAGNITUDE:
        raise InputError(
            f'Column "{name}" has values of magnitude {magnitude:.0e}. Change its units to between 1e-60 and 1e60.'
        )


def _choose_offset(values: FloatArray, *, is_date: bool) -> float:
    """Return the minimum, rounded down, for dates and for `values` that are far from zero. Otherwise return 0."""
    minimum = values.min()
    value_range = values.max() - minimum
    is_far_from_zero = np.abs(values).max() > _MAX_MAGNITUDE_TO_RANGE_RATIO * value_range
    if value_range == 0 or not (is_date or is_far_from_zero):
        return 0.0
    decimals = -math.floor(math.log10(value_range))
    return round(math.floor(minimum * 10.0**decimals) / 10.0**decimals, decimals)


def _choose_scale(values: FloatArray) -> float:
    magnitude = np.abs(values).max()
    if magnitude == 0:
        return 1.0
    return 10.0 ** math.ceil(math.log10(magnitude / _MAX_SCALED_MAGNITUDE))
