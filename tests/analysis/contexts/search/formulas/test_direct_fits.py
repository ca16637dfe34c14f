import numpy as np
import pandas as pd
import pytest

from learnscape.agents import Formula
from learnscape.analysis import ContextRegressor


@pytest.mark.parametrize(
    "law",
    [
        "3*a**3*sqrt(b)/(c*d**2)",
        "2*a**1.3*b",
        "d/sqrt(1 - 0.1*a*b/c**2)",
        "c*(exp(0.2*a*b/d) - 1)",
        "a*b + 2*c*d**2 - 3*a/c",
        "1/(a/b + 2*c*cos(d) + 7)",
    ],
)
def test_familiar_law_is_recovered_and_extrapolates(law):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 3, (1000, 4)), columns=list("abcd"))
    exact_values = Formula.parse(law)(X)
    model = ContextRegressor(effort=0.3, random_state=1).fit(X, rng.normal(exact_values, 0.003 * exact_values.std()))
    X_far = X.assign(c=4 * X.c) if "cos" not in law else X.assign(a=4 * X.a)
    assert len(model.contexts_) == 1
    assert model.predict(X_far) == pytest.approx(Formula.parse(law)(X_far), rel=0.02, abs=0.02 * exact_values.std())


@pytest.mark.parametrize(
    ("law", "printed"),
    [
        ("100/(1 + exp((9 - x)/2))", "100/(1 + exp(-0.5*(x - 9)))"),
        ("100/(1 + exp((x - 9)/2))", "100/(1 + exp(0.5*(x - 9)))"),
        ("20 + 60*exp(-x/5)", "60*exp(-0.2*x) + 20"),
    ],
)
def test_shape_is_printed_in_its_familiar_form(law, printed):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(0, 20, 400)})
    model = ContextRegressor(random_state=1).fit(X, rng.normal(Formula.parse(law)(X), 0.5))
    assert str(model) == f"One law is enough: y = {printed}"


def test_direct_fits_use_only_the_allowed_functions(sample_inputs):
    X = sample_inputs(200, columns="ab")
    model = ContextRegressor(functions="add, multiply", effort=0.2, random_state=1).fit(X, np.exp(X.a) * np.sqrt(X.b))
    for context in model.contexts_:
        assert not any(name in str(formula) for formula in context.models for name in ("exp", "sqrt", "log", "/"))
