"""Persistent agents that play a game on a graph."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import networkx as nx
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from typing_extensions import override

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.notebook import display_progress
from learnscape.agents._base.validation import Seed, check_integer, match_choice
from learnscape.agents.games.agent import GameAgent
from learnscape.agents.games.engine import Engine
from learnscape.agents.games.errors import GameError, locate_errors
from learnscape.agents.games.fields import AgentArray, allocate_fields
from learnscape.agents.games.game import overrides_hook
from learnscape.agents.games.graph import GameGraph
from learnscape.agents.games.registry import GameLike, resolve_game
from learnscape.worlds.defaults import COLLECT_EVERY
from learnscape.worlds.graphs.network import GraphLike, Network
from learnscape.worlds.interaction import defaults
from learnscape.worlds.interaction.measures import FieldMeasures, check_game_measures
from learnscape.worlds.interaction.schedule import InteractionSchedule
from learnscape.worlds.interaction.start import apply_start
from learnscape.worlds.world import World

__all__ = ["InteractionWorld"]

#: By default, the interval between convergence checks is at most the number of steps so far divided by this.
CONVERGENCE_RESOLUTION = 100


class InteractionWorld(World):
    """Agents on a graph, who keep their state and change it by playing a game.

    A step is as many updates as there are nodes. It is measured, and then the game's `update_population` runs.

    Args:
        game: A `Game`, or a catalogue name with parameters, such as "voter(rewire=0.3)".
        graph: A networkx graph, a sparse matrix or a topology's name. An edge u → v means that u can speak to v.
        size: The number of nodes in a named topology.
        schedule: "random", "shuffled" or "fixed".
        initiator: Who is scheduled: the "speaker", who samples a hearer, or the "hearer", who samples a speaker. By
            default the game's `default_initiator`, which is the speaker unless the game says otherwise.
        start: A mapping from field to one value, to one for each node in the graph's order, or to a mapping from node
            to value; or a list of such mappings, applied in order. It follows the game's `initialize_agents`.
        compiled: False runs the same hooks with the same draws in plain Python.
        check_every: The number of steps between convergence checks. By default every step up to 200, and then at
            most 1% of the steps so far.
        collect_every: The number of steps between collections. With 0, only step 0 is collected.
        model_reporters: Further columns for the collector, as in Mesa.
        agent_reporters: Values to collect from each agent, as in Mesa.
        seed: An integer, or a numpy generator to draw one from. By default a random one is generated.
        rng: Mesa's name for `seed`.

    Attributes:
        nodes: The label of each node, in the order of the agents.
        field_names: The names of the fields of an agent.
        field_labels: The labels of each categorical field.
        converged: The result of the last convergence check, or None if there has been none.
        convergence_step: The step at which convergence was first detected, or None.

    Raises:
        InputError: An argument is invalid. Its subclass `GameError` means that a hook cannot be compiled, or failed.

    Examples:
        >>> world = InteractionWorld("voter", "star", size=10, seed=1).run(1000, until_converged=True)
        >>> world.converged, world.get_agent_states()["opinion"].nunique()
        (True, 1)
    """

    #: Longer than in other worlds, because an update of a simple game takes only a few nanoseconds.
    _updates_per_block = 1 << 18
    _read_only_attributes = (*World._read_only_attributes, "game", "initiator", "compiled", "nodes")

    def __init__(
        self,
        game: GameLike = defaults.GAME,
        graph: GraphLike = defaults.GRAPH,
        *,
        size: int = defaults.SIZE,
        schedule: str = defaults.SCHEDULE,
        initiator: str | None = None,
        start: Any = None,
        compiled: bool = True,
        check_every: int | None = None,
        collect_every: int = COLLECT_EVERY,
        model_reporters: Mapping[str, Any] | None = None,
        agent_reporters: Mapping[str, Any] | None = None,
        seed: Seed = None,
        rng: Seed = None,
    ) -> None:
        super().__init__(seed, rng)
        setup_rng, game_rng, schedule_rng, partner_rng = (self._spawn_rng() for _ in range(4))
        self.game = resolve_game(game)
        self.initiator = match_choice("initiator", initiator or self.game.default_initiator, defaults.INITIATORS)
        self.compiled = bool(compiled)
        self.check_every = None if check_every is None else check_integer("check_every", check_every)
        self.converged: bool | None = None
        self.convergence_step: int | None = None

        network = Network(graph, size, setup_rng)
        self.nodes: Sequence[Hashable] = network.nodes
        schedule = match_choice("schedule", schedule, defaults.SCHEDULES)
        self.schedule: InteractionSchedule = InteractionSchedule(schedule, network.size, schedule_rng, partner_rng)
        with locate_errors():
            arrays = allocate_fields(self.game.state_fields, network.size)
            self._measures = FieldMeasures(arrays, self.game.field_labels)
            self.game.initialize_agents(AgentArray(arrays), setup_rng)
        self.field_names = list(arrays)
        self.field_labels = self._measures.labels
        apply_start(start, arrays, self.field_labels, network)
        game_graph = _build_game_graph(network, graph, self.initiator)
        self._engine = Engine(self.game, arrays, game_graph, game_rng, is_compiled=self.compiled)

        self._updates_population = overrides_hook(self.game, "update_population")
        self._runs_user_code = not self.compiled
        self._agent_successes: list[float] = []
        self._last_success = math.nan
        #: The measures of the last step, once `update_population` has replaced the state that they describe.
        self._last_measures: NDArray | None = None
        self._game_measure_names = list(self._compute_game_measures(None))
        self._initialize_run(
            [*self._measures.names, *self._game_measure_names],
            collect_every=collect_every,
            model_reporters=model_reporters,
            agent_reporters=agent_reporters,
        )

    @property
    def agent_array(self) -> AgentArray:
        """All agents as hooks receive them: `agent_array.word` is the array of that field, and can be changed."""
        return self._engine.agents

    @property
    def game_graph(self) -> GameGraph:
        """The graph as hooks receive it, in which nodes are indices. Its edges can be changed between steps."""
        return self._engine.graph

    @property
    def graph(self) -> nx.Graph:
        """A frozen networkx copy of the current graph."""
        graph_class = nx.DiGraph if self.game_graph.is_directed else nx.Graph
        graph = nx.from_scipy_sparse_array(self.game_graph.to_matrix(), create_using=graph_class)
        return nx.freeze(nx.relabel_nodes(graph, dict(enumerate(self.nodes))))

    def compute_check_interval(self, step: int) -> int:
        """Return the number of steps between convergence checks at `step`: the resolution of `convergence_step`."""
        return self.check_every or 1 << max(0, (step // CONVERGENCE_RESOLUTION).bit_length() - 1)

    def run(self, steps: int, until_converged: bool = False) -> Self:
        """Advance the world. The states are the same however a run is split into calls.

        Args:
            steps: The number of steps.
            until_converged: Whether to stop at the first check at which the game's `is_converged` is true. There is a
                check at each multiple of the check interval above 0, and at the last step.

        Returns:
            The world itself.

        Raises:
            InputError: `steps` is not a non-negative integer, or a hook failed.
        """
        if not until_converged:
            return super().run(steps)
        end_step = self.steps + check_integer("steps", steps, minimum=0)
        if self.converged and self._check_convergence():
            return self
        self.converged = False
        while self.steps < end_step and self.running:
            interval = self.compute_check_interval(self.steps)
            super().run(min(end_step - self.steps, interval - self.steps % interval))
            if self._check_convergence():
                break
            display_progress("Running until convergence", self.steps, end_step)
        display_progress("Running until convergence", end_step, end_step)
        return self

    def get_agent_states(self) -> pd.DataFrame:
        """Return a copy of the current state, with a row for each node and a column for each field."""
        arrays = self._engine.arrays
        columns = {name: array.copy() if array.ndim == 1 else list(array.copy()) for name, array in arrays.items()}
        return pd.DataFrame(columns, index=pd.Index(self.nodes, name="node", tupleize_cols=False))

    def summary(self) -> dict[str, float]:
        """Return the measures of the last step.

        Returns:
            A mapping from the name of each measure to its value. After `run(steps, until_converged=True)` it also has
            `converged`, and `convergence_step`, which is NaN if the run did not converge.
        """
        summary = dict(zip(self.collector.measures, self.compute_measures().tolist(), strict=True))
        if self.converged is not None:
            summary["converged"] = self.converged
            summary["convergence_step"] = math.nan if self.convergence_step is None else self.convergence_step
        return summary

    @override
    def compute_measures(self) -> NDArray[np.float64]:
        if self._last_measures is not None:
            return self._last_measures.copy()
        snapshots = {name: self._engine.arrays[name][None] for name in self._engine.scalar_names}
        row = self._measures.compute_rows(np.array([self._last_success]), snapshots)[0]
        return np.append(row, list(self._compute_game_measures(self._game_measure_names).values()))

    def _compute_game_measures(self, expected_names: list[str] | None) -> dict[str, float]:
        with locate_errors():
            measures = self.game.compute_measures(self.agent_array, self.game_graph)
        measures = check_game_measures(measures, expected_names)
        reserved_names = measures.keys() & {*self._measures.names, "converged", "convergence_step"}
        if reserved_names:
            raise InputError(f'compute_measures: the world already measures "{min(reserved_names)}". Use another name.')
        return measures

    def _check_convergence(self) -> bool:
        with locate_errors():
            self.converged = bool(self.game.is_converged(self.agent_array, self.game_graph))
        if not self.converged:
            self.convergence_step = None
        elif self.convergence_step is None:
            self.convergence_step = self.steps
        return self.converged

    def update_agent(self, node_index: int) -> None:
        """Run one update that the agent at `node_index` initiates. `GameAgent.step` calls this."""
        order = np.array([[check_integer("node_index", node_index, 0, len(self.nodes) - 1)]], np.int32)
        successes, _ = self._engine.run_updates(order, self.schedule.partner_rng.random((1, 1)), self.steps)
        self._agent_successes += successes[~np.isnan(successes)].tolist()

    def _complete_agent_steps(self) -> None:
        self._last_success = float(np.mean(self._agent_successes)) if self._agent_successes else math.nan
        self._last_measures = None
        self._agent_successes = []

    def _get_max_block_length(self) -> int:
        block_length = super()._get_max_block_length()
        interval = self.collector.interval
        if interval and self._game_measure_names:
            return min(block_length, interval - self.steps % interval)
        return block_length

    def _run_atomic_block(self, step_count: int) -> None:
        try:
            self._run_finished_block(step_count)
        except GameError:
            if step_count == 1:
                raise
        else:
            return
        for _ in range(step_count):  # the block was undone, so repeat the steps that precede the failing one
            self._run_finished_block(1)

    def _run_finished_block(self, step_count: int) -> None:
        """Run a block, and its last `update_population` after Python measures and reporters have seen the step."""
        if self._in_overridden_step or not self._updates_population:
            super()._run_atomic_block(step_count)
            return
        checkpoint = self._create_checkpoint()
        try:
            super()._run_atomic_block(step_count)
            self._collect_assigned()
            self._finish_step()
        except BaseException:
            self._restore_checkpoint(checkpoint)
            raise

    def _save_population(self) -> tuple:
        return self._engine.save_state(), self._last_success, self._last_measures

    def _restore_population(self, saved_population: tuple) -> None:
        engine_state, self._last_success, self._last_measures = saved_population
        self._engine.restore_state(engine_state)
        self._agent_successes = []

    def _run_block(self, order: NDArray[np.int32], is_collected: NDArray[np.bool_]) -> NDArray[np.float64]:
        self._last_measures = None
        uniforms = self.schedule.sample_partner_uniforms(order) if self._engine.is_pairwise else np.empty((0, 0))
        successes, snapshots = self._engine.run_updates(order, uniforms, self.steps)
        self._last_success = successes[-1]
        if self._game_measure_names:  # only the last step of a block can then be collected
            return self.compute_measures()[None] if is_collected[-1] else np.empty((0, 0))
        if not is_collected.all():
            successes = successes[is_collected]
            snapshots = {name: values[is_collected] for name, values in snapshots.items()}
        return self._measures.compute_rows(successes, snapshots)

    def _observe_step(self) -> None:
        super()._observe_step()
        self._finish_step()

    def _finish_step(self) -> None:
        if self._updates_population:
            self._last_measures = self.compute_measures()
            self._engine.update_population(self.steps)

    def _create_agents(self) -> None:
        for node_index in range(len(self.nodes)):
            GameAgent(self, node_index)


def _build_game_graph(network: Network, graph: GraphLike, initiator: str) -> GameGraph:
    """Return the adjacency lists of the initiators. A graph that does not state its kind is directed if asymmetric."""
    speakers = network.teachers
    hearers = sparse.csr_array(speakers.T)
    is_directed = graph.is_directed() if isinstance(graph, nx.Graph) else bool((speakers != hearers).nnz)
    speaker_initiates = initiator == "speaker"
    return GameGraph(
        hearers if speaker_initiates else speakers, is_directed=is_directed, speaker_initiates=speaker_initiates
    )
