"""The quantities of a text as a reader takes them: "75%" is "three quarters", and "half an hour" is "30 minutes"."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

from hardset.augment.markup import DIAGRAM, formulas, masked
from hardset.verify.math.quantities import SCALES, SINGLE_NUMBER_WORDS, word_value

_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth".split()  # noqa: SIM905
_PLACES = {word: place for place, word in enumerate(_ORDINALS, 1)} | {"twentieth": 20, "hundredth": 100}
_PARTS = {word: n for word, n in _PLACES.items() if n > 2} | {"half": 2, "halve": 2, "quarter": 4}
_MULTIPLES = {"twice": 2, "doubl": 2, "thrice": 3, "tripl": 3, "trebl": 3, "quadrupl": 4, "quintupl": 5, "sextupl": 6}
_ALLUSIONS = _PLACES | {"single": 1, "once": 1, "both": 2, "pair": 2, "couple": 2, "duo": 2, "twin": 2, "trio": 3}
_ALLUSIONS |= {"quartet": 4, "quintet": 5, "no": 0, "none": 0, "squared": 2, "square": 2, "cubed": 3, "cube": 3}
_SIZES = {
    "time": {"second|sec": 1, "minute|min": 60, "hour|hr": 3600, "day": 86400, "week": 604800, "fortnight": 1209600},
    "calendar": {"month": 1, "year|yr": 12, "decade": 120, "century|centuries": 1200},
    "money": {"cent": 1, "dollar|buck": 100},
    "imperial": {"inch|inches": 1, "foot|feet|ft": 12, "yard": 36, "mile": 63360},
    "metric": {"millimeter|mm": 1, "centimeter|cm": 10, "meter|m": 1000, "kilometer|km": 10**6},
    "weight": {"ounce|oz": 1, "pound|lb": 16},
    "mass": {"milligram|mg": 1, "gram|g": 1000, "kilogram|kg|kilo": 10**6},
    "volume": {"milliliter|ml": 1, "liter": 1000},
    "capacity": {"cup": 1, "pint": 2, "quart": 4, "gallon": 16},
}


class Unit(NamedTuple):
    """A unit measures one kind of quantity, and has a size in the smallest unit of that kind."""

    kind: str
    size: int


UNITS: dict[str, Unit] = {
    name: Unit(kind, size)
    for kind, sizes in _SIZES.items()
    for names, size in sizes.items()
    for name in names.split("|")
}

_SMALL, _SCALE = "|".join(SINGLE_NUMBER_WORDS), "|".join(SCALES)
_TENS = "|".join(word for word in SINGLE_NUMBER_WORDS if word.endswith("ty"))
_BELOW_100 = rf"(?:(?:{_TENS})[ -](?:one|two|three|four|five|six|seven|eight|nine)|{_SMALL})\b"  # twenty-one
_AFTER_A_SCALE = r"(?:(?<=dred)|(?<=sand)|(?<=lion))"  # after hundred, thousand or million
_WORDS = (  # two hundred and five
    rf"(?:{_BELOW_100}|(?:{_SCALE})\b)(?:[ -](?:{_SCALE})\b|{_AFTER_A_SCALE},? (?:and )?{_BELOW_100}){{0,12}}"
)
_GROUPED_DIGITS = r"\d{1,3}(?:(?:,|\{,\}|,\\!|\\,)\d{3}){1,9}(?!\d)(?:\.\d{1,30})?"  # 1,250.5
_DIGITS = _GROUPED_DIGITS + r"|\d{0,99}\.\d{1,99}|\d{1,99}"  # or 0.5, or 12
_PART = rf"(?:{'|'.join(_PARTS)})[sd]?\b"  # thirds
_WHOLE_PART = r"(?:(?P<whole>\b\d{1,9})[ -]?(?:and )?)??"  # the 2 of "2 1/2"
_LATEX_FRACTION = (  # \frac{1}{2} or \frac12
    r"\\[dt]?frac\s*(?:\{(?P<top>\d{1,30})\}|(?P<top1>\d))\s*(?:\{(?P<under>\d{1,30})\}|(?P<under1>\d))"
)
_SLASH_FRACTION = r"(?<![\d.,^])(?P<top2>\d{1,9}) ?/ ?(?P<under2>\d{1,9})(?![\d^]|[.,]\d)"  # 1/2
_FORMS = (
    r"(?P<clock>\b\d\d?):00\b",  # 9:00
    rf"{_WHOLE_PART}(?:{_LATEX_FRACTION}|{_SLASH_FRACTION})",  # 2 1/2
    rf"\b(?:(?P<parts>an?|another|{_SMALL})[ -](?P<part>{_PART})|(?P<half>hal(?:f|ve[sd]?))\b)",  # two thirds, half
    rf"(?P<digits>{_DIGITS})",  # 1,250
    rf"\b(?P<words>{_WORDS})",  # twenty-one
    rf"\b(?P<fold>{_SMALL})fold\b",  # threefold
    rf"\b(?P<multiple>{'|'.join(_MULTIPLES)})(?:e[sd]?|ing)?\b",  # twice, doubled
    rf"\b(?P<allusion>{'|'.join(_ALLUSIONS)})\b",  # both, pair
    rf"\b(?P<article>an?|per|each|every)(?= (?:{'|'.join(UNITS)})\b)",  # the "an" of "an hour"
    r"\b(?P<before_span>the|his|her|their)(?= (?:fortnight|decade)\b)",  # the "the" of "the fortnight"
)
_MENTION = re.compile("|".join(_FORMS))
_AND_A_HALF = re.compile(r"[ -]and[ -](?:a|one)[ -]half\b")
_SCALED = re.compile(rf"(?:[ -](?:of )?(?:an? )?|)(?P<scale>{_SCALE})s?\b|(?P<k>k)\b(?! ?[-+=^$])")
"""What multiplies the number before it: " million", " of a million", or the k of "5k"."""
_PERCENT = re.compile(r"\$?\s?(?:\\?%|per ?cent(?:age[ -]points?)?\b)")
_UNIT = re.compile(r"(?:\$|\\\)|\\text\{|[ -]|of |an? |more |extra |additional ){0,5}([a-z]+)")
"""The word that a number counts, past any filler: the "hours" of " more hours"."""
_ONLY_NAMES = re.compile(r"\b(?:the|these|those|all|his|her|their|its|your|other|same|between)(?: [a-z]+)? \Z")
"""What comes before a number that only names things which are known already, as in "the two boys"."""
_SIGN = re.compile(r"(?:(?:\A|[\s($])[-\u2212]\$?|\bnegative \$?)\Z")
_GLYPHS = {0xBD: " 1/2", 0xBC: " 1/4", 0xBE: " 3/4", 0x2153: " 1/3", 0x2154: " 2/3", 0xB2: "^2", 0xB3: "^3", 0xA0: " "}
_MOST_PARTS = 4


@dataclass(frozen=True, slots=True, eq=False)
class Mention:
    """A mention is one place where a text gives a quantity."""

    value: Fraction
    text: str
    start: int
    unit: Unit | None = None
    is_firm: bool = True
    """Whether it is surely a quantity. "one", "the two", "both", "a day" and "the third" may be manners of speaking."""
    in_formula: bool = False
    is_negative: bool = False
    noun: str = ""
    """The word after the number."""
    also: frozenset[object] = frozenset()
    """Other readings: 3 for "a third", or the whole of "1 hour and 30 minutes"."""

    def readings(self) -> set[object]:
        """Return all that it may stand for: its value, its other readings, and its size in the smallest unit."""
        readings: set[object] = {self.value, *self.also}
        if self.unit:
            readings.add((self.unit.kind, self.value * self.unit.size))
        return readings


def normalised(text: str) -> str:
    """Return the text in the form that a mention's `start` refers to."""
    return masked(text.translate(_GLYPHS), DIAGRAM).lower().replace("metre", "meter").replace("litre", "liter")


def unit_of(word: str) -> Unit | None:
    return UNITS.get(word) or (UNITS.get(word.removesuffix("s")) if len(word) > 2 else None)


def mentions(text: str) -> list[Mention]:
    """Return the text's quantities, in order. Both parts of "1 hour and 30 minutes" may also be read as the whole."""
    text = normalised(text)
    found = list(_scanned(text))
    first = 0  # of the latest run of parts, such as "1 day, 2 hours and 3 minutes"
    for last in range(1, len(found)):
        if not _is_next_part(found[last - 1], found[last], text):
            first = last
        for start in range(max(first, last + 1 - _MOST_PARTS), last):
            parts = found[start : last + 1]
            units = [each.unit for each in parts if each.unit]
            size = sum(each.value * unit.size for each, unit in zip(parts, units, strict=True))
            found[start : last + 1] = [replace(each, also=each.also | {(units[0].kind, size)}) for each in parts]
    return found


def _is_next_part(one: Mention, other: Mention, text: str) -> bool:
    gap = text[one.start + len(one.text) : other.start]
    are_of_one_kind = one.unit and other.unit and one.unit.kind == other.unit.kind
    return bool(are_of_one_kind and re.fullmatch(r" ?\w+,?(?: and)? ", gap))


def _scanned(text: str) -> Iterator[Mention]:
    """Give each number in a normalised text, with the scale, percent sign or unit that follows it."""
    spans, place = formulas(text), 0
    while found := _MENTION.search(text, place):
        start, place = found.span()
        value, also = _value(found), set[object]()
        if half := _AND_A_HALF.match(text, place):
            value, place = value + Fraction(1, 2), half.end()
        before = text[max(start - 24, 0) : start]
        in_formula = any(opens < start < closes for opens, closes in spans)
        if not found["allusion"] and (scale := _SCALED.match(text, place)) and not (in_formula and scale["k"]):
            value, place = value * SCALES.get(scale["scale"], 1000), scale.end()
        if percent := _PERCENT.match(text, place):
            value, place = value / 100, percent.end()
        following = _UNIT.match(text, place)
        noun = following[1] if following else ""
        is_money = (not in_formula and before.endswith("$")) or before.endswith("\\$")
        unit: Unit | None
        if is_money:
            unit = UNITS["dollar"]
        elif in_formula and len(noun) < 2:  # the m of $3m$ is a variable
            unit = None
        else:
            unit = unit_of(noun)
        if unit and following and not is_money and (half := _AND_A_HALF.match(text, following.end())):
            value, place = value + Fraction(1, 2), half.end()
        also |= _other_readings(found, value, text[place : place + 30])
        is_negative = bool(_SIGN.search(before)) and not in_formula and not re.search(r"[\d%)] -\Z|\n\s*-\Z", before)
        is_firm = _is_firm(found, value, before, text[place : place + 12], unit)
        yield Mention(value, text[start:place], start, unit, is_firm, in_formula, is_negative, noun, frozenset(also))


def _value(found: re.Match[str]) -> Fraction:
    if top := found["top"] or found["top1"] or found["top2"]:
        under = int(found["under"] or found["under1"] or found["under2"])
        return int(found["whole"] or 0) + Fraction(int(top), under or 1)
    if found["part"]:
        return Fraction(word_value(found["parts"]) or 1, _PARTS.get(found["part"]) or _PARTS[found["part"][:-1]])
    if digits := found["digits"] or found["clock"]:
        return Fraction(re.sub(r"[^\d.]", "", digits))
    if words := found["words"] or found["fold"]:
        return Fraction(word_value(words.replace(",", "")))
    if found["half"]:
        return Fraction(1, 2)
    word = found[found.lastgroup or 0]
    return Fraction((_MULTIPLES | _ALLUSIONS).get(word, 1))  # an article stands for 1


def _other_readings(found: re.Match[str], value: Fraction, after: str) -> set[object]:
    if found["part"] and found["parts"].startswith("a"):  # "a third" may be the third one
        return {1 / value}
    if found["part"] and found["part"].startswith("quarter"):  # or coins
        return {value * 4}
    if value and re.match(r" times (?:fewer|less|smaller|slower|shorter|younger)", after):
        return {1 / value}
    return set()


def _is_firm(found: re.Match[str], value: Fraction, before: str, after: str, unit: Unit | None) -> bool:
    """Say whether the match is surely a quantity, and no manner of speaking."""
    if found.lastgroup in ("allusion", "article", "before_span") or (found["words"] == "one" and value == 1):
        return False
    if found["part"] and found["parts"].startswith("a"):
        return after.startswith((" of", " as", " th", " more", " less")) or bool(unit)
    if found["half"]:
        return not re.search(r"\b(?:other|second|in) \Z", before)
    return not (found["words"] and value <= 10 and not unit and _ONLY_NAMES.search(before))
