"""Runs a game's hooks on blocks of steps, either compiled or in plain Python."""

import copy
import functools
from types import SimpleNamespace
from typing import Any

import numba
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import sparse

from learnscape.agents._base.errors import InputError
from learnscape.agents.games.buffers import get_buffer
from learnscape.agents.games.compiler.agent_types import AgentArrayType
from learnscape.agents.games.compiler.functions import CompiledObject
from learnscape.agents.games.compiler.loop import compile_loop, create_loop
from learnscape.agents.games.compiler.pipeline import pop_error_location
from learnscape.agents.games.compiler.structs import ObjectType
from learnscape.agents.games.errors import build_game_error, locate_errors
from learnscape.agents.games.fields import AgentArray
from learnscape.agents.games.game import Game, overrides_hook
from learnscape.agents.games.graph import COMPILED_METHODS, GameGraph, StorageExhaustedError, grow_storage

__all__ = ["Engine"]

_COMPILED_HOOKS = ("run_interaction", "update_agent", "update_population")


@functools.cache
def _get_graph_type() -> ObjectType:
    graph = GameGraph(sparse.csr_array((1, 1)), is_directed=False, speaker_initiates=True)
    entry_names = (*COMPILED_METHODS, "size", "is_directed", "speaker_initiates", "select_partners")
    return CompiledObject(graph, entry_names, is_read_only=False).read_attributes(graph)[0]


class Engine:
    """Runs the hooks of a game on a population.

    Args:
        game: The game. Its attributes are read again for each block of steps.
        arrays: The array of each field.
        graph: The graph.
        rng: The generator of the hooks.
        is_compiled: Whether to compile the hooks, which is done at once.

    Attributes:
        scalar_names: The fields that have one value for each agent.
        is_pairwise: Whether the game leaves the choice of partners to the engine.

    Raises:
        GameError: A hook cannot be compiled.
    """

    def __init__(
        self, game: Game, arrays: dict[str, NDArray], graph: GameGraph, rng: Generator, *, is_compiled: bool
    ) -> None:
        self.game = game
        self.arrays = arrays
        self.agents = AgentArray(arrays)
        self.graph = graph
        self.rng = rng
        self.is_compiled = is_compiled
        self.scalar_names = [name for name, array in arrays.items() if array.ndim == 1]
        self.is_pairwise = not overrides_hook(game, "update_agent")
        self._partners = np.empty(graph.size, np.int32)
        if is_compiled:
            self._prepare_call()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_game_object", "_array_types")}

    def run_updates(
        self, order: NDArray[np.int32], uniforms: NDArray, last_step: int
    ) -> tuple[NDArray, dict[str, NDArray]]:
        """Run a step for each row of `order`, but leave the last `update_population` to `update_population`.

        Args:
            order: The scheduled agents.
            uniforms: If `is_pairwise`, a draw for each update, which selects the partner.
            last_step: The number of steps that have been run.

        Returns:
            The mean success of each step, and for each scalar field its values after the updates of each step.
            Those are buffers, which the next call for any engine overwrites.
        """
        successes = np.empty(len(order))
        snapshots = {
            name: get_buffer(f"snapshot {index}", (len(order), self.graph.size), self.arrays[name].dtype)
            for index, name in enumerate(self.scalar_names)
        }
        self._run_loop(SimpleNamespace(**snapshots), order, uniforms, successes, last_step, 0, 2 * len(order) - 1)
        return successes, snapshots

    def update_population(self, step: int) -> None:
        """Call the game's `update_population` for `step`."""
        snapshots = {name: np.empty((0, 0), self.arrays[name].dtype) for name in self.scalar_names}
        self._run_loop(
            SimpleNamespace(**snapshots), np.empty((0, 0), np.int32), np.empty((0, 0)), np.empty(0), step - 1, 1, 2
        )

    def save_state(self) -> tuple[AgentArray, GameGraph]:
        """Return a copy of the agents and the graph, for `restore_state`."""
        # Until a graph is mutable, a change replaces its arrays.
        return self.agents.copy(), copy.deepcopy(self.graph) if self.graph.is_mutable else copy.copy(self.graph)

    def restore_state(self, state: tuple[AgentArray, GameGraph]) -> None:
        """Return the agents and the graph to `state`, in place. The state can be restored only once."""
        agents, graph = state
        vars(self.graph).update(vars(graph))
        for name, array in self.arrays.items():
            array[...] = agents[name]

    def _run_loop(self, snapshots: SimpleNamespace, *arguments: Any) -> None:
        if not self.is_compiled:
            arguments = (arguments[0].copy(), arguments[1].copy(), *arguments[2:])  # a hook may run another world
            with locate_errors():
                create_loop(self.is_pairwise)(
                    self.game, self.agents, self.graph, snapshots, self.rng, self._partners, *arguments
                )
            return
        if self._game_object.used_names.isdisjoint(("add_edge", "remove_edge")):
            self._call_compiled_loop(snapshots, arguments)
            return
        reserve_factor = 1
        needs_weights = False
        while True:
            state = self.save_state()
            rng_state = self.rng.bit_generator.state
            try:
                self._call_compiled_loop(snapshots, arguments)
                return
            except StorageExhaustedError as request:
                self.restore_state(state)
                self.rng.bit_generator.state = rng_state
                needs_weights |= request.args[0]
                grow_storage(self.graph, needs_weights, reserve_factor)
                reserve_factor *= 2

    def _call_compiled_loop(self, snapshots: SimpleNamespace, arguments: tuple) -> None:
        loop, game = self._prepare_call()
        pop_error_location()
        try:
            loop(game, SimpleNamespace(**self.arrays), self.graph, snapshots, self.rng, self._partners, *arguments)
        except StorageExhaustedError:
            raise
        except Exception as error:
            problem = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            raise build_game_error(problem, pop_error_location()) from None

    def _prepare_call(self) -> tuple[Any, SimpleNamespace]:
        """Return the compiled loop, and its argument for the game."""
        game_type, game = self._game_object.read_attributes(self.game)
        agents_type, snapshots_type = self._array_types
        is_in_catalogue = type(self.game).__module__.startswith("learnscape.")
        struct_types = game_type, agents_type, _get_graph_type(), snapshots_type
        return compile_loop(struct_types, self.is_pairwise, is_in_catalogue), game

    @functools.cached_property
    def _game_object(self) -> CompiledObject:
        return CompiledObject(self.game, _COMPILED_HOOKS, is_read_only=True)

    @functools.cached_property
    def _array_types(self) -> tuple[AgentArrayType, AgentArrayType]:
        """The types of the agents and of the snapshots."""
        fields = {name: numba.typeof(array) for name, array in self.arrays.items()}
        snapshot_fields = tuple((name, fields[name].copy(ndim=2)) for name in self.scalar_names)
        return AgentArrayType(tuple(fields.items())), AgentArrayType(snapshot_fields)
