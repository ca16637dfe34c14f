"""The nodes of a formula, and their formatting as text that `parser.parse_formula` reads back exactly.

Nodes are in postfix order: a*sin(2*b) is ("a", 2.0, "b", multiply, sin, multiply).
"""

import keyword
import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from learnscape.agents.formulas.columns import IndicatorVariable, Variable
from learnscape.agents.functions import Primitive

__all__ = [
    "IDENTIFIER_PATTERN",
    "OPERATORS",
    "POWER_PRECEDENCE",
    "SIGN_PRECEDENCE",
    "SUM_PRECEDENCE",
    "Leaf",
    "Node",
    "fold_nodes",
    "format_bracket_notation",
    "format_formula",
    "format_number",
    "quote_name",
]

T = TypeVar("T")
Leaf = float | Variable
Node = Leaf | Primitive

IDENTIFIER_PATTERN = r"[^\W\d]\w*"

# Python's operator precedence, lowest first.
SUM_PRECEDENCE = 0
PRODUCT_PRECEDENCE = 1
SIGN_PRECEDENCE = 2
POWER_PRECEDENCE = 3
ATOM_PRECEDENCE = 4


class Operator(NamedTuple):
    """An infix operator, and the name of the primitive that it denotes."""

    symbol: str
    function_name: str
    precedence: int


OPERATORS = (
    Operator("+", "add", SUM_PRECEDENCE),
    Operator("-", "subtract", SUM_PRECEDENCE),
    Operator("*", "multiply", PRODUCT_PRECEDENCE),
    Operator("/", "divide", PRODUCT_PRECEDENCE),
    Operator("**", "power", POWER_PRECEDENCE),
)
_OPERATORS_BY_FUNCTION = {operator.function_name: operator for operator in OPERATORS}

#: The text of a subexpression, and the precedence of its outermost operator.
_Expression = tuple[str, int]


def fold_nodes(nodes: Sequence[Node], convert_leaf: Callable[[Leaf], T], apply_primitive: Callable[..., T]) -> T:
    """Reduce `nodes` bottom-up, with `convert_leaf(leaf)` and `apply_primitive(primitive, *arguments)`."""
    stack: list[T] = []
    for node in nodes:
        if isinstance(node, Primitive):
            stack[-node.arity :] = [apply_primitive(node, *stack[-node.arity :])]
        else:
            stack.append(convert_leaf(node))
    return stack[0]


def quote_name(column_name: str) -> str:
    """Return `column_name` in backticks, unless it is an identifier and not a Python keyword."""
    is_identifier = column_name.isidentifier() and re.fullmatch(IDENTIFIER_PATTERN, column_name)
    if is_identifier and not keyword.iskeyword(column_name):
        return column_name
    return "`" + column_name.replace("`", "``") + "`"


def format_number(value: float) -> str:
    """Return the shortest text that parses to exactly `value`."""
    return repr(float(value)).removesuffix(".0")


def format_formula(nodes: Sequence[Node]) -> str:
    """Format `nodes` in infix notation, with parentheses only where they are needed."""
    text, _ = fold_nodes(nodes, _format_leaf, _format_application)
    return text


def format_bracket_notation(nodes: Sequence[Node]) -> str:
    """Format `nodes` in Edmonds' bracket notation, such as [ PLUS [ x1] [ 0.641]]."""

    def format_leaf(leaf: Leaf) -> str:
        text, _ = _format_leaf(leaf)
        return f"[ {text}]"

    def format_application(primitive: Primitive, *arguments: str) -> str:
        return f"[ {primitive.edmonds_name} {' '.join(arguments)}]"

    return fold_nodes(nodes, format_leaf, format_application)


def _format_leaf(leaf: Leaf) -> _Expression:
    if isinstance(leaf, IndicatorVariable):
        escaped_label = leaf.label.replace('"', '""')
        return f'({quote_name(leaf.column)} == "{escaped_label}")', ATOM_PRECEDENCE
    if isinstance(leaf, str):
        return quote_name(leaf), ATOM_PRECEDENCE
    has_sign = math.copysign(1, leaf) < 0
    return format_number(leaf), SIGN_PRECEDENCE if has_sign else ATOM_PRECEDENCE


def _format_application(primitive: Primitive, *arguments: _Expression) -> _Expression:
    if primitive.name == "square":
        return f"{_format_operand(arguments[0], ATOM_PRECEDENCE)}**2", POWER_PRECEDENCE
    if primitive.name == "negate":
        return f"-{_format_operand(arguments[0], POWER_PRECEDENCE)}", SIGN_PRECEDENCE
    if primitive.name == "hinge":
        return f"max({arguments[0][0]}, 0)", ATOM_PRECEDENCE
    if primitive.name == "min" and arguments[0][1] == ATOM_PRECEDENCE and arguments[0][0].startswith("max("):
        return f"clip{arguments[0][0].removeprefix('max')[:-1]}, {arguments[1][0]})", ATOM_PRECEDENCE
    if primitive.name in _OPERATORS_BY_FUNCTION:
        return _format_infix(_OPERATORS_BY_FUNCTION[primitive.name], *arguments)
    return f"{primitive.name}({', '.join(text for text, _ in arguments)})", ATOM_PRECEDENCE


def _format_infix(operator: Operator, left: _Expression, right: _Expression) -> _Expression:
    symbol, _, precedence = operator
    is_right_associative = precedence == POWER_PRECEDENCE
    left_text = _format_operand(left, precedence + 1 if is_right_associative else precedence)
    right_text = _format_operand(right, precedence + 1)
    if right_text.startswith("-"):  # avoids two adjacent operators, as in a - -b
        right_text = f"({right_text})"
    if precedence == SUM_PRECEDENCE:
        return f"{left_text} {symbol} {right_text}", precedence
    return f"{left_text}{symbol}{right_text}", precedence


def _format_operand(operand: _Expression, min_precedence: int) -> str:
    text, precedence = operand
    return text if precedence >= min_precedence else f"({text})"
