"""Uniform sampling with the methods of a Selector, for a trainer that needs more prompts than its loader gives."""

import random
from collections.abc import Hashable, Iterable, Mapping
from functools import lru_cache
from typing import Any

STATE_FORMAT = 1


class Shuffler:
    """Gives row numbers, in an order that is shuffled afresh for each pass."""

    def __init__(self, rows: int, seed: int) -> None:
        self._rows, self._seed, self._given = rows, seed, 0

    def __len__(self) -> int:
        return self._rows

    def pick(self, n: int) -> list[Any]:
        places = (divmod(place, self._rows) for place in range(self._given, self._given + n))
        self._given += n
        return [_order(self._rows, f"{self._seed}/{done}")[place] for done, place in places]

    def update(self, id: Hashable, rewards: Iterable[float | None]) -> None:
        """Do nothing, as a shuffler does not learn from rewards."""

    def state_dict(self) -> dict[str, Any]:
        return {"format": STATE_FORMAT, "given": self._given}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._given = state["given"]


@lru_cache(maxsize=2)
def _order(rows: int, seed: str) -> list[int]:
    return random.Random(seed).sample(range(rows), rows)
