"""Reference values, which were computed by brute force from the models' definitions, by theory and by simulation."""

import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnscape.agents import FiniteTask, NoExactSolutionError, catalogue
from learnscape.analysis import compare, exact, explain, mean_field
from learnscape.worlds import TransmissionWorld

EMISSIONS = [[0.8, 0.2], [0.2, 0.8]]
TASK = FiniteTask([0.4, 0.6], EMISSIONS)


def approximate_reference(value):
    return pytest.approx(value, abs=1e-6)


def assert_mean(sample, value):
    """Assert that the mean of independent samples is within four standard errors of `value`."""
    assert np.mean(sample) == pytest.approx(value, abs=4 * np.std(sample) / len(sample) ** 0.5 + 1 / len(sample))


def assert_long_run(world, measure, value):
    batches = np.array(world.datacollector.model_vars[measure][1:]).reshape(41, -1).mean(axis=1)[1:]
    assert batches.mean() == pytest.approx(value, abs=4 * batches.std(ddof=1) / 40**0.5)


def run_world(task, steps, size=10_000, **options):
    return TransmissionWorld(task, size=size, collect_every=0, seed=1, **options).run(steps)


@pytest.mark.parametrize(
    ("rule", "share", "rate"), [("sample", 0.6, 0.562547), (2, 0.658616, 0.625323), ("map", 0.905405, 0.63)]
)
def test_two_languages_matches_reference_values(rule, share, rate):
    chain = exact("two-languages", 1, rule)
    assert (chain.stationary["first"], chain.second_eigenvalue) == approximate_reference((share, rate))
    assert_mean(run_world("two-languages", 30, rule=rule).hypotheses == 0, share)


@pytest.mark.parametrize(
    ("alpha", "bottleneck", "sampling_rate", "share", "map_rate"),
    [
        (0.5, 1, 0.544444, 1, 0.933333),
        (0.5, 3, 0.834351, 0.997706, 0.992383),
        (0.01, 1, 0.224311, 0, 0.233333),
        (0.01, 3, 0.522993, 0, 0.540507),
    ],
)
def test_compositionality_matches_reference_values(alpha, bottleneck, sampling_rate, share, map_rate):
    task = catalogue.compositionality(alpha)
    samplers = exact(task, bottleneck)
    map_learners = exact(task, bottleneck, "map")
    assert (samplers.stationary[:4].sum(), samplers.second_eigenvalue) == approximate_reference((alpha, sampling_rate))
    assert (map_learners.stationary[:4].sum(), map_learners.second_eigenvalue) == approximate_reference(
        (share, map_rate)
    )
    assert_mean(run_world(task, 60, 5000, bottleneck=bottleneck, rule="map").hypotheses < 4, share)


@pytest.mark.parametrize(
    ("alpha", "bottleneck", "rule", "shares"),
    [
        (1, 3, "sample", [0.114286, 0.342857, 0.171429, 0.342857, 0.028571]),
        *((alpha, 3, "map", [0.836577, 0.158091, 0, 0.005332, 0]) for alpha in (1, 40)),
        *((alpha, 6, "map", [0.699888, 0.271707, 0.005414, 0.022722, 0.000269]) for alpha in (1, 40)),
        (1, 3, 2, [0.382591]),
        (40, 3, 2, [0.019238]),
    ],
)
def test_regularity_matches_reference_values(alpha, bottleneck, rule, shares):
    task = catalogue.regularity(alpha)
    stationary = exact(task, bottleneck, rule).stationary
    groups = np.array(task.groups)
    assert stationary.groupby(groups).sum().tolist()[: len(shares)] == approximate_reference(shares)
    assert stationary[["wwww", "xxxx", "yyyy", "zzzz"]].tolist() == approximate_reference([shares[0] / 4] * 4)
    assert_mean(groups[run_world(task, 120, 3000, bottleneck=bottleneck, rule=rule).hypotheses] == "aaaa", shares[0])


def test_concepts_matches_reference_value():
    assert exact("concepts", 1).second_eigenvalue == approximate_reference(0.720314)


@pytest.mark.parametrize(
    ("rule", "a", "uniform_probability"),
    [
        *zip(["sample"] * 3, (0.1, 1, 5), (0.769325, 0.181818, 0.021672), strict=True),
        *zip(["mean"] * 3, (0.1, 1, 5), (0.604395, 0.065266, 0.006081), strict=True),
    ],
)
def test_proportions_matches_reference_values(rule, a, uniform_probability):
    chain = exact(catalogue.proportions(a), 10, rule)
    assert (chain.stationary[[0, 10]].sum(), chain.second_eigenvalue) == approximate_reference(
        (uniform_probability, 10 / (10 + 2 * a))
    )
    hypotheses = run_world(catalogue.proportions(a), 150, 4000, rule=rule).hypotheses
    assert_mean(hypotheses**10 + (1 - hypotheses) ** 10, uniform_probability)


@pytest.mark.parametrize("rule", ["sample", "mean", "map", 3])
@pytest.mark.parametrize("task", ["proportions(a=3, b=2, variants=3)", "lines", "magnitudes(mean=7)"])
def test_simulated_moments_are_the_exact_ones(task, rule):
    mean, spread = exact(task, 2, rule).moments.iloc[-1]
    world = run_world(task, 250, 2000, bottleneck=2, rule=rule)
    last_feature = world.task.describe(world.hypotheses)[:, -1]
    assert_mean(last_feature, mean)
    assert_mean((last_feature - mean) ** 2, spread**2)


@pytest.mark.parametrize(("rule", "variance"), [("sample", 1), ("mean", 0.444444)])
def test_magnitudes_matches_reference_values(rule, variance):
    chain = exact("magnitudes", 1, rule)
    assert (chain.second_eigenvalue, chain.moments.loc["value", "spread"] ** 2) == approximate_reference(
        (0.8, variance)
    )
    world = run_world("magnitudes", 40, rule=rule)
    previous = world.hypotheses
    current = world.run(1).hypotheses
    assert_mean(previous**2, variance)
    assert_mean(previous * current, 0.8 * variance)


def test_lines_matches_reference_values():
    chain = exact("lines")
    assert chain.eigenvalues.tolist() == approximate_reference([0.939196, 0.608423])
    assert_mean(
        run_world("lines", 3, start=[1, -2]).hypotheses[:, 1], (np.linalg.matrix_power(chain.matrix, 3) @ [1, -2])[1]
    )


def test_mixed_priors_match_reference_values():
    weighted_tasks = [("proportions(a=2, b=1)", 1), ("proportions(a=1, b=10)", 1)]
    chain = exact(weighted_tasks, 10)
    world = run_world(weighted_tasks, 25)
    means = [moments.loc["proportion", "mean"] for moments in (chain.moments, *chain.moments_by_task)]
    assert means == approximate_reference([0.266990, 0.359223, 0.174757])
    for selection, mean in zip((slice(None), world.task_indices == 0, world.task_indices == 1), means, strict=True):
        assert_mean(world.hypotheses[selection], mean)
    assert compare(world).table.loc["proportion", ["prior", "exact"]].tolist() == approximate_reference(
        [0.378788, 0.266990]
    )


@pytest.mark.parametrize(
    ("graph", "teachers", "schedule", "hub", "leaf", "agreement"),
    [
        ("star", "one", "synchronous", 0.6, 0.6, 0.52),
        ("star", "one", "random", 0.6, 0.6, 0.764862),
        ("star", "many", "synchronous", 0.610597, 0.606947, 0.523656),
        ("star", "many", "random", 0.612440, 0.608155, 0.766585),
        ("complete", "one", "synchronous", 0.6, 0.6, 0.588861),
        ("complete", "one", "random", 0.6, 0.6, 0.706325),
        ("complete", "many", "synchronous", 0.626782, 0.626782, 0.598619),
        ("complete", "many", "random", 0.618732, 0.618732, 0.710690),
    ],
)
def test_networks_match_reference_values(graph, teachers, schedule, hub, leaf, agreement):
    world = TransmissionWorld(TASK, graph, size=4, bottleneck=3, teachers=teachers, schedule=schedule, seed=1)
    theory = exact(world)
    assert [*theory.shares[1], theory.agreement] == approximate_reference([hub, leaf, leaf, leaf, agreement])
    assert_long_run(world.run(820_000), "agreement", agreement)
    nodes = world.stationary(by="node").xs(1, level="hypothesis")
    assert (np.abs(nodes["share"] - theory.shares[1]) < nodes["high"] - nodes["low"]).all()
    assert (nodes["high"] - nodes["low"] < 0.012).all()


def test_mean_field_matches_a_large_complete_graph():
    assert mean_field(TASK, 3)[1] == approximate_reference(0.658941)
    world = TransmissionWorld(TASK, "complete", size=1500, bottleneck=3, teachers="many", seed=1).run(2050)
    assert_long_run(world, "share 1", 0.658941)


def test_a_line_from_a_fixed_source():
    assert exact(TASK, 3).matrix[:, 1].tolist() == approximate_reference([0.206656, 0.862230])
    world = TransmissionWorld(TASK, "line", size=4, bottleneck=3, start=0, seed=1)
    assert exact(world).shares[1].tolist() == approximate_reference([0, 0.206656, 0.342134, 0.430950])
    assert_long_run(world.run(41_000), "share 1", (0.206656 + 0.342134 + 0.430950) / 4)


@pytest.mark.parametrize(("prior", "share"), [(0.6, 0.5), (0.79, 0.5), (0.81, 0.983871)])
def test_map_need_not_amplify_the_prior(prior, share):
    task = FiniteTask([1 - prior, prior], EMISSIONS)
    assert exact(task, 3, "map").stationary[1] == approximate_reference(share)
    assert_mean(run_world(task, 60, bottleneck=3, rule="map").hypotheses, share)


@pytest.mark.parametrize(
    ("teachers", "schedule"),
    [("one", "synchronous"), ("one", "random"), ("many", "synchronous"), ("many", "random"), ("many", "fixed")],
)
def test_weights_directions_sources_and_mixed_tasks_together(teachers, schedule):
    rng = np.random.default_rng(2)
    graph = nx.DiGraph()
    graph.add_weighted_edges_from(
        [("s", "a", 1), ("a", "b", 5), ("b", "a", 2), ("b", "b", 1), ("b", "c", 1), ("c", "a", 4)]
    )
    tasks = {node: FiniteTask(rng.dirichlet([5] * 3), rng.dirichlet([0.5] * 3, 3)) for node in graph}
    world = TransmissionWorld(tasks, graph, bottleneck=3, teachers=teachers, schedule=schedule, start={"s": 2}, seed=1)
    theory = exact(world)
    assert_long_run(world.run(205_000), "agreement", theory.agreement)
    for hypothesis in range(3):
        assert_long_run(world, f"share {hypothesis}", theory.stationary[hypothesis])


@pytest.mark.parametrize("schedule", ["synchronous", "shuffled", "fixed", "random"])
def test_minority_among_resampled_tasks_matches_simulation(schedule):
    weighted_tasks = [("two-languages(prior=0.9)", 3), ("two-languages(prior=0.4)", 1)]
    options = {"minority": "two-languages(prior=0.05)", "minority_at": "hubs", "schedule": schedule}
    world = TransmissionWorld(weighted_tasks, "karate", **options, seed=1).run(20_500)
    assert_long_run(world, "share first", exact(world).stationary["first"])


def test_independent_chains_converge_to_their_own_priors():
    world = TransmissionWorld(size=10, minority="two-languages(prior=0.1, error=0.2)", minority_share=0.2, seed=1)
    assert exact(world).stationary["first"] == pytest.approx(0.8 * 0.6 + 0.2 * 0.1)
    assert explain(world).startswith("The long run must match")


@given(st.integers(0, 999), st.integers(1, 4), st.integers(2, 5))
def test_summing_over_counts_is_summing_over_orders(seed, bottleneck, utterances):
    rng = np.random.default_rng(seed)
    task = FiniteTask(rng.dirichlet([2] * 3), rng.dirichlet([1] * utterances, 3))
    orders = itertools.product(range(utterances), repeat=bottleneck)
    likelihood = np.array([task.emissions[:, list(order)].prod(axis=1) for order in orders])
    posterior = likelihood * task.prior / (likelihood @ task.prior)[:, None]
    assert exact(task, bottleneck).matrix == pytest.approx(likelihood.T @ posterior)
    assert exact(task, bottleneck).stationary.to_numpy() == pytest.approx(task.prior)


@pytest.mark.parametrize(
    "compute_exact",
    [
        lambda: exact("compositionality", 40),
        lambda: exact("functions"),
        lambda: exact("proportions(variants=9)"),
        lambda: exact(TASK, 3, graph="ring", teachers="many"),
        lambda: exact(TASK, graph="ring", size=5000).agreement,
    ],
)
def test_unsolvable_problem_recommends_simulation(compute_exact):
    with pytest.raises(NoExactSolutionError, match="imulate"):
        compute_exact()


@pytest.mark.parametrize("graph", ["ring", "line"])
@pytest.mark.parametrize("teachers", ["one", "many"])
def test_single_hypothesis_has_a_share_of_one(graph, teachers):
    world = TransmissionWorld("concepts(size=1)", graph, size=5, teachers=teachers, bottleneck=2, seed=1).run(30)
    comparison = compare(world)
    assert (comparison.table["share"].tolist(), comparison.table["exact"].tolist(), comparison.exact_agreement) == (
        [1],
        [1],
        1,
    )
