"""The forward, backward and Viterbi recursions, over packed sequences of symbol codes.

`initial`, `transitions` and `likelihoods` are the fields of `HmmParameters`. `codes` and `starts` are the fields of
`PackedSequences`. A lattice has a row for each position t in `codes`, and a column for each state.

A long run of evidence against a state can make its probability underflow, although later evidence may make it the most
probable state. The forward lattice therefore stores a probability directly unless it is tiny, and otherwise stores its
logarithm, which the negative sign identifies. Sums skip the logarithmic entries, and a sum that is so small that they
could matter is recomputed in log space.

Each kernel processes the positions from `first` to `stop` − 1, and continues exactly where the previous call ended.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from learnscape.agents._base.jit import jit_inline, jit_no_refcount
from learnscape.agents._base.progress import iterate_chunks

__all__ = ["WORKSPACE_ROW_COUNT", "run_backward_pass", "run_forward_pass", "run_viterbi"]

#: A symbol whose predicted probability is not above this is processed in log space.
MIN_LINEAR_NORMALIZER = 1e-50
#: A smaller sum is recomputed in log space. The terms that a sum skips are below
#: MIN_LINEAR_ENTRY / MIN_LINEAR_NORMALIZER, which is negligible relative to this.
MIN_LINEAR_SUM = 1e-150
#: A smaller probability is stored in the forward lattice as its logarithm.
MIN_LINEAR_ENTRY = 1e-250
#: A `workspace` has this many rows, and a column for each state.
WORKSPACE_ROW_COUNT = 4
#: A position costs states² elementary operations, and about this many more.
POSITION_OVERHEAD = 20


def _iterate_positions(stage: str, lattice: NDArray) -> Iterator[slice]:
    position_count, state_count = lattice.shape
    return iterate_chunks(stage, position_count, state_count**2 + POSITION_OVERHEAD)


@jit_no_refcount
def _compute_log_probability(entry: float) -> float:
    """Return the log-probability that an entry of the forward lattice represents."""
    return entry if entry < 0 else math.log(entry)


@jit_inline
def _condition_on_symbol(
    lattice: NDArray, t: int, likelihoods: NDArray, symbol: int, filtered: NDArray
) -> tuple[float, float]:
    """Set filtered ∝ P(state | symbols up to t). Return its sum, and the logarithm of the factor divided out of it."""
    normalizer = 0.0
    for i in range(len(filtered)):
        filtered[i] = max(lattice[t, i], 0.0) * likelihoods[symbol, i]
        normalizer += filtered[i]
    if normalizer > MIN_LINEAR_NORMALIZER:
        return normalizer, 0.0
    return _condition_in_log_space(lattice, t, likelihoods, symbol, filtered)


@jit_no_refcount
def _condition_in_log_space(
    lattice: NDArray, t: int, likelihoods: NDArray, symbol: int, filtered: NDArray
) -> tuple[float, float]:
    log_scale = -math.inf
    for i in range(len(filtered)):
        filtered[i] = _compute_log_probability(lattice[t, i]) + math.log(likelihoods[symbol, i])
        log_scale = max(log_scale, filtered[i])
    normalizer = 0.0
    for i in range(len(filtered)):
        filtered[i] = math.exp(filtered[i] - log_scale)
        normalizer += filtered[i]
    return normalizer, log_scale


@jit_no_refcount
def _compute_log_joint(entry: float, emission: float, transition: float) -> float:
    """Return log(P(state) · P(symbol | state) · P(next state | state)), where `entry` represents P(state)."""
    if transition == 0 or emission == 0 or entry == 0:
        return -math.inf
    return _compute_log_probability(entry) + math.log(emission) + math.log(transition)


@jit_no_refcount
def _predict_in_log_space(
    lattice: NDArray, t: int, likelihoods: NDArray, symbol: int, transitions: NDArray, next_state: int
) -> float:
    """Return log P(`symbol` at t, `next_state` at t + 1 | earlier symbols)."""
    log_sum = -math.inf
    for i in range(len(transitions)):
        log_term = _compute_log_joint(lattice[t, i], likelihoods[symbol, i], transitions[i, next_state])
        if log_term > -math.inf:
            log_sum = max(log_sum, log_term) + math.log1p(math.exp(-abs(log_sum - log_term)))
    return log_sum


@jit_inline
def _multiply_vector_matrix(vector: NDArray, matrix: NDArray, product: NDArray) -> None:
    """Set product = vector @ matrix. The loop is unrolled over four rows, to reduce the number of stores."""
    size = len(vector)
    for j in range(size):
        product[j] = vector[0] * matrix[0, j]
    for block_index in range((size - 1) // 4):
        i = np.uint32(4 * block_index + 1)
        weight_0 = vector[i]
        weight_1 = vector[i + 1]
        weight_2 = vector[i + 2]
        weight_3 = vector[i + 3]
        for j in range(size):
            product[j] += (weight_0 * matrix[i, j] + weight_1 * matrix[i + 1, j]) + (
                weight_2 * matrix[i + 2, j] + weight_3 * matrix[i + 3, j]
            )
    for offset_from_end in range((size - 1) % 4):
        i = np.uint32(size - 1 - offset_from_end)
        weight = vector[i]
        for j in range(size):
            product[j] += weight * matrix[i, j]


def run_forward_pass(
    initial: NDArray,
    transitions: NDArray,
    likelihoods: NDArray,
    codes: NDArray,
    starts: NDArray,
    lattice: NDArray,
    workspace: NDArray,
) -> tuple[float, int]:
    """Fill lattice[t] with P(state at t | earlier symbols).

    Returns:
        The log-likelihood, and the index in `codes` of the first impossible symbol, or −1 if there is none.
    """
    # The likelihood is pending_factor · exp(log_likelihood), which avoids a logarithm for each symbol.
    pending_factor = 1.0
    log_likelihood = 0.0
    arrays = (initial, transitions, likelihoods, codes, starts, lattice, workspace)
    for positions in _iterate_positions("Forward pass", lattice):
        log_likelihood, pending_factor, impossible_index = _run_forward_range(
            *arrays, positions.start, positions.stop, log_likelihood, pending_factor
        )
        if impossible_index >= 0:
            return -math.inf, impossible_index
    return log_likelihood + math.log(pending_factor), -1


@jit_no_refcount
def _run_forward_range(
    initial: NDArray,
    transitions: NDArray,
    likelihoods: NDArray,
    codes: NDArray,
    starts: NDArray,
    lattice: NDArray,
    workspace: NDArray,
    first: int,
    stop: int,
    log_likelihood: float,
    pending_factor: float,
) -> tuple[float, float, int]:
    filtered = workspace[0]
    predicted = workspace[1]
    for sequence_index in range(len(starts) - 1):
        start = starts[sequence_index]
        end = starts[sequence_index + 1]
        for t in range(max(start, first), min(end, stop)):
            if t == start:
                for i in range(len(initial)):
                    lattice[t, i] = initial[i]
            symbol = codes[t]
            normalizer, log_scale = _condition_on_symbol(lattice, t, likelihoods, symbol, filtered)
            if log_scale == -math.inf:
                return log_scale, pending_factor, t
            pending_factor *= normalizer
            log_likelihood += log_scale
            if not MIN_LINEAR_SUM < pending_factor < 1 / MIN_LINEAR_SUM:
                log_likelihood += math.log(pending_factor)
                pending_factor = 1.0
            if t + 1 == end:
                break

            scale = 1 / normalizer
            needs_log_space = False
            _multiply_vector_matrix(filtered, transitions, predicted)
            for j in range(len(initial)):
                lattice[t + 1, j] = predicted[j] * scale
                needs_log_space |= predicted[j] * scale < MIN_LINEAR_SUM
            if not needs_log_space:
                continue
            for j in range(len(initial)):
                if lattice[t + 1, j] < MIN_LINEAR_SUM:
                    log_joint = _predict_in_log_space(lattice, t, likelihoods, symbol, transitions, j)
                    log_probability = log_joint - log_scale - math.log(normalizer)
                    if -math.inf < log_probability < math.log(MIN_LINEAR_ENTRY):
                        lattice[t + 1, j] = log_probability
                    else:
                        lattice[t + 1, j] = math.exp(log_probability)
    return log_likelihood, pending_factor, -1


def run_backward_pass(
    transposed_transitions: NDArray,
    likelihoods: NDArray,
    codes: NDArray,
    starts: NDArray,
    lattice: NDArray,
    workspace: NDArray,
    transition_sums: NDArray,
    emission_counts: NDArray,
) -> None:
    """Overwrite the forward `lattice` with the posteriors γ, and accumulate the expected counts.

        ξ[t, i, j] = filtered[t, i] · transitions[i, j] · γ[t + 1, j] / lattice[t + 1, j],   γ[t, i] = Σⱼ ξ[t, i, j].

    The expected emission counts are added to `emission_counts`, indexed by [symbol, state]. The expected number of
    transitions from i to j is transition_sums[0, j, i] · transitions[i, j] + transition_sums[1, j, i], whose second
    term is the part computed in log space. Pass an empty `emission_counts` to compute only the posteriors.
    """
    arrays = (transposed_transitions, likelihoods, codes, starts, lattice, workspace, transition_sums, emission_counts)
    for positions in _iterate_positions("Backward pass", lattice):
        _run_backward_range(*arrays, positions.start, positions.stop)


@jit_no_refcount
def _run_backward_range(
    transposed_transitions: NDArray,
    likelihoods: NDArray,
    codes: NDArray,
    starts: NDArray,
    lattice: NDArray,
    workspace: NDArray,
    transition_sums: NDArray,
    emission_counts: NDArray,
    first: int,
    stop: int,
) -> None:
    """The sequences are processed in order, each from its end, and `first` and `stop` count positions in that order."""
    filtered = workspace[0]
    next_ratios = workspace[1]  # γ[t + 1] / lattice[t + 1], or 0 where that needs log space
    posterior = workspace[2]
    next_entries = workspace[3]  # the forward lattice at t + 1, before it was overwritten
    state_count = len(transposed_transitions)
    for sequence_index in range(len(starts) - 1):
        start = starts[sequence_index]
        end = starts[sequence_index + 1]
        if end <= first or start >= stop:
            continue
        needs_log_space = False
        for j in range(state_count):
            if start >= first:
                next_ratios[j] = 0.0
            else:
                needs_log_space |= next_entries[j] < MIN_LINEAR_SUM
        for t in range(end - 1 - max(first - start, 0), start - 1 + max(end - stop, 0), -1):
            symbol = codes[t]
            is_last = t == end - 1
            normalizer, log_scale = _condition_on_symbol(lattice, t, likelihoods, symbol, filtered)
            scale = 1 / normalizer
            _multiply_vector_matrix(next_ratios, transposed_transitions, posterior)
            for i in range(state_count):
                filtered[i] *= scale
                posterior[i] = filtered[i] if is_last else filtered[i] * posterior[i]

            if needs_log_space:
                for j in range(state_count):
                    if next_entries[j] != 0 and next_entries[j] < MIN_LINEAR_SUM and lattice[t + 1, j] > 0:
                        log_ratio = math.log(lattice[t + 1, j]) - _compute_log_probability(next_entries[j])
                        log_weight = log_ratio - log_scale - math.log(normalizer)
                        for i in range(state_count):
                            log_joint = _compute_log_joint(
                                lattice[t, i], likelihoods[symbol, i], transposed_transitions[j, i]
                            )
                            pair_posterior = math.exp(log_weight + log_joint)
                            posterior[i] += pair_posterior
                            transition_sums[1, j, i] += pair_posterior

            if len(emission_counts):
                for j in range(state_count):
                    emission_counts[symbol, j] += posterior[j]
                    ratio = next_ratios[j]
                    for i in range(state_count):
                        transition_sums[0, j, i] += ratio * filtered[i]

            needs_log_space = False
            for i in range(state_count):
                next_entries[i] = lattice[t, i]
                lattice[t, i] = posterior[i]
                next_ratios[i] = posterior[i] * (1 / next_entries[i]) if next_entries[i] >= MIN_LINEAR_SUM else 0.0
                needs_log_space |= next_entries[i] < MIN_LINEAR_SUM


@jit_inline
def _select_max(first: float, second: float) -> float:
    return first if first > second else second


def run_viterbi(
    log_initial: NDArray,
    log_transitions: NDArray,
    log_likelihoods: NDArray,
    codes: NDArray,
    starts: NDArray,
    lattice: NDArray,
    path: NDArray,
) -> int:
    """Fill `path` with the state indices of the most probable path through each sequence.

    lattice[t, j] receives the log-probability of the best path to state j at t, without the emission at t.
    Backtracking recomputes each predecessor, which costs less than storing all back pointers.

    Returns:
        The index in `codes` of the first impossible symbol, or −1 if there is none.
    """
    arrays = (log_initial, log_transitions, log_likelihoods, codes, starts, lattice, path)
    for positions in _iterate_positions("Viterbi path", lattice):
        impossible_index = _run_viterbi_range(*arrays, positions.start, positions.stop)
        if impossible_index >= 0:
            return impossible_index
    return -1


@jit_no_refcount
def _run_viterbi_range(
    log_initial: NDArray,
    log_transitions: NDArray,
    log_likelihoods: NDArray,
    codes: NDArray,
    starts: NDArray,
    lattice: NDArray,
    path: NDArray,
    first: int,
    stop: int,
) -> int:
    """Extend the lattice, and backtrack through each sequence that ends in the range."""
    state_count = len(log_initial)
    for sequence_index in range(len(starts) - 1):
        start = starts[sequence_index]
        end = starts[sequence_index + 1]
        if max(start, first) >= min(end, stop):
            continue
        if start >= first:
            for j in range(state_count):
                lattice[start, j] = log_initial[j]
        for t in range(max(start, first), min(end - 1, stop)):
            symbol = codes[t]
            # The loop is unrolled over four states. The last state may repeat, which changes no maximum.
            for block_index in range((state_count + 3) // 4):
                state_0 = np.uint32(4 * block_index)
                state_1 = np.uint32(min(4 * block_index + 1, state_count - 1))
                state_2 = np.uint32(min(4 * block_index + 2, state_count - 1))
                state_3 = np.uint32(min(4 * block_index + 3, state_count - 1))
                score_0 = lattice[t, state_0] + log_likelihoods[symbol, state_0]
                score_1 = lattice[t, state_1] + log_likelihoods[symbol, state_1]
                score_2 = lattice[t, state_2] + log_likelihoods[symbol, state_2]
                score_3 = lattice[t, state_3] + log_likelihoods[symbol, state_3]
                for j in range(state_count):
                    max_01 = _select_max(score_0 + log_transitions[state_0, j], score_1 + log_transitions[state_1, j])
                    max_23 = _select_max(score_2 + log_transitions[state_2, j], score_3 + log_transitions[state_3, j])
                    block_max = _select_max(max_01, max_23)
                    lattice[t + 1, j] = _select_max(block_max, lattice[t + 1, j]) if block_index > 0 else block_max
        if end > stop:
            break

        best_state = 0
        impossible_index = -1
        for t in range(end - 1, start - 1, -1):
            best_score = -math.inf
            next_state = np.uint32(best_state)
            symbol = codes[t]
            for j in range(state_count):
                score = lattice[t, j] + log_likelihoods[symbol, j]
                score += log_transitions[j, next_state] if t + 1 < end and impossible_index < 0 else 0.0
                best_state = j if score > best_score else best_state
                best_score = _select_max(score, best_score)
            path[t] = best_state
            if best_score == -math.inf:
                impossible_index = t
        if impossible_index >= 0:
            return impossible_index
    return -1
