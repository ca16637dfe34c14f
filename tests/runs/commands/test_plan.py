import pandas as pd

from learnscape.analysis import plan_experiment


def test_command_matches_plan_experiment(run_cli, tmp_path):
    document = run_cli("plan", "--participants", 40, "--replicates", 20, "--seed", 1, "--json", "--out", tmp_path).json
    expected = plan_experiment(participants=40, replicates=20, seed=1)
    pd.testing.assert_frame_equal(pd.DataFrame(document["designs"]).set_index(["chains", "generations"]), expected)
    assert (tmp_path / "plan.png").exists()


def test_with_task_is_suggested_if_every_design_is_undetermined(run_cli):
    assert "--with-task" in run_cli("plan", "compositionality", "--replicates", 5).stdout
