"""Seeded choices among families. A family's rank depends on itself alone, so the order of rows does not matter."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable

from hardset.errors import HardsetError


def sampled(families: Counter[str], rows: int, seed: int) -> set[str]:
    """Whole families with as near to `rows` rows as fit. `families` has the size of each."""
    chosen = set()
    for family in _shuffled(families, f"sample/{seed}"):
        if families[family] <= rows:
            chosen.add(family)
            rows -= families[family]
    return chosen


def held_out(families: Collection[str], size: float, seed: int) -> set[str]:
    """`size` is a share, or from 1 up a count."""
    count = round(size) if size >= 1 else max(round(size * len(families)), 1)
    if families and count >= len(families):
        raise HardsetError(f"validation = {size:g} would hold out all {len(families):,} problems; give fewer")
    return set(_shuffled(families, f"split/{seed}")[:count])


def _shuffled(families: Iterable[str], salt: str) -> list[str]:
    return sorted(families, key=lambda family: hashlib.sha256(f"{salt}/{family}".encode()).digest()[:8])
