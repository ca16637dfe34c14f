"""Run every command of the installed learnscape once, with its tables and figures. It needs `app` and `cluster`."""

import contextlib
import io
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

from distributed import LocalCluster

from learnscape.runs.cli import COMMAND_SUMMARIES, main

EXAMPLES_DIRECTORY = Path(__file__).parents[1] / "examples"
COMMAND_LINES = [
    "transmit examples/word_order.csv --graph examples/village.csv --steps 200 --seed 1",
    "transmit lines --graph small-world --steps 20 --record --seed 1 --json",
    "interact examples/models.py:NamingGame --steps 5 --seed 1",
    "evolve --steps 3 --tuning 2 --seed 1",
    "contexts examples/pump.csv --target power --effort 0.1 --seed 1",
    "predict contexts/model.json examples/pump.csv",
    "markov examples/weather.csv --start rainy --steps 3",
    "hmm train examples/journeys.csv --states 2 --seed 1",
    "hmm decode hmm/model.json examples/journeys.csv",
    "prior examples/chains.csv",
    "measure examples/languages.csv --signal word --item item --meaning size --seed 1",
    "fit examples/chains.csv --task two-languages --bounds prior=0.01,0.99 --bounds error=0.001,0.4",
    "sweep examples/conformity.toml",
    "plan two-languages --participants 20 --seed 1",
    "sweep examples/topologies.toml",
    "reproduce tagging",
]
TIMEOUT_SECONDS = 120


def run_command(arguments: list[str]) -> None:
    """Run learnscape with `arguments` in this process, which shares the imports and the compiled kernels."""
    print("learnscape", *arguments, flush=True)
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            main(arguments)
    except SystemExit as exit_request:
        if exit_request.code:
            raise


def request_app_page() -> None:
    """Start the app on loopback, and request its first page."""
    print("learnscape app", flush=True)
    command = [sys.executable, "-m", "learnscape.runs", "app", "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = next(word for word in server.stdout.readline().split() if word.startswith("http"))
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert b"learnscape" in opener.open(address, timeout=TIMEOUT_SECONDS).read()
            server.send_signal(signal.SIGINT)
            server.wait(TIMEOUT_SECONDS)
        finally:
            server.kill()


def run_smoke_test() -> None:
    """Run `COMMAND_LINES`, which must include every command, in a temporary directory."""
    untested_names = COMMAND_SUMMARIES.keys() - {line.split()[0] for line in COMMAND_LINES} - {"app"}
    assert not untested_names, f"COMMAND_LINES has no line for {untested_names}."
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        shutil.copytree(EXAMPLES_DIRECTORY, "examples")
        for name in COMMAND_SUMMARIES:
            run_command([name, "--help"])
        for index, arguments in enumerate(map(shlex.split, COMMAND_LINES)):
            name = arguments[0]
            run_command([*arguments, "--out", f"{name}{index}" if Path(name).exists() else name])
        with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
            run_command(
                ["sweep", "examples/topologies.toml", "--out", "dask", "--scheduler", cluster.scheduler_address]
            )
        request_app_page()


if __name__ == "__main__":
    run_smoke_test()
