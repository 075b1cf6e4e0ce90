"""The amend stage: a finished stage's rows, as they are once the decisions are applied."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Literal

from hardset.curate.overlap.duplicates import wording
from hardset.curate.source import Source
from hardset.data.figures import RETIRED
from hardset.data.folder import Output
from hardset.data.problem import Problem, Row
from hardset.data.step import Step
from hardset.errors import HardsetError
from hardset.progress import counted
from hardset.review.amender import Amender
from hardset.review.regrading import Regrader
from hardset.review.returning import returning_rows, steps_behind
from hardset.review.settings import AmendSettings
from hardset.review.stages.amend import AmendFigures
from hardset.rollout.session import Session


def amend(source: Source, out: Output, session: Session, settings: AmendSettings) -> AmendFigures:
    """Write a stage's rows with the decisions applied, and with the dropped rows that they bring back."""
    amender = out.review
    if not isinstance(amender, Amender):
        raise HardsetError("there are no decisions to apply; pass --amendments FILE, or --sheet SHEET")
    steps = steps_behind(source.manifest, source.files) if source.manifest else []
    returning = _by_family(source, list(returning_rows(steps, amender, session.grader)), steps)
    seen: Counter[str] = Counter()
    with ExitStack() as stack:
        regrader = _open_regrader(steps, session, settings)
        if isinstance(regrader, Regrader):
            stack.callback(regrader.close)
        for row, is_returning in _with_returning(counted("amend", source, source.count), returning):
            problem, fault = row
            if regrader and (problem.amended or is_returning) and not (fault or problem.rollouts or problem.prefix):
                measured = regrader.measured(problem) if isinstance(regrader, Regrader) else None
                seen["regraded" if measured else "unmeasured"] += 1
                row = measured or row
            problem, fault = amender.written(row)
            if is_returning and fault:  # it stays among the rejects of the stage that dropped it
                continue
            if is_returning:
                out.added += 1
            out.put(problem, fault)
            if not fault:
                seen["phased" if problem.phase is not None else "unphased"] += 1
    out.notes.extend(_notes(seen, regrader, steps))
    return AmendFigures(brought_back=out.added, regraded=seen["regraded"], unmeasured=seen["unmeasured"])


def _open_regrader(steps: Sequence[Step], session: Session, settings: AmendSettings) -> Regrader | str | None:
    """Return a regrader, or the reason why the rows cannot be graded again, or None if they were never measured."""
    if not (steps and steps[0].manifest.policy):
        return None
    lineage, beside = steps[0].manifest.lineage(), steps[0].folders[0].absolute().parent
    used = [Path(step.store) for step in reversed(lineage) if step.store]
    stores = [session.store_folder, *used, *(beside / store.name for store in used)]
    return Regrader.open(lineage, stores, settings, session.grader)


def _by_family(source: Source, returning: Sequence[Problem], steps: Sequence[Step]) -> dict[str, list[Problem]]:
    """Group the returning rows by family, and give them the input's columns and a split.

    Those whose question is there already are left out.
    """
    present: set[str] = set()
    chosen_in_review: set[str] = set()
    wanted = {problem.id for problem in returning}
    if returning:
        for problem in source.problems():
            if problem.id in wanted:
                present.add(problem.id)
            if problem.amended:
                chosen_in_review.add(wording(problem))
    earlier_splits = {
        row["id"]: row["split"]
        for step in steps
        for table in step.tables(RETIRED, ["id", "split"])
        for row in table.to_pylist()
        if row["id"] in wanted
    }
    usual_split: Literal["train"] | None = "train" if source.manifest and source.manifest.rows_by_split() else None
    families: dict[str, list[Problem]] = defaultdict(list)
    for problem in sorted(returning, key=lambda problem: problem.parent_id is not None):
        lost_a_conflict = not problem.amended and wording(problem) in chosen_in_review
        if problem.id not in present and not lost_a_conflict:
            present.add(problem.id)
            extra = {name: problem.extra.get(name) for name in source.extra.names}
            split = problem.split or earlier_splits.get(problem.id) or usual_split
            families[problem.family_id].append(replace(problem, extra=extra, split=split))
    return families


def _with_returning(rows: Iterator[Row], returning: dict[str, list[Problem]]) -> Iterator[tuple[Row, bool]]:
    """Give each row, and whether it is returning. A family stays together with its original first."""
    for family, members in groupby(rows, key=lambda row: row.problem.family_id):
        back = returning.pop(family, [])
        yield from ((Row(problem), True) for problem in back if not problem.parent_id)
        yield from ((row, False) for row in members)
        yield from ((Row(problem), True) for problem in back if problem.parent_id)
    yield from ((Row(problem), True) for back in returning.values() for problem in back)


def _notes(seen: Counter[str], regrader: Regrader | str | None, steps: Sequence[Step]) -> Iterator[str]:
    if seen["unmeasured"]:
        why = regrader if isinstance(regrader, str) else "they need samples that the store does not have"
        has_priors = any(step.manifest.settings.get("prior") and "settle" in step.manifest.settings for step in steps)
        advice = (
            "Amending uses no prior. To follow that, run `hardset measure` again on its input, with --amendments."
            if has_priors
            else "`hardset measure` on this folder buys only what is missing."
        )
        yield f"Amended rows that have no pass rate, as {why}: {seen['unmeasured']:,}. {advice}"
    if seen["phased"] and seen["unphased"]:
        yield f"Amended rows that are in no phase yet: {seen['unphased']:,}. `hardset curriculum` ranks them."
    if lost := [step.manifest.stage for step in steps if not step.folder and step.manifest.counts.rejected]:
        yield f"Warning: the folder of {lost[0]} has moved or changed, so no row that it dropped could be brought back."
