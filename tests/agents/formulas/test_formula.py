import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import sympy

from learnscape.agents import Formula, InputError


def test_long_formula_evaluates_and_copies_without_recursion():
    formula = Formula.parse("a + " * 2000 + "a")
    assert formula({"a": 1}) == 2001
    assert pickle.loads(pickle.dumps(formula)) == copy.deepcopy(formula) == Formula.parse(str(formula))


@pytest.mark.parametrize("name", ["E", "I", "lambda", "sin", "x 1", "température (°C)", "a`b", "µ", "50%_$"])
def test_any_column_name_formats_parses_and_exports(name):
    formula = Formula.from_function("multiply", 2, Formula.from_function("sin", name))
    assert Formula.parse(str(formula))({name: [1.0]}) == pytest.approx(2 * np.sin(1))
    assert formula.to_sympy() == 2 * sympy.sin(sympy.Symbol(name))
    assert name.replace("%_$", r"\%\_\$") in formula.to_latex()


def test_sympy_expression_computes_same_values(positive_table):
    formula = Formula.parse("safe_divide(a, b) - sqrt(c)*exp(-a) + log(b)**2/cos(c) + abs(tanh(a))**b")
    exported_function = sympy.lambdify(list(positive_table), formula.to_sympy())
    np.testing.assert_allclose(formula(positive_table), exported_function(*positive_table.to_numpy().T), rtol=1e-11)


def test_formula_evaluates_indicators_dates_and_constants():
    table = pd.DataFrame({"mode": ["x", "y"], "day": pd.to_datetime(["1970-01-01", "1974-01-01"])})
    assert Formula.parse('day + 10*(mode == "y")')(table).tolist() == [1970, 1984]
    assert Formula.parse("3")(table).tolist() == [3, 3]


@pytest.mark.parametrize(
    ("text", "data", "message"),
    [
        ("mode", pd.DataFrame({"mode": ["x", "y"]}), '"mode" must contain numbers, but row 0 contains "x"'),
        ("z", pd.DataFrame({"mode": ["x", "y"]}), 'no column "z"'),
        ("a + b", {"a": [1, 2], "b": [1, 2, 3]}, "equal lengths"),
        ("a", {"a": np.ones((2, 2), int)}, "one-dimensional"),
        ("a", [1, 2], "Pass a DataFrame"),
    ],
)
def test_invalid_data_raises_descriptive_error(text, data, message):
    with pytest.raises(InputError, match=message):
        Formula.parse(text)(data)
