"""Are two single values the same? Numbers, expressions, words, clock times, ratios and numerals in a base."""

import re
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple, Protocol

from hardset.verify.math.arithmetic import Number, evaluate
from hardset.verify.math.latex import has_prose, letters, split, squeezed
from hardset.verify.math.unit_names import MEASURES
from hardset.verify.math.units import Quantity, quantity, read_unit
from hardset.verify.math.words import same_words

_DECIMAL = re.compile(r"-?\d{0,300}\.(\d{1,300})")
_SHORT_NUMERAL = re.compile(r"-?\d{1,30}(?:\.\d{1,30})?")
_WITH_MINUTES = r"([01]?\d|2[0-4]) ?: ?([0-5]\d)(?: ?([ap])\.? ?m\.?)?"  # 13:30 or 1:30 p.m.
_ON_THE_HOUR = r"(\d\d?)() ?([ap])\.?m\.?"  # 1 pm
_CLOCK = re.compile(f"{_WITH_MINUTES}|{_ON_THE_HOUR}", re.IGNORECASE)
_DIGITS_IN_A_BASE = r"\(?(-?[A-F]*+\d[\dA-F]*+(?:\.[\dA-F]++)?)\)?"  # 1A3 or (101.1)
_BASE_AS_A_SUBSCRIPT = r"_ ?\{? ?\(?(\d+|[a-z]{3,})\)? ?\}?"  # _{16} or _{two}
_BASE_IN_WORDS = r"\(?base (\d+)\)?"  # (base 16)
_IN_BASE = re.compile(f"{_DIGITS_IN_A_BASE} ?(?:{_BASE_AS_A_SUBSCRIPT}|{_BASE_IN_WORDS})")
_CHOICE_LETTER = r"\(([A-J])\)|([A-J])(?:\Z|[.:](?= ))"  # "(B)", "B" or "B."
_CHOICE = re.compile(f"(?i:option |choice )?(?:{_CHOICE_LETTER})(?: (?P<value>[^()]+))?")
_LANDMARKS = re.compile(r"'|\\[Gg]amma|\b[A-Za-z]\(\d+\)")
"""What the parser would lose: it drops primes, takes both gammas for one, and reads I(0) as a product."""
_TOLD_TO_ROUND = r"\bround(?:ed|ing)? (?:to|your|off|it|the|up|down)\b|\bnearest\b|decimal place|significant [fd]ig"
# A question that asks for a measurement: "in km/h", "in $\mathrm{cm}$", "how many litres"
_ASKS_FOR_A_UNIT = re.compile(
    r"\b(?:in|[Hh]ow many) [$\\( ]{0,3}(?:\\?(?:mathrm|text)\{[~ ]?)?(?:square |cubic )?([a-z]{2,})"
)
_MONEY = frozenset({"dollar", "cent", "euro", "pound", "yuan", "yen", "rupee"})
_TOLD_THE_FORM = r"exact|fraction|radical|simplest|lowest terms|in terms of|precise"
_TOLD_TO_ESTIMATE = r"\bapproximate(?:ly)? (?:what|how|value)|\babout how\b|\bestimate the\b"


class Symbolic(Protocol):
    """A Symbolic back end makes the comparisons that arithmetic cannot settle."""

    def equal(self, one: str, other: str) -> bool: ...

    def same_equation(self, one: str, other: str) -> bool:
        """Say whether `one = 0` and `other = 0` differ only by a constant factor."""

    def value(self, text: str) -> Number | None:
        """Return the value of an expression that is a real constant."""


class _Time(NamedTuple):
    """A _Time is a time on the clock, as it was written."""

    hour: str
    minute: int
    half: str | None
    """The a of a.m. or the p of p.m., in either case, if one was written."""


class Values:
    """Values compares single values, by rules that depend on what the question asks for."""

    def __init__(self, question: str, symbolic: Symbolic) -> None:
        self._question = question
        self._symbolic = symbolic

    def same(self, gold: str, given: str) -> bool:
        if squeezed(gold) == squeezed(given):
            return True
        gold_clock, given_clock = _CLOCK.fullmatch(gold), _CLOCK.fullmatch(given)
        if gold_clock:
            time = _read_time(gold_clock)
            if time.half or not self._asks(r"\bratios?\b|\bodds\b"):
                return given_clock is not None and _same_time(time, _read_time(given_clock))
        if given_clock:
            time = _read_time(given_clock)
            if time.half:
                return time.minute == 0 and gold == time.hour
        if choice := _CHOICE.fullmatch(gold):
            chosen = _CHOICE.fullmatch(given)
            if chosen is None:  # the gold may give the option's value too
                return bool(choice["value"]) and self.same(choice["value"], given)
            letters_agree = (choice[1] or choice[2]) == (chosen[1] or chosen[2])
            return letters_agree and not re.search(r"\b[A-J]\b", chosen["value"] or "")
        gold_in_base, given_in_base = _IN_BASE.fullmatch(gold), _IN_BASE.fullmatch(given)
        if gold_in_base or given_in_base:
            if not gold_in_base and not self._asks(r"\bbase\b|binary|octal|hexadecimal|\d_\{?\d"):
                return False
            gold_digits = gold_in_base[1] if gold_in_base else gold
            given_digits = given_in_base[1] if given_in_base else given
            bases = {found[2] or found[3] for found in (gold_in_base, given_in_base) if found}
            return gold_digits.lstrip("0") == given_digits.lstrip("0") and len(bases) == 1
        one = quantity(gold)
        other = quantity(given, expects_a_unit=bool(one.unit.words) and not letters(one.value))
        # Against a gold with variables, what looks like a word may be their product.
        are_words = _is_words(one.value) or (_is_words(other.value) and not letters(one.value))
        if are_words or "\\emptyset" in (gold, given):
            return same_words(gold, given, self._question)
        return one.agrees_with(other) and self._same_quantity(one, other)

    def _asks(self, pattern: str) -> bool:
        return bool(re.search(pattern, self._question, re.IGNORECASE))

    def _same_quantity(self, gold: Quantity, given: Quantity) -> bool:
        golds, givens = split(gold.value, ":"), split(given.value, ":")
        if len(golds) > 2 or len(givens) > 2:
            pairs = zip(golds[1:], givens[1:], strict=False)
            cross = ((f"({a})*({givens[0]})", f"({b})*({golds[0]})") for a, b in pairs)
            return len(golds) == len(givens) and evaluate(givens[0]) != 0 and all(self._equal(*pair) for pair in cross)
        one, other = (terms[0] if len(terms) == 1 else f"({terms[0]})/({terms[1]})" for terms in (golds, givens))
        # A sign on one side only may have been left off the other, or may stand for its factor.
        readings = [(one, other)]
        if gold.percent != given.percent:
            readings.append((one, f"({other})*100" if gold.percent else f"({other})/100"))
        if gold.degrees != given.degrees and "\\pi" in (other if gold.degrees else one):
            readings = [(one, f"({other})*180/\\pi" if gold.degrees else f"({other})*\\pi/180")]
        return any(self._equal(*pair) or self._rounds_to(*pair) for pair in readings)

    def _equal(self, gold: str, given: str) -> bool:
        if squeezed(gold) == squeezed(given):
            return True
        if not gold or not given or "\\infty" in gold + given:
            return squeezed(gold).lstrip("+") == squeezed(given).lstrip("+")
        if set(_LANDMARKS.findall(gold)) != set(_LANDMARKS.findall(given)) or re.search(r"(?<![\w^])\d+ \d", given):
            return False
        one, other = evaluate(gold), evaluate(given)
        if one is not None and other is not None:
            if isinstance(one, Fraction) and isinstance(other, Fraction):
                return one == other
            size, gap = abs(Fraction(one)), abs(Fraction(one) - Fraction(other))
            if gap * 10**45 > size:
                return False
            if 0 < size < 10**25:  # beyond that, fifty digits do not reach down to a small term
                return True
        return self._symbolic.equal(gold, given)

    def _rounds_to(self, gold: str, given: str) -> bool:
        """Say whether one value is a decimal that stands for the other, which no decimal can write out."""
        if _DECIMAL.fullmatch(gold):
            _, digits = _precision(gold)
            if digits >= 15:  # a float's noise, as in 0.30000000000000004
                value = self._constant(given)
                if value is not None and abs(Fraction(gold) - Fraction(value)) * 10**13 <= abs(Fraction(gold)):
                    return True
            if (_looks_rounded(gold) or self._asks(_TOLD_TO_ROUND)) and self._approximates(gold, given):
                return True
        if _DECIMAL.fullmatch(given) and self._approximates(given, gold, least_digits=6):
            return True
        return self._is_a_fair_rounding(gold, given)

    def _is_a_fair_rounding(self, gold: str, given: str) -> bool:
        """Say whether the question leaves the precision open, and the answer is the gold, rightly rounded."""
        if not _SHORT_NUMERAL.fullmatch(given) or (_SHORT_NUMERAL.fullmatch(gold) and "." not in gold):
            return False
        places, digits = _precision(given)
        value = self._constant(gold) if digits >= 3 else None
        if value is None or abs(Fraction(given) - Fraction(value)) >= Fraction(1, 2 * 10**places):
            return False
        is_an_estimate = self._asks(_TOLD_TO_ESTIMATE)
        is_a_measurement = digits >= 4 and places > 0 and self._asks_for_a_measurement()
        if not (is_an_estimate or is_a_measurement) or self._asks(f"{_TOLD_TO_ROUND}|{_TOLD_THE_FORM}"):
            return False
        terminates = isinstance(value, Fraction) and pow(10, 64, value.denominator) == 0
        return not terminates or is_an_estimate or _looks_rounded(gold)

    def _asks_for_a_measurement(self) -> bool:
        """Say whether the question's last sentence names a unit to answer in. Money is counted, and not measured."""
        last_sentence = re.split(r"[.?!]\s+(?=[A-Z])", self._question)[-1]
        units = read_unit(_ASKS_FOR_A_UNIT.findall(last_sentence)).words
        return bool(units & MEASURES - _MONEY)

    def _approximates(self, decimal: str, exact: str, least_digits: int = 0) -> bool:
        places, digits = _precision(decimal)
        if digits < least_digits or (least_digits and places < 4) or not re.search(r"\.\d*[1-9]", decimal):
            return False
        value = self._constant(exact)
        if value is None:
            return False
        is_long = False
        if _DECIMAL.fullmatch(exact):
            _, exact_digits = _precision(exact)
            is_long = digits >= 6 and exact_digits > 6
        terminates = isinstance(value, Fraction) and pow(10, 64, value.denominator) == 0
        if terminates and not is_long:
            return False  # a different decimal is then a different number
        return abs(Fraction(decimal) - Fraction(value)) <= Fraction(1, 2 * 10**places)

    def _constant(self, text: str) -> Number | None:
        if letters(text) - {"e"}:
            return None
        value = evaluate(text)
        return self._symbolic.value(text) if value is None else value


def _precision(decimal: str) -> tuple[int, int]:
    """Count a decimal's places and its significant digits."""
    return len(decimal.partition(".")[2]), len(Decimal(decimal).as_tuple().digits)


def _looks_rounded(gold: str) -> bool:
    if not _DECIMAL.fullmatch(gold):
        return False
    places, digits = _precision(gold)
    is_familiar = Fraction(gold).denominator in (4, 8)  # 1.75 and 0.125 are nearly always meant exactly
    return places >= 2 and digits >= 3 and not is_familiar


def _read_time(clock: re.Match[str]) -> _Time:
    hour, minute, half, lone_hour, _, half_of_lone_hour = clock.groups()
    return _Time(hour or lone_hour, int(minute or 0), half or half_of_lone_hour)


def _same_time(gold: _Time, given: _Time) -> bool:
    gold_hour, given_hour = int(gold.hour), int(given.hour)
    if gold.minute != given.minute or gold_hour % 12 != given_hour % 12:
        return False
    if not (gold.half or given.half):  # 1:30 and 13:30 may then as well be two durations
        return gold_hour == given_hour
    return len({_half_of_day(gold), _half_of_day(given)} - {None}) == 1


def _half_of_day(time: _Time) -> str | None:
    """Return "a" for a.m. and "p" for p.m., or None if the time could be either."""
    if time.half:
        return time.half.lower()
    hour = int(time.hour)
    if hour in (0, 24):
        return "a"
    return "p" if hour > 12 else None


def _is_words(text: str) -> bool:
    """Say whether the text is language, or a name such as ABC, where the order of the letters matters."""
    return has_prose(text) or bool(re.fullmatch(r"[A-Z]{2,}", text))
