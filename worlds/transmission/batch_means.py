"""The method of batch means: the standard error of an average over autocorrelated steps."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

__all__ = ["BatchMeans"]

#: Batches are combined into this many groups, over which the t interval is computed.
GROUP_COUNT = 10
MIN_DEGREES_OF_FREEDOM = 1.5
#: A lower bound for denominators that may be zero.
TINY = 1e-300


class BatchMeans:
    """The mean and the standard error of each column of `batches`, whose rows average `lengths` steps.

    Attributes:
        mean: The weighted mean of the batches.
        standard_error: The larger of the estimates from groups of batches and from an AR(1) model.
        t_quantile: The 97.5% quantile of Student's t, for the effective number of batches.
        group_means: The mean of each group of batches.
    """

    def __init__(self, batches: NDArray, lengths: NDArray) -> None:
        batch_count = len(batches)
        column_shape = (-1, *[1] * (batches.ndim - 1))  # broadcasts one value for each row
        weights = lengths / lengths.sum()
        self.mean = batches[0] + np.tensordot(weights, batches - batches[0], 1)  # exact for a constant column
        deviations = (batches - self.mean) * weights.reshape(column_shape)
        self._sum_of_squares = (deviations**2).sum(axis=0)
        self._lagged_products = (deviations[1:] * deviations[:-1]).sum(axis=0)

        group_starts = np.unique(np.arange(GROUP_COUNT) * batch_count // GROUP_COUNT)
        group_count = len(group_starts)
        group_sizes = np.diff([*group_starts, batch_count]).reshape(column_shape)
        self.group_means = np.add.reduceat(batches, group_starts) / group_sizes
        group_squares = (np.add.reduceat(deviations, group_starts) ** 2).sum(axis=0)
        group_variance = group_squares * group_count / max(group_count - 1, 1)

        # An AR(1) model covers correlation that lasts longer than a group. (1 + 3ρ) / n corrects the bias of ρ.
        rho = self._lagged_products / np.maximum(self._sum_of_squares, TINY)
        rho = np.clip(rho + (1 + 3 * rho) / batch_count, 0, (batch_count - 1) / (batch_count + 1))
        autoregressive_variance = self._sum_of_squares * (1 + rho) / (1 - rho)
        self.standard_error = np.sqrt(np.maximum(group_variance, autoregressive_variance))
        effective_count = batch_count * (1 - rho) / (1 + rho)
        self.t_quantile = stdtrit(np.clip(effective_count - 1, MIN_DEGREES_OF_FREEDOM, GROUP_COUNT - 1), 0.975)

    @property
    def margin(self) -> NDArray:
        """The half-width of the 95% interval of `mean`."""
        return self.t_quantile * self.standard_error

    def compute_autocorrelation(self, scale: NDArray | float = 1.0) -> float:
        """Return the lag-one correlation of the batches, pooled over columns that have the variances `scale`."""
        return float((self._lagged_products / scale).sum() / max((self._sum_of_squares / scale).sum(), TINY))
