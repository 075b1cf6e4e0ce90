"""Reading what an OpenAI-compatible server sends back, good or bad. Pure functions."""

import math
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from hardset.rollout.request import Completion
from hardset.verify.reasoning import split_reasoning

Cause = Literal["key", "credit", "model", "too_long", "filtered", "busy", "failed", "objection"]

_TOO_LONG = re.compile(
    r"context[ _](length|window|size)|maximum model length|(prompt|input|message)s? (is |are )?too long"
    r"|too many (input )?tokens|input token count|tokens \+ .max_new_tokens|longer than the model"
    r"|max_tokens must be at least 1, got -?\d",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(r"insufficient[ _](quota|credit|balance|funds)|credit balance|billing_", re.IGNORECASE)
_NO_MODEL = re.compile(
    r"model_not_found|(unknown|invalid|no such) model|model \S+ (does not exist|not found|is not a valid)"
    r"|not a valid model",
    re.IGNORECASE,
)
_FILTERED = re.compile(r"content_filter|content_policy|invalid_prompt", re.IGNORECASE)
_BAD_KEY = re.compile(r"invalid_api_key|(incorrect|invalid) api key|api key not valid", re.IGNORECASE)
_ONE_CHOICE = re.compile(r"only (one|1) (completion|choice|candidate)|multiple (choices|candidates)", re.IGNORECASE)
_FAILED_FINISHES = ("content_filter", "abort", "error")


@dataclass(frozen=True)
class Complaint:
    """An error reply."""

    status: int
    message: str
    labels: str = ""
    """The error's `type` and `code`."""
    param: str | None = None

    @classmethod
    def read(cls, status: int, body: object) -> "Complaint":
        if isinstance(body, list) and body:
            body = body[0]
        if isinstance(body, dict):
            body = body.get("error") or body
        if not isinstance(body, dict):
            return cls(status, str(body or "no message"))
        if status == 200 and isinstance(body.get("code"), int):  # a gateway that sends errors inside a success
            status = body["code"]
        message = str(body.get("message") or body.get("detail") or body)
        param = body.get("param")
        return cls(status, message, f"{body.get('type')} {body.get('code')}", param if isinstance(param, str) else None)

    @property
    def cause(self) -> Cause:
        text = f"{self.labels} {self.message}"
        if self.status == 402 or _NO_CREDIT.search(text):
            return "credit"
        if self.status == 429:
            return "busy"
        if self.status == 404 or _NO_MODEL.search(text):
            return "model"
        if self.status in (401, 403) or _BAD_KEY.search(text):
            return "key"
        if self.status == 413 or _TOO_LONG.search(text):
            return "too_long"
        if _FILTERED.search(text):
            return "filtered"
        if self.status in (400, 405, 415, 422) or _ONE_CHOICE.search(text):
            return "objection"
        return "failed"

    def names(self, fields: Iterable[str]) -> list[str]:
        """Those of the request's fields that the server objects to."""
        fields = list(fields)
        if self.param in fields:
            return [self.param]
        named = [name for name in fields if re.search(rf"(?<![\w\\]){re.escape(name)}(?!\w)", self.message)]
        return named or (["n"] if "n" in fields and _ONE_CHOICE.search(self.message) else [])


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds that the server asks us to wait."""
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * scale):
                return max(seconds, 0)
    with suppress(KeyError, ValueError):
        return max(parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(), 0)
    return None


def completions(reply: dict[str, Any], n: int) -> list[Completion | None]:
    """The reply's choices in order, with None for each that holds no sample."""
    choices = sorted(reply["choices"], key=lambda choice: choice.get("index") or 0)[:n]
    texts = [_texts(choice) for choice in choices]
    usage = reply.get("usage") or {}
    # A blank is the model's own only if the server counted a token for it: an end of sequence at once.
    if not usage.get("completion_tokens"):
        texts = [None if found == ("", "", "stop") else found for found in texts]
    prompt_tokens = int(usage.get("prompt_tokens") or 0)
    lengths = [0 if found is None else len(found[0]) + len(found[1]) + 1 for found in texts]
    shares = _apportion(int(usage.get("completion_tokens") or 0), lengths)
    samples: list[Completion | None] = []
    for found, tokens in zip(texts, shares, strict=True):
        samples.append(found and Completion(*found, prompt_tokens, tokens))
        if found:
            prompt_tokens = 0
    return samples


def _texts(choice: dict[str, Any]) -> tuple[str, str, str] | None:
    """(text, reasoning, finish reason)."""
    message = choice.get("message") or {}
    finish = choice.get("finish_reason")
    truncated = finish in ("length", "max_tokens", "model_length")
    content = message.get("content")
    if content is None:
        content = message.get("refusal")
    reasoning = _plain(message.get("reasoning") or message.get("reasoning_content"))
    if finish in _FAILED_FINISHES or (content is None and not reasoning and not truncated):
        return None
    text = _plain(content)
    if not text.strip() and not truncated:  # the model finished, and the server filed all it said under reasoning
        text, reasoning = reasoning, ""
    thought, text = split_reasoning(text)
    return text, "\n".join(filter(None, (reasoning, thought))), "length" if truncated else "stop"


def _plain(content: Any) -> str:
    if isinstance(content, list):
        content = "".join(part.get("text", "") for part in content if part.get("type") == "text")
    return (content or "").encode(errors="replace").decode()  # JSON can carry half of a surrogate pair


def _apportion(total: int, weights: list[int]) -> list[int]:
    """A server counts tokens for a whole request. Share them out by length, so that the total stays exact."""
    shares, whole = [], sum(weights)
    for weight in weights:
        shares.append(total * weight // whole if weight else 0)
        total, whole = total - shares[-1], whole - weight
    return shares
