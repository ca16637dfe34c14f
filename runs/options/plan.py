"""The options of `learnscape plan`."""

from dataclasses import dataclass
from typing import Annotated

import typer

from learnscape.analysis.priors import defaults
from learnscape.runs.options.shared import FileOptions, SeedOption

__all__ = ["PlanOptions"]


@dataclass(frozen=True)
class PlanOptions(FileOptions):
    """The arguments of `plan_experiment`, and the format of a task file."""

    task: Annotated[str, typer.Argument(help="The name or file of a task, as for transmit.")] = defaults.PLAN_TASK
    participants: Annotated[int, typer.Option(help="The total number of learners.")] = defaults.PARTICIPANT_COUNT
    bottleneck: Annotated[
        int | None, typer.Option(help="The number of utterances per learner. By default, the task's.")
    ] = None
    start: Annotated[
        str, typer.Option(help="The start of each chain: a hypothesis, rarest, prior, or even (each in turn).")
    ] = defaults.PLAN_START
    generations: Annotated[
        list[int] | None, typer.Option(help="A chain length to compare. Repeat the option for several.")
    ] = None
    with_task: Annotated[
        bool, typer.Option("--with-task", help="Analyze each design by likelihood, as prior --task does.")
    ] = False
    replicates: Annotated[int, typer.Option(help="The number of simulated experiments per design.")] = (
        defaults.REPLICATE_COUNT
    )
    seed: SeedOption = None
