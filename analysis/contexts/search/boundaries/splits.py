"""Finding one predicate that separates rows: a threshold, a set of labels, or an oblique hyperplane."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from learnscape.agents.formulas.columns import convert_to_dates, convert_to_durations, convert_to_numbers
from learnscape.analysis.contexts.array_types import BoolArray, FloatArray
from learnscape.analysis.contexts.condition_tree import CategoryMembership, LinearThreshold, Predicate
from learnscape.analysis.contexts.schema import Column
from learnscape.analysis.contexts.search.finishing.familiar_forms import round_to_significant_digits
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS

__all__ = ["FULL_WEIGHT_GAIN", "ScoredPredicate", "SplitCriterion", "SplitFinder"]

#: Scores candidate thresholds, where higher is better. Its arguments are the sums of the row statistics below each
#: threshold and above it, both with shape (statistic_count, threshold_count).
SplitCriterion = Callable[[FloatArray, FloatArray], FloatArray]

#: Only this many columns are ranked by a logistic regression, whose time is quadratic in their number.
_MAX_RANKED_COLUMNS = 50
#: A row's weight in the logistic regression is proportional to its absolute gain, up to this gain.
FULL_WEIGHT_GAIN = 3
_OBLIQUE_WEIGHT_DIGITS = 4

#: The number of Newton steps for ranking the columns, and for fitting a direction.
_RANKING_NEWTON_STEPS = 5
_FITTING_NEWTON_STEPS = 12
#: After this many steps, misclassified rows are down-weighted.
_WARM_UP_NEWTON_STEPS = 3
#: A row's weight is halved when the predicted probability of its class is this.
_OUTLIER_CLASS_PROBABILITY = 0.02
_RIDGE_PENALTY = 1e-4

#: This many significant digits represent any float exactly.
_MAX_SIGNIFICANT_DIGITS = 17
#: numpy's codes for day, hour, minute, second, millisecond and microsecond.
_DURATION_UNITS = ("D", "h", "m", "s", "ms", "us")
#: "M" is a month.
_DATE_UNITS = ("M", *_DURATION_UNITS)


class ScoredPredicate(NamedTuple):
    """A predicate with its value under a `SplitCriterion`."""

    score: float
    predicate: Predicate


class _ThresholdRange(NamedTuple):
    """Any threshold from `lower` up to, but excluding, `upper` gives the same split, which has `score`."""

    score: float
    lower: float
    upper: float


@dataclass
class SplitFinder:
    """Creates and optimizes predicates.

    Attributes:
        columns: All columns of the table.
        allowed_column_indices: The columns that predicates may use.
        split_penalty: An extra length for each column in a predicate. In real data nearly every split shortens the
            description slightly, and a tree of all of them would be unreadable.
    """

    columns: Sequence[Column]
    allowed_column_indices: Sequence[int]
    split_penalty: float = 0

    def compute_predicate_length(self, predicate: Predicate, row_count: int) -> float:
        """Compute the length of a description of `predicate`, where it splits `row_count` rows."""
        column_length = self.split_penalty + math.log(len(self.allowed_column_indices) + 1)
        if isinstance(predicate, CategoryMembership):
            return 1 + column_length + math.log(2) * len(self.columns[predicate.column_indices[0]].labels)
        return 1 + len(predicate.column_indices) * (column_length + math.log(row_count + 1))

    def optimize_predicate(
        self, template: Predicate, table: FloatArray, row_statistics: FloatArray, criterion: SplitCriterion
    ) -> ScoredPredicate:
        """Find the best predicate that differs from `template` only in its threshold or its labels.

        Args:
            template: The predicate that supplies the columns and weights.
            table: The rows to split.
            row_statistics: The values that are summed on each side, with shape (statistic_count, row_count).
            criterion: Scores a split from those sums.
        """
        if isinstance(template, CategoryMembership):
            return _optimize_labels(template, table, row_statistics, criterion)
        score, lower, upper = _find_best_threshold(template.project_rows(table), row_statistics, criterion)
        threshold = self.choose_threshold(template.column_indices[0], lower, upper)
        return ScoredPredicate(score, template._replace(threshold=threshold))

    def choose_threshold(self, column_index: int, lower: float, upper: float) -> float:
        """Choose a round value of a column from `lower` up to, but excluding, `upper`."""
        column_type = self.columns[column_index].column_type
        if column_type == "date":
            return _choose_round_time(lower, upper, convert_to_dates, _DATE_UNITS)
        if column_type == "duration":
            return _choose_round_time(lower, upper, convert_to_durations, _DURATION_UNITS)
        return _choose_round_number(lower, upper)

    def maximize_gain(self, template: Predicate, table: FloatArray, gains: FloatArray) -> Predicate:
        """Optimize `template` to maximize the sum of `gains` over the rows of `table` that satisfy it."""
        return self.optimize_predicate(template, table, gains[None], lambda sums_below, _: sums_below[0]).predicate

    def list_single_column_templates(self) -> list[Predicate]:
        """List a template for `optimize_predicate` for each allowed column."""
        templates: list[Predicate] = []
        for index in self.allowed_column_indices:
            if self.columns[index].column_type == "category":
                templates.append(CategoryMembership((index,), ()))
            else:
                templates.append(LinearThreshold((index,), (1.0,), 0))
        return templates

    def iter_oblique_templates(self, table: FloatArray, gains: FloatArray) -> Iterator[LinearThreshold]:
        """Yield directions, in two columns and then more, that separate the rows of `table` by the sign of `gains`."""
        numeric_indices = [
            index for index in self.allowed_column_indices if self.columns[index].column_type == "number"
        ]
        column_indices = np.array([index for index in numeric_indices if np.ptp(table[index])], np.intp)
        if len(column_indices) < 2 or min((gains > 1).sum(), (gains < -1).sum()) < THRESHOLDS.min_context_rows:
            return
        values = table[column_indices, : THRESHOLDS.search_row_count]
        stds = np.maximum(values.std(axis=1), 1e-300)
        features = (values - values.mean(axis=1)[:, None]) / stds[:, None]
        is_positive = gains[: THRESHOLDS.search_row_count] > 0
        row_weights = np.minimum(abs(gains[: THRESHOLDS.search_row_count]), FULL_WEIGHT_GAIN) / FULL_WEIGHT_GAIN

        importances = _compute_importances(features, is_positive, row_weights)
        ranking = np.argsort(-importances)[: THRESHOLDS.max_oblique_columns]
        important_count = (importances[ranking] > THRESHOLDS.min_relative_coefficient * importances.max()).sum()
        for column_count in range(2, important_count + 1):
            selected = np.sort(ranking[:column_count])
            coefficients = _fit_logistic_regression(features[selected], is_positive, row_weights, _FITTING_NEWTON_STEPS)
            direction = coefficients / stds[selected]
            if direction.all():
                weights = [
                    round_to_significant_digits(weight, _OBLIQUE_WEIGHT_DIGITS) for weight in direction / direction[0]
                ]
                yield LinearThreshold(tuple(column_indices[selected].tolist()), tuple(weights), 0)


def _optimize_labels(
    template: CategoryMembership, table: FloatArray, row_statistics: FloatArray, criterion: SplitCriterion
) -> ScoredPredicate:
    """Order the labels by the relative size of each statistic in turn, and take the best prefix of any ordering."""
    row_labels = table[template.column_indices[0]].astype(np.intp)
    present_labels = np.flatnonzero(np.bincount(row_labels))
    label_sums = np.array([np.bincount(row_labels, statistic) for statistic in row_statistics], np.float64)
    label_sums = label_sums[:, present_labels]
    orderings = label_sums / np.maximum(abs(label_sums).sum(axis=0), 1e-300)
    candidates = []
    for label_positions in orderings:
        score, lower, _ = _find_best_threshold(label_positions, label_sums, criterion)
        label_indices = tuple(present_labels[label_positions <= lower].tolist())
        candidates.append(ScoredPredicate(score, CategoryMembership(template.column_indices, label_indices)))
    return max(candidates, key=lambda candidate: candidate.score)


def _find_best_threshold(positions: FloatArray, statistics: FloatArray, criterion: SplitCriterion) -> _ThresholdRange:
    order = positions.argsort()
    sorted_positions = positions[order]
    cumulative_sums = statistics[:, order].cumsum(axis=1)
    boundaries = np.flatnonzero(sorted_positions[1:] > sorted_positions[:-1])
    if not len(boundaries):
        return _ThresholdRange(-math.inf, sorted_positions[0], sorted_positions[0])
    sums_below = cumulative_sums[:, boundaries]
    scores = criterion(sums_below, cumulative_sums[:, -1:] - sums_below)
    best_index = scores.argmax()
    boundary = boundaries[best_index]
    return _ThresholdRange(scores[best_index], sorted_positions[boundary], sorted_positions[boundary + 1])


def _choose_round_number(lower: float, upper: float) -> float:
    """Choose a number with as few digits as possible from `lower` up to, but excluding, `upper`."""
    if lower <= 0 < upper:
        return 0.0
    for digit_count in range(1, _MAX_SIGNIFICANT_DIGITS + 1):
        for value in ((lower + upper) / 2, lower):
            rounded = round_to_significant_digits(value, digit_count)
            if lower <= rounded < upper:
                return rounded
    return float(lower)


def _choose_round_time(
    lower: float, upper: float, convert_to_times: Callable[[float], NDArray], units: Sequence[str]
) -> float:
    """Truncate the midpoint of `lower` and `upper` to the first of `units` that keeps it in [`lower`, `upper`)."""
    midpoint = convert_to_times((lower + upper) / 2)
    candidates = np.array([midpoint.astype(f"{midpoint.dtype.kind}8[{unit}]") for unit in units], midpoint.dtype)
    for value in convert_to_numbers(candidates, "threshold"):
        if lower <= value < upper:
            return float(value)
    return float(lower)


def _compute_importances(features: FloatArray, is_positive: BoolArray, row_weights: FloatArray) -> FloatArray:
    """Return the absolute logistic coefficients of the features that covary most with the class, and 0 for others."""
    covariances = features @ (row_weights * (is_positive - np.average(is_positive, weights=row_weights + 1e-300)))
    indices = np.sort(np.argsort(-abs(covariances))[:_MAX_RANKED_COLUMNS])
    importances = np.zeros(len(features))
    importances[indices] = abs(
        _fit_logistic_regression(features[indices], is_positive, row_weights, _RANKING_NEWTON_STEPS)
    )
    return importances


def _fit_logistic_regression(
    features: FloatArray, is_positive: BoolArray, row_weights: FloatArray, step_count: int
) -> FloatArray:
    """Fit a robust logistic regression by Newton's method, and return its coefficients without the intercept."""
    design = np.vstack([features, np.ones(len(is_positive))])
    coefficients = np.zeros(len(design))
    for step in range(step_count):
        probabilities = 0.5 + 0.5 * np.tanh(coefficients @ design / 2)  # the logistic function, without overflow
        weights = row_weights
        if step >= _WARM_UP_NEWTON_STEPS:  # rows far on the wrong side are outliers
            class_probabilities = np.where(is_positive, probabilities, 1 - probabilities)
            weights = row_weights * (class_probabilities / (class_probabilities + _OUTLIER_CLASS_PROBABILITY))
        gradient = design @ (weights * (is_positive - probabilities)) - _RIDGE_PENALTY * coefficients
        hessian = (design * (weights * probabilities * (1 - probabilities))) @ design.T
        coefficients += np.linalg.solve(hessian + _RIDGE_PENALTY * np.eye(len(design)), gradient)
    return coefficients[:-1]
