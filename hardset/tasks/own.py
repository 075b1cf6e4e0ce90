"""A task of the user's own is known only by its grader, so hardset assumes nothing about its rows."""

from typing import NoReturn

from hardset.data.problem import Problem
from hardset.errors import HardsetError
from hardset.tasks.base import NO_VERL_SCORER, ExportFields, Task
from hardset.tasks.prompts import OWN_TASK_PROMPT, Templates
from hardset.verify.settings import Grading


class _MissingGrader:
    """A _MissingGrader stands where the user's grader should be, and raises when it is used.

    The math grader in its place would give a wrong reward in silence.
    """

    def prepare(self, problem: Problem) -> NoReturn:
        raise HardsetError(
            f"these rows are of your own task, '{problem.task_kind}', which only your grader can judge; "
            "pass --grader module:function, or grader= in Python"
        )

    def grade(self, response: str, problem: Problem, partial_credit: bool = False) -> NoReturn:
        self.prepare(problem)

    def grade_at_once(self, response: str, problem: Problem) -> NoReturn:
        self.prepare(problem)

    def close(self) -> None:
        pass


class OwnTask(Task):
    """OwnTask is the task of rows that only the user's grader can judge.

    It has no filters but the user's and no rewrites, and only exact copies are duplicates.
    """

    is_slow_to_grade = True

    def template(self, templates: Templates) -> str:
        return templates.prompt_or(OWN_TASK_PROMPT)

    def open_grader(self, settings: Grading) -> _MissingGrader:
        return _MissingGrader()

    def compared_text(self, problem: Problem) -> None:
        """Return None, so that only exact copies are duplicates.

        In a puzzle, one letter's case or one dot may be the whole difference.
        """
        return

    def model_reply(self, problem: Problem, solution: str) -> str:
        return solution

    def export_fields(self, problem: Problem, instructions: str) -> ExportFields:
        return ExportFields(solution=problem.answer or None, ground_truth=problem.answer, verl_scorer=NO_VERL_SCORER)
