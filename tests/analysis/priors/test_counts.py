import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from learnscape.agents import FiniteTask
from learnscape.analysis import estimate_prior, exact


def test_two_state_interval_is_that_of_a_ratio_of_rates(build_chains):
    history = build_chains(*["aa"] * 3000, *["ab"] * 1000, *["ba"] * 1000, *["bb"] * 1000)
    listed = estimate_prior(history, states="ab")
    unlisted = estimate_prior(history)
    odds = 2 * np.exp(np.array([0, -1, 1]) * 1.959964 * np.sqrt(0.75 / 1000 + 0.5 / 1000))
    assert_allclose(listed.table.loc["a"], [*odds / (1 + odds), 2 / 3, 2 / 3], rtol=1e-4)
    assert listed.leaving["leaving"].tolist() == [0.25, 0.5]
    assert listed.unseen is None
    assert unlisted.unseen == pytest.approx(2 * 4 * 3 / 6000, rel=0.01)  # twice the holding time × the rule of three
    assert_allclose(unlisted.table["low"], listed.table["low"] * (1 - unlisted.unseen))


def test_short_chains_recover_the_prior_although_pooling_is_biased(simulate_chains, assert_estimates_near):
    estimate = estimate_prior(simulate_chains("two-languages", 5000, 3))
    assert_estimates_near(estimate.table, [0.6, 0.4])
    assert estimate.table.loc["first", "pooled"] < 0.35
    assert estimate.forgotten is False
    assert estimate.generations_to_forget == exact("two-languages").mixing_time(0.05)
    assert estimate_prior(simulate_chains("two-languages", 100, 20)).forgotten


def test_state_dependent_stopping_does_not_bias_the_estimate(simulate_chains, assert_estimates_near):
    history = simulate_chains("two-languages", 5000, 30)
    is_repeat = history["state"] == history.groupby("chain")["state"].shift()
    repeat_counts = is_repeat.groupby(history["chain"]).cumsum()
    earlier_repeat_counts = repeat_counts.groupby(history["chain"]).shift(fill_value=0)
    assert_estimates_near(estimate_prior(history[earlier_repeat_counts < 2]).table, [0.6, 0.4])


@pytest.mark.parametrize(
    ("sequences", "states", "reason"),
    [
        (["aabb", "aaab"], None, 'no chain enters "a" from another state; no chain leaves "b"'),
        (["ababc"], None, 'no chain leaves "c"'),
        (["aaa", "aaa"], None, 'no chain leaves "a"'),
        (["a", "b"], None, 'no chain leaves "a", "b"'),
        (["abab", "cdcd"], None, 'no chain leaves the set "a", "b"'),
        (["abba"], "abc", 'no chain visits "c"'),
    ],
)
def test_reducible_chains_are_undetermined_with_a_reason(build_chains, sequences, states, reason):
    estimate = estimate_prior(build_chains(*sequences), states=states)
    assert not estimate.determined
    assert estimate.table["share"].isna().all()
    assert reason in str(estimate)


def test_leaving_probability_is_estimated_for_a_reducible_chain(build_chains):
    estimate = estimate_prior(build_chains("44444", "44444", "44433"))
    assert estimate.forgotten is False
    assert 'start in "4", and 2 of those end in it' in str(estimate)
    assert estimate.leaving.loc["4", "leaving"] == pytest.approx(1 / 11)


def test_periodic_chain_has_infinite_mixing_time_and_positive_variance(build_chains):
    estimate = estimate_prior(build_chains("ababab"))
    assert estimate.generations_to_forget == np.inf
    assert estimate.table.loc["a", "high"] > 0.6


@given(sequences=st.lists(st.text("abc", min_size=1, max_size=8), min_size=1, max_size=5), seed=st.integers(0, 99))
def test_row_order_is_irrelevant_and_intervals_contain_their_estimates(build_chains, sequences, seed):
    history = build_chains(*sequences)
    table = estimate_prior(history, seed=1).table
    pd.testing.assert_frame_equal(estimate_prior(history.sample(frac=1, random_state=seed), seed=1).table, table)
    assert not ((table["share"] < table["low"]) | (table["share"] > table["high"])).any()
    expected_total = 1 if table["share"].notna().all() else 0
    assert table["share"].sum() == pytest.approx(expected_total)


@pytest.mark.parametrize("prior", [[0.7, 0.2, 0.04, 0.04, 0.02], [0.6, 0.36, 0.02, 0.02]])
def test_intervals_account_for_unobserved_states(simulate_experiments, prior):
    state_count = len(prior)
    task = FiniteTask(prior, 0.7 * np.eye(state_count) + 0.3 / state_count, hypotheses="abcde"[:state_count])
    true_shares = pd.Series(prior, list(task.hypotheses))
    is_covered = []
    for history in simulate_experiments(task, 10, 10, replicate_count=200, start="a", bottleneck=2):
        estimate = estimate_prior(history)
        table = estimate.table
        unobserved_share = true_shares.drop(table.index).sum()
        if estimate.determined and unobserved_share:
            covers_observed = true_shares[table.index].between(table["low"], table["high"]).all()
            is_covered.append(covers_observed and unobserved_share <= estimate.unseen)
    assert len(is_covered) > 40
    assert np.mean(is_covered) >= 0.9


def test_intervals_of_twenty_short_chains_stay_narrow_with_unlisted_states(simulate_experiments):
    histories = simulate_experiments("two-languages", 20, 5, replicate_count=100)
    tables = [estimate_prior(history).table for history in histories]
    assert np.mean([table["high"] - table["low"] for table in tables]) <= 0.5


def test_misclassified_states_do_not_bias_the_shares(simulate_chains):
    history = simulate_chains("two-languages", 2000, 12, bottleneck=2)
    is_flipped = np.random.default_rng(1).random(len(history)) < 0.15
    estimate = estimate_prior(history.assign(state=(history["state"] == "first") ^ is_flipped), seed=1)
    expected = 0.6 * 0.85 + 0.4 * 0.15
    assert estimate.determined
    assert estimate.table.loc[True, "low"] < expected < estimate.table.loc[True, "high"]
