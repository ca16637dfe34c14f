"""The parser of formulas. It builds postfix nodes from text, and never executes the text."""

import math
import re

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import match_choice
from learnscape.agents.formulas.columns import IndicatorVariable
from learnscape.agents.formulas.notation import (
    IDENTIFIER_PATTERN,
    OPERATORS,
    POWER_PRECEDENCE,
    SIGN_PRECEDENCE,
    SUM_PRECEDENCE,
    Node,
)
from learnscape.agents.functions import FUNCTIONS, Primitive

__all__ = ["parse_formula"]

MAX_TEXT_LENGTH = 100_000
MAX_NODE_COUNT = 5_000
#: Keeps the parser within Python's recursion limit.
MAX_NESTING_DEPTH = 200

# How much of the text and of a token an error message quotes.
_MAX_QUOTED_TEXT_LENGTH = 60
_MAX_QUOTED_TOKEN_LENGTH = 20

_OPERATORS_BY_SYMBOL = {operator.symbol: operator for operator in OPERATORS}
_SYMBOL_ALIASES = {"^": "**", "−": "-", "×": "*", "·": "*"}
_END_TOKEN = ""
_TOKEN_PATTERN = re.compile(
    rf"""
    (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
    |(?P<identifier>{IDENTIFIER_PATTERN})
    |(?P<quoted_name>`(?:[^`]|``)*+`)
    |(?P<label>"(?:[^"]|"")*+")
    |(?P<symbol>\*\*|==|\S)
    """,
    re.VERBOSE,
)


def parse_formula(text: str) -> tuple[Node, ...]:
    """Parse `text` into nodes in postfix order. Raise `InputError` if it is invalid or exceeds a size limit."""
    if not isinstance(text, str):
        raise InputError(f"A formula must be text, not {type(text).__name__}.")
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(f"The formula exceeds the limit of {MAX_TEXT_LENGTH:,} characters.")
    nodes = _Parser(text).parse_text()
    if len(nodes) > MAX_NODE_COUNT:
        raise InputError(f"The formula exceeds the limit of {MAX_NODE_COUNT:,} nodes.")
    return nodes


class _Parser:
    """A precedence-climbing parser with one token of lookahead."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._nodes: list[Node] = []
        self._matches = _TOKEN_PATTERN.finditer(text)
        self._token = _END_TOKEN
        self._token_type: str | None = None
        self._token_offset = 0
        self._consume_token()

    def parse_text(self) -> tuple[Node, ...]:
        """Parse the entire text as one expression."""
        self._parse_expression(SUM_PRECEDENCE, depth=0)
        if self._token != _END_TOKEN:
            raise self._build_syntax_error("an operator such as *")
        return tuple(self._nodes)

    def _consume_token(self) -> str:
        """Return the current token, and advance to the next."""
        consumed_token = self._token
        match = next(self._matches, None)
        if match is None:
            self._token = _END_TOKEN
            self._token_type = None
        else:
            self._token = _SYMBOL_ALIASES.get(match[0], match[0])
            self._token_type = match.lastgroup
            self._token_offset = match.start()
        return consumed_token

    def _expect_token(self, expected: str) -> None:
        if self._token != expected:
            raise self._build_syntax_error(f'"{expected}"')
        self._consume_token()

    def _build_syntax_error(self, expected: str) -> InputError:
        if self._token == _END_TOKEN:
            actual = "the end of the text"
        else:
            actual = f'"{self._token[:_MAX_QUOTED_TOKEN_LENGTH]}" at character {self._token_offset + 1}'
        quoted_text = self._text[:_MAX_QUOTED_TEXT_LENGTH]
        return InputError(f'Cannot parse the formula "{quoted_text}": expected {expected}, but found {actual}.')

    def _parse_expression(self, min_precedence: int, depth: int) -> None:
        """Parse operands that are joined by operators of at least `min_precedence`."""
        if depth > MAX_NESTING_DEPTH:
            raise InputError(f"The formula exceeds the limit of {MAX_NESTING_DEPTH} levels of nesting.")
        self._parse_operand(depth + 1)
        while self._token in _OPERATORS_BY_SYMBOL and _OPERATORS_BY_SYMBOL[self._token].precedence >= min_precedence:
            operator = _OPERATORS_BY_SYMBOL[self._consume_token()]
            if operator.precedence == POWER_PRECEDENCE:  # right-associative, and the exponent may have a sign
                self._parse_expression(SIGN_PRECEDENCE, depth + 1)
            else:
                self._parse_expression(operator.precedence + 1, depth + 1)
            if operator.function_name == "power" and self._nodes[-1] == 2:
                self._nodes[-1] = FUNCTIONS["square"]
            else:
                self._nodes.append(FUNCTIONS[operator.function_name])

    def _parse_operand(self, depth: int) -> None:
        if self._token in ("+", "-"):
            sign = self._consume_token()
            self._parse_expression(SIGN_PRECEDENCE, depth)
            if sign == "-":
                self._negate_last_operand()
        elif self._token == "(":
            self._consume_token()
            self._parse_expression(SUM_PRECEDENCE, depth)
            self._expect_token(")")
        elif self._token_type == "number":
            if math.isinf(float(self._token)):
                raise self._build_syntax_error("a number below 1e308")
            self._nodes.append(float(self._consume_token()))
        elif self._token_type == "quoted_name":
            self._parse_variable(_remove_quotes(self._consume_token()))
        elif self._token_type == "identifier":
            name = self._consume_token()
            if self._token == "(" and name == "clip":
                self._parse_clip(depth)
            elif self._token == "(":
                self._parse_call(_find_function(name), depth)
            else:
                self._parse_variable(name)
        else:
            raise self._build_syntax_error('a number, a name or "("')

    def _negate_last_operand(self) -> None:
        root = self._nodes[-1]
        if isinstance(root, float):
            self._nodes[-1] = -root
        else:
            self._nodes.append(FUNCTIONS["negate"])

    def _parse_call(self, primitive: Primitive, depth: int) -> None:
        self._expect_token("(")
        self._parse_expression(SUM_PRECEDENCE, depth)
        if primitive.arity == 2:
            self._expect_token(",")
            self._parse_expression(SUM_PRECEDENCE, depth)
        self._expect_token(")")
        self._append_primitive(primitive)

    def _parse_clip(self, depth: int) -> None:
        """Parse the arguments of clip(x, lower, upper), which is min(max(x, lower), upper)."""
        self._expect_token("(")
        self._parse_expression(SUM_PRECEDENCE, depth)
        for function_name in ("max", "min"):
            self._expect_token(",")
            self._parse_expression(SUM_PRECEDENCE, depth)
            self._append_primitive(FUNCTIONS[function_name])
        self._expect_token(")")

    def _append_primitive(self, primitive: Primitive) -> None:
        if primitive.name == "max" and self._nodes[-1] == 0:
            self._nodes[-1] = FUNCTIONS["hinge"]
        else:
            self._nodes.append(primitive)

    def _parse_variable(self, column_name: str) -> None:
        """Parse what follows a column's name: nothing, or `== "label"` for an indicator variable."""
        if self._token != "==":
            self._nodes.append(column_name)
            return
        self._consume_token()
        if self._token_type != "label":
            raise self._build_syntax_error("a label in double quotes")
        self._nodes.append(IndicatorVariable(column_name, _remove_quotes(self._consume_token())))


def _find_function(name: str) -> Primitive:
    try:
        return FUNCTIONS[match_choice("function", name, FUNCTIONS)]
    except InputError as error:
        advice = "If it is your own, define it with @formula_function first."
        raise InputError(f"{error} {advice}", parameter=error.parameter) from None


def _remove_quotes(token: str) -> str:
    """Strip the quotes or backticks around `token`, and replace each doubled one inside it by a single one."""
    quote = token[0]
    return token[1:-1].replace(quote + quote, quote)
