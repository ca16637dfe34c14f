"""The options of `learnscape hmm train` and `learnscape hmm decode`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from learnscape.analysis.hmm import defaults
from learnscape.runs.options.markov import LinesOption, SequenceOption, SplitAtGapsOption, StepOption
from learnscape.runs.options.shared import FileOptions, SeedOption

__all__ = ["HmmDecodeOptions", "HmmTrainOptions"]

TableArgument = Annotated[Path, typer.Argument(help="Sequences, with a row for each symbol or for each sequence.")]
SymbolOption = Annotated[
    str | None,
    typer.Option(help="The column of symbols (by default: symbol, word, token or observation), or a range: t1:t9."),
]
StateOption = Annotated[str | None, typer.Option(help="The column of known states. By default: state or tag.")]


@dataclass(frozen=True)
class HmmTrainOptions(FileOptions):
    """The training data of `learnscape hmm train`, and the settings of the estimation."""

    table: TableArgument
    model: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the model here, as JSON.")] = None
    symbol: SymbolOption = None
    state: StateOption = None
    sequence: SequenceOption = None
    step: StepOption = None
    split_at_gaps: SplitAtGapsOption = None
    lines: LinesOption = False
    smoothing: Annotated[
        float, typer.Option(help="With known states: the pseudocount. 0 gives relative frequencies.")
    ] = defaults.SMOOTHING
    states: Annotated[int | None, typer.Option(help="Fit this many hidden states to the symbols alone.")] = None
    restarts: Annotated[int, typer.Option(help="With --states: the number of random starts.")] = defaults.RESTART_COUNT
    iterations: Annotated[int, typer.Option(help="With --states: the iteration limit of Baum–Welch.")] = (
        defaults.MAX_ITERATIONS
    )
    seed: SeedOption = None


@dataclass(frozen=True)
class HmmDecodeOptions(FileOptions):
    """The model and the sequences of `learnscape hmm decode`."""

    model: Annotated[Path, typer.Argument(help="A saved model.")]
    table: TableArgument
    symbol: SymbolOption = None
    state: StateOption = None
    sequence: SequenceOption = None
    step: StepOption = None
    split_at_gaps: SplitAtGapsOption = None
    lines: LinesOption = False
