"""Statistics of each context's training rows, which stand in for those rows in a model that is saved without them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from learnscape.analysis.contexts.array_types import FloatArray
from learnscape.analysis.contexts.condition_tree import Tree, assign_leaves, list_leaves
from learnscape.analysis.contexts.schema import Schema

__all__ = ["ContextSummary", "ValueSummary", "round_range", "summarize_contexts"]

#: A range is rounded outwards to this many digits of its width, so that its ends are not the values of two rows.
_RANGE_DIGIT_COUNT = 3
#: The smallest sum of the two parameters of a beta distribution. Near 0, it has only the ends of its range.
_MIN_CONCENTRATION = 0.01
_MAX_CONCENTRATION = 1e6


class ValueSummary(NamedTuple):
    """The distribution of an ordered column within one context."""

    minimum: float
    maximum: float
    mean: float
    standard_deviation: float

    def sample_values(self, count: int, rng: np.random.Generator) -> FloatArray:
        """Sample from the beta distribution that has this range, mean and standard deviation."""
        width = self.maximum - self.minimum
        if not (self.minimum < self.mean < self.maximum and self.standard_deviation > 0):
            return np.full(count, self.mean)
        relative_mean = (self.mean - self.minimum) / width
        concentration = relative_mean * (1 - relative_mean) * np.square(width / self.standard_deviation) - 1
        concentration = np.clip(concentration, _MIN_CONCENTRATION, _MAX_CONCENTRATION)
        fractions = rng.beta(relative_mean * concentration, (1 - relative_mean) * concentration, count)
        return self.minimum + width * fractions


class ContextSummary(NamedTuple):
    """The training rows of one context, in the columns that the model uses.

    Attributes:
        row_count: The number of rows.
        target_mean: The mean of their targets.
        values: The distribution of each ordered column, by column index.
        label_indices: The labels that occur in each categorical column, by column index.
    """

    row_count: int
    target_mean: float
    values: dict[int, ValueSummary]
    label_indices: dict[int, tuple[int, ...]]


def summarize_contexts(
    schema: Schema, tree: Tree, column_indices: Sequence[int], table: FloatArray, target: FloatArray
) -> list[ContextSummary]:
    """Summarize the columns `column_indices` of `table`, and `target`, for each leaf of `tree`."""
    leaves = assign_leaves(tree, table)
    summaries = []
    for context_index in range(max(list_leaves(tree)) + 1):
        is_member = leaves == context_index
        summary = ContextSummary(int(is_member.sum()), float(target[is_member].mean()), {}, {})
        for index in column_indices:
            values = table[index, is_member]
            if schema.columns[index].is_ordered:
                summary.values[index] = _summarize_values(values)
            else:
                summary.label_indices[index] = tuple(np.unique(values).astype(int).tolist())
        summaries.append(summary)
    return summaries


def round_range(minimum: float, maximum: float) -> tuple[float, float]:
    """Round a range outwards, to a few digits of its width."""
    if minimum == maximum:
        return float(minimum), float(maximum)
    decimals = _RANGE_DIGIT_COUNT - 1 - math.floor(math.log10(maximum - minimum))
    unit = 10.0**-decimals
    minimum, maximum = float(minimum), float(maximum)
    lower, upper = round(minimum, decimals), round(maximum, decimals)
    return round(lower - unit * (lower > minimum), decimals), round(upper + unit * (upper < maximum), decimals)


def _summarize_values(values: FloatArray) -> ValueSummary:
    minimum, maximum = round_range(values.min(), values.max())
    if minimum == maximum:
        return ValueSummary(minimum, maximum, minimum, 0.0)
    return ValueSummary(minimum, maximum, float(values.mean()), float(values.std()))
