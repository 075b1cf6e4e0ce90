"""What each model of each stage took, and what stopping early spared it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from hardset.data.figures import StageFigures
from hardset.data.manifest import ModelUsage, Tokens
from hardset.data.step import Step


class StageCost(NamedTuple):
    """A bill says what one model took in one stage, and what the store and stopping early saved."""

    step: Step
    use: ModelUsage
    worth_reused: float | None
    """The cost of buying again the samples that the store had."""
    spared: int
    """The number of rollouts saved against fixed sampling.

    It is below 0 for a stage that needs some that an earlier one spared.
    """
    spared_tokens: float
    spared_cost: float | None


class _Prices(NamedTuple):
    """These are a model's prices for a million tokens."""

    input: float
    output: float


def bills(steps: Sequence[Step]) -> Iterator[StageCost]:
    """Give a bill for each model of each stage that used samples, or spared some."""
    for step in steps:
        counts = StageFigures.of(step.manifest).rollouts
        for use in step.manifest.models:
            used = use.bought + use.reused
            prices = _prices(use, step.manifest.settings)
            spared = counts.fixed - counts.used if counts and use.role == "policy" else 0
            if used.samples:
                share = spared / used.samples
                spared_tokens = share * (used.prompt + used.completion)
                worth = _priced(used, prices)
                spared_cost = worth * share if worth else worth
                yield StageCost(step, use, _priced(use.reused, prices), spared, spared_tokens, spared_cost)
            elif spared:
                yield StageCost(step, use, worth_reused=None, spared=spared, spared_tokens=0, spared_cost=None)


def _prices(use: ModelUsage, settings: Mapping[str, Any]) -> _Prices | None:
    """Return a model's prices, from its role's table or else the stage's own. Return None if it has no cost."""
    if use.cost is None:
        return None
    own = settings[use.role] if isinstance(settings.get(use.role), dict) else settings
    return _Prices(input=own.get("input_price") or 0, output=own.get("output_price") or 0)


def _priced(tokens: Tokens, prices: _Prices | None) -> float | None:
    if prices is None:
        return None
    return (tokens.prompt * prices.input + tokens.completion * prices.output) / 1e6
