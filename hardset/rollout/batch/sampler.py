"""A sampler that gathers what a stage is missing into batches, in place of waiting for it.

A stage is always worked out again from its input and the store. So each run of the command is one round: it collects
what has come back, takes every row as far as the store allows, and submits what the rows want next.
"""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from typing import IO, TYPE_CHECKING, NamedTuple

from hardset.data.manifest import Tokens
from hardset.errors import BatchPendingError, HardsetError, RowError
from hardset.progress import Meter
from hardset.rollout.batch.ledger import Entry, Failure, Ledger
from hardset.rollout.batch.lines import SampleRange, outcome
from hardset.rollout.batch.provider import ENDED, Provider, provider_at
from hardset.rollout.budget import Cap, most_prompt_tokens
from hardset.rollout.engines.address import Address
from hardset.rollout.engines.pool import Engines
from hardset.rollout.engines.server import ServerEngine
from hardset.rollout.request import Completion, Conditions, Request
from hardset.rollout.retry import TRIES
from hardset.rollout.sampler import DeferredError, Sampler, runs_of, tokens_of
from hardset.rollout.settings import Generation
from hardset.rollout.store.beside import batches_folder
from hardset.rollout.store.files import lock
from hardset.rollout.store.writer import MOST_WAITING, Store

if TYPE_CHECKING:
    from openai.types import Batch

MOST_REQUESTS, MOST_BYTES = 50_000, 190_000_000
"""The most requests and bytes that OpenAI allows in one batch."""
_COME_BACK = "Run the same command again later, to collect the replies and go on."


class _Stored(NamedTuple):
    """This record holds as much of a request as the store needs."""

    conditions: Conditions
    key: bytes


class BatchSampler(Sampler):
    """This sampler gathers the missing samples into batches, and defers the rows that need them."""

    def __init__(
        self, settings: Generation, role: str, store: Store, engines: Engines, caps: Sequence[Cap], stage: str
    ) -> None:
        super().__init__(settings, role, store, engines, caps)
        self._ledger = Ledger(batches_folder(store.folder, self.conditions))
        self._owner = f"{stage}/{role}"
        self._unread = Tokens()
        """The tokens that were collected and not yet read from the store.

        They count as bought, and must not count again when they are read.
        """
        for entry in self._ledger.entries():
            self._count_as_bought(entry)

    def start(self, meter: Meter) -> None:
        super().start(meter)
        self._held = ExitStack()
        self._has_collected = self._has_probed = False
        self._gathered: list[Entry] = []
        self._queued: set[tuple[bytes, str, int]] = set()
        self._file: IO[bytes] | None = None
        self._over_budget: HardsetError | None = None

    async def stop(self) -> None:
        self._held.close()
        await super().stop()

    def count_reused(self, tokens: Tokens) -> None:
        shared = {name: min(count, getattr(self._unread, name)) for name, count in tokens}
        self._unread = Tokens(**{name: count - shared[name] for name, count in self._unread})
        super().count_reused(Tokens(**{name: count - shared[name] for name, count in tokens}))

    def reported(self) -> None:
        for entry in self._ledger.entries():
            if entry.collected and entry.owner == self._owner:
                self._ledger.forget(entry)

    async def send_deferred(self) -> None:
        if self._over_budget and not self._gathered:
            raise self._over_budget
        assert self._file
        self._file.close()
        async with provider_at(Address(self.settings), self._ledger) as provider:
            for entry in self._gathered:
                self._ledger.save(entry)
            names = [(await provider.submitted(entry)).id for entry in self._gathered]
        requests = sum(entry.requests for entry in self._gathered)
        raise BatchPendingError(
            f"Submitted {requests:,} requests to the Batch API, as {', '.join(names)}. {_COME_BACK}"
        )

    async def _fill(self, request: Request, stream: str, missing: list[int], have: dict[int, Completion]) -> None:
        """Take the missing samples from the collected batches, or else gather them and raise DeferredError."""
        async with self.store_lock:
            await self._ensure_collected()
            stored = self.store.samples(request, stream, missing[-1] + 1, missing[0])
            have |= stored
            missing = [index for index in missing if index not in stored]
            if not missing:
                return self.count_reused(tokens_of(list(stored.values())))
            failure = self._failures.by_request.get(f"{request.key.hex()}-{stream}")
            if failure and (failure.reason != "request_failed" or len(failure.batches) >= TRIES):
                raise RowError(failure.reason, f"{failure.detail} (a run without --batch asks again)")
            await self._ensure_probed()
        if missing := [index for index in missing if (request.key, stream, index) not in self._queued]:
            for run in runs_of(missing, min(self._open().max_samples, self.settings.samples_per_request)):
                self._gather(request, stream, run)
        raise DeferredError

    async def _ensure_probed(self) -> None:
        """Learn which fields the server takes from one tiny request, and not from a whole batch that fails."""
        if not self._has_probed:
            try:
                await self._retrier.call(lambda: self._probe(n=2, seed=0 if self.settings.send_seed else None))
            except HardsetError as error:
                self._fatal = HardsetError(error.detail) if isinstance(error, RowError) else error
                raise self._fatal from None
            self._has_probed = True

    def _gather(self, request: Request, stream: str, run: list[int]) -> None:
        """Add a request to this round, if there is room for it."""
        prompt, engine = most_prompt_tokens(request.messages), self._open()
        if sum(entry.requests for entry in self._gathered) >= (self.settings.concurrency or math.inf):
            return
        run = run[: self._budget.affordable(prompt, len(run))]
        if not run:
            self._over_budget = self._budget.exhausted(prompt)
            return
        assert isinstance(engine, ServerEngine)
        seed = request.seed(stream, run[0]) if self.settings.send_seed else None
        call = engine.dialect.call(request.messages, self.settings, seed, len(run), {*engine.dialect.refused, "stream"})
        line = SampleRange(request.key, stream, run[0], len(run)).line(call)
        self._budget.reserve(prompt, len(run))
        if not self._file or self._gathered[-1].requests == MOST_REQUESTS or self._file.tell() + len(line) > MOST_BYTES:
            if self._file:
                self._file.close()
            self._gathered.append(Entry(owner=self._owner, endpoint=f"/v1/{call.path}"))
            self._file = self._held.enter_context(self._ledger.requests_file(self._gathered[-1]).open("wb"))
        self._file.write(line)
        self._gathered[-1].requests += 1
        self._queued.update((request.key, stream, index) for index in run)

    async def _ensure_collected(self) -> None:
        """Put the replies of every batch that has ended in the store. Raises BatchPendingError if one has not."""
        if self._fatal:
            raise self._fatal
        if self._has_collected:
            return
        try:
            await self._collect_all()
        except HardsetError as error:
            self._fatal = error
            raise
        self._has_collected = True

    async def _collect_all(self) -> None:
        self._ledger.folder.mkdir(parents=True, exist_ok=True)
        held = lock(self._ledger.folder / "ledger")
        if not held:
            raise HardsetError("another hardset is submitting batches of this model to this store; wait for it to end")
        self._held.callback(held.release)
        self._ledger.clear_leftovers()
        self._failures = self._ledger.failures()
        running = []
        async with provider_at(Address(self.settings), self._ledger) as provider:
            for entry in (each for each in self._ledger.entries() if not each.collected):
                batch = await provider.submitted(entry)
                if batch.status in ENDED:
                    await self._collect(provider, entry, batch)
                else:
                    done = batch.request_counts.completed if batch.request_counts else 0
                    running.append(f"{batch.id} has done {done:,} of {entry.requests:,} requests")
        if running:
            raise BatchPendingError(f"The Batch API is still at work: {'; '.join(running)}. {_COME_BACK}")

    async def _collect(self, provider: Provider, entry: Entry, batch: "Batch") -> None:
        """Store the replies of a batch that has ended, and note its failures in the ledger."""
        address = Address(self.settings)
        tokens = Tokens()
        fatal: HardsetError | None = None
        async for line in provider.results(batch, self._ledger.folder / "download.jsonl"):
            asked = SampleRange.read(line["custom_id"])
            match outcome(line, asked, self.settings, self.watch, address):
                case RowError() as error:
                    name = f"{asked.request_key.hex()}-{asked.stream}"
                    failure = Failure(reason=error.reason, detail=error.detail, batches=set())
                    self._failures.by_request.setdefault(name, failure).batches.add(entry.name)
                case HardsetError() as error:
                    fatal = error
                case dict() as samples if samples:
                    self.store.put_samples(_Stored(self.conditions, asked.request_key), asked.stream, samples)
                    self._learn_the_billing(list(samples.values()), None)
                    tokens += tokens_of(list(samples.values()))
            if self.store.waiting > MOST_WAITING:
                await self.store.commit_in_thread()
        await self.store.commit_in_thread()
        self._ledger.save_failures(self._failures)
        entry.collected = tokens
        self._ledger.save(entry)
        self._count_as_bought(entry)
        if batch.status == "failed":
            errors = batch.errors.data if batch.errors else None
            why = "; ".join(str(each.message) for each in errors or ())
            raise HardsetError(
                f"{batch.id} failed: {address.hide(why)}. Running this again submits its requests anew; if there were "
                "too many for your account, --concurrency limits a round"
            )
        if fatal:
            raise fatal

    def _count_as_bought(self, entry: Entry) -> None:
        """Count a collected batch of this stage towards its usage and its cap.

        The stage's manifest and its cap count all its rounds, whichever command collected them.
        """
        tokens = entry.collected
        if tokens and entry.owner == self._owner:
            self.usage.bought += tokens
            self._unread += tokens
            self._budget.reserve(0, 0).settle(tokens.prompt, tokens.completion)
