from typing import Literal

from pydantic import Field

from hardset.rollout.settings import Prompting
from hardset.settings import Settings
from hardset.verify.settings import Grading, Rewarding


class Reading(Settings):
    question_column: str | None = None
    """The input's column of questions, if it is not recognised."""
    answer_column: str | None = None
    """The input's column of gold answers, if it is not recognised."""
    solution_column: str | None = None
    """The input's column of worked solutions, if it is not recognised."""
    limit: int | None = Field(None, ge=1)
    """Read only the first rows of the input."""
    split: str = "train"
    """The split of a Hub dataset, or of a folder whose files are named by split."""
    dataset_config: str | None = None
    """The config of a Hub dataset, such as main for openai/gsm8k."""
    dataset_revision: str | None = None
    """The branch or commit of a Hub dataset."""


class StageSettings(Reading, Grading):
    """What every stage takes."""

    shard_mb: float = Field(256, gt=0)
    """The largest size of a Parquet shard, in megabytes."""


class CurateSettings(StageSettings):
    pass


class GradeSettings(StageSettings, Rewarding):
    response_column: str = "response"
    """The input's column of responses. With solution, it checks the reference solutions."""


class ExportSettings(StageSettings, Prompting):
    format: Literal["trl"] = "trl"
    """The trainer to write rows for."""
    title: str | None = None
    """The data card's title."""
    license: str | None = None
    """The data card's licence, as the Hub names it, such as mit."""
