"""A math problem has one gold answer, which may be written in many ways."""

from collections.abc import Mapping
from typing import ClassVar

from hardset.data.problem import Problem
from hardset.errors import RowError
from hardset.tasks import figure_filters, math_filters, option_filters
from hardset.tasks.alternatives import AnyAnswerGrader
from hardset.tasks.base import Filter, Grader, Task
from hardset.tasks.given_answers import answer_in_question
from hardset.tasks.prompts import Templates
from hardset.verify.math.grader import MathGrader, gold_fault
from hardset.verify.settings import Grading


class MathTask(Task):
    """MathTask is the task of problems whose answer is a number, an expression or a few words."""

    filters: ClassVar[Mapping[str, Filter]] = {
        "proof": math_filters.proof,
        "ungradable": math_filters.ungradable,
        "multiple_choice": option_filters.multiple_choice,
        "yes_no": math_filters.yes_no,
        "several_parts": math_filters.several_parts,
        "missing_figure": figure_filters.missing_figure,
        "missing_options": option_filters.missing_options,
        "answer_in_question": answer_in_question,
        "solution_disagrees": math_filters.solution_disagrees,
    }
    rewrites = ("background", "term", "subproblem", "certified", "nested")

    def template(self, templates: Templates) -> str:
        return templates.prompt

    def open_grader(self, settings: Grading) -> AnyAnswerGrader:
        return AnyAnswerGrader(MathGrader(settings.strict))

    def check_gold(self, problem: Problem) -> RowError | None:
        fault = gold_fault(problem.answer)
        return RowError("ungradable", fault) if fault else None

    def has_gold(self, problem: Problem, gold_text: str, grader: Grader) -> bool:
        try:
            return math_filters.is_same_answer(problem, gold_text, grader)
        except RowError:  # a user's grader need not understand the box that the gold is put in for this
            return False
