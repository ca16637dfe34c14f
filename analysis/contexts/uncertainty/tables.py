"""A fitted model's uncertainty as the user sees it: tables of boundaries and constants, and prediction intervals."""

import numpy as np
import pandas as pd

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import check_number
from learnscape.agents.formulas.columns import convert_to_dates, convert_to_durations
from learnscape.analysis.contexts.array_types import FloatArray
from learnscape.analysis.contexts.condition_text import format_projection
from learnscape.analysis.contexts.condition_tree import NO_CONTEXT, LinearThreshold, assign_leaves, list_predicates
from learnscape.analysis.contexts.fitted_model import FittedModel
from learnscape.analysis.contexts.schema import Column
from learnscape.analysis.contexts.uncertainty.estimates import Uncertainty

__all__ = ["compute_prediction_intervals", "tabulate_boundaries", "tabulate_constants"]


def tabulate_boundaries(model: FittedModel) -> pd.DataFrame:
    """Return the table of `ContextRegressor.boundaries_`."""
    thresholds = [predicate for predicate in list_predicates(model.tree) if isinstance(predicate, LinearThreshold)]
    rows = []
    for predicate, estimate in zip(thresholds, _get_uncertainty(model).boundaries, strict=True):
        columns = [model.schema.columns[index] for index in predicate.column_indices]
        name = columns[0].name if len(columns) == 1 else format_projection(columns, predicate.weights)
        values = [_convert_value(value, columns[0]) for value in (predicate.threshold, estimate.low, estimate.high)]
        rows.append((name, *values, estimate.is_continuous))
    return pd.DataFrame(rows, columns=["column", "value", "low", "high", "is_continuous"])


def tabulate_constants(model: FittedModel) -> pd.DataFrame:
    """Return the table of `ContextRegressor.constants_`."""
    rows = [
        (context_index, name, value, *interval, form_text)
        for context_index, estimate in enumerate(_get_uncertainty(model).laws)
        for form_text in [str(estimate.form.formula)]
        for name, value, interval in zip(
            estimate.form.parameter_names, estimate.values, estimate.intervals, strict=True
        )
    ]
    return pd.DataFrame(rows, columns=["context", "name", "value", "low", "high", "form"])


def compute_prediction_intervals(model: FittedModel, table: FloatArray, confidence_level: float) -> FloatArray:
    """Return the low and the high end of the interval of each row of `table`, with shape (2, row_count).

    A row that is in no context, because of an unseen label, gets the union of its intervals in all of them.
    """
    confidence_level = check_number("confidence_level", confidence_level, 0, 1, strict=True)
    estimates = _get_uncertainty(model).laws
    predictions = model.predict(table)
    leaves = assign_leaves(model.tree, table)
    bounds = np.full((2, table.shape[1]), np.nan)
    for leaf, estimate in enumerate(estimates):
        rows = (leaves == leaf) | (leaves == NO_CONTEXT)
        centers = np.where(
            leaves[rows] == leaf, predictions[rows], model.evaluate_formula(estimate.law, table[:, rows])
        )
        with np.errstate(all="ignore"):  # a law may be undefined on a row of another context
            low, high = estimate.compute_bounds(model.schema, table[:, rows], centers, confidence_level)
        bounds[:, rows] = np.fmin(bounds[0, rows], low), np.fmax(bounds[1, rows], high)
    return bounds


def _get_uncertainty(model: FittedModel) -> Uncertainty:
    if model.uncertainty is None:
        raise InputError("The model has no intervals: it was saved by an earlier release, or edited. Fit it again.")
    if not model.has_current_uncertainty:
        raise InputError("The intervals are for first models that have since been edited. Call fit or partial_fit.")
    return model.uncertainty


def _convert_value(value: float, column: Column) -> object:
    if column.column_type == "date":
        return pd.Timestamp(convert_to_dates(value)[()], tz="UTC" if column.has_time_zone else None).round("s")
    if column.column_type == "duration":
        return pd.Timedelta(convert_to_durations(value)[()])
    return value
