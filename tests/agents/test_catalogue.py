import inspect
import pickle
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from learnscape.agents import TASKS, FiniteTask, InputError, Learner, RegressorTask, ReproductionTask, Rule, catalogue
from learnscape.agents.tasks.curves import X_GRID
from learnscape.analysis import compare
from learnscape.worlds import SCHEDULES, TOPOLOGIES, TransmissionWorld

TASK_SPECS = [*TASKS, "proportions(a=0.3, variants=3)", "concepts(labelled=True)", "functions(memory=8, noise=0.5)"]


class PythonLearner(Learner):
    def learn(self, utterances):
        return super().learn(utterances)


def assert_matches_prior(world):
    features = world.task.describe(world.hypotheses)
    mean, variance = world.task.compute_prior_moments()
    assert (np.abs(features.mean(axis=0) - mean) <= 5 * np.sqrt(variance / len(features)) + 2 / len(features)).all()
    if not isinstance(world.task, FiniteTask):
        squares = (features - mean) ** 2
        assert (np.abs(squares.mean(axis=0) - variance) <= 5 * squares.std(axis=0) / len(features) ** 0.5).all()


@pytest.mark.parametrize("name", TASK_SPECS)
class TestEveryTask:
    def test_samplers_keep_the_prior(self, name):
        assert_matches_prior(TransmissionWorld(name, size=20_000, seed=1).run(5))

    def test_python_learners_keep_the_prior(self, name):
        assert_matches_prior(TransmissionWorld(name, size=700, learners=PythonLearner, seed=1).run(2))

    def test_task_runs_on_every_graph_and_schedule(self, name):
        for index, graph in enumerate(TOPOLOGIES):
            options = {"schedule": SCHEDULES[index % 4], "teachers": ("one", "many")[index % 3 > 0], "start": "rarest"}
            world = TransmissionWorld(name, graph, size=24, rule=("sample", "map", 1.2)[index % 3], **options, seed=1)
            initial_hypotheses = world.hypotheses
            assert np.isfinite(world.run(30).datacollector.get_model_vars_dataframe()).all(axis=None)
            assert np.isfinite(world.stationary()).all(axis=None)
            assert index % 3 or (world.hypotheses != initial_hypotheses).any()

    def test_a_run_does_not_depend_on_how_it_is_split_or_copied(self, name):
        single_run, split_run = (TransmissionWorld(name, "ring", size=7, schedule="random", seed=3) for _ in range(2))
        single_run.run(150)
        split_run = pickle.loads(pickle.dumps(split_run.run(1).run(70))).run(79)
        assert single_run.stationary().equals(split_run.stationary())
        assert single_run.datacollector.model_vars == split_run.datacollector.model_vars


def test_concepts_generalise_less_from_more_examples():
    one_example, three_examples = (catalogue.concepts().generalise([5] * count) for count in (1, 3))
    assert (one_example[6], one_example[8], three_examples[6], three_examples[8]) == pytest.approx(
        (0.678494, 0.320445, 0.213764, 0.042349), abs=1e-6
    )
    labelled = catalogue.concepts(labelled=True, error=0).generalise([(4, 1), (6, 0), (2, 0)])
    assert list(labelled.values()) == pytest.approx([0, 0, 0.5, 1, 0.5, 0, 0, 0, 0, 0])


def test_telephone_confusion_depends_on_edit_distance():
    task = catalogue.telephone({"cat": 3, "cart": 1, "dog": 4}, confusion=0.5)
    assert task.prior.tolist() == [3 / 8, 1 / 8, 4 / 8]
    assert task.emissions[0] == pytest.approx(np.array([1, 0.5, 0.125]) / 1.625)


def test_function_learner_repeats_25_answers_and_experimenter_gives_50():
    task = catalogue.functions()
    rng = np.random.default_rng(1)
    start = task.create_initial_hypotheses("negative", 1, rng)[0]
    assert len(np.unique(task.speak(start, 50, rng)[:, 0])) == 50
    assert np.unique(task.speak(task.draw(1, rng)[0], 50, rng), axis=0, return_counts=True)[1].tolist() == [2] * 25


def test_a_repeated_pair_counts_once_in_a_linear_regression():
    task = catalogue.functions(prior=[1, 0, 0, 0], memory=50, noise=0.2)
    rng = np.random.default_rng(1)
    pairs = np.column_stack([X_GRID[::10], rng.random(5)])
    design = np.vander(2 * pairs[:, 0] - 1, 2, increasing=True)
    prior = np.array([0.5, 0.4])
    weights = np.linalg.solve(design.T @ design / 0.04 + np.eye(2) / 0.01, design.T @ pairs[:, 1] / 0.04 + prior / 0.01)
    for utterances in (pairs, np.vstack([pairs, pairs[::-1], pairs[:1]])):
        assert task.learn(utterances, Rule.parse("mean"), rng)[:-1] == pytest.approx(
            weights[0] + weights[1] * (2 * X_GRID - 1)
        )


@pytest.mark.parametrize("start", ["positive", "negative", "u-shaped", "random"])
@pytest.mark.parametrize(
    ("prior", "family"), [((0.8, 0.1, 0.05, 0.05), "positive"), ((0.1, 0.8, 0.05, 0.05), "negative")]
)
def test_function_chains_reach_the_prior_mode_in_nine_generations(start, prior, family):
    world = TransmissionWorld(catalogue.functions(prior), size=1000, start=start, seed=1).run(9)
    assert world.datacollector.model_vars[f"mean {family} linear"][-1] == pytest.approx(
        0.8, abs=4 * (0.16 / 1000) ** 0.5
    )


def test_letters_reach_the_spacing_of_the_prior():
    equal, proportional = (
        TransmissionWorld(catalogue.letter_spacing("mill", weight), size=2000, start="random", seed=1)
        .run(20)
        .hypotheses
        for weight in (0, 1)
    )
    error = 4 * 0.15 / 2000**0.5
    assert equal.mean(axis=0) == pytest.approx([0, 1, 2, 3], abs=error)
    assert proportional.mean(axis=0) == pytest.approx([0, 1.56, 2.28, 3], abs=error)


def test_a_chain_of_regressors_reveals_their_bias():
    def simulate_chain(regressor):
        return TransmissionWorld(regressor, size=3, start="u-shaped", seed=1).run(12).hypotheses

    assert np.abs(np.diff(simulate_chain(LinearRegression()), 2)).max() < 1e-9
    assert np.ptp(simulate_chain(Ridge(alpha=5)), axis=1).max() < 0.05
    assert all(
        len(set(curve)) <= 2 for curve in simulate_chain(RegressorTask(DecisionTreeRegressor(max_depth=1), noise=0))
    )
    assert (simulate_chain(ExtraTreeRegressor()) == simulate_chain(ExtraTreeRegressor())).all()


def test_any_function_can_be_a_learner():
    def halve_values(utterances):
        utterances /= 2
        return utterances

    world = TransmissionWorld(halve_values, size=2, start=np.array([8.0, 24.0]), record=True, seed=1).run(3)
    assert world.history().query("chain == 1")["state"].tolist() == [16, 8, 4, 2]

    def drop_last_letter(utterances, rng):
        return utterances[: -rng.integers(1, 2)] or utterances

    task = ReproductionTask(drop_last_letter, "telephone", {"e": lambda text: text.count("e")})
    world = TransmissionWorld(task, size=1, seed=1).run(40)
    assert (world.hypotheses[0], world.stationary().loc["e", "mean"]) == ("t", 0)


def test_function_can_receive_a_sample_from_many_teachers():
    world = TransmissionWorld(sorted, "complete", size=5, start=[1, 2, 3, 4], teachers="many", bottleneck=3, seed=1)
    assert all(len(data) == 3 and set(data) <= {1, 2, 3, 4} for data in world.run(4).hypotheses)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"task": "telefone"}, 'Did you mean "telephone"'),
        ({"task": "regularity(alfa=2)"}, 'Did you mean "alpha"'),
        ({"task": "two-languages(error=2)"}, "error must be at most 1"),
        ({"task": "proportions(a=0.1)", "rule": 2}, "not a distribution"),
        ({"task": "proportions", "start": 1.5}, "between 0 and 1"),
        ({"task": "magnitudes", "start": "big"}, "Give a number"),
        ({"task": "functions", "start": "up"}, 'Unknown start "up"'),
        ({"task": "functions(prior=[1])"}, "one probability for each"),
        ({"task": "telephone(words=cat)"}, "list of words"),
        ({"task": sorted}, "needs start"),
        ({"task": sorted, "start": [1], "graph": "ring", "teachers": "many"}, "bottleneck"),
        ({"start": [[1], 1], "size": 2}, "Unknown hypothesis"),
        ({"rule": "mean"}, "needs a continuous task"),
    ],
)
def test_invalid_argument_is_named_in_the_error(arguments, message):
    with pytest.raises(InputError, match=message):
        TransmissionWorld(**arguments)


FACTORY_PARAMETERS = [
    (argument, name, parameter)
    for argument, registry in (("task", TASKS), ("graph", TOPOLOGIES))
    for name, factory in registry.items()
    for parameter in inspect.signature(factory).parameters
    if argument == "task" or parameter not in ("size", "rng")
]
EXTREME_NUMBERS = [0, -1, 0.5, 1, 3, 1e-320, 1e-200, 1e-50, 1e-9, 1e9, 1e30, 1e50, 1e200, -1e308, 10**400]
WRONG_TYPES = [None, True, "", "text", b"x", 1j, [], {}, [[1], 2], [["cat", 5]], [None, None], {"a": [1], "b": 2}]


def assert_runs_or_names_the_parameter(argument, name, parameter, value):
    try:
        world = TransmissionWorld(**{argument: f"{name}({parameter}={value!r})"}, size=24, seed=1).run(2)
    except InputError as error:
        assert re.search(rf"\b{parameter}\b", str(error)), error
    else:
        assert np.isfinite(world.datacollector.get_model_vars_dataframe()).all(axis=None)
        assert np.isfinite(compare(world).table).all(axis=None)


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:A learner received data")
@pytest.mark.parametrize(("argument", "name", "parameter"), FACTORY_PARAMETERS)
def test_wrong_type_or_extreme_value_runs_or_is_refused_by_name(argument, name, parameter):
    for value in EXTREME_NUMBERS + WRONG_TYPES:
        assert_runs_or_names_the_parameter(argument, name, parameter, value)


NUMBERS = st.floats(allow_nan=False, allow_infinity=False) | st.integers()
LITERALS = st.recursive(
    NUMBERS | st.text(max_size=4) | st.none(), lambda items: st.lists(items, max_size=4), max_leaves=5
)


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:A learner received data")
@settings(max_examples=300)
@given(st.sampled_from(FACTORY_PARAMETERS), LITERALS)
def test_any_literal_runs_or_is_refused_by_name(factory_parameter, value):
    assert_runs_or_names_the_parameter(*factory_parameter, value)


def test_users_factory_is_called_again_after_an_edit(monkeypatch):
    prior = [0.5, 0.5]
    monkeypatch.setitem(TASKS, "edited", lambda: FiniteTask(prior, np.eye(2)))
    assert TransmissionWorld("edited").task.prior.tolist() == [0.5, 0.5]
    prior = [0.25, 0.75]
    assert TransmissionWorld("edited").task.prior.tolist() == [0.25, 0.75]
