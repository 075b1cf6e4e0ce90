"""Sets of real numbers, however written: intervals, unions, inequalities or set-builder notation."""

import math
import re
from fractions import Fraction
from typing import NamedTuple

from hardset.verify.math.arithmetic import evaluate
from hardset.verify.math.latex import enclosed, letters, split

INFINITY = "\\infty"
RELATION = r"([<>≤≥≠])"
VARIABLE = r"(?:[a-df-zA-Z]|\\(?:alpha|beta|gamma|theta|lambda|mu|omega|phi|varphi))(?:_\{?\w\}?)?"
_REALS = re.compile(r"\\mathbb ?\{?R\}?|R|all real numbers|all reals", re.IGNORECASE)
_FLIPPED = {"<": ">", ">": "<", "≤": "≥", "≥": "≤", "≠": "≠"}


class Interval(NamedTuple):
    """An Interval has two ends in LaTeX. `has_low` and `has_high` say whether each end belongs to it."""

    low: str
    high: str
    has_low: bool = False
    has_high: bool = False


class Region(NamedTuple):
    """A Region is a union of intervals, with the variables that its text names."""

    variables: set[str]
    intervals: list[Interval]


_EVERYTHING = Interval("-" + INFINITY, INFINITY)


class _NotARegion(Exception):
    pass


def is_surely_a_region(text: str) -> bool:
    """Say whether the text can only be a set of real numbers.

    `(1, 2)` alone may be a point. It is read as an interval when what it is compared with is surely one.
    """
    if re.search(r"[<>≤≥≠]|\\cup|\\setminus|\\in\b|\\mathbb", text):
        return True
    if "," not in text:
        return False
    has_a_closed_end = re.search(r"(?<!sqrt)\[", text.rpartition(",")[0]) or "]" in text.partition(",")[2]
    return bool(has_a_closed_end) or INFINITY in text


def read_region(text: str) -> Region | None:
    variables: set[str] = set()
    try:
        intervals = _union(text, variables)
    except _NotARegion:
        return None
    return Region(variables, intervals) if len(variables) <= 1 else None


def _union(text: str, variables: set[str]) -> list[Interval]:
    whole, *removed = split(text, r"\\setminus|\\backslash|-(?= ?\\\{)")
    intervals = [interval for part in split(whole, r"\\cup|,? ?\bor\b") for interval in _conjunction(part, variables)]
    for points in removed:
        for point in _piece(points, variables):
            if point.low != point.high:
                raise _NotARegion
            intervals = _intersection(intervals, _related("≠", point.low))
    return intervals


def _conjunction(text: str, variables: set[str]) -> list[Interval]:
    """Read conditions that are joined by "and" or commas.

    They hold together, unless nothing meets them all: then they are a list.
    """
    parts = split(text, r",? ?\band\b|[,;]")
    each = [_piece(part, variables) for part in parts]
    if len(parts) > 1 and all(re.search(rf"{RELATION}|\\mathbb", part) for part in parts):
        common = each[0]
        for intervals in each[1:]:
            common = _intersection(common, intervals)
        if common:
            return common
    return [interval for intervals in each for interval in intervals]


def _piece(text: str, variables: set[str]) -> list[Interval]:
    if member := re.fullmatch(rf"({VARIABLE}) ?(?:\\in\b|=) ?(.+)", text):
        variable, values = member.groups()
        variables.add(variable)
        return _piece(values, variables)
    if _REALS.fullmatch(text):
        return [_EVERYTHING]
    chain = split(text, RELATION)
    if len(chain) > 1:
        return _inequality(chain, variables)
    outer = enclosed(text)
    if outer and outer.opening in ("\\{", "{"):
        if builder := re.fullmatch(rf"{VARIABLE} ?(?:\\in ?\\mathbb ?\{{?R\}}?)? ?[|:] ?(.+)", outer.inside):
            return _union(builder[1], set())
        return [_point(point) for point in split(outer.inside, ",")]
    if outer and outer.opening in "([":
        ends = split(outer.inside, "[,;]")
        if len(ends) == 2:
            low, high = (end.lstrip("+ ") for end in ends)
            has_low = outer.opening == "[" and INFINITY not in low
            has_high = outer.closing == "]" and INFINITY not in high
            return [Interval(low, high, has_low, has_high)]
    return [_point(text)]


def _point(text: str) -> Interval:
    if not text or re.search(r"[=,|:]|\\in\b", text):
        raise _NotARegion
    return Interval(text, text, True, True)


def _inequality(chain: list[str], variables: set[str]) -> list[Interval]:
    terms, relations = chain[::2], chain[1::2]
    lone = [place for place, term in enumerate(terms) if re.fullmatch(VARIABLE, term)]
    if len(terms) == 3:
        place = 1  # the variable of "1 < x < 2"
    elif len(lone) == 1:
        place = lone[0]
    else:
        raise _NotARegion
    others = " ".join(term for number, term in enumerate(terms) if number != place)
    if len(terms) > 3 or place not in lone or terms[place] in letters(others):
        raise _NotARegion
    variables.add(terms[place])
    if len(terms) == 2:
        return _related(relations[0] if place == 0 else _FLIPPED[relations[0]], terms[1 - place])
    if set(relations) <= set(">≥"):
        terms, relations = terms[::-1], [_FLIPPED[relation] for relation in relations[::-1]]
    if not set(relations) <= set("<≤"):
        raise _NotARegion
    low, _, high = terms
    low_relation, high_relation = relations
    return [Interval(low, high.lstrip("+ "), has_low=low_relation == "≤", has_high=high_relation == "≤")]


def _related(relation: str, bound: str) -> list[Interval]:
    below = _EVERYTHING._replace(high=bound, has_high=relation == "≤")
    above = _EVERYTHING._replace(low=bound, has_low=relation == "≥")
    if relation == "≠":
        return [below, above]
    return [below] if relation in "<≤" else [above]


def _intersection(ones: list[Interval], others: list[Interval]) -> list[Interval]:
    common = []
    for one in ones:
        for other in others:
            lower = max(one, other, key=lambda interval: (_place(interval.low), not interval.has_low))
            upper = min(one, other, key=lambda interval: (_place(interval.high), interval.has_high))
            low, high = _place(lower.low), _place(upper.high)
            if low < high or (low == high and lower.has_low and upper.has_high):
                common.append(Interval(lower.low, upper.high, lower.has_low, upper.has_high))
    return common


def _place(end: str) -> float:
    if INFINITY in end:
        return -math.inf if end.startswith("-") else math.inf
    value = None if letters(end) else evaluate(end)
    if value is None or abs(Fraction(value)) > 10**300:
        raise _NotARegion
    return float(value)
