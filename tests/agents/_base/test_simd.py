import numba
import numpy as np
import pytest

from learnscape.agents._base.simd import LANE_COUNT, create_zero_vector, load_vector, multiply_add, sum_lanes


@numba.njit
def sum_squared_deviations(values, center):
    total = create_zero_vector()
    for start in range(0, len(values), LANE_COUNT):
        deviations = load_vector(values, start, center)
        total = multiply_add(deviations, deviations, total)
    return sum_lanes(total)


@pytest.mark.parametrize("length", range(2 * LANE_COUNT + 2))
def test_vector_sum_includes_every_entry_and_nothing_beyond(length):
    values = np.r_[np.arange(length), np.full(LANE_COUNT, np.nan)][:length]
    assert sum_squared_deviations(values, 0.5) == ((values - 0.5) ** 2).sum()
