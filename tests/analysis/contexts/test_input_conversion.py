import numpy as np
import pandas as pd
import pytest

from learnscape.agents._base.errors import InputError
from learnscape.analysis import ContextRegressor

LOW_EFFORT = {"random_state": 1, "effort": 0.1}


def test_integer_column_names_are_matched_by_name(sample_inputs):
    X = sample_inputs(100, columns=[2, 0, 1])
    y = np.where(X[2] > 1.6, 3 * X[0], -X[0])
    model = ContextRegressor(random_state=1).fit(X, y)
    assert model.predict(X[[0, 1, 2]]) == pytest.approx(y)
    assert model.predict(X[[0, 2]]) == pytest.approx(y)
    rows = X.query(model.contexts_[0].condition)
    assert model.contexts_[0].models[0](rows) == pytest.approx(y[rows.index])
    with pytest.raises(InputError, match='needs the column "2"'):
        model.predict(X.rename(columns={2: 5}))


def test_integer_names_denote_the_columns_of_a_fitted_array(sample_inputs):
    X = sample_inputs(50, columns=[0, 1, 2])
    model = ContextRegressor(**LOW_EFFORT).fit(X.to_numpy(), 3 * X[0].to_numpy())
    assert model.predict(X[[2, 1, 0]]) == pytest.approx(3 * X[0])


def test_frame_without_names_is_read_as_an_array(sample_inputs):
    X = sample_inputs(50, columns=["x1", "x2", "x3"])
    model = ContextRegressor(**LOW_EFFORT).fit(X, 3 * X.x1)
    assert model.predict(pd.DataFrame(X.to_numpy())) == pytest.approx(3 * X.x1)


def test_polars_frame_is_matched_by_name_and_keeps_its_types(sample_inputs):
    pl = pytest.importorskip("polars")
    frame = sample_inputs(120, columns="ab")
    instants = pd.date_range("2021", periods=120, freq="h").to_numpy("datetime64[us]")
    X = pl.DataFrame({"a": frame.a.to_numpy(), "b": frame.b.to_numpy(), "time": instants}).with_columns(
        pl.col("time").dt.replace_time_zone("UTC"),
        code=pl.Series(["1", "2", None] * 40, dtype=pl.Categorical),
        text=pl.Series(["p", None] * 60),
        clock=pl.col("time").dt.time(),
        day=pl.col("time").dt.date(),
    )
    y = np.where(frame.index < 50, 3 * frame.a, np.where(frame.index % 3 == 0, 20 + frame.b, -frame.b))
    model = ContextRegressor(random_state=1).fit(X, pl.Series("power", y))
    schema = model.fitted_model_.schema
    expected_types = ["number", "number", "date", "category", "category", "duration", "date"]
    assert [column.column_type for column in schema.columns] == expected_types
    assert schema.target.name == "power"
    assert list(model.feature_names_in_) == X.columns

    reordered = X.select(X.columns[::-1]).with_columns(pl.col("time").dt.convert_time_zone("Asia/Tokyo"))
    assert model.predict(reordered) == pytest.approx(y)
    assert (model.diagnose(reordered, y).verdict == "ok").all()
    assert model.partial_fit(reordered, y).predict(X) == pytest.approx(y)


@pytest.mark.filterwarnings("error::UserWarning")
def test_same_instants_give_the_same_predictions_in_any_time_zone():
    instants = pd.Series(pd.date_range("2021-03-27", periods=72, freq="h", tz="Europe/Berlin"))
    y = np.where(instants.index < 30, 5.0, 9.0)
    X = pd.DataFrame({"time": instants})
    model = ContextRegressor(random_state=1).fit(X, y)
    in_tokyo = instants.dt.tz_convert("Asia/Tokyo")
    for times in (instants, in_tokyo, in_tokyo.astype(str), instants.astype(object)):
        assert model.predict(pd.DataFrame({"time": times})).tolist() == y.tolist()
    with pytest.warns(UserWarning, match="read as UTC"):
        assert model.predict(pd.DataFrame({"time": instants.dt.tz_convert(None)})).tolist() == y.tolist()
    assert len(X.assign(time=in_tokyo).query(model.contexts_[0].condition)) == 30


def test_times_of_day_in_text_give_a_readable_boundary():
    X = pd.DataFrame({"clock": [f"{minute // 60:02}:{minute % 60:02}" for minute in range(5, 1440, 10)]})
    model = ContextRegressor(random_state=1).fit(X, np.where(X.clock < "11:00", 5.0, 9.0))
    assert str(model) == 'when clock <= "11:00:00": y = 5\nwhen clock > "11:00:00": y = 9'
    with pytest.raises(InputError, match='"clock" must contain times'):
        model.predict(pd.DataFrame({"clock": [11]}))
