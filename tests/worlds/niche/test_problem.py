import numpy as np
import pandas as pd
import pytest

from learnscape.agents import InputError
from learnscape.worlds import NicheWorld
from learnscape.worlds.niche.problem import RegressionProblem, add_lag_columns


def test_empty_column_and_row_names_are_not_inputs(build_piecewise_table):
    table = build_piecewise_table().assign(remarks=np.nan, rownames=range(600))
    assert NicheWorld(table, "y", "a", population=10).problem.inputs == ("a", "b", "c")


def test_lag_columns_start_at_first_complete_row():
    table = add_lag_columns(pd.DataFrame({"y": [1, 2, 3, 4]}), "y", [1, 2])
    assert table.to_dict("list") == {"y": [3, 4], "y_lag1": [2, 3], "y_lag2": [1, 2]}


@pytest.mark.parametrize("over", [[], ["a"], ["a", "b"]])
def test_problem_from_arrays_gives_same_run_as_table(build_piecewise_table, over):
    table = build_piecewise_table(100)
    inputs = {name: table[name].to_numpy() for name in ("c", "b")}
    positions = table[over].to_numpy().T if over else None
    problem = RegressionProblem.from_arrays(inputs, table.y.to_numpy(), positions)
    options = {"population": 30, "depth": 2, "mutation": 0.3, "seed": 1}

    actual = NicheWorld(problem, **options).run(3)
    expected = NicheWorld(table, "y", over, lags=0, inputs=list(inputs), **options).run(3)
    assert actual.summary() == expected.summary()
    np.testing.assert_array_equal(actual.compound().predicted, expected.compound().predicted)


def test_problem_from_arrays_rejects_missing_values_and_column_roles():
    inputs = {"a": np.arange(3.0)}
    with pytest.raises(InputError, match="observed has a missing"):
        RegressionProblem.from_arrays(inputs, np.full(3, np.nan))
    with pytest.raises(InputError, match="lags cannot be set"):
        NicheWorld(RegressionProblem.from_arrays(inputs, np.ones(3)), lags=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "A target is required"),
        ({"target": "z"}, 'Unknown target column "z"'),
        ({"target": "y", "over": "a,b,c"}, "one or two columns"),
        ({"target": "y", "over": "y"}, "is the target"),
        ({"target": "y"}, "lags up to 16 need at least 17"),
    ],
)
def test_invalid_column_roles_raise_descriptive_error(build_piecewise_table, arguments, message):
    with pytest.raises(InputError, match=message):
        NicheWorld(build_piecewise_table(10), **arguments)


@pytest.mark.parametrize(
    ("values", "message"),
    [([1, 2, "oops"], 'row 2 contains "oops"'), ([1, None, 3], '"y" has a missing value .* in row 1')],
)
def test_invalid_value_raises_error_with_its_row(values, message):
    with pytest.raises(InputError, match=message):
        NicheWorld(pd.DataFrame({"y": values}), lags=1)
