"""A sheet as a CSV, TSV or xlsx file."""

import csv
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from hardset.curate.read.csv_files import open_csv
from hardset.curate.read.names import plain_name
from hardset.curate.read.tables import Unreadable
from hardset.errors import HardsetError
from hardset.review.sheet import workbook
from hardset.review.sheet.cells import fitted, guarded
from hardset.review.sheet.columns import TO_FILL_IN, Line

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_WORKBOOK = ".xlsx"
_NEEDED = ("key", "decision", "new_gold")


class SavedLine(NamedTuple):
    """A saved line is a line of a sheet as it has come back from a person."""

    where: str
    cells: dict[str, str]
    """The cells that are not blank, by the plain names of their columns."""
    kinds: Mapping[str, str] = MappingProxyType({})
    """The type that a workbook stores each cell as."""
    has_semicolons: bool = False
    fault: str | None = None
    """The reason why the line cannot be read, if it cannot."""


def check_can_be_written(path: Path) -> None:
    """Fail unless the path is free, or has a sheet in which nobody has typed anything."""
    if path.suffix.lower() not in (*_DELIMITERS, _WORKBOOK) or path.is_dir():
        raise HardsetError(f"--out {path} should be a file whose name ends in .csv, .tsv or .xlsx")
    if not path.exists() or not path.stat().st_size:
        return
    try:
        lines = read_sheet(path)
    except HardsetError:
        raise HardsetError(f"{path} exists and cannot be read as a review sheet; choose another --out") from None
    ours = set(Line._fields) - set(TO_FILL_IN)
    if used := next((line for line in lines if line.fault or line.cells.keys() - ours), None):
        raise HardsetError(
            f"{path} holds decisions or notes ({used.where}), so it is left as it is; choose another --out"
        )


def write_sheet(path: Path, lines: Sequence[Line]) -> None:
    check_can_be_written(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{path.name}.partial")
    rows = (list(map(fitted, line)) for line in lines)
    try:
        if path.suffix.lower() == _WORKBOOK:
            workbook.write(unfinished, rows, len(lines))
        else:
            with unfinished.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the mark to read UTF-8
                writer = csv.writer(file, delimiter=_DELIMITERS[path.suffix.lower()])
                writer.writerow(Line._fields)
                writer.writerows(map(guarded, row) for row in rows)
                file.flush()
                os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def read_sheet(path: Path) -> list[SavedLine]:
    if not path.is_file():
        raise HardsetError(f"the sheet {path} is not a file")
    if path.suffix.lower() == _WORKBOOK:
        return [SavedLine(line.where, line.cells, line.kinds) for line in workbook.read(path, _NEEDED)]
    if path.suffix.lower() in (".ods", ".xls", ".xlsm", ".xlsb", ".numbers"):
        raise HardsetError(f"{path} is of a kind that cannot be read; save it as .xlsx or .csv")
    return list(_text_lines(path))


def _text_lines(path: Path) -> Iterator[SavedLine]:
    table = open_csv(path, None, Line._fields)
    if table.rows:
        workbook.check_header(path, list(map(plain_name, table.types)), _NEEDED)
    elif "new_gold" not in path.read_text(encoding="utf-8-sig"):
        raise HardsetError(f"{path} is no review sheet; `hardset review` writes one")
    for where, record in table.records():
        if isinstance(record, Unreadable):
            yield SavedLine(where, {}, fault=f"it {record.why}")
        else:
            cells = {plain_name(name): cell.strip() for name, cell in record.items() if cell and cell.strip()}
            yield SavedLine(where, cells, has_semicolons=table.has_semicolons)
