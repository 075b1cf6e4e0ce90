"""Working each rule's expression out in one query, so that an aggregate or a window sees all the rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import polars as pl

from hardset.curate.selecting.expression import Columns, Expression, explained, field_at, resolve
from hardset.curate.selecting.quotas import NULL
from hardset.curate.selecting.settings import SelectSettings
from hardset.errors import HardsetError, brief

_PLACE, _SEEN = "hardset: place", "hardset: seen"
"""Names that no input's column has."""
_TELL_A_GUIDED_COPY = {"prefix", "prefix_origin", "aspect", "parent_id", "id"}
_MOST_SHOWN_COLUMNS = 3
_MOST_SHOWN_BYTES = 40


@dataclass(frozen=True)
class Rules:
    """Rules holds the expressions that were given as `where`, `by` and `per`."""

    where: Expression | None
    by: Expression | None
    per: Expression | None

    @classmethod
    def of(cls, settings: SelectSettings, columns: Columns) -> Self:
        given = {"where": settings.where, "by": settings.by, "per": settings.per}
        return cls(**{name: resolve(name, text, columns) if text else None for name, text in given.items()})

    def __iter__(self) -> Iterator[Expression]:
        return (each for each in (self.where, self.by, self.per) if each)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for expression in self for name in expression.columns))


def lineage_of(scan: pl.LazyFrame, rules: Rules, settings: SelectSettings) -> pl.DataFrame:
    """Return a line for each row, with its `place`, its lineage, and whether the rules judge it.

    They do not judge a row that `is_spared` as held out, nor a guided copy that `follows` its parent.
    """
    lines = (
        scan.with_row_index(_PLACE)
        .select(
            *("id", "answer", "parent_id", "family_id", "phase"),
            place=_PLACE,
            is_held_out=pl.col("split").eq_missing("validation"),
            is_guided=pl.col("prefix_origin").is_not_null() | (pl.col("prefix").str.len_bytes() > 0).fill_null(False),
        )
        .collect(engine="streaming")
    )
    names_split = "split" in rules.columns or lines["is_held_out"].all()
    keeps_held_out = settings.held_out == "keep" if settings.held_out else not names_split
    follows = settings.guided == "follow" if settings.guided else _TELL_A_GUIDED_COPY.isdisjoint(rules.columns)
    lines = lines.with_columns(is_spared=pl.col("is_held_out") & keeps_held_out, follows=pl.lit(False))
    if follows and lines["is_guided"].any():
        parents = pl.col("id").filter(~pl.col("is_guided") & ~pl.col("is_spared"))
        has_parent = pl.col("parent_id").is_in(parents.implode()).fill_null(False)
        lines = lines.with_columns(follows=pl.col("is_guided") & ~pl.col("is_spared") & has_parent)
    return lines.with_columns(is_judged=~pl.col("is_spared") & ~pl.col("follows"))


def evaluated(scan: pl.LazyFrame, lines: pl.DataFrame, rules: Rules) -> pl.DataFrame:
    """Return the lines of the rows that are judged, with what each rule's expression gives for them.

    That is `passes`, which may be null, the `rank` and the quota's `value`. `seen` has the values that `where` read.
    """
    types, judged = scan.collect_schema(), lines.filter("is_judged")
    rows = scan.with_row_index(_PLACE)
    if judged.height < lines.height:
        rows = rows.filter(~pl.col(_PLACE).is_in(lines.filter(~pl.col("is_judged"))["place"].implode()))
    # pandas writes a missing number as NaN, which polars holds to be greater than every number.
    rows = rows.with_columns(field_at([name]).fill_nan(None) for name in rules.columns if types[name].is_float())

    def values(expression: Expression, **others: pl.Expr) -> pl.DataFrame:
        with explained(expression.setting):
            lengths, result = expression.with_lengths_apart()
            needed = dict.fromkeys([_PLACE, *(name for name in result.meta.root_names() if name not in lengths)])
            narrow = rows.select(*(field_at([name]) for name in needed), **lengths, **others)
            return narrow.select(_PLACE, *others, result=result).collect(engine="streaming")

    judged = judged.with_columns(passes=True, seen=pl.lit(""), rank=None, value=pl.lit(NULL))
    if rules.where:
        found = values(rules.where, **{_SEEN: _seen(rules.where, types)})
        judged = judged.with_columns(passes=_as_truth(found["result"], rules.where), seen=found[_SEEN])
    if rules.by:
        judged = judged.with_columns(rank=_single(values(rules.by)["result"], rules.by))
    if rules.per:
        judged = judged.with_columns(value=_as_value(_single(values(rules.per)["result"], rules.per)))
    return judged


def _as_truth(results: pl.Series, where: Expression) -> pl.Series:
    if results.dtype not in (pl.Boolean, pl.Null):
        if results.dtype == pl.String:
            test = "= 'text'"
        elif results.dtype.is_numeric():
            test = "> 0"
        else:
            test = "IS NOT NULL"
        text = brief(where.text, 60)
        raise HardsetError(
            f"where: should be true or false, and {text} is of type {results.dtype.base_type()}; "
            f"make it a test, as in {text} {test}"
        )
    return results.cast(pl.Boolean)


def _single(results: pl.Series, expression: Expression) -> pl.Series:
    """Return the results as values that can be ranked or grouped. Raises HardsetError if they are nested or binary."""
    if results.dtype.is_nested() or results.dtype == pl.Binary:
        raise HardsetError(
            f"{expression.setting}: should be one number or word for each row, and {brief(expression.text, 60)} is of "
            f"type {results.dtype.base_type()}; name a field, as in meta.level, or an item, as in tags[1]"
        )
    if isinstance(results.dtype, pl.Categorical | pl.Enum):
        return results.cast(pl.String)
    if results.dtype == pl.Duration:
        return results.dt.total_seconds(fractional=True)
    return results.fill_nan(None) if results.dtype.is_float() else results


def _as_value(results: pl.Series) -> pl.Series:
    """Return the results as the text that a quota names them by. The level 3.0 is 3."""
    with explained("per"):
        text = results.cast(pl.String)
    if results.dtype.is_float() or results.dtype.is_decimal():
        text = text.str.replace(r"\.0+$|(\.\d*[1-9])0+$", "${1}")
    return text.fill_null(NULL)


def _seen(where: Expression, types: pl.Schema) -> pl.Expr:
    """Return text such as "; band is easy, level is 3", from the first few plain columns that it names."""
    told = []
    for path, column in where.plain_columns(types)[:_MOST_SHOWN_COLUMNS]:
        text = column.cast(pl.String)
        if_short = pl.when(text.is_null()).then(pl.lit("null")).when(text.str.len_bytes() <= _MOST_SHOWN_BYTES)
        told.append(pl.lit(f"{path} is ") + if_short.then(text))
    if not told:
        return pl.lit("")
    listing = pl.concat_str(told, separator=", ", ignore_nulls=True)
    return pl.when(listing == "").then(pl.lit("")).otherwise(pl.lit("; ") + listing)
