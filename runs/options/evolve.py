"""The options of `learnscape evolve`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from learnscape.runs.options.shared import FileOptions, ScheduleOption, SeedOption
from learnscape.worlds.defaults import SCHEDULE
from learnscape.worlds.niche import defaults

__all__ = ["EvolveOptions"]

_DEFAULT_LAGS_TEXT = ",".join(map(str, defaults.LAGS))


@dataclass(frozen=True)
class EvolveOptions(FileOptions):
    """The input file, the length of the run, and the arguments of `NicheWorld`."""

    table: Annotated[Path | None, Argument(help="A CSV or Excel file. By default, monthly sunspot numbers.")] = None
    target: Annotated[str | None, Option(help="The column to predict.")] = None
    over: Annotated[
        list[str] | None, Option(help="One or two columns that span the grid, as a,b. By default, row order.")
    ] = None
    inputs: Annotated[
        list[str] | None, Option(help="The columns that formulas read. By default, all other numeric columns.")
    ] = None
    lags: Annotated[
        str | None, Option(help=f"The lags of the target, or none. Without --over the default is {_DEFAULT_LAGS_TEXT}.")
    ] = None
    functions: Annotated[str, Option(help="The functions in formulas, such as edmonds,exp,log,path.py:name.")] = (
        defaults.FUNCTIONS
    )
    steps: Annotated[int, Option(help="The number of generations.")] = defaults.STEPS
    consolidate: Annotated[
        int, Option(help="The number of further generations with no variation and high locality.")
    ] = defaults.RUN_CONSOLIDATION_STEPS
    population: Annotated[int, Option(help="The number of formulas.")] = defaults.POPULATION
    depth: Annotated[int, Option(help="The depth of the initial trees.")] = defaults.DEPTH
    tournament: Annotated[int, Option(help="The number of entrants in each tournament.")] = defaults.TOURNAMENT
    locality: Annotated[float, Option(help="Each entrant is the nearest of this many formulas.")] = defaults.LOCALITY
    neighbourhood: Annotated[
        str, Option(help="The number of rows on which entrants are scored, or all for global genetic programming.")
    ] = str(defaults.NEIGHBORHOOD)
    crossover: Annotated[float, Option(help="The probability of crossover for each offspring.")] = defaults.CROSSOVER
    mutation: Annotated[float, Option(help="The probability of mutation for any other offspring.")] = defaults.MUTATION
    max_size: Annotated[
        int | None, Option(help=f"The maximum number of nodes in a formula. By default {defaults.MAX_SIZE}.")
    ] = None
    parsimony: Annotated[float, Option(help="The penalty for each node, added to log(error).")] = defaults.PARSIMONY
    scaling: Annotated[bool, Option("--scaling", help="Fit an intercept and a slope to each formula.")] = (
        defaults.SCALING
    )
    tuning: Annotated[int, Option(help="The number of tuning steps on a new formula's constants.")] = defaults.TUNING
    annealing: Annotated[float, Option(help="The factor by which locality grows each generation.")] = defaults.ANNEALING
    schedule: ScheduleOption = SCHEDULE
    seed: SeedOption = None
