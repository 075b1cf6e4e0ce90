"""The one grader behind measuring, checking and training."""

from functools import cached_property
from importlib.metadata import version

from hardset.data.digest import short_digest
from hardset.data.problem import Problem
from hardset.errors import RowError
from hardset.tasks.base import Grader
from hardset.tasks.lookup import TASKS, task_of
from hardset.verify.idle_workers import MAX_WORKERS
from hardset.verify.reply import gradable_reply
from hardset.verify.settings import Grading
from hardset.verify.verdict import Grade

RULES = 3
"""The version of the grading rules. Raise it when a change can alter a verdict: stored ones are then redone."""
_RULES_IN_TRAINING_KEYS = 1
"""The version that is part of every finished phase's fingerprint. Never raise it."""


class BuiltInGrader:
    """The BuiltInGrader hands each response to the grader of its problem's task."""

    is_cacheable = True
    workers = MAX_WORKERS

    def __init__(self, settings: Grading) -> None:
        self._verdict_settings = (settings.strict, float(settings.time_limit), settings.memory_mb)
        self._thinking_marks = settings.thinking_marks
        self._graders = {task: task.open_grader(settings) for task in TASKS}

    @property
    def version(self) -> str:
        return f"{RULES}/{self._setup}"

    @cached_property
    def _setup(self) -> str:
        marks = f"/{self._thinking_marks}" if self._thinking_marks else ""
        return f"math-verify-{version('math-verify')}/{self._verdict_settings}{marks}"

    def grade(self, response: str, problem: Problem, partial_credit: bool = False) -> Grade:
        task = task_of(problem)
        reply = gradable_reply(response, problem.question, task.is_solved_by_a_program, self._thinking_marks)
        return self._graders[task].grade(reply, problem, partial_credit)

    def grade_at_once(self, response: str, problem: Problem) -> Grade | None:
        task = task_of(problem)
        reply = gradable_reply(response, problem.question, task.is_solved_by_a_program, self._thinking_marks)
        return self._graders[task].grade_at_once(reply, problem)

    def key(self, problem: Problem) -> bytes:
        return self._key(RULES, problem)

    def training_key(self, problem: Problem) -> bytes:
        return self._key(_RULES_IN_TRAINING_KEYS, problem)

    def keys_of_all_rules(self, problem: Problem) -> list[bytes]:
        """List the keys under which any release may have stored a verdict, the newest first."""
        return [self._key(rules, problem) for rules in range(RULES, 0, -1)]

    def _key(self, rules: int, problem: Problem) -> bytes:
        asked = [problem.question, problem.answer, problem.starter_code, problem.tests]
        asked += [*(problem.option_texts or ()), *(problem.other_answers or ())]
        return short_digest([f"{rules}/{self._setup}", *asked])

    def check_gold(self, problem: Problem) -> RowError | None:
        return task_of(problem).check_gold(problem)

    def prepare(self, problem: Problem) -> None:
        self._graders[task_of(problem)].prepare(problem)

    def close(self) -> None:
        for grader in self._graders.values():
            grader.close()


def open_grader(settings: Grading) -> Grader:
    if not settings.grader:
        return BuiltInGrader(settings)
    from hardset.tasks.own_grader import OwnGrader  # it loads pyarrow, which grading alone has no other use for

    return OwnGrader(settings.grader, settings.grader_timeout, settings.thinking_marks)


def unusable(problem: Problem, grader: Grader) -> RowError | None:
    """Say why this problem cannot be put to a model and graded, if that is so."""
    grader.prepare(problem)
    return grader.check_gold(problem)


def has_verified_solution(problem: Problem, grader: Grader) -> bool:
    """Say whether there is a reference solution, and it reaches the gold answer or passes the tests."""
    if not problem.solution:
        return False
    grade = grader.grade(problem.solution, problem)
    if grade.verdict == "no_answer":  # strictness is for the policy: a person's solution need not be boxed
        grade = grader.grade(f"<answer>{problem.solution}</answer>", problem)
    return bool(grade)
