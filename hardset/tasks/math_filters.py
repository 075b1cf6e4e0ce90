"""Filters for math problems, on what they ask and on their golds. Options and figures have files of their own."""

import re
import unicodedata
from dataclasses import replace
from itertools import pairwise

from hardset.data.problem import Problem
from hardset.errors import brief
from hardset.tasks.alternatives import with_each_other_answer
from hardset.tasks.base import Grader
from hardset.tasks.prose_golds import placeholder, sentence, takes_a_short_answer
from hardset.tasks.wording import ASKS, DRAWING, PART_ASKS, VERBS, mentions, plain
from hardset.verify.math.extract import all_boxes

_SECOND_LABEL = re.compile(r"[2biI\u2161\u2171][)\uff09]|\n *(?:Part )?[2b][.:]|[\u2475\u2461]")
_START_OF_CLAUSE = r"(?:^|[.,:;)$\]]\s*)(?:then |please )?"  # ". Then "
_DEMAND = r"(prove(?! (?:it|this|your))|(?:show|demonstrate|verify) that)\b"  # "show that", but not "prove it"
_PROVE = re.compile(_START_OF_CLAUSE + _DEMAND, re.IGNORECASE | re.MULTILINE)
_AROUND_A_LABEL = re.compile(r"\$|\\+[()]|\*\*|<br ?/?>")
_BEFORE_A_LABEL = r"(?:(?<![^\s.?:;,])\(|(?:^|(?<=[.?:;] ))(?:Part )?)"  # an opening bracket, or a clause's start
_BRACKETED_PART = _BEFORE_A_LABEL + r"([a-c1-3]|i{1,3}|I{1,3})\)"  # "(a)", "ii)"
_PART_ON_A_LINE = r"^ *(?:Part )?([1-3a-c])[.:] "  # "Part 2: "
_PART = re.compile(f"{_BRACKETED_PART}|{_PART_ON_A_LINE}", re.MULTILINE)
_ENDS_IN_A_REQUEST = rf"\b(?:{VERBS})(?: (?:each of )?the following)?:?\s*\Z"  # "Find each of the following:"
_ENDS_IN_A_PLURAL = r"\b(?:solve|evaluate|simplify) the (?:following )?\w+s:\s*\Z"  # "Solve the equations:"
_ASKS_FOR_EACH = re.compile(f"{_ENDS_IN_A_REQUEST}|{_ENDS_IN_A_PLURAL}", re.IGNORECASE)
_PLACE = {"a": 1, "b": 2, "c": 3, "1": 1, "2": 2, "3": 3, "i": 1, "ii": 2, "iii": 3}

_YES_OR_NO = re.compile(r"(?:yes|no|true|false)(?:, (?!yes|no\b|true|false)[a-z ']+)?")  # "no, it does not"
_SPREADSHEET_VALUES = (
    r"\d\d?-(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)",  # 3-Apr
    r"#[A-Z/0]+[!?]",  # #DIV/0!
    r"[\d-]{10} 00:00:00",  # 2024-03-04 00:00:00
)
_SPREADSHEET_VALUE = re.compile("|".join(_SPREADSHEET_VALUES))
_POINTS_ELSEWHERE = r"see (?:the )?(?:solution|below|above|explanation)\.?"  # "See the solution."
_A_QUESTION = r"[a-z]+ [a-z]+ .*\?"  # "What is x?"
_NOT_AN_ANSWER = re.compile(f"(?i){_POINTS_ELSEWHERE}|{_A_QUESTION}")


def yes_no(problem: Problem, grader: Grader) -> str | None:
    if problem.answer.isdigit():
        return None
    gold = plain(problem.answer).rstrip(".!").lower()
    return f"its answer is '{gold}'" if _YES_OR_NO.fullmatch(gold) else None


def proof(problem: Problem, grader: Grader) -> str | None:
    if problem.answer.lower() == "proof":
        return "its answer is 'proof'"
    if not mentions(problem, "prove", "show that", "demonstrate", "verify"):
        return None
    demand = _PROVE.search(problem.question)
    if demand and not (problem.answer and ASKS.search(problem.question)):
        return f"it asks only for a proof: '{brief(problem.question[demand.start(1) :], 80)}'"
    return None


def several_parts(problem: Problem, grader: Grader) -> str | None:
    """Report a question in several parts. Conditions are numbered too, so two parts must each ask for something."""
    question = problem.question
    may_have_labels = ")" in question or "\n" in question or not question.isascii()
    if not (may_have_labels and _SECOND_LABEL.search(question)):
        return None
    text = _AROUND_A_LABEL.sub(" ", DRAWING.sub(" ", question))
    text = unicodedata.normalize("NFKC", text.replace("\u2460", " (1)").replace("\u2461", " (2)"))
    labels = list(_PART.finditer(text))
    for place, (one, other) in enumerate(pairwise(labels)):
        if [_PLACE[(label[1] or label[2]).lower()] for label in (one, other)] != [1, 2]:
            continue
        first, rest = text[one.end() : other.start()], text[other.end() :]
        start_of_lead = labels[place - 1].end() if place else 0
        lead = text[start_of_lead : one.start()]
        is_asked_above = _ASKS_FOR_EACH.search(lead[-80:]) and not ASKS.search(rest)  # or they are one system
        if is_asked_above or (PART_ASKS.search(first) and PART_ASKS.search(rest)):
            return f"it asks in {one[0].strip()} and again in {other[0].strip()}"
    return None


def ungradable(problem: Problem, grader: Grader) -> str | None:
    if fault := grader.check_gold(problem):
        return fault.detail
    if problem.answer.isdigit():
        return None
    if _SPREADSHEET_VALUE.fullmatch(problem.answer):
        return f"the gold answer '{problem.answer}' is what a spreadsheet makes of a fraction or a formula"
    if _NOT_AN_ANSWER.fullmatch(problem.answer):
        return f"'{brief(problem.answer, 60)}' is not an answer"
    as_sentence = sentence(problem)
    detail = as_sentence or placeholder(problem)
    if not detail or problem.other_answers or yes_no(problem, grader) or not _compares_golds(problem, grader):
        return None
    return None if as_sentence and takes_a_short_answer(problem, grader) else detail


def _compares_golds(problem: Problem, grader: Grader) -> bool:
    """Say whether the grader needs a gold to match. A user's own does not, and may well judge a sentence."""
    return grader.check_gold(replace(problem, answer="", other_answers=None)) is not None


def solution_disagrees(problem: Problem, grader: Grader) -> str | None:
    """Report a reference solution that ends in another answer than the gold.

    Only an answer that the solution marks as one counts, and any of its boxes may be the gold.
    """
    solution = problem.solution or ""
    if f"\\boxed{{{problem.answer}}}" in solution:
        return None
    marked = all_boxes(solution) or re.findall(r"(?:^|\s)#### *([-$\d].*)\Z", solution[-500:])
    if not marked or problem.answer in marked or grader.grade(solution, problem).verdict != "wrong":
        return None
    if any(is_same_answer(problem, each, grader) for each in marked):
        return None
    return f"its solution ends in {brief(marked[-1], 60)}, and its gold answer is {brief(problem.answer, 60)}"


def is_same_answer(problem: Problem, other: str, grader: Grader) -> bool:
    """Say whether another answer and the gold, or one of its alternatives, would be accepted for each other."""
    return any(
        other == own.answer
        or grader.grade(f"\\boxed{{{other}}}", own)
        or grader.grade(f"\\boxed{{{own.answer}}}", replace(own, answer=other))
        for own in (replace(problem, other_answers=None), *with_each_other_answer(problem))
    )
