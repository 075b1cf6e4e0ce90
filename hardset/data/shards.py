"""Writing problems as Parquet shards of bounded size."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from hardset.data.digest import file_digest
from hardset.data.manifest import Shard
from hardset.data.problem import Problem
from hardset.data.schema import SCHEMA, displaced

_GROUP_BYTES = 8 << 20
_FOOTER_BYTES = 250  # a generous figure, for each column of each row group
_FILTERED_ON = ["id", "aspect", "pass_rate", "band", "phase"]  # statistics of long texts would swell the footer


class ShardWriter:
    """A ShardWriter writes rows to a series of shards, and holds one row group in memory.

    A shard takes its name only when it is complete and on disk.
    """

    def __init__(
        self, stem: Path, extra: pa.Schema, added: Sequence[pa.Field], max_bytes: int, reserved: Sequence[str] = ()
    ) -> None:
        """Prepare to write `stem-00000.parquet` and so on.

        `extra` are the pass-through columns, and `added` those that `write` is given beside the problem. A pass-through
        column gives up a name that is added or `reserved`.
        """
        taken = {*SCHEMA.names, *extra.names}
        needed = (*(column.name for column in added), *reserved)
        self._moved = {name: displaced(name, taken) for name in needed if name in extra.names}
        passed = [column.with_name(self._moved.get(column.name, column.name)) for column in extra]
        self.passed_through = [column.name for column in passed]
        self._schema = pa.schema([*SCHEMA, *added, *passed], metadata=SCHEMA.metadata)
        self._stem = stem
        self._partial = stem.with_suffix(".partial")
        self._max_bytes = max_bytes
        self._group: list[dict[str, Any]] = []
        self._tables: list[pa.Table] = []
        """Rows of the group that are already Arrow. They come before those of `_group`."""
        self._group_bytes = 0
        self._most_group_bytes = min(_GROUP_BYTES, max_bytes // 4)
        self._writer: pq.ParquetWriter | None = None
        self._shard_rows = self._shard_groups = 0
        self._shards: list[Shard] = []
        self.rows = 0
        stem.parent.mkdir(parents=True, exist_ok=True)

    def write(self, problem: Problem, /, **added: Any) -> None:
        row = problem.set_columns()
        for name, new_name in self._moved.items():
            row[new_name] = row.pop(name, None)
        row |= added
        size = size_of(row)
        self._make_room(size)
        self._group.append(row)
        self.rows += 1

    def write_table(self, rows: pa.Table, /, **added: pa.Array) -> None:
        """Write many rows at once, and as they are. `rows` has hardset's columns and the pass-through ones."""
        columns = {self._moved.get(name, name): rows[name] for name in rows.column_names} | added
        table = pa.Table.from_arrays([columns[name] for name in self._schema.names], schema=self._schema)
        for piece in _pieces(table, self._most_group_bytes):
            if self._group:
                self._write_group()
            self._make_room(piece.nbytes)
            self._tables.append(piece)
        self.rows += table.num_rows

    def finish(self) -> list[Shard]:
        """Write what is left. With no rows there is one empty shard, so that the folder still has a schema."""
        self._write_group()
        self._finish_shard()
        return self._shards

    def abandon(self) -> None:
        if self._writer is not None:
            self._writer.close()

    def _make_room(self, size: int) -> None:
        if self._group_bytes and self._group_bytes + size > self._most_group_bytes:
            self._write_group()
        self._group_bytes += size

    def _write_group(self) -> None:
        table = pa.concat_tables([*self._tables, _as_table(self._group, self._schema)])
        footer = (self._shard_groups + 3) * _FOOTER_BYTES * len(self._schema)
        if self._writer is not None and self._partial.stat().st_size + table.nbytes + footer > self._max_bytes:
            self._finish_shard()
        if self._writer is None:
            self._writer = pq.ParquetWriter(
                self._partial, self._schema, compression="zstd", write_statistics=_FILTERED_ON, write_page_checksum=True
            )
        self._writer.write_table(table)
        self._shard_rows += table.num_rows
        self._shard_groups += 1
        self._tables, self._group, self._group_bytes = [], [], 0

    def _finish_shard(self) -> None:
        assert self._writer is not None
        self._writer.close()
        with self._partial.open("rb") as file:
            os.fsync(file.fileno())
        path = self._partial.rename(f"{self._stem}-{len(self._shards):05d}.parquet")
        name = f"{path.parent.name}/{path.name}"
        self._shards.append(Shard(path=name, rows=self._shard_rows, sha256=file_digest(path)))
        self._writer, self._shard_rows, self._shard_groups = None, 0, 0


def _as_table(rows: Sequence[dict[str, Any]], schema: pa.Schema) -> pa.Table:
    """Convert rows to a table of this schema.

    Most of hardset's columns are in no row, and those cost nothing per row.
    """
    present = set().union(*rows)
    columns = [
        pa.array([row.get(name) for row in rows], kind) if name in present else pa.nulls(len(rows), kind)
        for name, kind in zip(schema.names, schema.types, strict=True)
    ]
    return pa.Table.from_arrays(columns, schema=schema)


def _pieces(table: pa.Table, most_bytes: int) -> Iterator[pa.Table]:
    """Halve the table until each piece is small enough, or is one row."""
    if table.num_rows > 1 and table.nbytes > most_bytes:
        yield from _pieces(table.slice(0, table.num_rows // 2), most_bytes)
        yield from _pieces(table.slice(table.num_rows // 2), most_bytes)
    elif table.num_rows:
        yield table


def size_of(value: Any) -> int:
    """Estimate the bytes that a value takes in memory."""
    if isinstance(value, (str, bytes)):
        return 32 + len(value)
    if not isinstance(value, (dict, list, tuple)):
        return 32
    size = 8 * len(value)
    for item in filter(None, value.values() if isinstance(value, dict) else value):
        size += 32 + len(item) if type(item) is str else size_of(item)
    return size
