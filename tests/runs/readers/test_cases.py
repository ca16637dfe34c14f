"""Files in the shapes that spreadsheets, surveys and data loggers export."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from learnscape.runs import read_table, read_words
from learnscape.runs.cli import main
from learnscape.runs.readers.notes import ReaderWarning

CASES = Path(__file__).parent / "cases"


def test_numeric_cells_of_a_workbook_keep_their_values():
    table = read_table(CASES / "typed-cells.xlsx")
    assert table["size"].tolist()[:3] == [1.125, 2.125, 3.125]
    assert "1,2" in table["tags"].tolist()


def test_codes_with_leading_zeros_are_text():
    assert set(read_table(CASES / "leading-zeros.csv")["code"]) == {"0011", "011", "0101"}


def test_time_of_day_is_the_duration_since_midnight():
    assert read_table(CASES / "time-of-day.csv")["clock"][0] == pd.Timedelta(minutes=2, seconds=57)


def test_compressed_file_equals_the_result_of_pandas():
    path = CASES / "compressed.csv.gz"
    pd.testing.assert_frame_equal(read_table(path), pd.read_csv(path))


def test_sentinels_of_a_flux_tower_are_missing():
    expected = pd.read_csv(CASES / "flux.csv", comment="#", na_values=[-9999]).astype(float)
    assert expected.isna().to_numpy().any()
    with pytest.warns(ReaderWarning):
        pd.testing.assert_frame_equal(read_table(CASES / "flux.csv", numbers=["LE"]), expected)


@pytest.mark.parametrize("required_names", [[], ["Flux"]])
def test_columns_between_spaces_are_split(required_names):
    expected = pd.read_csv(CASES / "spaced.txt", sep=" ", na_values=[-9999])
    pd.testing.assert_frame_equal(read_table(CASES / "spaced.txt", numbers=required_names), expected)


def test_cyrillic_words_are_decoded():
    with pytest.warns(ReaderWarning, match='Windows-1251, which gives "кошка"'):
        assert read_words(CASES / "words-cp1251.csv") == {"кошка": 3, "мошка": 2, "ложка": 1}


@pytest.mark.parametrize("required_names", [[], ["Q1"], ["chain", "generation"]])
def test_extra_header_rows_of_a_survey_are_skipped(required_names):
    with pytest.warns(ReaderWarning, match="lines 2 to 3: skipped as units or descriptions"):
        table = read_table(CASES / "survey.csv", columns=required_names)
    assert len(table) == 48
    assert set(table["Q1"]) == {"red", "blue"}
    assert table["StartDate"][1] == pd.Timestamp("2021-05-03 00:30")


def test_a_common_unit_is_removed():
    with pytest.warns(ReaderWarning, match='without their unit "kg"'):
        loads = read_table(CASES / "cells-with-units.csv")["load"]
    np.testing.assert_array_equal(loads[:3], [3.96, 9.43, 2.4])


def test_report_and_run_json_have_the_notes_of_the_reader(tmp_path, capsys):
    main_arguments = ["markov", str(CASES / "survey.csv"), "--state", "Q1", "--json", "--out", str(tmp_path)]
    with pytest.raises(SystemExit, match="0"):
        main(main_arguments)
    document = json.loads(capsys.readouterr().out)
    assert any("lines 2 to 3: skipped" in note for note in document["notes"])
    assert json.loads((tmp_path / "run.json").read_text())["notes"] == document["notes"]
    assert {row["state"]: row["stationary"] for row in document["states"]}["blue"] == pytest.approx(65 / 92)
