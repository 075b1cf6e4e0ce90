"""Which of a problem's numbers the answer is known to depend on, and which a reader could supply for themselves.

If a hidden number is not needed, or can be guessed, a model may skip its sub-problem and be rewarded all the same.
"""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from fractions import Fraction
from itertools import combinations
from math import factorial

from hardset.augment.certified.sites import Site
from hardset.augment.markup import DIAGRAM, formulas, masked, symbols
from hardset.data.problem import Problem
from hardset.verify.math.quantities import digit_positions, in_words, plain_value, quantities


class Evidence(IntEnum):
    """This says how sure it is that the answer depends on a number."""

    NONE = 0
    USED = 1
    """The solution calculates with the number, or the gold cannot be made of the other numbers."""
    STRONG = 2
    """The number is used, and is also too large to be there by coincidence, or to be guessed."""


_COMMON_KNOWLEDGE = {
    2: "legs|feet|wheels|eyes|hands|wings|halves|cups|pints|sides|dice|shoes",
    3: "feet|wheels|sides|teaspoons|meals|angles|vertices",
    4: "legs|feet|paws|wheels|tires|sides|quarts|quarters|cups|weeks|suits|seasons|corners|vertices|walls|aces",
    5: "days|weekdays|fingers|toes|sides|cents|vowels|pennies|vertices",
    6: "legs|faces|sides|sided|vertices",
    7: "days|nights",
    8: "legs|arms|tentacles|ounces|pints|corners|vertices|sides|slices|hours",
    10: "fingers|toes|years|millimeters|mm|cents|dimes|pennies|digits",
    12: "months|inches|eggs|edges|hours",
    13: "ranks|cards|hearts|spades|clubs|diamonds",
    14: "days|pounds",
    16: "ounces|oz|cups|tablespoons",
    24: "hours",
    25: "cents",
    26: "letters",
    **dict.fromkeys((28, 29, 30, 31), "days"),
    36: "inches",
    50: "states",
    52: "weeks|cards",
    60: "minutes|seconds|mins?",
    **dict.fromkeys((90, 180, 360), "degrees|circ"),
    100: "cents|pennies|centimeters|cm|years|percent|%",
    128: "ounces",
    **dict.fromkeys((365, 366), "days"),
    1000: "meters|metres|m|grams|g|milliliters|ml|millimeters|mm|kilograms|kg|milligrams|mg",
    1760: "yards",
    2000: "pounds|lbs?",
    3600: "seconds",
    5280: "feet|ft",
}
"""Numbers that go without saying before these words, as the 60 of "60 minutes" may."""

_OPERATOR = (
    r"[-+*/=^<>\u00d7\u00f7\u2013\u2212]"  # +
    r"|\\(?:cdot|times|div|[lg]eq?|equiv|pm)\b"  # \cdot
    r"|\b(?:x|times|plus|minus|divided by)\b"  # plus
)
_OPERATOR_BEFORE = re.compile(rf"(?:{_OPERATOR}|\dx|\\[dt]?(?:frac|binom)|\\sqrt|\}}\{{)[\s(\\${{]*\Z")
"""What comes before an operand, such as "3 + " or the opening of a fraction."""
_OPERATOR_AFTER = re.compile(
    r"[\d,.]*\s?%"  # 20%
    rf"|[\d,.]*[ a-zA-Z]{{0,24}}[\s)}}]*(?:{_OPERATOR}|x\s?\$?\d|\()"  # "12 apples +", or "12(3)"
)
_AS_A_RESULT = re.compile(r"\d[^=\n]{0,30}=[\s\\$]*\Z")  # "3 + 4 = "
_PROPERTIES = (
    r"degree of|of degree|(?:which|what) (?:type|kind)|which of|quadrant|constant (?:term|coefficient)|coefficient of",
    r"how many (?:\w+ ){0,3}(?:solutions|roots|asymptotes|terms|points of intersection|intercepts)",
    r"number of (?:\w+ ){0,2}(?:solutions|roots|asymptotes|terms)|solution set",
    r"(?:sum|product) of (?:all )?(?:the |its )?(?:\w+ ){0,2}(?:roots|solutions|values|zeros)",
    r"(?:units|ones|last|tens) (?:two )?digits?",
    r"ratio of|what (?:fraction|percent)|by what factor|projection",
    r"slope of|period|amplitude|domain|range of|asymptote|(?:is|find) the center|[xy]\$?-coordinate|axis of symmetry",
    r"value of \S+ (?:\w+ ){1,3}(?:the )?(?:max|min)im",
)
_ASKS_FOR_A_PROPERTY = re.compile(rf"\b(?:{'|'.join(_PROPERTIES)})", re.IGNORECASE)
"""A request for a property, whose answer often stays the same when one of the question's numbers changes."""
_BOUND_IN_SYMBOLS = r"[<>]|\\[lg](?:eq?|t)|\\neq?"  # \le
_BOUND_IN_WORDS = r"(?:than|least|most|between|exceeds?|exceeding)(?: or equal to)?|between \S+ and"  # at least
_BOUND = re.compile(rf"(?:{_BOUND_IN_SYMBOLS}|{_BOUND_IN_WORDS})[\s$\\(-]*\Z")
_RELATION = re.compile(r"=|\\approx|\\equiv")
_GROUPS = re.compile(r"\b(?:divided|split|arranged|grouped|separated) (?:\w+ )?in(?:to)?\b|\b(?:groups|rows|teams) of")
_MOST_TO_COMBINE = 4
_FEW = 3
"""A question with so few numbers seldom has one to spare, so a mention in its solution is evidence enough."""


def evidence_for(problem: Problem) -> dict[Fraction, Evidence]:
    """Judge each number that the question gives in digits."""
    numbers = [value for value, _ in digit_positions(masked(problem.question, DIAGRAM))]
    used = _calculated_with(problem.solution) if problem.solution else set()
    gold, all_given = plain_value(problem.answer), [*numbers, *in_words(problem.question)]
    if not used and gold is not None and len(all_given) <= _MOST_TO_COMBINE:
        used = _needed_to_make(gold, all_given)
    if len(set(numbers) - {0, 1}) <= _FEW and problem.solution and formulas(problem.solution):
        used |= quantities(masked(problem.solution, DIAGRAM))
    equations = [problem.question[start:end] for start, end in formulas(problem.question)]
    equations = [each for each in equations if "=" in each and quantities(each) - {0, 1}]
    if len(equations) == 1 and len(set(numbers) - {0, 1}) <= _MOST_TO_COMBINE:  # it is all that there is to work from
        used |= quantities(equations[0])
    is_the_only_number = len(set(all_given) - {0, 1}) == 1
    if formulas(problem.question) and _ASKS_FOR_A_PROPERTY.search(problem.question) and not is_the_only_number:
        used = set()
    evidence = dict.fromkeys(numbers, Evidence.NONE)
    for value in numbers:
        if value in used:
            evidence[value] = Evidence.STRONG if value > 10 else Evidence.USED
    return evidence


def can_be_recovered(question: str, site: Site) -> bool:
    """Say whether a reader would know the number, or could work it out from the rest of the question."""
    others = [value for value, place in digit_positions(masked(question, DIAGRAM)) if place != site.start]
    return (
        _is_common_knowledge(question, site)
        or _is_in_a_stated_fact(question, site)
        or (not _is_in_an_expression(question, site) and _completes_a_total(question, site.value, others))
        or _follows_another(question, site.value, others)
        or "tabular" in question  # its rows can be counted
        or any(factorial(int(digits)) == site.value for digits in re.findall(r"(?<!\d)(\d\d?)!", question))
        or any(site.value in quantities(drawing) for drawing in DIAGRAM.findall(question))
    )


def _is_common_knowledge(question: str, site: Site) -> bool:
    """Say whether the number goes without saying before the words that follow it."""
    if not (words := _COMMON_KNOWLEDGE.get(site.value)):
        return False
    return bool(re.match(rf"\W{{0,6}}(?:text\W+)?(?:[a-z]+ )?(?:{words})(?![a-z])", question[site.end :], re.I))


def _follows_another(question: str, value: int, others: Sequence[Fraction]) -> bool:
    """Say whether it is one more than another number, as in "12 players each meet the other 11"."""
    return value - 1 in others and (value > 10 or bool(re.search(r"\b(?:other|between|inclusive)\b", question)))


def is_a_bound(question: str, site: Site) -> bool:
    """Say whether it only limits a range, as in "x > 3". Many other numbers would then give the same answer."""
    before, after = question[max(site.start - 40, 0) : site.start], question[site.end :]
    is_a_count = re.search(r"\b(?:how many|number of|sum of|probability|interval notation)\b", question, re.IGNORECASE)
    if is_a_count and (site.value > 10 or not site.in_formula):
        return False  # what is counted or added up depends on where it ends
    return bool(_BOUND.search(before) or re.match(r"[\s$]*(?:[<>]|\\[lg](?:eq?|t)\b)", after))


def _calculated_with(solution: str) -> set[Fraction]:
    """Return the numbers that stand beside an operator, and were not first the result of another calculation."""
    operands: set[Fraction] = set()
    results: set[Fraction] = set()
    solution = masked(solution, DIAGRAM)
    for value, start in digit_positions(solution):
        before = solution[max(start - 40, 0) : start]
        is_acted_on = _OPERATOR_AFTER.match(solution, start)
        if _AS_A_RESULT.search(before) and not is_acted_on:
            results |= {value} - operands
        elif is_acted_on or _OPERATOR_BEFORE.search(before):
            operands.add(value)
            if value < 1:  # 20% is written as 0.2
                operands.add(100 * value)
    return operands - results


def _needed_to_make(gold: Fraction, numbers: Sequence[Fraction]) -> set[Fraction]:
    """Return the numbers that every way of making the gold by arithmetic uses, if it takes nearly all of them."""
    places = range(len(numbers))
    ways = [
        set(chosen)
        for size in places
        for chosen in combinations(places, size + 1)
        if gold in _made_of(tuple(sorted(numbers[place] for place in chosen)))
    ]
    # With four numbers, some way to make a small gold turns up by chance.
    is_telling = ways and (min(map(len, ways)) < _MOST_TO_COMBINE or gold > 100)
    return {numbers[place] for place in set.intersection(*ways)} if is_telling else set()


def _made_of(numbers: tuple[Fraction, ...]) -> frozenset[Fraction]:
    """Return the size of all that the four operations make of these numbers, each used once."""
    if len(numbers) == 1:
        return frozenset(numbers)
    found: set[Fraction] = set()
    for first, second in combinations(range(len(numbers)), 2):
        a, b = numbers[first], numbers[second]
        rest = [number for place, number in enumerate(numbers) if place not in (first, second)]
        results = {a + b, abs(a - b), a * b}
        if a and b:
            results |= {a / b, b / a}
        for result in results:
            found |= _made_of(tuple(sorted([*rest, result])))
    return frozenset(found)


def _formula_around(question: str, site: Site) -> str:
    return next((question[start:end] for start, end in formulas(question) if start < site.start < end), "")


def _is_in_an_expression(question: str, site: Site) -> bool:
    """Say whether it shares a formula with another number, and is not a quantity that is given alone."""
    return len(quantities(_formula_around(question, site))) > 1 and "\\circ" not in question


def _is_in_a_stated_fact(question: str, site: Site) -> bool:
    """Say whether it is in an equation with no unknown, which says what each of its numbers is.

    An example is "given that $2^{10} = 1024$".
    """
    if formula := _formula_around(question, site):
        return bool(_RELATION.search(formula)) and not re.search(r"[a-zA-Z?]", symbols(formula))
    sentence = re.split(r"[.?!]\s", question[: site.start])[-1] + re.split(r"[.?!]\s", question[site.start :])[0]
    return bool(re.search(r"\d[\s)!]*=\s*\d[\d,.]*(?:\W*\Z|,)", sentence))


def _completes_a_total(question: str, value: int, others: Sequence[Fraction]) -> bool:
    """Say whether it is a total whose parts are given, one of those parts, or follows from Pythagoras or a ratio."""
    shares = [Fraction(digits) for digits in re.findall(r"(\d{1,3}(?:\.\d+)?)\s*\\?(?:%|percent)", question)]
    if value in shares and len(shares) > 1 and sum(shares) == 100:
        return True
    others = [*others, *in_words(question)]
    names_a_total = re.search(r"\btotal of\b|\bof (?:them|which)", question)
    for parts in _small_groups(others):
        *rest, largest = sorted([Fraction(value), *parts])
        is_a_sum = sum(rest) == largest and (names_a_total or largest > 10 or len(parts) == len(others))
        is_pythagorean = len(rest) == 2 and sum(side**2 for side in rest) == largest**2
        is_a_product = len(rest) == 2 and rest[0] * rest[1] == largest and _GROUPS.search(question)
        is_proportional = (
            len(rest) == 3
            and rest[0] * largest == rest[1] * rest[2]
            and re.search("similar|parallel|proportion", question)
        )
        if is_a_sum or is_a_product or is_pythagorean or is_proportional:
            return True
    return False


def _small_groups(numbers: Sequence[Fraction]) -> Iterator[Sequence[Fraction]]:
    for size in (2, 3):
        yield from combinations(numbers[:10], size)
