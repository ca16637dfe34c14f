"""The parameters of a user's function or class."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

__all__ = ["list_defaults"]


def list_defaults(function: Callable[..., Any], skipped_count: int, given_names: Iterable[str]) -> dict[str, Any]:
    """Map each keyword of `function`, after its first `skipped_count` parameters, to its default.

    If it takes any keyword, `given_names` are included.
    """
    defaults: dict[str, Any] = {}
    for index, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind is parameter.VAR_KEYWORD:
            defaults = dict.fromkeys(given_names) | defaults
        elif index >= skipped_count and parameter.kind is not parameter.VAR_POSITIONAL:
            defaults[parameter.name] = parameter.default
    return defaults
