"""The report of `learnscape interact`."""

from collections.abc import Hashable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from learnscape import viz
from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import check_integer, format_list, match_choice, parse_spec
from learnscape.runs.options.interact import InteractOptions
from learnscape.runs.readers.games import read_game
from learnscape.runs.readers.graphs import load_graph
from learnscape.runs.readers.user_code.arguments import load_reporters
from learnscape.runs.reports.progress import show_progress
from learnscape.runs.reports.report import Report
from learnscape.runs.reports.simulation import PROGRESS_UPDATE_COUNT, Interruption, catch_interrupt
from learnscape.worlds.graphs.network import Edges
from learnscape.worlds.interaction.model import InteractionWorld

__all__ = ["build_interact_report", "summarize_interaction"]

#: agents.csv has a column for each element of an array field, up to this many values in the field.
MAX_SAVED_FIELD_VALUES = 10_000_000


def build_interact_report(options: InteractOptions) -> Report:
    """Run the world that `options` describes, and report its first and last measures."""
    step_count = check_integer("steps", options.steps)
    interruption = Interruption()
    with show_progress("Interacting") as update_progress:
        world = _build_world(options)
        field = None if options.field is None else match_choice("field", options.field, world.field_names)
        with catch_interrupt(interruption):
            while world.steps < step_count and not world.converged:
                world.run(min(step_count, _select_stop(world, step_count)) - world.steps, options.until_converged)
                update_progress(world.steps, step_count)
    report = summarize_interaction(world, options, field)
    interruption.annotate_report(report, world)
    return report


def summarize_interaction(world: InteractionWorld, options: InteractOptions, field: str | None = None) -> Report:
    """Report the steps that `world` has run, for the command and the app. `field` colors the nodes in the figure."""
    world.collector.collect(world)
    course = world.collector.get_model_vars_dataframe()
    measures = pd.DataFrame({"start": course.iloc[0], "end": course.iloc[-1]}).rename_axis("measure").dropna(how="all")
    agents, omitted_fields = _tabulate_agents(world)
    saved_tables = {"course": course, "agents": agents}
    notes = [_format_edge_note(world, Path(options.graph).name)]
    if world.game_graph.is_mutable:
        saved_tables["edges"] = _tabulate_edges(world)
        notes.append("The game changed the graph. With --out, edges.csv has its final edges.")
    if omitted_fields:
        notes.append(f"agents.csv omits {format_list(omitted_fields)}, with over {MAX_SAVED_FIELD_VALUES:,} values.")
    if options.until_converged:
        notes.append(_format_convergence_note(world))
    notes.append("This is one run. Many games never forget their start, so compare replicates with a sweep.")
    return Report(
        "interact",
        asdict(options) | {"size": len(world.nodes), "initiator": world.initiator, "seed": world.seed},
        title=f"{world.game!r:.200} on {options.graph}: {len(world.nodes):,} nodes, {world.steps:,} steps "
        f"(seed {world.seed})",
        tables={"measures": measures},
        metadata={"steps_run": world.steps, "converged": world.converged, "convergence_step": world.convergence_step},
        notes=notes,
        saved_tables=saved_tables,
        figures={"interaction": lambda: viz.interaction_overview(world, field)},
    )


def _select_stop(world: InteractionWorld, step_count: int) -> int:
    """Return the step of the next update of the progress bar. It is a regular check, so it adds none."""
    step = world.steps + max(1, step_count // PROGRESS_UPDATE_COUNT)
    return step + -step % world.compute_check_interval(step)


def _build_world(options: InteractOptions) -> InteractionWorld:
    graph = load_graph(
        options.graph,
        directed=options.directed,
        weight=options.weight,
        endpoints=options.endpoints,
        node_label=options.node_label,
        **options.file_format,
    )
    nodes = graph.nodes if isinstance(graph, Edges | nx.Graph) else ()
    return InteractionWorld(
        read_game(options.game),
        graph,
        size=options.size,
        schedule=options.schedule,
        initiator=options.initiator,
        start=_parse_start(options.start or [], list(nodes)),
        compiled=options.compiled,
        check_every=options.check_every,
        collect_every=options.collect_every,
        model_reporters=load_reporters(options.model_reporters),
        seed=options.seed,
    )


def _parse_start(assignments: list[str], nodes: Sequence[Hashable]) -> list[dict[str, Any]]:
    """Convert each FIELD=VALUE or FIELD@NODE=VALUE to a mapping. The `nodes` of a named topology are not listed."""
    nodes_by_text = {str(node): node for node in nodes}
    starts = []
    for assignment in assignments:
        target, equals_sign, text = assignment.rpartition("=")
        if not equals_sign:
            raise InputError(f'start must be FIELD=VALUE or FIELD@NODE=VALUE, not "{assignment}".', parameter="start")
        try:
            value = parse_spec(f"start(value={text})")[1]["value"]
        except InputError:  # a label with spaces or punctuation
            value = text
        field, at_sign, node_text = target.partition("@")
        if at_sign:
            value = {nodes_by_text.get(node_text, int(node_text) if node_text.isdecimal() else node_text): value}
        starts.append({field: value})
    return starts


def _tabulate_agents(world: InteractionWorld) -> tuple[pd.DataFrame, list[str]]:
    """Return the final state with a column for each element of each field, and the fields that are too large."""
    columns = {}
    omitted_fields = []
    for name in world.field_names:
        array = np.asarray(world.agent_array[name])
        if array.ndim > 1 and array.size > MAX_SAVED_FIELD_VALUES:
            omitted_fields.append(name)
            continue
        for index in np.ndindex(array.shape[1:]):
            columns[name + "".join(f"[{position}]" for position in index)] = array[:, *index]
    return pd.DataFrame(columns, index=pd.Index(world.nodes, name="node")), omitted_fields


def _tabulate_edges(world: InteractionWorld) -> pd.DataFrame:
    matrix = world.game_graph.to_matrix()
    nodes = pd.Index(world.nodes)
    edges = pd.DataFrame({"source": nodes[matrix.row], "target": nodes[matrix.col], "weight": matrix.data})
    return (edges if world.game_graph.is_directed else edges[matrix.row <= matrix.col]).set_index("source")


def _format_edge_note(world: InteractionWorld, graph_name: str) -> str:
    direction = "directed from speaker to hearer" if world.game_graph.is_directed else "undirected"
    weighting = "weighted" if world.game_graph.is_weighted else "of equal weight"
    return f"The edges of {graph_name} are {weighting}, and {direction}. The {world.initiator} initiates."


def _format_convergence_note(world: InteractionWorld) -> str:
    if not world.converged:
        return f"The run did not converge in {world.steps:,} steps."
    interval = world.compute_check_interval(world.steps - 1)
    frequency = "step" if interval == 1 else f"{interval:,} steps"
    return f"The run converged at step {world.steps:,}, with a check every {frequency}."
