"""The options of `learnscape measure`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from learnscape.analysis.priors.defaults import CHAIN_COLUMN, CONDITION_COLUMN, GENERATION_COLUMN
from learnscape.analysis.signals import defaults
from learnscape.runs.options.shared import FileOptions, SeedOption

__all__ = ["MeasureOptions"]

ITEM_HELP = """The columns that identify what a signal is for: a,b or repeat the option. Without them, each signal is
matched with the nearest of the next generation."""
MEANING_HELP = "The columns that describe an item, for Mantel's test of structure: a,b or repeat the option."
CONDITION_HELP = f'The column of conditions. By default {CONDITION_COLUMN}, if it exists; "" for none.'
PERMUTATIONS_HELP = "The least number of permutations in Mantel's test."


@dataclass(frozen=True)
class MeasureOptions(FileOptions):
    """A file of responses, and the arguments of `measure_chains`."""

    table: Annotated[Path, typer.Argument(help="A table with a row for each word or text of each generation.")]
    chain: Annotated[str, typer.Option(help="The column that identifies the chain.")] = CHAIN_COLUMN
    generation: Annotated[str, typer.Option(help="The column of generation numbers.")] = GENERATION_COLUMN
    signal: Annotated[str, typer.Option(help="The column of words or texts.")] = defaults.SIGNAL_COLUMN
    item: Annotated[list[str] | None, typer.Option(help=ITEM_HELP)] = None
    meaning: Annotated[list[str] | None, typer.Option(help=MEANING_HELP)] = None
    condition: Annotated[str | None, typer.Option(help=CONDITION_HELP)] = None
    unit: Annotated[str, typer.Option(help="What edits and lengths count: character or word.")] = defaults.UNIT
    permutations: Annotated[int, typer.Option(help=PERMUTATIONS_HELP)] = defaults.PERMUTATIONS
    seed: SeedOption = None
