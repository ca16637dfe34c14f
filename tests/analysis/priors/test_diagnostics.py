import numpy as np
import pytest
from priors import simulate_noisy_chains
from scipy import stats

from learnscape.analysis import estimate_prior
from learnscape.analysis.priors.diagnostics import compute_lag_p_value


def test_lag_p_value_equals_that_of_the_partial_correlation():
    previous, current, noise = np.random.default_rng(1).normal(size=(3, 40))
    following = current + 0.2 * previous + noise
    residuals = [np.polyval(np.polyfit(current, values, 1), current) - values for values in (previous, following)]
    correlation = np.corrcoef(residuals)[0, 1]
    degrees_of_freedom = 37
    t_statistic = abs(correlation) * (degrees_of_freedom / (1 - correlation**2)) ** 0.5
    expected = 2 * stats.t.sf(t_statistic, degrees_of_freedom)
    assert compute_lag_p_value(previous[:, None], current[:, None], following[:, None]) == pytest.approx(expected)


@pytest.mark.parametrize(("error_rate", "expects_warning"), [(0, False), (0.1, True)])
def test_misclassified_states_cause_a_second_order_warning(simulate_chains, error_rate, expects_warning):
    history = simulate_chains("two-languages", 40, 20, bottleneck=3)
    is_flipped = np.random.default_rng(1).random(len(history)) < error_rate
    estimate = estimate_prior(history.assign(state=(history["state"] == "first") ^ is_flipped))
    assert any("second-order dependence" in note for note in estimate.notes) == expects_warning
    assert (estimate.forgotten is None) == expects_warning


def test_missing_value_code_is_reported_as_an_outlier():
    history = simulate_noisy_chains(measurement_error=0, seed=1)
    history.loc[45, "state"] = -99
    notes = estimate_prior(history, numeric=True).notes
    assert any('chain 5, generation 2, "state" is -99, which is an outlier' in note for note in notes)


def test_extreme_start_is_not_reported_as_an_outlier():
    history = simulate_noisy_chains(measurement_error=0, seed=1)
    history.loc[history["generation"] == 0, "state"] = 99
    assert not any("outlier" in note for note in estimate_prior(history, numeric=True).notes)
