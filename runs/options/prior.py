"""The options of `learnscape prior`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from learnscape.analysis.priors import defaults
from learnscape.runs.options.shared import FileOptions, SeedOption

__all__ = ["ChainOptions", "PriorOptions"]


@dataclass(frozen=True)
class ChainOptions(FileOptions):
    """A file of chains, and its columns apart from the state."""

    table: Annotated[Path, typer.Argument(help="A table with a row for each generation of each chain.")]
    chain: Annotated[str, typer.Option(help="The column that identifies the chain.")] = defaults.CHAIN_COLUMN
    generation: Annotated[str, typer.Option(help="The column of generation numbers.")] = defaults.GENERATION_COLUMN
    condition: Annotated[
        str | None,
        typer.Option(
            help=f"A column whose values are analyzed separately. By default {defaults.CONDITION_COLUMN}, if it "
            'exists; "" for none.'
        ),
    ] = None


@dataclass(frozen=True)
class PriorOptions(ChainOptions):
    """A file of chains, and the arguments of `estimate_prior`."""

    state: Annotated[
        list[str] | None,
        typer.Option(help=f"The column of states, by default {defaults.STATE_COLUMN}. With --numeric, one or more."),
    ] = None
    states: Annotated[
        list[str] | None,
        typer.Option(help="All possible states, including unobserved ones: a,b,c, or repeat the option."),
    ] = None
    numeric: Annotated[
        bool, typer.Option("--numeric", help="The states are measurements: estimate their mean and standard deviation.")
    ] = False
    complete_state: Annotated[
        bool,
        typer.Option(
            "--complete-state",
            help="With --numeric: the states are all that learners transmit, and have no recording error.",
        ),
    ] = False
    task: Annotated[str | None, typer.Option(help="The task whose prior is fitted: name, file or path.py:Name.")] = None
    bottleneck: Annotated[
        int | None, typer.Option(help="With --task: the number of utterances per learner. Required for a task file.")
    ] = None
    rule: Annotated[
        str | None,
        typer.Option(
            help="With --task: sample or map. By default the intervals hold under each that the data do not reject."
        ),
    ] = None
    by: Annotated[
        str, typer.Option(help="With a task that has groups: fit a mass for each group, or for each hypothesis.")
    ] = defaults.FIT_BY
    seed: SeedOption = None
