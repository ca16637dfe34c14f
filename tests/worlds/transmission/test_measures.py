import numpy as np
import pytest

from learnscape.agents import FiniteTask
from learnscape.worlds import TransmissionWorld


@pytest.mark.parametrize("graph", ["karate", "complete", "chain"])
@pytest.mark.parametrize("task", ["two-languages", "telephone", "concepts"])
def test_collected_measures_match_their_definitions(task, graph):
    world = TransmissionWorld(task, graph, size=9, seed=1).run(5)
    last_row = world.datacollector.get_model_vars_dataframe().iloc[-1]
    hypotheses = world.hypotheses
    labels = np.array(world.task.groups or world.task.hypotheses)[hypotheses]
    expected = {f"share {label}": np.mean(labels == label) for label in world.measures.tracked_labels}
    expected["distance"] = (
        np.abs(np.bincount(hypotheses, minlength=len(world.task.prior)) / len(hypotheses) - world.task.prior).sum() / 2
    )
    if graph != "chain":
        expected["agreement"] = np.mean([hypotheses[u] == hypotheses[v] for u, v in world.graph.edges])
    assert last_row.to_dict() == pytest.approx(expected)


def test_collector_tracks_the_16_most_probable_hypotheses_and_stationary_covers_all():
    world = TransmissionWorld(FiniteTask(np.arange(1, 41) / 820, np.ones((40, 1))), seed=1).run(100)
    assert list(world.datacollector.model_vars) == [*(f"share {h}" for h in range(24, 40)), "distance"]
    assert len(world.stationary()) == 40


def test_the_collector_gives_means_and_spreads_of_continuous_hypotheses():
    world = TransmissionWorld("lines", seed=1).run(3)
    last_row = world.datacollector.get_model_vars_dataframe().iloc[-1]
    assert last_row.tolist() == pytest.approx([*world.hypotheses.mean(axis=0), *world.hypotheses.std(axis=0)])
