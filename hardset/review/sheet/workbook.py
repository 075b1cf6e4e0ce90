"""A sheet as an xlsx workbook. Its cells are formatted as text, so a spreadsheet leaves what is typed in them alone."""

import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hardset.curate.read.names import plain_name
from hardset.errors import HardsetError, brief
from hardset.review.sheet.columns import DECISIONS, TO_FILL_IN, Line

_TEXT_FORMAT = "@"
_WIDTHS = {"question": 60, "other_question": 60, "rollout": 60, "solution": 50, "evidence": 36, "note": 24, "why": 20}
_USUAL_WIDTH, _ROW_HEIGHT = 14, 105
_HEADER_WITHIN = 50
_KINDS = {"f": "formula", "d": "date or time", "b": "truth value", "e": "spreadsheet's error"}
"""The words for openpyxl's types of cell, other than numbers and text."""


class WorkbookLine(NamedTuple):
    where: str
    cells: dict[str, str]
    kinds: dict[str, str]


def write(path: Path, rows: Iterable[Sequence[str]], count: int) -> None:
    from openpyxl import Workbook  # it is slow to import
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment, Border, Font, NamedStyle, PatternFill, Side
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    book = Workbook(write_only=True)
    sheet = book.create_sheet("review")
    look = {"number_format": _TEXT_FORMAT, "alignment": Alignment(vertical="top", wrap_text=True)}
    line = Side("thin", color="D0D0D0")  # a fill hides the grid
    look["border"] = Border(left=line, right=line, top=line, bottom=line)
    book.add_named_style(NamedStyle("heading", font=Font(name="Calibri", size=11, bold=True), **look))
    book.add_named_style(NamedStyle("shown", font=Font(name="Calibri", size=11), **look))
    yellow = PatternFill("solid", fgColor="FFF9DB")
    book.add_named_style(NamedStyle("to fill in", font=Font(name="Calibri", size=11), fill=yellow, **look))
    letters = {name: get_column_letter(place) for place, name in enumerate(Line._fields, 1)}
    for name, letter in letters.items():
        sheet.column_dimensions[letter].width = _WIDTHS.get(name, _USUAL_WIDTH)
    sheet.freeze_panes = "A2"
    sheet.auto_filter.ref = f"A1:{letters['key']}{count + 1}"
    choices = DataValidation(type="list", formula1=f'"{",".join(DECISIONS)}"', allow_blank=True)
    choices.add(f"{letters['decision']}2:{letters['decision']}{count + 2}")
    sheet.data_validations.append(choices)

    def cell(text: str, style: str) -> Any:
        made = WriteOnlyCell(sheet, text or None)
        made.style = style
        if text:
            made.data_type = "s"  # or one that begins with = would be written as a formula
        return made

    sheet.append([cell(name, "heading") for name in Line._fields])
    styles = ["to fill in" if name in TO_FILL_IN else "shown" for name in Line._fields]
    for number, row in enumerate(rows, 2):
        sheet.row_dimensions[number].height = _ROW_HEIGHT
        sheet.append(list(map(cell, row, styles)))
    book.save(path)


def read(path: Path, needed: Collection[str]) -> list[WorkbookLine]:
    """Read every worksheet that has a review's header. Others may hold a person's own sums."""
    from openpyxl import load_workbook

    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions, which bear on no value
            book = load_workbook(path)
    except Exception as error:  # it raises whatever its zip and XML readers do
        raise HardsetError(f"{path} cannot be read as a workbook ({brief(error, 100)}); save it again") from None
    headers = {sheet: header for sheet in book.worksheets if (header := _header(sheet))}
    if not headers:
        check_header(path, [], needed)
    lines: list[WorkbookLine] = []
    for sheet, (number, names) in headers.items():
        check_header(path, names, needed)
        title = f"{sheet.title}, " if len(headers) > 1 else ""
        lines += _lines(sheet, number, names, title)
    return lines


def check_header(path: Path, names: Sequence[str], needed: Collection[str]) -> None:
    for name in needed:
        if name not in names:
            raise HardsetError(f"{path} has no column '{name}'; it should have those that `hardset review` wrote")
        if names.count(name) > 1:
            raise HardsetError(f"{path} has two columns named '{name}'; rename or drop one")


def _header(sheet: Any) -> tuple[int, list[str]] | None:
    """Return the number of a worksheet's header row and its column names, or None if it has no review's header."""
    for number, values in enumerate(sheet.iter_rows(max_row=_HEADER_WITHIN, values_only=True), 1):
        names = [plain_name(str(value or "")) or f"column_{place}" for place, value in enumerate(values, 1)]
        if len({"key", *TO_FILL_IN}.intersection(names)) > 1:
            return number, names
    return None


def _lines(sheet: Any, header: int, names: Sequence[str], title: str) -> Iterator[WorkbookLine]:
    # A merged cell's value is stored in its first row only, and a person means it for them all.
    merged = {place: sheet.cell(area.min_row, area.min_col) for area in sheet.merged_cells for place in _down(area)}
    for number, row in enumerate(sheet.iter_rows(min_row=header + 1), header + 1):
        cells = (merged.get((number, column), cell) for column, cell in enumerate(row, 1))
        filled = {name: cell for name, cell in zip(names, cells, strict=False) if _text(cell)}
        is_a_repeated_header = "key" in filled and plain_name(_text(filled["key"])) == "key"
        if filled and not is_a_repeated_header:
            texts = {name: _text(cell) for name, cell in filled.items()}
            kinds = {name: _kind(cell) for name, cell in filled.items()}
            yield WorkbookLine(f"{title}row {number}", texts, kinds)


def _down(area: Any) -> list[tuple[int, int]]:
    """Return the row and column of each cell in the first column of a merged area."""
    return [(row, area.min_col) for row in range(area.min_row, area.max_row + 1)]


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    return f"{value:.15G}" if isinstance(value, float) else str(value).strip()


def _kind(cell: Any) -> str:
    """Return the type that a workbook stores a cell as, in words for a message."""
    if cell.data_type != "n":
        return _KINDS.get(cell.data_type, "text")
    if "%" in cell.number_format:
        return "percentage"
    return "number" if cell.number_format in ("General", _TEXT_FORMAT, "0") else "formatted number"
