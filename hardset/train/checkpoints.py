"""The models that a train stage leaves, and the unfinished work that it resumes from."""

import json
import math
import shutil
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean

from pydantic import BaseModel

from hardset.data.folder import MODEL_FOLDER, WORK, write_atomically
from hardset.data.schema import check_format
from hardset.errors import HardsetError
from hardset.train.recent import FirstAndLast

PHASE_FORMAT = 1
FINAL = "final"
_RECORD = "hardset_phase.json"


class Record(BaseModel):
    """A record describes a finished phase or round of SFT, and is kept beside its model."""

    format_version: int = PHASE_FORMAT
    fingerprint: str
    name: str
    rows: int
    steps: int
    rollouts: int
    recent: dict[str, tuple[int, int]]
    """Each problem's last rollouts and successes, where those were late in the phase."""
    counts: dict[str, FirstAndLast] = {}
    """The first and last counts of every problem that was trained on. A record may lack them."""
    log: list[dict[str, float | None]]

    def mean(self, key: str) -> float | None:
        """Return the mean of a logged figure over the steps that have it, or None if none has."""
        values = [value for step in self.log if (value := step.get(key)) is not None and math.isfinite(value)]
        return fmean(values) if values else None

    def mean_length(self) -> float:
        """Return the mean tokens of a rollout. A step that refilled its batch counts for all that it generated."""
        steps = [step for step in self.log if step.get("completions/mean_length") is not None]
        lengths = [step["completions/mean_length"] or 0 for step in steps]
        return fmean(lengths, [step.get("generated_batches") or 1 for step in steps]) if steps else 0


def counts_over(records: Iterable[Record | None]) -> dict[str, FirstAndLast]:
    """Join the counts of phases that followed one another."""
    found: dict[str, FirstAndLast] = {}
    for record in filter(None, records):
        for name, own in record.counts.items():
            found[name] = found[name].followed_by(own) if name in found else own
    return found


def latest_checkpoint(workspace: Path) -> Path | None:
    """Return the last checkpoint that was saved whole, and delete any later ones.

    The trainer writes its state file last, so that file shows a checkpoint to be whole.
    """
    for checkpoint in sorted(workspace.glob("checkpoint-*"), key=_step_of, reverse=True):
        try:
            json.loads((checkpoint / "trainer_state.json").read_bytes())
        except (OSError, ValueError):
            shutil.rmtree(checkpoint)
        else:
            return checkpoint
    return None


def _step_of(checkpoint: Path) -> int:
    _, step, *_ = checkpoint.name.split("-")
    return int(step)


class Checkpoints:
    """Manages the models and the unfinished work in a train stage's folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._unfinished = folder / WORK / "training"

    def model(self, name: str) -> Path:
        return self._folder / name

    def record(self, name: str) -> Record | None:
        path = self.model(name) / _RECORD
        if not path.exists():
            return None
        try:
            found = json.loads(path.read_bytes())
            check_format(path, found["format_version"], PHASE_FORMAT)
            return Record.model_validate(found)
        except (ValueError, KeyError, TypeError):
            raise HardsetError(f"{path} is damaged; delete it, and {name} will be trained again") from None

    def finished(self, name: str, fingerprint: str) -> Record | None:
        record = self.record(name)
        return record if record and record.fingerprint == fingerprint else None

    def workspace(self, fingerprint: str) -> Path:
        """Return the folder for a job's unfinished work.

        It is named by fingerprint, so that training never resumes from a checkpoint of other rows or settings.
        """
        return self._unfinished / fingerprint

    def publish(self, saved: Path, record: Record, keep_checkpoints: bool = False) -> None:
        """Move a model out of its workspace, into place. An earlier one is replaced only now."""
        write_atomically(saved / _RECORD, record.model_dump_json(indent=2) + "\n")
        target, replaced = self.model(record.name), saved.with_name("replaced")
        if target.exists():
            shutil.rmtree(replaced, ignore_errors=True)
            target.rename(replaced)
        saved.rename(target)
        if keep_checkpoints:
            for checkpoint in saved.parent.glob("checkpoint-*"):
                checkpoint.rename(target / checkpoint.name)
        shutil.rmtree(saved.parent)

    def conclude(self, names: list[str]) -> None:
        """Point `final` at the last phase, and clear away what earlier runs left."""
        link = self._folder / WORK / FINAL
        link.unlink(missing_ok=True)
        link.symlink_to(names[-1], target_is_directory=True)
        if (self._folder / FINAL).is_dir() and not (self._folder / FINAL).is_symlink():  # a copy that followed the link
            shutil.rmtree(self._folder / FINAL)
        link.replace(self._folder / FINAL)
        for record in self._folder.glob(f"*/{_RECORD}"):
            if record.parent.name not in names and MODEL_FOLDER.fullmatch(record.parent.name):
                shutil.rmtree(record.parent)
        shutil.rmtree(self._unfinished, ignore_errors=True)
