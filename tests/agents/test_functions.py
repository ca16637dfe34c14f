import numpy as np
import pytest

from learnscape.agents import Formula
from learnscape.agents.functions import FUNCTIONS

#: The reference for each function that numpy does not have under the same name.
NUMPY_EQUIVALENTS = {
    "negate": np.negative,
    "safe_divide": lambda a, b: np.where(b == 0, 1, a / b),
    "max": np.maximum,
    "min": np.minimum,
    "hinge": lambda a: np.maximum(a, 0),
}
EDGE_CASES = [0, -0.0, 1, np.pi, 709.7, -745, 1e22, 1e308, 1e-310, np.inf, -np.inf, np.nan]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_agrees_with_numpy_at_every_magnitude(name):
    rng = np.random.default_rng(0)
    columns = {"a": np.r_[rng.normal(size=3000) * 10 ** rng.uniform(-8, 8, 3000), EDGE_CASES]}
    if FUNCTIONS[name].arity == 2:
        columns["b"] = np.r_[rng.normal(size=3000), np.zeros(len(EDGE_CASES))]
    numpy_function = NUMPY_EQUIVALENTS.get(name) or getattr(np, name)
    with np.errstate(all="ignore"):
        expected = numpy_function(*columns.values())
    actual = Formula.from_function(name, *columns)(columns)
    np.testing.assert_allclose(actual, expected, rtol=2e-15)


def test_float32_columns_give_float32_values():
    angles = np.r_[np.linspace(-2e4, 2e4, 5001), 1e9].astype(np.float32)
    actual = Formula.parse("sin(x) + cos(x)")({"x": angles})
    assert actual.dtype == np.float32
    np.testing.assert_allclose(actual, np.sin(angles.astype(float)) + np.cos(angles.astype(float)), atol=1e-6)
