"""The app as solara loads it: its pages in one layout."""

from typing import Any

import solara

from learnscape.runs.app import contexts, interaction, niches, transmission
from learnscape.runs.app.stylesheet import STYLESHEET

__all__ = ["routes"]


@solara.component
def Layout(children: list[Any]) -> None:
    """Solara's layout, made compact, with a link to each page."""
    router = solara.use_router()
    current, _ = solara.use_route(peek=True)
    # Without a key the sidebar would outlive its page, and with it the state of Play.
    with solara.AppLayout(navigation=False).key(current.path if current else ""), solara.Div():
        solara.Style(STYLESHEET)
        solara.Title("learnscape")
        with solara.AppBar(), solara.Div(classes=["learnscape-links"]):
            for route in routes:
                solara.Button(
                    route.label,
                    on_click=lambda path=route.path: router.push(f"/{path.strip('/')}"),
                    text=True,
                    classes=["current"] if route is current else [],
                )
        solara.Div(children=children)


routes = [
    solara.Route("/", component=transmission.Page, label="Transmission", layout=Layout),
    solara.Route("interaction", component=interaction.Page, label="Interaction"),
    solara.Route("niches", component=niches.Page, label="Niches"),
    solara.Route("contexts", component=contexts.Page, label="Contexts"),
]
