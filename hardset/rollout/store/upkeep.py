"""Looking after a store: what it holds by model, dropping a model's samples, and saving a damaged file."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hardset.errors import HardsetError
from hardset.rollout.store.beside import served_model_file
from hardset.rollout.store.files import DAMAGE, ErrorTranslator, connect, files_of, lock, unpack

_REQUESTS_AT_ONCE, _PAGES_AT_ONCE, _SMALL_COPY = 64, 4096, 40_000_000
_UNKNOWN = "unknown"
_IDENTITY = f"coalesce(identity, '{_UNKNOWN}')"
_PACKED = {"models": (), "samples": (6, 7), "verdicts": (5,)}
"""The places of each table's columns that are compressed, and so carry a checksum."""


@dataclass
class Holding:
    """A Holding is the amount that a store has of one model."""

    identity: str
    name: str
    samples: int = 0
    tokens: int = 0
    size: int = 0
    """The model's share of the bytes of the store's files, by the size of its samples."""


def locate_store(folder: Path) -> Path:
    """Return the folder if it is a store, or else the store that a run's or a stage's folder has beside it."""
    for place in (folder, folder / "store", folder / "hardset-store"):
        if files_of(place):
            return place
    raise HardsetError(f"{folder} is no rollout store, and has none in it; commands print theirs after 'Rollouts:'")


def holdings(folder: Path) -> list[Holding]:
    """Return what the store has of each model, the largest first."""
    found: dict[str, Holding] = {}
    for path in files_of(folder):
        with _opened(path) as db:
            in_the_file = _holdings_of(db) if db else []
        for each in in_the_file:
            own = found.setdefault(each.identity, Holding(each.identity, each.name))
            own.samples += each.samples
            own.tokens += each.tokens
            own.size += path.stat().st_size * each.size // sum(other.size for other in in_the_file)
    return sorted(found.values(), key=lambda own: -own.size)


def prune(folder: Path, models: Sequence[str]) -> list[Holding]:
    """Delete all that is stored of these models, each given by its name or its identity."""
    _check_that_none_is_in_use(folder)
    held = holdings(folder)
    doomed = {own.identity: own for own in (_named(model, held) for model in models)}
    for path in files_of(folder):
        with _locked(path), _opened(path) as db:
            if db:
                for identity in doomed:
                    _delete(db, identity)
    for identity in doomed:
        served_model_file(folder, identity).unlink(missing_ok=True)
    return list(doomed.values())


def _holdings_of(db: sqlite3.Connection) -> list[Holding]:
    """Return what one file has under each set of conditions.

    The samples are added up here, as SQLite's GROUP BY would sort a copy of every one.
    """
    query = """SELECT conditions, prompt_tokens + completion_tokens, length(text) + length(reasoning) + 70
               FROM samples CROSS JOIN requests USING (request)"""
    names = {
        key: (identity, name) for key, identity, name in db.execute("SELECT conditions, identity, name FROM models")
    }
    found: dict[bytes, Holding] = {}
    for key, tokens, size in db.execute(query):
        own = found.get(key)
        if own is None:
            identity, name = names.get(key, (_UNKNOWN, ""))
            own = found[key] = Holding(identity, name)
        own.samples += 1
        own.tokens += tokens
        own.size += size
    return list(found.values())


def _delete(db: sqlite3.Connection, identity: str) -> None:
    """Delete a model's samples a few at a time, as the journal of one change may be as large as all that it touches."""
    db.execute("PRAGMA secure_delete = OFF")
    theirs = f"""SELECT request FROM requests LEFT JOIN models USING (conditions)
                 WHERE request > ? AND {_IDENTITY} = ? ORDER BY request LIMIT {_REQUESTS_AT_ONCE}"""
    last = b""
    while keys := db.execute(theirs, (last, identity)).fetchall():
        with db:
            for table in ("samples", "verdicts", "requests"):
                db.executemany(f"DELETE FROM {table} WHERE request = ?", keys)
        (last,) = keys[-1]
    with db:
        db.execute("DELETE FROM models WHERE identity = ?", (identity,))
    _shrink(db)


def _shrink(db: sqlite3.Connection) -> None:
    """Give the free pages back. A file that cannot do so in place keeps them for new samples, unless little is left."""

    def pragma(name: str) -> int:
        (value,) = db.execute(f"PRAGMA {name}").fetchone()
        return int(value)

    if pragma("auto_vacuum"):
        while pragma("freelist_count"):
            db.executescript(f"PRAGMA incremental_vacuum({_PAGES_AT_ONCE})")
    elif free_pages := pragma("freelist_count"):
        used_bytes = (pragma("page_count") - free_pages) * pragma("page_size")
        if used_bytes < _SMALL_COPY:
            db.execute("VACUUM")


def repair(folder: Path) -> dict[Path, int]:
    """Put what can be read of each damaged file in its place. Returns where those files went, and the samples saved."""
    saved = {}
    _check_that_none_is_in_use(folder)
    for path in filter(_is_damaged, files_of(folder)):
        with _locked(path):
            fresh = path.with_suffix(".repairing")
            fresh.unlink(missing_ok=True)
            count = _salvage(path, fresh)
            aside = path.with_name(f"{path.name}.damaged-{path.stat().st_mtime_ns}")
            path.rename(aside)
            fresh.rename(path)
            saved[aside] = count
    return saved


def _named(model: str, held: Sequence[Holding]) -> Holding:
    """Return the one holding that has this identity, or else this name."""
    found = [own for own in held if own.identity == model]
    if not found:
        found = [own for own in held if own.name == model]
    if len(found) != 1:
        listing = ", ".join(own.identity for own in found or held) or "none"
        fault = "several versions of" if found else "no model"
        raise HardsetError(f"the store has {fault} '{model}', so nothing was deleted; give one of: {listing}")
    return found[0]


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection | None]:
    db = connect(path)
    with closing(db) if db else nullcontext(), ErrorTranslator(path):
        yield db


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    held = lock(path)
    if not held:
        raise HardsetError(f"another hardset is using {path.parent}; wait for it to end")
    try:
        yield
    finally:
        held.release()


def _check_that_none_is_in_use(folder: Path) -> None:
    """Raise HardsetError if another process is writing to one of the store's files.

    Only one lock is held at a time, as a store may have more files than a process may open.
    """
    for path in files_of(folder):
        with _locked(path):
            pass


def _is_damaged(path: Path) -> bool:
    try:
        db = connect(path)
        if not db:
            return False
        with closing(db), ErrorTranslator(path):
            for table in _PACKED:
                for row in db.execute(f"SELECT * FROM {table}"):
                    _check(table, row)
            return bool(db.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)])
    except HardsetError as error:
        if isinstance(error.__cause__, DAMAGE) and not isinstance(error.__cause__, sqlite3.OperationalError):
            return True
        raise


def _check(table: str, row: Sequence[Any]) -> None:
    """Raise one of the `DAMAGE` errors if the row's key or a compressed column is garbled."""
    if not all(isinstance(row[place], bytes) for place in (0, *_PACKED[table])):
        raise ValueError("a row is garbled")
    for place in _PACKED[table]:
        unpack(row[place])


def _salvage(path: Path, fresh: Path) -> int:
    """Copy what can be read of a damaged file to a fresh one, and return the number of samples saved."""
    new = connect(fresh, is_own=True)
    assert new
    with closing(new), closing(sqlite3.connect(path)) as old, ErrorTranslator(fresh), new:
        with suppress(*DAMAGE):
            old.execute("PRAGMA writable_schema = ON")  # or a file that was cut short is not read at all
        for table in _PACKED:
            for row in _readable(old, table, most=path.stat().st_size // 40):
                new.execute(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", row)
        # A request whose own row is lost is given the file's conditions, if the file has only one set of them.
        (fallback,) = new.execute("SELECT iif(count(*) = 1, max(conditions), x'') FROM models").fetchone()
        for (key,) in new.execute("SELECT request FROM samples UNION SELECT request FROM verdicts").fetchall():
            found = None
            with suppress(*DAMAGE):
                found = old.execute("SELECT conditions FROM requests WHERE request = ?", (key,)).fetchone()
            (conditions,) = found if found else (fallback,)
            new.execute("INSERT INTO requests VALUES (?, ?)", (key, conditions))
        (count,) = new.execute("SELECT count(*) FROM samples").fetchone()
    fresh.with_name(f"{fresh.name}-journal").unlink(missing_ok=True)
    return int(count)


def _readable(db: sqlite3.Connection, table: str, most: int) -> Iterator[Sequence[Any]]:
    """Yield the table's rows that can be read. They are read one by one, as a scan would end at the first bad page."""
    with suppress(*DAMAGE):
        (last_row,) = db.execute(f"SELECT coalesce(max(rowid), 0) FROM {table}").fetchone()
        most = min(most, last_row)
    for number in range(1, most + 1):
        with suppress(*DAMAGE):
            if row := db.execute(f"SELECT * FROM {table} WHERE rowid = ?", (number,)).fetchone():
                _check(table, row)
                yield row
