"""What every reader gives: a file's columns, and its records a few at a time."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import pyarrow as pa

from hardset.curate.read import columns
from hardset.data.digest import file_digest
from hardset.errors import HardsetError, brief

MAX_LINE_CHARACTERS = 64_000_000
MAX_COLUMNS = 1000
DAMAGED_GZIP = (gzip.BadGzipFile, EOFError, zlib.error)


class Unreadable(NamedTuple):
    """An Unreadable stands in for a record that cannot be parsed, with its text and the reason."""

    text: str
    why: str


Record = tuple[str, dict[str, Any] | Unreadable]
"""Where a row is, as "line 7", and what it holds."""


@dataclass(frozen=True)
class Table:
    """A Table is one file or Hub dataset: its columns' types, its number of rows, and a way to read them."""

    name: str
    types: dict[str, pa.DataType]
    rows: int
    fingerprint: Callable[[], str]
    """A function that hashes the content. It reads the whole file, which a preview has no time for."""
    records: Callable[[], Iterator[Record]]
    folder: Path = Path()
    """The folder that the paths of images are relative to."""
    has_semicolons: bool = False
    """Whether semicolons separate the cells, as in spreadsheets where a comma is the decimal mark."""
    stepped: Callable[[int], Iterator[Record]] | None = None
    """A quicker way to every so many of its records, if there is one."""

    def every(self, step: int) -> Iterator[Record]:
        return self.stepped(step) if self.stepped else islice(self.records(), 0, None, step)


def fingerprint_of(path: Path) -> Callable[[], str]:
    return cache(partial(file_digest, path))


def is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def suffix(path: Path) -> str:
    """Return the suffix that tells the format: `.csv` for `a.CSV.gz`."""
    return (path.with_suffix("") if is_gzip(path) else path).suffix.lower()


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    try:
        with gzip.open(path, "rt", encoding="utf-8-sig") if is_gzip(path) else path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise HardsetError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except DAMAGED_GZIP as error:
        raise HardsetError(f"{path} is not a whole gzip file: {brief(error)}") from None


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    with open_text(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
            if len(line) > MAX_LINE_CHARACTERS:
                raise HardsetError(f"line {number} of {path} is over the limit of {MAX_LINE_CHARACTERS:,} characters")
            yield number, line


def text_table(path: Path, records: Callable[[], Iterator[Record]], limit: int | None) -> Table:
    """Make a table of a file that declares no types.

    The file is read once here, so that no later row can break the schema.
    """
    types = columns.Types()
    rows, first_fault = 0, ""
    for where, record in islice(records(), limit):
        rows += 1
        if isinstance(record, Unreadable):
            first_fault = first_fault or f"{where} {record.why}"
            continue
        types.add(record)
        if len(types.found) > MAX_COLUMNS:
            raise HardsetError(f"{path} has more than {MAX_COLUMNS} different columns by {where}")
    if first_fault and not types.found:
        raise HardsetError(f"{path} has no row that can be read: {first_fault}")
    return Table(path.name, types.found, rows, fingerprint_of(path), lambda: islice(records(), limit), path.parent)
