"""The dominant eigenvalue of a large non-negative matrix by Arnoldi iteration, which needs only products with vectors.

The eigenvalues of a chain often crowd near a circle, where Arnoldi iteration is slow and can miss the outermost. It is
therefore run on a power of the matrix, which separates their moduli, and twice: for the right eigenvector x and the
left one y. The error is then bounded, to first order, by the residual divided by |yᵀx| (Wilkinson, 1965).
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.linalg import ArpackError, LinearOperator, eigs

from learnscape.analysis.markov.sparse_form import SparseForm

__all__ = ["estimate_dominant_modulus"]

#: A prime, so that the eigenvalues λ and −λ of a periodic class, and other short periods, stay distinct.
MATRIX_EXPONENT = 13
#: Two conjugate pairs, so that the two runs have the dominant eigenvalue in common even if another is close.
EIGENVALUE_COUNT = 4
BASIS_SIZE = 30
MAX_RESTART_COUNT = 50
RESIDUAL_TOLERANCE = 1e-11


def estimate_dominant_modulus(matrix: SparseForm, is_closed: bool) -> tuple[float, float]:
    """Return the largest modulus of an eigenvalue of `matrix`, and its error, which is infinite if there is no result.

    If the matrix `is_closed`, its rows have one sum, and that eigenvalue is ignored.
    """

    def deflate_vector(vector: NDArray) -> NDArray:
        """Remove the constant eigenvector of a closed matrix, whose eigenvalue then becomes 0."""
        return vector - vector.mean() if is_closed else vector

    def multiply_right(vector: NDArray) -> NDArray:
        return deflate_vector(matrix.multiply_vector(vector))

    def multiply_left(vector: NDArray) -> NDArray:
        return matrix.multiply_transpose(deflate_vector(vector))

    rng = np.random.default_rng(0)
    try:
        right_vectors = _find_dominant_eigenvectors(multiply_right, rng.normal(size=matrix.state_count))
        left_vectors = _find_dominant_eigenvectors(multiply_left, rng.normal(size=matrix.state_count))
    except ArpackError:
        return 0.0, math.inf
    modulus, right_residual = _compute_modulus_and_residual(multiply_right, right_vectors[0])
    left_modulus, left_residual = _compute_modulus_and_residual(multiply_left, left_vectors[0])
    overlap = float(np.abs(left_vectors @ right_vectors[0]).max())
    residual = max(right_residual, left_residual, math.ulp(1.0))
    return modulus, max(residual / overlap if overlap else math.inf, abs(left_modulus - modulus))


def _find_dominant_eigenvectors(multiply_vector: Callable[[NDArray], NDArray], initial_vector: NDArray) -> NDArray:
    """Return unit eigenvectors of a linear map as rows, by decreasing modulus of their eigenvalues."""

    def apply_power(vector: NDArray) -> NDArray:
        for _ in range(MATRIX_EXPONENT):
            vector = multiply_vector(vector)
        return vector

    operator = LinearOperator((len(initial_vector),) * 2, apply_power, dtype=float)
    eigenvalues, eigenvectors = eigs(
        operator, EIGENVALUE_COUNT, v0=initial_vector, ncv=BASIS_SIZE, maxiter=MAX_RESTART_COUNT, tol=RESIDUAL_TOLERANCE
    )
    return (eigenvectors / np.linalg.norm(eigenvectors, axis=0)).T[np.argsort(-np.abs(eigenvalues))]


def _compute_modulus_and_residual(
    multiply_vector: Callable[[NDArray], NDArray], vector: NDArray
) -> tuple[float, float]:
    """Return |λ| and ‖Ax − λx‖ for the unit `vector` x, where λ is its Rayleigh quotient."""
    product = multiply_vector(vector)
    eigenvalue = np.vdot(vector, product)
    return float(abs(eigenvalue)), float(np.linalg.norm(product - eigenvalue * vector))
