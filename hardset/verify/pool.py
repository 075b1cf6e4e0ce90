"""Calling a grading function in worker processes, from any thread.

The workers are plain subprocesses. A multiprocessing pool would either fork a process that holds threads and CUDA,
or import the user's script again in each worker.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from hardset.errors import HardsetError, brief

MAX_WORKERS = min(os.cpu_count() or 1, 8)


class OutOfTimeError(Exception):
    """The call used up its CPU time."""


class CallError(HardsetError):
    """The function raised."""


class _Worker:
    def __init__(self, target: str, command: list[str], path: Sequence[str]) -> None:
        self._target = target
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(path), "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is for the parent to act on
        )
        try:
            self.version = self._receive()
        except BaseException:
            self.close()
            raise

    def call(self, arguments: tuple[Any, ...]) -> Any:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # reported below, with how the process ended
            self._process.stdin.write(pickle.dumps(arguments))
            self._process.stdin.flush()
        return self._receive()

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()

    def _receive(self) -> Any:
        assert self._process.stdout
        try:
            succeeded, value = pickle.load(self._process.stdout)
        except EOFError:
            status = self._process.wait()
            if status == -signal.SIGPROF:
                raise OutOfTimeError from None
            raise HardsetError(f"the process of the grader {self._target} ended with status {status}") from None
        if not succeeded:
            raise CallError(f"the grader {self._target} failed: {brief(value)}")
        return value


class Pool:
    """Starts workers as they are needed, and replaces any that ends."""

    def __init__(self, target: str, *, cpu_seconds: float = 0, memory_bytes: int = 0, path: Sequence[str] = ()) -> None:
        self._target = target
        self._command = [
            sys.executable,
            "-P",
            "-m",
            "hardset.verify.worker",
            target,
            f"{cpu_seconds}",
            f"{memory_bytes}",
        ]
        self._path = [*filter(None, sys.path), *path]
        self._idle: list[_Worker] = []
        self._slots = threading.Semaphore(MAX_WORKERS)

    def call(self, *arguments: Any) -> Any:
        with self._worker() as worker:
            return worker.call(arguments)

    def version(self) -> Any:
        """The function's `version` attribute, or None."""
        with self._worker() as worker:
            return worker.version

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def _worker(self) -> Iterator[_Worker]:
        with self._slots:
            try:
                worker = self._idle.pop()
            except IndexError:
                worker = _Worker(self._target, self._command, self._path)
            try:
                yield worker
            except BaseException:
                worker.close()
                raise
            self._idle.append(worker)
