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
from hardset.train.job import ERROR, LOG, SAVED, TrainingJob
from hardset.train.memory.estimate import Work
from hardset.train.memory.fitting import check_fit
from hardset.train.saved_weights import fault_in_weights
from hardset.train.settings import TrainSettings

log = logging.getLogger("hardset")
_SHAPE_BOTH = {"lora", "processor_kwargs", "chat_template_kwargs"}
_SHAPE_RL = {"algorithm", "advantage_options", "partial_credit", "prompts_per_step"}
_OF_THE_LAYOUT = re.compile(r"per_device_|gradient_accumulation|deepspeed|fsdp")
_OF_THE_MACHINE = re.compile(
    _OF_THE_LAYOUT.pattern + r"|use_vllm|vllm_(?!importance)|report_to|run_name|save_|log|ddp_|\w+_checkpointing"
)
"""TRL's settings that change how a job is done, and not what it is. A finished one stands when they change."""


class Chain:
    """Jobs in turn, each from the model that the last one left. One that is done already is not done again."""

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
        members: Sequence[tuple[int, str]],
        longest_prompt: int,
        settings: TrainSettings,
        selector: Selector | None = None,
    ) -> Record:
        """`members` are places in `rows`, each with a hash of all in it that training reads."""
        is_sft = name.startswith("sft")
        values = sft_values(settings) if is_sft else grpo_values(settings)
        own = _SHAPE_BOTH | ({"sft_examples_per_step"} if is_sft else _SHAPE_RL)
        shaping = {key: value for key, value in values.items() if not _OF_THE_MACHINE.match(key)}
        contents = [content for _, content in members]
        # These two are left out when unset, so that a phase which was finished without them stands.
        choosing = (
            [selector and selector.state_dict(), settings.refill]
            if not is_sft and (selector or settings.refill)
            else []
        )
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
            places = [place for place, _ in members]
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
        """The latest model, sampled as in training."""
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
    if not (fault := fault_in_weights(saved, job.settings.trusts_code)) and job.settings.lora:
        fault = fault_in_weights(saved := _merged(job), job.settings.trusts_code)
    if fault:
        raise HardsetError(f"{job.name} is not done, as {fault}. Run this again to go on from its last checkpoint")
    return saved


def _merged(job: TrainingJob) -> Path:
    """A whole model, which every engine loads and the next job can adapt afresh."""
    from peft import PeftModel
    from transformers import AutoProcessor
    from trl.trainer.utils import create_model_from_path

    trust = {"trust_remote_code": job.settings.trusts_code}
    base = create_model_from_path(job.start.name, revision=job.start.commit, device_map=None, **trust)
    adapter, whole = job.workspace / SAVED, job.workspace / "merged"
    PeftModel.from_pretrained(base, adapter).merge_and_unload().save_pretrained(whole)
    AutoProcessor.from_pretrained(adapter, **trust).save_pretrained(whole)
    return whole
