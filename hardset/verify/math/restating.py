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


def restates(gold: str, given: str, question: str) -> bool:
    """Say whether the answer only repeats an expression of the question. `gold` and `given` are normalised."""
    form, wanted = (re.sub(r"^[a-zA-Z]=", "", _form(text)) for text in (given, gold))
    if _is_simplest(form) or not _OPERATION.search(form) or sorted(form) == sorted(wanted):
        return False
    posed = [text for text in _posed(question) if _OPERATION.search(text) and not _is_simplest(text)]
    # Against a plain number, dressing the expression up, as by adding 0, changes nothing.
    value = form.rpartition("=")[2]
    return form in posed or (_is_simplest(wanted) and not _is_simplest(value) and any(text in value for text in posed))


def is_asked(expression: str, question: str) -> bool:
    """Say whether the question names this expression by itself, as in "find m + n"."""
    form = _form(expression)
    in_plain_text = rf"(?i:find|is|of|compute){re.escape(form)}[.?]"
    return form in _posed(question) or bool(re.search(in_plain_text, _form(question)))


@lru_cache(maxsize=64)
def _posed(question: str) -> list[str]:
    texts = [question[start:end] for start, end in formula_spans(question)] + _ARITHMETIC.findall(question)
    return [_form(normalise(text)).rstrip("=?") for text in texts if len(text) <= 1000]


def _form(text: str) -> str:
    return re.sub(r"\\times|\\cdot", "*", squeezed(text)).replace("\\div", "/")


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
