"""Taking the words and signs off a value: units, scale words, percent and degrees."""

import re
from typing import NamedTuple

from hardset.verify.math.latex import UNIT_MARK, is_word
from hardset.verify.math.quantities import NUMBER_WORDS, SCALES, word_value

_ALIASES = {
    "cm": "centimeter",
    "mm": "millimeter",
    "km": "kilometer",
    "dm": "decimeter",
    "m": "meter",
    "yd": "yard",
    "ft": "foot",
    "feet": "foot",
    "in": "inch",
    "inche": "inch",
    "mi": "mile",
    "kg": "kilogram",
    "g": "gram",
    "mg": "milligram",
    "ml": "milliliter",
    "l": "liter",
    "lb": "pound",
    "oz": "ounce",
    "hr": "hour",
    "h": "hour",
    "min": "minute",
    "sec": "second",
    "s": "second",
    "mph": "mile hour",
    "kph": "kilometer hour",
    "hz": "hertz",
    "sq": "square",
    "squared": "square",
    "2": "square",
    "cubed": "cubic",
    "3": "cubic",
    "rad": "radian",
    "n": "newton",
    "j": "joule",
    "w": "watt",
    "v": "volt",
    "k": "kelvin",
    "c": "celsius",
    "f": "fahrenheit",
    "usd": "dollar",
}
_POWERS = {"square", "cubic"}
_MEASURES = {*" ".join(_ALIASES.values()).split(), "cent", "day", "week", "month", "year", "gallon"}
_FILLER = {"per", "an", "a", "of", "the", "unit", "each", "total", "1"}
_BARE = {"cm", "mm", "km", "kg", "ft", "mph"}
"""Abbreviations that are units even outside `\\text`, where other letters would be variables."""
# A word that changes or weakens a value is no unit of it.
_QUALIFIER = re.compile(
    r"\b(?:or|and|not|no|to|is|than|least|most|below|plus|minus|times \w+|factorial|maybe|perhaps|if|unless|except"
    r"|halves|thirds?|(?:four|fif|six|seven|eigh|nin|ten|twelf|hundred|thousand|[mb]illion)ths?|lakh|crore)\b"
)
_LEAD = re.compile(
    r"(?:(?:only|exactly|about|approximately|just|is|the answer is|answer:?)\s+|\\approx\s*|\([A-E]\) )+"
    r"(?=[^a-zA-Z]|[a-zA-Z]\b)",
    re.IGNORECASE,
)
_TAIL = re.compile(
    r"(?:(?<=[\d})\]%°]) ?|(?<=\\pi) )([a-zA-Z]{2,})(?:(?:[ /-]{1,3}| ?\\cdot ?)[a-zA-Z]+| ?\^\{-?[123]\}|\.)*\Z"
)
_THOUSANDS = re.compile(r"(-?[1-9]\d{0,2}(?:,\d{3})+)(?![\d,])")


class Quantity(NamedTuple):
    value: str
    unit: frozenset[str]
    percent: bool
    degrees: bool

    def agrees_with(self, other: "Quantity") -> bool:
        """Measures must be the same where both give one. Of other words, one side may say more than the other."""
        ours, theirs = self._measures(), other._measures()
        if self.degrees and other.degrees:  # of a temperature, the scale may be left off
            ours, theirs = ours - {"°"}, theirs - {"°"}
        both_measure = (ours - _POWERS and theirs - _POWERS) or (
            ours & _POWERS and theirs & _POWERS and ours | theirs <= _POWERS
        )
        words, others = self.unit - _MEASURES, other.unit - _MEASURES
        return (not both_measure or ours == theirs) and (words <= others or others <= words)

    def _measures(self) -> frozenset[str]:
        signs = {"%"} if self.percent else {"°"} if self.degrees else set()
        return self.unit & _MEASURES or frozenset(signs)


def starts_with_thousands(text: str) -> bool:
    """Whether the text is one number whose commas all mark thousands, perhaps with a unit."""
    found = _THOUSANDS.match(text)
    return bool(found and "," not in text[found.end() :])


def quantity(text: str) -> Quantity:
    if lead := _LEAD.match(text):
        text = text[lead.end() :]
    if (spelt := NUMBER_WORDS.match(text.lower())) and not re.match("half|twi|thri|doub|trip", spelt[0]):
        text = f"{word_value(spelt[0])}{text[spelt.end() :]}"
    if starts_with_thousands(text):
        text = text.replace(",", "")
    text = re.sub(r"(?<=\d)(?: |\^\{ ?)?(?:st|nd|rd|th)\b(?: ?\})?", "", text)
    text = re.sub(r"° ?([CF])\Z", rf"° \1{UNIT_MARK}", text)
    words: list[str] = []
    if (tail := _TAIL.search(text)) and _is_unit(tail):
        spelling = tail[0].replace("\\cdot", " ").replace(UNIT_MARK, "").lower()
        text, words = text[: tail.start()].strip(), re.findall(r"[a-z]+|\d", spelling)
    text, percent = text.removesuffix("%").strip(), text.endswith("%")
    degrees = bool(re.fullmatch(r"[^°]*°", text)) and not re.search(r"\\(?:sin|cos|tan|cot|sec|csc)", text)
    if degrees:
        text = text.removesuffix("°").strip()
    while words and words[0].removesuffix("s") in SCALES:
        text = f"({text})*{SCALES[words.pop(0).removesuffix('s')]}"
    return Quantity(text, _canonical(words), percent, degrees)


def _is_unit(tail: re.Match[str]) -> bool:
    first, words = tail[1], tail[0].replace(UNIT_MARK, "").lower().strip()
    if not tail[0].startswith(" "):
        return first in _BARE
    if _QUALIFIER.search(words) or words in ("squared", "cubed"):
        return False
    beyond_scales = re.sub(rf"^(?:(?:{'|'.join(SCALES)})s? ?)*", "", words)
    is_language = (len(first) > 2 and is_word(first)) or first in _BARE or first in ("in", "mi", "lb", "lbs", "hrs")
    return is_language and not NUMBER_WORDS.search(beyond_scales)


def _canonical(words: list[str]) -> frozenset[str]:
    words = words[:1] + [word for word in words[1:] if word != "in" or len(words) <= 2]  # "in all" is no inch
    singular = (word if word in _ALIASES else word.removesuffix("s").replace("tre", "ter") for word in words)
    return frozenset(" ".join(_ALIASES.get(word, word) for word in singular).split()) - _FILLER
