"""The options of `learnscape predict`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from learnscape.runs.options.shared import FileOptions

__all__ = ["PredictOptions"]


@dataclass(frozen=True)
class PredictOptions(FileOptions):
    """The saved model, and the table to apply it to."""

    model: Annotated[Path, typer.Argument(help="A model.json from `learnscape contexts --out`.")]
    table: Annotated[Path, typer.Argument(help="A CSV or Excel file with the columns that the model uses.")]
    functions: Annotated[str | None, typer.Option(help="Your own functions in the model, as path.py:name.")] = None
