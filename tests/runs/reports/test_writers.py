import csv
import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from learnscape.runs import read_table
from learnscape.runs.reports.report import Report
from learnscape.runs.reports.writers import format_csv

FRAGMENTS = [*"'-=+@ \t\n\r,;|\"#0.é", "11", "ed", "3*x", "NA", "Total", "kg"]
TEXTS = st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=3).map("".join)
ROWS = st.tuples(TEXTS, st.floats(allow_infinity=False), st.integers(-(2**48), 2**48), TEXTS)


def read_written_table(table, **arguments):
    with tempfile.TemporaryDirectory() as directory:
        Report("transmit", {}, saved_tables={"table": table}).save_files(Path(directory))
        return read_table(Path(directory, "table.csv"), **arguments)


@settings(max_examples=100)
@given(st.lists(ROWS, min_size=1, max_size=6), TEXTS)
def test_written_table_reads_back_equal(rows, name):
    table = pd.DataFrame(rows, columns=["state", "share", "count", name])
    result = read_written_table(table, text=["state", name], numbers=["share", "count"])
    pd.testing.assert_frame_equal(result, table, check_dtype=False, check_exact=True)


@given(st.lists(TEXTS, min_size=1, max_size=6))
def test_single_column_reads_back_equal(texts):
    assert read_written_table(pd.DataFrame({"state": texts}), text=["state"])["state"].tolist() == texts


@given(st.lists(TEXTS, min_size=1, max_size=6))
def test_no_cell_is_a_formula_in_a_spreadsheet(texts):
    table = pd.DataFrame({texts[0]: texts, "category": pd.Categorical(texts)})
    for row in csv.reader(io.StringIO(format_csv(table))):
        assert all(float(cell) <= 0 for cell in row if cell.lstrip().startswith(tuple("=+-@")))


@pytest.mark.parametrize("texts", [["-ed", "-3*x", "'tis", "'-ed"], ["0011", "011", "11", "1"], ["NA", "1", "2", "3"]])
def test_text_reads_back_equal_without_being_requested_as_text(texts):
    table = pd.DataFrame({"-form": texts, "value": [-1.5, np.nan, 1e-20, 2]})
    pd.testing.assert_frame_equal(read_written_table(table), table, check_exact=True)
