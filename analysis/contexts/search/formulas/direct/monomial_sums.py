"""Sums of a few monomials, each possibly times a sine or cosine, for the target, its square or a reciprocal.

    yᵖ = Σ cₖ·gₖ(x)·exp(eₖ·log x),  where p is 1, −1, 2 or −2.

Terms are added one at a time, and all coefficients c and exponents e are refitted after each.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from learnscape.agents.formulas.formula import Formula
from learnscape.agents.formulas.simplification import build_weighted_sum
from learnscape.analysis.contexts.array_types import FloatArray
from learnscape.analysis.contexts.search.formulas.direct.exponents import (
    minimize_residuals,
    round_exponents,
    score_additions,
)
from learnscape.analysis.contexts.search.formulas.direct.monomials import build_monomial, list_small_exponents
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS

__all__ = ["MonomialSumFitter"]

#: The fits that are tried for each new term.
_START_COUNT = 3


class _Model(NamedTuple):
    """The parameters are cₖ and eₖ for each term."""

    error: float
    power: int
    multiplier_indices: tuple[int, ...]
    parameters: FloatArray


@dataclass
class MonomialSumFitter:
    """Fits sums of monomials to rows in random order.

    Attributes:
        variables: The variables, which are all positive.
        log_inputs: The log of each variable.
        multipliers: The formulas g, of which the first is 1.
        multiplier_values: Their values on each row.
        target: The target of each row, none of which is zero.
    """

    variables: Sequence[Formula]
    log_inputs: FloatArray
    multipliers: Sequence[Formula]
    multiplier_values: FloatArray
    target: FloatArray

    def iter_stages(self, exponents: FloatArray, powers: Sequence[int]) -> Iterator[list[Formula]]:
        """Yield sums of two terms, then three, and so on, starting from the power law with `exponents`."""
        models = [self._fit_model(power, (0,), np.r_[0, power * exponents]) for power in powers]
        for _ in range(THRESHOLDS.max_direct_terms - 1):
            models = sorted((self._add_term(model) for model in models), key=lambda model: model.error)
            yield [self._build_formula(self._round_model(model)) for model in models[:2]]
            models = models[: max(len(models) - 1, 1)]

    def _compute_weights(self, power: int, rows: slice) -> FloatArray:
        """Compute |dy/dyᵖ|, which makes the residuals of yᵖ approximately those of y."""
        return abs(self.target[rows]) ** (1 - power) / abs(power)

    def _evaluate_with_jacobian(
        self, power: int, multiplier_indices: Sequence[int], rows: slice, parameters: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        log_inputs = self.log_inputs[:, rows]
        weights = self._compute_weights(power, rows)
        terms = parameters.reshape(len(multiplier_indices), -1)
        values = np.exp(terms[:, 1:] @ log_inputs) * self.multiplier_values[multiplier_indices, rows] * weights
        jacobian = np.empty((*terms.shape, len(weights)))
        jacobian[:, 0] = values
        np.multiply((terms[:, :1] * values)[:, None], log_inputs, out=jacobian[:, 1:])
        return terms[:, 0] @ values - self.target[rows] ** power * weights, jacobian.reshape(len(parameters), -1)

    def _fit_model(self, power: int, multiplier_indices: tuple[int, ...], start: FloatArray) -> _Model:
        """Fit the coefficients alone, and then all the parameters."""
        evaluate_with_jacobian = partial(
            self._evaluate_with_jacobian, power, multiplier_indices, slice(THRESHOLDS.screening_row_count)
        )
        is_coefficient = np.arange(len(start)) % (len(self.variables) + 1) == 0
        parameters, _ = minimize_residuals(evaluate_with_jacobian, start, is_coefficient)
        parameters, error = minimize_residuals(evaluate_with_jacobian, parameters)
        return _Model(error, power, multiplier_indices, parameters)

    def _add_term(self, model: _Model) -> _Model:
        """Try the terms that promise the most, among small monomials alone and times a term of `model`."""
        rows = slice(THRESHOLDS.screening_row_count)
        residuals, jacobian = self._evaluate_with_jacobian(
            model.power, model.multiplier_indices, rows, model.parameters
        )
        if not np.isfinite(jacobian).all():
            return model._replace(error=math.inf)
        origins = np.vstack(
            [np.zeros(len(self.variables)), model.parameters.reshape(-1, len(self.variables) + 1)[:, 1:]]
        )
        steps = np.vstack([np.zeros(len(self.variables)), list_small_exponents(len(self.variables))])
        steps = np.vstack([steps, 2 * steps[1:]])
        monomial_starts = (origins[:, None] + steps).reshape(-1, len(self.variables))
        # A multiplier is tried only with the steps in at most one variable.
        short_starts = (origins[:, None] + steps[: 2 * len(self.variables) + 1]).reshape(-1, len(self.variables))
        weights = self._compute_weights(model.power, rows)
        short_values = np.exp(short_starts @ self.log_inputs[:, rows]) * weights
        candidates = [np.exp(monomial_starts @ self.log_inputs[:, rows]) * weights]
        candidates += [short_values * values for values in self.multiplier_values[1:, rows]]
        starts = np.vstack([monomial_starts, *[short_starts] * (len(candidates) - 1)])
        multiplier_indices = np.repeat(np.arange(len(candidates)), [len(values) for values in candidates])

        gains, _ = score_additions(np.vstack(candidates), residuals, jacobian)
        models = [
            self._fit_model(
                model.power,
                (*model.multiplier_indices, multiplier_indices[index]),
                np.r_[model.parameters, 0, starts[index]],
            )
            for index in np.argsort(-gains)[:_START_COUNT]
        ]
        return min(models, key=lambda extended: extended.error)

    def _round_model(self, model: _Model) -> _Model:
        is_exponent = np.arange(len(model.parameters)) % (len(self.variables) + 1) > 0
        evaluate_with_jacobian = partial(
            self._evaluate_with_jacobian, model.power, model.multiplier_indices, slice(None)
        )
        parameters, error = round_exponents(evaluate_with_jacobian, model.parameters, is_exponent)
        return model._replace(error=error, parameters=parameters)

    def _build_formula(self, model: _Model) -> Formula:
        terms = model.parameters.reshape(len(model.multiplier_indices), -1)
        weights: dict[Formula, float] = {}
        for index, (coefficient, *exponents) in zip(model.multiplier_indices, terms, strict=True):
            monomial = build_monomial(self.variables, np.array(exponents))
            term = Formula.from_function("multiply", monomial, self.multipliers[index])
            weights[term] = weights.get(term, 0) + coefficient
        return build_monomial([build_weighted_sum(weights)], np.array([1 / model.power]))
