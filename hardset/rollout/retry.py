"""When to ask again, and whether a request that keeps failing is the row's fault or the server's."""

import asyncio
import logging
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from hardset.errors import HardsetError, RowError
from hardset.rollout.engines.base import Fault

T = TypeVar("T")
log = logging.getLogger("hardset")

TRIES = 3
"""The fewest tries before giving up, and the most for a request that may be charged for each time."""
SLOW_SECONDS = 30
RATE_LIMIT_SECONDS = 600
"""How long a rate limit may let nothing through before the run ends."""


class Retrier:
    """Shared by all requests to one engine."""

    def __init__(self, patience: float, probe: Callable[[], Awaitable[object]]) -> None:
        """`probe` makes the smallest request that shows whether the engine works at all."""
        self._patience = patience
        self._probe = probe
        self._probing = asyncio.Lock()
        self._replies = 0
        self._last_reply = time.monotonic()
        self._paused_until = 0.0
        self._last_warning = -float("inf")

    async def call(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """The first success. Raises RowError if only this request fails, and HardsetError if every one does."""
        faults: Counter[str] = Counter()
        waited = 0.0
        while True:
            while (pause := self._paused_until - time.monotonic()) > 0:
                await asyncio.sleep(pause)
            started, replies = time.monotonic(), self._replies
            try:
                return self._replied(await attempt())
            except Fault as fault:
                faults[fault.kind] += 1
                # A gateway that gives up on a long generation fails late, and the tokens may be charged all the same.
                faults["slow"] += fault.kind == "failed" and time.monotonic() - started > SLOW_SECONDS
                if fault.kind == "busy":
                    await self._wait_out(fault, faults["busy"])
                    continue
                if fault.kind == "unreachable":
                    waited += time.monotonic() - started
                if self._is_hopeless(fault, faults, waited):
                    raise await self._blame(fault, replies) from None
                backoff = min(0.05 * 2 ** min(faults.total(), 16), self._patience / 5) * random.uniform(0.5, 1)
                delay = min(max(backoff, fault.retry_after or 0), RATE_LIMIT_SECONDS)
                waited += delay
                await asyncio.sleep(delay)

    def _replied(self, result: T) -> T:
        self._replies += 1
        self._last_reply = time.monotonic()
        return result

    def _is_hopeless(self, fault: Fault, faults: Counter[str], waited: float) -> bool:
        if fault.kind == "refused" or faults["wasted"] + faults["slow"] >= TRIES:
            return True
        never_reached = fault.kind == "unreachable" and not self._replies
        return faults["failed"] + faults["unreachable"] >= TRIES and (never_reached or waited >= self._patience)

    async def _wait_out(self, fault: Fault, tries: int) -> None:
        now = time.monotonic()
        backoff = min(0.1 * 2 ** min(tries, 16), 30) * random.uniform(0.5, 1)
        delay = fault.retry_after or backoff
        stalled = tries > TRIES and now - self._last_reply > RATE_LIMIT_SECONDS
        if stalled or delay > RATE_LIMIT_SECONDS:
            raise HardsetError(
                f"{fault}; it would take over {RATE_LIMIT_SECONDS // 60} minutes, so run this again later"
            )
        if now - self._last_warning > 60:
            self._last_warning = now
            log.warning("%s; waiting (a lower --concurrency avoids this)", fault)
        if fault.retry_after:  # the server has said when, and that holds for every request
            self._paused_until = max(self._paused_until, now + delay)
        await asyncio.sleep(delay)

    async def _blame(self, fault: Fault, replies_before: int) -> HardsetError:
        if fault.kind != "unreachable":
            async with self._probing:
                for _ in range(TRIES):
                    if self._replies == replies_before:
                        with suppress(Fault):
                            self._replied(await self._probe())
            if self._replies > replies_before:
                return RowError("request_failed", str(fault))
        return HardsetError(f"{fault}; check the server, then run this again to resume")
