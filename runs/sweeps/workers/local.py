"""A pool of worker processes on this machine.

Each worker has its own pipe. A `concurrent.futures` executor would lose every batch when one process terminates, and
could not report which batch that process was executing.
"""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple, cast

from threadpoolctl import threadpool_limits

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.pickling import load_with_user_code
from learnscape.runs.sweeps.plan import RunOutcome, SweepPlan
from learnscape.runs.sweeps.workers.dispatch import Batch

__all__ = ["open_local_pool"]

#: How often a worker checks that its parent process still exists.
PARENT_POLL_SECONDS = 0.2
_KILL_SIGNAL = getattr(signal, "SIGKILL", signal.SIGTERM)  # Windows has no SIGKILL


class _PlanLoadFailure(NamedTuple):
    """The reply of a worker that cannot unpickle the plan."""

    message: str


@contextmanager
def open_local_pool(plan: SweepPlan, *, worker_count: int | None, run_count: int) -> Iterator["LocalPool"]:
    """Start workers for `plan`, and stop them when the block ends.

    `worker_count` defaults to the number of cores that this process may use, and is limited to `run_count`.
    """
    from joblib import cpu_count

    with closing(LocalPool(plan, capacity=min(worker_count or cpu_count(), run_count))) as pool:
        pool.start_workers()
        yield pool


class LocalPool:
    """A `WorkerPool` of `capacity` processes that execute the runs of `plan`. A lost worker is replaced on demand."""

    def __init__(self, plan: SweepPlan, *, capacity: int) -> None:
        self.capacity = capacity
        self._plan = plan
        self._processes: dict[Connection, BaseProcess] = {}
        self._idle_connections: list[Connection] = []
        self._batches_in_flight: dict[Connection, Batch] = {}

    def start_workers(self) -> None:
        """Start `capacity` idle workers."""
        for _ in range(self.capacity):
            self._idle_connections.append(self._start_worker())

    def close(self) -> None:
        """Kill all workers."""
        for connection in list(self._processes):
            self._stop_worker(connection)

    def submit_batch(self, batch: Batch) -> None:
        """Send `batch` to an idle worker, or to a new one if none is idle."""
        connection = self._idle_connections.pop() if self._idle_connections else self._start_worker()
        self._batches_in_flight[connection] = batch
        with suppress(OSError):  # the worker has terminated, which `wait_for_batch` detects
            connection.send(batch)

    def wait_for_batch(self) -> tuple[Batch, list[RunOutcome] | None]:
        """Return the next batch that ends, with the outcomes of its first runs, or with None if its worker was lost."""
        connection = cast(Connection, wait(self._batches_in_flight)[0])
        batch = self._batches_in_flight.pop(connection)
        try:
            reply = connection.recv()
        except (EOFError, OSError):
            self._stop_worker(connection)
            return batch, None
        if isinstance(reply, _PlanLoadFailure):
            raise InputError(f"A worker could not load the experiment: {reply.message}.", parameter="experiment")
        self._idle_connections.append(connection)
        return batch, reply

    def _start_worker(self) -> Connection:
        """Start a worker process, and return the parent's end of its pipe.

        Forking avoids repeating the imports, but is safe only on Linux and from a single thread. Otherwise loky starts
        a new interpreter, which, unlike the "spawn" method, does not execute the user's script again. The start method
        of `multiprocessing` is not consulted, because importing Mesa sets it.
        """
        from joblib.externals.loky.backend import get_context

        can_fork = sys.platform == "linux" and threading.active_count() == 1
        context: Any = multiprocessing.get_context("fork") if can_fork else get_context("loky")
        plan = self._plan if can_fork else self._plan.serialize_with_code()
        parent_connection, child_connection = context.Pipe()
        process = context.Process(target=_serve_batches, args=(plan, child_connection, os.getpid()), daemon=True)
        process.start()
        self._processes[parent_connection] = process
        child_connection.close()
        return parent_connection

    def _stop_worker(self, connection: Connection) -> None:
        process = self._processes.pop(connection)
        with suppress(ProcessLookupError):
            if process.pid and process.is_alive():
                os.kill(process.pid, _KILL_SIGNAL)  # loky's processes have no `kill` method
        process.join()
        connection.close()


def _serve_batches(plan_or_pickle: SweepPlan | bytes, connection: Connection, parent_pid: int) -> None:
    """Execute each batch received on `connection`, and send back its outcomes. This is a worker's main function."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C, and stops its workers
    threading.Thread(target=_watch_parent, args=[parent_pid], daemon=True).start()
    try:
        plan = load_with_user_code(plan_or_pickle) if isinstance(plan_or_pickle, bytes) else plan_or_pickle
    except Exception as error:  # unpickling a user's task or topology can raise any exception
        connection.send(_PlanLoadFailure(repr(error)))
        return
    with threadpool_limits(1), suppress(EOFError, OSError):
        while True:
            connection.send(plan.execute_batch(connection.recv()))


def _watch_parent(parent_pid: int) -> None:
    """Exit when the parent process has terminated, so that killing it leaves no orphaned workers."""
    while os.getppid() == parent_pid:
        time.sleep(PARENT_POLL_SECONDS)
    os._exit(1)
