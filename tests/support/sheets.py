"""Problems with wrong golds, and filling in a review sheet as a person would."""

import csv
import json

from hardset.data.problem import problem_id
from tests.support.files import sums, write_jsonl

WRONG = "What is 4 + 100?"
"""A question that the scripted model always solves, so that with a wrong gold it is a suspect."""


def with_a_wrong_gold(count=10):
    solution = "Start from 4.\nNow add a hundred to it.\nThat makes 4 + 100 = \\boxed{140}."
    return [row | {"answer": "140", "solution": solution} if row["question"] == WRONG else row for row in sums(count)]


def lines_of(sheet):
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save(sheet, lines, delimiter=","):
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(lines[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(lines)
    return sheet


def fill(sheet, where=lambda line: True, **cells):
    lines = lines_of(sheet)
    assert any(map(where, lines))
    return save(sheet, [line | cells if where(line) else line for line in lines])


def decisions_in(file):
    return [json.loads(line) for line in file.read_text().splitlines()[1:]]


def decide(file, *decisions):
    """Write an amendments file by hand. Each decision is a question, its gold, and the line's other keys."""
    return write_jsonl(file, [{"id": problem_id(question), "gold": gold} | rest for question, gold, rest in decisions])
