"""One run of a trainer, as the stage hands it to the processes that do it."""

import math
import random
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

from hardset.rollout.identity import Weights
from hardset.selection import Selector
from hardset.train.settings import TrainSettings

SAVED, LOG, ERROR = "model", "log.json", "error.txt"
"""What a job leaves in its workspace."""


class JobRow(NamedTuple):
    """Names one row that a job trains on."""

    place: int
    """The row's index in the file of rows."""
    content: str
    """A hash of all in the row that training reads."""


@dataclass(frozen=True)
class TrainingJob:
    name: str
    """The job's name, such as phase-1 or sft-0."""
    start: Weights
    rows: Path
    members: list[int]
    """The places of the job's rows in the file `rows`."""
    longest_prompt: int
    settings: TrainSettings
    workspace: Path
    selector: Selector | None = None
    """The selector that picks the job's prompts, if they are not simply shuffled."""

    @property
    def is_sft(self) -> bool:
        return self.name.startswith("sft")

    def prompts(self, config: Any) -> list[int]:
        """Return every prompt that a phase will train on, in order: its rows, shuffled afresh as often as it takes.

        TRL's own sampler drops an incomplete batch, so a small phase would train on nothing, and it starts its
        shuffling over when it resumes.
        """
        passes = config.max_steps * config.gradient_accumulation_steps
        batches = math.ceil(passes / (config.steps_per_generation * config.num_iterations))
        shuffler = random.Random(f"{self.settings.seed}/{self.name}")
        endless = (place for _ in count() for place in shuffler.sample(self.members, len(self.members)))
        return list(islice(endless, batches * config.generation_batch_size // config.num_generations))
