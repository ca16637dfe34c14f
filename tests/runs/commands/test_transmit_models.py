import subprocess
import sys
import threading

import pandas as pd
import pytest
from mock_server import append_seed, build_completion

from learnscape.agents import LanguageModelTask
from learnscape.worlds import TransmissionWorld


@pytest.fixture
def model_arguments(mock_server, tmp_path):
    (tmp_path / "story.txt").write_text("Жили-были \r\n{старик}\r\n", encoding="utf-16")
    options = {
        "base-url": mock_server.base_url,
        "cache-path": tmp_path / "calls.sqlite",
        "start": tmp_path / "story.txt",
    }
    return ["transmit", "--model=mock", "--prompt={input}", *(f"--{name}={value}" for name, value in options.items())]


def test_command_announces_its_calls_and_matches_python(run_cli, model_arguments, mock_server, tmp_path, monkeypatch):
    monkeypatch.setenv("MOCK_KEY", "sk-secret")
    result = run_cli(
        *model_arguments, "--size=3", "--steps=4", "--api-key-variable=MOCK_KEY", "--out", tmp_path / "out"
    )
    assert result.stderr.startswith("Making up to 12 calls of mock (4 generations, seed 0).")
    assert len(mock_server.bodies) == 12
    task = LanguageModelTask("mock", "{input}", base_url=mock_server.base_url, cache_path=tmp_path / "calls.sqlite")
    expected = TransmissionWorld(task, size=3, start="Жили-были\n{старик}", record=True, seed=0).run(4).history()
    assert len(mock_server.bodies) == 12
    assert pd.read_csv(tmp_path / "out" / "history.csv")["state"].tolist() == expected["state"].tolist()
    assert not any(b"sk-secret" in path.read_bytes() for path in (tmp_path / "out").iterdir())
    measured = run_cli("measure", tmp_path / "out" / "history.csv", "--unit=word", "--json").json
    assert [row["mean_length"] for row in measured["measures"]] == [2, 3, 4, 5, 6] * 3


def test_killed_command_continues_without_repeating_a_call(run_cli, model_arguments, mock_server):
    model_arguments += ["--size=3", "--steps=3", "--concurrency=1"]
    is_waiting, is_killed = threading.Event(), threading.Event()

    def build_response(body):
        if len(mock_server.bodies) == 6:
            is_waiting.set()
            is_killed.wait(120)
        return append_seed(body)

    mock_server.build_response = build_response
    with subprocess.Popen(
        [sys.executable, "-m", "learnscape.runs", *model_arguments], stderr=subprocess.DEVNULL
    ) as process:
        is_waiting.wait(120)
        process.kill()
    is_killed.set()
    assert len(run_cli(*model_arguments, "--json").json["history"]) == 12
    assert len(mock_server.bodies) == 9 + 1  # only the call that had no reply is made again
    assert mock_server.bodies[5] == mock_server.bodies[6]


def test_table_gives_each_chain_its_start_and_failures_are_counted(run_cli, model_arguments, mock_server, tmp_path):
    (tmp_path / "starts.csv").write_text('title,Text\n1,"Once, upon"\n2,Twice\n')
    mock_server.build_response = lambda body: build_completion("Then", "length" if "Twice" in str(body) else "stop")
    document = run_cli(*model_arguments, "--start", tmp_path / "starts.csv", "--steps=1", "--json").json
    assert [row["state"] for row in document["history"]] == ["Once, upon", "Then", "Twice", None]
    assert document["failures"] == {"truncated": 1}


@pytest.mark.parametrize("graph", ["chain", "ring"])
def test_choices_of_a_server_give_a_stationary_distribution(run_cli, model_arguments, mock_server, tmp_path, graph):
    mock_server.build_response = lambda body: build_completion("Red." if body["seed"] % 2 else "blue")
    options = ["--choices=red,blue", "--start=red", f"--graph={graph}", "--size=3", "--out", tmp_path / "out", "--json"]
    assert 0 < run_cli(*model_arguments, *options).json["stationary"][0]["share" if graph == "chain" else "mean"] < 1
    assert len(mock_server.bodies) == 30


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--prompt={input}"], "Set --model too"),
        (["--model=mock"], "Set --prompt"),
        (["--model=mock", "--prompt={input}"], "Name its file with --start"),
        (["--model=mock", "--prompt={input}", "--start=absent.txt"], "absent.txt: No such file"),
        (["--model=mock", "--prompt={input}", "concepts"], "no other task"),
        (["--model=mock", "--prompt={input}", "--concurrency=2"], "Set --base-url"),
    ],
)
def test_invalid_options_are_refused(run_cli, options, message):
    result = run_cli("transmit", *options)
    assert result.exit_code == 2
    assert message in result.stderr
