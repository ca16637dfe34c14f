"""The parts of `learnscape transmit` that concern a language model: its inputs, its calls and their results."""

import sys
from pathlib import Path

import pandas as pd

from learnscape import analysis, viz
from learnscape.agents._base.errors import InputError
from learnscape.agents.tasks.language_models.cache import resolve_cache_path
from learnscape.agents.tasks.language_models.replies import format_failures
from learnscape.agents.tasks.language_models.task import LanguageModelTask
from learnscape.runs.options.transmit import TransmitOptions
from learnscape.runs.readers.texts import read_texts
from learnscape.runs.reports.report import Report
from learnscape.worlds.transmission import defaults
from learnscape.worlds.transmission.model import TransmissionWorld

__all__ = ["add_replies", "announce_calls", "create_model_task", "load_start_texts"]


def create_model_task(options: TransmitOptions) -> LanguageModelTask:
    """Create the task from `options`, at least one of which concerns a language model."""
    arguments = options.model_arguments
    if options.model is None:
        name = next(iter(arguments))
        raise InputError(f"{name} applies only to a language model.", parameter=name, remedy="Set {model} too.")
    if options.task != defaults.TASK or options.words:
        raise InputError("A language model is the task, so no other task or words can be given.", parameter="task")
    if options.prompt is None:
        raise InputError("A language model needs a prompt.", parameter="prompt", remedy="Set {prompt}.")
    return LanguageModelTask(**arguments)


def load_start_texts(options: TransmitOptions) -> list[str]:
    """Return the texts in the file that `options` gives as the start."""
    if options.start is None:
        raise InputError(
            "A language model's first learners need a text.", parameter="start", remedy="Name its file with {start}."
        )
    return read_texts(Path(options.start), **options.file_format)


def announce_calls(task: LanguageModelTask, call_count: int, circumstances: str) -> None:
    """State on standard error that up to `call_count` calls of `task` follow, in these `circumstances`."""
    print(
        f"Making up to {call_count:,} calls of {task.name} ({circumstances}). Replies are cached in "
        f"{resolve_cache_path(task.learner.cache_path)}, and no cached call is repeated.",
        file=sys.stderr,
    )


def add_replies(report: Report, world: TransmissionWorld, task: LanguageModelTask) -> None:
    """Add the replies in `world`, whose first task is `task`, and their analysis to `report`. This makes no call."""
    history = world.history()
    report.saved_tables["history"] = history
    report.metadata["history"] = history.to_dict("records")
    failures = history.loc[history["failure"] != "", "failure"]
    report.metadata["failures"] = failures.value_counts().to_dict()
    if len(failures):
        report.notes.append(
            f"Replies that failed: {format_failures(failures)}. Each is missing from the results, and the next learner "
            "received the text that the failed one did."
        )
    if not task.choices:
        _add_texts(report, history)
    elif world.network.neighbor_pairs.size:
        report.tables["stationary"] = world.stationary()
        report.figures["transmission"] = lambda: viz.transmission_overview(world)
    else:
        estimate = analysis.estimate_prior(history, states=task.choices, seed=world.seed)
        report.tables["stationary"] = estimate.table
        report.notes += estimate.notes
        report.figures["transmission"] = lambda: viz.prior_overview(estimate)


def _add_texts(report: Report, history: pd.DataFrame) -> None:
    from learnscape.runs.reports.measure import add_chain_measures  # other tasks need not wait for its imports

    rows = history[history["chain"] == history["chain"].iloc[-1]]
    lines = [
        f"{row.generation:>3}  {f'[{row.failure}]' if row.failure else ' '.join(row.state.split())}"
        for row in rows.itertuples()
    ]
    report.text = "\n".join([f"\nThe texts of chain {rows['chain'].iloc[0]}:", *lines])
    add_chain_measures(report, analysis.measure_chains(history, unit="word"))
