import os
import signal

import networkx as nx
import pytest

from learnscape.runs.sweeps import sweep
from learnscape.worlds import TOPOLOGIES


@pytest.mark.usefixtures("skip_figures")
def test_run_that_kills_its_worker_is_the_only_failure_and_is_retried_on_resume(tmp_path, monkeypatch):
    parent_pid = os.getpid()
    disable_crash_path = tmp_path / "disable_crash"

    def build_crashing_ring(size, rng):
        if size == 13 and os.getpid() != parent_pid and not disable_crash_path.exists():
            os.kill(os.getpid(), signal.SIGKILL)
        return nx.cycle_graph(size)

    monkeypatch.setitem(TOPOLOGIES, "crashing", build_crashing_ring)
    experiment = {"steps": 5, "replicates": 1, "fixed": {"graph": "crashing"}, "vary": {"size": range(5, 25)}}
    with pytest.warns(UserWarning, match="size = 13, replicate 0: The worker process terminated"):
        result = sweep(experiment, tmp_path, workers=1)
    assert result.results["size"].tolist() == [size for size in range(5, 25) if size != 13]

    disable_crash_path.touch()
    result = sweep(experiment, tmp_path, workers=1)
    assert result.resumed_count == 19
    assert len(result.results) == 20
    assert not (tmp_path / "failures.csv").exists()
