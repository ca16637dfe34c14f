"""Calls that can be both executed and formatted as Python, so that a page and its script cannot differ."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from learnscape.runs.readers.files import Upload

__all__ = ["RecordedCall", "ScriptVariable", "format_literal", "format_script"]


@dataclass(frozen=True)
class ScriptVariable:
    """A value that the script stores in a variable, such as a table.

    Attributes:
        name: The name of the variable.
        value: The value itself.
        code: The lines that define the variable.
        imports: The import statements that those lines need.
    """

    name: str
    value: Any
    code: str
    imports: tuple[str, ...] = ()


@dataclass
class RecordedCall:
    """A call of `function`, which the script imports from `module`, with keyword `arguments`.

    An `Upload` among them is formatted as the name of its file.
    """

    module: str
    function: Callable[..., Any]
    arguments: dict[str, Any]

    def __call__(self) -> Any:
        """Execute the call."""
        arguments = self.arguments.items()
        return self.function(
            **{name: value.value if isinstance(value, ScriptVariable) else value for name, value in arguments}
        )

    def assign_variable(self, name: str, value: Any) -> ScriptVariable:
        """Return the variable `name`, which holds `value`, the result of this call."""
        variables = [argument for argument in self.arguments.values() if isinstance(argument, ScriptVariable)]
        lines = "".join(f"    {key}={format_literal(argument)},\n" for key, argument in self.arguments.items())
        statement = f"{name} = {self.function.__name__}(\n{lines})"
        imports = [line for variable in variables for line in variable.imports]
        imports.append(f"from {self.module} import {self.function.__name__}")
        code = "\n\n".join([*(variable.code for variable in variables), statement])
        return ScriptVariable(name, value, code, tuple(imports))


def format_literal(value: Any) -> str:
    """Format `value` as a Python expression."""
    if isinstance(value, Upload):
        value = value.name
    if isinstance(value, list):
        return f"[{', '.join(map(format_literal, value))}]"
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    return value.name if isinstance(value, ScriptVariable) else repr(value)


def format_script(variable: ScriptVariable, statements: Iterable[str], imports: Iterable[str]) -> str:
    """Return a script that defines `variable`, and then runs `statements`, which need `imports`."""
    import_lines = sorted({*variable.imports, *imports}, key=lambda line: (line.startswith("from"), line))
    return "\n".join([*import_lines, "", variable.code, *statements, ""])
