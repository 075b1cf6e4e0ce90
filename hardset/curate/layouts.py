"""Which columns of an input hold the problem, and how its gold answer is written there."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from hardset.curate import code_layouts
from hardset.curate.settings import Reading
from hardset.data.problem import COLUMNS, Problem, answer_text
from hardset.errors import HardsetError, RowError, brief
from hardset.verify.code.tests import read_tests
from hardset.verify.math.extract import boxed_answer, last_box

MAX_QUESTION_CHARACTERS = 100_000

# In order of preference. Letter case, and spaces for underscores, do not matter.
_NAMES = {
    "question": ("question", "problem"),
    "answer": ("answer", "final_answer", "target"),
    "solution": ("solution",),
    "source": ("source",),
    "images": ("images", "image"),
}
_WORKED_ANSWER = re.compile(r"(?:^|\s)####\s*(\S.*)\Z")
_CALCULATOR_NOTE = re.compile(r"<<[^<>\n]*>>")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")


@dataclass(frozen=True)
class Layout:
    columns: dict[str, str]
    """From the problem's parts to the input's columns."""
    native: bool = False
    """The rows were written by hardset, so all its columns are taken at their word."""

    @classmethod
    def recognise(cls, name: str, found: Collection[str], settings: Reading, need_question: bool) -> "Layout":
        chosen = {part: getattr(settings, f"{part}_column") for part in ("question", "answer", "solution")}
        listing = f"its columns are {brief(', '.join(found), 200)}"
        for part, column in chosen.items():
            if column and column not in found:
                raise HardsetError(f"{name} has no column '{column}' to take as the {part}; {listing}")
        if {"id", "family_id", "question", "answer"} <= set(found) and not any(chosen.values()):
            return cls({column: column for column in COLUMNS if column in found}, native=True)

        def named(*names: str) -> str | None:
            for wanted in names:
                matches = [column for column in found if column.strip().lower().replace(" ", "_") == wanted]
                if len(matches) > 1 and wanted not in matches:
                    raise HardsetError(f"{name} has both '{matches[0]}' and '{matches[1]}'; rename or drop one")
                if free := [column for column in matches if column not in chosen.values()]:
                    return wanted if wanted in free else free[0]
            return None

        taken = {part: chosen.get(part) or named(*names) for part, names in _NAMES.items()}
        if code := code_layouts.recognise(named):
            taken |= {part: chosen.get(part) or column for part, column in code.items()}
        elif not taken["question"] and named("target"):  # MAWPS
            taken["question"] = named("input")
        elif taken["question"] and not chosen["question"]:  # SVAMP keeps the story apart from the question
            taken["story"] = named("body")
        if need_question and not taken["question"]:
            raise HardsetError(f"{name} has no column of questions; {listing}. Name one with --question-column")
        if not (taken["answer"] or taken["solution"] or code):
            raise HardsetError(f"{name} has no column of answers; {listing}. Name one with --answer-column")
        return cls({part: column for part, column in taken.items() if column})

    def problem(self, record: dict[str, Any], source: str, extra: dict[str, Any]) -> Problem:
        """Raises RowError if a value is of a kind that its part cannot be."""
        values = {part: _present(record.get(column)) for part, column in self.columns.items()}
        question = " ".join(filter(None, (_sentence(_text(values, "story")), _text(values, "question"))))
        if len(question) > MAX_QUESTION_CHARACTERS:
            raise RowError("too_long", f"the question is over the limit of {MAX_QUESTION_CHARACTERS:,} characters")
        answer, solution = answer_text(values.get("answer")), _text(values, "solution")
        if self.native:
            return _validated(values | {"id": "", "question": question, "answer": answer}, extra)
        shared: dict[str, Any] = {
            "source": str(values.get("source") or source),
            "images": _images(values.get("images")),
            "extra": extra,
        }
        # In a file that mixes the two kinds, a math row has a gold answer and no tests.
        if values.keys() & {"tests", "asserts", "entry_point"} and (values.get("tests") or not answer):
            return Problem.new(answer="", **code_layouts.code_columns(values, question, solution), **shared)
        answer, solution = _gold_and_solution(answer, solution)
        return Problem.new(question, answer, solution=solution or None, **shared)


def _gold_and_solution(answer: str, solution: str) -> tuple[str, str]:
    """Either column may hold a worked solution that ends in the gold, as GSM8K's and MATH's do."""
    text = answer or solution
    if worked := _WORKED_ANSWER.search(text):
        return _final_number(worked[1]), solution if answer and solution else _CALCULATOR_NOTE.sub("", text)
    if last_box(text) is not None:
        is_bare = text.strip("$. ").startswith("\\boxed")
        return boxed_answer(text) or "", solution or ("" if is_bare else text)  # boxes side by side are one list
    return answer, solution


def _images(value: Any) -> list[dict[str, Any]]:
    images = []
    for image in filter(None, value if isinstance(value, list) else [value]):
        parts = image if isinstance(image, dict) else {"bytes" if isinstance(image, bytes) else "path": image}
        content, path = parts.get("bytes"), parts.get("path")
        if not (isinstance(content, bytes | None) and isinstance(path, str | None) and (content or path)):
            raise RowError("unreadable", "an image should be a path, bytes, or {bytes, path}")
        images.append({"bytes": content, "path": path})
    return images


def _present(value: Any) -> Any:
    return None if isinstance(value, float) and math.isnan(value) else value  # NaN is how pandas writes a blank


def _text(values: dict[str, Any], part: str) -> str:
    value = values.get(part)
    if part == "solution" and isinstance(value, list):  # several solutions: the first will do
        value = value[0] if value else None
    if part == "solution" and isinstance(value, int | float):
        value = str(value)
    if not isinstance(value, str | None):
        raise RowError("unreadable", f"the {part} should be text, found {brief(repr(value), 80)}")
    return (value or "").replace("\r\n", "\n").strip()


def _sentence(story: str) -> str:
    return story + "." if story[-1:].isalnum() else story


def _final_number(text: str) -> str:
    return text.replace(",", "") if _THOUSANDS.fullmatch(text) else text


@cache
def _adapter() -> TypeAdapter[Problem]:
    return TypeAdapter(Problem)


def _validated(values: dict[str, Any], extra: dict[str, Any]) -> Problem:
    """One of hardset's own rows, which may have been edited since. Its id is worked out again for that reason."""
    values = values | {"images": _images(values.get("images"))}
    if values.get("tests") is not None:
        values["tests"] = read_tests(values["tests"]).model_dump()
    try:
        present = {name: value for name, value in values.items() if value is not None}
        checked = _adapter().validate_python({"family_id": ""} | present).row()
    except ValidationError as error:
        fault = error.errors()[0]
        raise RowError("unreadable", f"the column {fault['loc'][0]}: {fault['msg']}") from None
    if len({checked[name] is None for name in ("rollouts", "successes", "pass_rate")}) > 1:
        raise RowError("unreadable", "rollouts, successes and pass_rate should be all set or all null")
    del checked["id"]
    if not checked["family_id"]:
        del checked["family_id"]
    return Problem.new(**checked, extra=extra)
