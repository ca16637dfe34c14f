"""The catalogue's games, against theory and the values of independent simulations."""

import dataclasses
import inspect

import networkx as nx
import numpy as np
import pytest

from learnscape.agents import GAMES, CompressionGame, GameError, InputError, RewiringVoterGame
from learnscape.agents.games.catalogue import compression
from learnscape.runs.reproductions.interaction import simulate_compression
from learnscape.worlds import InteractionWorld


def assert_proportion(outcomes, expected):
    """Assert that the mean of the booleans `outcomes` is within 3.5 standard errors of `expected`."""
    assert np.mean(outcomes) == pytest.approx(expected, abs=3.5 * np.sqrt(expected * (1 - expected) / len(outcomes)))


@pytest.mark.parametrize("name", [*GAMES, "voter(rewire=0.4)"])
def test_game_gives_the_same_run_in_plain_python(name):
    compiled, plain = (InteractionWorld(name, "ring", size=6, compiled=flag, seed=1).run(11) for flag in (True, False))
    for field in compiled.field_names:
        assert np.allclose(compiled.agent_array[field], plain.agent_array[field], rtol=1e-12, atol=0)
    assert compiled.summary() == pytest.approx(plain.summary(), nan_ok=True)


@pytest.mark.parametrize("name", GAMES)
@pytest.mark.parametrize("value", ["text", [1], None, -3, 1e30, float("nan")])
def test_invalid_parameter_is_named(name, value):
    for parameter in inspect.signature(GAMES[name]).parameters:
        with pytest.raises(InputError, match=parameter):
            InteractionWorld(GAMES[name](**{parameter: value}), compiled=False)


@pytest.mark.parametrize(("initiator", "expected"), [("hearer", 1 / 2), ("speaker", 1 / 82)])
def test_hub_of_a_star_wins_the_voter_model_with_its_exact_probability(initiator, expected):
    star_count = 4000
    stars = nx.disjoint_union_all([nx.star_graph(9)] * star_count)
    start = {"opinion": np.arange(10 * star_count) % 10 == 0}
    world = InteractionWorld("voter", stars, initiator=initiator, start=start, check_every=50, seed=1)
    assert world.run(2000, until_converged=True).converged
    assert_proportion(world.agent_array.opinion[::10], expected)


@pytest.mark.parametrize(("graph", "fitness"), [("ring", 1.5), ("complete", 0.8)])
def test_moran_mutant_fixes_with_its_exact_probability(graph, fitness):
    world = InteractionWorld(f"moran(fitness={fitness})", graph, size=6, collect_every=0, seed=1)
    outcomes = []
    for _ in range(3000):
        world.agent_array.mutant = np.arange(6) == 0
        outcomes.append(world.run(150).agent_array.mutant.all())
    assert_proportion(outcomes, (1 - 1 / fitness) / (1 - fitness**-6))


@pytest.mark.parametrize("strength", [-0.5, 0, 0.6])
def test_conformist_takes_a_majority_of_two_with_the_stated_probability(strength):
    learners = range(3, 20_003)
    graph = nx.DiGraph([(model, learner) for model in range(3) for learner in learners])
    start = [{"variant": "A"}, {"variant": {0: "B", 1: "B"}}]
    world = InteractionWorld(f"conformity(strength={strength})", graph, schedule="fixed", start=start, seed=1).run(1)
    majority = 2 / 3 + strength / 3
    expected = 8 / 27 + 12 / 27 * majority + 6 / 27 * (1 - majority)  # three, two or one of the samples have B
    assert_proportion(world.get_agent_states()["variant"][learners], expected)


@pytest.mark.parametrize(
    ("rewire", "homophily", "expected"), [(0.1, True, 1.0), (0.8, True, 0.54), (0.5, True, 0.56), (0.5, False, 0.95)]
)
def test_rewiring_ends_in_consensus_or_fragmentation(rewire, homophily, expected):
    shares = []
    for seed in range(30):
        graph = nx.gnm_random_graph(300, 600, seed=seed)
        game = RewiringVoterGame(rewire=rewire, homophily=homophily)
        world = InteractionWorld(game, graph, initiator="hearer", check_every=100, seed=seed)
        assert world.run(100_000, until_converged=True).converged
        assert world.graph.number_of_edges() == 600
        shares.append(0.5 + abs(world.summary()["mean opinion"] - 0.5))
    assert np.mean(shares) == pytest.approx(expected, abs=0.005 + 4 * np.std(shares) / np.sqrt(len(shares)))


def test_axelrod_runs_freeze_mostly_without_consensus():
    worlds = [InteractionWorld("axelrod", "lattice", check_every=200, collect_every=0, seed=seed) for seed in range(60)]
    assert all(world.run(100_000, until_converged=True).converged for world in worlds)
    culture_counts = np.array([world.summary()["distinct cultures"] for world in worlds])
    assert culture_counts[0] == len(set(map(tuple, worlds[0].agent_array.culture)))
    # The reference is 17 of 20 runs, so the standard error of the difference is 0.09.
    assert np.mean(culture_counts > 1) == pytest.approx(17 / 20, abs=2 * 0.09)


def test_open_vocabulary_peaks_at_half_the_population_and_ends_with_one_word():
    world = InteractionWorld("open-naming", size=400, seed=1).run(1000, until_converged=True)
    word_counts = world.collector.measures["distinct words"]
    assert (word_counts[0], word_counts[-1], world.converged) == (0, 1, True)
    assert max(word_counts) == pytest.approx(200, abs=25)


@pytest.mark.parametrize("compiled", [True, False])
def test_full_inventory_is_an_error(compiled):
    with pytest.raises(GameError, match=r"inventory is full.*capacity"):
        InteractionWorld("open-naming(capacity=2)", compiled=compiled, seed=1).run(10)


def test_pairs_learn_a_signalling_system():
    pairs = nx.DiGraph([(2 * index, 2 * index + 1) for index in range(200)])
    world = InteractionWorld("signalling", pairs, seed=1).run(20_000, until_converged=True)
    assert world.converged
    successes = world.collector.measures["success"]
    assert successes[1] == pytest.approx(0.5, abs=0.12)
    assert np.mean(successes[-50:]) == pytest.approx(0.95, abs=0.01)


def test_languages_have_the_published_classes_and_code_lengths():
    classes, code_lengths = compression.describe_languages()
    assert np.bincount(classes).tolist() == [4, 16, 228, 8]
    assert code_lengths[classes == compression.DEGENERATE].min() == pytest.approx(38.55, abs=0.005)
    assert code_lengths[classes == compression.HOLISTIC] == pytest.approx(67.29, abs=0.005)


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({"pragmatic": False}, [0.97, 0, 0.03, 0.01]),
        ({"turnover": False}, [0, 0.99, 0.01, 0]),
        ({}, [0.02, 0.01, 0.14, 0.84]),
        ({"compositional_bits": 59.2}, [np.nan, np.nan, np.nan, 0.44]),
    ],
)
def test_compression_and_communication_give_the_reference_posteriors(parameters, expected):
    game = dataclasses.replace(CompressionGame(), **parameters)
    runs = np.array([simulate_compression(game, seed) for seed in range(50)])
    tolerance = 0.02 + 3 * runs.std(axis=0) / np.sqrt(len(runs))  # the reference's own error is 0.02
    assert not (np.abs(runs.mean(axis=0) - expected) > tolerance).any()


def test_weak_evolved_bias_gives_map_learners_a_strong_universal():
    biases, majorities = {}, {}
    for maximize in (True, False):
        world = InteractionWorld(f"evolving-priors(maximize={maximize})", size=200, seed=1).run(1000)
        course = world.collector.get_model_vars_dataframe().iloc[500:]
        biases[maximize] = abs(course["mean prior"].mean() - 0.5)
        majorities[maximize] = 0.5 + abs(course["mean language"].mean() - 0.5)
    assert 0 < biases[True] < 0.15
    assert majorities[True] > 0.8
    assert majorities[False] < 0.65
