import pytest

from learnscape.agents import InputError, NamingGame
from learnscape.runs import sweep
from learnscape.worlds import InteractionWorld

GAME_SOURCE = """
from learnscape.agents import Game

class Counter(Game):
    state_fields = {"count": 0.0}
    increment: float = 1.0

    def update_agent(self, agents, index, graph, rng):
        agents[index].count += 2 * self.increment
"""
EXPERIMENT = """
world = "interaction"
steps = 3
replicates = 2
[fixed]
game = "models.py:Counter"
compiled = false
size = 4
start.count = 10
[vary]
"game.increment" = [0.5, 2]
"""


def test_game_from_a_file_runs_in_workers_and_again_after_an_edit(tmp_path):
    (tmp_path / "study.toml").write_text(EXPERIMENT)
    for factor, workers in ((2, 2), (3, 1)):
        (tmp_path / "models.py").write_text(GAME_SOURCE.replace("2 *", f"{factor} *"))
        results = sweep(tmp_path / "study.toml", out=tmp_path / f"out{factor}", workers=workers).results
        assert results["mean count"].tolist() == (10 + 3 * factor * results["game.increment"]).tolist()


def test_each_run_is_repeated_by_its_parameters_and_seed(tmp_path):
    fixed = {"game": NamingGame(bias=0.6), "graph": "small-world(degree=6)", "size": 50}
    vary = {"game.committed_share": [0.1, 0.2], "graph.rewire": [0.01, 0.5]}
    experiment = {"world": "interaction", "steps": 8, "replicates": 1, "series": 4, "fixed": fixed, "vary": vary}
    result = sweep(experiment, out=tmp_path, workers=1)
    assert result.series["step"].tolist() == [0, 4, 8] * 4
    for row in result.results.to_dict("records"):
        graph = f"small-world(degree=6, rewire={row['graph.rewire']})"
        world = InteractionWorld(NamingGame(row["game.committed_share"], 0.6), graph, size=50, seed=row["seed"]).run(8)
        assert {name: row[name] for name in world.summary()} == world.summary()


def test_convergence_times_allow_for_runs_that_did_not_converge(tmp_path):
    experiment = {"world": "interaction", "steps": 40, "replicates": 20, "vary": {"size": [4, 60]}}
    result = sweep(experiment, out=tmp_path, workers=1)
    runs = result.results.query("size == 60")
    means = result.summary.set_index(["size", "measure"])["mean"]
    assert 0 < means[60, "converged"] == pytest.approx(runs["convergence_step"].notna().mean())
    assert means[60, "restricted_convergence_step"] == pytest.approx(runs["convergence_step"].fillna(40).mean())
    assert (60, "convergence_step") not in means
    assert means[4, "convergence_step"] == means[4, "restricted_convergence_step"]


@pytest.mark.filterwarnings("ignore:.*not mixed")
def test_dotted_key_varies_a_task_in_a_transmission_world(tmp_path):
    experiment = {"steps": 20, "replicates": 1, "exact": True, "vary": {"task.prior": [0.2, 0.7]}}
    summary = sweep(experiment, out=tmp_path, workers=1).summary
    assert summary.groupby("task.prior")["exact"].first().tolist() == pytest.approx([0.2, 0.7])


@pytest.mark.parametrize(
    ("fixed", "message"),
    [
        ({"game.rewir": 0.1}, 'Did you mean "rewire"'),
        ({"gam.rewire": 0.1}, 'Did you mean "game"'),
        ({"game": "voter(rewire=0.2)", "game.rewire": 0.1}, "also set"),
        ({"graph": "edges.csv", "graph.rewire": 0.1}, "needs a graph with parameters"),
        ({"game.rewire": 0.1, "game": {"rewire": 0.2}}, "occurs twice"),
    ],
)
def test_invalid_dotted_key_is_refused(tmp_path, fixed, message):
    with pytest.raises(InputError, match=message):
        sweep({"world": "interaction", "fixed": fixed}, out=tmp_path, workers=1)
