"""The likelihood of observed transitions, given the transition matrix of one generation.

Each row of the counts is a multinomial sample. The start states are conditioned on, so they need not be stationary.
"""

import numpy as np
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents.tasks.finite import FiniteTask
from learnscape.analysis.markov.labels import encode_labels
from learnscape.analysis.priors.histories import History

__all__ = ["MIN_PROBABILITY", "TransitionCounts", "encode_hypotheses"]

#: Prevents a division by 0 and a logarithm of 0.
MIN_PROBABILITY = 1e-300
#: Added to transition probabilities. It is large enough that counts divided by it do not overflow.
TRANSITION_EPSILON = 1e-100
#: With the observed data as one more sample, Monte Carlo p-values are multiples of 1/400.
SIMULATION_COUNT = 399
#: Deviances that differ by less than this are equal, up to rounding error.
DEVIANCE_TOLERANCE = 1e-9


def encode_hypotheses(history: History, task: FiniteTask) -> NDArray:
    """Return the index in `task` of each state in `history`, which must have a transition."""
    codes, labels = encode_labels("state", history.table["state"])
    if labels.dtype.kind == "f" and (labels % 1 == 0).all() and str(labels[0]) not in task.features:
        labels = labels.astype(int)  # pandas stores a column of integers as floats if it has a missing value
    indices = np.array([task.get_hypothesis_index(label) for label in labels])
    if not len(history.transition_rows):
        raise InputError("No chain has more than one generation, so there is no transition to fit a task to.")
    return indices[codes]


class TransitionCounts:
    """Observed transitions between hypotheses.

    Args:
        counts: The number of transitions from each hypothesis (row) to each hypothesis (column).
        stride: The number of generations in a transition.

    Attributes:
        active_indices: The hypotheses that the likelihood depends on: the observed ones, or all of them if a
            transition passes through unrecorded generations.
        active_counts: The rows and columns of `counts` for those hypotheses.
    """

    def __init__(self, counts: NDArray, *, stride: int = 1) -> None:
        self.stride = stride
        is_observed = counts.sum(axis=0) + counts.sum(axis=1) > 0
        self.active_indices = np.flatnonzero(is_observed | (stride > 1))
        self.active_counts = counts[np.ix_(self.active_indices, self.active_indices)]

    def apply_stride(self, generation_matrix: NDArray) -> NDArray:
        """Return the positive probability of each transition, given that of one generation in `generation_matrix`."""
        return np.linalg.matrix_power(generation_matrix, self.stride) + TRANSITION_EPSILON

    def compute_log_likelihood(self, transition_matrix: NDArray) -> NDArray:
        """Return the log-likelihood of each matrix, over the active hypotheses, in the last two axes."""
        return (self.active_counts * np.log(transition_matrix)).sum(axis=(-2, -1))

    def compute_goodness_of_fit(self, generation_matrix: NDArray, rng: np.random.Generator) -> float:
        """Return the Monte Carlo p-value of the counts' deviance from the chain with the full `generation_matrix`."""
        has_transitions = self.active_counts.any(axis=1)
        probabilities = np.linalg.matrix_power(generation_matrix, self.stride)[self.active_indices[has_transitions]]
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        row_totals = self.active_counts[has_transitions].sum(axis=1)
        observed_counts = np.zeros(probabilities.shape)
        observed_counts[:, self.active_indices] = self.active_counts[has_transitions]
        expected_counts = np.maximum(row_totals[:, None] * probabilities, MIN_PROBABILITY)

        def compute_deviance(counts: NDArray) -> float:
            is_positive = counts > 0
            return (counts[is_positive] * np.log(counts[is_positive] / expected_counts[is_positive])).sum()

        threshold = compute_deviance(observed_counts) - DEVIANCE_TOLERANCE
        simulated = (compute_deviance(rng.multinomial(row_totals, probabilities)) for _ in range(SIMULATION_COUNT))
        exceedance_count = sum(deviance >= threshold for deviance in simulated)
        return (1 + exceedance_count) / (1 + SIMULATION_COUNT)
