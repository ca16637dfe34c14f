"""The selection of every tournament's entrants in one generation.

Entrants depend only on the agents' sites, and not on their fitness, so a generation is planned before it is scored.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from learnscape.agents._base.jit import jit_kernel

__all__ = ["TournamentPlan", "plan_tournaments"]

Indices = NDArray[np.intp]

_INFINITE_DISTANCE = 1 << 62


class TournamentPlan(NamedTuple):
    """The tournaments of one generation.

    With n agents, individuals 0 to n − 1 are the previous generation, and update u creates individual n + u.

    Attributes:
        sites: The site of each individual.
        entrants: For each update, the individuals that compete in its tournament.
        dependency_levels: Groups of updates whose entrants were all created in earlier groups, so that each group
            can be scored in one batch. A synchronous generation is one group.
        survivors: For each agent, the individual that it holds at the end of the generation.
    """

    sites: Indices
    entrants: Indices
    dependency_levels: list[Indices]
    survivors: Indices


def plan_tournaments(
    agent_sites: Indices,
    site_cells: Indices,
    order: NDArray[np.int32],
    *,
    is_synchronous: bool,
    tournament_size: int,
    locality: float,
    rng: np.random.Generator,
) -> TournamentPlan:
    """Draw a random site and the entrants for each update.

    Args:
        agent_sites: The current site of each agent.
        site_cells: The cell coordinates of each site.
        order: The agent that each update replaces.
        is_synchronous: Whether entrants come from the previous generation, instead of the current population.
        tournament_size: The number of entrants in each update.
        locality: Each entrant is the nearest to the update's site of this many random agents.
        rng: The source of all random draws.
    """
    agent_count = len(agent_sites)
    sites = np.concatenate([agent_sites, rng.integers(len(site_cells), size=len(order))])
    cells = site_cells[sites]
    agent_cells = cells[:agent_count].copy()
    entrants = np.empty((len(order), tournament_size), np.intp)
    levels = np.zeros(len(sites), np.intp)
    survivors = np.arange(agent_count)
    _sample_entrants(cells, order, is_synchronous, round(locality), rng, agent_cells, entrants, levels, survivors)
    update_levels = levels[agent_count:]  # these start at 1, because level 0 is the previous generation
    level_boundaries = np.cumsum(np.bincount(update_levels))[1:-1]
    dependency_levels = np.split(np.argsort(update_levels, kind="stable"), level_boundaries)
    return TournamentPlan(sites, entrants, dependency_levels, survivors)


@jit_kernel
def _sample_entrants(
    individual_cells: Indices,
    order: NDArray[np.int32],
    is_synchronous: bool,
    locality: int,
    rng: np.random.Generator,
    agent_cells: Indices,
    entrants: Indices,
    levels: Indices,
    survivors: Indices,
) -> None:
    """Fill `entrants`, `levels` and `survivors`. `agent_cells` tracks each agent's cell as the next update reads it."""
    agent_count = len(agent_cells)
    for update in range(len(order)):
        offspring = agent_count + update
        site_x = individual_cells[offspring, 0]
        site_y = individual_cells[offspring, 1]
        for slot in range(entrants.shape[1]):
            nearest_agent = 0
            min_distance = _INFINITE_DISTANCE
            for _ in range(locality):
                agent = int(rng.random() * agent_count)
                offset_x = agent_cells[agent, 0] - site_x
                offset_y = agent_cells[agent, 1] - site_y
                distance = offset_x * offset_x + offset_y * offset_y
                if distance < min_distance:
                    nearest_agent = agent
                    min_distance = distance
            entrant = nearest_agent if is_synchronous else survivors[nearest_agent]
            entrants[update, slot] = entrant
            levels[offspring] = max(levels[offspring], levels[entrant] + 1)
        replaced_agent = order[update]
        survivors[replaced_agent] = offspring
        if not is_synchronous:
            agent_cells[replaced_agent, 0] = site_x
            agent_cells[replaced_agent, 1] = site_y
