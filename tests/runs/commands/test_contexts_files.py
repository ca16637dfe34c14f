"""Files as other tools export them, from the reader through a saved model to `predict`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from learnscape.analysis import ContextRegressor

CASES_DIRECTORY = Path(__file__).parents[1] / "readers" / "cases"


@pytest.fixture
def fit_file(run_cli, tmp_path):
    def fit_and_predict(file_name, target):
        """Return the reports of `contexts` and of `predict` on the same file, and the saved model."""
        path = CASES_DIRECTORY / file_name
        options = ("--target", target, "--seed", 1, "--holdout", 0, "--json", "--out", tmp_path)
        fit_report = run_cli("contexts", path, *options).json
        predict_report = run_cli("predict", tmp_path / "model.json", path, "--json").json
        return fit_report, predict_report, ContextRegressor.load(tmp_path / "model.json")

    return fit_and_predict


def test_codes_with_leading_zeros_each_get_their_formula(fit_file):
    _, predict_report, model = fit_file("leading-zeros.csv", "y")
    table = pd.read_csv(CASES_DIRECTORY / "leading-zeros.csv", dtype={"code": str})
    expected = np.select([table.code == "0011", table.code == "0101"], [2 * table.x, 7], 20 - table.x)
    assert [row["prediction"] for row in predict_report["predictions"]] == pytest.approx(expected, abs=0.1)
    selected_codes = [set(table.query(context.condition).code) for context in model.contexts_]
    assert sorted(map(sorted, selected_codes)) == [[code] for code in sorted(set(table.code))]
    assert ContextRegressor(random_state=1).fit(table[["code", "x"]], table.y).predict(table) == pytest.approx(
        expected, abs=0.1
    )


def test_time_of_day_gives_a_boundary_in_hours_and_minutes(fit_file):
    fit_report, predict_report, model = fit_file("time-of-day.csv", "y")
    assert fit_report["contexts"][0]["when"].startswith('clock <= "11:0')
    assert model.predict(pd.DataFrame({"clock": ["00:30", "10:55", "11:20"]})) == pytest.approx([5, 5, 9], abs=0.05)
    assert predict_report["error"] < 0.15


def test_compressed_file_gives_two_formulas(fit_file):
    fit_report, _, model = fit_file("compressed.csv.gz", "y")
    assert len(fit_report["contexts"]) == 2
    assert model.predict(pd.DataFrame({"x": [1, 4.8, 5.2, 9]})) == pytest.approx([2, 9.6, 14.8, 11], abs=0.1)


@pytest.mark.parametrize(
    ("file_name", "input_name", "target"), [("flux.csv", "TA", "LE"), ("spaced.txt", "AirT", "Flux")]
)
def test_logger_files_give_two_formulas(fit_file, file_name, input_name, target):
    fit_report, _, model = fit_file(file_name, target)
    assert len(fit_report["contexts"]) == 2
    assert model.predict(pd.DataFrame({input_name: [6, 14, 16, 25]})) == pytest.approx([13, 29, 39, 21], abs=0.2)
    if file_name == "flux.csv":
        notes = " ".join(fit_report["notes"])
        assert "-9999" in notes
        assert "which have missing values" in notes


def test_rare_events_give_their_rate_in_each_context(fit_file):
    _, _, model = fit_file("rare-events.csv", "y")
    table = pd.read_csv(CASES_DIRECTORY / "rare-events.csv")
    assert model.boundaries_["value"].tolist() == [pytest.approx(5, abs=0.2)]
    rates = table.groupby(model.context_of(table))["y"].transform("mean")
    assert model.predict(table) == pytest.approx(rates, abs=0.01)


@pytest.mark.parametrize(("file_name", "offset"), [("one-wild-value.csv", 0), ("huge-offset.csv", 1.7e12)])
def test_neither_a_wild_value_nor_a_huge_offset_hides_the_laws(fit_file, file_name, offset):
    fit_report, _, model = fit_file(file_name, "y")
    assert model.predict(pd.DataFrame({"x": [2, 8], "z": 3})) - offset == pytest.approx([6, 7], abs=0.05)
    assert offset or "Outliers" in " ".join(fit_report["notes"])


def test_repeated_noise_gives_no_law_and_its_copies_are_held_out_together(run_cli):
    report = run_cli("contexts", CASES_DIRECTORY / "repeated-noise.csv", "--target", "y", "--seed", 1, "--json").json
    notes = " ".join(report["notes"])
    assert "No law was found that is better than the mean" in notes
    assert "add weight but no evidence: 160." in notes
    assert "on 48 random rows" in notes


@pytest.mark.filterwarnings("ignore:Column .* is read as a category")
def test_integer_codes_are_read_as_a_category(fit_file):
    fit_report, predict_report, _ = fit_file("numeric-codes.csv", "power")
    assert {row["when"] for row in fit_report["contexts"]} == {"store in [101, 317]", "store in [205, 422]"}
    assert 'Column "store" is read as a category' in " ".join(fit_report["notes"])
    assert predict_report["error"] < 1.1 * max(row["noise"] for row in fit_report["contexts"])
