"""Reading a column of labels: their spellings, and the words that exports write for a missing one."""

import numpy as np
from numpy.typing import NDArray

from learnscape.agents._base.validation import format_list
from learnscape.runs.readers.cell_parsing import (
    ERROR_VALUE_PATTERN,
    FLOAT_CODE_PATTERN,
    compute_label_key,
    is_number,
    strip_label_suffix,
)
from learnscape.runs.readers.notes import add_reader_note
from learnscape.runs.readers.values.cells import MAJORITY_RATIO, Cells

__all__ = ["merge_spellings", "normalize_states"]

#: Labels that may be intended as missing values, and so cause a note.
_SUSPICIOUS_LABELS = frozenset({"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "?", "-", "–", "—"})
#: What R, pandas and spreadsheets write for a missing value.
_EXPORTED_MARKERS = ("NA", "NaN", "<NA>", "#N/A")
#: What JavaScript and databases write for one. These are English words too.
_NULL_MARKERS = ("null", "NULL", "undefined", "\\N")
#: Among more labels than this, which are a vocabulary, "null" is a word. So it is beside one label, such as "overt".
MAX_STATE_COUNT = 100
#: What a survey writes for a missing answer among codes.
_SENTINEL_CODES = ("-99", "-999", "-9999", "-99999")


def merge_spellings(cells: Cells) -> NDArray:
    """Return the most frequent spelling of each of `cells.distinct`. A change, or a doubtful label, causes a note."""
    spellings = cells.distinct.copy()
    if cells.has_literal_text or cells.table.is_verbatim:
        return spellings
    spellings_by_key: dict[str, str] = {}
    codes_by_casefold: dict[str, int] = {}
    findings_by_remedy: dict[str, list[tuple[int, str]]] = {}
    for code in np.argsort(-cells.counts, kind="stable").tolist():
        label = spellings[code]
        spellings[code] = spellings_by_key.setdefault(compute_label_key(label), label)
        similar_code = codes_by_casefold.setdefault(label.casefold(), code)
        if spellings[code] != label:
            interpretation = f'"{spellings[code]}"'
            remedy = "If they differ, rename one."
        elif label in _SUSPICIOUS_LABELS or ERROR_VALUE_PATTERN.fullmatch(label):
            interpretation = "a label"
            remedy = "For a missing value, leave the cell empty, or set {missing}."
        elif similar_code != code and MAJORITY_RATIO * cells.counts[code] <= cells.counts[similar_code]:
            interpretation = f'a different label from "{spellings[similar_code]}"'
            remedy = "If they are the same, use one spelling."
        else:
            continue
        findings_by_remedy.setdefault(remedy, []).append((code, interpretation))
    for remedy, [(code, interpretation), *other_findings] in findings_by_remedy.items():
        description = cells.describe_first_cell(np.arange(len(spellings)) == code)
        other_labels = format_list(f'"{cells.distinct[other_code]}"' for other_code, _ in other_findings)
        likewise = f", and likewise {other_labels}" if other_findings else ""
        add_reader_note(f"{description} was read as {interpretation}{likewise}.", remedy=remedy)
    return spellings


def normalize_states(cells: Cells) -> Cells:
    """Undo the effects of exporting states with missing values: R writes NA, and pandas turns 3 into 3.0."""
    if cells.has_literal_text or cells.table.is_verbatim:
        return cells
    strings = cells.distinct
    markers = [] if "missing" in cells.table.file_format else _find_missing_markers(strings)
    is_missing = np.array([string in markers for string in strings], bool)
    labels = [string for string in strings[~is_missing] if string]
    if is_missing.any():
        add_reader_note(
            f"{cells.describe_first_cell(is_missing)} was read as a missing value, in "
            f"{cells.count_cells(is_missing):,} of {len(cells.strings):,} rows.",
            remedy='If it is a label, set {missing} to "".',
        )
    if all(map(FLOAT_CODE_PATTERN.fullmatch, labels)):
        strings = np.array([strip_label_suffix(string) for string in strings], object)
    elif not is_missing.any():
        return cells
    return cells.replace_distinct(np.where(is_missing, "", strings))


def _find_missing_markers(strings: NDArray) -> list[str]:
    labels = set(strings) - {"", *_EXPORTED_MARKERS, *_NULL_MARKERS, *_SENTINEL_CODES}
    markers: list[str] = []
    # Among other two-letter codes in upper case, such as EU, NA is a label.
    if not any(len(label) == 2 and label.isalpha() and label.isupper() for label in labels):
        markers += _EXPORTED_MARKERS
    if 1 < len(labels) <= MAX_STATE_COUNT:
        markers += _NULL_MARKERS
        if not any(label.startswith("-") and is_number(label) for label in labels):
            markers += _SENTINEL_CODES
    return markers
