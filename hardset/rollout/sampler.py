"""Samples from one model: from the store if they are there, else bought once and stored."""

import asyncio
import logging
import time
from collections.abc import Iterator, Sequence
from functools import partial
from weakref import WeakValueDictionary

from hardset.data.manifest import ModelUsage, Tokens
from hardset.errors import HardsetError, RowError
from hardset.progress import Meter
from hardset.rollout.budget import MARGIN, Budget, Cap, Reservation, most_prompt_tokens
from hardset.rollout.engines.base import SLOW_SECONDS, Engine, Fault
from hardset.rollout.engines.pool import Engines, default_concurrency
from hardset.rollout.engines.watch import ReplyMonitor
from hardset.rollout.identity import identify
from hardset.rollout.prompts import Messages
from hardset.rollout.request import Completion, Request, conditions
from hardset.rollout.retry import Retrier
from hardset.rollout.settings import Generation
from hardset.rollout.store.beside import served_model_file
from hardset.rollout.store.writer import MOST_WAITING, Store
from hardset.rollout.streams import SELECT

log = logging.getLogger("hardset")
GRACE_SECONDS = 5
"""The seconds that a stopping run waits for requests in flight, which are paid for either way."""
_MOST_EARLY_FAILURES = 20
"""If this many requests fail before there is any sample, the run ends."""
_ROOM_SECONDS = 0.05
"""The least time between two checks of the disk's free space."""
_FIRST_BATCH = 4
"""The samples that a problem gets in its first round of the Batch API.

A round may take a day, so each later one doubles the number.
"""


class DeferredError(Exception):
    """A row's samples are to come from the Batch API, so it cannot go on in this command."""


class Sampler:
    """A Sampler gives one model's samples, from the store if they are there and otherwise from an engine.

    `sample` works between `start` and `stop`, on one event loop. No engine is opened until a sample is missing.
    """

    def __init__(
        self, settings: Generation, role: str, store: Store, engines: Engines, caps: Sequence[Cap] = ()
    ) -> None:
        self.settings = settings
        self.store = store
        self.identity = identify(settings)
        self.conditions = conditions(self.identity, settings)
        self.concurrency = settings.concurrency or default_concurrency(settings)
        self.usage = ModelUsage(role=role, model=settings.model or "", identity=self.identity)
        self.watch = ReplyMonitor(served_model_file(store.folder, self.identity))
        self._engines = engines
        self._budget = Budget(caps, settings)
        self._engine: Engine | None = None
        self._in_flight: set[asyncio.Task[dict[int, Completion]]] = set()
        self._request_locks: WeakValueDictionary[tuple[bytes, str], asyncio.Lock] = WeakValueDictionary()
        self._failed_requests = self._commits = self._samples_in_flight = 0
        # Bytes for the replies that may be on their way, at two for a token, and for the journal.
        self._room = 2 * self.concurrency * settings.samples_per_request * settings.max_tokens + (1 << 20)
        store.name(self.identity, settings.model or "")

    def start(self, meter: Meter) -> None:
        self._meter = meter
        self._slots = asyncio.Semaphore(self.concurrency)
        self.store_lock = asyncio.Lock()
        """The lock to hold while reading the store, as a commit may be under way on another thread."""
        self._room_checked = 0.0
        self._retrier = Retrier(self.settings.patience, self.settings.outage_seconds, self._probe, meter)
        self._fatal: HardsetError | None = None

    async def send_deferred(self) -> None:
        """Send for the samples of the rows that raised DeferredError. Only a sampler for the Batch API has any."""

    def count_reused(self, tokens: Tokens) -> None:
        self.usage.reused += tokens

    def reported(self) -> None:
        """Take note that the usage is now in a manifest. Only a sampler for the Batch API has anything to do then."""

    async def stop(self) -> None:
        if self._in_flight:
            await asyncio.wait(self._in_flight, timeout=GRACE_SECONDS)
        for task in self._in_flight:
            task.cancel()
        await asyncio.gather(*self._in_flight, return_exceptions=True)
        if self._engine:
            await self._engine.release()
            self._engine = None

    async def sample(self, messages: Messages, n: int, stream: str = SELECT, start: int = 0) -> list[Completion]:
        """Return samples `start` to n-1 of the stream.

        It waits for all of them, as taking those that finish first would favour short answers.
        """
        return await self.sample_of(Request(self.conditions, messages), n, stream, start)

    async def sample_of(self, request: Request, n: int, stream: str, start: int, most: int = 0) -> list[Completion]:
        """Return samples `start` to n-1 of a request. `most` is the largest n that the caller may come to want."""
        # A second caller for the same samples waits for the first, and then finds them in the store.
        async with self._request_locks.setdefault((request.key, stream), asyncio.Lock()):
            async with self.store_lock:
                have = self.store.samples(request, stream, n, start)
                if self.store.waiting > MOST_WAITING:
                    await self.store.commit_in_thread()
            if have:
                self.count_reused(tokens_of(list(have.values())))
            if missing := [index for index in range(start, n) if index not in have]:
                if self.settings.batch:
                    missing += await self._ahead(request, stream, n, most)
                try:
                    await self._fill(request, stream, missing, have)
                except ExceptionGroup as group:
                    raise first_cause(group) from None
        return [have[index] for index in range(start, n)]

    async def _ahead(self, request: Request, stream: str, n: int, most: int) -> list[int]:
        """Return the samples beyond n that are to be bought in the same round."""
        next_power_of_two = 1 << (n - 1).bit_length()
        end = min(max(next_power_of_two, _FIRST_BATCH), most)
        async with self.store_lock:
            stored = self.store.samples(request, stream, end, n) if end > n else {}
        return [index for index in range(n, end) if index not in stored]

    async def _fill(self, request: Request, stream: str, missing: list[int], have: dict[int, Completion]) -> None:
        """Buy the missing samples, and add them to `have`."""
        if warning := self.store.begin_buying(self.conditions):
            self.watch.warn("buyers", warning)
        async with asyncio.TaskGroup() as group:
            for run in runs_of(missing, min(self._open().max_samples, self.settings.samples_per_request)):
                group.create_task(self._buy(request, stream, run, have))

    async def _buy(self, request: Request, stream: str, run: list[int], have: dict[int, Completion]) -> None:
        """Buy one run of samples with retries, and ask again for any that the reply lacked."""
        async with self._slots:
            try:
                have |= await self._retrier.call(lambda: self._launch(request, stream, run))
            except RowError as error:
                self._count_failure(error)
                raise
            except HardsetError as error:
                await self._end_with(error)  # before the slot is free for another request
                raise
        if missing := [index for index in run if index not in have]:
            await self._fill(request, stream, missing, have)

    async def _end_with(self, error: HardsetError) -> None:
        """Send nothing more, and wait for the replies that a server has been paid for."""
        is_first = self._fatal is None
        if is_first:
            self._fatal = error
        if self._in_flight and self.settings.is_remote:
            _, slow = await asyncio.wait(self._in_flight, timeout=GRACE_SECONDS)
            if slow and is_first:
                log.warning("%s. First waiting for the %d requests that are under way", error, len(slow))
            await asyncio.gather(*map(asyncio.shield, slow), return_exceptions=True)

    def _allowed(self, prompt: int, wanted: int) -> int:
        """Return how many of the wanted samples the engine and the budget allow in a request now."""
        wanted = int(min(wanted, self._open().max_samples, self._budget.most_in_flight - self._samples_in_flight))
        return self._budget.affordable(prompt, max(wanted, 0))

    async def _launch(self, request: Request, stream: str, run: list[int]) -> dict[int, Completion]:
        """Send a request as soon as the budget allows, and return its samples by their index.

        It runs as its own task, so that a paid reply is stored even if the caller is cancelled.
        """
        prompt = most_prompt_tokens(request.messages) if self._budget.is_capped else 0
        while True:
            if self._fatal:
                raise self._fatal
            count = self._allowed(prompt, len(run))
            if count:
                break
            if not self._in_flight:
                raise self._budget.exhausted(prompt)
            await asyncio.wait(self._in_flight, return_when=asyncio.FIRST_COMPLETED)
        now = time.monotonic()
        if now > self._room_checked + _ROOM_SECONDS:
            self.store.check_room(self._room)
            self._room_checked = now
        task = asyncio.create_task(self._fetch(request, stream, run[:count], self._budget.reserve(prompt, count)))
        self._in_flight.add(task)
        self._samples_in_flight += count
        task.add_done_callback(partial(self._on_request_done, count))
        await asyncio.wait([task])
        return task.result()

    def _on_request_done(self, samples: int, task: asyncio.Task[dict[int, Completion]]) -> None:
        self._samples_in_flight -= samples
        self._in_flight.discard(task)
        if not task.cancelled():
            task.exception()  # or asyncio would log it, if the caller has gone

    async def _fetch(self, request: Request, stream: str, run: list[int], held: Reservation) -> dict[int, Completion]:
        """Generate a run of samples, and return them once they are committed to the store."""
        seed = request.seed(stream, run[0]) if self.settings.send_seed else None
        samples = await self._generate(request.messages, self.settings, seed, len(run), held)
        bought = {index: sample for index, sample in zip(run, samples, strict=False) if sample}
        self.store.put_samples(request, stream, bought)
        completions = list(bought.values())
        self._charge(completions)
        self._learn_the_billing(completions, request.messages)
        commits_before = self._commits
        await asyncio.sleep(0)  # replies that arrived together share one commit
        async with self.store_lock:
            if self._commits <= commits_before:
                self._commits += 1
                await self.store.commit_in_thread()
        return bought

    def _learn_the_billing(self, samples: Sequence[Completion], messages: Messages | None) -> None:
        if not self._budget.is_capped:
            return
        expected_prompt = most_prompt_tokens(messages) if messages else None
        self._budget.learn(samples, expected_prompt, self.watch.bills_beyond_the_limit)
        if self._budget.is_unbounded:
            self.watch.warn(
                "cap",
                f"the server bills tokens that max_tokens may not limit, so the cap now allows each sample {MARGIN} "
                "times the longest so far. It can still be overspent, by replies in flight that are longer than that",
            )

    async def _probe(self, n: int = 1, seed: int | None = None) -> None:
        """Send a tiny request, to see whether the engine works. Its reply is paid for, and not stored."""
        tiny = self.settings.model_copy(update={"max_tokens": 16})
        messages = [{"role": "user", "content": "Say yes."}]
        prompt = most_prompt_tokens(messages)
        if not self._budget.affordable(prompt, 1):
            raise self._budget.exhausted(prompt)
        samples = await self._generate(messages, tiny, seed, n, self._budget.reserve(prompt, 1))
        self._charge([sample for sample in samples if sample], count=False)

    async def _generate(
        self, messages: Messages, settings: Generation, seed: int | None, n: int, held: Reservation
    ) -> Sequence[Completion | None]:
        """Ask the engine for samples, and settle the reservation for what they cost.

        A request that may have been charged for without saying how much keeps its worst case.
        """
        started = time.monotonic()
        try:
            samples = await self._open().generate(messages, settings, seed, n)
        except (Fault, RowError) as fault:
            was_wasted = isinstance(fault, Fault) and fault.kind == "wasted"
            if not was_wasted and time.monotonic() - started < SLOW_SECONDS:
                held.settle(0, 0)
            raise
        if not any(samples):
            raise Fault("wasted", "the engine ended a reply before the model had finished")
        if self._budget.is_capped:
            billed = tokens_of([sample for sample in samples if sample])
            if billed.completion:
                held.settle(billed.prompt, billed.completion)
        return samples

    def _charge(self, samples: Sequence[Completion], count: bool = True) -> None:
        tokens = tokens_of(samples)
        self.usage.bought += tokens if count else tokens.model_copy(update={"samples": 0})
        self._meter.tokens += tokens.completion

    def _count_failure(self, error: RowError) -> None:
        if error.reason == "request_failed":
            self._failed_requests += 1
        has_samples = self.usage.bought.samples > 0 or self.usage.reused.samples > 0
        if self._failed_requests >= _MOST_EARLY_FAILURES and not has_samples:
            raise HardsetError(f"the first {_MOST_EARLY_FAILURES} requests all failed: {error.detail}")

    def _open(self) -> Engine:
        if self._engine is None:
            self._engine = self._engines.open(self.settings, self.identity, self.watch)
        return self._engine


def first_cause(error: BaseException) -> BaseException:
    """Return the one error to report out of a task group's.

    An error that ends the run comes before one that rejects a row.
    """
    if not isinstance(error, BaseExceptionGroup):
        return error
    return min(map(first_cause, error.exceptions), key=lambda cause: isinstance(cause, RowError))


def runs_of(indices: list[int], longest: int) -> Iterator[list[int]]:
    """Split the indices into consecutive runs, each of which one request can ask for with one seed."""
    run: list[int] = []
    for index in indices:
        if run and (index != run[-1] + 1 or len(run) == longest):
            yield run
            run = []
        run.append(index)
    yield run


def tokens_of(samples: Sequence[Completion]) -> Tokens:
    prompt = completion = 0
    for sample in samples:
        prompt += sample.prompt_tokens
        completion += sample.completion_tokens
    return Tokens(samples=len(samples), prompt=prompt, completion=completion)
