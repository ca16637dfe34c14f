"""Validation of scalar arguments, and parsing of specs such as "small-world(degree=4)"."""

import ast
import difflib
import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np

from learnscape.agents._base.errors import InputError

__all__ = [
    "Seed",
    "build_from_spec",
    "check_integer",
    "check_number",
    "format_list",
    "match_choice",
    "normalize_choice",
    "parse_spec",
    "resolve_seed",
]

T = TypeVar("T")
Seed: TypeAlias = "int | str | np.random.Generator | np.random.SeedSequence | None"

MAX_SPEC_LENGTH = 2000


def format_list(items: Iterable[object], max_items: int = 20) -> str:
    """Join the first `max_items` of `items` with commas, and state how many were omitted."""
    texts = [str(item) for item in items]
    joined = ", ".join(texts[:max_items])
    if len(texts) > max_items:
        return f"{joined} and {len(texts) - max_items} more"
    return joined


def normalize_choice(value: object) -> str:
    """Return `value` in lower case, without outer spaces, and with hyphens for underscores."""
    return str(value).strip().casefold().replace("_", "-")


def match_choice(name: str, value: object, choices: Iterable[str]) -> str:
    """Return the one of `choices` that equals `value` after normalization. `name` labels the value in errors.

    >>> match_choice("rule", " MAP", ["sample", "map"])
    'map'
    """
    choices = list(choices)
    if isinstance(value, str) and value in choices:
        return value
    choices_by_key = {normalize_choice(choice): choice for choice in choices}
    key = normalize_choice(value)
    if key in choices_by_key:
        return choices_by_key[key]
    close_keys = difflib.get_close_matches(key, choices_by_key, n=1)
    suggestion = f' Did you mean "{choices_by_key[close_keys[0]]}"?' if close_keys else ""
    raise InputError(
        f'Unknown {name} "{value}".{suggestion} The choices are: {format_list(choices) or "none"}.', parameter=name
    )


def check_number(
    name: str, value: Any, minimum: float = -math.inf, maximum: float = math.inf, *, strict: bool = False
) -> float:
    """Return `value` as a finite float from `minimum` to `maximum`. With `strict`, the bounds are excluded."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if isinstance(value, bool) or not math.isfinite(number):
        raise InputError(f"{name} must be a number, not {value!r}.", parameter=name)
    if number < minimum or (strict and number == minimum):
        relation = "above" if strict else "at least"
        raise InputError(f"{name} must be {relation} {minimum:,}, not {value}.", parameter=name)
    if number > maximum or (strict and number == maximum):
        relation = "below" if strict else "at most"
        raise InputError(f"{name} must be {relation} {maximum:,}, not {value}.", parameter=name)
    return number


def check_integer(name: str, value: Any, minimum: int = 1, maximum: float = math.inf) -> int:
    """Return `value` as an int from `minimum` to `maximum`."""
    number = check_number(name, value, minimum, maximum)
    if not number.is_integer():
        raise InputError(f"{name} must be an integer, not {value}.", parameter=name)
    return int(value) if str(value).isdecimal() else int(number)  # a float would round an integer above 2**53


def resolve_seed(seed: Seed, name: str = "seed") -> int:
    """Return an integer seed: `seed` itself, a draw from it if it is a generator, or a random one for None."""
    generator_types = np.random.Generator, np.random.BitGenerator, np.random.SeedSequence, np.random.RandomState
    if seed is None or isinstance(seed, generator_types):
        return int(np.random.default_rng(seed).integers(2**32))
    return check_integer(name, seed, minimum=0)


def parse_spec(spec: str) -> tuple[str, dict[str, Any]]:
    """Split `spec` into a name and its keyword parameters. Only literals are accepted, and no code is run.

    >>> parse_spec("small-world(degree=4, rewire=0.1)")
    ('small-world', {'degree': 4, 'rewire': 0.1})
    """
    if len(spec) > MAX_SPEC_LENGTH:
        raise InputError(f'"{spec[:30]}…" is longer than {MAX_SPEC_LENGTH} characters, the limit for a name.')
    name, parenthesis, remainder = spec.strip().partition("(")
    if not parenthesis:
        return name, {}
    syntax_error = InputError(
        f'Cannot parse "{spec}". Give each parameter once, like this: {name}(key=1, other="text").'
    )
    try:
        call = ast.parse(f"f({remainder}", mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise syntax_error from None
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name) or call.args:
        raise syntax_error
    try:
        parameters = {str(keyword.arg): _evaluate_literal(keyword.value) for keyword in call.keywords}
    except (ValueError, TypeError, RecursionError, MemoryError):
        raise syntax_error from None
    if len(parameters) < len(call.keywords):
        raise syntax_error
    return name.strip(), parameters


def _evaluate_literal(node: ast.expr) -> Any:
    """Evaluate a Python literal. An unquoted word is a string, except for TOML's `true` and `false`."""
    if isinstance(node, ast.Name):
        return {"true": True, "false": False}.get(node.id, node.id)
    return ast.literal_eval(node)


def build_from_spec(category: str, spec: str, registry: Mapping[str, Callable[..., T]], *arguments: Any) -> T:
    """Call the factory in `registry` that `spec` names, with `arguments` and then the parameters in `spec`.

    `category` is "task" or "graph", and labels the spec in errors.
    """
    name, parameters = parse_spec(spec)
    if "." in name and name not in registry:
        raise InputError(
            f'Unknown {category} "{name}". If that is a file, open it with learnscape.runs.read_{category}.',
            parameter=category,
        )
    name = match_choice(category, name, registry)
    factory = registry[name]
    parameter_names = list(inspect.signature(factory).parameters)[len(arguments) :]
    keywords = {match_choice(f"parameter of {name}", key, parameter_names): value for key, value in parameters.items()}
    return factory(*arguments, **keywords)
