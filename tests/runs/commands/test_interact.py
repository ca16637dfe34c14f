import shutil
from pathlib import Path

import pandas as pd
import pytest

from learnscape.agents import GAMES
from learnscape.runs.options.interact import GAME_HELP
from learnscape.worlds import InteractionWorld

EXAMPLE_PATH = Path(__file__).parents[3] / "examples" / "models.py"


def test_help_lists_every_game():
    assert [name for name in GAMES if name not in GAME_HELP] == []


def test_command_reports_the_same_run_as_python(run_cli):
    arguments = "--graph", "ring", "--size", 100, "--steps", 30_000, "--seed", 4
    document = run_cli("interact", *arguments, "--until-converged", "--json").json
    world = InteractionWorld("voter", "ring", size=100, seed=4).run(30_000, until_converged=True)
    assert document["convergence_step"] == world.convergence_step > 200


def test_command_saves_agents_edges_and_a_figure(run_cli, tmp_path):
    (tmp_path / "edges.csv").write_text("source,target\nann,bob\nbob,cy\ncy,di\ndi,ed\n")
    starts = "--start", "opinion=0", "--start", "opinion@ann=1", "--start", "opinion@ed=1"
    arguments = "voter(rewire=1)", "--graph", tmp_path / "edges.csv", *starts, "--steps", 50, "--seed", 1
    result = run_cli("interact", *arguments, "--out", tmp_path / "out")
    assert "The game changed the graph" in result.stdout
    opinions = pd.read_csv(tmp_path / "out" / "agents.csv", index_col="node")["opinion"]
    assert opinions.to_dict() == {"ann": 1, "bob": 0, "cy": 0, "di": 0, "ed": 1}
    assert len(pd.read_csv(tmp_path / "out" / "edges.csv")) == 4
    assert (tmp_path / "out" / "interaction.png").exists()


def test_game_is_read_from_a_file_with_parameters(run_cli, tmp_path):
    path = shutil.copy(EXAMPLE_PATH, tmp_path / "my models (1).py")
    result = run_cli("interact", f"{path}:NamingGame(minority=0.25)", "--no-compiled", "--size", 20, "--steps", 2)
    assert "NamingGame(minority=0.25)" in result.stdout
    assert "NamingGame(minority=0.1)" in run_cli("interact", path, "--no-compiled", "--steps", 1).stdout


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        (None, "Name", "There is no file"),
        ("x = 1", "Name", "Unknown name in"),
        ("x = (", "Name", "game.py, line 1: SyntaxError"),
        ("x = 1\ny = x / 0", "Name", 'game.py", line 2, in <module>\n    y = x / 0'),
        (EXAMPLE_PATH.read_text(), "NamngGame", 'Did you mean "NamingGame"'),
        (EXAMPLE_PATH.read_text(), "NamingGame(minorty=1)", 'Did you mean "minority"'),
        (EXAMPLE_PATH.read_text(), "NamingGame(minority=high)", "minority must be a number"),
    ],
    ids=range(7),
)
def test_bad_game_file_is_one_message(run_cli, tmp_path, source, name, message):
    if source is not None:
        (tmp_path / "game.py").write_text(source)
    result = run_cli("interact", f"{tmp_path / 'game.py'}:{name}")
    assert result.exit_code == 2
    assert message in result.stderr
