"""The local genetic programming algorithm of Edmonds (2001), "Learning appropriate contexts", section 2.2."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from learnscape.agents.formulas.programs import Programs, concatenate_programs
from learnscape.agents.formulas.variation import VariationOperators
from learnscape.worlds.niche.fitness import FitnessEvaluator
from learnscape.worlds.niche.formula_pool import FormulaPool
from learnscape.worlds.niche.site_grid import SiteGrid
from learnscape.worlds.niche.tournaments import plan_tournaments

__all__ = ["GenerationParameters", "LocalGeneticAlgorithm"]

Indices = NDArray[np.intp]


class GenerationParameters(NamedTuple):
    """The parameters of `NicheWorld` that may change between generations."""

    tournament: int
    locality: float
    crossover: float
    mutation: float
    parsimony: float
    tuning: int


class LocalGeneticAlgorithm:
    """Creates the initial population, and replaces a population by its offspring.

    Args:
        site_grid: The sites.
        evaluator: Ranks entrants, and tunes new programs.
        variation: Creates new programs.
        rng: The source of the draws of sites, entrants and operators.
    """

    def __init__(
        self, site_grid: SiteGrid, evaluator: FitnessEvaluator, variation: VariationOperators, rng: np.random.Generator
    ) -> None:
        self._site_grid = site_grid
        self._evaluator = evaluator
        self._variation = variation
        self._rng = rng

    def create_population(
        self, size: int, *, depth: int, start_programs: Programs, tuning: int
    ) -> tuple[Programs, Indices]:
        """Return `size` programs and their random sites: `start_programs`, and then tuned random trees of `depth`."""
        programs = self._variation.grow_programs(size, depth)
        sites = self._rng.integers(len(self._site_grid), size=size)
        start_count = len(start_programs)
        programs[:start_count] = start_programs
        self._evaluator.tune_constants(programs[start_count:], sites[start_count:], tuning)
        return programs, sites

    def run_generation(
        self, pool: FormulaPool, order: NDArray[np.int32], parameters: GenerationParameters, *, is_synchronous: bool
    ) -> None:
        """Replace each agent in `order` by the offspring of a tournament at a random site, in `pool`."""
        plan = plan_tournaments(
            pool.sites,
            self._site_grid.cells,
            order,
            is_synchronous=is_synchronous,
            tournament_size=parameters.tournament,
            locality=parameters.locality,
            rng=self._rng,
        )
        agent_count = len(pool.sites)
        # The program of each individual in the plan. The loop overwrites those after the agents with the offspring.
        program_indices = np.resize(pool.program_indices, agent_count + len(order))
        for updates in plan.dependency_levels:
            offspring = agent_count + updates
            sites = plan.sites[offspring]
            entrants = program_indices[plan.entrants[updates]]
            rankings = self._evaluator.rank_entrants(pool.programs, entrants, sites, parameters.parsimony)
            program_indices[offspring] = self._create_offspring(pool, rankings, sites, parameters)
        pool.replace_population(program_indices[plan.survivors], plan.sites[plan.survivors])

    def _create_offspring(
        self, pool: FormulaPool, rankings: Indices, sites: Indices, parameters: GenerationParameters
    ) -> Indices:
        """Copy, cross or mutate the winner in each row of `rankings`, and return the offspring's indices in `pool`."""
        winners = rankings[:, 0]
        runners_up = rankings[:, 1] if parameters.tournament > 1 else winners
        crossover_draws, mutation_draws = self._rng.random((2, len(sites)))
        is_crossed = crossover_draws < parameters.crossover
        crossed = np.flatnonzero(is_crossed)
        mutated = np.flatnonzero(~is_crossed & (mutation_draws < parameters.mutation))

        recipients = pool.programs.take(winners[crossed], axis=0)
        donors = pool.programs.take(runners_up[crossed], axis=0)
        children = self._variation.cross_programs(recipients, donors)
        if len(mutated):
            mutants = self._variation.mutate_programs(pool.programs.take(winners[mutated], axis=0))
            children = concatenate_programs(children, mutants)
        changed = np.concatenate([crossed, mutated])
        self._evaluator.tune_constants(children, sites[changed], parameters.tuning)

        program_indices = winners.copy()
        program_indices[changed] = pool.add_programs(children)
        return program_indices
