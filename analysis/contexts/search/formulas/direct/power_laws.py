"""Power laws, and power laws times factors such as 1/sqrt(1 − m), exp(m) or cos(m), where m is a monomial.

They are fitted to log|y|, with weights |y| that make the residuals approximately those of y:

    log|y| = a₀ + a·log x + Σ pᵢ·log|fᵢ(mᵢ)|

For each candidate factor this is a linear regression, so thousands are scored at once.
"""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from learnscape.agents.formulas.formula import Formula
from learnscape.analysis.contexts.array_types import FloatArray
from learnscape.analysis.contexts.search.formulas.direct.monomials import build_monomial, list_small_exponents
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS

__all__ = ["PowerLawFitter"]


class _Function(NamedTuple):
    """A function f of a monomial m, the primitive that must be allowed for it to be tried, and its powers p."""

    text: str
    primitive_name: str
    evaluate: Callable[[FloatArray], FloatArray]
    powers: tuple[float, ...] = (1, -1)


_FUNCTIONS = (
    _Function("1 + m", "add", lambda m: 1 + m, (1, -1, 0.5, -0.5, 2, -2)),
    _Function("1 - m", "subtract", lambda m: 1 - m, (1, -1, 0.5, -0.5, 2, -2)),
    _Function("exp(m)", "exp", np.exp),
    _Function("exp(m) - 1", "exp", lambda m: np.exp(m) - 1),
    _Function("1 - exp(-m)", "exp", lambda m: 1 - np.exp(-m)),
    _Function("tanh(m)", "exp", np.tanh),
    _Function("log(m)", "log", np.log),
    _Function("sin(m)", "sin", np.sin, (1, -1, 2, -2)),
    _Function("cos(m)", "cos", np.cos, (1, -1, 2, -2)),
)
#: The coefficients that are tried for every monomial, because a sine or a zero must be located exactly.
_ROUND_COEFFICIENTS = (0.5, 1, 2)
#: The values that further coefficients give to a monomial's median, for all monomials and for the best of them.
_COARSE_MEDIANS = (0.2, 1)
_FINE_MEDIANS = tuple(np.geomspace(0.01, 10, 30))


class _Factor(NamedTuple):
    """The factor f(m)**power, with m = exp(log_monomial·(1, log x))."""

    function: _Function
    log_monomial: FloatArray
    power: float


class _Model(NamedTuple):
    """A power law with unrounded `exponents`, times `factors`. A lower `length` is better."""

    length: float
    exponents: FloatArray
    factors: tuple[_Factor, ...]


class PowerLawFitter:
    """Fits power laws.

    Args:
        variables: The variables, which are all positive.
        log_inputs: The log of each variable, on rows in random order.
        target: The target of each row, none of which is zero.
        function_names: The functions that formulas may use.
    """

    def __init__(
        self, variables: Sequence[Formula], log_inputs: FloatArray, target: FloatArray, function_names: Collection[str]
    ) -> None:
        self._variables = variables
        self._design = np.vstack([np.ones(len(target)), log_inputs])
        self._weights = abs(target)
        self._function_names = function_names
        #: The exponents of the plain power law.
        self.exponents = self._fit_regression(self._design, np.log(self._weights))[1:]

    def iter_stages(self) -> Iterator[list[Formula]]:
        """Yield plain power laws, then those with one factor, then with two. Their constants are left to be tuned."""
        formulas = [self._build_formula(_Model(0, self.exponents, ()))]
        if "power" in self._function_names or {"exp", "log"} <= set(self._function_names):
            formulas.append(build_monomial(self._variables, self.exponents))
        yield formulas

        models = self._add_factor(())
        yield [self._build_formula(model) for model in models]
        if models:
            models = self._add_factor(models[0].factors)
        if models:  # the first factor was chosen without the second, so choose it again
            models += self._add_factor(models[0].factors[1:])
        yield [self._build_formula(model) for model in models]

    def _fit_regression(self, design: FloatArray, response: FloatArray) -> FloatArray:
        return np.linalg.lstsq((design * self._weights).T, response * self._weights)[0].astype(np.float64)

    def _evaluate_factor(self, factor: _Factor) -> FloatArray:
        return factor.function.evaluate(np.exp(factor.log_monomial @ self._design))

    def _add_factor(self, factors: tuple[_Factor, ...]) -> list[_Model]:
        """Return the best few models that have `factors` and one more, each with a different function."""
        response = np.log(self._weights)
        for factor in factors:
            response = response - factor.power * np.log(abs(self._evaluate_factor(factor)))
        if not np.isfinite(response).all():
            return []
        small_exponents = list_small_exponents(len(self._variables))
        exponents = np.vstack([small_exponents, 2 * small_exponents])
        rows = slice(THRESHOLDS.screening_row_count)
        screened = self._score_factors(response, self._list_monomials(exponents, _COARSE_MEDIANS), rows, factors)
        promising_exponents = [model.factors[-1].log_monomial[1:] for model in screened]
        exponents = np.unique([*promising_exponents, *self._estimate_inner_exponents(response)], axis=0)
        return self._score_factors(response, self._list_monomials(exponents, _FINE_MEDIANS), slice(None), factors)

    def _estimate_inner_exponents(self, response: FloatArray) -> list[FloatArray]:
        """List integer vectors along b, where `response` is linear in log x plus a function of b·log x.

        The Hessian of such a function is proportional to b·bᵀ, so b is its principal eigenvector (Li, 1992).
        """
        log_inputs = self._design[1:]
        first, second = np.triu_indices(len(log_inputs))
        coefficients = self._fit_regression(np.vstack([self._design, log_inputs[first] * log_inputs[second]]), response)
        hessian = np.zeros((len(log_inputs), len(log_inputs)))
        hessian[first, second] = coefficients[len(self._design) :]
        scales = log_inputs.std(axis=1)
        eigenvalues, eigenvectors = np.linalg.eigh((hessian + hessian.T) * np.outer(scales, scales))
        direction = eigenvectors[:, abs(eigenvalues).argmax()] / scales
        return [np.round(largest * direction / abs(direction).max()) for largest in (1, -1, 2, -2, 3, -3)]

    def _list_monomials(self, exponents: FloatArray, medians: Sequence[float]) -> FloatArray:
        """Combine each row of `exponents` with the logs of the round coefficients, and of those that give `medians`."""
        log_medians = exponents @ np.median(self._design[1:], axis=1)
        log_coefficients = [np.full(len(exponents), math.log(value)) for value in _ROUND_COEFFICIENTS]
        log_coefficients += [math.log(median) - log_medians for median in medians]
        return np.vstack([np.column_stack([values, exponents]) for values in log_coefficients])

    def _score_factors(
        self, response: FloatArray, log_monomials: FloatArray, rows: slice, factors: tuple[_Factor, ...]
    ) -> list[_Model]:
        """Return the best few models that explain `response` by a function of one of `log_monomials`."""
        weights = self._weights[rows]
        basis, triangle = np.linalg.qr((self._design[:, rows] * weights).T)
        response_coordinates = (response[rows] * weights) @ basis
        response_residuals = response[rows] * weights - basis @ response_coordinates
        to_exponents = np.linalg.pinv(triangle)[1:].T
        monomials = np.exp(log_monomials @ self._design[:, rows]).astype(np.float32)  # for faster functions
        monomial_lengths = abs(log_monomials[:, 1:]).sum(axis=1)

        models = []
        for function in _FUNCTIONS:
            if function.primitive_name not in self._function_names:
                continue
            values = np.log(abs(function.evaluate(monomials))) * weights
            coordinates = values @ basis
            residual_norms = np.einsum("ij,ij->i", values, values) - np.square(coordinates).sum(axis=1)
            powers = np.array(function.powers)[:, None]  # from here on, the axes are power and monomial
            squares = response_residuals @ response_residuals - 2 * powers * (values @ response_residuals)
            squares += powers**2 * residual_norms
            exponents = (response_coordinates - powers[..., None] * coordinates) @ to_exponents
            rounding_squares = np.square((exponents - _round_to_halves(exponents)) @ triangle[1:, 1:].T).sum(axis=-1)
            # Exponents are either round, or cost as much as any other constant.
            free_lengths = len(weights) / 2 * np.log(squares) + len(self._variables) / 2 * math.log(len(weights))
            lengths = np.minimum(len(weights) / 2 * np.log(squares + rounding_squares), free_lengths) + monomial_lengths
            lengths = np.where(np.isnan(lengths), np.inf, lengths)
            power_index, index = np.unravel_index(lengths.argmin(), lengths.shape)
            if lengths[power_index, index] < np.inf:
                factor = _Factor(function, log_monomials[index], function.powers[power_index])
                models.append(_Model(lengths[power_index, index], exponents[power_index, index], (*factors, factor)))
        return sorted(models, key=lambda model: model.length)[: THRESHOLDS.shortlist_size]

    def _build_formula(self, model: _Model) -> Formula:
        bases = list(self._variables)
        for factor in model.factors:
            monomial = build_monomial(self._variables, factor.log_monomial[1:], np.exp(factor.log_monomial[0]))
            base = Formula.parse(factor.function.text).substitute_variables({"m": monomial})
            is_negative = self._evaluate_factor(factor)[0] < 0
            bases.append(Formula.from_function("negate", base) if is_negative else base)  # for a real square root
        return build_monomial(
            bases, np.r_[_round_to_halves(model.exponents), [factor.power for factor in model.factors]]
        )


def _round_to_halves(values: FloatArray) -> FloatArray:
    return np.round(2 * values) / 2
