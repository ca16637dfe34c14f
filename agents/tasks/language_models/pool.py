"""Calls of language models, in batches and with bounded concurrency, through their caches."""

import heapq
import sys
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Thread
from typing import NamedTuple, Self

from learnscape.agents.tasks.language_models.cache import ReplyCache, format_request, resolve_cache_path
from learnscape.agents.tasks.language_models.calls import Backend, Reply, Request, check_calls_allowed

__all__ = ["CallPool"]


class _Call(NamedTuple):
    number: int
    request: Request
    request_text: str
    cache: ReplyCache


class CallPool:
    """Answers numbered requests, lowest numbers first. More may be submitted while the replies are read.

    Leaving its `with` block waits for the calls in progress, so that no reply that was paid for is lost. A second
    Ctrl-C ends that wait: the threads are daemons, which those of `concurrent.futures` cannot be.
    """

    def __init__(self) -> None:
        self._caches: dict[Path | None, ReplyCache] = {}
        self._waiting_calls: defaultdict[Backend, list[_Call]] = defaultdict(list)  # heaps
        self._batch_counts: Counter[Backend] = Counter()
        self._replies: deque[tuple[int, Reply]] = deque()
        self._finished_batches: SimpleQueue[tuple[Backend, list[tuple[int, Reply]] | BaseException]] = SimpleQueue()
        self._threads: list[Thread] = []
        self._cancellation = Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_class: type | None, *exception_details: object) -> None:
        self._cancellation.set()
        active_threads = [thread for thread in self._threads if thread.is_alive()]
        if active_threads and exception_class is KeyboardInterrupt:
            print("Waiting for the calls in progress. Press Ctrl-C again to abandon them.", file=sys.stderr)
        for thread in active_threads:
            thread.join()
        for cache in self._caches.values():
            cache.close()

    def submit_request(self, number: int, request: Request, backend: Backend, cache_path: Path | None) -> None:
        """Queue `request` for `backend`, unless the cache at `cache_path` has its reply."""
        if cache_path not in self._caches:
            self._caches[cache_path] = ReplyCache(resolve_cache_path(cache_path))
        cache = self._caches[cache_path]
        request_text = format_request(backend.get_identity(), request)
        reply = cache.find_reply(request_text)
        if reply is not None:
            self._replies.append((number, reply))
        else:
            check_calls_allowed()
            heapq.heappush(self._waiting_calls[backend], _Call(number, request, request_text, cache))

    def iterate_replies(self) -> Iterator[tuple[int, Reply]]:
        """Yield the number and the reply of each request, until none is left. The first failure is raised."""
        while True:
            while self._replies:
                yield self._replies.popleft()
            self._start_batches()
            if not self._batch_counts.total():
                return
            backend, outcome = self._finished_batches.get()
            self._batch_counts[backend] -= 1
            if isinstance(outcome, BaseException):
                raise outcome
            self._replies.extend(outcome)

    def _start_batches(self) -> None:
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        for backend, calls in self._waiting_calls.items():
            while calls and self._batch_counts[backend] < backend.concurrency:
                backend.prepare_calls()
                batch = [heapq.heappop(calls) for _ in range(min(backend.batch_size, len(calls)))]
                self._batch_counts[backend] += 1
                self._threads.append(Thread(target=self._run_batch, args=(backend, batch), daemon=True))
                self._threads[-1].start()

    def _run_batch(self, backend: Backend, calls: list[_Call]) -> None:
        replies = []
        try:
            for index, reply in backend.generate_replies([call.request for call in calls], self._cancellation):
                calls[index].cache.store_reply(calls[index].request_text, reply)
                replies.append((calls[index].number, reply))
        except BaseException as error:  # raised again by `iterate_replies`
            self._finished_batches.put((backend, error))
        else:
            self._finished_batches.put((backend, replies))
