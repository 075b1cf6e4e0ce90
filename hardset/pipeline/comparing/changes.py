"""Comparing two sets. A few short columns of each are held in memory, and sentences are made as they are read."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import NamedTuple, get_args

import polars as pl

from hardset.pipeline.comparing import one_sided, two_sided
from hardset.pipeline.comparing.causes import Cause, Kind
from hardset.pipeline.comparing.pairing import paired, without
from hardset.pipeline.comparing.settings import SettingChange, setting_changes
from hardset.pipeline.comparing.sides import Side
from hardset.settings import unknown

_COMPARED = [*two_sided.GOLD, "split", "band", "phase"]
_SAME_ROW = (["id", *_COMPARED], ["id", *two_sided.GOLD], ["id"])
"""The lists of columns by which a row of one set is paired with a row of the other, the strictest first."""
_BATCH_ROWS = 50_000
_NO_TEXT = pl.lit(None, pl.String)


@dataclass(frozen=True)
class Change:
    """A change is one thing that happened to one row. docs/diff.md describes each field."""

    kind: Kind
    id: str
    before: str | None
    after: str | None
    cause: Cause
    why: str
    stage: str | None
    reason: str | None
    source: str | None
    parent_id: str | None
    aspect: str | None
    question: str


FIELDS = [each.name for each in fields(Change)]


class ChangeGroup(NamedTuple):
    """A group counts the changes of one kind that have one cause, and holds the first few."""

    rows: int
    examples: list[Change]


class _Found(NamedTuple):
    """This holds the rows that have one kind of change."""

    evidence: pl.DataFrame
    columns: Mapping[str, pl.Expr]
    """The expressions that make a change's other fields from the evidence."""

    def batches(self) -> Iterator[pl.DataFrame]:
        for rows in self.evidence.iter_slices(_BATCH_ROWS):
            yield rows.with_columns(**self.columns).select(FIELDS).cast(pl.String)


@dataclass(frozen=True)
class Diff:
    """A diff says how the set B differs from the set A."""

    folders: tuple[Path, Path]
    """The two stages whose rows were compared."""
    rows: tuple[int, int]
    """The number of rows in A, and in B."""
    unchanged: int
    """The number of rows that both sets have, with the same gold, band, phase and split."""
    counts: dict[Kind, int]
    settings: list[SettingChange]
    same_input: bool
    _found: Mapping[Kind, _Found] = field(repr=False, compare=False)

    def changes(self, kind: Kind | None = None) -> Iterator[Change]:
        """Give every change, or those of one kind, in the order of the rows."""
        return (Change(*row) for batch in batches(self, kind) for row in batch.iter_rows())


def batches(diff: Diff, kind: Kind | None = None) -> Iterator[pl.DataFrame]:
    """Give the changes as tables, with a column for each field."""
    if kind is not None and kind not in diff.counts:
        raise unknown("kind", kind, get_args(Kind))
    kinds: list[Kind] = list(diff._found) if kind is None else [kind]
    for each in kinds:
        yield from diff._found[each].batches()


def groups(diff: Diff, kind: Kind, examples: int) -> list[ChangeGroup]:
    """Group the changes of one kind by their cause, the commonest first."""
    found: dict[object, ChangeGroup] = {}
    for batch in batches(diff, kind):
        for key, rows in batch.group_by("cause", "stage", "reason", maintain_order=True):
            count, first = found.get(key, ChangeGroup(0, []))
            more = [Change(*row) for row in rows.head(examples - len(first)).iter_rows()]
            found[key] = ChangeGroup(count + rows.height, [*first, *more])
    return sorted(found.values(), key=lambda group: -group.rows)


def compare(first: Path, second: Path) -> Diff:
    """Return how the rows and settings in the second folder differ from those in the first."""
    a, b = Side.at(first, "A"), Side.at(second, "B")
    settings = setting_changes(a, b)
    a_rows, b_rows = a.rows(), b.rows()
    places = paired(a_rows, b_rows, _SAME_ROW)
    went, came = without(a_rows, places["left"]), without(b_rows, places["right"])
    changed = _changed_pairs(a_rows, b_rows, places)
    came, went = (
        one_sided.with_evidence(came, b_rows, a, a_rows, went),
        one_sided.with_evidence(went, a_rows, b, b_rows, came),
    )
    sizes = a_rows.height, b_rows.height
    del a_rows, b_rows
    went, came, changed = _with_questions(went, a), _with_questions(came, b), _with_questions(changed, b)
    no_values = {"before": _NO_TEXT, "after": _NO_TEXT}
    found: dict[Kind, _Found] = {
        "came": _Found(came, {"kind": pl.lit("came"), **no_values, **one_sided.explained(b, a)}),
        "went": _Found(went, {"kind": pl.lit("went"), **no_values, **one_sided.explained(a, b)}),
    }
    for kind, compared in two_sided.properties(a, b, settings).items():
        columns = {"kind": pl.lit(kind), "stage": _NO_TEXT, "reason": _NO_TEXT, **compared.columns}
        found[kind] = _Found(changed.filter(compared.has_changed), columns)
    return Diff(
        folders=(a.steps[-1].folders[0], b.steps[-1].folders[0]),
        rows=sizes,
        unchanged=places.height - changed.height,
        counts={kind: each.evidence.height for kind, each in found.items()},
        settings=settings,
        same_input=a.input_fingerprint == b.input_fingerprint,
        _found=found,
    )


def _changed_pairs(a_rows: pl.DataFrame, b_rows: pl.DataFrame, places: pl.DataFrame) -> pl.DataFrame:
    """Return the rows that both have and that changed, with A's columns beside B's."""

    def side_by_side(places: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
        before = a_rows.select(pl.col(columns).name.prefix("a_"))[places["left"]]
        return b_rows.select(columns)[places["right"]].hstack(before)

    has_changed = side_by_side(places, _COMPARED).select(two_sided.differs(*_COMPARED)).to_series()
    return two_sided.with_parents(side_by_side(places.filter(has_changed), b_rows.columns))


def _with_questions(rows: pl.DataFrame, side: Side) -> pl.DataFrame:
    """Add the start of each row's question. `rows` must be in the order of their places."""
    return rows.with_columns(question=side.questions(rows["place"]) if rows.height else _NO_TEXT)
