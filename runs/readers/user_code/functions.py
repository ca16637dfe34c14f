"""Loading a user's functions of formulas."""

from typing import Any

from learnscape.agents._base.errors import InputError
from learnscape.agents.formulas.user_functions import formula_function
from learnscape.runs.readers.user_code.definitions import Directory, load_definition
from learnscape.runs.readers.user_code.files import is_code_spec
from learnscape.worlds.niche.arguments import parse_list

__all__ = ["load_functions"]


def load_functions(functions: Any, base_directory: Directory = ".") -> Any:
    """Define each of `functions` that is `path.py:name` or a Python function, and return `functions` as names.

    `functions` is a list, or text with commas. It is returned unchanged if it has only names.
    """
    items = parse_list(functions)
    names = []
    for item in items:
        if is_code_spec(item):
            definition = load_definition(item, base_directory)
            if definition.parameters:
                raise InputError(f'"{item}": a formula function takes no parameters.', parameter="functions")
            names.append(formula_function(definition.value).name)
        else:
            names.append(formula_function(item).name if callable(item) else item)
    return functions if names == items else names
