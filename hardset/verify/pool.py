"""Calling a grading function in worker processes, from any thread.

The workers are plain subprocesses. A multiprocessing pool would either fork a process that holds threads and CUDA,
or import the user's script again in each worker.
"""

import os
import pickle
import select
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import hardset
from hardset.errors import HardsetError, brief
from hardset.verify.idle_workers import IdleWorkers


class OutOfTimeError(Exception):
    """The call used up its time."""


class CallError(HardsetError):
    """The function raised."""


class WorkerDiedError(HardsetError):
    """The function's process ended."""


def user_folders() -> list[str]:
    """Return the folders that a user's `module:function` is looked for in, after Python's own."""
    return [str(Path.cwd())]


class _Worker:
    def __init__(self, target: str, command: list[str], path: Sequence[str], timeout: float | None) -> None:
        self._target, self._timeout = target, timeout
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(path), "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is for the parent to act on
        )
        try:
            self.version = self._receive()
        except BaseException as error:
            self.close()
            if isinstance(error, CallError):  # not the fault of any one response
                raise HardsetError(str(error)) from None
            raise

    def call(self, arguments: tuple[Any, ...]) -> Any:
        assert self._process.stdin
        assert self._process.stdout
        with suppress(BrokenPipeError):  # reported below, with how the process ended
            self._process.stdin.write(pickle.dumps(arguments))
            self._process.stdin.flush()
        if self._timeout:
            replies = select.poll()
            replies.register(self._process.stdout, select.POLLIN)
            if not replies.poll(1000 * self._timeout):
                raise OutOfTimeError
        return self._receive()

    def interrupt(self) -> None:
        """Kill the worker, with any process that the function has started, which would hold its pipes open."""
        if self._process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.interrupt()
        self._process.communicate()

    def _receive(self) -> Any:
        assert self._process.stdout
        try:
            succeeded, value = pickle.load(self._process.stdout)
        except EOFError:
            status = self._process.wait()
            if status == -signal.SIGPROF:
                raise OutOfTimeError from None
            raise WorkerDiedError(f"the process of {self._target} ended with status {status}") from None
        if not succeeded:
            raise CallError(f"{self._target} failed: {brief(value)}")
        return value


class WorkerPool:
    """A WorkerPool calls one `module:function` in worker processes, which it starts as they are needed."""

    def __init__(
        self,
        target: str,
        *,
        cpu_seconds: float = 0,
        memory_bytes: int = 0,
        timeout: float | None = None,
        path: Sequence[str] = (),
    ) -> None:
        """Set up the pool. `cpu_seconds` limits a call's CPU time, and `timeout` its time by the clock."""
        command = [sys.executable, "-P", "-m", "hardset.verify.worker", target, f"{cpu_seconds}", f"{memory_bytes}"]
        search = [*filter(None, sys.path), str(Path(hardset.__file__).parents[1]), *path]
        self._workers = IdleWorkers(lambda: _Worker(target, command, search, timeout))

    def call(self, *arguments: Any) -> Any:
        with self._workers.borrow() as worker:
            return worker.call(arguments)

    def version(self) -> Any:
        """Return the function's `version` attribute, or None."""
        with self._workers.borrow() as worker:
            return worker.version

    def close(self) -> None:
        self._workers.close()
