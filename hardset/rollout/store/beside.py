"""The small files that lie beside a store's samples: who is buying, what a server called its model, and batches."""

import json
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from hardset.data.digest import digest
from hardset.rollout.request import Conditions, conditions_key
from hardset.rollout.store.files import lock

_WHOLE = "whole"


def served_model_file(store: Path, identity: str) -> Path:
    return store / f"served-{digest(identity)[:16]}.json"


def batches_folder(store: Path, conditions: Conditions) -> Path:
    return store / "batches" / conditions_key(conditions).hex()


class BuyerLocks:
    """These locks let a command tell that another is buying the same samples.

    Each command holds one for the model and the sampling that it buys under.
    """

    def __init__(self, store: Path, shard: str) -> None:
        """Take the job's `shard`, if it has one.

        The jobs of an array have other rows, so they do not count as one another's rivals.
        """
        self._store, self._shard = store, shard or _WHOLE
        self._held: list[FileLock | None] = []
        self._known: list[Conditions] = []

    def join(self, conditions: Conditions) -> str | None:
        """Begin to buy under these conditions, and return a warning if the same samples may be bought elsewhere."""
        if conditions in self._known:
            return None
        self._known.append(conditions)
        stem = f"buying-{conditions_key(conditions).hex()}"
        own = self._store / f"{stem}-{self._shard}.lock"
        rival_shards = "*" if self._shard == _WHOLE else _WHOLE
        others = self._store.glob(f"{stem}-{rival_shards}.lock")
        held = lock(own)
        self._held.append(held)
        if not held or any(_is_held(path) for path in others if path != own):
            return (
                "another hardset is sampling this model into the same store, and neither sees what the other buys. If "
                "they share problems, those are paid for twice: stop one, and run it when the other has ended"
            )
        if any(map(_is_uncollected, batches_folder(self._store, conditions).glob("*.json"))):
            return "a batch of this model has not been collected, so its samples may be paid for twice; pass --batch"
        return None

    def leave(self) -> None:
        for held in filter(None, self._held):
            held.release()


def _is_held(path: Path) -> bool:
    if held := lock(path):
        held.release()
    return not held


def _is_uncollected(entry: Path) -> bool:
    with suppress(OSError, ValueError):
        return json.loads(entry.read_bytes()).get("collected", False) is None
    return False
