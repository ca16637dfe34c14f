"""The loop over updates. The same function runs in plain Python and, with a few substitutes, compiled."""

import functools
import hashlib
import math
import numbers
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from numba.core import errors, types
from numba.extending import intrinsic
from numpy.random import Generator
from numpy.typing import NDArray

from learnscape.agents.games.compiler import distributions  # noqa: F401  (registers methods of `rng`)
from learnscape.agents.games.compiler.agent_types import copy_to_snapshot
from learnscape.agents.games.compiler.functions import SUBSTITUTES, copy_function, create_dispatcher
from learnscape.agents.games.compiler.generator import borrow_generator
from learnscape.agents.games.compiler.pipeline import summarize_numba_error
from learnscape.agents.games.compiler.structs import borrow_arrays
from learnscape.agents.games.errors import GameError, build_game_error
from learnscape.agents.games.fields import AgentArray
from learnscape.agents.games.graph import grow_storage, request_storage

__all__ = ["compile_loop", "create_loop"]

_SUCCESS_MESSAGE = "run_interaction and update_agent must return a success from 0 to 1, or None."


def create_loop(is_pairwise: bool) -> Callable[..., None]:
    """Return the loop, which calls `run_interaction` if `is_pairwise`, and otherwise `update_agent`.

    A pairwise loop samples the partners of a whole step before its interactions. The processor can then overlap
    updates, which halves their time.
    """

    def run_phases(
        game: Any,
        agents: Any,
        graph: Any,
        snapshots: Any,
        generator: Any,
        partners: NDArray,
        order: NDArray,
        uniforms: NDArray,
        successes: NDArray,
        last_step: int,
        first_phase: int,
        end_phase: int,
    ) -> None:
        """Run phases: 2i is the updates in `order[i]`, and 2i + 1 is `update_population` after them."""
        own_game = _borrow_struct(game)
        own_agents = _borrow_struct(agents)
        own_graph = _borrow_struct(graph)
        rng = _borrow_rng(generator)
        for phase in range(first_phase, end_phase):
            row = phase // 2
            if phase % 2:
                own_game.update_population(own_agents, own_graph, last_step + row + 1, rng)
                continue
            success_sum = 0.0
            success_count = 0
            initiators = order[row]
            if is_pairwise:
                own_graph.select_partners(initiators, uniforms[row], partners)
                speakers, hearers = (initiators, partners) if own_graph.speaker_initiates else (partners, initiators)
            for update in range(len(initiators)):
                if is_pairwise:
                    if partners[update] < 0:
                        continue
                    result = own_game.run_interaction(
                        own_agents[np.uint32(speakers[update])], own_agents[np.uint32(hearers[update])], rng
                    )
                else:
                    result = own_game.update_agent(own_agents, _convert_index(initiators[update]), own_graph, rng)
                success = _convert_success(result)
                if success is not None:
                    if not 0 <= success <= 1:
                        raise GameError(_SUCCESS_MESSAGE)
                    success_sum += success
                    success_count += 1
            successes[row] = success_sum / success_count if success_count else math.nan
            _record_snapshot(own_agents, snapshots, row)

    return run_phases


def _borrow_struct(struct: Any) -> Any:
    return struct


def _borrow_rng(generator: Generator) -> Generator:
    return generator


def _convert_index(index: np.int32) -> int:
    return int(index)


def _convert_success(result: Any) -> float | None:
    if not isinstance(result, numbers.Real | np.bool_ | None):
        raise GameError(_SUCCESS_MESSAGE)
    return None if result is None else float(result)


@intrinsic
def _cast_success(typing_context: Any, result_type: Any) -> tuple:
    success_type = types.Optional(types.float64)
    if not isinstance(getattr(result_type, "type", result_type), types.Boolean | types.Number | types.NoneType):
        raise build_game_error(_SUCCESS_MESSAGE, None)
    return success_type(result_type), lambda context, builder, _, arguments: context.cast(
        builder, arguments[0], result_type, success_type
    )


def _record_snapshot(agents: AgentArray, snapshots: SimpleNamespace, row: int) -> None:
    for name, array in vars(snapshots).items():
        array[row] = agents[name]


SUBSTITUTES.update(
    {
        _borrow_struct: borrow_arrays,
        _borrow_rng: borrow_generator,
        _convert_index: np.int64,
        _convert_success: _cast_success,
        _record_snapshot: copy_to_snapshot,
        grow_storage: request_storage,
    }
)


@functools.cache
def compile_loop(struct_types: tuple, is_pairwise: bool, is_cached_on_disk: bool) -> Callable[..., None]:
    """Return the compiled loop for the types of its game, agents, graph and snapshots."""
    fingerprint = hashlib.sha256("".join(struct_type.digest for struct_type in struct_types).encode()).hexdigest()
    # Hooks, agents and the graph check their own indices.
    wrap = functools.partial(create_dispatcher, fingerprint=fingerprint, is_cached=is_cached_on_disk, boundscheck=False)
    other_types = (
        types.npy_rng,
        types.int32[::1],
        types.int32[:, ::1],
        types.float64[:, ::1],
        types.float64[::1],
        *[types.int64] * 3,
    )
    try:
        return copy_function(create_loop(is_pairwise), wrap).compile((*struct_types, *other_types))
    except errors.NumbaError as error:
        raise build_game_error(summarize_numba_error(error).removeprefix("In run_phases: "), None) from None
