"""A user's file as rows of cells, before the header is found or any column is interpreted."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Unpack

import numpy as np
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.runs.readers.file_format import FileFormat, check_file_format
from learnscape.runs.readers.files import Source, Upload, is_workbook, load_file
from learnscape.runs.readers.formats.blocks import CellGrid, ParsedNumbers
from learnscape.runs.readers.formats.delimited import Dialect, convert_to_utf8, split_text
from learnscape.runs.readers.formats.separators import DETECTION_CHARACTER_COUNT, detect_separator
from learnscape.runs.readers.notes import add_reader_note
from learnscape.runs.reports.manifest import is_saved_file

__all__ = ["RawTable", "read_raw_table"]

MAX_FILE_BYTES = 200_000_000
WORKBOOK_EXTENSIONS = (".xlsx", ".xlsm", ".xlsb", ".ods")
#: The format of the tables that learnscape saves. It overrides the options, which describe the user's other files.
_SAVED_FORMAT = FileFormat(encoding=None, separator=",", decimal=".")


@dataclass(frozen=True, eq=False)
class RawTable:
    """A selection of the non-blank rows of a file, as stripped strings. A row ends at its last non-empty cell.

    Attributes:
        name: The file name.
        separator: The cell separator, or "" for a workbook.
        file_format: The options that the user set.
        grid: The cells of the whole file.
        grid_rows: The index in `grid` of each row, ascending.
        grid_columns: The column of `grid` at which each row starts, or one index for all rows.
        row_lengths: The number of cells in each row.
        line_numbers: The line of the file on which each row begins, counting from 1.
        text_column_indices: The columns that are known to hold labels or remarks, whatever their cells look like.
        is_verbatim: Whether learnscape saved the file. Then the first row is the header, every other row is data, and
            nothing is guessed.
    """

    name: str
    separator: str
    file_format: FileFormat
    grid: CellGrid
    grid_rows: NDArray
    grid_columns: int | NDArray
    row_lengths: NDArray
    line_numbers: NDArray
    text_column_indices: frozenset[int] = field(default_factory=frozenset)
    is_verbatim: bool = False

    def __len__(self) -> int:
        return len(self.grid_rows)

    def __getitem__(self, rows: slice | NDArray) -> "RawTable":
        """Select rows, in the order of the file, by a slice, a mask or ascending indices."""
        return replace(
            self,
            grid_rows=self.grid_rows[rows],
            grid_columns=self.grid_columns if isinstance(self.grid_columns, int) else self.grid_columns[rows],
            row_lengths=self.row_lengths[rows],
            line_numbers=self.line_numbers[rows],
        )

    def get_row(self, row_index: int) -> list[str]:
        """Return the cells of one row."""
        start = self.grid_columns if isinstance(self.grid_columns, int) else self.grid_columns[row_index]
        return self.grid.get_row(self.grid_rows[row_index])[start:]

    def get_column(self, column_index: int) -> NDArray:
        """Return one cell of every row, or "" where the row is too short."""
        if isinstance(self.grid_columns, int):
            return self.grid.get_cells(self.grid_columns + column_index, self.grid_rows)
        cells = np.empty(len(self), object)
        for start in np.unique(self.grid_columns).tolist():
            has_start = self.grid_columns == start
            cells[has_start] = self.grid.get_cells(start + column_index, self.grid_rows[has_start])
        return cells

    def get_parsed_numbers(self, column_index: int) -> ParsedNumbers | None:
        """Return the part of a column that pandas parsed as numbers, or None if there is none."""
        if not isinstance(self.grid_columns, int):
            return None
        return self.grid.get_parsed_numbers(self.grid_columns + column_index, self.grid_rows)

    def find_text_rows(self) -> NDArray:
        """Return the indices of the rows that may have no number. Only their cells are at hand as strings."""
        return np.flatnonzero(self.grid.flag_text_rows(self.grid_rows))

    def drop_leading_columns(self, count: int | NDArray) -> "RawTable":
        """Return the table without the first `count` cells of each row."""
        grid_columns = self.grid_columns + count
        return replace(
            self,
            grid_columns=grid_columns if isinstance(grid_columns, np.ndarray) else int(grid_columns),
            row_lengths=np.maximum(self.row_lengths - count, 0),
        )

    def format_location(self, row_index: int) -> str:
        """Return the file name and the line number of a row, for a message."""
        return f"{self.name}, {self.row_noun} {self.line_numbers[row_index]}"

    @property
    def row_noun(self) -> str:
        """What a message calls a row of the file."""
        return "line" if self.separator else "row"


def read_raw_table(
    source: Source,
    *,
    allow_space_separator: bool,
    required_names: Sequence[str] = (),
    **file_format: Unpack[FileFormat],
) -> RawTable:
    """Read a text file or one sheet of a workbook, either of which may be compressed.

    Args:
        source: A path or an upload.
        allow_space_separator: Whether spaces separate the cells of any file that has no other separator.
        required_names: Column names that the header must contain. They determine the sheet, and the separator of an
            ambiguous header such as `y;x, cm`.
        **file_format: The options in `FileFormat`.
    """
    file_format = check_file_format(file_format)
    name, content = load_file(source, MAX_FILE_BYTES)
    if is_workbook(content) or name.lower().endswith(WORKBOOK_EXTENSIONS):
        from learnscape.runs.readers.formats.workbooks import split_workbook

        grid = split_workbook(name, content, file_format.get("sheet"), required_names)
        return _select_filled_cells(name, "", file_format, grid)

    is_verbatim = not isinstance(source, Upload) and is_saved_file(Path(source))
    if is_verbatim:
        file_format = FileFormat(missing="") | file_format | _SAVED_FORMAT
    if file_format.get("sheet"):
        add_reader_note(f"{name} is a text file.", remedy="{sheet} has no effect on it.")
    content = convert_to_utf8(name, content, file_format.get("encoding"))
    first_lines = content[:DETECTION_CHARACTER_COUNT].decode(errors="ignore")
    separator = file_format.get("separator") or detect_separator(
        first_lines, required_names, allow_space_separator=allow_space_separator
    )
    grid = split_text(name, content, Dialect(separator, file_format.get("decimal"), is_verbatim))
    table = replace(_select_filled_cells(name, separator, file_format, grid), is_verbatim=is_verbatim)
    has_separator_hint = len(table) > 1 and table.get_row(0) in (["sep="], [f"sep={separator}"])
    return table[1:] if has_separator_hint else table


def _select_filled_cells(name: str, separator: str, file_format: FileFormat, grid: CellGrid) -> RawTable:
    """Return the table without blank rows and leading empty columns."""
    row_lengths = np.concatenate([block.row_lengths for block in grid.blocks])
    if not row_lengths.any():
        raise InputError(f"{name} is empty.")
    line_numbers = np.concatenate([block.line_numbers for block in grid.blocks])
    grid_rows = np.arange(len(row_lengths), dtype=np.int32)
    table = RawTable(name, separator, file_format, grid, grid_rows, 0, row_lengths, line_numbers)
    if not row_lengths.all():
        table = table[row_lengths > 0]
    empty_column_count = min(block.empty_column_count for block in grid.blocks)
    return table.drop_leading_columns(empty_column_count) if empty_column_count else table
