"""Sweeps in real subprocesses, which are killed. However a sweep is executed or stopped, results.csv is the same."""

import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil
import pytest

from learnscape.agents._base.errors import InputError
from learnscape.runs.sweeps import Sweep, sweep

EXPERIMENT_TOML = """
steps = 400
replicates = 100

[fixed]
task = "task.csv"
size = 60
schedule = "random"

[vary]
graph = ["ring", "scale-free"]
bottleneck = [1, 3]
"""
TASK_CSV = "hypothesis,prior,a,b\nOV,0.4,0.8,0.2\nVO,0.6,0.2,0.8\n"
RUN_COUNT = 400
USER_CODE_DIRECTORY = Path(__file__).with_name("user_code")
TIMEOUT_SECONDS = 120
#: The growth of the write-ahead log that shows that a few more batches were committed.
MIN_LOG_GROWTH_BYTES = 50_000


@pytest.fixture(scope="module")
def experiment_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("experiment")
    (directory / "task.csv").write_text(TASK_CSV)
    (directory / "study.toml").write_text(EXPERIMENT_TOML)
    return directory / "study.toml"


@pytest.fixture(scope="module")
def uninterrupted_directory(experiment_path):
    return sweep(experiment_path, experiment_path.parent / "out", workers=1).output_directory


@pytest.fixture
def start_python(default_sigint_handler):
    """A function that starts Python in a new process group, which is killed when the test ends."""

    def kill_process_group(process):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        process.stderr.close()

    def start_process(*arguments):
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        cleanup_stack.callback(kill_process_group, process)
        return process

    with ExitStack() as cleanup_stack:
        yield start_process


@pytest.fixture
def start_sweep(start_python):
    """A function that starts `learnscape sweep`, with two local workers or with a scheduler."""

    def start_command(experiment_path, output_directory, scheduler_address=None):
        pool_options = ("--scheduler", scheduler_address) if scheduler_address else ("--workers", 2)
        return start_python("-m", "learnscape.runs", "sweep", experiment_path, "--out", output_directory, *pool_options)

    return start_command


def read_results_csv(output_directory):
    return (output_directory / "results.csv").read_bytes()


def wait_until(predicate):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not predicate():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def wait_for_commits(output_directory):
    log_path = output_directory / "runs.sqlite-wal"

    def get_log_size():
        return log_path.stat().st_size if log_path.exists() else 0

    initial_size = get_log_size()
    wait_until(lambda: get_log_size() > initial_size + MIN_LOG_GROWTH_BYTES)


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_for_exit(processes):
    wait_until(lambda: not any(map(is_running, processes)))


def count_stored_runs(output_directory):
    """Count the runs in a copy of the database, so that the next sweep must still recover the original."""
    copy_directory = shutil.copytree(output_directory, output_directory.parent / "copy")
    with closing(sqlite3.connect(copy_directory / "runs.sqlite")) as connection:
        (run_count,) = connection.execute("SELECT count(*) FROM runs").fetchone()
    shutil.rmtree(copy_directory)
    return run_count


def test_sigkill_and_sigint_at_random_times_neither_lose_nor_duplicate_runs(
    experiment_path, uninterrupted_directory, start_sweep, tmp_path
):
    output_directory = tmp_path / "out"
    process = start_sweep(experiment_path, output_directory)
    wait_until((output_directory / "runs.sqlite").exists)
    process.kill()

    rng = random.Random(1)
    previous_count = 0
    interruptions = [(os.kill, signal.SIGKILL), (os.killpg, signal.SIGINT), (os.killpg, signal.SIGKILL)]
    for send_signal, signal_number in interruptions:
        process = start_sweep(experiment_path, output_directory)
        wait_for_commits(output_directory)
        workers = psutil.Process(process.pid).children()
        time.sleep(rng.uniform(0, 0.05))
        send_signal(process.pid, signal_number)
        _, stderr = process.communicate()
        if signal_number == signal.SIGINT:
            assert process.returncode == 130
            assert stderr.startswith("Stopped.")
            assert stderr.count("\n") == 1
        wait_for_exit(workers)
        stored_count = count_stored_runs(output_directory)
        assert previous_count < stored_count < RUN_COUNT
        assert not (output_directory / "results.csv").exists()
        previous_count = stored_count

    process = start_sweep(experiment_path, output_directory)
    wait_until(lambda: any(output_directory.glob(".*/summary.csv")))  # the outputs are being staged
    process.kill()
    process.wait()
    assert sweep(experiment_path, output_directory).resumed_count == RUN_COUNT
    assert read_results_csv(output_directory) == read_results_csv(uninterrupted_directory)
    assert not list(output_directory.glob(".*"))


def test_second_sweep_is_rejected_and_the_first_recovers_from_a_lost_worker(
    experiment_path, uninterrupted_directory, start_sweep, tmp_path
):
    process = start_sweep(experiment_path, tmp_path)
    wait_for_commits(tmp_path)
    process.send_signal(signal.SIGSTOP)
    with pytest.raises(InputError, match="in use by another sweep"):
        sweep(experiment_path, tmp_path)
    psutil.Process(process.pid).children()[0].kill()
    process.send_signal(signal.SIGCONT)
    assert process.wait() == 0
    assert read_results_csv(tmp_path) == read_results_csv(uninterrupted_directory)


def test_script_without_main_guard_runs_under_spawn_and_sends_its_topology_to_workers(
    experiment_path, uninterrupted_directory, start_python, tmp_path
):
    (tmp_path / "script.py").write_text(f"""
import multiprocessing, threading
from learnscape.runs.sweeps import sweep
from learnscape.worlds import TOPOLOGIES, topology

multiprocessing.set_start_method("spawn", force=True)
threading.Thread(target=threading.Event().wait, daemon=True).start()  # prevents forking, as in a notebook

@topology
def dense_ring(size, rng):
    return TOPOLOGIES["ring"](size, rng, degree=6)

fixed = {{"task": {str(experiment_path.with_name("task.csv"))!r}, "size": 60, "schedule": "random", "bottleneck": 1}}
experiment = {{"steps": 400, "replicates": 5, "fixed": fixed, "vary": {{"graph": ["ring", "dense-ring"]}}}}
sweep(experiment, {str(tmp_path / "out")!r}, workers=1)
""")
    _, stderr = start_python(tmp_path / "script.py").communicate()
    assert stderr == ""
    results = Sweep(tmp_path / "out").results.loc[:, "replicate":]
    expected_results = Sweep(uninterrupted_directory).results.loc[:, "replicate":]
    assert results[:5].equals(expected_results[:5])
    assert results["degree"][5:].tolist() == [6] * 5


@pytest.fixture
def dask_scheduler(start_python, tmp_path, monkeypatch):
    """A scheduler's process, its address on loopback, and the arguments that start a worker for it."""
    monkeypatch.setenv("DASK_LOGGING__DISTRIBUTED", "error")
    monkeypatch.setenv("DASK_TEMPORARY_DIRECTORY", str(tmp_path))
    scheduler_path = tmp_path / "scheduler.json"
    dask_options = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    dask_options += ("--scheduler-file", scheduler_path)
    worker_arguments = ("-m", "dask", "worker", "--no-nanny", "--nthreads", 1, *dask_options)
    scheduler = start_python("-m", "dask", "scheduler", "--port", 0, *dask_options)
    wait_until(lambda: scheduler_path.exists() and scheduler_path.read_text().endswith("}"))
    scheduler_address = json.loads(scheduler_path.read_text())["address"]
    return scheduler, scheduler_address, worker_arguments


def test_dask_cluster_needs_no_input_files_and_handles_a_lost_worker_or_scheduler(
    experiment_path, uninterrupted_directory, dask_scheduler, start_python, start_sweep, tmp_path
):
    scheduler, scheduler_address, worker_arguments = dask_scheduler
    input_directory = shutil.copytree(experiment_path.parent, tmp_path / "inputs", ignore=shutil.ignore_patterns("out"))
    sweep_process = start_sweep(input_directory / "study.toml", tmp_path / "lost_worker", scheduler_address)
    assert "no workers" in sweep_process.stderr.readline()
    shutil.rmtree(input_directory)
    first_worker = start_python(*worker_arguments)
    wait_for_commits(tmp_path / "lost_worker")
    first_worker.kill()  # it holds the only unpickled copy of the plan
    assert sweep_process.poll() is None
    start_python(*worker_arguments)
    assert sweep_process.wait(TIMEOUT_SECONDS) == 0
    assert read_results_csv(tmp_path / "lost_worker") == read_results_csv(uninterrupted_directory)

    sweep_process = start_sweep(experiment_path, tmp_path / "lost_scheduler", scheduler_address)
    wait_for_commits(tmp_path / "lost_scheduler")
    scheduler.kill()
    _, stderr = sweep_process.communicate(timeout=TIMEOUT_SECONDS)
    assert "The connection to the scheduler was lost" in stderr
    assert sweep_process.returncode == 2
    assert 0 < count_stored_runs(tmp_path / "lost_scheduler") < RUN_COUNT


@pytest.mark.filterwarnings("ignore:(?s).*(not mixed|runs failed)")
def test_users_code_gives_the_same_results_on_any_workers_and_after_a_kill(
    dask_scheduler, start_python, start_sweep, tmp_path
):
    _, scheduler_address, worker_arguments = dask_scheduler
    names = ["learner", "game", "formula"]
    input_directory = shutil.copytree(USER_CODE_DIRECTORY, tmp_path / "inputs")
    cluster_sweeps = [
        start_sweep(input_directory / f"{name}.toml", tmp_path / name / "cluster", scheduler_address) for name in names
    ]
    for process in cluster_sweeps:
        assert "no workers" in process.stderr.readline()
    shutil.rmtree(input_directory)
    start_python(*worker_arguments)

    for name, cluster_sweep in zip(names, cluster_sweeps, strict=True):
        experiment_path = USER_CODE_DIRECTORY / f"{name}.toml"
        expected = sweep(experiment_path, tmp_path / name / "one", workers=1)
        assert expected.finished_count > 0
        sweep(experiment_path, tmp_path / name / "two", workers=2)
        cluster_sweep.wait(TIMEOUT_SECONDS)
        directory_names = ["two", "cluster"]
        if name != "formula":
            process = start_sweep(experiment_path, tmp_path / name / "killed")
            wait_for_commits(tmp_path / name / "killed")
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            assert 0 < sweep(experiment_path, tmp_path / name / "killed").resumed_count < expected.finished_count
            directory_names.append("killed")
        for directory_name in directory_names:
            assert read_results_csv(tmp_path / name / directory_name) == read_results_csv(expected.output_directory)

    # The cluster quotes source lines that its worker has no file for.
    traceback = Sweep(tmp_path / "learner" / "cluster").failures["traceback"][0]
    assert 'raise ValueError("strength is negative")' in traceback
