import json
import os
import subprocess
import sys
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest

from learnscape.agents import TASKS, FiniteTask
from learnscape.analysis import exact
from learnscape.runs.options.transmit import GRAPH_HELP, TASK_HELP
from learnscape.runs.readers.graphs import load_graph, read_graph
from learnscape.worlds import TOPOLOGIES, TransmissionWorld

EXAMPLES = Path(__file__).parents[3] / "examples"


def get_shares(result):
    return [row["share"] for row in result.json["stationary"]]


def test_the_command_gives_what_python_gives(run_cli):
    options = ["--graph", "star", "--size", 4, "--bottleneck", 3, "--teachers", "many", "--schedule", "random"]
    result = run_cli("transmit", EXAMPLES / "word_order.csv", *options, "--seed", 1, "--json")
    task = FiniteTask([0.4, 0.6], [[0.8, 0.2], [0.2, 0.8]])
    world = TransmissionWorld(task, "star", size=4, bottleneck=3, teachers="many", schedule="random", seed=1)
    assert get_shares(result) == world.run(2000).stationary()["share"].tolist()
    assert result.json["stationary"][1]["exact"] == pytest.approx((0.612440 + 3 * 0.608155) / 4, abs=1e-6)
    assert result.json["exact_agreement"] == pytest.approx(0.766585, abs=1e-6)
    assert "several teachers" in " ".join(result.json["notes"])


@pytest.mark.parametrize("task", TASKS)
def test_every_task_prints_and_saves(run_cli, tmp_path, task):
    result = run_cli("transmit", task, "--size", 6, "--steps", 12, "--start", "rarest", "--record", "--out", tmp_path)
    assert (result.exit_code, "too short" in result.stdout) == (0, True)
    assert (tmp_path / "transmission.png").stat().st_size > 20_000
    assert (len(pd.read_csv(tmp_path / "history.csv")), len(pd.read_csv(tmp_path / "course.csv"))) == (78, 13)
    seed = json.loads((tmp_path / "run.json").read_text())["parameters"]["seed"]
    assert (
        run_cli("transmit", task, "--size", 6, "--steps", 12, "--start", "rarest", "--seed", seed).stdout
        == result.stdout
    )


def test_the_help_lists_every_name():
    assert [name for name in TASKS if name not in TASK_HELP] == []
    assert [name for name in TOPOLOGIES if name not in GRAPH_HELP] == []


@pytest.mark.parametrize("graph_class", [nx.Graph, nx.DiGraph])
def test_an_edge_list_and_graphml_give_the_same_world(run_cli, tmp_path, graph_class):
    graph = nx.from_pandas_edgelist(pd.read_csv(EXAMPLES / "village.csv"), edge_attr="weight", create_using=graph_class)
    nx.write_graphml(graph, tmp_path / "village.graphml")
    edge_list_arguments = [EXAMPLES / "village.csv"]
    if graph.is_directed():
        edge_list_arguments.append("--directed")
    expected = TransmissionWorld(graph=graph, seed=1).run(2000).stationary()["share"].tolist()
    for arguments in (edge_list_arguments, [tmp_path / "village.graphml"]):
        assert get_shares(run_cli("transmit", "--graph", *arguments, "--seed", 1, "--json")) == expected


def test_a_word_list_sets_the_prior(run_cli):
    rows = run_cli("transmit", "telephone(confusion=0.2)", "--words", EXAMPLES / "words.csv", "--json").json[
        "stationary"
    ]
    assert (rows[3]["hypothesis"], rows[3]["prior"]) == ("right", pytest.approx(60 / 149.5))


def test_users_text_stays_text(run_cli, tmp_path):
    (tmp_path / "task.csv").write_text("Hypothesis;Prior;a;b\n=1+1;0,5;0,9;0,1\n$\\x{$ [bold];0,5;0,1;0,9\n")
    result = run_cli("transmit", tmp_path / "task.csv", "--out", tmp_path)
    assert "$\\x{$ [bold]" in result.stdout
    assert pd.read_csv(tmp_path / "stationary.csv")["hypothesis"].tolist() == ["'=1+1", "$\\x{$ [bold]"]


@pytest.mark.parametrize(
    ("name", "text", "option", "message"),
    [
        (
            "t.csv",
            "hypothesis,prior,a,b\nOV,0.4,0.8,0.2\nVO,0.6,0.2,0.7\n",
            [],
            't.csv: emissions: row "VO" sums to 0.9',
        ),
        ("t.csv", "hypothesis,prior,a,b\nOV,0.4,0.8,0.2\nVO,0.6,x,0.8\n", [], '"x"'),
        ("t.csv", "hypothesis,prior\nOV,0.4\nVO,0.6\n", [], "no column for an utterance"),
        ("t.csv", "hypothesis,a\nOV,1\n", [], 'no column "prior"'),
        ("g.csv", "source,target,weight\na,b,-1\n", ["--graph"], "from 'a' to 'b' must be at least 0"),
        ("g.csv", "source,target\n", ["--graph"], "g.csv"),
        ("g.graphml", "<graphml", ["--graph"], "cannot be read as GraphML"),
        ("absent.csv", None, ["--graph"], "absent.csv"),
        ("w.csv", "word,frequency\ncat,0\ndog,1\n", ["telephone", "--words"], 'frequency of "cat"'),
    ],
)
def test_a_bad_file_gets_one_message(run_cli, tmp_path, name, text, option, message):
    if text:
        (tmp_path / name).write_text(text)
    result = run_cli("transmit", *option, tmp_path / name)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr


@pytest.mark.parametrize(
    "text",
    [
        "hypothesis,prior,verb first,object first\nOV,0.9,0.3,0.7\nVO,0.1,0.8,0.2\n",
        "hypothesis,prior,object first,verb first\nVO,0.1,0.2,0.8\nOV,0.9,0.7,0.3\n",
        ",prior,Verb first,Object first\nVO,0.1,0.8,0.2\nOV,0.9,0.3,0.7\n",
    ],
)
def test_a_minority_is_matched_by_names(run_cli, tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    options = "--minority", tmp_path / "t.csv", "--size", 20, "--seed", 1, "--json"
    task = FiniteTask([0.4, 0.6], [[0.8, 0.2], [0.2, 0.8]])
    minority = FiniteTask([0.9, 0.1], [[0.7, 0.3], [0.2, 0.8]])
    expected = TransmissionWorld(task, size=20, minority=minority, seed=1).run(2000).stationary()
    assert get_shares(run_cli("transmit", EXAMPLES / "word_order.csv", *options)) == expected["share"].tolist()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hypothesis,prior,verb first,subject first\nOV,0.9,0.2,0.8\nVO,0.1,0.8,0.2\n", "cannot teach each other"),
        (",order,prior,object first,verb first\n0,OV,0.9,0.8,0.2\n1,VO,0.1,0.2,0.8\n", 'no column "hypothesis"'),
    ],
)
def test_names_are_not_guessed(run_cli, tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    assert message in run_cli("transmit", EXAMPLES / "word_order.csv", "--minority", tmp_path / "t.csv").stderr


def test_results_overwrite_neither_an_input_nor_a_sweep(run_cli, tmp_path):
    edges = tmp_path / "course.csv"
    edges.write_text("a,b\nb,c\n")
    assert "would overwrite your course.csv" in run_cli("transmit", "--graph", edges, "--out", tmp_path).stderr
    assert run_cli("transmit", "--out", edges / "more")[:2] == (2, "")
    (tmp_path / "runs.sqlite").touch()
    assert "contains a sweep" in run_cli("transmit", "--out", tmp_path).stderr
    assert (edges.read_text(), len(list(tmp_path.iterdir()))) == ("a,b\nb,c\n", 2)


def test_results_are_saved_when_standard_output_is_closed(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-u", "-m", "learnscape.runs", "transmit", "--steps", "30", "--out", tmp_path]
    subprocess.run(command, stdout=writer, check=False)
    os.close(writer)
    assert {"stationary.csv", "run.json"} <= {path.name for path in tmp_path.iterdir()}


@pytest.mark.parametrize("directed", [False, True])
def test_the_command_and_python_read_the_same_graph(tmp_path, directed):
    (tmp_path / "e.csv").write_text("from,to,weight\nc,a,1\na,c,2\nb,b,5\nc,a,4\nd,b,0\n")
    graphs = load_graph(str(tmp_path / "e.csv"), directed=directed), read_graph(tmp_path / "e.csv", directed=directed)
    command_graph = TransmissionWorld(graph=graphs[0]).graph
    python_graph = graphs[1]
    assert list(command_graph) == list(python_graph) == ["c", "a", "b", "d"]
    assert (nx.to_numpy_array(command_graph) == nx.to_numpy_array(python_graph)).all()
    assert (nx.to_numpy_array(TransmissionWorld(graph=python_graph).graph) == nx.to_numpy_array(python_graph)).all()


def test_report_states_how_the_graph_was_read(run_cli, tmp_path):
    (tmp_path / "e.csv").write_text("from,to\na,b\nb,c\n")
    command = "transmit", "--graph", tmp_path / "e.csv", "--start", "second", "--steps", 30
    assert "and undirected" in run_cli(*command).stdout
    stdout = run_cli(*command, "--directed", "--minority", "two-languages(prior=0.1)", "--minority-at", "c").stdout
    assert all(phrase in stdout for phrase in ("from source to target", "The minority is at c.", "here a (second)."))
    assert "unsupported format" in run_cli("transmit", "--graph", "e.dot").stderr


def test_shares_by_node_include_their_exact_values(run_cli):
    options = {"graph": "line", "size": 3, "start": "second"}
    rows = run_cli("transmit", *(f"--{key}={value}" for key, value in options.items()), "--by", "node", "--json").json
    exact_shares = exact(TransmissionWorld(**options)).shares
    assert [row["exact"] for row in rows["by_node"]] == [
        exact_shares.at[row["node"], row["hypothesis"]] for row in rows["by_node"]
    ]
