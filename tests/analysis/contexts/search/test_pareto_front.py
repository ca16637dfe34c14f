import numpy as np
import pytest

from learnscape.agents import InputError
from learnscape.analysis import ContextRegressor


def test_front_trades_complexity_for_accuracy_and_each_row_is_a_complete_model(original_model, two_regimes, tmp_path):
    X, y = two_regimes.sample_rows(1000, seed=0)
    original_model.save(tmp_path / "model.json")
    loaded = ContextRegressor.load(tmp_path / "model.json")
    front = loaded.pareto_front_
    assert front.equals(original_model.pareto_front_)
    assert len(front) > 2
    assert (front["complexity"].diff().dropna() > 0).all()
    assert (front["rmse"].diff().dropna() < 0).all()
    assert front.query("is_selected")["context_count"].tolist() == [2]
    for index, row in front.iterrows():
        selected = loaded.select_model(index)
        assert np.sqrt(np.mean((selected.predict(X) - y) ** 2)) == pytest.approx(row["rmse"])
        assert len(selected.contexts_) == row["context_count"]
        assert selected.pareto_front_["is_selected"].argmax() == index
        intervals = selected.predict_interval(X, 0.8)
        assert np.mean((intervals["low"] < y) & (y < intervals["high"])) == pytest.approx(
            0.8, abs=3 * np.sqrt(0.16 / 1000)
        )
    assert loaded.pareto_front_.equals(front)


def test_selected_model_can_be_updated_and_a_missing_row_is_refused(model, two_regimes):
    assert two_regimes.is_solved_by(model.select_model(-1).partial_fit(*two_regimes.sample_rows()))
    with pytest.raises(InputError, match="index must be at most"):
        model.select_model(99)
