"""The buttons that take a page's result away: its files, and its Python script."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import reacton.ipyvuetify as v
import solara

from learnscape.runs.app.page_state import PageState
from learnscape.runs.app.widgets import FileSaver, ScriptActions

__all__ = ["DownloadButton", "ScriptButton", "render_bar_button", "render_dialog"]


def render_bar_button(label: str, icon_name: str, tooltip: str, on_click: Callable[[], None]) -> None:
    """Render a button of the app bar."""
    solara.Button(label, icon_name=icon_name, text=True, on_click=on_click, attributes={"title": tooltip})


@contextmanager
def render_dialog(is_open: bool, max_width: int, on_close: Callable[[], None]) -> Iterator[None]:
    """Render a dialog, whose content is what the block renders, above a Close button."""
    with (
        v.Dialog(
            v_model=is_open, on_v_model=lambda stays_open: None if stays_open else on_close(), max_width=max_width
        ),
        v.Card(class_="learnscape-dialog"),
    ):
        yield
        solara.Button("Close", text=True, on_click=on_close, classes=["learnscape-close"])


@solara.component
def DownloadButton(page_state: PageState) -> None:
    """Downloads the files that the command's `--out` writes, as a zip archive."""
    content: solara.Reactive[bytes | None] = solara.use_reactive(None)

    def build_archive() -> bytes | None:
        result = page_state.result.peek()
        return result.build_archive() if result else None

    def start_download() -> None:
        content.set(None)
        page_state.jobs.submit_job("Preparing the download", build_archive, content.set)

    with solara.Div():
        tooltip = "A zip archive of the tables, the figures and any model, as the command's --out writes them."
        render_bar_button("Download", "mdi-download", tooltip, start_download)
        FileSaver.element(file_name=f"{page_state.name}.zip", content=content.value)  # type: ignore[attr-defined]


@solara.component
def ScriptButton(page_state: PageState) -> None:
    """Shows the script that repeats the page's result, to copy or to download."""
    script, set_script = solara.use_state("")

    def show_script() -> None:
        if result := page_state.result.peek():
            set_script(result.format_script())

    with solara.Div():
        render_bar_button("Python", "mdi-code-tags", "A script that repeats this and writes its tables.", show_script)
        with render_dialog(bool(script), 760, lambda: set_script("")):
            if script:
                v.Html(tag="h2", children=["The Python that reproduces this result"])
                v.Html(tag="pre", class_="learnscape-script", children=[script])
                ScriptActions.element(script=script, file_name=f"run_{page_state.name}.py")  # type: ignore[attr-defined]
