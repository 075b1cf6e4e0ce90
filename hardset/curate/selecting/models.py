"""pass_rate('MODEL') and its like: one model's figure from `model_counts`, as a column that a rule can name."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from hardset.curate.selecting.sql import Token, as_text, checked_tokens
from hardset.data.model_counts import Measurements
from hardset.data.queries import in_double_quotes
from hardset.errors import HardsetError

FIGURES = ("pass_rate", "band", "successes", "rollouts")


class _Call(NamedTuple):
    """A _Call is a call such as pass_rate('my-model'), with the place of its first token."""

    place: int
    figure: str
    model: str


def with_calls_as_columns(tokens: Sequence[Token]) -> list[Token]:
    """Make each such call one token: the name of the column that `with_model_columns` adds."""
    changed = list(tokens)
    for place, figure, model in reversed(list(_calls(tokens))):
        changed[place : place + 4] = [Token("quoted", in_double_quotes(_column_name(figure, model)))]
    return changed


def with_model_columns(scan: pl.LazyFrame, rules: Iterable[str]) -> pl.LazyFrame:
    """Add a column for each call in the rules. It is null on a row which that model has not measured."""
    plain = scan.collect_schema()
    calls = {(call.figure, call.model) for rule in rules if rule not in plain for call in _calls_in(rule)}
    if not calls:
        return scan
    counts = pl.col("model_counts")
    orders = counts.list.eval(pl.struct(pl.element().struct.field("model"), pl.element().struct.field("key")))
    measurements = Measurements(scan.select(orders).unique().collect(engine="streaming")["model_counts"].to_list())
    columns = {}
    for figure, typed in sorted(calls):
        try:
            keys = sorted(measurements.find(typed).keys)
        except LookupError as error:
            raise HardsetError(f"{_column_name(figure, typed)}: {error}") from None
        own = counts.list.filter(pl.element().struct.field("key").is_in(keys))
        columns[_column_name(figure, typed)] = own.list.last().struct.field(figure)
    return scan.with_columns(**columns)


def _calls(tokens: Sequence[Token]) -> Iterator[_Call]:
    """Give each call's place, figure and model. Raises ValueError if one is not written as a call should be."""
    for place, token in enumerate(tokens):
        rest = tokens[place + 1 : place + 4]
        if token.syntax in FIGURES and rest and rest[0].syntax == "(":
            if len(rest) < 3 or rest[1].kind != "text" or rest[2].syntax != ")":
                raise ValueError(f"should have a model's name in single quotes, as in {token.syntax}('my-model')")
            yield _Call(place, figure=token.syntax, model=rest[1].value)


def _calls_in(rule: str) -> list[_Call]:
    try:
        return list(_calls(checked_tokens(rule)))
    except ValueError:  # parsing the rule reports this, with the setting that it was given as
        return []


def _column_name(figure: str, model: str) -> str:
    return f"{figure}({as_text(model)})"
