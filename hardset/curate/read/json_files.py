"""JSON Lines, and JSON documents that hold a table."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from hardset.curate.read.chats import is_chat
from hardset.curate.read.tables import (
    MAX_LINE_CHARACTERS,
    Record,
    Table,
    Unreadable,
    numbered_lines,
    open_text,
    suffix,
    text_table,
)
from hardset.errors import HardsetError, brief

MAX_DOCUMENT_CHARACTERS = 256_000_000
_START_CHARACTERS = 16_000_000
AMENDMENTS_MARK = "hardset_amendments"
"""The key in the first line of a file of decisions, which holds no problems."""
_DECODER = json.JSONDecoder(strict=False)  # people leave tabs in strings
_NOT_BLANK = re.compile(r"\S")
_BEFORE_AN_ITEM = re.compile(r"\A\s*\[\s*|(?<!\A)\s*,\s*")
_ROW_KEYS = ("data", "rows", "items", "records", "examples", "instances", "problems", "questions", "train")


def open_json(path: Path, limit: int | None) -> Table:
    if not _has_a_row_on_each_line(path):
        return text_table(path, lambda: _document(path, limit), limit)
    table = text_table(path, lambda: _lines(path), limit)
    return replace(table, stepped=lambda step: _lines(path, limit, step))


def holds_amendments(path: Path) -> bool:
    if path.suffix.lower() != ".jsonl":
        return False
    with path.open("rb") as file:
        return f'"{AMENDMENTS_MARK}"'.encode() in file.read(40)


def _has_a_row_on_each_line(path: Path) -> bool:
    """Say whether the file is JSON Lines, and not one JSON document.

    People use either suffix for either kind, so the first two lines decide where they can.
    """
    with open_text(path) as file:
        start = (file.readline(MAX_LINE_CHARACTERS).rstrip() for _ in range(100))
        first, second = islice(chain(filter(None, start), ["", ""]), 2)
    if suffix(path) != ".json" and second[:1] + second[-1:] in ("{}", "[]"):
        return True
    if first.strip() in ("[", "{") or first.startswith("[{"):
        return False
    return suffix(path) != ".json" or not first or (second.startswith("{") and not first.endswith((",", "[")))


def _lines(path: Path, limit: int | None = None, step: int = 1) -> Iterator[Record]:
    # Files that were joined keep their byte order marks.
    filled = ((number, text) for number, line in numbered_lines(path) if (text := line.lstrip("\ufeff").strip()))
    for number, line in islice(filled, 0, limit, step):
        yield f"line {number}", _parsed(line)


def _parsed(line: str) -> dict[str, Any] | Unreadable:
    try:
        record = _DECODER.decode(line)
    except json.JSONDecodeError as error:
        return Unreadable(line, f"is not valid JSON ({error.msg}: column {error.pos + 1})")
    except (ValueError, RecursionError) as error:
        return Unreadable(line, f"cannot be read ({brief(error, 100)})")
    may_have_surrogates = "\\ud" in line or "\\uD" in line
    return record if isinstance(record, dict) and not may_have_surrogates else _checked(record)


def _checked(record: Any) -> dict[str, Any] | Unreadable:
    if isinstance(record, list) and is_chat(record):  # Open-Reasoner-Zero's rows are bare lists of turns
        record = {"conversations": record}
    if not isinstance(record, dict):
        return Unreadable(json.dumps(record), f"is a JSON {type(record).__name__}, not an object")
    try:
        json.dumps(record, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        return Unreadable(json.dumps(record), "holds half of a Unicode surrogate pair")
    return record


def _document(path: Path, limit: int | None) -> Iterator[Record]:
    rows = _first_items(path, limit) if limit else None
    if not rows:
        rows = _rows(_load(path), path)
    for number, record in enumerate(rows, 1):
        yield f"item {number}", _checked(record)


def _first_items(path: Path, limit: int) -> list[Any] | None:
    """Read the first items of a long list from the file's start alone, or return None if that is not enough."""
    with open_text(path) as file:
        text = file.read(_START_CHARACTERS)
    items, place = [], 0
    with suppress(ValueError, RecursionError):
        while len(text) == _START_CHARACTERS and (gap := _BEFORE_AN_ITEM.match(text, place)):
            item, place = _DECODER.raw_decode(text, gap.end())
            items.append(item)
            if len(items) == limit:
                return items
    return None


def _load(path: Path) -> Any:
    with open_text(path) as file:
        text = file.read(MAX_DOCUMENT_CHARACTERS + 1)
    if len(text) > MAX_DOCUMENT_CHARACTERS:
        limit = f"{MAX_DOCUMENT_CHARACTERS:,} characters for a JSON document"
        raise HardsetError(f"{path} is over the limit of {limit}; save it as JSONL or Parquet, which have none")
    try:
        documents = list(_documents(text))
    except (ValueError, RecursionError) as error:
        raise HardsetError(f"{path} is not valid JSON: {brief(error)}") from None
    return documents[0] if len(documents) == 1 else documents


def _documents(text: str) -> Iterator[Any]:
    """Decode one document, or several in a row, as `jq` and other pretty-printers write JSON Lines."""
    place = 0
    while start := _NOT_BLANK.search(text, place):
        document, place = _DECODER.raw_decode(text, start.start())
        yield document


def _rows(document: Any, path: Path) -> list[Any]:
    """Return a document's rows.

    It may be a list of rows, such a list under a key, rows by id, columns as pandas writes them, or a single row.
    """
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    if all(isinstance(value, dict) for value in values):
        if values and all(key.isdigit() for value in values for key in value):
            return [{name: column.get(key) for name, column in document.items()} for key in values[0]]
        return [{"key": key} | row for key, row in document.items()]
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        names = list(map(str, document["columns"]))
        return [dict(zip(names, row, strict=False)) if isinstance(row, list) else row for row in document["data"]]
    lists = [key for key, value in document.items() if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(lists) > 1 and len(lists) == len(values):
        raise HardsetError(f"{path} holds several lists of rows ({brief(', '.join(lists), 99)}); give each a file")
    if len(lists) == 1 and lists[0].lower() in _ROW_KEYS:
        return list(document[lists[0]])
    if all(isinstance(value, list) and len(value) == len(values[0]) for value in values) and len(lists) < len(values):
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    return list(values[0]) if len(lists) == len(values) else [document]
