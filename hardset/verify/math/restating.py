"""Telling when an answer only repeats the question's own expression. It has the right value, and earns nothing."""

import re
from functools import lru_cache
from math import gcd

from hardset.verify.math.latex import normalise, squeezed
from hardset.verify.math.prose import formula_spans

_NUMERAL = r"-?[\d.,]+"  # 1,234.5
_FRACTION = r"-?\\frac\{(\d{1,99})\}\{(\d{1,99})\}|-?(\d{1,99})/(\d{1,99})"  # \frac{3}{4} or 3/4
_SIMPLEST = re.compile(f"{_NUMERAL}|{_FRACTION}")
_OPERATION = re.compile(r".[-+*/^!]|\\(?!pi|infty)[a-z]+|\|")
_ARITHMETIC = re.compile(r"[-(\d][\d\s().+*/^x\u00d7÷-]*[\d)!]")
_BEFORE_A_TERM = r"\s+(?=[-(\d])"
_A_TERM = r"(-?\d{1,99}(?:\.\d{1,99})?)"
_WORDED_OPERATIONS = [
    (re.compile(words, re.IGNORECASE), symbols)
    for words, symbols in (
        (f"plus{_BEFORE_A_TERM}", "+"),
        (f"minus{_BEFORE_A_TERM}", "-"),
        (f"(?:times|multiplied by){_BEFORE_A_TERM}", "*"),
        (f"divided by{_BEFORE_A_TERM}", "/"),
        (f"(?:raised )?to the power(?: of)?{_BEFORE_A_TERM}", "^"),
        (r"squared\b", "^2"),
        (r"cubed\b", "^3"),
        (f"(?:sum of|add) {_A_TERM} (?:and|to) {_A_TERM}", r"\1+\2"),
        (f"(?:product of|multiply) {_A_TERM} (?:and|by) {_A_TERM}", r"\1*\2"),
        (f"difference (?:of|between) {_A_TERM} and {_A_TERM}", r"\1-\2"),
        (f"subtract {_A_TERM} from {_A_TERM}", r"\2-\1"),
        (f"(?:quotient of|divide) {_A_TERM} (?:and|by) {_A_TERM}", r"\1/\2"),
    )
]
"""The ways to pose arithmetic in words, as in "12 minus 3", each with the same in symbols."""


def restates(gold: str, given: str, question: str) -> bool:
    """Say whether the answer only repeats an expression of the question. `gold` and `given` are normalised."""
    form, wanted = (re.sub(r"^[a-zA-Z]=", "", _form(text)) for text in (given, gold))
    if _is_simplest(form) or not _OPERATION.search(form) or sorted(form) == sorted(wanted):
        return False
    posed = [text for text in _posed(question) if _OPERATION.search(text) and not _is_simplest(text)]
    # Against a plain number, dressing the expression up, as by adding 0, or reordering it changes nothing.
    value = form.rpartition("=")[2]
    if form in posed:
        return True
    if not _is_simplest(wanted) or _is_simplest(value):
        return False
    symbols = _symbols_of(value)
    return any(text in value or _symbols_of(text) == symbols for text in posed)


def is_asked(expression: str, question: str) -> bool:
    """Say whether the question names this expression by itself, as in "find m + n"."""
    form = _form(expression)
    in_plain_text = rf"(?i:find|is|of|compute){re.escape(form)}[.?]"
    return form in _posed(question) or bool(re.search(in_plain_text, _form(question)))


@lru_cache(maxsize=64)
def _posed(question: str) -> list[str]:
    in_symbols = question
    for words, symbols in _WORDED_OPERATIONS:
        in_symbols = words.sub(symbols, in_symbols)
    texts = [question[start:end] for start, end in formula_spans(question)] + _ARITHMETIC.findall(in_symbols)
    return [_form(normalise(text)).rstrip("=?") for text in texts if len(text) <= 1000]


def _form(text: str) -> str:
    return re.sub(r"\\times|\\cdot", "*", squeezed(text)).replace("\\div", "/")


def _symbols_of(form: str) -> list[str]:
    """Return the numbers and signs of a form. Those of a sum or product are sorted, so that 3*4 matches 4*3."""
    with_slashes = re.sub(r"\\frac\{(\d+)\}\{(\d+)\}", r"\1/\2", form)
    symbols = re.findall(r"[\d.]+|[^{}()]", with_slashes)
    return sorted(symbols) if re.fullmatch(r"[\d.+*()]+", form) else symbols


def _is_simplest(form: str) -> bool:
    """Say whether the form is a numeral, or a fraction in lowest terms."""
    found = _SIMPLEST.fullmatch(form)
    if not found:
        return False
    terms = [int(term) for term in found.groups() if term]
    if not terms:
        return True
    numerator, denominator = terms
    return gcd(numerator, denominator) == 1 and denominator != 1
