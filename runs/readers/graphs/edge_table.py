"""The content of a graph file, as arrays."""

from typing import NamedTuple

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from learnscape.worlds.graphs.network import Edges

__all__ = ["EdgeTable"]


class EdgeTable(NamedTuple):
    """Nodes, and edges of which each is directed or not.

    Attributes:
        nodes: The node labels, including those of isolated nodes.
        endpoints: A row for each edge, with the indices in `nodes` of its source and its target.
        weights: The weight of each edge.
        is_directed: Whether each edge runs only from its source to its target.
    """

    nodes: list[str]
    endpoints: NDArray
    weights: NDArray
    is_directed: NDArray

    def to_edges(self) -> Edges:
        """Return directed edges, with the reverse of each undirected edge that is not a self-loop."""
        sources, targets = self.endpoints.T
        is_reversible = ~self.is_directed & (sources != targets)
        return Edges(
            self.nodes,
            np.append(sources, targets[is_reversible]),
            np.append(targets, sources[is_reversible]),
            np.append(self.weights, self.weights[is_reversible]),
        )

    def to_networkx(self) -> nx.MultiGraph:
        """Return a multigraph, which is directed if any edge is."""
        if self.is_directed.any():
            graph = nx.MultiDiGraph()
            sources, targets, weights = map(np.asarray, self.to_edges()[1:])
        else:
            graph = nx.MultiGraph()
            sources, targets = self.endpoints.T
            weights = self.weights
        labels = np.array(self.nodes, object)
        graph.add_nodes_from(self.nodes)
        graph.add_weighted_edges_from(zip(labels.take(sources), labels.take(targets), weights.tolist(), strict=True))
        return graph
