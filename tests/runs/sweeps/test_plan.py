from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from learnscape.agents._base.errors import InputError
from learnscape.runs.sweeps.plan import Run, RunFailure, load_plan
from learnscape.runs.sweeps.simulations import SIMULATIONS
from learnscape.worlds import TOPOLOGIES

EXAMPLES_DIRECTORY = Path(__file__).parents[3] / "examples"
INPUT_FILES_BY_WORLD = {
    "transmission": {"task": EXAMPLES_DIRECTORY / "word_order.csv"},
    "niche": {"data": EXAMPLES_DIRECTORY / "weather.csv"},
    "interaction": {"graph": EXAMPLES_DIRECTORY / "village.csv"},
}
TEXTS = ["", "ring", "map", "all", "none", "edmonds", "x", "a.csv", "\0", "tree(branching=[])", "concepts(size=3)", "("]
ARBITRARY_VALUES = st.recursive(
    st.sampled_from([*TEXTS, -1, 0, 1, 2, 5, 0.5, 10**30, 1e300, True, False]),
    lambda items: st.lists(items, max_size=3) | st.dictionaries(st.sampled_from(TEXTS), items, max_size=1),
    max_leaves=4,
)


@pytest.mark.parametrize("world", SIMULATIONS)
@settings(max_examples=150)
@given(data=st.data())
def test_arbitrary_values_give_a_plan_or_an_input_error(world, data):
    sections = st.dictionaries(st.sampled_from(list(SIMULATIONS[world].parameters)), ARBITRARY_VALUES, max_size=2)
    optional_keys = {"fixed": sections, "vary": sections, "series": ARBITRARY_VALUES}
    document = data.draw(st.fixed_dictionaries({}, optional=optional_keys))
    if data.draw(st.booleans()):
        document["vary"] = INPUT_FILES_BY_WORLD[world]
    try:
        plan = load_plan({"world": world, "steps": 1, **document})
    except (InputError, OSError) as error:
        assert str(error)
    else:
        (outcome,) = plan.execute_batch([Run(0, 0)])
        assert not isinstance(outcome, RunFailure) or outcome.is_input_error


@pytest.mark.parametrize("section", ["fixed", "vary"])
def test_exception_other_than_input_error_is_a_failed_run_and_not_an_invalid_value(monkeypatch, section):
    def build_defective_graph(size, rng):
        raise ValueError("defect")

    monkeypatch.setitem(TOPOLOGIES, "defective", build_defective_graph)
    plan = load_plan({section: {"graph": "defective"}})
    (failure,) = plan.execute_batch([Run(0, 0)])
    assert (failure.message, failure.is_input_error) == ("ValueError: defect", False)
    assert failure.traceback.splitlines()[1].endswith("in build_defective_graph")
