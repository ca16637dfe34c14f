"""Iterated learning on a graph."""

import copy
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from typing_extensions import override

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import Seed, check_integer, match_choice
from learnscape.agents.catalogue import TaskLike
from learnscape.agents.rules import Rule
from learnscape.agents.tasks.base import Task
from learnscape.agents.tasks.data_sets import find_selectable_hypotheses
from learnscape.agents.tasks.finite import require_finite_task
from learnscape.agents.tasks.language_models.calls import LanguageModelError, forbid_calls
from learnscape.worlds.defaults import COLLECT_EVERY
from learnscape.worlds.graphs.network import GraphLike, Network
from learnscape.worlds.schedules import Schedule
from learnscape.worlds.transmission import defaults
from learnscape.worlds.transmission.batch_sums import BatchAccumulator
from learnscape.worlds.transmission.convergence import CompletedRun
from learnscape.worlds.transmission.lookahead import Lookahead
from learnscape.worlds.transmission.measures import MAX_TRACKED_LABELS, create_measures
from learnscape.worlds.transmission.population import Population, TaskAssignment
from learnscape.worlds.transmission.python_learners import LearnerClasses, PythonLearnerRunner
from learnscape.worlds.transmission.recorder import TrajectoryRecorder
from learnscape.worlds.transmission.state import TransmissionState
from learnscape.worlds.transmission.stationary import estimate_stationary
from learnscape.worlds.transmission.user_attributes import UserAttributes
from learnscape.worlds.world import Checkpoint, World

__all__ = ["TransmissionWorld"]

MAX_BOTTLENECK = 1_000_000
#: With many teachers, a step stores a teacher for each utterance.
MAX_TEACHERS_PER_STEP = 100_000_000
#: Up to this many nodes × features, a run accumulates sums for each node.
MAX_CELLS_ACCUMULATED_BY_NODE = 8192
#: The limit on nodes × features for `stationary(by="node")`.
MAX_CELLS_REPORTED_BY_NODE = 4_000_000
#: The limit on nodes × generations × numbers in a hypothesis, for `record`. `history` needs about 40 bytes for each.
MAX_RECORDED_VALUES = 250_000_000
#: After this many single steps with no change from outside, a world precomputes as many again as it has run.
MIN_LOOKAHEAD_LENGTH = 16
#: Enough steps to amortize the cost of a block.
MAX_LOOKAHEAD_LENGTH = 1024


class TransmissionWorld(World):
    """Learners on a graph, who learn from their neighbors.

    At each update a new learner replaces the one at a node, receives `bottleneck` utterances, and adopts a hypothesis
    from its posterior. A step is as many updates as there are nodes.

    Args:
        task: A task or its name; a mapping from node to task; a list of (task, weight) from which each new learner
            samples; a scikit-learn regressor; or a function from received data to produced data.
        graph: A networkx graph, a sparse matrix or a topology's name. An edge u → v means that u teaches v.
        size: The number of nodes in a named topology.
        bottleneck: The number of utterances that a learner receives. By default, the task's own.
        rule: "sample", "map", "mean", or an exponent on the posterior.
        teachers: "one" neighbor gives all the utterances, or with "many" a neighbor is sampled for each.
        schedule: "synchronous", "shuffled", "fixed" or "random". The default is "synchronous" for the topologies
            "chain" and "line", and "random" for every other graph.
        start: A hypothesis for all nodes, one for each, a mapping from node to hypothesis, or "rarest". By default,
            samples from the prior.
        minority: A second task, for some of the nodes.
        minority_share: The fraction of nodes that have the second task.
        minority_at: "random", "hubs" (highest out-degree), "edge" (lowest out-degree), or a list of nodes.
        learners: A subclass of `Learner`, or a mapping from node to subclass.
        record: Whether to store every node's hypothesis in every generation, for `history` and `trajectory`.
        collect_every: The number of steps between collections. With 0, only step 0 is collected.
        model_reporters: Further columns for the collector, as in Mesa.
        agent_reporters: Values to collect from each agent, as in Mesa.
        seed: An integer, or a numpy generator to draw one from. By default a random one is generated.
        rng: Mesa's name for `seed`.

    Attributes:
        tasks: The distinct tasks. `task` is the first.
        teacher_count: The number of teachers that each learner samples.
        has_python_learners: Whether a user's code replaces the task's compiled updates.
        intervention_count: The number of hypotheses that a user's code has assigned since the first step.

    Raises:
        InputError: An argument is invalid, or the tasks are incompatible.

    Examples:
        >>> world = TransmissionWorld("two-languages", graph="karate", seed=1).run(1000)
        >>> world.stationary()["share"].round(1).tolist()
        [0.6, 0.4]

    References:
        Griffiths and Kalish (2007), "Language evolution by iterated learning with Bayesian agents".
    """

    _read_only_attributes = (
        *World._read_only_attributes,
        *("task", "tasks", "graph", "network", "bottleneck", "rule", "teachers", "record"),
    )

    def __init__(
        self,
        task: TaskAssignment = defaults.TASK,
        graph: GraphLike = defaults.GRAPH,
        *,
        size: int = defaults.SIZE,
        bottleneck: int | None = None,
        rule: str | float | Rule = defaults.RULE,
        teachers: str = defaults.TEACHERS,
        schedule: str | None = None,
        start: Any = None,
        minority: TaskLike | None = None,
        minority_share: float = defaults.MINORITY_SHARE,
        minority_at: str | int | list | set = defaults.MINORITY_AT,
        learners: LearnerClasses = None,
        record: bool = False,
        collect_every: int = COLLECT_EVERY,
        model_reporters: Mapping[str, Any] | None = None,
        agent_reporters: Mapping[str, Any] | None = None,
        seed: Seed = None,
        rng: Seed = None,
    ) -> None:
        super().__init__(seed, rng)
        setup_rng, teacher_rng, task_rng, learning_rng, schedule_rng = (self._spawn_rng() for _ in range(5))
        self.network = Network(graph, size, setup_rng)
        if schedule is None:
            schedule = defaults.select_schedule(graph)
        self.schedule = Schedule(schedule, self.network.size, schedule_rng)
        self.population = Population(task, self.network, start)
        self.population.add_minority(minority, minority_share, minority_at, setup_rng)
        self.tasks = self.population.tasks
        self.task = self.tasks[0]
        self.rule = Rule.parse(rule)
        self.teachers = match_choice("teachers", teachers, ["one", "many"])
        self.bottleneck = self.task.bottleneck
        if bottleneck is not None:
            self.bottleneck = check_integer("bottleneck", bottleneck, 1, MAX_BOTTLENECK)
        self.teacher_count = self._count_teachers()
        self.intervention_count = 0

        overrides_kernel = any(task.overrides_kernel for task in self.tasks)
        kernel_class = Task if overrides_kernel else type(self.task)
        learner_runner = PythonLearnerRunner(learners, self.network)
        self.has_python_learners = overrides_kernel or learner_runner.has_overrides
        self._runs_user_code = self.has_python_learners or not kernel_class.has_compiled_kernel()
        task_indices = self.population.sample_task_indices(np.arange(self.network.size), task_rng)
        hypotheses = self.population.create_hypotheses(task_indices, setup_rng)
        if learner_runner.has_overrides:
            self._updates_per_block = 1
        else:
            self._updates_per_block //= max(self.teacher_count, hypotheses[:1].size)
        self.simulation_state = TransmissionState(
            population=self.population,
            schedule=self.schedule,
            bottleneck=self.bottleneck,
            teacher_count=self.teacher_count,
            update_kernel=kernel_class.build_update_kernel(self.tasks, self.rule, self.bottleneck),
            learner_runner=learner_runner,
            hypotheses=hypotheses,
            task_indices=task_indices,
            teacher_rng=teacher_rng,
            task_rng=task_rng,
            learning_rng=learning_rng,
            max_block_length=max(1, self._updates_per_block // self.network.size),
            overridden_step=self.step if self.overrides_step else None,
        )
        self._lookahead: Lookahead | None = None
        self._last_irregular_step = 0  # the last that was part of a longer block, or was followed by a change
        self._allows_lookahead = (
            not (self._runs_user_code or self.overrides_step or self.task.makes_calls)
            and self.simulation_state.max_block_length >= MIN_LOOKAHEAD_LENGTH
        )
        self._has_custom_classes = learners is not None or type(self) is not TransmissionWorld
        if learners is not None:  # a subclass's __init__ may assign its initial hypothesis
            self.ensure_agents()

        self.record = bool(record)
        self.check_run_length(0)
        self._recorder = TrajectoryRecorder()
        if record:
            self._recorder.append_block(self.hypotheses[None], self.task_indices[None])
        self.measures = create_measures(self.population)
        is_small = self.network.size * len(self.task.features) <= MAX_CELLS_ACCUMULATED_BY_NODE
        self._accumulator = self.measures.create_accumulator(self.network.size if is_small else 1, hypotheses)
        self._initialize_run(
            self.measures.names,
            collect_every=collect_every,
            model_reporters=model_reporters,
            agent_reporters=agent_reporters,
        )

    def _count_teachers(self) -> int:
        has_many_teachers = self.teachers == "many" and self.network.max_teacher_count > 1
        teacher_count = self.bottleneck if has_many_teachers else 1
        if not teacher_count:
            raise InputError(
                "With many teachers, give a bottleneck: the number of items that a learner receives.",
                parameter="bottleneck",
            )
        cell_count = self.network.size * teacher_count
        check_integer("With many teachers, size × bottleneck", cell_count, 1, MAX_TEACHERS_PER_STEP)
        return teacher_count

    @property
    def hypotheses(self) -> NDArray:
        """A read-only copy of each node's hypothesis, in the graph's node order. For a finite task they are indices."""
        hypotheses = self.simulation_state.hypotheses.copy()
        hypotheses.flags.writeable = False
        return hypotheses

    @property
    def task_indices(self) -> NDArray[np.int32]:
        """The index in `tasks` of each node's current learner."""
        return self.simulation_state.task_indices.copy()

    @property
    def impossible(self) -> int:
        """The number of learners whose data had zero likelihood under every hypothesis."""
        return self.simulation_state.zero_likelihood_count

    @cached_property
    def graph(self) -> nx.Graph:
        """The network, as a frozen networkx graph."""
        return nx.freeze(self.network.to_networkx())

    def stationary(self, by: str | None = None) -> pd.DataFrame:
        """Estimate the long-run distribution from the steps after the burn-in, with 95% intervals.

        Args:
            by: "node" for each node separately, or "group" for a task's groups of hypotheses.

        Returns:
            For a finite task, a row for each hypothesis, with `share`, `low`, `high` and `prior`. For a continuous
            task, a row for each feature, with its `mean` and `spread`. If the run has not mixed, `attrs["mixed"]` is
            false, `attrs["why"]` gives the reason, and the intervals are widened.

        Raises:
            InputError: The world has not run, the task has no groups, or it is too large for `by="node"`.
        """
        by = match_choice("grouping", by, ["node", "group"]) if by else None
        if not self.steps:
            raise InputError("The world has not run yet. Call run(steps) first.")
        if by == "group" and not self.task.groups:
            raise InputError(f"{self.task.name} declares no groups of hypotheses.", parameter="by")
        accumulator = self._accumulate_by_node() if by == "node" else self._accumulator
        run = CompletedRun(
            self.population,
            accumulator,
            self.steps,
            self.seed,
            None if self.task.makes_calls else self.copy_state,
            self.simulation_state.has_memory,
            self._find_possible_hypotheses,
        )
        return estimate_stationary(run, by)

    def summary(self) -> dict[str, float]:
        """Average each collected measure over the steps after the burn-in, which is the first fifth.

        Returns:
            A mapping from the name of each built-in measure to its average.

        Raises:
            InputError: No step in the second half of the run was collected.
        """
        collector = self.collector
        if collector.steps[-1] < self.steps / 2:
            raise InputError("summary() averages the collected steps, and there are too few. Lower collect_every.")
        first_row = np.searchsorted(np.array(collector.steps), self.steps / defaults.BURN_IN_DIVISOR)
        return {name: float(np.array(column)[first_row:].mean()) for name, column in collector.measures.items()}

    def trajectory(
        self, generations: slice | Sequence[int] = slice(None), node_indices: slice = slice(None)
    ) -> NDArray:
        """Return recorded hypotheses.

        Args:
            generations: The generations to select. By default, all.
            node_indices: The nodes to select. By default, all.

        Returns:
            A new array [generation, node, …].

        Raises:
            InputError: The world was created without `record=True`.
        """
        hypotheses, _ = self._recorder.concatenate_blocks()
        return hypotheses[generations, node_indices].copy()

    def history(self) -> pd.DataFrame:
        """Return the recorded hypotheses as the table that `estimate_prior` takes.

        Returns:
            A row for each `chain` (node) and `generation`, with its `state`. The state of a continuous task is its
            first feature, and any others follow. With several tasks, `kind` is the learner's index in `tasks`.

        Raises:
            InputError: The world was created without `record=True`.
        """
        table = self._recorder.build_table(self.tasks, self.network.nodes)
        if 0 < len(self.task.history_states) <= MAX_TRACKED_LABELS:
            table.attrs["states"] = self.task.history_states  # figures of the table then use the world's colors
        if self.network.neighbor_pairs.size:
            table.attrs["is_network"] = True  # the chains are then not independent
        return table

    def set_hypothesis(self, node_index: int, hypothesis: Any) -> None:
        """Store a validated `hypothesis` at `node_index`. The setter of `Learner.hypothesis` calls this."""
        self._discard_lookahead()
        self.simulation_state.hypotheses[node_index] = hypothesis
        self.simulation_state.learner_runner.last_assigned_index = node_index
        if self.steps:
            self.intervention_count += 1

    def update_agent(self, node_index: int) -> None:
        """Replace the learner at `node_index`. `Learner.step` calls this."""
        self._discard_lookahead()
        self.has_python_learners = True  # the order of updates is the caller's, so theory does not apply
        self.simulation_state.update_node(node_index)
        if not self._in_overridden_step and self.time == self.steps:  # outside a step, nothing else would apply it
            self.simulation_state.apply_pending_updates()

    def check_run_length(self, step_count: int) -> None:
        """Raise InputError if the world records, and `step_count` further steps would exceed MAX_RECORDED_VALUES."""
        if not self.record:
            return
        value_count = self.simulation_state.hypotheses.size * (self.steps + step_count + 1)
        if value_count > MAX_RECORDED_VALUES:
            raise InputError(
                f"Recording {self.network.size:,} nodes for {self.steps + step_count:,} steps would store "
                f"{value_count:,} values, and the limit is {MAX_RECORDED_VALUES:,}.",
                parameter="record",
                remedy="Lower {size} or {steps}, or omit {record}.",
            )

    def count_step_updates(self) -> int:
        """Return the greatest number of learners that a step replaces. A node with no teacher keeps its own."""
        return self.network.size - (0 if self.schedule.name == "random" else self.network.source_count)

    def copy_state(self) -> TransmissionState:
        """Return an independent copy of the state, which can be reset and advanced without changing this world."""
        # Python learners and an overridden `step` refer to the world, so the world is copied with the state.
        state = self.simulation_state
        shared_objects: list[object] = [self.network, self.population, self.measures, state.update_kernel, *self.tasks]
        shared_objects.append(vars(self).get("graph"))
        if not self.overrides_step:  # otherwise the copy's `step` writes to its own
            shared_objects += [self.collector, self.datacollector, self._accumulator]
        memo = {id(shared): shared for shared in shared_objects}
        memo[id(self._recorder)] = TrajectoryRecorder()
        world_copy = copy.deepcopy(self, memo)
        world_copy.detach_listeners()
        world_copy._discard_lookahead()
        object.__setattr__(world_copy, "record", False)  # it is read-only for users
        return world_copy.simulation_state

    @override
    def compute_measures(self) -> NDArray[np.float64]:
        observations = self.task.compute_observations(self.simulation_state.hypotheses)
        return self.measures(np.ascontiguousarray(observations)[None])[0]

    def _run_atomic_block(self, step_count: int) -> None:
        """Run a block or, if an exception interrupts a language model's calls, the steps whose replies all arrived."""
        if step_count > 1 or self._has_time_listeners:  # a listener can change the state as a step begins
            self._discard_lookahead()
            self._last_irregular_step = self.steps + step_count
        elif lookahead := self._prepare_lookahead():
            self._run_precomputed_step(lookahead)
            return
        try:
            super()._run_atomic_block(step_count)
        except BaseException:
            if self.task.makes_calls and step_count > 1:
                with forbid_calls(), suppress(LanguageModelError, InputError):
                    for _ in range(step_count - 1):
                        super()._run_atomic_block(1)
            raise

    def _prepare_lookahead(self) -> Lookahead | None:
        """Return a lookahead that has the next step, or None if that step must be run directly."""
        if self._lookahead is not None:
            if self.steps < self._lookahead.final_step:
                return self._lookahead
            self._lookahead.restore_generators(self.steps)
            self._lookahead = None
        step_count = self.steps - self._last_irregular_step
        if not self._allows_lookahead or step_count < MIN_LOOKAHEAD_LENGTH:
            return None
        state = self.simulation_state
        self._lookahead = Lookahead(state, self._generators, self.steps)  # assigned first, in case of an interrupt
        self._lookahead.compute_steps(min(step_count, state.max_block_length, MAX_LOOKAHEAD_LENGTH), self.measures)
        if self._lookahead.final_step == self.steps:
            self._discard_lookahead()
        return self._lookahead

    def _run_precomputed_step(self, lookahead: Lookahead) -> None:
        """Adopt, record and collect the next step of `lookahead` or, if an exception interrupts that, none."""
        state = self.simulation_state
        collector = self.collector
        index = self.steps - lookahead.initial_step
        steps = slice(index, index + 1)
        checkpoint = Checkpoint(self.steps, self.time, len(collector.steps), [], None, self._save_population())
        try:
            self._set_time(self.steps + 1)
            state.hypotheses = lookahead.hypotheses[index].copy()
            state.task_indices = lookahead.task_indices[index].copy()
            if self._recorder.blocks:
                self._recorder.append_block(lookahead.hypotheses[steps], lookahead.task_indices[steps])
            self._accumulator.add_steps(lookahead.populations[steps])
            self._count_steps(1)
            collector.complete_step(self, lookahead.measure_rows[index])
        except BaseException:
            self._restore_checkpoint(checkpoint)
            self._lookahead = lookahead  # it restores the generators, and a reporter may have discarded it
            raise

    def _discard_lookahead(self) -> None:
        """Drop the precomputed steps. This must precede any other use of the generators or change of the state."""
        if self._lookahead is not None:
            self._lookahead.restore_generators(self.steps)
            self._lookahead = None
        self._last_irregular_step = self.steps

    def _reseed_generators(self, entropy: int) -> None:
        self._discard_lookahead()
        super()._reseed_generators(entropy)

    def _run_block(self, order: NDArray[np.int32], is_collected: NDArray[np.bool_]) -> NDArray[np.float64]:
        state = self.simulation_state
        previous_count = state.zero_likelihood_count
        batch, population_rows = state.run_updates(order)
        if state.zero_likelihood_count and not previous_count:
            warnings.warn(
                "A learner received data that none of its hypotheses could produce. Such learners keep the hypotheses "
                "under which the fewest utterances are impossible, and world.impossible counts them.",
                stacklevel=4,
            )
        if self._in_overridden_step:
            return np.empty((0, len(self.measures.names)))
        populations = self._record_steps(batch.hypotheses, batch.task_indices, population_rows)
        return self.measures(populations if self.collector.interval == 1 else populations[is_collected])

    def _record_steps(self, hypotheses: NDArray, task_indices: NDArray, population_rows: NDArray) -> NDArray:
        """Record and accumulate a step for each of `population_rows`, and return the observed populations."""
        if self._recorder.blocks:
            self._recorder.append_block(hypotheses.take(population_rows, axis=0), task_indices.take(population_rows))
        populations = self.task.compute_observations(hypotheses).take(population_rows, axis=0)
        self._accumulator.add_steps(populations)
        return populations

    def _record_observation(self) -> None:
        state = self.simulation_state
        self._record_steps(state.hypotheses, state.task_indices, np.arange(self.network.size)[None])

    def _complete_agent_steps(self) -> None:
        self.simulation_state.apply_pending_updates()

    def _prepare_run(self) -> None:
        super()._prepare_run()
        state = self.simulation_state
        if self._has_custom_classes and state.user_attributes is None:
            state.user_attributes = UserAttributes(self, state.learner_runner.agents, _list_builtin_attributes())

    def _save_population(self) -> tuple:
        self._accumulator.commit_pending()
        state = self.simulation_state
        arrays = state.hypotheses, state.task_indices
        if self._runs_user_code or self.overrides_step:  # compiled updates replace the arrays, but these modify them
            arrays = state.hypotheses.copy(), state.task_indices.copy()
        return *arrays, state.zero_likelihood_count, self.intervention_count

    def _restore_population(self, saved_population: tuple) -> None:
        state = self.simulation_state
        state.hypotheses, state.task_indices, state.zero_likelihood_count, self.intervention_count = saved_population
        state.pending_updates.clear()
        self._accumulator.discard_pending()
        self._recorder.discard_after(self.steps)

    def _create_agents(self) -> None:
        self.simulation_state.learner_runner.create_agents(self)

    def _find_possible_hypotheses(self) -> NDArray[np.bool_]:
        """Return a mask of the hypotheses of a finite task that some learner can choose, or that a fixed source has."""
        is_possible = np.zeros(len(self.task.features), bool)
        if self.has_python_learners or self.intervention_count:
            return ~is_possible
        for task in self.tasks:
            is_possible |= find_selectable_hypotheses(require_finite_task(task, "A share"), self.bottleneck, self.rule)
        is_possible[self.simulation_state.hypotheses[self.network.degrees == 0]] = True
        return is_possible

    def _accumulate_by_node(self) -> BatchAccumulator:
        """Return sums for each node. A large world has none, so a copy runs for as many steps again to get them."""
        if self._accumulator.node_count == self.network.size:
            return self._accumulator
        max_cell_count = MAX_CELLS_ACCUMULATED_BY_NODE if self.task.makes_calls else MAX_CELLS_REPORTED_BY_NODE
        if self.network.size * len(self.task.features) > max_cell_count:
            raise InputError(
                f'by="node" is limited to {max_cell_count:,} nodes × hypotheses. Use agent reporters.',
                parameter="by",
            )
        accumulator = self.measures.create_accumulator(self.network.size, self.simulation_state.hypotheses)
        for populations in self.copy_state().simulate_steps(self.steps):
            accumulator.add_steps(populations)
        return accumulator


@cache
def _list_builtin_attributes() -> frozenset[str]:
    """Return the names of the attributes that a world and its learners have without a user's code."""
    world = TransmissionWorld(size=1, seed=0)
    learner = next(iter(world.agents))
    return frozenset({*vars(world), *vars(learner), "graph", "step"})
