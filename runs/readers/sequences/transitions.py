"""Reading the probabilities or the counts of transitions, from a matrix or from rows of from, to and count."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.analysis.markov.chain import MAX_STATE_COUNT
from learnscape.analysis.markov.labels import encode_labels, format_labels
from learnscape.runs.readers.cell_parsing import is_number, normalize_name
from learnscape.runs.readers.columns import ColumnParser
from learnscape.runs.readers.header import MAX_PREAMBLE_ROWS, is_unnamed
from learnscape.runs.readers.matrices import find_matrix_layout, parse_matrix
from learnscape.runs.readers.notes import add_reader_note
from learnscape.runs.readers.raw_table import RawTable
from learnscape.runs.readers.sequences.columns import SUBJECT_PATTERN, NamedColumns
from learnscape.runs.readers.sequences.sequence_table import DEFAULT_COLUMN_NAMES
from learnscape.runs.readers.values.similar_labels import note_similar_labels

__all__ = ["Transitions", "find_transitions"]

#: The normalized names of the state before a transition and the state after it.
STATE_PAIR_NAMES = (
    ("from", "to"),
    ("fromstate", "tostate"),
    ("statefrom", "stateto"),
    ("source", "target"),
    ("origin", "destination"),
    ("current", "next"),
    ("currentstate", "nextstate"),
    ("previous", "next"),
    ("previous", "current"),
    ("state", "next"),
    ("state", "nextstate"),
    ("previous", "state"),
    ("previousstate", "state"),
    ("var1", "var2"),  # R's as.data.frame(table(x, y))
)
COUNT_NAMES = ("count", "counts", "n", "freq", "frequency", "transitions", "number", "weight", "value")
PROBABILITY_NAMES = ("probability", "prob", "p", "proportion")


class Transitions(NamedTuple):
    """A square matrix from each state (row) to each state (column), and whether it holds counts or probabilities."""

    matrix: pd.DataFrame
    are_counts: bool


def find_transitions(table: RawTable, count: str | None = None) -> Transitions | None:
    """Return the transitions in `table`, or None if it contains sequences.

    Args:
        table: The file.
        count: The column of counts beside the columns from and to, or "" if each row is one transition.

    Raises:
        InputError: The table holds transitions, but a label or a value is invalid, or `count` is ambiguous.
    """
    for header_index in range(min(len(table), MAX_PREAMBLE_ROWS + 1)):
        keys = {normalize_name(cell) for cell in table.get_row(header_index) if not cell[:1].isdigit()}
        pair = next((pair for pair in STATE_PAIR_NAMES if keys.issuperset(pair)), None)
        has_states = not keys.isdisjoint(DEFAULT_COLUMN_NAMES["state"])
        has_values = count is not None or not keys.isdisjoint(COUNT_NAMES + PROBABILITY_NAMES)
        if pair and (not has_states or ("state" in pair and has_values)):
            return _parse_transition_list(NamedColumns.from_header(table, header_index), pair, count)
        if has_states:
            break
    if count:
        raise InputError(f"{table.name} has no columns from and to, whose counts it could give.", parameter="count")
    layout = find_matrix_layout(table, DEFAULT_COLUMN_NAMES["state"])
    if layout is None:
        return None
    matrix = parse_matrix(layout, "state")
    values = matrix.to_numpy()
    # Without row labels, a square of integers could be sequences of numbered states.
    if layout.label_column_index is None or (values % 1).any() or values.min() < 0 or values.sum(axis=1).max() <= 1:
        return Transitions(matrix, are_counts=False)
    return Transitions(matrix.loc[:, matrix.index].astype(int), are_counts=True)


def _parse_transition_list(columns: NamedColumns, pair: tuple[str, str], count: str | None) -> Transitions:
    body = columns.body
    state_indices = [columns.get_index(name, "table") for name in pair]
    value_index = _select_value_column(columns, state_indices, count)
    columns.note_unused_columns([*state_indices, value_index])
    values = np.ones(len(body)) if value_index is None else _parse_values(columns.create_parser(value_index))

    parsers = [columns.create_parser(index).normalize_state_labels() for index in state_indices]
    labels = np.column_stack([parser.parse_text() for parser in parsers]).ravel()
    is_complete = pd.notna(labels).reshape(-1, 2).all(axis=1)
    if not is_complete.any():
        raise InputError(f'{body.name} has no row with a state in both "{pair[0]}" and "{pair[1]}".')
    if not is_complete.all():
        location = body.format_location(int(is_complete.argmin()))
        add_reader_note(f"{location}: a row with a missing state is excluded ({(~is_complete).sum():,} in all).")
    codes, states = encode_labels("state", labels[is_complete.repeat(2)])
    if len(states) > MAX_STATE_COUNT:
        raise InputError(f"{body.name} has {len(states):,} states, and the limit is {MAX_STATE_COUNT:,}.")
    note_similar_labels(body.name, states.tolist(), "states")
    matrix = np.zeros((len(states), len(states)))
    np.add.at(matrix, (codes[::2], codes[1::2]), values[is_complete])
    are_counts = value_index is None or bool(count) or normalize_name(columns.names[value_index]) in COUNT_NAMES
    is_integer = are_counts and not (matrix % 1).any() and matrix.max() < 2**53
    return Transitions(pd.DataFrame(matrix.astype(int) if is_integer else matrix, states, states), are_counts)


def _select_value_column(columns: NamedColumns, state_indices: list[int], count: str | None) -> int | None:
    if count is not None:
        return columns.get_index(count, "count") if count else None
    keys = list(map(normalize_name, columns.names))
    indices = [index for index, key in enumerate(keys) if key in COUNT_NAMES]
    indices = indices or [index for index, key in enumerate(keys) if key in PROBABILITY_NAMES]
    if len(indices) == 1:
        return indices[0]
    indices = indices or [
        index
        for index, name in enumerate(columns.names)
        if index not in state_indices and _may_hold_counts(name) and is_number(columns.body[:1].get_column(index)[0])
    ]
    if indices:
        raise InputError(
            f"{columns.body.name}: {format_labels(columns.names[index] for index in indices)} could be the counts of "
            "the transitions.",
            parameter="count",
            remedy='Select the column with {count}, or set {count} "" if each row is one transition.',
        )
    return None


def _may_hold_counts(name: str) -> bool:
    key = normalize_name(name)
    return not (key in DEFAULT_COLUMN_NAMES["step"] or SUBJECT_PATTERN.fullmatch(key) or is_unnamed(name))


def _parse_values(parser: ColumnParser) -> NDArray:
    values = parser.parse_numbers(allow_missing=False)
    if (values < 0).any():
        row_index = int((values < 0).argmax())
        raise InputError(f"{parser.format_location(row_index)}: {parser.cells[row_index]} is negative.")
    return values
