"""The exceptions that report a problem with a caller's input. Any other exception is a defect."""

import copy
from collections.abc import Callable
from string import Formatter
from typing import Self

__all__ = ["InputError", "NoExactSolutionError"]


class InputError(ValueError):
    """An argument, option or file is invalid.

    Args:
        message: What is wrong, with the name and the value of the input.
        parameter: The name of the Python parameter that holds the invalid value, if there is one.
        remedy: A sentence to append, in which `{name}` stands for the parameter `name`. Each interface spells
            parameters in its own way. It is a template, so it must not contain a user's text.

    Examples:
        >>> error = InputError("sales.csv is not UTF-8.", remedy="Set {encoding}.")
        >>> print(error)
        sales.csv is not UTF-8. Set encoding=.
        >>> error.format_message(lambda name: f"--{name}")
        'sales.csv is not UTF-8. Set --encoding.'
    """

    def __init__(self, message: str, *, parameter: str | None = None, remedy: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.parameter = parameter
        self.remedy = remedy

    def format_message(self, format_parameter: Callable[[str], str]) -> str:
        """Return the message and the remedy, with each parameter in the remedy spelled by `format_parameter`."""
        spellings = {name: format_parameter(name) for _, name, _, _ in Formatter().parse(self.remedy) if name}
        return f"{self.message} {self.remedy.format_map(spellings)}".rstrip()

    def with_prefix(self, prefix: str) -> Self:
        """Return a copy whose message starts with `prefix`, such as the name of the file that was being read."""
        error = copy.copy(self)
        error.message = prefix + self.message
        error.args = (error.message,)
        return error

    def __str__(self) -> str:
        return self.format_message(lambda name: f"{name}=")


class NoExactSolutionError(InputError):
    """Theory has no exact solution for a task or a world, or computing it would exceed a size limit."""
