"""Rows of a task of the user's own. Nothing in them is tidied, since only their grader knows what matters."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from hardset.curate.read.choices import PlainRow
from hardset.curate.read.columns import as_text
from hardset.curate.read.names import value_at
from hardset.data.problem import Problem, answer_text

_WORD = re.compile(r"(?<![\\a-zA-Z{])[a-zA-Z]{3,}")
_CODE_OR_DIGIT_STRING = re.compile(
    r"\A0\d{3,}\Z"  # 0110
    r"|\n"
    r"|\A[\[{]+[\"'\[{]"  # the start of ["a"] or [[1, 2]]
)
_TEMPLATE = 60
"""The number of characters at either end that questions which were written one by one do not share."""
_FEWEST_GENERATED = 5


def are_math_or_code(readable: Sequence[PlainRow], sample_size: int) -> bool:
    """Say whether a file's first rows are math or code. If so, a user's grader only replaces the built-in one.

    `readable` are those of them that could be read as such.
    """
    golds_by_question: dict[str, set[str]] = defaultdict(set)
    for row in readable:
        golds_by_question[row.problem.id].add(row.problem.answer)
    if 2 * sum(len(golds) for golds in golds_by_question.values() if len(golds) > 1) > sample_size:
        return False  # one instruction for all, with the puzzle in another column
    questions = {row.problem.question for row in readable if not row.problem.tests}
    if len(questions) >= _FEWEST_GENERATED:
        for ends in (Counter(each[:_TEMPLATE] for each in questions), Counter(each[-_TEMPLATE:] for each in questions)):
            if 2 * max(ends.values()) > len(questions):
                return False  # a generator's template, around a puzzle
    return 2 * sum(_is_math_or_code(row.problem, row.written_gold) for row in readable) > sample_size


def is_told_by_its_questions(
    columns: Mapping[str, str],
    sample: Sequence[dict[str, Any]],
    read: Callable[[], Iterable[PlainRow]],
) -> bool:
    """Say whether a file's rows have plain golds, and no two different rows of the whole file share a question."""
    golds = [value_at(record, columns.get("answer", "")) for record in sample]
    is_plain = all(isinstance(gold, str | int | float | None) for gold in golds) and 2 * golds.count(None) < len(golds)
    if not is_plain or columns.keys() - {"question", "answer", "solution", "source", "images", "story"}:
        return False
    if "solution" in columns and not all(isinstance(record.get(columns["solution"]), str | None) for record in sample):
        return False
    rows_by_question: dict[str, int] = {}
    for row in read():
        whole = hash(str([value for name, value in row.record.items() if name.lower() != "id"]))
        if rows_by_question.setdefault(row.problem.id, whole) != whole:
            return False
    return True


def own_gold(value: Any) -> str:
    """Return the gold as text. A list of plain values is joined by commas, and anything more is JSON."""
    items = value if isinstance(value, list) else [value]
    is_plain = all(isinstance(item, str | int | float | None) for item in items)
    return answer_text(value) if is_plain else as_text(value) or ""


def _is_math_or_code(problem: Problem, written_gold: Any) -> bool:
    if problem.tests:
        return bool(problem.tests["cases"] or problem.tests["harness"])
    written = as_text(written_gold) or problem.solution or ""
    if problem.answer and ("\\boxed" in written or "####" in written):
        return True
    is_a_value = re.search(r"\d|\\[a-z]", problem.answer) and not _WORD.search(problem.answer)
    is_listed_text = isinstance(written_gold, list) and not isinstance(next(iter(written_gold), 0), list | dict)
    return bool(is_a_value) and (is_listed_text or not _CODE_OR_DIGIT_STRING.search(written))
