"""The measures that a user's reporters add to a run."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from learnscape.agents._base.errors import InputError
from learnscape.worlds.transmission.defaults import BURN_IN_DIVISOR

if TYPE_CHECKING:
    from learnscape.worlds.world import World

__all__ = ["average_columns", "combine_reporters", "get_last_reports"]

Reporters = Mapping[str, Callable[[Any], Any]]


def combine_reporters(model_reporters: Reporters | None, agent_reporters: Reporters | None) -> Reporters:
    """Return a function from a world to a float for each reporter. That of an agent reporter averages the agents."""
    reporters = {name: partial(_call_reporter, name, function) for name, function in (model_reporters or {}).items()}
    for name, function in (agent_reporters or {}).items():
        if name in reporters:
            raise InputError(f'Two reporters are named "{name}". Give one another name.', parameter="agent_reporters")
        reporters[name] = partial(_average_agents, name, function)
    return reporters


def get_last_reports(world: "World") -> dict[str, float]:
    """Return the value of each of the user's reporters at the last collected step."""
    collector = world.collector
    return {name: collector.model_vars[name][-1] for name in collector.model_reporters}


def average_columns(world: "World", names: Iterable[str]) -> dict[str, float]:
    """Average each collected column in `names` over the steps after the burn-in at which it is defined."""
    collector = world.collector
    first_row = np.searchsorted(np.array(collector.steps), world.steps / BURN_IN_DIVISOR)
    return {name: _average_defined_values(np.array(collector.model_vars[name])[first_row:]) for name in names}


def _call_reporter(name: str, function: Callable[[Any], Any], subject: object) -> float:
    value = function(subject)
    if not isinstance(value, Real | np.bool_):
        raise InputError(f'The reporter "{name}" must return a number, or NaN for none, not {value!r:.60}.')
    return float(value)


def _average_agents(name: str, function: Callable[[Any], Any], world: "World") -> float:
    return _average_defined_values(np.array([_call_reporter(name, function, agent) for agent in world.agents]))


def _average_defined_values(values: np.ndarray) -> float:
    defined_values = values[~np.isnan(values)]
    return float(defined_values.mean()) if len(defined_values) else np.nan
