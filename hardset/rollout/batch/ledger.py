"""What has been sent to the Batch API, kept in the store so that a kill at any moment loses track of nothing."""

import secrets
import time
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, Field

from hardset.data.folder import write_atomically
from hardset.data.manifest import Tokens
from hardset.data.schema import check_format
from hardset.errors import HardsetError

BATCH_FORMAT = 1
_FAILURES = "failures"


class Versioned(BaseModel):
    format_version: int = BATCH_FORMAT


Record = TypeVar("Record", bound=Versioned)


class Entry(Versioned):
    """An Entry is the record of one batch. Each of the last three fields is set when its step is done."""

    name: str = Field(default_factory=lambda: secrets.token_hex(8))
    created: float = Field(default_factory=time.time)
    owner: str
    """The stage and the role whose manifest is to count the batch's tokens."""
    endpoint: str
    requests: int = 0
    file_id: str | None = None
    batch_id: str | None = None
    collected: Tokens | None = None


class Failure(BaseModel):
    reason: str
    detail: str
    batches: set[str]
    """The names of the batches in which the request failed."""


class Failures(Versioned):
    by_request: dict[str, Failure] = {}


class Ledger:
    """A Ledger keeps track of the batches of one model under one sampling."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def entries(self) -> list[Entry]:
        found = (_read(path, Entry) for path in self.folder.glob("*.json") if path.stem != _FAILURES)
        return sorted(found, key=lambda entry: entry.created)

    def requests_file(self, entry: Entry) -> Path:
        return self.folder / f"{entry.name}.jsonl"

    def save(self, entry: Entry) -> None:
        write_atomically(self.folder / f"{entry.name}.json", entry.model_dump_json(indent=2))
        if entry.file_id:
            self.requests_file(entry).unlink(missing_ok=True)

    def forget(self, entry: Entry) -> None:
        (self.folder / f"{entry.name}.json").unlink(missing_ok=True)

    def clear_leftovers(self) -> None:
        """Delete the requests that a command was still gathering when it ended."""
        for path in self.folder.glob("*.jsonl"):
            if not path.with_suffix(".json").exists():
                path.unlink()

    def failures(self) -> Failures:
        path = self.folder / f"{_FAILURES}.json"
        return _read(path, Failures) if path.exists() else Failures()

    def save_failures(self, failures: Failures) -> None:
        write_atomically(self.folder / f"{_FAILURES}.json", failures.model_dump_json())


def _read(path: Path, kind: type[Record]) -> Record:
    try:
        check_format(path, Versioned.model_validate_json(path.read_bytes()).format_version, BATCH_FORMAT)
        return kind.model_validate_json(path.read_bytes())
    except ValueError:
        raise HardsetError(f"{path} is damaged; if you delete it, its batch may be paid for again") from None
