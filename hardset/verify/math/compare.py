"""Are two answers the same? This takes them apart into lists, tuples, regions and equations, down to single values."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from hardset.verify.math.items import (
    TASK,
    Item,
    bound_names,
    by_name,
    entries_of,
    is_a_curve_in_x,
    read_item,
    same_name,
)
from hardset.verify.math.latex import (
    LIST,
    enclosed,
    has_prose,
    is_nested_deeper_than,
    letters,
    normalise,
    renamed,
    split,
    squeezed,
)
from hardset.verify.math.prose import formula_spans
from hardset.verify.math.regions import RELATION, Interval, is_surely_a_region, read_region
from hardset.verify.math.remarks import without_explanation, without_remark
from hardset.verify.math.restating import is_asked, restates
from hardset.verify.math.units import starts_with_thousands
from hardset.verify.math.values import Symbolic, Values

T = TypeVar("T")

MAX_CHARACTERS = 4000
MAX_PARTS = 100
MAX_DEPTH = 20

_NAMES_A_C = re.compile(r"(?<![a-zA-Z\\])(?:[A-Z]*C[A-Z]*|[a-z]{0,2}c)(?![a-z])")  # "C", "ABC" or "abc"
# A function that rises on a closed interval rises on its inside, and textbooks print either.
_ASKS_WHERE_MONOTONE = re.compile(
    r"(?:in|de)creasing intervals?|intervals? of (?:\w+ )?(?:in|de)crease|单调递?[增减]区间"
)


def count_parts(answer: str) -> int:
    return len(_parts(normalise(answer))) if len(answer) <= MAX_CHARACTERS else 1


def same_answer(gold: str, given: str, question: str, symbolic: Symbolic) -> bool:
    if max(len(gold), len(given)) > MAX_CHARACTERS:
        return gold.split() == given.split()
    gold, given = normalise(gold), normalise(given)
    if squeezed(gold) == squeezed(given):
        return bool(gold)
    if is_nested_deeper_than(given, MAX_DEPTH):
        return False
    return not restates(gold, given, question) and _Comparison(question, symbolic).answers(gold, given)


class _Comparison:
    def __init__(self, question: str, symbolic: Symbolic) -> None:
        self._question = question
        self._symbolic = symbolic
        self._values = Values(question, symbolic)
        self._parameters: set[str] = set()

    def answers(self, gold: str, given: str) -> bool:
        gold, given = self._without_remark(gold), self._without_remark(without_explanation(gold, given))
        if "[" in gold and not {"[", "]"} & set(given) and _ASKS_WHERE_MONOTONE.search(self._question):
            gold = gold.replace("[", "(").replace("]", ")")
        if is_surely_a_region(gold) or is_surely_a_region(given):
            one, other = read_region(gold), read_region(given)
            if one and other:
                agree = len(one.variables | other.variables) <= 1
                return agree and _paired(one.intervals, other.intervals, self._same_interval)
        golds, givens = _parts(gold), _parts(given)
        if len(golds) > 1 and starts_with_thousands(given) and ",0" not in given:
            givens = split(given, ",")  # "100,200" is a list after all
        if (len(golds) == 1) != (len(givens) == 1) and self._are_alternatives(given if len(golds) == 1 else gold):
            if len(golds) == 1:
                golds = golds * len(givens)  # every alternative that is given must be the gold
            else:
                givens = []  # one answer cannot match all of the gold's alternatives
        if max(len(golds), len(givens)) > MAX_PARTS:
            return False
        return self._same_lists([*map(read_item, golds)], [*map(read_item, givens)])

    def _are_alternatives(self, listed: str) -> bool:
        """Say whether a list is one of roots or the like, and so cannot stand for the coordinates of `(a, b)`."""
        names = re.findall(r"\b(\w++) ?=", listed)
        if len(set(names)) < len(names) or re.search(r"\bor\b|^\\\{", listed):
            return True
        return not names and bool(re.search(r"interval|range|inequalit|roots|all (?:\w+ )?(?:sol|val)", self._question))

    def _without_remark(self, text: str) -> str:
        answer, parameters = without_remark(text)
        self._parameters |= parameters
        return answer

    def _same_lists(self, golds: list[Item], givens: list[Item]) -> bool:
        if len(golds) == 1 and len(givens) > 1:
            ordering = split(golds[0].sides[-1], "<")
            entries = entries_of(golds[0].sides[-1])
            if not entries and len(ordering) > 2:
                entries = ordering
            if entries and not any(entries_of(given.sides[-1]) for given in givens):
                return self._in_order(entries, [given.sides[-1] for given in by_name(givens)])
            return all(self._same_item(golds[0], given) for given in givens)  # one answer, said in several ways
        if len(golds) > 1 and len(givens) == 1:
            return self._in_order([gold.sides[-1] for gold in golds], entries_of(givens[0].sides[-1]))
        if len({gold.name for gold in golds} - {None}) == len(golds) > 1 and not any(given.name for given in givens):
            return self._in_order([gold.sides[-1] for gold in golds], [given.sides[-1] for given in givens])
        return _paired(golds, givens, self._same_item)

    def _same_item(self, gold: Item, given: Item) -> bool:
        is_relation = gold.is_equation or (gold.name and letters(gold.sides[-1]) - {"e", "i"})
        if gold.name and given.name and not same_name(gold.name, given.name):
            return bool(is_relation) and self._symbolic.same_equation(gold.zero_form, given.zero_form)
        if gold.is_equation and is_a_curve_in_x(given) and "y" in letters(gold.zero_form):
            given = given._replace(name="y")  # it may be left off here, as any name may
        if gold.is_equation or (given.is_equation and is_relation):
            has_sides = len(given.sides) + bool(given.name) == 2
            return has_sides and self._symbolic.same_equation(gold.zero_form, given.zero_form)
        value = given.sides[-1]
        # Every side of "a = b = c" is a claim. Only one that repeats what was asked for need not equal the gold.
        claims = [side for side in given.sides[:-1] if not (letters(side) and self._names_the_task(side, gold))]
        if not all(self._same_side(gold.sides[-1], claim) for claim in claims):
            return False
        value = renamed(value, bound_names(given.name, gold.name))
        # The left of "a + b = 5" says what was asked. The left of "2^3 = 8" is the answer too.
        forms = gold.sides if gold.name or not letters(gold.sides[0]) else gold.sides[-1:]
        return any(self._same_side(form, value) for form in [*forms, *gold.rounded])

    def _names_the_task(self, side: str, gold: Item) -> bool:
        if TASK.match(side):
            return True
        return squeezed(side) == squeezed(gold.sides[0]) or is_asked(side, self._question)

    def _same_side(self, gold: str, given: str) -> bool:
        """Compare two sides of an equation. Each may be a chain of inequalities, a tuple, a set or a single value."""
        if squeezed(gold) == squeezed(given):
            return True
        given = renamed(given, self._free_parameter(gold, given))
        gold_chain, given_chain = split(gold, RELATION), split(given, RELATION)
        if len(gold_chain) > 1 or len(given_chain) > 1:
            return self._same_chain(gold_chain, given_chain)
        golds, givens = entries_of(gold), entries_of(given)
        if golds or givens:
            # Brackets tell a closed end from an open one, but a vector is the same in any.
            shapes = {(text[0], text[-1]) for text in (gold, given) if text[:1] in ("(", "[")}
            return (len(shapes) <= 1 or len(golds) > 2) and self._in_order(golds, givens)
        if "\\{" in (gold[:2], given[:2]) and (len(_parts(gold)) > 1 or len(_parts(given)) > 1):
            return _paired(_parts(gold), _parts(given), self._same_side)
        return self._values.same(gold, given)

    def _in_order(self, golds: Sequence[str], givens: Sequence[str]) -> bool:
        return len(golds) == len(givens) <= MAX_PARTS and all(map(self._same_side, golds, givens))

    def _same_interval(self, gold: Interval, given: Interval) -> bool:
        has_the_same_brackets = gold.has_low == given.has_low and gold.has_high == given.has_high
        return has_the_same_brackets and self._in_order((gold.low, gold.high), (given.low, given.high))

    def _same_chain(self, gold: list[str], given: list[str]) -> bool:
        """Compare two chains such as `a < b < c`, each a list in which terms and relations alternate."""
        gold, given = _ascending(gold), _ascending(given)
        return gold[1::2] == given[1::2] and self._in_order(gold[::2], given[::2])

    def _is_an_arbitrary_constant(self, gold: str) -> bool:
        """Say whether the gold's C is added at its end, or is a letter that the question never brings in."""
        is_new = self._question and not _NAMES_A_C.search(self._question)
        return bool(re.search(r"\+ ?[cC]\b", gold) or (is_new and "x" in letters(gold)))

    def _free_parameter(self, gold: str, given: str) -> dict[str, str]:
        """Return the renaming of a letter that only runs over the integers, as k does in `k\\pi`."""
        ours, theirs = letters(gold) - letters(given), letters(given) - letters(gold)
        if len(ours) != 1 or len(theirs) != 1 or has_prose(gold):
            return {}
        if ours | theirs == {"c", "C"} and self._is_an_arbitrary_constant(gold):
            return {min(theirs): min(ours)}
        counts_turns = "\\pi" in gold and ours | theirs <= set("kmn")
        is_posed = any(letters(self._question[start:end]) & theirs for start, end in formula_spans(self._question))
        return {min(theirs): min(ours)} if (counts_turns or theirs <= self._parameters) and not is_posed else {}


def _parts(text: str) -> list[str]:
    """Return the answer's parts, in no order. A set's braces add nothing, and ± stands for two."""
    outer = enclosed(text)
    if outer and outer.opening in ("\\{", "{") and not re.search(r"[|:]", outer.inside):
        text = outer.inside
    named = re.match(r"(?:[a-zA-Z]|\([a-z, ]+\)) ?(?:=|\\in) ?", text)
    value = text[named.end() :] if named else text
    if named and value.startswith("\\{") and enclosed(value):
        return _parts(value)
    listed = [text] if starts_with_thousands(value) else filter(None, split(text, LIST))
    parts = []
    for part in listed:
        parts += _both_signs(part)
    return parts or [""]


def _both_signs(text: str) -> list[str]:
    """Write the text out with each choice of signs. Each ± goes its own way, unless a ∓ ties them together."""
    if "\\mp" in text or text.count("\\pm") > 6:
        return [text.replace("\\pm", up).replace("\\mp", down) for up, down in (("+", "-"), ("-", "+"))]
    if "\\pm" not in text:
        return [text]
    return [each for sign in "+-" for each in _both_signs(text.replace("\\pm", sign, 1))]


def _ascending(chain: list[str]) -> list[str]:
    flipped = {">": "<", "≥": "≤"}
    return [flipped.get(link, link) for link in reversed(chain)] if set(chain[1::2]) <= set(flipped) else chain


def _paired(golds: Sequence[T], givens: Sequence[T], same: Callable[[T, T], bool]) -> bool:
    """Say whether each gold has a partner of its own, in any order. Identical ones are paired first."""
    if len(golds) != len(givens) or len(golds) > MAX_PARTS:
        return False
    left, unmatched = list(givens), []
    for gold in golds:
        if gold in left:
            left.remove(gold)
        else:
            unmatched.append(gold)
    for gold in unmatched:
        partner = next((place for place, given in enumerate(left) if same(gold, given)), None)
        if partner is None:
            return False
        del left[partner]
    return True
