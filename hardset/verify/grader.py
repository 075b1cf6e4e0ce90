"""The one grader behind measuring, checking and training."""

import re
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple, Protocol

from hardset.data.digest import digest
from hardset.data.problem import Problem
from hardset.errors import HardsetError, RowError, brief
from hardset.verify.extract import split_reasoning
from hardset.verify.pool import CallError, OutOfTimeError, Pool

RULES = 1
"""Raise this when a change can alter a verdict: stored verdicts are then worked out again."""
CPU_SECONDS = 5
MEMORY_BYTES = 2 << 30

_NUMBER = re.compile(r"-?\d{1,100}(\.\d{1,100})?")
_NOT_ANSWERS = {"proof", "notfound", "not found", "n/a", "nan", "null", "unknown"}


class Grade(NamedTuple):
    verdict: str
    extracted: str | None = None

    @property
    def passed(self) -> bool | None:
        return None if self.verdict == "ungradable" else self.verdict == "correct"


class Grader(Protocol):
    """Safe to call from any thread."""

    version: str

    def grade(self, response: str, problem: Problem) -> Grade: ...

    def key(self, response: str, problem: Problem) -> str | None:
        """A hash of all that the verdict depends on, or None if it must not be stored."""

    def check_gold(self, problem: Problem) -> RowError | None:
        """Why no response to this problem could be graded, if that is so."""

    def close(self) -> None: ...


class MathGrader:
    def __init__(self) -> None:
        self.version = f"math/{RULES}/math-verify-{version('math-verify')}"
        self._pool = Pool("hardset.verify.symbolic:compare", cpu_seconds=CPU_SECONDS, memory_bytes=MEMORY_BYTES)

    def grade(self, response: str, problem: Problem) -> Grade:
        if _is_placeholder(problem.answer):
            return Grade("ungradable")
        try:
            return Grade(*self._pool.call(response, problem.answer))
        except OutOfTimeError:
            return Grade("wrong")  # an answer too costly to evaluate earns nothing
        except CallError as error:
            if "MemoryError" in str(error) or "RecursionError" in str(error):
                return Grade("wrong")
            raise

    def key(self, response: str, problem: Problem) -> str:
        return digest([self.version, problem.answer, response])

    def check_gold(self, problem: Problem) -> RowError | None:
        gold = problem.answer
        if not gold:
            return RowError("ungradable", "there is no gold answer")
        if _NUMBER.fullmatch(gold) or self.grade(f"\\boxed{{{gold}}}", problem).passed:
            return None
        return RowError("ungradable", f"the gold answer '{brief(gold, 80)}' cannot be checked, even against itself")

    def close(self) -> None:
        self._pool.close()


class CustomGrader:
    """A user's `module:function`. It runs on a worker's main thread, so it may use signals as math-verify does."""

    def __init__(self, target: str) -> None:
        self._target = target
        self._pool = Pool(target, path=[str(Path.cwd())])
        self._own_version = self._pool.version()
        self.version = f"{target}/{self._own_version}"

    def grade(self, response: str, problem: Problem) -> Grade:
        result = self._pool.call(split_reasoning(response)[1], problem.task())
        if result not in (True, False, None):
            raise HardsetError(f"the grader {self._target} returned {brief(repr(result), 60)}, not True, False or None")
        return Grade("ungradable" if result is None else "correct" if result else "wrong")

    def key(self, response: str, problem: Problem) -> str | None:
        # Without a version there is no telling when the function has changed.
        return None if self._own_version is None else digest([self.version, problem.task(), response])

    def check_gold(self, problem: Problem) -> None:
        return None

    def close(self) -> None:
        self._pool.close()


def open_grader(target: str | None) -> Grader:
    return CustomGrader(target) if target else MathGrader()


def unusable(problem: Problem, grader: Grader) -> RowError | None:
    """Why this problem cannot be put to a model and graded, if that is so."""
    if not problem.question:
        return RowError("no_question", "the question is missing or blank")
    if problem.images or problem.tests:
        return RowError("unsupported", "this version does not sample for problems with images or code tests")
    return grader.check_gold(problem)


def has_verified_solution(problem: Problem, grader: Grader) -> bool:
    """Whether there is a reference solution, and it reaches the gold answer."""
    return bool(problem.solution and grader.grade(problem.solution, problem).passed)


def _is_placeholder(gold: str) -> bool:
    return gold.casefold() in _NOT_ANSWERS
