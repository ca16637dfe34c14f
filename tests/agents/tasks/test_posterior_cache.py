import itertools
import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnscape.agents import FiniteTask
from learnscape.agents.tasks import posterior_cache
from learnscape.agents.tasks.posterior_cache import PosteriorCache
from learnscape.worlds import TransmissionWorld
from learnscape.worlds.schedules import SCHEDULES


def build_sparse_task(rng, hypothesis_count):
    emissions = rng.random((hypothesis_count, 4)) * (rng.random((hypothesis_count, 4)) < 0.6)
    emissions[:, 0] += 0.1
    return FiniteTask(rng.dirichlet(np.ones(hypothesis_count)), emissions / emissions.sum(axis=1, keepdims=True))


@pytest.mark.parametrize(("utterance_count", "bottleneck"), [(1, 3), (2, 7), (5, 1), (4, 4)])
def test_every_sequence_of_utterances_leads_to_its_data_set(utterance_count, bottleneck):
    cache = PosteriorCache(1, 2, utterance_count, bottleneck)
    assert len(cache.data_sets) == math.comb(utterance_count + bottleneck - 1, bottleneck)
    for utterances in itertools.product(range(utterance_count), repeat=bottleneck):
        index = 0
        for utterance in utterances:
            index = cache.successors[index, utterance]
        assert cache.data_sets[index].tolist() == sorted(utterances)


@pytest.mark.filterwarnings("ignore:A learner received data")
@given(
    seed=st.integers(0, 999),
    hypothesis_count=st.integers(1, 20),
    bottleneck=st.integers(1, 6),
    rule=st.sampled_from(["sample", "map", 400]),
    teachers=st.sampled_from(["one", "many"]),
    schedule=st.sampled_from(SCHEDULES),
)
def test_cache_does_not_change_a_seeded_run(seed, hypothesis_count, bottleneck, rule, teachers, schedule):
    rng = np.random.default_rng(seed)
    tasks = [(build_sparse_task(rng, hypothesis_count), weight) for weight in (1, 2)]
    options = {"bottleneck": bottleneck, "rule": rule, "teachers": teachers, "schedule": schedule, "seed": seed}
    world = TransmissionWorld(tasks, "ring", size=150, record=True, **options).run(8)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(posterior_cache, "MAX_CELL_COUNT", 0)
        uncached_world = TransmissionWorld(tasks, "ring", size=150, record=True, **options).run(8)
    np.testing.assert_array_equal(world.trajectory(), uncached_world.trajectory())
    assert world.impossible == uncached_world.impossible


def test_pickled_cache_omits_its_tables():
    cache = PosteriorCache(1, 64, 16, 5)
    cache.statuses[:] = 1
    assert len(pickle.dumps(cache)) < 1000
    assert not pickle.loads(pickle.dumps(cache)).statuses.any()
