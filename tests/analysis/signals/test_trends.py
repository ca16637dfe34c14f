import numpy as np
import pytest
from scipy import stats
from signals import measure_trend_coverage, simulate_word_chains

from learnscape.analysis import measure_chains


def fit_slopes(measures):
    return [stats.linregress(rows["generation"], rows["mean_length"]).slope for _, rows in measures.groupby("chain")]


def test_trends_and_contrasts_match_t_tests_on_chains():
    table = simulate_word_chains(7, 1).assign(condition=lambda rows: np.where(rows["chain"] < 3, "a", "b"))
    result = measure_chains(table.query("condition == 'a' or generation <= 8"), signal="word", item="item")
    first, second = (rows for _, rows in result.measures.groupby("condition"))

    trend = result.trends.set_index(["condition", "measure"]).loc["a", "mean_length"]
    expected = [np.mean(fit_slopes(first)), *stats.ttest_1samp(fit_slopes(first), 0).confidence_interval(), 3]
    assert trend.tolist() == pytest.approx(expected)

    contrasts = result.contrasts.query("measure == 'mean_length'").set_index("statistic")
    samples = {
        "slope": [fit_slopes(rows.query("generation <= 8")) for rows in (second, first)],
        "last": [rows.query("generation == 8")["mean_length"] for rows in (second, first)],
    }
    for statistic, (values, baseline) in samples.items():
        low, high = stats.ttest_ind(values, baseline, equal_var=False).confidence_interval()
        row = contrasts.loc[statistic]
        assert row[["condition", "baseline", "last_generation"]].tolist() == ["b", "a", 8]
        assert row[["difference", "low", "high"]].tolist() == pytest.approx([(low + high) / 2, low, high])


def test_one_chain_has_a_slope_and_no_interval():
    result = measure_chains(simulate_word_chains(1, 1), signal="word")
    assert result.trends["slope"].notna().all()
    assert result.trends["low"].isna().all()
    assert result.contrasts.empty


def test_intervals_of_four_chains_cover_the_true_slope():
    coverage = measure_trend_coverage(200, 600, seed=1)
    assert coverage.min() >= 0.95 - 3 * np.sqrt(0.95 * 0.05 / 200)
