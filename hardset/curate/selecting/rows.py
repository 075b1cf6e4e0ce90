"""The input as Parquet files, to query a few columns of and then to copy from."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from hardset.curate.source import Source
from hardset.data.folder import Output
from hardset.data.queries import scan_shards
from hardset.data.schema import SCHEMA
from hardset.data.shards import ShardWriter
from hardset.progress import counted

_SCRATCH_SHARD_BYTES = 1 << 28


@dataclass(frozen=True)
class StoredRows:
    """StoredRows holds the input's rows as Parquet files."""

    files: Sequence[Path]
    stored_as: Mapping[str, str]
    """The name that each column has in the files."""
    count: int

    def scan(self) -> pl.LazyFrame:
        """Return a query of all the rows, in order, which reads only the columns that it comes to need."""
        files = scan_shards(self.files)
        unused = [name for name in files.collect_schema() if name not in self.stored_as.values()]
        renamed = {stored: name for name, stored in self.stored_as.items() if stored != name}
        lacking = [pl.lit(None).alias(name) for name in SCHEMA.names if name not in self.stored_as]
        return files.drop(unused).rename(renamed).with_columns(lacking)

    def tables(self) -> Iterator[pa.Table]:
        """Give the same rows, a row group at a time."""
        for path in self.files:
            with closing(pq.ParquetFile(path)) as file:
                for number in range(file.num_row_groups):
                    group = file.read_row_group(number, use_threads=False)
                    columns = {name: group[stored] for name, stored in self.stored_as.items()}
                    lacking = (column for column in SCHEMA if column.name not in columns)
                    yield pa.table(columns | {each.name: pa.nulls(group.num_rows, each.type) for each in lacking})


def stored_rows(source: Source, out: Output) -> StoredRows:
    """Return a stage's own shards as they are. Any other input is first read row by row, and written as shards.

    The rows that cannot be read are rejected here.
    """
    if stored_as := source.columns_as_stored():
        return StoredRows(source.files, stored_as, source.count)
    writer = ShardWriter(out.scratch / "input" / "part", source.extra, (), _SCRATCH_SHARD_BYTES)
    try:
        for problem, fault in counted("reading", source, source.count):
            if fault:
                out.reject(problem, fault)
            else:
                writer.write(problem)
        files = [out.scratch / shard.path for shard in writer.finish()]
    finally:
        writer.abandon()
    return StoredRows(files, {name: name for name in (*SCHEMA.names, *source.extra.names)}, writer.rows)
