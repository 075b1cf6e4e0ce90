"""Which of a parent's quantities a rewrite has lost or altered."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hardset.augment.checks.mentions import UNITS, Mention, mentions, normalised, unit_of

_SENTENCE_END = re.compile(r"(?<=[.?!])(?<!\b(?:mr|ms|dr)\.)(?<!mrs\.)\s+")
_REFERS_BACK = re.compile(r"\b(?:the|these|those|that|this|his|her|their|its|all|same|each|every) \\?\$?\Z")
_MOST_FOLLOWED = 100  # in a text with more, such as a table, only the sets of values are compared
_ALIKE = ({"time", "calendar"}, {"imperial", "metric"}, {"weight", "mass"}, {"volume", "capacity"})
_COMMON = frozenset(
    re.findall(
        r"\w+",
        """the and for has had have are was were with that this they them their his her she him its there then than from
        each every per how many much what does did will can into out also but who which when while after all one""",
    )
)


@dataclass(frozen=True)
class Difference:
    """A difference holds the quantities that a rewrite has lost, altered and added."""

    lost: list[Mention]
    altered: list[tuple[Mention, Mention]]
    new: list[Mention]


def difference(parent: str, rewrite: str) -> Difference:
    """Pair the parent's quantities with the rewrite's, and return those that differ."""
    before, after = _Text(parent), _Text(rewrite)
    left, spare = list(before.mentions), list(after.mentions)
    if max(len(left), len(spare)) > _MOST_FOLLOWED:
        ours, theirs = ({each.value: each for each in side if each.is_firm} for side in (left, spare))
        return Difference(
            lost=[each for value, each in ours.items() if value not in theirs],
            altered=[],
            new=[each for value, each in theirs.items() if value not in ours],
        )
    # A new story brings numbers of its own, and may count in days where its parent counted in hours.
    has_story = len(rewrite.split()) > 1.35 * len(parent.split()) + 5
    is_retold = has_story and 2 * len(before.words & after.words) < len(before.words)

    def likeness(one: Mention, other: Mention) -> float:
        near = len(before.near(one) & after.near(other))
        return 4 * (one.is_firm and other.is_firm) + (one.unit == other.unit) + 2 * _same_noun(one, other) + near

    def is_same(one: Mention, other: Mention) -> bool:
        if not one.readings() & other.readings() or _changes_sign(one, other, after):
            return False
        if not _changes_unit(one, other):
            return True
        return is_retold and one.unit not in after.units and other.unit not in before.units

    def is_new(other: Mention) -> bool:
        return not any(is_same(one, other) for one in before.mentions)

    def replaces(one: Mention, other: Mention) -> bool:
        """Say whether the rewrite's `other` stands in the place of the parent's `one`, with another value."""
        if not other.is_firm or is_same(one, other):
            return False
        if one.in_formula or other.in_formula:
            return one.is_firm and before.around(one) == after.around(other)
        is_in_its_place = len(before.near(one) & after.near(other)) >= 2
        if not one.is_firm:
            return one.text == "one" and _same_noun(one, other) and is_new(other) and not has_story
        if has_story or not is_new(other):
            return _same_noun(one, other) and is_in_its_place
        return True

    def is_implied(one: Mention) -> bool:
        """Say whether the rewrite still says this, though none of its mentions was paired with it."""
        equal = [other for other in after.mentions if is_same(one, other)]
        if one.value == 1 and one.unit != UNITS["dollar"]:  # "1 hour" is "an hour", and "in 1 box" is "in each"
            return bool(equal) or before.survives(one, after)
        return any(other.is_firm or other.unit for other in equal) and before.repeats(one, after)

    _pair(left, spare, is_same, likeness)
    new = [other for other in spare if other.is_firm and is_new(other)]
    altered = _pair(left, spare, replaces, likeness)
    return Difference([one for one in left if one.is_firm and not is_implied(one)], altered, new)


class _Text:
    """This holds a text's quantities, and the words around each."""

    def __init__(self, text: str) -> None:
        self.text = normalised(text)
        self.mentions = mentions(text)
        self.words = _stems(self.text)
        self.units = set(map(unit_of, re.findall(r"[a-z]{2,}", self.text))) | {each.unit for each in self.mentions}
        self._near = {
            each.start: _stems(self.text[max(each.start - 30, 0) : each.start + len(each.text) + 30])
            for each in self.mentions
        }
        self._ends = [0, *(found.end() for found in _SENTENCE_END.finditer(self.text)), len(self.text)]

    def near(self, mention: Mention) -> set[str]:
        """Return the stems of the words near the mention."""
        return self._near[mention.start]

    def around(self, mention: Mention) -> tuple[str, str]:
        """Return the four characters before the mention, and the four after it."""
        end = mention.start + len(mention.text)
        return self.text[max(mention.start - 4, 0) : mention.start], self.text[end : end + 4]

    def sentence(self, mention: Mention) -> tuple[int, int]:
        """Return the start and the end of the mention's sentence."""
        start = max(end for end in self._ends if end <= mention.start)
        return start, min(end for end in self._ends if end > mention.start)

    def survives(self, mention: Mention, rewrite: "_Text") -> bool:
        """Say whether the rewrite has anything that only this mention's sentence had."""
        start, end = self.sentence(mention)
        own = _stems(self.text[start:end]) - _stems(f"{self.text[:start]} {self.text[end:]}")
        if not own or own & rewrite.words:
            return True
        in_the_sentence = (other for other in self.mentions if start <= other.start < end)
        return any(other.is_firm and other.value != mention.value for other in in_the_sentence)

    def repeats(self, mention: Mention, rewrite: "_Text") -> bool:
        """Say whether the mention only repeats another of its value, so that a rewrite may say it once."""
        others = [other for other in self.mentions if other is not mention and other.readings() & mention.readings()]
        if mention.in_formula or any(other.in_formula for other in others):
            return True  # the formulas are compared as such
        if any(_REFERS_BACK.search(self.text[max(each.start - 12, 0) : each.start]) for each in (mention, *others)):
            return self.survives(mention, rewrite)
        if mention.unit == UNITS["dollar"]:  # two things often cost the same
            return False
        return any(_same_noun(mention, other) for other in others) and self.survives(mention, rewrite)


def _pair(
    left: list[Mention],
    right: list[Mention],
    fits: Callable[[Mention, Mention], bool],
    likeness: Callable[[Mention, Mention], float],
) -> list[tuple[Mention, Mention]]:
    """Take pairs out of the two lists, the most alike first."""
    pairs = []
    candidates = [(one, other) for one in left for other in right if fits(one, other)]
    for one, other in sorted(candidates, key=lambda pair: -likeness(*pair)):
        if one in left and other in right:
            pairs.append((one, other))
            left.remove(one)
            right.remove(other)
    return pairs


def _changes_sign(one: Mention, other: Mention, after: _Text) -> bool:
    if one.is_negative == other.is_negative or one.in_formula or other.in_formula:
        return False
    return other.is_negative or not re.search("below|under|minus|los|debt|drop", after.text)


def _changes_unit(one: Mention, other: Mention) -> bool:
    """Say whether the two have the same digits, in different units of the same kind."""
    if not (one.unit and other.unit) or one.unit == other.unit or one.value != other.value:
        return False
    return one.unit.kind == other.unit.kind or {one.unit.kind, other.unit.kind} in _ALIKE


def _same_noun(one: Mention, other: Mention) -> bool:
    if one.unit or other.unit:
        return one.unit == other.unit
    return one.noun[:4] == other.noun[:4] and len(one.noun) > 2 and one.noun not in _COMMON


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s")[:5] for word in re.findall(r"[a-z]{3,}", text) if word not in _COMMON}


def shown(found: Sequence[Mention]) -> str:
    """Return the mentions as a list for a message, each with its unit and without repeats."""
    texts = (f"{each.text} {each.noun}" if each.unit and unit_of(each.noun) else each.text for each in found)
    return ", ".join(dict.fromkeys(text.strip() for text in texts))
