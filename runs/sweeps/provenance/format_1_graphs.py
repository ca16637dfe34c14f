"""Recovering the graph of a sweep in format 1, which stored the hash of a graph file but no snapshot.

Releases 0.1.0 and 0.2.0 read some files differently from each other and from this release. The rules here are theirs,
and must not follow the present reader. A result is used only if it has a stored hash.
"""

import re
from pathlib import Path
from xml.etree.ElementTree import ParseError

import networkx as nx
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.runs.readers.cell_parsing import is_number, normalize_name
from learnscape.runs.readers.columns import ColumnParser
from learnscape.runs.readers.raw_table import RawTable, read_raw_table
from learnscape.worlds.graphs.network import Edges

__all__ = ["read_format_1_graph"]

_ENDPOINT_NAMES = (
    "source target",
    "from to",
    "teacher learner",
    "teacher student",
    "speaker listener",
    "sender receiver",
    "node1 node2",
    "nodea nodeb",
    "ego alter",
    "parent child",
    "src dst",
)
_MAX_HEADER_INDEX = 50
_COMMENT_PATTERN = re.compile(r"[#%](\s|$)")


def read_format_1_graph(
    path: Path, release: str, *, directed: bool | None, encoding: str | None, separator: str | None
) -> Edges | None:
    """Return the graph that `release` read from `path`, or None if its rules do not apply to the file."""
    try:
        if path.suffix.lower() in (".graphml", ".xml"):
            return _read_graphml(path)
        table = read_raw_table(path, allow_space_separator=True, encoding=encoding, separator=separator)
        return _read_edge_list(table, release, directed=bool(directed))
    except (InputError, ParseError, nx.NetworkXError, ValueError, LookupError):
        return None


def _read_graphml(path: Path) -> Edges:
    graph = nx.read_graphml(path)
    for *_, attributes in graph.edges(data=True):
        values = graph.graph.get("edge_default", {}) | attributes
        attributes["weight"] = {name.lower(): value for name, value in values.items()}.get("weight", 1)
    return Edges.from_graph(graph)


def _read_edge_list(table: RawTable, release: str, *, directed: bool) -> Edges:
    table = table[np.array([not _COMMENT_PATTERN.match(cell) for cell in table.get_column(0)], bool)]
    body, source_index, target_index, weight_index = _find_columns(table, release)
    cells = np.column_stack([body.get_column(source_index), body.get_column(target_index)]).ravel()
    node_indices, nodes = pd.factorize(ColumnParser(body, cells, str).parse_labels(allow_missing=False))
    endpoints = node_indices.reshape(-1, 2)
    weights = _parse_weights(body, weight_index)
    if not directed:
        is_reversible = endpoints[:, 0] != endpoints[:, 1]
        endpoints = np.concatenate([endpoints, endpoints[is_reversible, ::-1]])
        weights = np.append(weights, weights[is_reversible])
    return Edges(nodes.tolist(), endpoints[:, 0], endpoints[:, 1], weights)


def _find_columns(table: RawTable, release: str) -> tuple[RawTable, int, int, int | None]:
    """Return the rows that are edges, and the indices of their source, target and weight columns."""
    for header_index in range(min(len(table), _MAX_HEADER_INDEX + 1)):
        header = [normalize_name(name) for name in table.get_row(header_index)]
        for endpoint_names in map(str.split, _ENDPOINT_NAMES):
            if set(endpoint_names) <= set(header):
                body = table[header_index + 1 :]
                source_index, target_index = map(header.index, endpoint_names)
                weight_index = _find_weight_column(header, body, max(source_index, target_index) + 1, release)
                return body, source_index, target_index, weight_index
    table = table[int((table.row_lengths > 1).argmax()) :]
    return table[1:] if _starts_with_header(table) else table, 0, 1, 2


def _find_weight_column(header: list[str], body: RawTable, first_index: int, release: str) -> int | None:
    if "weight" in header:
        return header.index("weight")
    numeric_indices = [index for index in range(first_index, len(header)) if is_number(body[:1].get_column(index)[0])]
    if release == "0.1.0" and len(numeric_indices) > 1:  # even if one of them is "id"
        return None
    numeric_indices = [index for index in numeric_indices if header[index] != "id"]
    return numeric_indices[0] if len(numeric_indices) == 1 else None


def _starts_with_header(table: RawTable) -> bool:
    first_row = table.get_row(0)
    if len(first_row) > 2 and not is_number(first_row[2]):
        return True
    nodes = {*table[1:].get_column(0), *table[1:].get_column(1)}
    return first_row == ["V1", "V2"] or (all(map(is_number, nodes)) and not any(map(is_number, first_row)))


def _parse_weights(body: RawTable, weight_index: int | None) -> NDArray:
    if weight_index is None:
        return np.ones(len(body))
    cells = body.get_column(weight_index)
    return ColumnParser(body, np.where(cells == "", "1", cells), str).parse_numbers(allow_missing=False)
