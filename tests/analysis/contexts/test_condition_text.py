import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from learnscape.analysis.contexts.condition_text import format_condition
from learnscape.analysis.contexts.condition_tree import CategoryMembership, LinearThreshold, Split, assign_leaves
from learnscape.analysis.contexts.schema import Column, Schema
from learnscape.analysis.contexts.search.boundaries.splits import SplitFinder

ROW_COUNT = 18
NAMES = ["x", "class", "a b", "m²", "T (°C)", "a`b", 'say "hi"', "it's", "50%", "#", "a\\b", "2020", 7, "index", "é"]
INSTANTS = st.datetimes(datetime.datetime(1900, 1, 1), datetime.datetime(2100, 1, 1)) | st.datetimes(
    datetime.datetime(2020, 1, 1), datetime.datetime(2020, 1, 1, 0, 0, 0, 900)
)
TEXTS = st.text(max_size=4) | st.sampled_from(["a\\", '"', "`", "@x", "\n", "\u2028", "0011", "nan", "None", "&"])
DURATIONS = st.timedeltas(datetime.timedelta(days=-3), datetime.timedelta(days=400))
ZONE = datetime.timezone(datetime.timedelta(hours=5, minutes=30))


def build_series(elements, dtype):
    values = st.lists(elements, min_size=2, max_size=6)
    return values.map(lambda items: pd.Series((items * ROW_COUNT)[:ROW_COUNT], dtype=dtype))


def build_category(elements):
    with_missing = build_series(elements | st.none(), object)
    return (build_series(elements, None) | with_missing).map(lambda series: series.astype("category"))


SERIES = {
    "text": build_category(TEXTS) | build_series(st.sampled_from(["a", "", None, "b c"]), "string"),
    "integer labels": build_category(st.integers(-3, 3) | st.integers(-(2**62), 2**62)),
    "float labels": build_category(st.floats(allow_nan=False)),
    "boolean labels": build_category(st.booleans()),
    "date labels": build_category(INSTANTS) | build_category(st.dates()),
    "mixed labels": build_category(st.sampled_from(["rotary", 2, 3.0, 2.5])),
    "interval labels": build_series(st.integers(1, 9), int).map(lambda series: pd.cut(series, [0, 3, 6])),
    "float32": build_series(st.integers(-20, 20).map(lambda value: value / 100), "float32"),
    "numbers in text": build_series(st.integers(-50, 50).map(str), object),
    "booleans": build_series(st.booleans(), bool) | build_series(st.booleans(), "boolean"),
    "timestamps": build_series(INSTANTS, "datetime64[ns]"),
    "zoned timestamps": build_series(INSTANTS, "datetime64[us]").map(lambda series: series.dt.tz_localize(ZONE)),
    "periods": build_series(INSTANTS, "datetime64[us]").map(lambda series: series.dt.to_period("M")),
    "date objects": build_series(INSTANTS.map(datetime.datetime.date), object),
    "dates in text": build_series(INSTANTS.map(lambda instant: str(instant.date())), None),
    "timestamps in text": build_series(INSTANTS.map(datetime.datetime.isoformat), None),
    "zoned text": build_series(INSTANTS.map(lambda instant: instant.replace(tzinfo=ZONE).isoformat()), None),
    "durations": build_series(DURATIONS, "timedelta64[ns]"),
    "time objects": build_series(st.times(), object),
    "times in text": build_series(st.times().map(str), None),
    "minutes in text": build_series(st.times().map(lambda time: time.strftime("%H:%M")), None),
}


def encode_frame(X):
    frame = X.rename(columns=str)
    schema = Schema(tuple(Column.from_series(name, frame[name]) for name in frame), Column("y", "number"))
    return schema.columns, schema.encode_table(frame)


def assert_queries_match_leaves(X, tree, columns, table):
    leaves = assign_leaves(tree, table)
    for leaf in np.unique(leaves).tolist():
        condition = format_condition(tree, leaf, columns)
        assert list(X.query(condition).index) == list(np.flatnonzero(leaves == leaf)), condition


@pytest.mark.parametrize("series_type", SERIES)
@settings(max_examples=15)
@given(data=st.data())
def test_query_selects_exactly_the_rows_of_each_context(series_type, data):
    name = data.draw(st.sampled_from(NAMES))
    X = pd.DataFrame({name: data.draw(SERIES[series_type]), "z `1": np.arange(ROW_COUNT)})
    columns, table = encode_frame(X)
    split_finder = SplitFinder(columns, [0])
    (template,) = split_finder.list_single_column_templates()
    rng = np.random.default_rng(data.draw(st.integers(0, 100)))
    first, second = (split_finder.maximize_gain(template, table, rng.normal(size=ROW_COUNT)) for _ in range(2))
    tree = Split(first, Split(second, 0, 1), Split(LinearThreshold((1,), (1.0,), 8), Split(second, 2, 3), 0))
    assert_queries_match_leaves(X, tree, columns, table)


@pytest.mark.parametrize("weight", [1.0, -1.0, 100.0])
@pytest.mark.parametrize("dtype", [bool, "uint8", "uint64", "int8", "int64", "float32"])
def test_oblique_condition_does_not_overflow(dtype, weight):
    X = pd.DataFrame({"a": [0, 0, 100, 100], "b": [0, 100, 0, 100]}).astype(dtype)
    columns, table = encode_frame(X)
    for value in np.unique(table[0] + weight * table[1]):
        tree = Split(LinearThreshold((0, 1), (1.0, weight), float(value)), 0, 1)
        assert_queries_match_leaves(X, tree, columns, table)


def test_label_of_a_numeric_category_is_quoted_unless_it_is_a_number():
    column = Column("code", "category", ("1", "f()"), value_type="number")
    tree = Split(CategoryMembership((0,), (0,)), 0, 1)
    assert [format_condition(tree, leaf, [column]) for leaf in (0, 1)] == ["code == 1", 'code == "f()"']
