"""Applies the `start` argument of an interaction world."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import format_list, match_choice
from learnscape.worlds.graphs.network import Network

__all__ = ["apply_start"]

_KIND_DESCRIPTIONS = {"b": "booleans", "i": "integers", "f": "numbers"}


def apply_start(
    start: Any, arrays: Mapping[str, NDArray], labels: Mapping[str, Sequence[str]], network: Network
) -> None:
    """Write initial values into `arrays`.

    Args:
        start: None, or for some fields one value, a value for each node, or a mapping from node to value. A DataFrame
            has a row for each of some nodes, as `get_agent_states` returns. A list of these is applied in order.
        arrays: The array of each field.
        labels: The labels of each categorical field, which may stand for its values.
        network: The graph, for its nodes.

    Raises:
        InputError: A field or a node is unknown, or a value has the wrong type or shape.
    """
    if start is None:
        return
    if isinstance(start, list) and all(isinstance(part, Mapping) for part in start):
        for part in start:
            apply_start(part, arrays, labels, network)
        return
    if not isinstance(start, Mapping | pd.DataFrame):
        raise InputError(
            f'start must map fields to values, like {{"{next(iter(arrays))}": 1}}, not {start!r:.60}.',
            parameter="start",
        )
    for key, value in start.items():
        name = key if key in arrays else match_choice("field in start", key, arrays)
        array = arrays[name]
        if isinstance(value, Mapping | pd.Series):
            for node, node_value in value.items():
                values = _convert_values(name, node_value, array, labels.get(name, ()))
                _check_shape(name, values, [(), array.shape[1:]])
                array[network.get_node_index(node)] = values
        else:
            values = _convert_values(name, value, array, labels.get(name, ()))
            _check_shape(name, values, [(), array.shape[1:], array.shape])
            array[...] = values


def _check_shape(name: str, values: NDArray, shapes: list[tuple[int, ...]]) -> None:
    if values.shape not in shapes:
        raise InputError(
            f'start: "{name}" needs one value, or one for each node. Its shape is {values.shape}, expected one of: '
            f"{format_list(dict.fromkeys(shapes))}.",
            parameter="start",
        )


def _convert_values(name: str, value: Any, array: NDArray, labels: Sequence[str]) -> NDArray:
    """Return `value` with the type of `array`, if that changes no value."""
    try:
        values = np.asarray(value.tolist() if getattr(value, "dtype", None) == np.dtype(object) else value)
    except ValueError:  # rows of unequal length
        values = np.asarray(None)
    if labels and values.dtype.kind == "U":
        texts, inverse = np.unique(values, return_inverse=True)
        codes = [labels.index(match_choice(f'label of "{name}"', str(text), labels)) for text in texts]
        values = np.array(codes)[inverse].reshape(values.shape)
    if values.dtype.kind in "biuf":
        with np.errstate(invalid="ignore"):
            converted = values.astype(array.dtype)
        if np.array_equal(converted, values, equal_nan=True):
            return converted
    raise InputError(
        f'start: "{name}" stores {_KIND_DESCRIPTIONS[array.dtype.kind]}, not {value!r:.60}.', parameter="start"
    )
