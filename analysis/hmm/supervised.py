"""Supervised estimation of a hidden Markov model, by counting in sequences whose states are known."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import check_number
from learnscape.analysis.hmm.parameters import MAX_STATE_COUNT, check_array_size
from learnscape.analysis.hmm.unknown_words import smooth_emission_counts
from learnscape.analysis.markov.labels import count_pairs, encode_labels
from learnscape.analysis.markov.sequences import PackedSequences

__all__ = ["SupervisedEstimate", "estimate_from_counts"]


class SupervisedEstimate(NamedTuple):
    """The arguments of `HiddenMarkovModel`."""

    initial: NDArray
    transitions: NDArray
    emissions: NDArray
    states: pd.Index
    symbols: pd.Index
    unseen: dict[str, NDArray] | None


def estimate_from_counts(symbols: PackedSequences, states: PackedSequences, smoothing: float) -> SupervisedEstimate:
    """Estimate a model from `symbols` and the `states` that emitted them, with the pseudocount `smoothing`."""
    if not np.array_equal(symbols.starts, states.starts):
        raise InputError(
            "symbols and states must contain sequences of the same lengths. Give one state for each symbol.",
            parameter="states",
        )
    smoothing = check_number("smoothing", smoothing, minimum=0)
    symbol_codes, symbol_index = encode_labels("symbol", symbols.values)
    state_codes, state_index = encode_labels("state", states.values)
    state_count = len(state_index)
    if state_count > MAX_STATE_COUNT:
        raise InputError(
            f"The sequences contain {state_count:,} distinct states, and the limit is {MAX_STATE_COUNT:,}.",
            parameter="states",
        )
    check_array_size(state_count, len(symbol_index))

    initial_counts = np.bincount(state_codes[states.find_initial_indices()], minlength=state_count) + smoothing

    source_indices = states.find_transition_indices()
    shape = (state_count, state_count)
    transition_counts = count_pairs(state_codes[source_indices], state_codes[source_indices + 1], shape) + smoothing
    transition_counts[transition_counts.sum(axis=1) == 0] = 1  # a state that only ends sequences gets a uniform row

    emission_counts = count_pairs(symbol_codes, state_codes, (len(symbol_index), state_count))
    unseen = None
    if smoothing > 0:
        emission_counts, unseen = smooth_emission_counts(emission_counts, symbol_index.tolist(), smoothing)

    return SupervisedEstimate(
        initial=_normalize_rows(initial_counts),
        transitions=_normalize_rows(transition_counts),
        emissions=_normalize_rows(emission_counts.T),
        states=state_index,
        symbols=symbol_index,
        unseen=unseen,
    )


def _normalize_rows(counts: NDArray) -> NDArray:
    return counts / counts.sum(axis=-1, keepdims=True)
