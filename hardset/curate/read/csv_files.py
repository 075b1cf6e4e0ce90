"""CSV and TSV as spreadsheets and people save them. Cells stay text, so that `007` and `1/2` are not changed."""

import csv
from collections import Counter, deque
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from hardset.curate.read.names import plain_name
from hardset.curate.read.tables import MAX_LINE_CHARACTERS, Record, Table, Unreadable, numbered_lines, text_table
from hardset.errors import HardsetError

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50


class _Header(NamedTuple):
    line_number: int
    delimiter: str
    cells: list[str]


def open_csv(path: Path, limit: int | None, known: Collection[str]) -> Table:
    """Open a CSV or TSV file. `known` are the column names by which the header is told from a title above it."""
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    start, delimiter, header = _find_header(path, known)
    names = [name.strip() or f"column_{place}" for place, name in enumerate(header, 1)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise HardsetError(f"{path} has two columns named '{twice[0]}' on line {start}; rename or drop one")
    unnamed = [name for name, written in zip(names, header, strict=True) if not written.strip()]

    def records() -> Iterator[Record]:
        for number, cells in _rows(islice(numbered_lines(path), start, None), delimiter):
            if isinstance(cells, Unreadable):
                yield f"line {number}", cells
            elif any(cell.strip() for cell in cells[len(names) :]):
                why = f"has {len(cells)} cells under a header of {len(names)}; quote a cell that holds {delimiter!r}"
                yield f"line {number}", Unreadable(delimiter.join(cells), why)
            elif any(cell.strip() for cell in cells) and cells != header:  # files that were joined repeat it
                record = dict.fromkeys(names) | {name: cell for name, cell in zip(names, cells, strict=False) if cell}
                shown = {name: cell for name, cell in record.items() if cell is not None or name not in unnamed}
                yield f"line {number}", shown

    return replace(text_table(path, records, limit), has_semicolons=delimiter == ";")


def _find_header(path: Path, known: Collection[str]) -> _Header:
    """Return the first line that names the most known columns or, failing that, the first of the widest."""
    best = _Header(line_number=0, delimiter=",", cells=[])
    best_rank: tuple[int, ...] | None = None
    for number, line in islice(numbered_lines(path), _HEADER_WITHIN):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            named = len({plain_name(cell) for cell in cells} & set(known))
            filled = sum(bool(cell.strip()) for cell in cells)
            is_wide = filled > 1 and not line.startswith("sep=")
            rank = (min(named, 2), is_wide, -number, filled)
            if best_rank is None or rank > best_rank:
                best, best_rank = _Header(number, delimiter, cells), rank
    return best


def _rows(lines: Iterator[tuple[int, str]], delimiter: str) -> Iterator[tuple[int, list[str] | Unreadable]]:
    """Give each row with the number of its first line.

    A quote that is left open costs that line, and not those that it would swallow.
    """
    again: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def feed() -> Iterator[str]:
        while line := (again.popleft() if again else next(lines, None)):
            taken.append(line)
            _, text = line
            yield text.lstrip("\ufeff")

    while True:
        try:
            for cells in csv.reader(feed(), delimiter=delimiter, skipinitialspace=True, strict=True):
                first_number, _ = taken[0]
                yield first_number, cells
                taken.clear()
            return
        except csv.Error as error:
            (number, text), *swallowed = taken
            again.extendleft(reversed(swallowed))
            taken.clear()
            if delimiter == "\t":  # many TSV files quote nothing, and their text may begin with a quotation
                yield number, text.rstrip("\n").split("\t")
            else:
                yield number, Unreadable(text, f"has a quote that is not closed or not doubled ({error})")
