"""Text as HTML, with its formulas as MathML, which browsers draw with no script and no font to fetch.

The converter's output is never trusted: the markup is built afresh from the elements and attributes listed here.
"""

import html
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markupsafe import Markup

_LONGEST = 600
_NOT_FORMULAS = (
    r"```.*?(?:```|\Z)",  # a block of code, closed or not
    r"\[asy\].*?\[/asy\]",  # [asy] draw(A--B); [/asy]
    r"`[^`\n]+`",  # `echo $HOME`
    r"\\\$",  # the sign of a price, as in \$5
)
_BLOCK_FORMULAS = {
    "double_dollars": r"\$\$(?P<double_dollars>.+?)\$\$",  # $$x + 1$$
    "brackets": r"\\\[(?P<brackets>.+?)\\\]",  # \[x + 1\]
    # \begin{cases} ... \end{cases}
    "environment": r"(?P<environment>\\begin\{(?P<name>align\*?|cases|[pbv]?matrix)\}.+?\\end\{(?P=name)\})",
}
_INLINE_FORMULAS = {
    "parentheses": r"\\\((?P<parentheses>.+?)\\\)",  # \(x + 1\)
    "dollars": r"\$(?P<dollars>(?:[^$\\\n]|\\.)+)\$(?!\d)",  # $x + 1$, but not $5 or $6
    "box": r"(?P<box>\\boxed\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\})",  # \boxed{\frac{1}{x^{2}}}
}
_FORMULAS = _BLOCK_FORMULAS | _INLINE_FORMULAS
"""The pattern of each kind of formula, by the name of the group that holds its LaTeX."""
_PIECES = re.compile("|".join([*_NOT_FORMULAS, *_FORMULAS.values()]), re.DOTALL)
_PROSE = re.compile(r"\d[\d,.]*\s[^\\]*?\b[A-Za-z]{3}")
"""The text between the signs of two prices, such as "5 each, and then "."""
# Macros can multiply, and browsers cannot strike out.
_REFUSED_COMMAND = re.compile(r"\\(def|(re)?new\w+|let|DeclareMath\w+|.?cancel\w*)\b")  # \newcommand or \xcancel
_BARE_PERCENT = re.compile(r"(?<!\\)%")  # that of 5%, but not that of 5\%
_TAGS = {"mi", "mn", "mo", "mtext", "mspace", "mrow", "mfrac", "msqrt", "mroot", "mstyle", "mpadded", "mphantom"}
_TAGS |= {"msub", "msup", "msubsup", "munder", "mover", "munderover", "mtable", "mtr", "mtd", "menclose"}
_ATTRIBUTES = {"mathvariant", "stretchy", "fence", "form", "linethickness", "displaystyle", "accent", "movablelimits"}
_ATTRIBUTES |= {"width", "minsize", "maxsize", "lspace", "rspace"}
_VALUE = re.compile(r"[a-z-]{1,30}|-?\d(\.\d{1,4})?(em)?")  # such as bold-italic or -0.167em


def rendered(text: str) -> Markup:
    """Return the text as HTML, with each formula that can be drawn as MathML."""
    return Markup("").join(_pieces(text))


def formula(latex: str, is_block: bool = False) -> Markup | None:
    """Return the formula as MathML, or None if it cannot be drawn."""
    if len(latex) > _LONGEST or _REFUSED_COMMAND.search(latex):
        return None
    try:
        converted = convert_to_element(_BARE_PERCENT.sub(r"\\%", latex))
        body = Markup("").join(map(_rebuilt, converted))
    except Exception:  # it has a kind of error for each way in which LaTeX can be broken
        return None
    return Markup('<math display="{}">{}</math>').format("block" if is_block else "inline", body)


def _pieces(text: str) -> Iterator[str]:
    """Give the plain text and the drawn formulas in turn. What cannot be drawn stays in the plain text."""
    done = place = 0
    while found := _PIECES.search(text, place):
        place = found.end()
        kind = next((name for name in _FORMULAS if found[name]), None)
        if kind is None:
            continue
        if kind == "dollars" and _PROSE.match(found[kind]):
            place = found.start() + 1  # the second sign may open a real formula
        elif drawn := formula(found[kind], is_block=kind in _BLOCK_FORMULAS):
            yield text[done : found.start()]
            yield drawn
            done = place
    yield text[done:]


def _rebuilt(element: Element) -> Markup:
    """Build an element's markup afresh, with only the tags and attributes that are allowed."""
    tag = element.tag if element.tag in _TAGS else "mrow"
    kept = [(name, value) for name, value in element.attrib.items() if name in _ATTRIBUTES and _VALUE.fullmatch(value)]
    attributes = Markup("").join(Markup(' {}="{}"').format(*pair) for pair in kept)
    text = re.sub(r"&#x[\dA-Fa-f]+;", lambda reference: html.unescape(reference[0]), element.text or "")
    children = Markup("").join(map(_rebuilt, element))
    return Markup("<{0}{1}>{2}{3}</{0}>").format(tag, attributes, text, children)
