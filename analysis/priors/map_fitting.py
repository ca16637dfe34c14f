"""The range of a finite task's prior that is consistent with chains of MAP learners.

The likelihood is piecewise constant in the log-masses θ: it changes only at thresholds where the MAP hypothesis of a
data set changes. So the masses have no point estimate, and the search visits values at and between those thresholds.

A cell is a set of θ with the same MAP hypotheses. It is defined by constraints θⱼ − θᵢ ≤ Dᵢⱼ. After D is closed under
shortest paths, the mass of group i ranges over the cell from 1 / Σⱼ exp(Dᵢⱼ) to 1 / Σⱼ exp(−Dⱼᵢ).
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents.rules import MAP_TIE_TOLERANCE
from learnscape.analysis.priors.intervals import IntervalEstimate
from learnscape.analysis.priors.likelihood import MAX_COST, PriorFit, TransitionLikelihood
from learnscape.analysis.priors.transition_counts import MIN_PROBABILITY

__all__ = ["fit_map_prior"]

#: The limits on the number of data sets whose thresholds are tried. Between them, `MAX_COST` decides.
MIN_THRESHOLD_COUNT = 5
MAX_THRESHOLD_COUNT = 2000
#: The search tries every starting point only if its budget exceeds this many thresholds.
MULTISTART_THRESHOLD_COUNT = 100
MAX_PASS_COUNT = 5
#: A smaller gain in log-likelihood is rounding error.
MIN_IMPROVEMENT = 1e-9
#: Thresholds that agree to this many decimals are duplicates.
THRESHOLD_DECIMALS = 11
#: The outermost candidates are half this far beyond the outermost thresholds.
THRESHOLD_PADDING = 2
#: The search for a limit of a mass ends when the neighbors of this many of its most extreme cells have been visited.
BEAM_WIDTH = 3
#: The limit on candidates × data sets × hypotheses in the search for the ranges. Beyond it, they are 0 to 1.
MAX_RANGE_COST = 3 * MAX_COST


class _Cells(NamedTuple):
    """Cells, each with one θ in it, its log-likelihood, and the limits of each mass. The first axis is the cell."""

    thetas: NDArray
    log_likelihoods: NDArray
    lows: NDArray
    highs: NDArray


def fit_map_prior(likelihood: TransitionLikelihood, initial_theta: NDArray, max_deficit: float) -> PriorFit:
    """Maximize `likelihood` for MAP learners, and find the range of each mass.

    Args:
        likelihood: The likelihood of the transitions.
        initial_theta: One of the starting points of the search.
        max_deficit: The ranges include each θ whose log-likelihood is less than this far below the maximum.

    Returns:
        The best θ that was found, and the ranges, whose point estimates are NaN.
    """
    model = likelihood.model
    search = _ThresholdSearch(likelihood)
    task_theta = np.log(model.sum_by_group(np.maximum(model.task.prior, MIN_PROBABILITY)))
    starting_points = [task_theta, initial_theta, np.zeros(model.group_count)]
    starting_points.sort(key=likelihood.compute_map_log_likelihood, reverse=True)
    if search.threshold_count <= MULTISTART_THRESHOLD_COUNT:
        starting_points = starting_points[:1]
    local_optima = [search.run_coordinate_ascent(theta) for theta in starting_points]

    cells = search.find_plausible_cells(np.array(local_optima), max_deficit)
    if cells is None:
        best_theta = max(local_optima, key=likelihood.compute_map_log_likelihood)
        return PriorFit(best_theta, IntervalEstimate.create_undetermined(model.group_count))
    ranges = IntervalEstimate(np.full(model.group_count, np.nan), cells.lows.min(axis=0), cells.highs.max(axis=0))
    return PriorFit(cells.thetas[cells.log_likelihoods.argmax()], ranges)


class _ThresholdSearch:
    """Line searches along each entry of θ, over the thresholds of the most probable data sets."""

    def __init__(self, likelihood: TransitionLikelihood) -> None:
        self.likelihood = likelihood
        model = likelihood.model
        self.group_count = model.group_count
        affordable_count = MAX_COST / model.data_probabilities.size / model.group_count
        self.threshold_count = int(np.clip(affordable_count, MIN_THRESHOLD_COUNT, MAX_THRESHOLD_COUNT))
        data_sets = np.argsort(-likelihood.expected_data_set_counts, kind="stable")[: self.threshold_count]
        log_evidence = model.compute_log_posteriors(np.zeros(model.group_count))[data_sets]
        #: For each of those data sets (row) and each group, the log-posterior of its best hypothesis at θ = 0.
        self.log_evidence = pd.DataFrame(log_evidence.T).groupby(model.group_indices).max().to_numpy().T

    def run_coordinate_ascent(self, theta: NDArray) -> NDArray:
        """Improve one entry of `theta` at a time, and return the result."""
        log_likelihood = self.likelihood.compute_map_log_likelihood(theta)
        for _ in range(MAX_PASS_COUNT if self.threshold_count > MIN_THRESHOLD_COUNT else 1):
            previous_log_likelihood = log_likelihood
            for group_index in range(self.group_count):
                candidates = self._build_candidates(theta, group_index)
                scores = self.likelihood.compute_map_log_likelihoods(candidates)
                if scores.max() > log_likelihood + MIN_IMPROVEMENT:
                    theta = candidates[scores.argmax()]
                    log_likelihood = scores.max()
            if log_likelihood == previous_log_likelihood or self.group_count == 2:
                break
        return theta

    def find_plausible_cells(self, thetas: NDArray, max_deficit: float) -> _Cells | None:
        """Search outward from `thetas` for the best and the most extreme cells within `max_deficit` of the best.

        Returns:
            The cells that were found, or None if the search exceeds `MAX_RANGE_COST`.
        """
        remaining_count = MAX_RANGE_COST / self.likelihood.model.data_probabilities.size
        visited_keys: set[bytes] = set()
        cells = _Cells(thetas[:0], np.empty(0), thetas[:0], thetas[:0])
        is_expanded = np.empty(0, bool)
        while True:
            thetas = self._select_unvisited(thetas, visited_keys)
            remaining_count -= len(thetas)
            if remaining_count < 0:
                return None
            scores = self.likelihood.compute_map_log_likelihoods(thetas)
            min_score = np.append(cells.log_likelihoods, scores).max() - max_deficit
            thetas, scores = thetas[scores > min_score], scores[scores > min_score]
            is_kept = cells.log_likelihoods > min_score
            additions = _Cells(thetas, scores, *self._compute_mass_limits(thetas))
            cells = _Cells(*(np.concatenate([old[is_kept], new]) for old, new in zip(cells, additions, strict=True)))
            is_expanded = np.append(is_expanded[is_kept], np.zeros(len(thetas), bool))

            objectives = np.column_stack([-cells.log_likelihoods, cells.lows, -cells.highs])
            frontier = np.unique(np.argsort(objectives, axis=0, kind="stable")[:BEAM_WIDTH])
            frontier = frontier[~is_expanded[frontier]]
            if not len(frontier):
                return cells
            is_expanded[frontier] = True
            thetas = np.vstack([self._build_neighbors(theta) for theta in cells.thetas[frontier]])

    def _build_neighbors(self, theta: NDArray) -> NDArray:
        return np.vstack([self._build_candidates(theta, group_index) for group_index in range(self.group_count)])

    def _build_candidates(self, theta: NDArray, group_index: int) -> NDArray:
        """Return copies of `theta` with one entry below, at, between and above the thresholds."""
        is_varied = np.arange(self.group_count) == group_index
        thresholds = (self.log_evidence + theta)[:, ~is_varied].max(axis=1) - self.log_evidence[:, group_index]
        thresholds = np.unique(thresholds[np.isfinite(thresholds)].round(THRESHOLD_DECIMALS))
        if not len(thresholds):
            return theta[None]
        knots = np.concatenate([thresholds[:1] - THRESHOLD_PADDING, thresholds, thresholds[-1:] + THRESHOLD_PADDING])
        values = np.concatenate([(knots[:-1] + knots[1:]) / 2, thresholds])
        return np.where(is_varied, values[:, None], theta)

    def _find_map_groups(self, thetas: NDArray) -> NDArray:
        """Return whether each group has a MAP hypothesis, with the axes [θ, data set, group]."""
        log_posteriors = self.log_evidence + thetas[:, None]
        return log_posteriors >= log_posteriors.max(axis=2, keepdims=True) - MAP_TIE_TOLERANCE

    def _select_unvisited(self, thetas: NDArray, visited_keys: set[bytes]) -> NDArray:
        """Return one of `thetas` for each cell that is not in `visited_keys`, and add those cells to it."""
        indices = []
        for index, map_groups in enumerate(self._find_map_groups(thetas)):
            key = np.packbits(map_groups).tobytes()
            if key not in visited_keys:
                visited_keys.add(key)
                indices.append(index)
        return thetas[indices]

    def _compute_mass_limits(self, thetas: NDArray) -> tuple[NDArray, NDArray]:
        """Return the lower and the upper limit of each mass, in the cell of each of `thetas`."""
        is_map = self._find_map_groups(thetas)
        bounds = np.empty((len(thetas), self.group_count, self.group_count))
        for group_index, log_evidence in enumerate(self.log_evidence.T):
            is_possible = np.isfinite(log_evidence)
            margins = log_evidence[is_possible, None] - self.log_evidence[is_possible] + MAP_TIE_TOLERANCE
            is_constraint = is_map[:, is_possible, group_index, None]
            bounds[:, group_index] = np.where(is_constraint, margins, np.inf).min(axis=1, initial=np.inf)
            bounds[:, group_index, group_index] = 0
        for k in range(self.group_count):  # the Floyd–Warshall algorithm
            bounds = np.minimum(bounds, bounds[:, :, [k]] + bounds[:, [k], :])
        return np.exp(-np.logaddexp.reduce(bounds, axis=2)), np.exp(-np.logaddexp.reduce(-bounds, axis=1))
