"""One part of an answer: its name, the sides of its equation, and the entries of a tuple or matrix."""

import re
from typing import NamedTuple

from hardset.verify.math.latex import enclosed, has_prose, letters, split, squeezed

_SYMBOL = (
    r"(?:\\(?:angle|triangle|overline|vec) ?)?"  # \angle
    r"(?:\\(?!pi\b|infty|frac|sqrt)[a-zA-Z]+|\{?[a-zA-Z]+\}?)"  # \alpha, or ABC
    r"'?(?:_\{[^{}]*\}|_\w)?"  # a prime, and a subscript such as _1
)
_SYMBOL_WITH_ARGUMENTS = rf"({_SYMBOL}(?:\^\{{-1\}})?) ?(?:\(([\w, ]+)\))?"  # x_1, f(x, y), f^{-1}(x)
_IN_WORDS = r"[a-zA-Z][a-zA-Z ]+"  # total area
_LENGTH = r"\|[A-Za-z]+\|"  # |AB|
_NAME = re.compile(f"{_SYMBOL_WITH_ARGUMENTS}|{_IN_WORDS}|{_LENGTH}")
_LABEL_IN_WORDS = r"[A-Za-z]{3,}(?: [A-Za-z]+){0,3}(?: \d)? ?:"  # "Case 1:"
_LABEL_IN_BRACKETS = r"\((?:[a-h]|i+|\d)\)(?= )"  # "(ii)"
_LABEL = re.compile(rf"(?:{_LABEL_IN_WORDS}|{_LABEL_IN_BRACKETS}) ?(?=\S)")
_TASKS = (
    r"\\(?:lim(?:sup|inf)?|sum|prod|i?int|max|min|sup|inf)(?![a-zA-Z]) ?(?![ ({\\]*\d)",  # \lim_{n} a_n
    r"(?:\\mathbb ?\{?[EP]\}?|\\Pr|[EP]) ?[(\[][^()\[\]]*[)\]]\Z",  # \mathbb{E}[X], P(X > 1)
    r"\\frac\{ ?(?:d|\\partial)[^{}]*\}\{ ?(?:d|\\partial) ?[a-z]\}\Z",  # \frac{dy}{dx}
    r"[a-zA-Z]'{2,3}(?:\(\w\))?\Z",  # f''(x)
)
TASK = re.compile("|".join(_TASKS))
"""The left of `\\lim_{n} a_n = 2` is the thing that was asked for, and no answer of its own."""
_MATRIX = re.compile(r"\\begin\{(?:[pb]?matrix|array)\}")


class Item(NamedTuple):
    """An Item is one part of an answer, such as `x = 1/3 \\approx 0.33`."""

    name: str | None
    sides: list[str]
    """The expressions between the item's equals signs, without the name."""
    rounded: list[str]

    @property
    def is_equation(self) -> bool:
        """Say whether the item describes a curve, where the other kind of `left = right` reports a value."""
        left = letters(self.sides[0])
        return not self.name and len(self.sides) == 2 and bool(left & {"x", "y"} or (left and self.sides[1] == "0"))

    @property
    def zero_form(self) -> str:
        return f"({self.name or self.sides[0]})-({self.sides[-1]})"


def read_item(text: str) -> Item:
    if label := _LABEL.match(text):
        text = text[label.end() :]
    exact, *rounded = split(re.sub(r"(?i)^only ", "", text), r"\\approx")
    sides = split(exact, "=")
    if rounded and (not exact or (len(sides) == 1 and _is_name(exact))):  # "x \approx 3" has only the rounded value
        sides, rounded = [*filter(None, sides), rounded[0]], []
    if len(sides) > 1 and _is_name(sides[0]):
        return Item(re.sub(r"^x_\{?\d\}?$", "x", sides[0]), sides[1:], rounded)  # roots are numbered in no order
    return Item(None, sides, rounded)


def is_a_curve_in_x(item: Item) -> bool:
    return not item.name and len(item.sides) == 1 and letters(item.sides[0]) == {"x"}


def _is_name(text: str) -> bool:
    entries = entries_of(text)
    if re.fullmatch(r"xy|yx|x ?\(.*|y ?\([^x]\)", text):
        return False
    return all(map(_NAME.fullmatch, entries or [text]))


def same_name(gold: str, given: str) -> bool:
    one, other = _NAME.fullmatch(gold), _NAME.fullmatch(given)
    if not one or not other:
        return entries_of(gold) != [] and [*map(_head, entries_of(gold))] == [*map(_head, entries_of(given))]
    gold_arguments, given_arguments = one[2], other[2]
    if bool(gold_arguments) != bool(given_arguments) and "y" in (gold, given):
        return True
    if has_prose(gold) != has_prose(given):
        return True
    at_a_point = re.search(r"\d", f"{gold_arguments}{given_arguments}")
    return squeezed(gold) == squeezed(given) if at_a_point else _head(gold) == _head(given)


def _head(name: str) -> str:
    head = squeezed(name.partition("(")[0])
    return head.casefold() if has_prose(head) else head


def bound_names(given: str | None, gold: str | None) -> dict[str, str]:
    """Return the renaming that takes `f(m) = ...` to `f(n) = ...`."""
    matches = [_NAME.fullmatch(name or "") for name in (given, gold)]
    theirs, ours = (re.findall(r"\w+", found[2] or "") if found else [] for found in matches)
    return dict(zip(theirs, ours, strict=True)) if len(theirs) == len(ours) else {}


def by_name(items: list[Item]) -> list[Item]:
    """Sort `y = 2, x = 1` into the order of the point (x, y). Items with other names keep their order."""
    names = {item.name for item in items}
    is_ordered = len(names) == len(items) and (names <= set("xyz") or names <= set("abcd"))
    return sorted(items, key=lambda item: item.name or "") if is_ordered else items


def entries_of(text: str) -> list[str]:
    """Return the entries of a tuple or vector, or the rows of a matrix as tuples. Anything else has none."""
    outer = enclosed(re.sub(r"\^\{(?:T|\\top)\}\Z", "", text))
    if outer and outer.opening in "([" and _MATRIX.match(outer.inside):
        outer = enclosed(outer.inside)
    if outer and _MATRIX.match(outer.opening):
        body = re.sub(r"^\{[clr| ]+\}", "", outer.inside)  # without an array's {cc}
        rows = [split(row, "&") for row in split(body, r"\\\\") if row]
        if len(rows) == 1:
            return rows[0]
        return [row[0] if len(row) == 1 else f"({', '.join(row)})" for row in rows]
    entries = split(outer.inside, "[,;]") if outer and outer.opening in "([" else []
    return entries if len(entries) > 1 else []
