"""Golds in words that no right reply would match: a placeholder for an answer, or a whole sentence."""

import re

from hardset.data.problem import Problem
from hardset.errors import brief
from hardset.tasks.base import Grader
from hardset.tasks.wording import plain
from hardset.verify.math.quantities import NUMBER_WORDS

_NO_ANSWER = r"(?:no |your |the )?(?:final )?answer(?: (?:provided|given|available|found|here|goes here))?"
_LEFT_OUT = r"(?:answer )?(?:not (?:provided|given|available|applicable|specified|stated)|missing|omitted)"
_STAND_IN = r"tb[ad]|todo|placeholder|n\.a|nonetype|answers? (?:(?:will|may|can) )?var(?:y|ies)"
_END_OF_A_PROOF = r"(?:hence |thus )?(?:proved|proven)|proof (?:is )?(?:completed?|omitted|above|below)|q\.?e\.?d"
_ELSEWHERE = (  # "see the analysis"
    r"(?:see|refer to|as (?:shown )?in) (?:the )?(?:proof|analysis|figure|diagram|explanation|solution)s?"
    r"|as (?:shown|above|below|follows)(?: above| below)?"
)
_BLANK = r"\?+|_+|--+|[\u2014\u2026]+|\.\.+"  # "???", or a line to fill in
_IN_CHINESE = r"\u7565|(?:\u8bc1\u660e|\u7b54\u6848)?\u89c1\u89e3\u6790"  # "omitted" and "see the analysis"
_NEVER_AN_ANSWER = re.compile(
    f"{_NO_ANSWER}|{_LEFT_OUT}|{_STAND_IN}|{_END_OF_A_PROOF}|{_ELSEWHERE}|{_BLANK}|{_IN_CHINESE}"
)

_CANNOT_TELL = (  # "cannot be determined"
    r"(?:it |the answer )?(?:is )?(?:can(?:not|'t| not)(?: be)?|(?:impossible|not possible|unable) to) "
    r"(?:determined?|answer(?:ed)?|solved?|tell|calculated?)[a-z ]*"
)
_TOO_LITTLE = r"(?:there is )?(?:not enough|insufficient|missing) (?:info|data)[a-z ]*"  # "not enough information"
_UNANSWERABLE = re.compile(rf"(?:un|not )answerable|undetermined|{_CANNOT_TELL}|{_TOO_LITTLE}")
_ALLOWS_UNANSWERABLE = re.compile(r"answerable|determined|(?:enough|sufficient) (?:information|data)", re.I)

_OFFERS_NONE = (  # "if there is none, answer None"
    r"\b(?:answer|write|enter|say|type|output|return|respond|reply|put)\b[^.?!]{0,20}(?:\b|\\text\{)none\b"
    r"|\bor \W{0,3}none\b"
)
_ASKS_FOR_ALL = r"\b(?:find|determine|list) (?:all|every|any)\b|\bexists?\b|\bif any\b|\bsolve\b"  # "find all n"
_ASKS_WHICH = (  # "for which $n$"
    r"\bfor (?:which|what) (?:\$|\\|[b-z]\b|positive|natural)|\b(?:which|what) (?:real|integers?|primes?|values)\b"
    r"|\bwhich of\b"
)
_MAY_NOT_EXIST = (  # "the mode of 1, 2, 3"
    r"\b(?:solutions|real solution|(?<!square )roots?|zeros|asymptotes?|intercepts?|mode of|extrem(?:a|um)"
    r"|(?:critical|inflection|fixed) points?)\b"
)
_ALLOWS_NONE = re.compile(f"{_OFFERS_NONE}|{_ASKS_FOR_ALL}|{_ASKS_WHICH}|{_MAY_NOT_EXIST}", re.IGNORECASE)

_WORD = re.compile(r"(?<![\\a-z])(?:[a-z]{2,}|a(?= [a-z]{3}))")  # not a LaTeX command, nor a variable
_FINITE_VERBS = frozenset(
    re.findall(
        r"\w+",
        """is are was were has have had does do did can cannot could will would should must may wins win loses exists
        exist equals holds lies lie meets gets takes needs makes forms satisfies converges diverges increases
        decreases remains""",
    )
)
_LINKING_WORDS = frozenset(re.findall(r"\w+", "the a an of to in on by with that which who if then than it at as from"))
_INSTRUCTS = re.compile(r"(?:first,? )?(?:cut|weigh|place|put|draw|take|use|divide|arrange|choose|construct|move) ")
_TWELVE_CHINESE_CHARACTERS = r"(?:[\u4e00-\u9fff][^\u4e00-\u9fff]{0,3}){12}"
_SIX_CYRILLIC_WORDS = r"(?:\b[\u0430-\u044f\u0451]{1,30},? ){5}[\u0430-\u044f]"
_IN_ANOTHER_SCRIPT = re.compile(f"{_TWELVE_CHINESE_CHARACTERS}|{_SIX_CYRILLIC_WORDS}")
_LEAST_WORDS = 4
_LEAST_WORDS_WITHOUT_A_VERB = 7
_CONDITION = re.compile(r"\b(?:where|for|with)\b")
_NUMBER = re.compile(r"-?\d+(?:[./]\d+)?")
_SHORT_FORMS = ("no solution", "no real solutions", "does not exist", "infinitely many", "all real numbers")


def placeholder(problem: Problem) -> str | None:
    """Find a gold that stands for the lack of one. "None" is an answer where the question leaves room for it."""
    gold = plain(problem.answer).lower()
    gold = gold.strip("<>[]()\"'").removesuffix(".")
    if gold == "none":
        is_placeholder = not _ALLOWS_NONE.search(problem.question)
    elif _UNANSWERABLE.fullmatch(gold):
        is_placeholder = not _ALLOWS_UNANSWERABLE.search(problem.question)
    else:
        is_placeholder = bool(_NEVER_AN_ANSWER.fullmatch(gold))
    return f"'{brief(problem.answer, 60)}' stands for no answer" if is_placeholder else None


def sentence(problem: Problem) -> str | None:
    """Find a gold that is a sentence, unless the question offers it as an answer."""
    if problem.answer.isascii() and problem.answer.count(" ") + problem.answer.count("~") < _LEAST_WORDS - 1:
        return None
    gold = plain(problem.answer.replace("~", " ").replace("\\ ", " ").replace("\\text", " \\text")).lower().rstrip(".")
    if not _is_prose(gold) or gold in plain(problem.question).lower():
        return None
    if _is_a_formula_with_a_condition(gold):
        return None
    return f"its gold is a sentence, which a right reply would not repeat: '{brief(problem.answer, 60)}'"


def takes_a_short_answer(problem: Problem, grader: Grader) -> bool:
    """Say whether the grader takes a short answer, such as 12, for a gold that is a sentence."""
    numbers = _NUMBER.findall(problem.answer)
    return any(grader.grade(f"\\boxed{{{short}}}", problem) for short in (*numbers[:1], *numbers[-1:], *_SHORT_FORMS))


def _is_a_formula_with_a_condition(gold: str) -> bool:
    """Say whether the gold is like "f(x) = ax + b, where a and b are real", which a right reply may well repeat."""
    formula, *condition = _CONDITION.split(gold, maxsplit=1)
    words = _WORD.findall(formula)
    return bool(formula and condition) and _FINITE_VERBS.isdisjoint(words) and all(len(word) < 4 for word in words)


def _is_prose(gold: str) -> bool:
    """Tell "the second player wins" from a name, a list, or a number with its unit."""
    if _IN_ANOTHER_SCRIPT.search(gold):
        return True
    words = _WORD.findall(gold)
    if len(words) < _LEAST_WORDS:
        return False
    if not _FINITE_VERBS.isdisjoint(words) or _INSTRUCTS.match(gold):
        return True
    words = _WORD.findall(NUMBER_WORDS.sub(" ", gold))
    return len(words) >= _LEAST_WORDS_WITHOUT_A_VERB and sum(word in _LINKING_WORDS for word in words) > 1
