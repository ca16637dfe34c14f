import numpy as np
import pytest

from learnscape.worlds.niche.tournaments import plan_tournaments

AGENT_COUNT = 50
SITE_COUNT = 99


@pytest.mark.parametrize("is_synchronous", [True, False])
def test_entrants_come_from_previous_generation_or_current_population(is_synchronous):
    rng = np.random.default_rng(0)
    order = rng.integers(AGENT_COUNT, size=AGENT_COUNT, dtype=np.int32)
    site_cells = np.column_stack([np.arange(SITE_COUNT), np.zeros(SITE_COUNT, int)])
    agent_sites = np.arange(AGENT_COUNT)
    plan = plan_tournaments(
        agent_sites, site_cells, order, is_synchronous=is_synchronous, tournament_size=3, locality=2000, rng=rng
    )

    previous_generation = np.arange(AGENT_COUNT)
    current_population = previous_generation.copy()
    for update, entrants in enumerate(plan.entrants):
        candidates = previous_generation if is_synchronous else current_population
        distances = abs(plan.sites[candidates] - plan.sites[AGENT_COUNT + update])
        assert set(entrants) <= set(candidates[distances == distances.min()])
        current_population[order[update]] = AGENT_COUNT + update
    assert (plan.survivors == current_population).all()

    created_individuals = set(previous_generation)
    for updates in plan.dependency_levels:
        assert set(plan.entrants[updates].ravel()) <= created_individuals
        created_individuals |= set(AGENT_COUNT + updates)
    assert len(created_individuals) == 2 * AGENT_COUNT
