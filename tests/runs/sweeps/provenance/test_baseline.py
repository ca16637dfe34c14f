"""A stored sweep keeps its meaning when readers, defaults and versions change."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from learnscape.agents._base.errors import InputError
from learnscape.runs.sweeps import Sweep, run_store, sweep
from learnscape.runs.sweeps.provenance import file_cache
from learnscape.runs.sweeps.provenance.snapshots import Snapshot, decode_snapshot, encode_snapshot
from learnscape.runs.sweeps.simulations import SIMULATIONS

pytestmark = [
    pytest.mark.usefixtures("use_in_process_pool", "skip_figures"),
    pytest.mark.filterwarnings("ignore:.*whose runs are kept"),
]

INPUT_FILES = {
    "task.csv": "hypothesis,group,prior,a,b,c\nOV,x,0.3,0.7,0.2,0.1\nVO,y,0.7,0.1,0.3,0.6\n",
    "words.csv": "word,frequency\ncat,3\ncot,1\n",
    "edges.csv": "source,target,weight\na,b,1\nb,c,2.5\nc,a,1\n",
    "table.csv": "x,patient,y\n" + "".join(f"{index},secret{index},{index * index % 7}\n" for index in range(30)),
}


def read_run_json(directory):
    return json.loads((directory / "run.json").read_text())


def set_replicate_count(experiment_path, count):
    experiment_path.write_text(experiment_path.read_text().replace("replicates = 2", f"replicates = {count}"))


@pytest.mark.parametrize(
    ("world", "fixed_values"),
    [
        ("transmission", {"task": "task.csv", "graph": "edges.csv", "minority": "task.csv", "minority_at": "b"}),
        ("transmission", {"words": "words.csv"}),
        ("niche", {"data": "table.csv", "target": "y", "over": "x", "population": 30}),
    ],
)
def test_extended_sweep_uses_its_stored_inputs_and_no_reader(world, fixed_values, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in INPUT_FILES.items():
        (tmp_path / name).write_text(content)
    experiment = {"world": world, "steps": 3, "replicates": 2, "fixed": fixed_values}
    expected_results = sweep(experiment, "uninterrupted").results
    sweep(experiment | {"replicates": 1}, "extended")
    for reader_name in ("read_task", "read_words", "load_graph", "read_problem_table"):
        monkeypatch.delattr(file_cache, reader_name)
    pd.testing.assert_frame_equal(sweep(experiment, "extended").results, expected_results, check_exact=True)
    assert b"secret" not in (tmp_path / "extended" / "runs.sqlite").read_bytes()


def test_table_snapshot_keeps_values_types_and_index():
    columns = {"x": [0.1, np.nan], "code": ["0011", np.nan], "date": pd.to_datetime(["2024-01-02", None]), "n": [1, 2]}
    table = pd.DataFrame(columns, [1, 3])
    pd.testing.assert_frame_equal(decode_snapshot(encode_snapshot(Snapshot(table, ""))).content, table)


def test_sweep_keeps_a_default_that_a_later_release_changes(small_experiment, tmp_path, monkeypatch):
    sweep(small_experiment, tmp_path)
    simulation = SIMULATIONS["transmission"]
    monkeypatch.setitem(simulation.default_values, "teachers", "many")
    monkeypatch.setitem(vars(simulation.parameters["teachers"]), "first_default", "one")
    assert sweep(small_experiment, tmp_path).resumed_count == 6
    assert 'This sweep keeps teachers = "one"' in read_run_json(tmp_path)["notes"][0]


def test_new_sweep_has_the_present_default_schedule_and_direction(copy_sample, tmp_path):
    copy_sample("release_0_2_0")
    results = sweep(tmp_path / "study.toml", tmp_path / "new").results.loc[:, "replicate":]

    def sweep_explicitly(graph, schedule, **options):
        fixed_values = {"size": 8, "graph": graph, "schedule": schedule, **options}
        return sweep({"steps": 20, "replicates": 2, "fixed": fixed_values}, tmp_path / Path(graph).stem).results

    explicit_results = [
        sweep_explicitly("chain", "synchronous"),
        sweep_explicitly("ring", "random"),
        sweep_explicitly(tmp_path / "edges.csv", "random", directed=True),
    ]
    pd.testing.assert_frame_equal(results, pd.concat(explicit_results, ignore_index=True)[results.columns])


def test_sheet_selects_the_table_of_a_workbook(tmp_path):
    with pd.ExcelWriter(tmp_path / "edges.xlsx") as workbook:
        pd.DataFrame({"source": ["a"], "target": ["b"]}).to_excel(workbook, sheet_name="pair", index=False)
        pd.DataFrame({"source": [*"abc"], "target": [*"bca"]}).to_excel(workbook, sheet_name="triangle", index=False)
    experiment = {"steps": 2, "replicates": 1, "fixed": {"graph": tmp_path / "edges.xlsx"}}
    assert sweep(experiment | {"vary": {"sheet": ["pair", 2]}}, tmp_path).results["degree"].tolist() == [1, 2]


def test_sweep_from_0_2_0_continues_synchronously_on_undirected_edges(copy_sample, tmp_path):
    copy_sample("release_0_2_0")
    expected_results = pd.read_csv(tmp_path / "results_with_3_replicates.csv")
    assert sweep(tmp_path / "study.toml", tmp_path / "output").resumed_count == 6
    set_replicate_count(tmp_path / "study.toml", 3)
    pd.testing.assert_frame_equal(sweep(tmp_path / "study.toml", tmp_path / "output").results, expected_results)

    (tmp_path / "edges.csv").write_text("teacher;learner\na;b\nb;c\nc;a\nc;d\n")
    assert sweep(tmp_path / "study.toml", tmp_path / "output").resumed_count == 9
    (tmp_path / "edges.csv").write_text("teacher,learner,weight\na,b,2\nb,c,1\nc,a,1\nc,d,1\n")
    with pytest.raises(InputError, match="other content for graph"):
        sweep(tmp_path / "study.toml", tmp_path / "output")


def test_sweep_from_0_1_0_keeps_its_unweighted_graph_and_its_version(copy_sample, tmp_path):
    copy_sample("release_0_1_0")
    output_directory = tmp_path / "output"
    stored_results = Sweep(output_directory).results
    stored_versions = read_run_json(output_directory)["versions"]
    assert stored_versions["learnscape"] == "0.1.0"
    set_replicate_count(tmp_path / "study.toml", 3)
    for _ in range(2):
        pd.testing.assert_frame_equal(sweep(tmp_path / "study.toml", output_directory).results[:2], stored_results)
        run_document = read_run_json(output_directory)
        assert run_document["versions"] == stored_versions
        assert run_document["installations"] == [
            {"versions": stored_versions, "runs": 2},
            {"versions": run_store.get_installed_versions(), "runs": 1},
        ]


def test_format_2_directory_opens_and_resumes_from_its_snapshots(copy_sample, tmp_path, monkeypatch):
    copy_sample("format_2")
    monkeypatch.delattr(file_cache, "read_task")
    monkeypatch.delattr(file_cache, "load_graph")
    stored_results = Sweep(tmp_path / "output").results
    set_replicate_count(tmp_path / "study.toml", 3)
    result = sweep(tmp_path / "study.toml", tmp_path / "output")
    assert (result.resumed_count, result.finished_count) == (2, 3)
    pd.testing.assert_frame_equal(result.results[:2], stored_results)


def test_rejected_experiment_does_not_migrate_the_database(copy_sample, tmp_path):
    copy_sample("release_0_2_0")
    database_path = tmp_path / "output" / "runs.sqlite"
    original_bytes = database_path.read_bytes()
    with pytest.raises(InputError, match="different experiment"):
        sweep({"steps": 20, "replicates": 2}, tmp_path / "output")
    assert database_path.read_bytes() == original_bytes
