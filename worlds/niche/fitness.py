"""Scoring of programs on the neighborhoods of sites."""

import numpy as np
from numpy.typing import NDArray

from learnscape.agents.formulas.evaluation import DataWindows, FitResults, fit_programs, tune_constants
from learnscape.agents.formulas.programs import Programs, count_nodes
from learnscape.worlds.niche.problem import RegressionProblem
from learnscape.worlds.niche.site_grid import SiteGrid

__all__ = ["FitnessEvaluator"]

Indices = NDArray[np.intp]

#: With parsimony, errors below this fraction of the target's magnitude count as equal, so the smaller formula wins.
_RELATIVE_ERROR_FLOOR = 1e-12
#: Keeps log(error) finite where the target is zero.
_ABSOLUTE_ERROR_FLOOR = 1e-300
#: The target's magnitude is estimated from this many leading rows.
_MAGNITUDE_SAMPLE_SIZE = 100


class FitnessEvaluator:
    """Fits, ranks and tunes programs, on a copy of the data in which each neighborhood is contiguous.

    Args:
        problem: The data.
        site_grid: The rows in each neighborhood.
        scaling: Whether a program f is scored as the least-squares a + b·f in each neighborhood.
    """

    def __init__(self, problem: RegressionProblem, site_grid: SiteGrid, *, scaling: bool) -> None:
        rows = site_grid.neighborhood_rows
        self._windows = DataWindows(
            problem.columns.take(rows, axis=1), problem.observed[rows], site_grid.neighborhood_size, scaling
        )
        self._window_starts = site_grid.neighborhood_starts
        target_magnitude = np.abs(problem.observed[:_MAGNITUDE_SAMPLE_SIZE]).max()
        self._error_floor = _RELATIVE_ERROR_FLOOR * target_magnitude + _ABSOLUTE_ERROR_FLOOR

    def fit_programs(self, programs: Programs, program_indices: Indices, sites: Indices) -> FitResults:
        """For each i, fit `programs[program_indices[i]]` to the neighborhood of `sites[i]`."""
        return fit_programs(programs, program_indices, self._window_starts[sites], self._windows)

    def rank_entrants(self, programs: Programs, entrants: Indices, sites: Indices, parsimony: float) -> Indices:
        """Sort the program indices in each row of `entrants` by their score at the row's site, best first."""
        entrant_sites = sites.repeat(entrants.shape[1])
        scores = self.fit_programs(programs, entrants.ravel(), entrant_sites).error.reshape(entrants.shape)
        if parsimony:
            scores = np.log(scores + self._error_floor) + parsimony * count_nodes(programs)[entrants]
        return np.take_along_axis(entrants, scores.argsort(axis=1, kind="stable"), axis=1)

    def tune_constants(self, programs: Programs, sites: Indices, step_count: int) -> None:
        """Tune the constants of `programs[i]` to the neighborhood of `sites[i]`, in place."""
        if step_count:
            tune_constants(programs, self._window_starts[sites], self._windows, step_count)
