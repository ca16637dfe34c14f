"""Rewriting of a simplified formula in the form that people know, with the same values."""

from learnscape.agents.formulas.formula import Formula
from learnscape.agents.formulas.notation import Node
from learnscape.agents.formulas.simplification import simplify_formula, split_logistic_terms
from learnscape.agents.functions import FUNCTIONS
from learnscape.analysis.contexts.schema import Schema

__all__ = ["RELIABLE_DIGIT_COUNT", "round_to_significant_digits", "tidy_formula", "write_logistic_curves"]

#: Digits beyond this many are floating-point error, after a few operations.
RELIABLE_DIGIT_COUNT = 14


def round_to_significant_digits(value: float, digit_count: int) -> float:
    """Round `value` to `digit_count` significant decimal digits."""
    return float(f"{value:.{digit_count}g}")


def tidy_formula(formula: Formula, schema: Schema) -> Formula:
    """Simplify a formula with internal names and the user's units, and write it as the user will see it."""
    nodes = write_logistic_curves(simplify_formula(formula)).nodes
    rounded_nodes = [
        round_to_significant_digits(node, RELIABLE_DIGIT_COUNT) if isinstance(node, float) else node for node in nodes
    ]
    return schema.to_user_names(_write_powers(rounded_nodes))


def write_logistic_curves(formula: Formula) -> Formula:
    """Write each logistic term of `formula` as plateau/(1 + exp(−rate·(x − midpoint))), with a positive plateau."""
    curves, remainder = split_logistic_terms(formula)
    if not curves:
        return formula
    terms = []
    for curve in curves:
        if curve.amplitude < 0:  # σ(z) = 1 − σ(−z)
            remainder = Formula.from_function("add", remainder, curve.amplitude)
            curve = curve._replace(amplitude=-curve.amplitude, rate=-curve.rate)
        terms.append(curve.build_formula())
    result = simplify_formula(remainder)
    # What cancellation leaves of a constant is floating-point error.
    if not result.variables and abs(result({})[0]) < 1e-12 * abs(curves[0].amplitude):
        result = terms.pop(0)
    for term in terms:
        result = Formula.from_function("add", result, term)
    return result


def _write_powers(nodes: list[Node]) -> Formula:
    """Rewrite products of squares of one variable, such as x*(x**2)**2, as powers."""
    square, power, multiply = FUNCTIONS["square"], FUNCTIONS["power"], FUNCTIONS["multiply"]
    result: list[Node] = []
    for node in nodes:
        result.append(node)
        match result:
            case [*_, inner, outer] if inner is outer is square:
                result[-2:] = [4.0, power]
            case [*_, float(exponent), inner, outer] if inner is power and outer is square:
                result[-3:] = [2 * exponent, power]
            case [*_, str(name), base, inner, outer] if base == name and inner is square and outer is multiply:
                result[-3:] = [3.0, power]
            case [*_, str(name), base, float(exponent), inner, outer] if (
                base == name and inner is power and outer is multiply
            ):
                result[-4:] = [exponent + 1, power]
    return Formula(tuple(result))
