"""A question as its words, numbers and symbols, without what is only typography."""

import re
import unicodedata
from collections.abc import Callable

from hardset.verify.math.quantities import NUMBER_WORDS, SINGLE_NUMBER_WORDS, word_value

# What a collection puts around a problem: "Problem 3.", "12)", "(5 points)", "[AMC 2012]", "(Source: ...)".
_CONTEST = r"(?:amc|aime|imo|usamo|hmmt|putnam|olympiad|contest|competition|exam|source\b)"
_HEADING = r"(?:problem|question|exercise|example|task|q)\s?#?\d*(?:\.\d+)*\s?[.:)\n]"  # problem 3.
_ITEM_NUMBER = r"\d{1,3}[.)]\s(?=\s*[a-z(])"  # the "12) " of "12) find x"
_POINTS = r"\d+ (?:points?|marks?|pts)"  # 5 points
_OPENS, _CLOSES, _NO_BRACKET = r"[(\[]", r"[)\]]", r"[^()\[\]]"
_CREDIT_BEFORE = rf"{_NO_BRACKET}{{0,30}}{_CONTEST}{_NO_BRACKET}{{0,30}}"  # amc 2012
_CREDIT_AFTER = rf"{_NO_BRACKET}{{0,30}}{_CONTEST}{_NO_BRACKET}{{0,40}}"  # source: a contest of 2012
_LABEL = rf"{_HEADING}|{_ITEM_NUMBER}|{_OPENS}{_POINTS}{_CLOSES}|{_OPENS}{_CREDIT_BEFORE}{_CLOSES}"
_BEFORE = re.compile(rf"(?:[\s#*]*(?:{_LABEL})\**)+")  # labels, perhaps in Markdown: **problem 3.** (5 points)
_AFTER = re.compile(rf"(?:{_OPENS}(?:{_POINTS}|{_CREDIT_AFTER}){_CLOSES}|\bsource:.{{0,60}})\W*\Z")
_SYMBOLS = str.maketrans(
    {"\u2212": "-", "\u2013": "-", "\u2019": "'", "\u2018": "'", "\u00d7": "*", "\u00b7": "*", "\u00f7": "/"}
    | {"\u2264": " \\le ", "\u2265": " \\ge ", "\u2260": " \\ne ", "\u03c0": " \\pi ", "\u221a": " \\sqrt "}
    | {"\u00b2": "^2", "\u00b3": "^3", "\u00b0": "^\\circ ", "\u2044": "/", "\u201c": " ", "\u201d": " ", "\u2014": " "}
)
_SAME = {"\\dfrac": "\\frac", "\\tfrac": "\\frac", "\\dbinom": "\\binom", "\\times": "*", "\\cdot": "*", "\\div": "/"}
_SAME |= {"\\leq": "\\le", "\\geq": "\\ge", "\\neq": "\\ne", "\\lt": "<", "\\gt": ">", "\\ldots": "\\dots"}
_SAME |= {"\\cdots": "\\dots", "...": "\\dots", "percent": "%"} | SINGLE_NUMBER_WORDS
_UNSEEN = {"\\left", "\\right", "\\displaystyle", "\\quad", "\\qquad", "\\text", "\\mathrm", "\\textbf", "\\mathbf"}
_UNSEEN |= {"\\textit", "\\emph", "\\mbox", "\\operatorname", "\\big", "\\bigg", "\\limits", "\\boxed", ""}
_LONE_BRACES = re.compile(r"\{\s*(\\?[\w.]*)\s*\}")  # {2} or {\pi}
_ARGUMENT = r"(?:\{\s*(\w+)\s*\}|(\d))"  # {12}, or a bare digit
_FRACTION = re.compile(rf"\\[dt]?frac\s*{_ARGUMENT}\s*{_ARGUMENT}")  # \frac{1}{12} or \frac12
_SEPARATOR = r"(?:,|\{,\}|,\\!)"  # as in 1,000, 1{,}000 and 1,\!000
_THOUSANDS = re.compile(rf"(?<![\d.,])\d{{1,3}}(?:{_SEPARATOR}\d{{3}})+(?![\d]|,\d)")
_COMPOUND = re.compile(r"ty[ -](?:one|two|three|four|five|six|seven|eight|nine)")  # the end of "twenty-one"
# What no group captures is skipped: LaTeX's delimiters and spacing, hyphens and apostrophes in words, and punctuation.
_WORD_OR_NUMBER = r"[a-z]+|\d+(?:\.\d+)?|\\[a-z]+|\.\.\.|(?<!\w)\.\d+"  # apples, 2.5, \pi, ... or .5
_DELIMITER_OR_SPACING = r"\\[][(),;:! ]"  # \( or \,
_WITHIN_A_WORD = r"(?<=\w)(?:-(?=[a-z]{2})|'(?=[a-z]))"  # the marks in "two-digit" and "ann's"
_AFTER_A_WORD = r"(?<=[a-z]{2})[!']"  # the mark in "stop!", but not in "n!"
_SIGN = r"[^\s.,;:?$\"`~\\]"  # + or =
_TOKEN = re.compile(rf"({_WORD_OR_NUMBER})|{_DELIMITER_OR_SPACING}|{_WITHIN_A_WORD}|{_AFTER_A_WORD}|({_SIGN})")


class Lexicon(dict[str, str]):
    """A Lexicon maps a stretch of text without spaces to its wanted tokens, each followed by a space."""

    def __init__(self, is_wanted: Callable[[str], bool]) -> None:
        self._is_wanted = is_wanted

    def __missing__(self, stretch: str) -> str:
        if len(self) > 200_000:
            self.clear()
        if stretch.isdigit() and stretch.isascii():  # most of the stretches that are new are numbers
            found = f"{stretch} " if self._is_wanted(stretch) else ""
        else:
            found = "".join([f"{token} " for token in _tokens_of(stretch) if self._is_wanted(token)])
        return self.setdefault(stretch, found) if len(stretch) < 100 else found

    def spell(self, stretches: list[str]) -> str:
        """Return the wanted tokens of all the stretches, each followed by a space."""
        return "".join(map(self.__getitem__, stretches))


_EVERY_TOKEN = Lexicon(bool)


def tokens(question: str) -> list[str]:
    return _EVERY_TOKEN.spell(stretches(question)).split()


def stretches(question: str) -> list[str]:
    """Split a question at its spaces, after removing its labels and writing its numbers and symbols in one way."""
    text = question
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.translate(_SYMBOLS))
    text = text.lower()
    if "**" in text:  # a power, or Markdown's bold
        text = text.replace("**", "^" if re.search(r"\w\*\*\d", text) else "")
    if label := _BEFORE.match(text):
        text = text[label.end() :]
    may_end_in_a_label = "source:" in text or text.rstrip(". *").endswith((")", "]"))
    if may_end_in_a_label and (label := _AFTER.search(text, max(len(text) - 90, 1))):
        text = text[: label.start()]
    if "frac" in text:
        text = _FRACTION.sub(lambda parts: f" {parts[1] or parts[2]}/{parts[3] or parts[4]} ", text)
    if "{" in text:
        text = _LONE_BRACES.sub(lambda inside: f" {inside[1]} ", text)
    if "hundred" in text or "thousand" in text or ("ty" in text and _COMPOUND.search(text)):
        text = NUMBER_WORDS.sub(lambda words: str(word_value(words[0])), text)
    return text.split()


def _tokens_of(text: str) -> tuple[str, ...]:
    word = text[:-1] if text[-1] in ".,?" else text
    if word.isascii() and (word.isalpha() or word.isdigit()):  # most stretches are one token
        return (_SAME.get(word, word),)
    if "," in text:
        text = _THOUSANDS.sub(lambda number: re.sub(r"\D", "", number[0]), text)
    found = [word or symbol for word, symbol in _TOKEN.findall(text)]
    return tuple([_plain(each) if "." in each[:-1] else _SAME.get(each, each) for each in found if each not in _UNSEEN])


def _plain(token: str) -> str:
    """Write a decimal number in its plain form: 2.50 as 2.5, and .5 as 0.5."""
    if token in _SAME:  # "..." has a point too
        return _SAME[token]
    number = f"0{token}" if token[0] == "." else token
    return number.rstrip("0").rstrip(".")
