"""From graded rollouts to a pass rate and a band."""

from collections.abc import Sequence
from dataclasses import replace

from hardset.data.problem import Band, Problem
from hardset.rollout.solver import TRUNCATED
from hardset.verify.verdict import Grade


def band(successes: int, rollouts: int) -> Band:
    if successes == 0:
        return "unsolved"
    return "hard" if 4 * successes <= rollouts else "medium" if 4 * successes <= 3 * rollouts else "easy"


def with_pass_rate(problem: Problem, grades: Sequence[Grade]) -> Problem:
    successes = sum(bool(grade.passed) for grade in grades)
    return replace(
        problem,
        rollouts=len(grades),
        successes=successes,
        truncated=grades.count(TRUNCATED),
        pass_rate=successes / len(grades),
        band=band(successes, len(grades)),
    )
