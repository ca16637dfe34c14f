"""Communicating classes and periods, which depend only on which transitions have a positive probability."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

__all__ = ["ClassStructure", "compute_period", "find_communicating_classes"]


class ClassStructure(NamedTuple):
    """The communicating classes of a chain, as arrays of state indices, ordered by their first states.

    Attributes:
        classes: The maximal sets of states that can all reach each other.
        closed_classes: The classes that no transition leaves.
    """

    classes: list[NDArray]
    closed_classes: list[NDArray]


def find_communicating_classes(adjacency: NDArray) -> ClassStructure:
    """Find the classes of a chain in which `adjacency[i, j]` says whether state i can be followed by state j."""
    state_count = len(adjacency)
    if adjacency[0, 1:].all() and adjacency[1:, 0].all():  # all states communicate through state 0
        return ClassStructure([np.arange(state_count)], [np.arange(state_count)])
    from scipy.sparse import csgraph, csr_array

    sources, targets = np.divmod(np.flatnonzero(adjacency), state_count)
    row_starts = np.searchsorted(sources, np.arange(state_count + 1))
    graph = csr_array((np.ones(len(targets)), targets, row_starts), adjacency.shape)
    class_count, class_ids = csgraph.connected_components(graph, connection="strong")
    classes = [np.flatnonzero(class_ids == class_id) for class_id in range(class_count)]
    classes.sort(key=lambda state_indices: state_indices[0])
    open_class_ids = set()
    if class_count > 1:
        leaves_class = class_ids[sources] != class_ids[targets]
        open_class_ids = set(class_ids[sources[leaves_class]].tolist())
    closed_classes = [state_indices for state_indices in classes if class_ids[state_indices[0]] not in open_class_ids]
    return ClassStructure(classes, closed_classes)


def compute_period(adjacency: NDArray) -> int:
    """Return the greatest common divisor of the cycle lengths in `adjacency`, which must be a single class."""
    if adjacency.diagonal().any():
        return 1
    from scipy.sparse import csgraph, csr_array

    depths = csgraph.shortest_path(csr_array(adjacency), unweighted=True, indices=0).astype(int)
    sources, targets = np.nonzero(adjacency)
    return int(np.gcd.reduce(depths[sources] + 1 - depths[targets]))
