"""The filter for a question that gives its own answer away, as when a blank was filled in."""

import re
from typing import NamedTuple

from hardset.data.problem import Problem
from hardset.errors import brief
from hardset.tasks.base import Grader
from hardset.tasks.math_filters import is_same_answer
from hardset.tasks.wording import DRAWING, plain

_BRACED = r"(?:[^{}]|\{(?:[^{}]|\{(?:[^{}]|\{[^{}]{0,60}\}){0,60}\}){0,100}\}){1,200}"  # braces nest three deep
_BOXED = re.compile(rf"\\(?:boxed|fbox|framebox) ?(?:\{{({_BRACED})\}}|(\d))")
_IS = r"(?:\b(?:is|are|be|equals|to|has|have)|[=:])[\s$]{0,4}(?:\\\( ?)?"
_UNDERLINED = rf"\\underline\{{({_BRACED})\}}|__+ ?([^_\n]{{1,60}})__|<u>([^<\n]{{1,60}})</u>"
_ON_THE_LINE = re.compile(rf"{_IS}(?:{_UNDERLINED})")  # "x is __9__"

_START = r"(?:^|(?<=[.?!)$] )|(?<=[(\[*#])|(?<=# ))"  # of a line or a sentence, or in brackets
_ANSWER = r"(?:the )?(?:final |correct )?(?:answer(?: is:?|\**[:.\]\n]| =)|ans[.:])\**"  # "Answer:", "The answer is"
_CONCLUDES = r"[?.]\s[^.?\n]{1,60}\bthe (?:final )?answer is"  # "... 2 + 3? So the answer is"
_DATASET_MARK = r"^(?:####|A:(?![^\n]*\nB:))|<answer>"  # GSM8K's last line (not a first option), or a reply's tag
_IN_CHINESE = r"\u7b54\u6848[\u3011:\uff1a]"
_ANSWER_LABEL = f"(?:{_START}{_ANSWER}|{_CONCLUDES}|{_DATASET_MARK}|{_IN_CHINESE})"
_REST_OF_SENTENCE = r"((?:[^\n.<]|\.(?=\d)|<(?!/)){1,100})"  # "3.5 cm", up to a full stop or a closing tag
_LABELLED = re.compile(rf"{_ANSWER_LABEL}\s{{0,3}}{_REST_OF_SENTENCE}", re.IGNORECASE | re.MULTILINE)
# Each starts with plain text, which makes it several times as quick to look for as one pattern of them all.
_CAPITAL_LABEL, _SMALL_LABEL = re.compile(r"A(?:ns|NS|:)"), re.compile(r"answer(?: is|:| =|>)")
_LEADS_TO_A_RESULT = re.compile(rf"{_IS}\Z")
_AN_EXAMPLE = r"e\.g\.|example|instance|like|such as|format|if (?:the|your) answer"
_A_SPECIAL_CASE = r"(?:if|when|otherwise)\b[^.]{0,80}\b(?:answer|output|write|enter|return|put)"  # "if none, write"
_LEADS_TO_AN_EXAMPLE = re.compile(rf"\b(?:{_AN_EXAMPLE}|{_A_SPECIAL_CASE})[^.]*\Z", re.IGNORECASE)
_STILL_ASKS = re.compile(r"\?|\b(?:find|compute|calculate|determine|evaluate|what|how (?:many|much))\b", re.IGNORECASE)
_PADDING = re.compile(r"\\q?quad|\\hspace\{[^{}]{0,20}\}|\\_")


class _Mark(NamedTuple):
    """A _Mark is a piece of the question that is marked as an answer would be."""

    text: str
    start: int
    end: int
    start_of_text: int


def answer_in_question(problem: Problem, grader: Grader) -> str | None:
    """Find the gold boxed, written on a blank or labelled as the answer.

    The gold as a plain number in the question is no leak: it is often one of the givens by chance.
    """
    question = problem.question
    has_boxes = "\\" in question and "box" in question  # one character is the quickest to look for
    has_blanks = ("{" in question and "underline" in question) or "__" in question or "<u>" in question
    has_label = _may_have_a_label(question)
    if not (has_boxes or has_blanks or has_label):
        return None
    question = DRAWING.sub(" ", question)
    for is_there, pattern in ((has_boxes, _BOXED), (has_blanks, _ON_THE_LINE), (has_label, _LABELLED)):
        marks = _marks(pattern, question) if is_there else []
        if marks and _are_the_gold(marks, pattern is _BOXED, question, problem, grader):
            return f"it gives its answer away: '{brief(question[max(marks[-1].start - 30, 0) : marks[-1].end], 100)}'"
    return None


def _may_have_a_label(question: str) -> bool:
    has_a_mark = "#" in question or "\u7b54" in question
    return has_a_mark or bool(_CAPITAL_LABEL.search(question) or _SMALL_LABEL.search(question))


def _marks(pattern: re.Pattern[str], question: str) -> list[_Mark]:
    """Return the marks that hold something. An empty box is a blank, or shows where to put the answer."""
    marks = []
    for found in pattern.finditer(question):
        group = found.lastindex or 0
        text = _PADDING.sub(" ", found[group]).strip(" $*")
        if text.count(")") + text.count("]") > text.count("(") + text.count("["):  # "(Answer: 9)"
            text = text[:-1]
        if any(map(str.isalnum, plain(text))):
            marks.append(_Mark(text, found.start(), found.end(), found.start(group)))
    return marks


def _are_the_gold(marks: list[_Mark], are_boxes: bool, question: str, problem: Problem, grader: Grader) -> bool:
    """Say whether the last mark, or the last few as a list, give the gold, and are not an example or a given."""
    last = marks[-1]
    lead = question[max(last.start - 60, 0) : last.start]
    if last.text.endswith("?") or _LEADS_TO_AN_EXAMPLE.search(question[: last.start_of_text][-100:]):
        return False
    is_a_boxed_result = are_boxes and _LEADS_TO_A_RESULT.search(lead)
    if _STILL_ASKS.search(question, last.end) and not is_a_boxed_result:
        return False
    if len(marks) > 1 and are_boxes and not is_a_boxed_result:  # cards, or a notation of its own
        return False
    candidates = [last.text, ", ".join(mark.text for mark in marks[-6:])] if len(marks) > 1 else [last.text]
    return any(plain(text) == plain(problem.answer) or is_same_answer(problem, text, grader) for text in candidates)
