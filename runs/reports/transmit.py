"""The report of `learnscape transmit`."""

import warnings
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from learnscape import viz
from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import check_integer, format_list, match_choice
from learnscape.agents.tasks.base import Task
from learnscape.agents.tasks.language_models import defaults as model_defaults
from learnscape.agents.tasks.language_models.replies import FailedReplyWarning
from learnscape.agents.tasks.language_models.task import LanguageModelTask
from learnscape.agents.tasks.transitions import TransitionTask
from learnscape.analysis.theory.comparison import Comparison, compare, compute_exact_result
from learnscape.runs.options.language_models import MODEL_OPTION_NAMES
from learnscape.runs.options.transmit import TransmitOptions
from learnscape.runs.readers.graphs import load_graph
from learnscape.runs.readers.tasks import load_task
from learnscape.runs.readers.user_code.arguments import load_learner_class, load_reporters
from learnscape.runs.reports.language_models import add_replies, announce_calls, create_model_task, load_start_texts
from learnscape.runs.reports.progress import show_progress
from learnscape.runs.reports.report import Report
from learnscape.runs.reports.simulation import Interruption, catch_interrupt, run_in_parts
from learnscape.runs.sweeps.reporters import average_columns, combine_reporters
from learnscape.worlds.graphs.network import Edges
from learnscape.worlds.transmission import defaults
from learnscape.worlds.transmission.model import TransmissionWorld

__all__ = ["build_transmit_report", "summarize_transmission"]

#: A run is recorded, so that its figures can show past generations, up to this many nodes × steps × features.
MAX_VALUES_RECORDED_FOR_FIGURES = 2_000_000


def build_transmit_report(options: TransmitOptions, *, needs_figures: bool) -> Report:
    """Run the world that `options` describes, and report its long-run estimates. Ctrl-C ends the run early."""
    _parse_grouping(options)  # refuses an invalid value before the run
    task = _load_task(options)
    if isinstance(task, LanguageModelTask):
        return _build_call_report(options, task)
    options = _fill_defaults(options, size=defaults.SIZE, steps=defaults.STEPS)
    step_count = check_integer("steps", options.steps)
    world, is_from_file = _build_world(options, task, options.start, needs_figures=needs_figures)
    interruption = Interruption()
    with catch_interrupt(interruption), show_progress("Transmitting") as update_progress:
        run_in_parts(world, step_count, update_progress)
    report = summarize_transmission(world, options, is_from_file=is_from_file, interruption=interruption)
    if isinstance(task, TransitionTask):
        report.tables["transitions"] = pd.DataFrame(task.matrix, pd.Index(task.features, name="input"), task.features)
    return report


def _load_task(options: TransmitOptions) -> Task:
    task: Task
    if options.model_arguments:
        task = create_model_task(options)
    else:
        task = load_task(options.task, words=options.words, start=options.start, **options.file_format)
    if isinstance(task, LanguageModelTask) and task.has_exact_probabilities:
        announce_calls(task, len(task.choices), "one for each choice")
        with show_progress("Scoring the choices"):
            return task.prepare_task()
    return task


def _fill_defaults(options: TransmitOptions, **values: Any) -> TransmitOptions:
    return replace(options, **{name: value for name, value in values.items() if getattr(options, name) is None})


def _build_call_report(options: TransmitOptions, task: LanguageModelTask) -> Report:
    """Run and report a world in which each update is a call of `task`."""
    if options.by:
        raise InputError("by does not apply to a language model's replies, which are all saved.", parameter="by")
    texts = [options.start] if task.choices else load_start_texts(options)
    size = len(texts) if len(texts) > 1 else model_defaults.SIZE
    options = _fill_defaults(options, size=size, steps=model_defaults.STEPS, seed=model_defaults.SEED)
    options = replace(options, record=True)
    step_count = check_integer("steps", options.steps)
    start = texts[0] if len(texts) == 1 else texts * max(1, check_integer("size", options.size) // len(texts))
    world, is_from_file = _build_world(options, task, start, needs_figures=True)
    world.check_run_length(step_count)
    announce_calls(task, step_count * world.count_step_updates(), f"{step_count:,} generations, seed {world.seed}")
    interruption = Interruption()
    with catch_interrupt(interruption), show_progress("Transmitting"), warnings.catch_warnings():
        warnings.simplefilter("ignore", FailedReplyWarning)  # the report counts them
        world.run(step_count)
    report = _create_report(world, options, is_from_file=is_from_file)
    if world.steps:
        add_replies(report, world, task)
    interruption.annotate_report(report, world)
    return report


def summarize_transmission(
    world: TransmissionWorld,
    options: TransmitOptions,
    *,
    is_from_file: bool = False,
    interruption: Interruption | None = None,
) -> Report:
    """Report the generations that `world` has run, for the command and the app. `options` describe that world."""
    interruption = interruption or Interruption()
    report = _create_report(world, options, is_from_file=is_from_file)
    if world.steps:
        with catch_interrupt(interruption):  # the convergence check can take as long as the run
            _add_estimates(report, world, _parse_grouping(options))
    interruption.annotate_report(report, world)
    return report


def _create_report(world: TransmissionWorld, options: TransmitOptions, *, is_from_file: bool) -> Report:
    parameters = {name: value for name, value in asdict(options).items() if name not in MODEL_OPTION_NAMES}
    if options.model:
        parameters |= {"task": None, **options.model_arguments}
    resolved_options = {
        "size": world.network.size,
        "steps": world.steps,
        "bottleneck": world.bottleneck,
        "schedule": world.schedule.name,
        "seed": world.seed,
    }
    report = Report(
        "transmit",
        parameters | resolved_options,
        title=f"{world.task.name} on {options.graph}: {world.network.size:,} nodes, bottleneck {world.bottleneck:,}, "
        f"{world.steps:,} generations (seed {world.seed})",
        hidden_columns=("spread_low", "spread_high", "prior_spread"),
        saved_tables={"course": world.collector.get_model_vars_dataframe()},
    )
    if options.record:
        report.saved_tables["history"] = world.history()
    if is_from_file:
        report.notes.append(_format_edge_note(world, Path(options.graph).name))
    if len(world.tasks) > 1:
        report.notes.append(_format_minority_note(world))
    return report


def _parse_grouping(options: TransmitOptions) -> str | None:
    return match_choice("grouping", options.by, ["node", "hypothesis"]) if options.by else None


def _add_estimates(report: Report, world: TransmissionWorld, by: str | None) -> None:
    theory = compute_exact_result(world)
    comparison = compare(world, theory, by_group=by != "hypothesis")
    report.tables["stationary"] = comparison.table
    report.metadata.update(
        mixed=comparison.mixed, agreement=comparison.agreement, exact_agreement=comparison.exact_agreement
    )
    if comparison.agreement is not None:
        report.notes.append(_format_agreement_note(comparison))
    for name, average in average_columns(world, world.collector.model_reporters).items():
        report.metadata.setdefault("reporters", {})[name] = average
        report.notes.append(f"After the burn-in, {name} averages {average:.4g}.")
    report.notes += comparison.notes
    plotted_comparison = None if by == "hypothesis" else comparison  # the figure always shows groups
    report.figures["transmission"] = lambda: viz.transmission_overview(world, plotted_comparison)
    if by == "node":
        node_table = world.stationary(by=by)
        if theory.by_node is not None:
            node_table["exact"] = theory.by_node.to_numpy().ravel()
        report.tables["by_node"] = node_table


def _build_world(
    options: TransmitOptions, task: Task, start: Any, *, needs_figures: bool
) -> tuple[TransmissionWorld, bool]:
    """Return the world, and whether its graph was read from a file."""
    graph = load_graph(
        options.graph,
        directed=options.directed,
        weight=options.weight,
        endpoints=options.endpoints,
        node_label=options.node_label,
        **options.file_format,
    )
    size = len(graph.nodes) if isinstance(graph, Edges) else check_integer("size", options.size)
    is_small = size * check_integer("steps", options.steps) * task.observation_width <= MAX_VALUES_RECORDED_FOR_FIGURES
    world = TransmissionWorld(
        task,
        graph,
        size=size,
        bottleneck=options.bottleneck,
        rule=options.rule,
        teachers=options.teachers,
        schedule=options.schedule,
        start=start,
        minority=None if options.minority is None else load_task(options.minority, words=None, **options.file_format),
        minority_share=options.minority_share,
        minority_at=options.minority_at,
        learners=load_learner_class(options.learners),
        model_reporters=combine_reporters(load_reporters(options.model_reporters), None),
        record=options.record or (needs_figures and is_small),
        seed=options.seed,
    )
    return world, isinstance(graph, Edges)


def _format_edge_note(world: TransmissionWorld, file_name: str) -> str:
    teachers = world.network.teachers
    direction = "directed from source to target" if (teachers != teachers.T).nnz else "undirected"
    weighting = "weighted" if len(set(teachers.data)) > 1 else "of equal weight"
    return f"The edges of {file_name} are {weighting}, and {direction}."


def _format_minority_note(world: TransmissionWorld) -> str:
    nodes = [world.network.nodes[index] for index in world.task_indices.nonzero()[0].tolist()]
    return f"The minority is at {format_list(nodes, 8)}. The prior shown is the mean of the nodes' priors."


def _format_agreement_note(comparison: Comparison) -> str:
    exact_part = "" if comparison.exact_agreement is None else f" (exact: {comparison.exact_agreement:.4f})"
    return f"Neighbors agree with probability {comparison.agreement:.4f}{exact_part}."
