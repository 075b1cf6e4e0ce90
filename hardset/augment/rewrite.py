"""The augment stage: harder rewrites with the same answer, each with its evidence."""

import asyncio
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from functools import partial

from hardset.augment.mqr import rewrite_messages, rewritten_question
from hardset.augment.preservation import agrees_on_another_answer, judge, text_fault
from hardset.augment.settings import AugmentSettings
from hardset.curate.source import Row, Source
from hardset.data.folder import Output
from hardset.data.problem import Problem
from hardset.data.spool import Spool
from hardset.errors import RowError
from hardset.rollout.sampler import Sampler
from hardset.rollout.scheduler import schedule
from hardset.rollout.session import Session
from hardset.rollout.solver import Solver
from hardset.verify.grader import unusable

Family = tuple[Row, list[Row]]
"""An input row, and the rewrites made of it."""


def augment(source: Source, out: Output, session: Session, settings: AugmentSettings) -> None:
    """All rewrites are written before any is checked, so two models in process are never loaded together."""
    reformulator = session.sampler(settings, "reformulator")
    checker = session.solver(settings.checker, "checker")
    grader = session.grader
    ids, rewritten = _survey(source.problems())
    kept: Counter[str] = Counter()

    async def write(row: Row) -> Family:
        parent, fault = row
        if fault := fault or await asyncio.to_thread(unusable, parent, grader):
            return (parent, fault), []
        wanted = [aspect for aspect in dict.fromkeys(settings.aspects) if (parent.id, aspect) not in rewritten]
        aspects = [] if parent.parent_id or parent.tests or parent.is_held_out else wanted
        return row, await asyncio.gather(*(_rewrite(parent, aspect, reformulator, settings) for aspect in aspects))

    async def check(family: Family) -> Family:
        row, children = family
        return row, await asyncio.gather(*(_check(row[0], child, checker, settings) for child in children))

    def emit(family: Family) -> None:
        row, children = family
        out.put(*row)
        for child, fault in children:
            if not fault and child.id in ids:
                fault = RowError("duplicate", "another row has the same question")
            if not fault:
                ids.add(child.id)
                kept[child.aspect or ""] += 1
            out.added += 1
            out.put(child, fault)

    each = partial(schedule, total=source.count, scratch=out.scratch)
    families: Spool[Family] = Spool(out.scratch)
    with closing(families):
        each(reformulator, source, write, families.append, label="augment (rewriting)")
        each(checker.sampler, families.drain(), check, emit, label="augment (checking)")
    out.stats["rewrites"] = {aspect: kept[aspect] for aspect in settings.aspects}


def _survey(problems: Iterable[Problem]) -> tuple[set[str], set[tuple[str, str | None]]]:
    """The input's ids, and the rewrites that it has already."""
    ids, rewritten = set(), set()
    for problem in problems:
        ids.add(problem.id)
        if problem.parent_id:
            rewritten.add((problem.parent_id, problem.aspect))
    return ids, rewritten


async def _rewrite(parent: Problem, aspect: str, reformulator: Sampler, settings: AugmentSettings) -> Row:
    try:
        (reply,) = await reformulator.sample(rewrite_messages(parent, aspect, settings.max_added_words), 1)
    except RowError as error:
        return parent.child(aspect, ""), error
    child = parent.child(aspect, rewritten_question(reply.text))
    if reply.truncated:
        fault: RowError | None = RowError("cut_off", f"the reply ran out of its {settings.max_tokens} tokens")
    else:
        fault = text_fault(parent, child.question, aspect, settings.max_added_words)
    return (replace(child, preservation="refuted", preservation_evidence=fault.detail) if fault else child), fault


async def _check(parent: Problem, row: Row, checker: Solver, settings: AugmentSettings) -> Row:
    child, fault = row
    if fault:
        return row
    child = replace(child, preservation="undetermined", preservation_evidence="only its text was checked")
    if rollouts := settings.checker.rollouts:
        try:
            attempts = await checker.attempts(child, rollouts)
            # The control can only matter when there is a rival answer, so it is bought only then.
            control = await checker.attempts(parent, rollouts) if agrees_on_another_answer(attempts) else []
        except RowError as error:
            return child, error
        outcome, evidence = judge(attempts, control)
        child = replace(child, preservation=outcome, preservation_evidence=evidence)
    if child.preservation == "refuted":
        return child, RowError("answer_changed", child.preservation_evidence or "")
    if child.preservation == "undetermined" and settings.min_preservation == "confirmed":
        return child, RowError("unconfirmed", child.preservation_evidence or "")
    return child, None
