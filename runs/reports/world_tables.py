"""Saving the tables of a world that was run in Python, as its command does."""

from pathlib import Path

from learnscape.agents._base.errors import InputError
from learnscape.runs.options.evolve import EvolveOptions
from learnscape.runs.options.interact import InteractOptions
from learnscape.runs.options.transmit import TransmitOptions
from learnscape.runs.reports.evolve import summarize_niches
from learnscape.runs.reports.interact import summarize_interaction
from learnscape.runs.reports.report import Report
from learnscape.runs.reports.transmit import summarize_transmission
from learnscape.worlds.interaction.model import InteractionWorld
from learnscape.worlds.niche.model import NicheWorld
from learnscape.worlds.transmission.model import TransmissionWorld
from learnscape.worlds.world import World

__all__ = ["save_tables"]


def save_tables(world: World, output_directory: str | Path) -> None:
    """Write the CSV tables that `--out` of the world's command writes, and a run.json that lists them.

    Args:
        world: A transmission, interaction or niche world.
        output_directory: The directory, which is created. Only files that learnscape saved there are replaced.

    Raises:
        InputError: `world` is another object, or a file of the user's would be lost.
    """
    if isinstance(world, TransmissionWorld):
        report = summarize_transmission(world, TransmitOptions())
    elif isinstance(world, InteractionWorld):
        report = summarize_interaction(world, InteractOptions())
    elif isinstance(world, NicheWorld):
        report = summarize_niches(world, EvolveOptions())
    else:
        raise InputError(f"world must be a world, not {world!r:.60}.", parameter="world")
    # The rest of that report describes the default options, which need not be this world's.
    parameters = {"steps": world.steps, "seed": world.seed}
    Report(report.command, parameters, saved_tables=report.tables | report.saved_tables).save_files(output_directory)
