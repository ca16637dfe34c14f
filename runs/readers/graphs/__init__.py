"""The readers of graphs: edge lists, adjacency matrices, and the formats of network software."""

from learnscape.runs.readers.graphs.files import load_graph, read_graph

__all__ = ["load_graph", "read_graph"]
