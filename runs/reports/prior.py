"""The report of `learnscape prior`."""

from dataclasses import asdict, replace

from learnscape import viz
from learnscape.agents._base.validation import resolve_seed
from learnscape.analysis.priors import defaults
from learnscape.analysis.priors.estimation import estimate_prior
from learnscape.analysis.priors.result import PriorEstimate
from learnscape.runs.options.prior import PriorOptions
from learnscape.runs.reports.chains import load_learners_task, read_chains
from learnscape.runs.reports.report import MAX_PRINTED_ROWS, Report

__all__ = ["build_prior_report"]


def build_prior_report(options: PriorOptions) -> Report:
    """Read the table that `options` names, and report the result of `estimate_prior`."""
    state_columns = _parse_state_columns(options)
    options = replace(options, state=state_columns, states=_parse_states(options), seed=resolve_seed(options.seed))
    task = None if options.task is None else load_learners_task(options.task, options.bottleneck, options.file_format)
    known_states = task.features if task else options.states or ()
    estimate = estimate_prior(
        read_chains(options, state_columns, known_states, is_numeric=options.numeric),
        options.chain,
        options.generation,
        list(state_columns),
        condition=options.condition,
        states=options.states,
        numeric=options.numeric,
        complete_state=options.complete_state,
        task=task,
        bottleneck=options.bottleneck,
        rule=options.rule,
        by=options.by,
        seed=options.seed,
    )

    subject = "The prior fitted to" if task else "The stationary distribution of"
    report = Report(
        "prior",
        asdict(options),
        title=f"{subject} {', '.join(state_columns)} in {options.table.name}",
        tables={"estimate": estimate.table},
        metadata=_build_metadata(estimate),
        notes=estimate.notes,
        figures={"prior": lambda: viz.prior_overview(estimate)},
    )
    if estimate.leaving is not None:
        if len(estimate.table) <= MAX_PRINTED_ROWS:
            report.tables["leaving"] = estimate.leaving
        else:
            report.saved_tables["leaving"] = estimate.leaving
    if estimate.rules is not None:
        report.tables["rules"] = estimate.rules
    if estimate.counts is not None:
        report.saved_tables["counts"] = estimate.counts
    return report


def _parse_state_columns(options: PriorOptions) -> list[str]:
    """Split `--state a,b` for numeric states. A comma that is followed by a space is part of a column's name."""
    columns = options.state or [defaults.STATE_COLUMN]
    if options.numeric and len(columns) == 1 and ", " not in columns[0]:
        return columns[0].split(",")
    return columns


def _parse_states(options: PriorOptions) -> list[str] | None:
    """Split `--states a,b,c`. If the option is repeated, each value is one state."""
    if not options.states:
        return None
    if len(options.states) == 1:
        return [state.strip() for state in options.states[0].split(",")]
    return options.states


def _build_metadata(estimate: PriorEstimate) -> dict[str, object]:
    metadata: dict[str, object] = {
        "determined": estimate.determined,
        "unseen": estimate.unseen,
        "forgotten": estimate.forgotten,
        "generations_to_forget": estimate.generations_to_forget,
        "rule": estimate.rule,
    }
    if estimate.conditions:
        metadata["conditions"] = {name: _build_metadata(part) for name, part in estimate.conditions.items()}
    return metadata
