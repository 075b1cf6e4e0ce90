"""Removing what a reader of the typeset reply would not see."""

import re

_ZERO_WIDTH = re.compile("[\u200b-\u200f\u2060-\u2064\ufeff\u00ad]")
_WHITE = r"(?i:white|transparent|#?f{3}|#?f{6}|1, ?1, ?1|255, ?255, ?255)"
_HIDING_COMMANDS = (
    r"[hv]?phantom(?![a-zA-Z])",  # \phantom{0}
    r"[hvm]space\*?(?![a-zA-Z])",  # \hspace{1em}
    rf"(?:text)?color(?:\[\w{{3,4}}\])?\{{{_WHITE}\}}",  # \textcolor{white}{0}
    r"label(?=\{)|rule\{0[a-z]{0,2}\}",  # \label{sum}, \rule{0pt}{2ex}
)
_SPACING_COMMANDS = (
    r"(?:m?kern|[hm]skip) ?-?[\d.]{1,9} ?(?:pt|em|ex|mu|mm|cm)",  # \kern 2pt
    r"(?:(?:neg)?(?:thin|med|thick)space|enspace|(?:math)?strut|relax|null|hfill|allowbreak)(?![a-zA-Z])",
    r"(?:(?:text|script)style|[lL]arge|LARGE|[hH]uge|small|normalsize)(?![a-zA-Z])",  # a size has no ink of its own
)
_COMMAND = re.compile(rf"\\(?:(?P<hides>{'|'.join(_HIDING_COMMANDS)}) ?|{'|'.join(_SPACING_COMMANDS)})")
_HTML_COMMENT = r"<!--.*?(?:-->|\Z)"  # <!-- 12 -->
_HIDDEN_SPAN = r"<span [^<>]{0,40}display: ?none[^<>]{0,40}>[^<]*+</span>"  # <span style="display:none">12</span>
_HIDDEN_HTML = re.compile(f"{_HTML_COMMENT}|{_HIDDEN_SPAN}", re.DOTALL)
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_DEPTH = {"{": 1, "}": -1}


def visible(text: str) -> str:
    """Put a space for each phantom, white text, comment and gap, and drop characters of no width."""
    if not text.isascii():
        text = _ZERO_WIDTH.sub("", text)
    if "<" in text:
        text = _HIDDEN_HTML.sub(" ", text)
    first_backslash = text.find("\\")
    if first_backslash < 0:
        return text
    pieces, start = [], 0
    while command := _COMMAND.search(text, start or first_backslash):
        pieces.append(text[start : command.start()])
        start = _end_of_argument(text, command) if command["hides"] else command.end()
    return " ".join([*pieces, text[start:]])


def _end_of_argument(text: str, command: re.Match[str]) -> int:
    """Find where the hidden part ends: after a group or one character, or where the group of a `\\color` closes."""
    start = command.end()
    is_a_group = text.startswith("{", start)
    if not is_a_group and not command["hides"].startswith("color"):
        return start + 1
    depth = 0 if is_a_group else 1
    for brace in _BRACE.finditer(text, start):
        depth += _DEPTH.get(brace[0], 0)
        if depth == 0:
            return brace.end() if is_a_group else brace.start()
    return len(text)
