"""Replicas of a model in process, one for each GPU of a cluster or, without GPUs, for each node."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

import ray

from hardset.errors import HardsetError
from hardset.rollout.cluster.nodes import LOST, START_SECONDS, DriverContext, Node, nodes, start, why_lost
from hardset.rollout.engines.base import Fault
from hardset.rollout.engines.local import Backend, CrashError, LocalEngine, Samples
from hardset.rollout.engines.replicas import Replicas
from hardset.rollout.identity import identify, locate
from hardset.rollout.prompts import Messages
from hardset.rollout.settings import MOST_IN_FLIGHT, Endpoint, Sampling

Load = Callable[[Endpoint], Backend]


def places(settings: Endpoint) -> list[tuple[Node, dict[str, int]]]:
    """Return each replica's node, and the resources that it takes there.

    The nodes take turns, so that fewer replicas are spread too.
    """
    found = nodes(settings.ray_address or "")
    if any(node.gpus for node in found):
        gpus = settings.engine_options.get("tensor_parallel_size", 1)
        turns = sorted((turn, node) for node in found for turn in range(node.gpus // gpus))
        chosen = [(node, {"num_gpus": gpus, "num_cpus": min(node.cpus * gpus // node.gpus, 4)}) for _, node in turns]
    else:
        chosen = [(node, {"num_cpus": node.cpus}) for node in found if node.cpus]
    if not chosen:
        raise HardsetError("no node of the Ray cluster has a CPU, or as many GPUs as tensor_parallel_size")
    return chosen[: settings.replicas]


class Cluster(Replicas):
    """A Cluster is an engine whose replicas are Ray actors."""

    def __init__(self, settings: Endpoint, identity: str, load: Load) -> None:
        pinned = settings.model_copy(update={"revision": locate(settings).commit, "ray_address": None})
        self._replicas = [_Replica(node, needs, pinned, identity, load) for node, needs in places(settings)]
        super().__init__({f"replica {place} on {each.node.name}": each for place, each in enumerate(self._replicas)})

    def close(self) -> None:
        for replica in self._replicas:
            replica.close()


class _Replica:
    """This is the command's side of one replica. If its actor dies, the next request starts another."""

    def __init__(self, node: Node, needs: dict[str, int], settings: Endpoint, identity: str, load: Load) -> None:
        self.node = node
        self.max_samples = settings.samples_per_request
        self._start = partial(start, _Actor, node, settings, identity, load, max_concurrency=MOST_IN_FLIGHT, **needs)
        self._actor: Any = self._start()
        self._ready: Any = None
        self._has_worked = False

    async def generate(self, messages: Messages, sampling: Sampling, seed: int | None, n: int) -> Samples:
        if not self._actor:
            self._actor = self._start()
        actor = self._actor
        try:
            if self._ready is not actor:
                await asyncio.wait_for(actor.ready.remote(), START_SECONDS)
                self._ready = actor
            result = await actor.generate.remote(messages, Sampling.pick(dict(sampling)), seed, n)
        except (*LOST, TimeoutError) as error:
            raise self._lost(actor, why_lost(error)) from None
        if isinstance(result, CrashError) and self._has_worked:  # such as a GPU's fault, which another may not have
            raise self._lost(actor, str(result))
        if isinstance(result, HardsetError):
            raise result
        self._has_worked = True
        samples: Samples = result
        return samples

    async def release(self) -> None:
        """Do nothing. The model stays loaded for the next stage; `close` unloads it."""

    def close(self) -> None:
        if self._actor:
            ray.kill(self._actor)
        self._actor = None

    def _lost(self, actor: Any, why: str) -> Fault:
        if actor is self._actor:
            self.close()
        return Fault("unreachable", f"lost the model on {self.node.name}: {why}")


class _Actor:
    """This is the node's side of one replica, which runs the model."""

    def __init__(self, context: DriverContext, settings: Endpoint, identity: str, load: Load) -> None:
        context.enter()
        if identify(settings) != identity:
            raise HardsetError(f"its {settings.model} has other weights than this machine's")
        self._engine = LocalEngine(settings, load)

    async def ready(self) -> None:
        pass

    async def generate(
        self, messages: Messages, sampling: dict[str, Any], seed: int | None, n: int
    ) -> Samples | HardsetError:
        """Return the samples, or else the error. Ray would wrap an error that is raised in a traceback."""
        try:
            return await self._engine.generate(messages, Sampling.model_construct(**sampling), seed, n)
        except HardsetError as error:
            return error
