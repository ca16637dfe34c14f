"""Simulation of a Markov chain with alias tables, in constant time for each step."""

import numpy as np
from numpy.typing import NDArray

from learnscape.agents._base.jit import as_unsigned, jit_inline, jit_no_refcount
from learnscape.agents._base.probabilities import build_alias_tables
from learnscape.agents._base.progress import iterate_chunks

__all__ = ["build_simulation_tables", "sample_next_state", "simulate_path"]

#: Thresholds are fixed-point integers, in which this value represents 1.
FIXED_POINT_SCALE = 2.0**53
#: Shifting a difference of fixed-point values by this many bits gives −1 if it is negative, and otherwise 0.
#: The compiler would turn a comparison, or a shift by 63, into an unpredictable branch.
SIGN_MASK_SHIFT = 60
#: The cost of a step in elementary operations, with a cache miss.
STEP_COST = 50


def build_simulation_tables(transitions: NDArray) -> tuple[NDArray, NDArray]:
    """Return the fixed-point thresholds and the aliases for the rows of `transitions`, indexed by [column, state].

    The tables are transposed because a step's column depends only on its random number, so it is available long
    before the state, which depends on the previous step.
    """
    thresholds, aliases = build_alias_tables(transitions)
    return (thresholds.T * FIXED_POINT_SCALE).astype(np.int64, order="C"), aliases.T.copy()


@jit_inline
def sample_next_state(thresholds: NDArray, aliases: NDArray, state: np.uint64, uniform_draw: float) -> np.uint64:
    """Return the successor of `state` that `uniform_draw`, a number in [0, 1), selects."""
    scaled_draw = uniform_draw * len(thresholds)
    column = np.int64(scaled_draw)
    alias = np.int64(aliases[as_unsigned(column), state])
    fraction = np.int64((scaled_draw - column) * FIXED_POINT_SCALE)
    # A branch-free form of: column if fraction < threshold else alias.
    column_mask = (fraction - thresholds[as_unsigned(column), state]) >> SIGN_MASK_SHIFT
    return as_unsigned(alias + ((column - alias) & column_mask))


def simulate_path(thresholds: NDArray, aliases: NDArray, rng: np.random.Generator, path: NDArray) -> None:
    """Fill `path` with state indices, starting from the state in `path[0]`."""
    for steps in iterate_chunks("Simulation", len(path) - 1, STEP_COST):
        _extend_path(thresholds, aliases, rng, path[steps.start : steps.stop + 1])


@jit_no_refcount
def _extend_path(thresholds: NDArray, aliases: NDArray, rng: np.random.Generator, path: NDArray) -> None:
    state = as_unsigned(path[0])
    for step in range(1, len(path)):
        state = sample_next_state(thresholds, aliases, state, rng.random())
        path[step] = state
