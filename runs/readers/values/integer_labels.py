"""Reading a column of labels that are integers, such as ids, without a string for each cell."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.runs.readers.raw_table import RawTable

__all__ = ["factorize_integer_labels", "format_integer_labels", "get_label_column", "parse_integer_labels"]

#: The one spelling of a non-negative integer that a float represents exactly.
_INTEGER_PATTERN = re.compile(r"0|[1-9][0-9]{0,14}")


def get_label_column(table: RawTable, column_index: int) -> NDArray:
    """Return what `table.get_column` does, without parsing the file again for a column of integers."""
    integers = parse_integer_labels(table, column_index)
    return table.get_column(column_index) if integers is None else format_integer_labels(integers)


def format_integer_labels(integers: NDArray) -> NDArray:
    """Return `integers` as text, with one string object for each distinct value."""
    codes, labels = factorize_integer_labels(integers)
    return np.array(labels, object)[codes]


def parse_integer_labels(table: RawTable, column_index: int) -> NDArray | None:
    """Return a column that pandas parsed as integers, or None if some label may be missing or be another text."""
    numbers = table.get_parsed_numbers(column_index)
    if numbers is None or not numbers.are_integers or table.file_format.get("missing"):
        return None
    cells = table[numbers.unparsed_indices].get_column(column_index)
    if not all(map(_INTEGER_PATTERN.fullmatch, cells)):
        return None
    numbers.values[numbers.unparsed_indices] = cells.astype(float)
    return numbers.values.astype(np.int64) if numbers.values.min() >= 0 else None


def factorize_integer_labels(integers: NDArray) -> tuple[NDArray, list[str]]:
    """Return the code of each of `integers`, and the distinct ones as text, in order of first occurrence."""
    codes, distinct_integers = pd.factorize(integers)
    return codes, list(map(str, distinct_integers.tolist()))
