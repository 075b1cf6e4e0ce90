"""Rows that must wait without being held in memory."""

import errno
import os
import pickle
import sqlite3
import tempfile
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Generic, TypeVar
from uuid import uuid4

T = TypeVar("T")


class Spool(Generic[T]):
    """A Spool is a queue on disk. Items are put in any order, and come out by number, starting at 0."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / f"{uuid4().hex}.spool"
        with self._writing():
            self._db = sqlite3.connect(self._path, check_same_thread=False)
            self._db.executescript(
                """PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA locking_mode = EXCLUSIVE;
                CREATE TABLE items (number INTEGER PRIMARY KEY, item BLOB)"""
            )
        self._next = 0
        self.count = 0
        """The number of items that were ever put in."""

    def put(self, number: int, item: T) -> None:
        with self._writing():
            self._db.execute("INSERT INTO items VALUES (?, ?)", (number, pickle.dumps(item)))
        self.count += 1

    def append(self, item: T) -> None:
        self.put(self.count, item)

    def drain(self) -> Iterator[T]:
        """Take items out, up to the first number that is missing."""
        with self._writing():
            while found := self._db.execute("SELECT item FROM items WHERE number = ?", (self._next,)).fetchone():
                self._db.execute("DELETE FROM items WHERE number = ?", (self._next,))
                self._next += 1
                (pickled,) = found
                yield pickle.loads(pickled)

    def close(self) -> None:
        self._db.close()
        self._path.unlink(missing_ok=True)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """Report SQLite's failure to write as a full disk."""
        try:
            yield
        except sqlite3.OperationalError as error:
            raise OSError(errno.ENOSPC, str(error), str(self._path.parent)) from error


class DiskList(Generic[T]):
    """A DiskList is a list on disk: items are appended, and then read any number of times."""

    def __init__(self, folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._ends = array("q", [0])

    def append(self, item: T) -> None:
        self._ends.append(self._ends[-1] + self._file.write(pickle.dumps(item)))

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, place: int) -> T:
        self._file.flush()
        start, end = self._ends[place], self._ends[place + 1]
        item: T = pickle.loads(os.pread(self._file.fileno(), end - start, start))
        return item

    def close(self) -> None:
        self._file.close()
