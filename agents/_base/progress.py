"""Progress reports from long computations, and their division into chunks.

Python handles Ctrl-C only between calls of compiled code, so a long kernel is called on one bounded chunk at a time.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from learnscape.agents._base.notebook import display_progress

__all__ = ["MAX_CHUNK_COST", "ProgressObserver", "iterate_chunks", "observe_progress", "report_progress"]

#: A function of (stage, completed, total). `total` is None if it is unknown. A stage ends when the two are equal.
ProgressObserver = Callable[[str, float, float | None], None]

#: The number of elementary operations in a chunk, each of which takes about a nanosecond.
MAX_CHUNK_COST = 100_000_000

_observer: ContextVar[ProgressObserver] = ContextVar("progress_observer", default=display_progress)


@contextmanager
def observe_progress(observer: ProgressObserver) -> Iterator[None]:
    """Send the progress reports of this thread to `observer`, which may raise to cancel the computation."""
    token = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(token)


def report_progress(stage: str, completed: float, total: float | None) -> None:
    """Report that `completed` of the `total` units of `stage` are done. By default only a notebook shows it."""
    _observer.get()(stage, completed, total)


def iterate_chunks(stage: str, item_count: int, item_cost: float) -> Iterator[slice]:
    """Yield consecutive slices of `item_count` items, each of which costs about `item_cost` elementary operations.

    A slice costs at most `MAX_CHUNK_COST`, or has one item. If there are several, progress is reported as `stage`.
    """
    if item_count * item_cost <= MAX_CHUNK_COST:
        yield slice(0, item_count)
        return
    chunk_size = max(int(MAX_CHUNK_COST // item_cost), 1)
    try:
        for start in range(0, item_count, chunk_size):
            report_progress(stage, start, item_count)
            yield slice(start, min(start + chunk_size, item_count))
    finally:  # the caller may leave its loop early
        report_progress(stage, item_count, item_count)
