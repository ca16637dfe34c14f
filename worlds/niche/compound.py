"""The compound model of a niche world, which predicts each site with one formula."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents.formulas.evaluation import evaluate_programs
from learnscape.worlds.niche.fitness import FitnessEvaluator
from learnscape.worlds.niche.formula_pool import FormulaPool
from learnscape.worlds.niche.site_grid import SiteGrid

__all__ = ["CompoundModel"]


class CompoundModel:
    """A piecewise model. The formula of each site is the winner of a tournament of the nearest agents.

    Args:
        pool: The population.
        site_grid: The sites.
        evaluator: Scores the entrants.
        tournament_size: The number of agents that compete for each site.
        parsimony: The penalty for each node, which is added to log(error).

    Attributes:
        site_programs: For each site, the index of its program in `pool`.
    """

    def __init__(
        self,
        pool: FormulaPool,
        site_grid: SiteGrid,
        evaluator: FitnessEvaluator,
        *,
        tournament_size: int,
        parsimony: float,
    ) -> None:
        self._programs = pool.programs
        sites = np.arange(len(site_grid))
        entrants = pool.program_indices[site_grid.find_nearest_agents(pool.sites, tournament_size)]
        self.site_programs = evaluator.rank_entrants(self._programs, entrants, sites, parsimony)[:, 0]
        self._site_fits = evaluator.fit_programs(self._programs, self.site_programs, sites)

    def predict(self, columns: NDArray[np.float64], row_sites: NDArray[np.intp]) -> NDArray[np.float64]:
        """Predict each row of data, given the variables' values in `columns` and the rows' sites in `row_sites`."""
        row_programs = self.site_programs[row_sites]
        values = np.empty(len(row_sites))
        for program_index, rows in pd.Series(row_programs).groupby(row_programs).indices.items():
            values[rows] = evaluate_programs(self._programs[[program_index]], columns[:, rows])[0]
        with np.errstate(invalid="ignore", over="ignore"):
            return self._site_fits.intercept[row_sites] + self._site_fits.slope[row_sites] * values
