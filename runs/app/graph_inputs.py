"""The inputs for the graph of a world, which is a named topology or an upload."""

from dataclasses import replace
from typing import Any

import solara

from learnscape.agents._base.validation import check_integer
from learnscape.runs.app.controls import FormInputs, render_upload_button
from learnscape.runs.app.file_inputs import GRAPH_FILE_OPTIONS, render_file_options, select_given_options
from learnscape.runs.app.page_state import WorldPageState
from learnscape.runs.app.recorded_run import RecordedRun
from learnscape.runs.app.scripts import RecordedCall
from learnscape.runs.readers.files import Upload
from learnscape.runs.readers.graphs import read_graph
from learnscape.worlds.graphs.topologies import TOPOLOGIES

__all__ = [
    "GRAPH_TOOLTIPS",
    "get_graph_name",
    "record_node_count",
    "render_graph_inputs",
    "render_size_input",
    "resolve_graph_arguments",
]

MAX_NODE_COUNT = 100_000
GRAPH_TOOLTIPS = {
    "topology": "Who is connected to whom: an uploaded graph, or a name with any parameters, such as "
    "small-world(degree=6, rewire=0.01).",
    "size": "The number of nodes. The karate club and an uploaded graph have their own.",
    "seed": "The seed of all random draws. Another seed gives another run.",
}
_UPLOAD_TOOLTIP = "A graph: an edge list, an adjacency matrix, or a GraphML, GEXF, GML, Pajek or Matrix Market file."


def get_graph_name(topology: object) -> str:
    """Return the spec of a named topology, or the file name of an upload."""
    return topology.name if isinstance(topology, Upload) else str(topology or "")


def resolve_graph_arguments(
    topology: object, size: object, file_options: dict[str, Any], max_node_count: int = MAX_NODE_COUNT
) -> dict[str, Any]:
    """Return the arguments of a world for the values of the graph's inputs."""
    max_node_count = min(max_node_count, MAX_NODE_COUNT)
    if not isinstance(topology, Upload):
        return {"graph": get_graph_name(topology), "size": check_integer("size", size, 1, max_node_count)}
    call = RecordedCall("learnscape.runs", read_graph, {"path": topology, **select_given_options(file_options)})
    graph = call()
    check_integer(f"The number of nodes in {topology.name}", len(graph), 1, max_node_count)
    return {"graph": call.assign_variable("graph", graph)}


def record_node_count(run: RecordedRun, node_count: int) -> None:
    """Make the script state the world's `node_count`. A topology such as karate ignores the size that it is given."""
    if "size" in run.call.arguments:
        run.call.arguments["size"] = node_count


def render_graph_inputs(page_state: WorldPageState, inputs: FormInputs) -> None:
    """Render the topology, the button that uploads one, and the options of an uploaded file."""
    topology = inputs.values["topology"]

    def select_topology(topology: object) -> None:
        if isinstance(topology, str):
            topology = page_state.uploads.get(topology, topology)
        page_state.apply_changes(topology=topology, file_options=GRAPH_FILE_OPTIONS)

    def change_file_options(**changes: Any) -> None:
        page_state.apply_changes(file_options=page_state.values.peek()["file_options"] | changes)

    with solara.Div(classes=["learnscape-source"]).key("graph"):
        topology_input = replace(inputs, values={"topology": get_graph_name(topology)}, on_change=select_topology)
        topology_input.render_text_field("topology", [*page_state.uploads, *TOPOLOGIES], parse_text=str)
        render_upload_button(page_state, _UPLOAD_TOOLTIP, select_topology)
    if isinstance(topology, Upload):
        render_file_options(replace(inputs, values=inputs.values["file_options"], on_change=change_file_options))


def render_size_input(page_state: WorldPageState, inputs: FormInputs, node_count: int | None) -> None:
    """Render the size. If the graph of the current run has its own `node_count`, that is shown and is read-only."""
    run = page_state.result.value
    topology = inputs.values["topology"]
    is_current = run is not None and run.values["topology"] == topology
    is_fixed = isinstance(topology, Upload) or bool(run and is_current and run.values["size"] != node_count)
    if is_fixed:
        inputs = replace(inputs, values={"size": node_count if is_current else None})
    inputs.render_text_field("size", [10, 30, 100, 300, 1000, 10_000], disabled=is_fixed)
