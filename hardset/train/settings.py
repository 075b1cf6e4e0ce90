import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from hardset.curate.settings import StageSettings
from hardset.difficulty.settings import WithPriors
from hardset.rollout.settings import (
    MOST_ROLLOUTS,
    Endpoint,
    Model,
    PolicySettings,
    Prompting,
    Sampling,
    Storing,
    inherit,
)
from hardset.settings import Commas, Options
from hardset.verify.settings import Rewarding

AlgorithmName = Literal["grpo", "dgpo", "krpo", "dr_grpo", "dapo", "gspo", "gpg", "grpo_ad"]

EVAL_SAMPLING_SETTINGS = {"rollouts", "max_tokens", "temperature", "top_p", "top_k", "min_p", "repetition_penalty"}
"""The settings in which `eval` follows MathForge, and not the policy as it was measured."""

# GRPOConfig's settings that a phase's data and batch shape are built on, and the setting to use for each.
_DERIVED = {
    "output_dir": "--out",
    "max_steps": "steps",
    "num_train_epochs": "steps",
    "num_generations": "group_size",
    "max_completion_length": "max_tokens",
    "per_device_train_batch_size": "batch_size",
    "gradient_accumulation_steps": "prompts_per_step",
}


def _as_name(value: Any) -> Any:
    """Return an algorithm's name as the settings spell it. The papers write Dr. GRPO and GRPO-AD."""
    return re.sub(r"[\s.-]+", "_", value.strip().lower()) if isinstance(value, str) else value


class TrainSettings(StageSettings, Rewarding, WithPriors, Prompting, Sampling, Model):
    algorithm: Annotated[AlgorithmName, BeforeValidator(_as_name)] = "dgpo"
    """The RL algorithm, which sets how rewards become advantages and the loss that goes with them."""
    advantage_options: Options = Field(default_factory=dict)
    """Options of the algorithm's advantage, such as dgae = false or dqw = false for dgpo."""
    steps: Annotated[tuple[Annotated[int, Field(ge=0)], ...], Commas, Field(min_length=1)] = (32, 64, 32)
    """The number of optimizer steps in each phase, the broad stage first. The last value repeats, and 0 skips a phase.
    Default: the curriculum's, else 32,64,32."""
    group_size: Annotated[tuple[Annotated[int, Field(ge=2)], ...], Commas, Field(min_length=1)] = (8,)
    """The number of rollouts for each prompt in each phase. The last value repeats.
    Default: the curriculum's, else 8."""
    token_limits: Annotated[tuple[Annotated[int, Field(ge=1)], ...], Commas] = ()
    """The longest completion in each phase. The last value repeats. Default: the curriculum's, else max_tokens."""
    selection: Literal["uniform", "adaptive"] = "uniform"
    """How a phase's prompts are chosen: by shuffling, or by their chance of giving a group whose rewards differ."""
    refill: int = Field(0, ge=0, le=100)
    """The most further batches that a step generates to fill itself with live groups, as in DAPO's dynamic sampling."""
    prompts_per_step: int = Field(32, ge=1)
    """The number of prompts in one optimizer step, over all processes. A phase with fewer repeats them."""
    batch_size: int = Field(8, ge=1)
    """The most completions in one process's forward and backward pass. Lower it if memory runs out."""
    learning_rate: float = Field(1e-6, gt=0)
    """The learning rate of the RL phases. It is held constant."""
    rerank_rollouts: int = Field(16, ge=0, le=MOST_ROLLOUTS)
    """The most rollouts for a problem when one phase's problems are ranked again for the next. 0 keeps the input's
    phases."""
    rerank_from: int = Field(1, ge=0)
    """The first phase after which the problems are ranked again. 0 also ranks every problem after the broad stage."""
    store: Path | None = None
    """The rollout store for ranking between phases and for the SFT arena. Default: as in the other stages."""
    engine: Literal["transformers", "vllm", "openai"] | None = None
    """The engine that samples for ranking and for the SFT arena. No server can, so openai means the default. With
    transformers, TRL samples with transformers too."""
    engine_options: Options = Field(default_factory=dict)
    """Arguments for the engine that samples for ranking and the SFT arena, such as tensor_parallel_size."""
    sft_epochs: float = Field(0, ge=0)
    """The number of passes of supervised training before the first phase. Default: 1 with sft_input or arena_folds,
    else 0."""
    sft_input: str | None = None
    """The output of `hardset sft`, or any problems with solutions. Default: the input's own solutions."""
    sft_learning_rate: float = Field(1e-5, gt=0)
    """The learning rate of supervised training. It is held constant."""
    sft_examples_per_step: int = Field(32, ge=1)
    """The number of examples in one optimizer step of supervised training, over all processes."""
    arena_folds: int = Field(1, ge=1, le=100)
    """Split the SFT data into folds, and learn from each later one only what the model then fails. DRIVE has 5."""
    processes: int | None = Field(None, ge=1)
    """The number of training processes on this machine. Default: one for each GPU, else 1."""
    save_steps: int = Field(16, ge=1)
    """The number of steps between the checkpoints that an interrupted phase resumes from."""
    keep_checkpoints: bool = False
    """Leave every checkpoint in its phase's folder, so that `eval` can score the model as it was then."""
    lora: Options = Field(default_factory=dict)
    """Settings of PEFT's LoraConfig, such as r = 16. Each phase's adapter is merged into its model."""
    trl: Options = Field(default_factory=dict)
    """More settings of TRL's GRPOConfig, such as beta, use_vllm or deepspeed."""
    sft_trl: Options = Field(default_factory=dict)
    """More settings of TRL's SFTConfig."""

    @property
    def trusts_code(self) -> bool:
        return bool(self.trl.get("trust_remote_code"))

    @property
    def suits_vllm(self) -> bool:
        """Say whether vLLM may generate the rollouts.

        TRL does not tell vLLM the processor's options, so with those it would be shown other images than the loss.
        """
        return self.engine != "transformers" and not self.processor_kwargs

    @model_validator(mode="before")
    @classmethod
    def _sft_is_implied(cls, values: Any) -> Any:
        is_implied = values.get("sft_input") or str(values.get("arena_folds", 1)) != "1"
        return {"sft_epochs": 1, **values} if is_implied else values

    @field_validator("trl")
    @classmethod
    def _leaves_the_shape_alone(cls, value: dict[str, Any]) -> dict[str, Any]:
        if derived := value.keys() & _DERIVED.keys():
            key = min(derived)
            raise ValueError(f"'{key}' is set for each phase; use {_DERIVED[key]}")
        return value

    @model_validator(mode="after")
    def _samples_differ(self) -> Self:
        if self.temperature == 0:
            raise ValueError("training needs a temperature above 0, or the rollouts of a group are all the same")
        return self


class EvalSettings(StageSettings, Storing, PolicySettings):
    rollouts: int | None = Field(None, ge=1, le=MOST_ROLLOUTS)
    """The number of rollouts for each problem. Default: MathForge's, which is 32 for aime24, aime25 and amc23,
    else 4."""
    pass_at: Annotated[tuple[Annotated[int, Field(ge=1)], ...], Commas] = ()
    """The values of k for pass@k. Default: the powers of two up to rollouts."""
    baseline: Endpoint
    """A second model, such as the one before training, to compare with problem by problem."""
    split: str = "test"
    """The split of a Hub dataset, or of a folder whose files are named by split. Default: test, else train."""
    max_tokens: int = Field(4096, ge=1)
    """The longest completion, reasoning included. One that is cut off counts as wrong."""
    temperature: float = Field(0.6, ge=0)
    """How much the samples vary. 0 always takes the likeliest token."""
    top_p: float = Field(0.95, gt=0, le=1)
    """Sample among the likeliest tokens that together have this probability. 1 turns it off."""

    @model_validator(mode="before")
    @classmethod
    def _baseline_shares_the_server(cls, values: Any) -> Any:
        if not isinstance(own := values.get("baseline", {}), dict):
            return values
        return values | {"baseline": inherit(Endpoint.pick(values), own) if own else {}}

    def of_the_baseline(self) -> Self:
        """Return the settings for the baseline, with the same prompt and sampling."""
        return self.model_copy(update=dict(self.baseline))

    @model_validator(mode="after")
    def _has_samples_enough(self) -> Self:
        if self.rollouts and max(self.pass_at, default=1) > self.rollouts:
            raise ValueError(f"pass@{max(self.pass_at)} needs as many rollouts, and there are {self.rollouts}")
        return self
