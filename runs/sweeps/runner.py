"""Running a sweep: plan it, execute the pending runs, and write the outputs."""

import sys
import warnings
from contextlib import AbstractContextManager
from pathlib import Path

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.notebook import display_progress
from learnscape.agents._base.validation import check_integer
from learnscape.runs.reports.output_directory import check_output_directory, open_staging_directory
from learnscape.runs.reports.progress import show_progress
from learnscape.runs.reports.report import Report
from learnscape.runs.sweeps.database import load_baseline
from learnscape.runs.sweeps.plan import ExperimentSource, Run, RunFailure, SweepPlan, load_plan
from learnscape.runs.sweeps.reporting import build_sweep_report
from learnscape.runs.sweeps.result import Sweep
from learnscape.runs.sweeps.run_store import RunStore, open_run_store
from learnscape.runs.sweeps.tabulation import write_run_tables
from learnscape.runs.sweeps.workers.cluster import open_cluster_pool
from learnscape.runs.sweeps.workers.dispatch import WorkerPool, dispatch_runs
from learnscape.runs.sweeps.workers.local import open_local_pool

__all__ = ["run_sweep", "sweep"]

MAX_WORKER_COUNT = 1024

_STAGE = "Running the sweep"


def sweep(
    experiment: ExperimentSource,
    out: str | Path,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    series: int | None = None,
) -> Sweep:
    """Run a world for each combination of parameter values, skipping the runs that `out` already contains.

    A run that fails does not stop the others. It is listed in `Sweep.failures`, and the next call tries it again.

    Args:
        experiment: The path of a TOML experiment file, or a dictionary with the same keys. See docs/sweeps.md.
        out: The output directory. It is created if necessary.
        workers: The number of local worker processes. By default, one for each core.
        scheduler: The address of a Dask scheduler, whose workers replace the local ones.
        series: The number of steps between rows of each run's time series. It overrides the experiment's `series`.

    Returns:
        The tables in `out`.

    Raises:
        InputError: A key or a value is invalid, the cluster is unavailable, or `out` contains another experiment or a
            user's file that would be overwritten, is in use, or cannot be written.
        OSError: A file cannot be read.

    Warns:
        UserWarning: A run failed, a parameter has no effect, or the first run of a condition has not mixed.

    Examples:
        >>> import tempfile
        >>> experiment = {"steps": 500, "replicates": 2, "fixed": {"size": 20}, "vary": {"bottleneck": [1, 3]}}
        >>> with tempfile.TemporaryDirectory() as output_directory:
        ...     results = sweep(experiment, output_directory, workers=1).results
        >>> results[["bottleneck", "replicate"]].to_numpy().tolist()
        [[1, 0], [1, 1], [3, 0], [3, 1]]
    """
    report = run_sweep(experiment, Path(out), worker_count=workers, scheduler_address=scheduler, series_interval=series)
    if any(report.metadata[key] for key in ("failed", "ignored", "unmixed")):
        warnings.warn("\n".join(report.notes), stacklevel=2)
    return Sweep(out)


def run_sweep(
    source: ExperimentSource,
    output_directory: Path,
    *,
    worker_count: int | None,
    scheduler_address: str | None,
    series_interval: int | None,
) -> Report:
    """Run the experiment in `source`, and return the report that was saved in `output_directory`. See `sweep`."""
    if worker_count is not None:
        if scheduler_address is not None:
            raise InputError(
                "A cluster has its own workers.", parameter="workers", remedy="Give {workers} or {scheduler}, not both."
            )
        worker_count = check_integer("workers", worker_count, 1, MAX_WORKER_COUNT)
    check_output_directory(output_directory, "sweep", {})
    plan = load_plan(source, series_interval=series_interval, baseline=load_baseline(output_directory))
    with open_run_store(output_directory, plan) as store:
        resumed_count = store.count_complete_runs()
        pending_count = plan.experiment.run_count - resumed_count
        failures: dict[Run, RunFailure] = {}
        if pending_count:
            _announce_calls(plan, store)
            # The pool starts first, because the progress bar creates a thread, which would rule out forking.
            with _open_pool(plan, worker_count, scheduler_address, pending_count) as pool:
                failures = _execute_pending_runs(store, pool, pending_count, plan.experiment.run_count)
        with open_staging_directory(output_directory) as staging_directory:
            report = build_sweep_report(
                plan,
                write_run_tables(staging_directory, store, plan, failures),
                failures=failures,
                resumed_count=resumed_count,
                unmixed_conditions=store.find_unmixed_conditions(),
                run_counts_by_versions=store.count_runs_by_versions(),
            )
            report.save_staged_files(staging_directory)
    return report


def _announce_calls(plan: SweepPlan, store: RunStore) -> None:
    if any(plan.call_counts):
        call_count = sum(plan.call_counts[run.condition_index] for run in store.iter_pending_runs())
        print(f"Making up to {call_count:,} calls of language models. No cached call is repeated.", file=sys.stderr)


def _open_pool(
    plan: SweepPlan, worker_count: int | None, scheduler_address: str | None, pending_count: int
) -> AbstractContextManager[WorkerPool]:
    if scheduler_address is None:
        return open_local_pool(plan, worker_count=worker_count, run_count=pending_count)
    return open_cluster_pool(plan, scheduler_address)


def _execute_pending_runs(
    store: RunStore, pool: WorkerPool, pending_count: int, total_count: int
) -> dict[Run, RunFailure]:
    """Execute the pending runs of `store`, save their results, and return the failures."""
    failures = {}
    completed_count = total_count - pending_count
    display_progress(_STAGE, completed_count, total_count)
    with show_progress(_STAGE) as update_progress:
        for outcomes in dispatch_runs(store.iter_pending_runs(), pending_count, pool):
            results = []
            for run, outcome in outcomes:
                if isinstance(outcome, RunFailure):
                    failures[run] = outcome
                else:
                    results.append((run, outcome))
            store.save_runs(results)
            completed_count += len(outcomes)
            update_progress(completed_count, total_count)
            display_progress(_STAGE, completed_count, total_count)
    return failures
