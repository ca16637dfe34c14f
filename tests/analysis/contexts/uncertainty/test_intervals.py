import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import t

from learnscape.agents import Formula, InputError
from learnscape.analysis import ContextRegressor
from learnscape.analysis.contexts.condition_tree import LinearThreshold, Split
from learnscape.analysis.contexts.observations import Observations
from learnscape.analysis.contexts.schema import Column, Schema
from learnscape.analysis.contexts.uncertainty.boundaries import estimate_uncertainty

SCHEMA = Schema((Column("x", "number"),), Column("y", "number"))


def estimate_lines(x, y, tree, masks, **options):
    laws = [Formula.parse("{}*x + {}".format(*np.polyfit(x[mask], y[mask], 1))) for mask in masks]
    rows = Observations(x[None], y, np.ones(len(x)))
    return estimate_uncertainty(SCHEMA, tree, laws, rows, np.ones(len(x), bool), **options)


def assert_covers_95_percent(is_covered):
    assert np.mean(is_covered) == pytest.approx(0.95, abs=3 * np.sqrt(0.95 * 0.05 / len(is_covered)))


def test_interval_of_a_slope_is_that_of_the_jackknife():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 10, 50)
    y = rng.normal(2 * x + 3, x)
    slope = np.polyfit(x, y, 1)[0]
    changes = [np.polyfit(np.delete(x, row), np.delete(y, row), 1)[0] - slope for row in range(50)]
    half_width = t.ppf(0.975, 48) * np.linalg.norm(changes)
    assert estimate_lines(x, y, 0, [x > 0]).laws[0].intervals[0] == pytest.approx(
        [slope - half_width, slope + half_width]
    )


def test_interval_of_a_trend_allows_for_autocorrelation():
    x = np.arange(500.0)
    is_covered = []
    for seed in range(600):
        y = 0.1 * x + 3 + lfilter([1], [1, -0.7], np.random.default_rng(seed).normal(size=500))
        low, high = estimate_lines(x, y, 0, [x >= 0], time_column=0).laws[0].intervals[0]
        is_covered.append(low < 0.1 < high)
    assert_covers_95_percent(is_covered)


@pytest.mark.parametrize("jump", [0, 1.5])
def test_boundary_intervals_cover_a_kink_and_a_weak_jump(jump):
    is_covered = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"x": rng.uniform(0, 10, 200)})
        y = rng.normal(2 * abs(X.x - 4.3) + 2 * jump * (X.x > 4.3), 0.2 + 0.1 * X.x)
        boundaries = ContextRegressor(template="a + b*x", random_state=seed).fit(X, y).boundaries_
        is_covered.append(((boundaries["low"] < 4.3) & (boundaries["high"] > 4.3)).any())
    assert_covers_95_percent(is_covered)


def test_interval_of_a_clear_jump_is_within_the_gap_between_two_rows():
    x = np.r_[np.linspace(0, 4, 50), np.linspace(6, 10, 50)]
    y = np.random.default_rng(0).normal(x + 20 * (x > 5), 0.1)
    (boundary,) = estimate_lines(x, y, Split(LinearThreshold((0,), (1.0,), 5), 0, 1), [x < 5, x > 5]).boundaries
    assert boundary == (pytest.approx(4.05), pytest.approx(5.95), False)


def test_prediction_intervals_follow_noise_that_grows_and_is_skewed():
    def sample_rows(row_count, seed):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"x": rng.uniform(1, 10, row_count)})
        return X, 3 * X.x + X.x * (rng.exponential(size=row_count) - 1) / 5

    model = ContextRegressor(template="a + b*x", max_contexts=1, random_state=1).fit(*sample_rows(3000, seed=0))
    X, y = sample_rows(30_000, seed=1)
    intervals = model.predict_interval(X)
    for is_outside in (y < intervals["low"], y > intervals["high"]):
        rates = is_outside.groupby(pd.qcut(X.x, 3), observed=True).mean()
        assert rates.tolist() == pytest.approx([0.05] * 3, abs=3 * np.sqrt(0.05 * 0.95 / 1000))


def test_boundary_on_a_date_is_a_timestamp_and_a_new_label_gets_every_contexts_interval():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"day": pd.date_range("2020", periods=200), "kind": rng.choice(list("pq"), 200)})
    y = rng.normal(np.where(X.kind == "p", 20, 10 * (X.day > "2020-04-10")), 0.1)
    model = ContextRegressor(template="level", random_state=1).fit(X, y)
    (boundary,) = model.boundaries_.itertuples()
    assert pd.Timestamp("2020-04-01") < boundary.low <= boundary.value <= boundary.high < pd.Timestamp("2020-04-20")
    with pytest.warns(match="has not seen"):
        interval = model.predict_interval(X[:1].assign(kind="new"))
    assert interval.iloc[0].tolist() == pytest.approx([0, 20], abs=0.3)


@pytest.mark.parametrize("level", [0, 1, 90, -0.5, "high", np.nan])
def test_invalid_confidence_level_is_named(original_model, sample_inputs, level):
    with pytest.raises(InputError, match="confidence_level must be"):
        original_model.predict_interval(sample_inputs(3), level)


def test_edited_law_has_no_intervals(model):
    model.contexts_[0].models[0] = Formula.parse("b")
    with pytest.raises(InputError, match="edited"):
        _ = model.constants_
