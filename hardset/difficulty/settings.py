import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from hardset.curate.settings import Sharding, StageSettings
from hardset.difficulty.bands import EDGES
from hardset.rollout.settings import MOST_ROLLOUTS, Endpoint, PolicySettings, Solving, Storing, inherit
from hardset.settings import Commas, Settings

TOLERANCE = 0.004
HARD_COPIES = 2


def _are_in_order(edges: tuple[float, float]) -> tuple[float, float]:
    hard, medium = edges
    if not 0 < hard < medium < 1:
        raise ValueError(f"should be two rising rates between 0 and 1, such as 0.25,0.75, found {hard:g},{medium:g}")
    return edges


BandEdges = Annotated[tuple[float, float], Commas, AfterValidator(_are_in_order)]


class Measuring(StageSettings, Storing, PolicySettings):
    """Holds the settings of every stage that may have to measure pass rates."""

    rollouts: int = Field(16, ge=1, le=MOST_ROLLOUTS)
    """The most rollouts to sample for a problem. An unsolved problem takes them all."""
    fixed: bool = False
    """Sample the full number of rollouts for every problem, even when its outcome is settled."""
    confidence: float = Field(0.92, ge=0.6, le=1)
    """Stop sampling a problem once its band is this likely to be the one that all the rollouts would give. With a
    prior, the share of all the bands that are to agree is halfway from this to 1."""
    band_edges: BandEdges = EDGES
    """The highest pass rate that counts as hard, and the highest that counts as medium."""


class WithPriors(Settings):
    prior: Annotated[tuple[str, ...], Commas] = ()
    """A column, or another model that has measured the rows, which may tell how hard a problem is: a rate, a level or
    a source. How it bears on this policy is learnt, so a useless one does no harm. Repeat it for several."""


class MeasureSettings(Measuring, WithPriors, Sharding):
    min_pass_rate: float = Field(0, ge=0, le=1)
    """Drop problems below this pass rate. Sampling stops as soon as that is settled."""
    max_pass_rate: float = Field(1, ge=0, le=1)
    """Drop problems above this pass rate. 0 keeps only the unsolved ones."""
    settle: Literal["band", "range"] = "band"
    """What to find out about a problem: its band, or only whether it is between min_pass_rate and max_pass_rate, which
    takes fewer rollouts."""
    calibration_rows: int | None = Field(None, ge=1, le=10_000)
    """The number of problems that are measured in full, to learn the priors from. Default: 1.4 times the square root
    of the number of problems, from 16 to 400."""
    sample: int | None = Field(None, ge=20)
    """Measure only this many problems, chosen at random, and predict the difficulty of all from their text."""
    group_size: int = Field(8, ge=2)
    """The number of rollouts in a GRPO group. It is used to estimate the share of groups whose rewards will differ."""

    @model_validator(mode="after")
    def _leaves_a_range(self) -> Self:
        if not any(self.min_pass_rate <= k / self.rollouts <= self.max_pass_rate for k in range(self.rollouts + 1)):
            raise ValueError(f"no count out of {self.rollouts} rollouts lies between min_pass_rate and max_pass_rate")
        if self.sample and (self.min_pass_rate, self.max_pass_rate) != (0, 1):
            raise ValueError("a range of pass rates needs every problem measured; leave out sample")
        if self.sample and self.prior:
            raise ValueError("a prior is for measuring every problem; leave out sample or prior")
        if self.settle == "range" and (self.min_pass_rate, self.max_pass_rate) == (0, 1):
            raise ValueError("settle = range needs a range, such as --min-pass-rate 0.1 --max-pass-rate 0.9")
        return self


class StrongerModel(Solving):
    rollouts: int = Field(4, ge=1, le=MOST_ROLLOUTS)
    """The most attempts at a problem."""


_PerPhase = Annotated[tuple[Annotated[int, Field(ge=0)], ...], Commas]


class CurriculumSettings(Measuring, WithPriors):
    keep: Annotated[tuple[float, ...], Commas, Field(min_length=1)] = (72 / 175, 50 / 175, 25 / 175)
    """The number of problems in each hard-focus phase, as counts (72,50,25) or shares (0.4,0.2 or 40%).
    Default: DRIVE's shares."""
    tolerance: float = Field(TOLERANCE, ge=0, le=1)
    """Stop sampling a problem once putting it on the wrong side of a phase's edge is expected to cost this little
    pass rate."""
    trained: int | None = Field(None, ge=0)
    """The last phase that the model was trained on; only its problems are ranked again, for the later phases. Default:
    0, or one more than last time if the input has phases from another model."""
    steps: Annotated[_PerPhase, Field(min_length=1)] = (32, 64, 32)
    """The number of training steps in each phase, the broad stage first. The last value repeats."""
    group_size: Annotated[tuple[Annotated[int, Field(ge=2)], ...], Commas, Field(min_length=1)] = (8, 64)
    """The number of training rollouts for each prompt in each phase. The last value repeats."""
    token_limits: Annotated[tuple[Annotated[int, Field(ge=1)], ...], Commas] = ()
    """The longest training completion in each phase. The last value repeats. Default: the trainer's max_tokens."""
    checker: StrongerModel
    """A stronger model. An unsolved problem with no other evidence for its gold is focused on if this one solves it."""

    @model_validator(mode="before")
    @classmethod
    def _checker_shares_the_server(cls, values: Any) -> Any:
        if not isinstance(own := values.get("checker", {}), Mapping):
            return values
        if own.get("model"):
            own = inherit(Endpoint.pick(values), own)
        return values | {"checker": own}

    @field_validator("keep", mode="before")
    @classmethod
    def _may_be_in_percent(cls, keep: Any) -> Any:
        text = ",".join(map(str, keep)) if isinstance(keep, list) else keep
        if re.fullmatch(r"1\.0*", str(text).strip()):
            raise ValueError(f"{text} could be one problem or all of them; write 1 or 100%")
        if isinstance(text, str) and "%" in text:
            return re.sub(r"(\d*\.?\d+) ?%", lambda found: str(min(float(found[1]) / 100, 1 - 1e-12)), text)
        return keep

    @field_validator("keep")
    @classmethod
    def _is_nested(cls, keep: tuple[float, ...]) -> tuple[float, ...]:
        found = ",".join(f"{size:g}" for size in keep)
        if not (all(0 < size < 1 for size in keep) or all(size >= 1 and size.is_integer() for size in keep)):
            raise ValueError(f"should be all counts (72,50,25) or all shares below 1 (0.4,0.2), found {found}")
        if any(later > earlier for earlier, later in pairwise(keep)):
            raise ValueError(f"each phase is part of the one before, so sizes may not rise, found {found}")
        return keep


class SftSettings(Measuring, Sharding):
    prefer: Literal["solution", "rollout"] = "solution"
    """What to teach where there are both: the verified reference solution, or a correct rollout of the model."""
    hard_copies: int = Field(HARD_COPIES, ge=1, le=100)
    """The number of times that a hard or unsolved problem appears. 2 is DRIVE's twice-hard."""
