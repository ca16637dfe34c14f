from pathlib import Path

import pytest

from learnscape.runs.sweeps import Sweep

EXAMPLES_DIRECTORY = Path(__file__).parents[3] / "examples"
TASK_PATH = EXAMPLES_DIRECTORY / "word_order.csv"
WEATHER_PATH = EXAMPLES_DIRECTORY / "weather.csv"


@pytest.fixture
def run_experiment(run_cli, tmp_path):
    """A function that runs `learnscape sweep` on the text of an experiment, with the output in `tmp_path / "out"`."""

    def run_command(experiment_toml, *options):
        (tmp_path / "study.toml").write_text(experiment_toml)
        return run_cli("sweep", tmp_path / "study.toml", "--out", tmp_path / "out", "--workers", 1, *options)

    return run_command


@pytest.mark.parametrize(
    ("experiment_toml", "expected_message"),
    [
        ("stepz = 5", 'Did you mean "steps"?'),
        ('world = "nich"', 'Did you mean "niche"?'),
        ("[varry]\nsize = [1]", 'Did you mean "vary"?'),
        ("[vary]\nbotleneck = [1]", 'Did you mean "bottleneck"?'),
        ('[vary]\ngraph = ["ring", "smal-world"]', 'Did you mean "small-world"?'),
        ('[vary]\ngraph = ["ring", "small-world(rewir=0.1)"]', 'Did you mean "rewire"?'),
        ('[vary]\nsize = [10, 20, 30]\nrule = ["mapp", "map"]', 'Did you mean "map"?'),
        ('[fixed]\nminority_at = "hub"', 'Did you mean "hubs"?'),
        ('[fixed]\nminority = "two-langauges"\nminority_share = 0', 'Did you mean "two-languages"?'),
        ('[fixed]\nstart = "frist"', 'Did you mean "first"?'),
        ('world = "niche"\n[vary]\nfunctions = ["add", "add,sine"]', 'Did you mean "sin"?'),
        ("[vary]\nsize = [10, -1]", "size must be at least 1"),
        ("size = 10", "Move it under [fixed] or [vary]"),
        ("[fixed]\nseed = 1", "Move it to the top"),
        ("[fixed]\nlocality = 3", 'put world = "niche"'),
        ("[fixed]\nbottleneck = [1, 3]", "list them under [vary]"),
        ('[fixed]\ntask = ["concepts", "telephone"]', "use [vary]"),
        ("[fixed]\nsize = 5\n[vary]\nsize = [6]", "both [fixed] and [vary]"),
        ("[fixed]\nsize = 5\nSize = 6", "twice"),
        ("[vary]\nsize = []", "is empty"),
        ("[vary]\ndirected = [true, false]", "the same run where it changes no file"),
        ("[vary]\nsize = [5, 5.0]", "the same value twice"),
        ('[vary]\nrule = ["map", "MAP"]', "the same value twice"),
        ("[fixed]\nsize = 2027-01-01", "a number or text"),
        ("[fixed]\nminority_share = nan", "finite"),
        ("[fixed]\ngraph = ring", "line 2"),
        ('[fixed]\ntask = "absent.csv"', "absent.csv"),
        ("[fixed]\nwords = 3", "No such file"),
        (f"[fixed]\ntask = '{TASK_PATH}'\nencoding = 8", 'Unknown encoding "8"'),
        (f"world = 'niche'\n[fixed]\ndata = '{WEATHER_PATH}'\ntarget = 2020", 'no column "2020"'),
        ('world = "niche"\nexact = true', "Only transmission"),
        ("format = 2\nnew_key = 1", "Upgrade"),
        ("# nothing", "empty"),
        ("replicates = 9000000\n[vary]\nsize = [1, 2]", "at most 10,000,000"),
        ("steps = 1000000\nreplicates = 1000\nseries = 1", "at most 100,000,000"),
        ('[fixed]\nwords = "a\\u0000.csv"', "null character"),
        ('world = "niche"\n[fixed]\nstart = [["x"], "x"]', "a list of formulas"),
    ],
)
def test_invalid_experiment_is_rejected_before_any_output(run_experiment, tmp_path, experiment_toml, expected_message):
    result = run_experiment(experiment_toml)
    assert result.exit_code == 2
    assert result.stdout == ""
    assert expected_message in result.stderr
    assert not (tmp_path / "out").exists()


def test_conditions_with_different_measures_are_all_printed(run_experiment):
    tasks = ["compositionality", "two-languages", "magnitudes"]
    result = run_experiment(f"steps = 5\nreplicates = 1\n[vary]\ntask = {tasks}")
    printed_table, _, _ = result.stdout.partition("Single runs")
    assert all(task in printed_table for task in tasks)


def test_failed_runs_are_reported_and_do_not_stop_the_others(run_experiment, tmp_path):
    result = run_experiment('steps = 5\nreplicates = 2\n[vary]\nsize = [4, 10]\ngraph = ["ring", "ring(degree=4)"]')
    assert result.exit_code == 1
    assert "size = 4, graph = ring(degree=4), replicate 0: degree must be an even number below" in result.stdout
    stored_sweep = Sweep(tmp_path / "out")
    assert len(stored_sweep.results) == 6
    assert stored_sweep.failures["size"].tolist() == [4, 4]


def test_json_option_prints_counts_and_summary_and_saves_the_figure(run_experiment, tmp_path):
    experiment_toml = 'steps = 5\nreplicates = 2\nseed = 2\n[vary]\nsize = [4, 10]\ngraph = ["ring"]'
    document = run_experiment(experiment_toml, "--json").json
    assert (document["finished"], document["failed"]) == (4, 0)
    assert document["summary"][0]["runs"] == 2
    assert (tmp_path / "out" / "sweep.png").read_bytes().startswith(b"\x89PNG")
