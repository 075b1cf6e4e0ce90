"""When to stop sampling a rewrite. The spread of pass rates that its rung has shown so far is its prior."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
from scipy.special import xlog1py, xlogy

from hardset.augment.aiming.ladder import Rung, Try
from hardset.difficulty.priors.stopping import full_counts_of, informed_rules
from hardset.difficulty.stopping import Floats, Rule, rule

CONFIDENCE = 0.92
_RATES = np.sin(np.linspace(0.02, 0.98, 33) * np.pi / 2) ** 2
"""A grid of pass rates, on which equal weights are Jeffreys' prior."""
_PRIOR_PROBLEMS, _FEWEST_TRIES, _FITTING_STEPS = 4, 8, 20


class RungRules:
    """This holds a stopping rule for each rung, which is fitted to the rung's tries once there are enough."""

    def __init__(self, cap: int, target: tuple[float, float]) -> None:
        self._plain = rule(cap, CONFIDENCE, kept=target, asks_for_band=False)
        self._counts: dict[Rung, Counter[tuple[int, int]]] = defaultdict(Counter)
        self._rules: dict[Rung, Rule] = {}

    def of(self, rung: Rung) -> Rule:
        return self._rules.get(rung, self._plain)

    def learn(self, tries: Iterable[Try]) -> None:
        for each in tries:
            if each.rollouts:
                self._counts[each.rung][each.rollouts, each.successes] += 1
        for rung, counts in self._counts.items():
            if counts.total() >= _FEWEST_TRIES:
                full_counts = full_counts_of(_spread(counts), _RATES, self._plain.cap)
                (informed,), _ = informed_rules(self._plain.goal, CONFIDENCE, full_counts[None], np.ones(1))
                self._rules[rung] = informed


def _spread(counts: Counter[tuple[int, int]]) -> Floats:
    """Fit the chance of each rate to the rollouts and successes that were seen, by expectation maximization."""
    seen = sorted(counts)
    rollouts, successes = np.array(seen).T[:, :, None]
    likelihood = np.exp(xlogy(successes, _RATES) + xlog1py(rollouts - successes, -_RATES))
    spread = np.full(len(_RATES), 1 / len(_RATES))
    for _ in range(_FITTING_STEPS):
        shares = likelihood * spread / (likelihood @ spread)[:, None]
        spread = np.array([counts[each] for each in seen]) @ shares + _PRIOR_PROBLEMS / len(_RATES)
        spread /= spread.sum()
    return spread
