"""Whether training fits the machine, and the fewest changes that would make it."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from importlib.util import find_spec
from itertools import combinations
from typing import Any, NamedTuple

import psutil
import torch

from hardset.errors import HardsetError
from hardset.rollout.engines.gpus import visible_gpus
from hardset.rollout.engines.shape import shape_of, skeleton
from hardset.rollout.identity import Weights
from hardset.train.config import lora_config
from hardset.train.memory.estimate import Hardware, Memory, Work, estimate
from hardset.train.settings import TrainSettings

log = logging.getLogger("hardset")


class Shortage(NamedTuple):
    text: str
    is_certain: bool
    """Whether what can be counted exactly is already too much."""


class MemoryChecker:
    """Judges whether work on one model fits one machine."""

    def __init__(self, model: Any, hardware: Hardware) -> None:
        """Take the model's shape from `model`, which needs no weights."""
        self._model, self._shape, self._hardware = model, shape_of(model), hardware
        self._adapters: dict[str, int] = {}

    def memory(self, work: Work) -> Memory:
        return estimate(self._shape, self._adapter(work.settings), work, self._hardware)

    def needs(self, works: Sequence[Work]) -> str:
        """Return a sentence on the memory that the largest of these works needs."""
        memory, hardware = max(map(self.memory, works), key=lambda each: each.peak), self._hardware
        parts = f"{_gb(memory.state)} for weights, gradients and the optimizer"
        if not hardware.gpus:
            return (
                f"Training on the CPU needs up to {_gb(memory.peak)} in each process ({parts}), and this machine has "
                f"{_gb(hardware.host_memory)}."
            )
        each_gpu = f"each of {memory.processes} GPUs" if memory.processes > 1 else "one GPU"
        return f"Training needs up to {_gb(memory.peak)} of the {_gb(hardware.gpu_memory)} on {each_gpu} ({parts})."

    def shortage(self, works: Sequence[Work]) -> Shortage | None:
        """Return a way in which these works do not fit, a certain one if there is any, or None if they fit."""
        found = [each for work in works for each in self._shortages(self.memory(work))]
        return max(found, key=lambda each: each.is_certain, default=None)

    def remedy(self, works: Sequence[Work]) -> str:
        """Return a sentence on the fewest changes of settings that would make these works fit."""
        changes = self._changes_to_try()
        for keys in (keys for size in range(1, len(changes) + 1) for keys in combinations(changes, size)):
            changed = [_changed(work, {key: changes[key] for key in keys}) for work in works]
            if not self.shortage(changed):
                also = [f"sft_{key}" for key in keys if _is_of_both(key) and any(work.is_sft for work in works)]
                lines = (f"{key} = {json.dumps(changes[key.removeprefix('sft_')])}" for key in (*keys, *also))
                return f"It would fit with these settings of train: {', '.join(lines)}"
        lacks_vllm = self._hardware.gpus and not self._hardware.has_vllm
        advice = "It needs a larger machine, a smaller model or a lower max_tokens"
        return f"{advice}, or vLLM" if lacks_vllm else advice

    def _shortages(self, memory: Memory) -> Iterator[Shortage]:
        hardware, generation = self._hardware, memory.generation
        room = hardware.gpu_memory if hardware.gpus else hardware.host_memory / memory.processes
        if memory.peak > room:
            yield Shortage("That does not fit", is_certain=memory.state > room)
        if generation.vllm_weights + generation.vllm_cache > generation.memory:
            needed = _gb(generation.vllm_weights + generation.vllm_cache)
            text = f"vLLM needs {needed} of a GPU to start, and its share is {_gb(generation.memory)}"
            yield Shortage(text, is_certain=generation.vllm_weights > generation.memory)
        if memory.host > hardware.host_memory:
            text = f"Loading it takes {_gb(memory.host)} of the host's memory, which is {_gb(hardware.host_memory)}"
            yield Shortage(text, is_certain=False)

    def _changes_to_try(self) -> dict[str, Any]:
        """Return the settings that save memory. Those that do not change what is learnt come first."""
        gpus = self._hardware.gpus
        changes: dict[str, Any] = {"batch_size": 1}
        if gpus > 1:
            changes |= {"trl.fsdp": True, "trl.fsdp_config.cpu_ram_efficient_loading": True}
        if gpus and self._hardware.has_vllm:
            shards = max(size for size in range(1, gpus + 1) if gpus % size == 0 and self._shape.heads % size == 0)
            changes |= {"trl.vllm_enable_sleep_mode": True, "trl.vllm_tensor_parallel_size": shards}
            changes |= {"trl.vllm_gpu_memory_utilization": 0.5}
        if not gpus:
            changes["trl.activation_checkpointing"] = True
        return changes | {"lora.r": 16, "trl.model_init_kwargs.dtype": "bfloat16"}

    def _adapter(self, settings: TrainSettings) -> int:
        """Return the number of parameters that LoRA trains, or 0 without LoRA."""
        if not settings.lora:
            return 0
        if (key := repr(settings.lora)) not in self._adapters:
            from peft import get_peft_model

            try:
                with torch.device("meta"):
                    adapted = get_peft_model(deepcopy(self._model), lora_config(settings))
            except ValueError as error:
                raise HardsetError(f"lora does not suit this model: {error}") from None
            self._adapters[key] = sum(weight.numel() for weight in adapted.parameters() if weight.requires_grad)
        return self._adapters[key]


def check_fit(weights: Weights, works: Sequence[Work]) -> str | None:
    """Fail if the work cannot fit, and warn if it may not. Otherwise return a sentence on what it needs."""
    model = skeleton(weights, bool(works[0].table.get("trust_remote_code"))) if works else None
    if model is None:
        return None
    sizer = MemoryChecker(model, this_machine(uses_gpus=not works[0].table.get("use_cpu")))
    if not (shortage := sizer.shortage(works)):
        return sizer.needs(works)
    message = f"{sizer.needs(works)} {shortage.text}. {sizer.remedy(works)}"
    if shortage.is_certain:
        raise HardsetError(message)
    log.warning("%s. This is an estimate, for rollouts that reach max_tokens.", message)
    return None


def this_machine(uses_gpus: bool) -> Hardware:
    gpus = visible_gpus() if uses_gpus else []
    memory = min((gpu.memory for gpu in gpus), default=0)
    return Hardware(len(gpus), memory, psutil.virtual_memory().total, has_vllm=bool(find_spec("vllm")))


def _is_of_both(key: str) -> bool:
    """Say whether a setting of `trl` has a counterpart in `sft_trl`."""
    return key.startswith("trl.") and not key.startswith("trl.vllm")


def _changed(work: Work, changes: Mapping[str, Any]) -> Work:
    """Return the work with these dotted settings changed."""
    values = work.settings.model_dump(include={"trl", "sft_trl", "lora"})
    for key, value in changes.items():
        *tables, name = (f"sft_{key}" if work.is_sft and _is_of_both(key) else key).split(".")
        inner = values
        for table in tables:
            if not isinstance(inner.get(table), dict):
                inner[table] = {}
            inner = inner[table]
        inner[name] = value
    return work._replace(settings=work.settings.model_copy(update=values))


def _gb(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"
