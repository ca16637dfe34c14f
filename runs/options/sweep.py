"""The options of `learnscape sweep`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

__all__ = ["SweepOptions"]


@dataclass(frozen=True)
class SweepOptions:
    """The experiment to run, where to store its results, and where to execute it."""

    experiment: Annotated[Path, typer.Argument(help="An experiment file, such as study.toml.")]
    out: Annotated[Path, typer.Option(metavar="DIR", help="The output directory. A sweep resumes from it.")]
    workers: Annotated[int | None, typer.Option(help="The number of processes. By default, one for each core.")] = None
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")] = None
    series: Annotated[int | None, typer.Option(metavar="N", help="Write series.csv, with every Nth step.")] = None
