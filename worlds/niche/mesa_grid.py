"""The Mesa grid of a niche world. It is a view of the sites, and the simulation does not read it."""

from collections.abc import Iterable
from random import Random

import mesa
import numpy as np
from mesa.discrete_space import Cell, OrthogonalMooreGrid

from learnscape.agents._base.errors import InputError
from learnscape.agents.formulas.agent import FormulaAgent
from learnscape.worlds.niche.site_grid import SiteGrid

__all__ = ["GridView", "find_site"]


class GridView:
    """A Mesa grid, with a record of the cell that lists each agent.

    Args:
        shape: The grid's width and height.
        random: The world's random number generator, which Mesa's grid requires.
    """

    def __init__(self, shape: tuple[int, int], random: Random) -> None:
        self.grid = OrthogonalMooreGrid(shape, random=random)
        self._cells_by_agent: dict[FormulaAgent, Cell] = {}

    def update_cells(self, agents: Iterable[mesa.Agent]) -> None:
        """Move each `FormulaAgent` among `agents` to the cell of its current site."""
        for agent, cell in self._cells_by_agent.items():
            cell.remove_agent(agent)
        self._cells_by_agent = {agent: agent.cell for agent in agents if isinstance(agent, FormulaAgent)}
        for agent, cell in self._cells_by_agent.items():
            cell.add_agent(agent)


def find_site(cell: Cell, site_grid: SiteGrid) -> int:
    """Return the index of the site in `cell`."""
    sites = np.flatnonzero((site_grid.cells == cell.coordinate).all(axis=1))
    if len(sites) == 0:
        raise InputError(
            f"Cannot move an agent to the cell {cell.coordinate}, because it contains no row of data.", parameter="cell"
        )
    return int(sites[0])
