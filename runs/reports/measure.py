"""The report of `learnscape measure`."""

from dataclasses import asdict, replace

import pandas as pd

from learnscape import viz
from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import resolve_seed
from learnscape.analysis.priors.defaults import CONDITION_COLUMN
from learnscape.analysis.signals.measurement import measure_chains
from learnscape.analysis.signals.result import ChainMeasures
from learnscape.runs.options.measure import MeasureOptions
from learnscape.runs.readers.header import MissingColumnError
from learnscape.runs.readers.tables import read_table
from learnscape.runs.reports.progress import show_progress
from learnscape.runs.reports.report import Report

__all__ = ["add_chain_measures", "build_measure_report"]


def build_measure_report(options: MeasureOptions) -> Report:
    """Read the table that `options` names, and report the result of `measure_chains`."""
    options = replace(
        options,
        item=_parse_columns(options.item),
        meaning=_parse_columns(options.meaning),
        seed=resolve_seed(options.seed),
    )
    table = _read_responses(options)
    with show_progress("Measuring"):
        result = measure_chains(
            table,
            options.chain,
            options.generation,
            options.signal,
            options.item,
            options.meaning,
            options.condition,
            unit=options.unit,
            permutations=options.permutations,
            seed=options.seed,
        )
    report = Report(
        "measure",
        asdict(options),
        title=f"Chains of {options.signal} in {options.table.name}, measured in {result.unit}s: means over chains, "
        "trends per generation, contrasts and attractors",
    )
    add_chain_measures(report, result)
    return report


def add_chain_measures(report: Report, result: ChainMeasures) -> None:
    """Add the tables, the notes and the figure of `result` to `report`."""
    report.tables["endpoints"] = _select_endpoints(result.means)
    report.tables["trends"] = result.trends
    if not result.contrasts.empty:
        report.tables["contrasts"] = result.contrasts
    report.tables["attractors"] = result.attractors
    report.saved_tables.update(measures=result.measures, means=result.means)
    report.metadata["measures"] = result.measures.to_dict("records")
    report.notes += result.notes
    report.figures["measures"] = lambda: viz.signal_overview(result)


def _select_endpoints(means: pd.DataFrame) -> pd.DataFrame:
    """Return the start, the first generation that learned, and the last generation of each condition in `means`."""
    groups = means.groupby(means.get("condition", lambda _: 0), observed=True)
    return means[(groups.cumcount() < 2) | (groups.cumcount(ascending=False) == 0)]


def _parse_columns(names: list[str] | None) -> list[str]:
    """Split `--meaning a,b`. A comma that is followed by a space is part of a column's name."""
    return [part for name in names or [] for part in ([name] if ", " in name else name.split(",")) if part]


def _read_responses(options: MeasureOptions) -> pd.DataFrame:
    meaning_columns = options.meaning or []
    label_columns = [options.chain, *(name for name in options.item or [] if name not in meaning_columns)]
    optional_columns = []
    if options.condition:
        label_columns.append(options.condition)
    elif options.condition is None and CONDITION_COLUMN not in [*label_columns, *meaning_columns]:
        label_columns.append(CONDITION_COLUMN)
        optional_columns.append(CONDITION_COLUMN)
    try:
        return read_table(
            options.table,
            labels=label_columns,
            numbers=[options.generation],
            text=[options.signal],
            columns=meaning_columns,
            optional=optional_columns,
            states=[options.signal],
            others="dropped",
            **options.file_format,
        )
    except MissingColumnError as error:
        raise InputError(error.message, remedy="Name the columns with {chain}, {generation} and {signal}.") from None
