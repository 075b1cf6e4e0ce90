"""One spelling for the many ways to write an answer, and cutting an answer at its outermost level."""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from hardset.verify.invisible import visible
from hardset.verify.math.chinese import has_chinese

FUNCTIONS = "arcsin|arccos|arctan|sinh|cosh|tanh|sin|cos|tan|cot|sec|csc|sqrt|log|ln|exp|pi"
LIST = r",? ?\b(?:and|or)\b|[,;]"
"""The separators between the items of a list."""
PLAIN_NUMBER = re.compile(r"-?[0-9]++(?:\.[0-9]++)?")
"""A numeral such as -3.5. Most answers are of this form, which needs none of the work that others do."""
UNIT_MARK = "aunit"
"""The suffix that is added to a unit such as `m` or `kWh`, so that it reads as a word once its wrapper is gone."""

_SYMBOLS = {
    "\u2212": "-",
    "\u2013": "-",
    "\u00d7": r"\times ",
    "·": r"\cdot ",
    "⋅": r"\cdot ",
    "÷": r"\div ",
    "±": r"\pm ",
    "∞": r"\infty ",
    "\u222a": r"\cup ",
    "∩": r"\cap ",
    "∈": r"\in ",
    "∅": r"\emptyset ",
    "≤": r"\le ",
    "⩽": r"\le ",
    "≥": r"\ge ",
    "⩾": r"\ge ",
    "≠": r"\ne ",
    "≈": r"\approx ",
    "∀": r"\forall ",
    "π": r"\pi ",
    "θ": r"\theta ",
    "\u03b1": r"\alpha ",
    "β": r"\beta ",
    "λ": r"\lambda ",
    "φ": r"\phi ",
    "√": r"\sqrt ",
    "∛": r"\sqrt[3]",
    "°": r"^\circ ",
    "\u211d": r"\mathbb{R}",
    "\u2124": r"\mathbb{Z}",
    "½": r"\frac{1}{2}",
    "⅓": r"\frac{1}{3}",
    "⅔": r"\frac{2}{3}",
    "¼": r"\frac{1}{4}",
    "¾": r"\frac{3}{4}",
    "\u00a0": " ",
    "\u202f": " ",
    "\u2009": " ",
    "~": " ",
    "。": ".",
    "、": ",",
    "或": " or ",
    "和": " and ",
    "¥": "",
    "«": '"',
    "»": '"',
    "\u03a9": " ohm",
    "\u2126": " ohm",
    "℃": r"^\circ C",
    "℉": r"^\circ F",
    **{chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5E)},  # full-width forms
    # A backslash that JSON once read as an escape, as in \frac or \boxed.
    "\f": r"\f",
    "\b": r"\b",
    "\v": r"\v",
    "\a": r"\a",
}
_TRANSLATION = str.maketrans(_SYMBOLS)
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺ⁿ", "0123456789-+n")
_LOWERED = str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789")
_CURRENCIES = {"€": "euros", "£": "pounds"}
_NO_UNIT = re.compile(rf"[deinxyz]|[ap]m|st|nd|rd|th|or|to|if|is|for|any|mod|{FUNCTIONS}")


class Enclosed(NamedTuple):
    """An Enclosed is a text that was taken apart at the pair of brackets around it."""

    opening: str
    inside: str
    closing: str


def _mark_unit(token: re.Match[str]) -> str:
    is_plain = (len(token[0]) > 2 and is_word(token[0])) or _NO_UNIT.fullmatch(token[0])
    return token[0] if is_plain else token[0] + UNIT_MARK


def _unwrap_text(found: re.Match[str]) -> str:
    """Take the wrapper off text. After a value it is a unit, so letters that could pass for variables are marked."""
    words, before = found[1], found.string[max(found.start() - 20, 0) : found.start()].rstrip()
    if before[-1:] in ("_", "^"):
        return f"{{{words}}}"
    follows_a_value = before and before[-1] not in "=,({<>"
    if follows_a_value and len(words.split()) <= 3 and not found.string.startswith("_", found.end()):
        words = re.sub(r"(?<![\w.\\(-])[a-zA-Z]+(?![\w)]|\.\w)", _mark_unit, words)
    return f" {words} "


def _one_line(rows: str) -> str | None:
    """Write a system of assignments as a list. Return None for a function that is defined by cases."""
    parts = [row.replace("&", "").strip(" ,") for row in rows.split("\\\\") if row.strip()]
    return ", ".join(parts) if all(re.match(r"\w+ ?=[^=]*\Z", part) for part in parts) else None


_GROUP = r"\{((?:[^{}]|\{[^{}]*\})*)\}"
# '37', "37" and ``37'', but not 5'6" or f'(x)
_OPENING_QUOTE = r"""["'`\u2018\u201c\u300c]{1,2}"""
_NO_QUOTES = r"""[^"'`\u2018\u2019\u201c\u201d]+"""
_CLOSING_QUOTE = r"""["'`\u2019\u201d\u300d]{1,2}"""
_QUOTED = rf"\A ?{_OPENING_QUOTE}({_NO_QUOTES}){_CLOSING_QUOTE}[ .]*\Z"
_MATH_DELIMITER = r"(?<!\\)\\[()\[\]]|\\?\$"  # \( or $
_SIZE_OR_BOX = r"\\(?:left|right)\.|\\(?:left|right|[bB]igg?[lr]?|displaystyle|boxed)(?![a-zA-Z])"  # \left, \Big
_THOUSANDS_MARK = r"(?<=\d)(?:\{,\}|,\\!\s?|\\,|\\ | )(?=\d{3}(?![\d/]))"  # 1{,}000 or 1 000
_SPACED_THOUSANDS_MARK = r"(?<=\d), (?=0\d\d\b)"  # 1, 000
_STEPS: list[tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]] = [
    (re.compile(pattern), replacement)  # type: ignore[misc]
    for pattern, replacement in [
        # Backslashes that were lost or doubled on the way are mended.
        (r"\t(?=ext|imes|an|heta|frac)", r"\\t"),
        (r"\r(?=ight)", r"\\r"),
        (r"\Aext(?=\{)", r"\\text"),  # its "\t" was read as a tab, and then trimmed
        (r"(?<!\\)\\\\(?=[dt]?frac|sqrt|pi\b|[bB]igg?\b|left|right|text|infty|times|cdot)", r"\\"),
        # Superscripts and subscripts become LaTeX.
        (r"[⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺ⁿ]+", lambda found: f"^{{{found[0].translate(_RAISED)}}}"),
        (r"[₀-₉]+", lambda found: f"_{{{found[0].translate(_LOWERED)}}}"),
        (r"<sup>([^<]*+)</sup>", r"^{\1}"),
        (r"<sub>([^<]*+)</sub>", r"_{\1}"),
        # Signs of currencies and units become words: \$5 is "5 dollars". Colours go.
        (r"\A\s*\\\$\s*([\d.,{}]+)\s*\Z", r"\1 dollars"),
        (r"\A\s*([€£])\s*([\d.,{}]+)\s*\Z", lambda found: f"{found[2]} {_CURRENCIES[found[1]]}"),
        (r"(?<=\d) ?([€£])\Z", lambda found: f" {_CURRENCIES[found[1]]}"),
        (r"[€£]", ""),
        (r"\\(?:text)?color\{\w+\}", ""),
        (r"(?<=[\d}])(?:\\[,; ]|\s){0,3}\\Omega\b", " ohm"),
        (r"\\mu\s*(\\(?:text|mathrm)\{)\s*|(\\(?:text|mathrm)\{ ?)[\u00b5\u03bc]", r"\1\2micro"),
        # Other notations become the usual ones: {n \choose k} is \binom{n}{k}.
        (
            r"\\begin\{(cases|aligned)\}((?:(?!\\begin)[\s\S])*?)\\end\{\1\}",
            lambda found: _one_line(found[2]) or found[0],
        ),
        (r"\{([^{}]{1,99})\\choose([^{}]{1,99})\}", r"\\binom{\1}{\2}"),
        (r"\\lg(?![a-zA-Z])", r"\\log_{10}"),
        (r"\b(?:np|math)\.(?=[a-z])", ""),
        (r"\\var(epsilon|phi|theta)", r"\\\1"),
        (r"\\equiv(?!.{0,99}mod)", "="),
        (f"{_THOUSANDS_MARK}|{_SPACED_THOUSANDS_MARK}", ""),
        # Delimiters, gaps and fonts go.
        (f"{_MATH_DELIMITER}|{_SIZE_OR_BOX}", ""),
        (r"(?<!\\)\\[,;:!> ]|\\q?quad(?![a-zA-Z])", " "),
        (r"\\[dtc](frac|binom)", r"\\\1"),
        (r"\\(?:mathbf|boldsymbol|mathit|bm|operatorname|underline|smash)\s*" + _GROUP, r"\1"),
        (r"\\(?:text(?:bf|it|rm|normal|sf)?|mathrm|mbox)\s*" + _GROUP, _unwrap_text),
        # Each function, relation and sign gets one spelling: \leq and <= are both ≤.
        (rf"(?<![\\a-zA-Z])({FUNCTIONS})(?![a-zA-Z])", r"\\\1"),
        (r"(?<![\\a-zA-Z])(?:infinity|inf|oo)\b", r"\\infty"),
        (r"\\l(?:eq(?:slant|q)?|e)(?![a-zA-Z])|<=", " ≤ "),
        (r"\\g(?:eq(?:slant|q)?|e)(?![a-zA-Z])|>=", " ≥ "),
        (r"\\neq?(?![a-zA-Z])|\\not ?=|(?<= )!=", " ≠ "),
        (r"\( ?(\\approx[^()]*)\)", r"\1"),
        (r"\\lt(?![a-zA-Z])", "<"),
        (r"\\gt(?![a-zA-Z])", ">"),
        (r"\\(?:mid|[lr]?vert)(?![a-zA-Z])", "|"),
        (r"\\(?:langle)(?![a-zA-Z])", "("),
        (r"\\(?:rangle)(?![a-zA-Z])", ")"),
        (r"\\lbrace", r"\\{"),
        (r"\\rbrace", r"\\}"),
        (r"\\varnothing|\\\{\s*\\\}", r"\\emptyset"),
        (r"\\?%|\bpercent\b", "%"),
        (r"\^\s*\{\s*\\circ\s*\}|\^\s*\\circ|\\degree|\bdegrees?\b", "°"),
        # Arguments get their braces: x**2 is x^{2}, and \frac12 is \frac{1}{2}.
        (r"(?<=[\w)])\s?\*\*\s?(?=[\w(-])", "^"),
        (r"(\^|\\sqrt)\s*\(((?:[^()]|\([^()]*\))*)\)", r"\1{\2}"),
        (r"(\^|\\sqrt(?:\[\d\])?)\s*(-?\d+(?:\.\d+)?|[a-zA-Z]|\\pi)", r"\1{\2}"),
        (r"\\frac\s*(\w|\\pi)\s*(?=[\w{\\])", r"\\frac{\1}"),
        (r"(\\frac\s*" + _GROUP + r")\s*(\w|\\pi)", r"\1{\3}"),
        (r"(?<![\d./])(\d+) (\d+)/(\d+)", r"\1\\frac{\2}{\3}"),
        (r"\{(-?\d{1,3}(?:,\d{3})+)\}", lambda found: found[0].replace(",", "")),
        # Spaces, quotation marks and the punctuation at either end are tidied.
        (r"\s+", " "),
        (_QUOTED, r"\1"),
        (r" ?\.(?= ?[)\]])|^[ *]+", ""),
        (r"(?<![ *.,;])[ *.,;]++\Z", ""),
    ]
]
_MOST_OUTER_BRACES = 8
_NESTING = re.compile(r"\\begin\{\w+\}|\\end\{\w+\}|\\[{}]|[()\[\]{}]")
_LETTER = re.compile(r"\\[a-zA-Z]+|([a-zA-Z])")
_WORD = re.compile(r"(?<![\\a-zA-Z])[a-zA-Z]{2,}")
_WRAPPED_TEXT = re.compile(r"\\(?:text\w*+|mathrm|begin|end)\{[^{}]*+\}")
_SHORT_WORDS = {"is", "it", "of", "or", "no", "so", "to", "we", "in", "on", "at", "be", "he", "and", "not"}


@lru_cache(maxsize=4096)
def normalise(text: str) -> str:
    if PLAIN_NUMBER.fullmatch(text):
        return text
    text = visible(text).translate(_TRANSLATION)
    for pattern, replacement in _STEPS:
        text = pattern.sub(replacement, text)
    for _ in range(_MOST_OUTER_BRACES):
        outer = enclosed(text)
        if not outer or outer.opening != "{" or "," in outer.inside:
            break
        text = outer.inside.strip()
    return text


def squeezed(text: str) -> str:
    """Remove spaces and needless braces, to tell identical forms. A space between digits stays, as "1 2" is not 12."""
    if " " not in text and "{" not in text:
        return text
    return re.sub(r"(?<!\d) | (?!\d)", "", re.sub(r"(?<=[_^])\{(\w)\}", r"\1", text))


def split(text: str, separator: str) -> list[str]:
    """Return the pieces between the separators outside all brackets. A group in `separator` is kept between them."""
    cuts = list(re.finditer(separator, text))
    if not cuts:
        return [text.strip()]
    pieces: list[str] = []
    start = scanned = depth = 0
    for cut in cuts:
        depth += _depth_change(text, scanned, cut.start())
        scanned = cut.start()
        if depth == 0:
            pieces += [text[start : cut.start()].strip(), *cut.groups()]
            start = cut.end()
    return [*pieces, text[start:].strip()]


def enclosed(text: str) -> Enclosed | None:
    """Take the text apart if one pair of brackets, of any two kinds, holds all of it. Otherwise return None."""
    depth, opening = 0, _NESTING.match(text)
    if opening is None or _step(opening[0]) < 0:
        return None
    for bracket in _NESTING.finditer(text):
        depth += _step(bracket[0])
        if depth == 0:
            if bracket.end() < len(text):
                return None
            return Enclosed(opening[0], text[opening.end() : bracket.start()].strip(), bracket[0])
    return None


def is_nested_deeper_than(text: str, limit: int) -> bool:
    return len(text) > limit and any(depth > limit for depth in accumulate(map(_step, _NESTING.findall(text))))


def letters(text: str) -> set[str]:
    return set(_LETTER.findall(text)) - {""}


def renamed(text: str, names: dict[str, str]) -> str:
    return _LETTER.sub(lambda found: names.get(found[0], found[0]), text)


def is_word(token: str) -> bool:
    """Say whether a run of letters is language, and not a product of variables such as `xy` or `abc`."""
    lower = token.lower()
    if lower in _SHORT_WORDS:
        return True
    is_product = len(token) < 3 or not re.search("[aeiouy]", lower) or list(lower) == sorted(set(lower))
    return not is_product and not re.fullmatch(FUNCTIONS, lower)


def has_prose(text: str) -> bool:
    outside = _WRAPPED_TEXT.sub("", text) if "\\" in text else text
    return any(is_word(word[0]) for word in _WORD.finditer(outside)) or has_chinese(outside)


def _depth_change(text: str, start: int, end: int) -> int:
    return sum(map(_step, _NESTING.findall(text, start, end)))


def _step(bracket: str) -> int:
    return 1 if bracket in ("(", "[", "{", "\\{") or bracket.startswith("\\begin") else -1
