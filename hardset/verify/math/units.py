"""Taking the words and signs off a value: units, scale words, percent and degrees."""

import re
from itertools import pairwise
from typing import NamedTuple

from hardset.verify.math import chinese
from hardset.verify.math.latex import PLAIN_NUMBER, UNIT_MARK, is_word
from hardset.verify.math.quantities import NUMBER_WORDS, SCALES, word_value
from hardset.verify.math.unit_names import CAPITALS, FILLER, MEASURES, MODIFIERS, NAMES, POWERS

_PER = frozenset({"per", "a", "an", "each", "every"})
_SCALES_OF_HEAT = frozenset({"celsius", "fahrenheit", "kelvin"})
_BARE = {"cm", "mm", "km", "kg", "ft", "mph"}
"""Abbreviations that are units even outside `\\text`, where other letters would be variables."""
# A word that changes or weakens a value is no unit of it.
_HEDGE_OR_OPERATION = (  # "or more", "times two"
    r"or|and|not|no|to|is|than|least|most|below|plus|minus|times \w+|factorial|maybe|perhaps|if|unless|except"
)
_DENOMINATOR = r"halves|thirds?|(?:four|fif|six|seven|eigh|nin|ten|twelf|hundred|thousand|[mb]illion)ths?"  # "fifths"
_QUALIFIER = re.compile(rf"\b(?:{_HEDGE_OR_OPERATION}|{_DENOMINATOR}|lakh|crore)\b")
# "about ", "\approx " or "(B) ", before a value
_LEAD = re.compile(
    r"(?:(?:only|exactly|about|approximately|just|is|the answer is|answer:?)\s+|\\approx\s*|\([A-E]\) )+"
    r"(?=[^a-zA-Z]|[a-zA-Z]\b)",
    re.IGNORECASE,
)
_AFTER_A_VALUE = r"(?:(?<=[\d})\]%°]) ?|(?<=\\pi) )"  # the space in "5 km"
_MORE_OF_A_UNIT = r"(?:[ /-]{1,3}| ?\\cdot ?)[a-zA-Z]+| ?\^\{-?[123]\}|\."  # "/h", " per hour" or "^{2}"
_TAIL = re.compile(rf"{_AFTER_A_VALUE}([a-zA-Z]{{2,}})(?:{_MORE_OF_A_UNIT})*\Z")
_LONGEST_UNIT = 120
# "11 (jars)" and "15 (m)", but not the product "2(m)"
_IN_BRACKETS = re.compile(r"(?<=[\d}%°])( ?)\( ?([^\W\d_][^()]{0,40}?) ?\)\Z")
# "9 页" and "3.5 万元"
_CHINESE_TAIL = re.compile(rf"(?<=[\da-z}})%°]) ?(?P<scale>{chinese.SCALE})? ?(?P<unit>[{chinese.HAN}/]{{0,12}})\Z")
_CHINESE_WORD = re.compile(
    "|".join([*sorted((name for name in NAMES if not name.isascii()), key=len, reverse=True), "."])
)
# "MW" is not "mW"
_MEGA = re.compile(rf"\bM(?=(?:W|J|V|N|m|g|Pa|Hz|eV)(?:{UNIT_MARK})?\b)")
_CAPITAL = re.compile(rf"\b({'|'.join(CAPITALS)}){UNIT_MARK}")
# "12 (%)" and "60 (°C)". Of "12 ($)" only the brackets are left.
_SIGN_IN_BRACKETS = re.compile(r"(?<=\d) ?\( ?(%|° ?[CF]?|) ?\)\Z")
# "7 m", where m might be a variable
_LOOSE_ABBREVIATION = re.compile(r"-?[\d.,]+ ([a-zA-Z]{1,3})(?:/[a-z]{1,3})?(?:\^\{[23]\})?")
# What follows the end of a box or formula: "}$ quarts of milk"
_END_OF_A_FORMULA = r"(?:[}$*]|\\[)\]]| ){0,6}"  # "}$ "
_UP_TO_FOUR_WORDS = r"(?<= )(?P<words>[a-zA-Z]+(?: [a-zA-Z]+){0,3})"  # "quarts of milk"
_UNIT_AFTER = re.compile(rf"{_END_OF_A_FORMULA}(?:{_UP_TO_FOUR_WORDS}|(?P<chinese>[{chinese.HAN}]{{1,6}}))")
_NO_NOUNS = frozenset({"always", "does", "equals", "follows", "gives", "holds", "means", "remains", "works"})
_ANY_THINGS = frozenset({"items", "objects", "pieces", "things"})
_ANNOUNCEMENT = re.compile(r"[Aa]nswer(?: is|:)[\s:*$]{0,8}(?:\\\( ?)?(?:\\boxed\{)?\Z")
_THOUSANDS = re.compile(r"(-?[1-9]\d{0,2}(?:,\d{3})+)(?![\d,])")


class Unit(NamedTuple):
    words: frozenset[str] = frozenset()
    divisors: frozenset[str] = frozenset()
    """The unit's words that follow "per" or a slash, or have a negative power."""


class Quantity(NamedTuple):
    value: str
    unit: Unit
    percent: bool
    degrees: bool

    def agrees_with(self, other: "Quantity") -> bool:
        """Say whether the units can be one. Either may be left off, and one may have more words than the other."""
        ours, theirs = self._words(), other._words()
        if not ours - POWERS or not theirs - POWERS:  # as in "7" or "7 square units"
            return not (ours & POWERS and theirs & POWERS) or ours & POWERS == theirs & POWERS
        if {"degree"} in (ours, theirs) and (ours | theirs) & _SCALES_OF_HEAT:  # the scale may be left off
            return True
        if _measures(ours) != _measures(theirs) or self.unit.divisors & MEASURES != other.unit.divisors & MEASURES:
            return False
        things, others = ours - MEASURES, theirs - MEASURES
        is_turned_over = (self.unit.divisors ^ other.unit.divisors) & things & others
        return (things <= others or others <= things) and not is_turned_over

    def _words(self) -> frozenset[str]:
        words = self.unit.words
        if self.percent:
            words |= {"%"}
        elif self.degrees:
            words |= {"degree"}
        return words - {"degree"} if words & _SCALES_OF_HEAT else words


def _measures(words: frozenset[str]) -> frozenset[str]:
    measures = words & (MEASURES | {"%"})
    return measures if measures - MODIFIERS else frozenset()


def starts_with_thousands(text: str) -> bool:
    """Say whether the text is one number whose commas all mark thousands, perhaps with a unit."""
    found = _THOUSANDS.match(text)
    return bool(found and "," not in text[found.end() :])


def quantity(text: str, expects_a_unit: bool = False) -> Quantity:
    """Take a normalised value apart. Where a unit is expected, the m of "7 m" is one, and no variable."""
    if PLAIN_NUMBER.fullmatch(text):
        return Quantity(text, Unit(), percent=False, degrees=False)
    loose = _LOOSE_ABBREVIATION.fullmatch(text) if expects_a_unit else None
    if loose and loose[1].lower() in NAMES:
        text = text[: loose.end(1)] + UNIT_MARK + text[loose.end(1) :]
    if not text.isascii():
        text = chinese.from_its_number(text)
    if text.endswith(")"):
        text = _SIGN_IN_BRACKETS.sub(r"\1", text)
    if lead := _LEAD.match(text):
        text = text[lead.end() :]
    spelt = NUMBER_WORDS.match(text.lower())
    if spelt and not re.match("half|twi|thri|doub|trip", spelt[0]):
        text = f"{word_value(spelt[0])}{text[spelt.end() :]}"
    if starts_with_thousands(text):
        text = text.replace(",", "")
    text = re.sub(r"(?<=\d)(?: |\^\{ ?)?(?:st|nd|rd|th)\b(?: ?\})?", "", text)
    text = re.sub(r"° ?([CF])\Z", rf"° \1{UNIT_MARK}", text)
    text = _with_unit_unbracketed(text)
    text, words = _chinese_unit_apart(text) if chinese.has_chinese(text) else _unit_apart(text)
    text, percent = text.removesuffix("%").strip(), text.endswith("%")
    degrees = bool(re.fullmatch(r"[^°]*°", text)) and not re.search(r"\\(?:sin|cos|tan|cot|sec|csc)", text)
    if degrees:
        text = text.removesuffix("°").strip()
    while words and words[0].removesuffix("s") in SCALES:
        text = f"({text})*{SCALES[words.pop(0).removesuffix('s')]}"
    return Quantity(text, read_unit(words), percent, degrees)


def _with_unit_unbracketed(text: str) -> str:
    found = _IN_BRACKETS.search(text) if text.endswith(")") else None
    if found is None:
        return text
    space, inside = found.groups()
    first = re.split(r"[^a-zA-Z]", inside)[0]
    is_an_abbreviation = first.lower() in NAMES and (len(first) > 1 or (space and first in "mgshLl"))
    if is_an_abbreviation and not re.search(r"[-+*]", inside):
        inside = first + UNIT_MARK + inside[len(first) :]
    elif not (chinese.has_chinese(inside) or is_word(first)):
        return text
    return f"{text[: found.start()]} {inside}"


def _unit_apart(text: str) -> tuple[str, list[str]]:
    """Return the value, and the words of its unit."""
    tail = _TAIL.search(text, max(len(text) - _LONGEST_UNIT, 0))
    if not tail or not _is_unit(tail):
        return text, []
    spelling = _CAPITAL.sub(lambda found: CAPITALS[found[1]], _MEGA.sub("mega", tail[0]))
    spelling = spelling.replace("\\cdot", " ").replace(UNIT_MARK, "").replace("/", " per ")
    return text[: tail.start()].strip(), re.findall(r"[a-z]+|\d|-(?=\d)", spelling.lower())


def _chinese_unit_apart(text: str) -> tuple[str, list[str]]:
    tail = _CHINESE_TAIL.search(text)
    if not tail or chinese.QUALIFIER.search(tail["unit"]):
        return text, []
    value = text[: tail.start()]
    if tail["scale"]:
        value = f"({value})*{chinese.SCALES[tail['scale']]}"
    return value, _CHINESE_WORD.findall(tail["unit"].replace("/", "每"))


def has_another_unit(reply: str, given: str, gold: str) -> bool:
    """Say whether the reply goes on, after the answer `given`, with a unit that is not the normalised gold's.

    Words outside an answer may be anything, so they count only if one of the two units is a known measure, or if
    "the answer is" stands before them.
    """
    if re.fullmatch(r"\$[\d.,]+", given) and (measures := quantity(gold).unit.words & MEASURES):
        return "dollar" not in measures
    place = reply.rfind(given)
    after = _UNIT_AFTER.match(reply, place + len(given)) if place >= 0 else None
    if not after:
        return False
    ours = quantity(gold).unit.words
    if not ours:
        return False
    words = after["words"].lower().split() if after["words"] else _CHINESE_WORD.findall(after["chinese"])
    first = words[0]
    is_a_measure = first in NAMES or _name(first) in MEASURES
    is_a_plural = len(first) > 3 and re.fullmatch(r"[a-z]+[^isu]s", first) and first not in _NO_NOUNS
    is_announced = first not in _ANY_THINGS and _ANNOUNCEMENT.search(reply[max(place - 30, 0) : place])
    if first == "in" or not (is_a_measure or (is_a_plural and (ours & MEASURES or is_announced))):
        return False
    theirs = read_unit(words).words - POWERS - {"degree"}
    return bool(theirs and ours - POWERS) and not ours & theirs


def _is_unit(tail: re.Match[str]) -> bool:
    first, words = tail[1], tail[0].replace(UNIT_MARK, "").lower().strip()
    if not tail[0].startswith(" "):
        return first in _BARE
    if _QUALIFIER.search(words) or words in ("squared", "cubed"):
        return False
    beyond_scales = re.sub(rf"^(?:(?:{'|'.join(SCALES)})s? ?)*", "", words)
    is_language = (len(first) > 2 and is_word(first)) or first in _BARE or first in ("in", "mi", "lb", "lbs", "hrs")
    return is_language and not NUMBER_WORDS.search(beyond_scales)


def read_unit(words: list[str]) -> Unit:
    """Read the words after a value, in lower case, with "per" for a slash and "-" before a negative power."""
    names: list[str] = []
    for place, word in enumerate(words):
        is_an_inch = place == 0 or (len(words) <= 2 or words[place - 1] == "per")  # "5 eggs in all" has none
        if word != "in" or (is_an_inch and words[place + 1 : place + 2] not in (["all"], ["total"])):
            names += _name(word).split()
    divisors, is_below = set(), False
    for before, name in pairwise(["", *names]):
        is_below = is_below or before in _PER
        if is_below or name == "-":
            divisors.add(before if name == "-" else name)
    telling = frozenset(names) - FILLER - _PER - {"-"}
    return Unit(telling, telling & divisors - POWERS)


def _name(word: str) -> str:
    singular = word.removesuffix("s").replace("tre", "ter") or word
    if name := NAMES.get(word) or NAMES.get(singular):
        return name
    return re.sub(r"ie\Z", "y", re.sub(r"(?:(?<=x)|(?<=[cs]h)|(?<=ss))e\Z", "", singular))  # candies, boxes
