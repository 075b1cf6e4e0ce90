"""CSV and TSV as spreadsheets and people save them. Cells stay text, so that `007` and `1/2` are not changed."""

import csv
from collections import Counter, deque
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from hardset.curate.read.names import plain_name
from hardset.curate.read.tables import MAX_LINE_CHARACTERS, Record, Table, Unreadable, numbered_lines, text_table
from hardset.errors import HardsetError

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50


def open_csv(path: Path, limit: int | None, known: Collection[str]) -> Table:
    """`known` are the column names by which the header is told from a title above it."""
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
                yield f"line {number}", {k: v for k, v in record.items() if v is not None or k not in unnamed}

    return replace(text_table(path, records, limit), has_semicolons=delimiter == ";")


def _find_header(path: Path, known: Collection[str]) -> tuple[int, str, list[str]]:
    """The first line that names the most known columns. Failing that, the first of the widest."""
    options = []
    for number, line in islice(numbered_lines(path), _HEADER_WITHIN):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            named = len({plain_name(cell) for cell in cells} & set(known))
            filled = sum(bool(cell.strip()) for cell in cells)
            is_wide = filled > 1 and not line.startswith("sep=")
            options.append(((min(named, 2), is_wide, -number, filled), number, delimiter, cells))
    return max(options, key=lambda option: option[0])[1:] if options else (0, ",", [])


def _rows(lines: Iterator[tuple[int, str]], delimiter: str) -> Iterator[tuple[int, list[str] | Unreadable]]:
    """Each row with its first line. A quote that is left open costs that line, not those that it would swallow."""
    again: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def feed() -> Iterator[str]:
        while line := (again.popleft() if again else next(lines, None)):
            taken.append(line)
            yield line[1].lstrip("\ufeff")

    while True:
        try:
            for cells in csv.reader(feed(), delimiter=delimiter, skipinitialspace=True, strict=True):
                yield taken[0][0], cells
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
