"""vLLM in process. Requests join its running batch as they arrive, so none waits for a slow one."""

import os
import secrets
from itertools import count

from hardset.errors import HardsetError
from hardset.rollout.engines.local import Job
from hardset.rollout.identity import locate
from hardset.rollout.settings import Endpoint


class VllmBackend:
    def __init__(self, settings: Endpoint) -> None:
        os.environ.setdefault("VLLM_WORKER_MULTIPROC_METHOD", "spawn")  # forking is unsafe: this process has threads
        os.environ.setdefault("VLLM_LOGGING_LEVEL", "WARNING")
        from vllm import LLM

        weights = locate(settings)
        if weights.is_adapter:
            raise HardsetError(f"{settings.model} is an adapter; merge it for vLLM, or pass --engine transformers")
        # Unseeded samples draw on the engine's own seed. With a fixed one, a restart would replay those it has.
        options = {"seed": secrets.randbits(31), "use_tqdm_on_load": False} | settings.engine_options
        self._llm = LLM(weights.name, revision=weights.commit, tokenizer_revision=weights.commit, **options)
        self._engine = self._llm.llm_engine
        self.tokenizer = self._llm.get_tokenizer()
        self.context: int | None = self._engine.model_config.max_model_len
        self._running: dict[str, tuple[Job, int]] = {}
        self._numbers = count()

    @property
    def busy(self) -> bool:
        return bool(self._running)

    def add(self, job: Job) -> None:
        from vllm.sampling_params import RequestOutputKind, SamplingParams

        shared = job.sampling.model_dump(include={"temperature", "top_p", "top_k", "min_p", "repetition_penalty"})
        shared["max_tokens"] = job.max_tokens
        for index in range(job.n):
            seed = None if job.seed is None else job.seed + index
            params = SamplingParams(**shared, seed=seed, output_kind=RequestOutputKind.FINAL_ONLY)
            name = str(next(self._numbers))
            self._engine.add_request(name, {"type": "token", "prompt_token_ids": job.prompt}, params)
            self._running[name] = (job, index)

    def step(self) -> None:
        for output in self._engine.step():
            if output.finished:
                job, index = self._running.pop(output.request_id)
                sample = output.outputs[0]
                if sample.finish_reason not in ("stop", "length"):
                    raise HardsetError(f"vLLM ended a request with '{sample.finish_reason}'; run this again to resume")
                job.finish(index, sample.text, sample.finish_reason == "length", len(sample.token_ids))

    def close(self) -> None:
        self._engine.engine_core.shutdown()
