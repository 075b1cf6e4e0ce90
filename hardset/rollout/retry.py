"""When to ask again, and whether a request that keeps failing is the row's fault or the server's."""

import asyncio
import logging
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import TypeVar

from hardset.errors import HardsetError, RowError
from hardset.progress import Meter
from hardset.rollout.engines.base import SLOW_SECONDS, Fault

T = TypeVar("T")
log = logging.getLogger("hardset")

TRIES = 3
"""The fewest tries before giving up, and the most for a request that may be charged for each time."""
RATE_LIMIT_SECONDS = 600
"""The seconds for which a rate limit may let nothing through before the run ends."""
_LONGEST_PAUSE = 10
"""Seconds between two looks at a server that is down."""


class Retrier:
    """A Retrier repeats failed requests, and waits out rate limits and outages.

    All the requests to one engine share it.
    """

    def __init__(
        self, patience: float, outage_patience: float, probe: Callable[[], Awaitable[object]], meter: Meter
    ) -> None:
        """Take the limits on waiting, and a `probe`: the smallest request that shows if the engine works at all."""
        self._patience, self._outage_patience = patience, outage_patience
        self._probe, self._meter = probe, meter
        self._probing = asyncio.Lock()
        self._replies = self._outages = 0
        self._last_reply = time.monotonic()
        self._under_way: list[float] = []
        """The start time of each attempt that has not ended."""
        self._paused_until = 0.0
        self._last_warning = -float("inf")
        self._gave_up: HardsetError | None = None

    async def call(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Return the first success. Raises RowError if only this request fails, and HardsetError if every one does."""
        outages_before, has_had_a_last_try = self._outages, False
        faults: Counter[str] = Counter()
        waited = 0.0
        while True:
            while (pause := self._paused_until - time.monotonic()) > 0:
                await asyncio.sleep(pause)
            started, replies, outages = time.monotonic(), self._replies, self._outages
            try:
                return await self._attempt(attempt)
            except Fault as caught:
                fault = caught
            faults[fault.kind] += 1
            # A gateway that gives up on a long generation fails late, and the tokens may be charged all the same.
            if fault.kind == "failed" and time.monotonic() - started > SLOW_SECONDS:
                faults["slow"] += 1
            if fault.kind == "busy":
                await self._wait_out(fault, faults["busy"])
                continue
            if fault.kind == "unreachable":
                waited += time.monotonic() - started
            is_spent = fault.kind == "refused" or faults["wasted"] + faults["slow"] >= TRIES
            if not (is_spent or self._is_out_of_patience(fault, faults, waited)):
                backoff = min(0.05 * 2 ** min(faults.total(), 16), self._patience / 5) * random.uniform(0.5, 1)
                delay = min(max(backoff, fault.retry_after or 0), RATE_LIMIT_SECONDS)
                waited += delay
                await asyncio.sleep(delay)
                continue
            await self._wait_for_the_engine(fault, replies)
            # A prompt that brings the server down each time must not be tried for ever.
            if self._outages > outages and self._outages <= outages_before + TRIES:
                faults, waited = Counter(), 0.0
            elif is_spent or has_had_a_last_try:
                raise RowError("request_failed", str(fault))
            else:  # the server may have come back only just now
                has_had_a_last_try = True

    async def _attempt(self, attempt: Callable[[], Awaitable[T]]) -> T:
        started = time.monotonic()
        self._under_way.append(started)
        try:
            result = await attempt()
        finally:
            self._under_way.remove(started)
        self._replies += 1
        self._last_reply = time.monotonic()
        return result

    def _is_out_of_patience(self, fault: Fault, faults: Counter[str], waited: float) -> bool:
        never_reached = fault.kind == "unreachable" and not self._replies
        return faults["failed"] + faults["unreachable"] >= TRIES and (never_reached or waited >= self._patience)

    async def _wait_out(self, fault: Fault, tries: int) -> None:
        """Sleep through a rate limit. Raises HardsetError if that would take too long."""
        now = time.monotonic()
        backoff = min(0.1 * 2 ** min(tries, 16), 30) * random.uniform(0.5, 1)
        delay = fault.retry_after or backoff
        # A refusal comes at once, so a request that has been out for long was accepted, and is generating.
        is_generating = any(now - started > RATE_LIMIT_SECONDS / 20 for started in self._under_way)
        stalled = tries > TRIES and now - self._last_reply > RATE_LIMIT_SECONDS and not is_generating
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

    async def _wait_for_the_engine(self, fault: Fault, replies_before: int) -> None:
        """Return once the engine has answered some other request.

        An outage is waited out, and anything else is raised.
        """
        async with self._probing:
            if self._gave_up:
                raise self._gave_up
            is_answering = self._replies > replies_before
            if is_answering:
                return
            probe_fault = await self._failing_probe(1 if fault.kind == "unreachable" else TRIES)
            if not probe_fault:
                return
            # A server that has never answered, and does not say that it is away, is more likely set up wrongly.
            may_come_back = (self._replies > 0 or probe_fault.is_away) and probe_fault.kind != "refused"
            if may_come_back and await self._comes_back(probe_fault):
                self._outages += 1
                return
            self._gave_up = HardsetError(f"{fault}; check the server, then run this again to resume")
            raise self._gave_up

    async def _failing_probe(self, tries: int) -> Fault | None:
        """Probe the engine up to `tries` times. Return None if it answers, and otherwise the last fault."""
        last = None
        for _ in range(tries):
            try:
                await self._attempt(self._probe)
            except Fault as fault:
                last = fault
            else:
                return None
        return last

    async def _comes_back(self, fault: Fault) -> bool:
        """Wait for a server that is down, and say whether it came back in time."""
        if self._outage_patience <= self._patience:
            return False
        began, most = time.monotonic(), timedelta(seconds=round(self._outage_patience))
        log.warning("%s; waiting up to %s for it to come back", fault, most)
        try:
            while (waited := time.monotonic() - began) < self._outage_patience:
                self._meter.status = f"the server is down, waited {timedelta(seconds=round(waited))} of {most}"
                await asyncio.sleep(min(0.05 + waited / 4, _LONGEST_PAUSE))
                if not await self._failing_probe(1):
                    log.info("the server is back")
                    return True
            return False
        finally:
            self._meter.status = ""
