import importlib
import shutil
import sys
import threading
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge

from learnscape.agents import FiniteTask, InputError, Learner, NamingGame, catalogue, formula_function
from learnscape.agents._base.pickling import load_with_user_code
from learnscape.agents.functions import FUNCTIONS
from learnscape.runs import sweep
from learnscape.runs.sweeps.plan import Run, load_plan
from learnscape.worlds import InteractionWorld, NicheWorld, TransmissionWorld

pytestmark = [
    pytest.mark.usefixtures("use_in_process_pool", "skip_figures"),
    pytest.mark.filterwarnings("ignore:(?s).*(not mixed|runs failed)"),
]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("user_code"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    original_functions = dict(FUNCTIONS)
    yield
    FUNCTIONS.clear()
    FUNCTIONS.update(original_functions)
    for name in ("models", "weights"):
        sys.modules.pop(name, None)


@pytest.fixture
def models(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    sys.modules.pop("weights", None)
    return importlib.import_module("models")


def run_sweep(fixed, vary=None, out="out", **keys):
    return sweep({"steps": 10, "replicates": 2, "fixed": fixed, "vary": vary or {}} | keys, out)


def replace_text(file_name, old, new):
    Path(file_name).write_text(Path(file_name).read_text().replace(old, new))


class Constant(Learner):
    def __init__(self, model, choice=0):
        super().__init__(model)
        self.hypothesis = self.choice = choice

    def learn(self, utterances):
        return self.choice


def test_objects_and_files_give_the_same_runs_as_the_world_itself(models):
    names = {"task": "coin", "learners": "Stubborn", "graph": "sparse_graph", "model_reporters": "stubborn_share"}
    vary = {"task.error": [0.1], "learners.strength": [0.2, 1], "graph.density": [0.5]}
    from_files = run_sweep({key: f"models.py:{name}" for key, name in names.items()} | {"size": 8}, vary).results
    objects = {key: getattr(models, name) for key, name in names.items()}
    from_objects = run_sweep(objects | {"size": 8}, vary, "objects").results
    assert from_files.drop(columns=list(names)).equals(from_objects.drop(columns=list(names)))
    assert from_files["stubborn_share"].tolist() == pytest.approx(from_files["share 0"].tolist())
    assert from_files["learners.strength"].dtype == float

    for row in from_files.to_dict("records"):
        learner_class = type("Variant", (models.Stubborn,), {"strength": row["learners.strength"]})
        world = TransmissionWorld(
            models.coin(0.1),
            lambda size, rng: models.sparse_graph(size, rng, 0.5),
            size=8,
            learners=learner_class,
            seed=row["seed"],
        )
        assert world.run(10).summary()["agreement"] == row["agreement"]


@pytest.mark.parametrize(
    ("fixed", "file_name", "old", "new"),
    [
        ({"learners": "models.py:Stubborn"}, "weights.py", "0.5", "0.6"),
        ({"learners": {"0": "models.py:Stubborn"}}, "models.py", "strength = 0.5", "strength = 0.6"),
        ({"task": "models.py:coin"}, "models.py", "error=0.2", "error=0.3"),
        ({"graph": "models.py:sparse_graph"}, "models.py", "cycle_graph", "path_graph"),
        ({"model_reporters": "models.py:stubborn_share"}, "models.py", "== 0", "== 1"),
    ],
)
@pytest.mark.parametrize("is_imported", [False, True])
def test_edit_of_a_file_or_of_its_import_never_returns_old_results(fixed, file_name, old, new, is_imported, request):
    if is_imported:
        request.getfixturevalue("models")
    assert [run_sweep(fixed | {"size": 6}).resumed_count for _ in range(2)] == [0, 2]
    replace_text(file_name, old, new)
    with pytest.raises(InputError, match=f"other (code|content) for {next(iter(fixed))}"):
        run_sweep(fixed | {"size": 6})


@pytest.mark.parametrize(
    "graph", ["ring", nx.cycle_graph(4), nx.to_scipy_sparse_array(nx.cycle_graph(4)), np.ones((4, 4))]
)
def test_learners_by_node_take_constructor_parameters_on_any_graph(graph):
    fixed = {"graph": graph, "learners": dict.fromkeys(range(4), Constant)} | (
        {"size": 4} if type(graph) is str else {}
    )
    assert run_sweep(fixed, {"learners.choice": [0, 1]}).results["share second"].tolist() == [0, 0, 1, 1]


def test_tasks_by_node_and_a_control_without_learners():
    tasks = {0: catalogue.two_languages(prior=1), 1: "two-languages(prior=0)"}
    results = run_sweep({"task": tasks, "size": 2}, {"learners": ["none", Constant]}).results
    assert results["share first"].tolist() == [0.5, 0.5, 1, 1]


@pytest.mark.parametrize("task", [Ridge, Ridge(), "regressors.py:Ridge", "regressors.py:ridge"])
def test_regressor_parameters_are_axes(task):
    Path("regressors.py").write_text("from sklearn.linear_model import Ridge\nridge = Ridge()")
    row = run_sweep({"task": task, "size": 2}, {"task.alpha": [0.01]}, steps=3, replicates=1).results.iloc[0]
    summary = TransmissionWorld(Ridge(alpha=0.01), size=2, seed=row["seed"]).run(3).summary()
    assert row[list(summary)].to_dict() == summary


def test_whole_number_stays_a_float_where_the_default_is_one():
    plan = load_plan({"fixed": {"task": RandomForestRegressor(1), "task.max_features": 1.0, "size": 1}})
    arguments = plan._resolver.prepare_arguments(plan.experiment.get_condition_values(0))
    assert repr(arguments["task"].regressor.max_features) == "1.0"


def test_function_of_the_received_data_takes_parameters_and_the_generator():
    def shrink(data, rng, factor=1.0):
        return factor * np.asarray(data) + 0 * rng.random()

    result = run_sweep({"task": shrink, "start": [8, 8], "size": 1}, {"task.factor": [0.5]}, steps=3, series=1)
    assert result.series["mean value"].tolist() == [8, 4, 2, 1] * 2


def test_state_of_a_task_does_not_reach_the_next_run():
    class Tiring(FiniteTask):
        call_count = 0

        def learn(self, utterances, rule, rng):
            self.call_count += 1
            return int(self.call_count > 5)

    results = run_sweep({"task": Tiring([0.5, 0.5], np.eye(2)), "size": 1}, replicates=3).results
    assert results["share 1"].tolist()[1:] == pytest.approx([5 / 9] * 2)


def test_reporters_add_columns_and_series_and_change_no_seed():
    fixed = {"game": NamingGame, "size": 20}
    keys = {"world": "interaction", "series": 5}
    plain = run_sweep(fixed, **keys).results
    reporters = {"model_reporters": {"last": "steps"}, "agent_reporters": {"words": lambda agent: agent.word}}
    result = run_sweep(fixed | reporters, out="reported", **keys)
    assert result.results[plain.columns].equals(plain)
    assert result.results["last"].tolist() == [10, 10]
    assert result.series["words"].tolist() == pytest.approx(result.series["mean word"].tolist())


def test_average_is_the_mean_over_the_steps_after_the_first_fifth():
    fixed = {"game": "naming", "size": 50, "average": True, "model_reporters": "steps"}
    row = run_sweep(fixed, world="interaction", steps=20).results.iloc[0]
    world = InteractionWorld("naming", size=50, seed=row["seed"]).run(20)
    expected = world.datacollector.get_model_vars_dataframe().loc[4:].mean()
    assert row[expected.index].tolist() == pytest.approx(expected.tolist())
    assert row["steps"] == 12


def test_formula_function_from_a_file_is_used_and_is_part_of_the_identity(models):
    keys = {"world": "niche", "steps": 2, "replicates": 1}
    row = run_sweep({"functions": "add,models.py:soft_sign"}, **keys).results.iloc[0]
    world = NicheWorld(functions=["add", formula_function(models.soft_sign)], seed=row["seed"]).run(2)
    assert world.summary()["fitness"] == row["fitness"]
    assert run_sweep({"functions": ["add", models.soft_sign]}, **keys).resumed_count == 1
    replace_text("weights.py", "0.5", "0.6")
    with pytest.raises(InputError, match="other code for functions"):
        run_sweep({"functions": "add,models.py:soft_sign"}, **keys)


def test_sweep_compiles_a_formula_function_with_the_present_globals():
    namespace = {"__name__": "__main__", "level": 1.0}
    exec("def flat(x): return level", namespace)
    formula_function(namespace["flat"])
    fixed = {"start": "flat(1)", "functions": "flat", "crossover": 0, "mutation": 0, "scaling": False}
    errors = []
    for namespace["level"] in (1.0, 50.0):
        errors.append(run_sweep(fixed, out=f"out{len(errors)}", world="niche", steps=1).results["compound_error"][0])
    assert errors[0] != errors[1]


def test_exception_is_reported_with_the_users_frames_only(run_cli):
    replace_text("learner.toml", "replicates = 60", "replicates = 1")
    result = run_cli("sweep", "learner.toml", "--out", "out")
    assert result.exit_code == 1
    lines = result.stdout.partition("Traceback (most recent call last):\n")[2].splitlines()
    assert [line.rpartition(" in ")[2] for line in lines if line.startswith("  File")] == ["learn", "get_threshold"]


def test_serialized_plan_runs_without_the_imported_modules(models, tmp_path):
    plan = load_plan({"steps": 5, "fixed": {"learners": models.Stubborn, "size": 4}})
    data = plan.serialize_with_code()
    for name in ("models", "weights"):
        del sys.modules[name]
        Path(f"{name}.py").unlink()
    assert load_with_user_code(data).repeat_run(Run(0, 0)) == plan.repeat_run(Run(0, 0))


def test_code_that_cannot_be_pickled_is_one_message():
    lock = threading.Lock()
    with pytest.raises(InputError, match=r"cannot be sent to the workers.*lock"):
        load_plan({"fixed": {"model_reporters": {"locked": lambda world: lock.locked()}}}).serialize_with_code()


@pytest.mark.parametrize(
    ("fixed", "message"),
    [
        ({"learners": "models.py:Stuborn"}, 'Did you mean "Stubborn"'),
        ({"learners": "models.py:Stubborn", "learners.strenght": 1}, 'Did you mean "strength"'),
        ({"learners": "models.py:coin"}, "subclass of Learner"),
        ({"learners": "Stubborn"}, "path.py:Name"),
        ({"learners.strength": 1}, "needs a learners with parameters"),
        ({"task": "models.py"}, "Name what to use.*coin"),
        ({"task": "models.py:halve"}, "first parameter of halve has no value"),
        ({"task": "models.py:halve(x=1)"}, "must give a Task"),
        ({"task": "models.py:coin(error=2)"}, r"(?s)models.py.*in coin.*emissions"),
        ({"task": catalogue.two_languages(), "task.prior": 0.1}, "is an object"),
        ({"graph": "models.py:halve"}, r"Cannot call halve\(size, rng\)"),
        ({"graph": "learner.toml:Name"}, "learner.toml:Name"),
        ({"model_reporters": {"seed": "steps"}}, "column of the results"),
        ({"model_reporters": {"distance": "steps"}}, "already collects"),
        ({"model_reporters": {"exact match": "steps"}}, "column of the results"),
        ({"model_reporters": {"states": "hypotheses"}}, "must return a number"),
        ({"model_reporters": ["steps", "steps"]}, "Two reporters"),
    ],
)
def test_invalid_code_is_refused_before_any_run(fixed, message):
    with pytest.raises((InputError, OSError), match=message):
        run_sweep(fixed)
    assert not Path("out").exists()


def test_reporters_cannot_be_varied():
    with pytest.raises(InputError, match=r"Move it under \[fixed\]"):
        run_sweep({}, {"model_reporters": ["steps"]})
