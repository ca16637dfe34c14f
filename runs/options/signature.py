"""Adapts a dataclass of options to typer, which reads options from a function's signature."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import typer

from learnscape.runs.reports.output_directory import check_output_directory

__all__ = ["expand_options"]


def expand_options(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap `command` so that each field of its first parameter, a dataclass, is a parameter of the wrapper.

    The wrapper refuses an unusable `out` before the command starts its work.
    """
    options_parameter, *other_parameters = inspect.signature(command).parameters.values()
    options_class = options_parameter.annotation
    field_parameters = inspect.signature(options_class).parameters

    def wrapper(context: typer.Context, **arguments: Any) -> None:
        if arguments.get("out") is not None:
            command_name = context.command_path.removeprefix(f"{context.find_root().info_name} ")
            check_output_directory(Path(arguments["out"]), command_name, arguments)
        options = options_class(**{name: arguments.pop(name) for name in field_parameters})
        command(options, **arguments)

    context_parameter = inspect.signature(wrapper).parameters["context"]
    parameters = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for parameter in (context_parameter, *field_parameters.values(), *other_parameters)
    ]
    wrapper.__doc__ = command.__doc__
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
