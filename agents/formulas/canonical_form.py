"""Arithmetic on the canonical form of a formula: a sum of products, in which no constant is redundant.

Each operation returns a canonical sum, which equals the exact result wherever that is defined. No operation modifies
its arguments.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from learnscape.agents.formulas.columns import IndicatorVariable
from learnscape.agents.formulas.notation import Leaf
from learnscape.agents.functions import Primitive

__all__ = [
    "FUNCTION_FACTOR",
    "INDICATOR_FACTOR",
    "SUM_FACTOR",
    "VARIABLE_FACTOR",
    "Factor",
    "Product",
    "Sum",
    "apply_primitive",
    "apply_sinusoid",
    "convert_leaf",
    "multiply_factors",
    "multiply_sums",
]

# The types of factor, in the order in which a product lists them.
VARIABLE_FACTOR = 0
INDICATOR_FACTOR = 1
SUM_FACTOR = 2  # a sum in parentheses
FUNCTION_FACTOR = 3  # a function of sums

#: A coefficient that addition reduces to this fraction of its size, or less, is rounding error.
_CANCELLATION_TOLERANCE = 1e-13
#: The exponents n for which x**n becomes a product.
_INTEGER_EXPONENTS = range(-9, 10)
#: The coefficients n for which exp(n·log x) becomes x**n.
_INTEGER_LOG_COEFFICIENTS = range(-4, 5)
#: exp(x + c) becomes exp(c)·exp(x) up to this |c|. Beyond it, exp(c) is too large or too small to be readable.
_MAX_EXTRACTED_EXPONENT = 20


class Factor(NamedTuple):
    """A factor of a product. Factors are hashable, and sort by their fields.

    Attributes:
        factor_type: One of the four `…_FACTOR` constants.
        name: The name of the column or of the function. It is empty for a sum in parentheses.
        arguments: For each argument of a function, or for a sum in parentheses, the sorted items of the `Sum`.
        label: The label of an indicator variable.
    """

    factor_type: int
    name: str
    arguments: tuple = ()
    label: str = ""


#: Sorted factors, each with its integer exponent. The empty product is 1.
Product = tuple[tuple[Factor, int], ...]
#: The coefficient of each product. The key () holds the constant term, and the empty sum is 0.
Sum = dict[Product, float]


def convert_leaf(leaf: Leaf) -> Sum:
    """Return the canonical form of a constant or a variable."""
    if isinstance(leaf, float):
        return _scale_sum({(): 1.0}, leaf)
    if isinstance(leaf, IndicatorVariable):
        return _convert_factor(Factor(INDICATOR_FACTOR, leaf.column, label=leaf.label))
    return _convert_factor(Factor(VARIABLE_FACTOR, leaf))


def apply_primitive(primitive: Primitive, *arguments: Sum) -> Sum:
    """Return the canonical form of `primitive` applied to `arguments`."""
    if all(map(_is_constant, arguments)):
        value = primitive.scalar_function(*map(_get_constant_term, arguments))
        return convert_leaf(float(value.real))
    first = arguments[0]
    second = arguments[-1]
    match primitive.name:
        case "add":
            return _add_sums(first, second)
        case "subtract":
            return _add_sums(first, _scale_sum(second, -1))
        case "negate":
            return _scale_sum(first, -1)
        case "multiply":
            return multiply_sums(first, second)
        case "divide":
            return multiply_sums(first, _raise_to_power(second, -1))
        case "square":
            return _raise_to_power(first, 2)
        case "power" if _is_constant(second) and _get_constant_term(second) in _INTEGER_EXPONENTS:
            return _raise_to_power(first, int(_get_constant_term(second)))
        case "power" if _is_constant(second):
            return _apply_homogeneous("power", first, second, degree=_get_constant_term(second))
        case "hinge":
            return _apply_homogeneous("hinge", first, degree=1)
        case "sqrt":
            return _apply_sqrt(first)
        case "log":
            return _apply_log(first)
        case "exp":
            return _apply_exp(first)
        case "sin" | "cos":
            return apply_sinusoid(primitive.name, first)
    return _build_call(primitive.name, *arguments)


def multiply_sums(left: Sum, right: Sum) -> Sum:
    """Multiply `left` by `right`. A sum of several terms stays in parentheses, unless the other is a constant."""
    if _is_constant(left):
        return _scale_sum(right, _get_constant_term(left))
    if _is_constant(right):
        return _scale_sum(left, _get_constant_term(right))
    left_product, left_coefficient = _convert_to_product(left)
    right_product, right_coefficient = _convert_to_product(right)
    return multiply_factors(left_product + right_product, left_coefficient * right_coefficient)


def multiply_factors(factors: Iterable[tuple[Factor, int]], coefficient: float) -> Sum:
    """Multiply `coefficient` by `factors`, which are pairs of a factor and its exponent.

    Equal factors become a power, exponentials are merged, squared square roots cancel, and parentheses around the
    only factor are removed.
    """
    exponents: dict[Factor, int] = {}
    exp_argument: Sum = {}
    for factor, exponent in factors:
        if _is_call(factor, "exp"):
            exp_argument = _add_sums(exp_argument, _scale_sum(_get_argument(factor), exponent))
        else:
            exponents[factor] = exponents.get(factor, 0) + exponent
    for factor, exponent in exponents.items():
        if abs(exponent) > 1 and _is_call(factor, "sqrt"):
            square_count = int(exponent / 2)
            remaining_exponents = exponents | {factor: exponent - 2 * square_count}
            result = multiply_factors(remaining_exponents.items(), coefficient)
            result = multiply_sums(result, _raise_to_power(_get_argument(factor), square_count))
            return multiply_sums(result, _apply_exp(exp_argument))
    exp_product, exp_coefficient = _convert_to_product(_apply_exp(exp_argument))
    other_factors = [(factor, exponent) for factor, exponent in exponents.items() if exponent]
    product = tuple(sorted([*exp_product, *other_factors]))
    if len(product) == 1:
        factor, exponent = product[0]
        if factor.factor_type == SUM_FACTOR and exponent == 1:
            return _scale_sum(_get_argument(factor), coefficient * exp_coefficient)
    return _scale_sum({product: 1.0}, coefficient * exp_coefficient)


def apply_sinusoid(function_name: str, angle: Sum) -> Sum:
    """Apply "sin" or "cos" to `angle`. The result has a positive frequency, and a phase within π/4 of zero."""
    angle_sign = math.copysign(1, _get_leading_coefficient(angle))
    angle = _scale_sum(angle, angle_sign)
    quarter_turns = round(_get_constant_term(angle) / (math.pi / 2))
    reduced_angle = _add_sums(angle, {(): -quarter_turns * math.pi / 2})
    if function_name == "sin":
        sign = angle_sign
        quadrant = quarter_turns % 4
    else:  # the cosine is even, and cos x = sin(x + π/2)
        sign = 1
        quadrant = (quarter_turns + 1) % 4
    if quadrant >= 2:
        sign = -sign
    return _scale_sum(_build_call("cos" if quadrant % 2 else "sin", reduced_angle), sign)


def _is_constant(terms: Sum) -> bool:
    return not any(terms)


def _is_call(factor: Factor, function_name: str) -> bool:
    return factor.factor_type == FUNCTION_FACTOR and factor.name == function_name


def _get_constant_term(terms: Sum) -> float:
    return terms.get((), 0.0)


def _get_leading_coefficient(terms: Sum) -> float:
    """Return the coefficient of the first non-constant product in sort order."""
    return terms[min(product for product in terms if product)]


def _get_argument(factor: Factor) -> Sum:
    return dict(factor.arguments[0])


def _convert_factor(factor: Factor) -> Sum:
    return {((factor, 1),): 1.0}


def _build_call(function_name: str, *arguments: Sum) -> Sum:
    """Apply a function without simplifying it."""
    sorted_arguments = tuple(tuple(sorted(argument.items())) for argument in arguments)
    return _convert_factor(Factor(FUNCTION_FACTOR, function_name, sorted_arguments))


def _scale_sum(terms: Sum, multiplier: float) -> Sum:
    if multiplier == 0:
        return {}
    return {product: coefficient * multiplier for product, coefficient in terms.items()}


def _divide_sum(terms: Sum, divisor: float) -> Sum:
    return {product: coefficient / divisor for product, coefficient in terms.items()}


def _add_sums(left: Sum, right: Sum) -> Sum:
    total: Sum = {}
    for product in left | right:
        left_coefficient = left.get(product, 0.0)
        coefficient = left_coefficient + right.get(product, 0.0)
        if abs(coefficient) > _CANCELLATION_TOLERANCE * abs(left_coefficient):
            total[product] = coefficient
    return total


def _convert_to_product(terms: Sum) -> tuple[Product, float]:
    """Return `terms` as one product and its coefficient: 2a + 4 is 2·(a + 2)."""
    if len(terms) <= 1:
        return next(iter(terms.items()), ((), 0.0))
    coefficient = _get_leading_coefficient(terms)
    sorted_terms = tuple(sorted(_divide_sum(terms, coefficient).items()))
    return ((Factor(SUM_FACTOR, "", (sorted_terms,)), 1),), coefficient


def _raise_to_power(base: Sum, power: int) -> Sum:
    product, coefficient = _convert_to_product(base)
    return multiply_factors([(factor, exponent * power) for factor, exponent in product], coefficient**power)


def _apply_exp(argument: Sum) -> Sum:
    """Apply exp, with exp(n·log x) = xⁿ and exp(x + c) = exp(c)·exp(x)."""
    constant = _get_constant_term(argument)
    if _is_constant(argument):
        return {(): math.exp(constant)}
    for product, coefficient in argument.items():
        if len(product) != 1:
            continue
        factor, exponent = product[0]
        if _is_call(factor, "log") and exponent == 1 and coefficient in _INTEGER_LOG_COEFFICIENTS:
            power = _raise_to_power(_get_argument(factor), int(coefficient))
            return multiply_sums(power, _apply_exp(_add_sums(argument, {product: -coefficient})))
    if abs(constant) > _MAX_EXTRACTED_EXPONENT:
        return _build_call("exp", argument)
    return _scale_sum(_build_call("exp", _add_sums(argument, {(): -constant})), math.exp(constant))


def _apply_homogeneous(function_name: str, argument: Sum, *other_arguments: Sum, degree: float) -> Sum:
    """Apply a function for which f(c·x) = c**degree·f(x) when c > 0."""
    scale = abs(_get_leading_coefficient(argument))
    return _scale_sum(_build_call(function_name, _divide_sum(argument, scale), *other_arguments), scale**degree)


def _apply_sqrt(argument: Sum) -> Sum:
    """Apply sqrt, with sqrt(c·x) = sqrt(c)·sqrt(x) for c > 0, and sqrt(exp x) = exp(x/2)."""
    scale = abs(_get_leading_coefficient(argument))
    argument = _divide_sum(argument, scale)
    exp_argument = _match_exp(argument)
    root = _build_call("sqrt", argument) if exp_argument is None else _apply_exp(_scale_sum(exp_argument, 0.5))
    return _scale_sum(root, math.sqrt(scale))


def _apply_log(argument: Sum) -> Sum:
    """Apply log, with log(c·x) = log(c) + log(x) for c > 0, and log(exp x) = x."""
    scale = abs(_get_leading_coefficient(argument))
    argument = _divide_sum(argument, scale)
    exp_argument = _match_exp(argument)
    logarithm = _build_call("log", argument) if exp_argument is None else exp_argument
    return _add_sums(logarithm, convert_leaf(math.log(scale)))


def _match_exp(terms: Sum) -> Sum | None:
    """Return x if `terms` is a positive multiple of exp(x), and otherwise None."""
    product, coefficient = _convert_to_product(terms)
    if coefficient > 0 and len(product) == 1:
        factor, _ = product[0]
        if _is_call(factor, "exp"):
            return _get_argument(factor)
    return None
