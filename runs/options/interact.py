"""The options of `learnscape interact`."""

from dataclasses import dataclass
from typing import Annotated

import typer

from learnscape.runs.options.graphs import DirectedOption, EndpointsOption, NodeLabelOption, WeightOption
from learnscape.runs.options.shared import FileOptions, SeedOption
from learnscape.runs.options.transmit import GRAPH_HELP
from learnscape.runs.options.user_code import ReportersOption
from learnscape.worlds.defaults import COLLECT_EVERY
from learnscape.worlds.interaction import defaults

__all__ = ["GAME_HELP", "InteractOptions"]

#: The names are repeated here because their registry imports the numerical libraries.
GAME_HELP = """Your own game, as path.py:Name, or one of: voter, naming, open-naming, conformity, moran, axelrod,
signalling, compression, evolving-priors. Either can have parameters: "naming(committed_share=0.1)"."""
INITIATOR_HELP = "Who is scheduled, and samples a partner: speaker or hearer. By default, the game's choice."
START_HELP = "An initial value, as FIELD=VALUE, or FIELD@NODE=VALUE for one node. It can be repeated."
CHECK_HELP = "Steps between convergence checks. By default, at most 1% of the steps so far."


@dataclass(frozen=True)
class InteractOptions(FileOptions):
    """The options of `learnscape interact`."""

    game: Annotated[str, typer.Argument(help=GAME_HELP)] = defaults.GAME
    graph: Annotated[str, typer.Option(help=GRAPH_HELP)] = defaults.GRAPH
    size: Annotated[int, typer.Option(help="The number of nodes in a named graph.")] = defaults.SIZE
    steps: Annotated[int, typer.Option(help="The number of steps, each of one update for each node.")] = defaults.STEPS
    until_converged: Annotated[bool, typer.Option("--until-converged", help="Stop at convergence.")] = False
    check_every: Annotated[int | None, typer.Option(help=CHECK_HELP)] = None
    schedule: Annotated[str, typer.Option(help="The update order: random, shuffled or fixed.")] = defaults.SCHEDULE
    initiator: Annotated[str | None, typer.Option(help=INITIATOR_HELP)] = None
    start: Annotated[list[str] | None, typer.Option(help=START_HELP)] = None
    compiled: Annotated[bool, typer.Option(help="Compile the hooks, or run them in plain Python.")] = True
    collect_every: Annotated[int, typer.Option(help="The number of steps between measurements.")] = COLLECT_EVERY
    model_reporters: ReportersOption = None
    field: Annotated[str | None, typer.Option(help="The field that colors the nodes in the figure.")] = None
    directed: DirectedOption = None
    weight: WeightOption = None
    endpoints: EndpointsOption = None
    node_label: NodeLabelOption = None
    seed: SeedOption = None
