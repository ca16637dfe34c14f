import pytest

from learnscape.agents import Learner, catalogue
from learnscape.analysis import broken_conditions, compare, explain
from learnscape.worlds import TransmissionWorld


class ConstantLearner(Learner):
    def learn(self, utterances):
        return 0


@pytest.mark.parametrize(
    ("arguments", "broken"),
    [
        ({}, []),
        ({"graph": "ring", "teachers": "many"}, []),
        ({"teachers": "many", "bottleneck": 3}, []),
        ({"minority": catalogue.two_languages()}, []),
        ({"rule": "map"}, ["sampling"]),
        ({"task": "magnitudes", "rule": "mean"}, ["sampling"]),
        ({"graph": "ring", "minority": "two-languages(prior=0.1)"}, ["shared prior"]),
        ({"task": [("two-languages", 1), ("two-languages(prior=0.1)", 1)]}, ["shared prior"]),
        ({"minority": "two-languages(prior=0.1, error=0.2)"}, []),  # independent chains
        ({"graph": "ring", "teachers": "many", "bottleneck": 3}, ["one teacher"]),
        ({"graph": "ring", "minority": "two-languages(error=0.2)"}, ["true likelihood"]),
        ({"graph": "star", "task": "magnitudes", "minority": "magnitudes(noise=1)"}, ["true likelihood"]),
        ({"learners": {3: ConstantLearner}}, ["true likelihood"]),
        ({"task": "two-languages(error=0, ambiguity=0)"}, ["reachable"]),
        ({"task": "concepts"}, []),
        ({"graph": "line", "rule": 2}, ["sampling", "no source"]),
    ],
)
def test_broken_conditions_lists_the_violated_assumptions(arguments, broken):
    world = TransmissionWorld(**arguments, seed=1).run(30)
    assert list(broken_conditions(world)) == broken
    assert ("need not" in explain(world)) == bool(broken)
    assert compare(world).notes[0] == explain(world)
