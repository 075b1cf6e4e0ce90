"""A multiple-choice problem lists its options in the question, lettered from A, and has a letter as its gold."""

from collections.abc import Mapping
from typing import ClassVar

from hardset.data.problem import Problem
from hardset.errors import RowError, brief
from hardset.tasks import figure_filters
from hardset.tasks.base import Filter, Grader, Task
from hardset.tasks.given_answers import answer_in_question
from hardset.tasks.prompts import Templates
from hardset.verify.choice.grader import ChoiceGrader, gold_fault
from hardset.verify.choice.options import LETTERS, listed_options, plain
from hardset.verify.settings import Grading


def _can_be_guessed(problem: Problem, grader: Grader) -> str:
    options = len(problem.option_texts or ())
    return f"it has {options} options, so it can be guessed; --allow multiple_choice keeps such rows"


def _ungradable(problem: Problem, grader: Grader) -> str | None:
    if fault := gold_fault(problem):
        return fault
    options = problem.option_texts or []
    right = options[LETTERS.index(problem.answer)]
    return f"two of its options are the right answer, '{brief(right, 60)}'" if options.count(right) > 1 else None


def _solution_disagrees(problem: Problem, grader: Grader) -> str | None:
    """Report a reference solution that ends in another option than the gold.

    Only a boxed answer counts, since an explanation goes through the wrong options too.
    """
    if "\\boxed" not in (problem.solution or ""):
        return None
    grade = grader.grade(problem.solution or "", problem)
    is_another_option = grade.verdict == "wrong" and grade.detail in LETTERS
    return f"its solution ends in {grade.detail}, and its gold is {problem.answer}" if is_another_option else None


class ChoiceTask(Task):
    """ChoiceTask is the task of multiple-choice problems.

    No rewrite applies: a model would reword the options, and a checker could confirm one by guessing.
    """

    filters: ClassVar[Mapping[str, Filter]] = {
        "multiple_choice": _can_be_guessed,
        "ungradable": _ungradable,
        "missing_figure": figure_filters.missing_figure,
        "answer_in_question": answer_in_question,
        "solution_disagrees": _solution_disagrees,
    }

    def template(self, templates: Templates) -> str:
        """Choose the multiple-choice prompt if one is set, and otherwise math's.

        The grader takes a letter or an option's text, so math's prompt serves, and so do rollouts bought with it.
        """
        return templates.choice_prompt or templates.prompt

    def open_grader(self, settings: Grading) -> ChoiceGrader:
        return ChoiceGrader(settings.strict)

    def check_gold(self, problem: Problem) -> RowError | None:
        fault = gold_fault(problem)
        return RowError("ungradable", fault) if fault else None

    def guess_rate(self, problem: Problem) -> float:
        return 1 / len(problem.option_texts) if problem.option_texts else 0.0

    def gold_text(self, problem: Problem) -> str:
        return dict(zip(LETTERS, problem.option_texts or (), strict=False)).get(problem.answer, "")

    def compared_text(self, problem: Problem) -> str:
        """Return the question with its options sorted, since the same options in another order are the same problem."""
        listed = listed_options(problem.question)
        if listed is None or len(listed.texts) != len(problem.option_texts or ()):
            return problem.question
        return "\n".join([listed.before, *sorted(listed.texts), listed.after])

    def has_gold(self, problem: Problem, gold_text: str, grader: Grader) -> bool:
        return plain(gold_text).casefold() == plain(self.gold_text(problem)).casefold()
