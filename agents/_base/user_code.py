"""Telling a user's code from that of libraries, and reporting its exceptions. It imports no numerical library."""

import os
import site
import sysconfig
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from learnscape.agents._base.errors import InputError

__all__ = ["format_user_traceback", "is_library_location", "is_user_namespace", "report_user_errors", "unwrap_error"]

_LIBRARY_PREFIXES = tuple(
    f"{directory}{os.sep}"
    for directory in (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
)
#: The file name of generated code, such as the constructor of a dataclass.
_GENERATED_FILE_NAME = "<string>"


def is_library_location(location: str) -> bool:
    """Return whether `location`, the origin of a module, is in Python's or pip's directories."""
    return location in ("built-in", "frozen") or f"{location}{os.sep}".startswith(_LIBRARY_PREFIXES)


def is_user_namespace(namespace: Mapping[str, Any]) -> bool:
    """Return whether `namespace` holds the globals of a notebook, a script or a module that is not installed."""
    module_name = str(namespace.get("__name__"))
    if module_name.partition(".")[0] == "learnscape":
        return False
    location = namespace.get("__file__") or next(iter(namespace.get("__path__", ())), None)
    return not is_library_location(location) if location else module_name == "__main__"


def format_user_traceback(error: BaseException) -> str:
    """Return the traceback of `error` from the outermost frame of a user's code, or "" if it has no such frame."""
    entry = error.__traceback__
    while entry is not None:
        frame = entry.tb_frame
        if is_user_namespace(frame.f_globals) and frame.f_code.co_filename != _GENERATED_FILE_NAME:
            return "".join(traceback.format_exception(type(error), error, entry)).rstrip()
        entry = entry.tb_next
    return ""


@contextmanager
def report_user_errors(summary: str) -> Iterator[None]:
    """Convert an exception from a user's code to an InputError, whose message is `summary` and that code's traceback.

    Use it only inside learnscape: a `with` statement in a user's file would itself count as a frame of their code.
    """
    try:
        yield
    except Exception as error:
        original_error = unwrap_error(error)
        if user_traceback := format_user_traceback(original_error):
            raise InputError(f"{summary}\n{user_traceback}") from None
        if isinstance(original_error, InputError):
            raise original_error from original_error.__cause__
        raise


def unwrap_error(error: BaseException) -> BaseException:
    """Return `error`, or its cause if it is a library's RuntimeError, such as Mesa raises for a reporter."""
    if type(error) is RuntimeError and error.__cause__ is not None and not format_user_traceback(error):
        return error.__cause__
    return error
