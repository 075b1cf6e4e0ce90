"""Telling a question's formulas from its prose, its money and its drawings."""

import re

from hardset.verify.math.prose import formula_spans

Span = tuple[int, int]

DIAGRAM = re.compile(r"\[asy\].*?(?:\[/asy\]|\Z)|\\begin\{tikzpicture\}.*?(?:\\end\{tikzpicture\}|\Z)", re.DOTALL)
_DISPLAYED = re.compile(r"\\begin\{((?:align|equation|eqnarray|gather|multline)\*?)\}.*?\\end\{\1\}", re.DOTALL)
_TEXT = re.compile(r"\\(?:text\w*|mbox|mathrm|operatorname|begin|end)\s*\{[^{}]*\}|\\[a-zA-Z]+")
_SYMBOL_IN_PROSE = re.compile(
    r"(?<![A-Za-z'\u2019])[A-Za-z](?![A-Za-z])"  # a letter alone, but not the s of "Ann's"
    r"|\b[A-Z]{2,}\b"  # ABC
    r"|\b[a-z]{2}(?= ?[-+=^])"  # the xy of "xy + 1"
)


def masked(text: str, *patterns: re.Pattern[str]) -> str:
    """Return the text with what the patterns match blanked out, so that places stay as they were."""
    for pattern in patterns:
        text = pattern.sub(lambda found: "\0" * len(found[0]), text)
    return text


def formulas(text: str) -> list[Span]:
    """Return the spans of the formulas outside drawings, in order and with their delimiters.

    The prose between two sums of money is no formula.
    """
    text = re.sub(r"\\\\|\\\$", "\0\0", masked(text, DIAGRAM))
    displayed = [found.span() for found in _DISPLAYED.finditer(text)]
    inline = [
        (start, end)
        for start, end in formula_spans(masked(text, _DISPLAYED))
        if not (text[start] == "$" and re.search(r"\b[a-z]{2,},? [a-z]{3,}\b", symbols(text[start:end])))
    ]
    not_within_inline = [
        (start, end) for start, end in displayed if not any(opens <= start < closes for opens, closes in inline)
    ]
    return sorted([*inline, *not_within_inline])


def symbols(formula: str) -> str:
    """Return the formula without its commands and words."""
    return _TEXT.sub(" \0 ", formula)


def prose(text: str) -> str:
    """Return the text with its formulas and drawings blanked out."""
    parts, done = [], 0
    for start, end in formulas(text):
        parts += [text[done:start], "\0" * (end - start)]
        done = end
    return masked("".join([*parts, text[done:]]), DIAGRAM)


def letters(text: str) -> set[str]:
    """Return the letters that the text may be using as symbols."""
    return set(letter_uses(text))


def letter_uses(text: str) -> list[str]:
    """Return each use of a letter as a symbol: in prose, in a formula, or in a drawing's labels."""
    outside = _SYMBOL_IN_PROSE.findall(prose(text))
    inside = (symbols(text[start:end]) for start, end in formulas(text))
    labels = (symbols(label) for drawing in DIAGRAM.findall(text) for label in re.findall(r'"[^"]*"', drawing))
    return list(filter(str.isalpha, "".join([*outside, *inside, *labels])))
