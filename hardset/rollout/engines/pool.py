"""Choosing an engine, and keeping a loaded model from one stage to the next."""

from importlib.util import find_spec

from hardset.data.digest import canonical_json
from hardset.errors import require_extra
from hardset.rollout.engines.base import Engine
from hardset.rollout.engines.local import Backend, LocalEngine
from hardset.rollout.settings import Endpoint


def engine_name(settings: Endpoint) -> str:
    if settings.is_remote:
        return "openai"
    if settings.engine:
        return settings.engine
    if find_spec("vllm"):
        import torch

        if torch.cuda.device_count():
            return "vllm"
    return "transformers"


def require_engine(settings: Endpoint) -> None:
    name = engine_name(settings)
    if name != "openai":
        extra = "vllm" if name == "vllm" else "local"
        require_extra(extra, f"running {settings.model} in process", ", or pass --base-url to use a server")


class Engines:
    """Holds at most one model in process, so that two never compete for a GPU's memory."""

    def __init__(self) -> None:
        self._local: LocalEngine | None = None
        self._local_key = ""

    def open(self, settings: Endpoint, identity: str) -> Engine:
        if settings.is_remote:
            from hardset.rollout.engines.server import ServerEngine

            return ServerEngine(settings)
        require_engine(settings)
        key = canonical_json([identity, engine_name(settings), settings.engine_options])
        if self._local is None or key != self._local_key:
            self.close()
            self._local, self._local_key = LocalEngine(settings, _load), key
        return self._local

    def close(self) -> None:
        if self._local:
            self._local.close()
            self._local = None


def _load(settings: Endpoint) -> Backend:
    if engine_name(settings) == "vllm":
        from hardset.rollout.engines.vllm_backend import VllmBackend

        return VllmBackend(settings)
    from hardset.rollout.engines.transformers_backend import TransformersBackend

    return TransformersBackend(settings)
