"""The parameters of a hidden Markov model in the layout that the kernels use, and their size limits."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.analysis.hmm.unknown_words import GENERIC_FORM

__all__ = ["MAX_STATE_COUNT", "HmmParameters", "build_likelihoods", "check_array_size"]

#: The limit for a trained model.
MAX_STATE_COUNT = 2000
#: The limit on states × distinct symbols in a trained model, and on states × sequence positions in one call.
MAX_ARRAY_SIZE = 500_000_000
#: The probabilities of unknown symbols may sum to more than 1 by this much, because of rounding.
SUM_TOLERANCE = 1e-9


class HmmParameters(NamedTuple):
    """The probabilities of a model, or their logarithms.

    Attributes:
        initial: P(first state).
        transitions: P(next state | state), indexed by [state, next state].
        likelihoods: P(symbol | state), indexed by [symbol, state]. It is the transposed emission matrix.
    """

    initial: NDArray
    transitions: NDArray
    likelihoods: NDArray


def build_likelihoods(emissions: NDArray, unseen: Mapping[str, NDArray]) -> NDArray:
    """Return P(symbol | state) with a row for each column of `emissions`, and then for each form in `unseen`."""
    if not unseen:
        return emissions.T.copy()
    form_rows = list(unseen.values())
    if GENERIC_FORM in unseen and all(row.shape == (len(emissions),) for row in form_rows):
        known_probability = 1 - np.sum(form_rows, axis=0)
        if np.min(form_rows) >= 0 and known_probability.min() > -SUM_TOLERANCE:
            return np.ascontiguousarray(np.vstack([emissions.T * known_probability.clip(0), form_rows]))
    raise InputError(
        'unseen must map each form, including "", to one probability for each state, with a sum of at most 1 for each '
        "state.",
        parameter="unseen",
    )


def check_array_size(state_count: int, symbol_count: int) -> None:
    """Raise `InputError` if an array of `state_count` × `symbol_count` floats would exceed the limit."""
    if state_count * symbol_count > MAX_ARRAY_SIZE:
        raise InputError(
            f"{state_count:,} states × {symbol_count:,} symbols exceeds the limit of {MAX_ARRAY_SIZE:,}. "
            "Use fewer states or symbols."
        )
