"""A table that a stage writes beside its rows, for a person to read."""

import os
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from hardset.data.digest import file_digest
from hardset.data.manifest import Shard

_GROUP_ROWS = 500


class Listing:
    """A Listing is one Parquet file, written a few lines at a time. With no lines there is no file."""

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self._path, self._schema = path, schema
        self._group: list[dict[str, Any]] = []
        self._writer: pq.ParquetWriter | None = None
        self.lines = 0

    def add(self, line: dict[str, Any]) -> None:
        self._group.append(line)
        self.lines += 1
        if len(self._group) == _GROUP_ROWS:
            self._write_group()

    def finish(self) -> list[Shard]:
        if self._group:
            self._write_group()
        if self._writer is None:
            return []
        self._writer.close()
        with self._path.open("rb") as file:
            os.fsync(file.fileno())
        name = f"{self._path.parent.name}/{self._path.name}"
        return [Shard(path=name, rows=self.lines, sha256=file_digest(self._path))]

    def abandon(self) -> None:
        if self._writer is not None:
            self._writer.close()

    def _write_group(self) -> None:
        if self._writer is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._writer = pq.ParquetWriter(self._path, self._schema, compression="zstd", write_statistics=False)
        self._writer.write_table(pa.Table.from_pylist(self._group, schema=self._schema))
        self._group = []
