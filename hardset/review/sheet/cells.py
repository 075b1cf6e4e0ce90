"""Making text fit for a cell: short enough, and in CSV such that no spreadsheet reads it as anything but text."""

import re

MOST_CHARACTERS = 8_000
"""The most characters to put in a cell. Excel allows 32,767 and Google Sheets 50,000, but less is easier to read."""
GUARD = "'"

_LONGEST_DATE = 30
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff\ufffe\uffff]")
# A spreadsheet that expects semicolons or tabs splits a file with commas inside its text, where a formula could begin.
_FORMULA_AFTER_A_SPLIT = re.compile(r'(?<=[;\t\n])(?="*[=+\-@])')


def fitted(text: str) -> str:
    """Leave out the middle of a long text, as a reply's answer is at its end, and the characters that no file holds."""
    text = _NOT_IN_XML.sub("\ufffd", text.replace("\r\n", "\n").replace("\r", "\n")).strip()
    if len(text) <= MOST_CHARACTERS:
        return text
    half = MOST_CHARACTERS // 2 - 25
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[-half:]}"


def guarded(text: str) -> str:
    """Put an apostrophe before anything that could be taken for a formula, a number, a date or a truth value."""
    text = _FORMULA_AFTER_A_SPLIT.sub(" ", text)
    starts_as_words_do = text[:1].isalpha() or text.startswith("\\")
    may_be_a_value = len(text) <= _LONGEST_DATE and (any(map(str.isdigit, text)) or text.lower() in ("true", "false"))
    return GUARD + text if text and (may_be_a_value or not starts_as_words_do) else text


def unguarded(cell: str) -> str:
    """Take the apostrophe off, if the spreadsheet has not. Autocorrection may have curled one that was typed."""
    return cell[1:].strip() if cell.startswith((GUARD, "\u2018", "\u2019")) else cell


def shows(cell: str, text: str) -> bool:
    """Say whether a cell still has the text that was written to it, spacing and case aside."""
    written = _squeezed(fitted(text))
    return written in (_squeezed(cell), _squeezed(unguarded(cell)))


def _squeezed(text: str) -> str:
    return "".join(text.split()).casefold()
