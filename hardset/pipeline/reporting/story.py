"""One problem, stage by stage."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from hardset.data.step import Record, Step, as_problem
from hardset.errors import HardsetError, brief
from hardset.pipeline.reporting.rollouts import Rollout, Rollouts
from hardset.pipeline.reporting.survey import among

_PARTS = ("data", "rejected")
_MOST_LISTED = 8
_MOST_COPIES = 20


class Chapter(NamedTuple):
    """A chapter holds what one stage did with the problem."""

    step: Step
    rows: list[Record]
    """The problem's rows, kept or dropped. There may be several, as copies of a problem share its id."""
    children: list[Record]
    rollouts: list[Rollout]


class Story(NamedTuple):
    """A story has a chapter for each stage that met the problem, and the row of its parent if it has one."""

    chapters: list[Chapter]
    parent: Record | None


def story(steps: Sequence[Step], name: str) -> Story:
    """Return the story of the problem that has this id, or these words in its question."""
    problem_id = _find(steps, name.strip())
    with closing(Rollouts()) as rollouts:
        chapters = []
        for step in steps:
            if rows := list(islice(_rows(step, ["id"], among([problem_id])), _MOST_COPIES)):
                children = list(_rows(step, ["parent_id"], among([problem_id], "parent_id")))
                chapters.append(Chapter(step, rows, children, rollouts.of(step, as_problem(rows[0]))))
    parent_id = chapters[0].rows[0]["parent_id"]
    if not parent_id:
        return Story(chapters, parent=None)
    parents = (row for step in steps for row in _rows(step, ["id"], among([parent_id])))
    return Story(chapters, next(parents, None))


def _rows(step: Step, columns: Sequence[str], test: Callable[[pa.Table], pa.Array]) -> Iterator[Record]:
    return (row for part in _PARTS for row in step.where(part, columns, test))


def _find(steps: Sequence[Step], name: str) -> str:
    """Return the id of the problem that `name` means.

    It is tried as the input's own id, then as the start of hardset's, and then as some words of the question.
    """

    def has_source_id(table: pa.Table) -> pa.Array:
        kind = table["source_id"].type if "source_id" in table.column_names else None
        if kind is None or pa.types.is_nested(kind):
            return pa.repeat(False, table.num_rows)
        return pc.equal(pc.cast(table["source_id"], pa.string()), name)

    ways = (
        (["parent_id", "source_id"], lambda table: pc.and_(has_source_id(table), pc.is_null(table["parent_id"]))),
        (["id", "source_id"], has_source_id),  # a rewrite that was audited
        (["id"], lambda table: pc.starts_with(table["id"], name.lower())),
        (["question"], lambda table: pc.match_substring(table["question"], name, ignore_case=True)),
    )
    for columns, test in ways if name else ():
        found: dict[str, Record] = {}
        for row in (row for step in steps for row in _rows(step, columns, test)):
            found.setdefault(row["id"], row)
            if len(found) > _MOST_LISTED:
                break
        originals = [row for row in found.values() if not row["parent_id"]]
        is_one_family = len(found) <= _MOST_LISTED and len({row["family_id"] for row in found.values()}) == 1
        if len(found) == 1 or (is_one_family and len(originals) == 1):
            return str(originals[0]["id"] if originals else next(iter(found)))
        if found:
            listing = "; ".join(f"{key} {brief(row['question'], 50)!r}" for key, row in found.items())
            raise HardsetError(f"several problems match '{brief(name, 60)}'; give one id of, for example: {listing}")
    raise HardsetError(f"no problem has the id '{brief(name, 60)}', or those words in its question")
