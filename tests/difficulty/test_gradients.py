import numpy as np
import pytest

from hardset.data.problem import Problem
from hardset.difficulty.gradients import LiveGroupEstimator
from hardset.difficulty.stopping import rule


def measured(rates, cap):
    """Simulate measuring a problem at each rate.

    Return an estimator of all the problems, an estimator of the mixed ones (those with both a success and a failure),
    and the mixed ones' true rates.
    """
    draw, stopping = np.random.default_rng(0), rule(cap, 0.95)
    whole, mixed, their_rates = LiveGroupEstimator(), LiveGroupEstimator(), []
    for rate in rates:
        n = k = 0
        while size := stopping.next_look(n, k):
            n, k = size, k + int(draw.binomial(size - n, rate))
        problem = Problem.new("?", "1", rollouts=n, successes=k)
        whole.add(problem)
        if 0 < k < n:
            mixed.add(problem)
            their_rates.append(rate)
    return whole, mixed, np.array(their_rates)


def live(rates):
    return np.mean(1 - rates**8 - (1 - rates) ** 8)


@pytest.mark.parametrize("cap", [8, 64])
@pytest.mark.parametrize("shape", [(0.05, 3), (0.4, 0.9), (5, 5), (3, 0.3)])
def test_the_share_is_near_the_truth_for_a_set_of_any_shape_and_for_a_choice_from_it(shape, cap):
    rates = np.random.default_rng(1).beta(*shape, 2000)
    whole, mixed, their_rates = measured(rates, cap)
    assert whole.of_groups(8, whole.spread()) == pytest.approx(live(rates), abs=0.04)
    assert mixed.of_groups(8, whole.spread()) == pytest.approx(live(their_rates), abs=0.07)


def test_a_model_that_never_succeeds_is_promised_no_gradient():
    whole, mixed, _ = measured([0] * 100, 4)
    assert whole.of_groups(8, whole.spread()) < 0.03
    assert mixed.of_groups(8, whole.spread()) is None


@pytest.mark.parametrize(
    ("successes", "size", "true", "within"), [(300, 4, 1 - 0.3**4 - 0.7**4, 0.002), (0, 8, 0, 0.005)]
)
def test_many_rollouts_speak_for_themselves(successes, size, true, within):
    one = LiveGroupEstimator()
    assert one.of_groups(size, one.spread()) is None
    one.add(Problem.new("?", "1", rollouts=1000, successes=successes))
    assert one.of_groups(size, one.spread()) == pytest.approx(true, abs=within)
