"""Text that a program has damaged on its way here. Such a row is rejected, with the damage named."""

import ast
import re
from contextlib import suppress
from typing import Any

from hardset.errors import RowError, brief

# A backslash that was not doubled in JSON or Python: \frac becomes a form feed and "rac".
_SURELY_LOST = re.compile(
    r"\x0c(?:rac|orall|box)"  # \frac
    r"|\x08(?:oxed|inom|eta|egin|ar|mod|ig|ullet)"  # \boxed
    r"|\x07(?:ngle|lpha|pprox|rc)"  # \angle
    r"|\x0b(?:ec|ar|dots)"  # \vec
    r"|\t(?:imes|ext(?:\{|[a-z]{2,6}\b)|heta|frac|riangle\b)"  # \times
    r"|\r(?:ight|ho\b|angle|floor|ceil)"  # \right
    r"|\n(?:eq(?! ?[=\[.:])|abla|otin)\b"  # \neq, but not a line of code that starts "eq ="
)
# \nu, \ne, \tan and \to leave a line end or a tab, and what could be a word. Only within a formula is that damage.
_PERHAPS_LOST = re.compile(r"\n(?:u|e|ot|eg|mid)(?![A-Za-z])|\t(?:an|o|au)(?![A-Za-z])")
_IN_DOLLARS = r"(?<![$\\])\$(?![$\s])[^$]{1,200}(?<![\s\\])\$(?![$\d])"  # $x + 1$, but not "$5 and $6"
_IN_BRACKETS = r"\\\(.{1,200}?\\\)"  # \(x + 1\)
_INLINE_FORMULA = re.compile(f"{_IN_DOLLARS}|{_IN_BRACKETS}", re.DOTALL)
_ESCAPES = {"\x0c": "f", "\x08": "b", "\x07": "a", "\x0b": "v", "\t": "t", "\r": "r", "\n": "n"}

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_DAY_AND_MONTH = rf"\d\d?[-. ]{{1,2}}{_MONTH}(?:-\d\d)?"  # 2-Jan
_MONTH_AND_YEAR = rf"{_MONTH}[-.]\d\d"  # Mar-04
_CHINESE_DATE = r"\d\d?\u6708\d\d?\u65e5"  # the month and the day, each followed by its character
_YEAR_LAST = r"\d\d?[/.-]\d\d?[/.-](?:19|20)\d\d"  # 1/2/2024
_YEAR_FIRST = r"(?:19|20)\d\d[-/]\d\d?[-/]\d\d?"  # 2024-01-02
_MIDNIGHT = r"[ T]0?0:00(?::00)?"  # " 00:00:00"
_DATE = re.compile(f"{_DAY_AND_MONTH}|{_MONTH_AND_YEAR}|{_CHINESE_DATE}|(?:{_YEAR_LAST}|{_YEAR_FIRST})(?:{_MIDNIGHT})?")
_ASKS_FOR_A_DATE = re.compile(r"\b(?:dates?|days?|calendar|birthday|dd)\b|[\u6708\u65e5\u5929]", re.IGNORECASE)
_ERROR_VALUE = re.compile(r"#[A-Z/0]{3,6}[!?]?|Err:\d{3}|#{5,}")  # #DIV/0!, Err:502 or #####
_ROUNDED = re.compile(r"-?\d[.,]\d{2,5}E\+(?:1[1-9]|[2-9]\d)")  # 1.23457E+11
_NOTHING = re.compile(
    r"[-?.\u2013\u2014\u2026_]{1,3}"  # - or ???
    r"|\[invalid\]|<NA>"
    r"|\$?\\(?:blacksquare|qed)\$?"  # the mark at the end of a proof
)
_LOST_ITS_BACKSLASH = re.compile(r"(?<![\\a-z])frac\{[^{}]*\}\{")  # frac{1}{2}
_CUT_SHORT = re.compile(r"[\w})][\^_]\s*\$?\Z|\d\s?\\\Z")  # "30^", or a number and a lone backslash
# UTF-8 that was decoded as Windows-1252
_GARBLED = re.compile(
    "\ufffd"  # the replacement character
    "|\u00c2[\u00b0\u00b1\u00b2\u00b3\u00b7]"  # a degree sign, plus-minus, a square, a cube or a middle dot
    "|\u00c3[\u2014\u00b7]"  # a times or division sign
    "|\u00e2[\u02c6\u2030\u20ac]"  # a root, an inequality or a dash
    "|\u00cf\u20ac"  # pi
)
_PLAIN_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


def without_bytes_marks(text: str) -> str:
    """Read text that was saved as Python prints bytes, such as b'3\\n'."""
    if text.startswith(("b'", 'b"')) and text[-1] == text[1]:
        with suppress(ValueError, SyntaxError, AttributeError):
            return str(ast.literal_eval(text).decode().strip())
    return text


def check_backslashes(question: str, gold: Any) -> None:
    """Raise RowError if the start of a LaTeX command has become a control character."""
    text = f"{question} {gold}"
    if text.isprintable():
        return
    lost = _SURELY_LOST.search(text)
    if not lost and _PERHAPS_LOST.search(text):
        formulas = (_PERHAPS_LOST.search(formula) for formula in _INLINE_FORMULA.findall(text))
        lost = next(filter(None, formulas), None)
    if lost:
        damaged = lost.group()
        control_character, rest = damaged[0], damaged[1:].rstrip("{")
        command = f"\\{_ESCAPES[control_character]}{rest}"
        why = f"the start of {command} became a control character; in JSON, write each backslash twice"
        raise RowError("unreadable", why)


def check_gold(gold: str, question: str) -> None:
    """Raise RowError if the gold is what a spreadsheet or a careless conversion makes of an answer."""
    if len(gold) > 200 or _PLAIN_NUMBER.fullmatch(gold):
        return
    if damage := _damage(gold, question):
        raise RowError("ungradable", f"the gold answer '{brief(gold, 60)}' {damage}")


def _damage(gold: str, question: str) -> str | None:
    if _DATE.fullmatch(gold) and not _ASKS_FOR_A_DATE.search(question):
        return "is the date that a spreadsheet makes of a fraction; import the column as text"
    if _ERROR_VALUE.fullmatch(gold):
        return "is a spreadsheet's error value; import the column as text"
    if _ROUNDED.fullmatch(gold):
        return "is a long number that a spreadsheet has rounded; import the column as text"
    if _NOTHING.fullmatch(gold):
        return "stands for a missing answer"
    if _LOST_ITS_BACKSLASH.search(gold):
        return "has a fraction that lost its backslash"
    if _CUT_SHORT.search(gold):
        return "is cut short: the LaTeX command at its end, such as \\circ, was lost"
    return "has characters that were decoded wrongly" if _GARBLED.search(gold) else None
