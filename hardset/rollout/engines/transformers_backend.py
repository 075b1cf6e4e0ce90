"""Batched sampling with transformers, on the CPU or CUDA.

It has its own decoding loop, because `generate` has one random state for a whole batch, reads each prompt once per
sample, and keeps computing for rows that have ended.
"""

import gc
import inspect
import logging
import random
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import torch
import transformers

from hardset.errors import HardsetError
from hardset.rollout.engines.encoder import Encoder
from hardset.rollout.engines.local import SamplingJob, end_tokens, line_end_tokens
from hardset.rollout.engines.prompt_cache import Prompt, PromptCache, is_worth_keeping, joined, split
from hardset.rollout.identity import locate
from hardset.rollout.settings import Endpoint, Sampling
from hardset.verify.reasoning import decode

log = logging.getLogger("hardset")


@dataclass
class _Row:
    """A _Row is one sample that is being generated."""

    job: SamplingJob
    index: int
    tokens: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.random = random.Random(None if self.job.seed is None else self.job.seed + self.index)


def pick_tokens(logits: torch.Tensor, seen: torch.Tensor, uniforms: list[float], sampling: Sampling) -> torch.Tensor:
    """Pick one token for each row of `logits` [batch, vocabulary], filtered in vLLM's order.

    Each row spends one uniform number of its own, so its sample does not depend on the rest of the batch.
    """
    logits = logits.float()
    if sampling.repetition_penalty != 1:
        logits = transformers.RepetitionPenaltyLogitsProcessor(sampling.repetition_penalty)(seen, logits)
    if sampling.temperature == 0:
        return logits.argmax(-1)
    logits = logits / sampling.temperature
    if sampling.min_p:
        logits = transformers.MinPLogitsWarper(sampling.min_p)(seen, logits)
    if sampling.top_k:
        logits = transformers.TopKLogitsWarper(sampling.top_k)(seen, logits)
    if sampling.top_p < 1:
        logits = transformers.TopPLogitsWarper(sampling.top_p)(seen, logits)
    cumulative = logits.softmax(-1).cumsum(-1, dtype=torch.float64)
    targets = (1 - torch.tensor(uniforms, dtype=torch.float64, device=logits.device))[:, None] * cumulative[:, -1:]
    return torch.searchsorted(cumulative, targets)[:, 0]


def _go_together(job: SamplingJob, other: SamplingJob) -> bool:
    """Say whether two jobs can be decoded in one batch.

    Each model pads images its own way, so a prompt with one is decoded apart from the others.
    """
    is_alike = job.sampling is other.sampling or job.sampling == other.sampling
    return is_alike and (job.messages == other.messages or not (job.inputs or other.inputs))


class _Padded(NamedTuple):
    ids: torch.Tensor
    mask: torch.Tensor


def _padded(prompts: Sequence[Prompt], device: torch.device) -> _Padded:
    """Pad on the left with a token of the prompt, so that the repetition penalty sees no token that is not there."""
    width = max(map(len, prompts))
    ids = [prompt[:1] * (width - len(prompt)) + prompt for prompt in prompts]
    mask = [[0] * (width - len(prompt)) + [1] * len(prompt) for prompt in prompts]
    return _Padded(torch.tensor(ids, device=device), torch.tensor(mask, device=device))


class _Batch:
    """A _Batch decodes rows together. Each distinct prompt is read once, and a row leaves when it ends."""

    def __init__(self, model: Any, rows: list[_Row], recent: PromptCache) -> None:
        self.rows = rows
        self._model, self._recent = model, recent
        self._accepted = inspect.signature(model.forward).parameters
        self._prompts = list(dict.fromkeys(tuple(row.job.prompt) for row in rows))
        self._ids, self._mask = _padded(self._prompts, model.device)
        self._cache: Any = None
        self._images = rows[0].job.inputs
        self._sources = [self._prompts.index(tuple(row.job.prompt)) for row in rows]

    @torch.inference_mode()
    def advance(self) -> None:
        """Give each row one more token."""
        if self._cache is None:
            logits = self._read_prompts()[self._sources]
            self._select()
        else:
            self._select()
            logits = self._forward(self._ids[:, -1:], self._mask)
        tokens = pick_tokens(logits, self._ids, [row.random.random() for row in self.rows], self.rows[0].job.sampling)
        self._ids = torch.cat([self._ids, tokens[:, None]], dim=1)
        self._mask = torch.cat([self._mask, torch.ones_like(tokens)[:, None]], dim=1)
        for row, token in zip(self.rows, tokens.tolist(), strict=True):
            row.tokens.append(token)

    def keep(self, positions: list[int]) -> None:
        self.rows = [self.rows[position] for position in positions]
        self._sources = positions

    def _read_prompts(self) -> torch.Tensor:
        """Fill the cache, and return each prompt's logits. Those that were read lately are not read again."""
        known = {} if self._images else self._recent.among(self._prompts)
        if unread := [prompt for prompt in self._prompts if prompt not in known]:
            logits = self._forward(*_padded(unread, self._model.device))
            if not known and (self._images or not is_worth_keeping(self._cache)):
                return logits
            new = split(self._cache, logits, unread)
            self._recent.add(new)
            known |= new
        self._cache, logits = joined([known[prompt] for prompt in self._prompts])
        return logits

    def _select(self) -> None:
        """Rearrange the cache and the tensors so that they have one entry for each row that is still running."""
        if self._sources != list(range(len(self._ids))):
            sources = torch.tensor(self._sources, device=self._ids.device)
            self._cache.reorder_cache(sources)
            self._ids, self._mask = self._ids[sources], self._mask[sources]

    def _forward(self, new_ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -new_ids.shape[1] :]
        optional = {"position_ids": positions, "logits_to_keep": 1}
        arguments = {name: value for name, value in optional.items() if name in self._accepted}
        arguments["attention_mask"] = mask
        if self._images:  # such a batch has no padding, and some models number an image's positions their own way
            arguments = {name: value for name, value in arguments.items() if name == "logits_to_keep"}
        if self._cache is None:
            arguments |= transformers.BatchFeature(self._images).to(self._model.device, dtype=self._model.dtype)
        cache = "cache" if "cache" in self._accepted else "past_key_values"  # renamed within our range of transformers
        arguments[cache] = self._cache
        output = self._model(input_ids=new_ids, use_cache=True, **arguments)
        self._cache = output[cache]
        logits: torch.Tensor = output.logits[:, -1]
        return logits


class TransformersBackend:
    def __init__(self, settings: Endpoint) -> None:
        weights = locate(settings)
        options = dict(settings.engine_options)
        self._batch_size = options.pop("batch_size", 64)
        if not isinstance(self._batch_size, int) or self._batch_size < 1:
            raise HardsetError(f"engine_options.batch_size should be 1 or more, found {self._batch_size!r}")
        defaults = {"dtype": "auto", "device_map": "auto"} if torch.cuda.is_available() else {"dtype": "float32"}
        where = {"revision": weights.commit, "trust_remote_code": options.pop("trust_remote_code", False)}
        encoder = Encoder(weights, bool(where["trust_remote_code"]))
        self.encode, self.tokenizer, self.context = encoder.encode, encoder.tokenizer, encoder.context
        loader = transformers.AutoModelForImageTextToText if encoder.takes_images else transformers.AutoModelForCausalLM
        self._model = loader.from_pretrained(weights.name, **where, **defaults | options)
        declared = self._model.generation_config.eos_token_id
        self._stops = {*end_tokens(self.tokenizer), *(declared if isinstance(declared, list) else [declared])}
        self._waiting: deque[_Row] = deque()
        self._batch: _Batch | None = None
        self._recent = PromptCache()

    @property
    def busy(self) -> bool:
        return bool(self._waiting or self._batch)

    def add(self, job: SamplingJob) -> None:
        self._waiting.extend(_Row(job, index) for index in range(job.n))

    def step(self) -> None:
        batch = self._batch = self._batch or self._next_batch()
        try:
            batch.advance()
        except torch.OutOfMemoryError:
            if len(batch.rows) == 1:
                raise
            self._batch_size = len(batch.rows) // 2
            log.warning("out of GPU memory; going on with batches of %d", self._batch_size)
            self._waiting.extendleft(_Row(row.job, row.index) for row in reversed(batch.rows))
            self._batch = None
            return
        batch.keep([position for position, row in enumerate(batch.rows) if not self._has_ended(row)])
        if not batch.rows:
            self._batch = None

    def close(self) -> None:
        self._model = self._batch = None
        self._recent = PromptCache()
        gc.collect()
        torch.cuda.empty_cache()

    def _next_batch(self) -> _Batch:
        rows = [self._waiting.popleft()]
        while self._waiting and len(rows) < self._batch_size and _go_together(rows[0].job, self._waiting[0].job):
            rows.append(self._waiting.popleft())
        return _Batch(self._model, rows, self._recent)

    @cached_property
    def _line_ends(self) -> set[int]:
        return set(line_end_tokens(self.tokenizer))

    def _has_ended(self, row: _Row) -> bool:
        """Say whether the row has ended or was cancelled. If it has ended, hand its sample to its job."""
        has_stopped = row.tokens[-1] in self._stops
        has_ended_its_line = row.job.sampling.one_line and row.tokens[-1] in self._line_ends
        is_cut_off = len(row.tokens) == row.job.max_tokens and not (has_stopped or has_ended_its_line)
        if has_stopped or has_ended_its_line or is_cut_off:
            text = decode(self.tokenizer, row.tokens[:-1] if has_stopped else row.tokens)
            row.job.finish(row.index, text, is_cut_off, len(row.tokens))
            return True
        return row.job.future.cancelled()
