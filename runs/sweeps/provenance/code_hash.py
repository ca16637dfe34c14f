"""A hash of a user's function, class or object, and of all the user's code and data that it refers to.

The bytecode in memory is hashed, because the source of a notebook's cell may be unavailable, and a file may have been
edited since it was imported. Comments, docstrings and line numbers have no effect. A library's function or class counts
by its name. Pickles cannot serve as hashes: they refer to an imported function by name, and include line numbers.
"""

import dis
import hashlib
import importlib
import importlib.util
import inspect
import random
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from types import CellType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.user_code import is_library_location

__all__ = ["hash_user_code", "is_built_in", "record_side_effects"]

_HASH_DIGITS = 24
_PICKLE_PROTOCOL = 4
#: Attributes that are documentation, or that Python and libraries fill in as caches.
_IGNORED_ATTRIBUTES = frozenset(
    {
        "__annotate_func__",
        "__annotations__",
        "__annotations_cache__",
        "__dataclass_fields__",
        "__dataclass_params__",
        "__dict__",
        "__doc__",
        "__firstlineno__",
        "__module__",
        "__networkx_cache__",
        "__slotnames__",
        "__static_attributes__",
        "__weakref__",
        "_abc_impl",
        "_inference_tables",
    }
)
#: Code that uses one of these can reach a function without naming it.
_REFLECTION_NAMES = frozenset({"getattr", "globals", "vars", "eval"})
#: The process-wide generators, whose state differs in every process.
_GLOBAL_GENERATORS = (random.random.__self__, np.random.random.__self__)  # type: ignore[attr-defined]

#: Maps the hash of code that has changed its own state, such as a cache, to its hash before it ran.
_original_hashes: dict[str, str] = {}


def hash_user_code(root: object) -> str:
    """Return a hash that changes when `root` does, or any of the user's functions, classes or values that it uses."""
    code_hash = _compute_hash(root)
    return _original_hashes.get(code_hash, code_hash)


def record_side_effects(root: object, original_hash: str) -> None:
    """Keep `original_hash` as the hash of `root` in this process, although running it may have changed its state."""
    _original_hashes[_compute_hash(root)] = original_hash


def is_built_in(definition: object) -> bool:
    """Return whether the function or class `definition` is part of learnscape."""
    return _get_package_name(definition) == "learnscape"


def _compute_hash(root: object) -> str:
    try:
        return _CodeHasher(own_package=_get_package_name(root)).hash_root(root)[:_HASH_DIGITS]
    except RecursionError:
        raise InputError(f"{root!r:.60} refers to data that are nested too deeply to detect changes in them.") from None


class _CodeHasher:
    """Hashes a graph of objects. The package `own_package` is the user's, even if it is installed like a library."""

    def __init__(self, own_package: str) -> None:
        self._own_package = own_package
        #: By ID. Each value is kept with its hash, so that its ID is not reused.
        self._visited: dict[int, tuple[object, str]] = {}
        self._used_names: set[str] = set()
        self._module_namespaces: dict[int, Mapping[str, Any]] = {}

    def hash_root(self, root: object) -> str:
        """Hash `root`, and then the attributes of the user's modules that any code reached from it can name."""
        hashes = [self._hash_value(root)]
        hashed_keys: set[tuple[int, str]] = set()
        while attributes := {key: value for key, value in self._iter_module_attributes() if key not in hashed_keys}:
            hashed_keys.update(attributes)
            hashes += sorted(self._hash_value((name, value)) for (_, name), value in attributes.items())
        return _hash_texts(hashes)

    def _iter_module_attributes(self) -> Iterator[tuple[tuple[int, str], object]]:
        uses_reflection = not self._used_names.isdisjoint(_REFLECTION_NAMES)
        for namespace_id, namespace in self._module_namespaces.items():
            for name, value in namespace.items():
                is_definition = isinstance(value, FunctionType | type)
                if not name.startswith("__") and (name in self._used_names or (uses_reflection and is_definition)):
                    yield (namespace_id, name), value

    def _hash_value(self, value: object) -> str:
        if type(value) is str:
            self._used_names.add(value)
        if value is None or type(value) in (bool, int, float, complex, str):
            return repr(value)
        if type(value) is bytes:
            return hashlib.sha256(value).hexdigest()
        if id(value) not in self._visited:
            self._visited[id(value)] = (value, f"cycle {_get_name(value)}")
            self._visited[id(value)] = (value, _hash_texts(map(self._hash_value, self._list_parts(value))))
        return self._visited[id(value)][1]

    def _list_parts(self, value: Any) -> Iterable[object]:
        """Return the values that determine how `value` behaves."""
        value_type = type(value)
        if value_type in (list, tuple):
            return [value_type.__name__, *value]
        if value_type in (dict, MappingProxyType):
            return ["dict", *value.keys(), *value.values()]
        if value_type in (set, frozenset):
            return ["set", *sorted(map(self._hash_value, value))]
        if isinstance(value, np.ndarray):
            return [str(value.dtype), value.shape, value.tolist() if value.dtype.hasobject else value.tobytes()]
        if isinstance(value, pd.DataFrame | pd.Series | pd.Index):
            table = pd.DataFrame(value)
            return [table.index.to_numpy(), *((name, column.to_numpy()) for name, column in table.items())]
        if isinstance(value, ModuleType):
            return self._list_module_parts(value)
        if isinstance(value, FunctionType):
            return self._list_function_parts(value)
        if isinstance(value, CodeType):
            return self._list_code_parts(value)
        if isinstance(value, type):
            if self._is_user_module(value.__module__) or _is_unregistered_class(value):
                return [value.__name__, value.__bases__, _select_attributes(vars(value), value_type)]
            return [_get_package_name(value), value.__qualname__]
        return self._list_object_parts(value)

    def _list_module_parts(self, module: ModuleType) -> list[object]:
        if self._is_user_module(module.__name__):
            self._module_namespaces[id(vars(module))] = vars(module)
        return [module.__name__]

    def _list_function_parts(self, function: FunctionType) -> list[object]:
        namespace = function.__globals__
        module_name = namespace.get("__name__", "__main__")
        if getattr(sys.modules.get(module_name), "__dict__", None) is namespace and not self._is_user_module(
            module_name
        ):
            name_parts: list[object] = [_get_package_name(function), function.__qualname__]
            if "<locals>" in function.__qualname__ or self._is_user_module(function.__module__):
                # A library's wrapper around the user's function.
                return [*name_parts, function.__closure__, vars(function).get("__wrapped__")]
            return name_parts
        instructions = list(_iter_instructions(function.__code__))
        global_names = {item.argval for item in instructions if item.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        if not global_names.isdisjoint({"globals", "eval"}):
            self._module_namespaces[id(namespace)] = namespace
        return [
            function.__code__,
            function.__defaults__,
            function.__kwdefaults__,
            function.__closure__,
            vars(function),
            {name: namespace[name] for name in sorted(global_names) if name in namespace},
            self._import_user_modules(instructions, namespace.get("__package__")),
        ]

    def _list_code_parts(self, code: CodeType) -> list[object]:
        variadic_flags = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
        parameter_names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        parts: list[object] = [code.co_argcount, parameter_names, variadic_flags, code.co_exceptiontable]
        for instruction in dis.get_instructions(code):
            if instruction.opcode in dis.hasconst:
                argument = code.co_consts[instruction.arg or 0]
            else:
                argument = instruction.argval if instruction.opcode in dis.hasname else instruction.arg
            parts += [instruction.opcode, argument]
        return parts

    def _list_object_parts(self, value: Any) -> list[object]:
        if isinstance(value, CellType):
            with suppress(ValueError):  # the variable has not been assigned
                return [value.cell_contents]
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, staticmethod | classmethod):
            return [type(value), value.__func__]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, cached_property):
            return [value.func]
        if any(value is generator for generator in _GLOBAL_GENERATORS):
            return [type(value)]
        try:
            attributes = getattr(value, "__dict__", {})
            if "__wrapped__" in attributes and not self._is_user_module(type(value).__module__):
                return [type(value), attributes["__wrapped__"]]  # a cached or compiled function
            reduction = value.__reduce_ex__(_PICKLE_PROTOCOL)
        except Exception:  # an open file, a lock or any other object that cannot be pickled
            return [type(value), getattr(value, "__name__", None)]
        if isinstance(reduction, str):
            return [type(value), reduction]
        constructor, arguments, state, items, pairs = (*reduction, None, None, None)[:5]
        if isinstance(state, dict):
            state = _select_attributes(state, type(value))
        return [type(value), constructor, arguments, state, list(items or ()), list(pairs or ())]

    def _import_user_modules(self, instructions: Iterable[dis.Instruction], package: str | None) -> list[ModuleType]:
        """Import the user's modules that a function imports in its own body."""
        module_names = []
        parent_name = ""
        for instruction in instructions:
            if instruction.opname == "IMPORT_NAME":
                parent_name = instruction.argval
                module_names.append(parent_name)
            elif instruction.opname == "IMPORT_FROM":
                module_names.append(f"{parent_name}.{instruction.argval}".lstrip("."))
        if package:  # the imports may be relative
            module_names += [f"{package}.{name}".rstrip(".") for name in module_names]
        modules = []
        for name in module_names:
            if name and self._is_user_module(name):
                with suppress(ImportError):  # not a module, or one whose absence the function itself will report
                    modules.append(importlib.import_module(name))
        return modules

    def _is_user_module(self, module_name: str | None) -> bool:
        package_name = (module_name or "builtins").partition(".")[0]
        if package_name in ("learnscape", "builtins"):
            return False
        return package_name in ("__main__", self._own_package) or not _is_library(package_name)


def _is_library(package_name: str) -> bool:
    """Return whether the top-level package or module `package_name` is in Python's or pip's directories."""
    if package_name in sys.modules:
        spec = getattr(sys.modules[package_name], "__spec__", None)
    else:
        spec = importlib.util.find_spec(package_name)
    if spec is None:
        return False
    locations = [spec.origin] if spec.origin else spec.submodule_search_locations or []
    return any(map(is_library_location, locations))


def _is_unregistered_class(cls: type) -> bool:
    """Return whether `cls` has Python methods but is not in the module that it names, as after `exec`."""
    is_registered = getattr(sys.modules.get(cls.__module__), cls.__qualname__.partition(".")[0], None) is not None
    return not is_registered and any(isinstance(value, FunctionType) for value in vars(cls).values())


def _iter_instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Yield the instructions of `code`, and of the functions and comprehensions that it defines."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_instructions(constant)


def _select_attributes(attributes: Mapping[Any, Any], owner_type: type) -> dict[Any, Any]:
    """Return `attributes`, of an instance of `owner_type`, in order of name and without documentation or caches."""
    return {
        name: attributes[name]
        for name in sorted(attributes, key=str)
        if name not in _IGNORED_ATTRIBUTES and not isinstance(getattr(owner_type, str(name), None), cached_property)
    }


def _get_name(value: object) -> str:
    return value.__qualname__ if isinstance(value, FunctionType | type) else type(value).__name__


def _get_package_name(value: object) -> str:
    return str(getattr(value, "__module__", "")).partition(".")[0]


def _hash_texts(texts: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(texts).encode(errors="backslashreplace")).hexdigest()
