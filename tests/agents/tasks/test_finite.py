import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnscape.agents import FiniteTask, InputError, Rule
from learnscape.analysis import exact
from learnscape.worlds import TransmissionWorld


def build_random_task(seed, hypothesis_count, utterance_count, zero_fraction=0.0):
    rng = np.random.default_rng(seed)
    emissions = rng.random((hypothesis_count, utterance_count)) * (
        rng.random((hypothesis_count, utterance_count)) >= zero_fraction
    )
    emissions[np.arange(hypothesis_count), rng.integers(utterance_count, size=hypothesis_count)] += 0.1
    return FiniteTask(rng.dirichlet(np.full(hypothesis_count, 3)), emissions / emissions.sum(axis=1, keepdims=True))


@given(st.integers(0, 999), st.integers(1, 20), st.lists(st.integers(0, 3), max_size=8))
def test_the_posterior_is_bayes_rule(seed, hypothesis_count, utterances):
    task = build_random_task(seed, hypothesis_count, 4)
    joint = task.prior * task.emissions[:, utterances].prod(axis=1)
    assert task.compute_posterior(utterances) == pytest.approx(joint / joint.sum())


@given(
    st.integers(0, 999),
    st.integers(2, 19),
    st.integers(1, 6),
    st.sampled_from(["sample", "map", 0.5, 2, 400]),
    st.sampled_from([0, 0.5]),
)
def test_one_generation_follows_the_exact_matrix(seed, hypothesis_count, bottleneck, rule, zero_fraction):
    task = build_random_task(seed, hypothesis_count, 3, zero_fraction)
    node_count = 20_000
    world = TransmissionWorld(task, size=node_count, bottleneck=bottleneck, rule=rule, start=0, seed=seed).run(1)
    counts = np.bincount(world.hypotheses, minlength=hypothesis_count)
    expected_row = exact(task, bottleneck, rule).matrix[0]
    assert (
        np.abs(counts - node_count * expected_row) <= 5 * np.sqrt(node_count * expected_row * (1 - expected_row)) + 3
    ).all()
    assert not counts[expected_row == 0].any()


def test_posterior_does_not_underflow_on_long_data():
    task = FiniteTask([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]])
    assert task.compute_posterior([0] * 2000 + [1] * 2001) == pytest.approx([0.1, 0.9])


@pytest.mark.parametrize("rule", ["sample", "map", 3])
def test_a_bottleneck_of_thousands_follows_the_exact_matrix(rule):
    task = FiniteTask([0.3, 0.7], [[0.1, 0.9], [0.105, 0.895]])
    node_count = 3000
    world = TransmissionWorld(task, size=node_count, bottleneck=4000, rule=rule, start=0, seed=1).run(1)
    probability = exact(task, 4000, rule).matrix[0, 1]
    assert 0.1 < probability < 0.9
    assert world.hypotheses.mean() == pytest.approx(
        probability, abs=4 * (probability * (1 - probability) / node_count) ** 0.5
    )


def test_impossible_data_are_the_limit_of_vanishing_noise():
    emissions = np.array([[0.5, 0.5, 0, 0], [0.2, 0, 0.8, 0], [0, 0, 0, 1], [0.25] * 4])
    prior = [0.2, 0.3, 0.5, 0]
    utterances = [0, 1, 2]
    limit_posterior = FiniteTask(prior, emissions + 1e-12).compute_posterior(utterances)
    assert FiniteTask(prior, emissions).compute_posterior(utterances) == pytest.approx(limit_posterior, abs=1e-9)


def test_simulation_and_theory_agree_on_impossible_data():
    emissions = [[0.9, 0.1, 0], [0, 0.7, 0.3], [0.4, 0, 0.6]]
    tasks = {"source": FiniteTask([1, 0, 0], [[0.4, 0.3, 0.3]] * 3), "learner": FiniteTask([0.2, 0.3, 0.5], emissions)}
    world = TransmissionWorld(tasks, nx.DiGraph([("source", "learner")]), bottleneck=4, seed=1)
    with pytest.warns(UserWarning, match="none of its hypotheses"):
        shares = world.run(25_000).stationary(by="node").loc["learner", "share"]
    assert world.impossible > 5000
    assert shares.to_numpy() == pytest.approx(exact(world).shares.loc["learner"], abs=4 * (0.25 / 20_000) ** 0.5)


def test_a_world_reports_impossible_data():
    task = FiniteTask([0.5, 0.5], np.eye(2))
    world = TransmissionWorld(
        task, "star", size=4, teachers="many", bottleneck=999, start=[0, 1, 1, 0], schedule="synchronous", seed=1
    )
    with pytest.warns(UserWarning, match="none of its hypotheses"):
        world.step()
    assert (world.impossible, world.hypotheses.tolist()) == (1, [1, 0, 0, 0])


def test_map_splits_ties_evenly():
    task = FiniteTask([0.1 + 0.2, 0.3, 0.3, 0.1], [[1]] * 4)
    rng = np.random.default_rng(1)
    counts = np.bincount([task.learn([0], Rule.parse("map"), rng) for _ in range(3000)], minlength=4)
    assert counts == pytest.approx([1000, 1000, 1000, 0], abs=4 * (3000 * 2 / 9) ** 0.5)


def test_three_axes_give_pairs_of_meaning_and_signal():
    task = FiniteTask([0.5, 0.5], [[[1, 0], [0, 1], [0, 1]], [[0, 1], [0, 1], [1, 0]]])
    utterances = task.speak(0, 50, np.random.default_rng(1))
    assert {tuple(pair) for pair in utterances.tolist()} == {(0, 0), (1, 1), (2, 1)}
    assert task.compute_posterior([(1, 1)]).tolist() == [0.5, 0.5]
    assert task.compute_posterior([(2, 0)]).tolist() == [0, 1]


def test_numeric_label_is_not_treated_as_an_index():
    task = FiniteTask([0.5, 0.5], np.eye(2), hypotheses=[1, 2])
    assert (task.get_hypothesis_index(1), task.get_hypothesis_index("2")) == (0, 1)
    with pytest.raises(InputError, match='Unknown hypothesis "0"'):
        task.get_hypothesis_index(0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0.4, 0.6], [[0.8, 0.2], [0.2, 0.7]], ["OV", "VO"]), 'emissions: row "VO" sums to 0.9, not 1'),
        (([0.4, 0.5], np.eye(2)), "prior sums to 0.9"),
        (([0.4, 0.6], np.eye(3)), "prior has 2 entries but emissions has 3"),
        (([0.4, 0.6], [0.4, 0.6]), "axes"),
        (([0.4, 0.6], np.eye(2), ["a", "a"]), '"a" appears twice'),
    ],
)
def test_invalid_task_is_named_in_the_error(arguments, message):
    with pytest.raises(InputError, match=message):
        FiniteTask(*arguments)


@pytest.mark.parametrize("utterances", [[2], [-1], [0.5], ["a"], [[0, 1]]])
def test_an_unknown_utterance_is_refused(utterances):
    with pytest.raises(InputError, match="integers below 2"):
        FiniteTask([0.5, 0.5], np.eye(2)).compute_posterior(utterances)
