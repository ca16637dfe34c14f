"""The layout that all pages share: inputs in the sidebar, exports in the bar, and the result with any message."""

from collections.abc import Sequence
from typing import Any

import reacton.ipyvuetify as v
import solara

from learnscape.runs.app.exports import DownloadButton, ScriptButton
from learnscape.runs.app.page_state import PageState

__all__ = ["PageView"]


@solara.component
def PageView(page_state: PageState, inputs: Any, content: Any, bar_items: Sequence[Any] = ()) -> Any:
    """A page.

    Args:
        page_state: Its state.
        inputs: The element that fills the sidebar.
        content: The element that displays the result.
        bar_items: Elements for the app bar, before the exports.
    """
    portals = [solara.Sidebar(children=[inputs]), solara.AppBar(children=[_Exports(page_state, bar_items)])]
    panels = [_Message(page_state), _ErrorBoundary(page_state, content)]
    return solara.Div(
        children=[
            solara.Div(style={"display": "none"}, children=portals),  # they render into the layout
            solara.Div(classes=["learnscape-panels"], children=panels),
            _BusyIndicator(page_state),
        ]
    )


@solara.component
def _Exports(page_state: PageState, bar_items: Sequence[Any]) -> Any:
    children = [*bar_items, DownloadButton(page_state), ScriptButton(page_state)] if page_state.result.value else []
    return solara.Div(classes=["learnscape-exports"], children=children)


@solara.component
def _Message(page_state: PageState) -> None:
    message = page_state.message.value
    with solara.Div(classes=["learnscape-message"]):
        if message:
            with v.Alert(type="error", text=True, dense=True):
                solara.Text(message)
                if page_state.result.value:
                    solara.Text(" The last result is kept.")
                solara.Button(
                    "Dismiss", on_click=lambda: page_state.message.set(""), text=True, small=True, color="error"
                )


@solara.component
def _BusyIndicator(page_state: PageState) -> None:
    activity = page_state.jobs.activity.value
    with solara.Div():
        if activity:
            with v.Card(class_="learnscape-busy", elevation=8, attributes={"role": "status"}):
                solara.Text(f"{activity.description}…")
                v.ProgressLinear(value=activity.percent or 0, indeterminate=activity.percent is None)
                solara.Button("Cancel", on_click=page_state.cancel_jobs, text=True, color="primary")


@solara.component
def _ErrorBoundary(page_state: PageState, content: Any) -> Any:
    """The content, or the exception that it raised. Solara would replace the page with a traceback."""
    exception, clear_exception = solara.use_exception()
    result = page_state.result.value
    rendered_result = solara.use_ref(result)
    if rendered_result.current is not result:
        rendered_result.current = result
        exception = None
        clear_exception()
    if exception:
        message = f"This result cannot be drawn ({type(exception).__name__}: {exception}). Try other values."
        return v.Alert(type="error", text=True, dense=True, children=[message])
    return content
