import threading

from learnscape.runs.app.jobs import JobQueue
from learnscape.runs.reports.progress import show_progress

TIMEOUT_SECONDS = 60


def test_jobs_run_in_order_and_a_failure_does_not_end_later_ones():
    events = []
    release = threading.Event()
    jobs = JobQueue(lambda description, error: events.append((description, type(error))))
    jobs.submit_job("Waiting", lambda: release.wait(TIMEOUT_SECONDS), events.append)
    jobs.submit_job("Dividing", lambda: 1 / 0, events.append)
    jobs.submit_job("Counting", lambda: 3, events.append)
    assert jobs.activity.value is not None
    release.set()
    jobs.wait_until_idle()
    assert events == [True, ("Dividing", ZeroDivisionError), 3] and jobs.activity.value is None


def test_cancelled_job_ends_at_its_progress_callback_and_delays_no_later_job():
    events = []
    started, release, ended = threading.Event(), threading.Event(), threading.Event()

    def run_search():
        with show_progress("Searching") as update_progress:
            started.set()
            release.wait(TIMEOUT_SECONDS)
            update_progress(1, 2)
        events.append("searched")

    jobs = JobQueue(lambda _, error: events.append(error))
    jobs.submit_job("Searching", run_search, events.append, on_end=ended.set)
    assert started.wait(TIMEOUT_SECONDS)
    jobs.cancel_jobs()
    jobs.submit_job("Counting", lambda: 3, events.append)
    jobs.wait_until_idle()
    release.set()
    assert ended.wait(TIMEOUT_SECONDS) and events == [3]
