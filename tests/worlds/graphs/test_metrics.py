import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnscape.worlds.graphs.metrics import compute_graph_metrics
from learnscape.worlds.graphs.network import Network


def compute_metrics(graph, size=0):
    return compute_graph_metrics(Network(graph, size, np.random.default_rng(1)))


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), min_size=1, max_size=60))
def test_metrics_match_networkx_with_directions_loops_and_isolated_nodes(edges):
    simple_graph = nx.Graph(edges)
    simple_graph.remove_edges_from(list(nx.selfloop_edges(simple_graph)))
    distances = [distance for _, row in nx.shortest_path_length(simple_graph) for distance in row.values() if distance]
    expected = {
        "degree": 2 * simple_graph.number_of_edges() / len(simple_graph),
        "clustering": nx.average_clustering(simple_graph),
        "path_length": np.mean(distances) if distances else math.nan,
    }
    assert compute_metrics(nx.MultiDiGraph(edges)) == pytest.approx(expected, nan_ok=True)


def test_metrics_of_a_complete_graph():
    assert compute_metrics("complete", 30) == {"degree": 29, "clustering": 1, "path_length": 1}


def test_a_large_graph_is_sampled():
    # All nodes of a ring are equivalent, so any sample gives the exact values.
    size = 400_001
    expected = {"degree": 4, "clustering": 0.5, "path_length": (size + 3) / 8}
    assert compute_metrics("ring(degree=4)", size) == pytest.approx(expected, rel=1e-9)
