"""The app's web server, which listens on loopback only."""

import contextlib
import os
import socket
import threading
import warnings
import webbrowser
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from learnscape.agents._base.errors import InputError
from learnscape.runs.readers.notes import ReaderWarning

__all__ = ["MAX_UPLOAD_BYTES", "serve_app"]

MAX_UPLOAD_BYTES = 50_000_000
#: Solara reads its settings from the environment, when it is first imported.
SOLARA_SETTINGS = {
    "SOLARA_MODE": "production",
    "SOLARA_TELEMETRY_MIXPANEL_ENABLE": "false",
    "SOLARA_TELEMETRY_SERVER_USER_ID": "none",
    "SOLARA_ASSETS_PROXY": "true",
    "SOLARA_ASSETS_CDN": "offline:",  # no address, so a script that is not installed cannot be fetched
    "SOLARA_KERNEL_CULL_TIMEOUT": "30m",
    "SOLARA_THEME_LOADER": "plain",
    "SOLARA_THEME_SHOW_BANNER": "false",
    "SOLARA_THEME_TITLE": "learnscape",
}


def serve_app(port: int, open_browser: bool, page: Path | None = None, game_specs: Sequence[str] = ()) -> None:
    """Serve the app, with the user's own `game_specs`, or a user's own `page`, on loopback until interrupted."""
    if page and game_specs:
        raise InputError(
            f"A game is added to learnscape's own pages, not to {page}.", remedy="Omit either that file or {game}."
        )
    if page and not (page.suffix == ".py" and page.is_file()):
        raise InputError(f"There is no Python file {page}. Omit it to open learnscape's own pages.")
    try:
        for package in ("solara", "solara-assets", "altair"):
            version(package)
    except PackageNotFoundError:
        raise InputError('The app needs its extra. In learnscape\'s directory, run: pip install ".[app]"') from None
    if game_specs:
        from learnscape.runs.app.game_menu import add_user_games

        add_user_games(game_specs)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(
            f"Cannot use port {port}: {os.strerror(error.errno or 0)}.",
            parameter="port",
            remedy="Choose another {port}.",
        ) from None
    os.environ.update(SOLARA_SETTINGS, SOLARA_APP=str(page or "learnscape.runs.app.pages"))
    warnings.filterwarnings("ignore", "Cookies with samesite=none")  # advice for pages that other sites embed
    warnings.filterwarnings("ignore", r".*mesa.*`use_state` found despite early return")  # harmless, in Mesa 3.3
    warnings.simplefilter("ignore", ReaderWarning)  # the page shows them
    import uvicorn
    from solara.server.starlette import app as solara_app

    from learnscape.runs.app.request_filter import refuse_foreign_requests

    config = uvicorn.Config(
        refuse_foreign_requests(solara_app),
        log_level="warning",
        ws_max_size=2 * MAX_UPLOAD_BYTES,
        ws_per_message_deflate=False,
    )
    address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    print(f"The app is at {address} (Ctrl+C stops it)", flush=True)
    if open_browser:  # the socket is listening, so the browser's request waits for the server
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    with listener, contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
