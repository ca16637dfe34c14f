"""Reading the output directory of a finished sweep."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.notebook import format_html
from learnscape.runs.readers.escaping import unescape_text
from learnscape.runs.reports.manifest import RUN_FORMAT_VERSION

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["Sweep", "convert_to_cells"]

#: From version 3.1, pandas parses floats exactly by default, and deprecates this option.
_EXACT_FLOAT_OPTIONS = {"float_precision": "round_trip"} if pd.__version__.startswith(("2.", "3.0.")) else {}


class Sweep:
    """The tables of a finished sweep. Each is read when it is first used.

    Args:
        path: The output directory of the sweep.

    Attributes:
        output_directory: `path`, as a Path.
        experiment: The keys of the experiment, with the top-level defaults filled in.
        finished_count: The number of finished runs.
        resumed_count: How many of the finished runs were already stored when the sweep was last started.
        failed_count: The number of failed runs.

    Raises:
        InputError: The run.json in `path` is not that of a sweep, or has a later format.
        OSError: `path` has no run.json.
    """

    def __init__(self, path: str | Path) -> None:
        self.output_directory = Path(path)
        run_document = _read_run_document(self.output_directory)
        self.experiment: dict[str, Any] = run_document["parameters"]
        self.finished_count: int = run_document["finished"]
        self.resumed_count: int = run_document["resumed"]
        self.failed_count: int = run_document["failed"]

    def __repr__(self) -> str:
        counts = f"{self.finished_count:,} runs finished, {self.failed_count:,} failed"
        return f"<Sweep in {self.output_directory}: {counts}>"

    def _repr_html_(self) -> str:
        return format_html(repr(self).strip("<>"), self.summary if self.finished_count else None)

    @cached_property
    def results(self) -> pd.DataFrame:
        """A row for each finished run, with its parameters, `replicate`, `seed` and measures."""
        if not self.finished_count:
            return pd.DataFrame()
        return self._read_table("results.csv")

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each condition and `measure`, with `mean`, `low`, `high`, `runs` and, if requested, `exact`."""
        return self._read_table("summary.csv", "measure")

    @cached_property
    def series(self) -> pd.DataFrame:
        """A row for each run and collected `step`.

        Raises:
            InputError: The sweep was run without a time series.
        """
        if not self.experiment["series"]:
            raise InputError(
                "This sweep has no time series. Run it again with series=10, for every tenth step.", parameter="series"
            )
        return self._read_table("series.csv")

    @cached_property
    def failures(self) -> pd.DataFrame:
        """A row for each failed run, with its parameters, `replicate`, `seed`, `error` and `traceback`."""
        if not self.failed_count:
            return pd.DataFrame(columns=["replicate", "seed", "error", "traceback"])
        return self._read_table("failures.csv", "error", "traceback")

    def figure(self) -> "Figure":
        """Plot the measures against the varied parameters.

        Returns:
            The figure of sweep.png.
        """
        from learnscape.viz.sweeps import sweep_overview

        return sweep_overview(self.summary)

    def _read_table(self, file_name: str, *text_names: str) -> pd.DataFrame:
        """Read a table with the text columns `text_names`. The experiment gives the types of the parameters."""
        values_by_name = {name: [value] for name, value in self.experiment["fixed"].items()} | self.experiment["vary"]
        values_by_name |= {name: [] for name in text_names}
        table = pd.read_csv(
            self.output_directory / file_name,
            dtype=dict.fromkeys(values_by_name, str),
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
            **_EXACT_FLOAT_OPTIONS,
        )
        for name in table.columns.intersection(list(values_by_name)):
            table[name] = _restore_values(table[name], values_by_name[name])
        return table.rename(columns=unescape_text)


def convert_to_cells(values: Sequence[Any]) -> list[Any]:
    """Return the table cell for each of the `values` of a parameter.

    A list or a mapping becomes JSON. So does text that would look like another of `values`, as "1" does beside 1.

    >>> convert_to_cells([1, "1", "01", [1, 2]])
    [1, '"1"', '01', '[1, 2]']
    """
    cells = [json.dumps(value) if isinstance(value, list | dict) else value for value in values]
    other_spellings = {str(cell) for cell, value in zip(cells, values, strict=True) if not isinstance(value, str)}
    return [
        json.dumps(value) if isinstance(value, str) and value in other_spellings else cell
        for cell, value in zip(cells, values, strict=True)
    ]


def _restore_values(column: pd.Series, values: Sequence[Any]) -> pd.Series:
    """Replace each cell of `column` by the one of `values` that it spells, or else by its unescaped text."""
    values_by_text = {
        str(cell): cell if isinstance(value, list | dict) else value
        for cell, value in zip(convert_to_cells(values), values, strict=True)
    }
    codes, cells = pd.factorize(column, use_na_sentinel=False)
    texts = [unescape_text(cell) if isinstance(cell, str) else cell for cell in cells]
    return pd.Series([values_by_text.get(text, text) for text in texts]).take(codes).set_axis(column.index)


def _read_run_document(output_directory: Path) -> dict[str, Any]:
    path = output_directory / "run.json"
    try:
        run_document = json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}.", parameter="path") from None
    if not isinstance(run_document, dict) or run_document.get("command") != "sweep":
        raise InputError(f"{output_directory} does not contain a finished sweep.", parameter="path")
    if run_document["format"] > RUN_FORMAT_VERSION:
        raise InputError(f"{output_directory} was written by a later release. Upgrade learnscape.", parameter="path")
    return run_document
