import copy
import gc
import pickle
import weakref

import mesa
import numpy as np
import pandas as pd
import pytest
from mesa.discrete_space import CellAgent, OrthogonalMooreGrid

from learnscape.agents import InputError
from learnscape.worlds import SCHEDULES, NicheWorld, load_sunspots

SMALL_WORLD = {"population": 80, "depth": 3}


def get_history(world):
    return world.datacollector.get_model_vars_dataframe()


def get_agent_states(world):
    return [(str(agent.formula), agent.site) for agent in world.agents]


def test_default_grid_has_723_sites():
    assert NicheWorld(**SMALL_WORLD).grid.dimensions == (723, 1)


def test_fitness_and_coverage_follow_edmonds_figures_5_and_6():
    histories = [get_history(NicheWorld(neighbourhood=size, seed=1).run(50)) for size in (1, 3, 5, 7)]
    final_fitnesses = [history.fitness.iloc[-10:].mean() for history in histories]
    assert (np.diff(final_fitnesses) < 0).all()
    for history in histories:
        assert history.coverage.idxmax() < 20
        assert history.coverage.iloc[-10:].mean() < history.coverage.max() / 2


def test_measures_match_values_computed_from_agents():
    world = NicheWorld(seed=2, **SMALL_WORLD).run(6)
    series = load_sunspots(739).sunspots
    inputs = pd.DataFrame({"x": series.index, **{f"x{lag}": series.shift(lag) for lag in (1, 2, 4, 8, 16)}})
    errors = []
    cells_by_formula = {}
    for agent in world.agents:
        start = 16 + np.clip(agent.cell.coordinate[0] - 3, 0, 723 - 7)
        residuals = agent.formula(inputs) - series.to_numpy()
        errors.append(np.sqrt(np.mean(residuals[start : start + 7] ** 2)))
        cells_by_formula.setdefault(agent.formula, set()).add(agent.cell)

    np.testing.assert_allclose(world.agents.get("error"), errors)
    summary = world.summary()
    assert summary["fitness"] == pytest.approx(np.mean(1 / (1 + np.array(errors))))
    assert summary["coverage"] == max(map(len, cells_by_formula.values())) == len(cells_by_formula[world.dominant()])
    assert summary["diversity"] == len(cells_by_formula)
    assert dict(world.species()[["species", "size"]].to_numpy()) == world.agents.groupby("species").count()


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_seeded_result_is_unaffected_by_splitting_inspecting_or_copying(schedule):
    options = {"schedule": schedule, "mutation": 0.2, "annealing": 1.2, **SMALL_WORLD}
    expected = get_agent_states(NicheWorld(seed=3, collect_every=0, **options).run(8))
    inspected_world = NicheWorld(seed=3, **options)
    for _ in range(3):
        inspected_world.step()
        inspected_world.summary()
        inspected_world.species()
        assert inspected_world.grid is not None
    for world in (pickle.loads(pickle.dumps(inspected_world)), copy.deepcopy(inspected_world), inspected_world):
        assert get_agent_states(world.run(5)) == expected
        assert len(get_history(world)) == 9
        assert sum(len(cell.agents) for cell in world.grid.all_cells) == 80
        assert all(agent in agent.cell.agents for agent in world.agents)
    assert get_agent_states(NicheWorld(seed=4, **options).run(8)) != expected


def test_consolidation_merges_segments_and_creates_no_formulas():
    world = NicheWorld(seed=1).run(50)
    segment_count = world.species().stretches.sum()
    formulas = set(world.agents.get("formula"))
    world.consolidate(10)
    assert world.species().stretches.sum() < segment_count / 2
    assert set(world.agents.get("formula")) <= formulas
    assert (world.steps, world.crossover, world.locality) == (60, 0.1, 10)


def test_annealing_raises_locality_to_its_limit():
    world = NicheWorld(annealing=2, **SMALL_WORLD)
    assert world.run(2).locality == 40
    assert world.run(9).locality == 100


@pytest.mark.parametrize("over", ["a", "a, b"])
def test_compound_model_recovers_piecewise_function(build_piecewise_table, over):
    table = build_piecewise_table()
    world = NicheWorld(table, "y", over, neighbourhood=12, depth=2, mutation=0.3, parsimony=0.05, seed=1).run(25)
    predicted = world.consolidate(5).compound().predicted
    assert np.isclose(predicted, table.y).mean() > 0.8
    holdout = build_piecewise_table(900).tail(300)
    assert np.isclose(world.predict(table=holdout.drop(columns="y")), holdout.y).mean() > 0.8
    assert world.summary()["compound_error"] == pytest.approx(np.sqrt(np.mean((predicted - table.y) ** 2)))


def test_scaling_and_tuning_recover_constants(build_piecewise_table):
    table = build_piecewise_table()
    table["y"] = 5 * np.sin(2.2 * table.a) - 3
    world = NicheWorld(table, "y", "a", neighbourhood="all", scaling="True", tuning=3, mutation=0.5, depth=2, seed=1)
    best_agent = min(world.run(8).agents, key=lambda agent: agent.error)
    np.testing.assert_allclose(best_agent.formula(table), table.y, atol=1e-4)


def test_undefined_formula_never_wins_a_tournament():
    world = NicheWorld(population=40, start=["log(-1 - x1)", "x1"] * 20, crossover=0, tournament=30, locality=1, seed=1)
    world.step()
    assert set(map(str, world.agents.get("formula"))) == {"x1"}


def test_agent_formula_and_cell_can_be_set():
    world = NicheWorld(seed=1, **SMALL_WORLD)
    agent = next(iter(world.agents))
    assert isinstance(agent, CellAgent)
    assert isinstance(world.grid, OrthogonalMooreGrid)
    agent.formula = "x1"
    agent.move_to(world.grid[3, 0])
    assert agent in world.grid[3, 0].agents
    assert agent.error == pytest.approx(np.sqrt(np.mean(np.diff(load_sunspots().sunspots[15:23]) ** 2)))


def test_compound_model_is_rebuilt_when_population_or_tournament_changes():
    world = NicheWorld(population=2, start=["x1", "0"], seed=1)
    assert set(world.compound().species) == {"[ x1]", "[ 0]"}
    world.set_agent(0, formula="0")
    assert not world.compound().predicted.any()
    world.set_agent(0, formula="x1")
    error_with_selection = world.summary()["compound_error"]
    world.tournament = 1
    assert world.summary()["compound_error"] > error_with_selection


def test_batch_run_matches_direct_run():
    options = {"functions": "edmonds, exp", "lags": "1,2", **SMALL_WORLD}
    parameters = {"neighbourhood": [1, "7"], "rng": [5], **options}
    rows = pd.DataFrame(mesa.batch_run(NicheWorld, parameters, max_steps=4, display_progress=False))
    expected = NicheWorld(neighbourhood=7, rng=5, **options).run(rows.Step.iloc[-1]).summary()["fitness"]
    assert rows.fitness.iloc[-1] == expected
    assert rows.fitness.iloc[0] != expected


def test_world_with_agents_and_grid_is_garbage_collected():
    world = NicheWorld(agent_reporters={"error": "error"}, **SMALL_WORLD).run(2)
    assert len(world.datacollector.get_agent_vars_dataframe()) == 3 * 80
    assert world.grid is not None
    world_reference = weakref.ref(world)
    del world
    gc.collect()
    assert world_reference() is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": 3}, "Cannot convert data"),
        ({"functions": "sine"}, 'Did you mean "sin"'),
        ({"crossover": 2}, "crossover must be at most 1"),
        ({"max_size": 10}, "max_size at depth 5 must be at least 63"),
        ({"start": "z"}, "only these variables: x, x1"),
    ],
)
def test_invalid_argument_raises_descriptive_error(arguments, message):
    with pytest.raises(InputError, match=message):
        NicheWorld(**arguments)
