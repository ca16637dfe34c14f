"""The long computations of a page, which run in threads, report their progress, and can be cancelled."""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import solara

from learnscape.runs.reports.progress import redirect_progress

__all__ = ["Activity", "JobQueue"]

#: Each change of the progress bar is a message to the browser, so there is at most one in this interval.
PROGRESS_INTERVAL_SECONDS = 0.25

T = TypeVar("T")


class Activity(NamedTuple):
    """What a page is computing, and how much of it is done if that is known."""

    description: str
    percent: int | None = None


class _JobCancelled(BaseException):
    """Ends a job from its progress callback. Like KeyboardInterrupt, it is not caught as a failure."""


class JobQueue:
    """Runs the jobs of one page in order.

    Args:
        on_error: Receives the description of a job that failed, and the exception.

    Attributes:
        activity: What the current job is doing, or None if there is no job.
    """

    def __init__(self, on_error: Callable[[str, Exception], None]) -> None:
        self.activity: solara.Reactive[Activity | None] = solara.reactive(None)
        self._on_error = on_error
        self._cancellation = threading.Event()
        self._last_job_ended: threading.Event | None = None

    def submit_job(
        self,
        description: str,
        compute: Callable[[], T],
        on_result: Callable[[T], None] = lambda _: None,
        on_end: Callable[[], None] = lambda: None,
    ) -> None:
        """Run a job after the earlier ones.

        Args:
            description: What the job does, such as "Finding contexts".
            compute: The computation. Its `show_progress` blocks update `activity`, and are where it is cancelled.
            on_result: Receives the result, unless the job failed or was cancelled.
            on_end: Is called however the job ends.
        """
        previous_job_ended = self._last_job_ended
        job_ended = self._last_job_ended = threading.Event()
        cancellation = self._cancellation

        def run_job() -> None:
            try:
                if previous_job_ended:
                    previous_job_ended.wait()
                _check_cancellation(cancellation)
                self.activity.set(Activity(description))
                with redirect_progress(self._create_observer(cancellation)):
                    result = compute()
                _check_cancellation(cancellation)
                on_result(result)
            except _JobCancelled:
                pass
            except Exception as error:
                if not cancellation.is_set():
                    self._on_error(description, error)
            finally:
                on_end()
                if self._last_job_ended in (job_ended, None):
                    self.activity.set(None)
                job_ended.set()

        self.activity.set(self.activity.peek() or Activity(description))
        threading.Thread(target=run_job, daemon=True).start()

    def cancel_jobs(self) -> None:
        """End all jobs at their next report of progress, and discard their results. Later jobs do not wait for them."""
        self._cancellation.set()
        self._cancellation = threading.Event()
        self._last_job_ended = None
        self.activity.set(None)

    def wait_until_idle(self) -> None:
        """Wait for the jobs that have been submitted."""
        if job_ended := self._last_job_ended:
            job_ended.wait()

    def _create_observer(self, cancellation: threading.Event) -> Callable[[str, float, float | None], None]:
        last_update_time = time.monotonic()

        def update_progress(stage: str, completed: float, total: float | None) -> None:
            nonlocal last_update_time
            if completed == total:  # this report may come from a `finally` block, which must not raise
                return
            _check_cancellation(cancellation)
            if time.monotonic() - last_update_time > PROGRESS_INTERVAL_SECONDS:
                self.activity.set(Activity(stage, round(100 * completed / total) if total else None))
                last_update_time = time.monotonic()

        return update_progress


def _check_cancellation(cancellation: threading.Event) -> None:
    if cancellation.is_set():
        raise _JobCancelled
