"""How a table of TRL's settings spreads a model over processes, by FSDP or DeepSpeed, and what that needs to work."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from hardset.errors import HardsetError, brief

_GATHER = "stage3_gather_16bit_weights_on_model_save"


class Sharding(NamedTuple):
    stage: int = 0
    """The ZeRO stage: 1 shards the optimizer's state, 2 the gradients too, and 3 the weights too, as FSDP does."""
    is_deepspeed: bool = False
    offloads_optimizer: bool = False
    offloads_weights: bool = False
    loads_once: bool = False
    """Whether one process reads the model into the host's memory for all."""


def sharding_of(table: Mapping[str, Any], processes: int) -> Sharding:
    if table.get("deepspeed"):
        zero = _nested(table, "deepspeed").get("zero_optimization", {})
        stage = zero.get("stage", 0)
        if not isinstance(stage, int):
            stage = 0
        optimizer, weights = (
            zero.get(key, {}).get("device") in ("cpu", "nvme") for key in ("offload_optimizer", "offload_param")
        )
        return Sharding(
            stage, is_deepspeed=True, offloads_optimizer=optimizer, offloads_weights=weights, loads_once=stage == 3
        )
    if table.get("fsdp") and processes > 1:
        offloads = _fsdp_has(table, "cpu_offload") or "offload" in str(table["fsdp"])
        loads_once = _fsdp_has(table, "cpu_ram_efficient_loading")
        return Sharding(stage=3, offloads_optimizer=offloads, offloads_weights=offloads, loads_once=loads_once)
    return Sharding()


def checkpoints_by_fsdp(table: Mapping[str, Any]) -> bool:
    return bool(table.get("fsdp")) and _fsdp_has(table, "activation_checkpointing")


def needed_to_shard(table: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings without which a sharded run fails late."""
    if table.get("deepspeed"):
        config = _nested(table, "deepspeed")
        zero = config.get("zero_optimization", {})
        if zero.get("stage") == 3:  # without gathering, the weights that are saved do not load
            return {"deepspeed": config | {"zero_optimization": zero | {_GATHER: True}}}
    elif table.get("fsdp"):  # or every process holds all the gradients while they accumulate
        config = _nested(table, "accelerator_config")
        accumulation = {"sync_each_batch": True} | (config.get("gradient_accumulation_kwargs") or {})
        return {"accelerator_config": config | {"gradient_accumulation_kwargs": accumulation}}
    return {}


def _fsdp_has(table: Mapping[str, Any], switch: str) -> bool:
    config = _nested(table, "fsdp_config")
    return str(config.get(switch, config.get(f"fsdp_{switch}"))).lower() == "true"


def _nested(table: Mapping[str, Any], key: str) -> dict[str, Any]:
    """Return a setting that is a table, or the path of a JSON file."""
    if not isinstance(value := table.get(key) or {}, str):
        return dict(value)
    try:
        return dict(json.loads(value if value.startswith("{") else Path(value).read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise HardsetError(f"{key} should be a table or a JSON file, and {value} is neither: {brief(error)}") from None
