import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

PUMP_PATH = Path(__file__).parents[3] / "examples" / "pump.csv"
SAVED_MODEL_PATH = Path(__file__).parents[2] / "analysis" / "contexts" / "context_model_1.json"


@pytest.fixture
def table_path(tmp_path):
    return tmp_path / "table.csv"


def test_row_without_target_has_no_verdict_and_labels_match_in_any_letter_case(run_cli, table_path):
    table_path.write_text("a,b,kind,y\n1,2,p,2\n2,2,p,\n2,2,Q.,-1\n")
    document = run_cli("predict", SAVED_MODEL_PATH, table_path, "--json").json
    rows = [(row["prediction"], row["residual"], row["verdict"]) for row in document["predictions"]]
    assert rows == [(2, 0, "ok"), (8, None, None), (-4, 3, "context")]
    assert document["error"] == pytest.approx(4.5**0.5)
    assert sorted(row["bias"] for row in document["verdicts"]) == [0, 3]


def test_row_outside_the_training_range_is_flagged(run_cli, table_path):
    table_path.write_text("a,b,kind\n1,2,p\n2,900,p\n")
    document = run_cli("predict", SAVED_MODEL_PATH, table_path, "--json").json
    assert [row["outside"] for row in document["predictions"]] == [False, True]
    assert "b (1)" in document["notes"][0]


def test_integer_labels_saved_as_floats_match_the_model(run_cli, tmp_path, table_path):
    table = pd.DataFrame({"code": [1, 2, 3] * 20, "y": [5, 40, 7] * 20})
    table.to_csv(table_path)
    run_cli(
        "contexts", table_path, "--target", "y", "--categories", "code", "--holdout", 0, "--seed", 1, "--out", tmp_path
    )
    table.astype(float).to_csv(table_path)
    assert run_cli("predict", tmp_path / "model.json", table_path, "--json").json["error"] < 1e-6


def test_file_that_is_not_a_model_exits_with_a_message(run_cli):
    result = run_cli("predict", PUMP_PATH, PUMP_PATH)
    assert result.exit_code == 2
    assert "pump.csv is not a model" in result.stderr


def test_predict_imports_neither_scikit_learn_nor_mesa(table_path):
    table_path.write_text("a,b,kind,y\n1,2,p,2\n")
    script = """
import sys
from learnscape.runs.cli import build_cli
build_cli()(args=["predict", *sys.argv[1:]], standalone_mode=False)
assert not {"sklearn", "mesa"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, SAVED_MODEL_PATH, table_path], check=True)


def test_unseen_label_has_no_context_and_is_counted_apart_from_other_spellings(run_cli, table_path):
    table_path.write_text("a,b,kind,y\n2,2,P,8\n2,2,turbo,0\n2,2,q,-4\n")
    document = run_cli("predict", SAVED_MODEL_PATH, table_path, "--json").json
    assert [(row["context"], row["prediction"]) for row in document["predictions"]] == [(2, 8), (None, 2), (0, -4)]
    assert sum(row["ok"] for row in document["verdicts"]) == 2
    notes = " ".join(document["notes"])
    assert 'read "P" as "p", in 1 of 3 rows' in notes
    assert 'has not seen in 1 of 3 rows: "turbo"' in notes


def test_table_in_which_every_label_is_unseen_is_predicted(run_cli, table_path):
    table_path.write_text("a,b,kind,y\n2,2,turbo,0\n")
    assert run_cli("predict", SAVED_MODEL_PATH, table_path, "--json").json["error"] == 2
