"""A recipe's [[tables]] of one stage, each under a name of its own and in the place where it is written."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any

from hardset.errors import HardsetError
from hardset.pipeline.own.placing import stands_anywhere

_HEADER_LINE = re.compile(r"(?m)^[ \t]*\[\[.*\n?")  # a line such as [[select]]


def with_repeats_numbered(text: str) -> dict[str, Any]:
    """Read a recipe. Of a stage's [[tables]], the first is NAME and the others are NAME-2, NAME-3 and so on.

    TOML gathers them in one list, and forgets what stood between them. Reading the text up to each gives the order.
    """
    recipe = tomllib.loads(text)
    if not any(_is_repeated(name, value) for name, value in recipe.items()):
        return recipe
    tables = _numbered(recipe)
    order = dict.fromkeys(name for part in _beginnings(text) for name in _numbered(part))
    return {name: tables[name] for name in (*order, *tables)}


def _is_repeated(name: str, value: Any) -> bool:
    return stands_anywhere(name) and isinstance(value, list) and bool(value)


def _numbered(recipe: Mapping[str, Any]) -> dict[str, Any]:
    """Return the recipe with each of a stage's repeated tables under its numbered name."""
    tables: dict[str, Any] = {}
    for name, value in recipe.items():
        repeats = value if _is_repeated(name, value) else [value]
        for number, table in enumerate(repeats, 1):
            numbered = name if number == 1 else f"{name}-{number}"
            if numbered in tables:
                raise HardsetError(f"the recipe has two stages named {numbered}; give [{numbered}] another name")
            tables[numbered] = table
    return tables


def _beginnings(text: str) -> Iterator[dict[str, Any]]:
    """Give the recipe as it stands before each [[header]], and after it."""
    for header in _HEADER_LINE.finditer(text):
        for end in header.span():
            try:
                yield tomllib.loads(text[:end])
            except tomllib.TOMLDecodeError:  # the line is no header, but part of a long string or list
                break
