from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from hardset.curate.settings import StageSettings
from hardset.difficulty.bands import EDGES
from hardset.difficulty.settings import BandEdges
from hardset.ingest.steps import checked_steps
from hardset.settings import Commas


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, Path) else value


class IngestSettings(StageSettings):
    model: Annotated[str | None, BeforeValidator(_as_text)] = None
    """The name of the model that the rollouts or rates are of. It is only a name, and nothing is loaded."""
    revision: str | None = None
    """Any label that tells this checkpoint from others of that name."""
    problems: Annotated[str | None, BeforeValidator(_as_text)] = None
    """The problems to join the input to: a file, or a stage's --out. Default: they are taken from the input itself."""
    join: str | None = None
    """Join by this column, and not by the question. If the problems call it something else, give THEIRS=OURS, as in
    row=extra_info.index."""
    steps: Annotated[tuple[Annotated[str, AfterValidator(checked_steps)], ...], Commas] = ()
    """The steps of a training log that count, such as 40, 100-200, 100-, last or last:5. Default: all."""
    response_column: str | None = None
    """The input's column of rollouts, or of lists of them, if it is not recognised."""
    score_column: str | None = None
    """The input's column of its own scores, to compare with hardset's verdicts, if it is not recognised."""
    rollout_columns: Annotated[tuple[str, ...], Commas] = ()
    """Further columns that describe a rollout, such as its length. Only a task of your own needs them named, since all
    its other columns tell one problem from another."""
    pass_score: float | None = None
    """The lowest of the input's own scores that is a pass. Default: any above half of the highest, and above 0.5."""
    pass_rate_column: str | None = None
    """The input's column of bare pass rates, if it has no rollouts. Counts of successes are recognised too."""
    successes_column: str | None = None
    """The input's column of bare counts of successes."""
    rollouts: int | None = Field(None, ge=1, le=10**9)
    """The number of rollouts that each bare rate or count is out of."""
    rollouts_column: str | None = None
    """The input's column of the number of rollouts behind each rate or count, if that differs from row to row."""
    band_edges: BandEdges = EDGES
    """The highest pass rates that are hard and that are medium."""
    store: Path | None = None
    """The rollout store, which keeps the imported text. Default: as in the other stages."""

    @property
    def counts_column(self) -> str | None:
        """Return the column of bare rates or counts, or None if the input has rollouts."""
        return self.pass_rate_column or self.successes_column

    @model_validator(mode="after")
    def _is_one_kind_of_input(self) -> Self:
        if self.pass_rate_column and self.successes_column:
            raise ValueError("give pass_rate_column or successes_column, not both")
        if self.counts_column and bool(self.rollouts) == bool(self.rollouts_column):
            raise ValueError(
                "a bare rate needs the rollouts that it is out of; give either rollouts or rollouts_column"
            )
        if (self.rollouts or self.rollouts_column) and not self.counts_column:
            raise ValueError("rollouts is for bare rates; give pass_rate_column too, or leave it out")
        of_rollouts = [name for name in ("response_column", "score_column") if getattr(self, name)]
        if self.counts_column and of_rollouts:
            raise ValueError(f"{of_rollouts[0]} is for rollouts, and not for bare rates; leave one out")
        if self.join and not self.problems:
            raise ValueError("join needs the problems to join to; give problems too")
        return self
