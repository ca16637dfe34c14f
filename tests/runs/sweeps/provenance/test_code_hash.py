import copy
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import networkx as nx
import pytest

from learnscape.agents import TASKS, formula_function
from learnscape.agents._base.errors import InputError
from learnscape.agents.functions import FUNCTIONS
from learnscape.runs.sweeps import sweep
from learnscape.runs.sweeps.experiment import Experiment
from learnscape.runs.sweeps.plan import SweepPlan
from learnscape.runs.sweeps.provenance.code_hash import hash_user_code
from learnscape.worlds import TOPOLOGIES, TransmissionWorld

pytestmark = pytest.mark.usefixtures("use_in_process_pool", "skip_figures")

IMPORTS = "import dataclasses, functools, random, numba, numpy as np, networkx as nx, pandas as pd, scipy.stats\n"
#: Programs that define `root`, and whose behavior depends on the digit that replaces EDIT.
PROGRAMS = {
    "constant": "def root(): return EDIT",
    "keyword": "def root(): return dict(aEDIT=1)",
    "default": "def root(a=EDIT, *, b=0): return a",
    "keyword default": "def root(*, b=EDIT): return b",
    "global": "a = EDIT\ndef root(): return [a for _ in 'x']",
    "recursive callee": "def f(n): return root(n - EDIT)\ndef root(n): return f(n)",
    "closure": "def make(a): return lambda: a\nroot = make(EDIT)",
    "array": "a = np.zeros(5000); a[2500] = EDIT\ndef root(): return a",
    "table": "a = pd.DataFrame({'x': ['p', 'EDIT']})\ndef root(): return a",
    "graph": "a = nx.path_graph(3); a.edges[0, 1]['weight'] = EDIT\ndef root(): return a",
    "set": "def root(x): return x in {'a', 'b', 'c', 'EDIT'}",
    "dictionary of functions": "a = {'f': lambda: EDIT}\ndef root(): return a['f']()",
    "partial": "def f(a): return a\ng = functools.partial(f, EDIT)\ndef root(): return g()",
    "cached callee": "@functools.cache\ndef f(): return EDIT\ndef root(): return f()",
    "compiled callee": "@numba.njit\ndef f(): return EDIT\ndef root(): return f()",
    "vectorized callee": "@np.vectorize\ndef f(a): return EDIT\ndef root(): return f(1)",
    "dispatched callee": "@functools.singledispatch\ndef f(a): return EDIT\ndef root(): return f(1)",
    "reflection": "def build_a(): return EDIT\ndef root(kind): return globals()[f'build_{kind}']()",
    "distribution": "a = scipy.stats.poisson(EDIT); b = random.random\ndef root(): return a.rvs() + b()",
    "base class": "class A:\n    def f(self): return EDIT\nclass B(A):\n    def f(self): super().f()\nroot = B()",
    "class attribute": "class A:\n    a = EDIT\nroot = A()",
    "property": "class A:\n    @property\n    def a(self): return EDIT\nroot = A()",
    "static method": "class A:\n    @staticmethod\n    def a(): return EDIT\nroot = A()",
    "slot": "class A:\n    __slots__ = ('a',)\nroot = A(); root.a = EDIT",
    "dataclass": "@dataclasses.dataclass\nclass A:\n    a: int = 0\nroot = A(EDIT)",
}
TASK_PROGRAM = """
from learnscape.agents import FiniteTask, Task, catalogued

class Stubborn(FiniteTask):
    def learn(self, utterances, rule, rng):
        return self.choice * EDIT % 2

@catalogued
def stubborn(choice=1):
    task = Stubborn([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]])
    task.choice = choice
    return task

class Rates(Task):
    def draw(self, n, rng): return rng.gamma(2, size=n)
    def speak(self, hypothesis, n, rng): return rng.poisson(hypothesis, n)
    def learn(self, utterances, rule, rng): return rng.gamma(EDIT + utterances.sum(), 0.5)

@catalogued
def rates(): return Rates()
"""
TOPOLOGY_PROGRAM = """
import networkx as nx
from learnscape.worlds import topology

calls = []
def get_member_count(): return 2 + EDIT

@topology
def caves(size, rng):
    calls.append(size)
    return nx.connected_caveman_graph(size // get_member_count(), get_member_count())
"""


def execute_cell(program, digit, module_name="__main__"):
    namespace = {"__name__": module_name} if module_name else {}
    exec(program.replace("EDIT", str(digit)), namespace)
    return namespace


@pytest.fixture(autouse=True)
def restore_registries():
    originals = [(registry, dict(registry)) for registry in (TASKS, TOPOLOGIES, FUNCTIONS)]
    yield
    for registry, original in originals:
        registry.clear()
        registry.update(original)


@pytest.mark.parametrize("name", PROGRAMS)
def test_hash_changes_with_an_edit_but_not_with_comments_or_line_numbers(name):
    program = IMPORTS + PROGRAMS[name]
    original_hash = hash_user_code(execute_cell(program, 1)["root"])
    assert hash_user_code(execute_cell(f"# a comment\n\nunused = 1\n{program}", 1)["root"]) == original_hash
    assert hash_user_code(execute_cell(program, 2)["root"]) != original_hash


def test_docstring_and_a_global_named_like_an_attribute_have_no_effect():
    program = "size = EDIT\ndef root(a):\n    'Version EDIT.'\n    return a.size + 5"
    assert hash_user_code(execute_cell(program, 1)["root"]) == hash_user_code(execute_cell(program, 2)["root"])


def test_class_defined_without_a_module_is_hashed_by_its_code():
    first, second = (execute_cell(PROGRAMS["base class"], digit, None)["root"] for digit in (1, 2))
    assert hash_user_code(first) != hash_user_code(second)


def test_hashes_are_equal_in_other_processes():
    script = f"""
        from learnscape.runs.sweeps.provenance.code_hash import hash_user_code
        for program in {list(PROGRAMS.values())!r}:
            namespace = {{"__name__": "__main__"}}
            exec({IMPORTS!r} + program.replace("EDIT", "1"), namespace)
            print(hash_user_code(namespace["root"]))
    """
    environment = os.environ | {"PYTHONHASHSEED": "5"}
    output = subprocess.check_output([sys.executable, "-c", textwrap.dedent(script)], env=environment, text=True)
    assert output.split() == [hash_user_code(execute_cell(IMPORTS + text, 1)["root"]) for text in PROGRAMS.values()]


@pytest.mark.parametrize(
    "program",
    [
        "import own_module\ndef root(): return own_module.used()",
        "from own_module import used\ndef root(): return used()",
        "def root():\n    from own_module import used\n    return used()",
        "import own_module\ndef call(module): return module.used()\ndef root(): return call(own_module)",
    ],
)
def test_only_the_used_functions_of_an_imported_module_count(program, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def hash_with_module(used_value, other_value):
        (tmp_path / "own_module.py").write_text(f"def used(): return {used_value}\ndef other(): return {other_value}")
        try:
            return hash_user_code(execute_cell(program, 0)["root"])
        finally:
            del sys.modules["own_module"]

    assert hash_with_module(1, 1) == hash_with_module(1, 2) != hash_with_module(2, 1)


@pytest.mark.parametrize("name", ["two-languages", "concepts", "lines", "letter-spacing"])
def test_using_a_task_does_not_change_its_hash(name):
    task = copy.deepcopy(TASKS[name]())
    original_hash = hash_user_code(task)
    TransmissionWorld(task, size=4, seed=1).run(3).summary()
    assert hash_user_code(task) == original_hash


@pytest.mark.parametrize(
    ("program", "parameter", "get_value"),
    [
        (TOPOLOGY_PROGRAM, "graph", lambda namespace: "caves"),
        (TASK_PROGRAM, "task", lambda namespace: "stubborn"),
        (TASK_PROGRAM, "task", lambda namespace: namespace["stubborn"]()),
        (TASK_PROGRAM, "task", lambda namespace: [["stubborn", 1], ["stubborn(choice=0)", 1]]),
        (TASK_PROGRAM, "task", lambda namespace: "rates"),
        (TASK_PROGRAM, "task", lambda namespace: namespace["Rates"]()),
    ],
    ids=["topology", "catalogued", "subclass", "mixture", "continuous catalogued", "continuous subclass"],
)
def test_sweep_resumes_with_the_same_code_and_rejects_edited_code(program, parameter, get_value, tmp_path):
    def sweep_program(digit):
        fixed_values = {"size": 12, parameter: get_value(execute_cell(program, digit))}
        return sweep({"steps": 5, "replicates": 2, "fixed": fixed_values}, tmp_path)

    assert sweep_program(1).finished_count == 2
    with pytest.raises(InputError, match=f"other code for {parameter}"):
        sweep_program(2)
    assert sweep_program(1).resumed_count == 2


def test_state_that_the_code_itself_changes_is_not_an_edit(tmp_path, monkeypatch):
    monkeypatch.undo()  # restores real workers, which change only their own copies
    namespace = execute_cell(TOPOLOGY_PROGRAM, 1)
    experiment = {"steps": 5, "replicates": 1, "fixed": {"size": 12, "graph": "caves"}}
    assert [sweep(experiment, tmp_path, workers=1).resumed_count for _ in range(2)] == [0, 1]
    assert namespace["calls"]


def test_edit_of_a_file_that_the_code_reads_is_detected(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(TOPOLOGIES, "village", lambda size, rng: nx.read_edgelist("village.txt"))
    experiment = {"steps": 5, "replicates": 1, "fixed": {"graph": "village"}}
    (tmp_path / "village.txt").write_text("a b\nb c\n")
    assert [sweep(experiment, "out").resumed_count for _ in range(2)] == [0, 1]
    (tmp_path / "village.txt").write_text("a b\nb c\nc a\n")
    with pytest.raises(InputError, match="results that the code for graph no longer gives"):
        sweep(experiment, "out")


def test_code_that_ignores_its_generator_still_resumes(tmp_path, monkeypatch):
    monkeypatch.setitem(TOPOLOGIES, "unseeded", lambda size, rng: nx.gnp_random_graph(size, 0.2))
    experiment = {"steps": 5, "replicates": 1, "fixed": {"graph": "unseeded"}}
    assert [sweep(experiment, tmp_path).resumed_count for _ in range(2)] == [0, 1]


def test_users_formula_function_counts_by_its_code_and_a_built_in_one_by_its_name():
    def get_identity(functions, digit):
        formula_function(execute_cell("def raised(a): return a**EDIT", digit)["raised"])
        experiment = Experiment.from_document({"world": "niche", "fixed": {"functions": functions}})
        return SweepPlan(experiment, Path()).identities[0]

    assert "code" not in get_identity(list(FUNCTIONS), 1)
    assert get_identity("edmonds,raised", 3) == get_identity("edmonds,raised", 3) != get_identity("edmonds,raised", 4)


def test_tasks_that_differ_only_in_an_attribute_are_different_conditions(tmp_path):
    create_task = execute_cell(TASK_PROGRAM, 1)["stubborn"]
    results = sweep({"steps": 9, "replicates": 1, "vary": {"task": [create_task(0), create_task(1)]}}, tmp_path).results
    assert results["share 1"].tolist() == [0, 1]


@pytest.mark.filterwarnings("ignore:.*whose runs are kept")
def test_sweep_from_0_2_0_resumes_only_with_code_that_reproduces_its_runs(copy_sample, tmp_path):
    copy_sample("release_0_2_0")
    experiment = {"steps": 20, "replicates": 2, "fixed": {"graph": "caves", "size": 12}}
    execute_cell(TOPOLOGY_PROGRAM, 1)
    with pytest.raises(InputError, match="other code for graph"):
        sweep(experiment, tmp_path / "user_code_output")
    execute_cell(TOPOLOGY_PROGRAM, 2)
    assert sweep(experiment, tmp_path / "user_code_output").resumed_count == 2
