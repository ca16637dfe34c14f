import datetime
import io

import openpyxl
import pandas as pd
import pytest

from learnscape.agents import InputError


def build_workbook(sheets, hidden_titles=(), merged_range=None):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden_titles else "visible"
        for row in rows:
            sheet.append(row)
        if merged_range:
            sheet.merge_cells(merged_range)
    workbook.active = len(sheets) - 1
    content = io.BytesIO()
    workbook.save(content)
    return content.getvalue()


SHEETS = {"old": [["y"], [1]], "about": [["A survey"], ["of 2024"]], "Adults": [["y"], [2]], "children": [["y"], [3]]}


@pytest.mark.parametrize(("sheet", "expected"), [(None, 2), ("CHILDREN", 3), ("4", 3), (4, 3), ("old", 1)])
def test_default_sheet_is_the_first_visible_one_with_the_columns(read_with_notes, sheet, expected):
    table, notes = read_with_notes(build_workbook(SHEETS, ["old"]), "t.xlsx", numbers=["y"], sheet=sheet)
    assert table["y"].tolist() == [expected]
    assert ('not "old" (hidden), "about", "children"' in notes) == (sheet is None)


def test_unknown_sheet_is_refused(read_with_notes):
    with pytest.raises(InputError, match=r'no sheet "teens"\. Its sheets are: old, about'):
        read_with_notes(build_workbook(SHEETS), "t.xlsx", sheet="teens")


def test_cells_keep_their_types(read_with_notes):
    row = [1.125, "0,5", "0011", datetime.datetime(1950, 2, 1, 10), datetime.time(9, 30), datetime.timedelta(hours=30)]
    table, _ = read_with_notes(build_workbook({"a": [["size", "x", "code", "day", "clock", "age"], row]}), "no-suffix")
    assert table.iloc[0].tolist() == [1.125, 0.5, "0011", row[3], pd.Timedelta("9:30:00"), row[5]]


def test_numeric_cell_ignores_the_decimal_mark_of_text_in_its_column(read_with_notes):
    table, _ = read_with_notes(build_workbook({"a": [["y"], [1.125], ["2,5"]]}), "t.xlsx")
    assert table["y"].tolist() == [1.125, 2.5]


def test_error_cell_is_treated_as_in_csv(read_with_notes):
    assert read_with_notes(build_workbook({"a": [["y"], [1], ["#N/A"]]}), "t.xlsx")[0]["y"].isna().tolist() == [0, 1]
    with pytest.raises(InputError, match='row 3, column "y": "#DIV/0!" is not a number'):
        read_with_notes(build_workbook({"a": [["y"], [1], ["#DIV/0!"]]}), "t.xlsx")


def test_vertically_merged_cell_applies_to_each_of_its_rows(read_with_notes):
    content = build_workbook({"a": [["chain", "y"], ["A", 1], [None, 2], ["B", 3]]}, merged_range="A2:A3")
    assert read_with_notes(content, "t.xlsx")[0]["chain"].tolist() == ["A", "A", "B"]
