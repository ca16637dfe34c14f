import numpy as np
import pytest

from learnscape.agents import InputError, Task
from learnscape.viz import transmission_overview
from learnscape.worlds import TransmissionWorld


class GrowingWord(Task):
    """Each learner appends a letter, so a fixed-width array of strings would truncate the words."""

    def __init__(self, container):
        self.container = container

    def draw(self, n, rng):
        return self.container(["a"] * n)

    def speak(self, hypothesis, n, rng):
        return [hypothesis] * n

    def learn(self, utterances, rule, rng):
        return utterances[0] + "b"


class ConstantTask(Task):
    def __init__(self, initial_hypothesis, learned_hypothesis):
        self.initial_hypothesis = initial_hypothesis
        self.learned_hypothesis = learned_hypothesis

    def draw(self, n, rng):
        return [self.initial_hypothesis] * n

    def speak(self, hypothesis, n, rng):
        return [0] * n

    def learn(self, utterances, rule, rng):
        return self.learned_hypothesis


@pytest.mark.parametrize("container", [list, np.array, lambda words: np.array(words, object)])
@pytest.mark.parametrize(
    ("start", "initial_words"),
    [(None, ["a", "a"]), ("x", ["x", "x"]), (["x", "yy"], ["x", "yy"]), ({1: "z"}, ["a", "z"])],
)
def test_text_hypotheses_are_stored_whole(container, start, initial_words):
    world = TransmissionWorld(GrowingWord(container), size=2, start=start, record=True, seed=1).run(30)
    assert world.agents.get("hypothesis") == [word + "b" * 30 for word in initial_words]
    last_generation = world.history().query("generation == 30")
    assert last_generation["state"].tolist() == world.hypotheses.tolist()
    assert last_generation["length"].tolist() == [len(word) + 30 for word in initial_words]
    assert not world.stationary().attrs["mixed"]


def test_text_hypotheses_can_be_assigned_and_plotted():
    world = TransmissionWorld(GrowingWord(list), "ring", size=4, teachers="many", bottleneck=2, seed=1)
    world.agents.set("hypothesis", "start")
    assert all(word.startswith("start") for word in world.run(3).hypotheses)
    assert transmission_overview(world).axes[0].get_xlabel() == "length"


def test_array_hypotheses_have_a_feature_for_each_entry():
    world = TransmissionWorld(ConstantTask([0.0, 0.0], [1.0, 2.0]), size=3, seed=1).run(30)
    assert world.stationary()["mean"].to_dict() == pytest.approx({"value 1": 1, "value 2": 2})


def test_float_is_not_truncated_to_the_integer_type_of_the_prior():
    with pytest.raises(InputError, match=r"returned 0\.5, but draw returns int"):
        TransmissionWorld(ConstantTask(0, 0.5)).step()


def test_features_must_match_the_columns_of_describe():
    task = ConstantTask([0.0, 0.0], [1.0, 2.0])
    task.features = ("only one",)
    with pytest.raises(InputError, match="a column for each of features"):
        TransmissionWorld(task)
