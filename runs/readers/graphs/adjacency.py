"""Reading adjacency matrices, as tables or in the Matrix Market format. A row's node teaches a column's node."""

import io
import re

import numpy as np
from scipy import io as scipy_io
from scipy import sparse

from learnscape.agents._base.errors import InputError
from learnscape.runs.readers.cell_parsing import is_number, normalize_name, parse_number
from learnscape.runs.readers.graphs.edge_table import EdgeTable
from learnscape.runs.readers.graphs.options import GraphOptions
from learnscape.runs.readers.matrices import MatrixLayout, find_matrix_layout, parse_matrix
from learnscape.runs.readers.notes import add_reader_note
from learnscape.runs.readers.raw_table import RawTable
from learnscape.worlds.graphs.network import MAX_NODE_COUNT

__all__ = ["find_adjacency_matrix", "parse_matrix_market"]

#: A square of numbers with at most this many columns may be an edge list: two nodes, a weight and a time.
MAX_EDGE_LIST_WIDTH = 4
_BANNER_AND_COMMENTS_PATTERN = re.compile(r"\A(?:\s*%.*\n)+\s*")


def find_adjacency_matrix(table: RawTable, options: GraphOptions) -> EdgeTable | None:
    """Return the edges of the adjacency matrix in `table`, or None if it contains something else."""
    layout = find_matrix_layout(table)
    if layout is None or _may_be_edge_list(layout):
        return None
    matrix = parse_matrix(layout, "node")
    values = matrix.loc[:, matrix.index].to_numpy()
    if options.directed is None and np.triu(values, 1).any() != np.tril(values, -1).any():
        raise InputError(
            f"{table.name} is an adjacency matrix with edges on only one side of its diagonal, so they may be directed "
            "or undirected.",
            parameter="directed",
            remedy="Set {directed} or {undirected}.",
        )
    add_reader_note(
        f"{table.name} was read as an adjacency matrix, in which each row's node teaches the columns'.",
        should_warn=False,
    )
    return _build_edge_table(table.name, sparse.coo_array(values), list(map(str, matrix.index)), options)


def parse_matrix_market(file_name: str, text: str, options: GraphOptions) -> EdgeTable:
    """Parse a Matrix Market file. Its nodes are numbered from 1, as its entries are."""
    text = (
        "%%" + re.sub(r"\r\n?", "\n", text).strip().lstrip("%") + "\n"
    )  # Network Repository's banners have a single %
    try:
        row_count, column_count, entry_count, _, field, _ = scipy_io.mminfo(io.StringIO(text))
    except (ValueError, OverflowError) as error:
        raise InputError(f"{file_name} cannot be read as Matrix Market: {error}") from None
    if row_count != column_count or field == "complex":
        raise InputError(
            f"{file_name} is a {row_count:,} × {column_count:,} {field} matrix. A graph needs a square, real one."
        )
    if row_count > MAX_NODE_COUNT or entry_count > len(text):
        raise InputError(f"{file_name} declares more entries than it has, or more than {MAX_NODE_COUNT:,} nodes.")
    banner, _, content = text.partition("\n")
    if field == "pattern" and len(_BANNER_AND_COMMENTS_PATTERN.sub("", text).split()) > 3 + 2 * entry_count:
        raise InputError(f'{file_name}, line 1 declares a pattern, but the entries have values. Write "real" there.')
    banner = re.sub("(?i)integer", "real", banner)  # scipy would truncate 0.5 to 0
    try:
        matrix = sparse.coo_array(scipy_io.mmread(io.StringIO(f"{banner}\n{content}"), spmatrix=False))
    except (ValueError, OverflowError) as error:
        raise InputError(f"{file_name} cannot be read as Matrix Market: {error}") from None
    return _build_edge_table(file_name, matrix, list(map(str, range(1, row_count + 1))), options)


def _may_be_edge_list(layout: MatrixLayout) -> bool:
    """Return whether the table is as narrow as an edge list, and lacks the features of an adjacency matrix."""
    body = layout.table[layout.first_row_index :]
    if body.row_lengths.max() > MAX_EDGE_LIST_WIDTH:
        return False
    if layout.header is not None and layout.label_column_index is not None:
        row_keys = sorted(map(normalize_name, body.get_column(layout.label_column_index)))
        has_corner = len(layout.header) > len(body)
        column_keys = sorted(map(normalize_name, layout.header[has_corner:]))
        return row_keys != column_keys or (has_corner and is_number(layout.header[0]))
    if len(body) <= 2:
        return True
    values = np.array([[parse_number(cell, ".") for cell in body.get_row(index)] for index in range(len(body))])
    has_integer_endpoints = (values[:, :2] % 1 == 0).all()
    return bool(has_integer_endpoints and values.diagonal().any() and not np.isin(values, (0, 1)).all())


def _build_edge_table(file_name: str, matrix: sparse.coo_array, nodes: list[str], options: GraphOptions) -> EdgeTable:
    """Return an edge for each non-zero entry. By default, the edges of a symmetric matrix are undirected."""
    if options.weight:
        raise InputError(f'{file_name} is a matrix, and has no column "{options.weight}".', parameter="weight")
    matrix.eliminate_zeros()
    is_invalid = ~(matrix.data > 0) | np.isinf(matrix.data)
    if is_invalid.any():
        index = is_invalid.argmax()
        raise InputError(
            f'{file_name}: row "{nodes[matrix.row[index]]}" has {matrix.data[index]:g} in column '
            f'"{nodes[matrix.col[index]]}". A weight must be a finite number that is not negative.'
        )
    is_symmetric = not (matrix.tocsr() != matrix.T.tocsr()).nnz
    is_directed = not is_symmetric if options.directed is None else options.directed
    if is_symmetric and not is_directed:
        matrix = sparse.triu(matrix)
    weights = np.ones(matrix.nnz) if options.weight == "" else matrix.data.astype(float)
    return EdgeTable(nodes, np.column_stack([matrix.row, matrix.col]), weights, np.full(matrix.nnz, is_directed))
