"""Refinement of laws that leave many weak effects unexplained, by projection (Piironen and Vehtari, 2017).

The shortest description omits every doubtful effect, which predicts badly if there are many. Selecting more terms
from the noisy rows would overfit. So a reference model is fitted first, and terms are selected to approximate its
predictions, which have no noise.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from learnscape.agents.formulas.columns import Variable
from learnscape.agents.formulas.formula import Formula
from learnscape.agents.formulas.simplification import extract_terms, find_arguments, split_logistic_terms
from learnscape.analysis.contexts.array_types import FloatArray, IndexArray
from learnscape.analysis.contexts.condition_tree import Tree, assign_leaves, evaluate_laws
from learnscape.analysis.contexts.observations import Observations
from learnscape.analysis.contexts.schema import Schema
from learnscape.analysis.contexts.search.boundaries.tree_fitting import compute_tree_length
from learnscape.analysis.contexts.search.description_length import is_clear_improvement
from learnscape.analysis.contexts.search.finishing.extrapolation import clip_formula
from learnscape.analysis.contexts.search.finishing.familiar_forms import (
    RELIABLE_DIGIT_COUNT,
    round_to_significant_digits,
    tidy_formula,
)
from learnscape.analysis.contexts.search.finishing.ramps import RampSelection
from learnscape.analysis.contexts.search.finishing.reference_model import ReferenceModel
from learnscape.analysis.contexts.search.residuals import compute_dependence_scores
from learnscape.analysis.contexts.search.state import SearchState
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS
from learnscape.analysis.contexts.summaries import round_range
from learnscape.analysis.contexts.uncertainty.constants import fit_law_locally

__all__ = ["refine_laws"]

#: The reference model reads at most this many variables and rows. Its time is cubic in the rows.
_MAX_VARIABLE_COUNT = 25
_MAX_REFERENCE_ROWS = 1600
#: Terms are selected on at least, and at most, this many rows.
_MIN_PROJECTION_ROWS = 3500
_MAX_PROJECTION_ROWS = 10_000
#: A synthetic row mixes the columns of a row with those of one of its nearest neighbors, up to this rank.
_NEIGHBOR_COUNT = 10


def refine_laws(state: SearchState, tree: Tree, laws: Sequence[Formula], inliers: Observations) -> list[Formula] | None:
    """Refine the `laws` at the leaves of `tree`, which are the result of `state` in the user's units, on `inliers`.

    Returns:
        A formula for each context, or None if the reference model predicts no better than the laws.
    """
    schema = state.schema
    rows = inliers.select_rows(slice(_MAX_PROJECTION_ROWS))
    rows = rows._replace(weights=rows.weights / rows.weights.mean())
    reference_rows = rows.select_rows(slice(_MAX_REFERENCE_ROWS))
    law_residuals = _compute_leave_one_out_residuals(schema, tree, laws, rows)[:_MAX_REFERENCE_ROWS]
    variable_indices = _select_variables(state, reference_rows, law_residuals)
    if rows.row_count < 2 * THRESHOLDS.min_context_rows or not len(variable_indices) or not law_residuals.any():
        return None

    def build_features(table: FloatArray) -> FloatArray:
        """Add an indicator for each context to the variables, so that the reference model can jump."""
        indicators = assign_leaves(tree, table) == np.arange(1, len(laws))[:, None]
        return np.vstack([schema.scale_inputs(table)[variable_indices], indicators])

    features = build_features(reference_rows.table)
    is_varying = np.ptp(features, axis=1) > 0
    reference = ReferenceModel(features[is_varying], reference_rows.target, reference_rows.weights)
    noise_variance = np.average(reference.leave_one_out_residuals**2, weights=reference_rows.weights)
    law_variance = np.average(law_residuals**2, weights=reference_rows.weights)
    advantage = reference_rows.row_count / 2 * math.log(law_variance / noise_variance)
    model_length = sum(context.best.model_length for context in state.contexts)
    model_length += compute_tree_length(state.split_finder, tree, len(state.dataset))
    model_length -= state.dataset.fit_simplest().model_length
    # The fewer the variables, the fewer the formulas among which a law can be lucky.
    optimism = (
        THRESHOLDS.selection_optimism * model_length * (len(variable_indices) - 0.5) / (len(variable_indices) + 1.5)
    )
    if not is_clear_improvement(advantage + optimism, reference_rows.row_count):
        return None

    synthetic_rows = _sample_rows_between(reference_rows, features[is_varying], state.formula_search.rng)
    smoothed_rows = reference_rows.append_rows(synthetic_rows)
    predictions = reference.predict(build_features(smoothed_rows.table)[is_varying])
    law_predictions = evaluate_laws(schema, tree, laws, smoothed_rows.table)
    # A synthetic row may be one on which a law is undefined or diverges.
    max_difference = np.ptp(rows.target) / 2
    predictions += THRESHOLDS.law_weight * np.nan_to_num(law_predictions - predictions).clip(
        -max_difference, max_difference
    )
    rows = smoothed_rows._replace(target=predictions).append_rows(rows.select_rows(slice(_MAX_REFERENCE_ROWS, None)))

    sources = list(schema.variable_sources.values())
    variables = [sources[index].user_variable for index in variable_indices]
    leaves = assign_leaves(tree, rows.table)
    formulas = []
    for context_index, law in enumerate(laws):
        if not (leaves == context_index).any():  # a rare regime may have no row in the sample
            formulas.append(law)
            continue
        context_rows = rows.select_rows(leaves == context_index)
        min_gain = THRESHOLDS.min_term_gain * noise_variance * rows.row_count / context_rows.row_count
        project = partial(_project_rows, schema, min_gain=min_gain, noise_std=math.sqrt(noise_variance))
        law_terms = _list_nonlinear_terms(law, schema)
        if state.time_column is not None and schema.columns[state.time_column].name in variables:
            time_name = schema.columns[state.time_column].name
            time_range = round_range(*np.quantile(state.table[state.time_column], [0, 1]))
            formulas.append(
                _project_over_time(project, schema, context_rows, variables, law_terms, time_name, time_range)
            )
        else:
            formulas.append(project(context_rows, variables, law_terms))
    return formulas


def _project_rows(
    schema: Schema,
    rows: Observations,
    variables: Sequence[Variable],
    extra_terms: Sequence[Formula],
    *,
    min_gain: float,
    noise_std: float,
) -> Formula:
    selection = RampSelection(schema, rows, variables, extra_terms)
    selection.select_terms(min_gain, THRESHOLDS.max_term_count)
    return selection.build_formula(noise_std)


def _project_over_time(
    project: Callable[[Observations, Sequence[Variable], Sequence[Formula]], Formula],
    schema: Schema,
    rows: Observations,
    variables: Sequence[Variable],
    law_terms: Sequence[Formula],
    time_name: str,
    time_range: tuple[float, float],
) -> Formula:
    """Fit a lasting formula, and then the deviations from it over time, which fade out after the last row.

    Otherwise whatever was unusual about the last few rows would be predicted to last for ever.
    """
    start, end = time_range
    time = Formula((time_name,))
    trend = Formula.from_function("subtract", clip_formula(time, start, end), start)
    lasting_terms = [
        term for term in law_terms if time_name not in term.variables or find_arguments(term, ("sin", "cos"))
    ]
    lasting = project(rows, [variable for variable in variables if variable != time_name], [trend, *lasting_terms])
    deviations = rows.target - schema.evaluate_formulas([lasting], rows.table)[0]
    transient = project(rows._replace(target=np.nan_to_num(deviations)), variables, law_terms)
    if not transient.variables:
        return lasting
    duration = round_to_significant_digits(THRESHOLDS.fade_fraction * (end - start), 1)
    fade_end = round_to_significant_digits(end + duration, RELIABLE_DIGIT_COUNT)
    fade = Formula.from_function("subtract", fade_end, clip_formula(time, end, fade_end))
    fade = Formula.from_function("divide", fade, duration)
    return Formula.from_function("add", lasting, Formula.from_function("multiply", fade, transient))


def _compute_leave_one_out_residuals(
    schema: Schema, tree: Tree, laws: Sequence[Formula], rows: Observations
) -> FloatArray:
    """Approximate each row's residual if the constants of its law had been fitted without it."""
    residuals = np.zeros(rows.row_count)
    leaves = assign_leaves(tree, rows.table)
    for leaf in np.unique(leaves):
        residuals[leaves == leaf] = fit_law_locally(
            laws[leaf], schema, rows.select_rows(leaves == leaf)
        ).leave_one_out_residuals
    return residuals


def _list_nonlinear_terms(law: Formula, schema: Schema) -> list[Formula]:
    curves, remainder = split_logistic_terms(schema.to_internal_names(law))
    terms = [curve._replace(amplitude=1).build_formula() for curve in curves]
    return [
        tidy_formula(term, schema)
        for term in (*terms, *extract_terms(remainder))
        if 1 < term.size <= THRESHOLDS.large_formula_size
    ]


def _select_variables(state: SearchState, rows: Observations, residuals: FloatArray) -> IndexArray:
    """Select the variables that the laws read, and those on which their residuals depend most."""
    inputs = state.schema.scale_inputs(rows.table)
    used_names = [name for context in state.contexts for name in context.best.formula.variables]
    scores = np.where(np.isin(state.dataset.variable_names, used_names), np.inf, 0)
    ranking = np.argsort(-scores - compute_dependence_scores(inputs, [residuals, rows.target]), kind="stable")
    return np.sort(ranking[np.ptp(inputs, axis=1)[ranking] > 0][:_MAX_VARIABLE_COUNT])


def _sample_rows_between(rows: Observations, features: FloatArray, rng: np.random.Generator) -> Observations:
    """Sample rows that each take half their columns from one of `rows`, and the others from one of its neighbors."""
    points = (features / features.std(axis=1, keepdims=True)).T
    origins = rng.integers(rows.row_count, size=_MIN_PROJECTION_ROWS - rows.row_count)
    _, neighbors = KDTree(points).query(points, _NEIGHBOR_COUNT + 1)
    partners = neighbors[origins, rng.integers(1, _NEIGHBOR_COUNT + 1, size=len(origins))]
    is_swapped = rng.random((len(rows.table), len(origins))) < 0.5
    return rows.select_rows(origins)._replace(
        table=np.where(is_swapped, rows.table[:, partners], rows.table[:, origins])
    )
