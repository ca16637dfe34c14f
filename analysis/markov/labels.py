"""Conversion between the labels of states or symbols and the integer codes that kernels use.

A label's code is its position in a `pd.Index`. An integer label is never interpreted as a code. The parameter `name`
is "state" or "symbol", and names the labels in errors.
"""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import format_list

__all__ = [
    "build_label_index",
    "count_pairs",
    "encode_labels",
    "factorize_labels",
    "format_labels",
    "look_up_codes",
    "look_up_labels",
]

#: Up to this many values, scalar lookups are faster than building an index for a vectorized lookup.
MAX_SCALAR_LOOKUP_COUNT = 30
#: A number inside a label is padded with zeros to this width, so that "s2" sorts before "s10".
PADDED_DIGIT_COUNT = 20


def build_label_index(name: str, labels: Iterable | None, size: int) -> pd.Index:
    """Return an index of `size` distinct `labels`, which are 0, 1, 2, … by default."""
    labels = list(range(size) if labels is None else labels)
    if len(labels) != size:
        raise InputError(
            f"There are {size} {name}s, and {len(labels)} labels for them. Give one label for each.",
            parameter=f"{name}s",
        )
    if all((type(label) is int or isinstance(label, np.integer)) and label == i for i, label in enumerate(labels)):
        return pd.RangeIndex.from_range(range(size), name=name)
    label_index = pd.Index(labels, name=name, tupleize_cols=False)
    if not label_index.is_unique:
        duplicate = label_index[label_index.duplicated()][0]
        raise InputError(f'The {name} "{duplicate}" occurs twice. Give each a distinct label.', parameter=f"{name}s")
    return label_index


def factorize_labels(name: str, values: NDArray | pd.Series) -> tuple[NDArray, list]:
    """Return the code of each of `values`, and the distinct labels in order of first occurrence."""
    codes, labels = pd.factorize(values)
    if not len(codes):
        raise InputError(f"The data contain no {name}s.")
    if codes.min() < 0:
        raise InputError(f"The {name} at position {codes.argmin()} is missing. Split its sequence there.")
    return codes, labels.tolist()


def encode_labels(name: str, values: NDArray | pd.Series) -> tuple[NDArray, pd.Index]:
    """Return the code of each of `values`, and the distinct labels in natural sort order ("2" before "10")."""
    codes, labels = factorize_labels(name, values)
    order = sorted(range(len(labels)), key=lambda code: _compute_natural_sort_key(labels[code]))
    sorted_labels = [labels[code] for code in order]
    return np.argsort(order)[codes], build_label_index(name, sorted_labels, len(order))


def _compute_natural_sort_key(label: object) -> tuple[float, str]:
    text = str(label)
    if re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", text):
        return float(text), text
    return np.inf, re.sub(r"(?<=\D)\d+", lambda digits: digits[0].zfill(PADDED_DIGIT_COUNT), text)


def look_up_codes(values: NDArray, labels: pd.Index) -> NDArray:
    """Return the position in `labels` of each of `values`. An unknown value raises `InputError`."""
    may_be_codes = isinstance(labels, pd.RangeIndex) and values.dtype.kind == "i" and len(values) > 0
    if may_be_codes and values.min() >= 0 and values.max() < len(labels):
        return np.require(values, np.int64, ["C", "W"])  # another dtype or layout would recompile the kernels
    if len(values) <= MAX_SCALAR_LOOKUP_COUNT and all(value in labels for value in values):
        return np.fromiter(map(labels.get_loc, values), np.int64)
    codes = labels.get_indexer(pd.Index(values, tupleize_cols=False))
    is_unknown = codes < 0
    if is_unknown.any():
        unknown_value = values[is_unknown].tolist()[0]
        known_labels = format_list(map(repr, labels.tolist()))
        raise InputError(f"Unknown {labels.name} {unknown_value!r}. The {labels.name}s are: {known_labels}.")
    return codes


def look_up_labels(codes: NDArray, labels: pd.Index) -> NDArray:
    """Return the entry of `labels` for each of `codes`."""
    return codes if isinstance(labels, pd.RangeIndex) else np.asarray(labels)[codes]


def count_pairs(row_codes: NDArray, column_codes: NDArray, shape: tuple[int, int]) -> NDArray:
    """Return an array of `shape` that counts each pair (row_codes[i], column_codes[i])."""
    return np.bincount(row_codes * shape[1] + column_codes, minlength=shape[0] * shape[1]).reshape(shape)


def format_labels(labels: Iterable, max_items: int = 8) -> str:
    """Return the first `max_items` of `labels` in quotation marks, for a message."""
    return format_list((f'"{label}"' for label in labels), max_items)
