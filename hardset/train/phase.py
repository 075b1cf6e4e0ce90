"""Training one phase."""

import gc
import logging
import math
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from datasets import Dataset
from transformers import PrinterCallback, TrainerCallback

from hardset.errors import HardsetError
from hardset.progress import Meter, track
from hardset.rollout.identity import Weights
from hardset.train.checkpoints import Checkpoints, PhaseRecord
from hardset.train.config import grpo_config
from hardset.train.rows import accuracy_reward, phase_rows
from hardset.train.settings import TrainSettings
from hardset.train.trainer import HardsetTrainer
from hardset.verify.grader import Grader

log = logging.getLogger("hardset")


class _Progress(TrainerCallback):  # type: ignore[misc]
    def __init__(self, meter: Meter) -> None:
        self._meter = meter

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._meter.done = self._meter.free = state.global_step

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._meter.done = state.global_step

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, float], **_: Any) -> None:
        if "live_groups" in logs:
            self._meter.tokens += round(logs["completions/mean_length"] * args.generation_batch_size)
            reward = math.nan if logs["reward"] is None else logs["reward"]
            log.info("step %d: reward %.3f, live groups %.0f%%", state.global_step, reward, 100 * logs["live_groups"])


def train_phase(
    phase: int,
    start: Weights,
    dataset: Dataset,
    rows: int,
    *,
    fingerprint: str,
    checkpoints: Checkpoints,
    grader: Grader,
    settings: TrainSettings,
) -> PhaseRecord:
    workspace = checkpoints.workspace(fingerprint)
    config = grpo_config(settings, phase, workspace, start.commit)
    rollouts = _rollouts(config)
    resume = checkpoints.latest(fingerprint)
    trainer: HardsetTrainer = HardsetTrainer(
        model=start.name,
        args=config,
        reward_funcs=accuracy_reward(grader, lambda: trainer.eos_token_ids, settings.partial_credit),
        train_dataset=phase_rows(dataset, phase, rollouts // config.num_generations, settings.seed),
        algorithm=settings.algorithm,
    )
    trainer.remove_callback(PrinterCallback)
    try:
        with track(f"train phase {phase}", config.max_steps, "steps") as meter:
            trainer.add_callback(_Progress(meter))
            trainer.train(resume_from_checkpoint=resume and str(resume))
    except torch.OutOfMemoryError:
        raise HardsetError("out of GPU memory; lower --batch-size, --prompts-per-step or --max-tokens") from None
    saved: Path = workspace / "model"
    trainer.model.config.use_cache = True  # the trainer turns it off, and it would be saved so
    trainer.save_model(str(saved))
    history = [step for step in trainer.state.log_history if "live_groups" in step]
    rewards = [step["reward"] for step in history if step["reward"] is not None and math.isfinite(step["reward"])]
    record = PhaseRecord(
        fingerprint=fingerprint,
        phase=phase,
        rows=rows,
        steps=config.max_steps,
        rollouts=rollouts,
        reward=fmean(rewards) if rewards else None,
        live_groups=fmean(step["live_groups"] for step in history) if history else 0,
        log=history,
    )
    checkpoints.publish(saved, record)
    return record


def _rollouts(config: Any) -> int:
    """How many completions the phase generates."""
    passes = config.max_steps * config.gradient_accumulation_steps
    return int(math.ceil(passes / (config.steps_per_generation * config.num_iterations)) * config.generation_batch_size)


def free_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()
