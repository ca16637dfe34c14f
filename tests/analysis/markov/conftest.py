import numpy as np
import pytest


@pytest.fixture(scope="session")
def sample_transition_matrix():
    def sample_matrix(seed, state_count, density=1.0):
        rng = np.random.default_rng(seed)
        shape = (state_count, state_count)
        weights = rng.random(shape) * (rng.random(shape) < density)
        weights[range(state_count), rng.integers(state_count, size=state_count)] += 0.1  # no row is all zero
        return weights / weights.sum(axis=1, keepdims=True)

    return sample_matrix


@pytest.fixture(scope="session")
def build_birth_death_matrix():
    def build_matrix(birth_probabilities, death_probabilities):
        matrix = np.diag(birth_probabilities, 1) + np.diag(death_probabilities, -1)
        return matrix + np.diag(1 - matrix.sum(axis=1))

    return build_matrix
