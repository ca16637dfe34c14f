"""Deferral of Ctrl-C to the end of a step, for steps that run a user's code and so cannot be rolled back entirely."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

__all__ = ["defer_interrupt"]


@contextmanager
def defer_interrupt() -> Iterator[Callable[[], None]]:
    """Defer one SIGINT until the block ends, or calls the yielded function. A second is delivered at once."""
    original_handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(original_handler):
        yield lambda: None  # Python runs signal handlers only in the main thread
        return
    is_pending = False

    def handle_interrupt(signal_number: int, frame: FrameType | None) -> None:
        nonlocal is_pending
        if is_pending:
            deliver_interrupt()
        else:
            is_pending = True

    def deliver_interrupt() -> None:
        nonlocal is_pending
        if is_pending:
            is_pending = False
            original_handler(signal.SIGINT, None)

    signal.signal(signal.SIGINT, handle_interrupt)
    try:
        yield deliver_interrupt
    finally:
        signal.signal(signal.SIGINT, original_handler)
    deliver_interrupt()
