"""Grading math: in process where arithmetic settles it, and otherwise in a worker with limits."""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from typing import NoReturn

from hardset.data.problem import Problem
from hardset.verify.math.compare import MAX_CHARACTERS, count_parts, same_answer
from hardset.verify.math.extract import final_answer, last_box
from hardset.verify.math.latex import PLAIN_NUMBER, normalise, squeezed
from hardset.verify.math.units import has_another_unit
from hardset.verify.pool import CallError, OutOfTimeError, WorkerPool
from hardset.verify.verdict import Grade

CPU_SECONDS = 5
MEMORY_BYTES = 2 << 30

_INTEGER = re.compile(r"-?[1-9]\d*|0")
_PLACEHOLDERS = {"", "proof", "notfound", "not found", "n/a", "nan", "null", "unknown"}


class _NeedsSympy(Exception):
    pass


class _NoSympy:
    """_NoSympy stands in for the symbolic back end, to find out whether a comparison needs it."""

    def equal(self, *_: str) -> NoReturn:
        raise _NeedsSympy

    same_equation = value = equal


def gold_fault(gold: str) -> str | None:
    """Say why nothing could be graded against this gold answer, if that is so."""
    if _INTEGER.fullmatch(gold):
        return None
    if len(gold) > MAX_CHARACTERS:
        return f"the gold answer is over {MAX_CHARACTERS:,} characters long"
    if normalise(gold).casefold() in _PLACEHOLDERS:
        return f"'{gold}' stands for no answer" if gold.strip() else "there is no gold answer"
    return None if last_box(f"\\boxed{{{gold} }}") == gold.strip() else "the gold answer's braces do not match"


class MathGrader:
    def __init__(self, strict: bool) -> None:
        self._strict = strict
        self._pool = WorkerPool(
            "hardset.verify.math.symbolic:compare", cpu_seconds=CPU_SECONDS, memory_bytes=MEMORY_BYTES
        )
        self._symbolically = lru_cache(maxsize=4096)(self._ask_worker)

    def grade(self, response: str, problem: Problem, partial_credit: bool = False) -> Grade:
        return _grade(response, problem.answer, problem.question, self._strict, partial_credit, self._same)

    def grade_at_once(self, response: str, problem: Problem) -> Grade | None:
        """Grade the response, or return None if that takes a worker."""
        try:
            return _grade(response, problem.answer, problem.question, self._strict, False, _same_by_arithmetic)
        except _NeedsSympy:
            return None

    def prepare(self, problem: Problem) -> None:
        """Do nothing, since any machine can grade math."""

    def close(self) -> None:
        self._pool.close()

    def _same(self, gold: str, given: str, question: str) -> bool:
        try:
            return _same_by_arithmetic(gold, given, question)
        except _NeedsSympy:
            return self._symbolically(gold, given, question)

    def _ask_worker(self, gold: str, given: str, question: str) -> bool:
        try:
            return bool(self._pool.call(gold, given, question))
        except (OutOfTimeError, CallError):
            return False  # an answer that is too costly or too odd to evaluate earns nothing


def _grade(
    reply: str, gold: str, question: str, strict: bool, partial_credit: bool, same: Callable[[str, str, str], bool]
) -> Grade:
    is_integer = _INTEGER.fullmatch(gold)
    if not is_integer and (fault := gold_fault(gold)):
        return Grade("ungradable", fault)
    given = final_answer(reply, 1 if is_integer else count_parts(gold), strict, question)
    if not given:
        return Grade("no_answer")
    # Most answers are plain numerals, and against a whole number no rule but equality applies to those.
    are_numerals = is_integer and PLAIN_NUMBER.fullmatch(given)
    if given == gold or (are_numerals and Decimal(given) == Decimal(gold)):
        return Grade("correct", given)
    if not are_numerals and same(gold, given, question):
        is_contradicted = not is_integer and has_another_unit(reply, given, normalise(gold))
        return Grade("wrong" if is_contradicted else "correct", given)
    credit = 0.5 if partial_credit and _contains(given, gold) else 0.0
    return Grade("wrong", given[:MAX_CHARACTERS], credit)


def _same_by_arithmetic(gold: str, given: str, question: str) -> bool:
    try:
        return same_answer(gold, given, question, _NoSympy())
    except RecursionError:  # brackets nested by the hundred
        return False


def _contains(given: str, gold: str) -> bool:
    """Say whether the gold is in the answer, and not just as digits of a longer number. KRPO gives that half credit."""
    wanted = re.escape(squeezed(normalise(gold)))
    return bool(re.search(rf"(?<![\d.]){wanted}(?!\.?\d)", squeezed(normalise(given[:MAX_CHARACTERS]))))
