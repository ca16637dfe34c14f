"""The exact transition matrix of one generation of iterated learning.

P(learner's h′ | teacher's h) = Σ_data P(data | h) · P(choose h′ | data). The order of utterances is uninformative, so
the sum is over their counts. The simulation uses none of this code, so that each checks the other.
"""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import gammaln

from learnscape.agents._base.errors import NoExactSolutionError
from learnscape.agents.rules import Rule
from learnscape.agents.tasks.data_sets import compute_choice_probabilities, enumerate_data_sets
from learnscape.agents.tasks.finite import FiniteTask

__all__ = ["compute_multinomial_pmf", "compute_transition_matrix", "estimate_cost", "sum_over_data_sets"]

#: The limit on `estimate_cost`, which corresponds to about half a minute.
MAX_COST = 3e11


def estimate_cost(task: FiniteTask, bottleneck: int, teacher_count: int) -> float:
    """Estimate the cost, in multiplications, of a transition matrix with `teacher_count` rows."""
    hypothesis_count, utterance_count = task.likelihood.shape
    log_count = gammaln(bottleneck + utterance_count) - gammaln(bottleneck + 1) - gammaln(utterance_count)
    return math.exp(min(log_count, 500)) * (
        teacher_count * hypothesis_count + 300 * (teacher_count + hypothesis_count) + 20_000
    )


def compute_transition_matrix(emissions: NDArray, task: FiniteTask, bottleneck: int, rule: Rule) -> NDArray:
    """Compute P(a learner of `task` adopts each hypothesis) for each row of `emissions`, which is P(utterance)."""
    task.check_rule(rule)
    task.check_bottleneck(bottleneck)
    hypothesis_count, utterance_count = task.likelihood.shape
    if estimate_cost(task, bottleneck, len(emissions)) > MAX_COST:
        raise NoExactSolutionError(
            f"A bottleneck of {bottleneck:,} over {utterance_count:,} utterances gives too many data sets to sum for "
            f"{hypothesis_count:,} hypotheses.",
            remedy="Lower {bottleneck}, or simulate.",
        )
    chunk_size = max(512, 2**18 // max(len(emissions), hypothesis_count))
    return sum_over_data_sets(enumerate_data_sets(utterance_count, bottleneck, chunk_size), emissions, task, rule)


def sum_over_data_sets(
    data_sets: Iterable[sparse.csr_array], emissions: NDArray, task: FiniteTask, rule: Rule
) -> NDArray:
    """Compute the result of `compute_transition_matrix` from the chunks of `enumerate_data_sets`."""
    matrix = np.zeros((len(emissions), len(task.prior)))
    for counts in data_sets:
        matrix += compute_multinomial_pmf(counts, emissions).T @ compute_choice_probabilities(counts, task, rule)
    return matrix / matrix.sum(axis=1, keepdims=True)


def compute_multinomial_pmf(counts: sparse.csr_array, emissions: NDArray) -> NDArray:
    """Compute the multinomial probability of each row of `counts` (a row) under each row of `emissions` (a column)."""
    row_starts = counts.indptr[:-1]
    row_totals = np.add.reduceat(counts.data, row_starts)
    log_coefficients = gammaln(row_totals + 1) - np.add.reduceat(gammaln(counts.data + 1), row_starts)
    with np.errstate(divide="ignore"):
        return np.exp(log_coefficients[:, None] + counts @ np.log(emissions.T))
