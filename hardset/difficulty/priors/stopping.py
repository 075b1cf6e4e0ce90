"""The cheapest stopping rules that reach an agreement with the full count, given each group's spread. Pure functions.

A wrong outcome is given a price in rollouts, and dynamic programming finds where stopping costs less than going on.
The price is the lowest at which the set as a whole is expected to be accurate enough.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, xlog1py, xlogy

from hardset.difficulty.stopping import TOO_EASY, TOO_HARD, Floats, Goal, Rule, Stops, looks, may_stop_early

_LOG_PRICES = (0.0, 28.0)
_HALVINGS = 13


class InformedRule(Rule):
    """An informed rule is for the problems of one group. `full_counts` has the chance of each full count."""

    def __init__(self, goal: Goal, confidence: float, stops: Stops, full_counts: Floats) -> None:
        self.full_counts = full_counts
        super().__init__(goal, confidence, stops)

    def _still_to_come(self, n: int) -> Floats:
        return still_to_come(self.full_counts, n)


class Expected(NamedTuple):
    """Holds what the rules are expected to cost and to get wrong, for a problem taken at random."""

    rollouts: float
    errors: float
    missed: float
    """The chance that the problem is in range, and is dropped."""


class _Look(NamedTuple):
    """Holds what stopping at one size would give.

    Each array is `[groups, successes]`. A chance is that of reaching this count, and of what is named.
    """

    outcome: NDArray[np.intp]
    may_stop: NDArray[np.bool_]
    error: Floats
    miss: Floats


def full_counts_of(spreads: Floats, rates: Floats, cap: int) -> Floats:
    """Turn the chance of each rate, on the last axis, into that of each count of successes in `cap` rollouts."""
    successes, column = np.arange(cap + 1), rates[:, None]
    logs = _log_ways(cap, successes) + xlogy(successes, column) + xlog1py(cap - successes, -column)
    chances: Floats = spreads @ np.exp(logs)
    return chances


def still_to_come(full_counts: Floats, n: int) -> Floats:
    """Return `[successes in n, further successes]`: the chance of each end to the full count."""
    cap = len(full_counts) - 1
    seen, more = np.arange(n + 1)[:, None], np.arange(cap - n + 1)
    logs = _log_ways(cap - n, more) - _log_ways(cap, seen + more) + np.log(full_counts[seen + more] + 1e-300)
    chances: Floats = np.exp(logs - logs.max(axis=1, keepdims=True))
    chances /= chances.sum(axis=1, keepdims=True)
    return chances


def informed_rules(
    goal: Goal, confidence: float, full_counts: Floats, shares: Floats
) -> tuple[list[InformedRule], Expected]:
    """Return a rule for each group, and what to expect of them. `shares` are the groups' shares of the problems.

    Agreement is to be halfway from `confidence` to 1, which is about what that confidence gives with no prior. That
    alone could be reached by dropping a small range whole, so a share `confidence` of the range must also be kept.
    """
    plan = _Plan(goal, full_counts, shares)
    in_range = float(shares @ full_counts @ is_in_range(goal.outcomes))
    low, high = _LOG_PRICES
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        _, expected = plan.at(price=np.exp(middle))
        is_enough = expected.errors <= (1 - confidence) / 2 and expected.missed <= (1 - confidence) * in_range
        low, high = (low, middle) if is_enough else (middle, high)
    stops, expected = plan.at(price=np.exp(high))
    rules = [InformedRule(goal, confidence, plan.stops_of(stops, group), own) for group, own in enumerate(full_counts)]
    return rules, expected


def is_in_range(outcomes: NDArray[np.intp]) -> NDArray[np.bool_]:
    return ~np.isin(outcomes, (TOO_HARD, TOO_EASY))


class _Plan:
    """Works back from the full count to find where each group should stop, at any price for an error."""

    def __init__(self, goal: Goal, full_counts: Floats, shares: Floats) -> None:
        self._goal, self._full_counts, self._shares = goal, full_counts, shares
        kinds, sizes = np.unique(goal.outcomes), set(looks(goal.cap))
        by_kind = full_counts * (goal.outcomes == kinds[:, None, None])
        self._looks: dict[int, _Look] = {}
        for n in range(goal.cap - 1, 0, -1):
            by_kind = _one_rollout_earlier(by_kind)
            if n in sizes:
                outcome = kinds[by_kind.argmax(axis=0)]
                self._looks[n] = _Look(
                    outcome=outcome,
                    may_stop=may_stop_early(outcome, np.arange(n + 1)),
                    error=(by_kind * (kinds[:, None, None] != outcome)).sum(axis=0),
                    miss=by_kind[is_in_range(kinds)].sum(axis=0) * ~is_in_range(outcome),
                )

    def at(self, price: float) -> tuple[dict[int, NDArray[np.bool_]], Expected]:
        """Return where to stop at each look if an error costs so many rollouts, and what to expect then."""
        reached, stops = self._full_counts, {}
        rollouts, errors, missed = np.zeros((3, *reached.shape))
        for n in range(self._goal.cap - 1, 0, -1):
            reached, rollouts, errors, missed = _one_rollout_earlier(np.array([reached, rollouts, errors, missed]))
            rollouts = rollouts + reached
            if look := self._looks.get(n):
                stop = stops[n] = look.may_stop & (price * look.error <= rollouts + price * errors)
                rollouts = np.where(stop, 0, rollouts)
                errors, missed = np.where(stop, look.error, errors), np.where(stop, look.miss, missed)
        further, wrong, lost = (float(self._shares @ each.sum(axis=1)) for each in (rollouts, errors, missed))
        return stops, Expected(rollouts=1 + further, errors=wrong, missed=lost)

    def stops_of(self, stops: dict[int, NDArray[np.bool_]], group: int) -> Stops:
        found: Stops = {self._goal.cap: self._goal.outcomes.tolist()}
        for n, look in self._looks.items():
            pairs = zip(look.outcome[group].tolist(), stops[n][group], strict=True)
            found[n] = [outcome if stop else None for outcome, stop in pairs]
        return found


def _one_rollout_earlier(chances: Floats) -> Floats:
    """Turn the chances of each count in n rollouts, on the last axis, into those of each count in the first n - 1.

    Any order of the successes is as likely as any other.
    """
    n = chances.shape[-1] - 1
    before = np.arange(n)
    earlier: Floats = (chances[..., :-1] * (n - before) + chances[..., 1:] * (before + 1)) / n
    return earlier


def _log_ways(n: int, k: NDArray[np.intp]) -> Floats:
    ways: Floats = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
    return ways
