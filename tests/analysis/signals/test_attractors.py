import numpy as np
import pandas as pd
import pytest

from learnscape.analysis.signals.attractors import estimate_attractors


def simulate_values(starts, slope, noise, *, experiment_count=1, generation_count=10):
    """Chains that move towards 50, with a condition for each experiment."""
    rng = np.random.default_rng(1)
    values = [np.tile(starts, (experiment_count, 1))]
    for _ in range(generation_count):
        values.append(50 + slope * (values[-1] - 50) + rng.normal(0, noise, values[-1].shape))
    names = ["generation", "condition", "chain"]
    index = pd.MultiIndex.from_product(map(range, np.shape(values)), names=names)
    return pd.DataFrame({"value": np.ravel(values), "measure": "mean_length"}, index).reset_index()


@pytest.mark.parametrize(("starts", "generation_count"), [([80, 80], 10), ([80, 70, 20], 1), ([10, 90], 7)])
def test_deterministic_chains_give_the_exact_attractor(starts, generation_count):
    row = estimate_attractors(simulate_values(starts, 0.8, 0, generation_count=generation_count)).iloc[0]
    assert row[["attractor", "low", "high"]].tolist() == pytest.approx([50, 50, 50])
    assert row["strength"] == pytest.approx(1 - 0.8**generation_count)


@pytest.mark.parametrize("slope", [1, 1.1])
def test_chains_that_do_not_converge_have_no_attractor(slope):
    assert estimate_attractors(simulate_values([60, 70, 80], slope, 0))["attractor"].isna().all()


def test_intervals_of_four_chains_cover_the_attractor():
    table = estimate_attractors(simulate_values([60] * 4, 0.8, 0.6, experiment_count=300)).dropna()
    assert len(table) > 270
    is_covered = (table["low"] < 50) & (table["high"] > 50)
    assert is_covered.mean() == pytest.approx(0.95, abs=3 * np.sqrt(0.95 * 0.05 / len(table)))
