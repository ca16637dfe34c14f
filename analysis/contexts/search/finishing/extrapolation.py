"""Limits on the inputs and the value of an approximate law, on each side of the data where it would diverge.

A limit is written in the formula, as in log(max(x, 17)), so the printed model is the one that predicts.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from learnscape.agents.formulas.formula import Formula
from learnscape.agents.formulas.simplification import find_divisors
from learnscape.analysis.contexts.array_types import BoolArray, FloatArray
from learnscape.analysis.contexts.condition_tree import Tree, assign_leaves, evaluate_laws, list_used_columns
from learnscape.analysis.contexts.observations import Observations
from learnscape.analysis.contexts.schema import Schema
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS
from learnscape.analysis.contexts.summaries import round_range

__all__ = ["clip_formula", "limit_inputs", "limit_outputs"]

#: A law is probed at this many distances beyond its rows, starting from this many extreme and this many random rows.
_PROBE_DISTANCE_COUNT = 12
_PROBE_ROW_COUNT = 20
#: A clipped value stays this fraction of the target's range inside it, which is more than rounding adds.
_OUTPUT_MARGIN = 0.01


class _Probes(NamedTuple):
    """Rows that move away from the data in one column.

    Attributes:
        table: For each starting row, that row at the edge of the data and then at each distance.
        is_member: Whether each of those is still in the context.
        max_deviations: How far a law may move at each distance.
    """

    table: FloatArray
    is_member: BoolArray
    max_deviations: FloatArray

    def are_passed_by(self, law: Formula, schema: Schema) -> bool:
        all_values = schema.evaluate_formulas([law, *find_divisors(law)], self.table)
        values, *divisors = all_values.reshape(len(all_values), -1, len(self.max_deviations))
        is_safe = abs(values - values[:, :1]) <= self.max_deviations
        for divisor in divisors:
            is_safe &= divisor * divisor[:, :1] > 0
        return bool((is_safe | ~np.isfinite(values[:, :1])).ravel()[self.is_member].all())


def clip_formula(formula: Formula, lower: float, upper: float) -> Formula:
    """Limit the value of `formula` to the interval from `lower` to `upper`, either of which may be infinite."""
    if lower == 0:
        formula = Formula.from_function("hinge", formula)
    elif lower > -math.inf:
        formula = Formula.from_function("max", formula, lower)
    return Formula.from_function("min", formula, upper) if upper < math.inf else formula


def limit_inputs(
    law: Formula,
    schema: Schema,
    observations: Observations,
    flag_members: Callable[[FloatArray], BoolArray],
    *,
    max_distance: float,
    faded_column: int | None = None,
) -> Formula:
    """Clip the inputs of a law to the range of its context's rows, in the places where that keeps it from diverging.

    Args:
        law: The formula, in the user's units.
        schema: The columns.
        observations: The rows of all contexts, in random order.
        flag_members: Flags the rows of a table that are in the law's context.
        max_distance: How far beyond the rows the law is tested, in column ranges.
        faded_column: A time column whose effects fade out after the last row. An upper limit would stop that.
    """
    distances = np.r_[0, np.geomspace(THRESHOLDS.near_probe_distance / 10, max_distance, _PROBE_DISTANCE_COUNT)]
    relative_deviations = THRESHOLDS.max_extrapolation_offset + THRESHOLDS.max_extrapolation_slope * distances
    members = observations.table[:, flag_members(observations.table)]
    for name in (variable for variable in law.variables if isinstance(variable, str)):
        column_index = schema.column_indices[name]
        order = members[column_index].argsort()
        extremes = members[column_index, order[[0, -1]]].tolist()
        # Rounding must not reach zero, where a log or a reciprocal is undefined.
        edges = [edge or extreme for edge, extreme in zip(round_range(*extremes), extremes, strict=True)]
        limits = [-math.inf, math.inf]
        failed_probes = []
        for side, direction in enumerate((-1,) if column_index == faded_column else (-1, 1)):
            rows = np.r_[order[::-direction][:_PROBE_ROW_COUNT], : min(len(order), _PROBE_ROW_COUNT)]
            table = np.repeat(members[:, rows], len(distances), axis=1)
            offsets = direction * np.ptp(observations.table[column_index]) * distances
            table[column_index] = np.tile(edges[side] + offsets, len(rows))
            probes = _Probes(table, flag_members(table), relative_deviations * np.ptp(observations.target))
            if not probes.are_passed_by(law, schema):
                limits[side] = edges[side]
                failed_probes.append(probes)
        if failed_probes:
            law = _clip_occurrences(law, name, clip_formula(Formula((name,)), *limits), failed_probes, schema)
    return law


def limit_outputs(tree: Tree, laws: Sequence[Formula], schema: Schema, observations: Observations) -> list[Formula]:
    """Clip to the target's range each law that overshoots it on extreme rows that are moved just beyond the data.

    Limits on inputs cannot prevent that, if each input is within its range and only their combination is new.
    """
    tables, targets = [observations.table[:, :0]], [observations.target[:0]]
    for index in list_used_columns(schema, tree, laws):
        if schema.columns[index].is_ordered:
            values = observations.table[index]
            for direction in (-1, 1):
                rows = np.argsort(-direction * values)[:_PROBE_ROW_COUNT]
                table = observations.table[:, rows]
                table[index] = values[rows[0]] + direction * THRESHOLDS.near_probe_distance * np.ptp(values)
                tables.append(table)
                targets.append(observations.target[rows])
    table = np.hstack(tables)
    errors = evaluate_laws(schema, tree, laws, table) - np.concatenate(targets)
    leaves = assign_leaves(tree, table)
    target_range = np.ptp(observations.target)
    # The limits are rounded inwards, so that they are not the targets of two rows.
    margin = _OUTPUT_MARGIN * target_range
    lowest, highest = round_range(observations.target.min() + margin, observations.target.max() - margin)
    return [
        clip_formula(
            law,
            lowest if (errors[leaves == leaf] < -target_range).any() else -math.inf,
            highest if (errors[leaves == leaf] > target_range).any() else math.inf,
        )
        for leaf, law in enumerate(laws)
    ]


def _clip_occurrences(law: Formula, name: str, clipped: Formula, all_probes: list[_Probes], schema: Schema) -> Formula:
    """Replace the variable `name` by `clipped`, and then restore it wherever `all_probes` are still passed."""

    def replace_nodes(indices: set[int]) -> Formula:
        pieces = (clipped.nodes if index in indices else (node,) for index, node in enumerate(law.nodes))
        return Formula(tuple(node for piece in pieces for node in piece))

    clipped_indices = {index for index, node in enumerate(law.nodes) if node == name}
    for index in sorted(clipped_indices):
        if all(probes.are_passed_by(replace_nodes(clipped_indices - {index}), schema) for probes in all_probes):
            clipped_indices.remove(index)
    return replace_nodes(clipped_indices)
