import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from learnscape.runs import read_table
from learnscape.runs.reports.report import Report

FRAGMENTS = [*"'-=@ \r\n,;\"#0.", "11", "ed", "NA", "Total", "kg", "red", "Red"]
TEXTS = st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=3).map("".join)
NUMBERS = st.sampled_from([-9999.0, 1.125, 0.0, float("nan")]) | st.floats(allow_infinity=False)


@pytest.mark.filterwarnings("error::learnscape.runs.readers.notes.ReaderWarning")
@settings(max_examples=100, deadline=None)
@given(st.lists(st.tuples(TEXTS, NUMBERS), min_size=1, max_size=5))
def test_saved_table_reads_back_equal_whatever_the_options(tmp_path_factory, rows):
    directory = tmp_path_factory.mktemp("results")
    table = pd.DataFrame(rows, columns=["state", "share"])
    Report("markov", {}, tables={"states": table}).save_files(directory)
    result = read_table(directory / "states.csv", labels=["state"], states=["state"], separator=";", decimal=",")
    pd.testing.assert_frame_equal(result, table, check_exact=True)
