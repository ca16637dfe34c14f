"""Creating the arguments of a world from a user's classes, functions and objects, with parameters."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial, update_wrapper
from pathlib import Path
from typing import Any, NamedTuple

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.signatures import list_defaults
from learnscape.agents._base.user_code import report_user_errors
from learnscape.agents._base.validation import format_list, match_choice, parse_spec
from learnscape.runs.readers.user_code.files import run_python_file, split_code_spec

__all__ = ["Definition", "Directory", "is_subclass", "load_definition"]

Directory = str | os.PathLike[str]


class Definition(NamedTuple):
    """A user's class, function or object, with the parameters to give it.

    Attributes:
        name: Its name in errors.
        value: The class, function or object.
        parameters: The values of some of its parameters, by their names as the user spelled them.
    """

    name: str
    value: Any
    parameters: Mapping[str, Any]

    def match_parameters(self, defaults: Mapping[str, Any]) -> dict[str, Any]:
        """Return `parameters` under the keys of `defaults`. An integer becomes a float if its default is one."""
        keywords = {}
        for key, value in self.parameters.items():
            name = match_choice(f"parameter of {self.name}", key, defaults)
            keywords[name] = float(value) if isinstance(defaults[name], float) and type(value) is int else value
        return keywords

    def bind_parameters(self, *argument_names: str, reserved_names: Sequence[str] = ()) -> Callable[..., Any]:
        """Return the function or class with `parameters` applied.

        Its caller will pass `argument_names` by position, and `reserved_names` as keywords.
        """
        if not callable(self.value):
            raise InputError(f"{self.name} must be a class or a function, not {self.value!r:.60}.")
        defaults = list_defaults(self.value, len(argument_names), self.parameters)
        keywords = self.match_parameters({name: defaults[name] for name in defaults if name not in reserved_names})
        try:
            inspect.signature(self.value).bind(*argument_names, **keywords, **dict.fromkeys(reserved_names))
        except TypeError as error:
            arguments = ", ".join([*argument_names, *(f"{key}={value!r}" for key, value in keywords.items())])
            raise InputError(f"Cannot call {self.name}({arguments}): {error}.") from None
        if not keywords:
            return self.value
        return update_wrapper(partial(self.value, **keywords), self.value, assigned=["__name__"], updated=[])

    def create_instance(self) -> Any:
        """Call the class or the function with `parameters`."""
        factory = self.bind_parameters()
        with report_user_errors(f"{self.name} raised an exception."):
            return factory()

    def get_object(self) -> Any:
        """Return `value`, or raise InputError if there are `parameters`, which a finished object cannot take."""
        if self.parameters:
            raise InputError(
                f"{self.name} is an object, so {min(self.parameters)} cannot be set. Give its class, or a function "
                "that creates it."
            )
        return self.value


def load_definition(spec: str, base_directory: Directory = ".", base_class: type | None = None) -> Definition:
    """Run the file in `spec`, which is `path.py:Name` with any parameters, and return what it names.

    Args:
        spec: For example "models.py:NamingGame(bias=0.4)".
        base_directory: The directory that a relative path starts from.
        base_class: If the file defines one subclass of it, `spec` needs no name.

    Raises:
        InputError: The file is missing or fails, or does not have the name.
    """
    file_name, call = split_code_spec(spec)
    if file_name is None:
        raise InputError(f'"{spec}" must be a Python file and a name in it, such as models.py:Name.')
    name, parameters = parse_spec(call)
    module = run_python_file(Path(base_directory, file_name))
    values = {key: value for key, value in vars(module).items() if not key.startswith("__")}
    if name in values:
        return Definition(name, values[name], parameters)

    own_names = [key for key, value in values.items() if _is_defined_in(value, module.__name__)]
    if name:
        name = match_choice(f"name in {file_name}", name, own_names)
    else:
        class_names = [key for key in own_names if base_class and is_subclass(values[key], base_class)]
        if len(class_names) != 1:
            raise InputError(
                f"Name what to use, as in {file_name}:Name. It defines: {format_list(own_names) or 'nothing'}."
            )
        name = class_names[0]
    return Definition(name, values[name], parameters)


def is_subclass(value: object, base_class: type) -> bool:
    """Return whether `value` is a class that derives from `base_class`."""
    return isinstance(value, type) and issubclass(value, base_class)


def _is_defined_in(value: Any, module_name: str) -> bool:
    """Return whether `value` is a class or a function of the module, or an object other than a plain number or text."""
    if inspect.isclass(value) or inspect.isroutine(value):
        return value.__module__ == module_name
    return not inspect.ismodule(value) and type(value).__module__ != "builtins"
