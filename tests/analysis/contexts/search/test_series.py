import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from learnscape.analysis import ContextRegressor

TIMES = pd.DataFrame({"time": np.arange(200)})


def sample_autoregression(autocorrelation, seed):
    return lfilter([1], [1, -autocorrelation], np.random.default_rng(seed).normal(size=250))[50:]


@pytest.mark.parametrize("seed", range(2))
def test_autocorrelated_noise_is_no_evidence_of_regimes(seed):
    model = ContextRegressor(effort=0.4, random_state=seed).fit(TIMES, sample_autoregression(0.8, seed))
    assert len(model.contexts_) == 1


def test_step_in_autocorrelated_noise_is_a_boundary():
    y = 5 * (TIMES.time >= 120) + sample_autoregression(0.5, 0)
    boundaries = ContextRegressor(effort=0.4, random_state=1).fit(TIMES, y).boundaries_
    assert boundaries["value"].tolist() == [pytest.approx(119, abs=2)]


def test_drifting_series_is_divided_only_at_its_noticeable_changes():
    drift = np.random.default_rng(0).normal(0, 0.1, 200).cumsum()
    y = np.interp(TIMES.time, [0, 70, 71, 199], [0, 0, 30, 5]) + drift
    boundaries = ContextRegressor(effort=0.4, random_state=1).fit(TIMES, y).boundaries_
    assert boundaries["value"].tolist() == [70]


def test_precise_law_keeps_a_jump_that_would_not_be_noticeable():
    y = np.random.default_rng(0).normal(TIMES.time + 3 * (TIMES.time >= 120), 0.1)
    assert ContextRegressor(random_state=1).fit(TIMES, y).boundaries_["value"].tolist() == [119]
