"""Identities are stored in runs.sqlite and determine the seeds, so the values pinned here must never change."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from learnscape.agents import TASKS, FiniteTask, catalogue
from learnscape.runs.sweeps.experiment import Experiment
from learnscape.runs.sweeps.plan import Run, SweepPlan, load_plan
from learnscape.runs.sweeps.simulations import SIMULATIONS

INPUT_FILES = {
    "task.csv": "hypothesis,prior,a,b\nOV,0.4,0.8,0.2\nVO,0.6,0.2,0.8\n",
    "grouped_task.csv": "hypothesis,group,prior,a,b\nOV,x,0.4,0.8,0.2\nVO,y,0.6,0.2,0.8\n",
    "words.csv": "word,frequency\ncat,3\ncot,1\n",
    "edges.csv": "source,target,weight\na,b,1\nb,c,2.5\nc,a,1\n",
    "table.csv": "x,label,y\n1,p,2\n2,q,4.5\n3,p,\n4,q,8\n5,p,9\n",
}

# Each case has the fixed values, their identity in release 0.2.0, and its seed for replicate 2 with the seed 7.
TRANSMISSION_CASES = [
    ({}, "{}", 44362808663725),
    (
        {"size": 100, "rule": " Sample", "graph": "Chain", "minority": "none", "bottleneck": "default"},
        "{}",
        44362808663725,
    ),
    (
        {"size": "12", "bottleneck": 3.0, "rule": "MAP", "teachers": "Many", "schedule": "random"},
        '{"bottleneck": 3, "rule": "map", "schedule": "random", "size": 12, "teachers": "many"}',
        272241564550746,
    ),
    ({"rule": "2.5", "start": "first"}, '{"rule": 2.5, "start": "first"}', 124113974162952),
    ({"size": 2, "start": [0, 1]}, '{"size": 2, "start": [0, 1]}', 151013831213369),
    (
        {"task": "Two_Languages(prior=0.90, Error=0.0)"},
        '{"task": "two-languages(error=0, prior=0.9)"}',
        268047554141085,
    ),
    ({"task": "task.csv"}, '{"task": "content f83b7c9cb206c7d8f6df1312"}', 126282984840645),
    ({"task": "grouped_task.csv"}, '{"task": "content 898bc18edd9b38caa5bb6524"}', 262473965524407),
    (
        {"task": FiniteTask([0.4, 0.6], [[0.8, 0.2], [0.2, 0.8]], bottleneck=2)},
        '{"task": "content dad12380a76f0a20dfa74e91"}',
        85360683309362,
    ),
    ({"task": catalogue.concepts(size=3)}, '{"task": "content 3336633ca381278e3c3c0e2b"}', 173649760136875),
    ({"task": "custom-finite"}, '{"task": "content e43e4b5da75e17b36324edfb"}', 278854169916145),
    ({"task": "custom-continuous(noise=1.0)"}, '{"task": "custom-continuous(noise=1)"}', 265973764190757),
    (
        {"task": [["task.csv", 1], ["grouped_task.csv", 0.5]]},
        '{"task": [["content f83b7c9cb206c7d8f6df1312", 1], ["content 898bc18edd9b38caa5bb6524", 0.5]]}',
        275421748153730,
    ),
    ({"words": "words.csv"}, '{"task": "content aa695cbd1ad832a118440f81"}', 34937535315085),
    ({"graph": "Small_World(rewire=1.0,degree=4)"}, '{"graph": "small-world(degree=4, rewire=1)"}', 108148594836406),
    ({"graph": "edges.csv"}, '{"graph": "content 57df6519f2bb1d3e0fde736e"}', 64868484749379),
    ({"graph": "edges.csv", "directed": True}, '{"graph": "content 965f38101fb2665c082e96c9"}', 102852402000814),
    ({"graph": nx.path_graph(4)}, '{"graph": "content 549dd880faf8ca7722cf6f59"}', 170337612614663),
    (
        {"minority": "two-languages(prior=0.1)", "minority_at": "Hubs"},
        '{"minority": "two-languages(prior=0.1)", "minority_at": "hubs"}',
        779108976524,
    ),
    (
        {"graph": "edges.csv", "minority_at": ["a"]},
        '{"graph": "content 57df6519f2bb1d3e0fde736e", "minority_at": ["a"], '
        '"nodes": "content 8b7bff6e4f868e026388803f"}',
        58872467598762,
    ),
]
NICHE_CASES = [
    ({"data": "sunspots", "lags": "default", "consolidate": 0}, "{}", 44362808663725),
    (
        {"neighbourhood": "ALL", "lags": [1, 2], "scaling": True, "consolidate": 2},
        '{"consolidate": 2, "lags": [1, 2], "neighbourhood": "all", "scaling": true}',
        251559095856204,
    ),
    (
        {"functions": ["add", "sin"], "start": ["x1"], "max_size": 70},
        '{"functions": ["add", "sin"], "max_size": 70, "start": ["x1"]}',
        111165476981571,
    ),
    (
        {"data": "table.csv", "target": "y", "over": "x"},
        '{"data": "content a0a45bdb7cba77d46c3ff815", "over": "x", "target": "y"}',
        198088306776890,
    ),
    (
        {"data": pd.DataFrame({"label": ["p", "q"], "y": [1.0, -0.0]})},
        '{"data": "content 6c309b3e10f2ee1b71bff2d6"}',
        181158541849972,
    ),
]
#: An identity omits these values. Changing a world's default would change the meaning of stored identities.
RELEASED_DEFAULTS = {
    "transmission": {
        "task": "two-languages",
        "graph": "chain",
        "size": 100,
        "bottleneck": None,
        "rule": "sample",
        "teachers": "one",
        "schedule": "synchronous",
        "start": None,
        "minority": None,
        "minority_share": 0.1,
        "minority_at": "random",
        "directed": None,
        "words": None,
        "encoding": None,
        "separator": None,
    },
    "niche": {
        "data": None,
        "target": None,
        "over": None,
        "lags": None,
        "functions": "edmonds",
        "population": 723,
        "depth": 5,
        "tournament": 6,
        "locality": 10,
        "neighbourhood": 7,
        "crossover": 0.1,
        "inputs": None,
        "mutation": 0.0,
        "max_size": None,
        "parsimony": 0.0,
        "scaling": False,
        "tuning": 0,
        "annealing": 1.0,
        "start": (),
        "schedule": "synchronous",
        "consolidate": 0,
        "encoding": None,
        "separator": None,
    },
}


def list_seeds(source):
    plan = load_plan(source)
    return [
        plan.derive_seed(Run(condition_index, replicate))
        for condition_index in range(plan.experiment.condition_count)
        for replicate in range(plan.experiment.replicate_count)
    ]


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize(
    ("world", "fixed_values", "expected_identity", "expected_seed"),
    [("transmission", *case) for case in TRANSMISSION_CASES] + [("niche", *case) for case in NICHE_CASES],
)
def test_identity_and_seed_match_release_0_2_0(
    tmp_path, monkeypatch, world, fixed_values, expected_identity, expected_seed
):
    monkeypatch.setitem(TASKS, "custom-finite", lambda: catalogue.two_languages(prior=0.3))
    monkeypatch.setitem(TASKS, "custom-continuous", lambda noise: catalogue.magnitudes(noise=noise))
    for file_name, content in INPUT_FILES.items():
        (tmp_path / file_name).write_text(content)
    fixed_values = {"schedule": "synchronous"} | fixed_values  # the default in 0.2.0
    plan = SweepPlan(Experiment.from_document({"world": world, "seed": 7, "fixed": fixed_values}), tmp_path)
    assert plan.seed_identities == [expected_identity]
    assert plan.derive_seed(Run(condition_index=0, replicate=2)) == expected_seed


@pytest.mark.parametrize("world", RELEASED_DEFAULTS)
def test_defaults_omitted_from_identities_match_release_0_2_0(world):
    simulation = SIMULATIONS[world]
    default_values = {
        name: simulation.parameters[name].first_default or value for name, value in simulation.default_values.items()
    }
    assert {name: default_values[name] for name in RELEASED_DEFAULTS[world]} == RELEASED_DEFAULTS[world]


def test_run_seed_depends_only_on_experiment_seed_parameters_and_replicate():
    fixed_seeds = list_seeds({"replicates": 3, "fixed": {"graph": "small-world(degree=4, rewire=1)", "bottleneck": 3}})
    varied_values = {
        "rule": ["map", "Sample"],
        "bottleneck": np.array([1.0, 3.0]),
        "graph": "Small_World(rewire=1.0,degree=4)",
    }
    grid_seeds = list_seeds({"replicates": 5, "steps": 9, "vary": varied_values})
    assert grid_seeds[15:18] == fixed_seeds
    reseeded_grid_seeds = list_seeds({"replicates": 5, "seed": 2, "vary": varied_values})
    assert len(set(grid_seeds + reseeded_grid_seeds)) == 40


def test_file_is_identified_by_content_and_found_relative_to_the_experiment(tmp_path):
    def list_seeds_for_task_file(file_name, content):
        (tmp_path / file_name).write_text(content)
        (tmp_path / "study.toml").write_text(f'[fixed]\ntask = "{file_name}"')
        return list_seeds(tmp_path / "study.toml")

    task_csv = INPUT_FILES["task.csv"]
    expected_seeds = list_seeds_for_task_file("task.csv", task_csv)
    assert list_seeds_for_task_file("other", task_csv.replace(",", ";").replace(".", ",")) == expected_seeds
    equal_task = FiniteTask([0.4, 1 - 0.4], [[0.8, 1 - 0.8], [0.2, 0.8]], ["OV", "VO"])
    assert list_seeds({"fixed": {"task": equal_task}}) == expected_seeds
    assert list_seeds_for_task_file("task.csv", task_csv.replace("0.2,0.8", "0.3,0.7")) != expected_seeds


def test_graph_is_identified_by_edges_weights_and_direction():
    weighted_path = nx.path_graph(4)
    weighted_path.edges[0, 1]["weight"] = 2
    graphs = [nx.path_graph(4), nx.path_graph(4, nx.DiGraph), nx.star_graph(3), weighted_path]
    assert len(set(list_seeds({"replicates": 1, "vary": {"graph": graphs}}))) == 4
