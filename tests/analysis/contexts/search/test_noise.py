import numpy as np
import pandas as pd
import pytest

from learnscape.analysis import ContextRegressor
from learnscape.analysis.contexts.search.noise import NoiseModel
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS


def flag_outliers(values):
    return ~NoiseModel.from_target(values).flag_inliers(values - np.median(values), values)


@pytest.mark.parametrize(
    "sample_noise",
    [
        lambda rng: rng.normal(size=500),
        lambda rng: rng.lognormal(size=500),
        lambda rng: rng.poisson(0.3, 500).astype(float),
        lambda rng: (rng.random(500) < 0.03) * rng.exponential(size=500),
        lambda rng: (rng.random(500) < 0.02).astype(float),
    ],
    ids=["normal", "lognormal", "counts", "zero-inflated", "binary"],
)
def test_tail_of_the_noise_is_seldom_taken_for_gross_errors(sample_noise):
    rate = np.mean([flag_outliers(sample_noise(np.random.default_rng(seed))).any() for seed in range(300)])
    level = THRESHOLDS.outlier_false_discovery_rate
    assert rate < level + 3 * np.sqrt(level * (1 - level) / 300)


@pytest.mark.parametrize("errors", [[1e9], [-999] * 10, np.linspace(20, 100, 20)], ids=["one", "sentinel", "spread"])
def test_gross_errors_are_flagged_exactly(errors):
    values = np.r_[errors, np.random.default_rng(0).normal(size=500)]
    assert np.flatnonzero(flag_outliers(values)).tolist() == list(range(len(errors)))


@pytest.mark.parametrize(
    "sample_target",
    [
        lambda x, rng: x * rng.lognormal(size=len(x)),
        lambda x, rng: (rng.random(len(x)) < x / 40) * rng.exponential(500, len(x)),
    ],
    ids=["skewed", "zero-inflated"],
)
def test_predictions_estimate_the_mean(sample_target):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(1, 10, 1000)})
    y = sample_target(X.x, rng)
    model = ContextRegressor(random_state=1).fit(X, y)
    assert len(model.contexts_) == 1
    assert model.predict(X).mean() == pytest.approx(y.mean(), abs=y.std() / np.sqrt(len(y)))
