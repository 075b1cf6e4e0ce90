"""The audit stage: the checks of `augment`, on pairs from anywhere."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from hardset.augment.checks.checker import TEXT_ONLY, Checker, too_weak
from hardset.augment.checks.text import text_fault
from hardset.augment.markup import letters
from hardset.augment.screening import Contamination, RewriteCounter, batches
from hardset.augment.settings import ASPECTS, AuditSettings, steps_of
from hardset.augment.stages.rewrites import RewriteFigures
from hardset.curate.read.columns import as_text
from hardset.curate.read.names import plain_name
from hardset.curate.source import Source
from hardset.data.folder import Output
from hardset.data.problem import Problem, Row
from hardset.errors import HardsetError, RowError, brief
from hardset.progress import counted
from hardset.rollout.scheduler import schedule
from hardset.rollout.session import Session


class Pair(NamedTuple):
    """A pair holds an original problem, and its rewrite as its child."""

    parent: Problem
    rewrite: Row


_DEFINING_WORDS = r"(?i:\b(?:let|where|define|denoted? by|call it|suppose|given that))\b"  # Let
_THEN_THE_LETTER = r"[^.?]{{0,80}}?(?<![A-Za-z\\]){0}(?![a-z]{{2}})"  # " the number $k"; `format` puts in the letter
_DEFINES = _DEFINING_WORDS + _THEN_THE_LETTER
_MOST_ASPECTS = 50


def audit(source: Source, out: Output, session: Session, settings: AuditSettings) -> RewriteFigures:
    """Check each rewrite against its original: by its text, and by a checker model if there is one."""
    contamination, made = Contamination(source, out, settings), RewriteCounter(out)
    pairs = _screened(_pairs(source, settings), contamination)

    def emit(row: Row) -> None:
        child, fault = row
        keeps_refuted = settings.min_preservation == "refuted"
        if keeps_refuted and fault and fault.reason != "contaminated" and child.preservation == "refuted":
            child, fault = replace(child, preservation_evidence=str(fault)), None
        if child.aspect and (child.aspect in made.asked or len(made.asked) < _MOST_ASPECTS):
            made.asked[child.aspect] += 1
        made.put(child, fault or too_weak(child, settings.min_preservation))

    if settings.model and settings.rollouts:
        checker = Checker(session.solver(settings, "checker"), settings)

        async def check(pair: Pair) -> Row:
            parent, (child, fault) = pair
            if fault := fault or await checker.solver.unusable(child):
                return Row(child, fault)
            return await checker.check(parent, child)

        schedule(checker.solver.sampler, pairs, check, emit, label="audit", total=source.count, scratch=out.scratch)
    else:
        for _, row in counted("audit", pairs, source.count):
            emit(row)
        out.notes.append("Only the text was checked, which can refute a rewrite and cannot confirm one; --model can.")
    return made.figures(contamination.report())


def _pairs(source: Source, settings: AuditSettings) -> Iterator[Pair]:
    """Give each row of the input as a pair, checked as far as its text allows."""
    names = {plain_name(name): name for name in source.extra.names}
    if not (column := names.get(plain_name(settings.original_column))):
        raise HardsetError(
            f"{source.input.name} has no column '{settings.original_column}'; its other columns are "
            f"{brief(', '.join(source.extra.names)) or 'none'}. Name one with --original-column"
        )
    aspect_column = names.get("source_aspect") or names.get("aspect", "")
    for where, rewrite, fault in source.located():
        original = (as_text(rewrite.extra.get(column)) or "").replace("\r\n", "\n").strip()
        shared = ("task_kind", "tests", "starter_code", "option_texts", "extra")
        parent = Problem.new(original, rewrite.answer, **{name: getattr(rewrite, name) for name in shared})
        rewrite = replace(rewrite, preservation=None, preservation_evidence=None)
        if fault and fault.reason != "no_question":
            yield Pair(parent, Row(rewrite, fault))
        elif not original:
            yield Pair(parent, Row(rewrite, RowError("unreadable", f"{where} has no {settings.original_column}")))
        else:
            aspect = _aspect(as_text(rewrite.extra.get(aspect_column)) or "") or settings.aspect
            yield Pair(parent, _checked(parent, rewrite, aspect, settings.max_added_words))


def _aspect(given: str) -> str:
    """Return one of hardset's aspects in hardset's spelling, and any other as it is given."""
    steps = steps_of(given)
    return "+".join(steps) if set(steps) <= set(ASPECTS) else given.strip()


def _checked(parent: Problem, rewrite: Problem, aspect: str | None, max_added_words: int) -> Row:
    """Return the rewrite as the parent's child, with the outcome of the checks on its text."""
    steps, before, after = steps_of(aspect or ""), parent.question, rewrite.question
    removable = sum(step in ("subproblem", "certified", "nested") for step in steps)
    fault = text_fault(before, after, parent.answer, max_added_words * len(steps), removable)
    if fault and not set(steps) <= set(ASPECTS) and _defines_a_letter(before, after):
        fault = text_fault(before, after, parent.answer, max_added_words, removable=1)
    child = replace(rewrite, parent_id=parent.id, family_id=parent.id, aspect=aspect or "rewrite")
    if fault:
        return Row(replace(child, preservation="refuted", preservation_evidence=fault.detail), fault)
    return Row(replace(child, preservation="undetermined", preservation_evidence=TEXT_ONLY))


def _defines_a_letter(before: str, after: str) -> bool:
    """Say whether the rewrite defines a new letter and uses it again, and has grown enough to hold a sub-problem."""
    new = letters(after) - letters(before) - set("aAI")
    return len(after) > len(before) + 15 and any(
        re.search(_DEFINES.format(letter), after) or len(re.findall(rf"(?:\$|\\\(){letter}\b", after)) > 1
        for letter in new
    )


def _screened(pairs: Iterator[Pair], contamination: Contamination) -> Iterator[Pair]:
    """Mark the pairs that are in a benchmark as contaminated.

    A benchmark's problem is easier to know in its own words, so the original is looked up too.
    """
    for batch in batches(pairs):
        readable = [(parent, child) for parent, (child, _) in batch if child.preservation]
        parent_hits = list(contamination.check([parent for parent, _ in readable]))
        of_clean_parents = [child for (_, child), hit in zip(readable, parent_hits, strict=True) if not hit]
        child_hits = contamination.check(of_clean_parents)
        hits = (hit or next(child_hits) for hit in parent_hits)
        for parent, (child, fault) in batch:
            hit = next(hits) if child.preservation else None
            yield Pair(parent, Row(child, hit or fault))
