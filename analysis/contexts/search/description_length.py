"""The score of a formula: the length, in nats, of a description of the formula and of its residuals."""

import math
from typing import NamedTuple

from learnscape.agents.formulas.formula import Formula
from learnscape.agents.functions import Primitive
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS

__all__ = ["ScoredFormula", "compute_formula_length", "get_description_length", "is_clear_improvement"]

_FUNCTION_LENGTHS = {
    "negate": 0.0,
    "add": 0.4,
    "subtract": 0.4,
    "multiply": 1.0,
    "square": 1.5,
    "divide": 2.0,
    # With a free frequency, a sine or cosine can fit much of any noise.
    "sin": 5.0,
    "cos": 5.0,
}
_DEFAULT_FUNCTION_LENGTH = 3.0


class ScoredFormula(NamedTuple):
    """A formula with its score on some rows.

    Attributes:
        formula: The formula, in scaled units.
        noise_std: The standard deviation of its residuals, excluding gross errors.
        model_length: The length of a description of the formula and of `noise_std`.
        description_length: `model_length` plus the length of a description of the residuals. Lower is better.
        autocorrelation: That of the residuals in time, or 0 if it does not shorten their description.
    """

    formula: Formula
    noise_std: float
    model_length: float
    description_length: float
    autocorrelation: float = 0


def get_description_length(scored: ScoredFormula) -> float:
    """Return the key by which scored formulas are ranked."""
    return scored.description_length


def is_clear_improvement(length_reduction: float, row_count: int) -> bool:
    """Return whether a description of `row_count` rows is shortened by more than chance, and by enough to matter."""
    return length_reduction > THRESHOLDS.clear_improvement + THRESHOLDS.clear_improvement_per_row * row_count


def compute_formula_length(formula: Formula, row_count: int, variable_count: int) -> float:
    """Compute the length of a description of `formula`, as a sum over its nodes.

    A constant takes half the log of `row_count` (Schwarz, 1978), and a variable takes the log of `variable_count`.
    """
    constant_length = 0.5 * math.log(row_count + 1)
    variable_length = math.log(variable_count + 1)
    node_lengths = []
    for node in formula.nodes:
        if isinstance(node, Primitive):
            node_lengths.append(_FUNCTION_LENGTHS.get(node.name, _DEFAULT_FUNCTION_LENGTH))
        elif isinstance(node, float):
            node_lengths.append(constant_length)
        else:
            node_lengths.append(variable_length)
    return sum(node_lengths)
