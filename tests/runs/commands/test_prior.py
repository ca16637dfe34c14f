from pathlib import Path

import pandas as pd
import pytest
from priors import simulate_noisy_chains

from learnscape.analysis import estimate_prior

CHAINS_PATH = Path(__file__).parents[3] / "examples" / "chains.csv"


@pytest.fixture
def csv_path(tmp_path):
    return tmp_path / "input.csv"


@pytest.mark.parametrize("options", [{}, {"task": "two-languages"}])
def test_command_matches_estimate_prior(run_cli, tmp_path, options):
    flags = [f"--{name}={value}" for name, value in options.items()]
    document = run_cli("prior", CHAINS_PATH, *flags, "--json", "--out", tmp_path).json
    expected = estimate_prior(pd.read_csv(CHAINS_PATH), **options).table
    pd.testing.assert_frame_equal(pd.DataFrame(document["estimate"]).set_index("state"), expected)
    assert {"prior.png", "estimate.csv", "counts.csv", "run.json"} <= {path.name for path in tmp_path.iterdir()}


def test_utf16_file_with_a_title_and_conditions_is_read(run_cli, tmp_path, csv_path):
    rows = "b;1;2;11\nb;1;1;0011\na;1;3;0011\na;1;1;0011\na;1;2;11\na;1;4;\na;1;5;11\n"
    csv_path.write_text(f"Pilot, May\n\nCondition;Chain;Generation;Word\n{rows}", encoding="utf-16")
    document = run_cli("prior", csv_path, "--state", "word", "--json", "--out", tmp_path).json
    shares = {(row["condition"], row["state"]): row["share"] for row in document["estimate"]}
    assert shares == {("a", "11"): 0.5, ("a", "0011"): 0.5, ("b", "11"): None, ("b", "0011"): None}
    assert document["conditions"]["b"]["determined"] is False

    result = run_cli("prior", csv_path, "--state", "word", "--condition", "")
    assert result.exit_code == 2
    assert 'Chain "1" has generation 1 twice' in result.stderr


def test_numeric_states_may_have_decimal_commas(run_cli, csv_path):
    frame = simulate_noisy_chains(measurement_error=0, seed=1)
    frame.to_csv(csv_path, sep=";", decimal=",")
    document = run_cli("prior", csv_path, "--numeric", "--complete-state", "--seed", 1, "--json").json
    expected = estimate_prior(frame, numeric=True, complete_state=True, seed=1).table.loc["mean"]
    assert [document["estimate"][0][column] for column in expected.index] == pytest.approx(expected.tolist())


def test_listed_but_unobserved_state_is_reported(run_cli):
    assert 'no chain visits "third"' in run_cli("prior", CHAINS_PATH, "--states", "first, second,third").stdout


@pytest.mark.parametrize(
    ("file_labels", "listed_labels"), [(["1.0", "2.0"], ["1", "2"]), (["Red", "Green"], ["red", "green"])]
)
def test_alternative_spellings_match_the_listed_states(run_cli, csv_path, file_labels, listed_labels):
    frame = pd.read_csv(CHAINS_PATH)
    frame.replace(["first", "second"], file_labels).to_csv(csv_path)
    rows = run_cli("prior", csv_path, "--states", ",".join(listed_labels), "--json").json["estimate"]
    expected = estimate_prior(frame, states=["first", "second"]).table["share"]
    assert {row["state"]: row["share"] for row in rows} == dict(zip(listed_labels, expected, strict=True))


def test_na_from_r_is_a_missing_value(run_cli, csv_path):
    frame = pd.read_csv(CHAINS_PATH)
    frame["state"] = frame["state"].mask(frame.index % 9 == 0)
    frame.to_csv(csv_path, na_rep="NA")
    rows = run_cli("prior", csv_path, "--json").json["estimate"]
    assert [row["share"] for row in rows] == estimate_prior(frame).table["share"].tolist()


def test_inconsistent_spelling_causes_a_warning(run_cli, csv_path):
    csv_path.write_text("chain,generation,state\n1,1,red\n1,2,Red\n")
    assert 'line 3, column "state": "Red" was read as "red"' in run_cli("prior", csv_path).stderr


def test_task_file_requires_a_bottleneck(run_cli, csv_path):
    csv_path.write_text("hypothesis,prior,a,b\nfirst,0.5,0.8,0.2\nsecond,0.5,0.2,0.8\n")
    assert "Set --bottleneck" in run_cli("prior", CHAINS_PATH, "--task", csv_path).stderr
    assert "for a bottleneck of 2" in run_cli("prior", CHAINS_PATH, "--task", csv_path, "--bottleneck", 2).stdout


def test_interval_of_each_rule_is_printed(run_cli):
    output = run_cli("prior", CHAINS_PATH, "--task", "two-languages").stdout
    assert {"sample_low", "sample_high", "map_low", "map_high", "rejected"} <= set(output.split())
