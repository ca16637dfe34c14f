import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnscape.agents import Formula
from learnscape.analysis.contexts.forms import Form, parameterize_law
from learnscape.analysis.contexts.schema import Column, Schema

SCHEMA = Schema((Column("x", "number"), Column("c0", "number")), Column("y", "number"))
TABLE = np.random.default_rng(0).uniform(1, 10, (2, 50))


@pytest.mark.parametrize(
    ("law", "form", "values"),
    [
        ("74 - 2*x", "c_0 + c_1*x", [74, -2]),
        ("2*x + 1", "c_0*x + c_1", [2, 1]),
        ("3*x**3", "c_0*x**3", [3]),
        ("100/(1 + exp(-0.7*(x - 9)))", "c_0/(1 + exp(c_1*(x - c_2)))", [100, -0.7, 9]),
        ("5*log(max(x, 2))", "c_0*log(max(x, 2))", [5]),
        ("4*(clip(x, 2, 5) - 2)*(8 - clip(c0, 3, 8))", "c_0*(clip(x, 2, 5) - 2)*(8 - clip(c0, 3, 8))", [4]),
    ],
)
def test_only_fitted_constants_become_parameters(law, form, values):
    actual_form, actual_values = parameterize_law(Formula.parse(law), SCHEMA, TABLE)
    assert str(actual_form.formula) == form
    assert actual_values.tolist() == values


@given(
    st.lists(st.floats(-5, 5, allow_subnormal=False).filter(lambda value: abs(value) > 0.01), min_size=3, max_size=3)
)
def test_law_has_the_values_and_the_derivatives_of_its_form(values):
    a, b, c = values
    form = Form(Formula.parse("a - b*x + a*sin(x + c)"), "abc")
    x = TABLE[0]
    law = form.build_law(values)
    assert law({"x": x}) == pytest.approx(a - b * x + a * np.sin(x + c))
    assert form.read_values(Formula.parse(str(law))).tolist() == values
    _, jacobian = form.evaluate_with_jacobian(np.array(values), x[None])
    assert jacobian == pytest.approx(np.array([1 + np.sin(x + c), -x, a * np.cos(x + c)]), abs=1e-5)
