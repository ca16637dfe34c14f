import json

import pandas as pd
import pytest

from learnscape.worlds import NicheWorld

SHORT_RUN = ("--steps", 2, "--population", 30, "--seed", 1)


def test_report_matches_python_run(run_cli, tmp_path):
    document = run_cli("evolve", "--steps", 5, "--consolidate", 2, "--seed", 1, "--json", "--out", tmp_path).json
    assert document["summary"] == NicheWorld(seed=1).run(5).consolidate(2).summary()
    assert len(pd.read_csv(tmp_path / "history.csv")) == 8
    assert pd.read_csv(tmp_path / "species.csv")["size"].sum() == 723
    assert json.loads((tmp_path / "run.json").read_text())["parameters"]["seed"] == 1
    assert (tmp_path / "niches.png").stat().st_size > 10_000


@pytest.mark.parametrize(
    ("last_price", "exit_code", "expected_text"),
    [("2,5", 0, "predict price over day"), ("lots", 2, "lots")],
    ids=["number", "text"],
)
def test_table_with_dates_and_decimal_commas_runs_unless_target_has_text(
    run_cli, tmp_path, last_price, exit_code, expected_text
):
    path = tmp_path / "sales.csv"
    rows = "".join(f"2024-03-{day};{day},5\n" for day in range(10, 30))
    path.write_text(f"Day;Price\n{rows}2024-03-30;{last_price}\n")
    result = run_cli("evolve", path, "--target", "price", "--over", "day", *SHORT_RUN)
    assert result.exit_code == exit_code
    assert expected_text in result.stderr + result.stdout


def test_rows_with_missing_values_are_dropped_unless_table_is_a_series(run_cli, tmp_path):
    path = tmp_path / "table.csv"
    command = ("evolve", path, "--target", "y", "--json", *SHORT_RUN)
    complete_rows = "".join(f"{i},{i % 7},{i * i},\n" for i in range(30))
    path.write_text(f"x,z,y,unused\n{complete_rows}")
    expected_summary = run_cli(*command, "--over", "x").json["summary"]

    path.write_text(f"x,z,y,unused\n1,NA,3\n1,2,\n{complete_rows}")
    result = run_cli(*command, "--over", "x")
    assert result.json["summary"] == expected_summary
    assert "Dropped 2 of 32 rows, which have missing values in y, z" in result.stderr
    assert 'line 3, column "y"' in run_cli(*command).stderr
    assert 'line 3, column "y"' in run_cli(*command, "--over", "x", "--lags", 1).stderr
    assert "Most rows have a missing value" in run_cli(*command, "--over", "x", "--inputs", "unused").stderr
