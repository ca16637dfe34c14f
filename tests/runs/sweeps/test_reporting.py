import networkx as nx
import pytest

from learnscape.runs.sweeps import sweep

pytestmark = pytest.mark.usefixtures("use_in_process_pool", "skip_figures")


@pytest.mark.parametrize(
    ("fixed_values", "varied_values", "expected_note"),
    [
        ({"size": 9}, {"graph": [nx.path_graph(4), "karate", "ring"]}, "size has no effect .* in 2 of 3"),
        ({}, {"minority_share": [0.1, 0.5]}, "minority_share has no effect without a minority"),
        ({"minority": "two-languages", "minority_share": 0.2}, {"minority_at": [[1, 2], "hubs"]}, "nodes, as in 1 of"),
    ],
)
def test_parameter_without_effect_causes_a_warning(tmp_path, fixed_values, varied_values, expected_note):
    with pytest.warns(UserWarning, match=expected_note):
        result = sweep({"steps": 5, "replicates": 1, "fixed": fixed_values, "vary": varied_values}, tmp_path)
    assert result.failed_count == 0


def test_unmixed_condition_causes_a_warning_also_on_resume(tmp_path):
    experiment = {"steps": 500, "replicates": 2, "fixed": {"size": 3}, "vary": {"bottleneck": [1, 300]}}
    for _ in range(2):
        with pytest.warns(UserWarning, match="1 of 2 conditions .* not mixed.*\n  bottleneck = 300"):
            result = sweep(experiment, tmp_path)
    assert "mixed" not in result.results
