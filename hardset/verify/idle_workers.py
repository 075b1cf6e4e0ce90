"""Worker processes that threads borrow one at a time."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Generic, Protocol, TypeVar

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
WORKERS_PER_MACHINE = 16
MAX_WORKERS = min(CORES, WORKERS_PER_MACHINE)


class _Worker(Protocol):
    def interrupt(self) -> None:
        """Make whatever the worker is doing fail now. This is called from another thread."""

    def close(self) -> None: ...


T = TypeVar("T", bound=_Worker)
A = TypeVar("A")
R = TypeVar("R")


def in_parallel(function: Callable[[A], R], items: Iterable[A], workers: int = MAX_WORKERS) -> list[R]:
    """Map a function over the items on `workers` threads. If interrupted, wait for none of them."""
    threads = ThreadPoolExecutor(workers)
    try:
        return list(threads.map(function, items))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


class IdleWorkers(Generic[T]):
    """IdleWorkers lends out workers, starts them as needed, and discards any that was in use when something failed."""

    def __init__(self, start: Callable[[], T]) -> None:
        self._start = start
        self._reset()

    @contextmanager
    def borrow(self) -> Iterator[T]:
        if self._owner != os.getpid():  # after a fork, the ones in hand are the parent's
            self._reset()
        with self._slots:
            try:
                worker = self._idle.pop()
            except IndexError:
                worker = self._start()
            self._lent.add(worker)
            try:
                yield worker
            except BaseException:
                worker.close()
                raise
            finally:
                self._lent.discard(worker)
            self._idle.append(worker)

    def close(self) -> None:
        if self._owner != os.getpid():
            return
        for worker in list(self._lent):
            worker.interrupt()
        while self._idle:
            self._idle.pop().close()

    def _reset(self) -> None:
        self._idle: list[T] = []
        self._lent: set[T] = set()
        self._slots = threading.Semaphore(MAX_WORKERS)
        self._owner = os.getpid()
