from pathlib import Path

import pandas as pd
import pytest

from learnscape.analysis import fit_parameters
from learnscape.runs.reports.output_files import OUTPUT_FILES

CHAINS_PATH = Path(__file__).parents[3] / "examples" / "chains.csv"
MODEL_SOURCE = """
from learnscape.agents import catalogue

def model(prior, error, ambiguity=0.1):
    return catalogue.two_languages(prior, ambiguity, error / (1 if prior < 0.999 else 0))
"""


@pytest.fixture
def model_spec(tmp_path):
    (tmp_path / "model.py").write_text(MODEL_SOURCE)
    return f"{tmp_path / 'model.py'}:model(ambiguity=0.3)"


def test_command_fits_a_users_model_as_python_does(run_cli, model_spec):
    bounds = "--bounds", "prior=0.01,0.99", "--bounds", "error = 0.001, 0.4"
    document = run_cli("fit", CHAINS_PATH, "--task", model_spec, *bounds, "--json").json
    fit = fit_parameters(
        "two-languages", pd.read_csv(CHAINS_PATH), bounds={"prior": (0.01, 0.99), "error": (0.001, 0.4)}
    )
    assert document["estimates"] == fit.table.reset_index().to_dict("records")
    assert document["aic"] == fit.aic


def test_conditions_are_saved_with_their_differences_and_a_figure(run_cli, tmp_path):
    chains = pd.read_csv(CHAINS_PATH)
    chains.assign(group=chains["chain"].mod(2).map({0: "$\\even$", 1: "odd"})).to_csv(tmp_path / "c.csv", index=False)
    arguments = "--task", "two-languages", "--bounds", "prior=0.01,0.99", "--condition", "group"
    assert run_cli("fit", tmp_path / "c.csv", *arguments, "--out", tmp_path / "out").exit_code == 0
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"run.json", *OUTPUT_FILES["fit"].list_names({})}
    estimates = pd.read_csv(tmp_path / "out" / "estimates.csv")["estimate"]
    assert pd.read_csv(tmp_path / "out" / "differences.csv")["estimate"][0] == pytest.approx(
        estimates[1] - estimates[0]
    )


def test_model_with_no_free_parameter_has_a_likelihood_and_a_figure(run_cli, tmp_path):
    document = run_cli("fit", CHAINS_PATH, "--task", "two-languages", "--json", "--out", tmp_path).json
    assert document["aic"] == -2 * document["log_likelihood"] > 0


def test_exception_in_the_model_has_its_line_and_the_values(run_cli, model_spec):
    result = run_cli("fit", CHAINS_PATH, "--task", model_spec, "--bounds", "prior=0,1", "--bounds", "error=0,0.4")
    assert result.exit_code == 2
    assert 'model.py", line 5, in model' in result.stderr
    assert "called with prior=1," in result.stderr


@pytest.mark.parametrize("text", ["prior", "prior=0.1", "prior=0,1,0,9", "prior=low,high"])
def test_invalid_bounds_are_one_message(run_cli, text):
    result = run_cli("fit", CHAINS_PATH, "--task", "two-languages", "--bounds", text)
    assert result.exit_code == 2
    assert "bound" in result.stderr


def test_value_that_the_task_rejects_is_traced_to_the_bounds(run_cli):
    result = run_cli("fit", CHAINS_PATH, "--task", "two-languages", "--bounds", "error=0,2")
    assert "error must be at most 1" in result.stderr
    assert "It must accept all values in bounds." in result.stderr
