import itertools

import numpy as np
import pytest

from learnscape.analysis.contexts.search.boundaries.segmentation import segment_sequence
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS


@pytest.mark.parametrize("seed", range(5))
def test_segmentation_equals_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.random(24))
    y = rng.normal(size=24).cumsum()

    def compute_length(breaks, degrees):
        segments = zip(np.split(x, breaks), np.split(y, breaks), degrees, strict=True)
        squares = sum(np.polyfit(*segment, full=True)[1][0] for segment in segments)
        return 12 * np.log(squares / 24 + 0.01) + 1.5 * (2 * len(degrees) + sum(degrees) - 1)

    length, breaks = min(
        (compute_length(breaks, degrees), list(breaks))
        for break_count in range(3)
        for breaks in itertools.combinations(range(24), break_count)
        if np.diff([0, *breaks, 24]).min() >= THRESHOLDS.min_context_rows
        for degrees in itertools.product((0, 1), repeat=break_count + 1)
    )
    result = segment_sequence(x, y, max_segments=3, parameter_length=1.5, min_variance=0.01)
    assert result == (breaks, pytest.approx(length))
