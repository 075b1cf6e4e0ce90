"""What is asked of a model, the key it is stored under, and what comes back."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

from hardset.data.digest import digest, short_digest
from hardset.rollout.prompts import Messages
from hardset.rollout.settings import Generation, Sampling
from hardset.verify.reasoning import split_reasoning

KEY_FORMAT = 1

FORECAST = "forecast"
"""The finish reason of a sample that `plan` made up. No such sample is ever stored."""

Conditions = dict[str, Any]


def conditions(identity: str, settings: Generation) -> Conditions:
    """Return everything that shapes a sample, apart from the messages.

    A setting at its neutral value is left out, so that adding a setting in a later release changes no stored key.
    """
    neutral = {"temperature": 1, "top_p": 1, "top_k": 0, "min_p": 0, "repetition_penalty": 1, "seed": 0}
    neutral["one_line"] = False
    values = {name: getattr(settings, name) for name in (*Sampling.model_fields, "extra_body")}
    shaping = {name: value for name, value in values.items() if value != neutral.get(name, {})}
    return {"format": KEY_FORMAT, "model": identity, **shaping}


def conditions_key(conditions: Conditions) -> bytes:
    return short_digest(conditions)[:8]


@dataclass(frozen=True)
class Request:
    conditions: Conditions
    messages: Messages

    @cached_property
    def key(self) -> bytes:
        return short_digest([self.conditions, self.messages])

    def seed(self, stream: str, index: int) -> int:
        """Return the seed of one sample of the stream. It fits a signed 32-bit integer.

        Consecutive samples get consecutive seeds, which is how vLLM seeds the choices of one request. So a sample is
        the same whether it was asked for alone or with others.
        """
        return _first_seed(self.key, stream) + index


@lru_cache(maxsize=1024)
def _first_seed(request_key: bytes, stream: str) -> int:
    return int(digest([request_key.hex(), stream])[:15], 16) % (2**31 - 2**24)


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    reasoning: str
    finish_reason: str
    """The reason that the sample ended: `stop`, or `length` if it ran out of tokens."""
    prompt_tokens: int
    """The prompt's tokens, which are charged once for a request, to its first sample."""
    completion_tokens: int

    @classmethod
    def from_text(cls, raw: str, truncated: bool, prompt_tokens: int, completion_tokens: int) -> Self:
        reasoning, text = split_reasoning(raw)
        return cls(text, reasoning, "length" if truncated else "stop", prompt_tokens, completion_tokens)

    @property
    def truncated(self) -> bool:
        return self.finish_reason == "length"
