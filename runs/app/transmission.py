"""The page of transmission worlds."""

from functools import partial
from typing import Any

import solara

from learnscape.agents._base.validation import check_integer
from learnscape.agents.catalogue import TASKS, resolve_task
from learnscape.runs.app.controls import FormInputs, get_option_help
from learnscape.runs.app.descriptions import describe_task
from learnscape.runs.app.file_inputs import GRAPH_FILE_OPTIONS, select_given_options
from learnscape.runs.app.graph_inputs import (
    GRAPH_TOOLTIPS,
    get_graph_name,
    record_node_count,
    render_graph_inputs,
    render_size_input,
    resolve_graph_arguments,
)
from learnscape.runs.app.page_state import WorldPageState
from learnscape.runs.app.recorded_run import RecordedRun
from learnscape.runs.app.scripts import RecordedCall
from learnscape.runs.app.world_view import WorldView, render_advance_button
from learnscape.runs.options.transmit import TransmitOptions
from learnscape.runs.readers.files import Upload
from learnscape.runs.reports.transmit import summarize_transmission
from learnscape.viz.beliefs import plot_beliefs, plot_nodes
from learnscape.viz.components import LongRun, Plot
from learnscape.viz.transmission.results import plot_course
from learnscape.worlds.schedules import SCHEDULES
from learnscape.worlds.transmission import defaults
from learnscape.worlds.transmission.model import TransmissionWorld

__all__ = ["INITIAL_VALUES", "Page", "start_run"]

#: The menu entry that leaves the schedule to the world, which selects it by topology.
DEFAULT_SCHEDULE_CHOICE = "default"
INITIAL_VALUES = {
    "task": defaults.TASK,
    "topology": "small-world",
    "file_options": GRAPH_FILE_OPTIONS,
    "size": defaults.SIZE,
    "bottleneck": None,
    "rule": defaults.RULE,
    "teachers": defaults.TEACHERS,
    "schedule": DEFAULT_SCHEDULE_CHOICE,
    "minority": None,
    "minority_share": defaults.MINORITY_SHARE,
    "minority_at": defaults.MINORITY_AT,
    "seed": 1,
}
MAX_RECORDED_BYTES = 1_000_000_000
#: The limit on nodes × values observed at each. A step needs about 50 bytes for each.
MAX_OBSERVED_VALUES = 30_000_000
_TOOLTIPS = {
    **get_option_help(TransmitOptions),
    **GRAPH_TOOLTIPS,
    "task": 'What is learned. A name can have parameters, such as letter-spacing(word="Ophelia").',
    "bottleneck": "The number of utterances that each learner hears. By default, the task's own.",
    "rule": "How a learner chooses: sample from its posterior, take the most probable hypothesis (map), take the "
    "posterior mean, or sample from the posterior raised to a power.",
    "teachers": "Whether one neighbour gives all of a learner's utterances, or a neighbour is sampled for each.",
    "minority": "The same task with other parameters, for some of the nodes, such as two-languages(prior=0.05).",
}
_MINORITY_SUGGESTIONS = {
    "two-languages": ["two-languages(prior=0.05)"],
    "compositionality": ["compositionality(alpha=0.99)"],
    "regularity": ["regularity(alpha=0.05)"],
    "proportions": ["proportions(a=10, b=1)"],
    "magnitudes": ["magnitudes(mean=3)"],
    "letter-spacing": ["letter-spacing(proportional=1)"],
}


def start_run(
    *,
    task: object,
    topology: object,
    file_options: dict[str, Any],
    size: object,
    schedule: str,
    minority: object,
    minority_share: object,
    minority_at: object,
    seed: object,
    **other_values: Any,
) -> RecordedRun:
    """Create a run that starts at the rarest hypothesis. It is recorded if its figures show past generations."""
    task = str(task or "")
    graph_name = get_graph_name(topology)
    resolved_task = resolve_task(task)
    record = resolved_task.display in ("curves", "letters") or graph_name.strip().casefold() == "chain"
    settings = {name: value for name, value in other_values.items() if value is not None}
    if schedule != DEFAULT_SCHEDULE_CHOICE:
        settings["schedule"] = schedule
    if minority is not None:
        settings |= {"minority": str(minority), "minority_share": minority_share, "minority_at": minority_at}
    settings |= {"start": "rarest", "seed": check_integer("seed", seed, 0)}
    max_node_count = MAX_OBSERVED_VALUES // resolved_task.observation_width
    graph_arguments = resolve_graph_arguments(topology, size, file_options, max_node_count)
    arguments = {"task": task, **graph_arguments, **settings, "record": record}

    options = TransmitOptions(task=task, graph=graph_name, **settings, **select_given_options(file_options))
    summarize = partial(summarize_transmission, options=options, is_from_file=isinstance(topology, Upload))
    call = RecordedCall("learnscape.worlds", TransmissionWorld, arguments)
    run = RecordedRun(call, lambda run: summarize(run.world), describe_task(task))
    record_node_count(run, run.world.network.size)
    if record:
        generation_bytes = run.world.hypotheses.nbytes + run.world.task_indices.nbytes
        run.max_steps = min(run.max_steps, MAX_RECORDED_BYTES // generation_bytes)
    return run


@solara.lab.computed
def _create_page_state() -> WorldPageState:
    """Solara computes this once for each tab."""
    return WorldPageState("transmission", start_run, INITIAL_VALUES)


@solara.component
def _Inputs(page_state: WorldPageState) -> None:
    inputs = FormInputs(page_state.values.value, _TOOLTIPS, page_state.apply_changes)
    world = page_state.result.value.world if page_state.result.value else None
    default_schedule = defaults.select_schedule(inputs.values["topology"])
    default_schedule_item = {"text": f"default ({default_schedule})", "value": DEFAULT_SCHEDULE_CHOICE}
    with solara.Div(classes=["learnscape-inputs"]):
        render_advance_button(page_state, "Run 1,000 generations", 1000)
        inputs.render_text_field("task", list(TASKS))
        render_graph_inputs(page_state, inputs)
        with solara.Div(classes=["learnscape-pairs"]).key("settings"):
            render_size_input(page_state, inputs, world.network.size if world else None)
            inputs.render_text_field(
                "bottleneck", [1, 2, 3, 5, 10, 20, 50], str(world.task.bottleneck) if world else ""
            )
            inputs.render_text_field("rule", ["sample", "map", "mean", 2, 5])
            inputs.render_select("teachers", ["one", "many"])
        inputs.render_select("schedule", [default_schedule_item, *SCHEDULES])
        inputs.render_text_field("minority", _MINORITY_SUGGESTIONS.get(inputs.values["task"], ()), "none")
        with solara.Div(classes=["learnscape-pairs"]).key("minority settings"):
            if inputs.values["minority"] is not None:
                inputs.render_text_field("minority_share", [0.01, 0.05, 0.1, 0.3])
                inputs.render_text_field("minority_at", ["random", "hubs", "edge"], parse_text=str.strip)
            inputs.render_text_field("seed", range(1, 6))


@solara.component
def _Panels(run: RecordedRun) -> None:
    world = run.world
    shows_shares = world.task.display == "shares"
    # The figures of curves and letters already show each generation, which is all that independent chains have.
    shows_nodes = shows_shares or world.network.neighbor_pairs.size or world.task.display not in ("curves", "letters")
    with solara.Div(classes=["learnscape-transmission"]):
        with solara.Div(classes=["learnscape-beliefs"]):
            if not shows_shares:
                Plot(world, [plot_beliefs], "Beliefs", "100%").key("beliefs")
            if shows_nodes:
                Plot(world, [plot_nodes], "Nodes", "100%").key("nodes")
        Plot(world, [plot_course], "Over time", "100%")
        LongRun(world, "100%")


@solara.component
def Page() -> Any:
    """Learners on a graph."""
    page_state = _create_page_state.value
    return WorldView(page_state, _Inputs(page_state), _Panels)
