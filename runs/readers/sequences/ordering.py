"""Ordering the rows of each sequence by a column of steps, ids or times."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.runs.readers.cell_parsing import normalize_name
from learnscape.runs.readers.header import is_unnamed
from learnscape.runs.readers.notes import add_reader_note
from learnscape.runs.readers.sequences.columns import NamedColumns

__all__ = ["COUNTER_NAMES", "RowOrder", "order_by_file", "order_by_steps", "parse_steps"]

#: Columns with these normalized names count steps, so a number that they skip is a step that was not observed.
COUNTER_NAMES = ("step", "generation", "gen", "position", "trial", "round", "turn", "wave", "iteration")
#: A column with another name, such as "time" or "year", counts steps if this share of its increments are 1.
MIN_UNIT_INCREMENT_SHARE = 2 / 3
#: A larger number (a Unix time after 1973) is a timestamp, whatever its increments.
MAX_STEP_NUMBER = 1e8
#: If a larger share of the times are repeated, the rows probably belong to several sequences.
MAX_TIE_SHARE = 1 / 3
#: The normalized names of columns that only order rows.
_ID_OR_TIMESTAMP_PATTERN = re.compile(r".*id|index|row(names)?|timestamp|ts|(time)?\(?(m?s|secs?|seconds)\)?")
#: A label such as "wave 3" or "R_0007".
_NUMBERED_LABEL_PATTERN = re.compile(r"(\D*)(\d{1,18})(\D*)")
_HALF_DAY = np.timedelta64(12, "h")


class RowOrder(NamedTuple):
    """The indices that sort rows, and whether each sorted row after the first continues the previous one's sequence."""

    row_indices: NDArray
    continues_sequence: NDArray


def order_by_file(sequence_ids: NDArray) -> RowOrder:
    """Group rows by `sequence_ids`, and keep their order within each sequence."""
    row_indices = np.argsort(sequence_ids, kind="stable")
    return RowOrder(row_indices, np.diff(sequence_ids[row_indices]) == 0)


def parse_steps(columns: NamedColumns, column_index: int) -> NDArray:
    """Parse a column as numbers, dates or times. Labels that differ only in a number, as t1 and t2 do, are numbers."""
    parser = columns.create_parser(column_index)
    steps = parser.infer_values()
    if steps.dtype.kind == "O":
        steps = _parse_numbered_labels(steps)
    is_invalid = pd.isna(steps)
    if is_invalid.any():
        row_index = int(is_invalid.argmax())
        raise InputError(
            f'{parser.format_location(row_index)}: "{parser.cells[row_index][:60]}" is not a number, a date or a time, '
            "so it cannot order the rows.",
            parameter="step",
            remedy='Select another column with {step}, or keep the order of the file with {step} "".',
        )
    return steps


def order_by_steps(
    columns: NamedColumns, column_index: int, steps: NDArray, sequence_ids: NDArray, *, split_at_gaps: bool | None
) -> RowOrder:
    """Order each sequence by `steps`, the values of one of `columns`.

    A sequence is split where it skips a step if `split_at_gaps` is true or, by default, if the column counts steps.
    """
    name = columns.names[column_index]
    order = order_by_file(sequence_ids)
    if not order.continues_sequence.any():
        return order
    file_increments = np.diff(steps[order.row_indices])[order.continues_sequence]
    zero = np.zeros((), file_increments.dtype)
    if _passes_midnight(steps, file_increments) and not split_at_gaps:
        add_reader_note(f'{columns.body.name}: "{name}" passes midnight, so the rows keep the order of the file.')
        return order
    is_ascending = bool((file_increments >= zero).all())
    is_descending = not is_ascending and bool((file_increments <= zero).all())
    row_indices = order.row_indices
    if not is_ascending:  # in a file with the newest row first, equal times are newest first too
        row_indices = row_indices[::-1]
        row_indices = row_indices[np.lexsort((steps[row_indices], sequence_ids[row_indices]))]
    order = order._replace(row_indices=row_indices)

    increments = np.diff(steps[row_indices])
    is_tie = order.continues_sequence & (increments == zero)
    positive_increments = increments[order.continues_sequence & ~is_tie]
    is_counter = _is_counter(name, steps, positive_increments)
    if is_tie.any():
        has_few_ties = is_tie.sum() <= MAX_TIE_SHARE * order.continues_sequence.sum()
        is_allowed = has_few_ties and not is_counter and (is_ascending or is_descending)
        _report_ties(columns, column_index, row_indices, is_tie, is_allowed=is_allowed)
    is_gap = order.continues_sequence & (increments > positive_increments.min())
    if not is_gap.any():
        return order
    location = columns.body.format_location(int(row_indices[is_gap.argmax() + 1]))
    if split_at_gaps or (split_at_gaps is None and is_counter):
        add_reader_note(
            f'{location}: "{name}" skips a step, and the sequence is split there ({is_gap.sum():,} in all).',
            remedy="If it only orders the rows, set {no_split_at_gaps}.",
            should_warn=False,
        )
        return order._replace(continues_sequence=order.continues_sequence & ~is_gap)
    if split_at_gaps is None:
        add_reader_note(
            f'{location}: the intervals of "{name}" are unequal, and it only orders the rows.',
            remedy="If a longer interval means missing steps, set {split_at_gaps}.",
            should_warn=False,
        )
    return order


def _parse_numbered_labels(labels: NDArray) -> NDArray:
    """Return the number in each label that has the text of the first label around it, and otherwise NaN."""
    codes, distinct_labels = pd.factorize(labels, use_na_sentinel=False)
    matches = [_NUMBERED_LABEL_PATTERN.fullmatch(str(label)) for label in distinct_labels]
    affixes = matches[0] and matches[0].group(1, 3)
    return np.array([int(match[2]) if match and match.group(1, 3) == affixes else np.nan for match in matches])[codes]


def _passes_midnight(steps: NDArray, file_increments: NDArray) -> bool:
    """Return whether `steps` are times of day that increase in the file, except from an evening to a morning."""
    if steps.dtype.kind != "m" or steps.max() >= 2 * _HALF_DAY:
        return False
    decrements = file_increments[file_increments < np.timedelta64(0)]
    return bool(0 < len(decrements) < len(file_increments) and (decrements < -_HALF_DAY).all())


def _is_counter(name: str, steps: NDArray, positive_increments: NDArray) -> bool:
    """Return whether `steps` number the steps 1, 2, 3, as opposed to being ids or times."""
    key = normalize_name(name)
    if steps.dtype.kind not in "if" or is_unnamed(name) or _ID_OR_TIMESTAMP_PATTERN.fullmatch(key):
        return False
    is_unit = positive_increments == 1
    if not is_unit.any() or (steps != steps.round()).any():  # steps such as 0, 10, 20 are not consecutive by design
        return False
    return key in COUNTER_NAMES or bool(steps.max() < MAX_STEP_NUMBER and is_unit.mean() >= MIN_UNIT_INCREMENT_SHARE)


def _report_ties(
    columns: NamedColumns, column_index: int, row_indices: NDArray, is_tie: NDArray, *, is_allowed: bool
) -> None:
    """Note that some rows of one sequence have equal steps or, unless that `is_allowed`, refuse them."""
    body = columns.body
    name = columns.names[column_index]
    position = int(is_tie.argmax())
    first_index, second_index = sorted(row_indices[position : position + 2].tolist())
    if is_allowed and normalize_name(name) not in COUNTER_NAMES:
        add_reader_note(
            f'{body.format_location(second_index)}: rows with the same "{name}" follow the order of the file '
            f"({is_tie.sum():,} in all).",
            remedy="If they belong to different sequences, set {sequence}.",
            should_warn=False,
        )
        return
    raise InputError(
        f"{body.format_location(second_index)}: one sequence has two rows for {name} "
        f"{body.get_row(second_index)[column_index]} (the other is on line {body.line_numbers[first_index]}).",
        parameter="sequence",
        remedy="Select the column that distinguishes them with {sequence}, or several: {sequence} condition,chain. To "
        'keep the order of the file, set {step} "".',
    )
