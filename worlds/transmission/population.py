"""The task of each node in a transmission world, and the initial hypotheses."""

from collections.abc import Hashable, Mapping
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import check_number, format_list, match_choice
from learnscape.agents.catalogue import TaskLike
from learnscape.agents.mixture import TaskMixture
from learnscape.worlds.graphs.network import Network

__all__ = ["MINORITY_PLACEMENTS", "RESAMPLED_TASK", "Population", "TaskAssignment"]

#: In place of a node's task index: each new learner at the node samples its own task.
RESAMPLED_TASK = -1
#: Each placement ranks nodes by their out-degree times this sign, and selects the lowest ranks.
MINORITY_PLACEMENTS = {"random": 0, "hubs": -1, "edge": 1}
#: The number of node names that are searched for a close match.
MAX_SUGGESTION_CANDIDATES = 10_000

#: One task, a task for each node, or (task, weight) pairs from which each new learner samples.
TaskAssignment: TypeAlias = (
    TaskLike | Mapping[Hashable, TaskLike] | list[tuple[TaskLike, float]] | tuple[tuple[TaskLike, float], ...]
)


class Population:
    """The assignment of tasks to nodes. `task` and `start` are the arguments of `TransmissionWorld`.

    Attributes:
        network: The graph.
        tasks: The distinct tasks.
        node_task_indices: For each node, an index into `tasks`, or RESAMPLED_TASK.
        weights: The probabilities with which the first tasks are sampled at a node marked RESAMPLED_TASK.
    """

    def __init__(self, task: TaskAssignment, network: Network, start: Any) -> None:
        self.network = network
        self._start = start
        self._mixture = TaskMixture(start)
        self.tasks = self._mixture.tasks
        self.weights = np.ones(1)
        self.node_task_indices = np.full(network.size, RESAMPLED_TASK, np.int32)
        if isinstance(task, Mapping):
            self._assign_by_node(task)
        elif isinstance(task, list | tuple):
            self.weights = self._mixture.add_weighted_tasks(task)
            if len(self.tasks) == 1:
                self.node_task_indices[:] = 0
        else:
            self.node_task_indices[:] = self._mixture.add_task(task)

    def _assign_by_node(self, tasks_by_node: Mapping[Hashable, TaskLike]) -> None:
        for node, task in tasks_by_node.items():
            self.node_task_indices[self.network.get_node_index(node)] = self._mixture.add_task(task)
        unassigned_indices = np.flatnonzero(self.node_task_indices == RESAMPLED_TASK).tolist()
        if unassigned_indices:
            nodes = format_list(self.network.nodes[index] for index in unassigned_indices)
            raise InputError(f"task gives no task for these nodes: {nodes}.", parameter="task")

    def add_minority(self, task: TaskLike | None, share: float, location: Any, rng: Generator) -> None:
        """Assign `task` to the nodes that `location` lists, or to a `share` of the nodes by one of the placements."""
        share = check_number("minority_share", share, 0, 1)
        placement = str(location).strip().casefold()
        if placement not in MINORITY_PLACEMENTS:
            node_indices = self._find_named_nodes(location)
        elif task is None or not share:
            return
        else:
            out_degrees = np.bincount(self.network.teachers.indices, minlength=self.network.size)
            ranks = MINORITY_PLACEMENTS[placement] * out_degrees + rng.random(self.network.size)
            node_indices = np.argsort(ranks)[: max(1, round(share * self.network.size))].tolist()
        if task is not None:
            self.node_task_indices[node_indices] = self._mixture.add_task(task)

    def _find_named_nodes(self, nodes: Any) -> list[int]:
        """Return the indices of `nodes`: a list of nodes, or their names separated by commas."""
        indices_by_name = {str(node): index for index, node in enumerate(self.network.nodes)}
        if isinstance(nodes, list | set):
            return [
                indices_by_name[str(node)] if str(node) in indices_by_name else self.network.get_node_index(node)
                for node in nodes
            ]
        if str(nodes) in indices_by_name:
            return [indices_by_name[str(nodes)]]
        names = [name.strip() for name in str(nodes).split(",")]
        choices = list(islice(indices_by_name, MAX_SUGGESTION_CANDIDATES))
        if len(names) == 1:  # it may be a misspelled placement
            choices = [*MINORITY_PLACEMENTS, *choices]
        names = [name if name in indices_by_name else match_choice("minority_at", name, choices) for name in names]
        return [indices_by_name[name] for name in names]

    @property
    def resampling_probabilities(self) -> NDArray[np.float64]:
        """The probability of each of `tasks` at a node marked RESAMPLED_TASK."""
        return np.pad(self.weights, (0, len(self.tasks) - len(self.weights)))

    def compute_task_shares(self) -> NDArray[np.float64]:
        """Return the long-run share of each task in the population."""
        resampled_count, *fixed_counts = np.bincount(self.node_task_indices + 1, minlength=len(self.tasks) + 1)
        return (fixed_counts + resampled_count * self.resampling_probabilities) / self.network.size

    def compute_prior_moments(self) -> tuple[NDArray, NDArray]:
        """Return the mean and the variance of each feature under the population's mixture of priors."""
        return self._mix_prior_moments(self.compute_task_shares())

    def compute_node_prior_moments(self) -> tuple[NDArray, NDArray]:
        """Return the prior mean and variance of each feature (a column) at each node (a row)."""
        moments = [task.compute_prior_moments() for task in self.tasks]
        moments.append(self._mix_prior_moments(self.resampling_probabilities))  # at index RESAMPLED_TASK
        means, variances = np.array(moments)[self.node_task_indices].swapaxes(0, 1)
        return means, variances

    def _mix_prior_moments(self, task_shares: NDArray) -> tuple[NDArray, NDArray]:
        means, variances = np.array([task.compute_prior_moments() for task in self.tasks]).swapaxes(0, 1)
        mean = task_shares @ means
        return mean, task_shares @ (variances + (means - mean) ** 2)

    def sample_task_indices(self, node_indices: NDArray, rng: Generator) -> NDArray[np.int32]:
        """Return the task index of a new learner at each of `node_indices`."""
        if len(self.tasks) == 1:
            return np.zeros(len(node_indices), np.int32)
        task_indices = self.node_task_indices[node_indices]
        if len(self.weights) > 1:
            sampled_indices = rng.choice(len(self.weights), len(node_indices), p=self.weights)
            np.copyto(task_indices, sampled_indices, casting="unsafe", where=task_indices == RESAMPLED_TASK)
        return task_indices

    def create_hypotheses(self, task_indices: NDArray, rng: Generator) -> NDArray:
        """Return each node's initial hypothesis: the one that `start` gives, or else a sample from its task's prior."""
        first_task = self.tasks[0]
        if first_task.sets_all_nodes(self._start):
            return first_task.create_initial_hypotheses(self._start, len(task_indices), rng)
        counts = np.bincount(task_indices, minlength=len(self.tasks))
        samples = np.concatenate(
            [task.sample_hypotheses(count, rng) for task, count in zip(self.tasks, counts, strict=True) if count]
        )
        hypotheses = np.empty_like(samples)
        hypotheses[np.argsort(task_indices, kind="stable")] = samples
        for node, start in (self._start or {}).items():
            hypotheses[self.network.get_node_index(node)] = first_task.create_initial_hypotheses(start, 1, rng)[0]
        return hypotheses
