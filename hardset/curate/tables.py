"""Reading records out of one JSONL file, Parquet file or Hub dataset, a few at a time."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from hardset.curate import columns
from hardset.curate.settings import Reading
from hardset.data.digest import file_digest
from hardset.data.schema import check_shard_format
from hardset.errors import HardsetError, brief

MAX_LINE_CHARACTERS = 64_000_000
MAX_COLUMNS = 1000
_BATCH_BYTES = 8 << 20


class Unreadable(NamedTuple):
    text: str
    why: str


Record = tuple[str, dict[str, Any] | Unreadable]
"""Where a row is, as "line 7", and what it holds."""


@dataclass(frozen=True)
class Table:
    name: str
    types: dict[str, pa.DataType]
    rows: int
    fingerprint: str
    records: Callable[[], Iterator[Record]]


def open_jsonl(path: Path, limit: int | None) -> Table:
    types: dict[str, pa.DataType] = {}
    rows, first_fault = 0, ""
    for where, record in islice(_json_lines(path), limit):
        rows += 1
        if isinstance(record, Unreadable):
            first_fault = first_fault or f"{where} {record.why}"
            continue
        for name, value in record.items():
            types[name] = columns.merge(types.get(name, pa.null()), columns.type_of(value))
        if len(types) > MAX_COLUMNS:
            raise HardsetError(f"{path} has more than {MAX_COLUMNS} different keys by {where}")
    if first_fault and not types:
        raise HardsetError(f"{path} should hold one JSON object on each line, but {first_fault}")
    return Table(path.name, types, rows, file_digest(path), lambda: islice(_json_lines(path), limit))


def open_parquet(path: Path, limit: int | None) -> Table:
    with _as_parquet(path) as file:
        schema, metadata = file.schema_arrow, file.metadata
    check_shard_format(path, schema)
    size = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    batch_rows = min(max(_BATCH_BYTES * metadata.num_rows // max(size, 1), 1), 1024)

    def batches() -> Iterator[pa.RecordBatch]:
        with _as_parquet(path) as file:
            yield from file.iter_batches(batch_rows, use_threads=False)

    return _arrow_table(path.name, schema, metadata.num_rows, limit, file_digest(path), batches)


def open_hub(name: str, settings: Reading) -> Table:
    import datasets

    try:
        dataset = datasets.load_dataset(
            name, settings.dataset_config, split=settings.split, revision=settings.dataset_revision
        )
    except Exception as error:  # it raises a different kind for each of network, access, config and split
        hint = "check the name, --dataset-config and --split"
        raise HardsetError(f"'{name}' is no file here, and the Hub did not give it; {hint}: {brief(error)}") from error
    arrow = dataset.with_format("arrow")
    schema = dataset.features.arrow_schema
    return _arrow_table(name, schema, len(dataset), settings.limit, dataset._fingerprint, lambda: arrow.iter(256))


def _arrow_table(
    name: str, schema: pa.Schema, rows: int, limit: int | None, fingerprint: str, batches: Callable[[], Iterator[Any]]
) -> Table:
    def records() -> Iterator[Record]:
        found = (record for batch in batches() for record in batch.to_pylist())
        for number, record in enumerate(islice(found, limit), 1):
            yield f"row {number}", record

    types = {column.name: column.type for column in schema}
    return Table(name, types, rows if limit is None else min(rows, limit), fingerprint, records)


@contextmanager
def _as_parquet(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise HardsetError(f"{path} cannot be read as Parquet: {brief(error)}") from None


def _json_lines(path: Path) -> Iterator[Record]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
                if len(line) > MAX_LINE_CHARACTERS:
                    raise HardsetError(
                        f"line {number} of {path} is over the limit of {MAX_LINE_CHARACTERS:,} characters"
                    )
                if line.strip():
                    yield f"line {number}", _json_object(line)
    except UnicodeDecodeError:
        raise HardsetError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def _json_object(line: str) -> dict[str, Any] | Unreadable:
    try:
        record = json.loads(line)
        if "\\ud" in line or "\\uD" in line:
            json.dumps(record, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        return Unreadable(line, "holds half of a Unicode surrogate pair")
    except json.JSONDecodeError as error:
        return Unreadable(line, f"is not valid JSON ({error.msg}: column {error.pos + 1})")
    except (ValueError, RecursionError) as error:
        return Unreadable(line, f"cannot be read ({brief(error, 100)})")
    return record if isinstance(record, dict) else Unreadable(line, f"is a JSON {type(record).__name__}, not an object")
