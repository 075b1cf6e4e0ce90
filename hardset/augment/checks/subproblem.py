"""Checking a sub-problem that came apart from its problem, with the number that it replaces."""

import re
from collections.abc import Iterable
from typing import NamedTuple, Self

from hardset.augment.checks.mentions import mentions, normalised
from hardset.augment.checks.numbers import difference
from hardset.augment.checks.text import content_fault, leak
from hardset.augment.markup import formulas, letters
from hardset.errors import RowError, brief
from hardset.verify.math.quantities import in_words, plain_value, quantities, show

_NUMBER = re.compile(
    r"-?(?:\\[dt]?frac\{\d+\}\{\d+\}"  # \frac{1}{2}
    r"|\d+/\d+"  # 1/2
    r"|\d+(?:(?:,|\{,\})\d{3})*(?:\.\d+)?"  # 1,250.5
    r"|\.\d+)"  # .5
)


class SubproblemParts(NamedTuple):
    """This holds a rewrite in its parts: the hidden value, its letter, the sub-problem and the problem's body."""

    value: str
    variable: str | None
    definition: str
    body: str

    @classmethod
    def of(cls, number: str, definition: str, body: str, parent: str, suggested: str) -> Self:
        """Read the parts of a reply.

        The variable is the suggested letter, or else the one new letter that the definition and the body share.
        """
        digits, words = _NUMBER.search(number), in_words(number)
        if digits:
            value = re.sub(r",|\{,\}", "", digits[0])
        elif words:
            value = show(min(words))
        else:
            value = ""
        shared = (letters(definition) & letters(body)) - letters(parent) - set("aAI")
        if suggested in shared:
            return cls(value, suggested, definition, body)
        return cls(value, shared.pop() if len(shared) == 1 else None, definition, body)


def parts_fault(apart: SubproblemParts, parent: str, answer: str) -> RowError | None:
    """Return the first thing that refutes a rewrite with a sub-problem, or None."""
    if not apart.value or not quantities(apart.value) <= quantities(parent):
        return RowError("no_subproblem", f"'{brief(apart.value, 40)}' is not a number of the problem")
    if quantities(apart.value) == {plain_value(answer)}:
        return RowError("answer_leaked", "the sub-problem's value is the answer, so solving it alone would be rewarded")
    if not apart.variable:
        return RowError("no_subproblem", "the sub-problem and the problem do not share one new variable")
    if _only_names(apart.definition, parent):
        return RowError("no_subproblem", "it names a quantity of the problem, and gives nothing to work it out from")
    if _times_stated(apart.value, apart.definition):
        return RowError("value_stated", f"the sub-problem states {apart.value}, which it should hide")
    if _times_stated(apart.value, apart.body) >= max(_times_stated(apart.value, parent), 1):
        return RowError("value_stated", f"the problem still states {apart.value}")
    whole = f"{apart.definition}\n\n{apart.body}"
    return content_fault(parent, restored(apart), answer) or leak(parent, whole, answer, difference(parent, whole))


def given_away(hidden: Iterable[str], before: str, after: str) -> RowError | None:
    """Return a fault if a later step states a value that an earlier one hid."""
    stated = [value for value in hidden if _times_stated(value, after) > _times_stated(value, before)]
    return RowError("value_stated", f"it states {stated[0]}, which the sub-problem should hide") if stated else None


def restored(apart: SubproblemParts) -> str:
    """Return the problem with the number back in the variable's place."""
    letter, text, parts, done = apart.variable or "", apart.body, [], 0

    def in_prose(part: str) -> str:
        return re.sub(rf"(?<![A-Za-z']){letter}(?![A-Za-z'])", lambda _: apart.value, part)

    for start, end in formulas(text):
        formula = re.sub(
            rf"\\(?:text\w*|begin|end)\{{[^}}]*\}}|\\[a-zA-Z]+|({letter})",
            lambda found: apart.value if found[1] else found[0],
            text[start:end],
        )
        is_alone = text[start:end].strip("$\\() ") == letter and "\\" not in apart.value
        parts += [in_prose(text[done:start]), apart.value if is_alone else formula]
        done = end
    return "".join([*parts, in_prose(text[done:])])


def _only_names(definition: str, parent: str) -> bool:
    """Say whether the definition only names a quantity of the parent.

    "The number of her beads" does, where "the number of sides of a hexagon" can be solved alone.
    """
    words, known = ({word[:5] for word in re.findall("[a-z]{3,}", text.lower())} for text in (definition, parent))
    words -= {"let", "the", "numbe", "denot", "total", "value", "that", "with", "and"}
    has_givens = quantities(definition) or re.search(r"[=\\^]", definition)
    return not has_givens and 2 * len(words & known) >= len(words)


def _times_stated(value: str, text: str) -> int:
    """Count the times that the text states the value. An exponent or an index is no statement of it."""
    wanted, *_ = mentions(value)
    plain = normalised(text)
    times = 0
    for each in mentions(text):
        is_equal = each.value == wanted.value or ("%" in each.text and 100 * each.value == wanted.value)
        is_exponent_or_index = plain[: each.start].endswith(("^", "_", "^{", "_{"))
        if each.is_firm and is_equal and not is_exponent_or_index:
            times += 1
    return times
