"""Finding the store of a stage's folder, which may have been copied or moved since its manifest named one."""

import logging
from contextlib import closing, suppress
from pathlib import Path

from hardset.errors import HardsetError
from hardset.rollout.store.files import DAMAGE, connect, files_of

log = logging.getLogger("hardset")


def store_of_a_folder(folder: Path, recorded: Path, says_if_shared: bool) -> Path | None:
    """Return the copy of the recorded store that came along with the folder, or else that store if it is there."""
    for parent in folder.expanduser().resolve().parents:
        if parent == recorded.parent:
            return recorded if recorded.is_dir() else None
        beside = parent / recorded.name
        first = _first_sample(beside)
        if first and _first_sample(recorded) in (first, None):
            return beside
        if recorded.is_relative_to(parent):
            break
    if not recorded.is_dir():
        return None
    if says_if_shared:
        log.info("this shares the input's store, %s, which is outside its folder; --store names another", recorded)
    return recorded


def _first_sample(store: Path) -> object:
    """Return the oldest sample, which a store and its copies have in common."""
    for path in files_of(store):
        with suppress(HardsetError, *DAMAGE):
            if db := connect(path):
                with closing(db):
                    if first := db.execute("SELECT * FROM samples ORDER BY rowid LIMIT 1").fetchone():
                        return first
    return None
