"""The page of interaction worlds."""

from dataclasses import replace
from functools import partial
from typing import Any

import solara
from matplotlib.axes import Axes

from learnscape.agents._base.validation import check_integer
from learnscape.runs.app.controls import FormInputs, get_option_help
from learnscape.runs.app.descriptions import get_summary
from learnscape.runs.app.file_inputs import GRAPH_FILE_OPTIONS, select_given_options
from learnscape.runs.app.game_menu import GAME_MENU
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
from learnscape.runs.options.interact import InteractOptions
from learnscape.runs.readers.games import read_game
from learnscape.runs.readers.user_code.files import is_code_spec
from learnscape.runs.reports.interact import summarize_interaction
from learnscape.runs.reports.report import Report
from learnscape.viz.components import Plot, get_world_lock, use_updates
from learnscape.viz.interaction.network import plot_agents, select_field
from learnscape.viz.interaction.results import group_measures, plot_measures
from learnscape.worlds.interaction import defaults
from learnscape.worlds.interaction.model import InteractionWorld

__all__ = ["InteractionPageState", "Page"]

#: The menu entry that leaves the initiator to the game.
DEFAULT_INITIATOR_CHOICE = "default"
MAX_MEASURE_PANELS = 3
_TOOLTIPS = {
    **get_option_help(InteractOptions),
    **GRAPH_TOOLTIPS,
    "game": "What agents do when they meet. To add your own, start the app with --game path.py:Name.",
    "field": "The part of each agent's state that colours its node. Changing it keeps the run.",
}


class InteractionPageState(WorldPageState):
    """The state of this page, with the `field` that colors the nodes, which is not part of a run."""

    def __init__(self) -> None:
        game = next(iter(GAME_MENU))
        values = {
            "game": game,
            "parameters": GAME_MENU[game].parameters,
            "topology": "small-world",
            "file_options": GRAPH_FILE_OPTIONS,
            "size": defaults.SIZE,
            "schedule": defaults.SCHEDULE,
            "initiator": DEFAULT_INITIATOR_CHOICE,
            "seed": 1,
        }
        super().__init__("interaction", self._start_game, values)
        self.field = solara.reactive("")

    def select_game(self, game: str) -> None:
        """Start `game` with its initial parameters."""
        self.apply_changes(game=game, parameters=GAME_MENU[game].parameters)

    def change_parameters(self, /, **changes: Any) -> None:
        """Start the game again, with `changes` to its parameters."""
        self.apply_changes(parameters=self.values.peek()["parameters"] | changes)

    def get_field(self, world: InteractionWorld) -> str:
        """Return the selected field if `world` has it, and otherwise its default one."""
        return select_field(world, self.field.value if self.field.value in world.field_names else None)

    def _start_game(
        self,
        *,
        game: str,
        parameters: dict[str, Any],
        topology: object,
        file_options: dict[str, Any],
        size: object,
        schedule: str,
        initiator: str,
        seed: object,
    ) -> RecordedRun:
        spec = GAME_MENU[game].format_spec(parameters)
        settings: dict[str, Any] = {"schedule": schedule, "seed": check_integer("seed", seed, 0)}
        if initiator != DEFAULT_INITIATOR_CHOICE:
            settings["initiator"] = initiator
        arguments = {"game": spec, **resolve_graph_arguments(topology, size, file_options), **settings}
        if is_code_spec(GAME_MENU[game].name):
            game_call = RecordedCall("learnscape.runs", read_game, {"spec": spec})
            arguments["game"] = game_call.assign_variable("game", game_call())
        options = InteractOptions(spec, get_graph_name(topology), **settings, **select_given_options(file_options))

        def build_report(run: RecordedRun) -> Report:
            field = self.get_field(run.world)
            return summarize_interaction(run.world, replace(options, steps=run.world.steps, field=field), field)

        run = RecordedRun(RecordedCall("learnscape.worlds", InteractionWorld, arguments), build_report, "")
        run.description = get_summary(type(run.world.game))
        record_node_count(run, len(run.world.nodes))
        return run


@solara.lab.computed
def _create_page_state() -> InteractionPageState:
    """Solara computes this once for each tab."""
    return InteractionPageState()


@solara.component
def _Inputs(page_state: InteractionPageState) -> None:
    inputs = FormInputs(page_state.values.value, _TOOLTIPS, page_state.apply_changes)
    world = page_state.result.value.world if page_state.result.value else None
    entry = GAME_MENU[inputs.values["game"]]
    parameter_inputs = FormInputs(inputs.values["parameters"], entry.tooltips, page_state.change_parameters)
    with solara.Div(classes=["learnscape-inputs"]):
        with solara.Div(classes=["learnscape-pairs"]):
            render_advance_button(page_state, "Run 100", 100)
            render_advance_button(page_state, "Run 1,000", 1000)
        replace(inputs, on_change=page_state.select_game).render_select("game", list(GAME_MENU))
        with solara.Div(classes=["learnscape-pairs"]).key(f"parameters of {entry.name}"):
            for name, initial_value in entry.parameters.items():
                if isinstance(initial_value, bool):
                    parameter_inputs.render_switch(name)
                elif isinstance(initial_value, str):
                    parameter_inputs.render_text_field(name, parse_text=str)
                else:
                    parameter_inputs.render_text_field(name, placeholder="default")
        render_graph_inputs(page_state, inputs)
        with solara.Div(classes=["learnscape-pairs"]).key("settings"):
            render_size_input(page_state, inputs, len(world.nodes) if world else None)
            inputs.render_text_field("seed", range(1, 6))
            inputs.render_select("schedule", defaults.SCHEDULES)
            inputs.render_select("initiator", [DEFAULT_INITIATOR_CHOICE, *defaults.INITIATORS])
        if world:
            field_values = {"field": page_state.get_field(world)}
            field_input = FormInputs(field_values, _TOOLTIPS, lambda field: page_state.field.set(field))
            field_input.render_select("field", world.field_names)


@solara.component
def _Panels(run: RecordedRun) -> None:
    world = run.world
    update_count = use_updates()
    field = _create_page_state.value.get_field(world)
    with get_world_lock(world):
        groups = group_measures(world)[:MAX_MEASURE_PANELS] or [["success"]]
    with solara.Div(classes=["learnscape-interaction"]):
        Plot(world, [lambda world, ax: plot_agents(world, field, ax)], "Agents", "100%", (update_count, field))
        for number, names in enumerate(groups, start=1):
            key = f"{number} {len(names) == 1}"  # axes are reused, and only a single measure labels the y axis
            Plot(world, [partial(_plot_group, names)], f"Measures {number}", "100%").key(key)


def _plot_group(names: list[str], world: InteractionWorld, ax: Axes) -> None:
    plot_measures(world, names, ax)


@solara.component
def Page() -> Any:
    """Agents who play a game on a graph."""
    page_state = _create_page_state.value
    return WorldView(page_state, _Inputs(page_state), _Panels, step_name="Step")
