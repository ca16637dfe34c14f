"""Simplification of formulas, and queries on their structure.

Both convert a formula to the sum of products of `canonical_form`. A search simplifies thousands of formulas, which
would take minutes with sympy. A simplified formula equals the original wherever the original is defined.
"""

import itertools
import math
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import NamedTuple

from learnscape.agents.formulas.canonical_form import (
    FUNCTION_FACTOR,
    INDICATOR_FACTOR,
    SUM_FACTOR,
    VARIABLE_FACTOR,
    Factor,
    Product,
    Sum,
    apply_primitive,
    apply_sinusoid,
    convert_leaf,
    multiply_factors,
    multiply_sums,
)
from learnscape.agents.formulas.columns import IndicatorVariable
from learnscape.agents.formulas.formula import Formula
from learnscape.agents.formulas.notation import Node, fold_nodes
from learnscape.agents.functions import FUNCTIONS, Primitive

__all__ = [
    "SINUSOID_NAMES",
    "LogisticCurve",
    "build_weighted_sum",
    "expand_terms",
    "extract_terms",
    "find_arguments",
    "find_divisors",
    "get_structure_key",
    "simplify_formula",
    "split_logistic_terms",
]

Nodes = tuple[Node, ...]

_CACHE_SIZE = 512
_ADD = FUNCTIONS["add"]
_SUBTRACT = FUNCTIONS["subtract"]
_MULTIPLY = FUNCTIONS["multiply"]
_DIVIDE = FUNCTIONS["divide"]
_NEGATE = FUNCTIONS["negate"]
_SQUARE = FUNCTIONS["square"]
SINUSOID_NAMES = ("sin", "cos")


class LogisticCurve(NamedTuple):
    """The term amplitude/(1 + exp(−rate·(variable − midpoint)))."""

    amplitude: float
    variable: str
    rate: float
    midpoint: float

    def build_formula(self) -> Formula:
        """Write the curve in that form."""
        distance = Formula((self.variable,))
        if self.midpoint:
            distance = Formula.from_function("subtract" if self.midpoint > 0 else "add", distance, abs(self.midpoint))
        exponential = Formula.from_function("exp", Formula.from_function("multiply", -self.rate, distance))
        return Formula.from_function("divide", self.amplitude, Formula.from_function("add", 1, exponential))


def simplify_formula(formula: Formula) -> Formula:
    """Collect the like terms and factors of `formula`, and fold its constants.

    >>> print(simplify_formula(Formula.parse("a + a*2 - b/b")))
    3*a - 1
    """
    return Formula(_build_sum_nodes(_convert_to_canonical_form(formula)))


@lru_cache(maxsize=_CACHE_SIZE)
def extract_terms(formula: Formula) -> Mapping[Formula, float]:
    """Map each non-constant term of the simplified `formula` to its coefficient."""
    terms = _convert_to_canonical_form(formula)
    return {_build_term(product): coefficient for product, coefficient in terms.items() if product}


def expand_terms(formula: Formula) -> list[Formula]:
    """Return the non-constant terms that result from expanding one factor of a term of `formula`.

    A sum in parentheses is multiplied out. A product of two sinusoids of one angle becomes sinusoids of twice the
    frequency.
    """
    expansions: list[Sum] = []
    for product in _convert_to_canonical_form(formula):
        for factor, exponent in product:
            if factor.factor_type == SUM_FACTOR and exponent == 1:
                expansions += _expand_parentheses(product, factor)
            elif factor.factor_type == FUNCTION_FACTOR and factor.name in SINUSOID_NAMES:
                expansions += _expand_double_angle(product, factor)
    return [_build_term(product) for expansion in expansions for product in expansion if product]


def build_weighted_sum(weights: Mapping[Formula, float], intercept: float = 0.0) -> Formula:
    """Build intercept + Σ weight·term. Every constant is explicit, even 0 or 1, so that tuning can change it."""
    nodes: list[Node] = [float(intercept)]
    for term, weight in weights.items():
        nodes += (float(weight), *term.nodes, _MULTIPLY, _ADD)
    return Formula(tuple(nodes))


@lru_cache(maxsize=_CACHE_SIZE)
def get_structure_key(formula: Formula) -> tuple[str, ...]:
    """Return a key that is equal for formulas whose simplified forms differ only in their constants."""
    return tuple(sorted(_format_structure(product) for product in _convert_to_canonical_form(formula) if product))


def find_divisors(formula: Formula) -> list[Formula]:
    """Return the subexpressions of the simplified `formula` whose zeros are poles."""
    divisors = []
    pending_products = list(_convert_to_canonical_form(formula))
    while pending_products:
        for factor, exponent in pending_products.pop():
            pending_products += [product for argument in factor.arguments for product, _ in argument]
            if exponent < 0:
                divisors.append(Formula(_build_factor_nodes(factor)))
    return divisors


def find_arguments(formula: Formula, function_names: Collection[str]) -> list[Formula]:
    """Return the first argument of each call in `formula` of one of `function_names`."""
    primitives = {FUNCTIONS[name] for name in function_names}
    if primitives.isdisjoint(formula.nodes):
        return []
    first_arguments = []

    def collect_argument(primitive: Primitive, *arguments: Nodes) -> Nodes:
        if primitive in primitives:
            first_arguments.append(Formula(arguments[0]))
        return (*itertools.chain(*arguments), primitive)

    fold_nodes(formula.nodes, lambda leaf: (leaf,), collect_argument)
    return first_arguments


def split_logistic_terms(formula: Formula) -> tuple[list[LogisticCurve], Formula]:
    """Return the terms of the simplified `formula` that are logistic curves in one variable, and the others."""
    curves = []
    other_terms: Sum = {}
    for product, coefficient in _convert_to_canonical_form(formula).items():
        if curve := _match_logistic(product, coefficient):
            curves.append(curve)
        else:
            other_terms[product] = coefficient
    return curves, Formula(_build_sum_nodes(other_terms))


def _match_logistic(product: Product, coefficient: float) -> LogisticCurve | None:
    """Match coefficient/(exp(u) + c), or that times exp(u), where c > 0 and u is linear in one variable."""
    match product:
        case [
            (Factor(_, "", [[((), constant), ([(Factor(_, "exp", [exponent]) as exponential, 1)], 1)]]), -1),
            *others,
        ]:
            pass
        case _:
            return None
    *intercepts, (variable_product, slope) = exponent
    (variable, power), *other_factors = variable_product
    is_linear = variable.factor_type == VARIABLE_FACTOR and power == 1 and not other_factors
    if not is_linear or any(term for term, _ in intercepts) or constant <= 0:
        return None
    midpoint = (math.log(constant) - sum(value for _, value in intercepts)) / slope
    if others == [(exponential, 1)]:
        return LogisticCurve(coefficient, variable.name, slope, midpoint)
    return None if others else LogisticCurve(coefficient / constant, variable.name, -slope, midpoint)


@lru_cache(maxsize=_CACHE_SIZE)
def _convert_to_canonical_form(formula: Formula) -> Sum:
    try:
        return fold_nodes(formula.nodes, convert_leaf, apply_primitive)
    except (ArithmeticError, ValueError):  # `math` raises ValueError outside a function's domain, as in log(−1)
        return {(): math.nan}


def _expand_parentheses(product: Product, sum_factor: Factor) -> list[Sum]:
    other_factors = [(factor, exponent) for factor, exponent in product if factor != sum_factor]
    return [multiply_factors([*other_factors, *inner_product], 1.0) for inner_product, _ in sum_factor.arguments[0]]


def _expand_double_angle(product: Product, sinusoid: Factor) -> list[Sum]:
    """Expand sin² x, cos² x or sin x·cos x in `product` into 1, sin 2x and cos 2x, ignoring the phase of x."""
    same_angle_factors = {sinusoid._replace(name=name) for name in SINUSOID_NAMES}
    if sum(exponent for factor, exponent in product if factor in same_angle_factors) != 2:
        return []
    other_factors = [(factor, exponent) for factor, exponent in product if factor not in same_angle_factors]
    cofactor = multiply_factors(other_factors, 1.0)
    double_angle = {term: 2 * coefficient for term, coefficient in sinusoid.arguments[0] if term}
    return [cofactor, *(multiply_sums(cofactor, apply_sinusoid(name, double_angle)) for name in SINUSOID_NAMES)]


def _format_structure(product: Product) -> str:
    """Describe `product` without its coefficients."""
    descriptions = []
    for factor, exponent in product:
        name = (factor.name, factor.label) if factor.factor_type == INDICATOR_FACTOR else factor.name
        arguments = [sorted(_format_structure(term) for term, _ in argument) for argument in factor.arguments]
        descriptions.append((name, exponent, arguments))
    return repr(descriptions)


def _build_term(product: Product) -> Formula:
    return Formula(_build_product_nodes(product, 1.0))


def _build_sum_nodes(terms: Sum) -> Nodes:
    """Write the products in sort order and then the constant, but move the first positive term to the front."""
    if not terms:
        return (0.0,)
    products = sorted(terms, key=lambda product: (not product, product))
    first_index = next((index for index, product in enumerate(products) if terms[product] > 0), 0)
    first_product = products.pop(first_index)
    nodes = _build_product_nodes(first_product, terms[first_product])
    for product in products:
        coefficient = terms[product]
        nodes += (*_build_product_nodes(product, abs(coefficient)), _ADD if coefficient > 0 else _SUBTRACT)
    return nodes


def _build_product_nodes(product: Product, coefficient: float) -> Nodes:
    numerator = [_build_power_nodes(factor, exponent) for factor, exponent in product if exponent > 0]
    denominator = [_build_power_nodes(factor, -exponent) for factor, exponent in product if exponent < 0]
    if coefficient == -1 and numerator:
        numerator[0] += (_NEGATE,)
    elif coefficient != 1 or not numerator:
        numerator.insert(0, (float(coefficient),))
    if denominator:
        return (*_multiply_operands(numerator), *_multiply_operands(denominator), _DIVIDE)
    return _multiply_operands(numerator)


def _multiply_operands(operands: list[Nodes]) -> Nodes:
    nodes = operands[0]
    for operand in operands[1:]:
        nodes += (*operand, _MULTIPLY)
    return nodes


def _build_power_nodes(factor: Factor, exponent: int) -> Nodes:
    """Write a power with squares and products only. An exponent node would be a constant, which tuning changes."""
    if exponent == 1:
        return _build_factor_nodes(factor)
    even_power = (*_build_power_nodes(factor, exponent // 2), _SQUARE)
    if exponent % 2:
        return (*_build_factor_nodes(factor), *even_power, _MULTIPLY)
    return even_power


def _build_factor_nodes(factor: Factor) -> Nodes:
    if factor.factor_type == VARIABLE_FACTOR:
        return (factor.name,)
    if factor.factor_type == INDICATOR_FACTOR:
        return (IndicatorVariable(factor.name, factor.label),)
    argument_nodes = tuple(node for argument in factor.arguments for node in _build_sum_nodes(dict(argument)))
    if factor.factor_type == SUM_FACTOR:
        return argument_nodes
    return (*argument_nodes, FUNCTIONS[factor.name])
