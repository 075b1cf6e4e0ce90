import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardset.difficulty.bands import BANDS, band
from hardset.difficulty.stopping import TOO_EASY, anytime_interval, looks, rule

RATES = [0.0, 0.01, 0.05, 0.1, 0.2, 0.25, 0.35, 0.5, 0.7, 0.8, 0.9, 0.99, 1.0]


def follow(stopping, counts):
    """Return the rollouts and successes at which the rule stops, given the running totals of successes."""
    n = k = 0
    while size := stopping.next_look(n, k):
        n, k = size, int(counts[size - 1])
    return n, k


def runs(rate, cap, count=1500):
    return (np.random.default_rng(0).random((count, cap)) < rate).cumsum(axis=1)


@pytest.mark.parametrize("stopping", [rule(64, 0.9), rule(16, 0.8), rule(64, 0.9, kept=(0.2, 0.8)), rule(8, None)])
def test_by_simulation_estimates_are_nearly_unbiased_and_intervals_cover(stopping):
    for rate in RATES:
        results = [stopping.result(*follow(stopping, counts)) for counts in runs(rate, stopping.cap, 600)]
        assert abs(np.mean([each.estimate for each in results]) - rate) < 0.045
        assert np.mean([each.low <= rate <= each.high for each in results]) >= 0.93


@given(st.integers(1, 80), st.floats(0.6, 1), st.sampled_from([(0.25, 0.75), (0.1, 0.5)]))
def test_worked_out_exactly_every_rule_covers_and_agrees_with_its_band(cap, confidence, edges):
    stopping, rates = rule(cap, confidence, edges), np.linspace(0, 1, 98)
    ends = [(n, k, chance, stopping.result(n, k)) for n, k, chance in stopping.chances(rates)]
    assert sum(chance for _, _, chance, _ in ends) == pytest.approx(1)
    assert min(sum(chance * ((end.low <= rates) & (rates <= end.high)) for _, _, chance, end in ends)) >= 0.95 - 1e-9
    for n, k, _, end in ends:
        assert (end.band == "unsolved") == (k == 0) == (end.estimate == 0)
        assert k or n == cap
        assert end.band == BANDS[sum(end.estimate > edge for edge in (0, *edges))]
        assert end.low <= end.estimate <= end.high


def test_more_confidence_buys_agreement_with_rollouts():
    counts = runs(np.random.default_rng(1).beta(0.4, 0.9, (1500, 1)), 64)
    spent, agreed = {}, {}
    for confidence in (0.8, 0.92, 1.0):
        stopping = rule(64, confidence)
        ends = [follow(stopping, each) for each in counts]
        spent[confidence] = np.mean([n for n, _ in ends])
        agrees = [stopping.result(*end).band == band(run[-1], 64) for end, run in zip(ends, counts, strict=True)]
        agreed[confidence] = np.mean(agrees)
    assert spent[0.8] < spent[0.92] < 32 < spent[1.0] < 64
    assert agreed[0.8] < 0.92 < agreed[0.92] < agreed[1.0] == 1


def test_a_filter_for_the_unsolved_stops_at_the_first_success_and_never_before():
    stopping = rule(128, 0.9, kept=(0, 0))
    for counts in runs(0.02, 128, 200):
        n, k = follow(stopping, counts)
        assert n == next((size for size in looks(128) if counts[size - 1]), 128)
        assert (stopping.result(n, k).outcome == TOO_EASY) == bool(counts[-1])


def test_the_interval_for_other_stages_covers_even_when_stopping_tries_to_break_it():
    def ever_misses(rate, counts):
        intervals = (anytime_interval(n, int(counts[n - 1])) for n in looks(64))
        return any(not low <= rate <= high for low, high in intervals)

    for rate in RATES:
        broken = [ever_misses(rate, counts) for counts in runs(rate, 64, 400)]
        assert np.mean(broken) <= 0.05
