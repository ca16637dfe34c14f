import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from learnscape.runs.reports.report import Report
from learnscape.runs.sweeps import runner


class InProcessPool:
    capacity = 1

    def __init__(self, plan):
        self.plan = plan
        self.finished_batches = []

    def submit_batch(self, batch):
        self.finished_batches.append((batch, self.plan.execute_batch(batch)))

    def wait_for_batch(self):
        return self.finished_batches.pop()


@pytest.fixture
def use_in_process_pool(monkeypatch):
    """Execute runs in the test's process, because starting workers would take most of its time."""

    @contextmanager
    def open_in_process_pool(plan, **_):
        yield InProcessPool(plan)

    monkeypatch.setattr(runner, "open_local_pool", open_in_process_pool)


@pytest.fixture
def skip_figures(monkeypatch):
    """Save reports without their figures, which are slow to draw."""
    save_files = Report.save_staged_files

    def save_without_figures(report, directory):
        report.figures.clear()
        save_files(report, directory)

    monkeypatch.setattr(Report, "save_staged_files", save_without_figures)


@pytest.fixture
def copy_sample(tmp_path):
    """A function that copies a sample directory to `tmp_path`, with modification times that no checkout has changed."""

    def copy_directory(name):
        shutil.copytree(Path(__file__).with_name(name), tmp_path, dirs_exist_ok=True)
        for path in tmp_path.rglob("*"):
            os.utime(path, (0, 0))

    return copy_directory


@pytest.fixture
def small_experiment():
    return {"steps": 30, "replicates": 3, "fixed": {"size": 12, "graph": "small-world"}, "vary": {"bottleneck": [1, 3]}}
