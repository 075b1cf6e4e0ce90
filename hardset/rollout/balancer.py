"""Which of several equal workers takes the next request."""

import logging
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

log = logging.getLogger("hardset")
_LONGEST_COOLDOWN = 30
_WARN_AT = 3


@dataclass
class _State:
    name: str
    load: int = 0
    failures: int = 0
    """The number of failures in a row."""
    cooldown_until: float = 0
    is_reported: bool = False
    """True once the user has been warned of this worker."""


class LoadBalancer:
    """A LoadBalancer gives each request to the least busy worker.

    A worker that has failed cools down, longer each time, and is then tried with one request.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self._states = [_State(name) for name in names]
        self._counting = threading.Lock()

    def choose(self, without: Collection[int] = ()) -> int | None:
        """Return the place of the worker to ask next, leaving out those in `without`.

        If any are left out, return None when there is no other, or all the others are cooling down. If none is left out
        and all are cooling down, return the one that is due first.
        """
        now = time.monotonic()
        others = {place: state for place, state in enumerate(self._states) if place not in without}
        ready = [
            place
            for place, state in others.items()
            if not state.failures or (state.cooldown_until <= now and not state.load)
        ]
        if ready:
            return min(ready, key=lambda place: others[place].load)
        if without:
            return None
        return min(others, key=lambda place: (others[place].cooldown_until, others[place].load))

    @contextmanager
    def busy(self, place: int) -> Iterator[None]:
        """Count a request towards the worker's load while the block runs."""
        with self._counting:
            self._states[place].load += 1
        try:
            yield
        finally:
            with self._counting:
                self._states[place].load -= 1

    def succeeded(self, place: int) -> None:
        self._states[place].failures = 0

    def failed(self, place: int, why: object) -> None:
        state = self._states[place]
        state.failures += 1
        state.cooldown_until = time.monotonic() + min(0.05 * 2 ** min(state.failures, 16), _LONGEST_COOLDOWN)
        if state.failures >= _WARN_AT and not state.is_reported and any(not each.failures for each in self._states):
            state.is_reported = True
            log.warning("going on without %s for now: %s", state.name, why)
