"""A matrix as the sum of a sparse one and a constant in each row, which is what smoothing makes of sparse counts."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

__all__ = ["SparseForm"]

#: With a larger fraction of entries above their row's minimum, dense algorithms are about as fast.
MAX_DENSITY = 0.05
#: Dense algorithms take a fraction of a second on a smaller matrix.
MIN_STATE_COUNT = 500


class SparseForm:
    """The matrix A[i, j] = `remainder`[i, j] + `row_minima`[i].

    Attributes:
        state_count: The number of rows.
        entry_count: The number of stored entries, to which the cost of a product with a vector is proportional.
    """

    def __init__(self, remainder: sparse.csr_array, row_minima: NDArray) -> None:
        self._remainder = remainder
        self._transposed_remainder = remainder.T.tocsr()
        self._row_minima = row_minima
        self.state_count = len(row_minima)
        self.entry_count: int = remainder.nnz + len(row_minima)

    @classmethod
    def from_matrix(cls, matrix: NDArray) -> Self | None:
        """Return the sparse form of the square `matrix`, or None if it is too small or too dense to gain from one."""
        if len(matrix) < MIN_STATE_COUNT:
            return None
        row_minima = matrix.min(axis=1)
        is_stored = matrix > row_minima[:, None]
        if np.count_nonzero(is_stored) > MAX_DENSITY * matrix.size:
            return None
        rows, columns = np.divmod(np.flatnonzero(is_stored), len(matrix))
        return cls(
            sparse.csr_array((matrix[rows, columns] - row_minima[rows], (rows, columns)), matrix.shape), row_minima
        )

    def multiply_vector(self, vector: NDArray) -> NDArray:
        """Return A · `vector`."""
        return self._remainder @ vector + self._row_minima * vector.sum()

    def multiply_transpose(self, columns: NDArray) -> NDArray:
        """Return Aᵀ · `columns`, which is a vector or a matrix."""
        product = self._transposed_remainder @ columns
        product += self._row_minima @ columns
        return product
