"""Detection of the separator of a text file."""

import itertools
import re
from collections.abc import Sequence

from learnscape.runs.readers.cell_parsing import is_number, normalize_name

__all__ = ["detect_separator"]

DETECTED_SEPARATORS = ",;\t|"
#: The separator is detected from at most this many characters and lines.
DETECTION_CHARACTER_COUNT = 20_000
DETECTION_LINE_COUNT = 100
#: A quoted cell, or the edge attributes that networkx writes in braces, may contain any separator.
_OPAQUE_CELL_PATTERN = re.compile(r'"[^"]*"|\{\'.*\}')


def detect_separator(text: str, required_names: Sequence[str], *, allow_space_separator: bool) -> str:
    """Return the separator of the file that starts with `text`. A file of one column gets a tab.

    Args:
        text: The first lines of the file.
        required_names: Column names that the header must contain.
        allow_space_separator: Whether spaces separate the cells of any file that has no other separator.
    """
    if hint := re.match(r'"?sep=([^"\r\n])"?[\r\n]', text):  # a first line that Excel understands
        return hint[1]
    lines = text[:DETECTION_CHARACTER_COUNT].splitlines()[:DETECTION_LINE_COUNT]
    lines = [line for line in lines if line.strip(" " + DETECTED_SEPARATORS)]
    header_separators = _find_header_separators(lines, required_names)
    if len(header_separators) == 1:
        return header_separators[0]
    data_lines = [line for line in lines if not line.startswith("#")] or lines  # all of them may start with a hashtag
    sample = _OPAQUE_CELL_PATTERN.sub("x", "\n".join(data_lines))
    if _is_aligned_with_spaces(sample.splitlines()):
        return " "
    present_separators = [separator for separator in DETECTED_SEPARATORS if separator in sample]
    if len(present_separators) == 1 and all(present_separators[0] in line for line in sample.splitlines()):
        return present_separators[0]
    if present_separators:
        import clevercsv

        dialect = clevercsv.Detector().detect(sample, delimiters=list(DETECTED_SEPARATORS))
        if dialect and dialect.delimiter:
            return dialect.delimiter
    return " " if allow_space_separator else "\t"


def _find_header_separators(lines: Sequence[str], required_names: Sequence[str]) -> list[str]:
    """Return the separators that split some line into all `required_names`, and at least one more cell."""
    required_keys = set(map(normalize_name, required_names))
    if not required_keys:
        return []

    def list_keys(line: str, separator: str | None) -> set[str]:
        return {normalize_name(cell.strip('" ')) for cell in line.removeprefix("# ").split(separator)}

    keys_by_separator = {separator: [list_keys(line, separator) for line in lines] for separator in DETECTED_SEPARATORS}
    separators = [
        separator for separator, rows in keys_by_separator.items() if any(required_keys < keys for keys in rows)
    ]
    if any(required_keys <= keys for rows in keys_by_separator.values() for keys in rows):
        return separators
    # A sentence may contain the names too, so spaces must also split the next line into as many cells.
    for line, next_line in itertools.pairwise(lines):
        has_equal_lengths = len(line.removeprefix("# ").split()) == len(next_line.split())
        if required_keys <= list_keys(line, None) and has_equal_lengths:
            return [" "]
    return []


def _is_aligned_with_spaces(lines: Sequence[str]) -> bool:
    """Return whether most lines are equally many numbers between spaces, below as many names."""
    rows = [line.split(" ") for line in (re.sub(" +", " ", line.strip(" ")) for line in lines)]
    width = len(rows[len(rows) // 2]) if rows else 0
    full_rows = [row for row in rows if len(row) == width]
    numeric_count = sum(all(map(is_number, row)) for row in full_rows)
    has_names = any(not re.search(r"[,;\t|]|(^| )[-+]?\d", " ".join(row)) for row in full_rows)
    return width > 1 and has_names and numeric_count >= len(rows) / 2
