import copy
import math
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sympy

from learnscape.agents import Formula, InputError, formula_function
from learnscape.agents.formulas.simplification import simplify_formula
from learnscape.agents.functions import FUNCTIONS
from learnscape.analysis import ContextRegressor
from learnscape.worlds import NicheWorld

X = np.linspace(-4, 4, 601)


@pytest.fixture(autouse=True)
def restore_functions():
    original = dict(FUNCTIONS)
    yield
    FUNCTIONS.clear()
    FUNCTIONS.update(original)


def compute_bell(x, width=1.0):
    return math.exp(-x * x / width)


def define_bump():
    @formula_function
    def bump(x):
        return 1 / (1 + 4 * x * x) - compute_bell(x - 2)

    return bump


def compute_expected_bump(x):
    return 1 / (1 + 4 * x * x) - np.exp(-((x - 2) ** 2))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_parsed_formula_calls_the_function_and_its_helpers(dtype):
    bump = define_bump()
    offset = 3

    @formula_function
    def mix(a, b, weight=0.25):
        return weight * a + bump(b) + offset

    formula = Formula.parse("mix(x, 2*x)")
    assert str(formula) == "mix(x, 2*x)"
    assert formula({"x": X.astype(dtype)}) == pytest.approx(0.25 * X + compute_expected_bump(2 * X) + 3, abs=1e-5)
    assert simplify_formula(Formula.parse("bump(1)")).nodes == (pytest.approx(bump(1.0)),)


def test_exception_makes_the_formula_undefined():
    @formula_function
    def checked(x):
        if x < 0:
            raise ValueError("negative")
        return x > 1

    np.testing.assert_array_equal(Formula.parse("checked(x)")({"x": [-1, 0.5, 2]}), [np.nan, 0, 1])


def test_new_definition_replaces_the_old_one_and_keeps_other_functions():
    def define_scaled(factor):
        @formula_function
        def scaled(x):
            return factor * x

    define_scaled(2)
    define_bump()
    assert Formula.parse("scaled(x)")({"x": 1}) == 2
    define_scaled(3)
    assert Formula.parse("scaled(x) + bump(x)")({"x": 1}) == pytest.approx(3 + compute_expected_bump(1))
    assert [primitive.code for primitive in FUNCTIONS.values()] == list(range(1, len(FUNCTIONS) + 1))


def test_sympy_export_is_an_undefined_function_unless_one_is_given():
    define_bump()

    @formula_function(symbolic=lambda sympy, x: sympy.erf(x))
    def error_function(x):
        return math.erf(x)

    x = sympy.Symbol("x")
    assert Formula.parse("bump(x) + error_function(x)").to_sympy() == sympy.Function("bump")(x) + sympy.erf(x)


def test_pickled_formula_carries_the_function_to_another_process():
    define_bump()
    formula = Formula.parse("bump(x)")
    assert pickle.loads(pickle.dumps(formula)) == copy.deepcopy(formula) == formula
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer)({'x': 1}).item())"
    output = subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(formula))
    assert float(output) == pytest.approx(compute_expected_bump(1))


def test_niche_world_evolves_the_function():
    table = pd.DataFrame({"x": X, "y": compute_expected_bump(X)})
    functions = ["add", define_bump()]
    world = NicheWorld(table, target="y", over="x", inputs="x", functions=functions, depth=2, seed=1).run(20)
    assert world.summary()["compound_error"] < 1e-9


def test_context_regressor_finds_the_function_and_saves_its_name(tmp_path):
    table = pd.DataFrame({"x": X})
    define_bump()
    regressor = ContextRegressor(functions="add,multiply,bump", effort=0.1, random_state=1)
    regressor.fit(table, 3 * compute_expected_bump(X) + 1).save(tmp_path / "model.json")
    predictions = ContextRegressor.load(tmp_path / "model.json").predict(table)
    assert predictions == pytest.approx(3 * compute_expected_bump(X) + 1, abs=1e-6)
    del FUNCTIONS["bump"]
    with pytest.raises(InputError, match="define it with @formula_function"):
        ContextRegressor.load(tmp_path / "model.json")


def test_invalid_functions_are_refused():
    def sin(x):
        return x

    def triple(a, b, c):
        return a

    for function, message in [(sin, "built-in"), (triple, "1 or 2"), (lambda x: x, "with def"), (np.sinh, "with def")]:
        with pytest.raises(InputError, match=message):
            formula_function(function)

    @formula_function
    def tabulated(x):
        return pd.Series([x]).sum()

    with pytest.raises(InputError, match=r"tabulated cannot be compiled: pandas\.Series is not available"):
        Formula.parse("tabulated(x)")({"x": 1})
