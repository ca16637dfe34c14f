"""Display in Jupyter notebooks: results as HTML tables, and progress bars."""

import html
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["display_progress", "format_html"]

MAX_DISPLAYED_ROWS = 60
MAX_DISPLAYED_COLUMNS = 20
#: A shorter stage has no progress bar.
PROGRESS_DELAY_SECONDS = 1.0
REFRESH_INTERVAL_SECONDS = 0.2


def format_html(*parts: "pd.DataFrame | str | None", notes: Iterable[str] = ()) -> str:
    """Format a result for `_repr_html_`.

    Args:
        *parts: Tables and paragraphs, in order. None and empty tables are omitted.
        notes: Further paragraphs.

    Returns:
        HTML in which all text is escaped, and dollar signs do not start mathematics.
    """
    elements = []
    for part in (*parts, *notes):
        if isinstance(part, str):
            elements.append(f"<p>{html.escape(part)}</p>")
        elif part is not None and len(part):
            elements.append(
                part.to_html(
                    max_rows=MAX_DISPLAYED_ROWS,
                    max_cols=MAX_DISPLAYED_COLUMNS,
                    show_dimensions="truncate",
                    float_format="{:.4g}".format,
                )
            )
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(elements)}</div>'


@dataclass
class _ProgressBar:
    refresh_time: float
    completed: float
    display_handle: Any = None


_bars_by_stage: dict[str, _ProgressBar] = {}


def display_progress(stage: str, completed: float, total: float | None) -> None:
    """In a notebook, show a progress bar for `stage` from `PROGRESS_DELAY_SECONDS` after its start until it ends.

    Args:
        stage: The label of the bar.
        completed: The number of completed units. The stage ends when it equals `total`.
        total: The number of units, or None if it is unknown.
    """
    if completed == total:
        _remove_bar(stage)
        return
    now = time.monotonic()
    bar = _bars_by_stage.get(stage)
    if bar is None or completed < bar.completed:  # an exception may have ended the previous computation
        _remove_bar(stage)
        _bars_by_stage[stage] = _ProgressBar(now + PROGRESS_DELAY_SECONDS, completed)
        return
    bar.completed = completed
    if now >= bar.refresh_time and _is_notebook():
        bar.refresh_time = now + REFRESH_INTERVAL_SECONDS
        _draw_bar(bar, stage, total)


@cache
def _is_notebook() -> bool:
    from rich.console import Console

    return Console().is_jupyter


def _draw_bar(bar: _ProgressBar, stage: str, total: float | None) -> None:
    """Display plain HTML, which needs no widget extension, unlike the bars of rich and tqdm."""
    from IPython.display import display

    content = {"text/html": f"{html.escape(stage)} <progress></progress>"}
    if total:
        fraction = bar.completed / total
        content = {"text/html": f'{html.escape(stage)} <progress value="{fraction:.3f}"></progress> {fraction:.0%}'}
    if bar.display_handle is None:
        bar.display_handle = display(content, raw=True, display_id=True)
    else:
        bar.display_handle.update(content, raw=True)


def _remove_bar(stage: str) -> None:
    bar = _bars_by_stage.pop(stage, None)
    if bar is not None and bar.display_handle is not None:
        bar.display_handle.update({"text/html": ""}, raw=True)
