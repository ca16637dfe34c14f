import pandas as pd
import pytest

from learnscape.agents import InputError
from learnscape.analysis import estimate_prior


def test_conditions_are_analyzed_separately_and_may_reuse_chain_numbers(build_chains):
    histories = {"x": build_chains("aabaab", "bbaa"), "y": build_chains("aac", "ac")}
    frame = pd.concat(histories, names=["Group"]).reset_index("Group")
    estimate = estimate_prior(frame, condition="group")
    pd.testing.assert_frame_equal(estimate.table.loc["x"], estimate_prior(histories["x"]).table)
    assert estimate.determined is False
    assert estimate.conditions["x"].determined is True
    assert list(estimate_prior(frame.rename(columns={"Group": "Condition"})).conditions) == ["x", "y"]
    with pytest.raises(InputError, match=r'Chain "0" has generation 0 twice.*restart'):
        estimate_prior(frame)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"numeric": True}, 'contains "a", which is not a number'),
        ({"task": "two-languages"}, 'Unknown hypothesis "a"'),
        ({"task": "magnitudes"}, "Set numeric="),
        ({"complete_state": True}, "Set numeric= too"),
        ({"bottleneck": 2}, "Set task= too"),
        ({"task": "regularity", "bottleneck": 20}, "too many data sets"),
    ],
)
def test_unsuitable_options_are_rejected(build_chains, options, message):
    with pytest.raises(InputError, match=message):
        estimate_prior(build_chains("aba"), **options)
