"""The command `learnscape app`."""

from pathlib import Path
from typing import Annotated

import typer


def run_app_command(
    page: Annotated[Path | None, typer.Argument(help="A Python file with a SolaraViz page of your own.")] = None,
    game: Annotated[
        list[str] | None, typer.Option(help="A game of your own, as path.py:Name. It can be repeated.")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 selects any free port.")] = 8765,
    browser: Annotated[bool, typer.Option(help="Open the app in your browser.")] = True,
) -> None:
    """Open the worlds, and the search for contexts, in the browser."""
    from learnscape.runs.app.server import serve_app

    serve_app(port, browser, page, game or ())
