import io
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnscape.agents import InputError
from learnscape.runs import Upload, read_table
from learnscape.runs.readers import raw_table

CLEAN_CSV = "town,code,day,price\nMálaga,0011,2024-01-31,1234.5\nZürich,0100,2024-02-01,\nNA,1100,2024-02-13,-0.25\n"
EXPECTED_TABLE = pd.DataFrame(
    {
        "town": ["Málaga", "Zürich", "NA"],
        "code": ["0011", "0100", "1100"],
        "day": pd.to_datetime(["2024-01-31", "2024-02-01", "2024-02-13"]),
        "price": [1234.5, np.nan, -0.25],
    }
)


def read_content(content, name="t.csv", **options):
    return read_table(Upload(name, content.encode() if isinstance(content, str) else content), **options)


def parse_column(*cells):
    return read_content("\n".join("k\t" + cell for cell in ["x", *cells]), columns=["x"])["x"].tolist()


def build_workbook():
    content = io.BytesIO()
    EXPECTED_TABLE.to_excel(content, startrow=2, startcol=1)
    return content.getvalue()


FILE_VARIANTS = {
    "clean": CLEAN_CSV,
    "semicolons": EXPECTED_TABLE.to_csv(sep=";", decimal=",", index=False, date_format="%d.%m.%Y"),
    "tabs": EXPECTED_TABLE.to_csv(sep="\t", index=False, na_rep="NA", date_format="%m/%d/%y"),
    "bars": EXPECTED_TABLE.to_csv(sep="|", index=False, date_format="%d %b %Y"),
    "pandas index": EXPECTED_TABLE.to_csv(),
    "index saved twice": EXPECTED_TABLE.reset_index(names="Unnamed: 0").to_csv(),
    "R": EXPECTED_TABLE.to_csv(quoting=2, na_rep="NA"),
    "R's write.table": EXPECTED_TABLE.to_csv(sep="\t", index_label=False, na_rep="NA"),
    "byte-order mark": CLEAN_CSV.encode("utf-8-sig"),
    "utf-16": CLEAN_CSV.encode("utf-16"),
    "cp1252": CLEAN_CSV.encode("cp1252"),
    "Windows lines": CLEAN_CSV.replace("\n", "\r\n"),
    "old Mac lines": CLEAN_CSV.replace("\n", "\r"),
    "title": "Results, May 2024\nprice\n\n" + CLEAN_CSV,
    "blank rows": CLEAN_CSV.replace("\n", "\n\n,,,\n"),
    "spaces": CLEAN_CSV.replace(",", " , "),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN_CSV.splitlines()),
    "letter case": CLEAN_CSV.replace("price", "PRICE "),
    "thousands": CLEAN_CSV.replace("1234.5", '"$1,234.50"').replace("-0.25", "−0.25"),
    "note below": CLEAN_CSV + "\nSource: a survey\n",
    "total below": CLEAN_CSV + "Total,,,1234.25\n",
    "joined files": CLEAN_CSV.replace("NA,", "town,code,day,price\nNA,"),
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_each_file_variant_gives_the_same_table(variant):
    pd.testing.assert_frame_equal(
        read_content(FILE_VARIANTS[variant], numbers=["price"]), EXPECTED_TABLE, check_dtype=False
    )


def test_a_workbook_gives_the_same_table():
    pd.testing.assert_frame_equal(
        read_content(build_workbook(), "t.xlsx", numbers=["price"]), EXPECTED_TABLE, check_dtype=False
    )


def test_header_is_found_without_requested_columns():
    assert read_content("Results, May 2024\nx,y\n1,2\n3,4\n").to_dict("list") == {"x": [1, 3], "y": [2, 4]}


def test_required_column_determines_the_separator():
    assert read_content("Results, May\ny;x, cm\n1,5;2,5\n", numbers=["y"]).to_dict("list") == {
        "y": [1.5],
        "x, cm": [2.5],
    }


def test_columns_get_the_requested_types():
    content = "Hypothesis,Prior,0,1\n1,1/3,80%,.2\n2,2/3,0.2,0.8\n"
    table = read_content(content, text=["hypothesis"], numbers=["prior", "z"], optional=["z"], others="numbers")
    assert table.to_dict("list") == {
        "hypothesis": ["1", "2"],
        "prior": [1 / 3, 2 / 3],
        "0": [0.8, 0.2],
        "1": [0.2, 0.8],
    }
    assert list(read_content(content, numbers=["prior"], others="dropped")) == ["prior"]


def test_exact_column_name_takes_precedence():
    assert read_content("x,X\n1,2\n", numbers=["X"], others="dropped")["X"].tolist() == [2]


def test_row_labeled_total_is_kept_if_it_is_not_a_sum():
    assert len(read_content("word,frequency\nnull,5\nthe,9\ntotal,2\n", text=["word"])) == 3


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1.234", "2.345,5"], [1234, 2345.5]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["0,125", "1,234", "-2,5e-1"], [0.125, 1.234, -0.25]),
        (["1 234,5", "1'000", "(2)", "1,5e3"], [1234.5, 1000, -2, 1500]),
        (["１．５", "1\u202f000"], [1.5, 1000]),
        (["1.234,5-", "12-", "3"], [-1234.5, -12, 3]),
        (["10²", "10³"], ["10²", "10³"]),
        (["1_0", "2_0"], ["1_0", "2_0"]),
        (["01/02/2024", "13/02/2024"], [pd.Timestamp("2024-02-01"), pd.Timestamp("2024-02-13")]),
        (["1/2/2024 1:30 PM", "1/13/2024"], [pd.Timestamp("2024-01-02 13:30"), pd.Timestamp("2024-01-13")]),
        (["March 3, 2024", "2024-03-04T01:00+01:00"], [pd.Timestamp("2024-03-03"), pd.Timestamp("2024-03-04")]),
        (["May", "June"], ["May", "June"]),
    ],
)
def test_number_and_date_formats_are_parsed(cells, expected):
    assert parse_column(*cells) == expected


def test_another_column_determines_the_decimal_mark():
    assert read_content("x;y\n1.234;0,5\n2.345;1,5\n")["x"].tolist() == [1234, 2345]
    assert read_content("x;y\n1.234;0.5\n2.345;1.5\n")["x"].tolist() == [1.234, 2.345]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "t.csv is empty"),
        ("x,y\n1,a\0b\n2,c\n", {"encoding": "utf-8"}, "line 2 contains a NUL"),
        ("x,y\n1,#DIV/0!\n2,#DIV/0!\n3,1\n", {}, '"#DIV/0!" is not a number'),
        ("x,y\n", {}, "no rows"),
        ("Sales\ndate,eur\n1,2\n", {"numbers": ["Price"]}, 'no column "Price". Its columns are: date, eur'),
        ("x,y\n1,2\n\n3,two\n", {"numbers": ["y"]}, 'line 4, column "y": "two" is not a number'),
        ("x,y\n1,2\n2,inf\n", {"numbers": ["y"]}, '"inf" is not a number'),
        ("x,y\n1,2\n2,2\n3,2\n4,2\n5O,2\n", {}, '"5O" is not a number'),
        ("x,y\n1,\n", {"text": ["y"], "allow_missing": False}, 'line 2, column "y" is empty'),
        ("x,y\n1,NA\n", {"numbers": ["y"], "allow_missing": False}, '"NA" is not a number'),
        ("x,y\n1,2\n2,1,5\n3,4\n", {}, "line 3 has 3 cells"),
        ("x;y\n1,234;1\n2,345;2\n", {}, '"1,234" could have decimals or thousands'),
        ("x;y\n1.234;1\n2.345;2\n", {}, '"1.234" could have decimals or thousands'),
        ("x;y\n1,5;1\n2.5;2\n", {"numbers": ["x"]}, "is not a number"),
        ("x,y\n01/02/2024,1\n01/03/2024,2\n", {}, '"01/02/2024" could have the day or the month first'),
        ("x,y\n13/02/2024,1\n01/13/2024,2\n", {}, '"01/13/2024" is not a date'),
        ("x,x\n1,2\n", {}, 'columns are called "x"'),
        ('x,y\n1,"2\n3,4\n', {}, "line 2: a quotation mark is not closed"),
        ('x\ty\n"\tP\na\tN\n"\tP\n', {"separator": "tab"}, "line 2: a quotation mark"),
        ("x\né", {"encoding": "ascii"}, "not in the encoding ascii"),
        ("x\n1", {"encoding": "klingon"}, "Unknown encoding"),
        ("x\n1", {"separator": ";;"}, "one character"),
        ("x\n1", {"name": "t.xlsx"}, "cannot be opened as a workbook"),
    ],
)
def test_invalid_file_raises_an_error_that_names_the_cause(content, options, message):
    with pytest.raises(InputError, match=message):
        read_content(content, **options)


def test_file_above_the_size_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(raw_table, "MAX_FILE_BYTES", 10)
    (tmp_path / "t.csv").write_text(CLEAN_CSV, encoding="utf-8")
    with pytest.raises(InputError, match="larger than"):
        read_table(tmp_path / "t.csv")


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=5), st.sampled_from([",.", ";,", "\t,"]))
def test_floats_round_trip_exactly(values, marks):
    table = pd.DataFrame({"x": [0.5, *values], "y": 1.0})
    pd.testing.assert_frame_equal(read_content(table.to_csv(sep=marks[0], decimal=marks[1]), numbers=["x"]), table)


@given(st.text('xy01,;."\n\t /-', max_size=40) | st.binary(max_size=40))
def test_any_content_gives_a_table_or_an_input_error(content):
    upload = Upload("t.csv", content.encode() if isinstance(content, str) else content)
    try:
        assert isinstance(read_table(upload), pd.DataFrame)
    except InputError as error:
        assert "t.csv" in str(error)


def test_a_rare_short_spelling_causes_a_warning_and_a_frequent_one_does_not():
    with pytest.warns(UserWarning, match='line 11, column "x": "vo" was read as a different label from "VO"'):
        assert read_content("x\n" + "VO\n" * 9 + "vo\n", labels=["x"])["x"].nunique() == 2
    with warnings.catch_warnings(action="error"):
        assert read_content("x\n" + "AA\nAa\naa\n" * 9, labels=["x"])["x"].nunique() == 3


def test_remarks_beside_numbers_are_dropped_and_an_invalid_cell_is_refused():
    assert list(read_content("name,a,Remarks\nx,1,see above\ny,2,\n", text=["name"], others="numbers")) == ["name", "a"]
    with pytest.raises(InputError, match='"two" is not a number'):
        read_content("name,a\nx,1\ny,two\n", text=["name"], others="numbers")


def test_unread_sheet_causes_a_warning():
    content = io.BytesIO()
    with pd.ExcelWriter(content) as workbook:
        for name, table in {"adults": EXPECTED_TABLE, "blank": pd.DataFrame(), "children": EXPECTED_TABLE}.items():
            table.to_excel(workbook, sheet_name=name)
    with pytest.warns(UserWarning, match='only the sheet "adults" was read, not "children"'):
        assert len(read_content(content.getvalue(), "t.xlsx")) == 3


def test_a_code_that_pandas_saved_as_a_float_is_the_same_code():
    with pytest.warns(UserWarning, match='"1.0" was read as "1"'):
        assert read_content("x\n1\n1\n1.0\n1.5\n", labels=["x"])["x"].tolist() == ["1", "1", "1", "1.5"]


def test_full_width_digits_are_normalized_and_superscripts_are_not():
    with pytest.warns(UserWarning, match='"１" was read as "1"'):
        table = read_content("x\n1\n1\n１\nkwa\nkʷa\n", labels=["x"])
    assert table["x"].tolist() == ["1", "1", "1", "kwa", "kʷa"]
