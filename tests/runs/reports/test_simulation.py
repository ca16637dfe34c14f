import json

import pandas as pd
import pytest

from learnscape.worlds import NicheWorld, TransmissionWorld, World


@pytest.mark.parametrize(
    ("command", "world_class", "table_name"),
    [(["transmit", "--record"], TransmissionWorld, "course"), (["evolve", "--population", 30], NicheWorld, "history")],
)
def test_ctrl_c_reports_and_saves_the_completed_steps(run_cli, monkeypatch, tmp_path, command, world_class, table_name):
    def run_until_interrupt(world, steps):
        if world.steps == 7:
            raise KeyboardInterrupt
        return World.run(world, steps)

    with monkeypatch.context() as patch:
        patch.setattr(world_class, "run", run_until_interrupt)
        result = run_cli(*command, "--steps", 50, "--out", tmp_path / "interrupted")
    parameters = json.loads((tmp_path / "interrupted" / "run.json").read_text())["parameters"]
    assert (result.exit_code, parameters["steps"]) == (130, 7)
    assert f"Interrupted after 7 completed generations (seed {parameters['seed']})" in result.stdout

    run_cli(*command, "--steps", 7, "--seed", parameters["seed"], "--out", tmp_path / "repeated")
    tables = [pd.read_csv(tmp_path / name / f"{table_name}.csv") for name in ("interrupted", "repeated")]
    pd.testing.assert_frame_equal(*tables)


def test_ctrl_c_in_the_convergence_check_keeps_the_run(run_cli, monkeypatch, tmp_path):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(TransmissionWorld, "copy_state", raise_interrupt)
    assert run_cli("transmit", "--steps", 40, "--out", tmp_path).exit_code == 130
    assert len(pd.read_csv(tmp_path / "course.csv")) == 41


def test_record_above_the_limit_is_refused(run_cli):
    result = run_cli("transmit", "--size", 100_000, "--steps", 20_000, "--record")
    assert result.exit_code == 2
    assert "Lower --size or --steps, or omit --record" in result.stderr
