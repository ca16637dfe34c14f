"""The roles that a numeric column can have besides a quantity: the time of each row, or a code for its category."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from learnscape.agents.formulas.columns import infer_column_type
from learnscape.analysis.contexts.array_types import BoolArray, FloatArray
from learnscape.analysis.contexts.observations import Observations
from learnscape.analysis.contexts.schema import Schema
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS

__all__ = ["describe_code_columns", "find_code_columns", "find_time_column"]

#: Two steps of an index are equal within this fraction, which allows for times that were rounded.
_STEP_TOLERANCE = 0.02
#: The probability that codes with no effect are found to have one.
_SIGNIFICANCE_LEVEL = 1e-4


def find_time_column(schema: Schema, table: FloatArray) -> int | None:
    """Return the index of the first column of dates or, failing that, of one that mostly advances in equal steps."""
    indices = [index for index, column in enumerate(schema.columns) if column.is_ordered and np.ptp(table[index])]
    for index in indices:
        if schema.columns[index].column_type == "date":
            return index
    if table.shape[1] < 2 * THRESHOLDS.min_context_rows:
        return None
    for index in indices:
        steps = np.diff(np.sort(table[index]))
        if steps.all() and np.mean(abs(steps / np.median(steps) - 1) < _STEP_TOLERANCE) > 0.5:
            return index
    return None


def find_code_columns(schema: Schema, observations: Observations) -> list[int]:
    """Return the indices of the columns of a few integers whose order says nothing about their effect on the target."""
    table, target, _ = observations.select_rows(slice(THRESHOLDS.search_row_count))
    ordered_indices = [index for index, column in enumerate(schema.columns) if column.is_ordered]
    code_indices = []
    for index in ordered_indices:
        codes, counts = np.unique(table[index], return_counts=True)
        is_candidate = 2 < len(codes) <= THRESHOLDS.max_code_count and counts.min() >= THRESHOLDS.min_context_rows
        if schema.columns[index].column_type == "number" and is_candidate and not (codes % 1).any():
            other_inputs = table[[other for other in ordered_indices if other != index]]
            if _is_order_irrelevant(table[index] == codes[:, None], other_inputs, target):
                code_indices.append(index)
    return code_indices


def describe_code_columns(schema: Schema, frame: pd.DataFrame) -> list[str]:
    """Return a sentence for each column that holds numbers in `frame`, and is a category in `schema`."""
    return [
        f'Column "{column.name}" is read as a category, because its order says nothing about the target.'
        for column in schema.columns
        if column.column_type == "category" and infer_column_type(frame[column.name]) == "number"
    ]


def _is_order_irrelevant(is_member: BoolArray, inputs: FloatArray, target: FloatArray) -> bool:
    """Return whether the codes have significant effects, and successive codes are no more alike than any two.

    A code's effect is the offset and the slope of its rows, against a linear regression of `target` on `inputs`.
    """
    design = np.vstack([np.ones(len(target)), inputs - inputs.mean(axis=1, keepdims=True)])
    if 2 * len(design) > len(target):
        return False
    predictions = np.linalg.lstsq(design.T, target)[0] @ design
    residuals = target - predictions
    features = np.array([np.ones(len(target)), (predictions - predictions.mean()) / (predictions.std() or 1)])
    effects = np.array([np.linalg.lstsq(features[:, rows].T, residuals[rows])[0] for rows in is_member])
    unexplained_variance = np.var(residuals - ((effects.T @ is_member) * features).sum(axis=0))
    # With a smaller effect, a code is better left a number, which predicts at values that the data do not have.
    if unexplained_variance >= residuals.var() / 2:
        return False
    variance_ratio = residuals.var() / (unexplained_variance + np.finfo(float).eps * residuals.var())
    chi_squared = (len(target) - len(design) - effects.size) * (variance_ratio - 1)
    if not chdtrc(effects.size, chi_squared) < _SIGNIFICANCE_LEVEL:
        return False
    distances = np.square(effects[:, None] - effects).sum(axis=2)
    mean_distance = distances.sum() / (len(effects) * (len(effects) - 1))
    return bool(distances.diagonal(1).mean() > THRESHOLDS.code_roughness * mean_distance)
