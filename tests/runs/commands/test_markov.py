import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

EXAMPLES_DIRECTORY = Path(__file__).parents[3] / "examples"


@pytest.fixture
def write_table(tmp_path):
    def write_text(text):
        path = tmp_path / "table.csv"
        path.write_text(text)
        return path

    return write_text


@pytest.mark.parametrize(
    ("text", "expected_shares"),
    [(",a,b\na,0.9,0.1\nb,0.3,0.7\n", {"a": 0.75, "b": 0.25}), ("0.9 0.1\n0.3 0.7\n", {0: 0.75, 1: 0.25})],
)
def test_matrix_file_gives_stationary_distribution(run_cli, write_table, text, expected_shares):
    rows = run_cli("markov", write_table(text), "--json").json["states"]
    assert {row["state"]: row["stationary"] for row in rows} == pytest.approx(expected_shares)


def test_notes_list_closed_classes_transient_states_and_period(run_cli, write_table):
    output = run_cli("markov", write_table(",a,b,c,d\na,1\nb,.5,,.5\nc,,,,1\nd,,,1\n")).stdout
    assert '{"a"}, {"c", "d"}' in output
    assert 'leaves: "b"' in output
    assert "period 2" in output


def test_steps_and_simulation_are_reported_and_saved(run_cli, tmp_path):
    options = ["--start", "Rainy", "--steps", 1, "--simulate", 5, "--seed", 1, "--out", tmp_path]
    document = run_cli("markov", EXAMPLES_DIRECTORY / "weather.csv", *options, "--json").json
    assert [row["after 1 steps"] for row in document["states"]] == pytest.approx([0.2, 0.3, 0.5])
    assert pd.read_csv(tmp_path / "simulation.csv")["state"].tolist() == document["simulation"]
    assert {path.name for path in tmp_path.glob("*.png")} == {"transitions.png", "convergence.png"}


def test_sequences_are_sorted_and_split_at_skipped_steps(run_cli, write_table):
    table_path = write_table("Chain,Generation,State\nx,2,01\ny,1,10\nx,1,01\nx,3,10\ny,2,01\nx,5,10\n")
    rows = run_cli("markov", table_path, "--json").json["transitions"]
    assert rows == [{"from": "10", "10": 0, "01": 1}, {"from": "01", "10": 0.5, "01": 0.5}]


def test_state_label_may_equal_column_name(run_cli, write_table):
    document = run_cli("markov", write_table("step,state\n1,step\n2,turn\n3,step\n"), "--json").json
    assert [row["stationary"] for row in document["states"]] == [0.5, 0.5]


@pytest.mark.parametrize(
    ("cells", "expected_states", "expected_warning"),
    [
        (["wet", "dry", "NA"], ["wet", "dry"], '"NA" was read as a missing value'),
        (["1", "2", "NA"], ["1", "2"], '"NA" was read as a missing value'),
        (["1.0", "2.0", ""], ["1", "2"], None),
        (["EU", "AS", "NA"], ["EU", "AS", "NA"], '"NA" was read as a label'),
    ],
)
def test_missing_states_exported_by_r_and_pandas(run_cli, write_table, cells, expected_states, expected_warning):
    lines = [f"9:{minute},{cells[cell_index]}\n" for minute, cell_index in enumerate([0, 1, 0, 1, 2, 0, 1])]
    table_path = write_table("time,state\n" + "".join(lines))
    result = run_cli("markov", table_path, "--step", "", "--start", cells[0], "--steps", 1, "--json")
    distribution = {row["state"]: row["after 1 steps"] for row in result.json["states"]}
    assert distribution == dict.fromkeys(expected_states, 0) | {expected_states[1]: 1}
    if expected_warning is None:
        assert result.stderr == ""
    else:
        assert expected_warning in result.stderr


def test_lines_with_unknown_row_give_no_stationary_distribution(run_cli, write_table):
    document = run_cli("markov", write_table("a b a\nb c\n"), "--lines", "--json").json
    assert document["unknown"] == ["c"]
    assert "states" not in document


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",a,b\na,0.8,0.1\nb,0.3,0.7\n", 'table.csv: row "a" sums to 0.9'),
        (",a,b\na,0.9,x\nb,0.3,x\n", 'line 2, column "b": "x"'),
        ("step,state\n1,a\n1,b\n", "two rows for step 1"),
        ("day,sky\n1,a\n2,b\n", 'no column "state"'),
    ],
)
def test_invalid_table_exits_with_message(run_cli, write_table, text, message):
    result = run_cli("markov", write_table(text))
    assert result.exit_code == 2
    assert message in result.stderr


def test_sequences_keyed_by_several_columns_are_split_at_missing_state(run_cli, write_table):
    table_path = write_table(
        "group,chain,gen,state\nx,1,1,a\ny,1,1,b\nx,2,1,b\nx,1,2,b\ny,1,2,a\nx,2,2,\nx,1,3,b\nx,2,3,a\n"
    )
    document = run_cli("markov", table_path, "--sequence", "group,chain", "--step", "gen", "--json").json
    assert document["transitions"] == [{"from": "a", "a": 0, "b": 1}, {"from": "b", "a": 0.5, "b": 0.5}]
    assert "--sequence condition,chain" in run_cli("markov", table_path, "--step", "gen").stderr
    assert "not contiguous" in run_cli("markov", table_path).stderr


@pytest.mark.parametrize(
    "text", re.findall(r"^```text\n(.*?)^```", (EXAMPLES_DIRECTORY.parent / "docs/markov.md").read_text(), re.M | re.S)
)
def test_each_documented_layout_gives_the_same_chain(run_cli, write_table, text):
    options = [] if "," in text else ["--lines"]
    rows = run_cli("markov", write_table(text), *options, "--json").json["states"]
    assert {row["state"]: row["stationary"] for row in rows} == pytest.approx({"sun": 2 / 3, "rain": 1 / 3})


def test_ill_conditioned_eigenvalue_leaves_the_other_results(run_cli, tmp_path):
    state_count = 30
    basis, _ = np.linalg.qr(np.c_[np.ones(state_count), np.random.default_rng(0).normal(size=(state_count,) * 2)])
    nilpotent = basis[:, 1:-1] @ basis[:, 2:].T
    np.savetxt(tmp_path / "matrix.txt", (1 + 0.9 * nilpotent / np.abs(nilpotent).max()) / state_count)
    document = run_cli("markov", tmp_path / "matrix.txt", "--json").json
    assert (document["second_eigenvalue"], document["mixing_time"]) == (None, 1)
    assert "too ill-conditioned" in document["notes"][-1]


def test_extra_header_rows_of_a_survey_are_skipped(run_cli, write_table):
    import_ids = ",".join(f'"{{""ImportId"":""{name}""}}"' for name in ("QID1", "chain", "generation"))
    text = f"Q1,chain,generation\nWhich colour?,chain,generation\n{import_ids}\nred,1,0\nblue,1,1\nred,1,2\n"
    document = run_cli("markov", write_table(text), "--state", "Q1", "--json").json
    assert document["states"] == [{"state": "blue", "stationary": 0.5}, {"state": "red", "stationary": 0.5}]
