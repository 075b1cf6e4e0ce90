"""Which rows the rules keep. They apply in turn: where, the quotas, and the top."""

from typing import NamedTuple

import polars as pl
from xxhash import xxh3_64_intdigest

from hardset.curate.selecting.quotas import OTHERS, limits
from hardset.curate.selecting.settings import SelectSettings
from hardset.errors import brief

WHERE_FALSE, WHERE_NULL = "where_false", "where_null"
NO_QUOTA, OVER_QUOTA, NOT_IN_TOP, PARENT_DROPPED = "no_quota", "over_quota", "not_in_top", "parent_dropped"
_REASON = pl.Enum([WHERE_FALSE, WHERE_NULL, NO_QUOTA, OVER_QUOTA, NOT_IN_TOP, PARENT_DROPPED])
_IS_KEPT = pl.col("reason").is_null()


class Fill(NamedTuple):
    """A Fill says how one value's quota was met."""

    quota: int | None
    """The most rows to keep, or None if all the value's rows are wanted."""
    available: int

    @property
    def is_short(self) -> bool:
        return self.available < (1 if self.quota is None else self.quota)


class Choice(NamedTuple):
    """A Choice holds what the rules decided for every row."""

    fates: pl.DataFrame
    """A line for each row, in order: its `reason`, which is null if it is kept, and what `details` needs."""
    quotas: dict[str, Fill]
    """How each quota was met, by its value."""
    candidates: int
    """The number of rows, or of families, that `top` had to choose from."""
    unranked: int
    """The number of rows, or of families, that were kept though `by` is null for them."""


def choose(lines: pl.DataFrame, judged: pl.DataFrame, settings: SelectSettings) -> Choice:
    """Decide every row's fate. `lines` has all the rows, and `judged` those that the rules judge, with their values."""
    by_where = pl.when(pl.col("passes").is_null()).then(_reason(WHERE_NULL)).when(~pl.col("passes"))
    judged = judged.with_columns(reason=by_where.then(_reason(WHERE_FALSE)))
    unit = "family_id" if settings.whole_families else "place"
    passing = judged.filter(_IS_KEPT).select(
        "place", "id", "answer", "family_id", "parent_id", "rank", "value", "reason"
    )
    if settings.top or settings.per:
        passing = _in_order(passing, settings)
    if settings.whole_families:  # its first row that passes stands for each
        passing = passing.unique("family_id", keep="first", maintain_order=True)
    passing = passing.with_columns(position=pl.lit(None, pl.Int64), limit=pl.lit(None, pl.Int64))
    quotas: dict[str, Fill] = {}
    if settings.per:
        passing, quotas = _within_quotas(passing, settings)
    candidates = passing["reason"].null_count()
    if settings.top:
        passing = _within_top(passing, settings.top)
    unranked = passing.filter(_IS_KEPT)["rank"].null_count() if settings.by else 0
    decided = passing.select(unit, "reason", "position", "limit", "rank", "value", is_decided=True)
    fates = (
        judged.select("place", "family_id", "seen", by_where="reason")
        .join(decided, on=unit, how="left")
        .with_columns(reason=pl.when("is_decided").then("reason").otherwise("by_where"))
        .drop("family_id", "by_where", "is_decided")
    )
    fates = lines.join(fates, on="place", how="left", maintain_order="left")
    return Choice(_with_followers(fates), quotas, candidates, unranked)


def details(fates: pl.DataFrame, settings: SelectSettings) -> pl.Series:
    """Say of each dropped row which rule dropped it, and on what values."""

    def text(*parts: str | pl.Expr) -> pl.Expr:
        return pl.concat_str(pl.lit(part) if isinstance(part, str) else part.cast(pl.String) for part in parts)

    where, per = brief(settings.where, 160), brief(settings.per, 60)
    whose = "its family" if settings.whole_families else "it"
    order = text("in the seeded order")
    if settings.by:
        rank = pl.col("rank").cast(pl.String).str.slice(0, 40).fill_null("null")
        order = text(f"by {brief(settings.by, 60)} (", rank, ")")
    place, value = text(f"{whose} is number ", pl.col("position"), " ", order), pl.col("value").str.slice(0, 80)
    told = {
        WHERE_FALSE: text(f"{where} is false", pl.col("seen")),
        WHERE_NULL: text(f"{where} is null", pl.col("seen")),
        NO_QUOTA: text(f"{per} is ", value, ", which has no quota"),
        OVER_QUOTA: text(f"{per} is ", value, ", with a quota of ", pl.col("limit"), ", and ", place),
        NOT_IN_TOP: text(f"the top is {settings.top}, and ", place),
        PARENT_DROPPED: text("it is a guided copy of ", pl.col("parent_id"), ", which was dropped"),
    }
    present = fates["reason"].unique().to_list()
    for_each = (pl.when(pl.col("reason") == reason).then(told[reason]) for reason in present)
    return fates.select(pl.coalesce(for_each)).to_series()


def _reason(name: str) -> pl.Expr:
    return pl.lit(name, _REASON)


def _in_order(rows: pl.DataFrame, settings: SelectSettings) -> pl.DataFrame:
    """Put the best first. Ties go by a hash of the id and the seed, so a row's turn depends on no other row."""
    names = rows["family_id" if settings.whole_families else "id"].cast(pl.Binary)
    draws = pl.Series([xxh3_64_intdigest(name, settings.seed) for name in names.to_list()], dtype=pl.UInt64)
    rows = rows.with_columns(draw=draws, is_a_child=pl.col("parent_id").is_not_null())
    descending = {"rank": not settings.ascending} if settings.by else {}
    descending |= dict.fromkeys(("draw", "is_a_child", "id", "answer", "value", "place"), False)
    return rows.sort(list(descending), descending=list(descending.values()), nulls_last=True)


def _within_quotas(rows: pl.DataFrame, settings: SelectSettings) -> tuple[pl.DataFrame, dict[str, Fill]]:
    """Mark the rows that their value's quota has no room for. No value makes up for another that is too small."""
    available = dict(rows["value"].value_counts().iter_rows())
    most = limits(settings.quota or {OTHERS: 1}, settings.total, list(available))
    capped = {value: limit for value, limit in most.items() if limit is not None}
    rows = rows.with_columns(
        position=pl.int_range(1, pl.len() + 1).over("value"),
        limit=pl.col("value").replace_strict(capped, default=None, return_dtype=pl.Int64),
    )
    has_quota = pl.col("value").is_in(pl.Series(list(most), dtype=pl.String).implode())
    reason = pl.when(~has_quota).then(_reason(NO_QUOTA)).when(pl.col("position") > pl.col("limit"))
    fills = {value: Fill(limit, available.get(value, 0)) for value, limit in most.items()}
    return rows.with_columns(reason=reason.then(_reason(OVER_QUOTA))), fills


def _within_top(rows: pl.DataFrame, top: int) -> pl.DataFrame:
    """Mark the rows that are still kept, and that come after the first `top` of those."""
    position = _IS_KEPT.cum_sum().cast(pl.Int64)
    return rows.with_columns(
        reason=pl.when(_IS_KEPT & (position > top)).then(_reason(NOT_IN_TOP)).otherwise("reason"),
        position=pl.when(_IS_KEPT).then(position).otherwise("position"),
    )


def _with_followers(fates: pl.DataFrame) -> pl.DataFrame:
    """Mark the guided copies that follow a parent which was dropped."""
    if not fates["follows"].any():
        return fates
    has_parent = pl.col("parent_id").is_in(pl.col("id").filter(pl.col("is_judged") & _IS_KEPT).implode())
    is_orphan = pl.col("follows") & ~has_parent
    return fates.with_columns(reason=pl.when(is_orphan).then(_reason(PARENT_DROPPED)).otherwise("reason"))
