"""How the priors bear on a policy: the spread of its pass rate among problems with like priors. Pure functions.

The model is an ordered logit over a grid of pass rates. A problem's features shift a logistic variable, and smoothly
spaced thresholds turn that into a rate, so the set's own spread may have any shape. For some share of the problems,
which is learnt too, the priors say nothing. A prior's weights are shrunk by as much as the counts fail to support them,
and predictions are averaged over what the counts leave uncertain.
"""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from hardset.difficulty.priors.features import Features
from hardset.difficulty.stopping import Floats
from hardset.difficulty.tally import Tally

_GRID = 64
RATES = np.sin(np.pi / 2 * (np.arange(_GRID) + 0.5) / _GRID) ** 2
"""A grid of pass rates. They are closer together towards 0 and 1, so that equal weights are Jeffreys' prior."""
_GROUPS = 24
_KNOTS = 8
_STRAY, _SHIFT, _FIRST_KNOT = 0, 1, 2
"""The places of the parameters that come before the features' weights: the log odds that a problem's priors say nothing
of it, a shift, and the thresholds' spacing at each knot."""
_SHAPE = _FIRST_KNOT + _KNOTS
"""The number of those parameters."""
_USUAL_LOG_ODDS = -3.5
_SHRINKING_ROUNDS = 4
_DRAWS = 24
_ROWS_FOR_A_GROUP = 8

_BETWEEN = np.arange(1, _GRID) / _GRID
_JEFFREYS_GAPS = np.diff(logit(_BETWEEN))
_KNOT_OF_GAP = np.array(
    [np.interp((_BETWEEN[1:] + _BETWEEN[:-1]) / 2, np.linspace(0, 1, _KNOTS), unit) for unit in np.eye(_KNOTS)]
).T


class Counts(NamedTuple):
    """Holds the rollouts and successes of the problems that have been sampled."""

    places: NDArray[np.intp]
    """The rows of those problems among the features."""
    rollouts: Floats
    successes: Floats

    @classmethod
    def of(cls, features: Features, tallies: Mapping[str, Tally], counts_partial_rewards: bool) -> "Counts":
        """Make the counts from tallies, which are by id."""
        successes = [each.total_reward if counts_partial_rewards else each.successes for each in tallies.values()]
        return cls(
            places=np.array([features.places[name] for name in tallies], dtype=np.intp),
            rollouts=np.array([each.rollouts for each in tallies.values()], dtype=float),
            successes=np.array(successes, dtype=float),
        )


class _Evidence(NamedTuple):
    values: Floats
    """The features, as `[problems, features]`."""
    likelihoods: Floats
    """The likelihood of each problem's counts at each rate, as `[problems, RATES]`."""
    whole_set: Floats
    """The spread of the whole set, which is that of a problem whose priors say nothing."""


class _Fit(NamedTuple):
    parameters: Floats
    covariance: Floats
    whole_set: Floats
    """The spread of the whole set's pass rates."""


class Beliefs(NamedTuple):
    """Holds the problems in groups, by what their priors predict."""

    groups: NDArray[np.intp]
    """The group of each row of the features."""
    spreads: Floats
    """The share of each group's problems that have each pass rate, as `[groups, RATES]`."""


def learn(features: Features, seen: Counts) -> Beliefs:
    """Fit the model to the counts, which may have been stopped by any rule, and predict for every problem."""
    best, covariance, whole_set = _fit(features, seen)
    scores = (features.values @ best[_SHAPE:]).round(6)
    edges = np.unique(np.quantile(scores, np.arange(1, _GROUPS) / _GROUPS, method="lower"))
    # A score that many problems share gets a group of its own, apart from the few just below it.
    sides = np.searchsorted(edges, scores, side="left") + np.searchsorted(edges, scores, side="right")
    is_common = np.isin(scores, edges[[np.mean(scores == edge) > 1 / _GROUPS for edge in edges]])
    _, groups = np.unique(np.where(is_common, sides, sides // 2 * 2), return_inverse=True)
    steps = np.random.default_rng(0).standard_normal((_DRAWS, len(best))) @ np.linalg.cholesky(covariance).T
    spreads = []
    for group in range(groups.max() + 1):
        members = np.flatnonzero(groups == group)
        in_order = members[np.argsort(scores[members], kind="stable")]
        typical = in_order[((np.arange(_ROWS_FOR_A_GROUP) + 0.5) / _ROWS_FOR_A_GROUP * len(members)).astype(int)]
        drawn = [_spreads(best + step, features.values[typical], whole_set) for step in (*steps, *-steps)]
        spreads.append(np.mean(drawn, axis=(0, 1)))
    # Rounded, so that the jobs of an array decide alike on machines whose arithmetic differs in the last digits.
    rounded = np.maximum(np.round(spreads, 7), 1e-7)
    return Beliefs(groups, rounded / rounded.sum(axis=1, keepdims=True))


def _fit(features: Features, seen: Counts) -> _Fit:
    """Return the likeliest parameters, their covariance and the whole set's spread.

    Each prior's shrinkage is found by MacKay's rule.
    """
    from scipy.optimize import minimize  # slow to import, and most commands have no prior

    values, priors = features.values[seen.places], np.array(features.priors, dtype=str)
    logs = np.outer(seen.successes, np.log(RATES)) + np.outer(seen.rollouts - seen.successes, np.log1p(-RATES))
    evidence = _Evidence(values, np.exp(logs - logs.max(axis=1, keepdims=True)), np.full(_GRID, 1 / _GRID))
    shrinkage, best = np.full(len(priors), 0.25), np.zeros(_SHAPE + len(priors))
    for _ in range(_SHRINKING_ROUNDS):
        penalty = np.diag(np.concatenate([np.zeros(_SHAPE), shrinkage]))
        penalty[:_SHAPE, :_SHAPE] = _shape_penalty()
        bounds = [(-8, 8)] * _SHAPE + [(None, None)] * len(priors)
        best = minimize(_loss, best, (evidence, penalty), jac=True, method="L-BFGS-B", bounds=bounds).x
        _, gradients = _log_likelihood(best, evidence)
        covariance = np.linalg.inv(gradients.T @ gradients + penalty)
        learnt = 1 - shrinkage * np.diag(covariance)[_SHAPE:]
        for own in (priors == name for name in set(features.priors)):
            shrinkage[own] = np.clip(learnt[own].sum() / (np.sum(best[_SHAPE:][own] ** 2) + 1e-9), 0.05, 1000)
        if len(values):
            evidence = evidence._replace(whole_set=_spreads(best, values, None).mean(axis=0))
    return _Fit(best, covariance, evidence.whole_set)


@cache
def _shape_penalty() -> Floats:
    """Return the quadratic penalty on the parameters that come before the features' weights.

    It keeps the spread near Jeffreys' prior when there are no counts, and holds neighbouring knots to be alike.
    """
    steps = np.diff(np.eye(_KNOTS), axis=0)
    penalty = np.diag([0.4, 0.1, *[0.15] * _KNOTS])
    penalty[_FIRST_KNOT:, _FIRST_KNOT:] += steps.T @ steps
    return penalty


def _loss(parameters: Floats, evidence: _Evidence, penalty: Floats) -> tuple[float, Floats]:
    """Return the penalised negative log likelihood, and its gradient."""
    fit, gradients = _log_likelihood(parameters, evidence)
    pull = penalty @ parameters
    return float(parameters @ pull / 2 - fit), pull - gradients.sum(axis=0)


def _log_likelihood(parameters: Floats, evidence: _Evidence) -> tuple[float, Floats]:
    """Return the log likelihood of all the counts, and each problem's gradient."""
    values, likelihoods, whole_set = evidence
    thresholds, slopes = _thresholds(parameters)
    stray = expit(_USUAL_LOG_ODDS + parameters[_STRAY])
    below = expit(thresholds - (values @ parameters[_SHAPE:])[:, None])
    drops = likelihoods[:, :-1] - likelihoods[:, 1:]
    if_told = np.maximum((below * drops).sum(axis=1) + likelihoods[:, -1], 0)[:, None]
    if_stray = (likelihoods @ whole_set)[:, None]
    chance = (1 - stray) * if_told + stray * if_stray + 1e-12
    by_stray = stray * (1 - stray) * (if_stray - if_told) / chance
    by_threshold = (1 - stray) * below * (1 - below) * drops / chance
    gradients = np.hstack([by_stray, by_threshold @ slopes, -by_threshold.sum(axis=1, keepdims=True) * values])
    return float(np.log(chance).sum()), gradients


def _thresholds(parameters: Floats) -> tuple[Floats, Floats]:
    """Return the thresholds between neighbouring rates, and how they move with the shift and with each knot."""
    gaps = _JEFFREYS_GAPS * np.exp(_KNOT_OF_GAP @ parameters[_FIRST_KNOT:_SHAPE])
    middle = _GRID // 2 - 1
    places = np.concatenate([[0], gaps.cumsum()])
    slopes = np.vstack([np.zeros(_KNOTS), (gaps[:, None] * _KNOT_OF_GAP).cumsum(axis=0)])
    thresholds = parameters[_SHIFT] + places - places[middle]
    return thresholds, np.hstack([np.ones((_GRID - 1, 1)), slopes - slopes[middle]])


def _spreads(parameters: Floats, values: Floats, whole_set: Floats | None) -> Floats:
    """Return each problem's chance of each rate. Without `whole_set`, its priors are taken to say something of it."""
    thresholds, _ = _thresholds(parameters)
    below = expit(thresholds - (values @ parameters[_SHAPE:])[:, None])
    spreads: Floats = np.diff(below, prepend=0, append=1)
    if whole_set is not None:
        spreads += expit(_USUAL_LOG_ODDS + parameters[_STRAY]) * (whole_set - spreads)
    return spreads
