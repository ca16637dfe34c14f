"""Diagonal similarities, B[i, j] = A[i, j] · exp(x[j] − x[i]), of an irreducible non-negative matrix A.

They preserve the eigenvalues and change their conditioning. The potentials x are kept as logarithms, because in a long
chain with a drift exp(x) exceeds the range of floats.
"""

import math

import numpy as np
from numpy.typing import NDArray

__all__ = ["balance_matrix", "is_reversible"]

#: The accepted relative asymmetry of B. By the Bauer–Fike theorem it also bounds the error of the eigenvalues.
SYMMETRY_TOLERANCE = 1e-9
MAX_NEWTON_STEP_COUNT = 100
#: Balancing ends when no potential changes by more than this, which is negligible for the conditioning.
POTENTIAL_TOLERANCE = 0.01
#: Increases the Hessian's diagonal by this fraction. The Hessian is singular, because x + c gives the same B as x.
HESSIAN_DAMPING = 1e-12


def is_reversible(matrix: NDArray) -> bool:
    """Return whether a diagonal similarity makes `matrix` symmetric, which is Kolmogorov's criterion."""
    potentials = np.full(len(matrix), np.nan)
    potentials[0] = 0.0
    pending_states = [0]
    while pending_states:
        state = pending_states.pop()
        successors = np.flatnonzero(matrix[state])
        reverse_entries = matrix[successors, state]
        if not reverse_entries.all():
            return False
        implied_potentials = potentials[state] + (np.log(reverse_entries) - np.log(matrix[state, successors])) / 2
        is_new = np.isnan(potentials[successors])
        potentials[successors[is_new]] = implied_potentials[is_new]
        pending_states += successors[is_new].tolist()
        if (np.abs(potentials[successors] - implied_potentials) > SYMMETRY_TOLERANCE).any():
            return False
    return True


def balance_matrix(matrix: NDArray) -> NDArray:
    """Return the B with the least sum of entries, in which each row and its column have about equal sums.

    LAPACK balances one row at a time, and stops at once on a drift, whose imbalance is only at the boundaries. This
    minimizes the convex function Σ B[i, j] by Newton's method, whose Hessian is the graph Laplacian of B + Bᵀ.
    """
    sources, targets = np.nonzero(matrix - np.diag(matrix.diagonal()))
    log_entries = np.log(matrix[sources, targets])

    def compute_entries(potentials: NDArray) -> NDArray:
        with np.errstate(over="ignore"):  # the line search rejects an infinite sum
            return np.exp(log_entries + potentials[targets] - potentials[sources])

    potentials = np.zeros(len(matrix))
    for _ in range(MAX_NEWTON_STEP_COUNT):
        entries = compute_entries(potentials)
        off_diagonal = np.zeros_like(matrix)
        off_diagonal[sources, targets] = entries
        step = _compute_newton_step(off_diagonal)
        while np.abs(step).max() > POTENTIAL_TOLERANCE and compute_entries(potentials + step).sum() >= entries.sum():
            step /= 2
        if not np.abs(step).max() > POTENTIAL_TOLERANCE:
            break
        potentials += step
    exponents = np.rint(potentials / math.log(2)).astype(np.int32)  # scaling by powers of 2 has no rounding error
    return np.ldexp(matrix, exponents - exponents[:, None])


def _compute_newton_step(off_diagonal: NDArray) -> NDArray:
    row_sums = off_diagonal.sum(axis=1)
    column_sums = off_diagonal.sum(axis=0)
    degrees = np.maximum(row_sums + column_sums, np.finfo(float).tiny)
    # Each equation is divided by its degree, because the degrees can span hundreds of orders of magnitude.
    hessian = -(off_diagonal + off_diagonal.T) / degrees[:, None]
    np.fill_diagonal(hessian, 1 + HESSIAN_DAMPING)
    return np.linalg.solve(hessian, (row_sums - column_sums) / degrees)
