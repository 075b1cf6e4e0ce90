"""Several engines of one model as one: servers, or a cluster's actors."""

import asyncio
from collections.abc import Mapping, Sequence

from hardset.rollout.balancer import LoadBalancer
from hardset.rollout.engines.base import Engine, Fault
from hardset.rollout.prompts import Messages
from hardset.rollout.request import Completion
from hardset.rollout.settings import Sampling


class Replicas:
    """This engine shares requests out among several engines of one model.

    A request keeps its seed wherever it goes, so the samples do not depend on which were up.
    """

    def __init__(self, engines: Mapping[str, Engine]) -> None:
        self._engines = list(engines.values())
        self._balancer = LoadBalancer(list(engines))
        self._faults: dict[int, Fault] = {}

    @property
    def max_samples(self) -> int:
        return min(engine.max_samples for engine in self._engines)

    async def generate(
        self, messages: Messages, sampling: Sampling, seed: int | None, n: int
    ) -> Sequence[Completion | None]:
        tried: list[int] = []
        while (place := self._balancer.choose(tried)) is not None:
            tried.append(place)
            try:
                with self._balancer.busy(place):
                    samples = await self._engines[place].generate(messages, sampling, seed, n)
            except Fault as error:
                if error.kind != "refused":
                    self._balancer.failed(place, error)
                if error.kind not in ("unreachable", "busy"):  # it may have been charged for, which the caller counts
                    raise
                self._faults[place] = error
            else:
                self._faults.pop(place, None)
                self._balancer.succeeded(place)
                return samples
        # A dead one must not end the run while another only asks us to wait.
        fault = min(self._faults.values(), key=lambda each: each.kind != "busy", default=None)
        if fault is None or (fault.kind != "busy" and len(self._faults) < len(self._engines)):
            raise Fault("failed", str(fault or "every replica failed in turn"))
        raise Fault(fault.kind, str(fault), fault.retry_after)

    async def release(self) -> None:
        await asyncio.gather(*(engine.release() for engine in self._engines))
