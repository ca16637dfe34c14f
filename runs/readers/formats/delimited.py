"""Splitting a text file into cells.

The first and last lines, where titles, headers and footers are, become strings. The lines between them go to pandas in
blocks. A block that pandas cannot read as it is also becomes strings, so that both routes give the same cells.
"""

import codecs
import csv
import io
import itertools
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from learnscape.agents._base.errors import InputError
from learnscape.runs.readers.files import decode_text
from learnscape.runs.readers.formats.blocks import MAX_CELL_COUNT, CellGrid, RowBlock, StringBlock, clean_cells
from learnscape.runs.readers.formats.pandas_block import BlockLayout, IrregularBlockError, PandasBlock

__all__ = ["Dialect", "convert_to_utf8", "split_text"]

#: The first lines hold the longest preamble, a header, and then the sample of rows that determines the layout.
HEAD_LINE_COUNT = 120
LAYOUT_SAMPLE_ROWS = 50
TAIL_LINE_COUNT = 20
#: pandas is faster only if the lines between the first and the last are this many times as long as the first.
MIN_MIDDLE_RATIO = 2
#: pandas needs about ten times this much memory to parse a block. Smaller blocks are slower.
BLOCK_BYTES = 8_000_000
#: pandas has a cost for each column of each block, which would be quadratic in the columns with fewer lines.
MIN_BLOCK_LINE_COUNT = 2000
#: An extra last line. It ends up inside a cell only if a quotation mark is never closed.
_END_SENTINEL = "\x03"


class Dialect(NamedTuple):
    """How a text file is written.

    Attributes:
        separator: The cell separator.
        decimal_mark: The decimal mark, or None to infer it.
        is_verbatim: Whether learnscape wrote the file, so that any quoted text is a cell exactly as it stands.
    """

    separator: str
    decimal_mark: str | None
    is_verbatim: bool


class _UnclosedQuoteError(InputError):
    """A quoted cell does not end within the lines that were split."""


def convert_to_utf8(name: str, content: bytes, encoding: str | None) -> bytes:
    """Return `content` as UTF-8 in normal form C, without a byte order mark. By default `encoding` is detected."""
    if encoding or not _is_normalized_utf8(content):
        content = unicodedata.normalize("NFC", decode_text(name, content, encoding)).encode(errors="replace")
    if b"\0" in content:
        line_number = content.count(b"\n", 0, content.index(b"\0")) + 1
        raise InputError(
            f"{name}, line {line_number} contains a NUL character.", remedy="Save it as CSV, or set {encoding}."
        )
    return content.removeprefix(codecs.BOM_UTF8)


def _is_normalized_utf8(content: bytes) -> bool:
    """Return whether `content` needs no conversion, without holding all of it as text."""
    if b"\0" in content:  # UTF-16
        return False
    if content.isascii():
        return True
    try:
        blocks = _slice_blocks(content, 0, len(content), BLOCK_BYTES)
        return all(unicodedata.is_normalized("NFC", str(block, "utf-8")) for block in blocks)
    except UnicodeError:
        return False


def split_text(name: str, content: bytes, dialect: Dialect) -> CellGrid:
    """Split `content`, in UTF-8, into cells."""
    separator = dialect.separator
    # Each cell takes at least one byte.
    if len(content) > MAX_CELL_COUNT and content.count(separator.encode()) + content.count(b"\n") > MAX_CELL_COUNT:
        raise InputError(f"{name} has more than {MAX_CELL_COUNT:,} cells, which is the limit.")
    head_end = 0
    for _ in range(HEAD_LINE_COUNT):
        head_end = content.find(b"\n", head_end) + 1 or len(content)
    tail_start = len(content)
    for _ in range(TAIL_LINE_COUNT):
        tail_start = content.rfind(b"\n", 0, max(tail_start - 1, 0)) + 1
    has_long_middle = tail_start - head_end > MIN_MIDDLE_RATIO * head_end
    if has_long_middle and separator.isascii():
        try:
            return _split_in_blocks(name, content, slice(head_end, tail_start), dialect)
        except _UnclosedQuoteError:
            pass  # a cell may span two blocks
    return CellGrid([_split_with_csv(name, memoryview(content), 1, dialect)[0]])


def _split_in_blocks(name: str, content: bytes, middle: slice, dialect: Dialect) -> CellGrid:
    head, line_number = _split_with_csv(name, memoryview(content)[: middle.start], 1, dialect)
    sample_indices = np.flatnonzero(head.row_lengths)[-LAYOUT_SAMPLE_ROWS:]
    sample_rows = [head.get_row(index) for index in sample_indices]
    layout = BlockLayout.from_sample(sample_rows, dialect.separator, dialect.decimal_mark)
    block_bytes = max(BLOCK_BYTES, MIN_BLOCK_LINE_COUNT * middle.start // HEAD_LINE_COUNT)
    blocks: list[RowBlock] = [head]
    for lines in _slice_blocks(content, middle.start, middle.stop, block_bytes):
        block: RowBlock
        try:
            block = PandasBlock(lines, line_number, layout)
            line_number += len(block.row_lengths)
        except IrregularBlockError:
            block, line_number = _split_with_csv(name, lines, line_number, dialect)
        blocks.append(block)
    tail, _ = _split_with_csv(name, memoryview(content)[middle.stop :], line_number, dialect)
    return CellGrid([*blocks, tail], layout.decimal_mark)


def _slice_blocks(content: bytes, start: int, end: int, min_bytes: int) -> Iterator[memoryview]:
    """Yield whole lines of `content[start:end]`, at least `min_bytes` at a time."""
    while start < end:
        block_end = content.find(b"\n", start + min_bytes, end) + 1 or end
        yield memoryview(content)[start:block_end]
        start = block_end


def _split_with_csv(
    name: str, content: memoryview, first_line_number: int, dialect: Dialect
) -> tuple[StringBlock, int]:
    """Return the rows in `content`, and the number of the line that follows them."""
    text = str(content, "utf-8")
    lines = itertools.chain(io.StringIO(text, newline="" if dialect.is_verbatim else None), [_END_SENTINEL])
    reader = csv.reader(lines, delimiter=dialect.separator, skipinitialspace=True)
    cells: list[str] = []
    cell_counts = []
    line_offsets = [0]  # of each row, and of the line after the last
    try:
        for row in reader:
            if reader.line_num - line_offsets[-1] > 1 and _has_unclosed_quote(row, dialect):
                raise csv.Error
            cells += row
            cell_counts.append(len(row))
            line_offsets.append(reader.line_num)
    except csv.Error:
        raise _UnclosedQuoteError(
            f"{name}, line {first_line_number + line_offsets[-1]}: a quotation mark is not closed, or a cell is longer "
            f'than {csv.field_size_limit():,} characters. Write a cell that is a quotation mark as """".'
        ) from None
    # The last row is the sentinel.
    line_numbers = first_line_number + np.array(line_offsets[:-1])
    cleaned_cells = clean_cells(cells[:-1], has_apostrophes="'" in text)
    return StringBlock(cleaned_cells, np.array(cell_counts[:-1], int), line_numbers[:-1]), int(line_numbers[-1])


def _has_unclosed_quote(row: list[str], dialect: Dialect) -> bool:
    """Return whether a cell of a multi-line row runs to the end of the file, or begins as a lone quotation mark."""
    if row[-1].endswith(_END_SENTINEL):
        return True
    return not dialect.is_verbatim and any(cell.startswith(dialect.separator) and "\n" in cell for cell in row)
