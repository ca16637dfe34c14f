import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from learnscape.agents import FiniteTask
from learnscape.runs.sweeps import sweep, tabulation

pytestmark = pytest.mark.usefixtures("use_in_process_pool", "skip_figures")


def test_summary_has_student_intervals_when_conditions_span_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(tabulation, "RUNS_PER_CHUNK", 4)
    varied_values = {"task": ["two-languages", "magnitudes"], "graph": ["chain", "ring"]}
    result = sweep({"steps": 20, "replicates": 7, "fixed": {"size": 9}, "vary": varied_values}, tmp_path)
    assert len(result.summary) == 5 + 7 + 4 + 5  # chains have no agreement and no path length
    for row in result.summary.query("measure not in ['degree', 'clustering', 'path_length']").itertuples():
        values = result.results.query(f"task == '{row.task}' and graph == '{row.graph}'")[row.measure]
        expected = (values.mean(), *stats.ttest_1samp(values, 0).confidence_interval(), 7)
        assert (row.mean, row.low, row.high, row.runs) == pytest.approx(expected)


def test_series_and_exact_values_change_no_result_and_are_kept_once_stored(small_experiment, tmp_path):
    original_results = sweep(small_experiment, tmp_path).results
    result = sweep(small_experiment, tmp_path, series=10)
    assert result.results.equals(original_results)
    series = result.series
    assert len(series) == 6 * 4

    assert sweep(small_experiment | {"exact": True}, tmp_path).series.equals(series)
    sweep(small_experiment, tmp_path, series=5)
    assert sweep(small_experiment | {"exact": True}, tmp_path).resumed_count == 6
    assert len(sweep(small_experiment | {"replicates": 4}, tmp_path).series) == 8 * 7


def test_values_that_look_alike_stay_distinct_in_files_tables_and_figure(tmp_path):
    labels = ["0011", "011", "11", "-ed", "'-ed", "NA", "1"]
    task = FiniteTask(np.full(7, 1 / 7), np.eye(7), labels)
    starts = [*labels, 1]
    experiment = {"steps": 2, "replicates": 1, "series": 2, "fixed": {"task": task}, "vary": {"start": starts}}
    result = sweep(experiment, tmp_path)
    assert result.results["start"].tolist() == starts
    assert [row[f"share {label}"] for label, (_, row) in zip(labels, result.results.iterrows(), strict=False)] == [
        1
    ] * 7
    for name in ("summary", "series"):
        assert getattr(result, name)["start"].unique().tolist() == starts
    for name in ("results", "summary", "series"):
        assert pd.read_csv(tmp_path / f"{name}.csv")["start"].nunique() == len(starts)
    tick_labels = [label.get_text() for label in result.figure().axes[-1].get_xticklabels()]
    assert tick_labels[:6] == labels[:6]


def test_minority_at_keeps_the_leading_zeros_of_a_node(tmp_path):
    fixed_values = {"graph": nx.star_graph(["0011", "011", "a", "b"]), "minority": "two-languages(prior=0.01)"}
    experiment = {"steps": 5, "replicates": 1, "exact": True, "fixed": fixed_values}
    results = sweep(experiment | {"vary": {"minority_at": ["0011", "011"]}}, tmp_path).results
    assert results["minority_at"].tolist() == ["0011", "011"]
    assert results["exact share first"].is_monotonic_increasing and results["exact share first"].is_unique
