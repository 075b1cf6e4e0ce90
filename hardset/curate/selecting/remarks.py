"""What a selection did that its user may not expect, in sentences for the manifest's notes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import polars as pl

from hardset.curate.selecting.choosing import NO_QUOTA, PARENT_DROPPED, WHERE_NULL, Choice
from hardset.curate.selecting.evaluating import Rules
from hardset.curate.selecting.expression import VALUES_OF, Columns, Expression, field_at, nearest
from hardset.curate.selecting.quotas import NULL
from hardset.curate.selecting.settings import SelectSettings
from hardset.curate.selecting.sql import as_text, comparisons
from hardset.data.problem import COLUMNS, MEASURED
from hardset.errors import brief

_MOST_NAMED = 8
_MOST_COMPARED = 2000
"""The most values among which the nearest is looked for."""


def on_columns(rules: Rules, columns: Columns) -> Iterator[str]:
    """Point to an input's own column whose name hardset took."""
    for name in rules.columns:
        if name in COLUMNS and (own := f"source_{name}") in columns.types and own not in rules.columns:
            yield f"{name} is hardset's column. For the input's own {name}, write {own}."


def on_values(scan: pl.LazyFrame, where: Expression, columns: Columns) -> Iterator[str]:
    """Name the text that a column is compared with and that no row has, since it may be mistyped."""
    wanted: dict[tuple[str, ...], list[str]] = {}
    for path, other in comparisons(where.tokens):
        is_open = path[0] not in VALUES_OF  # the others' values were checked, and are not mistyped
        if other.kind == "text" and is_open and path[0] in where.columns and columns.type_at(path) == pl.String:
            wanted.setdefault(path, []).append(other.value)
    for path, values in wanted.items():
        column = scan.select(value=field_at(path)).drop_nulls()
        found = column.filter(pl.col("value").is_in(values)).unique().collect(engine="streaming")["value"]
        if missing := sorted(set(values) - set(found)):
            others = column.select(pl.col("value").str.slice(0, 80)).unique().sort("value").head(_MOST_COMPARED)
            hint = _nearest_value(missing[0], others.collect(engine="streaming")["value"].to_list())
            listing = _listed([as_text(brief(value, 60)) for value in missing])
            yield f"Warning: no row has {'.'.join(path)} = {listing}.{hint}"


def on_nulls(fates: pl.DataFrame, columns: Columns) -> Iterator[str]:
    """Count the rows that `where` is null for, and name the column that most often makes it so."""
    dropped = fates.filter(reason=WHERE_NULL)
    if not dropped.height:
        return
    remark = f"The expression is null, and so not true, for {_count(dropped.height, 'row')}"
    nulls = Counter(name for seen in dropped["seen"].head(1000) for name in re.findall(r"[;,] ([^;,]+) is null", seen))
    name = max(nulls, key=nulls.__getitem__, default=None)
    if name is None:
        yield f"{remark}. To keep them, write coalesce(EXPRESSION, true)."
    elif name in MEASURED and dropped.height == fates["is_judged"].sum():
        own = [each for each in columns.types if name in each and each not in (*COLUMNS, f"source_{name}")]
        otherwise = f", or use the input's column {own[0]}" if own else ""
        yield f"No row has a value for {name}. Run measure first{otherwise}."
    elif name.startswith(("pass_rate(", "band(")):
        model = name.partition("(")[2]
        yield (
            f"{remark}, which that model has not measured, or only far enough to settle a range. successes({model} and "
            f"rollouts({model} have its counts wherever it has any."
        )
    else:
        cause = "were not measured, or " if name in MEASURED else ""
        yield f"{remark}, which {cause}have no {name}. To keep them, add OR {name} IS NULL."


def on_amounts(choice: Choice, settings: SelectSettings, values: Sequence[str]) -> Iterator[str]:
    """Say which quota, or top, there were too few rows for. `values` are those that `per` has before `where`."""
    unit, per = "family" if settings.whole_families else "row", brief(settings.per, 60)
    short = {value: fill for value, fill in choice.quotas.items() if fill.is_short}
    if unknown := [value for value in short if value not in values and value not in VALUES_OF.get(per, ())]:
        hint = _nearest_value(unknown[0], sorted(values)[:_MOST_COMPARED])
        listing = _listed([as_text(brief(value, 60)) for value in unknown])
        yield f"Warning: no row has {per} = {listing}, which quota names.{hint}"
    sizes = [
        f"{brief(value, 60)} has {fill.available:,} of {fill.quota:,}" for value, fill in short.items() if fill.quota
    ]
    if sizes:
        yield f"Warning: a quota is not filled, and no other value of {per} makes up for it: {_listed(sizes)}."
    if valueless := choice.fates.filter(reason=NO_QUOTA, value=NULL).height:
        yield f"{per} is null for {_count(valueless, 'dropped row')}. To keep such rows, add null=N to quota."
    if settings.top and choice.candidates < settings.top:
        yield f"Warning: top is {settings.top:,}, and there were only {_count(choice.candidates, unit)} to choose from."
    if choice.unranked:
        by = brief(settings.by, 60)
        yield (
            f"Warning: {by} is null for {_count(choice.unranked, f'kept {unit}')}, taken last for lack of others. "
            f"To leave such rows out, add {by} IS NOT NULL to where."
        )


def on_lineage(fates: pl.DataFrame) -> Iterator[str]:
    """Say what became of the held-out rows and the guided copies."""
    if spared := int(fates["is_spared"].sum()):
        yield (
            f"The rules left the {_count(spared, 'validation row')} alone, so that scores stay comparable. "
            "To select among those too: --held-out select."
        )
    if followers := int(fates["follows"].sum()):
        dropped = fates.filter(reason=PARENT_DROPPED).height
        yield (
            f"Guided copies follow their parents, and count toward no limit: {followers - dropped:,} kept and "
            f"{dropped:,} dropped. To judge them as any row: --guided select."
        )
    is_kept = pl.col("reason").is_null()
    parents = fates.select(pl.col("parent_id").filter(is_kept & pl.col("is_guided"))).to_series()
    if not parents.len():
        return
    kept_ids = fates.filter(is_kept)["id"].implode()
    if orphans := int((~parents.is_in(kept_ids)).sum()):
        yield f"The parent of {_count(orphans, 'kept guided row')} is not kept, so that problem is never put unguided."


def on_phases(before: Sequence[int], after: Sequence[int]) -> Iterator[str]:
    """Say whether the selection emptied a phase, or changed the phases' sizes."""
    if len(after) < len(before):
        yield (
            f"Warning: no problem is left in phase {len(after)} or later, so export and train end before it. "
            "For phases of the planned sizes, select before curriculum."
        )
    elif after[1:] != before[1:]:
        yield "The phases have fewer problems, and keep their steps. For the planned sizes, select before curriculum."


def _nearest_value(value: str, values: Sequence[str]) -> str:
    similar = nearest(value, values, cutoff=0.6) or [each for each in values if value.lower() in each.lower()]
    if similar:
        return f" The nearest is {as_text(brief(similar[0], 60))}."
    if 0 < len(values) <= _MOST_NAMED:
        return f" It has {_listed([as_text(brief(each, 40)) for each in values])}."
    return ""


def _listed(items: Sequence[str]) -> str:
    more = f" and {len(items) - _MOST_NAMED:,} more" if len(items) > _MOST_NAMED else ""
    return ", ".join(items[:_MOST_NAMED]) + more


def _count(number: int, noun: str) -> str:
    plural = f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"
