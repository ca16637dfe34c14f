"""The rows below a header that are not data: further header rows, units, comments, footers and totals."""

import re
from collections.abc import Sequence

import numpy as np

from learnscape.agents._base.validation import format_list
from learnscape.runs.readers.cell_parsing import (
    ERROR_VALUE_PATTERN,
    MISSING_MARKERS,
    is_number,
    normalize_name,
    parse_number,
)
from learnscape.runs.readers.dates import is_date
from learnscape.runs.readers.notes import add_reader_note
from learnscape.runs.readers.raw_table import RawTable
from learnscape.runs.readers.values.cells import MAX_QUOTED_LENGTH
from learnscape.runs.readers.values.durations import is_duration

__all__ = [
    "drop_extra_rows",
    "find_value_columns",
    "is_import_id_row",
    "is_rule_row",
    "is_unit",
    "is_value",
    "note_skipped_rows",
]

#: A logger writes a row of units and one of statistics, and a survey one of questions and one of ids.
MAX_EXTRA_HEADER_ROWS = 3
MAX_FOOTER_ROWS = 50
#: The part of the table that shows which columns hold numbers, dates or times.
SAMPLE_ROW_COUNT = 20
SAMPLE_COLUMN_COUNT = 200
#: A total may differ from the sum of its column by this fraction, because of rounding.
TOTAL_TOLERANCE = 1e-3

_UNIT_PATTERN = re.compile(
    r"[\[(].*[\])]|[^\d<>]*[°%‰µμ²³Ω$€£].*|[a-z]+\d?/[a-z]+\d?|(?:[a-z]+-?\d? )*[a-z]+-\d"
    r"|[kcdmnuhMG]?(?:m[23]?|g|s|l|w|wh|j|pa|hz|v|a|n|b|mol|bar|cal)|[chkft]|deg(?:rees?)? ?[cfk]?|pp[mb]|db|rpm"
    r"|(?:sec|second|min|minute|hr|hour|day|week|month|year|yr|meter|metre|gram|volt|lb|unit|count)s?"
    r"|percent|usd|eur|gbp|avg|smp|tot|ts|rn|y{2,4}[-/.]?m.*|dd?[-/.]m.*|hh?:mm.*",
    re.IGNORECASE,
)
_RULE_PATTERN = re.compile(r"[-=+:_ ]*[-=_]{3}[-=+:_ ]*")
#: Text such as "Source: a survey", "(120 rows)" or "End of data".
_SENTENCE_PATTERN = re.compile(r"[#*©].+|[-=_`~]{3,}|[^\d]+:( .*)?|[\[(].*[\])]|\S+ \S+ .+|\d+ (rows?|records?)")
_TOTAL_PATTERN = re.compile(r"((grand )?totals?|sum):?")
_MEAN_PATTERN = re.compile(r"(mean|average):?")


def is_value(cell: str) -> bool:
    """Return whether `cell` is a number, a date or a time."""
    return is_number(cell) or is_date(cell) or is_duration(cell)


def is_unit(cell: str) -> bool:
    """Return whether `cell` looks like a unit of measurement, such as kg, [m] or W m-2."""
    return bool(_UNIT_PATTERN.fullmatch(cell)) and not is_number(cell) and not ERROR_VALUE_PATTERN.fullmatch(cell)


def is_import_id_row(row: Sequence[str]) -> bool:
    """Return whether `row` is the last of the three header rows of a Qualtrics export."""
    return any(cell.startswith('{"ImportId"') for cell in row)


def is_rule_row(row: Sequence[str]) -> bool:
    """Return whether `row` is a line of dashes, as database clients and Markdown write below a header."""
    return all(_RULE_PATTERN.fullmatch(cell) for cell in row if cell)


def note_skipped_rows(rows: RawTable, reason: str) -> None:
    """Add a note that `rows`, if there are any, were skipped. `reason` completes "skipped as"."""
    if not len(rows):
        return
    line_numbers = rows.line_numbers.tolist()
    if len(rows) == 1:
        location = rows.format_location(0)
    elif line_numbers[-1] - line_numbers[0] == len(rows) - 1:
        location = f"{rows.name}, {rows.row_noun}s {line_numbers[0]} to {line_numbers[-1]}"
    else:
        location = f"{rows.name}, {rows.row_noun}s {format_list(line_numbers)}"
    text = (rows.separator or ",").join(rows.get_row(0))
    excerpt = text if len(text) <= MAX_QUOTED_LENGTH else text[:MAX_QUOTED_LENGTH] + "…"
    add_reader_note(f'{location}: skipped as {reason} ("{excerpt}").')


def drop_extra_rows(body: RawTable, header: list[str]) -> RawTable:
    """Return `body`, the rows below `header`, without those that are not data. Each exclusion causes a note."""
    if len(header) == 1:
        _note_blank_lines(body)
    if len(header) == 1 or not len(body) or body.is_verbatim:
        return body
    extra_header_count = _count_extra_header_rows(body, header)
    note_skipped_rows(body[:extra_header_count], "units or descriptions of the columns")
    header_rows = [header, *(body.get_row(row_index) for row_index in range(extra_header_count))]
    body = body[extra_header_count:]
    body = _drop_rows(body, _find_repeated_rows(body, header_rows), "a repeated header")
    body = _drop_rows(body, _find_comments(body, len(header)), "a comment")
    footer_start = _find_footer(body, len(header))
    note_skipped_rows(body[footer_start:], "a note below the table")
    body = body[:footer_start]
    summary_start = _find_summary(body)
    note_skipped_rows(body[summary_start:], "a total or mean of the rows above")
    return body[:summary_start]


def _note_blank_lines(body: RawTable) -> None:
    """Note the blank lines in a table of one column, where they may stand for missing values."""
    gap_indices = np.flatnonzero(np.diff(body.line_numbers) > 1)
    if len(gap_indices):
        add_reader_note(
            f"{body.format_location(gap_indices[0])}: a blank {body.row_noun} below it was skipped, as was any other. "
            "For a missing value, write NA."
        )


def _drop_rows(body: RawTable, row_indices: Sequence[int], reason: str) -> RawTable:
    if not row_indices:
        return body
    is_dropped = np.zeros(len(body), bool)
    is_dropped[row_indices] = True
    note_skipped_rows(body[is_dropped], reason)
    return body[~is_dropped]


def find_value_columns(rows: RawTable) -> list[int]:
    """Return the indices of the columns that hold mostly numbers, dates or times in `rows`."""
    column_indices = []
    for column_index in range(min(rows.row_lengths.max(initial=0), SAMPLE_COLUMN_COUNT)):
        cells = [cell for cell in rows.get_column(column_index) if cell.lower() not in MISSING_MARKERS]
        if sum(map(is_value, cells)) > len(cells) / 2:
            column_indices.append(column_index)
    return column_indices


def _count_extra_header_rows(body: RawTable, header: list[str]) -> int:
    rows = [body.get_row(row_index) for row_index in range(min(len(body), MAX_EXTRA_HEADER_ROWS))]
    for row_index, row in enumerate(rows):
        if is_import_id_row(row):
            return row_index + 1
    count = 0
    while count < len(rows) and _is_extra_header_row(rows[count], header, body[count + 1 :][:SAMPLE_ROW_COUNT]):
        count += 1
    return count


def _is_extra_header_row(row: list[str], header: list[str], rows_below: RawTable) -> bool:
    """Return whether `row` has units or descriptions wherever `rows_below` have values."""
    if is_rule_row(row) or set(row) <= {"", "-"}:  # a dash is the unit of a count
        return True
    if any(is_value(cell) for cell in row if cell != "1"):  # 1 is the unit of a ratio
        return False
    value_indices = set(find_value_columns(rows_below))
    texts = {index: cell for index, cell in enumerate(row) if cell.lower() not in MISSING_MARKERS}
    if any(cell in rows_below.get_column(index) for index, cell in texts.items() if index not in value_indices):
        return False  # it has a label of the data
    descriptions = [cell for index, cell in texts.items() if index in value_indices]
    words = [cell for cell in descriptions if cell != "1"]
    if not words:
        return False
    if all(map(is_unit, words)) or any(normalize_name(word) in map(normalize_name, header) for word in words):
        return True
    # One word among numbers is a typing error, and a repeated word is a marker such as "n.d.".
    has_distinct_words = len(set(words)) == len(descriptions) == len(value_indices) > 1
    return has_distinct_words and all(word[0].isalpha() and not ERROR_VALUE_PATTERN.fullmatch(word) for word in words)


def _find_repeated_rows(body: RawTable, header_rows: list[list[str]]) -> list[int]:
    """Return the indices of the copies of `header_rows` that concatenated files contain."""
    row_indices = body.find_text_rows()
    repeated_indices = []
    for header in header_rows:
        is_candidate = body[row_indices].get_column(len(header) - 1) == header[-1]
        repeated_indices += [index for index in row_indices[is_candidate].tolist() if body.get_row(index) == header]
    return repeated_indices


def _find_comments(body: RawTable, width: int) -> list[int]:
    """Return the indices of the rows that are one cell that starts with "# ", or are such a line split at spaces."""
    is_split = body.separator == " "
    row_indices = np.flatnonzero(body.row_lengths != width if is_split else body.row_lengths == 1)
    prefix = "#" if is_split else "# "
    first_cells = body[row_indices].get_column(0)
    return [index for index, cell in zip(row_indices.tolist(), first_cells, strict=True) if cell[:2] == prefix]


def _find_footer(body: RawTable, width: int) -> int:
    """Return the index of the first of the trailing rows of text that are no data, or the number of rows."""
    start = len(body)
    while start > max(1, len(body) - MAX_FOOTER_ROWS) and _may_be_footer(_join_words(body, start - 1)):
        start -= 1
    if start == len(body):
        return start
    sample = body[:start][:SAMPLE_ROW_COUNT]
    value_indices = find_value_columns(sample)
    has_sentences = any(map(_SENTENCE_PATTERN.fullmatch, sample.get_column(0)))
    for row_index in range(start, len(body)):
        row = _join_words(body, row_index)
        follows_blank_line = body.line_numbers[row_index] > body.line_numbers[row_index - 1] + 1
        if len(row) == 1 and (follows_blank_line or row[0].startswith("#")):
            return row_index
        has_values = any(is_value(row[index]) for index in value_indices if index < len(row))
        if 0 in value_indices:
            is_footer = follows_blank_line or len(row) != width or not has_values
        else:
            is_sentence = bool(_SENTENCE_PATTERN.fullmatch(row[0])) and not has_sentences
            is_footer = is_sentence and not has_values and (len(row) < width or follows_blank_line)
        if is_footer:
            return row_index
    return len(body)


def _join_words(body: RawTable, row_index: int) -> list[str]:
    """Return a row, as one cell if spaces separate its cells and it has no values or is not as long as the first."""
    row = body.get_row(row_index)
    is_prose = len(row) != body.row_lengths[0] or (not any(map(is_value, row)) and any(map(is_value, body.get_row(0))))
    starts_with_value = row[0].lower() in MISSING_MARKERS or is_value(row[0])
    return [" ".join(row)] if body.separator == " " and is_prose and not starts_with_value else row


def _may_be_footer(row: list[str]) -> bool:
    if is_value(row[0]) or row[0].lower() in MISSING_MARKERS:
        return False
    return len(row) == 1 or bool(_SENTENCE_PATTERN.fullmatch(row[0]))


def _find_summary(body: RawTable) -> int:
    """Return the index of the first of the last two rows that summarize the others, or the number of rows."""
    for start in (len(body) - 2, len(body) - 1):
        if start >= 2 and all(_is_summary(body.get_row(index), body[:start]) for index in range(start, len(body))):
            return start
    return len(body)


def _is_summary(row: list[str], rows_above: RawTable) -> bool:
    """Return whether `row` is labeled as a total or a mean, and is that for some column of `rows_above`."""
    labels = [cell.lower() for cell in row[:2]]
    is_total = any(map(_TOTAL_PATTERN.fullmatch, labels))
    if not is_total and not any(map(_MEAN_PATTERN.fullmatch, labels)):
        return False
    for column_index, cell in enumerate(row):
        for decimal_mark in ".,":
            stated_value = parse_number(cell, decimal_mark)
            if np.isnan(stated_value):
                continue
            terms = np.array([parse_number(term, decimal_mark) for term in rows_above.get_column(column_index)])
            terms = terms[~np.isnan(terms)]
            if len(terms) and np.isclose(terms.sum() if is_total else terms.mean(), stated_value, rtol=TOTAL_TOLERANCE):
                return True
    return False
