"""Least squares for models with free exponents, which are then rounded to integers or halves."""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import leastsq

from learnscape.analysis.contexts.array_types import BoolArray, FloatArray

__all__ = ["Linearization", "minimize_residuals", "round_exponents", "score_additions"]

#: Maps parameters to the weighted residuals (model − data), and to their Jacobian with a row for each parameter.
Linearization = Callable[[FloatArray], tuple[FloatArray, FloatArray]]

_MAX_EVALUATIONS = 30
_MAX_EVALUATIONS_AFTER_ROUNDING = 8
_RELATIVE_TOLERANCE = 1e-4
#: Replaces an undefined residual, so that the step that caused it is rejected.
_UNDEFINED_RESIDUAL = 1e30
#: Exponents whose rounding is certain by this many nats are rounded together, with one refit.
_CERTAIN_LOG_ODDS = 5
#: The prior log odds of an integer exponent against a half.
_INTEGER_LOG_ODDS = 2
#: A candidate whose norm falls below this fraction when it is orthogonalized is already in the model.
_MIN_NOVEL_FRACTION = 1e-9


def minimize_residuals(
    evaluate_with_jacobian: Linearization,
    parameters: FloatArray,
    is_free: BoolArray | None = None,
    max_evaluations: int = _MAX_EVALUATIONS,
    *,
    tolerance: float = _RELATIVE_TOLERANCE,
) -> tuple[FloatArray, float]:
    """Fit the free `parameters` by Levenberg–Marquardt. Return all of them, and the mean squared residual."""
    free = slice(None) if is_free is None else is_free
    parameters = parameters.copy()
    evaluations: dict[bytes, tuple[FloatArray, FloatArray]] = {}

    def evaluate_once(free_values: FloatArray) -> tuple[FloatArray, FloatArray]:
        key = free_values.tobytes()
        if key not in evaluations:
            parameters[free] = free_values
            residuals, jacobian = evaluate_with_jacobian(parameters)
            if not math.isfinite(residuals @ residuals + jacobian.sum()):
                residuals, jacobian = np.full_like(residuals, _UNDEFINED_RESIDUAL), np.zeros_like(jacobian)
            evaluations[key] = residuals, jacobian[free]
        return evaluations[key]

    solution, *_ = leastsq(
        lambda values: evaluate_once(values)[0],
        parameters[free].copy(),
        Dfun=lambda values: evaluate_once(values)[1],
        col_deriv=True,
        full_output=True,  # or it warns at the limit of evaluations
        ftol=tolerance,
        maxfev=max_evaluations,
    )
    residuals, _ = evaluate_once(solution)
    parameters[free] = solution
    return parameters, float(np.mean(residuals**2))


def round_exponents(
    evaluate_with_jacobian: Linearization, parameters: FloatArray, is_exponent: BoolArray
) -> tuple[FloatArray, float]:
    """Round the exponents among `parameters`, the most certain first, and refit the others after each.

    Returns:
        The parameters, and the mean squared residual.
    """
    is_free = np.ones(len(parameters), np.bool_)
    parameters, error = minimize_residuals(evaluate_with_jacobian, parameters, is_free, _MAX_EVALUATIONS_AFTER_ROUNDING)
    while (is_free & is_exponent).any() and 0 < error < _UNDEFINED_RESIDUAL:
        _, jacobian = evaluate_with_jacobian(parameters)
        # The identity is a prior of unit variance, for exponents that the data do not determine.
        precision = jacobian[is_free] @ jacobian[is_free].T / error + np.diag(is_exponent[is_free])
        covariance = np.linalg.pinv(precision, hermitian=True)
        variances = np.diag(covariance).clip(np.finfo(float).tiny ** 0.5)
        values = parameters[is_free]

        choices = np.round(values)[:, None] + np.array([-1, -0.5, 0, 0.5, 1])
        costs = (choices - values[:, None]) ** 2 / (2 * variances[:, None]) + _INTEGER_LOG_ODDS * (choices % 1 > 0)
        lowest_costs = np.sort(costs, axis=1)[:, :2]
        log_odds = np.where(is_exponent[is_free], lowest_costs[:, 1] - lowest_costs[:, 0], -np.inf)
        is_rounded = log_odds >= min(_CERTAIN_LOG_ODDS, log_odds.max())
        values[is_rounded] = choices[np.arange(len(values)), costs.argmin(axis=1)][is_rounded]

        parameters[is_free] = values
        is_free[np.flatnonzero(is_free)[is_rounded]] = False
        parameters, error = minimize_residuals(
            evaluate_with_jacobian, parameters, is_free, _MAX_EVALUATIONS_AFTER_ROUNDING
        )
    return parameters, error


def score_additions(
    candidates: FloatArray, residuals: FloatArray, jacobian: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Regress −`residuals` on each row of `candidates` in turn, together with the rows of `jacobian`.

    Returns:
        By how much each candidate lowers the sum of squares, which is 0 if it is undefined, and its coefficient.
    """
    basis, _ = np.linalg.qr(jacobian.T)
    squared_norms = np.einsum("ij,ij->i", candidates, candidates)
    novel_norms = squared_norms - np.square(candidates @ basis).sum(axis=1)
    products = candidates @ (basis @ (residuals @ basis) - residuals)
    is_usable = novel_norms > _MIN_NOVEL_FRACTION * squared_norms
    coefficients = np.where(is_usable, products / novel_norms, 0)
    return np.where(is_usable, coefficients * products, 0), coefficients
