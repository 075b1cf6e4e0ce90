"""A cause of a change, as a test on its evidence and the sentence that tells it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

import polars as pl

Kind = Literal["came", "went", "gold", "band", "phase", "split"]
Cause = Literal[
    "rejected", "input", "edited", "reading", "parent", "not_made", "amended", "gold", "measured", "model", "sampling",
    "counts", "settings", "other_rows", "unknown",
]  # fmt: skip
CAUSES = pl.Enum(get_args(Cause))


class Explanation(NamedTuple):
    """An explanation is a possible cause of a change, the test of whether it applies, and the sentence to show."""

    cause: Cause
    applies: pl.Expr | bool
    why: pl.Expr


def text(*parts: str | pl.Expr) -> pl.Expr:
    """Join words and values. Text stays text here, where a format string would read braces in it."""
    return pl.concat_str(
        pl.lit(part) if isinstance(part, str) else part.cast(pl.String).fill_null("none") for part in parts
    )


def first_that_applies(explanations: Sequence[Explanation]) -> dict[str, pl.Expr]:
    """Return the columns `cause` and `why`. The last explanation should apply to every row."""
    possible = [each for each in explanations if each.applies is not False]
    return {
        "cause": pl.coalesce(pl.when(each.applies).then(pl.lit(each.cause, CAUSES)) for each in possible),
        "why": pl.coalesce(pl.when(each.applies).then(each.why) for each in possible),
    }
