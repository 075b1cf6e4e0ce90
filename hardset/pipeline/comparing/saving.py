"""Writing every change to a file."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from hardset.errors import HardsetError
from hardset.pipeline.comparing.changes import FIELDS, Diff, batches

_SCHEMA = pa.schema([(name, pa.string()) for name in FIELDS])


def changes_file(out: Path) -> Path:
    """Return the file that `--out` means. Raises HardsetError if writing it would replace something else."""
    path = out / "changes.jsonl" if out.is_dir() or not out.suffix else out
    if path.suffix.lower() not in (".jsonl", ".parquet"):
        raise HardsetError(f"--out {out} is of a kind that is not written; name a .jsonl or .parquet file")
    if path.exists() and not _holds_changes(path):
        raise HardsetError(f"{path} exists and is no list of changes; choose another --out")
    return path


def save(diff: Diff, path: Path) -> None:
    """Write every change to a Parquet or JSON Lines file, which appears only when it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{path.name}.partial")
    try:
        if path.suffix.lower() == ".parquet":
            with pq.ParquetWriter(unfinished, _SCHEMA, compression="zstd") as writer:
                for batch in batches(diff):
                    writer.write_table(batch.to_arrow().cast(_SCHEMA))
        else:
            with unfinished.open("wb") as file:
                for batch in batches(diff):
                    batch.write_ndjson(file)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def _holds_changes(path: Path) -> bool:
    """Say whether the file is a list of changes, such as an earlier comparison wrote."""
    try:
        if path.suffix.lower() == ".parquet":
            return bool(pq.read_schema(path).names == FIELDS)
        with path.open("rb") as file:
            first = file.readline(1 << 24)
        return not first or list(json.loads(first)) == FIELDS
    except (ValueError, TypeError, OSError, pa.ArrowException):
        return False
