import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import softmax

from learnscape.agents import InputError
from learnscape.agents.tasks.transitions import TransitionTask
from learnscape.analysis import MarkovChain, compare, exact
from learnscape.worlds import TransmissionWorld

#: It is not reversible, so no chain of Bayesian samplers has it.
CYCLE = np.array([[0.1, 0.9, 0], [0, 0.2, 0.8], [0.7, 0, 0.3]])


@given(arrays(float, (3, 3), elements=st.floats(-60, 0)))
def test_theory_returns_the_matrix_and_its_stationary_distribution(logits):
    matrix = softmax(logits, axis=1)
    task = TransitionTask(matrix, "abc", name="model")
    np.testing.assert_allclose(exact(task).matrix, matrix, rtol=1e-9)
    np.testing.assert_allclose(task.prior, MarkovChain(matrix).stationary, rtol=1e-6)


@pytest.mark.parametrize("graph", ["chain", "karate"])
def test_sampled_world_agrees_with_the_exact_answer(graph):
    task = TransitionTask(CYCLE, "abc", name="model")
    table = compare(TransmissionWorld(task, graph, start="a", seed=1).run(2000)).table
    np.testing.assert_allclose(table["exact"], np.array([56, 63, 72]) / 191)
    assert ((table["share"] - table["exact"]).abs() < table["high"] - table["low"]).all()  # four standard errors
    assert (table["high"] - table["low"]).max() < 0.02


def test_map_learners_take_the_most_probable_choice():
    world = TransmissionWorld(TransitionTask(CYCLE, "abc", name="model"), size=1, start="a", rule="map", record=True)
    assert "".join(world.run(4).history()["state"]) == "abcab"


@pytest.mark.parametrize("function", [exact, TransmissionWorld])
def test_wider_bottleneck_is_refused(function):
    with pytest.raises(InputError, match="bottleneck must be 1, not 2"):
        function(TransitionTask(CYCLE, "abc", name="model"), bottleneck=2)
