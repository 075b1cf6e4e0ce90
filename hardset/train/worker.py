"""Doing a job with TRL: in the stage's own process, or as one of several that torchrun starts."""

import json
import logging
import math
import os
import pickle
import sys
import threading
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from transformers import AutoProcessor, AutoTokenizer, PrinterCallback, ProcessorMixin, TrainerCallback
from trl import SFTTrainer

from hardset.data.folder import write_atomically
from hardset.errors import HardsetError
from hardset.progress import track
from hardset.rollout.engines.encoder import Encoder
from hardset.rollout.engines.local import end_tokens, line_end_tokens
from hardset.rollout.plain_chat import with_a_template
from hardset.tasks.base import Grader
from hardset.tasks.grader import open_grader
from hardset.train import recent
from hardset.train.config import grpo_config, lora_config, sft_config
from hardset.train.health import VLLM_WEIGHT
from hardset.train.job import ERROR, LOG, SAVED, TrainingJob
from hardset.train.rows import accuracy_reward, read_rows
from hardset.train.trainer import HardsetTrainer

log = logging.getLogger("hardset")
_SHOWN = {
    "accuracy/unguided": "reward {:.3f}",
    "accuracy/guided": "guided {:.3f}",
    "live_groups": "live groups {:.0%}",
    "entropy": "entropy {:.2f}",
    "completions/clipped_ratio": "cut off {:.0%}",
    "completions/looping_ratio": "looping {:.0%}",
    VLLM_WEIGHT: "weight left by the correction for vLLM {:.2f}",
}


class _Progress(TrainerCallback):  # type: ignore[misc]
    def __init__(self, name: str, stack: ExitStack) -> None:
        self._name, self._stack = name, stack

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._meter = self._stack.enter_context(track(f"train {self._name}", state.max_steps, "steps"))
        self._meter.done = self._meter.free = state.global_step

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._meter.done = state.global_step

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, float], **_: Any) -> None:
        if "live_groups" in logs:
            batches = logs.get("generated_batches", 1)
            self._meter.tokens += round(logs["completions/mean_length"] * batches * args.generation_batch_size)
            shown = (form.format(logs[key]) for key, form in _SHOWN.items() if logs.get(key) is not None)
            log.info("step %d: %s", state.global_step, ", ".join(shown))
        elif "loss" in logs:
            log.info("step %d: loss %.3f", state.global_step, logs["loss"])


def work(job: TrainingJob, resume: Path | None, grader: Grader) -> None:
    """Run a job's trainer, from a checkpoint if there is one, and save its model and its log in the workspace."""
    try:
        trainer = _sft_trainer(job) if job.is_sft else _rl_trainer(job, grader)
    except ValueError as error:  # how TRL, transformers and PEFT object to a setting
        raise HardsetError(f"the trainer cannot start: {error}") from error
    trainer.remove_callback(PrinterCallback)
    with ExitStack() as stack:
        is_first = trainer.is_world_process_zero()
        if is_first:
            trainer.add_callback(_Progress(job.name, stack))
        try:
            trainer.train(resume_from_checkpoint=str(resume) if resume else None)
        except torch.OutOfMemoryError:
            raise HardsetError("out of GPU memory; lower --batch-size, --prompts-per-step or --token-limits") from None
    trainer.model.config.use_cache = True  # the trainer turns it off, and it would be saved so
    if trainer.is_fsdp_enabled:
        trainer.accelerator.state.fsdp_plugin.set_state_dict_type("FULL_STATE_DICT")
    trainer.save_model(str(job.workspace / SAVED))
    if is_first:
        history = [step for step in trainer.state.log_history if "loss" in step]
        rollouts = 0 if job.is_sft else len(job.prompts(trainer.args)) * trainer.num_generations
        if refilled := [step["generated_batches"] for step in history if "generated_batches" in step]:
            rollouts = round(rollouts * fmean(refilled))
        done = {"steps": trainer.state.global_step, "rollouts": rollouts, "log": history}
        write_atomically(job.workspace / LOG, json.dumps(done))


def _rl_trainer(job: TrainingJob, grader: Grader) -> Any:
    settings = job.settings
    config = grpo_config(settings, job.workspace, job.start.commit, job.longest_prompt)
    encoder = Encoder(job.start, config.trust_remote_code)
    processor = _processor(job, config, encoder)
    line_ends = line_end_tokens(encoder.tokenizer) if settings.one_line else []
    if line_ends:
        name = "stop_token_ids" if config.use_vllm else "eos_token_id"
        config.generation_kwargs = {name: end_tokens(encoder.tokenizer) + line_ends, **(config.generation_kwargs or {})}

    order = job.prompts(config)
    if job.selector or settings.refill:  # it then picks for itself, and TRL only needs rows enough to fill a batch
        order = job.members * math.ceil(config.generation_batch_size / config.num_generations / len(job.members))
    of_the_step: dict[int, recent.Outcomes] = {}

    def watch(outcomes: recent.Outcomes) -> None:
        step = trainer.state.global_step
        so_far = of_the_step.get(step, []) + outcomes if settings.refill else outcomes
        of_the_step.clear()
        of_the_step[step] = so_far
        recent.note(job.workspace, step, config.process_index, so_far)

    trainer: HardsetTrainer = HardsetTrainer(
        job.start.name,
        accuracy_reward(
            grader, lambda: trainer.eos_token_ids, settings.partial_credit, watch, lambda: trainer.processing_class
        ),
        config,
        read_rows(job.rows, order, ("id", "prompt", "prefix", "problem"), isinstance(processor, ProcessorMixin)),
        processing_class=processor,
        peft_config=lora_config(settings),
        algorithm=settings.algorithm,
        advantage_options=settings.advantage_options,
        keep_args=True,
        selector=job.selector,
        refill=settings.refill,
    )
    trainer.eos_token_ids = [*trainer.eos_token_ids, *line_ends]  # or TRL would take such a reply for cut off
    return trainer


def _sft_trainer(job: TrainingJob) -> Any:
    config = sft_config(job.settings, job.workspace, job.start.commit)
    processor = _processor(job, config, Encoder(job.start, config.trust_remote_code))
    has_images = isinstance(processor, ProcessorMixin)
    config.remove_unused_columns = not has_images  # the pictures are made from another column as they are read
    shared = job.settings.model_dump(include={"chat_template_kwargs"}, exclude_defaults=True)
    rows = read_rows(job.rows, job.members, ("prompt", "completion"), has_images, shared)
    return SFTTrainer(
        job.start.name, config, train_dataset=rows, processing_class=processor, peft_config=lora_config(job.settings)
    )


def _processor(job: TrainingJob, config: Any, encoder: Encoder) -> Any:
    """Return the processor or tokenizer to train with.

    It is None for a text model with a chat template, which leaves its tokenizer to TRL.
    """
    where = {"revision": job.start.commit, "trust_remote_code": config.trust_remote_code}
    side = "right" if job.is_sft else "left"
    if encoder.takes_images:
        return AutoProcessor.from_pretrained(
            job.start.name, padding_side=side, **where, **job.settings.processor_kwargs
        )
    if encoder.tokenizer.chat_template:
        return None
    tokenizer = AutoTokenizer.from_pretrained(job.start.name, padding_side=side, truncation_side="left", **where)
    return with_a_template(tokenizer)


def _leave_with_the_stage() -> None:
    """End this process when its standard input closes.

    The stage holds that input open. If the stage is killed, nothing may go on writing to its folder.
    """
    while os.read(sys.stdin.fileno(), 1):
        pass
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_leave_with_the_stage, daemon=True).start()
    own_job, checkpoint, level, search_path = pickle.loads(Path(sys.argv[1]).read_bytes())
    sys.path += [place for place in search_path if place not in sys.path]  # a user's grader may be beside the recipe
    log.addHandler(logging.StreamHandler())
    log.setLevel(level)
    try:
        with closing(open_grader(own_job.settings)) as own_grader:
            work(own_job, checkpoint, own_grader)
    except HardsetError as failure:
        (own_job.workspace / ERROR).write_text(str(failure), encoding="utf-8")
        sys.exit(1)
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()
