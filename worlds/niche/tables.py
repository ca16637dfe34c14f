"""The result tables of a niche world, whose columns the methods of `NicheWorld` document."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.worlds.niche.compound import CompoundModel
from learnscape.worlds.niche.formula_pool import FormulaPool
from learnscape.worlds.niche.problem import RegressionProblem
from learnscape.worlds.niche.site_grid import SiteGrid

__all__ = ["build_compound_table", "build_domain_table"]

#: A position column that has one of these names gets a trailing underscore.
_RESERVED_COLUMN_NAMES = ("agent", "species", "site", "error", "observed", "predicted")


def build_domain_table(
    problem: RegressionProblem, site_grid: SiteGrid, pool: FormulaPool, errors: NDArray[np.float64]
) -> pd.DataFrame:
    """Build the table of `NicheWorld.domains`, given each agent's error in `errors`."""
    site_rows = np.empty(len(site_grid), np.intp)  # one representative row for each site
    site_rows[site_grid.row_sites] = np.arange(len(site_grid.row_sites))
    columns = {
        "species": pool.get_species()[pool.program_indices],
        "site": pool.sites,
        "error": errors,
        **_get_position_columns(problem, site_rows[pool.sites]),
    }
    return pd.DataFrame(columns).rename_axis("agent")


def build_compound_table(
    problem: RegressionProblem, site_grid: SiteGrid, pool: FormulaPool, model: CompoundModel
) -> pd.DataFrame:
    """Build the table of `NicheWorld.compound` from the predictions of `model`."""
    row_count = len(problem.observed)
    columns = {
        **_get_position_columns(problem, np.arange(row_count)),
        "observed": problem.observed,
        "predicted": model.predict(problem.columns, site_grid.row_sites),
        "species": pool.get_species()[model.site_programs[site_grid.row_sites]],
    }
    return pd.DataFrame(columns, index=problem.table.index[-row_count:])


def _get_position_columns(problem: RegressionProblem, rows: NDArray[np.intp]) -> dict[str, NDArray[np.float64]]:
    names = [f"{name}_" if name in _RESERVED_COLUMN_NAMES else name for name in problem.over] or ["row"]
    return dict(zip(names, problem.positions[:, rows], strict=True))
