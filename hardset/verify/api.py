"""Grading on its own, from any thread or event loop.

The imports are inside the functions because `hardset --help` and the sandbox's server both load this package.
"""

import atexit
from collections.abc import Sequence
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
    from hardset.verify.settings import Grading
    from hardset.verify.spares import in_parallel

    if "answer" not in columns and "tests" not in columns:
        raise HardsetError("hardset's reward needs a dataset column named answer or tests")
    names = [name for name in ("answer", "question", "tests", "starter_code") if name in columns]
    # A dataset's own column of such a name comes as a list, and is not a setting.
    options = {
        k: columns[k] for k in (*Grading.model_fields, "partial_credit") if not isinstance(columns.get(k, []), list)
    }

    def score(place: int) -> float | None:
        completion = completions[place]
        text = completion if isinstance(completion, str) else completion[-1].get("content")
        return grade(text, **{name: columns[name][place] for name in names}, **options).reward

    return in_parallel(score, range(len(completions)))


@cache
def _grader(settings: tuple[tuple[str, Any], ...]) -> "Grader":
    from hardset.verify.grader import open_grader
    from hardset.verify.settings import Grading

    grader = open_grader(Grading.parse(dict(settings)))
    atexit.register(grader.close)
    return grader
