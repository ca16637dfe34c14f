"""The channel by which a reader reports what it excluded, merged or assumed. It imports no numerical library."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from learnscape.agents._base.errors import InputError

__all__ = ["ReaderWarning", "add_reader_note", "collect_reader_notes", "take_reader_notes"]


class ReaderWarning(UserWarning):
    """A reader excluded, merged or assumed something in a user's file."""


class _Collector(NamedTuple):
    pending_notes: list[str]
    format_parameter: Callable[[str], str]


_COLLECTOR: ContextVar[_Collector | None] = ContextVar("reader_note_collector", default=None)


def _format_keyword(parameter: str) -> str:
    return f"{parameter}="


def add_reader_note(message: str, *, remedy: str = "", should_warn: bool = True) -> None:
    """Add a note for the next report, and issue it as a `ReaderWarning`.

    Args:
        message: What was excluded, merged or assumed, with its location in the file.
        remedy: A sentence to append, in which `{name}` stands for a parameter, as in `InputError`.
        should_warn: False for what the caller itself requested, such as ignoring the columns that it does not name.
    """
    collector = _COLLECTOR.get() or _Collector([], _format_keyword)
    note = InputError(message, remedy=remedy).format_message(collector.format_parameter)
    collector.pending_notes.append(note)
    if should_warn:
        warnings.warn(note, ReaderWarning, stacklevel=2)


@contextmanager
def collect_reader_notes(format_parameter: Callable[[str], str] = _format_keyword) -> Iterator[list[str]]:
    """Collect the notes that readers add in this thread.

    Args:
        format_parameter: Spells a parameter's name in a remedy, such as "--sheet" for "sheet".

    Yields:
        The list of pending notes. Constructing a `Report` moves them to its own notes.
    """
    collector = _Collector([], format_parameter)
    token = _COLLECTOR.set(collector)
    try:
        yield collector.pending_notes
    finally:
        _COLLECTOR.reset(token)


def take_reader_notes() -> list[str]:
    """Remove and return the distinct pending notes. There are none outside `collect_reader_notes`."""
    collector = _COLLECTOR.get()
    if collector is None:
        return []
    notes = list(dict.fromkeys(collector.pending_notes))
    collector.pending_notes.clear()
    return notes
