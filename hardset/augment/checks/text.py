"""The checks that need no model. Each can refute a rewrite; none can confirm one."""

import re
from collections import Counter

from hardset.augment.checks.asked import asks, other_request, request
from hardset.augment.checks.formulas import formula_fault, latex_faults
from hardset.augment.checks.numbers import Difference, difference, shown
from hardset.augment.markup import DIAGRAM, letter_uses, letters
from hardset.errors import RowError, brief
from hardset.verify.math.quantities import in_digits, plain_value, quantities

MAX_CHARACTERS = 20_000

_SIGNS_OF_WORKING = (
    r"\\boxed",
    # "the answer is 5", but not "the answer is an integer"
    r"\b(?:the|final|correct) answer (?:is|remains|stays)\b(?! (?:an? |of the form|in the form|rounded|expressed))",
    r"^[#*( ]*(?:solution|answer|explanation|hint|rules|note|step \d)\**\s*:",  # **Solution:**
    r"^####",
    r"\b(?:rewritten|original|reformulated|modified|the new) (?:problem|question|version)\b",
    r"\bto solve this(?: problem)?,? (?:we|first|let)\b",
    r"\bas an AI\b",
    # "Therefore, x = 5.", but not "Therefore, what is x?"
    r"^(?:therefore|thus|hence),(?![^?]{0,400}\?|[^.]{0,400}\b(?:find|compute|calculate|determine|give)\b)",
    r"\bproblem to rewrite\b|\babstract term\b",  # words of the prompts
    r"\Ahere(?:'s| is) [^.:]{0,60}\b(?:take|version|rewrite)\b",  # Here is a harder version
    r"\b(?:keeps|preserves|retains) the (?:same )?(?:math|answer)",
    r"\bI (?:cannot|can't|hope this|have (?:rewritten|replaced|added))\b",
    r"\blet me know\b",
    r"^```",
)
_WORKING = re.compile("|".join(_SIGNS_OF_WORKING), re.IGNORECASE | re.MULTILINE)
_LONE_LETTER = r"(?<![\w\\^+*/-])(?<![-+*/] )([A-Za-z])"  # the k of "let k", but not of "2k" or "x + k"
_EQUALS = r"\W{0,2} ?(?:=|be|is|equals) ?\W{0,2}?"  # " = ", or "$ be $"
_LONE_INTEGER = r"(-?\d+)(?=\$|\\\)|[.,;](?!\d)| and )"  # the 5 of "5.", but not of "5 + x"
_ASSIGNED = re.compile(_LONE_LETTER + _EQUALS + _LONE_INTEGER)
_IN_CODE = re.compile(r"`([^`\n]+)`")
_TYPOGRAPHY = re.compile(r"(?<=\d)(?:,|\{,\}|,\\!)(?=\d{3})|\\[()\[\]]")
_UNFINISHED = re.compile(r"(?:[,(=+-]|\b(?:the|an?|and|or|if|how|many|much|what|does|did|their|his|her))\s*\Z", re.I)


def text_fault(before: str, after: str, answer: str, max_added_words: int, removable: int = 0) -> RowError | None:
    """Return the first thing that refutes the rewrite.

    Sub-problems may stand for `removable` of the parent's values.
    """
    return form_fault(before, after, max_added_words) or content_fault(before, after, answer, removable)


def opening_fault(before: str, after: str, max_added_words: int) -> RowError | None:
    """Return the first thing that refutes a code problem's new opening.

    An opening need not ask anything, and has no answer to leak.
    """
    if fault := form_fault(before, after, max_added_words) or _facts_fault(before, after, difference(before, after), 0):
        return fault
    lost = [name for name in _IN_CODE.findall(before) if name not in after]
    return RowError("formula_lost", f"it lacks `{brief(lost[0], 80)}`") if lost else None


def form_fault(before: str, after: str, max_added_words: int) -> RowError | None:
    """Return a fault unless the rewrite is a whole problem statement, and another than its parent's."""
    if not after.strip():
        return RowError("empty", "it holds no problem")
    if is_verbatim(before, after):
        return RowError("unchanged", "it is the problem as it was, word for word")
    if (added := len(after.split()) - len(before.split())) > max_added_words:
        return RowError("too_long", f"it adds {added} words, and the limit is {max_added_words}")
    if max(len(before), len(after)) > MAX_CHARACTERS:
        return RowError("too_long", f"it or its parent is over the limit of {MAX_CHARACTERS:,} characters")
    usual = {found[0].lower() for found in _WORKING.finditer(before)}
    if working := next((found[0] for found in _WORKING.finditer(after) if found[0].lower() not in usual), None):
        return RowError("commentary", f"it holds working or remarks: '{brief(working)}'")
    if _UNFINISHED.search(after) and not _UNFINISHED.search(before):
        return RowError("cut_off", f"it ends in the middle: '{brief(after[-40:])}'")
    if broken := latex_faults(after) - latex_faults(before):
        return RowError("broken_latex", min(broken))
    if any(_squeezed(diagram) not in _squeezed(after) for diagram in DIAGRAM.findall(before)):
        return RowError("diagram_lost", "the parent's diagram is missing or changed")
    return None


def content_fault(before: str, after: str, answer: str, removable: int = 0) -> RowError | None:
    """Return a fault unless the rewrite gives the same facts and asks the same."""
    if asks(before) and not asks(after):
        return RowError("no_question", "it asks for nothing")
    found = difference(before, after)
    if fault := _facts_fault(before, after, found, removable) or leak(before, after, answer, found):
        return fault
    if removable and (fault := _hiding_fault(before, after, found)):
        return fault
    why = other_request(before, after)
    return RowError("wrong_question", why) if why else None


def _facts_fault(before: str, after: str, found: Difference, removable: int) -> RowError | None:
    """Return a fault if a formula is lost or altered, or if more than `removable` values are."""
    missing = [*found.lost, *(old for old, _ in found.altered)]
    if len({each.value for each in missing}) <= removable:
        return formula_fault(before, after, hides_numbers=removable > 0)
    if found.altered and not removable:
        old, new = found.altered[0]
        return RowError("number_altered", f"it has {shown([new])} for {shown([old])}")
    return RowError("number_lost", f"it lacks {shown(missing)}")


def _hiding_fault(before: str, after: str, found: Difference) -> RowError | None:
    """Return a fault if the rewrite hides no number, or states the one that it hides.

    This is for a sub-problem that is not marked off from its problem.
    """
    new = letters(after) - letters(before) - set("aAI")
    uses = Counter(letter_uses(after))
    is_defined = any(uses[letter] > 1 for letter in new)
    if not (is_defined or (found.new and len(after.split()) > len(before.split()) + 2)):
        return RowError("no_subproblem", "nothing in it defines a number that it hides")
    for letter, value in _ASSIGNED.findall(after):
        if letter in new and in_digits(value) <= quantities(before) and not found.new:
            return RowError("value_stated", f"it states that {letter} is {value}")
    return None


def leak(before: str, after: str, answer: str, found: Difference) -> RowError | None:
    """Return a fault if the rewrite gives the answer away, and its parent does not."""
    if (gold := plain_value(answer)) is None:
        text = _squeezed(answer.strip("$"))
        is_leaked = len(text) > 4 and text in _squeezed(after) and text not in _squeezed(before)
    elif _assigns(after, answer) and not _assigns(before, answer):
        is_leaked = True
    elif gold in range(10):  # a single digit turns up in any story by chance, so it is a leak only as a sum's result
        result = re.compile(
            rf"\d(?: [a-z]{{3,}})? ?(?:[-+*/\u00d7]|\\times|\\cdot) ?\d+(?: [a-z]{{3,}})? ?= ?{gold}\b(?![.,]\d)"
        )
        is_leaked = any(each.value == gold for each in found.new) and bool(result.search(after))
    else:
        noise = 0 if gold.denominator == 1 else abs(gold) / 10**6  # either may have been rounded
        is_stated = any(abs(each.value - gold) <= noise for each in found.new)
        is_leaked = is_stated or (_states(after, answer) and not _states(before, answer))
    if not is_leaked:
        return None
    return RowError("answer_leaked", f"it mentions {brief(answer, 60)}, which its parent does not")


def _states(text: str, answer: str) -> bool:
    """Say whether the text has a negative answer, sign and all. Its size alone may be among the givens."""
    return answer.startswith("-") and bool(re.search(rf"(?<![\w)}}])(?<![\w)}}] ){re.escape(answer)}(?!\.?\d)", text))


def _assigns(text: str, answer: str) -> bool:
    """Say whether the text sets the letter that it asks for to the answer."""
    return any(value == answer and letter in letters(request(text)) for letter, value in _ASSIGNED.findall(text))


def is_verbatim(one: str, other: str) -> bool:
    """Say whether two texts are the same, but for case, spacing and punctuation."""
    first, second = (
        re.findall(r"\d+(?:\.\d+)?|[^\W\d]+|[-+*/^=<>%!|(){}\[\]]", _TYPOGRAPHY.sub("", text.casefold()))
        for text in (one, other)
    )
    return first == second


def _squeezed(text: str) -> str:
    return "".join(text.split())
