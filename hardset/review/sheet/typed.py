"""Reading a gold that a person typed. A spreadsheet may have turned it into something else before it was saved."""

import re
from collections.abc import Collection
from datetime import date

from hardset.errors import HardsetError, brief
from hardset.review.sheet.cells import unguarded

_CLOCK = r"(?:[ T]\d\d?:\d\d(?::\d\d)?(?: ?[AP]M)?)?"  # " 12:00:00 AM" after a date, or nothing
_MONTHS = (
    "jan|ene|gen|feb|f[eé]v|m[aä]r|mrz|mrt|apr|avr|abr|ma[iyg]|mei|ju[nli]|giu|lug|aug|ao[uû]|ago|sep|set|o[ck]t|ott"
    "|out|nov|d[eéi][cz]"
)
_MONTH = rf"(?:{_MONTHS})[^\W\d]{{0,7}}\.?"  # Jan, janv. or Januar
_DATES = (
    rf"\d\d?/\d\d?/(?:\d\d|\d{{4}}){_CLOCK}",  # 01/02/26
    rf"\d\d?\. ?\d\d?\. ?(?:\d\d|\d{{4}})?{_CLOCK}",  # 01.02.2026
    rf"\d\d?-\d\d?-(?:\d\d|\d{{4}}){_CLOCK}",  # 01-02-26
    rf"\d{{4}}[-/.] ?\d\d?[-/.] ?\d\d?\.?{_CLOCK}",  # 2026-01-02
    rf"\d\d?[-./ ]{{1,2}}{_MONTH}(?:[-./ ]{{1,2}}\d{{2,4}})?",  # 2-Jan
    rf"{_MONTH}[-./ ]{{1,2}}\d{{1,4}}(?:, \d{{4}})?",  # Jan-02
    r"\d\d?[-. ]{1,2}[\u0370-\u04ff]{3,9}\.?",  # the same in Greek or Cyrillic
    r"(?:\d{2,4}[年년] ?)?\d\d?[月월](?: ?\d\d?[日일])?",  # 1月2日
    r"0\d[-/]\d\d|\d\d[-/]0\d",  # 01/02
)
_TIMES = (
    r"\d+:\d\d:\d\d(?:[.,]\d+)?(?: ?[AP]M)?",  # 3:04:00 AM
    r"\d+:\d\d ?[AP]M",  # 3:04 AM
    r"\d+:0\d",  # 3:04
    r"0\d:\d\d",  # 03:45
)
_MONEY = (
    r"-?[$€£]\s?-?[\d,.]+[.,]\d\d",  # $1,200.00
    r"-?[\d,.]+[.,]\d\d\s?[$€£]",  # 12,50 €
)
_GROUPED_NUMBERS = (
    r"-?\d{1,3}(?:[\u00a0\u202f'\u2019]\d{3})+(?:[.,]\d+)?",  # 1'234, or the same with a no-break space
    r"-?\d{1,3}(?:[.,]\d{3}){2,}(?:[.,]\d+)?",  # 1,234,567
)
_ERRORS = (
    r"#[^\W\d][\w/ ]{1,14}[!?]?",  # "#NAME?" or "#DIV/0!"
    r"#+",  # "###"
    r"(?:Err|Fehler): ?\d{3}",  # Err:509
)
_PERCENTAGE = r"-?\d+(?:[.,]\d0|,\d+)\s?%"  # 25.00% or 12,5 %
_SCIENTIFIC = r"-?\d(?:[.,]\d+)?(?-i:E)[+-]\d{2,3}"  # 1.00E+05
_ROUNDED_LONG_NUMBER = r"-?[1-9]\d{14}0+"  # 123456789012345000
_LONG_DECIMAL = r"-?\d+[.,]\d{8,}"  # -0.333333333
_NUMBER_WITH_A_COMMA = r"-?\d[\d.]*,\d+"  # 1,5
_DAMAGE = {
    "a date, which a spreadsheet makes of 1/2, 3-4 or 1.5": "|".join(_DATES),
    "a time, which a spreadsheet makes of 3:4": "|".join(_TIMES),
    "a percentage that a spreadsheet has formatted": _PERCENTAGE,
    "an amount of money that a spreadsheet has formatted": "|".join(_MONEY),
    "a number in a spreadsheet's scientific form, which it makes of 1e5 and of long numbers": _SCIENTIFIC,
    "a long number whose last digits a spreadsheet has made zeros": _ROUNDED_LONG_NUMBER,
    "a decimal that a spreadsheet has worked out, as it does for -1/3": _LONG_DECIMAL,
    "a number with a comma, which may be a decimal mark, a thousands mark or a list": _NUMBER_WITH_A_COMMA,
    "a number that a spreadsheet has grouped": "|".join(_GROUPED_NUMBERS),
    "a spreadsheet's error, which it makes of -x or =x": "|".join(_ERRORS),
    "a formula": r"=.*",
    "a truth value that a spreadsheet has put in capitals": r"(?-i:TRUE|FALSE|WAHR|FALSCH|VRAI|FAUX|VERDADERO|FALSO)",
    "what autocorrection makes of a fraction": r".*[¼½¾].*",
}
_PATTERNS = {what: re.compile(pattern, re.IGNORECASE | re.DOTALL) for what, pattern in _DAMAGE.items()}
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
"""A table from the full-width forms that a Chinese or Japanese keyboard types to ASCII."""
_FIRST_SERIAL_DAY = date(1899, 12, 30)
_HOW_TO_TYPE = "Type it again between backticks, as in `1/2`, and it is taken as it stands"


def is_between_backticks(cell: str) -> bool:
    return len(cell) > 1 and cell[0] == cell[-1] == "`"


def typed_gold(
    cell: str, old_gold: str, rivals: Collection[str], kind: str | None, has_semicolons: bool = False
) -> str:
    """Return what the person typed, or raise HardsetError if that cannot be known.

    `rivals` are the answers that the row's rollouts agree on. `kind` is what a workbook stores the cell as, and None
    for a CSV file, which does not say.
    """
    if kind not in (None, "text", "number"):
        raise HardsetError(f"the new gold is stored as a {kind} ({brief(cell, 60)}), not as text. {_HOW_TO_TYPE}")
    text = unguarded(cell)
    if is_between_backticks(text):
        return text.strip("`").strip()
    if "`" in (text[:1], text[-1:]):
        raise HardsetError(f"the new gold {brief(text, 60)} has a backtick at one end only. {_HOW_TO_TYPE}")
    if text != cell:  # a spreadsheet changes nothing that begins with an apostrophe
        return text
    text = text.translate(_FULL_WIDTH)
    if text in rivals and "," not in text:  # no damage would happen to make just that
        return text
    if damage := _damage(text, [old_gold, *rivals], is_text=kind == "text", has_semicolons=has_semicolons):
        raise HardsetError(f"the new gold {brief(text, 60)} looks like {damage}. {_HOW_TO_TYPE}")
    return text


def _damage(text: str, shown: list[str], is_text: bool, has_semicolons: bool) -> str | None:
    """Say what a spreadsheet seems to have made of a typed gold, or return None if it looks untouched."""
    if found := next((what for what, pattern in _PATTERNS.items() if pattern.fullmatch(text)), None):
        return found
    if is_text:
        return None
    if has_semicolons and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text):
        return "a number whose point may be a decimal mark or a thousands mark"
    if not re.fullmatch(r"\d{1,30}", text):
        return None
    if not text.startswith("0") and (padded := next((each for each in shown if re.fullmatch(r"0\d+", each)), None)):
        return f"a number that may have lost its leading zeros, since the row has {padded}"
    # 1/2 becomes a day of the year in which it is typed, and that day's number if the cell is then formatted.
    year = date.today().year
    first, last = ((day - _FIRST_SERIAL_DAY).days for day in (date(year - 1, 1, 1), date(year, 12, 31)))
    return "the serial number of a date, which a spreadsheet makes of 1/2" if first <= int(text) <= last else None
