import numpy as np
import pytest

from learnscape.agents import Formula
from learnscape.agents._base import progress
from learnscape.agents.formulas.evaluation import (
    DataWindows,
    compute_rmse,
    evaluate_programs,
    fit_programs,
    tune_constants,
)
from learnscape.agents.formulas.programs import encode_programs


@pytest.fixture
def column_array(positive_table):
    return np.ascontiguousarray(positive_table.to_numpy().T)


def parse_programs(*texts):
    return encode_programs([Formula.parse(text).nodes for text in texts], ["a", "b", "c"])


def test_errors_and_scaling_agree_with_least_squares(column_array):
    target = np.random.default_rng(1).normal(size=column_array.shape[1])
    programs = parse_programs("a*sin(b)", "log(-a)", "a - a + 1")
    windows = DataWindows(column_array, target, length=300, scaling=True)
    fits = fit_programs(programs, np.array([0, 1, 2, 0]), np.array([5, 5, 5, 5]), windows)

    window = slice(5, 305)
    values = evaluate_programs(programs, column_array)[0, window]
    (slope, intercept), squared_errors, *_ = np.polyfit(values, target[window], 1, full=True)
    error = np.sqrt(squared_errors[0] / 300)
    np.testing.assert_allclose(fits.error, [error, np.inf, target[window].std(), error])
    np.testing.assert_allclose([fits.slope[0], fits.intercept[0]], [slope, intercept])


@pytest.mark.parametrize(("scaling", "true_formula"), [(True, "4*sin(2*a) + 2*b - 7"), (False, "sin(2*a) + 0.5*b")])
def test_tuning_recovers_constants(positive_table, column_array, scaling, true_formula):
    programs = parse_programs("sin(1.7*a) + 1*b")
    windows = DataWindows(column_array, Formula.parse(true_formula)(positive_table), length=64, scaling=scaling)
    tune_constants(programs, np.array([9]), windows, step_count=10)
    np.testing.assert_allclose(programs["value"][0, [0, 4]], [2, 0.5], rtol=1e-7)


@pytest.mark.parametrize(("residuals", "expected"), [([-2.0], 2), ([1.0, -7.0], 5), ([1e200, -7e200], 5e200)])
def test_rmse_is_positive_and_does_not_overflow(residuals, expected):
    assert compute_rmse(residuals) == pytest.approx(expected)


def test_chunks_give_identical_results(column_array, monkeypatch):
    windows = DataWindows(column_array, column_array[0] * column_array[1], length=50, scaling=True)
    stages = set()

    def compute_results():
        programs = parse_programs("sin(1.7*a) + 1*b", "a*(b + 0.3)", "c", "exp(0.1*a)")
        with progress.observe_progress(lambda stage, *_: stages.add(stage)):
            tune_constants(programs, np.arange(4), windows, step_count=5)
            fits = fit_programs(programs, np.array([0, 1, 0, 2, 3, 0]), np.array([5, 1, 5, 2, 3, 6]), windows)
            return programs["value"], fits, evaluate_programs(programs, column_array)

    expected = compute_results()
    assert not stages
    monkeypatch.setattr(progress, "MAX_CHUNK_COST", 1)
    np.testing.assert_equal(compute_results(), expected)
    assert stages == {"Tuning constants", "Scoring formulas", "Evaluating formulas"}
