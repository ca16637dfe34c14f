"""Products of powers of variables."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from learnscape.agents.formulas.formula import Formula
from learnscape.analysis.contexts.array_types import FloatArray

__all__ = ["build_monomial", "list_small_exponents"]


def list_small_exponents(variable_count: int) -> FloatArray:
    """List the exponents of every monomial x, 1/x, x·y, x/y and 1/(x·y), one monomial in each row."""
    units = np.eye(variable_count)
    pairs = [first + sign * second for first, second in itertools.combinations(units, 2) for sign in (1, -1)]
    return np.array([sign * exponents for exponents in (*units, *pairs) for sign in (1, -1)])


def build_monomial(bases: Sequence[Formula], exponents: FloatArray, coefficient: float = 1.0) -> Formula:
    """Build coefficient·Π base**exponent. Bases whose exponents end in a half share one square root."""
    product = Formula((float(coefficient),))
    radicand = Formula((1.0,))
    halves = [exponent for exponent in exponents if exponent % 1 == 0.5]
    root_sign = 1 if max(halves, default=1) > 0 else -1  # a/sqrt(b) is more familiar than a*sqrt(1/b)
    for base, exponent in zip(bases, exponents, strict=True):
        if exponent % 1 == 0.5:
            radicand = Formula.from_function("multiply" if exponent * root_sign > 0 else "divide", radicand, base)
            exponent = math.trunc(exponent)
        if exponent:
            product = Formula.from_function("multiply", product, Formula.from_function("power", base, exponent))
    return Formula.from_function(
        "multiply" if root_sign > 0 else "divide", product, Formula.from_function("sqrt", radicand)
    )
