"""Reading a graph from a file, in the format that its extension or its first line selects."""

import re
from pathlib import Path
from typing import Unpack

import networkx as nx

from learnscape.agents._base.errors import InputError
from learnscape.runs.readers.file_format import FileFormat
from learnscape.runs.readers.files import Source, Upload, decode_text, get_file_name, is_file_path, load_file
from learnscape.runs.readers.graphs.adjacency import find_adjacency_matrix, parse_matrix_market
from learnscape.runs.readers.graphs.attributes import apply_attributes
from learnscape.runs.readers.graphs.edge_header import find_edge_header
from learnscape.runs.readers.graphs.edge_lists import parse_edge_list
from learnscape.runs.readers.graphs.edge_table import EdgeTable
from learnscape.runs.readers.graphs.markup import parse_gml, parse_xml_graph
from learnscape.runs.readers.graphs.options import GraphOptions
from learnscape.runs.readers.graphs.pajek import parse_pajek
from learnscape.runs.readers.raw_table import read_raw_table
from learnscape.runs.readers.user_code.arguments import create_topology
from learnscape.runs.readers.user_code.definitions import load_definition
from learnscape.runs.readers.user_code.files import is_code_spec
from learnscape.worlds.graphs.network import Edges, GraphLike
from learnscape.worlds.graphs.topologies import TOPOLOGIES

__all__ = ["load_graph", "read_graph"]

MAX_GRAPH_BYTES = 500_000_000
#: The number of bytes in which the first line of a format is searched.
SIGNATURE_BYTE_COUNT = 4096
UNSUPPORTED_EXTENSIONS = (".gephi", ".dot", ".gv", ".adjlist", ".json")
#: The extension .net is absent, because edge lists have it too.
_FORMATS_BY_EXTENSION = {".graphml": "xml", ".xml": "xml", ".gexf": "xml", ".gml": "gml", ".paj": "pajek"}
_SIGNATURES_BY_FORMAT = {
    "xml": re.compile(rb"<(\?xml|graphml|gexf)\b"),
    "matrix market": re.compile(rb"%+MatrixMarket", re.IGNORECASE),
    "pajek": re.compile(rb"(%[^\n]*\n\s*)*\*(vertices|network)\b", re.IGNORECASE),
    "gml": re.compile(rb"((#|Creator|Version)[^\n]*\n\s*)*graph\s*\["),
}
#: The bytes of byte order marks and of UTF-16's padding, which would hide a signature.
_ENCODING_BYTES = b"\x00\xef\xbb\xbf\xfe\xff"


def load_graph(
    spec: str,
    *,
    directed: bool | None = None,
    weight: str | None = None,
    endpoints: str | None = None,
    node_label: str | None = None,
    **file_format: Unpack[FileFormat],
) -> GraphLike:
    """Return `spec` if it names a topology, what `path.py:name` names, or else the edges in the file `spec`.

    The options are `read_graph`'s.
    """
    options = GraphOptions(directed, weight, endpoints, node_label)
    if is_code_spec(spec):
        _reject_options(options, GraphOptions._fields, f'"{spec}", which is Python code')
        return create_topology(load_definition(spec))
    if not is_file_path(spec, TOPOLOGIES):
        _reject_options(options, GraphOptions._fields, f'"{spec}", which is not a file')
        return spec
    graph = _read_graph_file(spec, options, file_format)
    return graph.to_edges() if isinstance(graph, EdgeTable) else Edges.from_graph(graph)


def read_graph(
    path: Source,
    *,
    directed: bool | None = None,
    weight: str | None = None,
    endpoints: str | None = None,
    node_label: str | None = None,
    **file_format: Unpack[FileFormat],
) -> nx.Graph:
    r"""Read an edge list, an adjacency matrix, or a Matrix Market, Pajek, GML, GEXF or GraphML file.

    Whatever is excluded or assumed causes a warning. docs/graphs.md has an example of each layout.

    Args:
        path: A path, or an `Upload` that holds the file's content.
        directed: Whether the edges of an edge list or a matrix run only from source to target. By default they do if
            the columns are called teacher and learner, if a column of directions says so, or if the matrix is not
            symmetric. The other formats state their own direction.
        weight: The column or the edge attribute that holds the weights, or "" for equal weights. In a file with no
            header, it is the number of the column, from 1.
        endpoints: The two columns of nodes in an edge list, source first: names such as "who,whom", or numbers such
            as "2,3" if there is no header.
        node_label: The attribute that labels the nodes of a Pajek, GML, GEXF or GraphML file, or "" for their ids. By
            default, generated ids such as n0 are replaced by the attribute `name` or `label`.
        **file_format: The encoding, separator and other properties of the file, as for `read_table`.

    Returns:
        A graph whose nodes are text and whose edges have a `weight`. Repeated edges are kept, and a world sums their
        weights.

    Raises:
        InputError: The file is invalid, ambiguous, too large, or in an unsupported format.
        OSError: The file cannot be opened.

    Examples:
        >>> list(read_graph(Upload("class.csv", b"learner,teacher\nBo,Ana\n")).edges(data="weight"))
        [('Ana', 'Bo', 1.0)]
    """
    graph = _read_graph_file(path, GraphOptions(directed, weight, endpoints, node_label), file_format)
    return graph.to_networkx() if isinstance(graph, EdgeTable) else graph


def _read_graph_file(source: Source, options: GraphOptions, file_format: FileFormat) -> nx.Graph | EdgeTable:
    if get_file_name(source).lower().endswith(UNSUPPORTED_EXTENSIONS):
        raise InputError(
            f"{get_file_name(source)} is in an unsupported format. Save it as GraphML, or as an edge list."
        )
    upload = load_file(source, MAX_GRAPH_BYTES)
    format_name = _detect_format(upload)
    if format_name == "table":
        _reject_options(options, ("node_label",), f"{upload.name}, whose nodes have no attributes")
        return _parse_table(upload, options, file_format)
    _reject_options(options, ("endpoints",), f"{upload.name}, which is not an edge list")
    if format_name == "xml":
        return apply_attributes(upload.name, parse_xml_graph(upload.name, upload.content), options)
    text = decode_text(upload.name, upload.content, file_format.get("encoding"))
    if format_name == "matrix market":
        _reject_options(options, ("node_label",), f"{upload.name}, whose nodes have no attributes")
        return parse_matrix_market(upload.name, text, options)
    parse_text = parse_gml if format_name == "gml" else parse_pajek
    return apply_attributes(upload.name, parse_text(upload.name, text), options)


def _detect_format(upload: Upload) -> str:
    first_bytes = upload.content[:SIGNATURE_BYTE_COUNT].translate(None, _ENCODING_BYTES).lstrip()
    for format_name, signature in _SIGNATURES_BY_FORMAT.items():
        if signature.match(first_bytes):
            return format_name
    return _FORMATS_BY_EXTENSION.get(Path(upload.name).suffix.lower(), "table")


def _parse_table(upload: Upload, options: GraphOptions, file_format: FileFormat) -> EdgeTable:
    table = read_raw_table(upload, allow_space_separator=True, **file_format)
    header = find_edge_header(table, options.endpoints)
    if header is None and options.endpoints is None and (edges := find_adjacency_matrix(table, options)):
        return edges
    return parse_edge_list(table, header, options)


def _reject_options(options: GraphOptions, names: tuple[str, ...], description: str) -> None:
    for name in names:
        if getattr(options, name):
            raise InputError(f"{name} does not apply to {description}.", parameter=name, remedy=f"Omit {{{name}}}.")
