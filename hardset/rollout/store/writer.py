"""Adding to the store. A process writes to the first file whose lock it can take, and reads them all."""

import asyncio
import json
import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

from hardset.data.digest import canonical_json
from hardset.errors import HardsetError
from hardset.rollout.request import Completion, Conditions, Request, conditions_key
from hardset.rollout.store.beside import BuyerLocks
from hardset.rollout.store.files import claim_file, pack
from hardset.rollout.store.reader import Outcome, Reader

MOST_WAITING = 512
"""The most runs of verdicts that may wait for a commit. Losing them costs only time."""


class Keyed(Protocol):
    """This protocol has as much of a request as is stored."""

    @property
    def conditions(self) -> Conditions: ...

    @property
    def key(self) -> bytes: ...


class Store(Reader):
    """A Store reads all the store's files, and adds to its own.

    Use it from one thread at a time. What was put is safe from a kill once `commit` returns.
    """

    def __init__(self, folder: Path, shard: str = "") -> None:
        self.folder = folder
        self._path, self._lock = claim_file(folder)
        self._buyers = BuyerLocks(folder, shard)
        self._waiting: dict[str, list[tuple[object, ...]]] = {}
        self._names: dict[str, str] = {}
        self._known: list[tuple[Conditions, bytes]] = []
        self._thread = ThreadPoolExecutor(1)
        super().__init__(folder, self._path)
        self._db, self._translator = self._own

    @property
    def waiting(self) -> int:
        """Return the number of runs of samples or verdicts that wait for a commit."""
        return len(self._waiting.get("requests", ()))

    def name(self, identity: str, name: str) -> None:
        """Set the name that `hardset store` shows for a model."""
        self._names[identity] = name

    def begin_buying(self, conditions: Conditions) -> str | None:
        """Return a warning if the same samples may be on their way to another command."""
        return self._buyers.join(conditions)

    def put_samples(self, request: Keyed, stream: str, samples: Mapping[int, Completion]) -> None:
        self._put_request(request)
        key = request.key
        self._rows_for("samples").extend(
            (
                key,
                stream,
                number,
                sample.finish_reason,
                sample.prompt_tokens,
                sample.completion_tokens,
                pack(sample.text),
                pack(sample.reasoning),
            )
            for number, sample in samples.items()
        )

    def put_outcomes(self, request: Request, stream: str, task: bytes, start: int, run: Sequence[Outcome]) -> None:
        self._put_request(request)
        outcomes = pack(json.dumps([outcome.stored_fields() for outcome in run]))
        self._put("verdicts", request.key, stream, task, start, start + len(run), outcomes)

    def commit(self) -> None:
        with self._translator, self._db:
            self._insert()
        self._waiting = {}

    async def commit_in_thread(self) -> None:
        """Commit, and wait for the disk on another thread. Nothing may be read meanwhile, and more may be put."""
        with self._translator:
            self._insert()
            sent, self._waiting = self._waiting, {}
            try:
                await asyncio.wrap_future(self._thread.submit(self._db.commit))
            except BaseException:
                for table, rows in sent.items():  # for `close` to try again
                    self._rows_for(table).extend(rows)
                raise

    def check_room(self, needed: int) -> None:
        """Stop buying while there is still room for what is on its way."""
        total, _, free = shutil.disk_usage(self._path.parent)
        if total and free < needed:
            raise HardsetError(
                f"the disk of {self._path.parent} is almost full, with {free / 1e6:.1f} MB left. "
                "All that was bought is stored; free some space, and run this again"
            )

    def close(self) -> None:
        try:
            self._thread.shutdown()
            if self._waiting:
                self.commit()
        finally:
            super().close()
            self._buyers.leave()
            self._lock.release()

    def _rows_for(self, table: str) -> list[tuple[object, ...]]:
        """Return the table's rows that wait for a commit."""
        return self._waiting.setdefault(table, [])

    def _put(self, table: str, *row: object) -> None:
        self._rows_for(table).append(row)

    def _put_request(self, request: Keyed) -> None:
        key = next((key for known, key in self._known if known is request.conditions), None)
        if key is None:
            key, identity = conditions_key(request.conditions), request.conditions["model"]
            self._known.append((request.conditions, key))
            self._put("models", key, identity, self._names.get(identity, ""), canonical_json(request.conditions))
        self._put("requests", request.key, key)

    def _insert(self) -> None:
        for table, rows in self._waiting.items():
            placeholders = ", ".join("?" * len(rows[0]))
            self._db.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({placeholders})", rows)
