import numpy as np
import pandas as pd
import pytest

from learnscape.analysis import ContextRegressor


@pytest.mark.parametrize(
    ("compute_target", "noise_std", "knot"),
    [
        (lambda X: 50 + 2 * np.maximum(12.3 - X.x, 0), 3, 12.3),
        (lambda X: np.minimum(X.x**2, 150), 1, np.sqrt(150)),
        (lambda X: 1.37 * X.z + 3 * np.maximum(X.x - 17, 0), 0.5, 17),
    ],
    ids=["hinge", "plateau", "shared term"],
)
def test_laws_that_meet_give_a_continuous_model(compute_target, noise_std, knot):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(0, 30, (500, 2)), columns=["x", "z"])
    model = ContextRegressor(random_state=1).fit(X, rng.normal(compute_target(X), noise_std))
    (boundary,) = model.boundaries_.itertuples()
    assert boundary.is_continuous
    assert boundary.low < knot < boundary.high
    below, above = (model.predict(X.assign(x=boundary.value + step)) for step in (-1e-9, 1e-9))
    assert below == pytest.approx(above, abs=1e-4)


def test_jump_is_kept_and_is_not_imitated_by_a_steep_curve(sample_inputs, add_noise):
    X = sample_inputs(300, columns="a")
    model = ContextRegressor(random_state=1).fit(X, add_noise(np.where(X.a > 1.6, 9, 5), 0.5))
    assert model.boundaries_["is_continuous"].tolist() == [False]
