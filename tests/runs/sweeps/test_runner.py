from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from learnscape.agents._base.errors import InputError
from learnscape.runs.sweeps import sweep
from learnscape.worlds import NicheWorld, TransmissionWorld

pytestmark = pytest.mark.usefixtures("use_in_process_pool", "skip_figures")

TASK_PATH = Path(__file__).with_name("version1") / "task.csv"


def test_each_result_row_is_reproduced_by_its_parameters_and_seed(small_experiment, tmp_path):
    result = sweep(small_experiment, tmp_path, series=7)
    expected_grid = [[bottleneck, replicate] for bottleneck in (1, 3) for replicate in range(3)]
    assert result.results[["bottleneck", "replicate"]].to_numpy().tolist() == expected_grid
    assert result.results["path_length"].nunique() > 1
    for row in result.results.to_dict("records"):
        world = TransmissionWorld(**small_experiment["fixed"], bottleneck=row["bottleneck"], seed=row["seed"]).run(30)
        assert {name: row[name] for name in world.summary()} == pytest.approx(world.summary(), rel=1e-12)
        assert row["path_length"] == pytest.approx(nx.average_shortest_path_length(world.graph))
        expected_series = world.datacollector.get_model_vars_dataframe().loc[[0, 7, 14, 21, 28, 30]]
        series = result.series.query(f"bottleneck == {row['bottleneck']} and replicate == {row['replicate']}")
        series = series.set_index("step")[expected_series.columns]
        pd.testing.assert_frame_equal(series, expected_series, check_names=False)


def test_niche_sweep_on_a_file_matches_worlds_built_from_the_table(tmp_path):
    table = pd.DataFrame({"a": np.arange(40.0), "y": np.arange(40.0) % 7})
    table.to_csv(tmp_path / "table.csv", index=False, sep=";", decimal=",")
    world_arguments = {"target": "y", "over": "a", "population": 30}
    experiment = {
        "world": "niche",
        "steps": 3,
        "replicates": 1,
        "fixed": world_arguments | {"data": tmp_path / "table.csv", "consolidate": 2},
        "vary": {"neighbourhood": [5, "all"]},
    }
    result = sweep(experiment, tmp_path / "out", series=2)
    for row in result.results.to_dict("records"):
        world = NicheWorld(table, **world_arguments, neighbourhood=row["neighbourhood"], seed=row["seed"])
        expected_summary = world.run(3).consolidate(2).summary()
        assert {name: row[name] for name in expected_summary} == pytest.approx(expected_summary, rel=1e-12)
    assert result.series["step"].tolist() == [0, 2, 4, 5] * 2


def test_summary_has_exact_values_that_agree_with_the_simulation(tmp_path):
    fixed_values = {"task": TASK_PATH, "graph": "star", "size": 4, "bottleneck": 3, "schedule": "random"}
    result = sweep({"exact": True, "fixed": fixed_values, "vary": {"teachers": ["one", "many"]}}, tmp_path)
    rows = result.summary.query("measure in ['share VO', 'agreement']")
    assert rows["exact"].tolist() == pytest.approx([0.6, 0.764862, (0.612440 + 3 * 0.608155) / 4, 0.766585], abs=1e-6)
    assert ((rows["mean"] - rows["exact"]).abs() < 2 * (rows["high"] - rows["mean"])).all()


def test_minority_at_named_nodes_depends_on_the_node_labels(tmp_path):
    def build_experiment(graph):
        return {
            "steps": 200,
            "replicates": 1,
            "exact": True,
            "fixed": {"graph": graph, "minority": "two-languages(prior=0.01)"},
            "vary": {"minority_at": ["a", "A"]},
        }

    results = sweep(build_experiment(nx.star_graph("aAbcd")), tmp_path).results
    share_with_minority_at_hub, share_with_minority_at_leaf = results["exact share first"]
    assert share_with_minority_at_hub < share_with_minority_at_leaf
    with pytest.raises(InputError, match="different experiment"):
        sweep(build_experiment(nx.star_graph("Aabcd")), tmp_path)
