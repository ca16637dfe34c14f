"""Recognition and parsing of times of day and durations. A time of day is the duration since midnight."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.runs.readers.notes import add_reader_note
from learnscape.runs.readers.values.cells import Cells

__all__ = ["is_duration", "parse_clock", "parse_duration_column"]

HOURS_PER_DAY = 24
HOURS_PER_HALF_DAY = 12
#: At most this many repeated values such as 1:10 are labels: ratios, or the times of sessions.
MAX_LABEL_COUNT = 12

#: 10:30, 1:30 PM or 25:10:05.5, optionally after the days as Python and pandas write them.
_CLOCK_PATTERN = re.compile(
    r"(?:(?P<days>-?\d{1,5}) days?,? \+?)?(?P<sign>-)?(?P<first>\d{1,6}):(?P<second>[0-5]\d)(?::(?P<third>[0-5]\d))?"
    r"(?P<fraction>[.,]\d+)?\s?(?:(?P<half>[ap])\.?m\.?)?",
    re.IGNORECASE,
)
_AMOUNT = r"\d{1,6}(?:\.\d+)?"
#: PT1H30M, 1h 30min or 2 days, but not a decade such as 1990s.
_UNITS_PATTERN = re.compile(
    rf"P(?:\d+D)?T(?=\d)(?:\d+H)?(?:\d+M)?(?:{_AMOUNT}S)?"
    rf"|(?!\d{{3}}0s)(?:{_AMOUNT} ?(?:days?|h|hours?|min|minutes?|ms|s|seconds?) ?)+"
    rf"|(?:{_AMOUNT} ?(?:h|m|s) ?){{2,3}}"
)


def is_duration(cell: str) -> bool:
    """Return whether `cell` has the form of a time of day or of a duration."""
    return bool(_CLOCK_PATTERN.fullmatch(cell) or _UNITS_PATTERN.fullmatch(cell))


def parse_clock(text: str, *, starts_with_minutes: bool = False) -> float:
    """Return the seconds in a clock reading, or NaN. `starts_with_minutes` applies to a reading with two fields."""
    match = _CLOCK_PATTERN.fullmatch(text)
    if not match:
        return np.nan
    if match["third"] is None and starts_with_minutes:
        hours, minutes, seconds = 0, int(match["first"]), int(match["second"])
    else:
        hours, minutes, seconds = int(match["first"]), int(match["second"]), int(match["third"] or 0)
    if match["half"]:
        if hours > HOURS_PER_HALF_DAY:
            return np.nan
        hours = hours % HOURS_PER_HALF_DAY + (HOURS_PER_HALF_DAY if match["half"].lower() == "p" else 0)
    fraction = float((match["fraction"] or "0").replace(",", "."))
    total_seconds = (hours * 60 + minutes) * 60 + seconds + fraction
    return int(match["days"] or 0) * HOURS_PER_DAY * 3600 + (-total_seconds if match["sign"] else total_seconds)


def parse_duration_column(cells: Cells) -> NDArray | None:
    """Return `cells` as timedelta64, or None unless nearly all of them are times of day or durations."""
    if not cells.is_frequent_in_sample(is_duration):
        return None
    clocks = [_CLOCK_PATTERN.fullmatch(cell) for cell in cells.distinct]
    has_units = np.array([bool(_UNITS_PATTERN.fullmatch(cell)) for cell in cells.distinct])
    if not cells.is_majority(np.array(list(map(bool, clocks))) | has_units) or _are_labels(cells, clocks):
        return None
    # Neither 45:10 nor 1:02.5 is a time of day.
    is_stopwatch = np.array([bool(clock and _is_stopwatch_reading(clock)) for clock in clocks])
    if is_stopwatch.any():
        add_reader_note(f"{cells.describe_first_cell(is_stopwatch)} and the like were read as minutes and seconds.")
    starts_with_minutes = bool(is_stopwatch.any())
    seconds = np.array([parse_clock(cell, starts_with_minutes=starts_with_minutes) for cell in cells.distinct])
    seconds[has_units] = pd.to_timedelta(cells.distinct[has_units], errors="coerce").total_seconds()
    is_invalid = np.isnan(seconds) & ~cells.is_missing
    cells.reject_cells(is_invalid, "is not a time like the others", remedy="Write it as 13:05:00, or set {missing}.")
    return np.rint(seconds * 1e6).astype("timedelta64[us]")[cells.codes]


def _is_stopwatch_reading(clock: re.Match[str]) -> bool:
    return clock["third"] is None and (int(clock["first"]) > HOURS_PER_DAY or clock["fraction"] is not None)


def _are_labels(cells: Cells, clocks: list[re.Match[str] | None]) -> bool:
    if len(cells.distinct) > MAX_LABEL_COUNT or not cells.are_repeated:
        return False
    return not any(clock and (clock["third"] or clock["half"] or clock["first"].startswith("0")) for clock in clocks)
