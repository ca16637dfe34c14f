import copy

import numpy as np
import pandas as pd
import pytest

from learnscape.agents import Formula
from learnscape.analysis import ContextRegressor


class TwoRegimeProblem:
    """A target that follows `upper` where column a is above `threshold`, and `lower` elsewhere."""

    NOISE_STD = 0.02

    def sample_rows(
        self, row_count=500, *, seed=1, threshold=1.6, upper="b*c", lower="2*sin(2*b) - 3", a_range=(0.5, 3)
    ):
        rng = np.random.default_rng(seed)
        ranges = {"a": a_range, "b": (0.5, 3), "c": (0.5, 3)}
        X = pd.DataFrame({name: rng.uniform(*bounds, row_count) for name, bounds in ranges.items()})
        y = np.where(X.a > threshold, Formula.parse(upper)(X), Formula.parse(lower)(X))
        return X, y + rng.normal(0, self.NOISE_STD, row_count)

    def is_solved_by(self, model, **parameters):
        """Return whether the error on new rows, without the worst 1%, is within 10% of the noise."""
        X, y = self.sample_rows(2000, seed=99, **parameters)
        squared_errors = np.sort((model.predict(X) - y) ** 2)[:-20]
        return np.sqrt(squared_errors.mean()) < 1.1 * self.NOISE_STD


@pytest.fixture(scope="session")
def two_regimes():
    return TwoRegimeProblem()


@pytest.fixture(scope="session")
def original_model(two_regimes):
    """A model of the default problem. Tests must not modify it."""
    return ContextRegressor(random_state=1).fit(*two_regimes.sample_rows(1000, seed=0))


@pytest.fixture
def model(original_model):
    return copy.deepcopy(original_model)


@pytest.fixture(scope="session")
def get_applied_principles():
    def get_principles_of_last_batch(model):
        return {event.principle for event in model.fitted_model_.event_batches[-1]}

    return get_principles_of_last_batch


@pytest.fixture(scope="session")
def sample_inputs():
    def sample_uniform_inputs(row_count=600, *, seed=0, columns="abc"):
        values = np.random.default_rng(seed).uniform(0.5, 3, (row_count, len(columns)))
        return pd.DataFrame(values, columns=list(columns))

    return sample_uniform_inputs


@pytest.fixture(scope="session")
def add_noise():
    def add_gaussian_noise(values, noise_std=0.02, *, seed=1):
        return np.asarray(values) + np.random.default_rng(seed).normal(0, noise_std, len(values))

    return add_gaussian_noise
