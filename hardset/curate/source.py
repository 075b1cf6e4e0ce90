"""Any input, as a stream of problems."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from hardset.curate import columns
from hardset.curate.layouts import Layout
from hardset.curate.locate import JSONL, find_files, is_hub_name
from hardset.curate.settings import Reading
from hardset.curate.tables import Table, Unreadable, open_hub, open_jsonl, open_parquet
from hardset.data.digest import digest
from hardset.data.manifest import Input, Manifest
from hardset.data.problem import COLUMNS, Problem
from hardset.data.schema import ADDED, displaced
from hardset.errors import HardsetError, RowError, brief

log = logging.getLogger("hardset")

Row = tuple[Problem, RowError | None]
"""A problem, and the reason to reject it if there is one."""


class Source:
    """Can be iterated any number of times. A row that cannot be read comes with its reason, in its place."""

    def __init__(self, name: str, settings: Reading, need_question: bool = True) -> None:
        self.files: list[Path] = []
        self.manifest: Manifest | None = None
        if is_hub_name(name):
            tables = [open_hub(name, settings)]
        else:
            self.files, self.manifest = find_files(name, settings.split)
            tables = list(_open_files(self.files, settings.limit))
        self.count = sum(table.rows for table in tables)
        if not self.count:
            raise HardsetError(f"{name} has no rows")
        hashes = {shard.sha256 for shard in self.manifest.shards} if self.manifest else set()
        self.is_as_written = all(table.fingerprint in hashes for table in tables)
        """Whether it is a stage's output that nobody has edited since."""
        self._need_question = need_question
        self._parts = [
            (table, Layout.recognise(table.name, table.types, settings, need_question))
            for table in tables
            if table.rows
        ]
        self._names: dict[str, str] = {}
        for column in ADDED.get(self.manifest.stage, ()) if self.manifest else ():
            for table, _ in self._parts:
                table.types.pop(column.name, None)
        self._types = self._pass_through()
        self._mixed = {name for name, kind in self._types.items() if kind == columns.MIXED}
        self.extra = pa.schema([(name, columns.settled(kind)) for name, kind in self._types.items()])
        layout = self._parts[0][1]
        self.input = Input(
            name=name,
            sources=[table.name for table, _ in self._parts],
            fingerprint=digest([[table.fingerprint, table.rows] for table in tables])[:32],
            columns={} if layout.native else layout.columns,
        )
        firsts = {str(layout.columns): (table, layout) for table, layout in reversed(self._parts) if not layout.native}
        for table, layout in reversed(firsts.values()):
            taken = ", ".join(f"{part} from '{column}'" for part, column in layout.columns.items())
            log.info("%s: %s", table.name, taken)

    def __iter__(self) -> Iterator[Row]:
        for table, layout in self._parts:
            passed = {column: self._names[column] for column in _unused(table, layout)}
            for where, record in table.records():
                if isinstance(record, Unreadable):
                    yield _unread(table, record.text, {}), RowError("unreadable", f"{table.name} {where} {record.why}")
                    continue
                extra = {name: self._value(name, record.get(column)) for column, name in passed.items()}
                try:
                    problem = layout.problem(record, table.name, extra)
                except RowError as error:
                    text = str(record.get(layout.columns.get("question", "")))
                    yield _unread(table, text, extra), RowError(error.reason, f"{table.name} {where}: {error.detail}")
                    continue
                blank = self._need_question and not problem.question
                yield problem, RowError("no_question", f"{table.name} {where} has no question") if blank else None

    def problems(self) -> Iterator[Problem]:
        """The rows that could be read."""
        return (problem for problem, fault in self if not fault)

    def _pass_through(self) -> dict[str, pa.DataType]:
        unused = [(column, table.types[column]) for table, layout in self._parts for column in _unused(table, layout)]
        taken = {*COLUMNS, *(column for column, _ in unused)}
        types: dict[str, pa.DataType] = {}
        for column, kind in unused:
            name = self._names[column] = displaced(column, taken) if column in COLUMNS else column
            types[name] = columns.merge(types.get(name, pa.null()), kind)
        return types

    def _value(self, name: str, value: Any) -> Any:
        return columns.as_text(value) if name in self._mixed else value


def _open_files(files: list[Path], limit: int | None) -> Iterator[Table]:
    for file in files:
        table = (open_jsonl if file.suffix.lower() in JSONL else open_parquet)(file, limit)
        yield table
        if limit is not None and (limit := limit - table.rows) == 0:
            return


def _unused(table: Table, layout: Layout) -> list[str]:
    return [column for column in table.types if column not in layout.columns.values()]


def _unread(table: Table, text: str, extra: dict[str, Any]) -> Problem:
    """What can be kept of a row that is no problem, so that its owner can find it."""
    return Problem.new(brief(text, 1000), "", source=table.name, extra=extra)
