"""Compiled production and inference for a `FiniteTask`."""

import math
from typing import NamedTuple

import numba
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from learnscape.agents._base.jit import as_unsigned, jit_inline, jit_no_refcount
from learnscape.agents._base.uniforms import sample_uniforms
from learnscape.agents.tasks.posterior_cache import BLOCK_SIZE, PosteriorCache

__all__ = ["FiniteTables", "infer_hypothesis", "run_multinomial_updates", "run_updates", "sample_utterances"]


#: The number of utterances whose uniform numbers are generated at once.
CHUNK_UTTERANCE_COUNT = 1 << 15
#: The number of updates whose cached posteriors are searched together. They fit in the L1 cache.
MAX_GROUP_SIZE = 128
#: A smaller population has too few independent updates to overlap their reads, and computes its posteriors sooner.
MIN_CACHED_POPULATION_SIZE = 32
#: The smallest positive float64.
MIN_WEIGHT = 5e-324
# The `statuses` of a `PosteriorCache`.
_NOT_COMPUTED = 0
_COMPUTED = 1
_ZERO_LIKELIHOOD = 2


class FiniteTables(NamedTuple):
    """The arrays that the kernels read. The first axis of each is the task index.

    Attributes:
        thresholds: With `aliases`, the alias tables of P(utterance | hypothesis).
        aliases: See `thresholds`.
        factors: A row over hypotheses for each utterance and then for the prior, raised to the rule's exponent and
            scaled to a maximum of 1.
        log_factors: The logarithms of the factors, unscaled.
        max_product_length: The number of utterances whose factors can be multiplied without underflow.
        tie_ratio: The fraction of the maximum weight that ties with it under MAP, or 0 for a rule that samples.
    """

    thresholds: NDArray
    aliases: NDArray
    factors: NDArray
    log_factors: NDArray
    max_product_length: int
    tie_ratio: float


@jit_inline
def _sample_utterance(thresholds: NDArray, aliases: NDArray, uniform: float) -> int:
    """Sample from the alias table of one hypothesis."""
    position = uniform * len(thresholds)
    column = numba.int64(position)
    alias = numba.int64(aliases[as_unsigned(column)])
    is_column_kept = position - column < thresholds[as_unsigned(column)]
    return as_unsigned(alias + (column - alias) * is_column_kept)  # a branch would be unpredictable


@jit_inline
def _get_table_index(hypotheses: NDArray, task_indices: NDArray, teacher_row: int) -> tuple[int, int]:
    """Return the index of a teacher's alias table."""
    return as_unsigned(task_indices[as_unsigned(teacher_row)]), as_unsigned(hypotheses[as_unsigned(teacher_row)])


@jit_inline
def _multiply_factors(factors: NDArray, task_index: int, utterances: NDArray, weights: NDArray) -> None:
    """Set weights[h] ∝ P(h) ∏ᵢ P(dᵢ | h), with two utterances in each pass."""
    task = as_unsigned(task_index)
    hypothesis_count = as_unsigned(factors.shape[2])
    unpaired_count = len(utterances) % 2
    prior_row = as_unsigned(factors.shape[1] - 1)
    unpaired = as_unsigned(utterances[0])
    for h in range(hypothesis_count):
        weights[h] = factors[task, prior_row, h] * (factors[task, unpaired, h] if unpaired_count else 1.0)
    for i in range(unpaired_count, len(utterances), 2):
        first_utterance = as_unsigned(utterances[as_unsigned(i)])
        second_utterance = as_unsigned(utterances[as_unsigned(i + 1)])
        for h in range(hypothesis_count):
            weights[h] *= factors[task, first_utterance, h] * factors[task, second_utterance, h]


@jit_inline
def _count_utterances(utterances: NDArray, counts: NDArray) -> None:
    for i in range(len(utterances)):
        counts[utterances[i]] += 1


@jit_no_refcount
def _compute_weights_from_logs(
    log_factors: NDArray,
    task_index: int,
    utterances: NDArray,
    weights: NDArray,
    counts: NDArray,
    impossible_counts: NDArray,
) -> bool:
    """Compute `weights` in log space, for when a product would underflow or be zero. Clears `counts`.

    Returns whether the utterances have zero likelihood under every hypothesis.
    """
    hypothesis_count = log_factors.shape[2]
    for h in range(hypothesis_count):
        weights[h] = log_factors[task_index, -1, h]
        impossible_counts[h] = 0
    for i in range(len(utterances)):
        utterance = utterances[i]
        count = counts[utterances[i]]
        if count:
            counts[utterance] = 0
            for h in range(hypothesis_count):
                is_possible = log_factors[task_index, utterance, h] > -np.inf
                weights[h] += count * log_factors[task_index, utterance, h] if is_possible else 0.0
                impossible_counts[h] += 0.0 if is_possible else count
    min_impossible_count = np.inf
    max_log_weight = -np.inf
    for h in range(hypothesis_count):
        if weights[h] > -np.inf and (
            impossible_counts[h] < min_impossible_count
            or (impossible_counts[h] == min_impossible_count and weights[h] > max_log_weight)
        ):
            min_impossible_count = impossible_counts[h]
            max_log_weight = weights[h]
    for h in range(hypothesis_count):
        weights[h] = np.exp(weights[h] - max_log_weight) if impossible_counts[h] == min_impossible_count else 0.0
    return min_impossible_count > 0


@jit_inline
def _sample_hypothesis(weights: NDArray, block_offsets: NDArray, tie_ratio: float, uniform: float) -> int:
    """Sample in proportion to `weights`, or uniformly among those tied for the maximum. Return −1 if all are 0."""
    block_count = as_unsigned(len(weights) // BLOCK_SIZE)
    block_size = as_unsigned(BLOCK_SIZE)
    if tie_ratio:
        max_weight = MIN_WEIGHT
        for block in range(block_count):
            block_max = 0.0
            for h in range(block_size):
                block_max = max(block_max, weights[block * block_size + h])
            max_weight = max(max_weight, block_max)
        for h in range(as_unsigned(len(weights))):
            weights[h] = 1.0 if weights[h] >= max_weight * tie_ratio else 0.0
    total = 0.0
    for block in range(block_count):
        block_offsets[block] = total
        block_sum = weights[block * block_size]
        for h in range(as_unsigned(1), block_size):
            block_sum += weights[block * block_size + h]
        total += block_sum
    if not total:
        return -1
    target_sum = max((1 - uniform) * total, MIN_WEIGHT)
    selected_block = as_unsigned(0)
    for block in range(as_unsigned(1), block_count):
        selected_block += as_unsigned(block_offsets[block] < target_sum)
    hypothesis = selected_block * block_size
    block_sum = 0.0
    for h in range(block_size):
        block_sum += weights[selected_block * block_size + h]
        hypothesis += as_unsigned(block_offsets[selected_block] + block_sum < target_sum)
    return numba.int64(hypothesis)


def _allocate_workspace(log_factors: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Return `weights`, padded with zeros to full blocks; `counts` by utterance; and `scratch` by hypothesis."""
    _, factor_count, hypothesis_count = log_factors.shape
    return (
        np.zeros(math.ceil(hypothesis_count / BLOCK_SIZE) * BLOCK_SIZE),
        np.zeros(factor_count),
        np.zeros(hypothesis_count),
    )


def sample_utterances(thresholds: NDArray, aliases: NDArray, hypothesis: int, count: int, rng: Generator) -> NDArray:
    """Sample `count` utterances from `hypothesis`."""
    utterances = np.empty(count, np.int64)
    _fill_utterances(thresholds, aliases, hypothesis, rng.random(count), utterances)
    return utterances


@jit_no_refcount
def _fill_utterances(
    thresholds: NDArray, aliases: NDArray, hypothesis: int, uniforms: NDArray, utterances: NDArray
) -> None:
    for i in range(len(utterances)):
        utterances[i] = _sample_utterance(thresholds[0, hypothesis], aliases[0, hypothesis], uniforms[i])


def infer_hypothesis(
    log_factors: NDArray, tie_ratio: float, utterances: NDArray, uniform: float
) -> tuple[int, NDArray]:
    """Return the hypothesis that one learner adopts, and the weights that it was sampled from."""
    weights, counts, scratch = _allocate_workspace(log_factors)
    return _infer_hypothesis(log_factors, tie_ratio, utterances, uniform, weights, counts, scratch), weights[
        : len(scratch)
    ]


@jit_no_refcount
def _infer_hypothesis(
    log_factors: NDArray,
    tie_ratio: float,
    utterances: NDArray,
    uniform: float,
    weights: NDArray,
    counts: NDArray,
    scratch: NDArray,
) -> int:
    _count_utterances(utterances, counts)
    _compute_weights_from_logs(log_factors, 0, utterances, weights, counts, scratch)
    return _sample_hypothesis(weights, scratch, tie_ratio, uniform)


def run_updates(
    tables: FiniteTables,
    cache: PosteriorCache | None,
    bottleneck: int,
    hypotheses: NDArray,
    task_indices: NDArray,
    teacher_rows: NDArray,
    start_row: int,
    end_row: int,
    rng: Generator,
) -> int:
    """The `UpdateKernel` of finite tasks. Generating uniform numbers in chunks is faster than passing `rng`."""
    workspace = _allocate_workspace(tables.log_factors)
    if cache is None or start_row < MIN_CACHED_POPULATION_SIZE:  # the current population precedes `start_row`
        run_loop = _run_update_loop
        loop_arrays: tuple[NDArray, ...] = (np.empty(bottleneck, np.int64),)
    else:
        run_loop = _run_cached_update_loop
        entries = np.empty(MAX_GROUP_SIZE, np.uint64)
        loop_arrays = (
            cache.successors,
            cache.data_sets,
            cache.statuses,
            cache.block_maxima,
            cache.cumulative_probabilities,
            entries,
        )
    chunk_size = max(1, CHUNK_UTTERANCE_COUNT // bottleneck)
    zero_likelihood_count = 0
    for start in range(start_row, end_row, chunk_size):
        uniforms = sample_uniforms(rng, min(chunk_size, end_row - start) * (bottleneck + 1)).reshape(-1, bottleneck + 1)
        zero_likelihood_count += run_loop(
            *tables, hypotheses, task_indices, teacher_rows, start, uniforms, *loop_arrays, *workspace
        )
    return zero_likelihood_count


@jit_inline
def _learn_hypothesis(
    factors: NDArray,
    log_factors: NDArray,
    max_product_length: int,
    tie_ratio: float,
    task_index: int,
    utterances: NDArray,
    uniform: float,
    weights: NDArray,
    counts: NDArray,
    scratch: NDArray,
) -> tuple[int, bool]:
    """Fill `weights` and sample from them. Return the hypothesis, and whether `utterances` have zero likelihood."""
    hypothesis = -1
    has_zero_likelihood = False
    if len(utterances) <= max_product_length:
        _multiply_factors(factors, task_index, utterances, weights)
        hypothesis = _sample_hypothesis(weights, scratch, tie_ratio, uniform)
    if hypothesis < 0:
        _count_utterances(utterances, counts)
        has_zero_likelihood = _compute_weights_from_logs(
            log_factors, numba.int64(task_index), utterances, weights, counts, scratch
        )
        hypothesis = _sample_hypothesis(weights, scratch, tie_ratio, uniform)
    return hypothesis, has_zero_likelihood


@jit_no_refcount
def _run_update_loop(
    thresholds: NDArray,
    aliases: NDArray,
    factors: NDArray,
    log_factors: NDArray,
    max_product_length: int,
    tie_ratio: float,
    hypotheses: NDArray,
    task_indices: NDArray,
    teacher_rows: NDArray,
    start_row: int,
    uniforms: NDArray,
    utterances: NDArray,
    weights: NDArray,
    counts: NDArray,
    scratch: NDArray,
) -> int:
    bottleneck = as_unsigned(len(utterances))
    teacher_count = as_unsigned(teacher_rows.shape[1])
    utterances_per_teacher = bottleneck // teacher_count
    zero_likelihood_count = 0
    for update in range(as_unsigned(len(uniforms))):
        row = as_unsigned(start_row) + update
        for teacher in range(teacher_count):
            table_index = _get_table_index(hypotheses, task_indices, teacher_rows[row, teacher])
            for i in range(teacher, teacher + utterances_per_teacher):
                utterances[i] = _sample_utterance(thresholds[table_index], aliases[table_index], uniforms[update, i])
        hypotheses[row], has_zero_likelihood = _learn_hypothesis(
            factors,
            log_factors,
            max_product_length,
            tie_ratio,
            task_indices[row],
            utterances,
            uniforms[update, bottleneck],
            weights,
            counts,
            scratch,
        )
        zero_likelihood_count += has_zero_likelihood
    return zero_likelihood_count


@jit_inline
def _count_independent_updates(teacher_rows: NDArray, start_row: int, max_count: int) -> int:
    """Count the consecutive updates from `start_row`, up to `max_count`, whose teachers all precede that row."""
    for update in range(max_count):
        for teacher in range(as_unsigned(teacher_rows.shape[1])):
            if as_unsigned(teacher_rows[start_row + update, teacher]) >= start_row:
                return update
    return max_count


@jit_inline
def _search_rows(table: NDArray, row_indices: NDArray, uniforms: NDArray, columns: NDArray) -> None:
    """Set `columns[i]` to the first column of the sorted `table[row_indices[i]]` that reaches 1 − `uniforms[i]`.

    The binary searches advance together, so that the processor overlaps their cache misses.
    """
    one = as_unsigned(1)
    remaining_count = as_unsigned(table.shape[1])
    for i in range(as_unsigned(len(columns))):
        columns[i] = 0
    while remaining_count > one:
        half_count = remaining_count >> one
        for i in range(as_unsigned(len(columns))):
            probability = table[row_indices[i], as_unsigned(columns[i]) + half_count - one]
            columns[i] += half_count * as_unsigned(probability < 1 - uniforms[i])
        remaining_count -= half_count


@jit_inline
def _sample_cached_hypotheses(
    block_maxima: NDArray, cumulative_probabilities: NDArray, entries: NDArray, uniforms: NDArray, hypotheses: NDArray
) -> None:
    """Fill `hypotheses` as `_sample_hypothesis` would, from the `entries` of a `PosteriorCache`. Modifies `entries`."""
    block_count = as_unsigned(block_maxima.shape[1])
    if block_count == 1:
        _search_rows(cumulative_probabilities, entries, uniforms, hypotheses)
        return
    _search_rows(block_maxima, entries, uniforms, hypotheses)
    for i in range(len(hypotheses)):
        entries[i] = entries[i] * block_count + as_unsigned(hypotheses[i])
    _search_rows(cumulative_probabilities, entries, uniforms, hypotheses)
    for i in range(len(hypotheses)):
        hypotheses[i] += numba.uint32(entries[i]) % numba.uint32(block_count) * cumulative_probabilities.shape[1]


@jit_no_refcount
def _run_cached_update_loop(
    thresholds: NDArray,
    aliases: NDArray,
    factors: NDArray,
    log_factors: NDArray,
    max_product_length: int,
    tie_ratio: float,
    hypotheses: NDArray,
    task_indices: NDArray,
    teacher_rows: NDArray,
    start_row: int,
    uniforms: NDArray,
    successors: NDArray,
    data_sets: NDArray,
    statuses: NDArray,
    block_maxima: NDArray,
    cumulative_probabilities: NDArray,
    entries: NDArray,
    weights: NDArray,
    counts: NDArray,
    scratch: NDArray,
) -> int:
    """Run updates in groups that do not depend on each other: sample all their data sets, then all their hypotheses."""
    zero_likelihood_count = 0
    row = as_unsigned(start_row)
    while len(uniforms):
        group_size = _count_independent_updates(teacher_rows, row, as_unsigned(min(len(uniforms), len(entries))))
        rows = slice(row, row + group_size)
        _sample_data_sets(
            thresholds, aliases, successors, hypotheses, task_indices, teacher_rows[rows], uniforms, entries
        )
        for update in range(group_size):
            task_index = task_indices[row + update]
            data_set = entries[update]
            entry = as_unsigned(task_index * len(data_sets)) + data_set
            entries[update] = entry
            if statuses[entry] == _NOT_COMPUTED:
                _, has_zero_likelihood = _learn_hypothesis(
                    factors,
                    log_factors,
                    max_product_length,
                    tie_ratio,
                    task_index,
                    data_sets[data_set],
                    0.0,
                    weights,
                    counts,
                    scratch,
                )
                _store_distribution(weights, entry, block_maxima, cumulative_probabilities)
                statuses[entry] = _ZERO_LIKELIHOOD if has_zero_likelihood else _COMPUTED
            zero_likelihood_count += statuses[entry] == _ZERO_LIKELIHOOD
        _sample_cached_hypotheses(block_maxima, cumulative_probabilities, entries, uniforms[:, -1], hypotheses[rows])
        row += group_size
        uniforms = uniforms[group_size:]
    return zero_likelihood_count


@jit_no_refcount
def _sample_data_sets(
    thresholds: NDArray,
    aliases: NDArray,
    successors: NDArray,
    hypotheses: NDArray,
    task_indices: NDArray,
    teacher_rows: NDArray,
    uniforms: NDArray,
    data_set_indices: NDArray,
) -> None:
    """Sample the utterances of a learner for each of `teacher_rows`, and write the index of their data set."""
    teacher_count = as_unsigned(teacher_rows.shape[1])
    utterances_per_teacher = as_unsigned(uniforms.shape[1] - 1) // teacher_count
    for update in range(as_unsigned(len(teacher_rows))):
        data_set = as_unsigned(0)
        for teacher in range(teacher_count):
            table_index = _get_table_index(hypotheses, task_indices, teacher_rows[update, teacher])
            for i in range(teacher, teacher + utterances_per_teacher):
                utterance = _sample_utterance(thresholds[table_index], aliases[table_index], uniforms[update, i])
                data_set = as_unsigned(successors[data_set, utterance])
        data_set_indices[update] = data_set


@jit_inline
def _store_distribution(weights: NDArray, entry: int, block_maxima: NDArray, cumulative_probabilities: NDArray) -> None:
    """Fill `entry` of a `PosteriorCache` from `weights`. Each cell is written once, since threads may share it."""
    block_count = block_maxima.shape[1]
    block_width = cumulative_probabilities.shape[1]
    total = 0.0
    for h in range(block_count * block_width):
        total += weights[h]
    partial_sum = 0.0
    for block in range(block_count):
        for column in range(block_width):
            partial_sum += weights[block * block_width + column]
            cumulative_probabilities[numba.int64(entry) * block_count + block, column] = partial_sum / total
        block_maxima[entry, block] = partial_sum / total


def run_multinomial_updates(
    conditional_probabilities: NDArray,
    tables: FiniteTables,
    bottleneck: int,
    hypotheses: NDArray,
    task_indices: NDArray,
    teacher_rows: NDArray,
    start_row: int,
    end_row: int,
    rng: Generator,
) -> int:
    """The `UpdateKernel` for a wide bottleneck. Order is uninformative, so it samples only each utterance's count.

    `conditional_probabilities[task_index, h, d]` is the probability of utterance d, given that it is none before d.
    """
    if teacher_rows.shape[1] > 1:
        return run_updates(tables, None, bottleneck, hypotheses, task_indices, teacher_rows, start_row, end_row, rng)
    log_factors = tables.log_factors
    tie_ratio = tables.tie_ratio
    utterances = np.arange(conditional_probabilities.shape[2])
    return _run_multinomial_loop(
        conditional_probabilities,
        log_factors,
        tie_ratio,
        bottleneck,
        hypotheses,
        task_indices,
        teacher_rows,
        start_row,
        end_row,
        rng,
        utterances,
        *_allocate_workspace(log_factors),
    )


@jit_no_refcount
def _run_multinomial_loop(
    conditional_probabilities: NDArray,
    log_factors: NDArray,
    tie_ratio: float,
    bottleneck: int,
    hypotheses: NDArray,
    task_indices: NDArray,
    teacher_rows: NDArray,
    start_row: int,
    end_row: int,
    rng: Generator,
    utterances: NDArray,
    weights: NDArray,
    counts: NDArray,
    scratch: NDArray,
) -> int:
    zero_likelihood_count = 0
    for row in range(start_row, end_row):
        teacher_row = teacher_rows[row, 0]
        remaining_count = bottleneck
        for utterance in range(len(utterances)):
            probability = conditional_probabilities[task_indices[teacher_row], hypotheses[teacher_row], utterance]
            count = remaining_count if probability == 1 else rng.binomial(remaining_count, probability)
            counts[utterance] = count
            remaining_count -= count
        zero_likelihood_count += _compute_weights_from_logs(
            log_factors, numba.int64(task_indices[row]), utterances, weights, counts, scratch
        )
        hypotheses[row] = _sample_hypothesis(weights, scratch, tie_ratio, rng.random())
    return zero_likelihood_count
