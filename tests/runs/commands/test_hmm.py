from pathlib import Path

import pandas as pd
import pytest

from learnscape.analysis import HiddenMarkovModel

JOURNEYS_PATH = Path(__file__).parents[3] / "examples" / "journeys.csv"


@pytest.fixture
def write_table(tmp_path):
    def write_text(text):
        path = tmp_path / "table.csv"
        path.write_text(text)
        return path

    return write_text


def test_decode_splits_at_missing_symbols_like_train_and_keeps_all_rows(run_cli, write_table, tmp_path):
    symbols = ["True", "False", "", "True"] * 3
    text = "step,symbol\n" + "".join(f"{step},{symbol}\n" for step, symbol in enumerate(symbols))
    trained = run_cli("hmm", "train", write_table(text), "--states", 2, "--seed", 1, "--out", tmp_path, "--json").json
    r_export_path = write_table(text.upper().replace(",\n", ",NA\n"))
    decoded = run_cli("hmm", "decode", tmp_path / "model.json", r_export_path, "--json").json
    assert decoded["log_likelihood"] == pytest.approx(trained["log_likelihood"])
    assert [row["decoded"] is None for row in decoded["decoded"]] == [False, False, True, False] * 3


def test_train_and_decode_match_python_api(run_cli, tmp_path):
    table = pd.read_csv(JOURNEYS_PATH)
    sequences = table.groupby("sequence").agg(list)
    model = HiddenMarkovModel.from_labelled(sequences["symbol"], sequences["state"])
    table["expected"] = pd.Series(model.viterbi(sequences["symbol"])).explode().to_numpy()
    shuffled_path = tmp_path / "shuffled.csv"
    table.sample(frac=1, random_state=1).to_csv(shuffled_path)

    assert run_cli("hmm", "train", JOURNEYS_PATH, "--out", tmp_path).exit_code == 0
    document = run_cli("hmm", "decode", tmp_path / "model.json", shuffled_path, "--json", "--out", tmp_path).json
    assert all(row["decoded"] == row["expected"] for row in document["decoded"])
    assert document["accuracy"] == pytest.approx((table["expected"] == table["state"]).mean())
    assert (tmp_path / "posteriors.png").exists()


def test_unsupervised_model_converges_and_rejects_unknown_symbol(run_cli, write_table, tmp_path):
    model_path = tmp_path / "journeys.json"
    document = run_cli("hmm", "train", JOURNEYS_PATH, "--states", 2, "--seed", 1, "--model", model_path, "--json").json
    assert document["converged"]
    assert "Unknown symbol 'tram'" in run_cli("hmm", "decode", model_path, write_table("symbol\nbus\ntram\n")).stderr


def test_train_without_state_column_suggests_states_option(run_cli, write_table):
    assert "--states" in run_cli("hmm", "train", write_table("symbol\nbus\n")).stderr


def test_decode_matches_float_cells_to_integer_symbols(run_cli, write_table, tmp_path):
    run_cli("hmm", "train", write_table("symbol,state\n1,a\n2,b\n2,b\n1,a\n"), "--out", tmp_path)
    model_path = tmp_path / "model.json"
    from_integers = run_cli("hmm", "decode", model_path, write_table("symbol\n2\n1\n"), "--json").json
    from_floats = run_cli("hmm", "decode", model_path, write_table("symbol\n2.0\n1.0\n"), "--json").json
    assert [row["decoded"] for row in from_floats["decoded"]] == ["b", "a"]
    assert from_floats["log_likelihood"] == from_integers["log_likelihood"]


@pytest.mark.parametrize(("text", "options"), [("id,t1,t2,t3\n1,x,y,x\n2,y,y,\n", []), ("x y x\ny y\n", ["--lines"])])
def test_wide_table_and_lines_decode_like_long_table(run_cli, write_table, tmp_path, text, options):
    long_path = write_table("sequence,symbol,state\n1,x,a\n1,y,b\n1,x,a\n2,y,b\n2,y,a\n")
    run_cli("hmm", "train", long_path, "--out", tmp_path)
    expected = run_cli("hmm", "decode", tmp_path / "model.json", long_path, "--json").json
    document = run_cli("hmm", "decode", tmp_path / "model.json", write_table(text), *options, "--json").json
    assert document["log_likelihood"] == pytest.approx(expected["log_likelihood"])
    assert [row["decoded"] for row in document["decoded"]] == [row["decoded"] for row in expected["decoded"]]
