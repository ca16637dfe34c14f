"""The state of all agents, stored as one array for each field, and the views through which Python code uses it."""

import operator
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import format_list

__all__ = ["AgentArray", "AgentView", "allocate_fields", "format_store_error", "format_unknown_field"]

#: The type that stores each numpy kind. The widest types are used, so that a value is never rounded or wrapped.
FIELD_DTYPES = {"b": np.bool_, "i": np.int64, "u": np.int64, "f": np.float64}
#: The attributes of `AgentArray`, `AgentView` and a Mesa agent.
RESERVED_NAMES = frozenset(
    {"advance", "copy", "create_agents", "model", "node", "node_index", "pos", "random", "remove", "rng", "step"}
    | {"unique_id"}
)
#: 16 GB of integers or floats.
MAX_VALUE_COUNT = 2_000_000_000


def format_unknown_field(name: str, field_names: Any) -> str:
    """Return the message for the use of a field `name` that is not among `field_names`."""
    return f'An agent has no field "{name}". The fields in state_fields are: {format_list(field_names)}.'


def format_store_error(target_kind: str, value_kind: str) -> str | None:
    """Return the reason that a value of the numpy kind `value_kind` cannot be stored as `target_kind`, if any."""
    if value_kind not in FIELD_DTYPES:
        return "A field can store only integers, floats and booleans."
    if target_kind in "iu" and value_kind == "f":
        return "A float cannot be stored as an integer. Convert it with int(), or give the field a float such as 0.0."
    if target_kind == "b" and value_kind != "b":
        return "A number cannot be stored as a boolean. Convert it with bool(), or give the field a number such as 0."
    return None


def _check_store(target: NDArray, value: Any) -> None:
    if type(value) is int and value in (0, 1):
        return
    values = np.asarray(value)
    message = format_store_error(target.dtype.kind, values.dtype.kind)
    if message and values.size:
        raise InputError(message)


class FieldArray(np.ndarray):
    """A view on a field that refuses an assignment which numpy would truncate."""

    def __setitem__(self, index: Any, value: Any) -> None:
        _check_store(self, value)
        super().__setitem__(index, value)

    def fill(self, value: Any) -> None:
        """Set every element to `value`. Overrides `ndarray.fill`, which would truncate it."""
        self[...] = value

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """Return the result of a computation as a plain array or scalar."""
        return array.view(np.ndarray)[()] if return_scalar else array.view(np.ndarray)


class AgentView:
    """One agent. Its attributes are its fields, which can be read and set, and its `node_index`."""

    __slots__ = ("_arrays", "node_index")
    _arrays: dict[str, NDArray]
    node_index: int

    def __init__(self, arrays: dict[str, NDArray], node_index: int) -> None:
        """View row `node_index` of `arrays`, which maps each field name to the values of all agents."""
        object.__setattr__(self, "_arrays", arrays)
        object.__setattr__(self, "node_index", node_index)

    def __getattr__(self, name: str) -> Any:
        array = _get_field(self, name)
        return array.item(self.node_index) if array.ndim == 1 else array[self.node_index].view(FieldArray)

    def __setattr__(self, name: str, value: Any) -> None:
        _get_field(self, name).view(FieldArray)[self.node_index] = value

    def __repr__(self) -> str:
        return f"Agent({', '.join(f'{name}={array[self.node_index]}' for name, array in self._arrays.items())})"


class AgentArray:
    """All agents, as hooks receive them.

    `agents[index]` is one agent, and `agents.word` or `agents["word"]` is the array of a field, with a row for each
    agent. `agents[index] = other_agent` copies every field.

    Args:
        arrays: The array of each field, which is not copied.
    """

    __slots__ = ("_arrays",)
    _arrays: dict[str, NDArray]

    def __init__(self, arrays: dict[str, NDArray]) -> None:
        object.__setattr__(self, "_arrays", arrays)

    def __len__(self) -> int:
        return len(next(iter(self._arrays.values())))

    def __iter__(self) -> Iterator[AgentView]:
        return (AgentView(self._arrays, node_index) for node_index in range(len(self)))

    def __getattr__(self, name: str) -> Any:
        return _get_field(self, name).view(FieldArray)

    def __setattr__(self, name: str, value: Any) -> None:
        getattr(self, name)[...] = value

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            return getattr(self, index)
        size = len(self)
        if not -size <= operator.index(index) < size:
            raise IndexError(f"agent index {index} is out of bounds for {size} agents")
        return AgentView(self._arrays, int(index) % size)

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(index, str):
            setattr(self, index, value)
            return
        agent = self[index]
        for name in self._arrays:
            setattr(agent, name, getattr(value, name))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._arrays,)

    def copy(self) -> Self:
        """Return an independent copy, such as the parents of a new generation."""
        return type(self)({name: array.copy() for name, array in self._arrays.items()})


def _get_field(owner: AgentView | AgentArray, name: str) -> NDArray:
    if name.startswith("_"):  # copy and numpy probe for special attributes, possibly before `_arrays` is set
        raise AttributeError(name)
    if name not in owner._arrays:
        raise AttributeError(format_unknown_field(name, owner._arrays))
    return owner._arrays[name]


def allocate_fields(state_fields: Any, size: int) -> dict[str, NDArray]:
    """Return an array for each of `state_fields`, with its initial value in each of `size` rows."""
    if not isinstance(state_fields, Mapping) or not state_fields:
        raise InputError(
            f'state_fields must map each field to its initial value, like {{"word": 0}}, not {state_fields!r:.60}.',
            parameter="game",
        )
    initial_values = {name: _convert_initial_value(name, value) for name, value in state_fields.items()}
    value_count = size * sum(value.size for value in initial_values.values())
    if value_count > MAX_VALUE_COUNT:
        raise InputError(
            f"state_fields would store {value_count:,} values for {size:,} agents. The limit is {MAX_VALUE_COUNT:,}.",
            parameter="game",
        )
    return {name: np.full((size, *value.shape), value) for name, value in initial_values.items()}


def _convert_initial_value(name: Any, value: Any) -> NDArray:
    if not isinstance(name, str) or not name.isidentifier() or name.startswith("_") or name in RESERVED_NAMES:
        raise InputError(
            f"state_fields: {name!r} cannot name a field. Use a Python identifier that does not start with an "
            f"underscore, other than: {format_list(sorted(RESERVED_NAMES))}.",
            parameter="game",
        )
    try:
        array = np.asarray(value)
    except ValueError:  # rows of unequal length
        array = np.asarray(None)
    if array.dtype.kind not in FIELD_DTYPES or not array.size:
        raise InputError(
            f'state_fields: "{name}" must be an integer, a float, a boolean or a non-empty array of fixed shape, '
            f"not {value!r:.60}.",
            parameter="game",
        )
    return array.astype(FIELD_DTYPES[array.dtype.kind])
