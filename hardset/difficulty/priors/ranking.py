"""Ranking with priors. They are learnt from the counts that ranking has anyway, so no sample is bought for them."""

from collections.abc import Mapping, Sequence
from functools import cache
from heapq import nsmallest

import numpy as np

from hardset.curate.source import Source
from hardset.data.digest import digest
from hardset.difficulty.hard_focus import Belief
from hardset.difficulty.priors.features import FeatureCollector, Features
from hardset.difficulty.priors.model import RATES, Counts, learn
from hardset.difficulty.priors.reading import prior_readers
from hardset.difficulty.stopping import Floats
from hardset.difficulty.tally import Tally

_MOST_LEARNT_FROM = 3000


def belief_of(spread: Floats) -> Belief:
    """Return the belief about a problem of a group with this spread of pass rates."""

    @cache
    def posterior(rollouts: int, successes: float) -> Floats:
        logs = np.log(spread) + successes * np.log(RATES) + (rollouts - successes) * np.log1p(-RATES)
        weights: Floats = np.exp(logs - logs.max())
        weights /= weights.sum()
        return weights

    @cache
    def likely_rate(rollouts: int, successes: float) -> float:
        return float(posterior(rollouts, successes) @ RATES)

    @cache
    def regret(rollouts: int, successes: float, edge: float) -> float:
        beyond = posterior(rollouts, successes) * (RATES - edge)
        return float(min(beyond[beyond > 0].sum(), -beyond[beyond < 0].sum()))

    return Belief(likely_rate, regret)


class RankingPriors:
    """Holds the priors of the problems that are being ranked, and learns a belief for each from their counts."""

    def __init__(self, names: list[str], features: Features) -> None:
        self.names, self._features = names, features

    @classmethod
    def of(cls, source: Source, names: Sequence[str], policy_key: str | None) -> "RankingPriors | None":
        """Read the priors of the problems that may be ranked. Returns None if there are none."""
        if not (readers := prior_readers(source, names, policy_key)):
            return None
        collector = FeatureCollector(readers)
        for problem in source.problems():
            if not (problem.prefix or problem.is_held_out):
                collector.add(problem)
        return cls(list(readers), collector.features()) if collector.places else None

    def beliefs(self, tallies: Mapping[str, Tally]) -> dict[str, Belief]:
        """Learn from these problems' counts so far, and return a belief for each of them."""
        places = self._features.places
        names = [name for name in tallies if name in places]
        chosen = {name: tallies[name] for name in nsmallest(_MOST_LEARNT_FROM, names, key=digest)}
        learnt = learn(self._features, Counts.of(self._features, chosen, counts_partial_rewards=True))
        by_group = [belief_of(spread) for spread in learnt.spreads]
        return {name: by_group[learnt.groups[places[name]]] for name in names}
