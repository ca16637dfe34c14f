import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import pdist, squareform

from learnscape.analysis.signals import mantel
from learnscape.analysis.signals.mantel import run_mantel_test


def sample_matrices(size, rng):
    """Hamming distances, which have many ties, and Euclidean ones."""
    return squareform(pdist(rng.integers(2, size=(size, 4)), "hamming")), squareform(pdist(rng.random((size, 2))))


@pytest.mark.parametrize("size", [3, 4, 7])
def test_statistics_match_the_enumeration_of_all_permutations(size):
    rng = np.random.default_rng(size)
    first, second = sample_matrices(size, rng)
    permuted = [squareform(first[np.ix_(order, order)]) for order in itertools.permutations(range(size))]
    correlations = stats.pearsonr(permuted, squareform(second)[None], axis=1).statistic
    expected_p = np.mean(correlations >= correlations[0] - 1e-9)

    result = run_mantel_test(first, second, 40_000, rng)
    assert result.r == pytest.approx(correlations[0])
    assert result.z == pytest.approx(correlations[0] / correlations.std())
    assert result.p == pytest.approx(expected_p, abs=4 * np.sqrt(expected_p * (1 - expected_p) / 40_000))


def test_p_values_are_uniform_under_the_null_hypothesis():
    rng = np.random.default_rng(1)
    p_values = np.array([run_mantel_test(*sample_matrices(12, rng), 99, rng).p for _ in range(2000)])
    for level in (0.01, 0.05, 0.5):
        assert np.mean(p_values <= level) == pytest.approx(level, abs=4 * np.sqrt(level * (1 - level) / 2000))


def test_p_value_does_not_depend_on_the_block_size(monkeypatch):
    matrices = sample_matrices(30, np.random.default_rng(1))
    expected = run_mantel_test(*matrices, 1000, np.random.default_rng(2))
    monkeypatch.setattr(mantel, "BLOCK_VALUE_COUNT", 7 * 30 * 32)
    assert run_mantel_test(*matrices, 1000, np.random.default_rng(2)) == expected


def test_identical_matrices_have_the_smallest_p_value():
    _, distances = sample_matrices(20, np.random.default_rng(1))
    result = run_mantel_test(distances, distances, 1000, np.random.default_rng(1))
    assert (result.r, result.p) == pytest.approx((1, 1 / 1024))


@pytest.mark.parametrize("distance", [0, 0.1, 1])
def test_equal_distances_have_no_correlation(distance):
    rng = np.random.default_rng(1)
    assert np.isnan(run_mantel_test(distance * (1 - np.eye(6)), sample_matrices(6, rng)[1], 100, rng)).all()
