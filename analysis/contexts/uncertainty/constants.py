"""Intervals of a law's constants, from a sandwich estimate of their covariance (MacKinnon and White, 1985, HC3)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from learnscape.agents.formulas.formula import Formula
from learnscape.analysis.contexts.array_types import BoolArray, FloatArray
from learnscape.analysis.contexts.forms import Form, parameterize_law
from learnscape.analysis.contexts.observations import Observations
from learnscape.analysis.contexts.schema import Schema
from learnscape.analysis.contexts.uncertainty.estimates import CONFIDENCE_LEVEL, LawEstimate
from learnscape.analysis.contexts.uncertainty.noise_profiles import fit_noise_profile

__all__ = ["LawFit", "compute_autocorrelation", "compute_variance_inflation", "estimate_law", "fit_law_locally"]

_MAX_AUTOCORRELATION = 0.97
#: The noise is at least this fraction of the largest prediction, which is its floating-point error.
_MIN_RELATIVE_SCALE = 1e-15


class LawFit(NamedTuple):
    """A law's linearization around its printed constants, on some rows.

    Attributes:
        form: The law with parameters.
        values: Their printed values.
        predictions: The value of the law on each row.
        residuals: The residual of each row.
        influences: The change in each parameter per unit of each row's target, with shape (parameter_count, row_count).
        leverages: The change in each row's prediction per unit of its own target.
    """

    form: Form
    values: FloatArray
    predictions: FloatArray
    residuals: FloatArray
    influences: FloatArray
    leverages: FloatArray

    @property
    def leave_one_out_residuals(self) -> FloatArray:
        """The residual of each row if the parameters had been fitted without it."""
        return self.residuals / (1 - self.leverages)


def fit_law_locally(law: Formula, schema: Schema, rows: Observations, template: Form | None = None) -> LawFit:
    """Linearize `law` on `rows`, in the parameters of `template` if it has that form. A weight may be zero."""
    values = template.read_values(law) if template else None
    if template is None or values is None:
        template, values = parameterize_law(law, schema, rows.table)
    predictions, jacobian = template.evaluate_with_jacobian(values, template.read_inputs(schema, rows.table))
    root_weights = np.sqrt(rows.weights)
    weighted_jacobian = np.nan_to_num(jacobian, posinf=0, neginf=0) * root_weights
    norms = np.linalg.norm(weighted_jacobian, axis=1, keepdims=True).clip(np.finfo(float).tiny)
    inverse = np.linalg.pinv(weighted_jacobian.T / norms.T) / norms
    leverages = (inverse * weighted_jacobian).sum(axis=0).clip(0, 1 - 1 / (rows.row_count + 1))
    predictions = np.where(np.isfinite(predictions), predictions, rows.target)
    return LawFit(template, values, predictions, rows.target - predictions, inverse * root_weights, leverages)


def estimate_law(
    law: Formula,
    schema: Schema,
    rows: Observations,
    is_inlier: BoolArray,
    *,
    covariate_indices: Sequence[int],
    template: Form | None,
    is_in_time_order: bool,
) -> tuple[LawEstimate, FloatArray]:
    """Estimate the uncertainty of a law.

    Args:
        law: The formula of a context.
        schema: The columns.
        rows: The context's rows.
        is_inlier: False for the gross errors. They do not affect the constants, but new rows will have them too.
        covariate_indices: The ordered columns along which the noise may vary.
        template: The form that the user gave, if any.
        is_in_time_order: Whether successive rows may be correlated.

    Returns:
        The estimate, and by how much rounding has moved each parameter from its least-squares value.
    """
    fit = fit_law_locally(law, schema, rows._replace(weights=rows.weights * is_inlier), template)
    rounding_errors = -(fit.influences @ fit.residuals)
    contributions = fit.influences * fit.leave_one_out_residuals
    inflations = np.array([compute_variance_inflation(series) if is_in_time_order else 1 for series in contributions])
    contributions *= np.sqrt(inflations)[:, None]
    covariance = contributions @ contributions.T
    degrees_of_freedom = np.maximum((is_inlier.sum() - len(fit.values)) / inflations, 1)
    half_widths = stdtrit(degrees_of_freedom, (1 + CONFIDENCE_LEVEL) / 2) * np.sqrt(covariance.diagonal())
    centers = fit.values - rounding_errors
    intervals = np.c_[np.minimum(centers - half_widths, fit.values), np.maximum(centers + half_widths, fit.values)]

    covariates: dict[int | None, FloatArray] = {None: fit.predictions}
    covariates |= {index: rows.table[index] for index in covariate_indices}
    min_scale = _MIN_RELATIVE_SCALE * abs(fit.predictions).max() or np.finfo(float).tiny ** 0.5
    noise = fit_noise_profile(
        covariates, fit.residuals / np.sqrt(1 - fit.leverages), rows.weights / rows.weights.mean(), min_scale
    )
    return LawEstimate(law, fit.form, fit.values, intervals, covariance, noise), rounding_errors


def compute_variance_inflation(series: FloatArray) -> float:
    """Compute by what factor the autocorrelation of `series`, taken as AR(1), raises the variance of its sum."""
    autocorrelation = min(max(compute_autocorrelation(series), 0), _MAX_AUTOCORRELATION)
    return (1 + autocorrelation) / (1 - autocorrelation)


def compute_autocorrelation(residuals: FloatArray) -> float:
    """Compute the correlation of successive `residuals`, about zero."""
    sum_of_squares = residuals @ residuals
    return float(residuals[1:] @ residuals[:-1] / sum_of_squares) if 0 < sum_of_squares < math.inf else 0.0
