"""Replicas of a model on this machine, each in a process of its own that sees only its own GPUs."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial
from itertools import count
from multiprocessing.connection import Connection, Pipe
from queue import SimpleQueue
from typing import NamedTuple

from hardset.errors import HardsetError
from hardset.rollout.engines.base import Fault
from hardset.rollout.engines.gpus import Layout
from hardset.rollout.engines.local import Backend, CrashError, LocalEngine, Samples, SamplingJob
from hardset.rollout.engines.replicas import Replicas
from hardset.rollout.prompts import Messages
from hardset.rollout.settings import Endpoint, Sampling

Load = Callable[[Endpoint], Backend]
_CLOSE_SECONDS = 10


class WorkItem(NamedTuple):
    """A WorkItem is one request as it is sent to a replica's process."""

    number: int
    messages: Messages
    sampling: Sampling
    seed: int | None
    n: int


class LocalReplicas(Replicas):
    def __init__(self, layout: Layout, load: Load) -> None:
        self._replicas = [_Replica(layout.settings, environment, load) for environment in layout.environments]
        super().__init__({f"replica {place}": each for place, each in enumerate(self._replicas)})

    def close(self) -> None:
        for replica in self._replicas:
            replica.process.ask_to_end()
        for replica in self._replicas:
            replica.process.end()


class _Replica:
    """This is the command's side of one replica. If a process that has worked dies, the next request starts another."""

    def __init__(self, settings: Endpoint, environment: dict[str, str], load: Load) -> None:
        self.max_samples = settings.samples_per_request
        self._start = partial(_Process, settings, environment, load)
        self.process = self._start()
        self._has_worked = False

    async def generate(self, messages: Messages, sampling: Sampling, seed: int | None, n: int) -> Samples:
        if self.process.has_ended:
            self.process = self._start()
        process = self.process
        try:
            samples = await asyncio.wrap_future(process.submit(messages, sampling, seed, n))
        except CrashError as error:
            if not self._has_worked:  # what stops one from loading will stop them all
                raise
            await asyncio.to_thread(process.end)
            raise Fault("unreachable", str(error)) from None
        self._has_worked = True
        return samples

    async def release(self) -> None:
        """Do nothing. The model stays loaded for the next stage; `close` unloads it."""


class _Process:
    """This class starts one replica's process and talks to it.

    Two threads carry requests to it and samples back, so that neither side ever waits on a full pipe.
    """

    def __init__(self, settings: Endpoint, environment: dict[str, str], load: Load) -> None:
        self._model = settings.model
        self._pipe, theirs = Pipe()
        # Its own process group holds whatever the engine starts, so that all of that can be ended at once.
        self._child = subprocess.Popen(
            [sys.executable, "-m", __name__, str(theirs.fileno())],
            env=os.environ | environment | {"PYTHONPATH": os.pathsep.join(sys.path)},
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
        theirs.close()
        self.has_ended = False
        self._waiting: dict[int, Future[Samples]] = {}
        self._numbers = count()
        self._outbox: SimpleQueue[object] = SimpleQueue()
        self._outbox.put((settings, load))
        threading.Thread(target=_send_all, args=(self._outbox, self._pipe), daemon=True).start()
        threading.Thread(target=self._receive_all, daemon=True).start()

    def submit(self, messages: Messages, sampling: Sampling, seed: int | None, n: int) -> Future[Samples]:
        only_sampling = Sampling.model_construct(**Sampling.pick(dict(sampling)))
        item = WorkItem(next(self._numbers), messages, only_sampling, seed, n)
        future = self._waiting[item.number] = Future()
        self._outbox.put(tuple(item))
        if self.has_ended:
            self._fail_all()
        return future

    def ask_to_end(self) -> None:
        self._outbox.put(None)

    def end(self) -> None:
        """End the process, and return once its memory is free."""
        self.has_ended = True
        self.ask_to_end()
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(_CLOSE_SECONDS)
        with suppress(ProcessLookupError):
            os.killpg(self._child.pid, signal.SIGKILL)
        self._child.wait()

    def _receive_all(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                number, result = self._pipe.recv()
                self._settle(number, result)
        self.has_ended = True
        self.ask_to_end()
        self._fail_all()

    def _fail_all(self) -> None:
        for number in list(self._waiting):
            self._settle(number, CrashError(f"a process that ran {self._model} died; it may have run out of memory"))

    def _settle(self, number: int, result: Samples | HardsetError) -> None:
        with suppress(KeyError, InvalidStateError):  # settled or cancelled meanwhile
            future = self._waiting.pop(number)
            if isinstance(result, HardsetError):
                future.set_exception(result)
            else:
                future.set_result(result)


def _send_all(outbox: SimpleQueue[object], pipe: Connection) -> None:
    with suppress(OSError):
        for message in iter(outbox.get, None):
            pipe.send(message)
        pipe.send(None)


def _serve(pipe: Connection) -> None:
    """Be a replica until the command says to end, or is gone."""
    settings, load = pipe.recv()
    engine = LocalEngine(settings, load)

    def reply(number: int, future: Future[Samples]) -> None:
        with suppress(OSError):
            pipe.send((number, future.exception() or future.result()))

    with suppress(EOFError, OSError):
        for item in map(WorkItem._make, iter(pipe.recv, None)):
            job = SamplingJob(item.messages, item.sampling, item.seed, item.n)
            job.future.add_done_callback(partial(reply, item.number))
            engine.submit(job)
    engine.close()
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    descriptor = int(sys.argv[1])
    os.set_inheritable(descriptor, False)
    _serve(Connection(descriptor))
