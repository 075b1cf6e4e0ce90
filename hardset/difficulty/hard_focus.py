"""DRIVE's hard focus: nested phases over the lowest pass rates. Pure functions."""

from collections.abc import Mapping, Sequence

from hardset.data.digest import digest


def phase_sizes(keep: Sequence[float], pool: int) -> list[int]:
    """Problems in each phase, from counts or from shares of the pool. No phase is empty unless the pool is."""
    return [min(max(round(size * pool) if size < 1 else int(size), 1), pool) for size in keep]


def assign_phases(pass_rates: Mapping[str, float], sizes: Sequence[int], seed: int) -> dict[str, int]:
    """The last phase of each id that is in any. Ties fall by a seeded hash, so the input's order plays no part."""
    ranked = sorted(pass_rates, key=lambda name: (pass_rates[name], int(digest([seed, name])[:16], 16)))
    return {name: sum(rank < size for size in sizes) for rank, name in enumerate(ranked[: max(sizes)])}
