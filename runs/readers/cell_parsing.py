"""Parsing and normalization of a single cell: a number, a label or a column name."""

import math
import re
import unicodedata
from collections.abc import Iterable

import pandas as pd

__all__ = [
    "ERROR_VALUE_PATTERN",
    "FLOAT_CODE_PATTERN",
    "FRACTION_PATTERN",
    "MISSING_MARKERS",
    "compute_label_key",
    "is_number",
    "match_labels",
    "normalize_name",
    "parse_number",
    "strip_label_suffix",
]

#: The markers of a missing value among numbers or dates, in lower case.
MISSING_MARKERS = frozenset(
    {"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null", "undefined", "\\n", "-", "--", "–", "—", ".", "?"}
)
#: The result of a failed calculation, such as #DIV/0! or inf.
ERROR_VALUE_PATTERN = re.compile(r"#[A-Z/0]+[!?]|[+-]?[Ii]nf(inity)?")
#: An integer code as pandas writes it in a column that has a missing value.
FLOAT_CODE_PATTERN = re.compile(r"-?\d+\.0")
FRACTION_PATTERN = re.compile(r"(\d{1,100}) ?/ ?([1-9]\d{0,99})")
#: These two decide most cells without parsing them.
_SHORT_NUMBER_PATTERN = re.compile(r"-?[0-9]{1,20}(?:[.,][0-9]+)?")
_DIGIT_PATTERN = re.compile(r"[0-9]")
#: Replaces the typographic minus and apostrophe, and deletes currency symbols.
_SYMBOL_TRANSLATION = str.maketrans("−’", "-'", "$€£¥")


def _compile_number_pattern(decimal_mark: str, group_mark: str) -> re.Pattern[str]:
    sign = "[+-]?"
    grouped_digits = rf"[1-9]\d{{0,2}}(?:(?:[{group_mark}]\d\d)*[{group_mark} ']\d{{3}})+"  # 1,234 or 12,34,567
    integer_part = rf"{grouped_digits}|\d+|(?=[{decimal_mark}]\d)"
    exponent = r"[eE][+-]?\d+"
    return re.compile(rf"({sign}) ?({integer_part})(?:[{decimal_mark}](\d*))?({exponent})? ?(%?)")


_NUMBER_PATTERNS = {
    ".": _compile_number_pattern(decimal_mark=".", group_mark=","),
    ",": _compile_number_pattern(decimal_mark=",", group_mark="."),
}


def normalize_name(name: str) -> str:
    """Return a column name in lower case and without spaces, underscores, dots or a comment mark, for comparison."""
    return re.sub(r"[\s_.]+", "", name.casefold().removeprefix("# ")) or name


def is_number(cell: str) -> bool:
    """Return whether `cell` is a fraction, or a number with either decimal mark."""
    if _SHORT_NUMBER_PATTERN.fullmatch(cell) or FRACTION_PATTERN.fullmatch(cell):
        return True
    if not _DIGIT_PATTERN.search(cell) and cell.isascii():
        return False
    return any(not math.isnan(parse_number(cell, decimal_mark)) for decimal_mark in _NUMBER_PATTERNS)


def parse_number(cell: str, decimal_mark: str) -> float:
    """Return the value of `cell`, or NaN if it is not a finite number with this `decimal_mark`."""
    cell = _normalize_characters(cell).translate(_SYMBOL_TRANSLATION).strip()
    if cell.startswith("(") and cell.endswith(")"):  # a negative number in accounting notation
        cell = f"-{cell[1:-1]}"
    elif cell.endswith("-") and len(cell) > 2:  # as SAP writes it. A single digit, as in 2-, is a grade
        cell = f"-{cell[:-1]}"
    match = _NUMBER_PATTERNS[decimal_mark].fullmatch(cell)
    if not match:
        return math.nan
    sign, integer_part, decimals, exponent, percent_sign = match.groups("")
    digits = re.sub("[^0-9]", "", integer_part)
    value = float(f"{sign}0{digits}.{decimals}{exponent}")
    if percent_sign:
        value /= 100
    return value if math.isfinite(value) else math.nan


def match_labels(cells: pd.Series, labels: Iterable[str]) -> pd.Series:
    """Replace each of `cells` that is an alternative spelling of exactly one of `labels` with that label."""
    keys = pd.Series({label: strip_label_suffix(label).casefold() for label in labels}).drop_duplicates(keep=False)
    labels_by_key = dict(zip(keys, keys.index, strict=True))
    replacements = {
        cell: labels_by_key.get(strip_label_suffix(cell).casefold(), cell) for cell in cells.dropna().unique()
    }
    return cells.map(replacements)


def strip_label_suffix(label: str) -> str:
    """Return `label` without a trailing period, and without the ".0" of an integer code written as a float."""
    stripped = _normalize_characters(label).removesuffix(".")
    return stripped.removesuffix(".0") if FLOAT_CODE_PATTERN.fullmatch(stripped) else stripped


def compute_label_key(label: str) -> str:
    """Return a key that all spellings of `label` share. Letter case that may be significant (A, Aa, baS) is kept."""
    stripped = strip_label_suffix(label)
    if label.isdecimal() or FLOAT_CODE_PATTERN.fullmatch(label):
        return stripped
    has_conventional_case = stripped in (stripped.lower(), stripped.upper(), stripped.title(), stripped.capitalize())
    return stripped.casefold() if len(stripped) > 2 and has_conventional_case else label


def _normalize_characters(text: str) -> str:
    """Replace full-width characters and ligatures, unless that would turn 10² into 102, or kʷa into kwa."""
    if text.isascii():
        return text
    if any(unicodedata.decomposition(character).startswith(("<super>", "<sub>")) for character in text):
        return text
    return unicodedata.normalize("NFKC", text)
