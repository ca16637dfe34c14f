"""The options of `learnscape contexts`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from learnscape.analysis.contexts.defaults import DEFAULT_EFFORT, DEFAULT_MAX_CONTEXTS
from learnscape.runs.options.shared import FileOptions, SeedOption

__all__ = ["ContextsOptions"]


@dataclass(frozen=True)
class ContextsOptions(FileOptions):
    """The table to fit, the roles of its columns, and the settings of the search."""

    table: Annotated[Path, typer.Argument(help="A CSV or Excel file.")]
    target: Annotated[str, typer.Option(help="The column to predict.")]
    inputs: Annotated[list[str] | None, typer.Option(help="The columns to predict from, as a,b. By default all.")] = (
        None
    )
    over: Annotated[list[str] | None, typer.Option(help="The columns that conditions may use. By default all.")] = None
    categories: Annotated[list[str] | None, typer.Option(help="Columns whose numbers are category labels.")] = None
    functions: Annotated[str | None, typer.Option(help="The functions in formulas, such as add,exp,path.py:name.")] = (
        None
    )
    max_contexts: Annotated[int, typer.Option(help="The maximum number of contexts. 1 gives one global formula.")] = (
        DEFAULT_MAX_CONTEXTS
    )
    effort: Annotated[float, typer.Option(help="The search budget, as a multiple of the default.")] = DEFAULT_EFFORT
    template: Annotated[
        str | None, typer.Option(help="The form of every law, such as a+b*temp. A name that is no column is fitted.")
    ] = None
    weights: Annotated[str | None, typer.Option(help="The column with the weight of each row.")] = None
    select: Annotated[
        int | None,
        typer.Option(help="Report this row of the Pareto front, instead of the model that the search chose."),
    ] = None
    holdout: Annotated[float, typer.Option(help="The fraction of rows held out to measure the error, or 0.")] = 0.2
    include_rows: Annotated[
        bool, typer.Option("--include-rows", help="Store up to 4,000 rows of the table in the model that --out saves.")
    ] = False
    seed: SeedOption = None
