"""Turns plain functions and objects into compiled ones.

numba treats a global variable as a constant. So a function is identified by a fingerprint of its code and of the
values that it refers to: it is compiled again after a notebook changes one, and not after an identical definition.
"""

import dis
import functools
import hashlib
import inspect
import types
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import is_jitted

from learnscape.agents._base.jit import STRICT_ARITHMETIC, apply_with_cache
from learnscape.agents.games.compiler.pipeline import GameCompiler
from learnscape.agents.games.compiler.structs import DISPATCHERS, ObjectType
from learnscape.agents.games.errors import is_game_code

__all__ = ["SUBSTITUTES", "CompiledObject", "copy_function", "create_dispatcher"]

#: What compiled code calls in place of a Python function.
SUBSTITUTES: dict[Callable[..., Any], Any] = {}

_GRAPH_MODULE = "learnscape.agents.games.graph"
#: The modules whose functions are the same for every game, and so are cached on disk.
_CACHED_MODULES = (_GRAPH_MODULE, "learnscape.agents.games.sampling")
#: Graph methods that are too rare and too long to gain from inlining, which would slow the compilation of each caller.
_OUTLINED_NAMES = ("add_edge", "remove_edge", "_expand_row")


class _CodeSummary(NamedTuple):
    """The digest of a code object, and the names that it and its nested code use."""

    digest: str
    global_names: tuple[str, ...]
    attribute_names: tuple[str, ...]


@functools.lru_cache(maxsize=1024)
def _summarize_code(code: types.CodeType) -> _CodeSummary:
    instructions = list(dis.get_instructions(code))
    global_names = {item.argval for item in instructions if item.opname == "LOAD_GLOBAL"}
    attribute_names = {item.argval for item in instructions if item.opname.endswith(("_ATTR", "_METHOD"))}
    constants = []
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            nested = _summarize_code(constant)
            global_names.update(nested.global_names)
            attribute_names.update(nested.attribute_names)
            constant = nested.digest
        constants.append(constant)
    parts = code.co_code, constants, code.co_names, code.co_varnames, code.co_firstlineno, list(code.co_lines())
    return _CodeSummary(_compute_digest(parts), tuple(sorted(global_names)), tuple(sorted(attribute_names)))


def _compute_digest(parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _list_references(function: Any) -> Iterator[tuple[str, Any]]:
    """Yield the name and the value of each global and closure variable that `function` reads."""
    for name in _summarize_code(function.__code__).global_names:
        if name in function.__globals__:
            yield name, function.__globals__[name]
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        yield name, cell.cell_contents


def _get_source_function(value: Any, caller: Any) -> Any:
    """Return the Python function to compile for `value`, or None if `value` is left to numba."""
    function = value.py_func if is_jitted(value) else value
    if not inspect.isfunction(function):
        return None
    is_in_project = function.__globals__ is caller.__globals__ or str(function.__module__).startswith("learnscape.")
    return function if is_in_project or is_game_code(function.__globals__, function.__code__.co_filename) else None


def _get_namespace_members(value: Any, caller: Any) -> dict[str, Any] | None:
    """Return the members that `caller` may use, if `value` is a game's class or a module of this project or a user."""
    if inspect.isclass(value):
        is_namespace = hasattr(value, "state_fields")
    elif inspect.ismodule(value):
        file_name = getattr(value, "__file__", None)
        is_namespace = value.__name__.startswith("learnscape") or bool(
            file_name and is_game_code(vars(value), file_name)
        )
    else:
        is_namespace = False
    if not is_namespace:
        return None
    names = _summarize_code(caller.__code__).attribute_names
    return {name: getattr(value, name) for name in names if hasattr(value, name)}


def _describe_value(value: Any, caller: Any, visited: dict[int, Any]) -> Any:
    """Return what identifies `value` in a fingerprint. `visited` collects the functions and namespaces, by id."""
    function = _get_source_function(value, caller)
    if function is not None:
        if id(function) in visited:
            return "visited", list(visited).index(id(function))
        visited[id(function)] = function
        references = [(name, _describe_value(item, function, visited)) for name, item in _list_references(function)]
        defaults = _describe_value(function.__defaults__, function, visited), function.__kwdefaults__
        return _summarize_code(function.__code__).digest, function.__code__.co_filename, defaults, references
    members = _get_namespace_members(value, caller)
    if members is not None:
        return [
            (name, _describe_value(member, caller, visited)) for name, member in members.items() if member is not value
        ]
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, tuple | list):
        return type(value).__name__, [_describe_value(item, caller, visited) for item in value]
    return repr(value)


def _convert_reference(value: Any, caller: Any) -> Any:
    """Return what the compiled copy of `caller` refers to in place of `value`."""
    if inspect.isfunction(value) and value in SUBSTITUTES:
        value = SUBSTITUTES[value]
    function = _get_source_function(value, caller)
    if function is not None:
        return DISPATCHERS[_register_function(function)[0]]
    members = _get_namespace_members(value, caller)
    if members is not None:
        namespace = types.ModuleType(value.__name__)
        vars(namespace).update(
            {name: _convert_reference(item, caller) for name, item in members.items() if item is not value}
        )
        return namespace
    if isinstance(value, np.ndarray):
        return value.copy()
    return _convert_attribute(value) if isinstance(value, list) else value


def copy_function(function: Any, register: Callable[[Any], Any]) -> Any:
    """Return `register(copy)`, for a copy of `function` that refers to compiled functions and to current values."""
    closure = tuple(types.CellType() for _ in function.__code__.co_freevars)
    namespace = {"__name__": function.__globals__.get("__name__"), "__builtins__": function.__builtins__}
    copy = types.FunctionType(function.__code__, namespace, function.__name__, function.__defaults__, closure)
    copy.__kwdefaults__ = function.__kwdefaults__
    copy.__module__ = __name__  # numba imports this module, and a worker may be unable to import the original one
    result = register(copy)  # before its references are converted, because one may lead back to it
    cells = dict(zip(function.__code__.co_freevars, closure, strict=True))
    for name, value in _list_references(function):
        if name in cells:
            cells[name].cell_contents = _convert_reference(value, function)
        else:
            namespace[name] = _convert_reference(value, function)
    return result


@functools.cache
def _hash_engine_sources() -> str:
    """Return a digest of the engine's files. numba's disk cache would notice a change only in a function's own."""
    directory = Path(__file__).parent
    paths = sorted([*directory.glob("*.py"), *directory.parent.glob("*.py")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def create_dispatcher(function: Any, fingerprint: str, is_cached: bool, **options: Any) -> Any:
    """Return `function` as compiled by `GameCompiler`, with numba's `options`, and a disk cache if `is_cached`."""
    # The name selects the cache file and the symbol, so neither can be confused with that of other code.
    function.__qualname__ += "_" + _compute_digest((fingerprint, _hash_engine_sources()))[:16]
    options = {
        **STRICT_ARITHMETIC,
        "error_model": "python",  # a division by zero raises, as it does without compilation
        "boundscheck": True,
        "pipeline_class": GameCompiler,
        "no_cfunc_wrapper": True,
        **options,
    }
    return apply_with_cache(numba.njit, function, **options) if is_cached else numba.njit(function, **options)


def _register_function(function: Any) -> tuple[str, set[str]]:
    """Add `function` to DISPATCHERS. Return its fingerprint, and the attribute names that it and its callees use."""
    visited: dict[int, Any] = {}
    fingerprint = _compute_digest(_describe_value(function, function, visited))
    if fingerprint not in DISPATCHERS:

        def register_copy(copy: Any) -> None:
            is_cached = function.__module__ in _CACHED_MODULES
            options = {"forceinline": function.__name__ not in _OUTLINED_NAMES, "no_cpython_wrapper": True}
            options["boundscheck"] = function.__module__ != _GRAPH_MODULE  # the graph checks its arguments itself
            DISPATCHERS[fingerprint] = create_dispatcher(copy, fingerprint, is_cached, **options)

        copy_function(function, register_copy)
    return fingerprint, {name for item in visited.values() for name in _summarize_code(item.__code__).attribute_names}


def _convert_attribute(value: Any) -> Any:
    """Convert a list of numbers to an array, and make an array contiguous."""
    if not isinstance(value, list | np.ndarray):
        return value
    try:
        array = np.asarray(value, order="C")
    except ValueError:  # rows of unequal length
        return value
    return array if array.dtype.kind in "biuf" else value


def _infer_type(value: Any, is_read_only: bool) -> Any:
    """Return the numba type of an attribute, or None if compiled code cannot use it."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return _get_array_type(value.dtype, value.ndim, is_read_only or not value.flags.writeable)
    if type(value) in _SCALAR_TYPES:
        return _SCALAR_TYPES[type(value)]
    if isinstance(value, np.number | np.bool_ | tuple):
        try:
            return numba.typeof(value)
        except ValueError:
            return None
    return None


_SCALAR_TYPES = {type(value): numba.typeof(value) for value in (False, 0, 0.0, "", None)}


@functools.cache
def _get_array_type(dtype: np.dtype, dimension_count: int, is_read_only: bool) -> Any:
    return numba.types.Array(numba.from_dtype(dtype), dimension_count, "C", readonly=is_read_only)


class CompiledObject:
    """The part of a Python object that compiled code can reach from some of its methods.

    Args:
        instance: The object.
        entry_names: The methods and attributes to start from.
        is_read_only: Whether compiled code is refused changes to the object's arrays.

    Attributes:
        used_names: Every attribute name in the reachable code, of this object or of any other.
    """

    def __init__(self, instance: Any, entry_names: Iterable[str], *, is_read_only: bool) -> None:
        self._type_name = type(instance).__name__
        self._is_read_only = is_read_only
        self._methods: dict[str, tuple[str, bool]] = {}
        self._types: dict[tuple, ObjectType] = {}
        self.used_names: set[str] = set()
        attribute_names = []
        pending_names = set(entry_names)
        while pending_names:
            name = pending_names.pop()
            self.used_names.add(name)
            if not hasattr(instance, name):
                continue
            value = getattr(instance, name)
            is_bound = inspect.ismethod(value) and value.__self__ is instance
            function = value.__func__ if is_bound else value
            function = function.py_func if is_jitted(function) else function
            if inspect.isfunction(function):
                fingerprint, used_names = _register_function(function)
                self._methods[name] = fingerprint, is_bound
                pending_names |= used_names - self.used_names
            else:
                attribute_names.append(name)
        self._attribute_names = sorted(attribute_names)

    def read_attributes(self, instance: Any) -> tuple[ObjectType, types.SimpleNamespace]:
        """Return the type of `instance` with its current attributes, and the value to pass to compiled code."""
        values = {name: _convert_attribute(getattr(instance, name)) for name in self._attribute_names}
        member_types = ((name, _infer_type(value, self._is_read_only)) for name, value in values.items())
        members = tuple(member for member in member_types if member[1] is not None)
        if members not in self._types:
            self._types[members] = ObjectType(self._type_name, members, self._methods)
        return self._types[members], types.SimpleNamespace(**values)
