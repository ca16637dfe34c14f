"""A graph stored as arrays, from which the teachers of each update are sampled."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeAlias

import networkx as nx
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.jit import as_unsigned, jit_no_refcount
from learnscape.agents._base.probabilities import build_alias_tables
from learnscape.agents._base.uniforms import sample_uniforms
from learnscape.agents._base.validation import build_from_spec, check_integer, check_number, format_list
from learnscape.worlds.graphs.topologies import TOPOLOGIES

__all__ = ["Edges", "GraphLike", "Network"]

MAX_NODE_COUNT = 50_000_000


class Edges(NamedTuple):
    """Edge i runs from `nodes[teachers[i]]` to `nodes[learners[i]]`. The weights of repeated edges are summed."""

    nodes: Sequence[Hashable]
    teachers: ArrayLike
    learners: ArrayLike
    weights: Any

    @classmethod
    def from_graph(cls, graph: nx.Graph) -> Self:
        """Return the edges of `graph`. This is several times faster than networkx's conversion to a matrix."""
        node_indices = {node: node_index for node_index, node in enumerate(graph)}
        if graph.is_multigraph():
            adjacency = {
                u: [(v, edge) for v in neighbors for edge in neighbors[v].values()]
                for u, neighbors in graph.adjacency()
            }
        else:
            adjacency = {u: neighbors.items() for u, neighbors in graph.adjacency()}
        return cls(
            list(node_indices),
            np.repeat([node_indices[u] for u in adjacency], [len(neighbors) for neighbors in adjacency.values()]),
            [node_indices[v] for neighbors in adjacency.values() for v, _ in neighbors],
            [edge.get("weight", 1) for neighbors in adjacency.values() for _, edge in neighbors],
        )

    def to_matrix(self) -> sparse.coo_array:
        """Return the weighted adjacency matrix, or raise an InputError that names an invalid weight."""
        endpoints = np.array([self.teachers, self.learners], np.int32)
        try:
            weights = np.asarray(self.weights, float).reshape(endpoints.shape[1])
        except (TypeError, ValueError, OverflowError):
            weights = np.full(endpoints.shape[1], np.nan)
        is_invalid = ~(weights >= 0) | np.isinf(weights)
        for edge in np.flatnonzero(is_invalid):  # finds the first invalid weight, even if the conversion failed
            _check_weight(self.nodes[endpoints[0, edge]], self.nodes[endpoints[1, edge]], self.weights[edge])
        return sparse.coo_array((weights, tuple(endpoints)), (len(self.nodes),) * 2)


GraphLike: TypeAlias = str | nx.Graph | Edges | sparse.sparray | NDArray | Callable[[int, Generator], Any]


class Network:
    """The teachers of each node.

    Args:
        graph: A networkx graph, `Edges`, a matrix of weights from teacher (row) to learner, or a topology: its spec,
            or a function of (size, rng) that returns one of the others.
        size: The number of nodes of a topology.
        rng: The generator for a random topology.
    """

    def __init__(self, graph: GraphLike, size: int, rng: Generator) -> None:
        if isinstance(graph, str):
            graph = build_from_spec("graph", graph, TOPOLOGIES, check_integer("size", size, 1, MAX_NODE_COUNT), rng)
        elif callable(graph):
            graph = graph(check_integer("size", size, 1, MAX_NODE_COUNT), rng)
        if isinstance(graph, nx.Graph):
            graph = Edges.from_graph(graph)
        if not (isinstance(graph, Edges | np.ndarray) or sparse.issparse(graph)):
            raise InputError(f"graph must be a networkx graph, a sparse matrix or a name, not {graph!r:.60}.")
        matrix = graph.to_matrix() if isinstance(graph, Edges) else graph
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
            raise InputError(f"The graph's matrix must be square, not {' × '.join(map(str, matrix.shape))}.")
        if not matrix.shape[0]:
            raise InputError("The graph is empty. It needs at least one node.")
        self.size: int = matrix.shape[0]
        self.nodes: Sequence[Hashable] = graph.nodes if isinstance(graph, Edges) else range(self.size)
        #: Row v contains the teachers of node v, and their weights.
        self.teachers = sparse.csr_array(matrix.T, copy=True)
        self.teachers.sum_duplicates()
        self.teachers.eliminate_zeros()
        weights = self.teachers.data
        self._row_starts, self._teacher_indices = (
            np.asarray(a, np.int32) for a in (self.teachers.indptr, self.teachers.indices)
        )
        is_invalid = ~(weights > 0) | np.isinf(weights)
        if is_invalid.any():
            edge = is_invalid.argmax()
            learner = np.searchsorted(self._row_starts, edge, side="right") - 1
            _check_weight(self.nodes[self._teacher_indices[edge]], self.nodes[learner], weights[edge])
        #: The number of teachers of each node. A node with none is a fixed source.
        self.degrees = np.diff(self._row_starts)
        self.source_count = int(np.count_nonzero(self.degrees == 0))
        self.max_teacher_count = int(self.degrees.max())
        has_equal_weights = not len(weights) or weights.min() == weights.max()
        self._alias_tables = (
            (np.empty(0), np.empty(0, np.int32)) if has_equal_weights else build_alias_tables(weights, self._row_starts)
        )

    def get_node_index(self, node: Hashable) -> int:
        """Return the index of `node` in the graph's order."""
        if node not in self._node_indices:
            raise InputError(f"The graph has no node {node!r}. Its nodes are: {format_list(map(repr, self.nodes))}.")
        return self._node_indices[node]

    @cached_property
    def _node_indices(self) -> Mapping[Hashable, int]:
        return {node: node_index for node_index, node in enumerate(self.nodes)}

    @cached_property
    def neighbor_pairs(self) -> NDArray[np.int32]:
        """Each pair of neighbors once, regardless of direction, as two rows of node indices."""
        adjacency = self.teachers.astype(bool)
        adjacency = adjacency + adjacency.T
        row_indices = np.arange(self.size, dtype=np.int32).repeat(np.diff(adjacency.indptr))
        is_upper_triangle = row_indices < adjacency.indices
        return np.array([row_indices[is_upper_triangle], adjacency.indices[is_upper_triangle]], np.int32)

    @cached_property
    def component_count(self) -> int:
        """The number of weakly connected components."""
        return int(sparse.csgraph.connected_components(self.teachers, connection="weak", return_labels=False))

    def to_networkx(self) -> nx.Graph:
        """Return a networkx graph, which is undirected if the weights are symmetric."""
        graph_class = nx.DiGraph if (self.teachers != self.teachers.T).nnz else nx.Graph
        graph = nx.from_scipy_sparse_array(self.teachers.T.astype(float), create_using=graph_class)
        return nx.relabel_nodes(graph, dict(enumerate(self.nodes)))

    def sample_teachers(self, node_index: int, teacher_count: int, rng: Generator) -> list[int]:
        """Sample the indices of `teacher_count` teachers of one node, in proportion to their weights."""
        edges = slice(self._row_starts[node_index], self._row_starts[node_index + 1])
        cumulative_weights = self.teachers.data[edges].cumsum()
        offsets = cumulative_weights.searchsorted(rng.random(teacher_count) * cumulative_weights[-1], side="right")
        return self._teacher_indices[edges][offsets].tolist()

    def sample_teacher_rows(
        self, order: NDArray, is_synchronous: bool, teacher_count: int, rng: Generator
    ) -> tuple[NDArray, NDArray, NDArray]:
        """Sample `teacher_count` teachers for each update in `order`.

        Returns:
            The `teacher_rows` of an `UpdateBatch`; the node index of each of its rows; and, for each step, the row of
            each node's learner at the end of that step.
        """
        uniforms = sample_uniforms(rng, order.size * teacher_count if self.max_teacher_count > 1 else 0)
        teacher_rows = np.empty((self.size + order.size, teacher_count), np.int32)
        node_indices = np.empty(len(teacher_rows), np.int32)
        population_rows = np.empty((len(order) + 1, self.size), np.int32)
        row_count = _sample_teacher_rows(
            self._row_starts,
            self._teacher_indices,
            *self._alias_tables,
            order,
            is_synchronous,
            uniforms,
            teacher_rows,
            node_indices,
            population_rows,
        )
        return teacher_rows[:row_count], node_indices[:row_count], population_rows[1:]


def _check_weight(teacher: Hashable, learner: Hashable, weight: Any) -> float:
    return check_number(f"The weight of the edge from {teacher!r} to {learner!r}", weight, 0)


@jit_no_refcount
def _sample_teacher_rows(
    row_starts: NDArray,
    teachers: NDArray,
    thresholds: NDArray,
    aliases: NDArray,
    order: NDArray,
    is_synchronous: bool,
    uniforms: NDArray,
    teacher_rows: NDArray,
    node_indices: NDArray,
    population_rows: NDArray,
) -> int:
    size = as_unsigned(order.shape[1])
    teacher_count = as_unsigned(teacher_rows.shape[1])
    one = as_unsigned(1)
    for node_index in range(size):
        node_indices[node_index] = population_rows[0, node_index] = node_index
    row = size
    for step in range(as_unsigned(len(order))):
        visible_step = step if is_synchronous else step + one
        for node_index in range(size):
            population_rows[step + one, node_index] = population_rows[step, node_index]
        for update in range(size):
            node_index = as_unsigned(order[step, update])
            start = row_starts[node_index]
            degree = row_starts[node_index + one] - row_starts[node_index]
            if degree:
                for i in range(teacher_count):
                    position = uniforms[(step * size + update) * teacher_count + i] * degree if len(uniforms) else 0.0
                    offset = int(position)
                    if len(thresholds) and position - offset >= thresholds[as_unsigned(start + offset)]:
                        offset = aliases[as_unsigned(start + offset)]
                    teacher_rows[row, i] = population_rows[
                        visible_step, as_unsigned(teachers[as_unsigned(start + offset)])
                    ]
                node_indices[row] = node_index
                population_rows[step + one, node_index] = row
                row += one
    return row
