"""Reading GraphML, GEXF and GML with networkx, and refusing the content that its readers would skip."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from xml.etree import ElementTree

import networkx as nx

from learnscape.agents._base.errors import InputError
from learnscape.analysis.markov.labels import format_labels
from learnscape.runs.readers.notes import add_reader_note

__all__ = ["parse_gml", "parse_xml_graph"]

#: What networkx's readers raise for an invalid file.
_PARSER_ERRORS = (
    ElementTree.ParseError,
    nx.NetworkXException,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    RuntimeError,
)
#: The GraphML elements that hold structure which a graph of nodes and edges cannot represent.
_UNREAD_GRAPHML_TAGS = {"hyperedge": "a hyperedge", "locator": "a locator, which refers to another file"}
_GML_GRAPH_PATTERN = re.compile(r"^\s*graph\s*\[|(?<=\s)graph\s*\[", re.MULTILINE)


def parse_xml_graph(file_name: str, content: bytes) -> nx.Graph:
    """Parse GraphML or GEXF, whichever the root element of `content` declares."""
    with _convert_parser_errors(file_name, "GraphML or GEXF"):
        root = ElementTree.fromstring(content)
    is_gexf = root.tag.rpartition("}")[2] == "gexf"
    _reject_unread_content(file_name, root)
    if is_gexf:
        return _parse_gexf(file_name, root)
    with _convert_parser_errors(file_name, "GraphML"):
        reader = nx.GraphMLReader()
        graph_element = root.find(f"{{{reader.NS_GRAPHML}}}graph")
        if graph_element is None:
            graph = nx.read_graphml(io.BytesIO(content))  # which supplies a missing namespace
        else:
            graph = reader.make_graph(graph_element, *reader.find_graphml_keys(root))  # without parsing the XML again
    _check_edge_count(file_name, graph, len(root.findall("{*}graph/{*}edge")))
    return graph


def parse_gml(file_name: str, text: str) -> nx.Graph:
    """Parse GML. Nodes go by their ids, since labels may be absent or repeated."""
    if not re.search(r"\bmultigraph\s+1", text):  # igraph and Gephi write parallel edges without declaring them
        text = _GML_GRAPH_PATTERN.sub(r"\g<0> multigraph 1 ", text, count=1)
    with _convert_parser_errors(file_name, "GML"):
        return nx.parse_gml(text, label=None)


@contextmanager
def _convert_parser_errors(file_name: str, format_name: str) -> Iterator[None]:
    try:
        yield
    except _PARSER_ERRORS as error:
        raise InputError(f"{file_name} cannot be read as {format_name}: {str(error).rstrip('.')[:200]}.") from None


def _reject_unread_content(file_name: str, root: ElementTree.Element) -> None:
    graphs = root.findall("{*}graph")
    if len(graphs) > 1:
        names = format_labels(graph.get("id", number) for number, graph in enumerate(graphs, 1))
        raise InputError(f"{file_name} has {len(graphs)} graphs: {names}. Save each in a file of its own.")
    tag_counts: Counter[str] = Counter()
    for tag, count in Counter(element.tag for element in root.iter()).items():
        tag_counts[tag.rpartition("}")[2]] += count
    if tag_counts["graph"] > 1 or tag_counts["nodes"] > 1:
        for path in ("{*}graph/*/{*}graph/..", "{*}graph/{*}nodes/{*}node/{*}nodes/.."):
            if (parent := root.find(path)) is not None:
                raise InputError(
                    f'{file_name} has a nested graph inside "{parent.get("id", "an edge")}". Ungroup its nodes, or '
                    "save it in a file of its own."
                )
    for tag, description in _UNREAD_GRAPHML_TAGS.items():
        if tag_counts[tag]:
            raise InputError(f"{file_name} has {description}. Only nodes, and edges between two of them, are read.")


def _parse_gexf(file_name: str, root: ElementTree.Element) -> nx.Graph:
    graph_element = root.find("{*}graph")
    if graph_element is None:
        raise InputError(f"{file_name} has no graph element.")
    edges = graph_element.findall("{*}edges/{*}edge")
    default_type = graph_element.get("defaultedgetype", "undirected")
    edge_types = [edge.attrib.pop("type", default_type) for edge in edges]
    # networkx refuses a mixture of types, so an undirected edge among directed ones becomes a pair of directed edges.
    is_directed = "directed" in edge_types
    graph_element.set("defaultedgetype", "directed" if is_directed else "undirected")
    edge_count = len(edges)
    for edge, edge_type in zip(edges, edge_types, strict=True):
        edge.attrib.pop("id", None)  # networkx overwrites a parallel edge that has the same id
        if is_directed and edge_type != "directed" and edge.get("source") != edge.get("target"):
            edge.set("type", "mutual")
            edge_count += 1
    with _convert_parser_errors(file_name, "GEXF"):
        graph = nx.read_gexf(io.BytesIO(ElementTree.tostring(root)))
    _check_edge_count(file_name, graph, edge_count)
    if graph.graph["mode"] == "dynamic":
        add_reader_note(f"{file_name} is a dynamic graph. Its times are not used, so all edges exist at once.")
    return graph


def _check_edge_count(file_name: str, graph: nx.Graph, expected_count: int) -> None:
    if graph.number_of_edges() != expected_count:
        raise InputError(
            f"{file_name} has {expected_count:,} edges, of which only {graph.number_of_edges():,} are distinct. Give "
            "each edge between the same two nodes its own id."
        )
