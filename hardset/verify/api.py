"""Grading on its own, from any thread or event loop.

The imports are inside the functions because `hardset --help` and the sandbox's server both load this package.
"""

import atexit
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from hardset.verify.verdict import Grade

if TYPE_CHECKING:
    from hardset.verify.grader import Grader


def grade(
    response: str | None,
    answer: str | float | Sequence[str] | None = None,
    *,
    question: str | None = None,
    tests: Any = None,
    starter_code: str | None = None,
    partial_credit: bool = False,
    **settings: Any,
) -> Grade:
    """Grade a response against a gold `answer`, or the program in it against `tests`.

    `settings` are `strict`, `time_limit`, `memory_mb`, `unsafe_no_sandbox` and `grader`.
    """
    from hardset.data.problem import Problem, answer_text
    from hardset.errors import RowError
    from hardset.verify.code.tests import read_tests

    grader, question = _grader(tuple(sorted(settings.items()))), question or ""
    try:
        suite = None if tests is None else read_tests(tests, question + (starter_code or "")).model_dump()
        gold = answer_text(answer)
    except RowError as error:
        return Grade("ungradable", error.detail)
    problem = Problem(id="", family_id="", question=question, answer=gold, tests=suite, starter_code=starter_code)
    return grader.grade(response or "", problem, partial_credit)


async def grade_async(response: str | None, answer: str | float | Sequence[str] | None = None, **options: Any) -> Grade:
    """`grade`, without holding up the event loop."""
    import asyncio

    return await asyncio.to_thread(grade, response, answer, **options)


def reward(completions: Sequence[Any], **columns: Any) -> list[float | None]:
    """A reward function for TRL. It reads the columns `answer` or `tests`, and any `question` and `starter_code`.

    Bind `partial_credit` or any of `grade`'s settings with `functools.partial`.
    """
    from hardset.errors import HardsetError
    from hardset.verify.spares import in_parallel

    if "answer" not in columns and "tests" not in columns:
        raise HardsetError("hardset's reward needs a dataset column named answer or tests")
    names = [name for name in ("answer", "question", "tests", "starter_code") if name in columns]
    options = _options(columns)

    def score(place: int) -> float | None:
        completion = completions[place]
        text = completion if isinstance(completion, str) else completion[-1].get("content")
        return grade(text, **{name: columns[name][place] for name in names}, **options).reward

    return in_parallel(score, range(len(completions)))


def open_r1_reward(completions: Sequence[Any], solution: Sequence[str | None], **columns: Any) -> list[float | None]:
    """`reward` for open-r1. Without `answer` and `tests` columns it reads `solution` and `verification_info`."""
    from hardset.verify.math.extract import boxed_answer

    golds = [boxed_answer(text) or text if text else None for text in solution]
    tests = columns.get("verification_info") or [None] * len(golds)
    return reward(completions, **{"answer": golds, "tests": tests} | columns)


def verl_reward(
    data_source: str, solution_str: str, ground_truth: Any, extra_info: Mapping[str, Any] | None = None, **options: Any
) -> float:
    """A custom scorer for verl, which has no way to skip a response: one that cannot be graded scores 0."""
    from hardset.verify.code.tests import are_tests

    shown: dict[str, Any] = {name: (extra_info or {}).get(name) for name in ("question", "starter_code")}
    gold = {"tests" if are_tests(ground_truth) else "answer": ground_truth}
    return grade(solution_str, **gold, **shown, **_options(options)).reward or 0.0


def _options(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The settings among a trainer's keywords. A dataset's column of such a name comes as a list, and is not one."""
    from hardset.verify.settings import Grading

    names = (*Grading.model_fields, "partial_credit")
    return {name: keywords[name] for name in names if not isinstance(keywords.get(name, []), list)}


@cache
def _grader(settings: tuple[tuple[str, Any], ...]) -> "Grader":
    from hardset.verify.grader import open_grader
    from hardset.verify.settings import Grading

    grader = open_grader(Grading.parse(dict(settings)))
    atexit.register(grader.close)
    return grader
