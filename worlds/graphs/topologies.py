"""Named topologies. Each is built by a function of the number of nodes and a generator.

The function returns a networkx graph or, which is faster for large worlds, a sparse matrix whose entry (u, v) is
nonzero if u teaches v.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import networkx as nx
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.jit import jit_kernel, jit_no_refcount
from learnscape.agents._base.validation import check_integer, check_number

GraphFactory = TypeVar("GraphFactory", bound=Callable[..., Any])

#: The registered graph factories, by name.
TOPOLOGIES: dict[str, Callable[..., Any]] = {}
MAX_EDGE_COUNT = 50_000_000


def topology(factory: GraphFactory) -> GraphFactory:
    """Register a graph factory under its name, with hyphens for underscores. Use it as a decorator.

    Args:
        factory: A function of (size, rng, …) that returns a networkx graph or a sparse matrix. A spec such as
            "caves(members=4)" sets its further parameters.

    Returns:
        `factory`, unchanged.
    """
    TOPOLOGIES[factory.__name__.replace("_", "-")] = factory
    return factory


def build_chain(size: int, rng: Generator) -> coo_array:
    """Build `size` independent chains: each node learns from its own previous generation."""
    return _build_directed(size, np.arange(size), np.arange(size))


def build_line(size: int, rng: Generator) -> coo_array:
    """Build a path in which each node teaches the next. The first has no teacher, and so is a fixed source."""
    return _build_directed(size, np.arange(size - 1), np.arange(1, size))


def build_ring(size: int, rng: Generator, degree: int = 2) -> coo_array:
    """Build a cycle in which each node is adjacent to its `degree` nearest nodes."""
    return _build_undirected(size, *_list_ring_edges(size, degree))


def build_star(size: int, rng: Generator) -> coo_array:
    """Build a star with the hub 0 and `size` − 1 leaves."""
    return _build_undirected(size, np.zeros(size - 1, int), np.arange(1, size))


def build_complete(size: int, rng: Generator) -> coo_array:
    """Build a complete graph."""
    _check_edge_count(size * (size - 1) / 2)
    return coo_array(~np.eye(size, dtype=bool))


def build_lattice(size: int, rng: Generator) -> coo_array:
    """Build a square grid with four neighbors and no wrapping. Its last row may be short."""
    nodes = np.arange(size)
    width = math.ceil(size**0.5)
    left_nodes = nodes[:-1][nodes[1:] % width > 0]
    upper_nodes = nodes[: size - width]
    return _build_undirected(size, np.append(left_nodes, upper_nodes), np.append(left_nodes + 1, upper_nodes + width))


def build_tree(size: int, rng: Generator, branching: int = 2) -> coo_array:
    """Build a balanced tree with the root 0 and `branching` children for each node."""
    return _build_undirected(
        size, np.arange(size - 1) // check_integer("branching", branching, 1, MAX_EDGE_COUNT), np.arange(1, size)
    )


def build_random(size: int, rng: Generator, degree: float = 4) -> coo_array:
    """Build a random graph of mean `degree`. An isolated node gets one edge, so that it is not a fixed source."""
    return build_communities(size, rng, groups=1, degree=degree, between=0)


def build_small_world(size: int, rng: Generator, degree: int = 4, rewire: float = 0.1) -> coo_array:
    """Build a Watts–Strogatz graph: a ring in which each edge has one end moved with probability `rewire`."""
    nodes, endpoints = _list_ring_edges(size, degree)
    _rewire_edges(
        endpoints.reshape(size, -1), check_number("rewire", rewire, 0, 1), np.full(size, 2 * len(nodes) // size), rng
    )
    return _build_undirected(size, nodes, endpoints)


def build_scale_free(size: int, rng: Generator, degree: int = 4) -> coo_array:
    """Build a Barabási–Albert graph, in which each new node adds `degree` / 2 edges by preferential attachment."""
    edges_per_node = _check_degree(degree, size) // 2
    edges = np.zeros(((size - edges_per_node) * edges_per_node, 2), np.int64)
    edges[:, 0] = np.append(
        np.arange(1, edges_per_node + 1), np.arange(edges_per_node + 1, size).repeat(edges_per_node)
    )  # the initial graph is a star
    _attach_preferentially(edges, edges_per_node, np.zeros(size, np.int64), rng)
    return _build_undirected(size, *edges.T)


def build_communities(
    size: int, rng: Generator, groups: int = 4, degree: float = 4, between: float = 0.05
) -> coo_array:
    """Build `groups` equal random graphs of consecutive nodes, with a fraction `between` of edges across groups."""
    groups = check_integer("groups", groups, 1, max(1, size // 2))
    between = check_number("between", between, 0, 1)
    edge_count = _check_edge_count(size * check_number("degree", degree, 0, size - 1) / 2)
    nodes = np.arange(size)
    node_groups = nodes * groups // size
    group_starts = np.searchsorted(node_groups, node_groups)
    group_ends = np.searchsorted(node_groups, node_groups, side="right")
    between_count = round(edge_count * between) if groups > 1 else 0
    within_edges = _sample_pairs(nodes + 1, group_ends, round(edge_count) - between_count, rng)
    endpoints = np.hstack([within_edges, _sample_pairs(group_ends, np.full(size, size), between_count, rng)])
    isolated = np.flatnonzero(np.bincount(endpoints.ravel(), minlength=size) < (size > 1))
    group_sizes = (group_ends - group_starts)[isolated]
    partners = group_starts[isolated] + (isolated - group_starts[isolated] + rng.integers(1, group_sizes)) % group_sizes
    return _build_undirected(size, *np.hstack([endpoints, [isolated, partners]]))


def build_karate(size: int, rng: Generator) -> nx.Graph:
    """Return Zachary's karate club: 34 nodes regardless of `size`, with edges weighted by frequency of contact."""
    return nx.karate_club_graph()


TOPOLOGIES.update(
    {
        "chain": build_chain,
        "line": build_line,
        "ring": build_ring,
        "star": build_star,
        "complete": build_complete,
        "lattice": build_lattice,
        "tree": build_tree,
        "random": build_random,
        "small-world": build_small_world,
        "scale-free": build_scale_free,
        "communities": build_communities,
        "karate": build_karate,
    }
)


def _list_ring_edges(size: int, degree: int) -> tuple[NDArray, NDArray]:
    """Return the two endpoints of each edge of a ring, sorted by the first."""
    nodes = np.arange(size)
    offsets = np.arange(1, _check_degree(degree, size) // 2 + 1)
    return nodes.repeat(len(offsets)), np.add.outer(nodes, offsets).ravel() % size


@jit_kernel
def _rewire_edges(endpoints: NDArray, rewire: float, degrees: NDArray, rng: Generator) -> None:
    """Node u has an edge to each of `endpoints[u]`. Move some of those to nodes that are not adjacent to u."""
    size, offset_count = endpoints.shape
    new_edge_keys = {-1}  # u · size + v for each new edge, with u < v
    for offset in range(offset_count):
        for node in range(size):
            if rng.random() < rewire and degrees[node] < size - 1:
                other_node = node
                is_adjacent = True
                while is_adjacent:
                    other_node = int(rng.random() * size)
                    forward_distance = (other_node - node) % size
                    backward_distance = (node - other_node) % size
                    edge_key = min(node, other_node) * size + max(node, other_node)
                    is_adjacent = other_node == node or edge_key in new_edge_keys
                    is_adjacent = is_adjacent or (
                        forward_distance <= offset_count and endpoints[node, forward_distance - 1] == other_node
                    )
                    is_adjacent = is_adjacent or (
                        backward_distance <= offset_count and endpoints[other_node, backward_distance - 1] == node
                    )
                new_edge_keys.add(edge_key)
                degrees[endpoints[node, offset]] -= 1
                degrees[other_node] += 1
                endpoints[node, offset] = other_node


@jit_no_refcount
def _attach_preferentially(edges: NDArray, edges_per_node: int, last_attached_node: NDArray, rng: Generator) -> None:
    """Attach each new node to distinct older ones. An endpoint of a random edge is a node sampled by degree."""
    for edge in range(edges_per_node, len(edges)):
        node = edges[edge, 0]
        older_edge_count = edge - edge % edges_per_node
        while True:
            end = int(rng.random() * 2 * older_edge_count)
            other_node = edges[end // 2, end % 2]
            if last_attached_node[other_node] != node:
                break
        edges[edge, 1] = other_node
        last_attached_node[other_node] = node


def _sample_pairs(range_starts: NDArray, range_ends: NDArray, count: int, rng: Generator) -> NDArray:
    """Sample `count` distinct pairs (u, v) with range_starts[u] ≤ v < range_ends[u]."""
    cumulative_counts = np.append(0, np.cumsum(range_ends - range_starts))
    if count > cumulative_counts[-1]:
        raise InputError(
            f"These groups allow at most {cumulative_counts[-1]:,} such edges, not {count:,}. "
            "Lower degree, or change groups or between."
        )
    pair_indices = np.sort(rng.choice(cumulative_counts[-1], count, replace=False))
    u = np.searchsorted(cumulative_counts, pair_indices, side="right") - 1
    return np.stack([u, range_starts[u] + pair_indices - cumulative_counts[u]])


def _check_degree(degree: int, size: int) -> int:
    degree = check_integer("degree", degree, 2)
    if degree % 2 or degree >= size:
        raise InputError(f"degree must be an even number below the size ({size}), not {degree}.")
    _check_edge_count(size * degree / 2)
    return degree


def _check_edge_count(edge_count: float) -> float:
    if edge_count > MAX_EDGE_COUNT:
        raise InputError(
            f"This graph would have {edge_count:,.0f} edges, and the limit is {MAX_EDGE_COUNT:,}. Lower the size."
        )
    return edge_count


def _build_directed(size: int, teachers: ArrayLike, learners: ArrayLike) -> coo_array:
    endpoints = np.array([teachers, learners], np.int32)
    return coo_array(
        (np.ones(endpoints.shape[1], bool), tuple(endpoints)), shape=(size, size)
    )  # boolean, so that a repeated edge adds no weight


def _build_undirected(size: int, first_nodes: NDArray, second_nodes: NDArray) -> coo_array:
    return _build_directed(size, np.append(first_nodes, second_nodes), np.append(second_nodes, first_nodes))
