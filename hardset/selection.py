"""Choosing the problems that are most likely to teach, and learning that from each group of rollouts.

A group teaches only if it is live, which is when its rewards differ. A problem's own counts would never lead back to
one that was unsolved, though it may have come into reach. So problems are sorted into kinds by their recent results,
such as "unsolved in its last four groups", and each kind has one running estimate of being live, which all share.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from math import isnan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hardset.data.digest import digest
from hardset.errors import HardsetError

__all__ = ["Selector"]

STATE_FORMAT = 1
Floats = NDArray[np.float64]

_RATE_EDGES = np.array([0.05, 0.15, 0.35, 0.65, 0.85, 0.95])
_TYPICAL_RATES = np.array([0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97])
_STREAK_EDGES = np.array([0.75, 1.5, 3.5])
_TYPICAL_STREAKS = np.array([0.4, 1, 2.5, 6])
"""The typical length of each class of streak: the groups' worth of rollouts for which the reward has been the same."""

# The kinds, in blocks: nothing known; a predicted rate; last seen live, by its rate; and a streak of each sort.
_UNKNOWN, _PREDICTED = 0, 1
_LIVE = _PREDICTED + len(_TYPICAL_RATES)
_NEVER_RIGHT = _LIVE + len(_TYPICAL_RATES)
_OFTEN_RIGHT = _NEVER_RIGHT + len(_TYPICAL_STREAKS)
_KINDS = _OFTEN_RIGHT + len(_TYPICAL_STREAKS)

_SHARPNESS = 10
"""A problem is picked in proportion to this power of its chance of being live."""
_FLOOR = 0.0005
"""No problem is less likely to be picked than this share of the likeliest that has had as many groups."""
_RETURN, _LONGEST_WAIT = 0.007, 6
"""An unsolved problem's floor grows by this much times the cube of the passes over the set since it was last tried."""
_FRESHNESS, _MOST_REPEATS = 3, 2
"""A problem's weight is divided by this power of one more than its groups so far, of which at most two count. Going
back to the same few live problems has them learnt by heart, and teaches less about the held-out ones."""
_LEAST_SHARE = 1 / 3
"""A source gets at least this much of the share of the picks that its size would give it."""
_FIRST_GUESS_GROUPS = 4
"""The first guess at a kind's chance of being live counts as this many groups."""
_MEMORY_GROUPS = 100
"""A kind's running mean is over about this many of its latest groups."""
_OWN_SOURCE_GROUPS = 20
"""After this many groups of a kind, a source's own estimate counts as much as that of all the sources."""
_OLD_RATE_WEIGHT = 0.5
_MOST_CANDIDATES = 200_000


class Selector:
    """A Selector picks problems for training. The same seed and the same updates give the same picks.

    `counts` are each problem's successes and rollouts so far, by this policy or any like it, and `rates` are predicted
    pass rates for those that have none. `sources` names each problem's source or task. `parents` gives the problem that
    each guided copy is of: a copy is held back while that one is within reach.
    """

    def __init__(
        self,
        ids: Iterable[Hashable],
        counts: Mapping[Any, tuple[float, int]] | None = None,
        group_size: int = 8,
        seed: int = 0,
        *,
        rates: Mapping[Any, float] | None = None,
        sources: Mapping[Any, Hashable] | None = None,
        parents: Mapping[Any, Hashable] | None = None,
    ) -> None:
        self._ids = list(dict.fromkeys(ids))
        if not self._ids or group_size < 2:
            raise HardsetError("a Selector needs at least one id, and a group_size of 2 or more")
        self._places = {name: place for place, name in enumerate(self._ids)}
        self._group_size, self._random = group_size, np.random.default_rng(seed)
        self._rates, self._streaks = np.zeros(len(self._ids)), np.zeros(len(self._ids))
        self._tried_at = np.zeros(len(self._ids))
        """The time of each problem's last group, counted in the groups of all problems."""
        self._repeats = np.zeros(len(self._ids))
        self._kinds = np.full(len(self._ids), _UNKNOWN, dtype=np.intp)
        self._start_from(counts or {}, rates or {})
        numbers: dict[Hashable, int] = {}
        names = map((sources or {}).get, self._ids)
        self._sources = np.array([numbers.setdefault(name, len(numbers)) for name in names], dtype=np.intp)
        self._parents = np.full(len(self._ids), -1, dtype=np.intp)
        for copy, parent in (parents or {}).items():
            if copy in self._places:
                self._parents[self._places[copy]] = self._places.get(parent, -1)
        # Running means of being live, and the groups behind each. The last row is of all the sources together.
        self._live = np.tile(_first_guesses(group_size), (len(numbers) + 1, 1))
        self._groups = np.zeros_like(self._live)
        self._clock = 0

    def __len__(self) -> int:
        return len(self._ids)

    def pick(self, n: int) -> list[Any]:
        """Return n different ids."""
        if not 0 <= n <= len(self):
            raise HardsetError(f"cannot pick {n:,} different problems from {len(self):,}")
        size = min(len(self), max(_MOST_CANDIDATES, 100 * n))
        # A random part of a large set has as many of each kind as are needed, and takes a fraction of the time.
        is_whole = 2 * size > len(self)
        places = (
            np.arange(len(self)) if is_whole else self._random.choice(len(self), size, replace=False, shuffle=False)
        )
        # Taking the n shortest of these random waits is weighted sampling without replacement.
        waits = self._random.standard_exponential(len(places)) / self._weights(places)
        soonest = np.argpartition(waits, n - 1)[:n] if n else places[:0]
        in_order = soonest[np.argsort(waits[soonest])]
        return [self._ids[place] for place in places[in_order]]

    def update(self, id: Hashable, rewards: Iterable[float | None]) -> None:
        """Learn from one group's rewards, which should lie between 0 and 1. None and NaN are left out."""
        place = self._places.get(id)
        if place is None:
            raise HardsetError(f"{id!r} is not among the Selector's ids")
        scored = [float(each) for each in rewards if each is not None and not isnan(each)]
        if not scored:
            return
        kind = self._kinds[place]
        is_live = min(scored) < max(scored)
        if len(scored) > 1:
            rows = [self._sources[place], -1]  # that of its own source, and that of all the sources
            self._groups[rows, kind] += 1
            pace = 1 / np.minimum(self._groups[rows, kind] + _FIRST_GUESS_GROUPS, _MEMORY_GROUPS)
            self._live[rows, kind] += pace * (is_live - self._live[rows, kind])
        mean = min(max(sum(scored) / len(scored), 0), 1)
        has_old_rate = kind >= _LIVE
        rate = _OLD_RATE_WEIGHT * self._rates[place] + (1 - _OLD_RATE_WEIGHT) * mean if has_old_rate else mean
        streak: float = 0
        if not is_live:
            streak = len(scored) / self._group_size
            was_on_a_streak, was_rewarded = kind >= _NEVER_RIGHT, kind >= _OFTEN_RIGHT
            if was_on_a_streak and was_rewarded == (mean > 0):
                streak += self._streaks[place]
        self._clock += 1
        self._repeats[place] = min(self._repeats[place] + 1, _MOST_REPEATS)
        self._rates[place], self._streaks[place], self._tried_at[place] = rate, streak, self._clock
        self._kinds[place] = _kinds_of(np.array(rate), np.array(streak), np.array(mean > 0))

    def state_dict(self) -> dict[str, Any]:
        """Return all that it has learnt, and its place in its random numbers, as values that JSON can hold."""
        arrays = {name: getattr(self, f"_{name}").tolist() for name in _LEARNT}
        return {"format": STATE_FORMAT, "ids": self._fingerprint(), "random": self._random.bit_generator.state} | arrays

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Restore a state from `state_dict`, which must be of a Selector with the same ids."""
        if state.get("format") != STATE_FORMAT:
            raise HardsetError(f"this Selector reads a state of format {STATE_FORMAT}, and not {state.get('format')}")
        if state["ids"] != self._fingerprint():
            raise HardsetError("that state is of a Selector with other ids or sources, or with them in another order")
        for name in _LEARNT:
            setattr(self, f"_{name}", np.array(state[name], dtype=getattr(self, f"_{name}").dtype))
        self._random.bit_generator.state = state["random"]
        self._clock = int(self._tried_at.max())

    def _start_from(self, counts: Mapping[Any, tuple[float, int]], rates: Mapping[Any, float]) -> None:
        """Give the problems their first kinds. Counts take precedence over a predicted rate."""
        predicted = {self._places[name]: rate for name, rate in rates.items() if name in self._places}
        self._kinds[list(predicted)] = _PREDICTED + np.searchsorted(_RATE_EDGES, list(predicted.values()))
        counted = {}
        for name, own in counts.items():
            if name in self._places:
                _, own_rollouts = own
                if own_rollouts:
                    counted[self._places[name]] = own
        successes, rollouts = np.array(list(counted.values()), dtype=float).reshape(-1, 2).T
        if not np.all((successes >= 0) & (successes <= rollouts)):
            raise HardsetError("counts should be (successes, rollouts), with no more successes than rollouts")
        places = list(counted)
        is_mixed = (successes > 0) & (successes < rollouts)
        self._rates[places] = successes / rollouts
        self._streaks[places] = np.where(is_mixed, 0, rollouts / self._group_size)
        self._kinds[places] = _kinds_of(self._rates[places], self._streaks[places], successes > 0)

    def _weights(self, places: NDArray[np.intp]) -> Floats:
        """Return the weight with which each of the problems at these places is picked."""
        groups_by_source, live_by_source, live_overall = self._groups[:-1], self._live[:-1], self._live[-1]
        own_share = groups_by_source / (groups_by_source + _OWN_SOURCE_GROUPS)
        by_kind = (own_share * live_by_source + (1 - own_share) * live_overall) ** _SHARPNESS
        # A problem that has never been tried is as worth trying as any, so a cold start is uniform at first.
        by_kind[:, _UNKNOWN] = by_kind[:, _LIVE:_NEVER_RIGHT].max(axis=1)
        sources, parents = self._sources[places], self._parents[places]
        kinds = self._kinds[places]
        weights: Floats = by_kind[sources, kinds]
        copies = np.flatnonzero(parents >= 0)
        parent_kinds = self._kinds[parents[copies]]
        is_within_reach = (parent_kinds > _LIVE) & ~_is_unsolved(parent_kinds)
        weights[copies[is_within_reach]] = 0
        passes_since_tried = np.minimum((self._clock - self._tried_at[places]) / len(self), _LONGEST_WAIT)
        waits = passes_since_tried * _is_unsolved(kinds)  # 0 for every problem that is not unsolved
        weights += (_FLOOR + _RETURN * waits * waits * waits) * weights.max() + 1e-12
        weights /= (1 + self._repeats[places]) ** _FRESHNESS
        source_count = len(by_kind)
        if source_count > 1:  # raise the weights of any source that would get less than its least share
            totals = np.bincount(sources, weights, source_count)
            sizes = np.bincount(sources, minlength=source_count)
            least = _LEAST_SHARE * weights.mean() * sizes
            weights *= np.maximum(least / np.maximum(totals, 1e-300), 1)[sources]
        return weights

    def _fingerprint(self) -> str:
        return digest([list(map(str, self._ids)), len(self._live)])[:32]


_LEARNT: Sequence[str] = ("rates", "streaks", "tried_at", "repeats", "kinds", "live", "groups")


def _kinds_of(rates: Floats, streaks: Floats, has_reward: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Return each problem's kind, from its pass rate and its streak.

    A streak of 0 means that the problem was last seen live. `has_reward` says whether its streak is of a reward above
    0.
    """
    of_streak = np.where(has_reward, _OFTEN_RIGHT, _NEVER_RIGHT) + np.searchsorted(_STREAK_EDGES, streaks)
    return np.where(streaks > 0, of_streak, _LIVE + np.searchsorted(_RATE_EDGES, rates))


def _is_unsolved(kinds: NDArray[np.intp]) -> NDArray[np.bool_]:
    return (kinds >= _NEVER_RIGHT) & (kinds < _OFTEN_RIGHT)


def _first_guesses(group_size: int) -> Floats:
    """Return each kind's chance of being live, before any group has been seen."""
    at_a_rate = 1 - _TYPICAL_RATES**group_size - (1 - _TYPICAL_RATES) ** group_size
    after_a_streak = 0.3 / (0.5 + _TYPICAL_STREAKS)
    return np.concatenate([[0.5], 0.7 * at_a_rate, 0.9 * at_a_rate, after_a_streak, after_a_streak])
