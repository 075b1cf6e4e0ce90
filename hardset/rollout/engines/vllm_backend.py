"""vLLM in process. Requests join its running batch as they arrive, so none waits for a slow one."""

import logging
import os
import re
import secrets
from itertools import count
from typing import Any, cast

from hardset.errors import HardsetError, RowError, brief
from hardset.rollout import images
from hardset.rollout.engines.gpus import PROMPT_ROOM
from hardset.rollout.engines.local import SamplingJob, check_fit, end_tokens, tokenize
from hardset.rollout.engines.shape import declared_context
from hardset.rollout.identity import locate
from hardset.rollout.prompts import Messages
from hardset.rollout.settings import Endpoint, Sampling
from hardset.verify.reasoning import marked_text

log = logging.getLogger("hardset")


class VllmBackend:
    """This backend runs a model with vLLM.

    vLLM will not start unless its cache holds the whole context, so it gets only as much context as the job needs.
    """

    def __init__(self, settings: Endpoint) -> None:
        os.environ.setdefault("VLLM_WORKER_MULTIPROC_METHOD", "spawn")  # forking is unsafe: this process has threads
        os.environ.setdefault("VLLM_LOGGING_LEVEL", "WARNING")
        self._weights, self._options = locate(settings), settings.engine_options
        if self._weights.base:
            raise HardsetError(f"{settings.model} is an adapter; merge it for vLLM, or pass --engine transformers")
        is_up_to_us = not self._options.keys() & {"max_model_len", "hf_overrides"}
        trust = bool(self._options.get("trust_remote_code"))
        declared = declared_context(self._weights, trust) if is_up_to_us else None
        self._whole_context = declared or 0
        self._running: dict[str, tuple[SamplingJob, int]] = {}
        self._numbers = count()
        self._load(getattr(settings, "max_tokens", 0) + PROMPT_ROOM)

    @property
    def busy(self) -> bool:
        return bool(self._running)

    def encode(self, messages: Messages, sampling: Sampling) -> tuple[list[int], dict[str, Any]]:
        if self._engine.model_config.is_multimodal_model:
            inputs = self._with_images(messages, sampling)
            prompt = inputs["prompt_token_ids"]
        elif images.count(messages):
            raise RowError("unsupported", "it has an image, and the model reads only text")
        else:
            prompt, inputs = tokenize(self._llm.get_tokenizer(), messages, sampling, context=None), {}
        if self._can_grow:
            check_fit(prompt, sampling, self._whole_context)
            if len(prompt) + sampling.max_tokens > self._engine.model_config.max_model_len:
                self._grow(len(prompt) + sampling.max_tokens + PROMPT_ROOM)
        check_fit(prompt, sampling, self.context)
        return prompt, inputs

    def add(self, job: SamplingJob) -> None:
        from vllm.sampling_params import RequestOutputKind, SamplingParams

        shared = job.sampling.model_dump(include={"temperature", "top_p", "top_k", "min_p", "repetition_penalty"})
        shared |= {"max_tokens": job.max_tokens, "stop_token_ids": self._stops}
        if job.sampling.one_line:
            shared["stop"] = ["\n"]
        for index in range(job.n):
            seed = None if job.seed is None else job.seed + index
            params = SamplingParams(**shared, seed=seed, output_kind=RequestOutputKind.FINAL_ONLY)
            name = str(next(self._numbers))
            self._engine.add_request(name, job.inputs or {"type": "token", "prompt_token_ids": job.prompt}, params)
            self._running[name] = (job, index)

    def step(self) -> None:
        for output in self._engine.step():
            if output.finished:
                job, index = self._running.pop(output.request_id)
                sample = output.outputs[0]
                if sample.finish_reason not in ("stop", "length"):
                    job.give_up(index)
                    continue
                tokens, truncated = list(sample.token_ids), sample.finish_reason == "length"
                marked = marked_text(self._llm.get_tokenizer(), tokens if truncated else tokens[:-1])
                job.finish(index, marked or sample.text, truncated, len(tokens))

    def close(self) -> None:
        self._engine.engine_core.shutdown()

    def _load(self, context: int) -> None:
        from vllm import LLM

        self._can_grow = context < self._whole_context
        # Unseeded samples draw on the engine's own seed. With a fixed one, a restart would replay those it has.
        options = {"seed": secrets.randbits(31), "use_tqdm_on_load": False} | self._options
        if self._can_grow:
            options |= {"max_model_len": context}
        commit = self._weights.commit
        self._llm = LLM(self._weights.name, revision=commit, tokenizer_revision=commit, **options)
        self._engine = self._llm.llm_engine
        self.context: int | None = self._engine.model_config.max_model_len
        self._stops = end_tokens(self._llm.get_tokenizer())

    def _grow(self, context: int) -> None:
        """Finish the running requests, and load the model again with a longer context."""
        log.info("loading the model again, with a context of %d tokens", min(context, self._whole_context))
        while self.busy:
            self.step()
        self.close()
        self._load(context)

    def _with_images(self, messages: Messages, sampling: Sampling) -> dict[str, Any]:
        while True:
            try:  # LLM.chat's first half, which has no public name
                (inputs,) = self._llm._preprocess_chat(
                    [images.for_api(messages)],
                    chat_template_kwargs=sampling.chat_template_kwargs,
                    mm_processor_kwargs=sampling.processor_kwargs or None,
                )
            except ValueError as error:
                if not (self._can_grow and re.search(r"(context|model) length", str(error))):
                    raise RowError("unsupported", f"the model's processor refuses it: {brief(error, 150)}") from None
                self._grow(2 * self._engine.model_config.max_model_len)
            else:
                return cast("dict[str, Any]", inputs)
