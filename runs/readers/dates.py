"""Recognition and parsing of dates, with or without a time and a time zone. docs/files.md states the rules."""

import re
import warnings
from collections.abc import Callable
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from learnscape.runs.readers.file_format import DATE_ORDERS
from learnscape.runs.readers.notes import add_reader_note
from learnscape.runs.readers.values.cells import Cells, flag_missing
from learnscape.runs.readers.values.durations import HOURS_PER_DAY, parse_clock

__all__ = ["is_date", "parse_date_column"]

#: Two-digit years below this are in the 2000s, and the others in the 1900s, as in POSIX.
CENTURY_PIVOT = 69
MONTH_NAMES = "january february march april may june july august september october november december".split()  # noqa: SIM905
#: The offsets from UTC of the abbreviations that have one meaning. CST, IST and BST have several.
ZONE_HOURS = {
    **dict.fromkeys(["", "Z", "UTC", "GMT", "WET"], 0),
    **{"WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9},
    **{"EDT": -4, "EST": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8},
}

_MONTHS_BY_PREFIX = {
    name[:length]: number for number, name in enumerate(MONTH_NAMES, 1) for length in range(3, len(name) + 1)
}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_MONTH_NAME = rf"(?P<month>{'|'.join(_MONTHS_BY_PREFIX)})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_UNAMBIGUOUS_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<year>\d{4})[./-](?P<month>\d\d?)[./-](?P<day>\d\d?)",
        r"(?P<year>\d{4})[/-](?P<month>0\d|1[012])",
        rf"{_WEEKDAY}{_DAY}[ /-]?{_MONTH_NAME},?[ /-]?{_YEAR}",
        rf"{_WEEKDAY}{_MONTH_NAME}[ -]{_DAY},?[ -]{_YEAR}",
        rf"{_MONTH_NAME}[ -](?P<year>\d{{4}})",
    )
]
#: A date such as 01/02/2024 or 01-02-03, whose order of fields the whole column determines.
_NUMERIC_PATTERN = re.compile(r"(?P<first>\d\d?)(?P<mark>[./-]) ?(?P<second>\d\d?)(?P=mark) ?(?P<third>\d{4}|\d\d)")
_TIME_SEPARATOR_PATTERN = re.compile(r"[ T,]+(?:at )?(?=\d\d?:\d\d)")
_TIME_PATTERN = re.compile(
    r"(?P<clock>[\d:.,]+(?:\s?[AaPp]\.?[Mm]\.?)?) ?(?P<zone>[A-Z]*) ?"
    r"(?:(?P<sign>[+-])(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?)?(?: \(.*\)| [A-Z]+)?"
)
_ISO_PATTERN = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?)?")


class _DateFields(NamedTuple):
    """The fields of a date. `year` is text, because its length matters."""

    year: str
    month: int
    day: int


def is_date(cell: str) -> bool:
    """Return whether `cell` has the form of a date, with or without a time."""
    return _is_calendar_date(_get_day(cell))


def parse_date_column(cells: Cells) -> NDArray | None:
    """Return `cells` as naive datetime64 in UTC, or None unless nearly all of them are dates.

    Raises:
        InputError: A date is invalid, or nothing determines its order of fields, its century or its time zone.
    """
    if not cells.is_frequent_in_sample(is_date):
        return None
    timestamps = _parse_iso_dates(cells)
    if timestamps is not None:
        return timestamps
    days, times = _split_timestamps(cells)
    if not days.is_majority(np.array([_is_calendar_date(day) for day in days.distinct])):
        return None
    dates = _parse_days(days)[days.codes]
    return dates if times is None else dates + _parse_times(times)[times.codes]


def _split_timestamps(cells: Cells) -> tuple[Cells, Cells | None]:
    """Split `cells` into days and times, which have few distinct values. The times are None if no cell has one."""
    separators = [_TIME_SEPARATOR_PATTERN.search(cell) for cell in cells.sample]
    day_lengths = {separator.start() if separator else None for separator in separators}
    if len(day_lengths) == 1 and (length := day_lengths.pop()):  # slicing is much faster than searching
        days = Cells(cells.table, _map_strings(itemgetter(slice(length)), cells.strings), cells.format_location)
        times = Cells(cells.table, _map_strings(itemgetter(slice(length, None)), cells.strings), cells.format_location)
        has_whole_days = all(map(_is_calendar_date, days.distinct[~days.is_missing]))
        if has_whole_days and all(not time or _TIME_SEPARATOR_PATTERN.match(time) for time in times.distinct):
            return days, times.replace_distinct(_map_strings(_get_time, times.distinct))
    time_strings = _map_strings(_get_time, cells.distinct)
    if not time_strings.any():
        return cells, None
    return cells.replace_distinct(_map_strings(_get_day, cells.distinct)), cells.replace_distinct(time_strings)


def _map_strings(function: Callable[[str], str], strings: NDArray) -> NDArray:
    return np.fromiter(map(function, strings), object, len(strings))


def _get_day(cell: str) -> str:
    separator = _TIME_SEPARATOR_PATTERN.search(cell)
    return cell[: separator.start()] if separator else cell


def _get_time(cell: str) -> str:
    separator = _TIME_SEPARATOR_PATTERN.search(cell)
    return cell[separator.end() :] if separator else ""


def _is_calendar_date(text: str) -> bool:
    return bool(_NUMERIC_PATTERN.fullmatch(text) or _match_unambiguous_date(text))


def _match_unambiguous_date(text: str) -> _DateFields | None:
    for pattern in _UNAMBIGUOUS_PATTERNS:
        if match := pattern.fullmatch(text):
            month = (
                int(match["month"]) if match["month"].isdecimal() else _MONTHS_BY_PREFIX.get(match["month"].lower(), 0)
            )
            return _DateFields(match["year"], month, int(match.groupdict().get("day", 1)))
    return None


def _parse_iso_dates(cells: Cells) -> NDArray | None:
    """Parse all cells in one call, if they have one ISO format."""
    if not all(map(_ISO_PATTERN.fullmatch, cells.sample)):
        return None
    with warnings.catch_warnings(action="ignore"):
        date_format = guess_datetime_format(cells.sample[0])
    if date_format is None or not date_format.startswith("%Y-%m-%d"):
        return None
    has_times = "%H" in date_format  # then nearly all cells are distinct
    strings = cells.strings if has_times else cells.distinct
    timestamps = pd.to_datetime(strings, format=date_format, errors="coerce", utc=True, cache=False)
    if not flag_missing(strings[timestamps.isna()]).all():
        return None
    values = timestamps.tz_localize(None).to_numpy()
    return values.copy() if has_times else values[cells.codes]


def _parse_days(days: Cells) -> NDArray:
    """Return the date of each of `days.distinct`."""
    fields = np.zeros((len(days.distinct), 3), int)  # in the order of the file if `is_numeric`, and otherwise ymd
    is_numeric = np.zeros(len(fields), bool)
    has_short_year = np.zeros(len(fields), bool)
    for index, text in enumerate(days.distinct):
        if match := _NUMERIC_PATTERN.fullmatch(text):
            fields[index] = int(match["first"]), int(match["second"]), int(match["third"])
            is_numeric[index] = True
            has_short_year[index] = len(match["third"]) == 2
        elif date := _match_unambiguous_date(text):
            fields[index] = int(date.year), date.month, date.day
            has_short_year[index] = len(date.year) == 2
    dates = _build_dates(fields, "ymd", has_short_year)
    remedy = ""
    if is_numeric.any():
        dates_by_order = {
            order: _build_dates(np.where(is_numeric[:, None], fields, 0), order, has_short_year)
            for order in DATE_ORDERS
        }
        order = days.table.file_format.get("date_order") or _detect_order(days, dates_by_order, is_numeric)
        dates[is_numeric] = dates_by_order[order][is_numeric]
        remedy = "Or set {date_order}."
    is_invalid = np.isnat(dates) & ~days.is_missing
    days.reject_cells(is_invalid, "is not a date like the others. Write dates as 2024-12-31", remedy=remedy)
    _check_century(days, dates, has_short_year)
    return dates


def _build_dates(fields: NDArray, order: str, has_short_year: NDArray) -> NDArray:
    """Return the date in each row of `fields`, whose columns are in `order`, or NaT if it is invalid."""
    years, months, days = (fields[:, order.index(field)] for field in "ymd")
    years = years + has_short_year * np.where(years < CENTURY_PIVOT, 2000, 1900)
    month_starts = np.datetime64("0000-01") + (years * len(MONTH_NAMES) + months - 1).astype("timedelta64[M]")
    dates = month_starts + (days - 1).astype("timedelta64[D]")
    is_valid = (months >= 1) & (months <= len(MONTH_NAMES)) & (dates.astype("datetime64[M]") == month_starts)
    return np.where(is_valid & (years > 0), dates, np.datetime64("NaT", "D")).astype("datetime64[us]")


def _detect_order(days: Cells, dates: dict[str, NDArray], is_numeric: NDArray) -> str:
    """Return the order of fields in which most of `dates` are valid, and refuse a tie."""
    valid_counts = {order: np.count_nonzero(~np.isnat(order_dates)) for order, order_dates in dates.items()}
    order = "dmy" if valid_counts["dmy"] >= valid_counts["mdy"] else "mdy"
    remedy = "Set {date_order} to dmy, mdy or ymd."
    has_only_dots = all("." in text for text in days.distinct[is_numeric])  # no convention has them after the month
    if valid_counts["dmy"] == valid_counts["mdy"] == is_numeric.sum() and not has_only_dots:
        is_ambiguous = is_numeric & (dates["dmy"] != dates["mdy"])
        days.reject_cells(is_ambiguous, "could have the day or the month first", remedy=remedy)
    if valid_counts["ymd"] >= valid_counts[order] > 0 and _measure_span(dates["ymd"]) < _measure_span(dates[order]):
        days.reject_cells(~np.isnat(dates["ymd"]), "could have the year first or last", remedy=remedy)
    return order


def _measure_span(dates: NDArray) -> np.timedelta64:
    valid_dates = dates[~np.isnat(dates)]
    return valid_dates.max() - valid_dates.min()


def _check_century(days: Cells, dates: NDArray, has_short_year: NDArray) -> None:
    """Refuse two-digit years that run across the pivot, such as 67 to 70, and note how any others were read."""
    if not has_short_year.any():
        return
    years = np.unique(dates[has_short_year].astype("datetime64[Y]").astype(int))
    gap_across_pivot = years[0] + 100 - years[-1]
    if gap_across_pivot < np.diff(years).max(initial=0):
        is_latest = has_short_year & (dates == dates[has_short_year].max())
        days.reject_cells(is_latest, "could be in the 1900s or the 2000s. Write years with four digits")
    first_date = dates[has_short_year][0].astype("datetime64[D]")
    add_reader_note(
        f"{days.describe_first_cell(has_short_year)} was read as {first_date}. Two-digit years run from "
        f"{1900 + CENTURY_PIVOT} to {1999 + CENTURY_PIVOT}."
    )


def _parse_times(times: Cells) -> NDArray:
    """Return the time from midnight in UTC to each of `times.distinct`, which is 0 for an empty one."""
    seconds = np.zeros(len(times.distinct))
    has_zone = np.zeros(len(times.distinct), bool)
    for index, text in enumerate(times.distinct):
        if match := _TIME_PATTERN.fullmatch(text):
            clock_seconds = parse_clock(match["clock"])
            is_valid = clock_seconds <= HOURS_PER_DAY * 3600
            seconds[index] = clock_seconds - _compute_utc_offset(match) if is_valid else np.nan
            has_zone[index] = bool(match["zone"] or match["sign"])
        elif text:
            seconds[index] = np.nan
    times.reject_cells(np.isnan(seconds), "is not a time with a known zone. Write it as 13:05:00 or 13:05:00+02:00")
    lacks_zone = ~has_zone & (times.distinct != "")
    if has_zone.any() and lacks_zone.any():
        add_reader_note(
            f"{times.describe_first_cell(lacks_zone)} has no time zone, unlike others, and was read as UTC."
        )
    return np.rint(seconds * 1e6).astype("timedelta64[us]")


def _compute_utc_offset(time: re.Match[str]) -> float:
    """Return the seconds by which the clock is ahead of UTC, so that GMT+2 gives 7200, or NaN for an unknown zone."""
    if not time["sign"]:
        return ZONE_HOURS.get(time["zone"], np.nan) * 3600
    seconds = int(time["hours"]) * 3600 + int(time["minutes"] or 0) * 60
    return seconds if time["sign"] == "+" else -seconds
