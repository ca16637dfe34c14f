"""The error that reports a problem in a game's hooks, with the line of the game that caused it."""

import linecache
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.user_code import format_user_traceback, is_library_location

__all__ = ["GameError", "build_game_error", "is_game_code", "locate_errors"]


class GameError(InputError):
    """A hook of a game cannot be compiled, or raised an exception."""


def is_game_code(module_globals: Mapping[str, Any], file_name: str) -> bool:
    """Return whether code belongs to a user or to a catalogue game, and not to the engine or an installed library."""
    module_name = str(module_globals.get("__name__"))
    if module_name.startswith("learnscape."):
        return module_name.startswith("learnscape.agents.games.catalogue.")
    return not (file_name.startswith("<frozen") or is_library_location(file_name))


def build_game_error(problem: str, location: tuple[str, int] | None, advice: str = "") -> GameError:
    """Return an error that states `problem`, and quotes the source at `location`, a file name and a line number."""
    message = problem
    if location is not None:
        file_name, line_number = location
        linecache.checkcache(file_name)
        source_line = linecache.getline(file_name, line_number).strip()
        message = f"{Path(file_name).name}, line {line_number}: {problem}"
        if source_line:
            message += f"\n    {source_line}"
    return GameError(f"{message}\n{advice}".rstrip(), parameter="game")


@contextmanager
def locate_errors() -> Iterator[None]:
    """Convert an exception from a game's Python code to a `GameError` that quotes the innermost line of the game."""
    try:
        yield
    except GameError:
        raise
    except Exception as error:
        locations = [
            (frame.f_code.co_filename, line_number)
            for frame, line_number in traceback.walk_tb(error.__traceback__)
            if is_game_code(frame.f_globals, frame.f_code.co_filename) and not frame.f_code.co_filename.endswith(".pyx")
        ]
        if not locations and isinstance(error, InputError):
            raise
        problem = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        callers = format_user_traceback(error) if len(locations) > 1 else ""
        raise build_game_error(problem, locations[-1] if locations else None, callers) from error
