"""The Mesa agent of a niche world."""

from typing import Protocol

import numpy as np
from mesa.discrete_space import Cell, CellAgent
from numpy.typing import NDArray

from learnscape.agents.formulas.formula import Formula

__all__ = ["FormulaAgent"]


class FormulaWorld(Protocol):
    """The part of `NicheWorld` that its agents use. This package cannot import `learnscape.worlds`."""

    @property
    def sites(self) -> NDArray[np.intp]:
        """The site of each agent."""

    @property
    def errors(self) -> NDArray[np.float64]:
        """The error of each agent."""

    def get_formula(self, agent_index: int, *, scaled: bool = True) -> Formula:
        """Return the formula of an agent."""

    def get_cell(self, site: int) -> Cell:
        """Return the grid cell of a site."""

    def set_agent(self, agent_index: int, *, formula: Formula | str | None = None, cell: Cell | None = None) -> None:
        """Replace the formula of an agent, or move the agent."""

    def update_agent(self, agent_index: int) -> None:
        """Replace an agent with the offspring of a tournament."""

    def deregister_agent(self, agent: "FormulaAgent") -> None:
        """Remove an agent from Mesa's agent sets."""


class FormulaAgent(CellAgent):
    """A Mesa cell agent that is a view of one member of a niche world's population.

    The world creates its agents, and stores their state in arrays. Each generation replaces the formula and the site
    at an agent's index, and the agent object persists.

    Args:
        model: The niche world.
        index: The agent's index in the world's arrays.

    Examples:
        >>> from learnscape.worlds import NicheWorld
        >>> agent = next(iter(NicheWorld(population=10, seed=1).agents))
        >>> agent.formula = "x1 + x2"
        >>> agent.species
        '[ PLUS [ x1] [ x2]]'
    """

    model: FormulaWorld

    def __init__(self, model: FormulaWorld, index: int) -> None:
        super().__init__(model)
        self.index = index

    @property
    def formula(self) -> Formula:
        """The formula with which the agent predicts the target. It can be set to a `Formula` or to text."""
        return self.model.get_formula(self.index)

    @formula.setter
    def formula(self, formula: Formula | str) -> None:
        self.model.set_agent(self.index, formula=formula)

    @property
    def site(self) -> int:
        """The index of the agent's site."""
        return int(self.model.sites[self.index])

    @property
    def cell(self) -> Cell:
        """The cell of the agent's site in the world's grid. Setting it moves the agent."""
        return self.model.get_cell(self.site)

    @cell.setter
    def cell(self, cell: Cell) -> None:
        self.model.set_agent(self.index, cell=cell)

    @property
    def error(self) -> float:
        """The root mean square error in the site's neighborhood, or infinity if the formula is undefined there."""
        return float(self.model.errors[self.index])

    @property
    def fitness(self) -> float:
        """1 / (1 + error)."""
        return 1 / (1 + self.error)

    @property
    def species(self) -> str:
        """The prefix of the unscaled formula in Edmonds' bracket notation."""
        return self.model.get_formula(self.index, scaled=False).species

    def step(self) -> None:
        """Replace this agent with the offspring of one tournament among the current population."""
        self.model.update_agent(self.index)

    def remove(self) -> None:
        """Raise InputError, because the population has a fixed size."""
        self.model.deregister_agent(self)
