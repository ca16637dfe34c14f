"""Conversion of a formula from scaled units to the user's units, with constants rounded as far as the data allow."""

import math
from dataclasses import replace

import numpy as np

from learnscape.agents.formulas.formula import Formula
from learnscape.agents.formulas.programs import (
    CONSTANT_CODE,
    FIXED_CONSTANT_FLAG,
    Programs,
    decode_program,
    encode_programs,
)
from learnscape.agents.formulas.simplification import simplify_formula
from learnscape.analysis.contexts.schema import Schema
from learnscape.analysis.contexts.search.dataset import ScaledDataset
from learnscape.analysis.contexts.search.finishing.familiar_forms import (
    round_to_significant_digits,
    tidy_formula,
    write_logistic_curves,
)
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS

__all__ = ["round_formula", "round_to_unit"]

_SIGNIFICANT_DIGIT_COUNTS = (1, 2, 3, 4, 5, 6, 8, 12)
_MAX_ROW_COUNT = 10_000
#: The number of Levenberg–Marquardt steps on the remaining constants after one is rounded.
_TUNING_STEPS = 3
#: An error increase of this fraction of the target's standard deviation, or of its magnitude, is floating-point error.
_TUNING_TOLERANCE = 1e-11
_FLOATING_POINT_TOLERANCE = 2e-16


def round_to_unit(value: float, max_unit: float) -> float:
    """Round `value` to a multiple of the largest power of ten that is at most `max_unit`."""
    return round(float(value), -math.floor(math.log10(max_unit)))


def round_formula(formula: Formula, dataset: ScaledDataset, schema: Schema, *, allow_zero: bool) -> Formula:
    """Convert a formula to the user's names and units, and round its constants.

    Args:
        formula: A formula in scaled units.
        dataset: The rows that the formula fits, without gross errors.
        schema: The user's names and units.
        allow_zero: Whether a constant may be rounded to zero, which can remove a term.
    """
    dataset = dataset[:_MAX_ROW_COUNT]
    # The target's offset is added last, because tuning a large constant would lose the precision of the others.
    unscaled_formula = _unscale_formula(formula, schema)
    unscaled_dataset = replace(
        dataset,
        inputs=dataset.inputs * np.array(list(schema.variable_scales.values()))[:, None],
        target=dataset.target * schema.target.scale,
    )
    tolerance = _TUNING_TOLERANCE * abs(unscaled_dataset.target).max() + _FLOATING_POINT_TOLERANCE * abs(
        schema.target.offset
    )
    rounded = _round_constants(unscaled_formula, unscaled_dataset, tolerance, allow_zero=allow_zero)
    simplified = write_logistic_curves(simplify_formula(rounded))
    if _collect_constant_magnitudes(simplified) - _collect_constant_magnitudes(rounded):
        # Simplification shifted a phase or moved a factor, which created an unrounded constant.
        rounded = _round_constants(simplified, unscaled_dataset, tolerance, allow_zero=False)

    rounded = _remove_bias(rounded, unscaled_dataset, schema.target.offset)

    def add_offset(unshifted: Formula) -> Formula:
        return tidy_formula(Formula.from_function("add", unshifted, schema.target.offset), schema)

    result = add_offset(rounded)
    if dataset.score_formula(schema.to_scaled_units(result)).description_length == np.inf:
        return add_offset(unscaled_formula)  # rounding moved a pole into the range of the rows
    return result


def _unscale_formula(formula: Formula, schema: Schema) -> Formula:
    """Convert `formula` to the user's units. Its variables keep their internal names, and all offsets remain."""
    scaled_output = formula.substitute_variables(
        {name: Formula.from_function("divide", name, scale) for name, scale in schema.variable_scales.items()}
    )
    return write_logistic_curves(
        simplify_formula(Formula.from_function("multiply", schema.target.scale, scaled_output))
    )


def _remove_bias(formula: Formula, dataset: ScaledDataset, offset: float) -> Formula:
    """Add an intercept to a noisy `formula` if it has lost so much of one that it no longer estimates the mean."""
    residuals = dataset.compute_residuals(formula)
    bias, mean = np.average([residuals, dataset.target + offset], axis=1, weights=dataset.weights)
    tolerance = THRESHOLDS.noisy_rounding_z_score * residuals.std() / math.sqrt(len(dataset))
    is_noisy = residuals.std() > THRESHOLDS.precise_relative_error * dataset.target.std()
    if is_noisy and abs(bias) > THRESHOLDS.max_rounding_loss * abs(mean) and abs(bias) > tolerance > 0:
        return Formula.from_function("add", formula, round_to_unit(bias, tolerance))
    return formula


def _collect_constant_magnitudes(formula: Formula) -> set[str]:
    return {f"{abs(node):.12g}" for node in formula.nodes if isinstance(node, float)}


def _round_constants(formula: Formula, dataset: ScaledDataset, tolerance: float, *, allow_zero: bool) -> Formula:
    """Round the constants that can be 0 or ±1, and then each other one, retuning the free ones to compensate."""
    program = encode_programs([formula.nodes], dataset.variable_names)
    is_constant = program["code"] == CONSTANT_CODE
    program["column"][is_constant & (program["value"] == 1)] = FIXED_CONSTANT_FLAG  # as in 1/(1 + exp(x))
    error = dataset.tune_programs(program, _TUNING_STEPS, scaling=False).error[0]
    is_precise = error < THRESHOLDS.precise_relative_error * dataset.target.std()
    z_score = THRESHOLDS.precise_rounding_z_score if is_precise else THRESHOLDS.noisy_rounding_z_score

    def round_constant(node_index: int, values: list[float], z_score: float) -> None:
        """Fix a constant at the first of `values` that adds little to the error, if there is one."""
        nonlocal program, error
        # Moving a constant by z standard errors raises the root mean square error by the fraction z² / (2·row_count).
        max_error = error * (1 + min(z_score**2 / 2 / len(dataset), THRESHOLDS.max_rounding_loss)) + tolerance
        for value in dict.fromkeys(values):
            rounded_program, rounded_error = _fix_constant(program, node_index, value, dataset)
            if rounded_error <= max_error:
                program, error = rounded_program, rounded_error
                return

    def list_free_constants() -> list[int]:
        return np.flatnonzero(is_constant & (program["column"] != FIXED_CONSTANT_FLAG)).tolist()

    for node_index in reversed(list_free_constants()):
        value = program["value"][0, node_index]
        simplest_values = [0.0] if allow_zero else []
        if abs(round(value)) == 1:
            simplest_values.append(float(round(value)))
        round_constant(node_index, simplest_values, z_score + 1)
    for node_index in list_free_constants():
        value = float(program["value"][0, node_index])
        rounded_values = [round_to_significant_digits(value, digit_count) for digit_count in _SIGNIFICANT_DIGIT_COUNTS]
        round_constant(node_index, [*rounded_values, value], z_score)
    return Formula(decode_program(program[0], dataset.variable_names))


def _fix_constant(program: Programs, node_index: int, value: float, dataset: ScaledDataset) -> tuple[Programs, float]:
    """Fix one constant in a copy of `program`, retune the free constants, and return the copy and its error."""
    program = program.copy()
    program["value"][0, node_index] = value
    program["column"][0, node_index] = FIXED_CONSTANT_FLAG
    return program, dataset.tune_programs(program, _TUNING_STEPS, scaling=False).error[0]
