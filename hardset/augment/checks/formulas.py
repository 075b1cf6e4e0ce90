"""Whether a rewrite's LaTeX is whole, and has its parent's formulas."""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby, pairwise, product
from typing import NamedTuple

from hardset.augment.markup import DIAGRAM, formulas, masked, prose
from hardset.errors import RowError, brief
from hardset.verify.math.quantities import SINGLE_NUMBER_WORDS

Tokens = tuple[str, ...]


class Claim(NamedTuple):
    """A claim is two sides and their relation, as in x + 1 = 5."""

    left: Tokens
    relation: str
    right: Tokens

    @property
    def tokens(self) -> Tokens:
        return (*self.left, self.relation, *self.right)


_DRESS = re.compile(
    # \left, \mathbf or \cdot
    r"\\(?:left|right|[bB]igg?[lr]?|displaystyle|limits|math(?:bf|rm|it)|operatorname|boldsymbol|bold|cdot|times)"
    r"(?![a-zA-Z])"
    r"|\\[ ,;:!]"  # spacing, such as \,
    r"|[*&~\u00d7·]"  # signs of multiplication and of alignment
    r"|\\[()\[\]]|\$"  # a formula's delimiters
)
_BREAK = re.compile(
    r"\\(?:text\w*|mbox|begin|end)\s*\{[^{}]*\}(?:\{[lcr| ]+\})?"  # \text{ and }, or \begin{array}{cc}
    r"|\\\\|\\q?quad"  # a new line, or a wide gap
)
_TOKEN = re.compile(r"\\[a-zA-Z]+|\\[{}|%]|\d+(?:\.\d+)?|[<>!]=|[^\s{}]|[{}]")
_SYNONYMS = {"<=": "le", ">=": "ge", "!=": "ne", "≤": "le", "≥": "ge", "≠": "ne", "leq": "le", "geq": "ge", "neq": "ne"}
_SYNONYMS |= {
    "lt": "<",
    "gt": ">",
    "dfrac": "frac",
    "tfrac": "frac",
    "dbinom": "binom",
    "π": "pi",
    "√": "sqrt",
    "div": "/",
}
_SYNONYMS |= {"\u2212": "-", "÷": "/", "°": "circ", "ldots": "dots", "cdots": "dots", "[": "(", "]": ")", "vert": "|"}
_MIRRORED = {"=": "=", "equiv": "equiv", "ne": "ne", "<": ">", ">": "<", "le": "ge", "ge": "le"}
_SEPARATORS = {*_MIRRORED, ",", ";", ".", "?", ":", "\0", "pmod"}
_OPERATORS = {
    "+",
    "-",
    "/",
    "^",
    "!",
    "sqrt",
    "binom",
    "sin",
    "cos",
    "tan",
    "log",
    "ln",
    "sum",
    "prod",
    "int",
    "lfloor",
}
_TUPLE = re.compile(r"[(\[]-?\d+(?:,-?\d+){1,3}[)\]]")
_GREEK = re.compile("alpha|beta|gamma|delta|theta|kappa|lambda|mu|rho|sigma|tau|phi|psi|omega", re.IGNORECASE)
_WORD = re.compile(
    r"(?<![\\a-zA-Z])(?:(?:sin|cos|tan|log|ln|sqrt|pi)\b"  # a command that lacks its backslash
    r"|([a-zA-Z]{2,}|[aAI](?= +[a-zA-Z\d\0])))"  # a word of prose, such as "apples" or the "a" of "a box"
)
_STRAY_DOLLAR = re.compile(r"(?<![\\\d])(?<!\d )\$(?! ?\.?\d|[a-zA-Z][ ,.?])")
"""A dollar sign that is no money, as those of "$5" and "5 $" are."""


def latex_faults(text: str) -> set[str]:
    """Return a description of each way in which the text's LaTeX is broken."""
    plain = re.sub(r"\\\\|\\[{}$]", "", masked(text, DIAGRAM))
    faults = set()
    if plain.count("{") != plain.count("}"):
        faults.add("its braces do not pair up")
    if Counter(re.findall(r"\\begin\{(\w+)", plain)) != Counter(re.findall(r"\\end\{(\w+)", plain)):
        faults.add("a \\begin and an \\end do not pair up")
    if len(re.findall(r"\\left\b", plain)) != len(re.findall(r"\\right\b", plain)):
        faults.add("a \\left and a \\right do not pair up")
    has_an_open_bracket = plain.count("\\(") != plain.count("\\)") or plain.count("\\[") != plain.count("\\]")
    if has_an_open_bracket or _STRAY_DOLLAR.search(prose(text)):
        faults.add("a formula is not closed")
    if re.search(r"[\x08\x0c]|\t(?:imes|ext|heta)", text):
        faults.add("a command's backslash became a control character")
    return faults


def formula_fault(parent: str, rewrite: str, hides_numbers: bool) -> RowError | None:
    """Return a fault if the rewrite has lost or altered one of its parent's formulas.

    Letters may be renamed, terms reordered, and a short formula put in words. With `hides_numbers`, a letter may stand
    for a number.
    """
    ours, theirs = list(_all_tokens(parent)), list(_all_tokens(rewrite))
    given, stated = (Counter(piece for tokens in side for piece in _pieces(tokens)) for side in (ours, theirs))
    gained = list(stated - given)
    # A new term may take a formula apart, and define its pattern in other letters.
    known = {token for piece in given for token in piece}
    is_abstracted = any(_OPERATORS & set(each) and any(map(_is_letter, set(each) - known)) for each in gained)
    for piece in given - stated:
        size = sum(token in _OPERATORS and before != "^" for before, token in pairwise(piece))
        if any(_holds(other, piece, hides_numbers) for other in gained):
            continue
        near = max(gained, key=lambda other: _ratio(piece, other), default=())
        if is_abstracted and any(map(_is_letter, set(near) - known)) and len(near) < len(piece) - 1:
            continue
        is_negative = piece[0] == "-"
        least_ratio = 0.5 if is_negative else 0.66
        if (size or len(piece) > 2 or is_negative) and _ratio(piece, near) >= least_ratio:
            return RowError("formula_altered", f"it has {_shown(near)} for {_shown(piece)}")
        if size >= 3 and piece not in stated and not is_abstracted:
            return RowError("formula_lost", f"it lacks {_shown(piece)}")
    points, others = (set(_TUPLE.findall(_DRESS.sub("", text).replace(" ", ""))) for text in (parent, rewrite))
    for point, moved in product(sorted(points - others)[:50], sorted(others - points)[:50]):
        if sorted(point[1:-1].split(",")) == sorted(moved[1:-1].split(",")):
            return RowError("formula_altered", f"it has {moved} for {point}")
    before, after = ({claim for tokens in side for claim in _claims(tokens)} for side in (ours, theirs))
    for claim, other in product(sorted(before - after), sorted(after - before)):
        if _contradicts(claim, other):
            return RowError("formula_altered", f"it has {_shown(other.tokens)} for {_shown(claim.tokens)}")
    return None


def _contradicts(claim: Claim, other: Claim) -> bool:
    """Say whether the two have the same sides in another relation, or set one expression to different numbers."""
    if claim.left == other.left and claim.right == other.right:
        return True
    unshared = {claim.left, claim.right} ^ {other.left, other.right}
    if claim.relation != other.relation or len(unshared) != 2:
        return False
    return all(re.fullmatch(r"[-+]?[\d.]+", "".join(side)) for side in unshared)


def canonical(formula: str) -> Tokens:
    """Return the formula's tokens, without punctuation."""
    return tuple(token for token in _tokens(formula) if token not in (".", "?", ","))


def _all_tokens(text: str) -> Iterator[Tokens]:
    """Give the tokens of each of the text's formulas.

    Formulas are often written without delimiters, or in part, so what lies between the prose's words counts too.
    """
    for start, end in reversed(formulas(text)):
        if (symbol := text[start:end].strip("$\\() ")).isdigit() or len(symbol) == 1:
            text = f"{text[:start]} {symbol} {text[end:]}"
    yield from (_tokens(text[start:end]) for start, end in formulas(text))
    bare = _tokens(_WORD.sub(_word_as_latex, prose(text)))
    runs = (tuple(run) for is_gap, run in groupby(bare, "\0".__eq__) if not is_gap)
    yield from (run for run in runs if {"=", "<", ">", "+", "^"} & set(run) and "%" not in run)


def _word_as_latex(found: re.Match[str]) -> str:
    """Return a command with its backslash, a number's word in digits, and a gap for any other word."""
    if word := found[1]:
        return SINGLE_NUMBER_WORDS.get(word, "\0")
    return "\\" + found[0]


def _tokens(formula: str) -> Tokens:
    """Return the formula's tokens, in one spelling for all the ways to write the same thing."""
    text = re.sub(r"(?<=\d)(?:,\\!|\{,\})(?=\d{3})", "", formula.replace("²", "^2").replace("³", "^3"))
    text = re.sub(r"(\\[dt]?frac)\s*(\d)(\d)?", r"\1{\2}\3", text)
    text = _DRESS.sub(" ", _BREAK.sub("\0", text))
    found = [token if token in ("\\{", "\\}") else token.removeprefix("\\") or token for token in _TOKEN.findall(text)]
    tokens = _divided([_SYNONYMS.get(token, token) for token in found])
    return _grouped(tokens)


def _grouped(tokens: list[str]) -> Tokens:
    """Return the tokens with round brackets for every group that is a sum.

    The other groups get none, as there they are a matter of taste.
    """
    groups: list[list[str]] = [[]]
    for token in tokens:
        if token in ("{", "("):
            groups.append([])
        elif token not in ("}", ")"):
            groups[-1].append(token)
        elif len(groups) > 1:
            inner = groups.pop()
            is_sum = len(_terms(tuple(inner))) > 1 and not _SEPARATORS & set(inner)
            groups[-1] += ["(", *inner, ")"] if is_sum else inner
    return tuple(token for group in groups for token in group)


def _divided(tokens: list[str]) -> list[str]:
    """Return the tokens with a / between the two parts of each \\frac."""
    while "frac" in tokens:
        start = tokens.index("frac")
        depth, end = 0, start
        for end in range(start + 1, len(tokens)):
            depth += (tokens[end] == "{") - (tokens[end] == "}")
            if depth <= 0:
                break
        tokens = [*tokens[:start], *tokens[start + 1 : end + 1], "/", *tokens[end + 1 :]]
    return tokens


def _split(tokens: Tokens) -> tuple[list[Tokens], list[str]]:
    """Return the pieces that lie between relations and punctuation, and those separators."""
    places = [place for place, token in enumerate(tokens) if token in _SEPARATORS]
    ends = zip([-1, *places], [*places, len(tokens)], strict=True)
    return [tokens[start + 1 : end] for start, end in ends], [tokens[place] for place in places]


def _pieces(tokens: Tokens) -> list[Tokens]:
    pieces, _ = _split(tokens)
    return [piece for piece in pieces if piece]


def _claims(tokens: Tokens) -> Iterator[Claim]:
    """Give each relation with its two sides, turned so that a < b and b > a are one claim."""
    pieces, between = _split(tokens)
    for left, relation, right in zip(pieces, between, pieces[1:], strict=False):
        if relation in _MIRRORED and left and right:
            yield Claim(left, relation, right) if left >= right else Claim(right, _MIRRORED[relation], left)


def _holds(other: Tokens, piece: Tokens, hides_numbers: bool) -> bool:
    """Say whether `other` is the piece with its terms reordered, or contains it with its letters renamed."""
    if _terms(other) == _terms(piece):
        return True
    windows = (other[start : start + len(piece)] for start in range(len(other) - len(piece) + 1))
    return any(_is_renamed(piece, window, hides_numbers) for window in windows)


def _is_renamed(piece: Tokens, other: Tokens, hides_numbers: bool) -> bool:
    names: dict[str, str] = {}
    for ours, theirs in zip(piece, other, strict=True):
        is_free = _is_letter(ours) or (hides_numbers and ours[0].isdigit())
        if ours != theirs and not (is_free and _is_letter(theirs)):
            return False
        if _is_letter(ours) and names.setdefault(ours, theirs) != theirs:
            return False
    # Letters that change places with each other are not renamed: y - x is not x - y.
    has_a_swap = any(old != new and new in names for old, new in names.items())
    return len(set(names.values())) == len(names) and not has_a_swap


def _is_letter(token: str) -> bool:
    return bool(_GREEK.fullmatch(token)) or (len(token) == 1 and token.isalpha())


def _terms(piece: Tokens) -> list[str]:
    """Return the piece's signed terms, sorted so that their order does not matter. A bracketed sum is part of one."""
    terms, depth = ["+"], 0
    for token in piece:
        depth += (token == "(") - (token == ")")
        if token in ("+", "-") and not depth and not terms[-1].endswith("^"):
            terms.append(token)
        else:
            terms[-1] += f" {token}"
    return sorted(term for term in terms if term != "+")


def _ratio(piece: Tokens, other: Tokens) -> float:
    return SequenceMatcher(None, piece, other, autojunk=False).ratio()


def _shown(tokens: Tokens) -> str:
    return brief(" ".join(tokens), 80)
