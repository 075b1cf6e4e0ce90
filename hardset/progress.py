"""How far the work at hand has come. The command line draws it; a program gets it as log lines."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TypeVar

T = TypeVar("T")
log = logging.getLogger("hardset")
LOG_SECONDS = 10
_NOTICEABLE_SECONDS = 1


@dataclass
class Meter:
    """A Meter holds the progress of one piece of work."""

    label: str
    total: int
    unit: str = "rows"
    done: int = 0
    tokens: int = 0
    free: int = 0
    """The part of `done` that was there from an earlier run, and so says nothing of the pace."""
    status: str = ""
    """The reason that the work is held up, if there is one. It is shown in place of the pace."""
    started: float = field(default_factory=time.monotonic)

    def __str__(self) -> str:
        elapsed = max(time.monotonic() - self.started, 1e-9)
        progress = f"{self.label}: {self.done:,}/{self.total:,} {self.unit}"
        if self.status:
            return f"{progress}, {self.status}"
        parts = [progress]
        if self.tokens:
            parts.append(f"{self.tokens / elapsed:,.0f} tokens/s")
        if self.free < self.done < self.total:
            left = elapsed / (self.done - self.free) * (self.total - self.done)
            parts.append(f"{timedelta(seconds=round(left))} left")
        else:
            parts.append(f"{timedelta(seconds=round(elapsed))} elapsed")
        return ", ".join(parts)


@contextmanager
def _as_log_lines(meter: Meter) -> Iterator[None]:
    finished = threading.Event()

    def tick() -> None:
        while not finished.wait(LOG_SECONDS):
            log.info("%s", meter)

    threading.Thread(target=tick, daemon=True).start()
    try:
        yield
    finally:
        finished.set()


display: ContextVar[Callable[[Meter], AbstractContextManager[object]]] = ContextVar("display", default=_as_log_lines)


@contextmanager
def track(label: str, total: int, unit: str = "rows") -> Iterator[Meter]:
    """Show a meter while the block runs, and log it at the end."""
    meter = Meter(label, total, unit)
    with display.get()(meter):
        yield meter
    is_worth_a_line = meter.tokens or time.monotonic() - meter.started >= _NOTICEABLE_SECONDS
    log.log(logging.INFO if is_worth_a_line else logging.DEBUG, "%s", meter)


def counted(label: str, items: Iterable[T], total: int) -> Iterator[T]:
    """Yield the items, and show how many are done."""
    with track(label, total) as meter:
        for item in items:
            yield item
            meter.done += 1
