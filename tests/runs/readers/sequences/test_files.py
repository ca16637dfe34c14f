import warnings

import pytest

from learnscape.agents import InputError
from learnscape.runs import Upload
from learnscape.runs.readers.notes import collect_reader_notes
from learnscape.runs.readers.raw_table import read_raw_table
from learnscape.runs.readers.sequences.files import read_sequences


def parse_sequences(text, *, state=None, sequence=None, step=None, **options):
    """Return each sequence as the concatenation of its states, and the notes."""
    with collect_reader_notes() as notes, warnings.catch_warnings(action="ignore"):
        table = read_raw_table(Upload("table.csv", text.encode()), allow_space_separator=True)
        column_names = {"state": state, "sequence": sequence, "step": step}
        sequences = read_sequences(table, column_names, ["state"], **options).get_sequences("state")
    return ["".join(states) for states in sequences.unpack_results(sequences.values)], "\n".join(notes)


def build_long_table(name, steps):
    return f"{name},state\n" + "".join(f"{step},{state}\n" for step, state in zip(steps, "abcde", strict=True))


@pytest.mark.parametrize(
    ("name", "steps", "expected_sequences"),
    [
        ("step", [1, 2, 5, 9, 14], ["ab", "c", "d", "e"]),
        ("time", [1, 2, 3, 5, 6], ["abc", "de"]),
        ("year", [2024, 2023, 2021, 2020, 2019], ["edc", "ba"]),
        ("wave", ["w1", "w2", "w10", "w11", "w3"], ["abe", "cd"]),
        ("step", [0, 10, 20, 40, 50], ["abcde"]),
        ("time", [0, 61, 62, 63, 160], ["abcde"]),
        ("time", [1700000000 + second for second in (0, 1, 2, 3, 60)], ["abcde"]),
        ("time", [5, 9, 9, 30, 31], ["abcde"]),
        ("time", [31, 30, 9, 9, 5], ["edcba"]),
        ("event_id", [1, 2, 3, 4, 9], ["abcde"]),
        ("Unnamed: 0", [9, 0, 1, 2, 3], ["bcdea"]),
        ("time", ["9:05", "10:00", "9:01", "9:02", "11:30"], ["cdabe"]),
        ("time", ["23:10", "23:50", "00:05", "00:06", "01:30"], ["abcde"]),
        ("date", [f"2024-01-0{day}" for day in (9, 4, 3, 2, 1)], ["edcba"]),
    ],
)
def test_only_numbered_steps_mark_missing_steps(name, steps, expected_sequences):
    assert parse_sequences(build_long_table(name, steps), step=name)[0] == expected_sequences


def test_split_at_gaps_overrides_the_default():
    assert parse_sequences(build_long_table("step", [1, 2, 3, 5, 6]), split_at_gaps=False)[0] == ["abcde"]
    assert parse_sequences(build_long_table("time", [0, 10, 20, 40, 50]), split_at_gaps=True)[0] == ["abc", "de"]


def test_unnamed_column_can_be_selected():
    assert parse_sequences(",state\n1,a\n0,b\n", step="Unnamed: 0")[0] == ["ba"]
    assert parse_sequences("Unnamed: 0,state\n0,a\n0,b\n1,c\n", sequence="Unnamed: 0")[0] == ["ab", "c"]


@pytest.mark.parametrize(
    ("text", "expected_sequences", "note"),
    [
        ("user,state\nx,a\nx,b\ny,c\ny,d\n", ["ab", "cd"], ""),
        ("id,state\n1,a\n2,b\n1,c\n2,d\n", ["abcd"], 'not used: "id"'),
        ("id,state\n1,a\n2,b\n3,c\n4,d\n", ["abcd"], 'not used: "id"'),
        ("generation,participant,state\n1,x,a\n2,y,b\n3,x,c\n4,y,d\n", ["abcd"], 'not used: "participant"'),
        ("date,state\n2024-01-02,a\n2024-01-01,b\n", ["ba"], ""),
        ("date,state\nMonday,a\nTuesday,b\n", ["ab"], "keep the order of the file"),
        ("state,remark\na,\nb,\n,absent\nc,\n", ["ab", "c"], "line 4: a step with no state"),
    ],
)
def test_default_columns_of_a_long_table(text, expected_sequences, note):
    sequences, notes = parse_sequences(text)
    assert sequences == expected_sequences
    assert note in notes


@pytest.mark.parametrize("lines", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "id,jan,feb,mar\n1,a,a,b\n2,b,a,\n",
        "Panel\n\nperson;sex;wave 1;wave 2;wave 3\nAnn;f;a;a;b\nBo;f;b;a;NA\n",
        "id,Nov,Dec,Jan\n1,a,a,b\n2,b,a,\n",
        "id,Jan 2024,Dec 2023,Nov 2023\n1,b,a,a\n2,,a,b\n",
        "id,2024-01,2023-12,2023-11\n1,b,a,a\n2,,a,b\n",
        "t1,t10,t2\na,b,a\nb,,a\n",
        "id,2022,2021,2020\n1,b,a,a\n2,,a,b\n",
        "id,1,2,3\n1,a,a,b\n2,b,a,\n",
        ",before,during,after\n0,a,a,b\n1,b,a,\n",
    ],
)
def test_wide_table_has_a_sequence_in_each_row(text, lines):
    assert parse_sequences(text, lines=lines)[0] == ["aab", "ba"]


def test_wide_table_of_numbered_states_excludes_its_other_numbers():
    sequences, notes = parse_sequences("id,sex,t1,t2,t3\n1,1,1,2,2\n2,2,2,1,\n")
    assert sequences == ["122", "21"]
    assert 'not used: "sex"' in notes


def test_wide_table_with_several_series_needs_a_selection():
    text = "id,job1,job2,job3,home1,home2,home3\n1,a,a,b,x,y,x\n2,b,a,a,y,y,y\n"
    with pytest.raises(InputError, match=r'begin with "job1", "home1"\. Select one with state='):
        parse_sequences(text)
    assert parse_sequences(text, state="home1:home3")[0] == ["xyx", "yyy"]
    assert parse_sequences(text, state="job3,job1")[0] == ["ba", "ab"]


@pytest.mark.parametrize(
    ("text", "expected_sequences"),
    [
        ("a,a,b\nb,NA,NA\n", ["aab", "b"]),
        ("Careers in 2024\na,b\nb,a\n", ["ab", "ba"]),
        ("a,b,,c,d\n", ["ab", "cd"]),
        ("p1,a,b\np2,b,a\n", ["ab", "ba"]),
        ("1 2 3\n2 1 1\n3 3\n", ["123", "211", "33"]),
        ("I run home\nYou walk\nWe walk\n", ["Irunhome", "Youwalk", "Wewalk"]),
        ("s1 s2\ns3 s4\ns4 s3\n", ["s1s2", "s3s4", "s4s3"]),
    ],
)
def test_lines(text, expected_sequences):
    assert parse_sequences(text, lines=True)[0] == expected_sequences


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("step,state\n1,a\n2,b\n1,c\n", {}, "line 4: .* two rows for step 1 .* line 2.* sequence="),
        ("time,city,state\n5,x,a\n5,y,b\n9,x,c\n9,y,d\n", {}, "two rows for time 5"),
        ("time,state\nearly,a\nlate,b\n", {}, 'line 2, column "time": "early" .* step= ""'),
        ("chain,state\n1,a\n,b\n", {}, 'line 3, column "chain" has no value'),
        ("chain,state\n1,a\nNA,b\nNA,c\n", {}, 'line 3, column "chain" has no value'),
        ("id,feb,jan,mar\n1,a,a,b\n2,b,a,a\n", {}, 'columns "feb", "jan", "mar" may not be in the order of time'),
        ("id,h22,h23,h0\n1,a,a,b\n2,b,a,a\n", {}, "may not be in the order of time"),
        ("step,state\n1,a\n2,b\n", {"step": "Unnamed: 0"}, 'no column "Unnamed: 0"'),
        ("a,b,a\nb,a,a\n", {}, 'no column "state"'),
        ("Q1,Q2\nyes,no\nno,no\n", {}, 'no column "state"'),
        ("a b\n", {"lines": True, "step": "time"}, "Omit step= or lines="),
    ],
)
def test_ambiguous_table_is_refused(text, options, message):
    with pytest.raises(InputError, match=message):
        parse_sequences(text, **options)


def test_lines_keep_and_note_similar_labels():
    sequences, notes = parse_sequences("the cat\nThe dog\n", lines=True)
    assert sequences == ["thecat", "Thedog"]
    assert '"the", "The" are different states' in notes


def test_long_file_of_numbered_states_in_shuffled_order():
    rows = [f"{chain},{step},{(chain + step) % 3}\n" for step in (2, 0, 1) for chain in range(300)]
    assert parse_sequences("chain,step,state\n" + "".join(rows))[0] == ["012", "120", "201"] * 100
