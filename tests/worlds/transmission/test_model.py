import signal

import mesa
import networkx as nx
import numpy as np
import pytest
from scipy import sparse

from learnscape.agents import FiniteTask, InputError, Learner
from learnscape.analysis import compare, exact
from learnscape.worlds import SCHEDULES, TransmissionWorld

TASK = FiniteTask([0.4, 0.6], [[0.8, 0.2], [0.2, 0.8]], ["OV", "VO"])
#: Each learner copies its teacher exactly, which shows which population an update read.
COPYING_TASK = FiniteTask([0.25] * 4, np.eye(4))


class Copier(Learner):
    def learn(self, utterances):
        return utterances[0]


class NoiselessTeacher(Learner):
    def speak(self, n):
        return [self.hypothesis] * n


@pytest.mark.parametrize("learners", [None, Copier, NoiselessTeacher, {1: Copier, 2: NoiselessTeacher}])
def test_each_schedule_reads_the_expected_population(learners):
    def run_one_step(schedule, seed=1):
        world = TransmissionWorld(
            COPYING_TASK, "line", size=4, start=range(4), schedule=schedule, learners=learners, seed=seed
        )
        return tuple(world.run(1).hypotheses.tolist())

    assert run_one_step("synchronous") == (0, 0, 1, 2)
    assert run_one_step("fixed") == (0, 0, 0, 0)
    assert {run_one_step("shuffled", seed) for seed in range(40)} == {
        (0, 0, 0, 0),
        (0, 0, 1, 1),
        (0, 0, 0, 2),
        (0, 0, 1, 2),
    }
    assert (0, 1, 1, 1) in {run_one_step("random", seed) for seed in range(100)}


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_python_learners_share_a_world_with_compiled_ones(schedule):
    def simulate_trajectory(learners):
        options = {"size": 12, "start": [0, 1, 2, 3] * 3, "schedule": schedule, "record": True, "seed": 1}
        return TransmissionWorld(COPYING_TASK, "ring", learners=learners, **options).run(6).trajectory()

    assert (simulate_trajectory({0: Copier, 5: NoiselessTeacher, 6: Copier}) == simulate_trajectory(None)).all()


def test_python_learner_can_assign_its_hypothesis_and_keep_attributes():
    class Contrarian(Learner):
        update_count = 0

        def learn(self, utterances):
            self.update_count += 1
            self.hypothesis = "OV" if self.label == "VO" else "VO"

    world = TransmissionWorld(TASK, size=1, start="OV", learners=Contrarian, record=True, seed=1).run(40)
    assert world.stationary()["share"].tolist() == [0.5, 0.5]
    assert world.history()["state"].tolist()[:3] == ["OV", "VO", "OV"]
    assert world.agents.get("update_count") == [40]


def test_python_learner_cannot_return_an_invalid_hypothesis():
    class OutOfRangeLearner(Learner):
        def learn(self, utterances):
            return 2

    with pytest.raises(InputError, match="2 is not a hypothesis"):
        TransmissionWorld(TASK, learners=OutOfRangeLearner).step()


def test_agents_view_and_change_the_world():
    world = TransmissionWorld(COPYING_TASK, nx.DiGraph([("a", "b")]), start={"a": 1, "b": 2}, seed=1)
    assert world.agents.get(["node", "hypothesis"]) == [["a", 1], ["b", 2]]
    world.agents.select(lambda agent: agent.node == "a").set("hypothesis", 3)
    assert world.run(1).hypotheses.tolist() == [3, 3]
    assert world.agents.groupby("hypothesis").count() == {3: 2}


def test_teachers_are_sampled_by_edge_direction_and_weight():
    graph = nx.MultiDiGraph([(0, 3, {"weight": 1}), (1, 3, {"weight": 2}), (1, 3), (2, 3, {"weight": 0})])
    matrix = nx.to_scipy_sparse_array(graph)
    trajectories = [
        TransmissionWorld(COPYING_TASK, representation, start=list(graph), record=True, seed=1).run(4000).trajectory()
        for representation in (graph, matrix, sparse.csr_matrix(matrix), matrix.toarray())
    ]
    assert all((run == trajectories[0]).all() for run in trajectories)
    assert (trajectories[0][:, [0, 2, 3]] == [0, 1, 2]).all()
    assert np.bincount(trajectories[0][1:, 1]) == pytest.approx([1000, 3000], abs=4 * (4000 * 3 / 16) ** 0.5)


def test_agent_reporters_give_the_rows_that_mesa_would():
    class LoggingLearner(Learner):
        def __init__(self, model):
            super().__init__(model)
            self.log = []

        def learn(self, utterances):
            self.log.append(self.label)
            return utterances[0]

    reporters = {
        "label": "label",
        "log": "log",
        "shifted_index": [lambda agent, offset: agent.node_index + offset, [10]],
    }
    world = TransmissionWorld(TASK, size=2, learners=LoggingLearner, agent_reporters=reporters, seed=1).run(3)
    actual = world.datacollector.get_agent_vars_dataframe()
    mesa_collector = mesa.DataCollector(agent_reporters=reporters)
    mesa_collector.collect(world)
    assert actual.loc[3].equals(mesa_collector.get_agent_vars_dataframe().loc[3])
    assert [len(log) for log in actual["log"]] == [0, 0, 1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize("rule", ["sample", "map"])
@pytest.mark.parametrize("bottleneck", [59, 60, 400])
def test_wide_bottleneck_gives_the_exact_transitions(bottleneck, rule):
    task = FiniteTask([0.2, 0.5, 0.3], [[0.5, 0.45, 0.05], [0.47, 0.5, 0.03], [0.52, 0.48, 0]])
    hypotheses = (
        TransmissionWorld(task, size=30_000, bottleneck=bottleneck, rule=rule, start=0, seed=1).run(1).hypotheses
    )
    expected = exact(task, bottleneck, rule).matrix[0]
    error = np.sqrt(expected * (1 - expected) / len(hypotheses))
    assert (np.abs(np.bincount(hypotheses, minlength=3) / len(hypotheses) - expected) <= 4 * error + 1e-6).all()


def test_wide_bottleneck_does_not_depend_on_how_steps_are_split():
    task = FiniteTask([0.5, 0.5], [[0.5, 0.5], [0.49, 0.51]])
    single_run, split_run = (TransmissionWorld(task, "ring", bottleneck=99, seed=1) for _ in range(2))
    assert (single_run.run(9).hypotheses == split_run.run(2).run(7).hypotheses).all()


def test_start_sets_the_initial_hypotheses():
    assert TransmissionWorld(TASK, size=2, start="rarest").hypotheses.tolist() == [0, 0]
    assert TransmissionWorld(TASK, size=2, start=["VO", 0]).hypotheses.tolist() == [1, 0]
    tasks = {0: FiniteTask([0, 1], np.eye(2)), 1: FiniteTask([1, 0], np.eye(2))}
    assert TransmissionWorld(tasks | {2: tasks[0]}, size=3).hypotheses.tolist() == [1, 0, 1]


def test_minority_placement_selects_nodes_by_degree():
    def find_minority_nodes(location):
        world = TransmissionWorld(
            graph="karate", minority="two-languages(prior=0.1)", minority_at=location, minority_share=0.06
        )
        return set(np.flatnonzero(world.run(2).task_indices).tolist())

    assert find_minority_nodes("hubs") == {0, 33}
    assert 11 in find_minority_nodes("edge")
    assert len(find_minority_nodes("random")) == 2


@pytest.mark.parametrize("location", ["Medici,Pazzi", " pazzi , MEDICI", ["Medici", "Pazzi"]])
def test_a_minority_can_be_named(location):
    world = TransmissionWorld(
        graph=nx.florentine_families_graph(), minority="two-languages(prior=0.1)", minority_at=location
    )
    assert {agent.node for agent in world.agents if agent.task is world.tasks[1]} == {"Medici", "Pazzi"}


def test_history_is_a_table_of_chains():
    world = TransmissionWorld(
        COPYING_TASK, nx.DiGraph([((0, 1), "b")]), start=[3, 0], schedule="fixed", record=True
    ).run(1)
    assert world.history().to_dict("list") == {
        "chain": [(0, 1), (0, 1), "b", "b"],
        "generation": [0, 1, 0, 1],
        "state": [3, 3, 0, 3],
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"graph": nx.Graph()}, "graph is empty"),
        ({"graph": nx.Graph([("a", "b", {"weight": -1})])}, "edge from 'a' to 'b' must be at least 0"),
        ({"graph": nx.Graph([("a", "b", {"weight": "heavy"})])}, "must be a number, not 'heavy'"),
        ({"graph": sparse.csr_array([[0, 1], [np.nan, 0]])}, "edge from 1 to 0"),
        ({"graph": sparse.csr_array((2, 3))}, "square"),
        ({"graph": "smallworld"}, 'Did you mean "small-world"'),
        ({"graph": "ring(degree=3)"}, "even number"),
        ({"graph": "complete", "size": 10**6}, "limit"),
        ({"graph": [(0, 1)]}, "networkx graph"),
        ({"size": 0}, "size must be at least 1"),
        ({"bottleneck": 2.5}, "integer"),
        ({"rule": "best"}, 'Unknown rule "best"'),
        ({"rule": -1}, "at least 1e-06"),
        ({"schedule": "randon"}, 'Did you mean "random"'),
        ({"start": "third"}, 'Unknown hypothesis "third"'),
        ({"start": [0, 1]}, "2 hypotheses for 100 nodes"),
        ({"task": {0: TASK}, "size": 3}, "no task for these nodes: 1, 2"),
        ({"task": {"x": TASK}}, "no node 'x'"),
        ({"task": [TASK]}, "pairs of a task and its weight"),
        ({"minority": "telephone"}, "cannot teach each other"),
        ({"minority_at": "3,hubs"}, 'Unknown minority_at "hubs". The choices are: 0, 1'),
        ({"graph": "edges.csv"}, "open it with learnscape.runs.read_graph"),
        ({"task": "task.csv"}, "open it with learnscape.runs.read_task"),
        ({"learners": int}, "subclass of Learner"),
        ({"model_reporters": {"distance": "steps"}}, "already collects"),
        ({"seed": 1, "rng": 2}, "not both"),
    ],
)
def test_invalid_argument_is_named_in_the_error(arguments, message):
    with pytest.raises(InputError, match=message):
        TransmissionWorld(**arguments)


class InterveningWorld(TransmissionWorld):
    def step(self):
        super().step()
        self.agents.select(lambda agent: agent.node_index < 5).set("hypothesis", "OV")
        self.running = self.steps < 2000


def test_changes_in_an_overridden_step_are_measured_and_disable_the_exact_answer():
    world = InterveningWorld(TASK, size=10, record=True, seed=1).run(5000)
    comparison = compare(world)
    shares = world.datacollector.model_vars["share OV"]
    assert (world.steps, len(shares), comparison.mixed) == (2000, 2001, True)
    assert (world.trajectory()[1:, :5] == 0).all() and min(shares[1:]) >= 0.5
    assert comparison.table.loc["OV", "low"] < 0.7 < comparison.table.loc["OV", "high"] < 0.72
    assert "exact" not in comparison.table and "assigned directly" in comparison.notes[0]


def test_overridden_step_that_only_delegates_gives_the_same_run():
    class DoubleStepWorld(TransmissionWorld):
        def step(self):
            super().step()
            super().step()

    actual = DoubleStepWorld(record=True, seed=1).run(50)
    expected = TransmissionWorld(record=True, seed=1).run(100)
    assert actual.history().equals(expected.history())
    assert (actual.summary(), actual.stationary()["share"].tolist()) == (
        expected.summary(),
        expected.stationary()["share"].tolist(),
    )


@pytest.mark.parametrize(
    "name", ["task", "graph", "bottleneck", "rule", "teachers", "schedule", "record", "hypotheses"]
)
def test_a_change_that_would_have_no_effect_is_refused(name):
    with pytest.raises(AttributeError, match=name):
        setattr(TransmissionWorld(), name, 5)


def test_overridden_learn_of_a_task_is_called():
    class ConstantTask(FiniteTask):
        def learn(self, utterances, rule, rng):
            return 0

    task = ConstantTask(TASK.prior, TASK.emissions)
    world = TransmissionWorld(task, size=5, seed=1).run(30)
    assert not world.hypotheses.any() and "exact" not in compare(world).table
    with pytest.raises(InputError, match="overrides speak or learn"):
        exact(task)


def test_learner_constructor_runs_before_the_first_collection():
    class InitializingLearner(Learner):
        def __init__(self, model):
            super().__init__(model)
            self.hypothesis = "OV"

    world = TransmissionWorld(TASK, size=4, start="VO", learners={1: InitializingLearner})
    assert (world.hypotheses.tolist(), world.datacollector.model_vars["share OV"][0]) == ([1, 0, 1, 1], 0.25)


def test_learner_that_returns_no_hypothesis_is_refused():
    with pytest.raises(InputError, match="must return a hypothesis"):
        TransmissionWorld(learners=type("Idle", (Learner,), {"learn": lambda *_: None})).step()


@pytest.mark.parametrize(("schedule", "expected"), [("synchronous", [0, 0, 1, 2]), ("fixed", [0, 0, 0, 0])])
def test_overridden_step_of_a_learner_is_called_under_the_schedule(schedule, expected):
    class CountingLearner(Learner):
        step_count = 0

        def step(self):
            self.step_count += 1
            super().step()

    options = {"size": 4, "start": range(4), "schedule": schedule, "learners": CountingLearner, "record": True}
    world = TransmissionWorld(COPYING_TASK, "line", **options).run(1)
    assert world.trajectory()[1].tolist() == expected
    assert world.agents.get("step_count") == [1] * 4


def test_steps_of_the_agents_converge_to_the_prior():
    class AgentSteppingWorld(TransmissionWorld):
        def step(self):
            self.agents.shuffle_do("step")

    table = AgentSteppingWorld(TASK, "ring", size=5, start="OV", seed=1).run(1000).stationary()
    assert table.loc["OV", "low"] < 0.4 < table.loc["OV", "high"] < table.loc["OV", "low"] + 0.15


@pytest.mark.parametrize(
    ("graph", "schedule"),
    [("chain", "synchronous"), (" Line", "synchronous"), ("star", "random"), (nx.cycle_graph(4), "random")],
)
def test_default_schedule_is_random_except_on_chains(graph, schedule):
    assert TransmissionWorld(graph=graph).schedule.name == schedule


def test_neighbors_on_a_star_agree_more_than_by_chance_by_default():
    assert exact(TASK, 3, graph="star", size=4).agreement == pytest.approx(0.764862, abs=1e-6)


@pytest.mark.parametrize("failing_class", [Learner, FiniteTask])
def test_exception_in_users_code_keeps_the_completed_generations(failing_class):
    calls = []

    class Failing(failing_class):
        def learn(self, *arguments):
            calls.append(None)
            if len(calls) == 7 * 5 + 3:
                raise RuntimeError("failed in the eighth step")
            return super().learn(*arguments)

    def create_world():
        options = {"learners": Failing} if failing_class is Learner else {"task": Failing(TASK.prior, TASK.emissions)}
        return TransmissionWorld(graph="ring", size=5, record=True, seed=1, **options)

    world = create_world()
    with pytest.raises(RuntimeError, match="eighth step"):
        world.run(40)
    assert (world.steps, len(world.trajectory())) == (7, 8)
    assert (world.hypotheses == world.trajectory()[-1]).all()
    expected = create_world().run(40)
    assert world.run(33).history().equals(expected.history())
    assert world.stationary().equals(expected.stationary())


@pytest.mark.usefixtures("default_sigint_handler")
def test_ctrl_c_waits_for_the_end_of_a_step_of_python_learners():
    class InterruptedLearner(Learner):
        update_count = 0

        def learn(self, utterances):
            self.update_count += 1
            if (self.node, self.update_count) == (1, 3):
                signal.raise_signal(signal.SIGINT)
            return 0

    world = TransmissionWorld(size=4, learners=InterruptedLearner)
    with pytest.raises(KeyboardInterrupt):
        world.run(10)
    assert (world.steps, world.agents.get("update_count")) == (3, [3] * 4)


def test_record_that_would_exhaust_memory_is_refused_before_any_step():
    world = TransmissionWorld(size=100_000, record=True)
    with pytest.raises(InputError, match="100,000 nodes for 20,000 steps"):
        world.run(20_000)
    assert world.steps == 0
