"""The numbers that a text mentions, in digits or in words."""

import re
from collections.abc import Iterator
from fractions import Fraction

_UNITS = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"),
    *("thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"),
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_SMALL = {word: value for value, word in enumerate(_UNITS)} | {word: 10 * n for n, word in enumerate(_TENS, 2)}
SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
SINGLE_NUMBER_WORDS = {word: str(value) for word, value in _SMALL.items()}
_MULTIPLES = {"half": 2, "twice": 2, "double": 2, "doubled": 2, "thrice": 3, "triple": 3, "tripled": 3}

_WITH_THOUSANDS = r"\d{1,3}(?:(?:,|\{,\}|,\\!)\d{3})+(?!\d)(?:\.\d{1,99})?"  # 1,234.5 or 1{,}234
_WITHOUT_THOUSANDS = r"\d{0,99}\.\d{1,99}|\d{1,99}"  # 0.5 or 1234
_DIGITS = re.compile(f"{_WITH_THOUSANDS}|{_WITHOUT_THOUSANDS}")
_WORD = "|".join([*_SMALL, *SCALES])
_SPELT_OUT = rf"\b(?:{_WORD})\b(?:[ -](?:(?<=hundred )and )?(?:{_WORD})\b){{0,30}}"  # "two hundred and forty-one"
_MULTIPLE = rf"\b(?:{'|'.join(_MULTIPLES)})\b"  # "twice"
NUMBER_WORDS = re.compile(f"{_SPELT_OUT}|{_MULTIPLE}")


def in_digits(text: str) -> set[Fraction]:
    return {value for value, _ in digit_positions(text)}


def digit_positions(text: str) -> Iterator[tuple[Fraction, int]]:
    for found in _DIGITS.finditer(text):
        yield Fraction(re.sub(r"[^\d.]", "", found[0])[:200]), found.start()


def in_words(text: str) -> set[Fraction]:
    return {Fraction(word_value(found[0])) for found in NUMBER_WORDS.finditer(text.lower())}


def quantities(text: str) -> set[Fraction]:
    return in_digits(text) | in_words(text)


def plain_value(answer: str) -> Fraction | None:
    """Return the absolute value of an answer that is a single number, and None for any other."""
    text = answer.strip().removeprefix("-")
    return in_digits(text).pop() if _DIGITS.fullmatch(text) else None


def show(value: Fraction) -> str:
    return str(value.numerator) if value.denominator == 1 else str(float(value))


def word_value(phrase: str) -> int:
    if phrase in _MULTIPLES:
        return _MULTIPLES[phrase]
    total = group = 0
    for word in re.split("[ -]", phrase):
        if word in _SMALL:
            group += _SMALL[word]
        elif word in SCALES:
            group = (group or 1) * SCALES[word]
            if SCALES[word] >= 1000:
                total, group = total + group, 0
    return total + group
