"""Intervals of thresholds, and the estimation of a whole model's uncertainty.

Where two laws meet, the threshold is a smooth function of their constants, so the delta method applies. At a jump it
is not. There the interval is a credible one, from the likelihood of every position, as searched.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy.special import ndtri

from learnscape.agents.formulas.formula import Formula
from learnscape.analysis.contexts.array_types import BoolArray, FloatArray
from learnscape.analysis.contexts.condition_tree import (
    MAX_RELATIVE_JUMP,
    LinearThreshold,
    Split,
    Tree,
    assign_leaves,
    evaluate_laws,
    list_used_columns,
    measure_jump,
    move_to_threshold,
)
from learnscape.analysis.contexts.forms import Form
from learnscape.analysis.contexts.observations import Observations
from learnscape.analysis.contexts.schema import Schema
from learnscape.analysis.contexts.uncertainty.constants import compute_variance_inflation, estimate_law
from learnscape.analysis.contexts.uncertainty.estimates import (
    CONFIDENCE_LEVEL,
    BoundaryEstimate,
    LawEstimate,
    Uncertainty,
)

__all__ = ["estimate_uncertainty"]

#: The delta method averages the jump over this many of the rows that are nearest to the threshold.
_NEAR_ROW_COUNT = 30
#: The step with which the jump is differentiated, relative to the range of the rows.
_RELATIVE_STEP = 1e-4
#: A residual counts as at most this many standard deviations. An undefined prediction counts as that.
_MAX_Z_SCORE = 1e3
#: Each side of a threshold has at least this many rows.
_MIN_SIDE_ROWS = 3


def estimate_uncertainty(
    schema: Schema,
    tree: Tree,
    laws: Sequence[Formula],
    rows: Observations,
    is_inlier: BoolArray,
    *,
    template: Form | None = None,
    time_column: int | None = None,
) -> Uncertainty:
    """Estimate the uncertainty of a model from its training rows.

    Args:
        schema: The columns.
        tree: The conditions.
        laws: The formula of each context.
        rows: The rows, of which each context has some.
        is_inlier: False for the gross errors.
        template: The form that the user gave, if any.
        time_column: The index of the column that orders the rows in time, if any.
    """
    if time_column is not None:
        order = rows.table[time_column].argsort(kind="stable")
        rows, is_inlier = rows.select_rows(order), is_inlier[order]
    leaves = assign_leaves(tree, rows.table)
    ordered_indices = [index for index in list_used_columns(schema, tree, laws) if schema.columns[index].is_ordered]
    results = [
        estimate_law(
            law,
            schema,
            rows.select_rows(leaves == leaf),
            is_inlier[leaves == leaf],
            covariate_indices=ordered_indices,
            template=template,
            is_in_time_order=time_column is not None,
        )
        for leaf, law in enumerate(laws)
    ]
    estimates, rounding_errors = zip(*results, strict=True)
    estimator = _BoundaryEstimator(schema, estimates, rounding_errors, is_in_time_order=time_column is not None)
    return Uncertainty(list(estimates), list(estimator.iter_estimates(tree, rows.select_rows(is_inlier))))


@dataclass
class _BoundaryEstimator:
    schema: Schema
    estimates: Sequence[LawEstimate]
    rounding_errors: Sequence[FloatArray]
    is_in_time_order: bool

    @property
    def laws(self) -> list[Formula]:
        return [estimate.law for estimate in self.estimates]

    def iter_estimates(self, tree: Tree, rows: Observations) -> Iterator[BoundaryEstimate]:
        """Yield an estimate for each threshold of `tree` in preorder, from the `rows` that reach its root."""
        if not isinstance(tree, Split):
            return
        if isinstance(tree.predicate, LinearThreshold):
            yield self._estimate_boundary(tree, tree.predicate, rows)
        matches = tree.predicate.match_rows(rows.table)
        yield from self.iter_estimates(tree.if_true, rows.select_rows(matches))
        yield from self.iter_estimates(tree.if_false, rows.select_rows(~matches))

    def _estimate_boundary(self, split: Split, predicate: LinearThreshold, rows: Observations) -> BoundaryEstimate:
        positions = predicate.project_rows(rows.table)
        threshold = predicate.threshold
        if rows.row_count < 2 * _MIN_SIDE_ROWS:
            return BoundaryEstimate(positions.min(initial=threshold), positions.max(initial=threshold), False)
        is_continuous = measure_jump(split, self.laws, self.schema, rows.table) <= MAX_RELATIVE_JUMP * rows.target.std()
        interval = self._apply_delta_method(split, rows) if is_continuous else None
        low, high = interval or self._compute_credible_interval(split, rows)
        low, high = np.clip([low, high], positions.min(), positions.max())
        return BoundaryEstimate(float(min(low, threshold)), float(max(high, threshold)), bool(is_continuous))

    def _apply_delta_method(self, split: Split, rows: Observations) -> tuple[float, float] | None:
        """Return the interval of the point where the branches of `split` meet, or None if they do not cross."""
        predicate = cast(LinearThreshold, split.predicate)
        positions = predicate.project_rows(rows.table)
        near_table = rows.table[:, abs(positions - predicate.threshold).argsort()[:_NEAR_ROW_COUNT]]
        step = _RELATIVE_STEP * np.ptp(positions)
        beyond = move_to_threshold(predicate._replace(threshold=predicate.threshold + step), near_table)
        jumps = evaluate_laws(self.schema, split.if_true, self.laws, beyond) - evaluate_laws(
            self.schema, split.if_false, self.laws, beyond
        )
        table = move_to_threshold(predicate, near_table)
        # The threshold moves by the least-squares change that keeps the jump at zero on these rows.
        row_weights = -jumps * step / (jumps @ jumps)
        if not np.isfinite(row_weights).all():
            return None

        true_leaves, false_leaves = assign_leaves(split.if_true, table), assign_leaves(split.if_false, table)
        variance = rounding_error = 0.0
        for leaf, estimate in enumerate(self.estimates):
            _, jacobian = estimate.form.evaluate_with_jacobian(
                estimate.values, estimate.form.read_inputs(self.schema, table)
            )
            gradient = np.nan_to_num(jacobian) @ (
                row_weights * (true_leaves == leaf) - row_weights * (false_leaves == leaf)
            )
            variance += gradient @ estimate.covariance @ gradient
            rounding_error += gradient @ self.rounding_errors[leaf]
        half_width = ndtri((1 + CONFIDENCE_LEVEL) / 2) * np.sqrt(max(variance, 0))
        center = predicate.threshold - rounding_error
        return center - half_width, center + half_width

    def _compute_credible_interval(self, split: Split, rows: Observations) -> tuple[float, float]:
        """Return the central interval of the threshold's posterior, under a uniform prior."""
        positions = cast(LinearThreshold, split.predicate).project_rows(rows.table)
        z_scores, stds = np.stack([self._standardize_residuals(branch, rows) for branch in split[1:]], axis=1)
        order = positions.argsort(kind="stable")
        weights = rows.weights / rows.weights.mean()
        # Element i of each is the length of the rows on one side, if the threshold follows row i of `order`.
        lengths_below = _accumulate_lengths(positions[order], z_scores[0, order], stds[0, order], weights[order])[:-1]
        order = order[::-1]
        lengths_above = _accumulate_lengths(positions[order], z_scores[1, order], stds[1, order], weights[order])[
            -2::-1
        ]
        lengths = lengths_below + lengths_above
        if self.is_in_time_order:
            lengths /= compute_variance_inflation(
                np.where(split.predicate.match_rows(rows.table), z_scores[0], z_scores[1])
            )

        edges = np.sort(positions)
        lengths[np.diff(edges) == 0] = np.inf
        lengths[: _MIN_SIDE_ROWS - 1] = lengths[len(lengths) - _MIN_SIDE_ROWS + 1 :] = np.inf
        if not np.isfinite(lengths).any():
            return edges[0], edges[-1]
        cumulative_masses = np.r_[0, np.cumsum(np.exp(lengths.min() - lengths) * np.diff(edges))]
        tail = (1 - CONFIDENCE_LEVEL) / 2
        low, high = np.interp([tail, 1 - tail], cumulative_masses / cumulative_masses[-1], edges)
        return low, high

    def _standardize_residuals(self, branch: Tree, rows: Observations) -> FloatArray:
        """Return the z-score of each row under `branch`, and the standard deviation that it is measured in."""
        leaves = assign_leaves(branch, rows.table)
        predictions = evaluate_laws(self.schema, branch, self.laws, rows.table)
        stds = np.empty(rows.row_count)
        for leaf in np.unique(leaves):
            noise = self.estimates[leaf].noise
            covariate = noise.select_covariate(rows.table, np.nan_to_num(predictions))[leaves == leaf]
            stds[leaves == leaf] = np.sqrt(np.pi / 2) * noise.compute_scales(covariate)
        z_scores = np.nan_to_num((rows.target - predictions) / stds, nan=_MAX_Z_SCORE)
        return np.array([z_scores.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE), stds])


def _accumulate_lengths(
    positions: FloatArray, z_scores: FloatArray, stds: FloatArray, weights: FloatArray
) -> FloatArray:
    """Compute the negative log-likelihood of each prefix of the rows, after refitting their level and their slope."""
    level = stds.min() / stds
    slope = level * (positions - positions[0]) / (np.ptp(positions) or 1)
    products = [
        level * level,
        level * slope,
        slope * slope,
        level * z_scores,
        slope * z_scores,
        z_scores**2 + 2 * np.log(stds),
    ]
    levels, crosses, slopes, level_scores, slope_scores, deviances = np.cumsum(weights * np.array(products), axis=1)
    slope_squares = slopes - crosses**2 / levels
    slope_gains = (slope_scores - crosses * level_scores / levels) ** 2 / np.where(
        slope_squares > 1e-9 * slopes, slope_squares, np.inf
    )
    return (deviances - level_scores**2 / levels - slope_gains) / 2
