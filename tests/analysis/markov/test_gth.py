import numpy as np
import pytest
import quantecon
from numpy.testing import assert_allclose

from learnscape.analysis import MarkovChain
from learnscape.analysis.markov.gth import BLOCK_SIZE


@pytest.mark.parametrize("state_count", [BLOCK_SIZE, BLOCK_SIZE + 1, 300])
@pytest.mark.parametrize("density", [0.02, 0.1, 1])
def test_weakly_coupled_groups_match_quantecon(sample_transition_matrix, state_count, density):
    groups = np.random.default_rng(state_count).integers(3, size=state_count)
    coupling = np.where(groups == groups[:, None], 1, 10.0 ** (-15 * (groups + 1)))
    ring = np.roll(np.eye(state_count), 1, axis=1)
    weights = (sample_transition_matrix(1, state_count, density) + ring) * coupling
    chain = MarkovChain(weights / weights.sum(axis=1, keepdims=True))
    assert_allclose(chain.stationary, quantecon.gth_solve(chain.matrix.copy()), rtol=1e-12)


def test_tiny_exit_probabilities_keep_relative_accuracy():
    assert_allclose(MarkovChain([[1 - 1e-15, 1e-15], [3e-15, 1 - 3e-15]]).stationary, [0.75, 0.25], rtol=1e-13)
    assert MarkovChain([[1, 1e-18], [0, 1]]).stationary.tolist() == [0, 1]


@pytest.mark.parametrize("direction", [1, -1])
def test_tiny_stationary_probabilities_keep_relative_accuracy(build_birth_death_matrix, direction):
    matrix = build_birth_death_matrix([0.05] * 200, [0.5] * 200)
    stationary = MarkovChain(matrix[::direction, ::direction]).stationary.to_numpy()[::direction]
    assert_allclose(stationary, 0.9 * 0.1 ** np.arange(201), rtol=1e-10)


def test_two_modes_are_equal_when_states_between_them_underflow(build_birth_death_matrix):
    birth_probabilities = [1e-10] * 60 + [0.4] * 60
    chain = MarkovChain(build_birth_death_matrix(birth_probabilities, birth_probabilities[::-1]))
    assert_allclose(chain.stationary[[0, 120]], 0.5, rtol=1e-8)


def test_two_modes_are_equal_in_large_chain_with_permuted_states(build_birth_death_matrix):
    birth_probabilities = [1e-10] * 100 + [0.4] * 100
    matrix = build_birth_death_matrix(birth_probabilities, birth_probabilities[::-1])
    order = np.random.default_rng(1).permutation(201)
    chain = MarkovChain(matrix[np.ix_(order, order)], states=order)
    assert_allclose(chain.stationary[[0, 200]], 0.5, rtol=1e-8)
