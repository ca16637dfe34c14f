import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from learnscape.agents._base.errors import InputError
from learnscape.runs.sweeps import Sweep, sweep
from learnscape.runs.sweeps.plan import load_plan
from learnscape.runs.sweeps.run_store import open_run_store

pytestmark = pytest.mark.usefixtures("use_in_process_pool", "skip_figures")

#: An experiment and its output in format 1, written by release 0.1.0.
VERSION_1_DIRECTORY = Path(__file__).with_name("version1")


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def query_database(directory, query):
    with closing(sqlite3.connect(directory / "runs.sqlite")) as connection:
        return connection.execute(query).fetchall()


def test_extended_experiment_executes_only_the_new_runs(small_experiment, tmp_path):
    sweep(small_experiment, tmp_path / "extended")
    varied_values = {"rule": ["map", "sample"], "bottleneck": [3, 2, 1]}
    larger_experiment = small_experiment | {"replicates": 4, "vary": varied_values}
    assert sweep(larger_experiment, tmp_path / "extended").resumed_count == 6
    sweep(larger_experiment, tmp_path / "new")
    assert read_files(tmp_path / "extended")["results.csv"] == read_files(tmp_path / "new")["results.csv"]


def test_runs_with_a_derived_default_are_kept_by_the_value_default(small_experiment, tmp_path):
    original_results = sweep(small_experiment | {"vary": {}}, tmp_path).results
    with pytest.raises(InputError, match='list "default" among its values'):
        sweep(small_experiment, tmp_path)
    result = sweep(small_experiment | {"vary": {"bottleneck": ["default", 3]}}, tmp_path)
    assert result.resumed_count == 3
    assert result.results["agreement"][:3].equals(original_results["agreement"])
    assert result.figure().axes


@pytest.mark.parametrize(
    ("changed_keys", "expected_message"),
    [
        ({"seed": 2}, "seed = 1, not 2"),
        ({"steps": 31}, "steps = 30, not 31"),
        ({"replicates": 2}, "more replicates than 2"),
        ({"vary": {"bottleneck": [1, 2]}}, "bottleneck = 3"),
        ({"fixed": {"size": 12, "graph": "small-world", "rule": "map"}}, "the default rule"),
        ({"world": "niche", "fixed": {}, "vary": {}}, "world = transmission"),
    ],
)
def test_different_experiment_is_rejected_without_changing_any_file(
    small_experiment, tmp_path, changed_keys, expected_message
):
    sweep(small_experiment, tmp_path)
    original_files = read_files(tmp_path)
    with pytest.raises(InputError, match=f"a different experiment.*{expected_message}"):
        sweep(small_experiment | changed_keys, tmp_path)
    assert read_files(tmp_path) == original_files


@pytest.mark.parametrize("file_name", ["results.csv", "run.json", "runs.sqlite"])
def test_unrelated_files_are_not_overwritten(small_experiment, tmp_path, file_name):
    (tmp_path / file_name).write_text("unrelated")
    with pytest.raises(InputError, match=file_name):
        sweep(small_experiment, tmp_path)
    assert read_files(tmp_path) == {file_name: b"unrelated"}


@pytest.mark.parametrize(
    ("statement", "expected_message"),
    [("CREATE TABLE t (a)", "not created by a sweep"), ("PRAGMA user_version=3", "Upgrade")],
)
def test_unrelated_or_newer_database_is_rejected(small_experiment, tmp_path, statement, expected_message):
    query_database(tmp_path, statement)
    with pytest.raises(InputError, match=expected_message):
        sweep(small_experiment, tmp_path)


def test_locked_directory_is_rejected_whether_empty_or_finished(small_experiment, tmp_path):
    for _ in range(2):
        with (
            open_run_store(tmp_path, load_plan(small_experiment)),
            pytest.raises(InputError, match="in use by another sweep"),
        ):
            sweep(small_experiment, tmp_path)
        assert sweep(small_experiment, tmp_path).finished_count == 6


def test_version_1_directory_opens_and_resumes(tmp_path, copy_sample):
    copy_sample(VERSION_1_DIRECTORY.name)
    experiment_path = tmp_path / "study.toml"
    output_directory = tmp_path / "output"
    stored_result = Sweep(VERSION_1_DIRECTORY / "output")
    with pytest.raises(InputError, match="would repeat its runs"):
        sweep(experiment_path, output_directory, series=1)
    with pytest.warns(UserWarning, match="created by learnscape 0.1.0, whose runs are kept"):
        result = sweep(experiment_path, output_directory)
    assert result.resumed_count == 6
    for name in ("results", "summary", "series"):
        pd.testing.assert_frame_equal(getattr(result, name), getattr(stored_result, name))

    (tmp_path / "edges.csv").write_text("source,target\na,b\n")
    with pytest.raises(InputError, match="other content for graph"):
        sweep(experiment_path, output_directory)


def test_schema_stored_values_and_run_json_keys_match_format_2(tmp_path):
    sweep({"steps": 30, "replicates": 1, "seed": 5, "series": 10, "exact": True, "fixed": {"size": 12}}, tmp_path)
    columns_by_table = {
        table: [name for (name,) in query_database(tmp_path, f"SELECT name FROM pragma_table_info('{table}')")]
        for table in ("study", "conditions", "runs", "installations", "inputs")
    }
    assert columns_by_table == {
        "study": ["world", "steps", "seed", "version", "defaults", "first_format"],
        "conditions": ["id", "identity"],
        "runs": ["condition", "replicate", "measures", "exact", "every", "names", "series", "installation"],
        "installations": ["id", "versions"],
        "inputs": ["key", "snapshot"],
    }
    assert query_database(tmp_path, "PRAGMA user_version") == [(2,)]
    assert query_database(tmp_path, "SELECT world, steps, seed FROM study") == [("transmission", "30", "5")]
    assert query_database(tmp_path, "SELECT * FROM conditions") == [(1, '{"size": 12}')]

    (row,) = query_database(tmp_path, "SELECT measures, exact, every, names, length(series) FROM runs")
    measures_json, exact_json, series_interval, names_json, series_byte_count = row
    collected_names = ["share first", "share second", "distance"]
    assert list(json.loads(measures_json)) == [*collected_names, "degree", "clustering", "path_length", "mixed"]
    assert list(json.loads(exact_json)) == ["share first", "share second"]
    assert json.loads(names_json) == ["step", *collected_names]
    assert (series_interval, series_byte_count) == (10, 4 * 4 * 8)

    metadata_keys = ["finished", "resumed", "failed", "ignored", "unmixed", "installations"]
    run_document = json.loads((tmp_path / "run.json").read_text())
    assert list(run_document) == [
        "command",
        "parameters",
        *metadata_keys,
        "versions",
        "notes",
        "format",
        "files",
        "checksum",
    ]
