"""Stationary distributions by the GTH elimination of Grassmann, Taksar and Heyman (1985).

Eliminating state k gives the censored chain, which is the chain observed only in the other states:

    P′[i, j] = P[i, j] + P[i, k] · P[k, j] / exit[k],   where exit[k] = Σ_{j ≠ k} P[k, j].

There is no subtraction, so every stationary probability has full relative accuracy, however weakly the states are
coupled.

The factors are stored in one matrix, as in an LU decomposition. Below the diagonal, column k holds P[i, k] at the time
when state k was eliminated. Above the diagonal, row k holds P[k, j] / exit[k].
"""

import math
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from learnscape.agents._base.errors import NoExactSolutionError
from learnscape.agents._base.jit import jit_no_refcount
from learnscape.agents._base.progress import iterate_chunks, report_progress

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

__all__ = ["compute_stationary_distribution"]

#: The number of states that are eliminated together.
BLOCK_SIZE = 128
#: Sparse elimination is tried if the share of positive entries is below this.
MAX_SPARSE_DENSITY = 0.5
#: Updating one entry in sparse elimination costs about as much as this many entries of a matrix product.
SPARSE_COST_RATIO = 100
#: A matrix product updates about this many entries in the time of one elementary operation.
PRODUCT_ENTRIES_PER_OPERATION = 20
#: The lower bound of an exit probability that is used as a divisor. Its reciprocal is still finite.
MIN_EXIT_PROBABILITY = 1e-308
#: A smaller inflow may have lost terms to underflow, so it is recomputed in log space.
MIN_LINEAR_INFLOW = 1e-250
#: A finite substitute for log(0), because the difference of two infinities is NaN.
LOG_ZERO = -1e300

_STAGE = "Stationary distribution"


def compute_stationary_distribution(transitions: NDArray) -> NDArray:
    """Return the stationary distribution of the irreducible transition matrix `transitions`.

    Raises:
        NoExactSolutionError: The probabilities that connect some states underflow.
    """
    state_count = len(transitions)
    exit_probabilities = np.zeros(state_count)
    elimination_ranks: NDArray | slice
    if state_count <= BLOCK_SIZE:
        factors = np.array(transitions, dtype=float, order="C")
        elimination_ranks = slice(None)
        _eliminate_block(factors, exit_probabilities)
    else:
        factors, elimination_ranks = _eliminate_blockwise(transitions, exit_probabilities)
    weights = np.empty(state_count)
    if not _back_substitute(factors, exit_probabilities, weights, np.empty(state_count)):
        raise NoExactSolutionError(
            f"Some states are connected only by probabilities below {MIN_EXIT_PROBABILITY}, which are too small to "
            "compute the stationary distribution."
        )
    return weights[elimination_ranks] / weights.sum()


def _eliminate_blockwise(transitions: NDArray, exit_probabilities: NDArray) -> tuple[NDArray, NDArray]:
    """Eliminate all states. Return the factors, and the index of each state in them.

    States of low degree are eliminated first, one at a time. The others are eliminated in blocks, which turns nearly
    all of the work into matrix products.
    """
    state_count = len(transitions)
    factors = np.empty((state_count, state_count))
    order = np.arange(state_count)
    sparse_count = 0
    if (transitions[::BLOCK_SIZE] > 0).mean() < MAX_SPARSE_DENSITY:
        factors[...] = transitions
        sparse_count = _eliminate_sparse_states(factors, exit_probabilities, order)
        transitions = factors
    for start in range(sparse_count, state_count, BLOCK_SIZE):
        report_progress(_STAGE, start, state_count)
        end = min(start + BLOCK_SIZE, state_count)
        earlier = slice(sparse_count, start)
        block = slice(start, end)
        later = slice(end, None)

        # Apply the eliminations of the earlier blocks to this block's columns and rows.
        columns = factors[start:, earlier] @ factors[earlier, block]
        rows = factors[block, earlier] @ factors[earlier, later]
        columns += transitions[start:, block]
        rows += transitions[block, later]

        diagonal_block = columns[: end - start]
        exit_probabilities[block] = rows.sum(axis=1)
        _eliminate_block(diagonal_block, exit_probabilities[block])
        factors[block, block] = diagonal_block
        if end < state_count:
            factors[block, later], factors[later, block] = _solve_off_diagonal_blocks(
                diagonal_block, exit_probabilities[block], rows, columns[end - start :]
            )
    report_progress(_STAGE, state_count, state_count)
    return factors, order.argsort()


def _eliminate_sparse_states(factors: NDArray, exit_probabilities: NDArray, order: NDArray) -> int:
    """Eliminate the state of least in-degree × out-degree, while that is cheap. Return the number eliminated."""
    state_count = len(factors)
    workspace = np.zeros((3, state_count), np.int64)
    # The sparse updates of one state cost at most as much as state_count² entries of a matrix product.
    for ranks in iterate_chunks(_STAGE, state_count, state_count**2 / PRODUCT_ENTRIES_PER_OPERATION):
        eliminated_count = _eliminate_sparse_range(
            factors, exit_probabilities, order, workspace, ranks.start, ranks.stop
        )
        if eliminated_count < ranks.stop:
            break
    return eliminated_count


@jit_no_refcount
def _eliminate_sparse_range(
    factors: NDArray, exit_probabilities: NDArray, order: NDArray, workspace: NDArray, start: int, stop: int
) -> int:
    """Eliminate pivots `start` to `stop` − 1, and return the number eliminated so far. `workspace` persists.

    Pivot k is first swapped to index k, in `factors` and in `order`.
    """
    state_count = len(factors)
    in_degrees = workspace[0]
    out_degrees = workspace[1]
    successors = workspace[2]
    if start == 0:
        for i in range(state_count):
            for j in range(state_count):
                in_degrees[j] += factors[i, j] > 0
            for j in range(state_count):
                out_degrees[i] += factors[i, j] > 0
    for k in range(start, stop):
        pivot = k
        for i in range(k, state_count):
            if in_degrees[i] * out_degrees[i] < in_degrees[pivot] * out_degrees[pivot]:
                pivot = i
        remaining_count = state_count - k
        if in_degrees[pivot] * out_degrees[pivot] * SPARSE_COST_RATIO > remaining_count * remaining_count:
            return k

        order[k], order[pivot] = order[pivot], order[k]
        in_degrees[pivot] = in_degrees[k]
        out_degrees[pivot] = out_degrees[k]
        for j in range(state_count):
            factors[k, j], factors[pivot, j] = factors[pivot, j], factors[k, j]
        for i in range(state_count):
            factors[i, k], factors[i, pivot] = factors[i, pivot], factors[i, k]

        successor_count = 0
        exit_probabilities[k] = 0.0
        for j in range(k + 1, state_count):
            if factors[k, j] > 0:
                successors[successor_count] = j
                successor_count += 1
                exit_probabilities[k] += factors[k, j]
                in_degrees[j] -= 1
        for j in successors[:successor_count]:
            factors[k, j] /= max(exit_probabilities[k], MIN_EXIT_PROBABILITY)
        for i in range(k + 1, state_count):
            if factors[i, k] > 0:
                out_degrees[i] -= 1
                for j in successors[:successor_count]:
                    out_degrees[i] += factors[i, j] == 0
                    in_degrees[j] += factors[i, j] == 0
                    factors[i, j] += factors[i, k] * factors[k, j]
    return stop


@jit_no_refcount
def _eliminate_block(block: NDArray, exit_probabilities: NDArray) -> None:
    """Factor a diagonal block in place. On entry, `exit_probabilities` are those of moving to a later block."""
    for k in range(len(block)):
        pivot_row = block[k, k + 1 :]
        block_exit_probability = exit_probabilities[k]
        for j in range(len(pivot_row)):
            exit_probabilities[k] += pivot_row[j]
        scale = 1 / max(exit_probabilities[k], MIN_EXIT_PROBABILITY)
        for j in range(len(pivot_row)):
            pivot_row[j] *= scale
        for i in range(k + 1, len(block)):
            entry_probability = block[i, k]
            row = block[i, k + 1 :]
            exit_probabilities[i] += entry_probability * (block_exit_probability * scale)
            for j in range(len(pivot_row)):
                row[j] += entry_probability * pivot_row[j]


def _solve_off_diagonal_blocks(
    diagonal_block: NDArray, exit_probabilities: NDArray, rows: NDArray, columns: NDArray
) -> tuple[NDArray, NDArray]:
    """Apply the eliminations in `diagonal_block` to its `rows` and `columns` in the later blocks."""
    solve_triangular, blas_controller = _load_triangular_solver()
    coefficients = -diagonal_block  # the solver subtracts these entries, which adds the probabilities
    np.fill_diagonal(coefficients, np.maximum(exit_probabilities, MIN_EXIT_PROBABILITY))
    # Idle threads of scipy's BLAS would busy-wait on the cores that numpy's matrix products need.
    with blas_controller.limit(limits=1):
        return (
            solve_triangular(1.0, coefficients.T, rows.T, side=1, overwrite_b=1).T,
            solve_triangular(1.0, coefficients.T, columns.T, lower=1, diag=1, overwrite_b=1).T,
        )


@cache
def _load_triangular_solver() -> tuple[Callable[..., NDArray], "ThreadpoolController"]:
    from scipy.linalg.blas import dtrsm
    from threadpoolctl import ThreadpoolController

    return dtrsm, ThreadpoolController().select(user_api="blas")


@jit_no_refcount
def _back_substitute(factors: NDArray, exit_probabilities: NDArray, weights: NDArray, log_weights: NDArray) -> bool:
    """Solve π[k] · exit[k] = Σ_{i > k} π[i] · P[i, k] from the last state to the first. Return False on underflow.

    `weights` receives π, scaled so that its maximum is 1. The range of π can exceed that of floats, so `log_weights`
    holds its unscaled logarithm.
    """
    state_count = len(log_weights)
    weights[state_count - 1] = 1.0
    log_weights[state_count - 1] = 0.0
    max_log_weight = 0.0
    for k in range(state_count - 2, -1, -1):
        # The right-hand side is inflow · exp(log_scale).
        inflow = 0.0
        log_scale = max_log_weight
        for i in range(k + 1, state_count):
            inflow += weights[i] * factors[i, k]
        if inflow < MIN_LINEAR_INFLOW:
            inflow = 0.0
            log_scale = LOG_ZERO
            for i in range(k + 1, state_count):
                if factors[i, k] > 0:
                    log_flow = log_weights[i] + math.log(factors[i, k])
                    new_log_scale = max(log_scale, log_flow)
                    inflow = inflow * math.exp(log_scale - new_log_scale) + math.exp(log_flow - new_log_scale)
                    log_scale = new_log_scale
        if inflow == 0 and exit_probabilities[k] < MIN_EXIT_PROBABILITY:
            return False
        log_weights[k] = log_scale + math.log(inflow) - math.log(max(exit_probabilities[k], MIN_EXIT_PROBABILITY))
        if log_weights[k] > max_log_weight:
            rescaling_factor = math.exp(max_log_weight - log_weights[k])
            max_log_weight = log_weights[k]
            for i in range(k + 1, state_count):
                weights[i] *= rescaling_factor
        weights[k] = math.exp(log_weights[k] - max_log_weight)
    return True
