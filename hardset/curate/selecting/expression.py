"""A rule's SQL as a polars expression, checked against the rows' columns."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from functools import reduce
from itertools import pairwise
from typing import get_args

import polars as pl

from hardset.curate.selecting.models import with_calls_as_columns
from hardset.curate.selecting.sql import Token, as_text, checked_tokens, comparisons, paths
from hardset.data.problem import COLUMNS, Band, Doubt, Preservation, StoppedBy
from hardset.data.queries import in_double_quotes
from hardset.errors import HardsetError, brief

VALUES_OF: dict[str, tuple[str, ...]] = {
    "band": get_args(Band),
    "predicted_band": get_args(Band),
    "doubt": get_args(Doubt),
    "preservation": get_args(Preservation),
    "stopped_by": get_args(StoppedBy),
    "split": ("train", "validation"),
}
"""The columns that can hold only these values."""
_LENGTHS = ("length", "char_length", "character_length", "octet_length")


@dataclass(frozen=True)
class Columns:
    """Columns holds the columns and fields that an expression may name."""

    types: Mapping[str, pl.DataType]
    read_as: Mapping[str, str]
    """hardset's name for each of a raw input's columns, such as question for problem."""

    def type_at(self, path: Sequence[str]) -> object | None:
        """Return the type of a column or of a field within it, or None if there is none such."""
        kind: object = self.types.get(path[0])
        for name in path[1:]:
            kind = kind.to_schema().get(name) if isinstance(kind, pl.Struct) else None
        return kind

    def names(self) -> list[str]:
        """List every column, and every field as column.field."""
        return list(_with_fields(self.types))


@dataclass(frozen=True)
class Expression:
    """An Expression is one rule's SQL, as text, as tokens and as polars parsed it."""

    setting: str
    """The setting that the expression was given as: where, by or per."""
    text: str
    tokens: Sequence[Token]
    parsed: pl.Expr

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(self.parsed.meta.root_names()))

    def with_lengths_apart(self) -> tuple[dict[str, pl.Expr], pl.Expr]:
        """Return each length(column) in it as a column of its own, and the expression over those columns.

        To work out an aggregate or a window, polars holds every column that the expression names. A length is small.
        """
        lengths, words, named = {}, [], self.columns
        place = 0
        while place < len(self.tokens):
            call = self.tokens[place : place + 4]
            if _is_a_length_of(call, named):
                name = "".join(token.written for token in call)
                lengths[f"hardset: {name}"] = pl.sql_expr(name)
                words.append(in_double_quotes(f"hardset: {name}"))
                place += len(call)
            else:
                words.append(self.tokens[place].written)
                place += 1
        return lengths, (pl.sql_expr(" ".join(words)) if lengths else self.parsed)

    def plain_columns(self, types: Mapping[str, pl.DataType]) -> list[tuple[str, pl.Expr]]:
        """Return the columns and fields that it names and that hold a number, a truth value or text, by name."""
        columns, named = Columns(types, {}), self.columns
        found = dict.fromkeys(path for path, _ in paths(self.tokens) if path[0] in named)
        return [(".".join(path), field_at(path)) for path in found if _is_plain(columns.type_at(path))]


def parse(setting: str, text: str) -> Expression:
    """Parse a rule's SQL, and make the checks that need no rows."""
    try:
        typed = checked_tokens(text)
        tokens = with_calls_as_columns(typed)
    except ValueError as error:
        raise HardsetError(f"{setting}: {error}") from None
    sql = text if tokens == typed else " ".join(token.written for token in tokens)
    with explained(setting):
        parsed = pl.sql_expr(sql)
    try:
        pl.sql_expr(f"({sql})")  # without the brackets, a stray last word is taken as a name for the result
    except pl.exceptions.PolarsError:
        advice = "join two tests by AND or OR" if setting == "where" else "give one column, or one expression"
        raise HardsetError(f"{setting}: ends in a stray {brief(tokens[-1].written, 30)}; {advice}") from None
    for path, other in comparisons(tokens):
        if len(path) == 1:
            _check_value(setting, path[0], other)
    return Expression(setting, text, tokens, parsed)


def resolve(setting: str, text: str, columns: Columns) -> Expression:
    """Return a rule's SQL as an expression over these columns. A column's name needs no quotes if it stands alone."""
    if text in columns.types:
        expression = Expression(setting, text, [Token("word", text)], pl.sql_expr(in_double_quotes(text)))
    else:
        expression = parse(setting, text)
    for name in expression.columns:
        if name not in columns.types:
            raise HardsetError(f"{setting}: {_no_such_column(name, expression.tokens, columns)}")
    for path, _ in paths(expression.tokens):
        if path[0] in expression.columns and columns.type_at(path) is None:
            raise HardsetError(f"{setting}: {_not_among('.'.join(path), columns)}")
    return expression


def field_at(path: Sequence[str]) -> pl.Expr:
    return reduce(lambda outer, name: outer.struct.field(name), path[1:], pl.sql_expr(in_double_quotes(path[0])))


def nearest(word: str, known: Iterable[str], cutoff: float = 0.5) -> list[str]:
    """Return up to three of `known` that are like the word, whatever their case."""
    by_lower_case = {each.lower(): each for each in known}
    return [by_lower_case[each] for each in get_close_matches(word.lower(), by_lower_case, cutoff=cutoff)]


@contextmanager
def explained(setting: str) -> Iterator[None]:
    """Turn an error of polars into one line that names the setting."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = brief(str(error).split("\n\n")[0], 200)
        if "cannot compare string" in cause:
            advice = "write a number without quotes and text within them, or convert, as in try_cast(level AS int)"
        elif "conversion from" in cause:
            advice = "try_cast(level AS int) gives null for a value that it cannot convert"
        elif isinstance(error, pl.exceptions.SQLInterfaceError | pl.exceptions.SQLSyntaxError):
            advice = "write SQL as polars reads it, such as band IN ('hard', 'medium') AND pass_rate > 0"
        else:
            advice = "check the types of the columns that it names"
        raise HardsetError(f"{setting}: {cause}; {advice}") from None


def _is_a_length_of(tokens: Sequence[Token], columns: Sequence[str]) -> bool:
    """Say whether the tokens are a call such as length(question), on one of these columns."""
    if len(tokens) != 4:
        return False
    function, opening, argument, closing = tokens
    is_a_call = opening.syntax == "(" and closing.syntax == ")" and argument.is_a_name
    return is_a_call and function.syntax in _LENGTHS and argument.value in columns


def _check_value(setting: str, column: str, other: Token) -> None:
    """Refuse a value that one of hardset's columns can never hold, or that would be read as a column."""
    allowed, value = VALUES_OF.get("band" if column.startswith("band(") else column, ()), other.value
    if other.kind == "text" and allowed and value not in allowed:
        raise HardsetError(f"{setting}: {column} is never {brief(other.written, 40)}; use {_listed(allowed)}")
    is_a_column_too = column in ("aspect", "source", "verdict") and value in COLUMNS  # as in aspect = "prefix"
    if other.kind == "quoted" and (value in allowed or is_a_column_too):
        raise HardsetError(f"{setting}: {_needs_single_quotes(value)}")


def _no_such_column(name: str, tokens: Sequence[Token], columns: Columns) -> str:
    if name in columns.read_as:
        return f"the input's column {name} was read as {columns.read_as[name]}; use that name"
    if name.lower() in ("none", "nan"):
        return f"{name} is no column; for a missing value, write IS NULL or IS NOT NULL"
    is_compared_with = any(other.value == name for _, other in comparisons(tokens))
    is_a_pattern = any(
        before.syntax in ("like", "ilike", "~") and token.value == name for before, token in pairwise(tokens)
    )
    if is_compared_with or is_a_pattern:
        similar = nearest(name, columns.names(), cutoff=0.75)
        otherwise = f", or if you meant a column, {similar[0]}" if similar else ""
        return _needs_single_quotes(name) + otherwise
    return _not_among(name, columns)


def _needs_single_quotes(value: str) -> str:
    shown = brief(value, 60)
    return f"{shown} is read as a column's name, since text takes single quotes; write {as_text(shown)}"


def _not_among(name: str, columns: Columns) -> str:
    names = columns.names()
    namesakes = sorted((each for each in names if each.lower().rpartition(".")[2] == name.lower()), key=len)
    similar = list(dict.fromkeys([*namesakes, *(nearest(name, names) or nearest(name, names, cutoff=0))]))[:3]
    listing = ", ".join(each if re.fullmatch(r"[\w.]+", each) else in_double_quotes(each) for each in similar)
    verb = "are" if len(similar) > 1 else "is"
    return f"there is no column {brief(name, 60)}; the nearest {verb} {listing}"


def _is_plain(kind: object) -> bool:
    return isinstance(kind, pl.DataType) and (kind.is_numeric() or kind in (pl.String, pl.Boolean, pl.Null))


def _with_fields(types: Mapping[str, object], start: str = "") -> Iterator[str]:
    for name, kind in types.items():
        yield start + name
        if isinstance(kind, pl.Struct):
            yield from _with_fields(kind.to_schema(), f"{start}{name}.")


def _listed(values: Sequence[str]) -> str:
    return ", ".join(map(as_text, values[:-1])) + f" or {as_text(values[-1])}"
