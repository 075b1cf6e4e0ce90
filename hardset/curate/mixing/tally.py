"""What each source gave to a curated mix, and what it shares with the others."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from hardset.data.problem import Problem


class MixTally:
    """A MixTally counts the rows that each source gave, and those that it lost as copies of another source's."""

    def __init__(self, is_a_mix: bool) -> None:
        self._is_a_mix = is_a_mix
        self._kept: Counter[str | None] = Counter()
        self._shared: dict[str, Counter[str]] = defaultdict(Counter)

    def count_kept(self, problem: Problem) -> None:
        if self._is_a_mix:
            self._kept[problem.source] += 1

    def count_shared(self, dropped: Problem, repeated: Problem) -> None:
        if dropped.source and repeated.source and dropped.source != repeated.source:
            self._shared[dropped.source][repeated.source] += 1

    def overlap(self) -> dict[str, dict[str, int]] | None:
        return {name: dict(others.most_common()) for name, others in self._shared.items()} if self._is_a_mix else None

    def notes(self, shares: Mapping[str, int] | None, has_weights: bool) -> Iterator[str]:
        if has_weights and shares is None:
            yield "Warning: the sources' weights are shares of a sample, and there is none. Set sample to use them."
        for name, share in (shares or {}).items():
            if self._kept[name] < share:
                yield (
                    f"Warning: the source {name} is too small: it gave {self._kept[name]:,} of its share of {share:,} "
                    "rows, after the filters. No other source made up for it, so see why its rows were dropped, or "
                    "lower its weight or the sample."
                )
