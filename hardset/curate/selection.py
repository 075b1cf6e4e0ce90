"""Seeded choices among families. A family's rank depends on itself alone, so the order of rows does not matter."""

import hashlib
from collections import Counter
from collections.abc import Container, Iterable

from hardset.errors import HardsetError


def sampled(families: Counter[str], rows: int, seed: int, first: Container[str] = ()) -> set[str]:
    """Choose whole families with as near to `rows` rows as fit, those of `first` before any other.

    `families` has the size of each.
    """
    chosen = set()
    for family in sorted(_shuffled(families, f"sample/{seed}"), key=lambda family: family not in first):
        if families[family] <= rows:
            chosen.add(family)
            rows -= families[family]
    return chosen


def number_to_hold_out(families: int, size: float) -> int:
    """Return how many families to hold out. `size` is a share, or from 1 up a count."""
    count = round(size) if size >= 1 else max(round(size * families), 1)
    if families and count >= families:
        raise HardsetError(f"validation = {size:g} would hold out all {families:,} problems; give fewer")
    return count


def in_order_of_holding_out(families: Iterable[str], seed: int) -> list[str]:
    return _shuffled(families, f"split/{seed}")


def _shuffled(families: Iterable[str], salt: str) -> list[str]:
    return sorted(families, key=lambda family: hashlib.sha256(f"{salt}/{family}".encode()).digest()[:8])
