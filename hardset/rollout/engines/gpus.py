"""This machine's GPUs, and how the replicas of a model are laid out on them."""

import os
from typing import TYPE_CHECKING, NamedTuple

from hardset.errors import HardsetError
from hardset.rollout.identity import locate
from hardset.rollout.settings import Endpoint

if TYPE_CHECKING:
    from hardset.rollout.engines.shape import Shape

PROMPT_ROOM = 4096
"""Tokens allowed for a prompt that has not been seen yet."""
_USABLE_SHARE = 0.85
_SEQUENCES = 4
"""A replica gets GPUs enough to hold this many of the job's longest sequences beside its weights."""
_PLACED_BY_THE_USER = {"device_map", "max_memory", "tp_plan", "data_parallel_size", "distributed_executor_backend"}


class Gpu(NamedTuple):
    label: str
    """The GPU's name in CUDA_VISIBLE_DEVICES."""
    name: str
    memory: int


class Layout(NamedTuple):
    """A Layout says how the replicas of a model are started on this machine."""

    settings: Endpoint
    """The settings, with the option that shards the model if that is needed."""
    environments: list[dict[str, str]]
    """The environment variables of each replica's process. With only one replica, the model runs in this process."""


def visible_gpus() -> list[Gpu]:
    import torch

    labels = [each.strip() for each in os.environ.get(_variable(), "").split(",") if each.strip()]
    found = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
    return [
        Gpu(label=labels[place] if labels else str(place), name=device.name, memory=device.total_memory)
        for place, device in enumerate(found)
    ]


def lay_out(settings: Endpoint, engine: str) -> Layout:
    """Return a layout that uses every visible GPU, in as many replicas as they hold."""
    gpus, options = visible_gpus(), settings.engine_options
    if not gpus:
        return Layout(settings, _shares_of_the_cores(settings.replicas or 1))
    if len(gpus) == 1 or _PLACED_BY_THE_USER & options.keys():
        return Layout(settings, [{}])
    stages = options.get("pipeline_parallel_size", 1)
    if "tensor_parallel_size" in options or stages > 1:
        size = options.get("tensor_parallel_size", 1) * stages
    elif shape := _shape(settings):
        size = gpus_for_one(shape, getattr(settings, "max_tokens", 0) + PROMPT_ROOM, gpus, engine)
        if engine == "vllm" and size > 1:
            settings = settings.model_copy(update={"engine_options": options | {"tensor_parallel_size": size}})
    else:  # transformers spreads a model over all that it sees, and vLLM has to be told to
        size = 1 if engine == "vllm" else len(gpus)
    if size > len(gpus):
        raise HardsetError(f"engine_options ask for {size} GPUs for one model, and {len(gpus)} are visible")
    groups = [gpus[first : first + size] for first in range(0, len(gpus) - size + 1, size)][: settings.replicas]
    return Layout(settings, [{_variable(): ",".join(gpu.label for gpu in group)} for group in groups])


def gpus_for_one(shape: "Shape", tokens: int, gpus: list[Gpu], engine: str) -> int:
    """Return the fewest GPUs that hold the model, or else the most that it can be sharded over."""
    needed = shape.bytes_to_sample(_SEQUENCES * tokens)
    usable = _USABLE_SHARE * min(gpu.memory for gpu in gpus)
    sizes = [size for size in range(1, len(gpus) + 1) if engine != "vllm" or shape.heads % size == 0]
    enough = [size for size in sizes if size * usable >= needed]
    if not enough:
        return max(sizes)
    return min(enough, key=lambda size: len(gpus) % size)  # of those that leave the fewest idle


def _shape(settings: Endpoint) -> "Shape | None":
    from hardset.rollout.engines.shape import shape_of, skeleton

    model = skeleton(locate(settings), bool(settings.engine_options.get("trust_remote_code")))
    return shape_of(model) if model else None


def _shares_of_the_cores(replicas: int) -> list[dict[str, str]]:
    """Return for each replica the environment variables that give it a share of the cores.

    Left alone, every replica would start a thread on every core.
    """
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else list(range(os.cpu_count() or 1))
    shares = [cores[first % len(cores) :: replicas] for first in range(replicas)]
    return [{"OMP_NUM_THREADS": str(len(own)), "VLLM_CPU_OMP_THREADS_BIND": ",".join(map(str, own))} for own in shares]


def _variable() -> str:
    """Return the name of the environment variable that chooses the GPUs."""
    return "HIP_VISIBLE_DEVICES" if "HIP_VISIBLE_DEVICES" in os.environ else "CUDA_VISIBLE_DEVICES"
