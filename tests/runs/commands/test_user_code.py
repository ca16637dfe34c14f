"""`path.py:Name` on the command line."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from learnscape.agents.functions import FUNCTIONS


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parents[1] / "sweeps" / "user_code", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    yield
    FUNCTIONS.pop("soft_sign", None)


def test_transmit_runs_a_task_learner_topology_and_reporter_from_one_file(run_cli):
    code = "--learners", "models.py", "--graph", "models.py:sparse_graph(density=1)"
    code += "--model-reporters", "models.py:stubborn_share"
    document = run_cli("transmit", "models.py:coin", *code, "--size", 5, "--steps", 50, "--seed", 1, "--json").json
    assert 0 < document["reporters"]["stubborn_share"] < 1  # it would be 0 if the file were run twice


def test_interact_adds_a_reporter(run_cli):
    arguments = "--no-compiled", "--size", 5, "--steps", 3, "--model-reporters", "models.py:opinion_range", "--json"
    measures = {row["measure"]: row for row in run_cli("interact", "models.py", *arguments).json["measures"]}
    assert measures["opinion_range"]["start"] == 0 < measures["opinion_range"]["end"]


def test_exception_in_a_learner_prints_the_users_frames_only(run_cli):
    result = run_cli("transmit", "--learners", "models.py:Stubborn(strength=-1)")
    assert result.exit_code == 2
    assert result.stderr.count("File ") == 2
    assert result.stderr.endswith("ValueError: strength is negative\n")


def test_python_source_in_a_data_file_is_not_run(run_cli):
    for name in ("task.csv", "task.py.csv", "task.txt"):
        Path(name).write_text("open('executed', 'w')\n")
        assert run_cli("transmit", name).exit_code == run_cli("transmit", f"{name}:open").exit_code == 2
    assert not Path("executed").exists()


def test_evolve_uses_a_formula_function(run_cli):
    document = run_cli("evolve", "--functions", "models.py:soft_sign", "--steps", 1, "--seed", 1, "--json").json
    assert any("soft_sign(" in row["formula"] for row in document["largest_species"])


def test_saved_model_of_contexts_predicts_with_its_formula_function(run_cli):
    x = np.linspace(-5, 5, 200)
    pd.DataFrame({"x": x, "y": 2 * x / (1 + abs(x))}).to_csv("table.csv", index=False)
    functions = "--functions", "multiply,models.py:soft_sign"
    run_cli("contexts", "table.csv", "--target", "y", *functions, "--effort", 0.1, "--seed", 1, "--out", "out")
    del FUNCTIONS["soft_sign"]
    assert "soft_sign" in run_cli("predict", "out/model.json", "table.csv").stderr
    assert run_cli("predict", "out/model.json", "table.csv", *functions, "--json").json["error"] < 1e-6


def test_exception_in_a_reporter_is_not_hidden_by_mesas_validation(run_cli):
    result = run_cli("interact", "naming", "--size", 5, "--model-reporters", "models.py:opinion_range")
    assert result.exit_code == 2
    assert "in opinion_range" in result.stderr
