import warnings
from typing import NamedTuple

import pytest

from learnscape.runs import Upload, read_graph
from learnscape.runs.readers.notes import collect_reader_notes


class ParsedGraph(NamedTuple):
    nodes: list
    #: Sorted triples. The nodes of an undirected edge are sorted too.
    edges: list
    is_directed: bool
    notes: str


@pytest.fixture(scope="session")
def parse_graph():
    def parse_text(text, name="graph.txt", **options):
        with collect_reader_notes() as notes, warnings.catch_warnings(action="ignore"):
            graph = read_graph(Upload(name, text.encode() if isinstance(text, str) else text), **options)
        order = tuple if graph.is_directed() else sorted
        edges = sorted((*order(nodes), weight) for *nodes, weight in graph.edges(data="weight"))
        return ParsedGraph(list(graph), edges, graph.is_directed(), "\n".join(notes))

    return parse_text
