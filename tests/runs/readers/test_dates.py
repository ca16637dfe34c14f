import datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnscape.agents import InputError


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("31-Dec-70", "1970-12-31"),
        ("31-Dec-68", "2068-12-31"),
        ("31.12.70", "1970-12-31"),
        ("31DEC2024", "2024-12-31"),
        ("Sept 2024", "2024-09-01"),
        ("2024-01-31 10:00 GMT+2", "2024-01-31 08:00"),
        ("2024-01-31 10:00 UTC-05:30", "2024-01-31 15:30"),
        ("2024-01-31T10:00:00+0200", "2024-01-31 08:00"),
        ("2024-01-31 10:00 CET", "2024-01-31 09:00"),
        ("2024-01-31 24:00", "2024-02-01"),
        ("31/01/2024 12:05 am", "2024-01-31 00:05"),
        ("Mon May 03 2021 10:00:00 GMT+0200 (Central European Summer Time)", "2021-05-03 08:00"),
        ("Mon, 3 May 2021 10:00:00.25 GMT", "2021-05-03 10:00:00.25"),
    ],
)
def test_date_is_parsed_by_the_stated_rule(parse_cells, cell, expected):
    assert parse_cells(cell) == [pd.Timestamp(expected)]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "01/03/2024"], "day or the month first. Set date_order="),
        (["24-01-30", "24-01-31", "24-02-01"], "year first or last. Set date_order="),
        (["31-Dec-67", "31-Dec-68", "31-Dec-69"], '"31-Dec-68" could be in the 1900s or the 2000s'),
        (["2024-01-31 10:00 CST"], "known zone"),
        (["2024-01-31 25:00"], "is not a time"),
        (["2024-01-31", "2024-02-30"], '"2024-02-30" is not a date'),
        (["2024-01-31", "2024-02-01", "2024-02-02", "today"], '"today" is not a date'),
    ],
)
def test_undecidable_or_invalid_date_is_refused(parse_cells, cells, message):
    with pytest.raises(InputError, match=message):
        parse_cells(*cells)


@pytest.mark.parametrize(("order", "expected"), [("dmy", "2003-02-01"), ("MDY", "2003-01-02"), ("ymd", "2001-02-03")])
def test_date_order_settles_an_ambiguous_date(parse_cells, order, expected):
    assert parse_cells("01/02/03", date_order=order) == [pd.Timestamp(expected)]


@given(
    st.lists(st.datetimes(datetime.datetime(1700, 1, 1), datetime.datetime(2200, 1, 1)), min_size=1, max_size=4),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S.%f", "%d.%m.%Y %H:%M:%S,%f", "%A, %B %d, %Y %I:%M:%S.%f %p"]),
)
def test_formatted_timestamps_read_back_equal(parse_cells, timestamps, date_format):
    assert parse_cells(*(timestamp.strftime(date_format) for timestamp in timestamps)) == timestamps
