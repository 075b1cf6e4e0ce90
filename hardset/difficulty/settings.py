from itertools import pairwise
from typing import Annotated

from pydantic import Field, field_validator

from hardset.curate.settings import StageSettings
from hardset.rollout.settings import PolicySettings, Storing
from hardset.settings import Commas


class Measuring(StageSettings, Storing, PolicySettings):
    """What the stages that may have to measure share."""

    rollouts: int = Field(16, ge=1, le=65536)
    """Samples for each problem."""


class MeasureSettings(Measuring):
    fixed: bool = False
    """Guarantee exactly that many samples for every problem. This version always takes them all."""


class CurriculumSettings(Measuring):
    keep: Annotated[tuple[float, ...], Commas, Field(min_length=1)] = (72 / 175, 50 / 175, 25 / 175)
    """Problems in each hard-focus phase, as counts (72,50,25) or shares (0.4,0.2). Default: DRIVE's shares."""

    @field_validator("keep")
    @classmethod
    def _is_nested(cls, keep: tuple[float, ...]) -> tuple[float, ...]:
        found = ",".join(f"{size:g}" for size in keep)
        if not (all(0 < size < 1 for size in keep) or all(size >= 1 and size.is_integer() for size in keep)):
            raise ValueError(f"should be all counts (72,50,25) or all shares below 1 (0.4,0.2), found {found}")
        if any(later > earlier for earlier, later in pairwise(keep)):
            raise ValueError(f"each phase is part of the one before, so sizes may not rise, found {found}")
        return keep
