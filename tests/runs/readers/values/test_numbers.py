import numpy as np
import pytest

from learnscape.agents import InputError

MEASUREMENTS = [str(value) for value in range(20, 40)]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ('size,other\n1.125,"1,2"\n2.125,3\n', {}),
        ('size,other\n1.125,"0,5"\n2.125,see above\n', {}),
        ('size,other\n1.125,"0,5"\n2.125,"0,7"\n', {"text": ["other"]}),
        ('size,remarks\n1.125,"0,5"\n2.125,"0,7"\n', {}),
        ("size;other\n1.125;0,5\n2.125;1\n", {"decimal": "point", "text": ["other"]}),
        ("size;other\n1,125;1\n2,125;1\n", {"decimal": ","}),
    ],
)
def test_labels_and_remarks_are_no_evidence_of_the_decimal_mark(read_with_notes, content, options):
    assert read_with_notes(content, **options)[0]["size"].tolist() == [1.125, 2.125]


def test_thousands_that_another_column_determines_have_a_note(read_with_notes):
    assert "was read with a thousands separator" in read_with_notes("x;y\n1.234;0,5\n2.345;1,5\n")[1]


@pytest.mark.parametrize(
    ("others", "sentinels"),
    [
        (["5.2", "-3.1"], ["-9999"]),
        (["5.2", "-3.1"], ["-9999.0", "-999.9"]),
        (["100", "90000"], ["-999"]),
        (["1", "5"], ["-99", "-99"]),
        ([], ["-9999"]),
        (MEASUREMENTS, ["999.9", "999.9", "-6999"]),
    ],
)
def test_sentinel_is_missing(parse_cells, others, sentinels):
    expected = [*map(float, others), *[np.nan] * len(sentinels)]
    np.testing.assert_array_equal(parse_cells(*others, *sentinels), expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["-9999", "-9000", "8000"],
        ["-99", "-99", "-70", "-60"],
        ["9", "19", "999", "999"],
        [*MEASUREMENTS, "9999"],
        [*MEASUREMENTS, "99", "99"],
    ],
)
def test_a_plausible_measurement_of_nines_is_kept(parse_cells, cells):
    assert parse_cells(*cells) == list(map(float, cells))


def test_missing_replaces_the_detection_of_sentinels(parse_cells):
    assert parse_cells("1", "-9999", missing="") == [1, -9999]
    np.testing.assert_array_equal(parse_cells("-9999", "n.d.", "-1.0", missing="-1, n.d."), [-9999, np.nan, np.nan])


def test_sentinel_is_refused_where_no_value_may_be_missing(read_with_notes):
    with pytest.raises(InputError, match='line 3, column "y": -9999 marks a missing value'):
        read_with_notes("x,y\n1,2\n2,-9999\n", numbers=["y"], allow_missing=False)


def test_integers_beyond_the_precision_of_floats_stay_distinct(parse_cells):
    assert parse_cells("1700000000000000001", "1700000000000000002") == [1700000000000000001, 1700000000000000002]
    assert parse_cells("9" * 25, "1") == ["9" * 25, "1"]


@pytest.mark.parametrize("cells", [["3 kg", "400 g"], ["12a", "13a"], ["5 mg", "10 mg"] * 5, ["1980s", "1990s"]])
def test_mixed_units_ids_and_repeated_doses_are_text(parse_cells, cells):
    assert parse_cells(*cells) == cells


@pytest.mark.parametrize(
    ("states", "options", "expected"),
    [
        (["red", "null", "blue"], {}, ["red", "", "blue"]),
        (["1", "-99", "2"], {}, ["1", "", "2"]),
        (["overt", "null"], {}, ["overt", "null"]),
        (["red", "NA", "null", "blue"], {"missing": ""}, ["red", "NA", "null", "blue"]),
        (["red", "skip"], {"missing": "skip"}, ["red", ""]),
    ],
)
def test_exported_markers_among_states_are_missing(read_with_notes, states, options, expected):
    table, _ = read_with_notes("\n".join(["state", *states]), labels=["state"], states=["state"], **options)
    assert table["state"].fillna("").tolist() == expected
