"""Does a rewrite still have its parent's answer? Pure functions: first on the text, then on a checker's attempts."""

import re
from collections import Counter
from collections.abc import Sequence

from hardset.data.problem import Preservation, Problem
from hardset.errors import RowError, brief
from hardset.verify.math.quantities import in_digits, in_words, plain_value, quantities, show
from hardset.verify.verdict import Grade

_WORKING = re.compile(
    r"\\boxed|\b(?:the|final|correct) answer is\b|^[#* ]*(?:solution|answer|explanation|hint|rules|step \d)\**\s*:"
    r"|\b(?:rewritten|original) (?:problem|question)\b|\bto solve this\b",
    re.IGNORECASE | re.MULTILINE,
)
_ASKS = re.compile(
    r"\?|(?:^|[.,;:$]\s+|(?:then|task is to|goal is to) )"
    r"(?:find|compute|calculate|determine|evaluate|simplify|solve|express|give|state|enter|what|how)\b",
    re.IGNORECASE | re.MULTILINE,
)
_DIAGRAM = re.compile(r"\[asy\].*?\[/asy\]", re.DOTALL)


def text_fault(parent: Problem, rewrite: str, aspect: str, max_added_words: int) -> RowError | None:
    """The first thing in the text alone that refutes the rewrite."""
    before, after = parent.question, rewrite
    if not after.strip():
        return RowError("empty", "the reply holds no problem")
    if _words(after) == _words(before):
        return RowError("unchanged", "it is the parent, word for word")
    if (added := len(after.split()) - len(before.split())) > max_added_words:
        return RowError("too_long", f"it adds {added} words, and the limit is {max_added_words}")
    if (working := _WORKING.search(after)) and not _WORKING.search(before):
        return RowError("commentary", f"it holds working or remarks: '{brief(working[0])}'")
    if _ASKS.search(before) and not _ASKS.search(after):
        return RowError("no_question", "it asks for nothing")
    if any(_squeezed(diagram) not in _squeezed(after) for diagram in _DIAGRAM.findall(before)):
        return RowError("diagram_lost", "the parent's [asy] diagram is missing or changed")
    # "One" is as often a pronoun as a number, so it counts only in digits.
    lost = (in_digits(before) | (in_words(before) - {1})) - quantities(after)
    if len(lost) > (aspect == "subproblem"):
        return RowError("number_lost", f"it lacks {', '.join(map(show, sorted(lost)))}")
    if aspect == "subproblem" and quantities(before) and quantities(after) == quantities(before):
        return RowError("unchanged", "it has the parent's numbers and no others, so it holds no sub-problem")
    if _leaks(parent, after):
        return RowError("answer_leaked", f"it mentions {parent.answer}, which the parent does not")
    return None


def _leaks(parent: Problem, rewrite: str) -> bool:
    gold = plain_value(parent.answer)
    if gold is None or gold not in quantities(rewrite) - quantities(parent.question):
        return False
    # A single digit turns up in any story or sub-problem by chance, so it is a leak only as a sum's result.
    return gold not in range(10) or bool(re.search(rf"\d[^=\n.$]*[-+*/][^=\n.$a-z]*\d[^=\n.$]*=\s*{gold}\b", rewrite))


def rival_answer(attempts: Sequence[Grade]) -> tuple[str | None, int]:
    """The commonest wrong answer, and how many attempts gave it."""
    wrong = Counter(grade.detail for grade in attempts if grade.verdict == "wrong" and grade.detail)
    return wrong.most_common(1)[0] if wrong else (None, 0)


def agrees_on_another_answer(attempts: Sequence[Grade]) -> bool:
    _, votes = rival_answer(attempts)
    return votes >= 2 and 2 * votes > len(attempts) and not _solved(attempts)


def judge(child: Sequence[Grade], parent: Sequence[Grade]) -> tuple[Preservation, str]:
    """The outcome of blind re-solving, and its evidence. `parent` is the control, and may be empty.

    Failing to solve a rewrite refutes nothing, since being harder is its purpose.
    """
    rival, votes = rival_answer(child)
    solved = f"the checker reached the gold in {_solved(child)} of {len(child)} attempts"
    if _solved(child) >= max(votes, 1):
        return "confirmed", solved
    if agrees_on_another_answer(child) and 2 * _solved(parent) > len(parent):
        control = f"solved the parent in {_solved(parent)} of {len(parent)}"
        return "refuted", f"the checker answered {brief(rival, 60)} in {votes} of {len(child)} attempts, and {control}"
    return "undetermined", solved + (f", and {brief(rival, 60)} in {votes}" if votes > 1 else "")


def _solved(attempts: Sequence[Grade]) -> int:
    return sum(bool(grade.passed) for grade in attempts)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+|[-+*/^=<>]", text.casefold())


def _squeezed(text: str) -> str:
    return "".join(text.split())
