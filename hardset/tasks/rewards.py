"""Grading on its own, from any thread or event loop.

The heavy imports are inside the functions because `hardset --help` and the sandbox's server both load this package.
"""

import atexit
import pickle
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from hardset.data.problem import CODE, COLUMNS, MATH, MULTIPLE_CHOICE, Problem, answer_text
from hardset.errors import HardsetError, RowError
from hardset.verify.verdict import Grade

if TYPE_CHECKING:
    from hardset.tasks.base import Grader

_ASKED = ("answer", "question", "tests", "starter_code")
_EXPORT_COLUMNS = {"task_kind", "option_texts", "other_answers"}
_TRL_KEYWORDS = ("prompts", "completion_ids", "environments")
"""Lists that TRL hands to a reward beside the dataset's columns."""


def grade(
    response: str | None,
    answer: str | float | Sequence[str] | None = None,
    *,
    question: str | None = None,
    tests: Any = None,
    starter_code: str | None = None,
    options: Sequence[str] | None = None,
    row: Mapping[str, Any] | None = None,
    partial_credit: bool = False,
    **settings: Any,
) -> Grade:
    """Grade a response against a gold `answer`, or the program in it against `tests`.

    With `options` it is multiple choice, and `answer` is a letter. `row` holds the other columns, for your own grader.
    `settings` are `strict`, `thinking_marks`, `time_limit`, `memory_mb`, `unsafe_no_sandbox`, `grader` and
    `grader_timeout`.
    """
    asked = {"answer": answer, "question": question, "tests": tests, "starter_code": starter_code}
    choice = {} if options is None else {"task_kind": MULTIPLE_CHOICE, "option_texts": list(map(str, options))}
    return _graded(response, asked, dict(row or {}), choice, settings | {"partial_credit": partial_credit})


async def grade_async(response: str | None, answer: str | float | Sequence[str] | None = None, **options: Any) -> Grade:
    """Do as `grade` does, without holding up the event loop."""
    import asyncio

    return await asyncio.to_thread(grade, response, answer, **options)


def reward(completions: Sequence[Any], **columns: Any) -> list[float | None]:
    """Score completions for TRL, by the columns `answer` or `tests`, and any `question` and `starter_code`.

    Bind `partial_credit` or any of `grade`'s settings with `functools.partial`. Your own grader sees every column.
    """
    from hardset.verify.idle_workers import in_parallel

    settings = _settings_among(columns)
    if not (columns.keys() & {"answer", "tests"} or settings.get("grader")):
        raise HardsetError("hardset's reward needs a dataset column named answer or tests, or a grader of your own")
    not_columns = (*_TRL_KEYWORDS, "thinking_marks")
    names = [name for name in columns if name not in not_columns and _is_a_column(columns[name], len(completions))]

    def score(place: int) -> float | None:
        completion = completions[place]
        text = completion if isinstance(completion, str) else completion[-1].get("content")
        return _grade_row(text, {name: columns[name][place] for name in names}, settings).reward

    return in_parallel(score, range(len(completions)))


def open_r1_reward(completions: Sequence[Any], solution: Sequence[str | None], **columns: Any) -> list[float | None]:
    """Score completions for open-r1. Without `answer` and `tests` it reads `solution` and `verification_info`."""
    from hardset.verify.math.extract import boxed_answer

    # A solution with no box is itself the gold.
    golds = [(boxed_answer(text) or text) if text else None for text in solution]
    tests = columns.get("verification_info") or [None] * len(golds)
    return reward(completions, **{"answer": golds, "tests": tests, "solution": solution} | columns)


def verl_reward(
    data_source: str, solution_str: str, ground_truth: Any, extra_info: Mapping[str, Any] | None = None, **options: Any
) -> float:
    """Score a response for verl. It has no way to skip one, so a response that cannot be graded scores 0."""
    from hardset.verify.code.tests import are_tests

    info = dict(extra_info or {})
    is_an_export = info.keys() >= _EXPORT_COLUMNS
    is_code = are_tests(ground_truth) and (not is_an_export or info["task_kind"] == CODE)
    gold = {"answer": None, "tests": ground_truth} if is_code else {"answer": ground_truth, "tests": None}
    own_columns = info.pop("columns", {}) if is_an_export else {}
    row = {"source": data_source} | info | gold | dict(own_columns)
    return _grade_row(solution_str, row, _settings_among(options)).reward or 0.0


def _grade_row(response: str | None, row: dict[str, Any], settings: Mapping[str, Any]) -> Grade:
    """Grade a response to a trainer's row. If the row is from an export, the grader sees it as it did in `measure`."""
    asked = {name: row.pop(name, None) for name in _ASKED}
    if not row.keys() >= _EXPORT_COLUMNS:
        return _graded(response, asked, row, {}, settings)
    own = {name: value for name, value in row.items() if name not in COLUMNS or name in ("id", "source")}
    own["solution"] = own.pop("worked_solution", row.get("solution"))
    task_kind = None if row["task_kind"] in (MATH, CODE) else row["task_kind"]  # the tests tell those two apart
    lists = {name: list(row[name]) for name in ("option_texts", "other_answers") if row.get(name) is not None}
    return _graded(response, asked, own, {"task_kind": task_kind, **lists}, settings)


def _graded(
    response: str | None,
    asked: Mapping[str, Any],
    own_columns: dict[str, Any],
    task_fields: Mapping[str, Any],
    settings: Mapping[str, Any],
) -> Grade:
    """Build a problem from a caller's values, and grade the response to it with the grader for these settings."""
    if isinstance(settings.get("thinking_marks"), list):  # the graders are cached by their settings
        settings = {**settings, "thinking_marks": tuple(settings["thinking_marks"])}
    grader = _grader(tuple(sorted((name, value) for name, value in settings.items() if name != "partial_credit")))
    question, starter_code = asked["question"] or "", asked["starter_code"]
    tests, gold = None, ""
    try:
        if asked["tests"] is not None:
            from hardset.verify.code.tests import read_tests  # math has no need of it

            tests = read_tests(asked["tests"], question + (starter_code or "")).model_dump()
        gold = answer_text(asked["answer"])
    except RowError as error:
        if not settings.get("grader"):
            return Grade("ungradable", error.detail)
        own_columns |= {"tests": asked["tests"], "answer": asked["answer"]}  # only the user's grader can read them
    columns = {"id": own_columns.get("id") or "", "family_id": "", "question": question, "answer": gold}
    problem = Problem.of({**columns, "tests": tests, "starter_code": starter_code, "extra": own_columns, **task_fields})
    return grader.grade(response or "", problem, settings.get("partial_credit", False))


def _is_a_column(value: Any, rows: int) -> bool:
    """Say whether a trainer's keyword has a value for each row, of a kind that can be sent to a grading process."""
    if not hasattr(value, "__len__") or isinstance(value, str | Mapping) or len(value) != rows:
        return False
    try:
        pickle.dumps(value[0] if rows else None)
    except (TypeError, AttributeError, pickle.PicklingError):
        return False
    return True


def _settings_among(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Pick the settings among a trainer's keywords. A dataset's column of such a name is a list, and is not one."""
    from hardset.verify.settings import Grading

    names = (*Grading.model_fields, "partial_credit")
    settings = {name: keywords[name] for name in names if not isinstance(keywords.get(name, []), list)}
    if "thinking_marks" in keywords:  # the one setting that may be given as a list
        settings["thinking_marks"] = keywords["thinking_marks"]
    return settings


@cache
def _grader(settings: tuple[tuple[str, Any], ...]) -> "Grader":
    from hardset.tasks.grader import open_grader
    from hardset.verify.settings import Grading

    grader = open_grader(Grading.parse(dict(settings)))
    atexit.register(grader.close)
    return grader
