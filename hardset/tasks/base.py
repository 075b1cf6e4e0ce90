"""What a task is, and what a grader is."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Protocol

from hardset.data.problem import Problem, Row
from hardset.errors import RowError
from hardset.tasks.prompts import Templates
from hardset.verify.settings import Grading
from hardset.verify.verdict import Grade

NO_VERL_SCORER = "hardset"
"""The `data_source` of a row that none of verl's scorers can judge. It makes verl stop rather than score wrongly."""


class TaskGrader(Protocol):
    """A TaskGrader grades replies to the problems of one task. It is safe to call from any thread."""

    def grade(self, response: str, problem: Problem, partial_credit: bool = False) -> Grade: ...

    def grade_at_once(self, response: str, problem: Problem) -> Grade | None:
        """Grade the response, or return None if that would mean waiting for another process."""

    def prepare(self, problem: Problem) -> None:
        """Fail now, before any response is bought, if this machine cannot grade this kind of problem."""

    def close(self) -> None: ...


class Grader(TaskGrader, Protocol):
    """A Grader grades responses to any problem, with their thinking removed."""

    @property
    def version(self) -> str: ...

    @property
    def is_cacheable(self) -> bool:
        """Say whether `version` changes whenever a verdict could."""

    @property
    def workers(self) -> int:
        """Return the number of responses that the grader can work on at once."""

    def key(self, problem: Problem) -> bytes:
        """Hash all that a verdict depends on but the response."""

    def training_key(self, problem: Problem) -> bytes:
        """Hash what `key` does but hardset's own rules, so that an upgrade does not train a finished phase again."""

    def check_gold(self, problem: Problem) -> RowError | None:
        """Say why no response to this problem could be graded, if that is so."""


Filter = Callable[[Problem, Grader], str | None]
"""A filter says why a problem is unfit for RL, or returns None. It keeps what it is unsure of."""


class ExportFields(NamedTuple):
    """ExportFields holds the columns that the trainers' own rewards read."""

    solution: str | None
    """The text out of which TRL and open-r1 parse the gold answer."""
    ground_truth: str
    verl_scorer: str
    verification_info: dict[str, Any] | None = None
    """A code problem's tests, for open-r1."""


class Task(ABC):
    """A Task holds all that differs between domains. The defaults suit a problem whose gold is a piece of text."""

    filters: ClassVar[Mapping[str, Filter]] = {}
    """The task's filters, keyed by the reason for which each drops a row. The cheap ones come first."""
    rewrites: ClassVar[tuple[str, ...]] = ()
    """The steps of `augment` that keep such a problem's answer."""
    has_specification: ClassVar[bool] = False
    """Whether the question ends in a specification that no rewrite may touch."""
    is_solved_by_a_program: ClassVar[bool] = False
    """Whether replies and reference solutions are programs, and not reasoning that ends in an answer."""
    is_slow_to_grade: ClassVar[bool] = False
    """Whether each response is worth a thread of its own."""

    @abstractmethod
    def template(self, templates: Templates) -> str:
        """Choose the template of the user's turn."""

    def template_values(self, problem: Problem) -> dict[str, Any]:
        """Return what the template may use beside the question and the row's own columns."""
        return {}

    @abstractmethod
    def open_grader(self, settings: Grading) -> TaskGrader: ...

    def check_gold(self, problem: Problem) -> RowError | None:
        """Say why the built-in grader could grade no response to the problem, if that is so."""
        return None

    def check_reference(self, problem: Problem, grader: Grader) -> Row:
        """Try the problem's reference solutions. This is the last filter, and it may choose among them."""
        return Row(problem)

    def guess_rate(self, problem: Problem) -> float:
        """Return the chance that a blind guess is right."""
        return 0.0

    def gold_text(self, problem: Problem) -> str:
        """Return the gold answer in words that do not depend on how the problem is laid out."""
        return problem.answer

    def compared_text(self, problem: Problem) -> str | None:
        """Return the text by which duplicates are found, typography aside. None allows only exact copies."""
        return problem.question

    def has_gold(self, problem: Problem, gold_text: str, grader: Grader) -> bool:
        """Say whether another row's gold is the same as this one's."""
        return gold_text == self.gold_text(problem)

    def shares_a_gold(self, problem: Problem, other: Problem, grader: Grader) -> bool:
        """Say whether any answer that is right for the other row is right for this one."""
        golds = (self.gold_text(other), *(other.other_answers or ()))
        return any(self.has_gold(problem, gold, grader) for gold in golds)

    def near_copies_agree(self, problem: Problem, other: Problem, similarity: float, grader: Grader) -> bool:
        """Say whether two rows with nearly the same question are one problem."""
        return self.shares_a_gold(problem, other, grader)

    def model_reply(self, problem: Problem, solution: str) -> str:
        """Put a verified solution in the form that the default prompt asks for."""
        if "\\boxed" in solution:
            return solution
        working = re.sub(r"\s*####[^\n]*\Z", "", solution)
        return f"{working}\n\nThe final answer is $\\boxed{{{problem.answer.strip('$')}}}$."

    def export_fields(self, problem: Problem, instructions: str) -> ExportFields:
        """Return what the trainers read. `instructions` are the system message and the template."""
        has_dollar_signs_around = problem.answer.count("$") - problem.answer.count("\\$") > 1
        gold = re.sub(r"(?<!\\)\$", "", problem.answer) if has_dollar_signs_around else problem.answer
        # Each of verl's scorers looks for the answer in one place.
        scorers = {"boxed": "DigitalLearningGmbH/MATH-lighteval", "####": "openai/gsm8k", "Answer:": "math_dapo"}
        scorer = next((scorer for cue, scorer in scorers.items() if cue in instructions), NO_VERL_SCORER)
        return ExportFields(solution=f"$\\boxed{{{gold}}}$", ground_truth=gold, verl_scorer=scorer)
