"""One run of a trainer, as the stage hands it to the processes that do it."""

import math
import random
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Any

from hardset.rollout.identity import Weights
from hardset.selection import Selector
from hardset.train.settings import TrainSettings

SAVED, LOG, ERROR = "model", "log.json", "error.txt"
"""What a job leaves in its workspace."""


@dataclass(frozen=True)
class TrainingJob:
    name: str
    """Such as phase-1 or sft-0."""
    start: Weights
    rows: Path
    members: list[int]
    """The places of its rows in that file."""
    longest_prompt: int
    settings: TrainSettings
    workspace: Path
    selector: Selector | None = None
    """What picks its prompts, if they are not simply shuffled."""

    @property
    def is_sft(self) -> bool:
        return self.name.startswith("sft")

    def prompts(self, config: Any) -> list[int]:
        """Every prompt that a phase will train on, in order: its rows, shuffled afresh as often as it takes.

        TRL's own sampler drops an incomplete batch, so a small phase would train on nothing, and it starts its
        shuffling over when it resumes.
        """
        passes = config.max_steps * config.gradient_accumulation_steps
        batches = math.ceil(passes / (config.steps_per_generation * config.num_iterations))
        shuffler = random.Random(f"{self.settings.seed}/{self.name}")
        endless = (place for _ in count() for place in shuffler.sample(self.members, len(self.members)))
        return list(islice(endless, batches * config.generation_batch_size // config.num_generations))
