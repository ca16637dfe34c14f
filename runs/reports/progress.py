"""The progress bar of long commands."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

from rich.console import Console
from rich.progress import Progress, TaskID

from learnscape.agents._base.progress import ProgressObserver, observe_progress

__all__ = ["redirect_progress", "show_progress"]

_REDIRECTION: ContextVar[ProgressObserver | None] = ContextVar("progress_redirection", default=None)


@contextmanager
def redirect_progress(observer: ProgressObserver) -> Iterator[None]:
    """Send this thread's progress to `observer` instead of the terminal. It may raise to cancel the computation."""
    token = _REDIRECTION.set(observer)
    try:
        with observe_progress(observer):
            yield
    finally:
        _REDIRECTION.reset(token)


@contextmanager
def show_progress(description: str) -> Iterator[Callable[[float, float], None]]:
    """Yield a function of (completed, total) that updates a progress bar on standard error, if that is a terminal.

    Each stage that a computation in the block reports has a further bar, until that stage ends.
    """
    if observer := _REDIRECTION.get():
        yield partial(observer, description)
        return
    console = Console(stderr=True, quiet=not sys.stderr.isatty())  # in rich 13, a disabled bar still prints a newline
    progress = Progress(console=console, disable=console.quiet, transient=True)
    stage_task_ids: dict[str, TaskID] = {}

    def update_stage(stage: str, completed: float, total: float | None) -> None:
        if stage not in stage_task_ids:
            stage_task_ids[stage] = progress.add_task(f"  {stage}", total=total)
        progress.update(stage_task_ids[stage], completed=completed, total=total, visible=completed != total)

    with progress, observe_progress(update_stage):
        task_id = progress.add_task(description, total=None)
        yield lambda completed, total: progress.update(task_id, completed=completed, total=total)
