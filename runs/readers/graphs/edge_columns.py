"""Assigning the columns of an edge list to the source, the target, the weight and the direction."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.analysis.markov.labels import format_labels
from learnscape.runs.readers.cell_parsing import is_number, normalize_name
from learnscape.runs.readers.columns import MISSING_MARKERS
from learnscape.runs.readers.dates import is_date
from learnscape.runs.readers.graphs.directions import find_direction_column
from learnscape.runs.readers.graphs.edge_header import (
    SAMPLE_ROW_COUNT,
    EdgeHeader,
    parse_column_numbers,
    starts_with_header,
)
from learnscape.runs.readers.graphs.options import GraphOptions
from learnscape.runs.readers.graphs.weights import find_weight_name, is_id_or_time_name, is_weight_name
from learnscape.runs.readers.header import are_row_numbers, is_unnamed, split_header
from learnscape.runs.readers.notes import add_reader_note
from learnscape.runs.readers.raw_table import RawTable

__all__ = ["EdgeColumns", "assign_columns"]

#: Unix times, in seconds or finer units, are integers above this (1985) that differ by less than the factor below.
MIN_UNIX_TIME = 5e8
MAX_UNIX_TIME_RATIO = 4
#: In a list of contacts the last time exceeds every node's number. With fewer rows than this, so must the first.
MIN_CONTACT_COUNT = 10
#: How the collections SNAP and KONECT begin a directed graph.
_DIRECTED_COMMENT_PATTERN = re.compile(r"# Directed graph|% asym\b")
#: The first two characters of a comment's first cell.
_COMMENT_PREFIXES = ("#", "%", "# ", "% ", "#\t", "%\t")


class EdgeColumns(NamedTuple):
    """The rows that are edges, and the function of their columns.

    Attributes:
        body: The rows.
        names: The name of each column, which is its number from 1 if there is no header.
        endpoint_indices: The columns of the source and the target.
        weight_index: The column of weights, or None.
        direction_index: The column of directions, or None.
        has_attributes: Whether the cells from the third on are the dictionary that `networkx.write_edgelist` writes.
    """

    body: RawTable
    names: list[str]
    endpoint_indices: tuple[int, int]
    weight_index: int | None = None
    direction_index: int | None = None
    has_attributes: bool = False


def assign_columns(table: RawTable, header: EdgeHeader | None, options: GraphOptions) -> EdgeColumns:
    """Assign the columns of `table`, by the names in `header` or else by their content. Notes list the unused ones."""
    if options.directed is None:
        _note_declared_direction(table)
    if header is not None:
        return _assign_named_columns(_drop_comments(table, header.row_index), header, options)
    table = _drop_title(_drop_comments(table, None))
    if options.endpoints is None and starts_with_header(table):
        return _assign_named_columns(table, None, options)
    return _assign_numbered_columns(_drop_footnotes(table), options)


def _note_declared_direction(table: RawTable) -> None:
    first_line = " ".join(table.get_row(0))
    if _DIRECTED_COMMENT_PATTERN.match(first_line):
        add_reader_note(
            f"{table.format_location(0)} calls the graph directed, but a comment does not set the direction.",
            remedy="For that, set {directed}.",
        )


def _drop_comments(table: RawTable, header_index: int | None) -> RawTable:
    """Drop the comments below the header, or all of them if `header_index` is None."""
    numbers = table.get_parsed_numbers(0)
    row_indices = np.arange(len(table)) if numbers is None else numbers.unparsed_indices
    first_cells = table[row_indices].get_column(0)
    may_be_comment = first_cells < "&"  # the character after # and %; comparing is faster than slicing
    is_comment = np.zeros(len(table), bool)
    is_comment[row_indices[may_be_comment]] = np.isin(first_cells[may_be_comment].astype("U2"), _COMMENT_PREFIXES)
    if header_index is not None:
        is_comment[: header_index + 1] = False
    if not is_comment.any():
        return table
    location = table.format_location(int(is_comment.argmax()))
    add_reader_note(
        f"{location}: lines that begin with # or % are comments ({is_comment.sum():,} in all).", should_warn=False
    )
    return table[~is_comment]


def _drop_title(table: RawTable) -> RawTable:
    has_two_cells = table.row_lengths > 1
    if not has_two_cells.any():
        raise InputError(f"{table.name} is not an edge list. Give each row two nodes, and optionally a weight.")
    first_index = int(has_two_cells.argmax())
    if first_index:
        add_reader_note(
            f"{table.format_location(0)}: {format_labels(table[:first_index].get_column(0), 3)} was read as a title. "
            "List an isolated node below the first edge."
        )
    return table[first_index:]


def _drop_footnotes(table: RawTable) -> RawTable:
    """Drop the trailing rows of one cell that follow a blank line, unless they are numbers."""
    end = int(np.flatnonzero(table.row_lengths > 1)[-1]) + 1
    follows_blank_line = np.diff(table.line_numbers[end - 1 :]) > 1
    if not follows_blank_line.any():
        return table
    end += int(follows_blank_line.argmax())
    if is_number(table.get_row(end)[0]):
        return table
    add_reader_note(
        f"{table.format_location(end)}: {format_labels(table[end:].get_column(0), 3)} was read as a footnote. "
        "If it is an isolated node, remove the blank line above it."
    )
    return table[:end]


def _assign_named_columns(table: RawTable, header: EdgeHeader | None, options: GraphOptions) -> EdgeColumns:
    """Assign the columns below `header`. If that is None, the first row is a header of unknown names."""
    header_index = header.row_index if header else 0
    names, body = split_header(table, header_index)
    weight_name = find_weight_name(table.name, names, options.weight)
    if header:
        source_index, target_index = map(names.index, header.endpoint_names)
        for name in header.endpoint_names:
            if names.count(name) > 1:
                raise InputError(f'{table.format_location(header_index)}: two columns are called "{name}". Rename one.')
    else:
        source_index, target_index = _select_unknown_endpoints(names, body, weight_name, table.format_location(0))
    columns = EdgeColumns(body, names, (source_index, target_index))
    other_indices = [index for index in range(len(names)) if index not in columns.endpoint_indices]
    columns = columns._replace(direction_index=find_direction_column(body, names, other_indices))
    if weight_name is not None and names.index(weight_name) in other_indices:
        columns = columns._replace(weight_index=names.index(weight_name))
    elif options.weight:
        raise InputError(f'{table.name}: "{weight_name}" is a column of nodes, not of weights.', parameter="weight")
    elif options.weight is None:
        columns = columns._replace(weight_index=_guess_weight_column(columns))
    _note_column_use(columns, options)
    return columns


def _select_unknown_endpoints(names: list[str], body: RawTable, weight_name: str | None, location: str) -> list[int]:
    """Return the first two columns that are not weights, row numbers or times."""
    indices = [
        index
        for index, name in enumerate(names)
        if name != weight_name and not is_unnamed(name) and not (len(names) > 2 and _is_id_or_time(name, body, index))
    ]
    if len(indices) < 2:
        raise InputError(
            f"{location} needs two columns of nodes, source and target, besides any weights and times.",
            remedy="Name them with {endpoints}.",
        )
    first_is_numeric, second_is_numeric = (_is_numeric(_get_sample(body, index)) for index in indices[:2])
    has_more_text = any(not _is_numeric(_get_sample(body, index)) for index in indices[2:])
    sources, targets = (_get_sample(body, index) for index in indices[:2])
    if has_more_text and (first_is_numeric != second_is_numeric or not _compute_overlap(sources, targets)):
        raise InputError(
            f"{location}: any two of {format_labels(names[index] for index in indices)} could be the nodes.",
            parameter="endpoints",
            remedy="Name them with {endpoints}, source first.",
        )
    add_reader_note(
        f'{location}: "{names[indices[0]]}" was read as the source, and "{names[indices[1]]}" as the target.',
        remedy="To choose, set {endpoints}.",
    )
    return indices[:2]


def _is_id_or_time(name: str, body: RawTable, column_index: int) -> bool:
    """Return whether a column is the edge's id or time. One called person_id may hold nodes."""
    key = normalize_name(name)
    if key.endswith("id"):
        return key in ("id", "edgeid") and pd.Index(_get_sample(body, column_index)).is_unique
    return is_id_or_time_name(name)


def _guess_weight_column(columns: EdgeColumns) -> int | None:
    """Return the only column of numbers to the right of the nodes that is not an id or a time, if there is one."""
    first_index = max(columns.endpoint_indices) + 1
    indices = [index for index in range(first_index, len(columns.names)) if _may_hold_weights(columns, index)]
    return indices[0] if len(indices) == 1 else None


def _may_hold_weights(columns: EdgeColumns, column_index: int) -> bool:
    name = columns.names[column_index]
    if column_index == columns.direction_index or is_id_or_time_name(name) or (column_index == 0 and is_unnamed(name)):
        return False
    cells = _get_sample(columns.body, column_index)
    return bool(len(cells)) and is_number(cells[0]) and not _are_times(cells)


def _assign_numbered_columns(body: RawTable, options: GraphOptions) -> EdgeColumns:
    column_count = int(body.row_lengths.max())
    names = [str(number) for number in range(1, column_count + 1)]
    requested_indices = parse_column_numbers(options.endpoints)
    if body[:1].get_column(2)[0].startswith("{") and max(requested_indices or (0, 1)) == 1:
        _reject_rows(body, (body.row_lengths > 2) & (body.get_column(2).astype("U1") != "{"))
        return EdgeColumns(body, names, requested_indices or (0, 1), has_attributes=True)
    endpoint_indices = requested_indices or _detect_endpoints(body, options)
    if max(endpoint_indices) >= column_count:
        raise InputError(f"{body.name} has only {column_count} columns.", parameter="endpoints")
    other_names = [name for index, name in enumerate(names) if index not in endpoint_indices]
    if options.weight is None:
        weight_index = _detect_weight_column(body, [int(name) - 1 for name in other_names], endpoint_indices)
    else:
        weight_name = find_weight_name(body.name, other_names, options.weight)
        weight_index = None if weight_name is None else names.index(weight_name)
    columns = EdgeColumns(body, names, endpoint_indices, weight_index)
    _note_column_use(columns, options)
    return columns


def _detect_endpoints(body: RawTable, options: GraphOptions) -> tuple[int, int]:
    """Return the first two columns, unless the first is a time or a number that precedes the nodes."""
    if body.row_lengths.max() == 2:
        return 0, 1
    sample = body[:SAMPLE_ROW_COUNT]
    first, second, third = (_get_sample(body, index) for index in range(3))
    if (sample.row_lengths > 2).all():
        has_number_first = _is_numeric(first) and not any(map(is_number, [*second, *third]))
        if has_number_first or _are_times(first) or _is_contact_list(first, second, third):
            return 1, 2
    if options.weight is None or body.separator == " ":
        # Further cells are accepted only if every row has them, and if they cannot be nodes or parts of names.
        nodes = {*first, *second}
        for index in range(2, int(body.row_lengths.max())):
            cells = _get_sample(body, index)
            is_text = np.array([not is_number(cell) and not is_date(cell) for cell in sample.get_column(index)])
            is_remark = body.separator != " " and _compute_overlap(first, second) and nodes.isdisjoint(cells)
            if not is_remark and (body.separator == " " or not any(map(is_number, cells))):
                _reject_rows(sample, is_text & (sample.row_lengths > index))
        if np.ptp(body.row_lengths[body.row_lengths > 1]) and options.weight is None:
            _reject_rows(body, body.row_lengths > 3)
    return 0, 1


def _is_contact_list(times: NDArray, sources: NDArray, targets: NDArray) -> bool:
    """Return whether three numeric columns are a sorted time and two different people, as sensors record contacts."""
    numbers = pd.to_numeric(np.concatenate([times, sources, targets]), errors="coerce")
    time_values, node_values = numbers[: len(times)], numbers[len(times) :]
    if len(times) < 3 or not len(times) == len(sources) == len(targets) or np.isnan(numbers).any():
        return False
    compared_time = time_values[0 if len(times) < MIN_CONTACT_COUNT else -1]
    is_sorted = (np.diff(time_values) >= 0).all() and time_values[-1] > time_values[0]
    has_shared_nodes = _compute_overlap(sources, targets) > 2 * _compute_overlap(times, sources)
    return bool(is_sorted and compared_time > node_values.max() and has_shared_nodes and (sources != targets).all())


def _detect_weight_column(body: RawTable, indices: list[int], endpoint_indices: tuple[int, int]) -> int | None:
    """Return the only one of the columns `indices` that has numbers other than times and row numbers."""
    samples = {index: _get_sample(body, index) for index in indices}
    indices = [index for index, cells in samples.items() if any(map(is_number, cells)) and not _are_times(cells)]
    has_leading_number = indices[:1] == [0] and endpoint_indices == (1, 2)
    if has_leading_number and (
        are_row_numbers(samples[0]) or _is_contact_list(*(_get_sample(body, index) for index in range(3)))
    ):
        indices = indices[1:]
    if len(indices) > 1 or (indices and indices[0] < min(endpoint_indices)):
        numbers = " or ".join(str(index + 1) for index in indices[:5])
        raise InputError(
            f"{body.format_location(0)}: the file has no header, and column {numbers} could be the edge weight.",
            parameter="weight",
            remedy='Set {weight} to the number of that column, or to "" for equal weights.',
        )
    return indices[0] if indices else None


def _reject_rows(body: RawTable, is_invalid: NDArray) -> None:
    if not is_invalid.any():
        return
    row_index = int(is_invalid.argmax())
    remedy = "Give each row two nodes and optionally a weight, or number the columns of nodes with {endpoints}"
    if body.separator == " ":
        remedy += "; if names contain spaces, put them in quotation marks or separate the cells with tabs or commas"
    raise InputError(
        f"{body.format_location(row_index)} has {body.row_lengths[row_index]} cells, and the third is "
        f'"{body.get_row(row_index)[2][:60]}".',
        parameter="endpoints",
        remedy=f"{remedy}.",
    )


def _note_column_use(columns: EdgeColumns, options: GraphOptions) -> None:
    file_name = columns.body.name
    if options.weight is None and columns.weight_index is not None:
        name = columns.names[columns.weight_index]
        if normalize_name(name) != "weight" and columns.names[:3] != ["1", "2", name]:
            add_reader_note(
                f'{file_name}: column "{name}" was read as the edge weight.',
                remedy='For none, set {weight} "".',
                should_warn=not is_weight_name(name),
            )
    used_indices = {*columns.endpoint_indices, columns.weight_index, columns.direction_index}
    unused_indices = [index for index in range(len(columns.names)) if index not in used_indices]
    unused_names = [columns.names[index] or str(index + 1) for index in unused_indices]
    if unused_names:
        has_numbers = any(_may_hold_weights(columns, index) for index in unused_indices)
        may_have_weights = has_numbers and columns.weight_index is None and options.weight is None
        remedy = "To weight the edges by one, set {weight}." if may_have_weights else ""
        add_reader_note(
            f"{file_name}: these columns are not used: {format_labels(unused_names)}.",
            remedy=remedy,
            should_warn=may_have_weights,
        )


def _get_sample(body: RawTable, column_index: int) -> NDArray:
    """Return the non-empty cells of a column in the first rows."""
    cells = body[:SAMPLE_ROW_COUNT].get_column(column_index)
    return cells[cells != ""]


def _is_numeric(cells: NDArray) -> bool:
    return all(is_number(cell) or cell.lower() in MISSING_MARKERS for cell in set(cells))


def _are_times(cells: NDArray) -> bool:
    if not len(cells):
        return False
    if all(map(is_date, cells)):
        return True
    values = pd.to_numeric(cells, errors="coerce")
    return bool(values.min() >= MIN_UNIX_TIME and values.max() < MAX_UNIX_TIME_RATIO * values.min())


def _compute_overlap(first: NDArray, second: NDArray) -> float:
    """Return the Jaccard index of the distinct cells of two columns."""
    return len({*first} & {*second}) / max(len({*first, *second}), 1)
