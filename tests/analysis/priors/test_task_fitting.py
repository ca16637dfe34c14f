import numpy as np
import pytest
from numpy.testing import assert_allclose
from priors import compute_coverage, compute_undetermined_rate, estimate_all_shares

from learnscape.agents import FiniteTask
from learnscape.agents.catalogue import resolve_task
from learnscape.analysis import estimate_prior

REJECTION_NOTE = "goodness-of-fit test rejects"


def test_fit_recovers_a_prior_that_differs_from_the_task_prior(simulate_chains, assert_estimates_near):
    history = simulate_chains("two-languages(prior=0.2)", 1000, 5, bottleneck=2)
    estimate = estimate_prior(history, task="two-languages", bottleneck=2, seed=1)
    assert_estimates_near(estimate.table, [0.2, 0.8])
    assert estimate.rule == "sample"
    assert REJECTION_NOTE not in str(estimate)


def test_goodness_of_fit_test_rejects_a_wrong_bottleneck(simulate_chains):
    history = simulate_chains("two-languages(prior=0.2)", 1000, 5, bottleneck=2)
    for bottleneck in (1, 9):
        estimate = estimate_prior(history, task="two-languages", bottleneck=bottleneck, seed=1)
        assert REJECTION_NOTE in str(estimate)
        assert not estimate.determined


def test_masses_are_fitted_by_group(simulate_chains, assert_estimates_near):
    history = simulate_chains("compositionality(alpha=0.2)", 100, 10)
    estimate = estimate_prior(history, task="compositionality", seed=1)
    assert estimate.table.index.tolist() == ["compositional", "holistic"]
    assert_estimates_near(estimate.table, [0.2, 0.8])


def test_prior_is_undetermined_if_the_state_never_changes(three_state_task, build_chains):
    estimate = estimate_prior(build_chains("aaa"), task=three_state_task, bottleneck=9, seed=1)
    assert not estimate.determined
    assert estimate.table["share"].isna().all()
    assert "almost any prior fits" in str(estimate)


def test_map_learners_determine_only_a_range(simulate_chains):
    history = simulate_chains("two-languages(prior=0.3)", 500, 5, rule="map")
    estimate = estimate_prior(history, task="two-languages", seed=1)
    assert estimate.rule == "map"
    assert estimate.determined is False
    assert_allclose(estimate.table.loc["first", ["share", "low", "high"]], [np.nan, 0.05, 0.5])
    assert REJECTION_NOTE not in str(estimate)


def test_map_is_detected_if_the_prior_differs_from_the_task_prior(three_state_task, simulate_chains):
    true_task = FiniteTask([0.1, 0.3, 0.6], three_state_task.emissions, "abc")
    history = simulate_chains(true_task, 500, 5, rule="map", bottleneck=2)
    assert estimate_prior(history, task=three_state_task, bottleneck=2).rule == "map"


@pytest.mark.parametrize("rule", ["sample", "map"])
def test_intervals_hold_under_an_unknown_rule(simulate_experiments, rule):
    task = resolve_task("two-languages")
    histories = simulate_experiments(task, 20, 5, replicate_count=50, rule=rule)
    intervals = estimate_all_shares(histories, task, task=task, seed=1)
    assert compute_coverage(intervals, task.prior) >= 0.93 - 2 * (0.93 * 0.07 / len(histories)) ** 0.5
    assert (intervals.high - intervals.low).mean() <= 0.5
    if rule == "sample":
        assert compute_undetermined_rate(intervals) <= 0.05


def test_interval_spans_both_plausible_rules_unless_one_is_given(simulate_chains):
    history = simulate_chains("two-languages", 20, 5, bottleneck=2, rule="map")
    estimate = estimate_prior(history, task="two-languages", bottleneck=2, seed=1)
    table = estimate.table
    assert not estimate.rules["rejected"].any()
    assert_allclose(table["low"], np.minimum(table["sample_low"], table["map_low"]))
    assert_allclose(table["high"], np.maximum(table["sample_high"], table["map_high"]))
    for rule in ("sample", "map"):
        given = estimate_prior(history, task="two-languages", bottleneck=2, rule=rule, seed=1).table
        assert_allclose(given[["low", "high"]], table[[f"{rule}_low", f"{rule}_high"]])
