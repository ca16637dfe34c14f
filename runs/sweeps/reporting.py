"""The report of a finished sweep, in its saved form and in its printed form."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from learnscape import viz
from learnscape.runs.reports.report import MAX_PRINTED_ROWS, Report
from learnscape.runs.sweeps.experiment import Experiment
from learnscape.runs.sweeps.plan import Run, RunFailure, SweepPlan
from learnscape.runs.sweeps.simulations import CONVERGED_MEASURE
from learnscape.viz.sweep_axes import list_numeric_parameters
from learnscape.worlds.graphs.metrics import GRAPH_METRICS
from learnscape.worlds.interaction.defaults import CONVERGENCE_STEP_MEASURE

__all__ = ["build_sweep_report", "format_summary"]

MAX_PRINTED_MEASURES = 4
#: The most failures, or unmixed conditions, that the notes list.
MAX_LISTED_CONDITIONS = 5
#: When measures are omitted, this many are still taken from the end, where those of the whole population are.
_TRAILING_MEASURE_COUNT = 2


def build_sweep_report(
    plan: SweepPlan,
    summary: pd.DataFrame,
    *,
    failures: Mapping[Run, RunFailure],
    resumed_count: int,
    unmixed_conditions: Sequence[int],
    run_counts_by_versions: Sequence[tuple[Mapping[str, str], int]],
) -> Report:
    """Build the report that saves summary.csv, the figures and run.json.

    `unmixed_conditions` holds indices. `run_counts_by_versions` starts with the installation that began the sweep.
    """
    experiment = plan.experiment
    finished_count = experiment.run_count - len(failures)
    notes = list(plan.notes)
    if resumed_count:
        notes.append(f"{resumed_count:,} of the runs were already in the output directory.")
    if len(run_counts_by_versions) > 1:
        notes.append("The runs come from different versions of the software, which installations in run.json lists.")
    for (name, circumstances), count in plan.ignored_counts.items():
        notes.append(
            f"{name} has no effect {circumstances}, as in {count:,} of {experiment.condition_count:,} conditions."
        )
    if failures:
        notes += _describe_failures(experiment, failures)
    is_censored = summary.loc[summary["measure"] == CONVERGED_MEASURE, "mean"].astype(float).round(9) < 1
    if is_censored.any():
        notes.append(
            f"In {is_censored.sum():,} of {experiment.condition_count:,} conditions some runs did not "
            f"converge, so there is no mean convergence_step. restricted_convergence_step counts such a run as "
            f"{experiment.step_count:,} steps, and is a lower bound."
        )
    if unmixed_conditions:
        notes += _describe_unmixed_conditions(experiment, unmixed_conditions)
    figures = {"sweep": lambda: viz.sweep_overview(summary)}
    if len(list_numeric_parameters(summary)) > 1:
        figures["heatmap"] = lambda: viz.heatmap_overview(summary)
    return Report(
        "sweep",
        experiment.to_document(),
        title=f"{finished_count:,} {experiment.world} runs of {experiment.step_count:,} steps, "
        f"{experiment.replicate_count:,} in each condition (seed {experiment.seed})",
        tables={"summary": summary},
        metadata={
            "finished": finished_count,
            "resumed": resumed_count,
            "failed": len(failures),
            "ignored": sorted({name for name, _ in plan.ignored_counts}),
            "unmixed": [experiment.get_condition_values(index) for index in unmixed_conditions],
            "installations": [{"versions": versions, "runs": count} for versions, count in run_counts_by_versions],
        },
        notes=notes,
        figures=figures,
        versions=run_counts_by_versions[0][0] if run_counts_by_versions else None,
    )


def format_summary(report: Report) -> Report:
    """Return `report` for printing: a row for each condition, with "mean ± margin" for a few measures."""
    summary = report.tables["summary"]
    if summary.empty:
        return replace(report, tables={})
    caption = "Means over replicates, ± their 95% intervals" if (summary["runs"] > 1).any() else "Single runs"
    if "exact" in summary:
        caption += ", with exact values in brackets"
    notes = [f"{caption}. summary.csv has every measure.", *report.notes]
    return replace(report, tables={"summary": _pivot_summary(summary)}, notes=notes)


def _describe_failures(experiment: Experiment, failures: Mapping[Run, RunFailure]) -> list[str]:
    """Count `failures`, and list one replicate for each of a few distinct pairs of a condition and a message."""
    first_replicates: dict[tuple[int, str], int] = {}
    for run, failure in sorted(failures.items()):
        first_replicates.setdefault((run.condition_index, failure.message), run.replicate)
    notes = [f"{len(failures):,} of {experiment.run_count:,} runs failed, and failures.csv lists them:"]
    for (condition_index, message), replicate in list(first_replicates.items())[:MAX_LISTED_CONDITIONS]:
        location = ", ".join([*_format_varied_values(experiment, condition_index), f"replicate {replicate}"])
        notes.append(f"  {location}: {message}")
    if user_traceback := next((failure.traceback for _, failure in sorted(failures.items()) if failure.traceback), ""):
        notes.append(f"The first exception in your code:\n{user_traceback}")
    return notes


def _describe_unmixed_conditions(experiment: Experiment, condition_indices: Sequence[int]) -> list[str]:
    notes = [
        f"In {len(condition_indices):,} of {experiment.condition_count:,} conditions the first run had not mixed, so "
        "their averages may depend on the start. Run for more steps, unless the world has several stable states."
    ]
    if experiment.varied_values:
        for condition_index in condition_indices[:MAX_LISTED_CONDITIONS]:
            notes.append("  " + ", ".join(_format_varied_values(experiment, condition_index)))
    return notes


def _format_varied_values(experiment: Experiment, condition_index: int) -> list[str]:
    values = experiment.get_condition_values(condition_index)
    return [f"{name} = {values[name]}" for name in experiment.varied_values]


def _pivot_summary(summary: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each condition. Only the rows that will be printed get cells for their measures."""
    varied_names = list(summary.columns[: summary.columns.get_loc("measure")])
    printed_measures = _select_printed_measures(summary)
    cells_by_condition: dict[tuple, dict[str, str]] = {}
    for row in summary.itertuples(index=False):
        cells = cells_by_condition.setdefault(tuple(row[: len(varied_names)]), {})
        if len(cells_by_condition) <= MAX_PRINTED_ROWS and row.measure in printed_measures:
            cells[row.measure] = _format_estimate(row)
    return pd.DataFrame(
        [dict(zip(varied_names, map(str, values), strict=True)) | cells for values, cells in cells_by_condition.items()]
    )


def _select_printed_measures(summary: pd.DataFrame) -> list[str]:
    names = [name for name in summary["measure"].unique() if name not in (*GRAPH_METRICS, CONVERGENCE_STEP_MEASURE)]
    if len(names) > MAX_PRINTED_MEASURES:
        names = [name for name in names if name != "distance"]
    if len(names) > MAX_PRINTED_MEASURES:
        names = names[: MAX_PRINTED_MEASURES - _TRAILING_MEASURE_COUNT] + names[-_TRAILING_MEASURE_COUNT:]
    return names


def _format_estimate(summary_row: Any) -> str:
    text = f"{summary_row.mean:#.4g}"
    if summary_row.runs > 1:
        text += f" ± {summary_row.high - summary_row.mean:.2g}"
    if pd.notna(getattr(summary_row, "exact", None)):
        text += f" ({summary_row.exact:#.4g})"
    return text
