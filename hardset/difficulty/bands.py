"""From a count of successes to a band, allowing for the successes that guessing would give."""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from math import exp, lgamma, log, log1p
from typing import get_args

from hardset.data.problem import Band

BANDS: tuple[Band, ...] = get_args(Band)
EDGES = (0.25, 0.75)
_EXPLAINED_BY_LUCK = 0.9


def band(successes: int, rollouts: int, edges: Sequence[float] = EDGES, guess_rate: float = 0) -> Band:
    return band_of_rate(successes / rollouts, rollouts, edges, guess_rate)


def band_of_rate(rate: float, rollouts: int, edges: Sequence[float], guess_rate: float) -> Band:
    """Return the band of a pass rate that was seen in so many rollouts."""
    return BANDS[sum(rate > edge for edge in upper_edges(edges, guess_rate, rollouts))]


def upper_edges(edges: Sequence[float], guess_rate: float, rollouts: int) -> list[float]:
    """Return the highest pass rates that are unsolved, hard and medium."""
    return [with_luck(edge, guess_rate, rollouts) for edge in (0, *edges)]


def with_luck(known: float, guess_rate: float, rollouts: int) -> float:
    """Return the pass rate of `with_guessing`, or what luck alone explains in so many rollouts if that is more."""
    return max(with_guessing(known, guess_rate), lucky_successes(guess_rate, rollouts) / rollouts if guess_rate else 0)


def with_guessing(known: float, guess_rate: float) -> float:
    """Return the pass rate of a model that knows the answer in this share of its rollouts, and guesses in the rest."""
    return known + (1 - known) * guess_rate


def without_guessing(pass_rate: float, guess_rate: float) -> float:
    """Return the share of rollouts in which a model with this pass rate knows the answer, and does not guess."""
    return max(pass_rate - guess_rate, 0) / (1 - guess_rate)


@cache
def lucky_successes(guess_rate: float, rollouts: int) -> int:
    """Return the most successes that still count as unsolved: what guessing gives at most, nine times in ten.

    Few rollouts cannot tell luck from skill, so a count beyond the hard band is never put down to luck.
    """
    if not guess_rate:
        return 0

    def chance(successes: int) -> float:
        ways = lgamma(rollouts + 1) - lgamma(successes + 1) - lgamma(rollouts - successes + 1)
        return exp(ways + successes * log(guess_rate) + (rollouts - successes) * log1p(-guess_rate))

    at_most = accumulate(map(chance, range(rollouts + 1)))
    likely = next(successes for successes, total in enumerate(at_most) if total >= _EXPLAINED_BY_LUCK)
    return min(likely, int(with_guessing(EDGES[0], guess_rate) * rollouts))
