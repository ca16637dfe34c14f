"""A cache of a finite task's posteriors by data set.

The order of utterances is uninformative, so a data set is a multiset of them, and there are often only a few thousand.
A learner still receives sampled utterances. It computes their posterior only if no earlier learner had the same ones.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from learnscape.agents._base.alignment import allocate_aligned

__all__ = ["BLOCK_SIZE", "PosteriorCache"]

#: The limit on the entries of each table. Beyond 16 MB, reading a posterior from memory is no faster than computing it.
MAX_CELL_COUNT = 1 << 21
#: The number of weights in a block, which fill a cache line. The processor pipelines the sums of separate blocks.
BLOCK_SIZE = 8


class PosteriorCache:
    """The arrays in which a kernel stores posteriors on first use. Its contents never affect a result.

    Args:
        task_count: The number of tasks in the world.
        hypothesis_count: The number of hypotheses of each task.
        utterance_count: The number of possible utterances.
        bottleneck: The number of utterances in a data set.

    Attributes:
        successors: `successors[i, d]` is the index of multiset i with the utterance d added. Index 0 is the empty
            multiset. A complete data set is indexed separately, by its row of `data_sets`.
        data_sets: The sorted utterances of each data set.
        statuses: For each task in turn and each data set, 0 until the kernel has computed the posterior.
        cumulative_probabilities: In the same order, the cumulative distribution of the chosen hypothesis. Each is
            padded with ones and split into rows, or blocks, that fit in a cache line.
        block_maxima: For each distribution, the last entry of each of its blocks. A search then reads only one block.
    """

    def __init__(self, task_count: int, hypothesis_count: int, utterance_count: int, bottleneck: int) -> None:
        self._arguments = task_count, hypothesis_count, utterance_count, bottleneck
        self.successors, self.data_sets = _index_data_sets(utterance_count, bottleneck)
        self.statuses = np.zeros(task_count * len(self.data_sets), np.uint8)
        block_width = min(hypothesis_count, BLOCK_SIZE)
        self.block_maxima = allocate_aligned((len(self.statuses), math.ceil(hypothesis_count / block_width)), float)
        self.cumulative_probabilities = allocate_aligned((self.block_maxima.size, block_width), float)

    @staticmethod
    def is_within_limit(task_count: int, hypothesis_count: int, utterance_count: int, bottleneck: int) -> bool:
        """Return whether a cache with these arguments, and the arrays that index it, are within MAX_CELL_COUNT."""
        data_set_count = math.comb(utterance_count + bottleneck - 1, bottleneck)
        return data_set_count * max(task_count * hypothesis_count, bottleneck**2) <= MAX_CELL_COUNT

    def __reduce__(self) -> tuple:
        """Pickle as an empty cache."""
        return type(self), self._arguments


@lru_cache(maxsize=16)
def _index_data_sets(utterance_count: int, bottleneck: int) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    """Return the `successors` and the `data_sets` of a `PosteriorCache`.

    Among the multisets of its size, the sorted d₀ ≤ d₁ ≤ … has the rank Σᵢ C(dᵢ + i, i + 1).
    """
    utterances = np.arange(utterance_count)
    rank_terms = np.array([[math.comb(d + i, i + 1) for d in range(utterance_count)] for i in range(bottleneck)])
    multisets = np.empty((1, 0), np.int64)
    successor_blocks = []
    first_index = 0
    for size in range(1, bottleneck + 1):
        extended = np.column_stack([multisets.repeat(utterance_count, axis=0), np.tile(utterances, len(multisets))])
        extended.sort(axis=1)
        ranks = rank_terms[np.arange(size), extended].sum(axis=1)
        first_index = first_index + len(multisets) if size < bottleneck else 0
        successor_blocks.append(first_index + ranks.reshape(-1, utterance_count))
        multisets = np.empty((ranks.max() + 1, size), np.int64)
        multisets[ranks] = extended
    return np.concatenate(successor_blocks).astype(np.uint32), multisets
