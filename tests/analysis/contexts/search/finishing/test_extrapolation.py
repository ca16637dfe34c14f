import numpy as np
import pandas as pd
import pytest

from learnscape.agents import Formula
from learnscape.analysis import ContextRegressor
from learnscape.analysis.contexts.observations import Observations
from learnscape.analysis.contexts.schema import Column, Schema
from learnscape.analysis.contexts.search.finishing.extrapolation import limit_inputs, limit_outputs


@pytest.mark.parametrize(
    ("law", "expected"),
    [
        ("3*x + 1", "3*x + 1"),
        ("log(x) + x", "log(max(x, 1)) + x"),
        ("exp(x) - x", "exp(min(x, 5)) - x"),
        ("x**4", "clip(x, 1, 5)**4"),
        ("0.001/(x - 5.3) + x", "0.001/(min(x, 5) - 5.3) + x"),
    ],
)
def test_input_is_limited_only_where_the_law_diverges(law, expected):
    x = np.linspace(1, 5, 50)
    rows = Observations(x[None], Formula.parse(law)({"x": x}), np.ones(50))
    schema = Schema((Column("x", "number"),), Column("y", "number"))
    limited = limit_inputs(Formula.parse(law), schema, rows, lambda table: table[0] < np.inf, max_distance=10)
    assert str(limited) == expected
    assert Formula.parse(expected) == limited


def test_exact_law_extrapolates_unchanged(sample_inputs, add_noise):
    X = sample_inputs(300, columns="a")
    model = ContextRegressor(random_state=1).fit(X, add_noise(np.exp(2 * X.a)))
    assert model.predict(pd.DataFrame({"a": [10]})) == pytest.approx([np.exp(20)], rel=0.01)


def test_approximate_law_is_bounded_beyond_the_data_and_predicts_as_printed():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(0.05, 10, 300)})
    y = rng.normal(1 / X.x + np.exp(X.x - 8), 1)
    model = ContextRegressor(random_state=1).fit(X, y)
    X_beyond = pd.DataFrame({"x": [-1, 0, 11]})
    predictions = model.predict(X_beyond)
    assert (abs(predictions - y.mean()) < 2 * np.ptp(y)).all()
    for row, context_index in enumerate(model.context_of(X_beyond)):
        assert Formula.parse(str(model.contexts_[context_index].models[0]))(X_beyond)[row] == predictions[row]


def test_value_is_clipped_if_a_new_combination_of_inputs_overshoots():
    a = np.linspace(1, 5, 50)
    rows = Observations(np.array([a, a + 0.1]), a, np.ones(50))
    schema = Schema((Column("a", "number"), Column("b", "number")), Column("y", "number"))
    for text, expected in [("a", "a"), ("50*(b - a) + a - 5", "clip(50*(b - a) + a - 5, 1.04, 4.96)")]:
        assert str(limit_outputs(0, [Formula.parse(text)], schema, rows)[0]) == expected


def test_time_gets_no_upper_limit_that_would_stop_a_fade():
    x = np.linspace(1, 5, 50)
    law = Formula.parse("(5.1 - clip(x, 5, 5.1))*10*x")
    rows = Observations(x[None], x, np.ones(50))
    schema = Schema((Column("x", "number"),), Column("y", "number"))
    assert limit_inputs(law, schema, rows, lambda table: table[0] < np.inf, max_distance=10, faded_column=0) == law
