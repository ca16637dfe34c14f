import pytest

from learnscape.agents._base.errors import InputError
from learnscape.analysis import MarkovChain
from learnscape.runs.readers.files import Upload
from learnscape.runs.readers.raw_table import read_raw_table
from learnscape.runs.readers.sequences.transitions import find_transitions

pytestmark = pytest.mark.filterwarnings("ignore::learnscape.runs.readers.notes.ReaderWarning")


def parse_transitions(text, count=None):
    return find_transitions(read_raw_table(Upload("table.csv", text.encode()), allow_space_separator=True), count)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        (",a,b\na,0.9,0.1\nb,0.3,0.7\n", "ab"),
        ("Probabilities, 2024\n\nstate;B;A\na;0,1;0,9\nb;0,7;0,3\n", "ab"),
        ('"a" "b"\n"a" 0.9 0.1\n"b" 0.3 0.7\n', "ab"),
        ("a,b\n90%,10%\n3/10,7/10\n", "ab"),
        (",1,2\n1,0.9,0.1\n2,0.3,0.7\n", "12"),
        (",0,1\n0,0.9,0.1\n1,0.3,0.7\n", "01"),
        (",a,b,Remarks\na,0.9,0.1,from 2 surveys\nb,0.3,0.7,\n", "ab"),
        ("from,Meaning,a,b,Source,Checked,Notes\na,dry,0.9,0.1,Lee,yes,\nb,wet,0.3,0.7,2019,no,\n", "ab"),
        (",from,a,b\n0,a,0.9,0.1\n1,b,0.3,0.7\n", "ab"),
        ('Probabilities\n"","state","a","b"\n"1","a",0.9,0.1\n"2","b",0.3,0.7\n', "ab"),
        ("b,a,from\n0.1,0.9,a\n0.7,0.3,b\n", "ab"),
        (",a,b\n0,0.9,0.1\n1,0.3,0.7\n", "ab"),
        ('"V1" "V2"\n"1" 0.9 0.1\n"2" 0.3 0.7\n', ["V1", "V2"]),
        (",1,2,Remarks\n1,0.9,0.1,dry\n2,0.3,0.7,wet\n", "12"),
        ("0.9 0.1\n0.3 0.7\n", [0, 1]),
        ("p,to,from\n0.9,a,a\n0.1,b,a\n0.3,a,b\n0.7,b,b\n", "ab"),
    ],
)
def test_matrix_layouts_give_same_chain(text, labels):
    stationary = MarkovChain(parse_transitions(text).matrix).stationary.to_dict()
    assert stationary == pytest.approx(dict(zip(labels, [0.75, 0.25], strict=True)))


@pytest.mark.parametrize(
    "text",
    [
        "step,state\n1,2\n2,3\n",
        "from,to,state\n2001,2003,work\n2003,2004,study\n",
        "id,1,2\n1,a,b\n2,b,a\n",
        "1,0\n0,1\n0,1\n1,0\n0,1\n",
    ],
)
def test_table_of_sequences_is_not_a_matrix(text):
    assert parse_transitions(text) is None


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("from,to,count\na,a,2\na,b,1\nb,a,3\n", None),
        ("Counts\n\nN;Next state;State;share\n3;a;b;1\n1;b;a;0,33\n2;a;a;0,67\n", None),
        ('"","Var1","Var2","Freq"\n"1","a","a",2\n"2","b","a",3\n"3","a","b",1\n"4","b","b",0\n', None),
        ("group,from,to,n\nx,a,a,2\nx,b,a,1\ny,b,a,2\ny,a,b,1\ny,b,NA,4\n", None),
        ("from,to\na,a\na,a\na,b\nb,a\nb,a\nb,a\n", None),
        ("from,to,trips,km\na,a,2,0\na,b,1,7\nb,a,3,7\n", "trips"),
        (",b,a\na,1,2\nb,,3\n", None),
    ],
)
def test_count_layouts_give_same_counts(text, count):
    matrix, are_counts = parse_transitions(text, count)
    assert are_counts
    assert matrix.to_dict("index") == {"a": {"a": 2, "b": 1}, "b": {"a": 3, "b": 0}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("from,to,trips\na,b,2\nb,a,3\n", '"trips" could be the counts .* count='),
        ("from,to,count\na,b,2\nb,a,-3\n", 'line 3, column "count": -3 is negative'),
        (",a,b,Total\na,0.9,0.1,1\nb,0.3,0.7,1\n", 'Check "Total"'),
        (",a,bb,Remarks\na,0.9,0.1,fine\nb,0.3,0.7,\n", r'Check "b", "bb"\.'),
        (",a,b\na,0.9,x\nb,0.3,x\n", 'line 2, column "b": "x"'),
        (",a,b\na,0.9,O.1\nb,0.3,0.7\n", r'line 2, column "b": "O\.1"'),
    ],
)
def test_invalid_matrix_is_rejected(text, message):
    with pytest.raises(InputError, match=message):
        parse_transitions(text)


def test_similar_labels_are_different_states():
    with pytest.warns(UserWarning, match='"SOX2", "Sox2" are different states'):
        matrix, _ = parse_transitions("from,to,count\nSox2,SOX2,1\nSOX2,Sox2,2\n")
    assert matrix.to_numpy().tolist() == [[0, 2], [1, 0]]
