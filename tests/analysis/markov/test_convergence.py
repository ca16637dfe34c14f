import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from learnscape.agents._base import progress
from learnscape.analysis import MarkovChain
from learnscape.analysis.markov import convergence


def compute_max_total_variation(chain, step_count):
    power = np.linalg.matrix_power(chain.matrix, step_count)
    return abs(power - chain.stationary.to_numpy()).sum(axis=1).max() / 2


@given(st.integers(0, 10**6), st.sampled_from([0.25, 0.01]))
def test_mixing_time_and_distribution_match_matrix_powers(sample_transition_matrix, seed, tolerance):
    chain = MarkovChain(0.8 * np.eye(4) + 0.2 * sample_transition_matrix(seed, 4))
    mixing_time = chain.mixing_time(tolerance)
    assert compute_max_total_variation(chain, mixing_time - 1) > tolerance
    assert compute_max_total_variation(chain, mixing_time) <= tolerance
    assert_allclose(chain.distribution(mixing_time, 2), np.linalg.matrix_power(chain.matrix, mixing_time)[2])


def test_mixing_time_of_weakly_coupled_states_is_accurate():
    chain = MarkovChain([[1 - 1e-15, 1e-15], [3e-15, 1 - 3e-15]])
    assert chain.mixing_time() == pytest.approx(math.log(3) / 4e-15, rel=1e-5)


def test_second_eigenvalue_of_biased_random_walk_matches_closed_form(build_birth_death_matrix):
    chain = MarkovChain(build_birth_death_matrix([0.05] * 199, [0.5] * 199))
    assert chain.second_eigenvalue == pytest.approx(0.45 + 2 * math.sqrt(0.025) * math.cos(math.pi / 200))


def test_chunks_and_tiles_give_the_same_results(sample_transition_matrix, monkeypatch):
    matrix = 0.9 * np.eye(200) + 0.1 * sample_transition_matrix(1, 200, density=0.03)
    stages = set()

    def compute_results():
        chain = MarkovChain(matrix)
        with progress.observe_progress(lambda stage, *_: stages.add(stage)):
            path = chain.simulate(50, seed=1)
            return chain.stationary.to_numpy(), chain.mixing_time(), chain.distribution(20, 0).to_numpy(), path

    expected = compute_results()
    monkeypatch.setattr(progress, "MAX_CHUNK_COST", 1)
    monkeypatch.setattr(convergence, "MAX_TILE_SIZE", 70)
    np.testing.assert_equal(compute_results(), expected)
    assert stages == {"Stationary distribution", "Mixing time", "Matrix product", "Distribution", "Simulation"}


@pytest.mark.parametrize("tolerance", [1, 0.25, 1e-4])
@pytest.mark.parametrize(("holding_weight", "smoothing"), [(0, 0), (3, 0), (1000, 0), (3, 0.002)])
def test_mixing_time_of_large_sparse_chain_matches_matrix_powers(holding_weight, smoothing, tolerance):
    weights = (np.random.default_rng(1).random((505, 505)) < 0.01) + np.roll(np.eye(505), 1, axis=1) + smoothing
    weights[-1, -1] += holding_weight  # the slowest start is in the last, partial batch
    chain = MarkovChain(weights / weights.sum(axis=1, keepdims=True))
    mixing_time = chain.mixing_time(tolerance)
    assert compute_max_total_variation(chain, mixing_time) <= tolerance
    assert mixing_time == 0 or compute_max_total_variation(chain, mixing_time - 1) > tolerance
