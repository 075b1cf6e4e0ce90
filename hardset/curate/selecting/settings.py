"""The settings of `select`."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, model_validator

from hardset.curate.selecting.quotas import Quota, check_quota, read_quota, written_quota
from hardset.curate.selecting.sql import checked_tokens
from hardset.curate.settings import StageSettings


def _is_safe(expression: str) -> str:
    checked_tokens(expression)
    return expression.strip()


class SelectSettings(StageSettings):
    where: Annotated[str, AfterValidator(_is_safe)] | None = None
    """Keep the rows for which this SQL expression is true, such as "band = 'hard' AND length(question) < 500"."""
    top: int | None = Field(None, ge=1)
    """Keep at most this many rows: the first in the order of by, or without that a seeded sample."""
    by: str | None = None
    """The column or SQL expression that ranks rows for top and quota. The highest come first, and nulls last."""
    ascending: bool = False
    """Put the lowest values of by first. With pass_rate, those are the hardest."""
    per: str | None = None
    """The column or SQL expression whose values each have a quota, such as band or source."""
    quota: Annotated[Quota, BeforeValidator(read_quota), PlainSerializer(written_quota)] | None = None
    """The most rows for each value of per: one number, or as hard=100,medium=50. Values that are not named are dropped,
    unless * stands for them, as in easy=100,*=all."""
    total: int | None = Field(None, ge=1)
    """The rows to share out among the values of per. The numbers in quota are then shares, which by default are
    equal."""
    whole_families: bool = False
    """Keep or drop a problem together with its rewrites. A family passes if any of its rows does, and top, quota and
    total count families."""
    held_out: Literal["keep", "select"] | None = None
    """Whether validation rows are all kept, or selected as any row is. Default: keep, unless a rule names split."""
    guided: Literal["follow", "select"] | None = None
    """Whether a guided copy follows its parent, or is selected as any row is. Default: follow, unless a rule names
    prefix, prefix_origin, aspect, parent_id or id."""
    seed: int = Field(0, ge=0, lt=2**32)
    """The random seed. Another seed breaks ties in another way, and gives another sample."""

    @model_validator(mode="after")
    def _rules_are_whole(self) -> Self:
        has_amounts = self.quota is not None or self.total is not None
        if has_amounts and not self.per:
            raise ValueError("quota and total need per, the column whose values they are for, such as band")
        if self.per and not has_amounts:
            raise ValueError("per needs quota or total, to say how many rows each value gets")
        if self.by and not (self.top or self.per):
            raise ValueError("by only ranks rows; give top or a quota, to say how many to keep")
        if self.ascending and not self.by:
            raise ValueError("ascending needs by, the column to rank rows by")
        if self.quota is not None:
            check_quota(self.quota, has_total=self.total is not None)
        return self
