"""The mutable state of a transmission world, which can be copied, reset and advanced."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from learnscape.agents.tasks.base import UpdateBatch, UpdateKernel
from learnscape.worlds.schedules import Schedule
from learnscape.worlds.transmission.population import Population
from learnscape.worlds.transmission.python_learners import PythonLearnerRunner
from learnscape.worlds.transmission.user_attributes import UserAttributes

__all__ = ["TransmissionState"]

#: `simulate_steps` starts with this many steps, and doubles the block each time, so that a caller can stop early.
FIRST_BLOCK_LENGTH = 16


@dataclass(eq=False)
class TransmissionState:
    """The current population, and everything that determines its future. `TransmissionWorld.copy_state` copies it.

    Attributes:
        population: The tasks and the network.
        schedule: The order of updates.
        bottleneck: The number of utterances that a learner receives.
        teacher_count: The number of teachers that each learner samples.
        update_kernel: Runs the updates that involve no Python learner.
        learner_runner: Runs the updates that do.
        hypotheses: The hypothesis of each node.
        task_indices: The task index of each node's current learner.
        teacher_rng: The generator for sampling teachers.
        task_rng: The generator for sampling new learners' tasks.
        learning_rng: The generator for `update_kernel`.
        max_block_length: The maximum number of steps to run at once.
        overridden_step: The world's `step`, if a subclass overrides it.
        zero_likelihood_count: The number of learners whose data had zero likelihood under every hypothesis.
        user_attributes: The memory of a user's learners or subclass, once the world has started to run.
        pending_updates: By node, the hypothesis and the task index of an update that other nodes cannot see yet.
    """

    population: Population
    schedule: Schedule
    bottleneck: int
    teacher_count: int
    update_kernel: UpdateKernel
    learner_runner: PythonLearnerRunner
    hypotheses: NDArray
    task_indices: NDArray[np.int32]
    teacher_rng: Generator
    task_rng: Generator
    learning_rng: Generator
    max_block_length: int
    overridden_step: Callable[[], None] | None = None
    zero_likelihood_count: int = 0
    user_attributes: UserAttributes | None = None
    pending_updates: dict[int, tuple[Any, int]] = field(default_factory=dict)

    @property
    def has_memory(self) -> bool:
        """Whether a user's code keeps state besides the hypotheses."""
        return self.user_attributes is not None and not self.user_attributes.is_empty

    def reset_state(self, hypothesis: Any) -> None:
        """Restore the initial memory, and assign `hypothesis` to every node that is not a fixed source."""
        if self.user_attributes is not None:
            self.user_attributes.restore_initial_values()
        self.hypotheses[self.population.network.degrees > 0] = hypothesis

    def update_node(self, node_index: int) -> None:
        """Replace the learner at one node. Under the synchronous schedule, the result is pending."""
        network = self.population.network
        if not network.degrees[node_index]:
            return
        if node_index in self.pending_updates:
            self.apply_pending_updates()
        teacher_indices = network.sample_teachers(node_index, self.teacher_count, self.teacher_rng)
        task_index = self.population.sample_task_indices(np.array([node_index]), self.task_rng)[0]
        self.pending_updates[node_index] = self._run_python_update(node_index, task_index, teacher_indices), task_index
        is_generation_complete = len(self.pending_updates) == self.schedule.size - network.source_count
        if is_generation_complete or not self.schedule.is_synchronous or not network.neighbor_pairs.size:
            self.apply_pending_updates()

    def apply_pending_updates(self) -> None:
        """Make the results of `update_node` part of the current population."""
        for node_index, (hypothesis, task_index) in self.pending_updates.items():
            self.hypotheses[node_index] = hypothesis
            self.task_indices[node_index] = task_index
        self.pending_updates.clear()

    def simulate_steps(self, step_count: int) -> Iterator[NDArray]:
        """Advance by `step_count` steps, and yield the observed populations in blocks [step, node, …]."""
        block_length = FIRST_BLOCK_LENGTH
        while step_count > 0:
            block_length = min(block_length, self.max_block_length, step_count)
            yield self._simulate_block(block_length)
            step_count -= block_length
            block_length *= 2

    def _simulate_block(self, step_count: int) -> NDArray:
        task = self.population.tasks[0]
        if self.overridden_step is None:
            batch, population_rows = self.run_updates(self.schedule.sample_order(step_count))
            return task.compute_observations(batch.hypotheses).take(population_rows, axis=0)
        populations = []
        for _ in range(step_count):
            self.overridden_step()
            populations.append(task.compute_observations(self.hypotheses.copy()))
        return np.array(populations)

    def run_updates(self, order: NDArray[np.int32]) -> tuple[UpdateBatch, NDArray]:
        """Run a step for each row of `order`. Return the batch, and each node's row of it after each step."""
        self.apply_pending_updates()
        if self.learner_runner.overrides_step:
            return self._run_agent_steps(order[0])
        node_count = self.schedule.size
        teacher_rows, node_indices, population_rows = self.population.network.sample_teacher_rows(
            order, self.schedule.is_synchronous, self.teacher_count, self.teacher_rng
        )
        hypotheses = np.empty((len(node_indices), *self.hypotheses.shape[1:]), self.hypotheses.dtype)
        hypotheses[:node_count] = self.hypotheses
        new_task_indices = self.population.sample_task_indices(node_indices[node_count:], self.task_rng)
        task_indices = np.concatenate([self.task_indices, new_task_indices])
        batch = UpdateBatch(hypotheses, task_indices, teacher_rows)
        if self.learner_runner.has_overrides:
            self._run_mixed_updates(batch, node_indices)
        else:
            self.zero_likelihood_count += self.update_kernel(*batch, node_count, len(hypotheses), self.learning_rng)
        self.hypotheses = hypotheses.take(population_rows[-1], axis=0)
        self.task_indices = task_indices.take(population_rows[-1])
        return batch, population_rows

    def _run_agent_steps(self, order: NDArray[np.int32]) -> tuple[UpdateBatch, NDArray]:
        """Run one step by calling each agent's `step`. The batch is the resulting population."""
        for node_index in order.tolist():
            self.learner_runner.agents[node_index].step()
        self.apply_pending_updates()
        batch = UpdateBatch(self.hypotheses.copy(), self.task_indices.copy(), np.empty((0, 1), np.int32))
        return batch, np.arange(self.schedule.size)[None]

    def _run_mixed_updates(self, batch: UpdateBatch, node_indices: NDArray) -> None:
        """Run one step, alternating between compiled ranges of rows and the rows that involve a Python learner."""
        hypotheses, task_indices, teacher_rows = batch
        node_count = self.schedule.size
        teacher_indices = node_indices[teacher_rows[node_count:]]
        python_updates = self.learner_runner.find_python_updates(node_indices[node_count:], teacher_indices)
        next_row = node_count
        next_unpublished_row = node_count
        for row in (python_updates + node_count).tolist():
            if next_row < row:
                self.zero_likelihood_count += self.update_kernel(*batch, next_row, row, self.learning_rng)
            if not self.schedule.is_synchronous:  # agents must show the population that this update reads
                rows = slice(next_unpublished_row, row)
                self.hypotheses[node_indices[rows]] = hypotheses[rows]
                self.task_indices[node_indices[rows]] = task_indices[rows]
                next_unpublished_row = row
            teachers = teacher_indices[row - node_count].tolist()
            hypotheses[row] = self._run_python_update(int(node_indices[row]), task_indices[row], teachers)
            next_row = row + 1
        if next_row < len(hypotheses):
            self.zero_likelihood_count += self.update_kernel(*batch, next_row, len(hypotheses), self.learning_rng)

    def _run_python_update(self, node_index: int, task_index: int, teacher_indices: list[int]) -> Any:
        """Return the new learner's hypothesis, and leave the current population unchanged."""
        utterances = self.learner_runner.sample_utterances(teacher_indices, self.bottleneck)
        previous_hypothesis = self.hypotheses[node_index : node_index + 1].copy()
        previous_task_index = self.task_indices[node_index]
        self.task_indices[node_index] = task_index
        hypothesis = self.learner_runner.infer_hypothesis(node_index, utterances)
        self.hypotheses[node_index : node_index + 1] = previous_hypothesis
        self.task_indices[node_index] = previous_task_index
        return hypothesis
