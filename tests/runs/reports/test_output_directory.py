import errno
import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

from learnscape.agents._base.errors import InputError
from learnscape.runs import sweep
from learnscape.runs.reports import transmit
from learnscape.runs.reports.output_files import OUTPUT_FILES
from learnscape.runs.reports.report import Report
from learnscape.runs.reproductions.catalogue import REPRODUCTIONS

EXAMPLES_DIRECTORY = Path(__file__).parents[3] / "examples"
#: What `learnscape transmit --record` of release 0.2.0 saved, without the figure.
FORMAT_1_DIRECTORY = Path(__file__).with_name("run_format_1")


def create_report(*table_names, value=1, **fields):
    fields = {"parameters": {}} | fields
    return Report("transmit", tables={name: pd.DataFrame({"x": [value]}) for name in table_names}, **fields)


def read_files(directory):
    return {path.name: path.is_file() and path.read_bytes() for path in directory.iterdir()}


def copy_format_1_directory(directory):
    shutil.copytree(FORMAT_1_DIRECTORY, directory, dirs_exist_ok=True)
    for path in directory.iterdir():
        os.utime(path, (1000, 1000))


@pytest.fixture
def forbid_computation(monkeypatch):
    monkeypatch.delattr(transmit, "build_transmit_report")


def test_second_run_replaces_its_files_removes_stale_ones_and_leaves_the_users(tmp_path):
    (tmp_path / "data.csv").write_text("mine")
    create_report("course", "history").save_files(tmp_path)
    create_report("course", value=2).save_files(tmp_path)
    files = read_files(tmp_path)
    assert json.loads(files.pop("run.json"))["format"] == 2
    assert files == {"data.csv": b"mine", "course.csv": b"x\n2\n"}


def test_edited_stale_table_an_input_and_a_model_are_kept(tmp_path):
    create_report("history", "by_node", documents={"model": lambda path: path.write_text("{}")}).save_files(tmp_path)
    (tmp_path / "by_node.csv").write_text("edited")
    with pytest.warns(UserWarning, match="by_node.csv is from an earlier run"):
        create_report("estimate", parameters={"table": tmp_path / "history.csv"}).save_files(tmp_path)
    assert set(read_files(tmp_path)) == {"history.csv", "by_node.csv", "model.json", "estimate.csv", "run.json"}
    create_report(documents={"model": lambda path: path.write_text("[]")}).save_files(tmp_path)
    assert set(read_files(tmp_path)) == {"by_node.csv", "model.json", "run.json"}


@pytest.mark.usefixtures("forbid_computation")
@pytest.mark.parametrize("origin", ["user", "format 1", "format 2"])
@pytest.mark.parametrize("file_name", ["course.csv", "history.csv"])
def test_foreign_or_edited_file_is_refused_before_computing(run_cli, tmp_path, origin, file_name):
    if origin == "format 1":
        copy_format_1_directory(tmp_path)
    elif origin == "format 2":
        create_report("course", "history").save_files(tmp_path)
    (tmp_path / file_name).write_text("mine")
    original_files = read_files(tmp_path)
    result = run_cli("transmit", "--out", tmp_path, "--record")
    assert result.exit_code == 2
    assert f"would overwrite {tmp_path / file_name}, which" in result.stderr
    assert read_files(tmp_path) == original_files


@pytest.mark.usefixtures("forbid_computation")
def test_edited_run_json_is_refused(run_cli, tmp_path):
    create_report("course").save_files(tmp_path)
    path = tmp_path / "run.json"
    path.write_text(path.read_text().replace('"notes": []', '"notes": ["mine"]'))
    assert f"would overwrite {path}" in run_cli("transmit", "--out", tmp_path).stderr


@pytest.mark.usefixtures("forbid_computation")
@pytest.mark.parametrize("name", ["file", "file/out", "link", "x" * 300])
def test_unwritable_path_is_refused_by_name_before_computing(run_cli, tmp_path, name):
    (tmp_path / "file").touch()
    (tmp_path / "link").symlink_to(tmp_path / "absent")
    assert run_cli("transmit", "--out", tmp_path / name).stderr.startswith(f"Error: Cannot write to {tmp_path / name}:")


def test_directory_of_format_1_loses_only_the_files_of_its_run(tmp_path):
    copy_format_1_directory(tmp_path)
    (tmp_path / "by_node.csv").write_text("mine")  # the run had no --by node
    os.utime(tmp_path / "by_node.csv", (1000, 1000))
    create_report("course").save_files(tmp_path)
    assert set(read_files(tmp_path)) == {"course.csv", "by_node.csv", "run.json"}


def test_conflict_that_appears_during_the_run_loses_neither_file(tmp_path):
    (tmp_path / "course.csv").write_text("mine")
    with pytest.raises(InputError, match="The results are in") as error_info:
        create_report("course").save_files(tmp_path)
    (fallback_path,) = tmp_path.glob("*/course.csv")
    assert str(fallback_path.parent) in str(error_info.value)
    assert (fallback_path.read_text(), (tmp_path / "course.csv").read_text()) == ("x\n1\n", "mine")


def test_full_disk_leaves_the_previous_run_and_names_the_directory(tmp_path):
    def create_figure():
        raise OSError(errno.ENOSPC, "No space left on device", "temporary.png")

    create_report("course", "history").save_files(tmp_path)
    original_files = read_files(tmp_path)
    with pytest.raises(InputError, match=f"Cannot write to {tmp_path}: No space"):
        create_report("course", value=2, figures={"figure": create_figure}).save_files(tmp_path)
    assert read_files(tmp_path) == original_files


def test_tables_are_saved_although_a_figure_fails(tmp_path):
    with pytest.raises(ZeroDivisionError):
        create_report("course", figures={"figure": lambda: 1 / 0}).save_files(tmp_path)
    assert set(read_files(tmp_path)) == {"course.csv", "run.json"}


@pytest.mark.parametrize("move_count", [0, 1, 2])
def test_run_that_was_interrupted_between_two_files_can_be_repeated(tmp_path, monkeypatch, move_count):
    create_report("course", "history").save_files(tmp_path)
    moves = [Path.replace] * move_count
    with monkeypatch.context() as patch, pytest.raises(IndexError):
        patch.setattr(Path, "replace", lambda *paths: moves.pop()(*paths))
        create_report("course", "history", value=2).save_files(tmp_path)
    create_report("course", value=3).save_files(tmp_path)
    assert set(read_files(tmp_path)) == {"course.csv", "run.json"}


@pytest.mark.filterwarnings("ignore:.*had not mixed")
def test_sweep_refuses_to_overwrite_its_edited_table_until_it_is_moved(tmp_path):
    experiment = {"steps": 5, "replicates": 1}
    sweep(experiment, tmp_path, workers=1)
    (tmp_path / "results.csv").write_text("edited")
    with pytest.raises(InputError, match=r"results\.csv, which .* Move them"):
        sweep(experiment, tmp_path)
    (tmp_path / "results.csv").rename(tmp_path / "edited.csv")
    assert sweep(experiment, tmp_path).resumed_count == 1


@pytest.mark.parametrize(
    ("command", "arguments"),
    [
        ("transmit", ["--steps", 5, "--size", 4, "--graph", "ring", "--by", "node", "--record"]),
        ("hmm train", [EXAMPLES_DIRECTORY / "journeys.csv"]),
    ],
)
def test_declared_file_names_are_those_that_a_command_saves(run_cli, tmp_path, command, arguments):
    assert run_cli(*command.split(), *arguments, "--out", tmp_path).exit_code == 0
    declared_names = OUTPUT_FILES[command].list_names({"by": "node", "record": True})
    assert set(read_files(tmp_path)) == {*declared_names, "run.json"}


def test_figure_of_every_reproduction_is_declared():
    assert set(OUTPUT_FILES["reproduce"].data_dependent) == {f"{name}.png" for name in REPRODUCTIONS}


def test_model_option_replaces_only_an_unchanged_model(run_cli, tmp_path):
    path = tmp_path / "model.json"

    def train_model(*options):
        return run_cli("hmm", "train", EXAMPLES_DIRECTORY / "journeys.csv", "--model", path, *options)

    assert train_model().exit_code == train_model("--smoothing", 2).exit_code == 0
    model_text = path.read_text()
    edited_text = model_text.replace('"states":["', '"states":["my ')
    path.write_text(edited_text)
    assert f"would overwrite {path}" in train_model().stderr
    assert path.read_text() == edited_text

    (tmp_path / ".model.json.sha256").unlink()  # as after release 0.2.0
    for text in ("mine", json.dumps(json.loads(model_text), indent=2)):
        path.write_text(text)
        assert train_model().exit_code == 2
    path.write_text(model_text)
    assert train_model().exit_code == 0
