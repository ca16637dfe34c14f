"""The base class of games."""

import dataclasses
import inspect
import numbers
from collections.abc import Mapping
from typing import Any, ClassVar, dataclass_transform

import numpy as np
from numpy.random import Generator

from learnscape.agents._base.errors import InputError
from learnscape.agents.games.fields import AgentArray, AgentView
from learnscape.agents.games.graph import GameGraph

__all__ = ["Game", "overrides_hook"]

#: The class attributes that describe a game. They are not parameters, even with an annotation.
_DECLARATIONS = ("state_fields", "field_labels")


@dataclass_transform()
@dataclasses.dataclass(eq=False)
class Game:
    """The state of each agent in an `InteractionWorld`, and the rules by which it changes.

    A subclass sets `state_fields` and defines `run_interaction` or `update_agent`. Its annotated attributes are its
    parameters, as in a dataclass, and `__post_init__` may validate them and compute tables from them.

    `run_interaction`, `update_agent` and `update_population` are compiled, with the methods and functions that they
    call. They can read the game's numbers, strings and arrays, and cannot change them.

    Attributes:
        state_fields: The initial value of each field of an agent: an integer, a float, a boolean or an array of fixed
            shape. It may be a property, so that shapes depend on parameters.
        field_labels: For each categorical field, the labels of its values 0, 1, …. Their shares are measured.
        default_initiator: The `initiator` of a world that is not given one.

    Examples:
        >>> class Imitation(Game):
        ...     state_fields = {"opinion": 0.0}
        ...     rate: float = 0.5
        ...
        ...     def run_interaction(self, speaker, hearer, rng):
        ...         hearer.opinion += self.rate * (speaker.opinion - hearer.opinion)
        >>> Imitation(rate=0.1)
        Imitation(rate=0.1)
    """

    state_fields: ClassVar[Any] = None
    field_labels: ClassVar[Any] = {}
    default_initiator: ClassVar[str] = "speaker"

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for name in _DECLARATIONS:
            if name in inspect.get_annotations(cls):
                del cls.__annotations__[name]
        if inspect.get_annotations(cls):
            dataclasses.dataclass(cls, eq=False)

    def __post_init__(self) -> None:
        """Validate the parameters, and compute any tables from them."""

    def __setattr__(self, name: str, value: Any) -> None:
        parameter = self.__dataclass_fields__.get(name)
        super().__setattr__(name, value if parameter is None else _convert_parameter(parameter, value))

    def run_interaction(self, speaker: AgentView, hearer: AgentView, rng: Generator) -> float | None:
        """Run one interaction. This hook is compiled.

        Args:
            speaker: The agent at the source of an edge. Its fields can be read and set.
            hearer: The agent at the target of that edge.
            rng: The generator for all random draws.

        Returns:
            The success of the interaction from 0 to 1, or None to leave it out of the measure `success`.
        """
        raise NotImplementedError

    def update_agent(self, agents: AgentArray, index: int, graph: GameGraph, rng: Generator) -> float | None:
        """Run one update. This hook is compiled. By default, sample a neighbor and call `run_interaction`.

        Args:
            agents: All agents.
            index: The index of the scheduled agent.
            graph: The current graph, which can be changed.
            rng: The generator for all random draws.

        Returns:
            The success of the update from 0 to 1, or None to leave it out of the measure `success`.
        """
        if graph.get_degree(index) == 0:
            return None
        partner_index = graph.sample_neighbor(index, rng)
        speaker_index = index if graph.speaker_initiates else partner_index
        hearer_index = partner_index if graph.speaker_initiates else index
        return self.run_interaction(agents[speaker_index], agents[hearer_index], rng)

    def update_population(self, agents: AgentArray, graph: GameGraph, step: int, rng: Generator) -> None:
        """Apply births, selection or a change of generation after a step is measured. This hook is compiled.

        Args:
            agents: All agents.
            graph: The current graph, which can be changed.
            step: The number of the step that has been measured. The first is 1.
            rng: The generator for all random draws.
        """

    def initialize_agents(self, agents: AgentArray, rng: Generator) -> None:
        """Set the initial state, in Python. A world's `start` is applied afterwards.

        Args:
            agents: All agents, with the values in `state_fields`.
            rng: The generator for all random draws.
        """

    def compute_measures(self, agents: AgentArray, graph: GameGraph) -> Mapping[str, float]:
        """Compute measures to collect beside the built-in ones, in Python.

        Args:
            agents: All agents.
            graph: The current graph.

        Returns:
            The value of each measure, with the same names at every step.
        """
        return {}

    def is_converged(self, agents: AgentArray, graph: GameGraph) -> bool:
        """Test, in Python, whether `run(steps, until_converged=True)` should stop.

        Args:
            agents: All agents.
            graph: The current graph.

        Returns:
            By default, whether all agents have the same state.
        """
        arrays = (np.asarray(agents[name]) for name in self.state_fields)
        return all((array == array[0]).all() for array in arrays)


def overrides_hook(game: Game, hook_name: str) -> bool:
    """Return whether `game` replaces the default of the hook `hook_name`."""
    return getattr(getattr(game, hook_name), "__func__", None) is not getattr(Game, hook_name)


def _convert_parameter(parameter: dataclasses.Field, value: Any) -> Any:
    """Convert `value` to the annotated type, so that 1 and 0.5 run the same compiled code."""
    type_name = getattr(parameter.type, "__name__", parameter.type)
    if value is None and parameter.default is None:
        return None
    if type_name == "float":
        if not isinstance(value, numbers.Real) or np.isnan(float(value)):
            raise InputError(f"{parameter.name} must be a number, not {value!r:.60}.", parameter=parameter.name)
        return float(value)
    if type_name == "int":
        if not isinstance(value, numbers.Real) or not float(value).is_integer():
            raise InputError(f"{parameter.name} must be an integer, not {value!r:.60}.", parameter=parameter.name)
        return int(value)  # type: ignore[call-overload]
    if type_name == "bool":
        if not isinstance(value, numbers.Integral | np.bool_) or value not in (0, 1):
            raise InputError(f"{parameter.name} must be True or False, not {value!r:.60}.", parameter=parameter.name)
        return bool(value)
    return value
