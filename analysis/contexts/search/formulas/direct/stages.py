"""The direct fits of products and sums of powers, in order of cost."""

import itertools
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from learnscape.agents.formulas.formula import Formula
from learnscape.analysis.contexts.search.dataset import ScaledDataset
from learnscape.analysis.contexts.search.formulas.direct.monomial_sums import MonomialSumFitter
from learnscape.analysis.contexts.search.formulas.direct.power_laws import PowerLawFitter
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS

__all__ = ["iter_power_stages"]

#: The functions of one input that may multiply a monomial, each with the primitive that must be allowed for it.
_MULTIPLIERS = {"sin(x)": "sin", "cos(x)": "cos", "sin(x)**2": "sin"}


def iter_power_stages(
    dataset: ScaledDataset, input_names: Sequence[str], function_names: Collection[str]
) -> Iterator[list[Formula]]:
    """Yield lists of untuned formulas in `input_names` for `dataset`, the quickest to find first."""
    rows = dataset[: THRESHOLDS.fitting_row_count]
    rows = rows[rows.target != 0]
    positive_names = [name for name in input_names if (dataset.get_values(name) > 0).all()]
    max_parameter_count = THRESHOLDS.max_direct_terms * (len(positive_names) + 1)
    if not (positive_names and {"multiply", "divide"} <= set(function_names) and len(rows) > max_parameter_count):
        return
    variables = [Formula((name,)) for name in positive_names]
    log_inputs = np.log(rows.evaluate_formulas(variables))
    if not np.ptp(log_inputs, axis=1).all():
        return
    power_laws = PowerLawFitter(variables, log_inputs, rows.target, function_names)

    multipliers = [Formula((1.0,)), *(Formula((name,)) for name in input_names if name not in positive_names)]
    for text, primitive_name in _MULTIPLIERS.items():
        if primitive_name in function_names:
            multipliers += [Formula.parse(text).substitute_variables({"x": Formula((name,))}) for name in input_names]
    sums = MonomialSumFitter(variables, log_inputs, multipliers, rows.evaluate_formulas(multipliers), rows.target)
    powers = (1, -1, 2, -2) if "sqrt" in function_names else (1, -1)
    for formulas in itertools.chain(power_laws.iter_stages(), sums.iter_stages(power_laws.exponents, powers)):
        yield [formula for formula in formulas if "sqrt" in function_names or "sqrt" not in map(str, formula.nodes)]
