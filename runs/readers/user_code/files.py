"""Running a Python file that a user names as `path.py:Name`. It imports no numerical library."""

import hashlib
import importlib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.user_code import is_user_namespace, report_user_errors

__all__ = ["is_code_spec", "run_python_file", "share_python_files", "split_code_spec"]

_CODE_SPEC_PATTERN = re.compile(r"(?P<path>.+?\.py)(?::(?P<name>.*))?", re.DOTALL)
#: The name of a module enters the hash of its dataclasses, so stored sweeps depend on this prefix.
_MODULE_NAME_PREFIX = "game_file_"
_SHARED_MODULES: ContextVar[dict[Path, ModuleType] | None] = ContextVar("shared_modules", default=None)


def split_code_spec(spec: str) -> tuple[str | None, str]:
    """Return the path of the Python file in `spec`, or None if it has none, and the name with its parameters.

    >>> split_code_spec("models.py:NamingGame(bias=0.4)")
    ('models.py', 'NamingGame(bias=0.4)')
    """
    match = _CODE_SPEC_PATTERN.fullmatch(spec.strip())
    return (match["path"], match["name"] or "") if match else (None, spec)


def is_code_spec(value: object) -> bool:
    """Return whether `value` is text that names a Python file."""
    return isinstance(value, str) and split_code_spec(value)[0] is not None


@contextmanager
def share_python_files() -> Iterator[None]:
    """Run each file only once in the block, so that a learner and a reporter from one file see the same classes."""
    token = _SHARED_MODULES.set({})
    try:
        yield
    finally:
        _SHARED_MODULES.reset(token)


def run_python_file(path: Path) -> ModuleType:
    """Run the file at `path`, which may import the files beside it, and return it as a module.

    Raises:
        InputError: The file is missing, or raises an exception.
    """
    path = path.absolute()
    shared_modules = _SHARED_MODULES.get()
    if shared_modules is None:
        return _create_module(path)
    if path.resolve() not in shared_modules:
        shared_modules[path.resolve()] = _create_module(path)
    return shared_modules[path.resolve()]


def _create_module(path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    try:
        code = compile(path.read_bytes(), str(path), "exec")
    except (SyntaxError, ValueError) as error:  # some versions of Python raise ValueError for a null byte
        line_number = getattr(error, "lineno", None) or 1
        raise InputError(f"{path.name}, line {line_number}: SyntaxError: {error.args[0]}") from None
    module = ModuleType(_MODULE_NAME_PREFIX + hashlib.sha256(os.fsencode(path.name)).hexdigest()[:12])
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look a class's module up there
    with _import_from(path.parent), report_user_errors(f"{path.name} could not be run."):
        exec(code, vars(module))
    return module


@contextmanager
def _import_from(directory: Path) -> Iterator[None]:
    """Let the block import the present source of the modules in `directory`, even if a notebook has older ones."""
    local_names = {path.stem for path in directory.iterdir()} - {"__main__"}
    previous_modules = {
        name: sys.modules.pop(name)
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] in local_names and is_user_namespace(getattr(module, "__dict__", {}))
    }
    previous_setting = sys.dont_write_bytecode
    sys.dont_write_bytecode = True  # cached bytecode misses an edit of the same size in the same second
    sys.path.insert(0, str(directory))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(str(directory))
        sys.dont_write_bytecode = previous_setting
        sys.modules.update(previous_modules)
