import numpy as np
import pandas as pd
import pytest

from learnscape.agents import InputError
from learnscape.analysis import ContextRegressor


def test_three_segments_equal_the_continuous_least_squares_fit():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 1000)
    y = rng.normal(np.interp(x, [0, 3, 7, 10], [0, 6, 4, 9]), 0.5)
    model = ContextRegressor(template="a + b*x", random_state=1).fit(pd.DataFrame({"x": x}), y)
    assert model.boundaries_["is_continuous"].tolist() == [True, True]

    def compute_least_squares(first_knot, second_knot):
        design = np.c_[np.ones(len(x)), x, (x - first_knot).clip(0), (x - second_knot).clip(0)]
        return np.linalg.lstsq(design, y)[1][0]

    offsets = np.linspace(-0.2, 0.2, 21)
    least_squares = min(compute_least_squares(3 + first, 7 + second) for first in offsets for second in offsets)
    squares = np.sum((model.predict(pd.DataFrame({"x": x})) - y) ** 2)
    assert squares < least_squares + 0.5**2  # within one unit of chi-squared


def test_nonlinear_template_gets_its_own_constants_in_each_context_and_keeps_its_form_in_an_update(tmp_path):
    def sample_rows(rates, seed):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"time": rng.uniform(0, 500, 400), "kind": rng.choice(list("pq"), 400)})
        return X, rng.normal(20 + 60 * np.exp(-X.time * X.kind.map(rates)), 0.5)

    model = ContextRegressor(template="floor + a*exp(-k*time)", random_state=1)
    model.fit(*sample_rows({"p": 0.004, "q": 0.02}, seed=0)).save(tmp_path / "model.json")
    assert sorted(model.constants_.query("name == 'k'")["value"]) == pytest.approx([0.004, 0.02], rel=0.05)
    updated = ContextRegressor.load(tmp_path / "model.json").partial_fit(*sample_rows({"p": 0.004, "q": 0.05}, seed=1))
    assert sorted(updated.constants_.query("name == 'k'")["value"]) == pytest.approx([0.004, 0.05], rel=0.05)


def test_template_of_one_constant_gives_steps(sample_inputs, add_noise):
    X = sample_inputs(300)
    model = ContextRegressor(template="level", random_state=1).fit(X, add_noise(np.where(X.b > 2, 5, -1)))
    assert model.constants_["value"].tolist() == pytest.approx([-1, 5], abs=0.01)


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("p + * a", "template is invalid"),
        ("2*a", "has 0 parameters"),
        ("p + q*aa", "cannot tell q, aa from the other parameters"),
        ("p*kind", "reads kind"),
        ("p*log(-a)", "is undefined"),
        ("__import__(a)", "template is invalid"),
        (3, "template is invalid"),
    ],
)
def test_invalid_template_is_named(sample_inputs, template, message):
    X = sample_inputs(30).assign(kind=list("uv") * 15)
    with pytest.raises(InputError, match=message) as error:
        ContextRegressor(template=template).fit(X, X.a)
    assert error.value.parameter == "template"
