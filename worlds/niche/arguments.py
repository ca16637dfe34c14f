"""Parsing of a niche world's arguments, which may be Python values or text from the command line."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import check_integer, format_list, match_choice
from learnscape.agents.formulas.formula import Formula
from learnscape.agents.formulas.programs import Programs, encode_programs
from learnscape.agents.functions import EDMONDS_FUNCTIONS, FUNCTIONS, Primitive
from learnscape.worlds.niche import defaults
from learnscape.worlds.niche.sunspots import load_sunspots

__all__ = ["Lags", "Names", "parse_functions", "parse_lags", "parse_list", "parse_programs", "resolve_table"]

#: A sequence of names, or text in which commas separate them.
Names = str | Sequence[str]
#: One lag, a sequence of lags, or text in which commas separate them.
Lags = str | int | Sequence[int]

_FUNCTION_SETS = {"edmonds": EDMONDS_FUNCTIONS}
_FUNCTION_NAMES_BY_SYMBOL = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide"}


def parse_list(value: object, literal_names: Iterable[str] = ()) -> list[Any]:
    """Convert an iterable, a scalar or comma-separated text to a list. Text in `literal_names` is not split.

    >>> parse_list("speed, load")
    ['speed', 'load']
    """
    if isinstance(value, str):
        if value in literal_names:
            return [value]
        return [item.strip() for item in value.split(",") if item.strip()]
    if isinstance(value, Iterable):
        return list(value)
    return [value]


def parse_functions(functions: Names) -> list[Primitive]:
    """Return the primitives that `functions` lists by name, by operator symbol, or as the set "edmonds"."""
    primitives = []
    for item in parse_list(functions):
        name = match_choice("function", _FUNCTION_NAMES_BY_SYMBOL.get(item, item), [*FUNCTIONS, *_FUNCTION_SETS])
        primitives += [FUNCTIONS[member_name] for member_name in _FUNCTION_SETS.get(name, [name])]
    if not primitives:
        raise InputError(f"functions is empty. The choices are: {format_list(FUNCTIONS)}.", parameter="functions")
    return primitives


def parse_lags(lags: Lags | None) -> tuple[int, ...]:
    """Return the distinct `lags` in ascending order. None, "none" and 0 give no lags."""
    if str(lags).casefold() in ("0", "none"):
        return ()
    return tuple(sorted({check_integer("lags", lag) for lag in parse_list(lags)}))


def parse_programs(formulas: Sequence[Formula | str], variables: Sequence[str], max_size: int) -> Programs:
    """Encode a user's `formulas`, which may read only `variables` and have at most `max_size` nodes."""
    parsed_formulas = [formula if isinstance(formula, Formula) else Formula.parse(formula) for formula in formulas]
    for formula in parsed_formulas:
        if formula.size > max_size:
            raise InputError(f'"{formula}" has {formula.size} nodes, but max_size is {max_size}.')
        if not set(formula.variables) <= set(variables):
            raise InputError(f'"{formula}" may read only these variables: {format_list(variables)}.')
    return encode_programs([formula.nodes for formula in parsed_formulas], variables, max_size)


def resolve_table(data: pd.DataFrame | str | None) -> pd.DataFrame:
    """Return `data` as a DataFrame. None and "sunspots" give the series of Edmonds' experiment."""
    if data is None or isinstance(data, str):
        if data is not None:
            match_choice("data set", data, [defaults.DATA_SET])
        return load_sunspots(defaults.SUNSPOT_MONTHS)
    try:
        return pd.DataFrame(data)
    except ValueError as error:
        raise InputError(f"Cannot convert data to a DataFrame: {error}", parameter="data") from None
