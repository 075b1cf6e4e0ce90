"""Golds that datasets write in a form of their own: with a unit in brackets, as alternatives, or as a nested list."""

import ast
import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from hardset.curate.read.columns import structured
from hardset.curate.settings import GoldLists
from hardset.data.problem import answer_text
from hardset.errors import RowError
from hardset.verify.math.arithmetic import evaluate
from hardset.verify.math.latex import normalise

_AMOUNT = r"[-$\u20ac\u00a3]{0,2}\d[\d,./: ]{0,30}?%?"  # 11, $2.50, 3:15 or 40%
_FRACTION = r"\$?\\[dt]?frac\{\d+\}\{\d+\}\$?"  # \frac{1}{2}
_OPENING = r"(?: |(?=.[a-z]{4}))[(\[]"  # the bracket of "11 (cm)" or "11(jars)", but not of "2(ab)"
_UNIT_START = r"(?:[^\W\d_]|[\u00b0$%]|\d\d?(?:st|nd|rd|th) )"  # a letter, a sign such as %, or "5th "
_UNIT_REST = r"(?:[^\W\d_]|[ ./'\u00b0-]|\^?[23]\b){0,40}"  # the rest of "km/h" or "cm^2"
_WITH_UNIT = re.compile(rf"(?P<value>{_AMOUNT}|{_FRACTION}){_OPENING}(?P<unit>{_UNIT_START}{_UNIT_REST})[)\]]")
_IS_NO_UNIT = re.compile(
    r"\b(?:or|and|not|if|mod|modulo|base|about|approx\w*|more|less|least|most|option|pi)\b|sqrt"  # 3 (or more)
    r"|\A(?:[abceinxyzA-E]|[a-c]{2,3}|[x-z]{2,3})(?:\^?[23])?\Z"  # factors, as in 3 (xy^2)
)
_BELONGS_TO_THE_VALUE = re.compile(r"(?i)hundred|thousand|[mb]illion|dozen|percent|%|[ap]\.?m\.?")


class WrittenGold(NamedTuple):
    """A WrittenGold is a gold as the file has it, while it is being put into plain form."""

    value: Any
    question: str
    lists_are: GoldLists | None
    """What a list stands for, if the user or the layout says."""
    alternatives: tuple[str, ...] = ()


def listed(value: Any) -> Any:
    """Read a list of texts or of lists that was saved in a cell as JSON or Python writes one."""
    if isinstance(value, str) and value.startswith(("['", '["')) and len(value) < 10_000:
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError):
                return parse(value)
    return value


def _alternatives(gold: WrittenGold) -> WrittenGold:
    """Read Skywork-OR1's list, any item of which is right. So is a list that says one value in several ways."""
    items = listed(gold.value)
    if not (isinstance(items, list) and len(items) > 1) or gold.lists_are == "parts":
        return gold
    texts = list(dict.fromkeys(filter(None, map(answer_text, items))))
    if gold.lists_are is None and not (len(texts) == len(items) and _have_one_value(texts)):
        return gold
    return gold._replace(value=texts[:1], alternatives=tuple(texts[1:]))


def _have_one_value(texts: list[str]) -> bool:
    values = {evaluate(normalise(text[:200])) for text in texts}
    return len(values) == 1 and None not in values


def _nested_list(written: WrittenGold) -> WrittenGold:
    """Write [[1, 2], [3, 4]] as the pairs (1, 2), (3, 4), or as a matrix if the question asks for one."""
    gold, rows = written, written.value
    if isinstance(rows, str) and rows.startswith("[[") and isinstance(saved := structured(rows), list):
        gold, rows = gold._replace(alternatives=(rows,)), saved  # in a cell; a reply may also copy that form
    if not (isinstance(rows, list) and any(isinstance(row, list) and len(row) > 1 for row in rows)):
        return written
    if all(isinstance(row, list) for row in rows) and re.search(r"\bmatri|matrix\}", gold.question, re.IGNORECASE):
        lines = " \\\\ ".join(" & ".join(map(_entry, row)) for row in rows)
        return gold._replace(value=f"\\begin{{pmatrix}} {lines} \\end{{pmatrix}}")
    return gold._replace(value=", ".join(map(_as_tuple, rows)))


def _as_tuple(item: Any) -> str:
    return f"({', '.join(map(_as_tuple, item))})" if isinstance(item, list) else _entry(item)


def _entry(item: Any) -> str:
    if not (text := answer_text(item)):
        raise RowError("ungradable", "the gold answer is a nested list in which a value is missing")
    return text


def _unit_in_brackets(gold: WrittenGold) -> WrittenGold:
    """Read ASDiv's "11 (jars)" as 11. What the unit counts is in the question."""
    if not (isinstance(gold.value, str) and gold.value.rstrip().endswith((")", "]"))):
        return gold
    parts = [_WITH_UNIT.fullmatch(" ".join(part.split())) for part in gold.value.split(";")]
    found = [part for part in parts if part and not _IS_NO_UNIT.search(part["unit"])]
    if len(found) < len(parts):
        return gold
    kept = []
    for part in found:
        value, unit = part["value"], part["unit"]
        kept.append(f"{value} {unit}" if _BELONGS_TO_THE_VALUE.fullmatch(unit) else value)
    return gold._replace(value=", ".join(kept))


GOLD_FORMS: dict[str, Callable[[WrittenGold], WrittenGold]] = {
    "alternatives": _alternatives,
    "nested_list": _nested_list,
    "unit_in_brackets": _unit_in_brackets,
}


def in_plain_form(gold: WrittenGold) -> WrittenGold:
    if isinstance(gold.value, str) and gold.value.isdigit():
        return gold
    for form in GOLD_FORMS.values():
        gold = form(gold)
    return gold
