"""The options of `learnscape markov`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from learnscape.analysis.markov import defaults
from learnscape.runs.options.shared import FileOptions, SeedOption

__all__ = ["LinesOption", "MarkovOptions", "SequenceOption", "SplitAtGapsOption", "StepOption"]

#: Lower than the limit in Python, because a report holds the whole simulation as a table and as JSON.
MAX_SIMULATION_LENGTH = 10**7

SequenceOption = Annotated[
    str | None,
    typer.Option(help="The columns that identify a sequence: a or a,b. By default: sequence, chain or sentence."),
]
StepOption = Annotated[
    str | None,
    typer.Option(help="The column that orders a sequence. By default: step, generation, position or time, if present."),
]
LinesOption = Annotated[bool, typer.Option("--lines", help="Each line of the file is one sequence.")]
SplitAtGapsOption = Annotated[
    bool | None,
    typer.Option(help="Split a sequence where --step skips a value. By default: for steps, and not for ids or times."),
]


@dataclass(frozen=True)
class MarkovOptions(FileOptions):
    """The input of `learnscape markov`, and the results to compute."""

    table: Annotated[Path, typer.Argument(help="A transition matrix, counts of transitions, or sequences.")]
    state: Annotated[
        str | None, typer.Option(help="The column of states (by default: state), or a wide table's columns: jan:may.")
    ] = None
    sequence: SequenceOption = None
    step: StepOption = None
    split_at_gaps: SplitAtGapsOption = None
    lines: LinesOption = False
    count: Annotated[
        str | None, typer.Option(help="The column of counts beside from and to, or '' if each row is one transition.")
    ] = None
    smoothing: Annotated[float, typer.Option(help="A pseudocount for every transition, when fitting to sequences.")] = (
        defaults.SMOOTHING
    )
    start: Annotated[str | None, typer.Option(help="The initial state for --steps and --simulate.")] = None
    steps: Annotated[int | None, typer.Option(help="Compute the distribution after this many steps.")] = None
    simulate: Annotated[
        int | None, typer.Option(max=MAX_SIMULATION_LENGTH, help="Simulate a sequence of this length.")
    ] = None
    seed: SeedOption = None
