"""Finding samples and verdicts among the store's files."""

import json
import sqlite3
import zlib
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

from hardset.errors import HardsetError
from hardset.rollout.request import Completion, Conditions, Request, conditions_key
from hardset.rollout.store.files import ErrorTranslator, connect, files_of, unpack
from hardset.verify.verdict import Grade

_FEW_FILES = 4
_MOST_OPEN = 64
"""The most files to keep open. A process may have only so many, often 1,024 or 256."""


class Outcome(NamedTuple):
    """An Outcome is a graded sample without its text, which is all that most decisions need."""

    verdict: str
    detail: str | None
    checksum: int
    prompt_tokens: int
    completion_tokens: int
    credit: float = 0.0

    @classmethod
    def of(cls, sample: Completion, grade: Grade) -> Self:
        tokens = (sample.prompt_tokens, sample.completion_tokens)
        return cls(grade.verdict, grade.detail, _checksum(sample), *tokens, grade.credit)

    def stored_fields(self) -> tuple[Any, ...]:
        """Return the fields as the store keeps them. The last, the credit, is written only where there is some."""
        return self if self.credit else self[:-1]

    def grade_of(self, sample: Completion) -> Grade | None:
        """Return the sample's grade, or None if this outcome is of another copy of the sample.

        There are two copies if two processes bought it at once.
        """
        return Grade(self.verdict, self.detail, self.credit) if self.checksum == _checksum(sample) else None


class Reader:
    """A Reader reads the files that were in the store when it was opened, and its `own` file.

    If they are many, it lists their requests then, at 8 bytes each. Otherwise each job of an array would ask every
    other's file about every sample, and hold up their commits.
    """

    def __init__(self, folder: Path, own: Path | None = None) -> None:
        self._paths: list[Path] = []
        self._open_files: dict[int, tuple[sqlite3.Connection, ErrorTranslator]] = {}
        """The open files by their place in `_paths`, with the one that was opened longest ago first."""
        self._always: list[int] = []
        """The places of the files that are asked about every request."""
        self._index = array("Q")
        """A sorted entry for each request in the other files: its `_slot`, plus the file's place."""
        paths = files_of(folder)
        if own and own not in paths:
            paths = sorted([*paths, own])
        try:
            for path in paths:
                self._open(path, path == own, is_listed=path != own and len(paths) > _FEW_FILES)
        except BaseException:
            self.close()
            raise
        if self._index:
            import numpy as np

            np.frombuffer(self._index, np.uint64).sort()

    def samples(self, request: Request, stream: str, below: int, start: int = 0) -> dict[int, Completion]:
        """Return those of the samples `start` to `below` - 1 that are stored, by their index."""
        found: dict[int, Completion] = {}
        query = """SELECT number, text, reasoning, finish_reason, prompt_tokens, completion_tokens
                   FROM samples WHERE request = ? AND stream = ? AND number >= ? AND number < ?"""
        for db, translator in self._holding(request):
            with translator:
                for number, text, reasoning, *rest in db.execute(query, (request.key, stream, start, below)).fetchall():
                    found.setdefault(number, Completion(unpack(text), unpack(reasoning), *rest))
            if len(found) == below - start:
                break
        return found

    def outcomes(self, request: Request, stream: str, task: bytes, below: int, start: int = 0) -> dict[int, list[Any]]:
        """Return the fields of each stored `Outcome`, by the sample's index. It may give more than were asked for."""
        found: dict[int, list[Any]] = {}
        query = """SELECT start, outcomes FROM verdicts
                   WHERE request = ? AND stream = ? AND task = ? AND start < ? AND below > ?"""
        for db, translator in self._holding(request):
            with translator:
                for first, packed in db.execute(query, (request.key, stream, task, below, start)).fetchall():
                    found = dict(enumerate(json.loads(unpack(packed)), first)) | found
        return found

    def mean_length(self, conditions: Conditions) -> int | None:
        """Return the mean completion tokens of some of the samples that were drawn under these conditions."""
        query = "SELECT completion_tokens FROM requests JOIN samples USING (request) WHERE conditions = ? LIMIT 5000"
        lengths = []
        for db, translator in map(self._file, range(len(self._paths))):
            with translator:
                lengths += [tokens for (tokens,) in db.execute(query, (conditions_key(conditions),))]
        return round(sum(lengths) / len(lengths)) if lengths else None

    def close(self) -> None:
        for db, _ in self._open_files.values():
            db.close()

    def _open(self, path: Path, is_own: bool, is_listed: bool) -> None:
        db = connect(path, is_own)
        if db is None:
            return
        place = len(self._paths)
        self._paths.append(path)
        self._keep_open(place, db)
        if is_own:
            self._own = self._open_files[place]
        if not is_listed:
            self._always.append(place)
            return
        with ErrorTranslator(path):
            self._index.extend(_slot(key) + place for (key,) in db.execute("SELECT request FROM requests"))

    def _keep_open(self, place: int, db: sqlite3.Connection) -> None:
        if len(self._open_files) >= _MOST_OPEN:
            oldest, _ = self._open_files.pop(next(each for each in self._open_files if each not in self._always))
            oldest.close()
        self._open_files[place] = db, ErrorTranslator(self._paths[place])

    def _file(self, place: int) -> tuple[sqlite3.Connection, ErrorTranslator]:
        if place not in self._open_files:
            db = connect(self._paths[place])
            if db is None:
                raise HardsetError(f"{self._paths[place]} was deleted while it was in use; run this again")
            self._keep_open(place, db)
        return self._open_files[place]

    def _holding(self, request: Request) -> Iterator[tuple[sqlite3.Connection, ErrorTranslator]]:
        """Yield the files that may hold the request, in order of name."""
        slot = _slot(request.key)
        listed = self._index[bisect_left(self._index, slot) : bisect_left(self._index, slot + 0xFFFF)]
        return map(self._file, sorted({*self._always, *(entry - slot for entry in listed)}))


def _slot(key: bytes) -> int:
    """Return 48 bits of the key, with 16 bits of room below them for a file's place."""
    return int.from_bytes(key[:6]) << 16


def _checksum(sample: Completion) -> int:
    return zlib.crc32(sample.text.encode(), sample.truncated)
