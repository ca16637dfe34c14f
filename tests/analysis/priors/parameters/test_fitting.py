from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

from learnscape.agents import FiniteTask, InputError, catalogue
from learnscape.analysis import estimate_prior, exact, fit_parameters

BOUNDS = {"prior": (0.01, 0.99), "error": (0.001, 0.4)}
HALF_CRITICAL_DEVIANCE = stats.chi2.ppf(0.95, 1) / 2


def create_switching_task(forward, backward):
    """A task whose transition matrix, under MAP with a bottleneck of 1, is its emissions."""
    return FiniteTask([0.5, 0.5], [[1 - forward, forward], [backward, 1 - backward]])


def create_resampling_task(share):
    """A task with uninformative data, so that each state is an independent sample from the prior."""
    return FiniteTask([1 - share, share], [[1.0], [1.0]])


def tabulate_pairs(counts, generations=(0, 1)):
    """Return a chain of two rows for each transition in the matrix `counts`."""
    pairs = np.repeat(list(np.ndindex(np.shape(counts))), np.ravel(counts), axis=0)
    chains = np.arange(len(pairs)).repeat(2)
    return pd.DataFrame({"chain": chains, "generation": np.tile(generations, len(pairs)), "state": pairs.ravel()})


def compute_binomial_limits(successes, trials):
    def compute_excess(share):
        return np.subtract(*stats.binom.logpmf(successes, trials, [successes / trials, share])) - HALF_CRITICAL_DEVIANCE

    return [optimize.brentq(compute_excess, successes / trials, end) for end in (1e-12, 1 - 1e-12)]


@settings(max_examples=15)
@given(st.integers(1, 3000), st.integers(1, 3000), st.sampled_from([(0, 1), (1e-6, 1), (1e-6, 1 - 1e-6)]))
def test_interval_is_the_binomial_likelihood_ratio_interval_on_any_scale(failures, successes, limits):
    fit = fit_parameters(create_resampling_task, tabulate_pairs([[failures, successes]]), bounds={"share": limits})
    trials = failures + successes
    low, high = compute_binomial_limits(successes, trials)
    assert fit.table.loc["share"].tolist() == pytest.approx([successes / trials, low, high], abs=0.02 * (high - low))


def test_estimates_and_limits_match_a_brute_force_profile_of_the_exact_chain(simulate_chains):
    history = simulate_chains(catalogue.two_languages(0.7, error=0.15), 40, 8, bottleneck=3)
    fit = fit_parameters(catalogue.two_languages, history, bounds=BOUNDS, bottleneck=3)
    counts = estimate_prior(history).counts.loc[["first", "second"], ["first", "second"]].to_numpy()

    def compute_loss(**parameters):
        return -(counts * np.log(np.asarray(exact(catalogue.two_languages(**parameters), bottleneck=3).matrix))).sum()

    assert fit.log_likelihood == pytest.approx(-compute_loss(**fit.table["estimate"]))
    assert fit.log_likelihood == pytest.approx((counts * np.log(counts / counts.sum(1)[:, None])).sum(), abs=1e-4)
    assert fit.aic == pytest.approx(4 - 2 * fit.log_likelihood)
    for name, other in (("prior", "error"), ("error", "prior")):
        for limit in fit.table.loc[name, ["low", "high"]]:
            fixed_loss = partial(compute_loss, **{name: limit})
            loss = optimize.minimize_scalar(lambda x, f=fixed_loss, key=other: f(**{key: x}), bounds=BOUNDS[other]).fun
            assert loss + fit.log_likelihood == pytest.approx(HALF_CRITICAL_DEVIANCE, abs=0.03)


def test_prior_agrees_with_estimate_prior_up_to_its_pseudocount(simulate_chains):
    history = simulate_chains("two-languages", 200, 10)
    fit = fit_parameters("two-languages", history, bounds={"prior": BOUNDS["prior"]})
    expected = estimate_prior(history, task="two-languages", rule="sample").table.loc["first", ["share", "low", "high"]]
    assert fit.table.loc["prior"].tolist() == pytest.approx(expected.tolist(), abs=0.002)


def test_intervals_cover_the_true_values(simulate_experiments):
    truth = pd.Series({"prior": 0.7, "error": 0.15})
    histories = simulate_experiments(catalogue.two_languages(**truth), 40, 8, replicate_count=30, bottleneck=2)
    tables = [fit_parameters("two-languages", history, bounds=BOUNDS, bottleneck=2).table for history in histories]
    covered_counts = sum(truth.between(table["low"], table["high"]) for table in tables)
    assert covered_counts.min() >= stats.binom.ppf(0.005, 30, 0.95)


def test_every_second_generation_is_fitted_with_the_squared_matrix():
    table = tabulate_pairs([[82, 18], [18, 82]], generations=(0, 2))  # 2 × 0.1 × 0.9 = 0.18
    fit = fit_parameters(lambda rate: create_switching_task(rate, rate), table, bounds={"rate": (0, 0.4)}, rule="map")
    assert fit.table.loc["rate", "estimate"] == pytest.approx(0.1, abs=1e-3)


def test_difference_between_conditions_has_the_profile_likelihood_interval():
    tables = [tabulate_pairs([[40, 10]]).assign(condition="a"), tabulate_pairs([[33, 27]]).assign(condition="b")]
    fit = fit_parameters(create_resampling_task, pd.concat(tables), bounds={"share": (0.001, 0.999)})
    estimate, *limits = fit.differences.loc["b", "a", "share"]
    assert estimate == pytest.approx(0.25, abs=1e-3)
    assert fit.parameter_count == 2
    shares = np.linspace(0.001, 0.5, 2000)
    maximum = stats.binom.logpmf([10, 27], [50, 60], [0.2, 0.45]).sum()
    for limit in limits:
        profile = (stats.binom.logpmf(10, 50, shares) + stats.binom.logpmf(27, 60, shares + limit)).max()
        assert maximum - profile == pytest.approx(HALF_CRITICAL_DEVIANCE, abs=0.05)
    assert limits[0] < estimate < limits[1]


def test_ridge_and_unused_parameter_are_not_identified():
    def create_task(first, second, unused):
        return create_resampling_task(first * second)

    bounds = dict.fromkeys(["first", "second", "unused"], (0.01, 0.99))
    fit = fit_parameters(create_task, tabulate_pairs([[300, 100]]), bounds=bounds)
    assert fit.unidentified == list(bounds)
    assert fit.table["estimate"].isna().all()
    assert fit.table.loc["first", "low"] == pytest.approx(compute_binomial_limits(100, 400)[0] / 0.99, abs=2e-3)
    assert "The data do not identify unused" in repr(fit)


def test_two_equal_peaks_are_both_in_the_interval():
    table = tabulate_pairs([[900, 100], [150, 850]])
    fit = fit_parameters("two-languages", table, bounds={"prior": (0, 1), "error": (0, 1)}, bottleneck=3)
    low, high = fit.table.loc["error", ["low", "high"]]
    assert low == pytest.approx(1 - high, abs=2e-3)
    assert fit.unidentified == ["error"]
    assert "several peaks" in repr(fit)


@pytest.mark.parametrize(("counts", "limits", "side"), [([[50, 0]], (1e-9, 0.5), 0), ([[50, 50]], (0, 0.45), 1)])
def test_optimum_on_a_bound_is_reported(counts, limits, side):
    fit = fit_parameters(create_resampling_task, tabulate_pairs(counts), bounds={"share": limits})
    assert fit.at_bound == ["share"]
    assert fit.table.loc["share", "estimate"] == limits[side]
    assert f"is on its {['lower', 'upper'][side]} bound" in repr(fit)


def test_model_that_does_not_fit_is_reported_with_its_worst_transition():
    fit = fit_parameters(create_resampling_task, tabulate_pairs([[90, 10], [2, 48]]), bounds={"share": (0, 1)}, seed=1)
    assert fit.p_value < 0.01
    assert "does not fit the observed transitions" in repr(fit)
    assert 'from "1" to "0" has a count of 2' in repr(fit)


def test_impossible_transition_gives_an_infinite_aic():
    fit = fit_parameters("two-languages(ambiguity=0, error=0)", tabulate_pairs([[99, 1]]), bounds={"prior": (0.1, 0.9)})
    assert fit.aic == np.inf
    assert "makes it impossible" in repr(fit)


@pytest.mark.parametrize(("rule", "other_rule"), [("sample", "map"), ("map", "sample")])
def test_aic_selects_the_true_rule(simulate_chains, rule, other_rule):
    history = simulate_chains("telephone(confusion=0.2)", 100, 8, bottleneck=2, rule=rule)
    fit_rule = partial(fit_parameters, "telephone", history, bounds={"confusion": (0.01, 0.9)}, bottleneck=2)
    assert fit_rule(rule=rule).aic < fit_rule(rule=other_rule).aic - 10


def test_exponent_of_the_rule_is_fitted(simulate_chains, assert_estimates_near):
    history = simulate_chains("telephone(confusion=0.2)", 200, 8, bottleneck=2, rule=2)
    fit = fit_parameters("telephone(confusion=0.2)", history, bounds={"rule": (0.2, 20)}, bottleneck=2)
    assert_estimates_near(fit.table, 2)
    assert fit.table.loc["rule", "low"] > 1


def test_map_gives_the_range_of_priors_with_the_same_choices():
    table = tabulate_pairs([[930, 70], [440, 560]])  # ambiguous utterances lead to the first language
    fit = fit_parameters("two-languages(ambiguity=0.3, error=0.15)", table, bounds={"prior": (0.01, 0.99)}, rule="map")
    assert fit.unidentified == ["prior"]
    assert fit.table.loc["prior", ["low", "high"]].tolist() == pytest.approx([0.5, 0.85], abs=2e-3)


class Overriding(FiniteTask):
    def learn(self, utterances, rule, rng):
        return 0


@pytest.mark.parametrize(
    ("task", "arguments", "message"),
    [
        ("two-languages", {"bounds": {"eror": (0, 1)}}, 'Did you mean "error"'),
        ("two-languages", {"bounds": {"error": 0.1}}, "must be a pair"),
        ("two-languages", {"bounds": {"error": (0.4, 0.1)}}, "must be above 0.4"),
        ("two-languages", {"bounds": {"error": (0, 2)}}, "error must be at most 1"),
        ("two-languages(error=0.1)", {"bounds": {"error": (0, 1)}}, "also set"),
        ("two-languages", {"bounds": {"rule": (1, 2)}, "rule": "map"}, "also set"),
        ("two-languages", {"bounds": {}, "rule": "mean"}, "continuous task"),
        ("magnitudes", {"bounds": {"mean": (0, 1)}}, "needs a finite task"),
        ("compositionality", {"bounds": {}, "bottleneck": 9}, "too many data sets"),
        (create_switching_task, {"bounds": {"forward": (0, 1)}}, "backward has no default"),
        (lambda: Overriding([0.5, 0.5], np.eye(2)), {"bounds": {}}, "overrides speak or learn"),
        (lambda size: catalogue.concepts(round(size)), {"bounds": {"size": (2, 9)}}, "change with the fitted"),
    ],
)
def test_invalid_model_is_refused(task, arguments, message):
    with pytest.raises(InputError, match=message):
        fit_parameters(task, tabulate_pairs([[5, 5], [5, 5]]), **arguments)
