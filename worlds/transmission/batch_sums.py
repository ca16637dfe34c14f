"""Sums over batches of steps, in constant memory. At BATCH_COUNT batches, pairs merge and the batch length doubles."""

import numpy as np
from numpy.typing import NDArray

from learnscape.agents._base.jit import as_unsigned, jit_no_refcount
from learnscape.worlds.transmission.defaults import BURN_IN_DIVISOR

__all__ = ["BatchAccumulator"]

BATCH_COUNT = 64
# The entries of the array of counters.
_STEP_COUNT = 0
_BATCH_LENGTH = 1


class BatchAccumulator:
    """Accumulates sums [batch, node, column]. With a `node_count` of 1, all nodes are summed together.

    Without an `origin`, the `feature_count` columns count hypotheses. With one, they sum each feature's deviation from
    it, and further columns sum the squared deviations.

    The last steps that were added are pending until the next call, so that a world can still discard them. One kernel
    call then updates both the sums and the counters, which an exception therefore cannot leave inconsistent.
    """

    def __init__(self, node_count: int, feature_count: int, origin: NDArray | None) -> None:
        self.node_count = node_count
        self.origin = origin
        self._feature_count = feature_count
        self._sums = np.zeros((BATCH_COUNT, node_count, feature_count if origin is None else 2 * feature_count))
        self._counters = np.array([0, 1])
        self._pending: tuple[int, NDArray] | None = None  # the step count before them, and the populations

    def create_empty(self) -> "BatchAccumulator":
        """Create an accumulator of the same shape and origin."""
        return BatchAccumulator(self.node_count, self._feature_count, self.origin)

    def add_steps(self, populations: NDArray) -> None:
        """Add the observed `populations` of further steps."""
        self.commit_pending()
        self._pending = self._counters[_STEP_COUNT], populations

    def commit_pending(self) -> None:
        """Add the pending steps to the sums."""
        if self._pending is None:
            return
        step_count, populations = self._pending
        if step_count == self._counters[_STEP_COUNT]:  # otherwise an interrupted call has added them
            if self.origin is None:
                _accumulate_counts(populations, self._counters, self._sums)
            else:
                _accumulate_moments(populations, self.origin, self._counters, self._sums)
        self._pending = None

    def discard_pending(self) -> None:
        """Discard the steps that have been added since `commit_pending`."""
        self._pending = None

    def compute_means(self) -> NDArray:
        """Return the sums over all steps, divided by their number, as an array [node, column]."""
        self.commit_pending()
        return self._sums.sum(axis=0) / self._counters[_STEP_COUNT]

    def get_batches_after_burn_in(self) -> tuple[NDArray, NDArray]:
        """Return the sums of the batches after the burn-in, and the number of steps in each."""
        self.commit_pending()
        step_count, batch_length = self._counters.tolist()
        boundaries = np.append(np.arange(0, step_count, batch_length), step_count)
        first_batch = round(step_count / BURN_IN_DIVISOR / batch_length)
        return self._sums[first_batch : len(boundaries) - 1], np.diff(boundaries)[first_batch:]


@jit_no_refcount
def _start_step(counters: NDArray, sums: NDArray) -> int:
    """Count a step, and return the index of its batch. If all batches are full, merge pairs first."""
    if counters[_STEP_COUNT] == BATCH_COUNT * counters[_BATCH_LENGTH]:
        for batch in range(BATCH_COUNT):
            for node in range(sums.shape[1]):
                for column in range(sums.shape[2]):
                    if 2 * batch < BATCH_COUNT:
                        sums[batch, node, column] = sums[2 * batch, node, column] + sums[2 * batch + 1, node, column]
                    else:
                        sums[batch, node, column] = 0
        counters[_BATCH_LENGTH] *= 2
    counters[_STEP_COUNT] += 1
    return (counters[_STEP_COUNT] - 1) // counters[_BATCH_LENGTH]


@jit_no_refcount
def _accumulate_counts(populations: NDArray, counters: NDArray, sums: NDArray) -> None:
    node_stride = as_unsigned(sums.shape[1] > 1)
    for step in range(len(populations)):
        batch = as_unsigned(_start_step(counters, sums))
        for node_index in range(as_unsigned(populations.shape[1])):
            sums[batch, node_index * node_stride, as_unsigned(populations[step, node_index])] += 1


@jit_no_refcount
def _accumulate_moments(populations: NDArray, origin: NDArray, counters: NDArray, sums: NDArray) -> None:
    node_stride = as_unsigned(sums.shape[1] > 1)
    feature_count = as_unsigned(len(origin))
    for step in range(len(populations)):
        batch = as_unsigned(_start_step(counters, sums))
        for node_index in range(as_unsigned(populations.shape[1])):
            for feature in range(feature_count):
                deviation = populations[step, node_index, feature] - origin[feature]
                sums[batch, node_index * node_stride, feature] += deviation
                sums[batch, node_index * node_stride, feature_count + feature] += deviation * deviation
