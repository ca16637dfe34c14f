"""A pool of workers on a Dask cluster. They need learnscape, but none of the user's files."""

import queue
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.pickling import load_with_user_code
from learnscape.runs.sweeps.plan import RunOutcome, SweepPlan
from learnscape.runs.sweeps.workers.dispatch import Batch

if TYPE_CHECKING:
    from distributed import Client, Future

__all__ = ["open_cluster_pool"]

CONNECT_TIMEOUT_SECONDS = 10
#: How often the scheduler is asked for its number of workers, which can join and leave at any time.
WORKER_POLL_SECONDS = 2
#: One batch is executed while the next is queued, so that a thread does not wait for the network.
BATCHES_PER_THREAD = 2


@contextmanager
def open_cluster_pool(plan: SweepPlan, scheduler_address: str) -> Iterator["ClusterPool"]:
    """Connect to the scheduler at `scheduler_address` to run `plan`. Leaving the block cancels unfinished batches."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            'A scheduler needs Dask. In the learnscape source directory, run: pip install ".[cluster]"',
            parameter="scheduler",
        ) from None
    try:
        client = Client(scheduler_address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f'Cannot connect to a Dask scheduler at "{scheduler_address}" ({error}). Start one with: dask scheduler',
            parameter="scheduler",
        ) from None
    with client:
        yield ClusterPool(plan, client)


class ClusterPool:
    """A `WorkerPool` that executes the runs of `plan` through a Dask `client`."""

    def __init__(self, plan: SweepPlan, client: "Client") -> None:
        self.capacity = 0
        self._client = client
        # The plan is a task, which Dask can recompute. Scattered data would be lost with the workers that hold it.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            self._plan_future = client.submit(
                _unpickle_plan, plan.serialize_with_code(), plan.package_version, pure=False
            )
        self._batches_in_flight: dict[Future, Batch] = {}
        self._finished_futures: queue.SimpleQueue[Future] = queue.SimpleQueue()
        self._next_poll_time = 0.0
        self._poll_workers()

    def submit_batch(self, batch: Batch) -> None:
        """Submit `batch` to the scheduler."""
        with self._translate_cluster_errors():
            future = self._client.submit(partial(SweepPlan.execute_batch, batch=batch), self._plan_future, pure=False)
        self._batches_in_flight[future] = batch
        future.add_done_callback(self._finished_futures.put)

    def wait_for_batch(self) -> tuple[Batch, list[RunOutcome] | None]:
        """Return the next batch that ends, with the outcomes of its first runs, or with None if its worker was lost."""
        from distributed import KilledWorker

        with self._translate_cluster_errors():
            future = self._wait_for_future()
            batch = self._batches_in_flight.pop(future)
            try:
                return batch, future.result()
            except KilledWorker:  # Dask has already retried the batch on other workers
                if self._plan_future.status == "error":
                    raise
                return batch, None

    def _poll_workers(self) -> None:
        """Set `capacity` from the current number of worker threads, and warn once if there are none."""
        thread_count = sum(self._client.nthreads().values())
        was_waiting_for_workers = self.capacity == 1
        if not thread_count and not was_waiting_for_workers:
            warnings.warn("The scheduler has no workers. The sweep waits for one: dask worker ADDRESS", stacklevel=1)
        self.capacity = max(1, BATCHES_PER_THREAD * thread_count)
        self._next_poll_time = time.monotonic() + WORKER_POLL_SECONDS

    def _wait_for_future(self) -> "Future":
        while True:
            if time.monotonic() > self._next_poll_time:
                self._poll_workers()
            with suppress(queue.Empty):
                return self._finished_futures.get(timeout=WORKER_POLL_SECONDS)

    @contextmanager
    def _translate_cluster_errors(self) -> Iterator[None]:
        """Raise InputError if the connection is lost or the cluster cannot load the plan. Other errors propagate."""
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError | CancelledError) or self._client.status != "running":
                cause = "The connection to the scheduler was lost"
            elif self._plan_future.status == "error":
                cause = f"The cluster could not load the experiment: {error}"
            else:
                raise
            raise InputError(
                f"{cause}. Finished runs are saved, and the same command resumes the sweep.", parameter="scheduler"
            ) from None


def _unpickle_plan(pickled_plan: bytes, expected_version: str) -> SweepPlan:
    worker_version = version("learnscape")
    if worker_version != expected_version:
        raise InputError(f"a worker has learnscape {worker_version}, expected {expected_version}")
    return load_with_user_code(pickled_plan)
