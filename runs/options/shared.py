"""The options that several commands share."""

import signal
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, cast

import typer

from learnscape.runs.readers.file_format import FILE_FORMAT_NAMES, FileFormat


def join_repeated(values: list[str] | None) -> str | None:
    """Join the values of a repeated option, so that `--over a --over b` equals `--over a,b`."""
    return ",".join(values or []) or None


JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document instead of tables.")]
OutOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Write CSV tables, figures and run.json here."),
]
ModelOutOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Write model.json, tables and figures here."),
]
SeedOption = Annotated[int | None, typer.Option(help="The random seed. By default one is generated, and reported.")]
ScheduleOption = Annotated[str, typer.Option(help="The update order: synchronous, shuffled, fixed or random.")]


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """The options of every command that reads a file. There is one for each key of `FileFormat`."""

    encoding: Annotated[str | None, typer.Option(help="The encoding, such as cp1252. Detected by default.")] = None
    separator: Annotated[str | None, typer.Option(help="The separator, such as ';'. Detected by default.")] = None
    sheet: Annotated[str | None, typer.Option(help="A workbook's sheet, by name or by number from 1.")] = None
    decimal: Annotated[str | None, typer.Option(help="The decimal mark, '.' or ','. Detected by default.")] = None
    date_order: Annotated[str | None, typer.Option(help="For dates such as 01/02/03: dmy, mdy or ymd.")] = None
    missing: Annotated[
        str | None, typer.Option(help='Markers of missing values, as -99,n.d., or "" for none. Detected by default.')
    ] = None

    @property
    def file_format(self) -> FileFormat:
        """These options, as the keyword arguments of a reader."""
        return cast(FileFormat, {name: getattr(self, name) for name in FILE_FORMAT_NAMES})


def exit_if_interrupted(metadata: Mapping[str, object]) -> None:
    """Exit with the shell's code for Ctrl-C, if the `metadata` of a report says that its run was interrupted."""
    if metadata.get("interrupted"):
        raise typer.Exit(128 + signal.SIGINT)
