import pytest

from learnscape.agents import InputError

ROWS = "1,2.5,a\n2,3.5,b\n3,4.5,a\n"
HEADER = "time,mass,site\n"
EXPECTED = {"time": [1, 2, 3], "mass": [2.5, 3.5, 4.5], "site": ["a", "b", "a"]}


@pytest.mark.parametrize("required_names", [[], ["mass"]])
@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("Results\n# Site: X\n" + HEADER + ROWS, 'lines 1 to 2: skipped as text above the header ("Results")'),
        (HEADER + "s,kg,\n" + ROWS, 'line 2: skipped as units or descriptions of the columns ("s,kg")'),
        (HEADER + "[s],[kg],[-]\n" + ROWS, "line 2: skipped as units"),
        (HEADER + "s,W m-2,name\n" + ROWS, "line 2: skipped as units"),
        (HEADER + "-,-,\n" + ROWS, "line 2: skipped as units"),
        (HEADER + "-,kg,-\n" + ROWS, "line 2: skipped as units"),
        (HEADER + "---,---,---\n" + ROWS, "line 2: skipped as units"),
        ("TOA5,Station,CR1000,1234\n" + HEADER + "TS,kg,\n,Avg,Smp\n" + ROWS, "lines 3 to 4: skipped as units"),
        (HEADER + "s,kg,\n1,2.5,a\n" + HEADER + "s,kg,\n2,3.5,b\n3,4.5,a\n", "lines 4 to 5: skipped as a repeated"),
        (HEADER + ROWS.replace("\n", "\n# restarted\n", 1), "line 3: skipped as a comment"),
        (HEADER + ROWS + "END\n", 'line 5: skipped as a note below the table ("END")'),
        ("```csv\n" + HEADER + ROWS + "```\n", "line 6: skipped as a note"),
        (HEADER + ROWS + "(3 rows)\n", "line 5: skipped as a note"),
        (HEADER + ROWS + "Exported on May 3, 2024\n", "line 5: skipped as a note"),
        (HEADER + ROWS + "\nSource:,a survey\nPage 1\n", "lines 6 to 7: skipped as a note"),
        (HEADER + ROWS + "Total,10.5\nMean,3.5\n", "lines 5 to 6: skipped as a total or mean"),
        (HEADER + ROWS + "Total,10.5\n\nSource: a survey\n", "line 5: skipped as a total"),
        ("# " + (HEADER + ROWS).replace(",", " ") + "End of the data file\n", "line 5: skipped as a note"),
    ],
)
def test_rows_that_are_not_data_are_skipped_with_a_note(read_with_notes, content, note, required_names):
    if content.startswith("# time") and not required_names:
        required_names = ["time", "mass"]
    table, notes = read_with_notes(content, numbers=required_names)
    assert table.to_dict("list") == EXPECTED
    assert note in notes


def test_questions_below_the_header_are_skipped(read_with_notes):
    table, notes = read_with_notes(HEADER + "How long?,How heavy?,Where?\n" + ROWS, numbers=["mass"])
    assert table.to_dict("list") == EXPECTED
    assert "line 2: skipped" in notes


def test_a_clean_file_has_no_notes(read_with_notes):
    assert read_with_notes(HEADER + ROWS)[1] == ""
    assert read_with_notes("sep=;\n" + (HEADER + ROWS).replace(",", ";"))[1] == ""


def test_a_sentence_below_labels_is_a_note_and_a_lone_label_is_data(read_with_notes):
    content = "site,mass\nOslo,1\nRome,2\n"
    assert len(read_with_notes(content + "Data are provisional.\n")[0]) == 2
    assert len(read_with_notes(content + "New York\n")[0]) == 3


@pytest.mark.parametrize("first_row", ["0,heavy,a", "n.d.,n.d.,c", "#DIV/0!,#REF!,c", "early,heavy,a"])
def test_an_invalid_first_row_is_refused_and_not_taken_for_units(read_with_notes, first_row):
    with pytest.raises(InputError, match=r"line 2, column .* is not a number"):
        read_with_notes(f"{HEADER}{first_row}\n{ROWS}", numbers=["mass"])


def test_every_skipped_column_has_a_note(read_with_notes):
    content = ",name,a,remarks\n0,x,1,see above\n1,y,2,\n"
    notes = read_with_notes(content, text=["name"], others="numbers")[1]
    assert "column 1 has no name" in notes
    assert '"remarks" has no numbers' in notes
    assert "not used: column 1, a, remarks" in read_with_notes(content, text=["name"], others="dropped")[1]


@pytest.mark.parametrize("first_name", ["", "Unnamed: 0"])
def test_a_saved_index_can_be_requested(read_with_notes, first_name):
    table, _ = read_with_notes(f"{first_name},y\n0,a\n1,b\n", numbers=["Unnamed: 0"])
    assert table["Unnamed: 0"].tolist() == [0, 1]


def test_a_blank_line_in_a_single_column_has_a_note(read_with_notes):
    assert "line 2: a blank line below it was skipped" in read_with_notes("y\n1\n\n3\n")[1]
