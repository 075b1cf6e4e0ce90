"""Accuracy, pass@k and paired differences, with 95% intervals. Pure functions.

The problem is the unit, as the samples of one problem are not independent. Several sets count equally.
"""

from collections.abc import Sequence
from math import comb, sqrt
from statistics import fmean
from typing import NamedTuple

from scipy.special import betaincinv, stdtrit


class MeanWithInterval(NamedTuple):
    mean: float
    low: float
    high: float


def pass_at(k: int, rollouts: int, successes: int) -> float:
    """Return the chance that k of these rollouts hold a success, which estimates pass@k without bias."""
    return 1 - comb(rollouts - successes, k) / comb(rollouts, k)


def mean_rate(*sets: Sequence[float]) -> MeanWithInterval:
    """Return the mean of rates between 0 and 1, and the ends of its interval.

    It is Clopper and Pearson's interval at the sample size that has the rates' variance (Korn and Graubard), with half
    a problem added at each end, so that a few problems that happen to agree do not make it narrow.
    """
    mean = fmean(map(fmean, sets))
    spread = sum(_squares(rates, 0, 1) / len(rates) ** 2 for rates in sets) / len(sets) ** 2
    # Rates of 0 and 1 alone vary the most that any can, so the problems themselves are the least size.
    size = max(mean * (1 - mean) / spread, len(sets) ** 2 / sum(1 / len(rates) for rates in sets))
    right, wrong = mean * size, (1 - mean) * size
    low = float(betaincinv(right, wrong + 1, 0.025)) if right else 0.0
    high = float(betaincinv(right + 1, wrong, 0.975)) if wrong else 1.0
    return MeanWithInterval(mean, low, high)


def paired_change(*sets: Sequence[float]) -> MeanWithInterval:
    """Return the mean difference, and the ends of its interval. Each problem gives one, between -1 and 1.

    It is Student's interval, widened as if half a problem had gone each way (Agresti and Min). Otherwise a few problems
    that happen to agree would leave it no width at all.
    """
    mean, freedom = fmean(map(fmean, sets)), max(min(map(len, sets)) - 1, 1)
    spread = sum(_squares(each, -1, 1) / len(each) ** 2 for each in sets)
    reach = float(stdtrit(freedom, 0.975)) * sqrt(spread) / len(sets)
    return MeanWithInterval(mean, max(mean - reach, -1.0), min(mean + reach, 1.0))


def _squares(values: Sequence[float], least: float, most: float) -> float:
    """Return the sum of squared deviations from the mean, with half a value added at each extreme."""
    mean = fmean(values)
    return sum((each - mean) ** 2 for each in values) + ((most - mean) ** 2 + (mean - least) ** 2) / 2
