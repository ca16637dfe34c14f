"""Exact long-run shares and agreement on a network.

With one teacher, let W[v, u] be the probability that v learns from u, and Q the transition matrix between them. The
shares of v obey p_v = Σ_u W[v, u] p_u Q. Stacking the nodes, and dropping the last hypothesis, that is p = M p + b.
The covariances between different nodes then obey C = M C Mᵀ under the synchronous schedule, and 2 C = M C + C Mᵀ
under the random one. Both are linear. With many teachers there is no such reduction, and the chain's states are
entire populations.
"""

import itertools
from collections.abc import Callable
from functools import cached_property, reduce

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, lgmres

from learnscape.agents._base.errors import NoExactSolutionError
from learnscape.agents._base.notebook import format_html
from learnscape.agents.tasks.finite import FiniteTask, require_finite_task
from learnscape.analysis.markov.chain import MarkovChain
from learnscape.analysis.theory.transitions import compute_transition_matrix
from learnscape.worlds.transmission.model import TransmissionWorld
from learnscape.worlds.transmission.population import RESAMPLED_TASK

__all__ = ["NetworkTheory"]

MAX_POPULATION_COUNT = 1024  # states of the joint chain
MAX_MATRIX_ENTRIES = 3e7  # of M
MAX_COVARIANCE_ROWS = 2000  # of C
MAX_MULTIPLICATIONS = 4e8  # in the product M C
SIMULATE_REMEDY = "Simulate instead."


class NetworkTheory:
    """The exact long-run distribution of a world with a finite task. A fixed source keeps its current hypothesis."""

    def __init__(self, world: TransmissionWorld) -> None:
        if world.has_python_learners or world.intervention_count:
            raise NoExactSolutionError(
                "There is no exact answer for learners written in Python, or for hypotheses assigned during a run."
            )
        self._tasks = [require_finite_task(task, "An exact answer by node") for task in world.tasks]
        self._world = world
        self._network = world.network
        self._labels = pd.Index(list(self._tasks[0].hypotheses), name="hypothesis", tupleize_cols=False)
        self._is_source = world.network.degrees == 0
        self._current_hypotheses = world.hypotheses
        self._task_indices, self._node_task_codes = np.unique(world.population.node_task_indices, return_inverse=True)
        resampled_tasks = [task for task, _ in self._get_weighted_tasks(RESAMPLED_TASK)]
        if RESAMPLED_TASK in self._task_indices and any(
            not np.array_equal(task.likelihood, resampled_tasks[0].likelihood) for task in resampled_tasks
        ):
            raise NoExactSolutionError("There is no exact answer here for resampled tasks with different likelihoods.")
        self._likelihoods = np.array(
            [self._get_weighted_tasks(task_index)[0][0].likelihood for task_index in self._task_indices]
        )
        self._shares = self._solve_one_teacher() if world.teacher_count == 1 else self._compute_marginals()

    def _repr_html_(self) -> str:
        return format_html("The long-run share of each hypothesis at each node", self.shares)

    @property
    def shares(self) -> pd.DataFrame:
        """The long-run share of each hypothesis (a column) at each node (a row)."""
        nodes = pd.Index(list(self._network.nodes), name="node", tupleize_cols=False)
        return pd.DataFrame(self._shares, nodes, self._labels, copy=True)

    @property
    def stationary(self) -> pd.Series:
        """The long-run share of each hypothesis in the whole population."""
        return pd.Series(self._shares.mean(axis=0), self._labels, name="share")

    @cached_property
    def agreement(self) -> float:
        """The long-run probability that two neighbors have the same hypothesis."""
        first_nodes, second_nodes = self._network.neighbor_pairs
        if not len(first_nodes):
            raise NoExactSolutionError("This graph has no neighbors, so agreement is undefined.")
        if len(self._labels) == 1:
            return 1.0
        if self._world.teacher_count > 1:
            populations, probabilities = self._joint_distribution
            return float(probabilities @ (populations[:, first_nodes] == populations[:, second_nodes]).mean(axis=1))
        covariances = self._solve_covariances()[first_nodes, :, second_nodes]
        independent_agreement = (self._shares[first_nodes] * self._shares[second_nodes]).sum(axis=1)
        return float(np.mean(independent_agreement + np.einsum("ehh->e", covariances) + covariances.sum(axis=(1, 2))))

    def _get_weighted_tasks(self, task_index: int) -> list[tuple[FiniteTask, float]]:
        """Return the possible tasks of a node with `task_index`, with their probabilities."""
        if task_index == RESAMPLED_TASK:
            return list(zip(self._tasks, self._world.population.weights, strict=False))
        return [(self._tasks[task_index], 1.0)]

    def _compute_transitions(self, emissions: NDArray, task_index: int) -> NDArray:
        bottleneck = self._world.bottleneck
        rule = self._world.rule
        return np.sum(
            [
                weight * compute_transition_matrix(emissions, task, bottleneck, rule)
                for task, weight in self._get_weighted_tasks(task_index)
            ],
            0,
        )

    @cached_property
    def _teacher_probabilities(self) -> sparse.csr_array:
        weights = self._network.teachers.astype(float)
        return sparse.diags_array(1 / np.where(self._is_source, 1, weights.sum(axis=1))) @ weights

    @cached_property
    def _transition_matrices(self) -> NDArray:
        """Q for each teacher's task and each learner's task."""
        if (len(self._task_indices) * len(self._labels)) ** 2 > MAX_MATRIX_ENTRIES:
            raise NoExactSolutionError(
                "There are too many tasks and hypotheses for an exact answer.", remedy=SIMULATE_REMEDY
            )
        emissions = self._likelihoods.reshape(-1, self._likelihoods.shape[2])
        transitions = np.array([self._compute_transitions(emissions, task_index) for task_index in self._task_indices])
        return transitions.reshape(len(self._task_indices), len(self._task_indices), len(self._labels), -1).swapaxes(
            0, 1
        )

    @cached_property
    def _recursion(self) -> tuple[sparse.csr_array, NDArray]:
        """M and b in p = M p + b."""
        teacher_probabilities = self._teacher_probabilities.tocsr()
        free_count = len(self._labels) - 1
        if teacher_probabilities.nnz * free_count**2 > MAX_MATRIX_ENTRIES:
            raise NoExactSolutionError(
                "The graph and the task are too large together for an exact answer.", remedy=SIMULATE_REMEDY
            )
        learners = np.arange(self._network.size).repeat(np.diff(teacher_probabilities.indptr))
        transitions = (
            self._transition_matrices[
                self._node_task_codes[teacher_probabilities.indices], self._node_task_codes[learners]
            ]
            * teacher_probabilities.data[:, None, None]
        )
        constant = np.eye(free_count + 1)[self._current_hypotheses, :free_count] * self._is_source[:, None]
        np.add.at(constant, learners, transitions[:, -1, :-1])
        blocks = (transitions[:, :-1, :-1] - transitions[:, -1:, :-1]).swapaxes(1, 2)
        matrix = sparse.bsr_array(
            (blocks, teacher_probabilities.indices, teacher_probabilities.indptr), shape=(constant.size,) * 2
        )
        return matrix.tocsr(), constant.ravel()

    def _solve_one_teacher(self) -> NDArray:
        chains = [
            MarkovChain(self._transition_matrices[task_index, task_index], self._labels)
            for task_index in range(len(self._task_indices))
        ]
        # `stationary` raises an error unless it is unique, in which case the network's shares are not unique either.
        stationary_distributions = [chain.stationary.to_numpy() for chain in chains]
        if len(self._labels) == 1 or (len(chains) == 1 and not self._is_source.any()):
            return np.broadcast_to(stationary_distributions[0], (self._network.size, len(self._labels)))
        matrix, constant = self._recursion
        shares = _solve_fixed_point(lambda vector: matrix @ vector, constant).reshape(self._network.size, -1)
        return np.clip(np.column_stack([shares, 1 - shares.sum(axis=1)]), 0, 1)

    def _solve_covariances(self) -> NDArray:
        """Return C, as an array [node, hypothesis, node, hypothesis]."""
        schedule = self._world.schedule.name
        shares = self._shares[:, :-1]
        if schedule not in ("synchronous", "random"):
            raise NoExactSolutionError('Exact agreement needs the "synchronous" or the "random" schedule.')
        if shares.size > MAX_COVARIANCE_ROWS or self._recursion[0].nnz * shares.size > MAX_MULTIPLICATIONS:
            raise NoExactSolutionError(
                f"Exact agreement is limited to {MAX_COVARIANCE_ROWS:,} for nodes × (hypotheses − 1), and less on "
                "dense graphs.",
                remedy=SIMULATE_REMEDY,
            )
        matrix = self._recursion[0]
        node_indices = np.arange(len(shares))
        node_covariances = np.zeros(shares.shape * 2)
        indicator_covariances = shares[:, :, None] * (np.eye(shares.shape[1]) - shares[:, None])
        node_covariances[node_indices, :, node_indices] = indicator_covariances

        def propagate_covariances(flat_covariances: NDArray) -> NDArray:
            one_sided = matrix @ flat_covariances.reshape(shares.size, -1)
            propagated = matrix @ one_sided.T if schedule == "synchronous" else (one_sided + one_sided.T) / 2
            propagated = propagated.reshape(node_covariances.shape)
            propagated[node_indices, :, node_indices] = 0
            return propagated.ravel()

        return _solve_fixed_point(propagate_covariances, node_covariances.ravel()).reshape(node_covariances.shape)

    @cached_property
    def _joint_distribution(self) -> tuple[NDArray, NDArray]:
        """Every population, and its long-run probability."""
        size = self._network.size
        hypothesis_count = len(self._labels)
        schedule = self._world.schedule.name
        if size * np.log(hypothesis_count) > np.log(MAX_POPULATION_COUNT + 0.5) or schedule == "shuffled":
            raise NoExactSolutionError(
                f"With many teachers, an exact answer needs hypotheses^nodes of at most {MAX_POPULATION_COUNT:,}, and "
                'a schedule other than "shuffled".',
                remedy=SIMULATE_REMEDY,
            )
        populations = np.array(list(itertools.product(range(hypothesis_count), repeat=size)))
        utterance_probabilities = np.einsum(
            "vu,pud->vpd", self._teacher_probabilities.toarray(), self._likelihoods[self._node_task_codes, populations]
        )
        adoption_probabilities = []  # for each node, P(its hypothesis in the next population | this population)
        for node_index, task_index in enumerate(self._task_indices[self._node_task_codes]):
            if self._is_source[node_index]:
                transitions = np.eye(hypothesis_count)[[self._current_hypotheses[node_index]] * len(populations)]
            else:
                transitions = self._compute_transitions(utterance_probabilities[node_index], task_index)
            adoption_probabilities.append(transitions[:, populations[:, node_index]])
        if schedule == "synchronous":
            matrix = np.prod(adoption_probabilities, axis=0)
        else:
            is_changed = populations[:, None] != populations
            # An update of one node can reach only the populations that differ at no other node.
            updates = [
                probabilities * (is_changed.sum(axis=2) == is_changed[..., node_index])
                for node_index, probabilities in enumerate(adoption_probabilities)
            ]
            matrix = np.mean(updates, axis=0) if schedule == "random" else reduce(np.matmul, updates)
        return populations, MarkovChain(matrix).stationary.to_numpy()

    def _compute_marginals(self) -> NDArray:
        populations, probabilities = self._joint_distribution
        return np.tensordot(probabilities, np.eye(len(self._labels))[populations], 1)


def _solve_fixed_point(apply_matrix: Callable[[NDArray], NDArray], constant: NDArray) -> NDArray:
    """Solve x = apply_matrix(x) + constant."""
    system = LinearOperator((len(constant),) * 2, lambda x: x - apply_matrix(x), dtype=float)
    solution, status = lgmres(system, constant, rtol=1e-12, inner_m=15, maxiter=300)
    if status:
        raise NoExactSolutionError("This world converges too slowly for its exact answer to be computed accurately.")
    return solution
