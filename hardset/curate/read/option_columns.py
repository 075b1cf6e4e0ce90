"""The columns that hold a multiple-choice problem's options, in the shapes that datasets give them."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from hardset.curate.read.columns import structured
from hardset.curate.read.names import Names, value_at
from hardset.data.problem import answer_text
from hardset.errors import RowError, brief
from hardset.verify.choice.options import LETTERS, listed_options

_ONE_COLUMN = ("choices", "options", "answer_choices", "answer_options")
_A_COLUMN_EACH = ("option_{}", "option{}", "choice_{}", "choice{}", "answer_{}", "op{}", "{}")
_SINGLE_QUOTED = r"'(?:[^'\\]|\\.)*'"  # 'it\'s'
_DOUBLE_QUOTED = r'"(?:[^"\\]|\\.)*\"'  # "it's"
_QUOTED = re.compile(f"{_SINGLE_QUOTED}|{_DOUBLE_QUOTED}")


class Options(NamedTuple):
    """Options holds the texts of a row's options, and what the input calls them."""

    texts: list[str]
    labels: Sequence[str] = ()
    """The input's own labels for the options, if it has any."""
    columns: Sequence[str] = ()
    """The column of each option, if each has its own. A gold may name one."""


def find_option_columns(names: Names) -> list[str]:
    """Return the one column that lists the options, or a column for each option, or none."""
    if names.options:
        return names.options
    nested = f"{names.first('question')}.choices"  # as ARC's and CommonsenseQA's own files have them
    column = names.first(*_ONE_COLUMN)
    if not column and names.sample and value_at(names.sample[0], nested):
        column = nested
    if column:
        filled = [record for record in names.sample if value_at(record, column)]
        if not filled or any(_holds_options(record, column) for record in filled):
            return [column]
    for pattern in _A_COLUMN_EACH:
        is_bare = pattern == "{}"  # a, b and c may be the sides of a triangle
        for marks in (LETTERS,) if is_bare else (LETTERS, range(len(LETTERS)), range(1, len(LETTERS) + 1)):
            columns: list[str] = []
            for mark in marks:
                column = names.first(pattern.format(mark))
                if not column:
                    break
                columns.append(column)
            if len(columns) >= (3 if is_bare else 2):
                return columns
    return []


def options_of(record: dict[str, Any], columns: Sequence[str]) -> Options | None:
    """Read a row's options, or return None if it has none. Raises RowError if they are in no known shape."""
    cells = [value_at(record, column) for column in columns]
    if all(cell is None or cell in ("", "[]", [], {}) for cell in cells):
        return None
    options = _from_cell(cells[0]) if len(cells) == 1 else _from_items(cells)._replace(columns=columns)
    if not 2 <= len(options.texts) <= len(LETTERS):
        raise RowError("unreadable", f"it should have 2 to {len(LETTERS)} options, found {len(options.texts)}")
    if not all(options.texts):
        raise RowError("unreadable", f"its option {LETTERS[options.texts.index('')]} is blank")
    return options


def _holds_options(record: dict[str, Any], column: str) -> bool:
    """Say whether a row has options in this column.

    Text with commas counts too: it may be options that cannot be told apart, which must not be lost unseen.
    """
    try:
        return bool(options_of(record, [column]))
    except RowError:
        cell = structured(value_at(record, column))
        return isinstance(cell, str) and "," in cell


def _from_cell(cell: Any) -> Options:
    value = _parsed(cell)
    if isinstance(value, dict) and isinstance(value.get("text"), list):  # ARC: {"text": [...], "label": [...]}
        return _from_items(value["text"], value.get("label") or ())
    if isinstance(value, dict):  # MedQA: {"A": "...", "B": "..."}
        by_label = {re.sub(r"(?i)\A(?:op(?:tion)?|choice)_?", "", str(key)): text for key, text in value.items()}
        labels = sorted(by_label, key=lambda label: (len(label), label))
        if all(re.fullmatch(r"[A-Za-z]|\d{1,2}", label) for label in labels):
            return _from_items([by_label[label] for label in labels], labels)
    for label, text in (("label", "text"), ("key", "value")):
        if isinstance(value, list | tuple) and all(isinstance(item, dict) and text in item for item in value):
            return _from_items([item[text] for item in value], [item[label] for item in value if label in item])
    if isinstance(value, list | tuple):
        return _from_items(value)
    if isinstance(value, str) and (listed := listed_options(f"\n{value}")) and not listed.before:  # "a ) 3 , b ) 4"
        return Options(listed.texts, listed.labels)
    if isinstance(value, str) and (separator := next((each for each in "\n|;" if each in value), None)):
        return _from_items(value.split(separator))
    found = brief(repr(cell), 80)
    raise RowError("unreadable", f'the options should be a list such as ["3", "4"], or be lettered; found {found}')


def _parsed(cell: Any) -> Any:
    """Read a list that was saved in a cell as JSON, or as Python or NumPy prints one."""
    value = structured(cell.strip() if isinstance(cell, str) else cell)
    if not (isinstance(value, str) and value.startswith(("[", "{", "(")) and len(value) < 100_000):
        return value
    with suppress(ValueError, SyntaxError, TypeError, RecursionError):
        if re.fullmatch(r"\[\s*\]", _QUOTED.sub("", value)):  # NumPy leaves out the commas
            return [ast.literal_eval(item) for item in _QUOTED.findall(value)]
        return ast.literal_eval(re.sub(r"\barray\((\[.*?\]),\s*dtype=[\w<']+\)", r"\1", value, flags=re.DOTALL))
    return value


def _from_items(items: Sequence[Any], labels: Sequence[Any] = ()) -> Options:
    texts = [answer_text(item) for item in items]
    while texts and not texts[-1]:  # a row with fewer options than the others
        texts.pop()
    if labels:
        return Options(texts, [str(label) for label in labels[: len(texts)]])
    # AQuA: ["A)21", "B)22"]. Each must have its own label, as "A. Lincoln" may be a name.
    marks = [
        re.fullmatch(rf"\(?{letter} ?[).:]\s*(\S.*)", text, re.IGNORECASE | re.DOTALL)
        for letter, text in zip(LETTERS, texts, strict=False)
    ]
    return Options([mark[1] for mark in marks if mark] if all(marks) else texts)
