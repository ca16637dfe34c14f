"""Dotted keys such as "game.bias", each of which sets one parameter of a task, a graph, a game or a learner."""

import re
from collections.abc import Mapping
from typing import Any

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import normalize_choice, parse_spec
from learnscape.runs.readers.user_code.files import is_code_spec, split_code_spec
from learnscape.runs.sweeps.parameters import Parameter
from learnscape.runs.sweeps.simulations import Simulation

__all__ = ["flatten_section", "merge_dotted_values"]

_FILE_NAME_PATTERN = re.compile(r"[^(]*[./\\]")


def flatten_section(section: Mapping[Any, Any], simulation: Simulation) -> list[tuple[Any, Any]]:
    """Return the items of `section`, with a dotted key for each item of a table. TOML reads game.bias as a table."""
    items = []
    for key, value in section.items():
        parameter = simulation.parameters.get(key)
        is_table = parameter is not None and parameter.accepts_dotted_keys and isinstance(value, Mapping)
        if is_table and not _is_node_mapping(simulation.parameters[key], value):
            items += [(f"{key}.{inner_key}", inner_value) for inner_key, inner_value in value.items()]
        else:
            items.append((key, value))
    return items


def merge_dotted_values(values: Mapping[str, Any], simulation: Simulation) -> dict[str, Any]:
    """Move the value of each dotted key into the spec that it belongs to, or else into a mapping."""
    merged_values = {name: value for name, value in values.items() if "." not in name}
    inner_values: dict[str, dict[str, Any]] = {}
    for key, value in values.items():
        name, dot, inner_name = key.partition(".")
        if dot:
            inner_values.setdefault(name, {})[inner_name] = value
    for name, parameters in inner_values.items():
        outer_value = merged_values.get(name, simulation.default_values[name])
        if simulation.parameters[name].is_input:
            merged_values[name] = _add_parameters(simulation.parameters[name], outer_value, parameters)
        elif outer_value is None:
            merged_values[name] = parameters
        else:
            raise InputError(f"{name} is given both whole and as {name}.{min(parameters)}. Keep one.", parameter=name)
    return merged_values


def _is_node_mapping(parameter: Parameter, table: Mapping[Any, Any]) -> bool:
    """Return whether `table` assigns a value to each of some nodes, as opposed to setting parameters."""
    return parameter.accepts_node_mapping and any(
        not str(key).isidentifier() or is_code_spec(value) or parameter.is_input_object(value)
        for key, value in table.items()
    )


def _add_parameters(parameter: Parameter, spec: Any, parameters: Mapping[str, Any]) -> Any:
    name = parameter.name
    if isinstance(spec, Mapping):
        return {node: _add_parameters(parameter, node_spec, parameters) for node, node_spec in spec.items()}
    file_name, call = split_code_spec(spec) if isinstance(spec, str) else (None, None)
    if call is None or _FILE_NAME_PATTERN.match(call) or (parameter.accepts_none and normalize_choice(spec) == "none"):
        raise InputError(f"{name}.{min(parameters)} needs a {name} with parameters, not {spec!r:.60}.", parameter=name)
    factory_name, own_parameters = parse_spec(call)
    for inner_name in parameters:
        if inner_name in own_parameters:
            raise InputError(f'{name}.{inner_name} is also set in "{spec}". Keep one.', parameter=name)
    arguments = ", ".join(f"{key}={value!r}" for key, value in {**own_parameters, **parameters}.items())
    prefix = "" if file_name is None else f"{file_name}:"
    return f"{prefix}{factory_name}({arguments})"
