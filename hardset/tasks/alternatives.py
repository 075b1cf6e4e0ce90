"""Grading a problem that has several right answers, of which a reply needs only one."""

from collections.abc import Iterator
from dataclasses import replace

from hardset.data.problem import Problem
from hardset.tasks.base import TaskGrader
from hardset.verify.verdict import Grade


class AnyAnswerGrader:
    """An AnyAnswerGrader wraps a grader, and accepts a reply that matches the gold or any of its alternatives."""

    def __init__(self, grader: TaskGrader) -> None:
        self._grader = grader

    def grade(self, response: str, problem: Problem, partial_credit: bool = False) -> Grade:
        grade = self._grader.grade(response, problem, partial_credit)
        if grade or not problem.other_answers:
            return grade
        others = (self._grader.grade(response, other) for other in with_each_other_answer(problem))
        return next(filter(None, others), grade)

    def grade_at_once(self, response: str, problem: Problem) -> Grade | None:
        grade = self._grader.grade_at_once(response, problem)
        return None if problem.other_answers and not grade else grade

    def prepare(self, problem: Problem) -> None:
        self._grader.prepare(problem)

    def close(self) -> None:
        self._grader.close()


def with_each_other_answer(problem: Problem) -> Iterator[Problem]:
    """Yield the problem with each of its alternatives in turn as its only gold."""
    return (replace(problem, answer=answer, other_answers=None) for answer in problem.other_answers or ())
