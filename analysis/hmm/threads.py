"""A thread pool whose jobs report their progress, and stop when the caller is interrupted."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TypeVar

from learnscape.agents._base.progress import observe_progress, report_progress

__all__ = ["map_in_threads"]

Result = TypeVar("Result")

#: Each restart of Baum–Welch allocates its own lattice, so more threads need more memory.
MAX_THREAD_COUNT = 4
PROGRESS_INTERVAL_SECONDS = 0.1


@contextmanager
def map_in_threads(
    run_job: Callable[[int], Result], job_count: int, *, stage: str, job_stage: str
) -> Iterator[Iterator[Result]]:
    """Yield an iterator of run_job(0), run_job(1), …. When the block exits, a running job stops at its next report.

    The total progress is reported as `stage`, from each job's own reports of `job_stage`.
    """
    is_cancelled = threading.Event()
    completed_fractions = [0.0] * job_count

    def run_observed_job(job_index: int) -> Result:
        def record_progress(reported_stage: str, completed: float, total: float | None) -> None:
            if is_cancelled.is_set() and completed != total:
                raise CancelledError
            if reported_stage == job_stage and total:
                completed_fractions[job_index] = max(completed_fractions[job_index], completed / total)

        with observe_progress(record_progress):
            return run_job(job_index)

    def iterate_results(futures: deque[Future[Result]]) -> Iterator[Result]:
        while futures:
            report_progress(stage, sum(completed_fractions), job_count)
            if wait([futures[0]], PROGRESS_INTERVAL_SECONDS).done:
                yield futures.popleft().result()
        report_progress(stage, job_count, job_count)

    executor = ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREAD_COUNT))
    try:
        yield iterate_results(deque(executor.submit(run_observed_job, job_index) for job_index in range(job_count)))
    finally:
        is_cancelled.set()
        executor.shutdown(cancel_futures=True)
