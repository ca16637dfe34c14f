"""Pickling a user's functions and classes for a process that has none of their files.

cloudpickle refers by name to whatever can be imported. Here it copies the user's code instead, so that the other
process runs the code that is in this one's memory. The source lines are included, for tracebacks.
"""

import functools
import io
import linecache
import marshal
import pickle
import sys
from collections.abc import Callable
from contextlib import ExitStack
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from learnscape.agents._base.user_code import is_user_namespace

__all__ = ["dump_with_user_code", "load_with_user_code"]

_CACHED_FUNCTION_TYPE = type(functools.cache(print))


def dump_with_user_code(value: object) -> bytes:
    """Return the pickle of `value`, with the code of each of the user's functions and classes that it refers to."""
    stream = io.BytesIO()
    pickler = _UserCodePickler(stream)
    registered_names = cloudpickle.list_registry_pickle_by_value()
    with ExitStack() as cleanup_stack:
        for name, module in list(sys.modules.items()):
            is_user_module = type(module) is ModuleType and is_user_namespace(vars(module))
            if is_user_module and module.__name__ == name and name not in registered_names:
                cloudpickle.register_pickle_by_value(module)
                cleanup_stack.callback(cloudpickle.unregister_pickle_by_value, module)
        pickler.dump(value)
    return pickle.dumps((pickler.source_lines, stream.getvalue()))


def load_with_user_code(data: bytes) -> Any:
    """Return the value in `data`, which `dump_with_user_code` returned."""
    source_lines, pickled_value = pickle.loads(data)
    for file_name, lines in source_lines.items():
        linecache.cache[file_name] = (0, None, lines, file_name)  # an entry with no modification time is never reread
    return pickle.loads(pickled_value)


class _UserCodePickler(cloudpickle.Pickler):
    """Collects the `source_lines` of each of the user's files, and also copies functions under `functools.cache`."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.source_lines: dict[str, list[str]] = {}

    def reducer_override(self, value: Any) -> Any:
        """Return how to rebuild `value`, as `__reduce__` does."""
        if type(value) is _CACHED_FUNCTION_TYPE and _is_user_function(value.__wrapped__):
            return _restore_cache, (value.__wrapped__, value.cache_parameters())
        if type(value) is CodeType:  # from version 3.1.3, cloudpickle drops the file name, which tracebacks need
            return marshal.loads, (marshal.dumps(value),)
        if _is_user_function(value):
            file_name = value.__code__.co_filename
            self.source_lines[file_name] = linecache.getlines(file_name)
        return super().reducer_override(value)


def _is_user_function(value: object) -> bool:
    return type(value) is FunctionType and is_user_namespace(value.__globals__)


def _restore_cache(function: Callable[..., Any], cache_parameters: dict[str, Any]) -> Callable[..., Any]:
    return functools.lru_cache(**cache_parameters)(function)
