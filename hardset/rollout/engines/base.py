"""The interface that every engine has, and the ways in which it may fail."""

from collections.abc import Sequence
from typing import Literal, Protocol

from hardset.rollout.prompts import Messages
from hardset.rollout.request import Completion
from hardset.rollout.settings import Sampling

FaultKind = Literal["unreachable", "failed", "busy", "wasted", "refused"]
SLOW_SECONDS = 30
"""A request that fails after this long may have been generating, and may be charged for."""


class Fault(Exception):
    """A request failed, and asking again may help.

    `unreachable`: no connection. `failed`: a 5xx, a dropped connection or a garbled reply. `busy`: a rate limit.
    `wasted`: it may have been charged for, yet gave nothing. `refused`: the server objects to this request.
    """

    def __init__(self, kind: FaultKind, message: str, retry_after: float | None = None, is_away: bool = False) -> None:
        """Describe the failure. `is_away` is set if the server says that it is overloaded or restarting."""
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after
        self.is_away = is_away


class Engine(Protocol):
    """An Engine generates samples from one model."""

    @property
    def max_samples(self) -> int:
        """Return the most samples worth asking for at once. The number falls when a server turns out to give fewer."""

    async def generate(
        self, messages: Messages, sampling: Sampling, seed: int | None, n: int
    ) -> Sequence[Completion | None]:
        """Return up to `n` samples, the i-th seeded `seed + i`. None stands for one that failed.

        Raises Fault if it is worth asking again, RowError if this prompt cannot be answered, and HardsetError if no
        prompt can.
        """

    async def release(self) -> None:
        """Let go of whatever is tied to the running event loop."""
