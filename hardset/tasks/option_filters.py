"""Filters for math problems that offer options, or that once did."""

import re
from itertools import pairwise

from hardset.data.problem import Problem
from hardset.errors import brief
from hardset.tasks.base import Grader
from hardset.tasks.wording import DRAWING, PART_ASKS, mentions, plain

_OPENING = r"(?<![\w\\'])[(\[\uff08]|(?<=\\quad)\(|(?<=\\qquad)\("  # the bracket of "(A)", but not of "f(A)"
_NO_OPENING = r"(?<![^\s,;?])"  # the start of "A)"
_BRACKETED = re.compile(rf"(?:{_OPENING}|{_NO_OPENING})([A-Ea-e])\s?[)\]\uff09]")
_DOTTED = re.compile(r"(?<![^\s;?])([A-Ea-e])\s?[.:\uff0e\uff1a\u3001]")  # "A." or "A:"
_FOURTH_LABEL = re.compile(r"d\)|D[\s}$*]*[)\].:\uff09\uff0e\uff1a\u3001]")
_LETTER = re.compile(r"\(?([A-E])\)?\.?|\(([a-e])\)")
_SPEAKS_OF_OPTIONS = r"\b(?:letter|option|choice|which of the following|which of these)"  # "Enter the letter"
_ENDS_IN_A_BLANK = r"\(\s*\)[.?\s]*\Z"  # "The value is ( )."
_BY_LETTER = re.compile(f"{_SPEAKS_OF_OPTIONS}|{_ENDS_IN_A_BLANK}", re.IGNORECASE)

_KINDS = "options|choices|statements|propositions|conclusions|expressions|numbers|equations|inequalities|functions"
_BELOW = r"(?:listed |given )?below\b(?! ?[\d$\\]| (?:the|a|an|zero)\b)"  # not "the integers below 10"
_WAYS_TO_POINT = (
    r"\bwhich (?:one |ones |two |pair )?(?:of|among) (?:the following|these)\b",  # "which of the following is prime"
    rf"\bwhich (?:(?:one )?of the )?\w+ {_BELOW}",  # "which expression below"
    rf"\bwhich (?:one )?of the (?:(?:given|listed) (?:{_KINDS}|values)|options|choices)\b",  # "which of the options"
    rf"(?:\bamong|\bfrom|^of|[.,] of) the following (?:\w+ )?(?:{_KINDS})\b",  # "among the following numbers"
    rf"\bthe following (?:{_KINDS}) (?:is|are) (?:correct|incorrect|true|false)\b",
    r"\b(?:choose|select|pick)\b[^.?]{0,60} from the (?:following|options|choices)\b",  # "choose a prime from the ..."
    r"\b(?:all|each) of the following [^.?:]{1,60}\bexcept\b",  # "all of the following are prime except"
)
_POINTS_AT_OPTIONS = re.compile("|".join(_WAYS_TO_POINT), re.IGNORECASE)
_HINTS = ("following", "these", "which o", "below", "options", "choices")
_ASKS_TO_CHOOSE = ("which", "among", "from the", "of the following", "correct", "true", "false")
_ASKS_WHAT_IS_POSSIBLE = re.compile(r" (?:could|cannot|can not|might) (?:not )?be\b| is (?:closest|a possible)\b")
# "Options: (A) (B) (C)", with nothing after the labels
_EMPTY_LABELS = re.compile(r"(?:\s{0,3}(?:(?:Answer )?(?:[Cc]hoices|Options):|\(?[A-E][.):])){1,6}\s{0,3}\Z")
_COMPARED = "same|closest|nearest|best|correct|most|least|only|graph|largest|smallest|greatest|longest|shortest"
_NAMES_ONE_VALUE = re.compile(
    r"(?: \w+)? (?:equals|is (?:equal|equivalent) to(?! an? )|is the same as"  # "... is equal to 2 + 3"
    rf"|(?:is|are|gives|represents|expresses) the (?!{_COMPARED})\w+ )",  # "... is the area of the square"
    re.IGNORECASE,
)
_EQUALS_ONE = re.compile(r"(?:\bis|\bequals|equal to|equivalent to) \Z")  # "2 + 3 is equal to which of the following"
_SENTENCE_END = re.compile(r"[?:\n\uff1f\uff1a]|\.(?!\d)")
# "Express your answer as a fraction."
_INSTRUCTION = re.compile(
    r"\b(?:Express|Enter|Give|Select|Choose|Type|Put|Write|Please|Let's|Show|Explain)\b[^.:\n\d]{0,150}(?:\.|\Z)"
)
_TABLE_OR_GAP = r"\\begin|\\q?quad"  # \begin{tabular}, \qquad
_SECOND_LABEL = r"\((?:[Bb2]|ii|II)\)\s|\b[B2][.)] |[\u2461\u2022]"  # "(B) ", "2. ", a circled 2 or a bullet
_LAID_OUT = re.compile(f"{_TABLE_OR_GAP}|{_SECOND_LABEL}")
_BRACKETS = re.compile(r"[(\[][^()\[\]]{0,60}[)\]]")


def multiple_choice(problem: Problem, grader: Grader) -> str | None:
    """Report a math problem that offers options, so that its answer can be guessed."""
    if problem.answer.isdigit() and "D" not in problem.question and "d)" not in problem.question:
        return None  # spares most problems the patterns
    gold = plain(problem.answer)
    is_label = _LETTER.fullmatch(gold)
    is_letter = is_label or gold in ("a", "b", "c", "d", "e")
    if is_label and any(name.lower() in ("options", "choices") for name in problem.extra):
        return f"its answer, {gold}, is the letter of an option in another column"
    if not (is_letter or gold.isalpha() or _FOURTH_LABEL.search(problem.question)):
        return None
    text = plain(DRAWING.sub(" ", problem.question))
    for pattern in (_BRACKETED, _DOTTED):
        labels = [label for label in pattern.finditer(text) if not text.endswith(("+ ", "- ", "= "), 0, label.start())]
        order = "".join(label[1] for label in labels)
        if is_letter and ("abc" in order.lower() or ("AB" in order and gold.strip("().") in "AB")):
            return f"its answer, {gold}, is one of its options"
        start = order.find("ABCD") if "ABCD" in order or pattern is _DOTTED else order.find("abcd")
        if start >= 0 and _are_options(text, labels[start : start + 4], pattern is _BRACKETED):
            return "it lists lettered options"
    if is_label and _BY_LETTER.search(text):
        return f"its answer, {gold}, is the letter of an option"
    if gold.isalpha() and len(gold) > 2:
        word = re.escape(gold)
        before_or = rf"\b{word}\W?,?\W? (?:\W?\w+\W?,?\W? )?or \W?\w+"  # "even, odd or neither", for the gold "even"
        after_or = rf"\b\w+\W?,?\W? or \W?{word}\b"  # "odd or even"
        if offered := re.search(f"{before_or}|{after_or}", text, re.IGNORECASE):
            return f"its answer is one of those that it offers: '{offered[0]}'"
    return None


def _are_options(text: str, labels: list[re.Match[str]], is_bracketed: bool) -> bool:
    """Say whether the labels mark options to choose from.

    Statements to be counted or combined are labelled too, but a question follows them.
    """
    gaps = [text[one.end() : other.start()].strip() for one, other in pairwise(labels)]
    asks_after = PART_ASKS.search(text[labels[-1].end() :]) and "which of" not in text.lower()
    are_parts = labels[0][1] == "a" and not text[: labels[0].start()].rstrip().endswith("?")
    is_close = is_bracketed or max(map(len, gaps)) < 100
    return (
        all(gap.strip(", ") for gap in gaps)
        and is_close
        and not (asks_after or are_parts)
        and not any(PART_ASKS.search(gap) for gap in gaps)
    )


def missing_options(problem: Problem, grader: Grader) -> str | None:
    """Find a question that asks which of its options is right, and lists none. Many answers are then right."""
    if problem.images or not (mentions(problem, *_HINTS) and mentions(problem, *_ASKS_TO_CHOOSE)):
        return None
    pointer = _POINTS_AT_OPTIONS.search(problem.question)
    if not pointer:
        return None
    question = _EMPTY_LABELS.sub("", problem.question)
    if DRAWING.search(question) or _LAID_OUT.search(question):
        return None
    before, after = question[: pointer.start()], question[pointer.end() :]
    if _NAMES_ONE_VALUE.match(after) or _EQUALS_ONE.search(before[-20:]):
        return None
    rest_of_sentence, *later = _SENTENCE_END.split(after, maxsplit=1)
    if any(map(str.isalnum, _INSTRUCTION.sub("", "".join(later)))):
        return None
    gold = plain(problem.answer)
    if _is_a_list(rest_of_sentence) and (not gold.isdigit() or gold in rest_of_sentence):  # not "a multiple of 2 or 3"
        return None
    is_about_what_came_before = pointer[0].endswith("these") and before.strip()
    if is_about_what_came_before and not _ASKS_WHAT_IS_POSSIBLE.match(after):
        return None
    if _is_a_list(before) and gold in plain(before):
        return None
    return f"it asks about options that the row lacks: '{brief(question[pointer.start() :], 80)}'"


def _is_a_list(text: str) -> bool:
    """Say whether the text lists things, as "3, 5, 9" and "3 or 5" do. The commas of a point, (1, 2, 3), do not."""
    text = _BRACKETS.sub("", text)
    return " or " in text or text.count(",") + text.count(";") > 1
