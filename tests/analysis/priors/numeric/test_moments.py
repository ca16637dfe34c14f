import numpy as np
import pytest
from numpy.testing import assert_allclose
from priors import (
    build_lognormal_case,
    build_noisy_case,
    build_world_case,
    compute_coverage,
    compute_undetermined_rate,
    estimate_all_moments,
    simulate_noisy_chains,
)

from learnscape.analysis import estimate_prior

SEEDS = range(25)
#: Two standard errors below 93%.
MIN_COVERAGE = 0.93 - 2 * (0.93 * 0.07 / len(SEEDS)) ** 0.5


@pytest.mark.parametrize(
    "case",
    [build_world_case("lines", 40, 20), build_noisy_case(1, 20, 5), build_noisy_case(0.5, 30, 12, rates=(0.9, 0.4))],
    ids=["unrecorded slope", "recording error", "both"],
)
def test_moments_of_a_partly_recorded_state_are_determined_and_covered(case):
    means, deviations = estimate_all_moments(case, SEEDS)
    assert compute_undetermined_rate(means) <= 0.2
    assert compute_coverage(means, case.mean) >= MIN_COVERAGE
    assert compute_coverage(deviations, case.standard_deviation) >= MIN_COVERAGE


def test_measurement_error_does_not_bias_the_mean():
    history = simulate_noisy_chains(measurement_error=1, seed=1, chain_count=10_000)
    estimate = estimate_prior(history, numeric=True, seed=1)
    assert -0.5 < estimate.table.loc["mean", "low"] < 0 < estimate.table.loc["mean", "high"] < 0.3  # first order: 0.5
    assert "second-order dependence" in str(estimate)


def test_five_variables_with_recording_error_are_covered():
    history = build_noisy_case(1, 300, 10, variable_count=5).simulate_history(1)
    means = estimate_prior(history, state=list(history.columns[2:]), numeric=True, seed=1).table[::2]
    assert (means["low"] < 0).all()
    assert (means["high"] > 0).all()
    assert means["estimate"].abs().mean() < 0.25  # first order: 0.5


@pytest.mark.parametrize("sign", [1, -1])
def test_interval_of_a_quantity_with_one_sign_is_truncated_at_zero(sign):
    case = build_lognormal_case(0.5, 20, 10)
    history = case.simulate_history(1)
    estimate = estimate_prior(history.assign(state=sign * history["state"]), numeric=True, seed=1)
    low, high = np.sort(sign * estimate.table.loc["mean", ["low", "high"]])
    assert low == 0
    assert high > case.mean
    assert "truncated" in str(estimate)


def test_interval_of_a_proportion_is_within_zero_and_one():
    means, _ = estimate_all_moments(build_world_case("proportions(a=3, b=1.5)", 15, 8), range(8))
    is_determined = ~np.isnan(means.estimate)
    assert means.low[is_determined].min() >= 0
    assert means.high[is_determined].max() == 1


def test_positive_values_on_their_way_to_a_negative_mean_are_not_truncated():
    history = simulate_noisy_chains(0, seed=1, generation_count=6, start=20)
    estimate = estimate_prior(history.assign(state=history["state"] - 0.5), numeric=True, seed=1)
    assert history["state"].min() > 0.5
    assert not estimate.determined
    assert "which no value crosses" in str(estimate)


def test_collinear_column_leaves_the_estimates_unchanged():
    history = simulate_noisy_chains(0, seed=1, chain_count=200, rates=(0.5,))
    alone = estimate_prior(history, numeric=True, seed=1).table
    joint = estimate_prior(
        history.assign(rest=1 - history["state"]), state=["state", "rest"], numeric=True, seed=1
    ).table
    assert_allclose(joint.loc["state", "estimate"], alone["estimate"], rtol=1e-3)
    assert joint.loc[("rest", "mean"), "estimate"] == pytest.approx(1 - alone.loc["mean", "estimate"])
    assert_allclose(joint.loc["state", "high"], alone["high"], atol=0.15)  # the Monte Carlo error


@pytest.mark.parametrize(("chain_count", "generation_count"), [(1, 3500), (300, 12)])
def test_long_chains_and_missing_generations_are_covered(chain_count, generation_count, assert_estimates_near):
    history = simulate_noisy_chains(0.5, 1, chain_count, generation_count).sample(frac=0.95, random_state=1)
    assert_estimates_near(estimate_prior(history, numeric=True, seed=1).table, [0, 1.25**0.5])


@pytest.mark.parametrize(("measurement_error", "expects_narrower"), [(0, True), (1, False)])
def test_complete_state_narrows_the_interval_unless_the_data_reject_it(measurement_error, expects_narrower):
    history = simulate_noisy_chains(measurement_error, seed=1, chain_count=200)
    default, assumed = (
        estimate_prior(history, numeric=True, complete_state=flag, seed=1).table.loc["mean"] for flag in (False, True)
    )
    assert assumed["low"] < 0 < assumed["high"]
    assert (assumed["high"] - assumed["low"] < (default["high"] - default["low"]) / 2) == expects_narrower
