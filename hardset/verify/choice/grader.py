"""Grading multiple choice. A reply is right only if it names the right option, and no other."""

from hardset.data.problem import Problem
from hardset.errors import brief
from hardset.verify.choice.extract import chosen_letters
from hardset.verify.choice.options import LETTERS
from hardset.verify.verdict import Grade


def gold_fault(problem: Problem) -> str | None:
    """Say why nothing could be graded against this gold, if that is so."""
    letters = LETTERS[: len(problem.option_texts or ())]
    if problem.answer in letters:
        return None
    return f"the gold '{brief(problem.answer, 60)}' should be the letter of one of its {len(letters)} options"


class ChoiceGrader:
    def __init__(self, strict: bool) -> None:
        self._strict = strict

    def grade(self, response: str, problem: Problem, partial_credit: bool = False) -> Grade:
        """Grade the response. Naming several options earns no partial credit, as that would pay for naming them all."""
        if fault := gold_fault(problem):
            return Grade("ungradable", fault)
        named = chosen_letters(response, problem.option_texts or [], self._strict)
        if not named:
            return Grade("no_answer")
        return Grade("correct" if named == {problem.answer} else "wrong", ", ".join(sorted(named)))

    def grade_at_once(self, response: str, problem: Problem) -> Grade:
        return self.grade(response, problem)

    def prepare(self, problem: Problem) -> None:
        """Do nothing, since any machine can grade multiple choice."""

    def close(self) -> None:
        pass
