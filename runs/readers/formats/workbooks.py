"""Reading one sheet of a workbook, with the type of each cell."""

import contextlib
import io
import unicodedata
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import format_list
from learnscape.runs.readers.cell_parsing import normalize_name
from learnscape.runs.readers.formats.blocks import MAX_CELL_COUNT, CellGrid, NumberCell, StringBlock, clean_cell
from learnscape.runs.readers.notes import add_reader_note

__all__ = ["list_sheets", "split_workbook"]

MAX_WORKBOOK_BYTES = 30_000_000
#: The number of rows of each sheet that are searched for the required column names.
SEARCHED_ROW_COUNT = 100


def split_workbook(name: str, content: bytes, sheet_name: str | None, required_names: Sequence[str]) -> CellGrid:
    """Return the cells of the sheet `sheet_name`, by default the first visible one that has all `required_names`."""
    if len(content) > MAX_WORKBOOK_BYTES:
        raise InputError(f"{name} is larger than {MAX_WORKBOOK_BYTES // 10**6} MB, the limit for a workbook.")
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as workbook:
            if sheet_name:
                sheet = _find_requested_sheet(name, workbook, sheet_name)
            else:
                sheet = _select_default_sheet(name, workbook, required_names)
            cells = _format_sheet(name, sheet)
    except CalamineError as error:
        raise InputError(f"{name} cannot be opened as a workbook ({error}). Save it again, or as CSV.") from None
    row_count, column_count = cells.shape
    return CellGrid([StringBlock(cells.ravel(), np.full(row_count, column_count), np.arange(row_count) + 1)])


def list_sheets(content: bytes) -> list[str]:
    """Return the names of a workbook's sheets. There are none if it is damaged, which reading it reports."""
    with contextlib.suppress(CalamineError), CalamineWorkbook.from_filelike(io.BytesIO(content)) as workbook:
        return workbook.sheet_names
    return []


def _find_requested_sheet(name: str, workbook: CalamineWorkbook, sheet_name: str) -> CalamineSheet:
    titles = workbook.sheet_names
    titles_by_key = {str(number): title for number, title in enumerate(titles, 1)}
    titles_by_key |= {title.strip().casefold(): title for title in titles}
    title = titles_by_key.get(sheet_name.strip().casefold())
    if title is None:
        raise InputError(
            f'{name} has no sheet "{sheet_name}". Its sheets are: {format_list(titles)}.', parameter="sheet"
        )
    return workbook.get_sheet_by_name(title, load_merged_cells=True)


def _select_default_sheet(name: str, workbook: CalamineWorkbook, required_names: Sequence[str]) -> CalamineSheet:
    worksheets = [metadata for metadata in workbook.sheets_metadata if metadata.typ == SheetTypeEnum.WorkSheet]
    hidden_titles = {metadata.name for metadata in worksheets if metadata.visible != SheetVisibleEnum.Visible}
    sheets = [workbook.get_sheet_by_name(metadata.name, load_merged_cells=True) for metadata in worksheets]
    sheets = [sheet for sheet in sheets if sheet.height]
    visible_sheets = [sheet for sheet in sheets if sheet.name not in hidden_titles]
    descriptions = {sheet.name: f'"{sheet.name}"' for sheet in sheets}
    descriptions.update({title: f'"{title}" (hidden)' for title in hidden_titles.intersection(descriptions)})
    if not sheets:
        raise InputError(f"{name} is empty.")
    if not visible_sheets:
        raise InputError(
            f"{name} has data only in {format_list(descriptions.values())}.",
            parameter="sheet",
            remedy="To read a hidden sheet, set {sheet}.",
        )
    selected_sheet = next((sheet for sheet in visible_sheets if _has_names(sheet, required_names)), visible_sheets[0])
    del descriptions[selected_sheet.name]
    if descriptions:
        add_reader_note(
            f'{name}: only the sheet "{selected_sheet.name}" was read, not {format_list(descriptions.values())}.',
            remedy="Choose another with {sheet}.",
        )
    return selected_sheet


def _has_names(sheet: CalamineSheet, column_names: Sequence[str]) -> bool:
    required_keys = set(map(normalize_name, column_names))
    rows = sheet.to_python(nrows=SEARCHED_ROW_COUNT)
    return any(required_keys <= {normalize_name(_format_cell(cell)) for cell in row} for row in rows)


def _format_sheet(name: str, sheet: CalamineSheet) -> NDArray:
    """Return a matrix of strings that starts at cell A1."""
    if sheet.total_height * sheet.total_width > MAX_CELL_COUNT:
        raise InputError(f"{name} has more than {MAX_CELL_COUNT:,} cells, which is the limit.")
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    if not rows:
        raise InputError(f'{name}: the sheet "{sheet.name}" is empty.')
    cells = np.fromiter((_format_cell(cell) for row in rows for cell in row), object).reshape(len(rows), -1)
    with contextlib.suppress(CalamineError):  # an .ods file does not report its merged cells
        for (first_row, first_column), (last_row, last_column) in sheet.merged_cell_ranges:
            if first_column == last_column and first_row < len(cells) and first_column < cells.shape[1]:
                # Only the first cell of a vertical range stores the value that all of its rows display.
                cells[first_row : last_row + 1, first_column].fill(cells[first_row, first_column])
    return cells


def _format_cell(cell: object) -> str:
    """Return text that the column parsers read as exactly the value of `cell`."""
    if isinstance(cell, str):
        return clean_cell(unicodedata.normalize("NFC", cell))
    if isinstance(cell, float):
        text = repr(cell)
        return text.removesuffix(".0") if text.endswith(".0") else NumberCell(text)
    if isinstance(cell, CellError):
        return cell.value
    return str(cell)
