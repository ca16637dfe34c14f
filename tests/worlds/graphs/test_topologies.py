import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnscape.agents import InputError
from learnscape.worlds import TOPOLOGIES, TransmissionWorld


@pytest.mark.parametrize(
    ("name", "graph"),
    [
        ("line", nx.path_graph(16, nx.DiGraph)),
        ("ring", nx.cycle_graph(16)),
        ("ring(degree=4)", nx.circulant_graph(16, [1, 2])),
        ("star", nx.star_graph(15)),
        ("complete", nx.complete_graph(16)),
        ("lattice", nx.convert_node_labels_to_integers(nx.grid_2d_graph(4, 4))),
        ("tree(branching=3)", nx.full_rary_tree(3, 16)),
        ("karate", nx.karate_club_graph()),
    ],
)
def test_topologies_match_networkx(name, graph):
    actual = TransmissionWorld(graph=name, size=16).graph
    assert (nx.to_numpy_array(actual) == nx.to_numpy_array(graph, sorted(graph))).all()


@pytest.mark.parametrize("name", ["random", "small-world", "scale-free", "communities"])
def test_random_topologies_are_seeded_and_have_no_isolated_node(name):
    first_graph, repeated_graph, other_graph = (
        TransmissionWorld(graph=f"{name}(degree=4)", size=400, seed=seed).graph for seed in (1, 1, 2)
    )
    assert first_graph.edges == repeated_graph.edges != other_graph.edges
    assert first_graph.number_of_edges() == pytest.approx(800, abs=20)
    assert not nx.number_of_isolates(first_graph) and not nx.number_of_selfloops(first_graph)


@pytest.mark.parametrize("degree", [2, 6, 26])
@pytest.mark.parametrize("name", ["small-world", "scale-free"])
def test_random_topologies_are_distributed_as_those_of_networkx(name, degree):
    def compute_statistics(graph):
        degrees = [count for _, count in graph.degree]
        return graph.number_of_edges(), nx.transitivity(graph), np.std(degrees), degrees[0], degrees[-1]

    rng = np.random.default_rng(1)
    options = {"rewire": 0.3} if name == "small-world" else {}
    peer = (nx.watts_strogatz_graph, degree, 0.3) if options else (nx.barabasi_albert_graph, degree // 2)
    actual = np.array([compute_statistics(nx.Graph(TOPOLOGIES[name](30, rng, degree, **options))) for _ in range(120)])
    expected = np.array([compute_statistics(peer[0](30, *peer[1:], seed=seed)) for seed in range(120)])
    error = np.sqrt((actual.var(axis=0) + expected.var(axis=0)) / 120)
    assert (np.abs(actual.mean(axis=0) - expected.mean(axis=0)) <= 4 * error).all()


@given(st.integers(1, 6), st.integers(1, 9), st.floats(0, 1), st.integers(0, 99))
def test_rewiring_keeps_the_number_of_edges(half_degree, extra_node_count, rewire, seed):
    size = 2 * half_degree + extra_node_count
    matrix = TOPOLOGIES["small-world"](size, np.random.default_rng(seed), 2 * half_degree, rewire).toarray()
    assert (matrix.sum(), matrix.trace()) == (2 * half_degree * size, 0)


def test_communities_have_the_stated_share_of_edges_between_them():
    graph = TransmissionWorld(graph="communities(groups=3, degree=10, between=0.2)", size=90, seed=1).graph
    assert (graph.number_of_edges(), sum(u // 30 != v // 30 for u, v in graph.edges)) == (450, 90)


@pytest.mark.parametrize("name", TOPOLOGIES)
@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_tiny_topology_runs_or_raises_an_input_error(name, size):
    try:
        world = TransmissionWorld(graph=name, size=size, seed=1).run(30)
    except InputError as error:
        assert "degree" in str(error) or "groups" in str(error)
    else:
        assert world.stationary()["share"].sum() == pytest.approx(1)
