import pandas as pd
import pytest

from learnscape.agents import InputError


@pytest.mark.parametrize(
    ("cells", "expected_seconds"),
    [
        (["00:02:57", "23:59:59.5"], [177, 86399.5]),
        (["9:30", "10:00:15"], [34200, 36015]),
        (["12:05 AM", "1:30 pm"], [300, 48600]),
        (["36:00:00", "-0:00:10"], [129600, -10]),
        (["45:10", "1:02:03", "3:05"], [2710, 3723, 185]),
        (["1:02.5"], [62.5]),
        (["1 days 00:00:01", "-1 days +23:00:00", "2 days, 0:00:00"], [86401, -3600, 172800]),
        (["PT1H30M", "1h 30min", "45 s"], [5400, 5400, 45]),
    ],
)
def test_times_and_durations_are_parsed(parse_cells, cells, expected_seconds):
    assert parse_cells(*cells) == [pd.Timedelta(seconds=seconds) for seconds in expected_seconds]


def test_missing_time_is_nat(parse_cells):
    assert parse_cells("10:30", "NA") == [pd.Timedelta("10:30:00"), pd.NaT]


def test_repeated_ratios_are_labels(parse_cells):
    assert parse_cells(*["1:10", "1:20"] * 5) == ["1:10", "1:20"] * 5


def test_invalid_time_is_refused(parse_cells):
    with pytest.raises(InputError, match='"10:75" is not a time'):
        parse_cells("10:00", "10:15", "10:30", "10:75")
