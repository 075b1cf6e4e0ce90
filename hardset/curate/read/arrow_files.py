"""Inputs that declare their types: Parquet files, Arrow files and streams, and Hub datasets."""

import gzip
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from hardset.curate.read.tables import DAMAGED_GZIP, Record, Table, Unreadable, fingerprint_of, is_gzip
from hardset.curate.settings import BENCHMARKS, Reading
from hardset.data.schema import check_shard_format
from hardset.errors import HardsetError, brief

_BATCH_BYTES = 8 << 20


def open_parquet(path: Path, limit: int | None) -> Table:
    with _opened(path, "Parquet") as file:
        parquet = pq.ParquetFile(file)
        schema, metadata = parquet.schema_arrow, parquet.metadata
    check_shard_format(path, schema)
    size = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))

    def batches() -> Iterator[pa.RecordBatch]:
        with _opened(path, "Parquet") as file:
            parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True)
            rows = 0
            for batch in parquet.iter_batches(_batch_rows(metadata.num_rows, size), use_threads=False):
                rows += batch.num_rows
                yield batch
        if rows != metadata.num_rows:  # a page's header has no checksum
            raise HardsetError(f"{path} is damaged: {rows:,} of its {metadata.num_rows:,} rows can be read")

    return _table(path, schema, metadata.num_rows, limit, fingerprint_of(path), batches)


def open_arrow(path: Path, limit: int | None) -> Table:
    def batches() -> Iterator[pa.RecordBatch]:
        with _opened(path, "Arrow") as file:
            is_stream = file.read(6) != b"ARROW1"
            file.seek(0)
            if is_stream:
                yield from pa.ipc.open_stream(file)
            else:
                reader = pa.ipc.open_file(file)
                yield from map(reader.get_batch, range(reader.num_record_batches))

    schema, rows = pa.schema([]), 0
    for batch in batches():
        schema, rows = batch.schema, rows + batch.num_rows
        if limit is not None and rows >= limit:
            break
    return _table(path, schema, rows, limit, fingerprint_of(path), batches)


def open_hub(name: str, settings: Reading) -> Table:
    import datasets

    try:
        dataset = datasets.load_dataset(
            name, settings.dataset_config, split=settings.split, revision=settings.dataset_revision
        )
    except Exception as error:  # it raises a different kind for each of network, access, config and split
        hint = "check the name, --dataset-config and --split"
        raise HardsetError(f"'{name}' is no file here, and the Hub did not give it; {hint}: {brief(error)}") from error
    arrow, schema = dataset.with_format("arrow"), dataset.features.arrow_schema
    return _table(name, schema, len(dataset), settings.limit, lambda: dataset._fingerprint, lambda: arrow.iter(256))


def open_benchmark(name: str, settings: Reading) -> Table:
    """Open a named benchmark, or a Hub dataset's test split, or its train split if it has no test split."""
    if name in BENCHMARKS:
        dataset, config, split = BENCHMARKS[name]
        return open_hub(dataset, settings.model_copy(update={"dataset_config": config, "split": split}))
    if "split" in settings.model_fields_set:
        return open_hub(name, settings)
    try:
        return open_hub(name, settings.model_copy(update={"split": "test"}))
    except HardsetError as error:
        if 'Unknown split "test"' not in str(error):
            raise
        return open_hub(name, settings.model_copy(update={"split": "train"}))


def hub_provenance(name: str, settings: Reading) -> dict[str, Any]:
    """Return the dataset's commit and the licence that its card states, for our card."""
    from huggingface_hub import dataset_info

    try:
        info = dataset_info(name, revision=settings.dataset_revision, timeout=10)
    except Exception:  # offline, with the rows in the cache
        return {}
    stated = info.card_data.get("license") if info.card_data else None
    if isinstance(stated, list):
        return {"commit": info.sha, "license": ", ".join(map(str, stated))}
    return {"commit": info.sha, "license": stated or None}


def _table(
    where: Path | str,
    schema: pa.Schema,
    rows: int,
    limit: int | None,
    fingerprint: Callable[[], str],
    batches: Callable[[], Iterator[Any]],
) -> Table:
    def found() -> Iterator[dict[str, Any] | Unreadable]:
        for batch in batches():
            step = _batch_rows(batch.num_rows, batch.nbytes)
            for start in range(0, batch.num_rows, step):
                yield from _as_records(batch.slice(start, step))

    def records() -> Iterator[Record]:
        return ((f"row {number}", record) for number, record in enumerate(islice(found(), limit), 1))

    def stepped(step: int) -> Iterator[Record]:
        start = 0
        for batch in batches():
            for place in range(-start % step, min(batch.num_rows, count - start), step):
                yield f"row {start + place + 1}", _as_records(batch.slice(place, 1))[0]
            start += batch.num_rows
            if start >= count:
                return

    count = rows if limit is None else min(rows, limit)
    types = {column.name: column.type for column in schema}
    name, folder = (where.name, where.parent) if isinstance(where, Path) else (where, Path())
    return Table(name, types, count, fingerprint, records, folder, stepped=stepped)


def _as_records(rows: Any) -> list[dict[str, Any] | Unreadable]:
    try:
        return list(rows.to_pylist())
    except (ValueError, OverflowError) as error:  # text that is not UTF-8, or a date that Python has not
        if rows.num_rows == 1:
            return [Unreadable("", f"holds a value that cannot be read ({brief(error, 100)})")]
        return [record for place in range(rows.num_rows) for record in _as_records(rows.slice(place, 1))]


def _batch_rows(rows: int, size: int) -> int:
    return min(max(_BATCH_BYTES * rows // max(size, 1), 1), 1024)


@contextmanager
def _opened(path: Path, kind: str) -> Iterator[IO[bytes]]:
    try:
        with tempfile.TemporaryFile() if is_gzip(path) else path.open("rb") as file:
            if is_gzip(path):  # both formats are read out of order, which gzip cannot do
                with gzip.open(path) as packed:
                    shutil.copyfileobj(packed, file)
                file.seek(0)
            yield file
    except (pa.ArrowException, OSError, *DAMAGED_GZIP) as error:
        if "checksum" in str(error):
            raise HardsetError(
                f"{path} is damaged: a page does not match its checksum. Copy it again, or run the stage that wrote it"
            ) from None
        raise HardsetError(f"{path} cannot be read as {kind}: {brief(error)}") from None
