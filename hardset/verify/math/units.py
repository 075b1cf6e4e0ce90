"""Taking the words and signs off a value: units, scale words, percent and degrees."""

import re
from typing import NamedTuple

from hardset.verify.math.latex import is_word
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
    "lb": "pound",
    "oz": "ounce",
    "hr": "hour",
    "h": "hour",
    "hz": "hertz",
    "min": "minute",
    "sec": "second",
    "s": "second",
    "sq": "square",
    "squared": "square",
    "2": "square",
    "cubed": "cubic",
    "3": "cubic",
    "mph": "mile hour",
    "kph": "kilometer hour",
    "rad": "radian",
    "usd": "dollar",
}
_FILLER = {"per", "an", "a", "of", "the", "unit", "each", "in", "total"}
# A word that changes or weakens a value is no unit of it.
_QUALIFIER = re.compile(
    r"\b(?:or|and|not|no|to|than|more|less|fewer|least|most|over|under|above|below|plus|minus|times \w+|factorial"
    r"|maybe|perhaps|if|unless|except|halves|thirds?|fourths?|fifths?|tenths?|hundredths?|thousandths?|myriad|lakh|crore)\b"
)
_LEAD = re.compile(
    r"(?:(?:only|exactly|about|approximately|just|is|the answer is|answer:?)\s+|\\approx\s*)+(?=[^a-zA-Z]|[a-zA-Z]\b)",
    re.I,
)
_TAIL = re.compile(r"(?:(?<=[\d})\]%°]) ?|(?<=\\pi) )([a-zA-Z]{2,})(?:[ /-]{1,3}[a-zA-Z]+| ?\^\{-?[123]\}|\.)*\Z")
_GLUED = {"cm", "mm", "km", "kg", "ft", "mph"}
_THOUSANDS = re.compile(r"(-?[1-9]\d{0,2}(?:,\d{3})+)(?![\d,])")


class Quantity(NamedTuple):
    value: str
    unit: frozenset[str]
    percent: bool
    degrees: bool


def starts_with_thousands(text: str) -> bool:
    """Whether the text is one number whose commas all mark thousands, perhaps with a unit."""
    found = _THOUSANDS.match(text)
    return bool(found and "," not in text[found.end() :])


def quantity(text: str) -> Quantity:
    if lead := _LEAD.match(text):
        text = text[lead.end() :]
    if spelt := NUMBER_WORDS.match(text.lower()):
        text = (
            f"{word_value(spelt[0])}{text[spelt.end() :]}"
            if not re.match("half|twi|thri|doub|trip", spelt[0])
            else text
        )
    if starts_with_thousands(text):
        text = text.replace(",", "")
    text = re.sub(r"(?<=\d)(?: |\^\{ ?)?(?:st|nd|rd|th)\b(?: ?\})?", "", text)
    words: list[str] = []
    if (tail := _TAIL.search(text)) and _is_unit(tail):
        text, words = text[: tail.start()].strip(), re.findall(r"[a-z]+|\d", tail[0].lower())
    text, percent = text.removesuffix("%").strip(), text.endswith("%")
    degrees = bool(re.fullmatch(r"[^°]*° ?[CF]?", text)) and not re.search(r"\\(?:sin|cos|tan|cot|sec|csc)", text)
    if degrees:
        text = text.partition("°")[0].strip()
    while words and words[0].removesuffix("s") in SCALES:
        text = f"({text})*{SCALES[words.pop(0).removesuffix('s')]}"
    return Quantity(text, _canonical(words), percent, degrees)


def _is_unit(tail: re.Match[str]) -> bool:
    first, words = tail[1], tail[0].lower().strip()
    if not tail[0].startswith(" "):
        return first in _GLUED
    if _QUALIFIER.search(words) or words in ("squared", "cubed"):
        return False
    beyond_scales = re.sub(rf"^(?:(?:{'|'.join(SCALES)})s? ?)*", "", words)
    return (is_word(first) or first.lower().removesuffix("s") in _ALIASES) and not NUMBER_WORDS.search(beyond_scales)


def _canonical(words: list[str]) -> frozenset[str]:
    singular = (word if word in _ALIASES else word.removesuffix("s").replace("tre", "ter") for word in words)
    return frozenset(" ".join(_ALIASES.get(word, word) for word in singular).split()) - _FILLER
