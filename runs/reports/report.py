"""The result of a command, which is printed as text or JSON, saved in an output directory, or shown by the app."""

import json
import math
import platform
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from rich.console import Console
from rich.table import Table
from rich.text import Text

from learnscape.runs.readers.notes import take_reader_notes
from learnscape.runs.reports.output_directory import commit_files, open_staging_directory
from learnscape.runs.reports.writers import write_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["FIGURE_DPI", "Report", "format_cell", "get_installed_versions"]

FIGURE_DPI = 120
MAX_PRINTED_ROWS = 20
#: The line width when standard output is not a terminal.
REDIRECTED_WIDTH = 200
_VERSIONED_PACKAGES = ("learnscape", "mesa", "numpy", "numba")
_CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass
class Report:
    """The result of one command.

    Attributes:
        command: The name of the command.
        parameters: The values that reproduce the run, including the seed.
        title: The first printed line.
        text: Preformatted text, printed below the title.
        tables: Tables that are printed, included in the JSON document, and saved.
        hidden_columns: Columns of `tables` that are not printed, to keep lines short.
        metadata: Scalar results for the JSON document and run.json. `notes` states them in words.
        notes: Sentences printed below the tables. The pending notes of the readers are inserted before them.
        saved_tables: Long tables, which are only saved.
        figures: Functions that create each figure. They are called only when the report is saved.
        documents: Functions that write a JSON file to a path, such as a model's `save`.
        versions: The versions of the software that computed the results. By default, the installed ones.
    """

    command: str
    parameters: Mapping[str, Any]
    title: str = ""
    text: str = ""
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    hidden_columns: tuple[str, ...] = ()
    metadata: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    saved_tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    figures: dict[str, Callable[[], "Figure"]] = field(default_factory=dict)
    documents: dict[str, Callable[[Path], None]] = field(default_factory=dict)
    versions: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        self.notes = [*take_reader_notes(), *self.notes]

    def emit_output(self, as_json: bool, output_directory: Path | None) -> None:
        """Save the report if there is an `output_directory`, and print it even if saving fails."""
        try:
            if output_directory is not None:
                self.save_files(output_directory)
        finally:
            if as_json:
                self.print_json()
            else:
                self.print_text()
        if output_directory is not None:
            print(f"Wrote the results to {output_directory}.", file=sys.stderr)

    def print_json(self) -> None:
        """Print the parameters, metadata, tables and notes as one JSON document."""
        records = {name: _reset_named_index(table).to_dict("records") for name, table in self.tables.items()}
        print(json.dumps(self._build_document(records), indent=2, allow_nan=False))

    def print_text(self) -> None:
        """Print the title, the text, the first rows of each table, and the notes."""
        is_terminal = sys.stdout.isatty()
        console = Console(markup=False, highlight=False, emoji=False, width=None if is_terminal else REDIRECTED_WIDTH)
        if self.title:
            console.print(_replace_control_characters(self.title), style="bold")
        if self.text:
            console.print(_replace_control_characters(self.text), soft_wrap=True)
        for table in self.tables.values():
            console.print()
            console.print(_build_rich_table(self.select_visible_part(table, MAX_PRINTED_ROWS)))
            if len(table) > MAX_PRINTED_ROWS:
                console.print(f"… and {len(table) - MAX_PRINTED_ROWS:,} more rows, which --out and --json include.")
        if self.notes:
            console.print()
            console.print(_replace_control_characters("\n".join(self.notes)), soft_wrap=not is_terminal)

    def select_visible_part(self, table: pd.DataFrame, max_row_count: int) -> pd.DataFrame:
        """Return the first rows of `table`, without the `hidden_columns` and with a named index as a column."""
        return _reset_named_index(table.head(max_row_count).drop(columns=list(self.hidden_columns), errors="ignore"))

    def save_files(self, output_directory: str | Path) -> None:
        """Replace the previous run's files in `output_directory` by those of this report."""
        with open_staging_directory(Path(output_directory)) as staging_directory:
            self.save_staged_files(staging_directory)

    def save_staged_files(self, staging_directory: Path) -> None:
        """Add the documents, the tables as CSV and the figures as PNG to `staging_directory`, and commit its files."""
        for name, write_document in self.documents.items():
            write_document(staging_directory / f"{name}.json")
        for name, table in (self.tables | self.saved_tables).items():
            write_table(staging_directory / f"{name}.csv", _reset_named_index(table))
        run_document = self._build_document({"versions": self.versions or get_installed_versions()})
        try:
            for name, create_figure in self.figures.items():
                create_figure().savefig(staging_directory / f"{name}.png", dpi=FIGURE_DPI)
        except Exception as error:
            if not isinstance(error, OSError):  # a figure that cannot be drawn must not cost the tables or the model
                commit_files(staging_directory, run_document)
            raise
        commit_files(staging_directory, run_document)

    def _build_document(self, extra_fields: Mapping[str, Any]) -> dict[str, Any]:
        document = {
            "command": self.command,
            "parameters": self.parameters,
            **self.metadata,
            **extra_fields,
            "notes": self.notes,
        }
        return _convert_to_json_types(document)


def get_installed_versions() -> dict[str, str]:
    """Return the versions of Python and of the packages that determine the results."""
    return {"python": platform.python_version()} | {name: version(name) for name in _VERSIONED_PACKAGES}


def _reset_named_index(table: pd.DataFrame) -> pd.DataFrame:
    return table.reset_index(allow_duplicates=True) if any(table.index.names) else table


def _replace_control_characters(value: object) -> str:
    """Return `value` as text in which a terminal finds no escape sequence."""
    return _CONTROL_CHARACTER_PATTERN.sub("\ufffd", str(value))


def _build_rich_table(table: pd.DataFrame) -> Table:
    rich_table = Table(box=None, pad_edge=False, header_style="bold")
    for name, dtype in table.dtypes.items():
        header = Text(_replace_control_characters(name))
        rich_table.add_column(header, justify="right" if dtype.kind in "iuf" else "left", overflow="fold")
    for row in table.itertuples(index=False):
        rich_table.add_row(*(Text(format_cell(value)) for value in row))
    return rich_table


def format_cell(value: object) -> str:
    """Format a cell of a table for reading, with about four digits."""
    if value is None or value is pd.NA or (isinstance(value, float) and math.isnan(value)):
        return "–"
    if not isinstance(value, float | np.floating):
        return _replace_control_characters(value)
    number = float(value)
    if 1000 <= abs(number) < 1e9:
        return f"{number:.0f}"
    if number == 0 or 0.001 <= abs(number) < 1:
        return f"{number:.4f}"
    return f"{number:#.4g}"


def _convert_to_json_types(value: Any) -> Any:
    """Convert `value` recursively. A missing or non-finite number becomes None."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _convert_to_json_types(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_convert_to_json_types(item) for item in value]
    if value is None or value is pd.NA or (isinstance(value, float) and not math.isfinite(value)):
        return None
    return value if isinstance(value, str | int | float) else str(value)
