"""The rows that pandas parses must give the same table, notes and errors as those that are split into strings."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from learnscape.agents import InputError
from learnscape.runs import Upload
from learnscape.runs.readers.formats import delimited
from learnscape.runs.readers.raw_table import read_raw_table

ROW_COUNT = 30
SMALL_BLOCKS = {"HEAD_LINE_COUNT": 8, "LAYOUT_SAMPLE_ROWS": 5, "TAIL_LINE_COUNT": 2, "BLOCK_BYTES": 120}
ODD_CELLS = [
    *("", " ", "NA", "null", "nan", "inf", "1e999", "True", "two", "#DIV/0!", "0011", " 7 ", "+3", "1_0", "5%", "1/3"),
    *("-9999", "1.125", '"1,125"', '"1.234,5"', '"4"', "9007199254740993", "9" * 30, "'-ed", "'0011", "é", "\u00a01"),
    *('"a\nb"', '5" disk', '"', "1,2,3", "1;2;3", "\n", "\r", "2024-02-30", "2024-01-01 10:00", "\n# a comment\n"),
]


def build_rows(decimal_mark):
    return [
        [str(index), f"{index / 4}".replace(".", decimal_mark), "ab"[index % 2], f"2024-01-{index + 1:02}", "3"]
        for index in range(ROW_COUNT)
    ]


def read_outcome(read_with_notes, content, options):
    try:
        table, notes = read_with_notes(content, **options)
    except InputError as error:
        return str(error)
    return table.to_csv(), table.dtypes.tolist(), notes


@settings(max_examples=150, deadline=None)
@given(
    marks=st.sampled_from([",.", ";,", "\t.", " ."]),
    line_end=st.sampled_from(["\n", "\r\n"]),
    edits=st.lists(st.tuples(st.integers(0, ROW_COUNT - 1), st.integers(0, 4), st.sampled_from(ODD_CELLS)), max_size=3),
    options=st.sampled_from([{}, {"numbers": ["x"], "allow_missing": False}, {"text": ["n"]}, {"missing": "3,b"}]),
)
def test_blocks_give_the_same_outcome_as_strings(read_with_notes, marks, line_end, edits, options):
    separator, decimal_mark = marks
    rows = build_rows(decimal_mark)
    for row_index, column_index, cell in edits:
        rows[row_index][column_index] = cell
    content = "".join(separator.join(row) + line_end for row in [["n", "x", "label", "day", "last"], *rows])
    options = options | {"separator": separator}
    expected = read_outcome(read_with_notes, content, options)
    with mock.patch.multiple(delimited, MIN_BLOCK_LINE_COUNT=1, **SMALL_BLOCKS):
        assert read_outcome(read_with_notes, content, options) == expected


@pytest.mark.parametrize(("separator", "decimal_mark"), [(",", "."), (";", ",")])
def test_large_table_is_parsed_by_pandas_and_reads_back_exactly(read_with_notes, separator, decimal_mark):
    rng = np.random.default_rng(1)
    expected = pd.DataFrame({"x": rng.normal(size=50_000), "label": rng.choice(["a b", "c,d", "é"], 50_000)})
    expected["time"] = pd.date_range("2024-01-01", periods=len(expected), freq="min", unit="us")
    expected.loc[::7, "x"] = np.nan
    content = "Title\n" + expected.to_csv(sep=separator, decimal=decimal_mark, index=False, na_rep="NA") + "(end)\n"
    raw_table = read_raw_table(Upload("t.csv", content.encode()), allow_space_separator=False)
    assert len(raw_table.get_parsed_numbers(0).unparsed_indices) < 200
    pd.testing.assert_frame_equal(read_with_notes(content)[0], expected, check_exact=True, check_dtype=False)


def test_error_in_the_middle_of_a_large_table_names_its_line(read_with_notes):
    with pytest.raises(InputError, match='line 1003, column "y": "two"'):
        read_with_notes("x,y\n" + "1,2\n" * 1000 + "\n3,two\n" + "1,2\n" * 1000)


@pytest.mark.parametrize("labels", [["TRUE", "FALSE"], ["0011", "011"]])
def test_repeated_labels_in_a_large_table_stay_text(read_with_notes, labels):
    content = "x,label\n" + "".join(f"1.5,{label}\n" for label in labels * 1000)
    assert read_with_notes(content)[0]["label"].tolist() == labels * 1000
