"""A cap on what a command may buy. A request is sent only if its worst case fits beside those in flight."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from hardset.errors import HardsetError
from hardset.rollout import images
from hardset.rollout.prompts import Messages
from hardset.rollout.request import Completion
from hardset.rollout.settings import Budgeting, Generation

_CHAT_TEMPLATE = 200
"""Tokens allowed for what a server puts round the messages, such as a default system prompt."""
_IMAGE = 50_000
"""Tokens allowed for an image, whose price only the server knows."""
MARGIN = 4
"""The margin where max_tokens does not limit the bill.

A sample is then allowed max_tokens plus this many times the longest sample so far.
"""


@dataclass
class Cap:
    """A Cap is a limit in tokens or in dollars, with the amount that is spent."""

    unit: str
    limit: float
    spent: float = 0
    """The amount spent, including the worst case of the requests in flight."""

    def cost(self, prompt: int, completion: int, settings: Generation) -> float:
        if self.unit == "tokens":
            return prompt + completion
        return settings.dollars(prompt, completion)


class Reservation:
    """A Reservation is a request's worst case, which counts as spent unless it is settled for less."""

    def __init__(self, shared: Sequence[Cap], settings: Generation, prompt: int, completion: int) -> None:
        self._caps, self._settings = shared, settings
        self._prompt = self._completion = 0
        self.settle(prompt, completion)

    def settle(self, prompt: int, completion: int) -> None:
        """Count these tokens as spent, in place of those that were counted for the request before."""
        for cap in self._caps:
            cap.spent += cap.cost(prompt - self._prompt, completion - self._completion, self._settings)
        self._prompt, self._completion = prompt, completion


def caps(settings: Budgeting) -> list[Cap]:
    limits = {"tokens": settings.budget_tokens, "dollars": settings.budget_dollars}
    return [Cap(unit, limit) for unit, limit in limits.items() if limit is not None]


def most_prompt_tokens(messages: Messages) -> int:
    """Return an upper bound on the prompt's tokens. No token is shorter than a byte."""
    text = sum(len(turn["content"].encode(errors="replace")) + 8 for turn in messages)
    return _CHAT_TEMPLATE + text + _IMAGE * images.count(messages)


class Budget:
    """A Budget is one model's view of the caps, which other models and stages share."""

    def __init__(self, shared: Sequence[Cap], settings: Generation) -> None:
        self._caps, self._settings = shared, settings
        self.is_unbounded = False
        """True once the provider has billed for more than max_tokens limits."""
        self._samples_seen = self._longest = 0
        self._extra_prompt_tokens = 0
        """The most prompt tokens that a request has been billed beyond what was expected."""
        is_priced = settings.input_price is not None and settings.output_price is not None
        if settings.is_remote and not is_priced and any(cap.unit == "dollars" for cap in shared):
            raise HardsetError(
                f"budget_dollars needs the input_price and output_price of {settings.model}; 0 if it is free. "
                "A second model takes its own, as in --set checker.input_price=1 or baseline.input_price=1"
            )

    @property
    def is_capped(self) -> bool:
        return bool(self._caps)

    @property
    def most_sample_tokens(self) -> int:
        """Return the most completion tokens that one sample is expected to be billed."""
        margin = MARGIN * self._longest if self.is_unbounded else 0
        return self._settings.max_tokens + margin

    @property
    def most_in_flight(self) -> float:
        """Return how many samples may be in flight at once. A provider is first tried with one, to see how it bills."""
        if not (self._caps and self._settings.is_remote):
            return math.inf
        if self._samples_seen and not self.is_unbounded:
            return math.inf
        return max(self._samples_seen, 1)

    def learn(self, samples: Sequence[Completion], expected_prompt: int | None, is_unbounded: bool) -> None:
        """Take in what a request was billed."""
        self._samples_seen += len(samples)
        self.is_unbounded |= is_unbounded
        self._longest = max(self._longest, *(sample.completion_tokens for sample in samples))
        if expected_prompt:
            billed = sum(sample.prompt_tokens for sample in samples)
            self._extra_prompt_tokens = max(self._extra_prompt_tokens, billed - expected_prompt)

    def affordable(self, prompt: int, wanted: int) -> int:
        """Return how many of the wanted samples fit, if each is as long as it may be."""
        for cap in self._caps:
            wanted = min(wanted, self._fitting(cap.limit - cap.spent, cap, prompt, wanted))
        return wanted

    def reserve(self, prompt: int, samples: int) -> Reservation:
        return Reservation(
            self._caps, self._settings, prompt + self._extra_prompt_tokens, samples * self.most_sample_tokens
        )

    def exhausted(self, prompt: int) -> HardsetError:
        """Return the error to raise when not even one more sample fits."""
        cap = next(cap for cap in self._caps if not self._fitting(cap.limit - cap.spent, cap, prompt, 1))
        if cap.unit == "tokens":
            spent, limit = f"{cap.spent:,.0f}", f"{cap.limit:,.0f}"
        else:
            spent, limit = f"${cap.spent:,.4f}", f"${cap.limit:,.4f}"
        if self._fitting(cap.limit, cap, prompt, 1) and not self._settings.batch:
            advice = "run this again to go on with a fresh budget"
        else:
            advice = "raise the budget, or lower max_tokens"
        return HardsetError(
            f"stopped at budget_{cap.unit}: {spent} of {limit} are spent, and one more sample of up to "
            f"{self.most_sample_tokens:,} tokens might not fit. All that was bought is stored; {advice}"
        )

    def _fitting(self, room: float, cap: Cap, prompt: int, wanted: int) -> int:
        """Return how many of the wanted samples fit in `room`, which is in the cap's unit."""
        left = room - cap.cost(prompt + self._extra_prompt_tokens, 0, self._settings)
        if left < 0:
            return 0
        per_sample = cap.cost(0, self.most_sample_tokens, self._settings)
        if not per_sample:
            return wanted
        return min(wanted, math.floor(left / per_sample))
