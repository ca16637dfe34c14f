"""Metrics of a graph, which ignore the directions and weights of edges."""

import math

import numpy as np
from numpy.typing import NDArray

from learnscape.agents._base.jit import jit_kernel
from learnscape.worlds.graphs.network import Network

__all__ = ["GRAPH_METRICS", "compute_graph_metrics"]

GRAPH_METRICS = ("degree", "clustering", "path_length")
#: A metric that would visit more edges than this is averaged over a sample of nodes.
MAX_EDGE_VISITS = 5_000_000
MIN_SAMPLE_SIZE = 64


def compute_graph_metrics(network: Network) -> dict[str, float]:
    """Return the mean `degree`, mean local `clustering`, and mean `path_length` between connected nodes.

    They are exact for up to 1,000 nodes of degree 4. Larger or denser graphs use a sample of at least 64 nodes.

    >>> compute_graph_metrics(Network("ring", 5, None))
    {'degree': 2.0, 'clustering': 0.0, 'path_length': 1.5}
    """
    size = network.size
    (first_nodes, second_nodes) = network.neighbor_pairs
    nodes = np.append(first_nodes, second_nodes)
    degrees = np.bincount(nodes, minlength=size)
    if not len(nodes):
        clustering = 0.0
        path_length = math.nan
    elif len(nodes) == size * (size - 1):
        clustering = float(size > 2)
        path_length = 1.0
    else:
        row_starts = np.append(0, degrees.cumsum())
        neighbors = np.append(second_nodes, first_nodes)[nodes.argsort(kind="stable")]
        clustering = _compute_clustering(
            row_starts, neighbors, _sample_nodes(np.arange(size), int(degrees @ degrees) / size)
        )
        path_length = _compute_path_length(
            row_starts, neighbors, _sample_nodes(np.flatnonzero(degrees), size + len(nodes))
        )
    return dict(zip(GRAPH_METRICS, (len(nodes) / size, clustering, path_length), strict=True))


def _sample_nodes(nodes: NDArray, visits_per_node: float) -> NDArray:
    count = max(MIN_SAMPLE_SIZE, int(MAX_EDGE_VISITS / visits_per_node))
    return nodes if count >= len(nodes) else np.random.default_rng(0).choice(nodes, count, replace=False)


@jit_kernel
def _compute_clustering(row_starts: NDArray, neighbors: NDArray, nodes: NDArray) -> float:
    """Return the mean over `nodes` of the fraction of a node's pairs of neighbors that are adjacent."""
    last_adjacent_node = np.full(len(row_starts), -1)
    total = 0.0
    for node in nodes:
        node_neighbors = neighbors[row_starts[node] : row_starts[node + 1]]
        link_count = 0
        for neighbor in node_neighbors:
            last_adjacent_node[neighbor] = node
        for neighbor in node_neighbors:
            for edge in range(row_starts[neighbor], row_starts[neighbor + 1]):
                link_count += last_adjacent_node[neighbors[edge]] == node
        total += link_count / max(1, len(node_neighbors) * (len(node_neighbors) - 1))
    return total / len(nodes)


@jit_kernel
def _compute_path_length(row_starts: NDArray, neighbors: NDArray, sources: NDArray) -> float:
    """Return the mean distance from `sources` to the nodes that they reach, by breadth-first search."""
    last_source = np.full(len(row_starts), -1)
    queue = np.full(len(row_starts), -1)
    total = pair_count = 0
    for source in sources:
        last_source[source] = queue[0] = source
        level_start = 0
        queue_end = 1
        distance = 0
        while level_start < queue_end:
            level_end = queue_end
            for index in range(level_start, level_end):
                for edge in range(row_starts[queue[index]], row_starts[queue[index] + 1]):
                    neighbor = np.uint64(neighbors[np.uint64(edge)])
                    queue[np.uint64(queue_end)] = (
                        neighbor  # overwritten unless it is new, which avoids an unpredictable branch
                    )
                    queue_end += last_source[neighbor] != source
                    last_source[neighbor] = source
            level_start = level_end
            distance = distance + 1
            total += distance * (queue_end - level_end)
        pair_count += queue_end - 1
    return total / pair_count
