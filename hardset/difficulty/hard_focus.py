"""DRIVE's hard focus: nested phases over the lowest pass rates, and where samples could change them."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar

from scipy.special import betainc

from hardset.data.digest import digest
from hardset.difficulty.stopping import PRIOR, looks

T = TypeVar("T")


def phase_sizes(keep: Sequence[float], pool: int) -> list[int]:
    """Return the number of problems in each phase, from counts or from shares of the pool.

    No phase is empty unless the pool is.
    """
    counts = (round(size * pool) if size < 1 else int(size) for size in keep)
    return [min(max(count, 1), pool) for count in counts]


def for_phase(values: Sequence[T], phase: int) -> T:
    """Return a phase's value from a list with one for each phase. The last value repeats."""
    return values[min(phase, len(values) - 1)]


def likely_rate(rollouts: int, successes: float) -> float:
    """Return what problems are ranked by. Of two with no success, the one with more rollouts is the harder.

    A partial reward counts as that share of a success.
    """
    return (successes + PRIOR) / (rollouts + 2 * PRIOR)


def assign_phases(rates: Mapping[str, float], sizes: Sequence[int], seed: int) -> dict[str, int]:
    """Return the last phase of each id that is in any.

    Ties fall by a seeded hash, so the input's order plays no part.
    """
    ranked = sorted(rates, key=lambda name: (rates[name], int(digest([seed, name])[:16], 16)))
    return {name: sum(rank < size for size in sizes) for rank, name in enumerate(ranked[: max(sizes, default=0)])}


def boundaries(rates: Sequence[float], sizes: Sequence[int]) -> tuple[float, ...]:
    """Return the rates that part each phase from the rest. A phase that takes everything has none."""
    ranked = sorted(rates)
    return tuple(sorted({(ranked[size - 1] + ranked[size]) / 2 for size in sizes if size < len(ranked)}))


class Belief(NamedTuple):
    """A belief turns a problem's counts into its likely pass rate, and into the regret of ranking it now."""

    likely_rate: Callable[[int, float], float]
    regret: Callable[[int, float, float], float]


def next_look(
    rollouts: int, successes: float, cap: int, edges: tuple[float, ...], tolerance: float, belief: Belief | None = None
) -> int | None:
    """Return the size to sample a problem up to, or None if too little hangs on its side of every boundary."""
    regret = (belief or JEFFREYS).regret
    if rollouts >= cap or all(regret(rollouts, successes, edge) <= tolerance for edge in edges):
        return None
    return next(size for size in looks(cap) if size > rollouts)


@lru_cache(maxsize=1 << 16)
def _regret(rollouts: int, successes: float, edge: float) -> float:
    """Return by how much a problem's true rate is expected to lie on the other side of the edge.

    Between two problems that are equally hard there is nothing to lose, so no samples go to telling them apart.
    """
    a, b = successes + PRIOR, rollouts - successes + PRIOR
    mean = a / (a + b)
    below = edge * betainc(a, b, edge) - mean * betainc(a + 1, b, edge)
    return float(min(below, below + mean - edge))


JEFFREYS = Belief(likely_rate, _regret)
"""The belief about a problem that has no prior."""
