"""Sums of ramps and of their products, fitted by forward selection as in MARS (Friedman, 1991).

A ramp is constant outside two knots, so a product of ramps is bounded everywhere. Everything is in the user's units.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from learnscape.agents.formulas.columns import IndicatorVariable, Variable
from learnscape.agents.formulas.formula import Formula
from learnscape.agents.functions import FUNCTIONS
from learnscape.analysis.contexts.array_types import FloatArray
from learnscape.analysis.contexts.observations import Observations
from learnscape.analysis.contexts.schema import Schema
from learnscape.analysis.contexts.search.finishing.extrapolation import clip_formula
from learnscape.analysis.contexts.search.finishing.rounding import round_to_unit
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS
from learnscape.analysis.contexts.summaries import round_range

__all__ = ["RampSelection"]

_KNOT_COUNT = 12
#: A knot is rounded to this fraction of its distance from the next.
_KNOT_PRECISION = 0.3
_MAX_FACTOR_COUNT = 3
#: A term's gain is multiplied by this for each further factor, because it is longer and has more rivals.
_PRODUCT_DISCOUNT = 0.8
#: A term is not new if the selected terms account for all but this fraction of its sum of squares.
_MIN_NOVEL_FRACTION = 1e-3
#: Rounding a coefficient may move predictions by this fraction of the noise.
_COEFFICIENT_PRECISION = 0.02


class _Factor(NamedTuple):
    """A factor of a term. Alone in a term it is written as `alone`, which differs by a constant or a sign.

    Factors of one term read different variables. Only a factor that `is_bounded` can follow another.
    """

    formula: Formula
    alone: Formula
    is_bounded: bool = True


#: The indices of a term's factors. The empty term is the constant.
_Term = tuple[int, ...]


class RampSelection:
    """Selects terms that approximate a target, one at a time.

    Args:
        schema: The columns.
        rows: The rows to fit, whose target has little or no noise.
        variables: The variables that ramps, indicators and linear terms may read.
        extra_terms: Further terms, which may also be multiplied by ramps.
    """

    def __init__(
        self, schema: Schema, rows: Observations, variables: Sequence[Variable], extra_terms: Sequence[Formula]
    ) -> None:
        self._schema = schema
        self._rows = rows
        self._factors = [_Factor(term, term, is_bounded=False) for term in extra_terms]
        for variable in variables:
            self._factors += _list_factors(variable, schema, rows.table)
        self._factors = self._factors or [_Factor(Formula((0.0,)), Formula((0.0,)))]  # which is never selected
        values = schema.evaluate_formulas([factor.formula for factor in self._factors], rows.table)
        is_bounded = np.array([factor.is_bounded for factor in self._factors])
        values[~is_bounded] -= values[~is_bounded].mean(axis=1, keepdims=True)
        self._factor_values = np.nan_to_num(values / abs(values).max(axis=1, keepdims=True)).astype(np.float32)
        self._factor_squares = self._factor_values**2
        self._root_weights = np.sqrt(rows.weights / rows.weights.mean()).astype(np.float32)

        self._basis = self._root_weights[None] / math.sqrt(rows.row_count)  # orthonormal, and spans the terms
        self._residuals = (rows.target - np.average(rows.target, weights=rows.weights)) * self._root_weights
        # A candidate is a parent times a factor. These arrays have a row for each parent.
        self._parents: list[_Term] = []
        self._parent_values = np.empty((0, rows.row_count), np.float32)
        self._novel_squares, self._min_squares, self._discounts = np.empty((3, 0, len(self._factors)), np.float32)
        self._add_parent(())
        self.terms: list[_Term] = []

    def select_terms(self, min_gain: float, max_count: int) -> None:
        """Add up to `max_count` terms, as many as minimize the mean squared error plus `min_gain` for each."""
        costs = [np.mean(self._residuals**2)]
        while len(self.terms) < max_count and costs[-1] - min_gain * len(self.terms) > min_gain:
            products = (self._parent_values * self._residuals.astype(np.float32)) @ self._factor_values.T
            is_novel = self._novel_squares > self._min_squares
            gains = self._discounts * products.astype(float) ** 2 / np.where(is_novel, self._novel_squares, np.inf)
            if not gains.max() > 0:
                break
            parent_index, factor_index = np.unravel_index(gains.argmax(), gains.shape)
            self._add_term((*self._parents[parent_index], int(factor_index)))
            costs.append(np.mean(self._residuals**2) + min_gain * len(self.terms))
        del self.terms[np.argmin(costs) :]

    def build_formula(self, noise_std: float) -> Formula:
        """Fit the selected terms, with coefficients that are rounded to well within `noise_std`."""
        terms = [_multiply_by_constant(1, self._list_term_factors(term)) for term in self.terms]
        values = self._schema.evaluate_formulas(terms, self._rows.table)
        means = values @ self._rows.weights / self._rows.weights.sum()
        target_mean = np.average(self._rows.target, weights=self._rows.weights)
        stds = values.std(axis=1)
        design = (values - means[:, None]) / stds[:, None] * self._root_weights
        coefficients = np.linalg.lstsq(design.T, (self._rows.target - target_mean) * self._root_weights)[0] / stds
        tolerance = _COEFFICIENT_PRECISION * noise_std
        coefficients = [round_to_unit(value, tolerance / std) for value, std in zip(coefficients, stds, strict=True)]

        formula = Formula((round_to_unit(target_mean - means @ coefficients, tolerance),))
        for term, coefficient in zip(self.terms, coefficients, strict=True):
            product = _multiply_by_constant(abs(coefficient), self._list_term_factors(term))
            formula = Formula.from_function("add" if coefficient > 0 else "subtract", formula, product)
        return formula

    def _list_term_factors(self, term: _Term) -> list[Formula]:
        return [self._factors[index].formula if len(term) > 1 else self._factors[index].alone for index in term]

    def _evaluate_term(self, term: _Term) -> FloatArray:
        return self._factor_values[list(term)].prod(axis=0) * self._root_weights

    def _add_term(self, term: _Term) -> None:
        direction = self._evaluate_term(term)
        for _ in range(2):  # once is not enough in single precision
            direction = direction - (self._basis @ direction) @ self._basis
        direction /= np.linalg.norm(direction)
        self._basis = np.vstack([self._basis, direction])
        self._residuals -= direction * (direction @ self._residuals)
        self._novel_squares -= ((self._parent_values * direction) @ self._factor_values.T) ** 2
        self.terms.append(term)
        last_factor = self._factors[term[-1]]
        if last_factor.is_bounded:
            self._add_parent(term)
            for index, factor in enumerate(self._factors):
                if factor.alone is last_factor.alone:  # the factor and its mirror image
                    self._add_parent((index,))

    def _add_parent(self, parent: _Term) -> None:
        if parent in self._parents or len(parent) >= _MAX_FACTOR_COUNT:
            return
        values = self._evaluate_term(parent)
        squares = self._factor_squares @ values**2
        novel_squares = squares - (((self._basis * values) @ self._factor_values.T) ** 2).sum(axis=0)
        used_leaves = {self._factors[index].formula.variables for index in parent}
        is_allowed = [
            not parent or (factor.is_bounded and factor.formula.variables not in used_leaves)
            for factor in self._factors
        ]
        self._parents.append(parent)
        self._parent_values = np.vstack([self._parent_values, values])
        self._novel_squares = np.vstack([self._novel_squares, novel_squares])
        self._min_squares = np.vstack(
            [self._min_squares, _MIN_NOVEL_FRACTION * (squares + THRESHOLDS.min_context_rows)]
        )
        self._discounts = np.vstack([self._discounts, np.multiply(is_allowed, _PRODUCT_DISCOUNT ** len(parent))])


def _multiply_by_constant(constant: float, factors: Sequence[Formula]) -> Formula:
    """Build constant·Π factors, written as 3/x rather than as 3*(1/x)."""
    product = Formula((float(constant),))
    for factor in factors:
        stack_sizes = np.cumsum([1 - getattr(node, "arity", 0) for node in factor.nodes])
        is_reciprocal = factor.nodes[0] == 1 and factor.nodes[-1] is FUNCTIONS["divide"] and stack_sizes[1:-1].min() > 1
        if is_reciprocal:
            product = Formula((*product.nodes, *factor.nodes[1:]))
        else:
            product = Formula.from_function("multiply", product, factor)
    return product


def _list_factors(variable: Variable, schema: Schema, table: FloatArray) -> list[_Factor]:
    """List the linear term of `variable`, and its rising and falling ramps between any two knots."""
    leaf = Formula((variable,))
    values = schema.evaluate_formulas([leaf], table)[0]
    if np.ptp(values) == 0:
        return []
    if isinstance(variable, IndicatorVariable):
        return [_Factor(leaf, leaf), _Factor(Formula.from_function("subtract", 1, leaf), leaf)]
    quantiles = np.unique(np.quantile(values, np.linspace(0, 1, _KNOT_COUNT), method="nearest"))
    gaps = np.diff(quantiles)
    inner_knots = map(round_to_unit, quantiles[1:-1], _KNOT_PRECISION * np.minimum(gaps[1:], gaps[:-1]))
    minimum, maximum = round_range(quantiles[0], quantiles[-1])
    # A column that is far from zero is always measured from an origin, or the intercept would be meaningless.
    offset = schema.columns[schema.column_indices[variable]].offset
    linear_term = _subtract_origin(leaf, offset)
    factors = [_Factor(linear_term, linear_term, is_bounded=False)]
    for lower, upper in itertools.combinations([minimum, *inner_knots, maximum], 2):
        ramp = clip_formula(leaf, lower, upper)
        rising = _subtract_origin(ramp, lower)
        alone = rising if offset else ramp
        factors += [_Factor(rising, alone), _Factor(Formula.from_function("subtract", upper, ramp), alone)]
    return factors


def _subtract_origin(formula: Formula, origin: float) -> Formula:
    return Formula.from_function("subtract" if origin > 0 else "add", formula, abs(origin)) if origin else formula
