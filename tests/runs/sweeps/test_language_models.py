import pandas as pd
import pytest

from learnscape.agents import InputError, LanguageModelTask
from learnscape.runs import sweep

pytestmark = pytest.mark.filterwarnings("ignore:(?s).*mixed")

EXPERIMENT = """
steps = 2
replicates = 2

[fixed]
task = "language-model"
"task.model" = "mock"
"task.prompt" = "Retell: {{input}}"
"task.base_url" = "{base_url}"
"task.cache_path" = "calls.sqlite"
"task.concurrency" = {concurrency}
start = "A story."
size = 3

[vary]
"task.temperature" = [0.5, 1.0]
"""


def test_sweep_announces_its_calls_and_repeats_none(run_cli, mock_server, tmp_path):
    path = tmp_path / "retell.toml"
    path.write_text(EXPERIMENT.format(base_url=mock_server.base_url, concurrency=4))
    result = run_cli("sweep", path, "--out", tmp_path / "out", "--workers=2")
    assert result.exit_code == 0, result.stderr
    assert "Making up to 24 calls" in result.stderr
    assert sorted(body["temperature"] for body in mock_server.bodies) == [0.5] * 12 + [1] * 12
    assert (tmp_path / "calls.sqlite").exists()

    path.write_text(EXPERIMENT.format(base_url=mock_server.base_url, concurrency=1))
    assert "Making" not in run_cli("sweep", path, "--out", tmp_path / "out").stderr
    assert len(mock_server.bodies) == 24
    assert len(pd.read_csv(tmp_path / "out" / "results.csv")["mean length"].dropna()) == 4


def test_task_objects_differ_by_their_prompts(mock_server, tmp_path):
    options = {"base_url": mock_server.base_url, "cache_path": tmp_path / "calls.sqlite"}
    options["features"] = {"words": lambda text: len(text.split())}
    tasks = [LanguageModelTask("mock", prompt, **options) for prompt in ("{input}", "Retell this: {input}")]
    experiment = {"replicates": 1, "fixed": {"start": "Story", "size": 2}, "vary": {"task": tasks}}
    with pytest.raises(InputError, match="must set steps"):
        sweep(experiment, tmp_path / "out")
    assert sweep(experiment | {"steps": 1}, tmp_path / "out", workers=1).results["mean words"].tolist() == [2, 4]
    assert len(mock_server.bodies) == 4
