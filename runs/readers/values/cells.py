"""The cells of a column and its distinct strings, so that each string is parsed once."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.runs.readers.cell_parsing import MISSING_MARKERS
from learnscape.runs.readers.formats.blocks import LiteralCell
from learnscape.runs.readers.raw_table import RawTable

__all__ = ["MAJORITY_RATIO", "MAX_QUOTED_LENGTH", "Cells", "flag_missing", "list_missing_markers"]

#: A type or spelling that is this many times as frequent as another makes the other a probable typing error.
MAJORITY_RATIO = 9
#: A text column whose distinct values occur more than this many times on average holds labels.
MIN_LABEL_REPETITIONS = 4
#: A type is tried on all cells only if it fits a sample of about this size.
SAMPLE_SIZE = 200
MAX_QUOTED_LENGTH = 60

_MISSING_MARKERS_IN_ANY_CASE = frozenset(
    "".join(characters)
    for marker in MISSING_MARKERS
    for characters in itertools.product(*zip(marker, marker.upper(), strict=True))
)


def flag_missing(strings: NDArray) -> NDArray:
    """Return whether each of `strings` marks a missing number or date."""
    return np.fromiter(map(_MISSING_MARKERS_IN_ANY_CASE.__contains__, strings), bool, len(strings))


def list_missing_markers(table: RawTable) -> list[str]:
    """Return the markers in the user's option `missing`."""
    markers = (table.file_format.get("missing") or "").split(",")
    return [marker.strip() for marker in markers if marker.strip()]


@dataclass(frozen=True)
class Cells:
    """Cells that have one type. Every mask in this class is over `distinct`.

    Attributes:
        table: The table that the cells come from.
        strings: A string for each cell.
        format_location: Maps an index of `strings` to its location in the file, for a message.
        known_factorization: `codes` and `distinct`, if they are known.
    """

    table: RawTable
    strings: NDArray
    format_location: Callable[[int], str]
    known_factorization: tuple[NDArray, NDArray] | None = None

    @cached_property
    def _factorization(self) -> tuple[NDArray, NDArray]:
        return self.known_factorization or pd.factorize(self.strings, size_hint=SAMPLE_SIZE)

    @property
    def codes(self) -> NDArray:
        """The index of each cell in `distinct`."""
        return self._factorization[0]

    @property
    def distinct(self) -> NDArray:
        """The distinct strings, in order of first occurrence."""
        return self._factorization[1]

    @cached_property
    def counts(self) -> NDArray:
        """The number of cells that equal each of `distinct`."""
        return np.bincount(self.codes, minlength=len(self.distinct))

    @cached_property
    def is_missing(self) -> NDArray:
        """Whether each of `distinct` marks a missing number or date."""
        return flag_missing(self.distinct)

    @property
    def are_repeated(self) -> bool:
        """Whether the strings recur as often as labels do."""
        return len(self.strings) > MIN_LABEL_REPETITIONS * len(self.distinct)

    @cached_property
    def has_literal_text(self) -> bool:
        """Whether some cell was escaped."""
        return LiteralCell in map(type, self.distinct)

    @cached_property
    def sample(self) -> NDArray:
        """Evenly spaced cells that are not missing."""
        sample = self.strings[:: len(self.strings) // SAMPLE_SIZE + 1]
        sample = sample[~flag_missing(sample)]
        if len(sample) >= SAMPLE_SIZE // MAJORITY_RATIO:
            return sample
        present_strings = self.strings[~self.is_missing[self.codes]]  # the column is short or sparse
        return present_strings[:: len(present_strings) // SAMPLE_SIZE + 1]

    def is_frequent_in_sample(self, has_type: Callable[[str], object]) -> bool:
        """Return whether at least half of `sample`, and at least one cell, has a type."""
        min_count = max(math.ceil(len(self.sample) / 2), 1)
        return len(list(itertools.islice(filter(has_type, self.sample), min_count))) == min_count

    def replace_distinct(self, distinct: NDArray) -> "Cells":
        """Return the cells with each distinct string replaced by its counterpart in `distinct`."""
        codes, new_distinct = pd.factorize(distinct)
        return replace(self, strings=distinct[self.codes], known_factorization=(codes[self.codes], new_distinct))

    def count_cells(self, mask: NDArray) -> int:
        """Return the number of cells that `mask` selects."""
        return int(self.counts[mask].sum())

    def is_majority(self, has_type: NDArray) -> bool:
        """Return whether so few cells lack a type that they are probably typing errors."""
        match_count = self.count_cells(has_type)
        mismatch_count = self.count_cells(~has_type & ~self.is_missing)
        return match_count >= MAJORITY_RATIO * mismatch_count or (mismatch_count == 1 and match_count >= 3)

    def describe_first_cell(self, mask: NDArray) -> str:
        """Return the location and the text of the first cell that `mask` selects."""
        index = int(mask[self.codes].argmax())
        return f'{self.format_location(index)}: "{self.strings[index][:MAX_QUOTED_LENGTH]}"'

    def reject_cells(self, is_invalid: NDArray, reason: str, *, remedy: str = "") -> None:
        """Raise `InputError` for the first cell that `is_invalid` selects, if there is one."""
        if is_invalid.any():
            raise InputError(f"{self.describe_first_cell(is_invalid)} {reason}.", remedy=remedy)
