from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from learnscape.analysis import ContextRegressor

PUMP_PATH = Path(__file__).parents[3] / "examples" / "pump.csv"


@pytest.fixture
def table_path(tmp_path):
    return tmp_path / "table.csv"


def test_contexts_saves_a_model_that_predict_applies(run_cli, tmp_path, table_path):
    document = run_cli("contexts", PUMP_PATH, "--target", "power", "--seed", 1, "--json", "--out", tmp_path).json
    contexts_error, global_formula_error, mean_error = (row["held-out error"] for row in document["held_out"])
    assert len(document["contexts"]) == 3
    assert contexts_error < global_formula_error / 2 < mean_error / 2
    assert (tmp_path / "contexts.png").stat().st_size > 10_000

    model_path = tmp_path / "model.json"
    expected_predictions = ContextRegressor.load(model_path).predict(pd.read_csv(PUMP_PATH))
    document = run_cli("predict", model_path, PUMP_PATH, "--json").json
    assert [row["prediction"] for row in document["predictions"]] == list(expected_predictions)
    assert sum(row["ok"] for row in document["verdicts"]) > 590

    table_path.write_text("Mode;Speed;Load;Humidity\nboost;2,5;4;50\neco;;1;50\n")
    document = run_cli("predict", model_path, table_path, "--json").json
    assert [row["prediction"] for row in document["predictions"]] == [pytest.approx(15, abs=0.1), None]
    assert "no prediction: 1." in " ".join(document["notes"])


def test_incomplete_rows_sparse_columns_and_identifiers_are_dropped_and_reported(run_cli, table_path):
    x = pd.Series(np.arange(40.0))
    columns = {
        "id": [f"r{index}" for index in range(40)],
        "x": x.mask(x == 5),
        "rare": [1.0] + [None] * 39,
        "y": 3 * x,
        "rownames": x + 1,
    }
    pd.DataFrame(columns).to_csv(table_path, index=False)
    document = run_cli("contexts", table_path, "--target", "y", "--holdout", 0, "--seed", 1, "--seed", 1, "--json").json
    assert document["contexts"][0]["formula"] == "3*x"
    notes = " ".join(document["notes"])
    assert "One law was found. A column that was not used may explain more." in notes
    assert "Dropped rare" in notes
    assert "1 of 40 rows, which have missing values in x" in notes
    assert "Dropped id" in notes
    assert "Dropped rownames, which only identifies the rows" in notes


def test_table_with_only_a_target_uses_the_row_number_as_input(run_cli, tmp_path, table_path):
    pd.DataFrame({"y": np.repeat([1.5, 7.5], 30)}).to_csv(table_path, index=False)
    document = run_cli(
        "contexts", table_path, "--target", "y", "--holdout", 0, "--seed", 1, "--json", "--out", tmp_path
    ).json
    assert [row["when"] for row in document["contexts"]] == ["row <= 30", "row > 30"]
    assert run_cli("predict", tmp_path / "model.json", table_path, "--json").json["error"] == 0


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (("--target", "watts"), 'no column "watts"'),
        (("--target", "mode"), "mode"),
        (("--target", "power", "--functions", "sine"), 'Did you mean "sin"'),
    ],
)
def test_invalid_option_exits_with_a_message(run_cli, options, expected_message):
    result = run_cli("contexts", PUMP_PATH, *options)
    assert result.exit_code == 2
    assert expected_message in result.stderr


def test_categories_option_reads_numbers_as_labels_and_inputs_option_can_be_repeated(run_cli, table_path):
    x = np.arange(60)
    columns = {"x": x, "engine": ["rotary", *(x[1:] % 3)], "other": x % 5, "y": x + np.where(x % 3 == 1, 50, 0)}
    pd.DataFrame(columns).to_csv(table_path, index=False)
    arguments = ("contexts", table_path, "--target", "y", "--seed", 1, "--effort", 0.1, "--holdout", 0)
    assert "name it with --categories" in run_cli(*arguments).stderr
    document = run_cli(*arguments, "--categories", "engine", "--inputs", "x", "--inputs", "engine", "--json").json
    assert document["parameters"]["inputs"] == "x,engine"
    assert 'engine == "1"' in " ".join(row["when"] + row["formula"] for row in document["contexts"])


def test_free_text_column_is_not_a_category(run_cli, table_path):
    table = pd.DataFrame({"x": np.arange(40.0), "notes": ["away", "guests", "leak"] + [None] * 37})
    table.assign(y=2 * table["x"]).to_csv(table_path, index=False)
    assert "Dropped notes" in run_cli("contexts", table_path, "--target", "y", "--holdout", 0, "--seed", 1).stdout


@pytest.mark.parametrize(("options", "row_count"), [((), 0), (("--include-rows",), 60)])
def test_saved_model_has_rows_only_on_request(run_cli, tmp_path, table_path, options, row_count):
    pd.DataFrame({"y": np.repeat([1.5, 7.5], 30)}).to_csv(table_path, index=False)
    run_cli("contexts", table_path, "--target", "y", "--holdout", 0, "--seed", 1, "--out", tmp_path / "out", *options)
    model = ContextRegressor.load(tmp_path / "out" / "model.json")
    assert len(model.fitted_model_.replay_buffer.rows.target) == row_count


def test_conditions_on_integer_categories_select_rows_of_the_file_as_pandas_reads_it(run_cli, table_path):
    x = np.linspace(1, 4, 90)
    store = np.arange(90) % 3 + 7
    pd.DataFrame({"store": store, "x": x, "y": np.where(store == 8, x**2, 30 - np.exp(x))}).to_csv(table_path)
    arguments = ("--target", "y", "--categories", "store", "--holdout", 0, "--seed", 1, "--json")
    contexts = run_cli("contexts", table_path, *arguments).json["contexts"]
    assert sorted(len(pd.read_csv(table_path).query(row["when"])) for row in contexts) == [30, 60]


def test_outliers_are_named_in_the_notes(run_cli, table_path):
    x = np.arange(1.0, 61)
    pd.DataFrame({"x": x, "y": np.where(x == 17, 90, 2 * x)}).to_csv(table_path, index=False)
    notes = run_cli("contexts", table_path, "--target", "y", "--holdout", 0, "--seed", 1, "--seed", 1, "--json").json[
        "notes"
    ]
    assert "1 of 60 rows (row 17)" in " ".join(notes)


def test_template_weights_and_selection_match_python(run_cli, table_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.uniform(0, 10, 200), "w": rng.integers(0, 4, 200)})
    table["y"] = rng.normal(abs(table.x - 4), 0.1)
    table.round(4).to_csv(table_path, index=False)
    table = pd.read_csv(table_path)
    model = ContextRegressor(template="a + b*x", random_state=1).fit(table[["x"]], table.y, table.w)
    options = (
        "contexts",
        table_path,
        "--target",
        "y",
        "--template",
        "a + b*x",
        "--weights",
        "w",
        "--seed",
        1,
        "--json",
    )

    document = run_cli(*options).json
    assert document["boundaries"] == model.boundaries_.to_dict("records")
    assert [row["expression"] for row in document["pareto_front"]] == model.pareto_front_["expression"].tolist()
    assert f"weight of 0: {(table.w == 0).sum()}." in " ".join(document["notes"])
    simplest = run_cli(*options, "--select", 0).json
    assert [row["formula"] for row in simplest["contexts"]] == [model.pareto_front_["expression"][0]]
    assert simplest["held_out"][0]["held-out error"] > 5 * document["held_out"][0]["held-out error"]
    assert "select must be at most 1" in run_cli(*options, "--select", 2).stderr


def test_negative_weight_is_refused_by_row(run_cli, table_path):
    table_path.write_text("x,w,y\n1,1,2\n2,-1,4\n")
    result = run_cli("contexts", table_path, "--target", "y", "--weights", "w")
    assert result.exit_code == 2
    assert 'Column "w" is -1 in row 2' in result.stderr


def test_table_with_dates_is_also_validated_on_its_last_rows(run_cli, table_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"date": pd.date_range("2020", periods=200), "x": rng.uniform(0, 10, 200)})
    table.assign(y=rng.normal(table.x + 20 * (table.index >= 170), 0.1)).to_csv(table_path, index=False)
    errors = run_cli("contexts", table_path, "--target", "y", "--seed", 1, "--json").json["held_out"][0]
    assert errors["error on the last rows"] == pytest.approx(20 * np.sqrt(30 / 40), rel=0.02)
