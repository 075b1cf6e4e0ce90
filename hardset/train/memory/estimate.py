"""The memory that one training process needs, in bytes. It is arithmetic on the model's shape and the settings."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from hardset.rollout.engines.shape import Shape
from hardset.train.settings import TrainSettings
from hardset.train.sharding import Sharding, sharding_of

_VLLM_SHARE = 0.3
"""The share of each GPU that vLLM takes, by TRL's default."""
_GPU_OVERHEAD = 3e9
"""CUDA's context and buffers, and the logits, which TRL works out a chunk at a time."""


class Hardware(NamedTuple):
    gpus: int
    gpu_memory: float
    host_memory: float
    has_vllm: bool


class Work(NamedTuple):
    """Describes one phase, or one round of SFT, whose memory is to be estimated."""

    settings: TrainSettings
    is_sft: bool = False
    prompt_tokens: int = 1024

    @property
    def table(self) -> Mapping[str, Any]:
        return self.settings.sft_trl if self.is_sft else self.settings.trl

    @property
    def tokens(self) -> int:
        """Return the length of the longest sequence."""
        return self.prompt_tokens + self.settings.max_tokens


class Generation(NamedTuple):
    memory: float = 0
    stays: bool = False
    """Whether `memory` is also held while the gradients are worked out."""
    vllm_weights: float = 0
    vllm_cache: float = 0
    """The cache of one sequence. `memory` must hold it and the weights, or vLLM does not start."""


class Memory(NamedTuple):
    weights: float
    """The model's weights, with those of any reference model."""
    gradients: float
    optimizer: float
    activations: float
    generation: Generation
    host: float
    """The host's memory for all the processes together, beside what is on the GPUs."""
    processes: int

    @property
    def state(self) -> float:
        return self.weights + self.gradients + self.optimizer

    @property
    def peak(self) -> float:
        if self.generation.stays:
            return self.state + self.activations + self.generation.memory
        return self.weights + self.optimizer + max(self.gradients + self.activations, self.generation.memory)


def estimate(shape: Shape, adapter: int, work: Work, hardware: Hardware) -> Memory:
    """Estimate the memory that each process needs for this work.

    `adapter` is the number of parameters that LoRA trains, or 0 if the whole model is trained.
    """
    processes = work.settings.processes or hardware.gpus or 1
    sharding = sharding_of(work.table, processes)
    loaded = _bytes_loaded(shape, work.table)
    # FSDP keeps what it trains in 32 bits. DeepSpeed works in 16, and its optimizer has a copy in 32.
    if sharding.is_deepspeed:
        each_weight: float = min(loaded, 2)
    elif sharding.stage and not adapter:
        each_weight = 4
    else:
        each_weight = loaded
    trained, each_trained = (adapter, 4.0) if adapter else (shape.parameters, each_weight)
    has_reference = not (work.is_sft or adapter) and work.table.get("beta", 0) > 0
    models = 2 if has_reference else 1
    weights = shape.parameters * each_weight * models + 4 * adapter
    optimizer = trained * (12 if sharding.is_deepspeed else _optimizer_bytes(work.table, each_trained))
    gradients = trained * each_trained * (2 if processes > 1 and not sharding.stage else 1)  # DDP's buckets copy them
    host: float = 0
    if hardware.gpus and processes > 1:
        host = shape.parameters * loaded * (1 if sharding.loads_once else processes)
    if sharding.offloads_optimizer:
        host, optimizer = host + optimizer, 0
    if sharding.offloads_weights:
        host, weights, gradients = host + weights + gradients, 0, 0
    return Memory(
        weights=weights / (processes if sharding.stage >= 3 else 1),
        gradients=gradients / (processes if sharding.stage >= 2 else 1),
        optimizer=optimizer / (processes if sharding.stage >= 1 else 1),
        activations=_activations(shape, trained, work, sharding, processes, bool(hardware.gpus)),
        generation=Generation() if work.is_sft else _generation(shape, work, hardware, processes),
        host=host,
        processes=processes,
    )


def _bytes_loaded(shape: Shape, table: Mapping[str, Any]) -> float:
    """Return the bytes of each weight as it is loaded. TRL loads a model in 32 bits, unless it is told otherwise."""
    dtype = str(table.get("model_init_kwargs", {}).get("dtype", "float32"))
    if dtype == "auto" or shape.stored_bytes < 2:
        return shape.stored_bytes
    return 2 if "16" in dtype else 4


def _optimizer_bytes(table: Mapping[str, Any], each_weight: float) -> float:
    """Return the optimizer's bytes for each weight that it trains. Adam keeps two numbers for each."""
    name = str(table.get("optim", "adamw"))
    if name in ("sgd", "adafactor"):
        return 0
    if "8bit" in name:
        return 2
    if "4bit" in name:
        return 1
    return 2 * each_weight


def _sequences(work: Work, processes: int) -> int:
    """Return how many of a step's sequences each process has."""
    settings = work.settings
    in_all = settings.sft_examples_per_step if work.is_sft else settings.prompts_per_step * settings.group_size[0]
    return max(in_all // processes, 1)


def _activations(shape: Shape, trained: int, work: Work, sharding: Sharding, processes: int, on_gpu: bool) -> float:
    tokens = min(work.settings.batch_size, _sequences(work, processes)) * work.tokens
    each_value = 2 if on_gpu else 4
    of_a_layer = each_value * (10 * shape.hidden_size + 4 * shape.feed_forward_size)
    if work.table.get("activation_checkpointing", work.table.get("gradient_checkpointing", on_gpu)):
        layers_inputs = shape.layers * shape.hidden_size * (each_value if sharding.stage else 4)
        of_a_token = layers_inputs + 2 * of_a_layer  # one layer is run again, and has its gradients
    else:
        of_a_token = shape.layers * of_a_layer
    if not on_gpu:
        return tokens * of_a_token
    # A sharded model gathers a few layers and its embeddings. A whole one is cast to 16 bits for the forward pass.
    gathered = 6 * (2 * shape.parameters / shape.layers + shape.vocabulary * shape.hidden_size)
    return tokens * of_a_token + (gathered if sharding.stage >= 3 else 2 * trained) + _GPU_OVERHEAD


def _generation(shape: Shape, work: Work, hardware: Hardware, processes: int) -> Generation:
    settings, table = work.settings, work.table
    cache = shape.cached_values * work.tokens * (2 if hardware.gpus else 4)
    if not table.get("use_vllm", settings.suits_vllm and hardware.gpus and hardware.has_vllm):
        return Generation(cache * _sequences(work, processes))  # transformers generates them all in one batch
    if table.get("vllm_mode") == "server" or not hardware.gpus:
        return Generation()
    shards = table.get("vllm_tensor_parallel_size", 1)
    return Generation(
        memory=table.get("vllm_gpu_memory_utilization", _VLLM_SHARE) * hardware.gpu_memory,
        stays=not table.get("vllm_enable_sleep_mode"),
        vllm_weights=shape.bytes_to_sample(0) / shards,
        vllm_cache=cache / shards,
    )
