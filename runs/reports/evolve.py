"""The report of `learnscape evolve`, which runs a niche world on a user's table."""

from dataclasses import asdict, replace
from typing import Any

import pandas as pd

from learnscape import viz
from learnscape.agents._base.validation import check_integer
from learnscape.agents.formulas.formula import Formula
from learnscape.runs.options.evolve import EvolveOptions
from learnscape.runs.options.shared import join_repeated
from learnscape.runs.readers.file_format import FILE_FORMAT_NAMES
from learnscape.runs.readers.problems import read_problem_table
from learnscape.runs.readers.user_code.functions import load_functions
from learnscape.runs.reports.progress import show_progress
from learnscape.runs.reports.report import Report
from learnscape.runs.reports.simulation import Interruption, catch_interrupt, run_in_parts
from learnscape.worlds.niche.model import NicheWorld

__all__ = ["build_evolve_report", "summarize_niches"]

MAX_PRINTED_SPECIES = 10
MAX_PRINTED_GENERATIONS = 6
MAX_PRINTED_FORMULA_LENGTH = 48
#: The options that are not arguments of `NicheWorld`.
_RUN_OPTION_NAMES = ("table", "steps", "consolidate", *FILE_FORMAT_NAMES)
_INTEGER_MEASURES = ("coverage", "dominant", "diversity")


def build_evolve_report(options: EvolveOptions) -> Report:
    """Run the niche world that `options` describe, and report its history and its species."""
    interruption = Interruption()
    world = _run_world(options, interruption)
    if interruption.occurred:  # the parameters then reproduce the completed generations
        consolidation_step_count = max(world.steps - options.steps, 0)
        options = replace(options, steps=min(world.steps, options.steps), consolidate=consolidation_step_count)
    report = summarize_niches(world, options)
    interruption.annotate_report(report, world)
    return report


def summarize_niches(world: NicheWorld, options: EvolveOptions) -> Report:
    """Report the generations that `world` has run, for the command and the app. `options` describe that world."""
    run_parameters = {name: getattr(options, name) for name in _RUN_OPTION_NAMES}
    summary = world.summary()
    species = world.species()
    compound = world.compound()
    history = world.collector.get_model_vars_dataframe()
    history = history.astype(dict.fromkeys(_INTEGER_MEASURES, int)).rename_axis("generation")
    largest_species = species.head(MAX_PRINTED_SPECIES)
    largest_species = largest_species.assign(formula=list(map(_truncate_formula, largest_species["formula"])))
    resolved_arguments = {"target": world.problem.target, "lags": world.problem.lags, "seed": world.seed}
    return Report(
        "evolve",
        run_parameters | _select_world_arguments(options) | resolved_arguments,
        title=_format_title(world),
        tables={
            "generations": _select_generations(history.drop(columns="dominant")),
            "largest_species": largest_species,
        },
        metadata={"summary": summary, "dominant": str(world.dominant())},
        notes=[
            f"The largest of {len(species):,} species are shown. Coverage peaked at {history['coverage'].max():,} "
            f"sites in generation {history['coverage'].idxmax():,}.",
            "A species' error is that of its formula, on the rows where the species lives. agent_error is the median "
            "error of its agents, each in its own neighbourhood.",
            f"The compound model's error is {summary['compound_error']:.4g} on the training rows, whose "
            f"standard deviation is {compound['observed'].std(ddof=0):.4g}.",
        ],
        saved_tables={"history": history, "species": species, "domains": world.domains(), "compound": compound},
        figures={"niches": lambda: viz.niche_overview(world)},
    )


def _select_world_arguments(options: EvolveOptions) -> dict[str, Any]:
    arguments = {name: value for name, value in asdict(options).items() if name not in _RUN_OPTION_NAMES}
    return arguments | {"over": join_repeated(options.over), "inputs": join_repeated(options.inputs)}


def _run_world(options: EvolveOptions, interruption: Interruption) -> NicheWorld:
    world_arguments = _select_world_arguments(options)
    step_count = check_integer("steps", options.steps, minimum=0)
    consolidation_step_count = check_integer("consolidate", options.consolidate, minimum=0)
    table = None
    if options.table is not None:
        table = read_problem_table(
            options.table,
            target=options.target,
            over=world_arguments["over"],
            inputs=world_arguments["inputs"],
            lags=options.lags,
            **options.file_format,
        )
    with show_progress("Evolving") as update_progress:
        world = NicheWorld(table, **world_arguments | {"functions": load_functions(options.functions)})
        with catch_interrupt(interruption):
            run_in_parts(world, step_count, update_progress)
            world.consolidate(consolidation_step_count)
    return world


def _format_title(world: NicheWorld) -> str:
    grid_axes = " and ".join(world.problem.over) or "row order"
    return (
        f"{len(world.sites):,} formulas predict {world.problem.target} over {grid_axes}, "
        f"for {world.steps:,} generations (seed {world.seed})"
    )


def _truncate_formula(formula: Formula) -> str:
    text = str(formula)
    if len(text) <= MAX_PRINTED_FORMULA_LENGTH:
        return text
    return text[: MAX_PRINTED_FORMULA_LENGTH - 1] + "…"


def _select_generations(history: pd.DataFrame) -> pd.DataFrame:
    """Return evenly spaced rows of `history`, including the first and the last."""
    last_row = len(history) - 1
    interval_count = MAX_PRINTED_GENERATIONS - 1
    rows = {round(i * last_row / interval_count) for i in range(MAX_PRINTED_GENERATIONS)}
    return history.iloc[sorted(rows)]
