"""When to stop sampling a problem, and what its counts then say. Pure functions of the counts.

A rule stops once it can predict what the full count would show. It looks at the counts only at certain sizes, so that
a problem takes a few batches and not one round trip for each sample.
"""

from collections.abc import Iterator
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, gammaln, xlog1py, xlogy

from hardset.data.problem import Band
from hardset.difficulty.bands import BANDS, EDGES, upper_edges, with_luck

Floats = NDArray[np.float64]

PRIOR = 0.5
"""Jeffreys' prior, Beta(1/2, 1/2). Like real sets, it has most problems near 0 or 1."""
TOO_HARD, TOO_EASY, IN_RANGE = -1, len(BANDS), len(BANDS) + 1
Stops = dict[int, list[int | None]]
"""For each size that is looked at and each count of successes, the outcome to stop with, or None to go on."""
_RATES = np.linspace(0, 1, 1001)
_TAIL = 0.025


class Result(NamedTuple):
    """A result is what a rule concludes where it stops: an outcome, and a pass rate with its interval."""

    outcome: int
    """A place in BANDS, or TOO_HARD, TOO_EASY or IN_RANGE."""
    band: Band | None
    estimate: float
    low: float
    high: float


class StopChance(NamedTuple):
    """Holds counts at which a rule stops, and the chance of stopping there at each true pass rate."""

    rollouts: int
    successes: int
    chance: Floats


class _End(NamedTuple):
    """An end is a pair of counts at which a rule can stop."""

    rollouts: int
    successes: int
    chance_at_a_half: float
    """The chance of stopping here, at a pass rate of 1/2."""
    first_success_share: float
    """The share of the paths to here that begin with a success."""


class Goal(NamedTuple):
    """A goal says what is to be found out about a problem's full count of rollouts."""

    cap: int
    edges: tuple[float, ...]
    """The highest pass rates that are unsolved, hard and medium."""
    kept: tuple[float, float]
    """The lowest and the highest pass rate that are kept."""
    asks_for_band: bool
    """Whether the band is wanted. If not, the goal is only to learn whether the pass rate is within `kept`."""

    @property
    def bands(self) -> NDArray[np.intp]:
        """Return the place in BANDS of each full count of successes."""
        return np.searchsorted(self.edges, np.arange(self.cap + 1) / self.cap)

    @property
    def outcomes(self) -> NDArray[np.intp]:
        """Return the outcome of each full count of successes."""
        rates = np.arange(self.cap + 1) / self.cap
        if_kept = self.bands if self.asks_for_band else IN_RANGE
        lowest, highest = self.kept
        return np.where(rates < lowest, TOO_HARD, np.where(rates > highest, TOO_EASY, if_kept))


def may_stop_early(outcome: NDArray[np.intp], successes: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Say which outcomes may be concluded before the full count.

    Only the full count can say that a problem is unsolved, and only a success that it is not.
    """
    is_solved = (successes > 0) & (outcome != BANDS.index("unsolved"))
    allowed: NDArray[np.bool_] = is_solved | (outcome == TOO_HARD) | (outcome == IN_RANGE)
    return allowed


def looks(cap: int) -> list[int]:
    """Return the sizes at which counts are looked at: 1 to 16, then eight to each doubling (18, 20, ..., 32, 36)."""
    sizes = [1]
    while sizes[-1] < cap:
        last = sizes[-1]
        step = max(2 ** (last.bit_length() - 4), 1)
        sizes.append(min(last + step, cap))
    return sizes


@cache
def rule(
    cap: int,
    confidence: float | None,
    edges: tuple[float, ...] = EDGES,
    kept: tuple[float, float] = (0, 1),
    guess_rate: float = 0,
    asks_for_band: bool = True,
) -> "Rule":
    """Make a rule. `confidence` is None for the full count always, and `kept` is the range that a filter keeps.

    `edges` and `kept` are rates beyond what guessing gives.
    """
    lowest, highest = (with_luck(end, guess_rate, cap) for end in kept)
    if guess_rate:  # any lowest rate above 0 drops the unsolved
        lowest_asked_for, _ = kept
        lowest = max(lowest, with_luck(0, guess_rate, cap) + 0.5 / cap) if lowest_asked_for else 0
    return Rule(Goal(cap, tuple(upper_edges(edges, guess_rate, cap)), (lowest, highest), asks_for_band), confidence)


class Rule:
    """A rule says when to stop sampling a problem, and what its counts then show."""

    def __init__(self, goal: Goal, confidence: float | None, stops: Stops | None = None) -> None:
        """Make the rule. Unless `stops` are given, it stops wherever one outcome is as likely as `confidence`."""
        self.goal, self.cap, self.confidence = goal, goal.cap, confidence
        self._bands, self._outcomes = goal.bands, goal.outcomes
        self._looks = looks(self.cap) if confidence else [self.cap]
        self._settled_bands: Stops = {}
        self._stops = stops or {n: self._settled(n, self._outcomes) for n in self._looks}

    def next_look(self, rollouts: int, successes: int) -> int | None:
        """Return the size to sample up to, or None to stop. Looks at which no result could stop it are skipped."""
        if rollouts >= self.cap or (rollouts in self._stops and self._stops[rollouts][successes] is not None):
            return None
        later = (n for n in self._looks if n > rollouts)
        return next(
            n for n in later if any(each is not None for each in self._stops[n][successes:][: n - rollouts + 1])
        )

    def result(self, rollouts: int, successes: int) -> Result:
        """Return the outcome and the estimates, for counts at which this rule stopped."""
        return self._results[rollouts, successes]

    def settled_band(self, rollouts: int, successes: int) -> Band | None:
        """Return the band if these counts settle it, or None. Any rule may have stopped at them."""
        if rollouts not in self._settled_bands:
            self._settled_bands[rollouts] = self._settled(rollouts, self._bands)
        place = self._settled_bands[rollouts][successes]
        return None if place is None else BANDS[place]

    def chances(self, rates: Floats) -> Iterator[StopChance]:
        """Yield each way of stopping, as rollouts and successes, with its chance at each true rate."""
        for n, k, at_a_half, _ in self._ends:
            yield StopChance(n, k, np.exp(np.log(at_a_half) + xlogy(k, 2 * rates) + xlog1py(n - k, 1 - 2 * rates)))

    def _settled(self, n: int, outcomes: NDArray[np.intp]) -> list[int | None]:
        """Return, for each count of successes in `n`, the outcome of the full count if that is likely enough."""
        k, more = np.arange(n + 1)[:, None], np.arange(self.cap - n + 1)
        chance = self._still_to_come(n)
        kinds = np.unique(outcomes)
        by_kind = np.array([(chance * (outcomes[k + more] == kind)).sum(axis=1) for kind in kinds])
        likeliest = kinds[by_kind.argmax(axis=0)]
        may_stop = may_stop_early(likeliest, k[:, 0]) | (n == self.cap)
        is_settled = may_stop & (by_kind.max(axis=0) >= (self.confidence or 1) - 1e-9)
        return [int(kind) if settled else None for kind, settled in zip(likeliest, is_settled, strict=True)]

    def _still_to_come(self, n: int) -> Floats:
        """Return `[successes in n, further successes]`: the chance of each end to the full count."""
        return _predicted(n, np.arange(n + 1)[:, None], self.cap - n, np.arange(self.cap - n + 1))

    @cached_property
    def _ends(self) -> list[_End]:
        """Return all the counts at which the rule can stop."""
        ends: list[_End] = []
        # By count of successes: the chance of all the paths at a rate of 1/2, and of those that begin with a success.
        ways = np.array([[0.5, 0.5], [0.0, 0.5]])
        for before, n in pairwise([1, *self._looks]):
            for _ in range(n - before):
                ways = (np.pad(ways, ((0, 0), (0, 1))) + np.pad(ways, ((0, 0), (1, 0)))) / 2
            of_all, of_first_successes = ways
            stopped = [k for k, outcome in enumerate(self._stops[n]) if outcome is not None and of_all[k]]
            ends += [_End(n, k, float(of_all[k]), float(of_first_successes[k] / of_all[k])) for k in stopped]
            ways[:, stopped] = 0
        return ends

    @cached_property
    def _results(self) -> dict[tuple[int, int], Result]:
        """Return the result at each pair of rollouts and successes at which the rule can stop.

        Stopping on a lucky run biases successes / rollouts, and breaks the usual intervals.
        The share of paths that began with a success is unbiased under any rule (Girshick, Mosteller and Savage). It is
        held within the outcome's range. The interval is Clopper and Pearson's, over the ways in which this rule stops.
        """
        shares = np.array([end.successes / end.rollouts for end in self._ends])
        levels, level_of = np.unique(shares, return_inverse=True)
        chance = np.zeros((len(levels), len(_RATES)))
        np.add.at(chance, level_of, [stop.chance for stop in self.chances(_RATES)])
        at_most, at_least = chance.cumsum(axis=0), chance[::-1].cumsum(axis=0)[::-1]
        results = {}
        for (n, k, _, unbiased), level in zip(self._ends, level_of, strict=True):
            outcome = self._stops[n][k] or 0
            band = self.settled_band(n, k) if outcome in (TOO_HARD, TOO_EASY, IN_RANGE) else BANDS[outcome]
            fitting = np.flatnonzero(self._outcomes == outcome)
            estimate = np.clip(unbiased, max(fitting[0], k) / self.cap, min(fitting[-1], k + self.cap - n) / self.cap)
            low, high = _ends_of((at_least[level] > _TAIL) & (at_most[level] > _TAIL))
            estimate = k / n if len(self._looks) == 1 else round(float(estimate), 4)
            results[n, k] = Result(outcome, band, estimate, min(low, estimate), max(high, estimate))
        return results


@cache
def anytime_interval(rollouts: int, successes: int) -> tuple[float, float]:
    """Return a 95% interval that holds however sampling was stopped (Robbins' mixture), and is wider for it."""
    mixture = betaln(successes + PRIOR, rollouts - successes + PRIOR) - betaln(PRIOR, PRIOR)
    return _ends_of(xlogy(successes, _RATES) + xlog1py(rollouts - successes, -_RATES) > mixture + np.log(2 * _TAIL))


def _predicted(n: int, k: NDArray[np.intp], count: int, successes: NDArray[np.intp]) -> Floats:
    """Return the chance of so many successes in `count` more samples, after k in n. It is the beta-binomial."""
    ways = gammaln(count + 1) - gammaln(successes + 1) - gammaln(count - successes + 1)
    a, b = k + PRIOR, n - k + PRIOR
    chance: Floats = np.exp(ways + betaln(a + successes, b + count - successes) - betaln(a, b))
    return chance


def _ends_of(is_plausible: NDArray[np.bool_]) -> tuple[float, float]:
    """Return the lowest and the highest plausible rate, rounded outward."""
    places = np.flatnonzero(is_plausible)
    below, above = max(places[0] - 1, 0), min(places[-1] + 1, len(_RATES) - 1)
    return round(float(_RATES[below]), 3), round(float(_RATES[above]), 3)
