"""The page of a world: Mesa's controls above the inputs, and the panels of the run."""

import threading
from collections.abc import Callable
from typing import Any

import reacton.ipyvuetify as v
import solara
from mesa.visualization import SolaraViz

from learnscape.runs.app.exports import render_bar_button, render_dialog
from learnscape.runs.app.page_state import WorldPageState
from learnscape.runs.app.page_view import PageView
from learnscape.runs.app.recorded_run import RecordedRun
from learnscape.runs.app.report_view import DrawnReport, ReportView
from learnscape.runs.app.widgets import MesaTooltips
from learnscape.viz.components import get_world_lock, use_updates

__all__ = ["WorldView", "render_advance_button"]

_MESA_TOOLTIPS = {
    "Play Interval (ms)": "The pause between frames.",
    "Render Interval (steps)": "The number of steps in a frame.",
    "Reset": "Start the same run again. Another seed gives another run.",
    "▶": "Run until paused.",
    "❚❚": "Pause.",
    "Step": "Run one frame.",
}


def render_advance_button(
    page_state: WorldPageState, label: str, step_count: int, method_name: str = "run", tooltip: str = ""
) -> None:
    """Render a button that calls the world's `method_name` with `step_count`."""
    solara.Button(
        label,
        on_click=lambda: page_state.advance_world(step_count, method_name),
        outlined=True,
        color="primary",
        attributes={"title": tooltip or f"Run {step_count:,} steps, and draw only the last."},
    )


def _create_model_proxy(page_state: WorldPageState, page_closed: threading.Event) -> Any:
    """Create the model that `SolaraViz` controls in place of the world.

    Mesa's Reset calls the model's class and cannot display an error, and its Play steps from a thread that
    outlives the page.
    """

    class ModelProxy:
        running = True
        steps = 0
        time = 0.0

        def __init__(self) -> None:
            """Mesa checks this signature."""

        def step(self) -> None:
            if page_closed.is_set():
                raise solara.util.CancelledError
            page_state.step_world()

    return ModelProxy()


@solara.component
def WorldView(
    page_state: WorldPageState, inputs: Any, panels: Callable[[RecordedRun], Any], step_name: str = "Generation"
) -> Any:
    """The page of a world.

    Args:
        page_state: Its state.
        inputs: The element with its inputs.
        panels: The component that displays a run.
        step_name: What the page calls a step.
    """
    page_closed = solara.use_memo(threading.Event, [])
    solara.use_effect(lambda: page_closed.set, [])
    model_proxy = solara.use_reactive(
        solara.use_memo(lambda: _create_model_proxy(page_state, page_closed), []),
        on_change=lambda _: page_state.restart_run(),
    )

    def start_first_run() -> None:
        if page_state.result.peek() is None:
            page_state.restart_run()

    solara.use_effect(start_first_run, [])
    mesa_controls = SolaraViz(model_proxy, components=[], name="learnscape", play_interval=50)
    mesa_tooltips = MesaTooltips.element(tooltips=_MESA_TOOLTIPS)  # type: ignore[attr-defined]
    bar_items = [_StepCounter(page_state, step_name), _ReportButton(page_state)]
    return solara.Div(
        children=[
            solara.Div(style={"display": "none"}, children=[mesa_controls, mesa_tooltips]),
            PageView(page_state, inputs, _RunView(page_state, panels), bar_items),
        ]
    )


@solara.component
def _RunView(page_state: WorldPageState, panels: Callable[[RecordedRun], Any]) -> None:
    run = page_state.result.value
    with solara.Div(classes=["learnscape-run"]):
        if run:
            solara.Text(run.description, classes=["learnscape-description"]).key("description")
            if run.notes:
                v.Alert(type="info", text=True, dense=True, children=[" ".join(run.notes)]).key("notes")
            panels(run).key("panels")


@solara.component
def _StepCounter(page_state: WorldPageState, step_name: str) -> None:
    use_updates()
    run = page_state.result.value
    solara.Text(f"{step_name} {run.world.steps if run else 0:,}", classes=["learnscape-generation"])


@solara.component
def _ReportButton(page_state: WorldPageState) -> None:
    """Shows the command's report of the steps so far."""
    drawn_report: solara.Reactive[DrawnReport | None] = solara.use_reactive(None)

    def draw_report() -> DrawnReport:
        run = page_state.result.peek()
        assert run
        with get_world_lock(run.world):
            return DrawnReport.from_report(run.build_report())

    def show_report() -> None:
        page_state.jobs.submit_job("Preparing the report", draw_report, drawn_report.set)

    with solara.Div():
        render_bar_button("Report", "mdi-table", "What the command prints for this run.", show_report)
        with render_dialog(drawn_report.value is not None, 1100, lambda: drawn_report.set(None)):
            if drawn_report.value:
                ReportView(drawn_report.value)
