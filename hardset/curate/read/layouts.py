"""Which columns of an input hold the problem, and making a Problem of one record."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

import pyarrow as pa

from hardset.curate.read import code_layouts, golds, native, wrapping
from hardset.curate.read.columns import structured
from hardset.curate.read.images import read_images
from hardset.curate.read.names import ANSWER, QUESTION, Names, plain_name, value_at
from hardset.curate.read.tables import Table
from hardset.curate.settings import Reading
from hardset.data.problem import Problem, answer_text
from hardset.data.schema import WORKED
from hardset.errors import RowError, brief
from hardset.verify.code.tests import are_tests

MAX_QUESTION_CHARACTERS = 100_000
_LOST_BACKSLASH = re.compile(r"\x0c(?:rac|orall)|\x08(?:oxed|inom|eta|egin|ar)|\t(?:imes|ext\{|heta|frac)")
_SAMPLE = 50
_GROUND_TRUTH = ("target", "answer", "ground_truth")


@dataclass(frozen=True)
class Layout:
    table: Table
    columns: dict[str, str]
    """From the problem's parts to the input's columns."""
    native: bool = False
    """The rows were written by hardset, so all its columns are taken at their word."""
    is_wrapped: bool = False
    """The questions are another trainer's prompts."""
    decimal_mark: str | None = None

    @classmethod
    def recognise(cls, table: Table, settings: Reading, needs: Collection[str]) -> Self:
        """`needs` are the parts that must be there, of question and answer."""
        sample = [record for _, record in islice(table.records(), _SAMPLE) if isinstance(record, dict)]
        names = Names(table.name, table.types, sample, settings)
        if not names.flagged and (own := native.recognise(table.types)):
            return cls(table, own, native=True)
        taken = _parts(names)
        if "question" in needs and "question" not in taken:
            raise names.error("has no column of questions", "question")
        if "answer" in needs and not taken.keys() & {"answer", "solution", *code_layouts.PARTS}:
            raise names.error("has no column of answers", "answer")
        is_prompt = plain_name(taken.get("question", "")) == "prompt" and "entry_point" not in taken
        is_wrapped = is_prompt or taken.get("tests") == "verification_info"
        return cls(table, taken, is_wrapped=is_wrapped, decimal_mark=settings.decimal_mark)

    def unused(self) -> list[str]:
        """The columns that pass through."""
        used = {*self.columns.values(), "reward_model" if "reward_model" in self.columns.get("answer", "") else ""}
        if self.native and WORKED in self.table.types:
            used.update(native.made_for_a_trainer(self.table.types))
        return [column for column in self.table.types if column not in used]

    def problem(self, record: dict[str, Any], extra: dict[str, Any]) -> Problem:
        """Raises RowError if a value is of a kind that its part cannot be."""
        values = {part: value_at(record, column) for part, column in self.columns.items()}
        images = read_images(values.get("images"), self.table.folder)
        question = self._question(values, bool(images))
        if self.native:
            own = {"question": question, "answer": answer_text(values["answer"]), "images": images}
            return native.validated(values | own, extra)
        shared: dict[str, Any] = {"source": str(values.get("source") or self.table.name), "images": images}
        answer = values.get("answer")
        if isinstance(answer, dict) or (
            self.is_wrapped and (are_tests(answer) or isinstance(structured(answer), dict))
        ):
            values |= _ground_truth(answer)
            answer = values["answer"]
        # In a file that mixes the two kinds, a math row has a gold answer and no tests.
        if values.keys() & code_layouts.PARTS and (values.get("tests") or answer in (None, "")):
            if self.is_wrapped and not values.get("starter_code"):
                question, values["starter_code"] = wrapping.without_starter(question)
            return Problem.new(answer="", **code_layouts.code_columns(values, question), **shared, extra=extra)
        if isinstance(answer, float) and self.table.types.get(self.columns["answer"]) == pa.float32():
            answer = float(f"{answer:.7g}")  # the digits after those are noise
        if lost := _LOST_BACKSLASH.search(f"{question} {answer}"):
            command = repr(lost[0])[1:-1].replace("x0c", "f").replace("x08", "b")
            why = f"the start of {command} became a control character; in JSON, write each backslash twice"
            raise RowError("unreadable", why)
        if self.table.has_semicolons or self.decimal_mark:
            answer = golds.with_decimal_point(answer, self.decimal_mark)
        gold, solution = golds.gold_and_solution(answer, _solution(values.get("solution")))
        return Problem.new(question, gold, solution=solution or None, **shared, extra=extra)

    def _question(self, values: dict[str, Any], has_images: bool) -> str:
        given = values.get("question")
        turn = given if self.native else wrapping.user_turn(given)
        question = _text(turn, "question")
        if len(question) > MAX_QUESTION_CHARACTERS:
            raise RowError("too_long", f"the question is over the limit of {MAX_QUESTION_CHARACTERS:,} characters")
        if self.is_wrapped or turn is not given:
            question = wrapping.unwrapped(question)
        if has_images and not self.native:  # each trainer marks their place in its own way
            question = question.replace("<image>", "").strip()
        if story := _text(values.get("story"), "story"):
            question = f"{story}{'.' if story[-1].isalnum() else ''} {question}".strip()
        return question


def _parts(names: Names) -> dict[str, str]:
    taken = {
        "question": names.only("question", QUESTION, _said) or names.first("prompt", "query"),
        "answer": names.only("answer", ANSWER, _gold),
        "solution": names.flagged.get("solution") or names.first("solution"),
        "source": names.first("source", "data_source"),
        "images": names.flagged.get("image") or names.first("images", "image", "image_path"),
    }
    if (verl := names.first("reward_model")) and not names.flagged.keys() & {"answer", "tests"}:
        taken["answer"] = f"{verl}.ground_truth"
    elif code := code_layouts.recognise(names):
        taken |= {part: names.flagged.get(part) or column for part, column in code.items()}
    elif not taken["question"] and names.first("target"):  # MAWPS
        taken["question"] = names.first("input")
    elif taken["question"] and "question" not in names.flagged:
        # SVAMP keeps the story apart from the question, and OlympiadBench what several questions share.
        taken["story"] = names.first("body") or (names.first("context") if names.first("final_answer") else None)
    return {part: column for part, column in taken.items() if column}


def _ground_truth(value: Any) -> dict[str, Any]:
    """verl's ground truth is whatever its scorer takes: an answer, tests, or a record with a solution."""
    if are_tests(value):
        return {"answer": None, "tests": value}
    if isinstance(record := structured(value), dict) and (keys := [key for key in _GROUND_TRUTH if key in record]):
        return {"answer": record[keys[0]]} | ({"solution": record["solution"]} if record.get("solution") else {})
    return {"answer": value}


def _said(question: Any) -> str:
    return " ".join(str(question).split())


def _gold(answer: Any) -> str:
    try:
        return golds.gold_and_solution(answer, "")[0].strip("$")
    except RowError:
        return repr(answer)


def _solution(value: Any) -> str:
    if isinstance(value, list):  # several solutions: the first will do
        value = value[0] if value else None
    return _text(str(value) if isinstance(value, int | float) else value, "solution")


def _text(value: Any, part: str) -> str:
    if not isinstance(value, str | None):
        raise RowError("unreadable", f"the {part} should be text, found {brief(repr(value), 80)}")
    return (value or "").replace("\r\n", "\n").strip()
