"""The likelihood of observed transitions as a function of the learners' prior.

A transition from h to h′ has the probability Σ_data P(data | h) · P(choose h′ | data), and only the choice depends on
the prior. The prior is parameterized by the masses of groups of hypotheses, and θ is their unnormalized logarithms.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import check_integer, match_choice
from learnscape.agents.rules import MAP_TIE_TOLERANCE
from learnscape.agents.tasks.base import Task
from learnscape.agents.tasks.data_sets import enumerate_data_sets
from learnscape.agents.tasks.finite import require_finite_task
from learnscape.analysis.priors import defaults
from learnscape.analysis.priors.intervals import IntervalEstimate
from learnscape.analysis.priors.transition_counts import MIN_PROBABILITY, TransitionCounts
from learnscape.analysis.theory.transitions import compute_multinomial_pmf

__all__ = ["MAX_COST", "LearnerModel", "PriorFit", "TransitionLikelihood", "compute_masses"]

MAX_BOTTLENECK = 10**6
MAX_GROUP_COUNT = 300
#: The limit on data sets × hypotheses × groups.
MAX_COST = 6e7
DATA_SETS_PER_CHUNK = 4096
#: The number of log-posteriors that are computed at once for several values of θ.
POSTERIORS_PER_CHUNK = 2**17
#: A data set that is less probable under every hypothesis is treated as impossible.
MIN_DATA_SET_PROBABILITY = 1e-30
#: The lower limit on the logarithm of a mass relative to the largest, which keeps every mass positive.
MIN_LOG_MASS_RATIO = -200


class PriorFit(NamedTuple):
    """The fitted log-masses `theta`, and the `masses` with their intervals."""

    theta: NDArray
    masses: IntervalEstimate


def compute_masses(theta: NDArray) -> NDArray:
    """Return the softmax of `theta`: the prior mass of each group."""
    weights = np.exp(np.maximum(theta - theta.max(), MIN_LOG_MASS_RATIO))
    return weights / weights.sum()


class LearnerModel:
    """The parts of a Bayesian learner that do not depend on the prior masses.

    Args:
        task: A finite task.
        bottleneck: The number of utterances in a data set. By default, the task's.
        by: "group" for a mass for each of the task's groups, if it has any, or "hypothesis".

    Attributes:
        labels: The label of each group. Without groups, each hypothesis is a group.
        group_indices: The group of each hypothesis.
        within_group_prior: P(h | its group), which is taken from the task's prior.
        data_probabilities: P(data | h), with a row for each possible data set.

    Raises:
        InputError: The task is continuous, or the model exceeds a size limit.
    """

    def __init__(self, task: Task, bottleneck: int | None = None, *, by: str = defaults.FIT_BY) -> None:
        self.task = require_finite_task(task, "Fitting a prior by likelihood")
        if bottleneck is None:
            self.bottleneck = task.bottleneck
        else:
            self.bottleneck = check_integer("bottleneck", bottleneck, 1, MAX_BOTTLENECK)
        groups = task.groups if match_choice("by", by, ["group", "hypothesis"]) == "group" else None
        self.group_indices, labels = pd.factorize(np.fromiter(groups or self.task.hypotheses, object))
        self.labels = pd.Index(list(labels), name="group" if groups else "state", tupleize_cols=False)
        self.group_count = len(labels)
        self.hypothesis_count, utterance_count = self.task.likelihood.shape
        self._check_size(utterance_count)

        weights = np.maximum(self.task.prior, MIN_PROBABILITY)
        self.within_group_prior = weights / self.sum_by_group(weights)[self.group_indices]
        chunks = enumerate_data_sets(utterance_count, self.bottleneck, DATA_SETS_PER_CHUNK)
        probabilities = np.vstack([compute_multinomial_pmf(chunk, self.task.likelihood) for chunk in chunks])
        self.data_probabilities = probabilities[probabilities.max(axis=1) > MIN_DATA_SET_PROBABILITY]

    def _check_size(self, utterance_count: int) -> None:
        if not 2 <= self.group_count <= MAX_GROUP_COUNT:
            raise InputError(
                f"Fitting a prior needs from 2 to {MAX_GROUP_COUNT} hypotheses or groups, and {self.task.name} has "
                f"{self.group_count:,}.",
                parameter="task",
            )
        data_set_count = math.comb(self.bottleneck + utterance_count - 1, self.bottleneck)
        if data_set_count * self.hypothesis_count * self.group_count > MAX_COST:
            raise InputError(
                f"A bottleneck of {self.bottleneck:,} gives {self.task.name} too many data sets to fit a prior. "
                "Estimate without the task.",
                parameter="bottleneck",
            )

    def sum_by_group(self, values: NDArray) -> NDArray:
        """Sum `values`, which has an entry for each hypothesis, over each group."""
        return np.bincount(self.group_indices, values, self.group_count)

    def compute_prior(self, theta: NDArray) -> NDArray:
        """Return the prior probability of each hypothesis."""
        return compute_masses(theta)[self.group_indices] * self.within_group_prior

    def compute_log_posteriors(self, theta: NDArray) -> NDArray:
        """Return the unnormalized log P(h | data), with a row for each data set, for each θ in `theta`."""
        return self._log_evidence + theta[..., None, self.group_indices]

    def find_map_hypotheses(self, theta: NDArray) -> NDArray:
        """Return whether each hypothesis (column) has the maximum posterior probability for each data set (row)."""
        log_posteriors = self.compute_log_posteriors(theta)
        return log_posteriors >= log_posteriors.max(axis=-1, keepdims=True) - MAP_TIE_TOLERANCE

    def compute_transition_matrix(self, theta: NDArray, rule: str) -> NDArray:
        """Return P(h′ | h) for one generation of learners whose `rule` is "sample" or "map"."""
        if rule == "map":
            weights = self.find_map_hypotheses(theta)
        else:
            weights = self.data_probabilities * self.compute_prior(theta)
        return self.data_probabilities.T @ (weights / weights.sum(axis=1, keepdims=True))

    @cached_property
    def _log_evidence(self) -> NDArray:
        """The logarithm of P(data | h) · P(h | its group)."""
        with np.errstate(divide="ignore"):
            return np.log(self.data_probabilities) + np.log(self.within_group_prior)


class _Inference(NamedTuple):
    prior: NDArray
    #: P(data) for each data set.
    marginals: NDArray
    #: P(h | data), with a column for each active hypothesis.
    posteriors: NDArray


class TransitionLikelihood(TransitionCounts):
    """The likelihood of transition counts under a `LearnerModel`.

    Args:
        model: The model of the learners.
        counts: The number of transitions from each hypothesis (row) to each hypothesis (column).
        stride: The number of generations in a transition.

    Attributes:
        learner_counts: The number of transitions to each hypothesis.
    """

    def __init__(self, model: LearnerModel, counts: NDArray, *, stride: int = 1) -> None:
        super().__init__(counts, stride=stride)
        self.model = model
        self.learner_counts = counts.sum(axis=0)
        self._data_probabilities = model.data_probabilities[:, self.active_indices]
        # Both rules allow about one recording error in the data, so that a single transition cannot exclude either.
        self._error_rate = 1 / (counts.sum() + 1) / len(counts)

    @cached_property
    def expected_data_set_counts(self) -> NDArray:
        """The expected number of times that the teachers of the transitions produced each data set."""
        return self._data_probabilities @ self.active_counts.sum(axis=1)

    def compute_sampling_log_likelihood(self, theta: NDArray) -> float:
        """Return the log-likelihood of `theta` for learners who sample from the posterior."""
        return float(self._compute_tolerant_log_likelihood(self._compute_inference(theta).posteriors))

    def compute_map_log_likelihood(self, theta: NDArray) -> float:
        """Return the log-likelihood of `theta` for learners who choose a most probable hypothesis."""
        return float(self.compute_map_log_likelihoods(theta[None])[0])

    def compute_map_log_likelihoods(self, thetas: NDArray) -> NDArray:
        """Return `compute_map_log_likelihood` for each row of `thetas`."""
        log_likelihoods = np.empty(len(thetas))
        chunk_size = math.ceil(POSTERIORS_PER_CHUNK / self.model.data_probabilities.size)
        for start in range(0, len(thetas), chunk_size):
            is_map = self.model.find_map_hypotheses(thetas[start : start + chunk_size])
            choice_probabilities = is_map[..., self.active_indices] / is_map.sum(axis=-1, keepdims=True)
            log_likelihoods[start : start + chunk_size] = self._compute_tolerant_log_likelihood(choice_probabilities)
        return log_likelihoods

    def compute_objective(self, theta: NDArray) -> float:
        """Return the negative penalized log-likelihood of `theta` for learners who sample.

        The penalty is a pseudocount of one, divided equally among the masses, which keeps them above 0.
        """
        generation_matrix = self._data_probabilities.T @ self._compute_inference(theta).posteriors
        return self._evaluate_objective(self.apply_stride(generation_matrix), compute_masses(theta))

    def compute_objective_and_gradient(self, theta: NDArray) -> tuple[float, NDArray]:
        """Return `compute_objective(theta)` and its gradient."""
        inference = self._compute_inference(theta)
        masses = compute_masses(theta)
        generation_matrix = self._data_probabilities.T @ inference.posteriors
        transition_matrix = self.apply_stride(generation_matrix)

        # The derivative of the log-likelihood by the transition matrix, and then by the one-generation matrix.
        matrix_gradient = self.active_counts / transition_matrix
        if self.stride > 1:
            # The upper right block of this power is the sum that the product rule gives.
            size = len(generation_matrix)
            blocks = [[generation_matrix.T, matrix_gradient], [np.zeros((size, size)), generation_matrix.T]]
            matrix_gradient = np.linalg.matrix_power(np.block(blocks), self.stride)[:size, size:]
        # The expected number of learners who received each data set (row) and chose each hypothesis (column).
        choice_counts = self._data_probabilities @ matrix_gradient * inference.posteriors
        data_set_weights = choice_counts.sum(axis=1) / inference.marginals
        log_prior_gradient = -data_set_weights @ self.model.data_probabilities * inference.prior
        log_prior_gradient[self.active_indices] += choice_counts.sum(axis=0)

        gradient = masses - 1 / self.model.group_count - self.model.sum_by_group(log_prior_gradient)
        return self._evaluate_objective(transition_matrix, masses), gradient

    def _compute_inference(self, theta: NDArray) -> _Inference:
        prior = self.model.compute_prior(theta)
        marginals = np.maximum(self.model.data_probabilities @ prior, MIN_PROBABILITY)
        posteriors = self._data_probabilities * prior[self.active_indices] / marginals[:, None]
        return _Inference(prior, marginals, posteriors)

    def _compute_tolerant_log_likelihood(self, choice_probabilities: NDArray) -> NDArray:
        """Return the log-likelihood, given P(choose h′ | data) for each active h′ in the last two axes."""
        matrix = np.linalg.matrix_power(self._data_probabilities.T @ choice_probabilities, self.stride)
        matrix_with_errors = matrix * (1 - self._error_rate * self.model.hypothesis_count) + self._error_rate
        return self.compute_log_likelihood(matrix_with_errors)

    def _evaluate_objective(self, transition_matrix: NDArray, masses: NDArray) -> float:
        return float(-self.compute_log_likelihood(transition_matrix) - np.log(masses).mean())
