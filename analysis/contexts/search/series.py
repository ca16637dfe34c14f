"""Tables whose rows are ordered in time, and the change points of a single series.

A real series drifts, so nearly any division of it shortens its description. Unless formulas explain it up to
independent noise, it is divided only at changes that are noticeable against its overall variation.
"""

import math

import numpy as np

from learnscape.agents.functions import Primitive
from learnscape.analysis.contexts.array_types import FloatArray
from learnscape.analysis.contexts.condition_tree import assign_leaves, list_predicates
from learnscape.analysis.contexts.search.boundaries.partitioning import build_interval_tree
from learnscape.analysis.contexts.search.boundaries.segmentation import Segmentation, segment_sequence
from learnscape.analysis.contexts.search.state import SearchState
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS
from learnscape.analysis.contexts.uncertainty.constants import compute_autocorrelation

__all__ = ["apply_change_points"]

#: The autocorrelations of the noise that are tried.
_AUTOCORRELATIONS = (0, 0.25, 0.5, 0.65, 0.8, 0.9, 0.97, 1)
_ARITHMETIC_FUNCTIONS = ("add", "subtract", "multiply", "negate")


def apply_change_points(state: SearchState) -> None:
    """Replace the contexts of a single series by its segments, unless they are a better description."""
    order, column_index = state.dataset.time_order, state.time_column
    assert order is not None and column_index is not None
    order = order[state.flag_inliers()[order]]
    positions = state.dataset.inputs[0, order]
    values = state.dataset.target[order]
    residuals = state.compute_residuals()[order]
    parameter_count = _count_parameters(state)
    # Each fitted parameter lowers the autocorrelation of residuals by about 1 / row_count.
    autocorrelation = compute_autocorrelation(residuals) + parameter_count / len(values)
    is_exact = residuals.std() <= state.dataset.noise_model.min_std
    if is_exact or autocorrelation < THRESHOLDS.noise_z_score / math.sqrt(len(values)):
        return

    if _is_stationary(positions, values, state.max_contexts):
        breaks: list[int] = []
    else:
        # Twice the usual length of a parameter allows for the remaining autocorrelation.
        parameter_length = math.log(len(values))
        min_variance = (THRESHOLDS.noticeable_change * values.std()) ** 2
        breaks, length = segment_sequence(
            positions,
            values,
            max_segments=state.max_contexts,
            parameter_length=parameter_length,
            min_variance=min_variance,
        )
        if len(values) / 2 * math.log(residuals.var() + min_variance) + parameter_length * parameter_count < length:
            return
    if not breaks and len(state.contexts) == 1:
        return

    tree = build_interval_tree(state.split_finder, column_index, state.table[column_index, order], breaks)
    leaves = assign_leaves(tree, state.table)
    contexts = [state.create_context(np.flatnonzero(leaves == leaf)) for leaf in range(len(breaks) + 1)]
    state.set_tree(tree, contexts)
    for context in state.contexts:
        state.improve_context(context)
        state.record_event("formation", context, f"{context.row_count:,} rows between change points")


def _count_parameters(state: SearchState) -> int:
    """Count the thresholds, constants and nonlinear functions in the best formulas of `state`."""
    nodes = [node for context in state.contexts for node in context.best.formula.nodes]
    function_count = sum(isinstance(node, Primitive) and node.name not in _ARITHMETIC_FUNCTIONS for node in nodes)
    return len(list_predicates(state.tree)) + sum(isinstance(node, float) for node in nodes) + function_count


def _is_stationary(positions: FloatArray, values: FloatArray, max_segments: int) -> bool:
    """Return whether `values` are best described as one constant or line, with AR(1) noise that does not drift."""

    def segment_innovations(autocorrelation: float) -> Segmentation:
        return segment_sequence(
            positions[1:],
            values[1:] - autocorrelation * values[:-1],
            max_segments=max_segments,
            parameter_length=THRESHOLDS.stationarity_parameter_length * math.log(len(values)),
            min_variance=np.finfo(float).tiny,
        )

    segmentations = {autocorrelation: segment_innovations(autocorrelation) for autocorrelation in _AUTOCORRELATIONS}
    best = min(segmentations, key=lambda autocorrelation: segmentations[autocorrelation].length)
    return best <= THRESHOLDS.max_autocorrelation and not segmentations[best].breaks
