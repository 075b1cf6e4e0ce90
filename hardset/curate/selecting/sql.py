"""Splitting an SQL expression into tokens, and refusing what must never reach polars.

polars opens the files that a subquery names while it parses, so its own parser cannot be the guard. Only a plain part
of SQL gets past this one: it has no comments, escapes or unusual quotes, which two parsers might read in two ways.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple, cast

from hardset.errors import brief

Kind = Literal["text", "quoted", "number", "word", "sign"]

_COMMENT = r"--|/\*|//"  # the start of a comment
_LONG_SIGN = r"<=>|->>|->|<=|>=|<>|!=|==|\|\||::"
_MATCH_SIGN = r"!?~~?\*?"  # ~, ~* or !~~
_SHORT_SIGN = r"[-+*/%=<>(),.\[\]]"
_PATTERNS: dict[Kind, str] = {
    "text": r"'(?:[^']|'')*'",  # 'it''s'
    "quoted": r'"(?:[^"]|"")*"|`[^`]*`(?!`)',  # "my column"
    "number": r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?!\w)",  # 1.5e-3
    "word": r"[^\W\d]\w*(?![\w'\"])",  # pass_rate, but not the E of E'\n'
    "sign": f"(?!{_COMMENT})(?:{_LONG_SIGN}|{_MATCH_SIGN}|{_SHORT_SIGN})",
}
_TOKEN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PATTERNS.items()))
_SPACE = re.compile(r"[ \t\r\n]*")
_ADVICE = {
    ";": "give one expression, and no statements",
    "--": "leave comments out",
    "/*": "leave comments out",
    "&": "write AND",
    "|": "write OR",
    "!": "write NOT",
    "'": "close the quote, and write a quote inside text twice, as in 'it''s'",
    '"': "close the quote",
}
_OPENS_A_QUERY = {"with", "from", "table", "values", "insert", "update", "delete", "merge"}
_EQUALITIES = {"=", "==", "!=", "<>"}
_COMPARISONS = {*_EQUALITIES, "<", "<=", ">", ">="}
_ENDS_A_COMPARISON = {"and", "or", "case", "when", "then", "else", "end", ","}
_DEEPEST = 50
_MOST_OPERATORS = 500
"""The most operators that an expression may have. polars takes minutes over one with thousands."""


class Token(NamedTuple):
    kind: Kind
    written: str

    @property
    def value(self) -> str:
        """Return the name or the text, without its quotes."""
        if self.kind not in ("text", "quoted"):
            return self.written
        quote = self.written[0]
        return self.written[1:-1].replace(quote * 2, quote)

    @property
    def syntax(self) -> str:
        """Return the keyword or sign that the token may be, in lower case. It is empty for anything in quotes."""
        return self.written.lower() if self.kind in ("word", "sign") else ""

    @property
    def is_a_name(self) -> bool:
        return self.kind in ("word", "quoted")


class Comparison(NamedTuple):
    """A Comparison tests a column for being one value, as in band = 'hard'. IN gives one for each of its values."""

    path: tuple[str, ...]
    other: Token


def checked_tokens(expression: str) -> list[Token]:
    """Return the expression's tokens. Raises ValueError if it could read a file, or does not mean what it seems to."""
    tokens = list(_tokens(expression))
    if not tokens:
        raise ValueError("is empty; write an SQL expression, such as band = 'hard'")
    _refuse_queries(tokens)
    _check_brackets(tokens)
    _check_length(tokens)
    _refuse_traps(tokens)
    return tokens


def paths(tokens: Sequence[Token]) -> Iterator[tuple[tuple[str, ...], int]]:
    """Give each name with its fields, as (meta, level) for meta.level, and the place of the token after it."""
    place = 0
    while place < len(tokens):
        first, place = tokens[place], place + 1
        if first.is_a_name:
            path = [first.value]
            while place + 1 < len(tokens) and tokens[place].syntax == "." and tokens[place + 1].is_a_name:
                path.append(tokens[place + 1].value)
                place += 2
            yield tuple(path), place


def comparisons(tokens: Sequence[Token]) -> Iterator[Comparison]:
    """Give each test of a name, by =, != or IN, against a single token."""

    def syntax(place: int) -> str:
        return tokens[place].syntax if 0 <= place < len(tokens) else ""

    for path, after in paths(tokens):
        if syntax(after - 2 * len(path)) in ("||", "::"):  # the name is only the end of what is compared
            continue
        if syntax(after) in _EQUALITIES and after + 1 < len(tokens) and syntax(after + 2) not in ("||", "::", "."):
            yield Comparison(path, tokens[after + 1])
        place = after + 1 if syntax(after) == "not" else after
        if syntax(place) == "in" and syntax(place + 1) == "(":
            place += 2
            while syntax(place + 1) in (",", ")"):
                yield Comparison(path, tokens[place])
                if syntax(place + 1) == ")":
                    break
                place += 2


def as_text(value: str) -> str:
    """Write a value as SQL's text, such as 'it''s'."""
    return "'" + value.replace("'", "''") + "'"


def _tokens(expression: str) -> Iterator[Token]:
    place = 0
    while (place := _after_space(expression, place)) < len(expression):
        found = _TOKEN.match(expression, place)
        if not found:
            rest = expression[place:]
            otherwise = "put text in single quotes after a space, and an unusual column name in double quotes"
            advice = next((advice for start, advice in _ADVICE.items() if rest.startswith(start)), otherwise)
            raise ValueError(f"cannot be read from {brief(rest, 30)} on; {advice}")
        yield Token(cast(Kind, found.lastgroup), found[0])
        place = found.end()


def _after_space(expression: str, place: int) -> int:
    space = _SPACE.match(expression, place)
    return space.end() if space else place


def _refuse_queries(tokens: Sequence[Token]) -> None:
    """Raise ValueError if the tokens hold a query, or could read a file.

    A query has SELECT, or opens a bracket with another keyword. A file is read only by a function named read_*.
    """
    for before, token in pairwise([Token("sign", "("), *tokens]):
        if token.syntax == "(" and before.value.lower().startswith("read_"):
            raise ValueError(f"can read no file, so {brief(before.value, 30)} is refused; use the input's own columns")
        if token.syntax == "select" or (before.syntax == "(" and token.syntax in _OPENS_A_QUERY):
            raise ValueError(
                f"can hold no query and read no file, so {token.written} is refused; give only what would follow "
                f"WHERE, such as band = 'hard'. For a column of that name, write \"{token.written}\""
            )


def _check_brackets(tokens: Sequence[Token]) -> None:
    depth = 0
    for token in tokens:
        if token.syntax in ("(", "["):
            depth += 1
        elif token.syntax in (")", "]"):
            depth -= 1
        if depth < 0:
            raise ValueError("closes a bracket that is not open; take it out")
        if depth > _DEEPEST:
            raise ValueError(f"has brackets more than {_DEEPEST} deep; write it with fewer")
    if depth:
        raise ValueError("leaves a bracket open; close it")


def _check_length(tokens: Sequence[Token]) -> None:
    """Raise ValueError if the expression has too many operators.

    Commas do not count, nor the sign of a number after one, so that a list may be of any length.
    """
    unlisted = (token for before, token in pairwise(tokens) if "," not in (before.syntax, token.syntax))
    if sum(token.kind == "sign" or token.syntax in ("and", "or", "is") for token in unlisted) > _MOST_OPERATORS:
        raise ValueError(f"has more than {_MOST_OPERATORS} operators; list many values with IN ('a', 'b')")


def _refuse_traps(tokens: Sequence[Token]) -> None:
    """Refuse what polars would run without complaint, and with a result that nobody meant."""
    is_comparing = [False]  # for each bracket that is open
    for before, token in pairwise([Token("sign", ""), *tokens]):
        if token.syntax == "null" and before.syntax in _EQUALITIES:
            raise ValueError(f"has {before.written} NULL, which holds for no row; write IS NULL or IS NOT NULL")
        if token.syntax == "(" and before.value.lower() in ("random", "rand"):
            raise ValueError("would keep other rows on each run; for a seeded sample, give top and leave out by")
        if token.syntax == "(" and before.value.lower() in ("unnest", "columns"):
            raise ValueError(f"should give one value for a row, and {before.value} does not; try array_contains")
        if token.syntax in ("(", "["):
            is_comparing.append(False)
        elif token.syntax in (")", "]"):
            is_comparing.pop()
        elif token.syntax in _ENDS_A_COMPARISON:
            is_comparing[-1] = False
        elif token.syntax in _COMPARISONS:
            if is_comparing[-1]:
                raise ValueError("chains two comparisons, which SQL does not; join them by AND, as in 0 < x AND x < 1")
            is_comparing[-1] = True
