"""From hardset's settings to TRL's and PEFT's."""

from dataclasses import fields
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from trl import GRPOConfig, SFTConfig

from hardset.errors import HardsetError, brief
from hardset.settings import unknown
from hardset.train import algorithms
from hardset.train.settings import TrainSettings
from hardset.train.sharding import checkpoints_by_fsdp, needed_to_shard

_OF_SEVERAL_PROCESSES = ("deepspeed", "fsdp", "fsdp_config", "parallelism_config", "generation_batch_size")
_CORRECTION, _CORRECTION_MODE = "vllm_importance_sampling_correction", "vllm_importance_sampling_mode"
_CANDIDATES = 512
"""To correct for top_p or min_p, TRL needs vLLM to list each token's candidates, and top_k bounds that list."""
_LONG_COMPLETION = 2048
"""TRL's own mode multiplies the ratios of all a completion's tokens, which takes a longer one's weight towards 0."""
_CHECKPOINTING = ("activation_checkpointing", "gradient_checkpointing")
"""The two names of one setting, which was renamed within our range of transformers."""


def process_count(settings: TrainSettings) -> int:
    """Return the number of training processes: the setting, else one for each GPU, else 1."""
    if settings.processes:
        return settings.processes
    gpus = 0 if settings.trl.get("use_cpu") else torch.cuda.device_count()
    return gpus or 1


def uses_vllm(settings: TrainSettings) -> bool:
    return bool(settings.trl.get("use_vllm", settings.suits_vllm and _has_gpu(settings.trl) and find_spec("vllm")))


def grpo_values(settings: TrainSettings) -> dict[str, Any]:
    """Return all the settings that shape a phase's training, apart from its model, its rows and the machine."""
    shared = {"temperature", "top_p", "top_k", "repetition_penalty", "seed", "learning_rate", "chat_template_kwargs"}
    return {
        **settings.model_dump(include=shared),
        **algorithms.find(settings.algorithm).defaults,
        **_batches(settings.prompts_per_step * settings.group_size[0], settings, "prompts_per_step times group_size"),
        "min_p": settings.min_p or None,
        "max_completion_length": settings.max_tokens,
        "max_steps": settings.steps[0],
        "num_generations": settings.group_size[0],
        "lr_scheduler_type": "constant",
        "shuffle_dataset": False,  # the rows come shuffled
        **settings.trl,
    }


def sft_values(settings: TrainSettings) -> dict[str, Any]:
    return {
        **_batches(settings.sft_examples_per_step, settings, "sft_examples_per_step"),
        "num_train_epochs": settings.sft_epochs,
        "learning_rate": settings.sft_learning_rate,
        "lr_scheduler_type": "constant",
        "max_length": None,  # a solution that was cut would teach the model not to finish
        "seed": settings.seed,
        **settings.sft_trl,
    }


def grpo_config(settings: TrainSettings, folder: Path, commit: str | None, longest_prompt: int) -> Any:
    room = longest_prompt + settings.max_tokens
    values = grpo_values(settings)
    if uses_vllm(settings):
        values = {"use_vllm": True, "vllm_max_model_length": room} | values | for_vllms_mismatch(settings)
    return _config(GRPOConfig, "trl.", values, settings, folder, commit)


def for_vllms_mismatch(settings: TrainSettings) -> dict[str, Any]:
    """Return the settings that TRL needs to correct soundly for the gap between vLLM's probabilities and its own."""
    values = grpo_values(settings)
    if not values.get(_CORRECTION, values["repetition_penalty"] == 1):  # vLLM's would have the penalty in them
        return {_CORRECTION: False}
    changes: dict[str, Any] = {}
    if not values["top_k"] and (values["top_p"] < 1 or values["min_p"]):
        changes["top_k"] = _CANDIDATES
    if settings.max_tokens > _LONG_COMPLETION and _CORRECTION_MODE not in values:
        changes[_CORRECTION_MODE] = "token_truncate"
    return changes


def sft_config(settings: TrainSettings, folder: Path, commit: str | None) -> Any:
    return _config(SFTConfig, "sft_trl.", sft_values(settings), settings, folder, commit)


def lora_config(settings: TrainSettings) -> Any:
    from peft import LoraConfig

    defaults = {"task_type": "CAUSAL_LM", "target_modules": "all-linear"}
    return _built(LoraConfig, "lora.", defaults | settings.lora) if settings.lora else None


def check_settings(settings: TrainSettings) -> None:
    """Have TRL and PEFT judge the settings, as far as one process on the CPU can."""
    grpo_values(settings)
    if settings.trl.get("use_vllm") and not find_spec("vllm"):
        raise HardsetError("trl.use_vllm needs vLLM; install it with: pip install 'hardset[vllm]'")
    if uses_vllm(settings) and settings.processor_kwargs:
        raise HardsetError("TRL cannot pass processor_kwargs to vLLM; leave them out, or set trl.use_vllm = false")
    for name, table in (("trl", settings.trl), ("sft_trl", settings.sft_trl)):
        path = table.get("deepspeed")
        if isinstance(path, str) and not Path(path).is_file():
            raise HardsetError(f"there is no DeepSpeed config {path}")
        if path and not find_spec("deepspeed"):
            raise HardsetError(f"{name}.deepspeed needs DeepSpeed; install it with: pip install deepspeed")
        needed_to_shard(table)
        if checkpoints_by_fsdp(table):
            for key in _CHECKPOINTING:
                if table.get(key):
                    raise HardsetError(f"{name}.{key} clashes with fsdp_config.activation_checkpointing; leave it out")
    if process_count(settings) > torch.cuda.device_count() > 0 and _has_gpu(settings.trl):
        raise HardsetError(f"processes is {settings.processes}, and there are {torch.cuda.device_count()} GPUs")

    def alone(table: dict[str, Any]) -> dict[str, Any]:
        kept = {key: value for key, value in table.items() if key not in _OF_SEVERAL_PROCESSES}
        return kept | {"use_cpu": True, "bf16": False, "fp16": False, "tf32": None}

    tables = {"trl": alone(settings.trl) | {"use_vllm": uses_vllm(settings)}, "sft_trl": alone(settings.sft_trl)}
    one = settings.model_copy(update={"processes": 1, **tables})
    algorithms.check(settings.algorithm, settings.advantage_options, grpo_config(one, Path(), None, 0))
    lora_config(one)
    if settings.sft_epochs:
        sft_values(settings)
        sft_config(one, Path(), None)


def _has_gpu(values: dict[str, Any]) -> bool:
    return torch.cuda.is_available() and not values.get("use_cpu")


def _batches(total: int, settings: TrainSettings, name: str) -> dict[str, int]:
    """Split a step's sequences among the processes, and each share into the largest equal passes that are allowed."""
    processes = process_count(settings)
    share, left = divmod(total, processes)
    if left:
        raise HardsetError(
            f"{name} is {total}, which {processes} processes cannot share evenly; change it, or processes"
        )
    size = max(size for size in range(1, min(settings.batch_size, share) + 1) if share % size == 0)
    return {"per_device_train_batch_size": size, "gradient_accumulation_steps": share // size}


def _config(
    kind: Any, table: str, own: dict[str, Any], settings: TrainSettings, folder: Path, commit: str | None
) -> Any:
    """Build one of TRL's configs from `own`, over the defaults that suit this machine."""
    gpu = _has_gpu(own)
    if process_count(settings) == 1:  # there is nothing to shard over
        own = {key: value for key, value in own.items() if key != "fsdp"}
    # The user's value under either name must win over ours.
    names = [name for name in _CHECKPOINTING if hasattr(kind, name)]
    checkpointing = next((name for name in names if name in own), names[0])
    values: dict[str, Any] = {
        "use_cpu": not gpu,
        "bf16": gpu and not own.get("fp16") and torch.cuda.is_bf16_supported(),
        checkpointing: gpu and not checkpoints_by_fsdp(own),
        "dataloader_pin_memory": gpu,
        "save_steps": settings.save_steps,
        "save_total_limit": None if settings.keep_checkpoints else 1,
        "logging_steps": 1,
        "report_to": "none",
        "disable_tqdm": True,
    }
    values |= own | needed_to_shard(own)
    if commit:
        values["model_init_kwargs"] = {"revision": commit, **values.get("model_init_kwargs", {})}
    return _built(kind, table, values | {"output_dir": str(folder)})


def _built(kind: Any, table: str, values: dict[str, Any]) -> Any:
    """Call a config's class with these values, and turn an unknown key or a refusal into a HardsetError."""
    known = [field.name for field in fields(kind) if field.init]
    for key in values:
        if key not in known:
            raise unknown("setting", key, known, table)
    try:
        return kind(**values)
    except (ValueError, TypeError) as error:
        raise HardsetError(f"{kind.__name__} refuses the settings: {brief(error)}") from error
