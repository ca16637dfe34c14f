import numpy as np
import pandas as pd
import pytest

from learnscape.worlds import NicheWorld


@pytest.mark.parametrize("scaling", [False, True])
@pytest.mark.parametrize("over", [["x"], ["x", "z"]])
def test_error_of_a_species_is_that_of_its_formula_on_its_rows(scaling, over):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.uniform(0, 30, 300), "z": rng.uniform(0, 1, 300)})
    table["y"] = 5 * abs(table["x"] - 15) + rng.normal(0, 0.5, 300)
    world = NicheWorld(table, "y", over, population=200, depth=2, neighbourhood=30, scaling=scaling, seed=1).run(10)
    pd.testing.assert_frame_equal(world.species(2), world.species()[:2])
    domains = world.domains()
    for species in world.species().itertuples():
        agents = domains[domains["species"] == species.species]
        rows = table[np.isin(world.site_grid.row_sites, agents["site"])]
        assert species.error == pytest.approx(np.sqrt(np.mean((species.formula(rows) - rows["y"]) ** 2)), rel=1e-6)
        assert species.agent_error == pytest.approx(agents["error"].median())


def test_formula_of_a_species_is_the_law_that_most_of_its_agents_fit():
    x = np.linspace(0, 10, 200)
    table = pd.DataFrame({"x": x, "y": np.where(x < 8, 2 * x + 1, 500 - 30 * x)})
    world = NicheWorld(table, "y", "x", population=100, start=["x"] * 100, scaling=True, seed=1)
    (species,) = world.species().itertuples()
    np.testing.assert_allclose(species.formula(table), 2 * x + 1)
    assert species.error > 50 and species.agent_error < 1e-6
