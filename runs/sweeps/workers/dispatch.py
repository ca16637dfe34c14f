"""Submitting runs to a pool of workers in batches, and resubmitting them when a worker is lost."""

import itertools
from collections import Counter, deque
from collections.abc import Iterator
from typing import Protocol

from learnscape.runs.sweeps.plan import Run, RunFailure, RunOutcome

__all__ = ["Batch", "WorkerPool", "dispatch_runs"]

Batch = list[Run]

MAX_BATCH_SIZE = 256
#: A batch may be this many times as long as the number of runs that the previous batch finished.
BATCH_GROWTH_FACTOR = 2
#: A run fails after this many workers were lost while executing it alone. Nothing else runs during its last attempt.
MAX_WORKER_LOSSES = 3
_WORKER_LOST_FAILURE = RunFailure("The worker process terminated in every attempt, possibly for lack of memory.")


class WorkerPool(Protocol):
    """Executes batches of runs in parallel."""

    #: The most batches that may be in flight at once.
    capacity: int

    def submit_batch(self, batch: Batch) -> None:
        """Start executing `batch`."""

    def wait_for_batch(self) -> tuple[Batch, list[RunOutcome] | None]:
        """Return the next batch that ends, with the outcomes of its first runs, or with None if its worker was lost."""


def dispatch_runs(runs: Iterator[Run], run_count: int, pool: WorkerPool) -> Iterator[list[tuple[Run, RunOutcome]]]:
    """Execute the `run_count` items of `runs` in `pool`, and yield the outcomes of each batch as it ends.

    `runs` is consumed on demand, so memory does not grow with `run_count`.
    """
    dispatcher = _Dispatcher(runs, run_count, pool)
    dispatcher.fill_pool()
    while dispatcher.in_flight_count:
        outcomes = dispatcher.collect_outcomes()
        dispatcher.fill_pool()  # before yielding, so that no worker is idle while the caller stores the outcomes
        yield outcomes


class _Dispatcher:
    """The queues and counters of `dispatch_runs`."""

    def __init__(self, runs: Iterator[Run], run_count: int, pool: WorkerPool) -> None:
        self.in_flight_count = 0
        self._pool = pool
        self._new_runs = runs
        #: Runs that a worker returned without starting them, because their batch reached its time limit.
        self._deferred_queue: deque[Run] = deque()
        #: Runs whose worker was lost. They are resubmitted one to a batch, to find the run that causes the loss.
        self._retry_queue: deque[Run] = deque()
        self._loss_counts: Counter[Run] = Counter()
        self._queued_count = run_count
        self._max_batch_size = 1

    def fill_pool(self) -> None:
        """Submit batches until the pool is full, no run is queued, or the next run must be executed in isolation."""
        while self._queued_count and self.in_flight_count < self._pool.capacity:
            if self._retry_queue and self._loss_counts[self._retry_queue[0]] == MAX_WORKER_LOSSES - 1:
                if not self.in_flight_count:
                    self._submit_next_batch()
                return
            self._submit_next_batch()

    def collect_outcomes(self) -> list[tuple[Run, RunOutcome]]:
        """Wait for one batch, queue its unfinished runs again, and return the outcomes of the others."""
        batch, outcomes = self._pool.wait_for_batch()
        self.in_flight_count -= 1
        if outcomes is None:
            outcomes = self._handle_lost_batch(batch)
        else:
            self._deferred_queue.extend(batch[len(outcomes) :])
        self._queued_count += len(batch) - len(outcomes)
        self._max_batch_size = min(BATCH_GROWTH_FACTOR * len(outcomes), MAX_BATCH_SIZE)
        return list(zip(batch, outcomes, strict=False))

    def _submit_next_batch(self) -> None:
        if self._retry_queue:
            batch = [self._retry_queue.popleft()]
        else:
            batch_size = max(1, min(self._max_batch_size, self._queued_count // self._pool.capacity))
            deferred_count = min(batch_size, len(self._deferred_queue))
            batch = [self._deferred_queue.popleft() for _ in range(deferred_count)]
            batch.extend(itertools.islice(self._new_runs, batch_size - deferred_count))
        self._pool.submit_batch(batch)
        self.in_flight_count += 1
        self._queued_count -= len(batch)

    def _handle_lost_batch(self, batch: Batch) -> list[RunOutcome]:
        """Queue `batch` for another attempt, or return a failure if it is one run that has no attempts left."""
        if len(batch) == 1:
            self._loss_counts[batch[0]] += 1
            if self._loss_counts[batch[0]] == MAX_WORKER_LOSSES:
                return [_WORKER_LOST_FAILURE]
        self._retry_queue.extend(batch)
        return []
