"""The data sets of a finite task, as vectors of utterance counts, and the hypotheses that learners choose for them."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from learnscape.agents.rules import MAP_TIE_TOLERANCE, Rule
from learnscape.agents.tasks.finite import FiniteTask

__all__ = ["compute_choice_probabilities", "enumerate_data_sets", "find_selectable_hypotheses"]

#: The limit on data sets × hypotheses for `find_selectable_hypotheses`, which corresponds to about half a second.
MAX_SEARCHED_CELLS = 30_000_000
CELLS_PER_CHUNK = 2**18


def find_selectable_hypotheses(task: FiniteTask, bottleneck: int, rule: Rule) -> NDArray[np.bool_]:
    """Return a mask that is false for each hypothesis that no data set can make a learner choose.

    A sampler can choose any hypothesis with prior mass. For MAP the data sets are searched, unless there are too many,
    in which case the mask is true for every hypothesis with prior mass.
    """
    has_prior_mass = task.prior > 0
    hypothesis_count, utterance_count = task.likelihood.shape
    if math.isfinite(rule.exponent):
        return has_prior_mass
    if math.comb(bottleneck + utterance_count - 1, bottleneck) * hypothesis_count > MAX_SEARCHED_CELLS:
        return has_prior_mass
    is_selectable = np.zeros(hypothesis_count, bool)
    for counts in enumerate_data_sets(utterance_count, bottleneck, max(1, CELLS_PER_CHUNK // hypothesis_count)):
        is_selectable |= compute_choice_probabilities(counts, task, rule).any(axis=0)
        if (is_selectable == has_prior_mass).all():
            break
    return is_selectable


def enumerate_data_sets(utterance_count: int, bottleneck: int, chunk_size: int) -> Iterator[sparse.csr_array]:
    """Yield every vector of utterance counts that sums to `bottleneck`, in matrices of `chunk_size` rows."""
    if bottleneck < utterance_count:  # list the utterances of each data set
        multisets = itertools.combinations_with_replacement(range(utterance_count), bottleneck)
        for rows in _iterate_chunks(multisets, chunk_size):
            cells = np.arange(len(rows)).repeat(bottleneck), rows.ravel()
            yield sparse.csr_array((np.ones(rows.size), cells), shape=(len(rows), utterance_count))
    else:  # stars and bars: list the positions of the separators between the counts
        position_count = bottleneck + utterance_count - 1
        for rows in _iterate_chunks(itertools.combinations(range(position_count), utterance_count - 1), chunk_size):
            yield sparse.csr_array(np.diff(rows, prepend=-1, append=position_count) - 1.0)


def _iterate_chunks(rows: Iterator[tuple[int, ...]], chunk_size: int) -> Iterator[NDArray]:
    while chunk := list(itertools.islice(rows, chunk_size)):
        yield np.array(chunk, np.int64)


def compute_choice_probabilities(counts: sparse.csr_array, task: FiniteTask, rule: Rule) -> NDArray:
    """Compute P(choose each hypothesis | data set), among those under which the fewest utterances are impossible."""
    likelihood = task.assumed_likelihood
    is_impossible = likelihood.T == 0
    has_prior_mass = task.prior > 0
    log_posterior = counts @ np.log(np.where(is_impossible, 1, likelihood.T)) + np.log(
        np.where(has_prior_mass, task.prior, 1)
    )
    if is_impossible.any() or not has_prior_mass.all():
        impossible_counts = np.where(has_prior_mass, counts @ is_impossible, np.inf)
        log_posterior[impossible_counts > impossible_counts.min(axis=1, keepdims=True)] = -np.inf
    log_posterior -= log_posterior.max(axis=1, keepdims=True)
    weights = (
        log_posterior >= -MAP_TIE_TOLERANCE if math.isinf(rule.exponent) else np.exp(rule.exponent * log_posterior)
    )
    return weights / weights.sum(axis=1, keepdims=True)
