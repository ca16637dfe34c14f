import numpy as np
import pandas as pd
import pytest

from learnscape.agents.catalogue import resolve_task
from learnscape.analysis import estimate_prior
from learnscape.analysis.priors.numeric.autoregression import fit_autoregression


@pytest.mark.parametrize(
    ("task", "world_options", "expected_moments"),
    [
        ("magnitudes(mean=50, spread=2, noise=2)", {}, [50, 2]),
        ("magnitudes", {"rule": "mean"}, [0, 2 / 3]),
        ("proportions(a=2, b=2)", {"bottleneck": 4}, [0.5, 0.05**0.5]),
    ],
)
def test_stationary_moments_are_recovered(
    simulate_chains, assert_estimates_near, task, world_options, expected_moments
):
    history = simulate_chains(task, 4000, 4, **world_options)
    estimate = estimate_prior(history, numeric=True, seed=1)
    assert_estimates_near(estimate.table, expected_moments)
    assert estimate.forgotten is False
    pd.testing.assert_frame_equal(estimate.table, estimate_prior(history, numeric=True, seed=1).table)


def test_several_variables_are_fitted_jointly(simulate_chains, assert_estimates_near):
    estimate = estimate_prior(simulate_chains("lines", 1000, 10), state=["state", "slope"], numeric=True, seed=1)
    assert_estimates_near(estimate.table, [0, 1, 0, 1])


@pytest.mark.parametrize(
    ("sequences", "reason"),
    [
        ([range(20)], "no significant mean reversion"),
        ([[1, 2]] * 20, "starts at the same value"),
        ([[1, 3, 2]], "fewer than 8 transitions"),
    ],
)
def test_failed_fit_is_undetermined_with_a_reason(build_chains, sequences, reason):
    estimate = estimate_prior(build_chains(*sequences), numeric=True, seed=1)
    assert not estimate.determined
    assert estimate.table["estimate"].isna().all()
    assert reason in str(estimate)


@pytest.mark.parametrize(
    ("task", "variable_count", "chain_count", "start"),
    [
        ("proportions", 1, 20, "rarest"),
        ("proportions(a=1.5, b=2.5)", 1, 20, 1.0),
        ("proportions(a=2, variants=4)", 3, 40, [0.8, 0.1, 0.05, 0.05]),
    ],
)
def test_standard_deviation_is_covered_under_heteroscedastic_noise(
    simulate_experiments, task, variable_count, chain_count, start
):
    _, variances = resolve_task(task).compute_prior_moments()
    expected = np.sqrt(variances[:variable_count])
    is_covered = []
    rng = np.random.default_rng(1)
    for history in simulate_experiments(task, chain_count, 5, replicate_count=100, start=start):
        values = history.loc[:, "state":].to_numpy()[:, :variable_count]
        rows = np.flatnonzero(history["generation"] < 5)
        fit = fit_autoregression(values[rows], values[rows + 1], history["chain"].to_numpy()[rows], rng)
        _, low, high = fit.estimate_standard_deviations()
        is_covered.append((low <= expected) & (expected <= high))
    assert np.mean(is_covered, axis=0).min() >= 0.9
