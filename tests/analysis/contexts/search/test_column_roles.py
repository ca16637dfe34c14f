import numpy as np
import pandas as pd
import pytest

from learnscape.analysis import ContextRegressor
from learnscape.analysis.contexts.observations import Observations
from learnscape.analysis.contexts.schema import Column, Schema
from learnscape.analysis.contexts.search.column_roles import find_code_columns, find_time_column

SCHEMA = Schema((Column("code", "number"), Column("x", "number")), Column("y", "number"))


@pytest.mark.parametrize(
    ("effects", "expected"),
    [([0, 9, 0, 9, 0], [0]), ([0, 0, 0, 0, 9], []), ([0, 1, 4, 9, 16], []), ([9, 4, 0, 4, 9], []), ([0] * 5, [])],
    ids=["alternating", "threshold", "monotonic", "smooth", "none"],
)
def test_integers_are_codes_only_if_their_order_says_nothing(effects, expected):
    rng = np.random.default_rng(0)
    codes, x = rng.integers(5, size=300), rng.random(300)
    rows = Observations(np.array([codes, x]), rng.normal(np.take(effects, codes) + x, 0.1), np.ones(300))
    assert find_code_columns(SCHEMA, rows) == expected


def test_time_is_a_column_of_equal_steps_even_with_gaps():
    rng = np.random.default_rng(0)
    assert find_time_column(SCHEMA, np.array([rng.random(80), rng.permutation(100)[:80] / 12])) == 1
    assert find_time_column(SCHEMA, rng.random((2, 80))) is None


def test_text_with_150_labels_defines_contexts():
    rng = np.random.default_rng(0)
    stores = rng.integers(150, size=1500)
    X = pd.DataFrame({"store": [f"s{store}" for store in stores], "x": rng.uniform(0, 10, 1500)})
    regimes = rng.integers(2, size=150)[stores]
    model = ContextRegressor(random_state=1).fit(X, rng.normal(np.where(regimes, 2 * X.x, 30 - X.x), 0.3))
    assert len(set(zip(model.context_of(X), regimes, strict=True))) == len(model.contexts_) == 2


def test_regime_of_100_rows_in_60000_is_found(sample_inputs, add_noise):
    X = sample_inputs(60_000)
    is_rare = X.c.between(1.5, 1.5042)
    model = ContextRegressor(random_state=1).fit(X, add_noise(np.where(is_rare, 50 + X.a, 2 * X.a + X.b)))
    assert 80 < is_rare.sum() < 120
    assert (model.context_of(X) == is_rare).all()
