"""The table of a niche world's species, each with one formula and the error of that formula."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents.formulas.evaluation import FitResults, compute_rmse, evaluate_programs
from learnscape.agents.formulas.formula import Formula
from learnscape.worlds.niche.formula_pool import FormulaPool
from learnscape.worlds.niche.problem import RegressionProblem
from learnscape.worlds.niche.site_grid import SiteGrid

__all__ = ["summarize_species"]


def summarize_species(
    problem: RegressionProblem,
    site_grid: SiteGrid,
    pool: FormulaPool,
    fits: FitResults,
    get_formula: Callable[[int], Formula],
    max_count: int | None,
) -> pd.DataFrame:
    """Build the table of `NicheWorld.species`.

    Args:
        problem: The data.
        site_grid: The sites.
        pool: The population.
        fits: The fit of each agent to its own neighborhood.
        get_formula: Returns the formula of an agent with that fit, given the agent's index.
        max_count: The number of largest species to list, or None for all.
    """
    agents = pd.DataFrame({"species": pool.get_species()[pool.program_indices], "site": pool.sites})
    species_by_site = agents.sort_values(["site", "species"])["species"]
    measures = agents.assign(
        error=fits.error,
        copy_count=np.bincount(pool.program_indices)[pool.program_indices],
        starts_segment=species_by_site != species_by_site.shift(),
    )
    table = measures.groupby("species").agg(
        size=("site", "size"),
        sites=("site", "nunique"),
        stretches=("starts_segment", "sum"),
        agent_error=("error", "median"),
        first_copy=("copy_count", "idxmax"),
    )
    table = table.sort_values("size", ascending=False, kind="stable").iloc[:max_count].reset_index()

    is_defined = np.isfinite(fits.error)  # otherwise an agent's formula is not scaled
    intercepts = np.where(is_defined, fits.intercept, 0)
    slopes = np.where(is_defined, fits.slope, 1)
    rows_by_species = _find_occupied_rows(agents, site_grid)
    errors = []
    formulas = []
    for species, first_copy in zip(table["species"], table.pop("first_copy"), strict=True):
        program_index = pool.program_indices[first_copy]
        copies = np.flatnonzero(pool.program_indices == program_index)
        typical_copy = copies[slopes[copies].argsort(kind="stable")[len(copies) // 2]]
        rows = rows_by_species[species]
        values = evaluate_programs(pool.programs[[program_index]], problem.columns[:, rows])[0]
        with np.errstate(invalid="ignore", over="ignore"):
            error = compute_rmse(intercepts[typical_copy] + slopes[typical_copy] * values - problem.observed[rows])
        errors.append(np.inf if np.isnan(error) else error)
        formulas.append(get_formula(typical_copy))
    return table.assign(error=errors, formula=formulas)


def _find_occupied_rows(agents: pd.DataFrame, site_grid: SiteGrid) -> dict[str, NDArray[np.intp]]:
    """Return, for each species, the rows of data at the sites where it has an agent."""
    rows = pd.DataFrame({"site": site_grid.row_sites, "row": np.arange(len(site_grid.row_sites))})
    pairs = agents.drop_duplicates().merge(rows, on="site")
    row_indices = pairs["row"].to_numpy()
    return {species: row_indices[indices] for species, indices in pairs.groupby("species").indices.items()}
