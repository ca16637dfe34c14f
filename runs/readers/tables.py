"""The reader of users' tables, which every command and the app share. docs/files.md describes what it accepts."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Literal, Unpack

import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import format_list
from learnscape.runs.readers.cell_parsing import normalize_name
from learnscape.runs.readers.columns import ColumnParser
from learnscape.runs.readers.dates import is_date
from learnscape.runs.readers.file_format import FileFormat
from learnscape.runs.readers.files import Source
from learnscape.runs.readers.header import MissingColumnError, are_row_numbers, find_header, is_unnamed, split_header
from learnscape.runs.readers.notes import add_reader_note
from learnscape.runs.readers.raw_table import RawTable, read_raw_table
from learnscape.runs.readers.values.durations import is_duration

__all__ = ["read_table"]

ColumnType = Literal["typed", "numbers", "text", "labels", "dropped"]
#: The normalized names of columns that hold labels or remarks, even where these look like numbers.
_TEXT_NAME_PATTERN = re.compile(r"(tag|note|comment|remark|label|code|id|version|section)s?")


def read_table(
    source: Source | RawTable,
    *,
    numbers: Iterable[str] = (),
    text: Iterable[str] = (),
    labels: Iterable[str] = (),
    columns: Iterable[str] = (),
    optional: Iterable[str] = (),
    states: Collection[str] = (),
    index: str | None = None,
    others: Literal["typed", "numbers", "text", "dropped"] = "typed",
    allow_missing: bool = True,
    **file_format: Unpack[FileFormat],
) -> pd.DataFrame:
    r"""Read a delimited text file or a workbook, detecting its encoding, separator, header and column types.

    A requested column name matches regardless of letter case, spaces, underscores and dots.

    Args:
        source: A path, or an `Upload` that holds the file's content.
        numbers: Columns to parse as floats.
        text: Columns to keep as text.
        labels: Text columns in which a rare spelling ("Red" among "red") is replaced by the most frequent one.
        columns: Columns whose type (numbers, dates, durations or text) is inferred.
        optional: Columns that may be absent. Every other column named above is required.
        states: Columns among `text` or `labels` in which R's NA is a missing value, and pandas' 3.0 is 3.
        index: A column that, if absent, is supplied by an unnamed first column of labels.
        others: How to read the remaining columns. "typed" infers their types, and "numbers" drops a column that
            contains no number.
        allow_missing: Whether a column in `numbers`, `text` or `labels` may have missing values.
        **file_format: The options in `FileFormat`, such as `encoding`, `separator` and `sheet`.

    Returns:
        The columns in the file's order, with requested names spelled as requested. A missing value is NaN.
        Whatever was skipped, merged or assumed causes a `ReaderWarning`.

    Raises:
        InputError: A required column is absent, or the file is invalid, ambiguous or above a size limit.
        OSError: The file cannot be opened.

    Examples:
        >>> from learnscape.runs import Upload
        >>> read_table(Upload("sales.csv", b"Item;PRICE\n0011;1,5\n"), numbers=["price"]).to_dict("list")
        {'Item': ['0011'], 'price': [1.5]}
    """
    optional = list(optional)
    column_types: dict[str, ColumnType] = dict.fromkeys([*optional, *columns], "typed")
    column_types.update(dict.fromkeys(text, "text"))
    column_types.update(dict.fromkeys(labels, "labels"))
    column_types.update(dict.fromkeys(numbers, "numbers"))
    for name in column_types:
        if not isinstance(name, str):
            raise InputError(f"A column name must be text, not {name!r:.60}.")
    required_names = [name for name in column_types if name not in optional]
    header_names = [name for name in required_names if name != index and not is_unnamed(name)]
    if isinstance(source, RawTable):
        table = source
    else:
        table = read_raw_table(
            source, allow_space_separator=len(required_names) > 1, required_names=header_names, **file_format
        )

    header_index = find_header(table, header_names, list(column_types))
    header, body = split_header(table, header_index)
    header = _name_requested_columns(header, body, required_names, index)
    header_location = table.format_location(header_index)
    requested_names = _match_columns(header, list(column_types), header_location)
    if absent_names := set(required_names).difference(requested_names.values()):
        raise MissingColumnError.from_header(table, header_index, min(absent_names))
    text_indices = {
        column_index
        for column_index, name in enumerate(header)
        if column_types.get(requested_names.get(column_index, "")) in ("text", "labels")
        or (column_index not in requested_names and _TEXT_NAME_PATTERN.fullmatch(normalize_name(name)))
    }
    body = replace(body, text_column_indices=frozenset(text_indices))

    parsed_columns: dict[str, NDArray] = {}
    for column_index, name in _select_columns(header, body, requested_names, others).items():
        if name in parsed_columns:
            raise InputError(f'{header_location}: two columns are called "{name}". Rename one.')
        is_requested = column_index in requested_names
        column_type = column_types[name] if is_requested else others
        parser = ColumnParser.from_column(body, column_index, header[column_index] or name)
        if name in states:
            parser = parser.normalize_state_labels()
        is_unrequested_text = column_type == "text" and not is_requested
        parsed_columns[name] = _parse_column(parser, column_type, allow_missing=allow_missing or is_unrequested_text)
    return pd.DataFrame(parsed_columns, copy=False)


def _name_requested_columns(header: list[str], body: RawTable, names: Sequence[str], index: str | None) -> list[str]:
    """Name the unnamed columns that the caller requests, as `index` or as pandas calls them: "Unnamed: 0"."""
    header = [
        f"Unnamed: {column_index}" if not name and f"Unnamed: {column_index}" in names else str(name)
        for column_index, name in enumerate(header)
    ]
    lacks_index = index and normalize_name(index) not in map(normalize_name, header)
    if index and lacks_index and is_unnamed(header[0]) and not are_row_numbers(body.get_column(0)):
        header[0] = index
    return header


def _select_columns(
    header: list[str], body: RawTable, requested_names: dict[int, str], others: ColumnType
) -> dict[int, str]:
    """Return the names of the columns to parse, by index. Each other column that has content causes a note."""
    names_by_index: dict[int, str] = {}
    unused_names = []
    for column_index, header_name in enumerate(header):
        name = f"column {column_index + 1}" if is_unnamed(header_name) else header_name
        if column_index in requested_names:
            names_by_index[column_index] = requested_names[column_index]
        elif is_unnamed(header_name) and _is_empty(body, column_index):
            continue
        elif others == "dropped":
            unused_names.append(name)
        elif is_unnamed(header_name) and not names_by_index and not _starts_with_time(body, column_index):
            add_reader_note(f"{body.name}: {name} has no name, and was skipped as a saved index. To use it, name it.")
        elif others == "numbers" and not ColumnParser.from_column(body, column_index, name).has_numbers():
            add_reader_note(f'{body.name}: the column "{name}" has no numbers, and was skipped as remarks.')
        else:
            names_by_index[column_index] = name
    if unused_names:
        add_reader_note(f"{body.name}: these columns were not used: {format_list(unused_names)}.", should_warn=False)
    return names_by_index


def _parse_column(parser: ColumnParser, column_type: ColumnType, *, allow_missing: bool) -> NDArray:
    if column_type == "numbers":
        return parser.parse_numbers(allow_missing=allow_missing)
    if column_type == "labels":
        return parser.parse_labels(allow_missing=allow_missing)
    if column_type == "text":
        return parser.parse_text(allow_missing=allow_missing)
    return parser.infer_values()


def _match_columns(header: Sequence[str], names: Sequence[str], header_location: str) -> dict[int, str]:
    """Map column indices to the `names` that match them. An exact match takes precedence over a normalized one."""
    names_by_index: dict[int, str] = {}
    indices_by_name = defaultdict(list)
    indices_by_key = defaultdict(list)
    for index, header_name in enumerate(header):
        indices_by_name[header_name].append(index)
        indices_by_key[normalize_name(header_name)].append(index)
    for name in names:
        indices = indices_by_name[name] or indices_by_key[normalize_name(name)]
        if not indices:
            continue
        if len(indices) > 1:
            raise InputError(f'{header_location}: {len(indices)} columns are called "{name}". Rename all but one.')
        first_name = names_by_index.setdefault(indices[0], name)
        if first_name != name:
            raise InputError(f'{header_location}: "{first_name}" and "{name}" are the same column. Use one spelling.')
    return names_by_index


def _is_empty(body: RawTable, column_index: int) -> bool:
    return not body[:1].get_column(column_index)[0] and not (body.get_column(column_index) != "").any()


def _starts_with_time(body: RawTable, column_index: int) -> bool:
    """Return whether a column starts with a date or a time, which a saved index keeps as data."""
    first_cell = body[:1].get_column(column_index)[0]
    return is_date(first_cell) or is_duration(first_cell)
