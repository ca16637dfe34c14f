import numpy as np
import pandas as pd
import pytest

from learnscape.analysis import ContextRegressor


@pytest.fixture
def reload_without_rows(tmp_path):
    def save_and_load(model):
        model.save(tmp_path / "model.json")
        return ContextRegressor.load(tmp_path / "model.json")

    return save_and_load


@pytest.mark.parametrize("change", [{"threshold": 2.2}, {"upper": "b - c"}], ids=["boundary", "formula"])
def test_model_without_rows_learns_a_change(model, two_regimes, reload_without_rows, change):
    updated = reload_without_rows(model).partial_fit(*two_regimes.sample_rows(**change))
    assert len(updated.contexts_) == 2
    assert two_regimes.is_solved_by(updated, **change)


def test_contexts_without_new_rows_survive_a_new_regime(model, two_regimes, reload_without_rows):
    X, y = two_regimes.sample_rows(200, a_range=(3.1, 4), upper="b - c")
    updated = reload_without_rows(model).partial_fit(X, y)
    assert len(updated.contexts_) == 3
    assert two_regimes.is_solved_by(updated)
    assert updated.score(X, y) > 0.99


def test_consistent_rows_change_no_prediction_over_repeated_saves(model, two_regimes, reload_without_rows):
    X, _ = two_regimes.sample_rows()
    expected = model.predict(X)
    for seed, row_count in enumerate([1, 5, 50, 300]):
        model = reload_without_rows(model).partial_fit(*two_regimes.sample_rows(row_count, seed=seed, a_range=(2, 3)))
    assert (model.predict(X) == expected).all()


def test_columns_that_the_saved_model_did_not_use_can_be_learned(sample_inputs, add_noise, reload_without_rows):
    def sample_rows(seed):
        X = sample_inputs(400, seed=seed, columns="ab").assign(mode=["p", "q"] * 200)
        return X.assign(b=1e6 * X.b)

    X = sample_rows(seed=0)
    first_model = ContextRegressor(random_state=1).fit(X, add_noise(2 * X.a))
    X_new = sample_rows(seed=2)
    y_new = pd.Series(np.where(X_new["mode"] == "p", 2 * X_new.a, 10 + 3e-6 * X_new.b))
    updated = reload_without_rows(first_model).partial_fit(X_new, add_noise(y_new))
    assert updated.predict(X_new) == pytest.approx(y_new, abs=0.02)
    assert "outside" not in set(updated.diagnose(X_new, y_new).verdict)
