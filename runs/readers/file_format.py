"""The options that describe how a user's file is written. This module imports no numerical library."""

from typing import TypedDict

from learnscape.agents._base.errors import InputError

__all__ = ["DATE_ORDERS", "FILE_FORMAT_NAMES", "FileFormat", "check_file_format"]

DATE_ORDERS = ("dmy", "mdy", "ymd")
_SEPARATORS_BY_NAME = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}
_DECIMAL_MARKS = {".": ".", ",": ",", "point": ".", "comma": ","}


class FileFormat(TypedDict, total=False):
    """The keyword arguments that every reader accepts. An absent or None value is detected from the file.

    Attributes:
        encoding: The encoding of a text file.
        separator: The separator of a text file: one character, "tab" or "space".
        sheet: The name of a workbook's sheet, or its number from 1.
        decimal: The decimal mark: "." or ",".
        date_order: The order of the fields in a date such as 01/02/03: "dmy", "mdy" or "ymd".
        missing: The markers of a missing value, separated by commas, or "" for none. They replace the detection of
            sentinels such as -9999, and of NA and null among states.
    """

    encoding: str | None
    separator: str | None
    sheet: str | None
    decimal: str | None
    date_order: str | None
    missing: str | None


FILE_FORMAT_NAMES = tuple(FileFormat.__annotations__)


def check_file_format(file_format: FileFormat) -> FileFormat:
    """Return `file_format` with each value in its canonical spelling, and raise `InputError` for an invalid one."""
    checked_format = FileFormat()
    for name, value in file_format.items():
        if name not in FILE_FORMAT_NAMES:
            raise TypeError(f"Unexpected keyword argument {name!r}.")
        if value is None:
            continue
        if not isinstance(value, str | int | float):
            raise InputError(f"{name} must be text, not {value!r:.60}.", parameter=name)
        checked_format[name] = str(value)  # type: ignore[literal-required]
    if separator := checked_format.get("separator"):
        checked_format["separator"] = _check_separator(separator)
    if decimal := checked_format.get("decimal"):
        if decimal.lower() not in _DECIMAL_MARKS:
            raise InputError(f'decimal must be "." or ",", not "{decimal}".', parameter="decimal")
        checked_format["decimal"] = _DECIMAL_MARKS[decimal.lower()]
    if date_order := checked_format.get("date_order"):
        if date_order.lower() not in DATE_ORDERS:
            raise InputError(f'date_order must be dmy, mdy or ymd, not "{date_order}".', parameter="date_order")
        checked_format["date_order"] = date_order.lower()
    return checked_format


def _check_separator(separator: str) -> str:
    character = _SEPARATORS_BY_NAME.get(separator.lower(), separator)
    if len(character) != 1 or character in '"\r\n':
        raise InputError(
            f'separator must be one character, or "tab" or "space", not "{separator}".', parameter="separator"
        )
    return character
