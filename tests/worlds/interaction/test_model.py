import math
import pickle

import networkx as nx
import numpy as np
import pytest

from learnscape.agents import Game, GameError, InputError
from learnscape.worlds import InteractionWorld
from learnscape.worlds.interaction.schedule import InteractionSchedule


class Tally(Game):
    state_fields = {"spoken": 0, "heard": 0, "level": 0.0, "active": False, "color": 0, "history": np.zeros(2, int)}
    field_labels = {"color": ["red", "green", "blue"]}

    def run_interaction(self, speaker, hearer, rng):
        speaker.spoken += 1
        hearer.heard += 1
        hearer.level = 1e9 + rng.random()
        hearer.active = rng.random() < 0.3
        hearer.color = rng.integers(3)
        return 0.25 if speaker.node_index == 0 else None


class Generations(Game):
    state_fields = {"age": 0, "last_step": 0}
    max_step: int = 100

    def update_agent(self, agents, index, graph, rng):
        agents[index].age += 1

    def update_population(self, agents, graph, step, rng):
        if step > self.max_step:
            raise ValueError("too late")
        agents.age = 0
        agents.last_step = step


def test_built_in_measures_describe_the_fields():
    world = InteractionWorld(Tally(), size=500, schedule="shuffled", start={"level": 1e9}, seed=1).run(3)
    states = world.get_agent_states()
    expected = {"success": 0.25}
    for name in ("spoken", "heard", "level", "active", "color"):
        expected |= {f"mean {name}": states[name].mean(), f"spread {name}": states[name].std(ddof=0)}
    expected |= {
        f"share color={name}": (states["color"] == code).mean() for code, name in enumerate(["red", "green", "blue"])
    }
    assert world.summary() == pytest.approx(expected, rel=1e-9)
    assert world.collector.get_model_vars_dataframe().iloc[-1].to_dict() == world.summary()


def test_shares_of_many_labels_are_counted():
    world = InteractionWorld("voter(opinion_count=20)", seed=1).run(1)
    shares = [world.summary()[f"share opinion={label}"] for label in range(20)]
    assert shares == (np.bincount(world.agent_array.opinion, minlength=20) / 100).tolist()


@pytest.mark.parametrize("initiator", ["speaker", "hearer"])
def test_partners_follow_the_directions_and_weights_of_edges(initiator):
    graph = nx.DiGraph([("a", "b", {"weight": 1}), ("a", "c", {"weight": 3}), ("b", "c", {"weight": 1})])
    states = (
        InteractionWorld(Tally(), graph, schedule="fixed", initiator=initiator, seed=1).run(4000).get_agent_states()
    )
    spoken, heard = {"speaker": ([4, 4, 0], [0, 1, 7]), "hearer": ([7, 1, 0], [0, 4, 4])}[initiator]
    assert states["spoken"].tolist() == pytest.approx(np.multiply(spoken, 1000), abs=110)  # 4 standard errors
    assert states["heard"].tolist() == pytest.approx(np.multiply(heard, 1000), abs=110)


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("observer", ["none", "reporter", "measure", "step"])
def test_population_is_updated_after_each_step_is_measured(observer, compiled):
    class MeasuredGenerations(Generations):
        def compute_measures(self, agents, graph):
            return {"observed age": agents.age.max()}

    class SteppingWorld(InteractionWorld):
        def step(self):
            super().step()

    world = (SteppingWorld if observer == "step" else InteractionWorld)(
        MeasuredGenerations() if observer == "measure" else Generations(),
        schedule="fixed",
        compiled=compiled,
        model_reporters={"observed age": lambda world: world.agent_array.age.max()} if observer == "reporter" else None,
    ).run(3)
    course = world.collector.get_model_vars_dataframe()
    assert course["mean age"].tolist() == course.get("observed age", course["mean age"]).tolist() == [0, 1, 1, 1]
    assert course["mean last_step"].tolist() == [0, 0, 1, 2]
    assert world.summary()["mean age"] == 1
    assert world.get_agent_states().iloc[0].tolist() == [0, 3]


@pytest.mark.parametrize("compiled", [True, False])
def test_failing_hook_leaves_the_last_completed_step(compiled):
    world = InteractionWorld(Generations(max_step=4), compiled=compiled, seed=1)
    with pytest.raises(GameError, match="too late"):
        world.run(10)
    assert world.steps == 4
    world.game.max_step = 100
    expected = InteractionWorld(Generations(), seed=1).run(6)
    assert world.run(2).collector.get_model_vars_dataframe().equals(expected.collector.get_model_vars_dataframe())


def test_run_stops_at_the_first_check_after_convergence():
    course = InteractionWorld("voter", size=400, seed=4).run(5000).collector.get_model_vars_dataframe()
    exact_step = course.index[course["spread opinion"] == 0][0]
    for check_every, resolution in ((1, 1), (50, 50), (None, exact_step // 100)):
        world = InteractionWorld("voter", size=400, check_every=check_every, seed=4).run(5000, until_converged=True)
        assert exact_step <= world.steps < exact_step + resolution
        assert (world.summary()["converged"], world.summary()["convergence_step"]) == (True, world.steps)
        assert world.run(10, until_converged=True).steps == world.convergence_step


def test_run_that_does_not_converge_says_so():
    world = InteractionWorld(Tally(), seed=1)
    assert "converged" not in world.run(1).summary()
    summary = world.run(5, until_converged=True).summary()
    assert (world.steps, summary["converged"], math.isnan(summary["convergence_step"])) == (6, False, True)


def test_start_takes_one_value_a_list_a_mapping_or_a_table():
    graph = nx.path_graph("abc")
    start = {"spoken": 2.0, "level": [1, 2, 3], "color": {"b": "blue"}, "active": [0, 1, 0], "history": [4, 5]}
    states = InteractionWorld(Tally(), graph, start=start).get_agent_states()
    assert states.loc["b"].tolist()[:5] == [2, 0, 2.0, True, 2]
    assert states["history"]["c"].tolist() == [4, 5]
    assert InteractionWorld(Tally(), graph, start=states).get_agent_states().equals(states)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"start": {"spokn": 1}}, 'Did you mean "spoken"'),
        ({"start": {"spoken": 0.5}}, "stores integers"),
        ({"start": {"active": 2}}, "stores booleans"),
        ({"start": {"spoken": [1, 2]}}, "one for each node"),
        ({"start": {"spoken": {"z": 1}}}, "no node 'z'"),
        ({"start": {"color": "pink"}}, "red, green, blue"),
        ({"start": {"color": 3}}, "labels only for 0 to 2"),
        ({"start": 1}, "must map fields"),
        ({"schedule": "synchronous"}, "random, shuffled, fixed"),
        ({"initiator": "both"}, "speaker, hearer"),
        ({"game": "votr"}, 'Did you mean "voter"'),
        ({"game": 3}, "must be a Game"),
        ({"game": Game}, "must define run_interaction or update_agent"),
    ],
)
def test_invalid_argument_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        InteractionWorld(**{"game": Tally(), **arguments})


@pytest.mark.parametrize(
    ("declarations", "message"),
    [
        ({"state_fields": {}}, "state_fields must map"),
        ({"state_fields": {"word": "a"}, "field_labels": {}}, "must be an integer"),
        ({"state_fields": {"model": 0}}, "cannot name a field"),
        ({"field_labels": {"level": ["a"]}}, "not a field that stores one integer"),
        ({"field_labels": {"color": ["a", "a"]}}, "distinct labels"),
        ({"compute_measures": lambda *_: 3}, "dictionary of numbers"),
        ({"compute_measures": lambda *_: {"success": 1}}, "already measures"),
        ({"compute_measures": lambda _, agents, graph: {str(agents.spoken.sum()): 1}}, "same names"),
    ],
)
def test_invalid_declaration_is_refused(declarations, message):
    with pytest.raises(InputError, match=message):
        InteractionWorld(type("Invalid", (Tally,), declarations), compiled=False).run(1)


def test_fields_of_mesa_agents_are_read_and_set():
    world = InteractionWorld(Tally(), nx.path_graph("abc"))
    agent = list(world.agents)[1]
    agent.spoken = 7
    agent.history[1] = 3
    world.agents.set("level", 0.5)
    world = pickle.loads(pickle.dumps(world))
    assert (agent.node, world.agents.get("spoken"), world.agent_array.history[1].tolist()) == ("b", [0, 7, 0], [0, 3])
    assert world.summary()["mean level"] == 0.5
    with pytest.raises(InputError, match="float cannot"):
        agent.spoken = 0.5
    with pytest.raises(AttributeError, match='no field "spokn"'):
        agent.spokn = 1


def test_random_schedule_splits_the_draws_of_numpy():
    rng, expected_rng = (np.random.Generator(np.random.SFC64(1)) for _ in range(2))
    schedule = InteractionSchedule("random", 70, rng, np.random.default_rng(0))
    order = schedule.sample_order(9)
    expected_uniforms, expected_order = np.modf(expected_rng.random((9, 70)) * 70)
    assert np.array_equal(order, expected_order)
    assert np.array_equal(schedule.sample_partner_uniforms(order), expected_uniforms)
    assert rng.random() == expected_rng.random()
