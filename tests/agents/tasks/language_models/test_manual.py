"""The examples in docs/language-models.md that call a model. Their fences keep tests/test_docs.py from running them."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[4]
PAGE = (ROOT / "docs" / "language-models.md").read_text()
SERVER_URL = "http://127.0.0.1:11434/v1"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path)


def find_blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE.replace("\\\n", " "), re.MULTILINE | re.DOTALL)


def test_examples_for_a_server_run(run_cli, mock_server):
    [command] = (block for block in find_blocks("console") if SERVER_URL in block)
    assert run_cli(*shlex.split(command.replace(SERVER_URL, mock_server.base_url))[1:]).exit_code == 0
    assert len(mock_server.bodies) == 100

    [experiment] = find_blocks("toml")
    experiment = experiment.replace(SERVER_URL, mock_server.base_url)
    # A worker process does not have the fixture's cache directory.
    Path("retell.toml").write_text(experiment.replace("[fixed]", '[fixed]\n"task.cache_path" = "sweep.sqlite"'))
    assert run_cli("sweep", "retell.toml", "--out=sweep", "--workers=1").exit_code == 0
    assert len(mock_server.bodies) == 100 + 450


@pytest.mark.skipif(not os.environ.get("LEARNSCAPE_DOWNLOAD_MODEL"), reason="downloads a model")
def test_examples_for_a_local_model_run(run_cli):
    results = [run_cli(*shlex.split(block)[1:]) for block in find_blocks("console") if SERVER_URL not in block]
    assert [result.exit_code for result in results] == [0, 0]
    namespace = {}
    exec("\n".join(find_blocks("py")), namespace)
    assert " ".join(namespace["world"].history()["state"].dropna().iloc[-1].split()) in results[0].stdout
    printed_share = float(re.search(r"^red .* (\S+)$", PAGE, re.MULTILINE)[1])
    assert namespace["exact"](namespace["colours"]).stationary["red"] == pytest.approx(printed_share, abs=2e-4)
