"""The options of `learnscape fit`."""

from dataclasses import dataclass
from typing import Annotated

import typer

from learnscape.analysis.priors import defaults
from learnscape.runs.options.prior import ChainOptions
from learnscape.runs.options.shared import SeedOption

__all__ = ["FitOptions"]

TASK_HELP = """Your function from parameters to a finite task, as path.py:name, or a task's name or file. A name can fix
parameters: "two-languages(ambiguity=0)"."""
BOUNDS_HELP = "A parameter to fit, as NAME=LOW,HIGH. Repeat it for each. The name rule fits the rule's exponent."


@dataclass(frozen=True, kw_only=True)
class FitOptions(ChainOptions):
    """A file of chains, and the arguments of `fit_parameters`."""

    state: Annotated[str, typer.Option(help="The column of states.")] = defaults.STATE_COLUMN
    task: Annotated[str, typer.Option(help=TASK_HELP)]
    bounds: Annotated[list[str] | None, typer.Option(help=BOUNDS_HELP)] = None
    bottleneck: Annotated[int | None, typer.Option(help="Utterances per learner. By default, the task's.")] = None
    rule: Annotated[str, typer.Option(help="sample, map, or an exponent on the posterior.")] = defaults.FIT_RULE
    seed: SeedOption = None
