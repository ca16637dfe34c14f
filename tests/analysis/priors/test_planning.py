import numpy as np
import pandas as pd
import pytest

from learnscape.agents import FiniteTask
from learnscape.analysis import exact, plan_experiment


def test_twenty_short_chains_recover_the_prior():
    design = plan_experiment(generations=[5], replicates=1000, seed=1).loc[20, 5]
    assert design["coverage"] >= 0.95 - 4 * np.sqrt(0.95 * 0.05 / 1000)
    assert design["width"] <= 0.5
    assert design["bias"] < 0.03
    assert design["undetermined"] <= 0.05
    chain = exact("two-languages")
    pooled_share = np.mean([chain.distribution(generation, "second")["first"] for generation in range(6)])
    assert design["pooled_bias"] == pytest.approx(0.6 - pooled_share, abs=4 * 0.5 / np.sqrt(20 * 1000))


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("two-languages", {"bottleneck": 3}),
        (FiniteTask([0.4, 0.3, 0.15, 0.1, 0.05], 0.6 * np.eye(5) + 0.08), {"bottleneck": 2, "start": "even"}),
        (FiniteTask([0.6, 0.3, 0.1], 0.7 * np.eye(3) + 0.1), {"bottleneck": 3, "with_task": True}),
        ("magnitudes", {"start": "prior"}),
    ],
)
def test_slowly_mixing_and_larger_tasks_are_covered_or_undetermined(task, options):
    design = plan_experiment(task, generations=[5], replicates=100, seed=1, **options).loc[20, 5]
    assert design["coverage"] >= 0.9
    assert design["undetermined"] < 0.7


def test_plan_is_reproducible_and_recommends_a_determined_design():
    plan = plan_experiment(participants=60, generations=[10, 1], replicates=100, seed=1)
    pd.testing.assert_frame_equal(plan, plan_experiment(participants=60, generations=[1, 10], replicates=100, seed=1))
    assert plan.loc[(60, 1), "undetermined"] == 1
    assert plan.attrs["best"] == (6, 10)
