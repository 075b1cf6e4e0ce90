"""Finding the rows that earlier stages dropped, and that a decision brings back."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from hardset.curate.overlap.duplicates import wording
from hardset.curate.read.locate import stage_output
from hardset.data.manifest import Manifest
from hardset.data.problem import Problem, Row, unmeasured
from hardset.data.step import Record, Step, as_problem
from hardset.errors import HardsetError
from hardset.review import decisions as findings
from hardset.review.amender import Amender
from hardset.review.decisions import Decision, RowKey
from hardset.tasks.base import Grader
from hardset.tasks.lookup import task_of


class Dropped(NamedTuple):
    problem: Problem
    reason: str


def steps_behind(manifest: Manifest, files: Sequence[Path]) -> list[Step]:
    """Return a stage and those before it, the latest first. Their folders are looked for beside its own."""
    folders = list(dict.fromkeys(file.parents[1] for file in files))
    steps = [Step(manifest, folders)]
    for later, earlier in pairwise(reversed(manifest.lineage())):
        given = Path(later.input.name)
        steps.append(_step_among([folders[0].absolute().parent / given.name, given], earlier))
    return steps


def _step_among(places: Sequence[Path], wanted: Manifest) -> Step:
    for place in places:
        with suppress(HardsetError):
            if (found := stage_output(str(place), {})) and found.manifest.shards == wanted.shards:
                return Step(wanted, list(dict.fromkeys(file.parents[1] for file in found.files)))
    return Step(wanted, [])


def was_read(row: Record) -> bool:
    """Say whether a row is whole. Of one that could not be read, only the start of its text is stored."""
    if not row["is_dropped"]:
        return True
    problem = as_problem(row)
    is_whole = problem.answer or problem.tests or problem.is_of_own_task or row["detail"].endswith("no gold answer")
    return bool(is_whole) and row["reason"] not in ("unreadable", "no_question")


def returning_rows(steps: Sequence[Step], amender: Amender, grader: Grader) -> Iterator[Problem]:
    """Give the dropped rows that are to come back, with their decisions applied."""
    conflicts: dict[str, list[Problem]] = defaultdict(list)
    for before, reason in _dropped_rows(steps, amender):
        problem, fault = amender.read(Row(before))
        own = amender.decisions.get(RowKey.of(before))
        if reason == findings.CONFLICT:
            conflicts[wording(before)].append(before)
        elif not fault and _comes_back(own, reason, has_a_new_gold=problem.answer != before.answer):
            fault = grader.check_gold(problem)
            if fault:
                reason = fault.reason
            else:
                yield problem
        if own and own.action != "drop" and reason != findings.CONFLICT:
            amender.note_fate(own, fault.reason if fault else reason)  # writing it overrides this
    for copies in conflicts.values():
        yield from _winning_copies(copies, amender, grader)


def _dropped_rows(steps: Sequence[Step], amender: Amender) -> Iterator[Dropped]:
    ids = pa.array(sorted(amender.ids), pa.string())

    def may_come_back(table: pa.Table) -> pa.Array:
        is_decided = pc.or_(pc.is_in(table["id"], ids), pc.is_in(table["parent_id"], ids))
        return pc.or_(is_decided, pc.equal(table["reason"], findings.CONFLICT))

    for step in steps:
        for row in step.where("rejected", ["id", "parent_id", "reason"], may_come_back):
            # If another model has measured the set since, the counts that it was dropped with are not the set's.
            problem = as_problem(row) if _policy_key(step) == _policy_key(steps[0]) else unmeasured(as_problem(row))
            yield Dropped(problem, row["reason"] if was_read(row) else "unreadable")


def _policy_key(step: Step) -> str | None:
    return step.manifest.policy.key if step.manifest.policy else None


def _comes_back(own: Decision | None, reason: str, has_a_new_gold: bool) -> bool:
    if has_a_new_gold and reason in findings.OUT_OF_RANGE:  # the range is applied again, to its new counts
        return True
    return bool(own and own.action != "drop" and (reason == findings.DROPPED_IN_REVIEW or own.settles(reason)))


def _winning_copies(copies: Sequence[Problem], amender: Amender, grader: Grader) -> list[Problem]:
    """Return the copies of a question with conflicting golds that come back.

    They are chosen as `curate` would: those that a person kept, or else the first if those that are left agree.
    """
    rows = [amender.read(Row(copy)) for copy in copies]
    left = [problem for problem, fault in rows if not fault]
    if kept := [problem for problem in left if amender.settles(problem, findings.CONFLICT)]:
        return list({problem.answer: problem for problem in reversed(kept)}.values())
    if not left or len(left) == len(rows):
        return []
    first, task = left[0], task_of(left[0])
    agree = all(task.has_gold(first, task.gold_text(other), grader) for other in left[1:])
    return [first] if agree else []
