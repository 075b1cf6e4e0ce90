"""Choosing an engine, and keeping a loaded model from one stage to the next."""

import logging
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from hardset.data.digest import canonical_json
from hardset.errors import require_extra
from hardset.rollout.engines.base import Engine
from hardset.rollout.engines.gpus import lay_out
from hardset.rollout.engines.local import Backend, LocalEngine
from hardset.rollout.engines.processes import LocalReplicas
from hardset.rollout.engines.replicas import Replicas
from hardset.rollout.engines.watch import ReplyMonitor
from hardset.rollout.settings import Endpoint

if TYPE_CHECKING:
    from hardset.rollout.cluster.engines import Cluster

_OF_THE_LOAD = {"engine_options", "ray_address", "replicas"}
_GPU_DRIVERS = [Path("/dev/nvidiactl"), Path("/dev/kfd"), Path("/dev/dxg")]
log = logging.getLogger("hardset")


def engine_name(settings: Endpoint) -> str:
    """Return the name of the engine to use on this machine. Each node of a cluster makes its own choice."""
    if settings.is_remote:
        return "openai"
    if settings.engine:
        return settings.engine
    if find_spec("vllm"):
        import torch

        if torch.cuda.device_count():
            return "vllm"
    return "transformers"


def default_concurrency(settings: Endpoint) -> int:
    """Return the requests to keep in flight: 256 for each vLLM in process, and 32 for each server or other replica."""
    if settings.ray_address and not settings.is_remote:
        require_engine(settings)
        from hardset.rollout.cluster.engines import places

        return sum(256 if "num_gpus" in needs else 32 for _, needs in places(settings))
    if settings.is_remote:
        return 32 * max(len(settings.base_urls), 1)
    replicas = settings.replicas or _gpu_count() or 1
    return replicas * (256 if engine_name(settings) == "vllm" else 32)


def _gpu_count() -> int:
    """Count this machine's GPUs.

    It asks torch only if a driver is there, as importing torch takes seconds that a run from the store need not spend.
    """
    if "torch" not in sys.modules:
        may_have_gpus = find_spec("torch") is not None and any(map(Path.exists, _GPU_DRIVERS))
        if not may_have_gpus:
            return 0
    import torch

    return torch.cuda.device_count()


def require_engine(settings: Endpoint) -> None:
    """Raise HardsetError if the extra that the engine needs is not installed."""
    if settings.ray_address:
        require_extra("ray", "a Ray address")
    elif (name := engine_name(settings)) != "openai":
        extra = "vllm" if name == "vllm" else "local"
        require_extra(extra, f"running {settings.model} in process", ", or pass --base-url to use a server")


class Engines:
    """This class opens engines. It keeps at most one model loaded, so that two never compete for a GPU's memory."""

    def __init__(self) -> None:
        self._loaded: LocalEngine | LocalReplicas | Cluster | None = None
        self._key = ""

    def open(self, settings: Endpoint, identity: str, watch: ReplyMonitor) -> Engine:
        if settings.is_remote:
            return _servers(settings, watch)
        require_engine(settings)
        key = canonical_json([identity, engine_name(settings), settings.model_dump(include=_OF_THE_LOAD)])
        if self._loaded is None or key != self._key:
            self.close()
            if settings.ray_address:
                from hardset.rollout.cluster import engines

                self._loaded = engines.Cluster(settings, identity, _load)
            else:
                self._loaded = _on_this_machine(settings)
            self._key = key
        return self._loaded

    def close(self) -> None:
        if self._loaded:
            self._loaded.close()
            self._loaded = None


def _on_this_machine(settings: Endpoint) -> LocalEngine | LocalReplicas:
    layout = lay_out(settings, engine_name(settings))
    if len(layout.environments) == 1:
        return LocalEngine(layout.settings, _load)
    log.info("loading %d replicas of %s", len(layout.environments), settings.model)
    return LocalReplicas(layout, _load)


def _servers(settings: Endpoint, watch: ReplyMonitor) -> Engine:
    from hardset.rollout.engines.server import ServerEngine

    if len(settings.base_urls) < 2:
        return ServerEngine(settings, watch)
    of_each = {url: settings.model_copy(update={"base_url": url}) for url in settings.base_urls}
    return Replicas({url: ServerEngine(own, watch) for url, own in of_each.items()})


def _load(settings: Endpoint) -> Backend:
    if engine_name(settings) == "vllm":
        from hardset.rollout.engines.vllm_backend import VllmBackend

        return VllmBackend(settings)
    from hardset.rollout.engines.transformers_backend import TransformersBackend

    return TransformersBackend(settings)
