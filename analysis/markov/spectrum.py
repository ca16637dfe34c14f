"""The modulus of a chain's second eigenvalue, with a check of its accuracy.

A transition matrix can be far from normal. An eigensolver's rounding errors of 1e-16 then move the eigenvalues by as
much as 1e-16^(1/n), for n states. The matrix is therefore first reduced by transformations that preserve eigenvalues:

- A reducible matrix is block triangular, and has the eigenvalues of its communicating classes.
- A reversible class is similar to a symmetric matrix, whose eigenvalues are perfectly conditioned.
- Subtracting its minimum from each column changes only the largest eigenvalue (Brauer, 1952).
- Merging states with equal rows removes only eigenvalues that are zero.

A block that remains is solved with and without a perturbation that exceeds the solver's rounding errors. If the results
differ, it is balanced by a diagonal similarity, which removes the effect of a drift, and is tested again.

Those solvers take cubic time, so a large sparse block goes to them only if Arnoldi iteration gives no accurate result.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from learnscape.agents._base.errors import NoExactSolutionError
from learnscape.agents._base.progress import report_progress
from learnscape.analysis.markov.arnoldi import estimate_dominant_modulus
from learnscape.analysis.markov.balancing import balance_matrix, is_reversible
from learnscape.analysis.markov.communicating_classes import find_communicating_classes
from learnscape.analysis.markov.sparse_form import SparseForm

__all__ = ["EIGENVALUE_TOLERANCE", "compute_second_eigenvalue"]

#: The largest accepted absolute error.
EIGENVALUE_TOLERANCE = 1e-6
#: The standard deviation of each entry of the perturbation, relative to the matrix's largest row sum. It is about a
#: hundred times the unit roundoff.
PERTURBATION_SCALE = 1e-14
#: Entries that agree to this relative difference are equal, because normalizing the rows causes as much.
EQUALITY_TOLERANCE = 2e-15
#: LAPACK cannot be interrupted, and takes more than about a second on a larger matrix. That is solved in a subprocess.
MAX_IN_PROCESS_STATE_COUNT = 1000
MAX_IN_PROCESS_SYMMETRIC_STATE_COUNT = 2000
#: Well below `EIGENVALUE_TOLERANCE`, because the error bound of Arnoldi iteration is only of first order.
MAX_ARNOLDI_ERROR = 1e-8

_STAGE = "Second eigenvalue"


class _Block(NamedTuple):
    """An irreducible non-negative matrix. If it `is_closed`, its rows have one sum, an eigenvalue that is ignored."""

    matrix: NDArray
    is_closed: bool


class _Estimate(NamedTuple):
    """A block's largest `modulus` that is not ignored, and the size of its `error`."""

    modulus: float
    error: float


def compute_second_eigenvalue(transitions: NDArray) -> float:
    """Return the second largest modulus of an eigenvalue of `transitions`, to within `EIGENVALUE_TOLERANCE`.

    Raises:
        NoExactSolutionError: The eigenvalue is too ill-conditioned for that accuracy.
    """
    report_progress(_STAGE, 0, None)
    estimates = []
    pending_blocks = _split_into_blocks(transitions)
    while pending_blocks:
        block = pending_blocks.pop()
        if estimate := _solve_sparse_block(block):
            estimates.append(estimate)
        elif is_reversible(block.matrix):
            estimates.append(_solve_reversible_block(block))
        elif reduced_blocks := _reduce_block(block):
            pending_blocks += reduced_blocks
        else:
            estimates.append(_solve_general_block(block))
    report_progress(_STAGE, 1, 1)

    # An inaccurate estimate is harmless if another block certainly has a larger eigenvalue.
    modulus = max((estimate.modulus for estimate in estimates if estimate.error <= EIGENVALUE_TOLERANCE), default=0.0)
    if any(estimate.modulus + estimate.error > modulus + EIGENVALUE_TOLERANCE for estimate in estimates):
        raise NoExactSolutionError(
            "The second eigenvalue is too ill-conditioned to compute: rounding errors can change it by more than "
            f"{EIGENVALUE_TOLERANCE:f}. The mixing time does not depend on it."
        )
    return min(modulus, 1.0)


def _split_into_blocks(matrix: NDArray) -> list[_Block]:
    """Return the classes of a matrix whose rows have one sum. That eigenvalue is ignored in the first closed class."""
    structure = find_communicating_classes(matrix > 0)
    if len(structure.classes) == 1:
        return [_Block(matrix, is_closed=True)]
    first_closed_state = structure.closed_classes[0][0]
    return [_Block(matrix[np.ix_(states, states)], states[0] == first_closed_state) for states in structure.classes]


def _reduce_block(block: _Block) -> list[_Block]:
    """Return smaller or sparser blocks with the relevant eigenvalues of `block`, or [] if none are found."""
    if block.is_closed and (column_minima := block.matrix.min(axis=0)).any():
        remainder = block.matrix - column_minima
        remainder[remainder <= EQUALITY_TOLERANCE * column_minima] = 0
        return _split_into_blocks(remainder)
    merged = _merge_equal_rows(block.matrix)
    return [_Block(merged, block.is_closed)] if len(merged) < len(block.matrix) else []


def _merge_equal_rows(matrix: NDArray) -> NDArray:
    """Return the matrix of the chain in which states with equal rows are one state."""
    first_states: dict[bytes, int] = {}
    representatives = []
    for state, row in enumerate(matrix):
        candidate = first_states.setdefault(row.astype(np.float32).tobytes(), state)
        is_equal = candidate == state or np.allclose(row, matrix[candidate], rtol=EQUALITY_TOLERANCE, atol=0)
        representatives.append(candidate if is_equal else state)
    kept_states = np.unique(representatives)
    if len(kept_states) == len(matrix):
        return matrix
    rows = matrix[kept_states]
    for state, representative in enumerate(representatives):
        if state != representative:
            rows[:, representative] += rows[:, state]
    return rows[:, kept_states]


def _solve_sparse_block(block: _Block) -> _Estimate | None:
    """Return the estimate of Arnoldi iteration, or None if `block` has no sparse form or the estimate is inaccurate."""
    sparse_form = SparseForm.from_matrix(block.matrix)
    if sparse_form is None:
        return None
    estimate = _Estimate(*estimate_dominant_modulus(sparse_form, block.is_closed))
    return estimate if estimate.error <= MAX_ARNOLDI_ERROR else None


def _solve_reversible_block(block: _Block) -> _Estimate:
    symmetric = np.sqrt(block.matrix * block.matrix.T)
    (spectrum,) = _apply_interruptibly(np.linalg.eigvalsh, [symmetric], MAX_IN_PROCESS_SYMMETRIC_STATE_COUNT)
    return _Estimate(_select_modulus(spectrum, block.is_closed), error=0.0)


def _solve_general_block(block: _Block) -> _Estimate:
    estimate = _solve_with_perturbation(block.matrix, block.is_closed)
    if estimate.error <= EIGENVALUE_TOLERANCE:
        return estimate
    (balanced,) = _apply_interruptibly(balance_matrix, [block.matrix], MAX_IN_PROCESS_STATE_COUNT)
    return min(estimate, _solve_with_perturbation(balanced, block.is_closed), key=lambda estimate: estimate.error)


def _solve_with_perturbation(matrix: NDArray, is_closed: bool) -> _Estimate:
    """Estimate the modulus, and its error from the effect of a fixed pseudorandom perturbation."""
    perturbed = np.random.default_rng(0).normal(matrix, PERTURBATION_SCALE * matrix.sum(axis=1).max())
    spectra = _apply_interruptibly(np.linalg.eigvals, [matrix, perturbed], MAX_IN_PROCESS_STATE_COUNT)
    modulus, perturbed_modulus = (_select_modulus(spectrum, is_closed) for spectrum in spectra)
    return _Estimate(modulus, abs(perturbed_modulus - modulus))


def _select_modulus(spectrum: NDArray, is_closed: bool) -> float:
    moduli = np.sort(np.abs(spectrum))
    return float((moduli[:-1] if is_closed else moduli).max(initial=0))


def _apply_interruptibly(
    function: Callable[[NDArray], NDArray], matrices: list[NDArray], max_in_process_size: int
) -> list[NDArray]:
    """Apply `function` to each of `matrices`. Large ones go to subprocesses, which joblib terminates at Ctrl-C."""
    if len(matrices[0]) <= max_in_process_size:
        return [function(matrix) for matrix in matrices]
    from joblib import Parallel, cpu_count, delayed, parallel_config

    # With one job, joblib would use this process.
    with parallel_config("loky", n_jobs=2, inner_max_num_threads=max(cpu_count() // len(matrices), 1)):
        return Parallel(max_nbytes=None)(delayed(function)(matrix) for matrix in matrices)
