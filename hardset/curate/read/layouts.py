"""Making a Problem of one record, once it is known which columns hold what."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from hardset.curate.read import chats, code_layouts, columns, damage, golds, native, wrapping
from hardset.curate.read.choices import ChoiceReader, PlainRow
from hardset.curate.read.columns import structured
from hardset.curate.read.gold_forms import WrittenGold, in_plain_form
from hardset.curate.read.images import read_images
from hardset.curate.read.names import value_at
from hardset.curate.read.own_tasks import own_gold
from hardset.curate.read.tables import Table
from hardset.curate.read.template_marks import without_marks
from hardset.curate.settings import GoldLists
from hardset.data.manifest import Policy
from hardset.data.model_counts import with_counts_recorded
from hardset.data.problem import COLUMNS, Problem, answer_text
from hardset.data.schema import WORKED
from hardset.errors import RowError, brief
from hardset.verify.code.tests import are_tests

MAX_QUESTION_CHARACTERS = 100_000
_GROUND_TRUTH = ("target", "answer", "ground_truth")


class DamagedGold(RowError):
    """A DamagedGold is raised for a row of which all but the gold is sound.

    The row is rejected whole, so that a review can give it a new gold.
    """

    def __init__(self, damage: RowError, problem: Problem) -> None:
        super().__init__(damage.reason, damage.detail)
        self.problem = problem


@dataclass(frozen=True)
class Layout:
    """A Layout says which of a file's columns hold what, and makes problems of its records."""

    table: Table
    columns: dict[str, str]
    """The input's column for each part of a problem."""
    native: bool = False
    """Whether the rows were written by hardset, so that all its columns are taken at their word."""
    is_wrapped: bool = False
    """Whether the questions are another trainer's prompts."""
    decimal_mark: str | None = None
    gold_lists: GoldLists | None = None
    keeps_instructions: bool = False
    own_task: str | None = None
    """The name to give the rows, if they are of a task of the user's."""
    has_own_grader: bool = False
    is_told_by_its_question: bool = False
    """Whether each row of a user's task has its own gold and question, and so is prompted and identified as math is."""
    choices: ChoiceReader | None = None
    """The reader of options, if any row may be multiple choice."""
    source_name: str | None = None
    """In a mix, the name of the source that the file belongs to."""
    measured_by: Policy | None = None
    """For a shard from before `model_counts`: the policy whose counts its rows have."""

    @property
    def source(self) -> str:
        """Return the source of a row that names none of its own."""
        return self.source_name or self.table.name

    def described(self) -> str:
        """Say which columns were taken for what."""
        parts = [f"{part} from '{column}'" for part, column in self.columns.items() if part != "chat"]
        if self.choices and self.choices.columns:
            parts.append(f"options from '{', '.join(self.choices.columns)}'")
        if self.own_task:
            parts.append(f"read as your own task, '{self.own_task}'")
        elif self.has_own_grader and not self.choices:
            parts.append("read as math or code (--task NAME reads it as a task of your own)")
        return ", ".join(parts)

    def unused(self) -> list[str]:
        """Return the columns that pass through."""
        used, answer = set(self.columns.values()), self.columns.get("answer", "")
        if self.native:
            if WORKED in self.table.types:
                used.update(native.made_for_a_trainer(self.table.types))
        elif self.own_task and not self.is_told_by_its_question:
            # Its grader and its prompt may read any column, by its own name and with its own type.
            used &= {*COLUMNS, "data_source", self.columns.get("images")}
            if answer in self.table.types and pa.types.is_nested(self.table.types[answer]):
                used.discard(answer)
        elif "reward_model" in answer:
            used.add("reward_model")
        elif self.has_own_grader and answer not in COLUMNS:
            used.discard(answer)
        return [column for column in self.table.types if column not in used]

    def problem(self, record: dict[str, Any], extra: dict[str, Any]) -> Problem:
        """Make the problem of a record. Raises RowError if a value is of a kind that its part cannot be."""
        values = self._values(record)
        images = read_images(values.get("images"), self.table.folder)
        question = self._question(values, bool(images))
        if self.native:
            own = {"question": question, "answer": answer_text(values["answer"]), "images": images}
            if self.source_name:
                own["source"] = self.source_name
            if self.own_task:
                own["task_kind"] = self.own_task
            problem = native.validated(values | own, extra)
            if self.measured_by and problem.rollouts:
                return with_counts_recorded(problem, self.measured_by.label, "measured", self.measured_by.key)
            return problem
        shared: dict[str, Any] = {
            "source": str(values.get("source") or self.source),
            "images": images,
            "extra": extra,
        }
        if self.own_task:
            gold, solution = own_gold(values.get("answer")), _text(values.get("solution"), "solution")
            shared |= {"solution": solution or None, "task_kind": self.own_task}
            return Problem.new(question, gold, not self.is_told_by_its_question, **shared)
        problem = self._math_or_code(question, values, shared)
        return self.choices.problem(PlainRow(problem, values.get("answer"), record)) if self.choices else problem

    def plain_rows(self, records: Iterable[dict[str, Any]] | None = None) -> Iterator[PlainRow]:
        """Read these records, or the whole file, as math or code without images. Those that cannot be are left out."""
        if records is None:
            records = (record for _, record in self.table.records() if isinstance(record, dict))
        for record in records:
            with suppress(RowError):
                values = self._values(record)
                problem = self._math_or_code(self._question(values, has_images=False), values, {})
                yield PlainRow(problem, values.get("answer"), record)

    def _values(self, record: dict[str, Any]) -> dict[str, Any]:
        """Return the value of each part. A chat may hold the question, the solution and the gold."""
        values = {part: value_at(record, column) for part, column in self.columns.items()}
        if self.native:
            return values
        if chat := chats.read_chat(values.get("question")):
            values |= {"question": chat.question, "is_from_a_chat": True}
            if values.get("answer") is None and chat.gold is not None:
                values["answer"] = chat.gold
            if "chat" in self.columns and not values.get("solution"):
                values["solution"] = chat.reply
        if "reply" in values:
            values["solution"] = chats.reply_in(values["reply"])
        return values

    def _math_or_code(self, question: str, values: dict[str, Any], shared: dict[str, Any]) -> Problem:
        """Make a code problem of the values if they are one, and otherwise a math problem."""
        answer = values.get("answer")
        if isinstance(answer, dict) or (
            self.is_wrapped and (are_tests(answer) or isinstance(structured(answer), dict))
        ):
            values |= _ground_truth(answer)
            answer = values["answer"]
        if values.get("tests") and _is_a_gold(values["tests"]):  # as in PrimeIntellect's verification_info
            answer = answer if answer not in (None, "") else _ground_truth(values["tests"])["answer"]
            values["tests"] = None
        if values.keys() & code_layouts.PARTS and _is_code(values, answer):
            if self.is_wrapped and not values.get("starter_code"):
                question, values["starter_code"] = wrapping.without_starter(question)
            return Problem.new(answer="", **code_layouts.code_columns(values, question), **shared)
        if isinstance(answer, float) and self.table.types.get(self.columns.get("answer", "")) == pa.float32():
            answer = float(f"{answer:.7g}")  # the digits after those are noise
        answer = damage.without_bytes_marks(answer) if isinstance(answer, str) else answer
        damage.check_backslashes(question, answer)
        if self.table.has_semicolons or self.decimal_mark:
            answer = golds.with_decimal_point(answer, self.decimal_mark)
        if isinstance(answer, str) and answer.isdigit() and answer.isascii():  # most golds, which need no more care
            gold, solution = golds.gold_and_solution(answer, _solution(values.get("solution")))
            return Problem.new(question, gold, solution=solution or None, **shared)
        written = in_plain_form(WrittenGold(answer, question, self.lists_are(values.get("answer"))))
        gold, solution = golds.gold_and_solution(written.value, _solution(values.get("solution")))
        if not (self.choices and self.choices.columns):  # an option may well be a date or a dash
            try:
                damage.check_gold(gold, question)
            except RowError as error:
                raise DamagedGold(error, Problem.new(question, gold, solution=solution or None, **shared)) from None
        others = []
        for alternative in written.alternatives:
            other_gold, _ = golds.gold_and_solution(alternative, "")
            others.append(other_gold)
        return Problem.new(question, gold, other_answers=others or None, solution=solution or None, **shared)

    def lists_are(self, gold: Any) -> GoldLists | None:
        """Say what a list stands for in this gold, if that is known. Skywork-OR1 writes alternatives as JSON text."""
        is_skyworks = (
            isinstance(gold, str) and gold.startswith('["') and "reward_model" in self.columns.get("answer", "")
        )
        return self.gold_lists or ("alternatives" if is_skyworks else None)

    def _question(self, values: dict[str, Any], has_images: bool) -> str:
        question = _text(values.get("question"), "question")
        question = question if self.native or self.own_task else damage.without_bytes_marks(question)
        if len(question) > MAX_QUESTION_CHARACTERS:
            raise RowError("too_long", f"the question is over the limit of {MAX_QUESTION_CHARACTERS:,} characters")
        if details := _text(columns.as_text(values.get("details")), "input"):
            question = f"{question}\n\n{details}".strip()
        if self.is_told_by_its_question and not self.keeps_instructions:
            question = wrapping.unwrapped(question) if self.is_wrapped or "is_from_a_chat" in values else question
        elif not (self.native or self.own_task or self.keeps_instructions):
            question = self._unwrapped(question, is_a_prompt="details" in values or "is_from_a_chat" in values)
        if has_images and not self.native:  # each trainer marks their place in its own way
            question = question.replace("<image>", "").strip()
        if story := _text(values.get("story"), "story"):
            full_stop = "." if story[-1].isalnum() else ""
            question = f"{story}{full_stop} {question}".strip()
        return question

    def _unwrapped(self, question: str, is_a_prompt: bool) -> str:
        """Remove a chat template's marks and the instructions on how to reply. A function's stub is left alone."""
        if "entry_point" in self.columns:
            return question
        question = without_marks(question)
        is_suspect = self.is_wrapped or is_a_prompt or wrapping.may_have_instructions(question)
        if not is_suspect:
            return question
        question = wrapping.unwrapped(question)
        return without_marks(question) if question.endswith(":") else question  # an instruction followed "Answer:"


def _ground_truth(value: Any) -> dict[str, Any]:
    """Return the parts of a problem that verl's ground truth holds.

    It is whatever its scorer takes: an answer, tests, or a record with a solution.
    """
    if are_tests(value):
        return {"answer": None, "tests": value}
    record = structured(value)
    if isinstance(record, dict):
        for key in _GROUND_TRUTH:
            if key in record:
                parts = {"answer": record[key]}
                if record.get("solution"):
                    parts["solution"] = record["solution"]
                return parts
    return {"answer": value}


def _is_a_gold(tests: Any) -> bool:
    is_small = isinstance(tests, dict) or (isinstance(tests, str) and len(tests) < 2000)
    record = structured(tests) if is_small else None
    return (
        isinstance(record, dict) and any(record.get(key) is not None for key in _GROUND_TRUTH) and not are_tests(tests)
    )


def _is_code(values: dict[str, Any], answer: Any) -> bool:
    """Say whether a row is a code problem.

    In a file that mixes the two kinds, a math row has no tests, and a gold or a solution with a box.
    """
    if values.get("tests"):
        return True
    has_a_box = "tests" in values and isinstance(values.get("solution"), str) and "\\boxed" in values["solution"]
    return answer in (None, "") and not has_a_box


def _solution(value: Any) -> str:
    if isinstance(value, list):  # several solutions: the first will do
        value = value[0] if value else None
    return _text(str(value) if isinstance(value, int | float) else value, "solution")


def _text(value: Any, part: str) -> str:
    if not isinstance(value, str | None):
        raise RowError("unreadable", f"the {part} should be text, found {brief(repr(value), 80)}")
    return (value or "").replace("\r\n", "\n").strip()
