"""The store's files: their tables, their locks, and what their failures mean.

They use a rollback journal, since WAL needs shared memory and so is unsafe on a cluster's file system.
"""

import shlex
import sqlite3
import zlib
from itertools import count
from pathlib import Path
from types import TracebackType

from filelock import FileLock, Timeout

from hardset.data.schema import check_format
from hardset.errors import HardsetError

STORE_FORMAT = 1
DAMAGE = (sqlite3.DatabaseError, zlib.error, ValueError)
_TABLES = f"""
PRAGMA auto_vacuum = INCREMENTAL;
BEGIN IMMEDIATE;
CREATE TABLE models (conditions BLOB PRIMARY KEY, identity TEXT NOT NULL, name TEXT NOT NULL, settings TEXT NOT NULL);
CREATE TABLE requests (request BLOB PRIMARY KEY, conditions BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE samples (
    request BLOB NOT NULL, stream TEXT NOT NULL, number INTEGER NOT NULL,
    finish_reason TEXT NOT NULL, prompt_tokens INTEGER NOT NULL, completion_tokens INTEGER NOT NULL,
    text BLOB NOT NULL, reasoning BLOB NOT NULL,
    PRIMARY KEY (request, stream, number)
);
CREATE TABLE verdicts (
    request BLOB NOT NULL, stream TEXT NOT NULL, task BLOB NOT NULL, start INTEGER NOT NULL, below INTEGER NOT NULL,
    outcomes BLOB NOT NULL,
    PRIMARY KEY (request, stream, task, start, below)
);
PRAGMA user_version = {STORE_FORMAT};
COMMIT;
"""


class ErrorTranslator:
    """This context manager turns an error in using a store's file into a HardsetError that says what it means.

    It is a class, as it is entered for every query.
    """

    def __init__(self, path: Path) -> None:
        self._path = path

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if isinstance(error, sqlite3.OperationalError):
            is_full = error.sqlite_errorname in ("SQLITE_FULL", "SQLITE_IOERR_WRITE")
            advice = ". What it holds is safe; free some space or quota, and run this again" if is_full else ""
            raise HardsetError(f"the rollout store cannot use {self._path}: {error}{advice}") from error
        if isinstance(error, DAMAGE):
            command = shlex.join(["hardset", "store", str(self._path.parent), "--repair"])
            raise HardsetError(f"{self._path} is damaged ({error}); `{command}` saves what can be read") from error


def files_of(folder: Path) -> list[Path]:
    """Return the store's files in order of name.

    If two processes bought one sample at once, every later reader then takes the same copy.
    """
    return sorted(folder.glob("*.sqlite"))


def connect(path: Path, is_own: bool = False) -> sqlite3.Connection | None:
    """Open a store's file. Return None if it belongs to another process, which has yet to set it up."""
    with ErrorTranslator(path):
        db = sqlite3.connect(path, timeout=120, check_same_thread=False)
        try:
            (found,) = db.execute("PRAGMA user_version").fetchone()
            check_format(path, found, STORE_FORMAT)
            if is_own:
                db.execute("PRAGMA journal_mode = TRUNCATE")
                if not found:
                    db.executescript(_TABLES)
        except BaseException:
            db.close()
            raise
    if found or is_own:
        return db
    db.close()
    return None


def lock(path: Path) -> FileLock | None:
    """Take the lock for writing to the file. Return None if another process has it."""
    held = FileLock(path.with_suffix(".lock"), thread_local=False)
    try:
        held.acquire(blocking=False)
    except Timeout:
        return None
    return held


def claim_file(folder: Path) -> tuple[Path, FileLock]:
    """Return the first writer's file that no other process has locked, and its lock."""
    paths = (folder / f"writer-{number:04d}.sqlite" for number in count())
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return next((path, held) for path in paths if (held := lock(path)))
    except OSError as error:
        raise HardsetError(f"cannot keep rollouts in {folder} ({error.strerror}); pass --store DIR") from None


def pack(text: str) -> bytes:
    """Compress a text.

    The window and the hash table are no larger than the text, as whole ones take longer to set up than compressing
    does.
    """
    if not text:
        return b""
    bits = min(max(len(text).bit_length(), 9), 15)
    compressor = zlib.compressobj(wbits=bits, memLevel=bits - 7)
    return compressor.compress(text.encode()) + compressor.flush()


def unpack(packed: bytes) -> str:
    return zlib.decompress(packed).decode() if packed else ""
