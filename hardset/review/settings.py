from typing import Annotated, Literal

from pydantic import Field

from hardset.curate.settings import AmendmentsPath, StageSettings
from hardset.settings import Commas, Settings

Topic = Literal["suspect_gold", "conflicting_answers", "doubtful", "undetermined"]
SAMPLE_OF_NAMED_REASONS = 20
MOST_SHEET_ROWS = 1_000_000


class ReviewSettings(Settings):
    amendments: AmendmentsPath | None = None
    """Leave out what this amendments file has already decided. Default: the file that the folder was made with."""
    only: Annotated[tuple[Topic | Literal["sample"], ...], Commas] = ()
    """List only these kinds of row: suspect_gold, conflicting_answers, doubtful, undetermined or sample."""
    sample: int | None = Field(None, ge=1)
    """Also list this many rows at random for each reason for which rows were dropped. Default: none, or 20 with
    reasons."""
    reasons: Annotated[tuple[str, ...], Commas] = ()
    """Sample only the rows that were dropped for these reasons. kept stands for the rows that were kept."""
    seed: int = Field(0, ge=0, lt=2**32)
    """The seed of the random sample. Another seed gives another sample."""
    limit: int | None = Field(None, ge=1)
    """The most rows to list of each kind. The next sheet has the next ones."""


class AmendSettings(StageSettings):
    sheet: str | None = None
    """A review sheet whose decisions are first added to the amendments file."""
