"""Convergence of a chain to its stationary distribution: matrix powers and the mixing time."""

import itertools
import math
from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from learnscape.agents._base.progress import iterate_chunks, report_progress
from learnscape.analysis.markov.sparse_form import SparseForm

__all__ = ["compute_mixing_time", "propagate_distribution"]

#: The search for the mixing time stores this many powers, which determine its first six decimal digits.
MAX_STORED_POWER_COUNT = 23
#: A longer mixing time is reported as infinite.
MAX_MIXING_TIME = 1e300
#: The relative rounding error by which a distance may exceed the tolerance.
DISTANCE_ROUNDING_ERROR = 1e-12
#: A matrix product cannot be interrupted, so a large one is computed in square tiles of at most this size. A tile takes
#: under a second for 10,000 states, and is large enough for the full speed of BLAS.
MAX_TILE_SIZE = 1024
#: The number of starts whose distributions are propagated together, which then stay in the processor's cache.
START_BATCH_SIZE = 16

_MIXING_STAGE = "Mixing time"


def propagate_distribution(distribution: NDArray, transitions: NDArray, step_count: int) -> NDArray:
    """Return `distribution` times `transitions` to the power of `step_count`."""
    power = transitions
    while step_count > len(power):  # with fewer steps, vector products cost less than another matrix product
        step_count, remainder = divmod(step_count, 2)
        if remainder:
            distribution = distribution @ power
        power = _square_transitions(power)
    for steps in iterate_chunks("Distribution", step_count, power.size):
        for _ in range(steps.start, steps.stop):
            distribution = distribution @ power
    return distribution


def compute_mixing_time(transitions: NDArray, stationary: NDArray, tolerance: float) -> float:
    """Return the least t for which every row of Pᵗ is within `tolerance` of `stationary`, in total variation.

    P is `transitions`, which must be aperiodic and have one closed class.
    """

    def is_mixed(distributions: NDArray) -> bool:
        deviations = distributions - stationary
        distance = np.abs(deviations, out=deviations).sum(axis=1).max() / 2
        return distance <= tolerance * (1 + DISTANCE_ROUNDING_ERROR)

    if sparse_form := SparseForm.from_matrix(transitions):
        mixing_time = _search_by_sparse_steps(sparse_form, is_mixed)
        if mixing_time is not None:
            return mixing_time
    return _search_by_squaring(transitions, is_mixed)


def _search_by_sparse_steps(transitions: SparseForm, is_mixed: Callable[[NDArray], bool]) -> int | None:
    """Propagate every start one step at a time. Return the mixing time, or None if squaring would find it sooner.

    A start's distance from the stationary distribution never increases, so no batch is tested before the step at which
    the earlier batches had mixed.
    """
    state_count = transitions.state_count
    # These steps have as many operations as one dense product, and take as long as the ten or so of a search.
    max_step_count = state_count**2 // transitions.entry_count
    mixing_time = 0
    for first_state in range(0, state_count, START_BATCH_SIZE):
        report_progress(_MIXING_STAGE, first_state, state_count)
        columns = np.eye(state_count, min(START_BATCH_SIZE, state_count - first_state), -first_state)
        for _ in range(mixing_time):
            columns = transitions.multiply_transpose(columns)
        while not is_mixed(columns.T):
            if mixing_time == max_step_count:
                return None
            columns = transitions.multiply_transpose(columns)
            mixing_time += 1
    report_progress(_MIXING_STAGE, state_count, state_count)
    return mixing_time


def _search_by_squaring(transitions: NDArray, is_mixed: Callable[[NDArray], bool]) -> float:
    """Bound the mixing time by repeated squaring, and then find it by a binary search over the stored powers."""
    unmixed_step_count = 0
    unmixed_power = np.eye(len(transitions))
    if is_mixed(unmixed_power):
        return 0

    exponent = 1
    power = transitions
    stored_powers = deque([(exponent, power)], maxlen=MAX_STORED_POWER_COUNT)
    while not is_mixed(power):
        if exponent > MAX_MIXING_TIME:
            report_progress(_MIXING_STAGE, 1, 1)
            return math.inf
        report_progress(_MIXING_STAGE, 0, None)
        exponent *= 2
        power = _square_transitions(power)
        stored_powers.append((exponent, power))

    searched_powers = list(stored_powers)[-2::-1]
    for completed_count, (exponent, power) in enumerate(searched_powers):
        report_progress(_MIXING_STAGE, completed_count, len(searched_powers))
        candidate_power = _multiply_matrices(unmixed_power, power) if unmixed_step_count else power
        if not is_mixed(candidate_power):
            unmixed_step_count += exponent
            unmixed_power = candidate_power
    report_progress(_MIXING_STAGE, 1, 1)
    return unmixed_step_count + 1


def _square_transitions(transitions: NDArray) -> NDArray:
    """Return the two-step matrix, with its rows normalized so that rounding errors do not accumulate."""
    square = _multiply_matrices(transitions, transitions)
    square /= square.sum(axis=1, keepdims=True)
    return square


def _multiply_matrices(left: NDArray, right: NDArray) -> NDArray:
    """Return the product of two square matrices, computed one tile at a time."""
    size = len(left)
    if size <= MAX_TILE_SIZE:
        return left @ right
    tile_size = math.ceil(size / math.ceil(size / MAX_TILE_SIZE))
    ranges = [slice(start, start + tile_size) for start in range(0, size, tile_size)]
    product = np.empty((size, size))
    for completed_count, (rows, columns) in enumerate(itertools.product(ranges, ranges), start=1):
        np.matmul(left[rows], right[:, columns], out=product[rows, columns])
        report_progress("Matrix product", completed_count, len(ranges) ** 2)
    return product
