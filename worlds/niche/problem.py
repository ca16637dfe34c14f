"""The regression problem of a niche world: the target, the inputs, and the position of each row on the grid."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import format_list, match_choice
from learnscape.agents.formulas.columns import convert_to_finite_numbers, infer_column_type
from learnscape.worlds.niche import defaults
from learnscape.worlds.niche.arguments import Lags, Names, parse_lags, parse_list

__all__ = ["ColumnRoles", "RegressionProblem", "add_lag_columns", "resolve_column_roles"]

Floats = NDArray[np.float64]

_MAX_GRID_AXES = 2
#: R writes row numbers under this name. The column is not an input by default.
_ROW_NAMES_COLUMN = "rownames"


def add_lag_columns(table: pd.DataFrame, target: str, lags: list[int]) -> pd.DataFrame:
    """Append a column for each of the `lags` of `target`, and drop the first rows, in which some are missing."""
    lag_columns = {f"{target}_lag{lag}": table[target].shift(lag) for lag in lags}
    return table.assign(**lag_columns).iloc[max(lags) :]


@dataclass(frozen=True, eq=False)
class ColumnRoles:
    """The role of each column that a problem uses.

    Attributes:
        target: The column to predict.
        over: The columns that span the grid. If there are none, the grid follows row order.
        inputs: The columns that formulas read.
        lags: The lags of the target that formulas read, in ascending order.
    """

    target: str
    over: tuple[str, ...]
    inputs: tuple[str, ...]
    lags: tuple[int, ...]

    @property
    def variables(self) -> tuple[str, ...]:
        """The names that formulas use: the inputs, and then the lags, such as sales_lag1.

        A series without inputs has Edmonds' names: x is the time period, and x1, x2, … are the lags.
        """
        if self.inputs:
            return (*self.inputs, *(f"{self.target}_lag{lag}" for lag in self.lags))
        return ("x", *(f"x{lag}" for lag in self.lags))

    def read_inputs(self, table: pd.DataFrame) -> tuple[Floats, Floats]:
        """Return the `columns` and `positions` of a `RegressionProblem`, for the rows of `table` that have all lags."""
        max_lag = max(self.lags, default=0)
        if max_lag and len(table) <= max_lag:
            raise InputError(
                f"The table has {len(table)} rows, but lags up to {max_lag} need at least {max_lag + 1}.",
                parameter="lags",
                remedy="Set shorter lags with {lags}.",
            )
        if len(table) == 0:
            raise InputError("The table has no rows.")
        row_indices = np.arange(max_lag, len(table), dtype=float)
        columns = [values[max_lag:] for values in _read_columns(table, self.inputs)] or [row_indices]
        if self.lags:
            series = pd.DataFrame({self.target: _read_columns(table, [self.target])[0]})
            _, *lag_columns = add_lag_columns(series, self.target, list(self.lags)).to_numpy().T
            columns += lag_columns
        positions = [values[max_lag:] for values in _read_columns(table, self.over)] or [row_indices]
        return np.array(columns), np.array(positions)


@dataclass(frozen=True, eq=False)
class RegressionProblem(ColumnRoles):
    """The roles of the columns, with their values in the rows that have all lags.

    Attributes:
        columns: The values of `variables`, with shape (variable_count, row_count).
        observed: The values of the target.
        positions: The values of the `over` columns, or the row indices, with shape (1 or 2, row_count).
        source_table: The table that the values were read from, if there is one.
    """

    columns: Floats = field(repr=False)
    observed: Floats = field(repr=False)
    positions: Floats = field(repr=False)
    source_table: pd.DataFrame | None = field(default=None, repr=False)

    @classmethod
    def from_table(cls, table: pd.DataFrame, roles: ColumnRoles) -> Self:
        """Read the columns of `table` that have `roles`. Raise `InputError` for a value that is not a finite number."""
        columns, positions = roles.read_inputs(table)
        observed = _read_columns(table, [roles.target])[0][max(roles.lags, default=0) :]
        return cls(roles.target, roles.over, roles.inputs, roles.lags, columns, observed, positions, table)

    @classmethod
    def from_arrays(cls, inputs: Mapping[str, Floats], observed: Floats, positions: Floats | None = None) -> Self:
        """Build a problem without lags, and without the cost of a DataFrame.

        Args:
            inputs: The values of each variable. There must be at least one.
            observed: The values of the target, which is named "target".
            positions: A row of values for each of one or two grid axes, which are named "axis 0" and "axis 1". By
                default the grid follows row order.

        Raises:
            InputError: A value is not finite.
        """
        if positions is None:
            over: tuple[str, ...] = ()
            positions = np.arange(len(observed), dtype=float)[np.newaxis]
        else:
            over = tuple(f"axis {axis}" for axis in range(len(positions)))
        return cls(
            target="target",
            over=over,
            inputs=tuple(inputs),
            lags=(),
            columns=_copy_finite_array("inputs", list(inputs.values())),
            observed=_copy_finite_array("observed", observed),
            positions=_copy_finite_array("positions", positions),
        )

    @property
    def table(self) -> pd.DataFrame:
        """The source table, or an equivalent one if the problem was built from arrays."""
        if self.source_table is not None:
            return self.source_table
        inputs = dict(zip(self.inputs, self.columns, strict=True))
        axes = {name: self.positions[axis] for axis, name in enumerate(self.over)}
        return pd.DataFrame({**inputs, **axes, self.target: self.observed})


def resolve_column_roles(
    table: pd.DataFrame, *, target: str | None, over: Names | None, inputs: Names | None, lags: Lags | None
) -> ColumnRoles:
    """Match the names to the columns of `table`, and replace each None by the default that `NicheWorld` documents."""
    column_names = [str(name) for name in table.columns]
    if len(set(column_names)) < len(column_names):
        raise InputError(f"Two columns have the same name. The columns are: {format_list(column_names)}.")
    numeric_names = _find_numeric_columns(table)
    target = _resolve_target(target, column_names, numeric_names)

    over = () if over is None else _match_columns(over, column_names)
    if len(over) > _MAX_GRID_AXES:
        raise InputError(f"over takes one or two columns, not {len(over)}: {format_list(over)}.", parameter="over")
    if inputs is None:
        readable_names = {*numeric_names, *over} - {target}
        inputs = tuple(name for name in column_names if name in readable_names)
    else:
        inputs = _match_columns(inputs, column_names)
    if target in inputs or target in over:
        raise InputError(f'"{target}" is the target, so it cannot also be an input or span the grid.')

    if lags is None and not over:
        lags = defaults.LAGS
    roles = ColumnRoles(target, over, inputs, parse_lags(lags))
    if len(set(roles.variables)) < len(roles.variables):
        raise InputError(
            f"A column has the same name as a lag. Rename it. The variables are: {format_list(roles.variables)}."
        )
    return roles


def _find_numeric_columns(table: pd.DataFrame) -> list[str]:
    """Return the names of the numeric columns, except R's row names and columns in which every value is missing."""
    names = []
    for name, column in table.items():
        is_all_missing = not column.empty and column.isna().all()
        if infer_column_type(column) in ("number", "duration") and not is_all_missing and name != _ROW_NAMES_COLUMN:
            names.append(str(name))
    return names


def _resolve_target(target: str | None, column_names: list[str], numeric_names: list[str]) -> str:
    if target is not None:
        return match_choice("target column", target, column_names)
    if len(numeric_names) != 1:
        raise InputError(
            f"A target is required unless exactly one column is numeric. The columns are: {format_list(column_names)}.",
            parameter="target",
            remedy="Name the column to predict with {target}.",
        )
    return numeric_names[0]


def _match_columns(names: Names, column_names: list[str]) -> tuple[str, ...]:
    """Return the distinct columns that `names` lists, spelled as in the table."""
    matches = [match_choice("column", name, column_names) for name in parse_list(names, column_names)]
    return tuple(dict.fromkeys(matches))


def _read_columns(table: pd.DataFrame, names: Sequence[str]) -> list[Floats]:
    indices_by_name = {str(name): index for index, name in enumerate(table.columns)}
    columns = []
    for name in names:
        matched_name = name if name in indices_by_name else match_choice("column", name, indices_by_name)
        columns.append(convert_to_finite_numbers(table.iloc[:, indices_by_name[matched_name]], name))
    return columns


def _copy_finite_array(name: str, values: Floats | Sequence[Floats]) -> Floats:
    array = np.array(values, dtype=float, order="C")
    if not np.isfinite(array).all():
        raise InputError(f"{name} has a missing or infinite value.", parameter=name)
    return array
