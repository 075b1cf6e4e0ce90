"""Which of several equal workers takes the next request."""

import logging
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

log = logging.getLogger("hardset")
_LONGEST_REST = 30
_WARN_AT = 3


@dataclass
class _State:
    name: str
    load: int = 0
    failures: int = 0
    """In a row."""
    rests_until: float = 0
    is_reported: bool = False


class LoadBalancer:
    """The least busy goes next. One that has failed rests, longer each time, and is then tried with one request."""

    def __init__(self, names: Sequence[str]) -> None:
        self._states = [_State(name) for name in names]
        self._counting = threading.Lock()

    def choose(self, without: Collection[int] = ()) -> int | None:
        """None if there is no other to ask, or all the others are resting."""
        now = time.monotonic()
        others = {place: state for place, state in enumerate(self._states) if place not in without}
        ready = [p for p, own in others.items() if not own.failures or (own.rests_until <= now and not own.load)]
        if ready:
            return min(ready, key=lambda place: others[place].load)
        return None if without else min(others, key=lambda place: (others[place].rests_until, others[place].load))

    @contextmanager
    def busy(self, place: int) -> Iterator[None]:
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
        state.rests_until = time.monotonic() + min(0.05 * 2 ** min(state.failures, 16), _LONGEST_REST)
        if state.failures >= _WARN_AT and not state.is_reported and any(not each.failures for each in self._states):
            state.is_reported = True
            log.warning("going on without %s for now: %s", state.name, why)
