"""A finished stage's manifest and rows, read a row group at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from hardset.data.manifest import Manifest
from hardset.data.problem import COLUMNS, SINCE_FORMAT_2, Problem
from hardset.data.schema import check_shard_format
from hardset.errors import HardsetError, brief

Record = dict[str, Any]
Test = Callable[[pa.Table], Any]
"""A function from some columns of a row group to a mask of its rows."""


@dataclass(frozen=True)
class Step:
    """A Step is a finished stage: its manifest, and the folders that hold its rows."""

    manifest: Manifest
    folders: Sequence[Path]
    """The stage's folders.

    There are several if each job of an array had its own, and none if only a later stage's manifest tells of the stage.
    """

    @property
    def folder(self) -> Path | None:
        return self.folders[0] if self.folders else None

    @property
    def name(self) -> str:
        """Return the stage's name with its folder's, as one stage may have run several times."""
        stage = self.manifest.stage
        if len(self.folders) != 1:
            return stage
        folder_name = self.folders[0].absolute().name
        return stage if folder_name == stage else f"{stage} ({folder_name})"

    def files(self, part: str) -> Iterator[Path]:
        """Yield the shards of `part`, such as data or rejected, in order."""
        if not self.folders:
            return
        names = [Path(shard.path).name for shard in self.manifest.shards if shard.path.startswith(f"{part}/")]
        for name in names:
            paths = [folder / part / name for folder in self.folders]
            yield next(filter(Path.exists, paths), paths[0])

    def tables(self, part: str, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Yield these columns of each row group of `part`, which is data or rejected.

        Columns that the rows lack are left out.
        """
        return (table for table, _ in self._groups(part, columns))

    def where(self, part: str, columns: Sequence[str], test: Test) -> Iterator[Record]:
        """Yield the whole rows that pass the test, each with `is_dropped` added.

        The long columns are read only of the row groups that have a match.
        """
        for table, read_all in self._groups(part, columns):
            mask = test(table)
            if table.filter(mask).num_rows:
                yield from (row | {"is_dropped": part == "rejected"} for row in read_all().filter(mask).to_pylist())

    def _groups(self, part: str, columns: Sequence[str]) -> Iterator[tuple[pa.Table, Callable[[], pa.Table]]]:
        """Yield these columns of each row group, and a function that reads all its columns."""
        for path in self.files(part):
            with _reading(path):
                file = pq.ParquetFile(path, page_checksum_verification=True)
                check_shard_format(path, file.schema_arrow)
            for group in range(file.num_row_groups):
                read = _reading(path)(partial(file.read_row_group, group))
                yield read(columns), read


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise HardsetError(f"{path} cannot be read ({brief(error, 100)}); run its stage again") from None


def as_problem(row: Record) -> Problem:
    """Make a Problem of a shard's row. In a row of format 1, the names that format 2 took are the input's own."""
    ours = [name for name in COLUMNS if name not in SINCE_FORMAT_2 or row.keys() >= set(SINCE_FORMAT_2)]
    return Problem(**{name: row[name] for name in ours}, extra={name: row[name] for name in row if name not in ours})
