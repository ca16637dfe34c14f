import numpy as np
import pandas as pd
import pytest

from learnscape.analysis import ContextRegressor

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_moved_boundary_is_undetected_only_where_the_two_formulas_agree(two_regimes):
    formulas = {"upper": "b", "lower": "c"}
    model = ContextRegressor(random_state=1).fit(*two_regimes.sample_rows(**formulas))
    X, y = two_regimes.sample_rows(4000, seed=2, threshold=2.4, **formulas)
    changed_regime = X.a.between(1.65, 2.4)
    difference_z_scores = abs(X.b - X.c) / two_regimes.NOISE_STD
    verdicts = model.diagnose(X, y).verdict
    assert (verdicts[changed_regime & (difference_z_scores > 8)] == "context").all()
    assert (verdicts[changed_regime & (difference_z_scores < 1)] == "ok").mean() > 0.9


def test_predictions_are_finite_between_rows_and_where_the_formula_is_undefined(add_noise):
    X = pd.DataFrame({"x": np.r_[np.linspace(0.5, 0.9, 40), np.linspace(1.1, 3, 40)]})
    model = ContextRegressor(max_contexts=1, effort=0.1, random_state=1).fit(X, add_noise(1 / (X.x - 1)))
    assert abs(model.predict(pd.DataFrame({"x": np.linspace(0.5, 3, 100_001)}))).max() < 100

    model = ContextRegressor(effort=0.1, random_state=1).fit(X, add_noise(np.log(X.x), 0.001))
    assert model.predict(pd.DataFrame({"x": [-1, 0, 1e300]})) == pytest.approx(np.log([0.5, 0.5, 1e300]), rel=0.01)
