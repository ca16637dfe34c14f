"""Finding the header of an edge list, without taking an edge for one."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from learnscape.agents._base.errors import InputError
from learnscape.runs.readers.cell_parsing import is_number, normalize_name
from learnscape.runs.readers.graphs.weights import is_weight_name
from learnscape.runs.readers.header import MAX_PREAMBLE_ROWS, find_header, is_unnamed
from learnscape.runs.readers.notes import add_reader_note
from learnscape.runs.readers.raw_table import RawTable
from learnscape.runs.readers.values.integer_labels import get_label_column

__all__ = ["SAMPLE_ROW_COUNT", "EdgeHeader", "find_edge_header", "parse_column_numbers", "starts_with_header"]

#: The normalized names of an edge's two endpoints, source first, that are unlikely as a pair of nodes.
GENERIC_ENDPOINT_NAMES = (("source", "target"), ("from", "to"), ("src", "dst"))
#: Further names of endpoints, which may be nodes too.
ROLE_ENDPOINT_NAMES = (
    ("teacher", "learner"),
    ("teacher", "student"),
    ("speaker", "listener"),
    ("sender", "receiver"),
    ("node1", "node2"),
    ("nodea", "nodeb"),
    ("ego", "alter"),
    ("parent", "child"),
    ("teacher", "pupil"),
    ("speaker", "hearer"),
    ("sender", "recipient"),
    ("source", "destination"),
    ("origin", "destination"),
    ("i", "j"),
    ("u", "v"),
)
#: The layout of a file is detected from this many rows.
SAMPLE_ROW_COUNT = 2000
#: The type of a column is detected from this many.
TYPE_SAMPLE_ROW_COUNT = 50
#: What a normalized name may add to an endpoint's, as in "# FromNodeId".
_AFFIX_PATTERN = re.compile(r"^[#%]+|(?<=...)(node)?(id|name)?$|(?<=^to)(node)?(id|name)?$")
#: The two names of a pair of columns such as person1 and person2, joined by a newline.
_NUMBERED_PAIR_PATTERN = re.compile(r"(?P<stem>\D+)(1\n(?P=stem)2|a\n(?P=stem)b)")
_HEADER_REMEDY = "If it is a header, set {endpoints} to its two names, source first. If it is an edge, set {endpoints} "


class EdgeHeader(NamedTuple):
    """The row that names an edge list's columns.

    Attributes:
        row_index: Its index in the table.
        endpoint_names: Its cells for the source and the target.
    """

    row_index: int
    endpoint_names: Sequence[str]


def parse_column_numbers(endpoints: str | None) -> tuple[int, int] | None:
    """Return the column indices that `endpoints` gives as two numbers from 1, or None if it does not."""
    match = re.fullmatch(r" *([1-9]\d{0,5}) *, *([1-9]\d{0,5}) *", endpoints or "")
    return (int(match[1]) - 1, int(match[2]) - 1) if match else None


def find_edge_header(table: RawTable, endpoints: str | None) -> EdgeHeader | None:
    """Find the row with the names in `endpoints` or, by default, with a known pair of names. None means there is none.

    Raises:
        InputError: No row has the requested names, or a row could be either a header or an edge.
    """
    if endpoints is not None:
        return _find_requested_header(table, endpoints)
    for row_index in range(min(len(table), MAX_PREAMBLE_ROWS + 1)):
        row = table.get_row(row_index)
        if table.separator == " " and _is_sentence(row, table[row_index + 1 :][:TYPE_SAMPLE_ROW_COUNT]):
            continue
        names_by_key = {_AFFIX_PATTERN.sub("", normalize_name(cell)): cell for cell in reversed(row)}
        names_by_key |= {normalize_name(cell): cell for cell in reversed(row)}
        for pair in GENERIC_ENDPOINT_NAMES + ROLE_ENDPOINT_NAMES:
            if names_by_key.keys() >= set(pair):
                header = EdgeHeader(row_index, [names_by_key[key] for key in pair])
                return header if _is_header(table, header, is_generic=pair in GENERIC_ENDPOINT_NAMES) else None
    return None


def starts_with_header(table: RawTable) -> bool:
    """Return whether the first row of `table`, which has no known pair of names, is a header and not an edge.

    Raises:
        InputError: It could be either.
    """
    first_row = table.get_row(0)
    sample = table[1:SAMPLE_ROW_COUNT]
    if not len(sample) or any(cell.startswith("{") for cell in first_row[2:3]):
        return False
    if is_unnamed(first_row[0]):
        return True
    if len(first_row) > 2 and any(map(is_number, first_row)):
        return False
    labels = first_row[:2]
    if _names_numeric_column(first_row, sample, 2):  # unless it is an edge with an invalid weight, such as NaN
        has_weight_name = any(map(is_weight_name, first_row))
        return has_weight_name or max(map(len, first_row)) == 1 or not _occurs_as_node(labels, sample)
    if any(map(is_number, labels)):  # 0 and 1 are pandas' default column names
        return labels == ["0", "1"] and not any(map(is_number, _collect_nodes(sample)))
    nodes = _collect_nodes(sample)
    if _occurs_as_node(labels, table[1:]):
        return False
    if _names_numeric_column(first_row, sample, 0) or labels[0].startswith(("#", "%")):
        return True
    resembles_nodes = _are_codes_like(labels, nodes)
    if not resembles_nodes and _NUMBERED_PAIR_PATTERN.fullmatch("\n".join(map(normalize_name, labels))):
        return True
    if resembles_nodes or (_has_isolated_pair(sample) and _are_words_like(labels, nodes)):
        add_reader_note(
            f'{table.format_location(0)}: "{labels[0]}" and "{labels[1]}" are in no other edge, and were read as '
            "nodes.",
            remedy="If that row is a header, name its columns with {endpoints}.",
        )
        return False
    if table.separator == " " and len(first_row) > 2:  # a name that contains spaces, which is refused later
        return False
    raise _build_ambiguity_error(table, 0, "neither is in any other edge", "1,2")


def _is_sentence(row: list[str], below: RawTable) -> bool:
    """Return whether `row` has more words than any edge `below` has cells, as "# from Ann to Bo" has."""
    word_count = len(row) - (row[0] in ("#", "%"))
    edge_lengths = below.row_lengths[~np.isin(below.get_column(0), ("#", "%"))]
    return bool(len(edge_lengths) and word_count > edge_lengths.max())


def _find_requested_header(table: RawTable, endpoints: str) -> EdgeHeader | None:
    names = [name.strip() for name in endpoints.split(",")]
    if len(names) != 2 or "" in names or names[0] == names[1]:
        raise InputError(
            f'endpoints must be two column names or numbers, such as who,whom or 1,2, not "{endpoints}".',
            parameter="endpoints",
        )
    if parse_column_numbers(endpoints):
        return None
    row_index = find_header(table, names, names)
    row = table.get_row(row_index)
    names_by_key = {normalize_name(cell): cell for cell in row}
    return EdgeHeader(row_index, [name if name in row else names_by_key[normalize_name(name)] for name in names])


def _is_header(table: RawTable, header: EdgeHeader, *, is_generic: bool) -> bool:
    """Return whether a row with a known pair of names is a header, and not an edge between nodes so named."""
    row = table.get_row(header.row_index)
    column_indices = [row.index(name) for name in header.endpoint_names]
    below = table[header.row_index + 1 : SAMPLE_ROW_COUNT]
    above = table[: header.row_index]
    above = above[above.row_lengths == len(row)]
    if not len(below):
        return not len(above) and max(map(len, header.endpoint_names)) > 1
    if row[0] in ("#", "%") or _names_numeric_column(row, below, 0):
        return True
    edges = np.column_stack([below.get_column(index) for index in column_indices])
    nodes = set(edges[(edges != header.endpoint_names).any(axis=1)].ravel())  # a repeated header is no evidence
    cells_above = {cell for index in column_indices for cell in above.get_column(index)} - {""}
    has_edges_above = not cells_above.isdisjoint([*nodes, *header.endpoint_names])
    if not is_generic and (
        has_edges_above or any(map(is_number, row)) or _are_codes_like(header.endpoint_names, nodes)
    ):
        return False
    if len(nodes.intersection(header.endpoint_names)) > is_generic:
        reason = "its names occur as nodes further down"
    elif not is_generic and cells_above and not any(" " in cell for cell in cells_above):  # a title has several words
        reason = "the lines above it may be edges"
    else:
        return True
    numbers = ",".join(str(index + 1) for index in sorted(column_indices))
    raise _build_ambiguity_error(table, header.row_index, reason, numbers)


def _names_numeric_column(row: list[str], below: RawTable, first_index: int) -> bool:
    """Return whether `row` has a name, from `first_index` on, above a column of numbers, and has no number itself."""
    if any(map(is_number, row)):
        return False
    columns = (
        set(below[:TYPE_SAMPLE_ROW_COUNT].get_column(index)) - {""}
        for index in range(first_index, len(row))
        if row[index]
    )
    return any(cells and all(map(is_number, cells)) for cells in columns)


def _collect_nodes(table: RawTable) -> set[str]:
    return {*table.get_column(0), *table.get_column(1)} - {""}


def _occurs_as_node(labels: Sequence[str], table: RawTable) -> bool:
    return any((get_label_column(table, index) == label).any() for index in (0, 1) for label in labels)


def _are_codes_like(labels: Sequence[str], nodes: set[str]) -> bool:
    """Return whether `labels` are single letters, or codes such as p17, like some of `nodes`."""

    def get_form(label: str) -> str:
        return "letter" if len(label) == 1 and label.isalpha() else re.sub(r"\d+", "0", label)

    code_forms = {get_form(node) for node in nodes if len(node) == 1 or re.search(r"\d", node)}
    return set(map(get_form, labels)) <= code_forms


def _are_words_like(labels: Sequence[str], nodes: set[str]) -> bool:
    """Return whether `labels` have the letter case of some of `nodes` that are words."""
    words = [node for node in nodes if len(node) > 1 and not re.search(r"\d", node)]
    return {label[:1].isupper() for label in labels} <= {word[0].isupper() for word in words}


def _has_isolated_pair(table: RawTable) -> bool:
    """Return whether some edge joins two nodes that are in no other edge."""
    codes, _ = pd.factorize(np.concatenate([table.get_column(0), table.get_column(1)]))
    return bool((np.bincount(codes)[codes].reshape(2, -1) == 1).all(axis=0).any())


def _build_ambiguity_error(table: RawTable, row_index: int, reason: str, column_numbers: str) -> InputError:
    cells = ", ".join(table.get_row(row_index))[:60]
    return InputError(
        f'{table.format_location(row_index)}: "{cells}" could be a header or an edge: {reason}.',
        parameter="endpoints",
        remedy=f"{_HEADER_REMEDY}{column_numbers}.",
    )
