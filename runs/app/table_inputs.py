"""The inputs for the table of a page, which is an example or an upload."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self

import pandas as pd
import solara

from learnscape.runs.app.controls import FormInputs, render_upload_button
from learnscape.runs.app.file_inputs import TABLE_FILE_OPTIONS, render_file_options, select_given_options
from learnscape.runs.app.page_state import PageState
from learnscape.runs.readers.files import Upload, is_workbook
from learnscape.runs.readers.formats.workbooks import list_sheets
from learnscape.runs.readers.tables import read_table

__all__ = ["TABLE_TOOLTIPS", "Columns", "get_table_name", "read_columns", "render_table_inputs"]

TABLE_TOOLTIPS = {
    "data": "A built-in table, or one that you have uploaded.",
    "sheet": "The workbook's sheet. By default, the first that has the target.",
    "seed": "The seed of all random draws. Another seed gives another run.",
}
_UPLOAD_TOOLTIP = "A table: a CSV file, other delimited text, or a workbook."


class Columns(NamedTuple):
    """The names in a table's menus: all its columns, those of numbers, and those of numbers, dates or durations."""

    names: tuple[str, ...] = ()
    numeric_names: tuple[str, ...] = ()
    ordered_names: tuple[str, ...] = ()

    @classmethod
    def from_table(cls, table: pd.DataFrame) -> Self:
        """Return the columns of `table`. One with no values is neither numeric nor ordered."""
        kinds = {name: column.dtype.kind for name, column in table.items() if column.notna().any()}
        numeric_names = tuple(name for name, kind in kinds.items() if kind in "iuf")
        return cls(tuple(table), numeric_names, tuple(name for name, kind in kinds.items() if kind in "iufmM"))

    def select_target(self, previous_target: str | None) -> str | None:
        """Return `previous_target` if it is one of these columns, and otherwise the last column of numbers."""
        return previous_target if previous_target in self.names else next(reversed(self.numeric_names), None)

    def filter_names(self, names: Iterable[str]) -> list[str]:
        """Return those of `names` that are among these columns."""
        return [name for name in names if name in self.names]


def get_table_name(data: str | Upload) -> str:
    """Return the name of an example, or the file name of an upload."""
    return data.name if isinstance(data, Upload) else data


def read_columns(upload: Upload, file_options: Mapping[str, Any]) -> Columns:
    """Read the columns of `upload`, for menus. A result always comes from the command's own reading of the file."""
    return Columns.from_table(read_table(upload, **select_given_options(file_options)))


def render_table_inputs(
    page_state: PageState,
    inputs: FormInputs,
    example_names: Iterable[str],
    select_table: Callable[[str | Upload, dict[str, Any]], None],
) -> None:
    """Render the menu of tables, the button that uploads one, and the options of an uploaded file.

    This is a hook. `select_table` receives an example's name or an upload, and the file options.
    """
    data = inputs.values["data"]
    file_options = inputs.values["file_options"]
    has_sheets = isinstance(data, Upload) and is_workbook(data.content)
    sheets = solara.use_memo(lambda: list_sheets(data.content) if has_sheets else [], [data])

    def select_name(data: str) -> None:
        select_table(page_state.uploads.get(data, data), TABLE_FILE_OPTIONS)

    def change_file_options(**changes: Any) -> None:
        select_table(data, page_state.values.peek()["file_options"] | changes)

    with solara.Div(classes=["learnscape-source"]).key("table"):
        data_input = replace(inputs, values={"data": get_table_name(data)}, on_change=select_name)
        data_input.render_select("data", [*page_state.uploads, *example_names])
        render_upload_button(page_state, _UPLOAD_TOOLTIP, lambda upload: select_table(upload, TABLE_FILE_OPTIONS))
    file_inputs = replace(inputs, values=file_options, on_change=change_file_options)
    if sheets:
        file_inputs.render_select("sheet", sheets, placeholder="the first with the target", clearable=True)
    if isinstance(data, Upload):
        other_options = {name: value for name, value in file_options.items() if name != "sheet" or not sheets}
        render_file_options(replace(file_inputs, values=other_options))
