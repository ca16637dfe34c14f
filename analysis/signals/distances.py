"""Distances between signals, and between meanings."""

import re
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

__all__ = [
    "UNSPACED_SCRIPT_PATTERN",
    "Signal",
    "compute_distance_matrix",
    "compute_meaning_distances",
    "compute_paired_distances",
    "encode_meanings",
    "split_words",
]

#: A sequence of characters, or of words.
Signal: TypeAlias = str | tuple[str, ...]

#: Thai, Lao, Tibetan, Burmese, Khmer, Japanese kana and Han characters, which are written without spaces.
_UNSPACED_RANGES = "\u0e00-\u109f\u1780-\u17ff\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
UNSPACED_SCRIPT_PATTERN = re.compile(f"[{_UNSPACED_RANGES}]")
_WORD_PATTERN = re.compile(rf"[{_UNSPACED_RANGES}]|[^\s{_UNSPACED_RANGES}]+")


def split_words(text: str) -> tuple[str, ...]:
    """Split `text` at white space. In a script that has no spaces between words, each character is a word.

    >>> split_words("Hello, 世界")
    ('Hello,', '世', '界')
    """
    return tuple(_WORD_PATTERN.findall(text))


def compute_paired_distances(first: Sequence[Signal], second: Sequence[Signal]) -> NDArray:
    """Return the edit distance over the longer length, between each of `first` and its counterpart in `second`."""
    return process.cpdist(first, second, scorer=Levenshtein.normalized_distance, dtype=np.float64)


def compute_distance_matrix(first: Sequence[Signal], second: Sequence[Signal]) -> NDArray:
    """Return the edit distance over the longer length, from each of `first` (a row) to each of `second`."""
    return process.cdist(first, second, scorer=Levenshtein.normalized_distance, dtype=np.float64)


def encode_meanings(meanings: pd.DataFrame) -> NDArray:
    """Scale each numeric column of `meanings` to the range 0 to 1, and number the labels of each other column.

    A missing or infinite value is NaN.
    """
    columns = []
    for _, column in meanings.items():
        if pd.api.types.is_numeric_dtype(column):
            numbers = column.astype(float).where(np.isfinite)
            columns.append((numbers - numbers.min()) / (numbers.max() - numbers.min() or 1))
        else:
            codes, _ = pd.factorize(column)
            columns.append(np.where(codes < 0, np.nan, codes))
    return np.column_stack(columns)


def compute_meaning_distances(meanings: NDArray) -> NDArray:
    """Return Gower's distance between the rows of encoded `meanings`. For labels alone, it is Hamming's distance."""
    distances = np.zeros((len(meanings), len(meanings)))
    for column in meanings.T:
        distances += np.minimum(np.abs(column[:, None] - column), 1)  # the codes of two labels differ by at least 1
    return distances / meanings.shape[1]
