"""The immutable value type of a formula."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents.formulas.columns import IndicatorVariable, NamedColumns, Variable, read_variable
from learnscape.agents.formulas.evaluation import evaluate_programs
from learnscape.agents.formulas.notation import Leaf, Node, fold_nodes, format_bracket_notation, format_formula
from learnscape.agents.formulas.parser import parse_formula
from learnscape.agents.formulas.programs import encode_programs
from learnscape.agents.functions import FUNCTIONS, Primitive

if TYPE_CHECKING:
    from sympy import Basic, Expr

__all__ = ["Formula", "format_latex"]

#: Edmonds assigns formulas to one species if their bracket notations share a prefix of this length.
SPECIES_PREFIX_LENGTH = 25

#: Larger constants are exported to sympy as floats, because a float64 has only about 15 significant digits.
_MAX_SYMPY_INTEGER = 1e15
_LATEX_ESCAPES = {ord(character): "\\" + character for character in "#$%&_{}"} | {
    ord("\\"): r"\textbackslash{}",
    ord("^"): r"\textasciicircum{}",
    ord("~"): r"\textasciitilde{}",
}


@dataclass(frozen=True, repr=False)
class Formula:
    """An expression in the columns of a table.

    Create one with `Formula.parse`, and call it on a table. `str(formula)` has every constant at full precision, so
    the printed text computes the same values.

    Args:
        nodes: Constants, variables and functions, in postfix order.

    Examples:
        >>> formula = Formula.parse("a*sqrt(2*b)")
        >>> formula({"a": [1, 3], "b": 8})
        array([ 4., 12.])
    """

    nodes: tuple[Node, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse a formula. The text is never executed.

        Args:
            text: An expression with Python's operators, such as "a*sin(2*b) + `unit price`**2". A column name that
                is not an identifier goes in backticks. `(column == "label")` is 1 where it is true, and otherwise 0.

        Returns:
            The formula.

        Raises:
            InputError: `text` has a syntax error or an unknown function, or exceeds a size limit.
        """
        return cls(parse_formula(text))

    @classmethod
    def from_function(cls, function_name: str, *arguments: "Formula | Leaf") -> Self:
        """Apply a function to arguments.

        Args:
            function_name: A key of `FUNCTIONS`.
            *arguments: Formulas, variables or numbers, as many as the function takes.

        Returns:
            The formula whose root is the function.

        Examples:
            >>> Formula.from_function("multiply", 2, "x")
            Formula.parse('2*x')
        """
        nodes: list[Node] = []
        for argument in arguments:
            nodes.extend(argument.nodes if isinstance(argument, Formula) else [argument])
        nodes = [float(node) if isinstance(node, int | np.number) else node for node in nodes]
        return cls((*nodes, FUNCTIONS[function_name]))

    @property
    def size(self) -> int:
        """The number of nodes."""
        return len(self.nodes)

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The variables that the formula reads, in order of first use."""
        return tuple(dict.fromkeys(node for node in self.nodes if isinstance(node, str | IndicatorVariable)))

    @cached_property
    def species(self) -> str:
        """The prefix of the formula in Edmonds' bracket notation, which identifies its species."""
        return format_bracket_notation(self.nodes)[:SPECIES_PREFIX_LENGTH]

    def __call__(self, data: NamedColumns) -> NDArray[np.floating]:
        """Evaluate the formula.

        Args:
            data: A DataFrame, or a mapping from column names to arrays or numbers, which are broadcast together.

        Returns:
            The value in each row, which is NaN or infinite where the formula is undefined. It is float32 only if
            every column that the formula reads is float32.

        Raises:
            InputError: `data` has no column names, or a column is absent, is not numeric or has another length.
        """
        if not isinstance(data, pd.DataFrame | pd.Series | Mapping):
            raise InputError(
                f"A formula reads columns by name. Pass a DataFrame or a dict of arrays, not {type(data).__name__}.",
                parameter="data",
            )
        variables = self.variables
        columns = _stack_variables(data, variables)
        result_shape = columns.shape[1:]
        flat_columns = columns.reshape(len(columns), math.prod(result_shape))
        return evaluate_programs(encode_programs([self.nodes], variables), flat_columns)[0].reshape(result_shape)

    def substitute_variables(self, replacements: Mapping[Variable, "Formula"]) -> "Formula":
        """Replace variables by formulas.

        Args:
            replacements: The formula for each variable to replace. Other variables are kept.

        Returns:
            A new formula.
        """
        nodes: list[Node] = []
        for node in self.nodes:
            if node in replacements:
                nodes.extend(replacements[node].nodes)  # type: ignore[index]
            else:
                nodes.append(node)
        return Formula(tuple(nodes))

    def to_sympy(self) -> "Expr":
        """Convert the formula to sympy.

        Returns:
            An expression whose symbols are named after the columns. An indicator is the symbol `[column = label]`.
        """
        import sympy

        def convert_leaf(leaf: Leaf) -> "Expr":
            if isinstance(leaf, IndicatorVariable):
                return sympy.Symbol(f"[{leaf.column} = {leaf.label}]")
            if isinstance(leaf, str):
                return sympy.Symbol(leaf)
            if leaf.is_integer() and abs(leaf) < _MAX_SYMPY_INTEGER:
                return sympy.Integer(int(leaf))
            return sympy.Float(leaf)

        def apply_primitive(primitive: Primitive, *arguments: "Expr") -> "Expr":
            if primitive.symbolic is None:
                return primitive.scalar_function(*arguments)
            return primitive.symbolic(sympy, *arguments)

        return fold_nodes(self.nodes, convert_leaf, apply_primitive)

    def to_latex(self) -> str:
        """Convert the formula to LaTeX.

        Returns:
            Source for math mode, in which a column name is escaped and set as text unless it is a single letter.
        """
        return format_latex(self.to_sympy())

    def __str__(self) -> str:
        return format_formula(self.nodes)

    def __repr__(self) -> str:
        return f"Formula.parse({str(self)!r})"


def format_latex(expression: "Basic") -> str:
    """Format a sympy `expression` as LaTeX, in which each symbol's name is escaped text unless it is one letter."""
    import sympy

    symbol_names = {symbol: _format_latex_name(symbol.name) for symbol in expression.free_symbols}
    return str(sympy.latex(expression, symbol_names=symbol_names, mul_symbol="dot"))


def _stack_variables(table: NamedColumns, variables: tuple[Variable, ...]) -> NDArray[np.floating]:
    """Return the values of `variables`, broadcast to one shape and stacked along a new first axis."""
    if not variables:
        return np.empty((0, _count_rows(table)))
    columns = [read_variable(table, variable) for variable in variables]
    try:
        return np.stack(np.broadcast_arrays(*columns))
    except ValueError:
        shapes = {variable: column.shape for variable, column in zip(variables, columns, strict=True)}
        raise InputError(f"The columns must have equal lengths, but their shapes are {shapes}.") from None


def _count_rows(table: NamedColumns) -> int:
    if isinstance(table, pd.DataFrame):
        return len(table)
    return max(map(np.size, dict(table).values()), default=1)


def _format_latex_name(name: str) -> str:
    if len(name) == 1 and name.isalpha():
        return name
    return rf"\text{{{name.translate(_LATEX_ESCAPES)}}}"
