"""The graph that hooks receive. The same methods run in Python and in compiled code."""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import sparse

from learnscape.agents._base.errors import InputError

__all__ = ["COMPILED_METHODS", "GameGraph", "StorageExhaustedError", "grow_storage", "request_storage"]

#: The methods of `GameGraph` that compiled hooks can call.
COMPILED_METHODS = (
    "get_degree",
    "get_neighbors",
    "sample_neighbor",
    "has_edge",
    "get_weight",
    "add_edge",
    "remove_edge",
)

# The columns of `GameGraph._rows`.
START = 0
DEGREE = 1
CAPACITY = 2
#: The number of unused slots that a row gets when it is laid out, beyond a proportion of its degree.
SPARE_SLOT_COUNT = 2


class StorageExhaustedError(Exception):
    """Compiled code needs more storage for edges, which only Python can allocate. `args[0]` is `needs_weights`."""


class GameGraph:
    """Weighted adjacency lists that can change during a run. Nodes are indices into `agents`.

    An edge u → v means that u can speak to v. The neighbors of a node are the partners that it can sample: its hearers
    if speakers initiate, and its speakers if hearers do. In an undirected graph these are the same.

    Args:
        partners: A matrix whose row u has the weights of the neighbors of u.
        is_directed: Whether adding or removing u → v leaves v → u as it is.
        speaker_initiates: Whether the scheduled agent is the speaker.

    Attributes:
        size: The number of nodes.
        is_weighted: Whether weights are stored, which they are once any differs from 1.
        is_mutable: Whether the storage has been prepared for changes, which happens at the first change.
    """

    def __init__(self, partners: sparse.csr_array, *, is_directed: bool, speaker_initiates: bool) -> None:
        self.size: int = partners.shape[0]
        self.is_directed = is_directed
        self.speaker_initiates = speaker_initiates
        self.is_mutable = False
        degrees = np.diff(partners.indptr)
        self._rows = np.column_stack([partners.indptr[:-1], degrees, degrees]).astype(np.int32)
        #: The neighbors of all nodes. A row that outgrows its capacity moves to the unused slots at the end.
        self._slots = np.array(partners.indices, np.int32)
        self._used_slot_count = np.array([len(self._slots)])
        self.is_weighted = bool((partners.data != 1).any())
        self._weights = np.array(partners.data if self.is_weighted else (), float)
        self._cumulative_weights = _accumulate_rows(self._weights, partners.indptr)

    def get_degree(self, index: int) -> int:
        """Return the number of neighbors of the node `index`."""
        if not 0 <= index < self.size:
            raise IndexError("node index is out of bounds")
        return int(self._rows[index, DEGREE])

    def get_neighbors(self, index: int) -> NDArray[np.int32]:
        """Return the neighbors of the node `index`, as an array that later changes to the graph do not affect."""
        degree = self.get_degree(index)
        start = self._rows[index, START]
        neighbors = self._read_only_slots[start : start + degree]
        return neighbors.copy() if self.is_mutable else neighbors

    def sample_neighbor(self, index: int, rng: Generator) -> int:
        """Sample a neighbor of the node `index` in proportion to the weights of its edges, with one draw from `rng`."""
        if self.get_degree(index) == 0:
            raise InputError("sample_neighbor: the node has no neighbors. Test graph.get_degree(index) first.")
        return self._select_neighbor(index, rng.random())

    def has_edge(self, source: int, target: int) -> bool:
        """Return whether the node `source` can speak to the node `target`."""
        return self._find_edge(source, target) >= 0

    def get_weight(self, source: int, target: int) -> float:
        """Return the weight of the edge from `source` to `target`, or 0 if there is none."""
        slot = self._find_edge(source, target)
        if slot < 0:
            return 0.0
        return float(self._weights[slot]) if self.is_weighted else 1.0

    def add_edge(self, source: int, target: int, weight: float = 1.0) -> None:
        """Add an edge from `source` to `target` with a positive `weight`. It is an error if the edge exists."""
        if self._find_edge(source, target) >= 0:
            raise InputError("add_edge: the edge exists. Test graph.has_edge(source, target) first.")
        if not 0 < weight < np.inf:
            raise InputError("add_edge: weight must be a finite number above 0.")
        if not self.is_mutable or (weight != 1 and not self.is_weighted):
            grow_storage(self, weight != 1)
        node, partner = self._orient_edge(source, target)
        self._append_partner(node, partner, weight)
        if not self.is_directed and node != partner:
            self._append_partner(partner, node, weight)

    def remove_edge(self, source: int, target: int) -> None:
        """Remove the edge from `source` to `target`. It is an error if there is none."""
        if self._find_edge(source, target) < 0:
            raise InputError("remove_edge: there is no such edge. Test graph.has_edge(source, target) first.")
        if not self.is_mutable:
            grow_storage(self, False)
        node, partner = self._orient_edge(source, target)
        self._remove_partner(node, partner)
        if not self.is_directed and node != partner:
            self._remove_partner(partner, node)

    def get_edges(self) -> tuple[NDArray, NDArray]:
        """Return the sources and the targets of all edges, with an undirected edge in both directions. Python only."""
        nodes = np.arange(self.size).repeat(self._rows[:, DEGREE])
        partners = self._slots[self._list_occupied_slots()]
        return (nodes, partners) if self.speaker_initiates else (partners, nodes)

    def to_matrix(self) -> sparse.coo_array:
        """Return the matrix of weights from speaker (row) to hearer (column). Python only."""
        sources, targets = self.get_edges()
        weights = self._weights[self._list_occupied_slots()] if self.is_weighted else np.ones(len(sources))
        return sparse.coo_array((weights, (sources, targets)), shape=(self.size, self.size))

    @property
    def _read_only_slots(self) -> NDArray[np.int32]:
        slots = self._slots.view()
        slots.flags.writeable = False
        return slots

    def select_partners(self, indices: NDArray, uniforms: NDArray, partners: NDArray) -> None:
        """Fill `partners` with the neighbor of each of `indices` that `uniforms` selects, or −1. For the engine."""
        for update in range(len(indices)):
            index: Any = np.uint32(indices[update])  # an unsigned index needs no test for a negative value
            partners[update] = self._select_neighbor(index, uniforms[update]) if self._rows[index, DEGREE] else -1

    def _select_neighbor(self, index: int, uniform: float) -> int:
        low = int(self._rows[index, START])
        degree = int(self._rows[index, DEGREE])
        if not self.is_weighted:
            return int(self._slots[np.uint64(low + int(uniform * degree))])
        high = low + degree - 1
        threshold = uniform * self._cumulative_weights[high]
        while low < high:
            middle = (low + high) // 2
            if self._cumulative_weights[middle] > threshold:
                high = middle
            else:
                low = middle + 1
        return int(self._slots[low])

    def _orient_edge(self, source: int, target: int) -> tuple[int, int]:
        """Return the node whose row stores the edge, and its partner."""
        if self.speaker_initiates:
            return source, target
        return target, source

    def _find_edge(self, source: int, target: int) -> int:
        if not (0 <= source < self.size and 0 <= target < self.size):
            raise IndexError("node index is out of bounds")
        node, partner = self._orient_edge(source, target)
        return self._find_slot(node, partner)

    def _find_slot(self, node: int, partner: int) -> int:
        start = self._rows[node, START]
        for slot in range(start, start + self._rows[node, DEGREE]):
            if self._slots[slot] == partner:
                return slot
        return -1

    def _append_partner(self, node: int, partner: int, weight: float) -> None:
        degree = self._rows[node, DEGREE]
        if degree == self._rows[node, CAPACITY]:
            self._expand_row(node)
        slot = self._rows[node, START] + degree
        self._slots[slot] = partner
        self._rows[node, DEGREE] += 1
        if self.is_weighted:
            self._weights[slot] = weight
            self._cumulative_weights[slot] = weight + (self._cumulative_weights[slot - 1] if degree else 0.0)

    def _remove_partner(self, node: int, partner: int) -> None:
        slot = self._find_slot(node, partner)
        start = self._rows[node, START]
        last_slot = start + self._rows[node, DEGREE] - 1
        self._slots[slot] = self._slots[last_slot]
        self._rows[node, DEGREE] -= 1
        if self.is_weighted:
            self._weights[slot] = self._weights[last_slot]
            total = 0.0
            for row_slot in range(start, last_slot):
                total += self._weights[row_slot]
                self._cumulative_weights[row_slot] = total

    def _expand_row(self, node: int) -> None:
        """Give the full row of `node` room for another neighbor."""
        degree = self._rows[node, DEGREE]
        capacity = 2 * degree + SPARE_SLOT_COUNT
        old_start = self._rows[node, START]
        new_start = self._used_slot_count[0]
        if new_start + capacity > len(self._slots):
            grow_storage(self, False)  # which leaves room in every row
            return
        for offset in range(degree):
            self._slots[new_start + offset] = self._slots[old_start + offset]
            if self.is_weighted:
                self._weights[new_start + offset] = self._weights[old_start + offset]
                self._cumulative_weights[new_start + offset] = self._cumulative_weights[old_start + offset]
        self._rows[node, START] = new_start
        self._rows[node, CAPACITY] = capacity
        self._used_slot_count[0] += capacity

    def _list_occupied_slots(self) -> NDArray:
        degrees = self._rows[:, DEGREE]
        offsets = self._rows[:, START] - (degrees.cumsum() - degrees)
        return offsets.repeat(degrees) + np.arange(degrees.sum())


def grow_storage(graph: GameGraph, needs_weights: bool, reserve_factor: int = 1) -> None:
    """Lay out the rows of `graph` again with room to grow. The order of neighbors, and so every draw, is unchanged.

    Args:
        graph: The graph to change.
        needs_weights: Whether to start storing weights, if all have been 1.
        reserve_factor: The number of unused slots at the end, as a multiple of the slots in rows.
    """
    old_slots = graph._list_occupied_slots()
    degrees = graph._rows[:, DEGREE].astype(np.int64)
    capacities = degrees + degrees // 2 + SPARE_SLOT_COUNT
    slot_count = int(capacities.sum()) * (1 + reserve_factor)
    if slot_count > np.iinfo(np.int32).max:
        raise InputError(f"The graph has grown too large: its edges need {slot_count:,} slots.")
    graph._rows = np.column_stack([capacities.cumsum() - capacities, degrees, capacities]).astype(np.int32)
    graph._used_slot_count = np.array([capacities.sum()])
    new_slots = graph._list_occupied_slots()

    def move_values(values: NDArray) -> NDArray:
        array = np.zeros(slot_count, values.dtype)
        array[new_slots] = values
        return array

    graph._slots = move_values(graph._slots[old_slots])
    if graph.is_weighted:
        graph._weights = move_values(graph._weights[old_slots])
        graph._cumulative_weights = move_values(graph._cumulative_weights[old_slots])
    elif needs_weights:
        graph._weights = move_values(np.ones(len(new_slots)))
        graph._cumulative_weights = move_values(new_slots - graph._rows[:, START].repeat(degrees) + 1.0)
        graph.is_weighted = True
    graph.is_mutable = True


def request_storage(graph: GameGraph, needs_weights: bool) -> None:
    """Stand in for `grow_storage` in compiled code. The engine grows the storage, and repeats the block."""
    if needs_weights:
        raise StorageExhaustedError(True)
    raise StorageExhaustedError(False)


def _accumulate_rows(weights: NDArray, row_starts: NDArray) -> NDArray:
    """Return the cumulative sums within each row. One sum over all rows would lose small weights to rounding."""
    cumulative_weights = np.empty_like(weights)
    if len(weights):
        degrees = np.diff(row_starts)
        for degree in np.unique(degrees):
            slots = row_starts[:-1][degrees == degree, None] + np.arange(degree)
            cumulative_weights[slots] = weights[slots].cumsum(axis=1)
    return cumulative_weights
