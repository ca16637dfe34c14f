import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from learnscape.analysis import ContextRegressor
from learnscape.analysis.contexts.search.finishing.reference_model import ReferenceModel


def test_many_weak_effects_are_predicted_as_well_as_by_linear_regression_and_survive_an_update(
    sample_inputs, add_noise
):
    X, X_new = (sample_inputs(200, seed=seed, columns="abcdefghijklm") for seed in (0, 1))
    y, y_new = (3 * table.a + 0.2 * table.drop(columns="a").sum(axis=1) for table in (X, X_new))
    y = add_noise(y, 1)
    model = ContextRegressor(random_state=1, max_contexts=1).fit(X, y)
    error, linear_error = (
        np.hypot(1, np.std(fit.predict(X_new) - y_new)) for fit in (model, LinearRegression().fit(X, y))
    )
    assert error < 1.02 * linear_error
    refinement, law, *_ = model.contexts_[0].models
    assert len(law.variables) < 9 <= len(refinement.variables)
    assert model.partial_fit(X, y).contexts_[0].models[0] == refinement


def test_noisy_law_is_not_refined(sample_inputs, add_noise):
    X = sample_inputs(500)
    (context,) = ContextRegressor(random_state=1).fit(X, add_noise(3 * X.a, 1)).contexts_
    assert context.models[0].size <= 5


def test_unusual_last_rows_are_not_predicted_to_last():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"date": pd.date_range("2020", periods=600), "x": rng.uniform(0, 10, 600)})
    level = np.interp(np.arange(600), np.linspace(0, 599, 13), [0, 2, -2, 0, 2, 0, -2, 2, -2, 0, 0, -2, 4])
    model = ContextRegressor(max_contexts=1, effort=0.3, random_state=1).fit(X, rng.normal(X.x + level, 1))
    near, far = model.predict(pd.DataFrame({"date": pd.to_datetime(["2021-08-22", "2022-08-22"]), "x": 0}))
    assert near > 2
    assert abs(far) < 1.5


def test_leave_one_out_residuals_of_the_reference_model_estimate_its_error_on_new_rows():
    rng = np.random.default_rng(0)
    inputs = rng.uniform(-2, 2, (3, 3300))
    target = rng.normal(np.sin(2 * inputs[0]) + inputs[1] * inputs[2], 0.3)
    reference = ReferenceModel(inputs[:, :300], target[:300], np.ones(300))
    new_error = np.std(reference.predict(inputs[:, 300:]) - target[300:])
    assert new_error < 0.4
    assert reference.leave_one_out_residuals.std() == pytest.approx(new_error, rel=3 / np.sqrt(2 * 300))
