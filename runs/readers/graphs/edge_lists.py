"""Reading an edge list: a row for each edge, or for an isolated node."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.analysis.markov.labels import format_labels
from learnscape.runs.readers.cell_parsing import FLOAT_CODE_PATTERN, is_number, normalize_name
from learnscape.runs.readers.columns import ColumnParser
from learnscape.runs.readers.graphs.directions import BACKWARD, BOTH_WAYS, parse_directions
from learnscape.runs.readers.graphs.edge_columns import EdgeColumns, assign_columns
from learnscape.runs.readers.graphs.edge_header import EdgeHeader
from learnscape.runs.readers.graphs.edge_table import EdgeTable
from learnscape.runs.readers.graphs.options import GraphOptions
from learnscape.runs.readers.graphs.weights import select_weight_attribute
from learnscape.runs.readers.notes import add_reader_note
from learnscape.runs.readers.raw_table import RawTable
from learnscape.runs.readers.values.integer_labels import factorize_integer_labels, parse_integer_labels
from learnscape.runs.readers.values.similar_labels import note_similar_labels

__all__ = ["parse_edge_list"]

#: What R, pandas and spreadsheets write as the target of an isolated node.
MISSING_TARGETS = ("NA", "NaN", "<NA>", "#N/A")
#: The node index of a missing endpoint.
_NO_NODE = -1
#: Unicode repeats the printable ASCII characters in full width, from U+FF01.
_FULL_WIDTH_TRANSLATION = dict(zip(range(0xFF01, 0xFF5F), range(ord("!"), ord("~") + 1), strict=True))
#: A name and a value in the attribute dictionary that `networkx.write_edgelist` writes.
_ATTRIBUTE_PATTERN = re.compile(r"""['"]([^'"]+)['"]: *(?:np\.\w+\()?([^,})]*)""")


def parse_edge_list(table: RawTable, header: EdgeHeader | None, options: GraphOptions) -> EdgeTable:
    """Parse `table`, whose row `header` names the endpoints unless it is None. Nodes are in order of occurrence."""
    columns = assign_columns(table, header, options)
    nodes, endpoints = _parse_endpoints(columns)
    is_edge = endpoints[:, 1] != _NO_NODE
    if not is_edge.all():
        _check_isolated_nodes(columns, nodes, endpoints, is_edge)
        columns = columns._replace(body=columns.body[is_edge])
        endpoints = endpoints[is_edge]
    endpoints, is_directed = _orient_edges(columns, endpoints, options.directed)
    edges = EdgeTable(nodes, endpoints, _parse_weights(columns, options.weight), is_directed)
    _reject_negative_weights(columns.body, edges)
    note_similar_labels(table.name, nodes, "nodes")
    _note_repeated_edges(table.name, edges)
    return edges


def _parse_endpoints(columns: EdgeColumns) -> tuple[list[str], NDArray]:
    """Return the distinct nodes, and each row's pair of indices in them."""
    body = columns.body
    source_index, target_index = columns.endpoint_indices
    integer_columns = [parse_integer_labels(body, index) for index in columns.endpoint_indices]
    if integer_columns[0] is not None and integer_columns[1] is not None:
        codes, nodes = factorize_integer_labels(np.column_stack([integer_columns[0], integer_columns[1]]).ravel())
        return nodes, codes.reshape(-1, 2)
    source_codes, sources = pd.factorize(body.get_column(source_index))
    target_codes, targets = pd.factorize(body.get_column(target_index))
    if (sources == "").any():
        location = body.format_location(int((sources == "")[source_codes].argmax()))
        raise InputError(f'{location}, column "{columns.names[source_index]}" is empty. Fill it in, or remove the row.')
    labels = _unify_labels(body.name, sources, targets)
    label_codes, distinct_labels = pd.factorize(labels)  # None has the code -1
    row_codes = np.column_stack([label_codes[source_codes], label_codes[len(sources) + target_codes]])
    order = pd.unique(row_codes.ravel())
    order = order[order != _NO_NODE]
    node_indices = np.full(len(order) + 1, _NO_NODE)  # the last entry maps a missing endpoint to itself
    node_indices[order] = np.arange(len(order))
    return list(map(str, distinct_labels[order].tolist())), node_indices[row_codes]


def _unify_labels(file_name: str, sources: NDArray, targets: NDArray) -> NDArray:
    """Concatenate the distinct labels of both columns, with None for a missing target, and 3 for pandas' 3.0."""
    is_missing = targets == ""
    markers = [marker for marker in MISSING_TARGETS if marker in targets and marker not in sources]
    if markers and not any(re.fullmatch("[A-Z]{2}", label) for label in sources):  # among EU and US, NA is a node
        add_reader_note(f"{file_name}: the target {format_labels(markers)} was read as a missing value.")
        is_missing |= np.isin(targets, markers)
    labels = np.concatenate([sources, targets])
    text = "\0".join(labels) + "\0"
    if ".0\0" in text or not text.isascii():
        # pandas writes a column of integers as floats if it has a missing value, as that of an isolated node is.
        has_float_targets = is_missing.any() and all(map(FLOAT_CODE_PATTERN.fullmatch, targets[~is_missing]))
        labels = _unify_spellings(labels, strips_floats=bool(has_float_targets))
    labels[len(sources) :][is_missing] = None
    return labels


def _unify_spellings(labels: NDArray, *, strips_floats: bool) -> NDArray:
    """Replace 3.0 by 3, and full-width letters by ASCII, where `labels` has both, or 3.0 always if `strips_floats`."""
    known_labels = set(labels)

    def unify_spelling(label: str) -> str:
        is_float = bool(FLOAT_CODE_PATTERN.fullmatch(label))
        spelling = label.removesuffix(".0") if is_float else label.translate(_FULL_WIDTH_TRANSLATION)
        return spelling if spelling in known_labels or (is_float and strips_floats) else label

    return np.array(list(map(unify_spelling, labels)), object)


def _check_isolated_nodes(columns: EdgeColumns, nodes: list[str], endpoints: NDArray, is_edge: NDArray) -> None:
    """Note the rows that have no target, and refuse one that has a weight, or a file that has no other rows."""
    rows = columns.body[~is_edge]
    has_weight = np.full(len(rows), not is_edge.any())
    if columns.weight_index is not None:
        has_weight |= [is_number(cell) and bool(cell.strip("0.,")) for cell in rows.get_column(columns.weight_index)]
    if has_weight.any():
        name = columns.names[columns.endpoint_indices[1]]
        location = rows.format_location(int(has_weight.argmax()))
        raise InputError(f'{location}, column "{name}" is empty. Fill it in, or remove the row.')
    labels = format_labels(nodes[index] for index in endpoints[~is_edge, 0].tolist())
    add_reader_note(f"{rows.format_location(0)}: a row with no target adds a node and no edge: {labels}.")


def _orient_edges(columns: EdgeColumns, endpoints: NDArray, directed: bool | None) -> tuple[NDArray, NDArray]:
    """Return the endpoints with each teacher first, and whether each edge is directed."""
    body = columns.body
    if columns.direction_index is None:
        if directed is None and normalize_name(columns.names[columns.endpoint_indices[0]]).startswith("teacher"):
            add_reader_note(
                f"{body.name}: edges run from teacher to learner.",
                remedy="For both ways, set {undirected}.",
                should_warn=False,
            )
            directed = True
        return endpoints, np.full(len(body), bool(directed))
    name = columns.names[columns.direction_index]
    directions = parse_directions(body, columns.direction_index, name, directed=directed)
    endpoints = np.where(directions[:, None] == BACKWARD, endpoints[:, ::-1], endpoints)
    is_directed = directions != BOTH_WAYS
    if directed is not None and (is_directed != directed).any():
        add_reader_note(
            f'{body.name}: the column "{name}" is not used.',
            remedy=f"{{{'directed' if directed else 'undirected'}}} is set.",
            should_warn=False,
        )
        is_directed[:] = directed
    return endpoints, is_directed


def _parse_weights(columns: EdgeColumns, weight: str | None) -> NDArray:
    body = columns.body
    if columns.has_attributes:
        name, cells = _extract_weight_attribute(body, weight)
        if name is None:
            return np.ones(len(body))
        parser = ColumnParser(body, cells, lambda row_index: f'{body.format_location(row_index)}, attribute "{name}"')
    elif columns.weight_index is None:
        return np.ones(len(body))
    else:
        parser = ColumnParser.from_column(body, columns.weight_index, columns.names[columns.weight_index])
    # networkx omits the weight of an edge that has none, and Gephi exports a column that has no values.
    may_omit_weights = columns.has_attributes or (body.separator == " " and body.row_lengths.min() == 2)
    if may_omit_weights or not parser.has_numbers():
        is_empty = parser.cells == ""
        if is_empty.all() or (may_omit_weights and is_empty.any()):
            location = parser.format_location(int(is_empty.argmax()))
            add_reader_note(f"{location}: an edge with no weight has weight 1 ({is_empty.sum():,} in all).")
            parser = ColumnParser(body, np.where(is_empty, "1", parser.cells), parser.format_location)
    return parser.parse_numbers(allow_missing=False)


def _reject_negative_weights(body: RawTable, edges: EdgeTable) -> None:
    is_negative = edges.weights < 0
    if is_negative.any():
        row_index = int(is_negative.argmax())
        source, target = (edges.nodes[index] for index in edges.endpoints[row_index])
        raise InputError(
            f"{body.format_location(row_index)}: the weight of the edge from {source!r} to {target!r} must be at least "
            f"0, not {edges.weights[row_index]:g}.",
            remedy='Correct it, or set {weight} to another column or to "".',
        )


def _extract_weight_attribute(body: RawTable, weight: str | None) -> tuple[str | None, NDArray]:
    """Return the name of the weight in networkx's dictionaries, and its value in each row."""
    texts = body.get_column(2)
    for column_index in range(3, int(body.row_lengths.max())):  # the separator splits a dictionary too
        texts = texts + body.separator + body.get_column(column_index)
    codes, distinct_texts = pd.factorize(texts)
    dictionaries = [dict(_ATTRIBUTE_PATTERN.findall(text)) for text in distinct_texts]
    examples = {name: value for attributes in dictionaries for name, value in attributes.items()}
    numeric_names = [name for name, value in examples.items() if is_number(value)]
    names = [name for name in examples if weight or name in numeric_names or name == "weight"]
    name = select_weight_attribute(body.name, names, numeric_names, weight)
    return name, np.array([attributes.get(name, "") for attributes in dictionaries], object)[codes]


def _note_repeated_edges(file_name: str, edges: EdgeTable) -> None:
    sources, targets = edges.endpoints.T
    keeps_order = edges.is_directed | (sources < targets)
    node_count = len(edges.nodes)
    pair_codes = np.sort(np.where(keeps_order, sources * node_count + targets, targets * node_count + sources))
    if repeat_count := int((pair_codes[1:] == pair_codes[:-1]).sum()):
        add_reader_note(
            f"{file_name}: a row that repeats a pair of nodes adds to its weight ({repeat_count:,} in all).",
            should_warn=False,
        )
