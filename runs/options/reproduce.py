"""The options of `learnscape reproduce`."""

from dataclasses import dataclass
from typing import Annotated

import typer

from learnscape.runs.reproductions import defaults

__all__ = ["NAME_HELP", "ReproduceOptions"]

#: The names are repeated here because their registry imports the numerical libraries.
NAME_HELP = """One of: red-blue, tagging, convergence, kalish, suchow, sunspots, fitness, coverage, dominance, species,
domains, consolidation, compositionality, regularity, mixed-priors, tipping-point, compression. By default, all."""


@dataclass(frozen=True)
class ReproduceOptions:
    """The arguments of `reproduce`. A `name` of None selects every reproduction."""

    name: Annotated[str | None, typer.Argument(help=NAME_HELP)] = None
    seed: Annotated[int, typer.Option(help="The first of the consecutive seeds that the runs use.")] = defaults.SEED
