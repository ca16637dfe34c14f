import numpy as np
import pandas as pd
import pytest

from learnscape.agents import Formula
from learnscape.analysis import ContextRegressor


def test_evidence_accumulates_over_small_batches(model, two_regimes):
    X, y = two_regimes.sample_rows(200, threshold=2.2)
    for start in range(0, 200, 10):
        model.partial_fit(X[start : start + 10], y[start : start + 10])
    assert len(model.contexts_) == 2
    assert model.context_of(pd.DataFrame({"a": [2.1, 2.3], "b": 1, "c": 1})).tolist() == [0, 1]


def test_new_regime_outside_the_training_range_keeps_the_old_contexts(model, two_regimes, get_applied_principles):
    X, y = two_regimes.sample_rows(200, a_range=(3.1, 4), upper="b - c")
    model.partial_fit(X, y)
    assert len(model.contexts_) == 3
    assert "removal" not in get_applied_principles(model)
    assert two_regimes.is_solved_by(model)
    assert model.score(X, y) > 0.99


def test_contexts_without_new_rows_are_not_merged(model, two_regimes, get_applied_principles):
    # Make the two contexts approximations of one formula, which a search would find.
    buffer = model.fitted_model_.replay_buffer
    inputs = dict(zip("abc", buffer.rows.table, strict=True))
    noise = np.random.default_rng(1).normal(0, two_regimes.NOISE_STD, len(buffer.rows.target))
    buffer.rows.target[:] = Formula.parse("b*c + 0.1*a")(inputs) + noise
    for context, formula in zip(model.contexts_, ["b*c + 0.105", "b*c + 0.23"], strict=True):
        context.models = [Formula.parse(formula)]
        context.noise = 0.04
    X, _ = two_regimes.sample_rows()
    original_predictions = model.predict(X)

    model.partial_fit(*two_regimes.sample_rows(upper="b + 20", a_range=(4, 6)))
    assert len(model.contexts_) == 3
    assert "abstraction" not in get_applied_principles(model)
    is_far_from_boundary = ~X.a.between(1.6, 1.75)  # the two formulas are equally good at 1.675
    assert (model.predict(X) == original_predictions)[is_far_from_boundary].all()


def test_new_label_is_outside_and_can_be_learned(two_regimes):
    X, y = two_regimes.sample_rows(threshold=0)
    X["group"] = np.where(X.a > 1.5, "p", "q")
    X["a"] = X.a.sample(frac=1, random_state=0).to_numpy()
    y = np.where(X.group == "p", y, -y)
    model = ContextRegressor(random_state=1).fit(X, y)

    X_new, y_new = two_regimes.sample_rows(200, seed=2, threshold=0, upper="b + 9")
    X_new["group"] = "r"
    with pytest.warns(UserWarning, match="has not seen"):
        assert (model.diagnose(X_new, y_new).verdict == "outside").all()
    assert model.partial_fit(X_new, y_new).score(pd.concat([X, X_new]), np.r_[y, y_new]) > 0.999


def test_context_is_retained_however_many_rows_another_receives(model, original_model, two_regimes):
    for seed in range(1, 6):
        model.partial_fit(*two_regimes.sample_rows(3000, seed=seed, a_range=(1.7, 3)))
    assert model.contexts_ == original_model.contexts_


@pytest.mark.parametrize("arguments", [{"max_contexts": 1}, {"over": []}])
def test_global_model_stays_global_and_learns_a_changed_formula(two_regimes, arguments):
    model = ContextRegressor(random_state=1, **arguments).fit(*two_regimes.sample_rows(threshold=0))
    model.partial_fit(*two_regimes.sample_rows(seed=2, threshold=0, upper="b - c"))
    assert len(model.contexts_) == 1
    assert two_regimes.is_solved_by(model, threshold=0, upper="b - c")


def test_model_fitted_to_a_few_rows_converges_after_a_large_batch(two_regimes):
    model = ContextRegressor(random_state=1).partial_fit(*two_regimes.sample_rows(8))
    assert two_regimes.is_solved_by(model.partial_fit(*two_regimes.sample_rows(1000, seed=2)))
