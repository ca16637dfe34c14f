import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnscape.agents import InputError
from learnscape.analysis import ContextRegressor
from learnscape.analysis.contexts.observations import Observations, merge_duplicates


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.integers(1, 4)), min_size=1, max_size=40))
def test_merging_keeps_each_rows_total_weight_and_treats_weights_as_copies(rows):
    x, y, weights = np.array(rows, float).T
    weighted = Observations(x[None], y, weights)
    copies = weighted.select_rows(np.arange(len(y)).repeat(weights.astype(int))[::-1])
    merged = merge_duplicates(weighted)
    for array, expected in zip(
        merged, merge_duplicates(copies._replace(weights=np.ones(copies.row_count))), strict=True
    ):
        assert np.array_equal(array, expected)
    totals = pd.Series(merged.weights).groupby([merged.table[0], merged.target]).sum()
    assert totals.to_dict() == pytest.approx(pd.Series(weights).groupby([x, y]).sum().to_dict())


def test_copies_of_continuous_rows_are_one_piece_of_evidence_but_chance_repeats_are_not():
    rng = np.random.default_rng(0)
    copies = Observations(rng.random((2, 40)).repeat(5, axis=1), rng.random(40).repeat(5), np.ones(200))
    assert merge_duplicates(copies).weights.tolist() == [5] * 40
    survey = Observations(
        rng.integers(5, size=(1, 1000)).astype(float), rng.integers(2, size=1000) * 1.0, np.ones(1000)
    )
    assert merge_duplicates(survey).row_count == 1000


def test_lookup_table_with_three_distinct_rows_is_fitted_exactly():
    X = pd.DataFrame({"kind": list("pqr") * 50})
    y = X.kind.map({"p": 1, "q": 5, "r": 2})
    assert ContextRegressor(random_state=1).fit(X, y).predict(X) == pytest.approx(y)


@pytest.mark.parametrize("template", [None, "p + q*a"])
def test_weighted_fit_equals_weighted_least_squares(sample_inputs, template):
    X = sample_inputs(300, columns="a")
    is_heavy = np.arange(300) % 2 == 0
    y = np.random.default_rng(1).normal(10 + 3 * X.a + np.where(is_heavy, 0, 1), 0.3)
    weights = np.where(is_heavy, 9, 1)
    model = ContextRegressor(template=template, random_state=1).fit(X, y, weights)
    expected = np.polyval(np.polyfit(X.a, y, 1, w=np.sqrt(weights)), X.a)
    assert model.predict(X) == pytest.approx(expected, abs=0.1)  # an unweighted fit is 0.4 higher


def test_huge_weights_are_no_evidence(sample_inputs, add_noise):
    model = ContextRegressor(random_state=1).fit(sample_inputs(40), add_noise(np.zeros(40), 1), 1000)
    assert str(model).startswith("One constant")


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -2, 1], "is -2 in row 1"),
        ([1, 1, np.nan], "is nan in row 2"),
        ([0, 0, 0], "is zero"),
        ([1], "has the shape"),
    ],
)
def test_invalid_weights_are_named(sample_inputs, weights, message):
    with pytest.raises(InputError, match=f"sample_weight {message}"):
        ContextRegressor().fit(sample_inputs(3), [1, 2, 3], weights)
