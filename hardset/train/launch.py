"""Getting a job done, by one process or several, and its model into place."""

import gc
import json
import logging
import pickle
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from hardset.data.digest import digest
from hardset.errors import HardsetError
from hardset.rollout.identity import Weights, locate
from hardset.rollout.session import Session
from hardset.rollout.settings import Model, Solving
from hardset.rollout.solver import Solver
from hardset.selection import Selector
from hardset.train import recent, worker
from hardset.train.checkpoints import Checkpoints, Record, latest_checkpoint
from hardset.train.config import grpo_values, process_count, sft_values
from hardset.train.job import ERROR, LOG, SAVED, JobRow, TrainingJob
from hardset.train.memory.estimate import Work
from hardset.train.memory.fitting import check_fit
from hardset.train.saved_weights import fault_in_weights
from hardset.train.settings import TrainSettings

log = logging.getLogger("hardset")
_SHAPE_BOTH = {"lora", "processor_kwargs", "chat_template_kwargs"}
_SHAPE_RL = {"algorithm", "advantage_options", "partial_credit", "prompts_per_step"}
_BATCHES = r"per_device_|gradient_accumulation"  # per_device_train_batch_size
_SHARDING = r"deepspeed|fsdp"  # fsdp_config
_VLLM = r"use_vllm|vllm_(?!importance)"  # vllm_mode, but not vllm_importance_sampling_mode, which changes the loss
_REPORTING = r"report_to|run_name|save_|log"  # save_steps, logging_steps
_DDP = r"ddp_"  # ddp_timeout
_CHECKPOINTING = r"\w+_checkpointing"  # gradient_checkpointing
_OF_THE_LAYOUT = re.compile(f"{_BATCHES}|{_SHARDING}")
"""TRL's settings that decide how a job is spread over passes and processes."""
_OF_THE_MACHINE = re.compile(f"{_BATCHES}|{_SHARDING}|{_VLLM}|{_REPORTING}|{_DDP}|{_CHECKPOINTING}")
"""TRL's settings that change how a job is done, and not what it is. A finished one stands when they change."""


class JobChain:
    """Runs jobs in turn, each from the model that the last one left. One that is done already is not done again."""

    def __init__(self, start: Weights, folder: Path, session: Session) -> None:
        self.model = start
        self.records: list[Record] = []
        self.steps_run = 0
        self.checkpoints = Checkpoints(folder)
        self._session = session

    def train(
        self,
        name: str,
        rows: Path,
        members: Sequence[JobRow],
        longest_prompt: int,
        settings: TrainSettings,
        selector: Selector | None = None,
    ) -> Record:
        """Train the latest model on these `members` of `rows`, unless that is done already, and return the record."""
        is_sft = name.startswith("sft")
        values = sft_values(settings) if is_sft else grpo_values(settings)
        own = _SHAPE_BOTH | ({"sft_examples_per_step"} if is_sft else _SHAPE_RL)
        shaping = {key: value for key, value in values.items() if not _OF_THE_MACHINE.match(key)}
        contents = [member.content for member in members]
        # These two are left out when unset, so that a phase which was finished without them stands.
        choosing: list[Any] = []
        if not is_sft and (selector or settings.refill):
            choosing = [selector.state_dict() if selector else None, settings.refill]
        if settings.one_line and not is_sft:
            shaping["one_line"] = True
        parts = [name, self.model.identity, contents, shaping, settings.model_dump(include=own), *choosing]
        fingerprint = digest(parts)[:32]
        record = self.checkpoints.finished(name, fingerprint)
        if record and (fault := fault_in_weights(self.checkpoints.model(name), settings.trusts_code)):
            log.warning("train %s: %s, so it is trained again", name, fault)
            record = None
        if record:
            log.info("train %s: already done", name)
        else:
            check_fit(self.model, [Work(settings, is_sft, longest_prompt)])
            # A checkpoint is good only for the batches and the sharding that it was saved under.
            layout = {key: value for key, value in values.items() if _OF_THE_LAYOUT.match(key)}
            workspace = self.checkpoints.workspace(digest([fingerprint, layout, process_count(settings)])[:32])
            places = [member.place for member in members]
            job = TrainingJob(name, self.model, rows, places, longest_prompt, settings, workspace, selector)
            self._do(job, latest_checkpoint(workspace))
            done = json.loads((workspace / LOG).read_bytes())
            done["recent"] = recent.counts(workspace, values.get("max_steps", 0), bool(settings.grader))
            done["counts"] = recent.first_and_last(workspace)
            record = Record(fingerprint=fingerprint, name=name, rows=len(members), **done)
            saved = _saved_model(job)
            self.checkpoints.publish(saved, record, settings.keep_checkpoints)
            self.steps_run += record.steps
        self.records.append(record)
        self.model = locate(Model(model=str(self.checkpoints.model(name))))
        return record

    def policy(self, settings: TrainSettings) -> Solver:
        """Return a solver for the latest model, which samples as training does."""
        remote_code = {"trust_remote_code": True} if settings.trusts_code else {}
        own = {
            "model": self.model.name,
            "revision": self.model.commit,
            "engine": None if settings.engine == "openai" else settings.engine,
            "engine_options": remote_code | settings.engine_options,
        }
        return self._session.solver(Solving.parse(Solving.pick(settings.model_dump()) | own), "policy")

    def _do(self, job: TrainingJob, resume: Path | None) -> None:
        self._session.engines.close()  # the trainer needs the memory
        job.workspace.mkdir(parents=True, exist_ok=True)
        # Only the end of a process gives a GPU's memory back for certain.
        if process_count(job.settings) > 1 or torch.cuda.is_available():
            _in_workers(job, resume)
        else:
            worker.work(job, resume, self._session.grader)
            gc.collect()


def _in_workers(job: TrainingJob, resume: Path | None) -> None:
    """Do the job in processes that torchrun starts. Raises HardsetError if they fail."""
    order, error = job.workspace / "job.pickle", job.workspace / ERROR
    order.write_bytes(pickle.dumps((job, resume, log.getEffectiveLevel(), sys.path)))
    error.unlink(missing_ok=True)
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={process_count(job.settings)}"]
    with subprocess.Popen([*torchrun, *loopback, "-m", worker.__name__, order], stdin=subprocess.PIPE) as workers:
        status = workers.wait()
    if status:
        why = error.read_text(encoding="utf-8") if error.exists() else "a training process failed; its error is above"
        raise HardsetError(f"{job.name}: {why}")


def _saved_model(job: TrainingJob) -> Path:
    """Return the folder of the whole model that a job left. Raises HardsetError if its weights would not load."""
    saved = job.workspace / SAVED
    fault = fault_in_weights(saved, job.settings.trusts_code)
    if not fault and job.settings.lora:
        saved = _merged(job)
        fault = fault_in_weights(saved, job.settings.trusts_code)
    if fault:
        raise HardsetError(f"{job.name} is not done, as {fault}. Run this again to go on from its last checkpoint")
    return saved


def _merged(job: TrainingJob) -> Path:
    """Merge a job's adapter into its base, and return the folder of the whole model.

    Every engine can load a whole model, and the next job can adapt it afresh.
    """
    from peft import PeftModel
    from transformers import AutoProcessor
    from trl.trainer.utils import create_model_from_path

    trust = {"trust_remote_code": job.settings.trusts_code}
    base = create_model_from_path(job.start.name, revision=job.start.commit, device_map=None, **trust)
    adapter, whole = job.workspace / SAVED, job.workspace / "merged"
    PeftModel.from_pretrained(base, adapter).merge_and_unload().save_pretrained(whole)
    AutoProcessor.from_pretrained(adapter, **trust).save_pretrained(whole)
    return whole
