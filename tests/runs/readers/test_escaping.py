import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from learnscape.runs.readers.escaping import escape_text, unescape_text


@settings(max_examples=1000)
@given(st.text("'=+-@ \t\n019.eENAx", max_size=5))
def test_escaping_is_reversible_and_leaves_no_formula(text):
    cell = escape_text(text)
    assert unescape_text(cell) == text
    if cell.lstrip().startswith(tuple("=+-@")):
        assert float(cell) <= 0


@pytest.mark.parametrize(
    "text", ["-ed", "-3*x", "-e5", "=1+1", "+5", "@a", " =1", "0011", "2E3", "1" * 16, "NA", "'-ed"]
)
def test_text_that_a_spreadsheet_or_a_reader_would_change_is_escaped(text):
    assert escape_text(text) == f"'{text}"


@pytest.mark.parametrize("text", ["'tis", "'s", "'", "3", "0", "-3", "-0.50", "0.5", "1e-05", "a-b", "none", ""])
def test_other_text_is_unchanged_in_both_directions(text):
    assert escape_text(text) == unescape_text(text) == text
