"""What share of GRPO's groups will be live. A group is live if its rewards differ, and only then has a gradient."""

from collections import Counter
from collections.abc import Sequence
from math import comb

import numpy as np

from hardset.data.problem import Problem
from hardset.difficulty.stopping import Floats

RATES = np.sin(np.pi / 2 * (np.arange(200) + 0.5) / 200) ** 2
"""A grid of pass rates. They are closer together towards 0 and 1, so that equal weights are Jeffreys' prior."""
_ROUNDS = 200


class LiveGroupEstimator:
    """Estimates the share of groups that will be live, over the measured training rows that it is given.

    A few failures say little of one problem, and much when every problem has them. So the spread of pass rates is
    fitted to the whole set, by maximum likelihood, which stopping early does not bias.
    """

    def __init__(self) -> None:
        self._counts: Counter[tuple[int, int]] = Counter()
        """The number of rows with each pair of rollouts and successes."""
        self._with_many_rewards: Counter[tuple[int, ...]] = Counter()
        """The number of rows with three or more different rewards, by how often each reward came."""

    def add(self, problem: Problem) -> None:
        if problem.rollouts and not problem.is_held_out:
            self.add_counts(problem.rollouts, problem.successes or 0, problem.partial_rewards)

    def add_counts(self, rollouts: int, successes: int, partial: Sequence[float] | None, rows: int = 1) -> None:
        """Add some rows that have the same counts. `partial` are their rewards between 0 and 1."""
        if not partial:
            self._counts[rollouts, successes] += rows
            return
        whole_rewards = Counter({1.0: successes, 0.0: rollouts - successes - len(partial)})
        rewards = +whole_rewards + Counter(partial)  # the first plus drops the rewards that never came
        if len(rewards) > 2:
            self._with_many_rewards[tuple(sorted(rewards.values()))] += rows
        elif len(rewards) == 2:  # the higher reward counts as a success
            self._counts[rollouts, rewards[max(rewards)]] += rows
        else:  # a lone reward counts as a failure
            self._counts[rollouts, 0] += rows

    def of_groups(self, size: int, spread: Floats) -> float | None:
        """Return the expected share of live groups of this size, or None if there are no rows.

        Rows that were chosen for their counts are no fair sample, so `spread` is that of the set that they came from.
        """
        if not (rows := self._counts.total() + self._with_many_rewards.total()):
            return None
        live = sum(count * _chance_of_differing(repeats, size) for repeats, count in self._with_many_rewards.items())
        live += float(self._likely_rows(self._likelihoods(), spread) @ (1 - RATES**size - (1 - RATES) ** size))
        return round(live / rows, 3)

    def spread(self) -> Floats:
        """Return the share of problems at each of RATES.

        The prior counts as one more problem, which steadies a small set.
        """
        likelihoods = self._likelihoods()
        spread = prior = np.full(len(RATES), 1 / len(RATES))
        for _ in range(_ROUNDS):
            spread = (self._likely_rows(likelihoods, spread) + prior) / (self._counts.total() + 1)
        return spread

    def _likelihoods(self) -> Floats:
        """Return the likelihood of each count at each rate, as `[counts, rates]`, with each row's greatest at 1."""
        rollouts, successes = np.array(list(self._counts)).reshape(-1, 2).T[:, :, None]
        logs = successes * np.log(RATES) + (rollouts - successes) * np.log1p(-RATES)
        scaled: Floats = np.exp(logs - logs.max(axis=1, keepdims=True))
        return scaled

    def _likely_rows(self, likelihoods: Floats, spread: Floats) -> Floats:
        """Return how many of the rows are expected to have each rate."""
        rows: Floats = spread * ((np.array(list(self._counts.values())) / (likelihoods @ spread)) @ likelihoods)
        return rows


def _chance_of_differing(repeats: Sequence[int], size: int) -> float:
    """Return the chance that a group's rewards differ. With enough rollouts to draw a group from, it is unbiased."""
    rollouts = sum(repeats)
    if rollouts >= size:
        return 1 - sum(comb(count, size) for count in repeats) / comb(rollouts, size)
    return 1 - sum((count / rollouts) ** size for count in repeats)
