import numpy as np
import pytest
from intervals import WORLDS, PolyaUrn, measure_coverage

from learnscape.agents import FiniteTask, Learner
from learnscape.analysis import exact
from learnscape.worlds import TransmissionWorld

TASK = FiniteTask([0.4, 0.6], [[0.8, 0.2], [0.2, 0.8]], ["OV", "VO"])


def test_stationary_averages_after_the_burn_in_and_does_not_change_the_run():
    world, other = (TransmissionWorld(TASK, "karate", record=True, seed=1).run(777) for _ in range(2))
    table = world.stationary()
    nodes = world.stationary(by="node")
    sampled_steps = world.trajectory()[1 + table.attrs["burn_in"] :]
    assert table.attrs["burn_in"] == pytest.approx(777 / 5, abs=8)
    assert table.loc["VO", "share"] == pytest.approx(sampled_steps.mean())
    assert nodes.xs("VO", level=1)["share"].to_numpy() == pytest.approx(sampled_steps.mean(axis=0))
    assert (world.run(5).trajectory() == other.run(5).trajectory()).all()


def test_a_large_world_has_shares_by_node_too():
    world = TransmissionWorld(TASK, "line", size=5000, bottleneck=3, start="OV", seed=1).run(400)
    nodes = world.stationary(by="node").xs("VO", level=1)
    truth = exact(world).shares["VO"].to_numpy()
    assert nodes["share"].iloc[0] == 0
    assert np.mean((nodes["low"] <= truth) & (truth <= nodes["high"])) > 0.93


@pytest.mark.parametrize("name", WORLDS)
def test_intervals_cover_the_exact_answer(name):
    seed_count = 30
    assert measure_coverage(name, seed_count)[0] >= 0.95 - 3 * (0.95 * 0.05 / seed_count) ** 0.5


def test_intervals_are_narrow_where_a_run_has_mixed():
    _, width, mixed = measure_coverage("one chain", 30)
    rate = exact(TASK, 3).second_eigenvalue
    assert width < 1.4 * 2 * 1.96 * (0.24 * (1 + rate) / (1 - rate) / 8000) ** 0.5
    assert mixed == 1
    assert measure_coverage("rare, 1 in a million", 5)[1:] == (pytest.approx(0.0015, abs=0.0014), 1)


def test_interval_covers_a_metastable_hypothesis_that_the_run_missed():
    arguments, steps, truth = WORLDS["a metastable third on a small network"]
    rows = [TransmissionWorld(**arguments, seed=seed).run(steps).stationary().iloc[0] for seed in range(60)]
    missed = [row for row in rows if row["share"] < truth / 5]
    assert len(missed) >= 10 and all(row["high"] > truth for row in missed)


def test_bistable_world_is_reported_as_not_mixed():
    arguments, steps, _ = WORLDS["bistable, 50 nodes"]
    table = TransmissionWorld(**arguments, seed=1).run(steps).stationary()
    assert not table.attrs["mixed"]
    assert "depends on the start" in table.attrs["why"]


def test_polya_urn_is_not_given_a_narrow_interval_around_its_random_limit():
    arguments, steps, truth = WORLDS["Pólya urns"]
    tables = [TransmissionWorld(**arguments, seed=seed).run(steps).stationary() for seed in range(8)]
    assert np.std([table["share"].iloc[0] for table in tables]) > 0.03  # each run has its own limit
    assert all(table["low"].iloc[0] <= truth <= table["high"].iloc[0] for table in tables)


def test_restarts_reset_the_attributes_of_learners_and_leave_the_run_unchanged():
    world = TransmissionWorld(TASK, "complete", size=4, learners=PolyaUrn, seed=1).run(30)
    state = world.copy_state()
    state.reset_state(0)
    assert [agent.counts.tolist() for agent in state.learner_runner.agents] == [[1, 1]] * 4
    assert sum(agent.counts.sum() for agent in world.agents) == 4 * 2 + 4 * 30


def test_learner_whose_memory_has_no_effect_still_mixes():
    class CountingLearner(Learner):
        update_count = 0

        def learn(self, utterances):
            self.update_count += 1
            return super().learn(utterances)

    table = TransmissionWorld(TASK, size=5, learners=CountingLearner, seed=1).run(500).stationary()
    assert table.attrs["mixed"]
    assert table.loc["OV", "low"] < 0.4 < table.loc["OV", "high"] < table.loc["OV", "low"] + 0.2


@pytest.mark.parametrize("by", ["group", None])
def test_hypotheses_that_no_learner_can_choose_have_a_share_of_exactly_zero(by):
    world = TransmissionWorld("regularity", "small-world", rule="map", start="rarest", seed=1).run(1000)
    exact_shares = exact("regularity", rule="map").stationary
    if by:
        exact_shares = exact_shares.groupby(list(world.task.groups), sort=False).sum()
    table = world.stationary(by)
    assert (table["high"] == 0).tolist() == (exact_shares < 1e-15).tolist()
    assert (table["high"] == 0).any()


def test_fixed_source_keeps_a_hypothesis_that_no_learner_can_choose():
    task = FiniteTask([0, 1], [[0.5, 0.5], [0.5, 0.5]])
    table = TransmissionWorld(task, "line", size=4, start=0, seed=1).run(100).stationary()
    assert table.loc[0, "low"] <= 0.25 == table.loc[0, "share"]
