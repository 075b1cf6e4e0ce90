"""Reading the errors that an OpenAI-compatible server sends back. Pure functions."""

import math
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Literal

Cause = Literal[
    "key", "credit", "model", "too_long", "too_large", "filtered", "forbidden", "busy", "failed", "objection"
]


def _any_of(*wordings: str) -> re.Pattern[str]:
    """Return a pattern that matches any of these wordings, in upper or lower case."""
    return re.compile("|".join(wordings), re.IGNORECASE)


_TOO_LONG = _any_of(
    r"context[ _](length|window|size)",  # context_length_exceeded
    r"maximum model length",
    r"(prompt|input|message)s? (is |are )?too long",  # prompt is too long
    r"too many (input )?tokens",  # too many input tokens
    r"input token count",
    r"tokens \+ .max_new_tokens",  # `inputs` tokens + `max_new_tokens` must be <= 4096
    r"longer than the model",
    r"max_tokens must be at least 1, got -?\d",  # max_tokens must be at least 1, got -12
)
_NO_CREDIT = _any_of(
    r"insufficient[ _](quota|credit|balance|funds)",  # insufficient_quota
    r"credit balance",
    r"billing_",  # billing_hard_limit_reached
)
_NO_MODEL = _any_of(
    r"model_not_found",
    r"(unknown|invalid|no such) model",  # Unknown model: my-model
    r"model \S+ (does not exist|not found|is not a valid)",  # The model `my-model` does not exist
    r"not a valid model",
)
_FILTERED = _any_of(r"content_filter", r"content_policy", r"invalid_prompt")
_BAD_KEY = _any_of(
    r"invalid_api_key",
    r"(incorrect|invalid) api key",  # Incorrect API key provided
    r"api key not valid",
)
_ONE_CHOICE = _any_of(
    r"only (one|1) (completion|choice|candidate)",  # Only one completion choice is allowed
    r"multiple (choices|candidates)",  # Multiple candidates is not enabled
)
_TOO_LARGE = _any_of(r"request too large")
"""OpenAI and Groq say so of one request that is over a whole minute's allowance of tokens, so waiting cannot help."""
_NO_TEMPLATE = _any_of(
    r"must provide a chat template",
    r"chat_template is not set",
    r"(no|not have a) chat template",  # This model does not have a chat template
    r"not a chat model",
    r"template error: template not found",
)


@dataclass(frozen=True)
class ErrorReply:
    """An ErrorReply holds what a server said when it refused a request."""

    status: int
    message: str
    labels: str = ""
    """The error's `type` and `code`."""
    param: str | None = None

    @classmethod
    def read(cls, status: int, body: object) -> "ErrorReply":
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
        if self.lacks_a_chat_template:
            return "objection"
        if _TOO_LARGE.search(text):  # before credit, as its message links to a page on billing
            return "too_large"
        if self.status == 402 or _NO_CREDIT.search(text):
            return "credit"
        if self.status == 429:
            return "busy"
        if self.status == 404 or _NO_MODEL.search(text):
            return "model"
        if self.status == 401 or _BAD_KEY.search(text):
            return "key"
        if self.status == 403:  # of the key or, at OpenRouter and behind a firewall, of this one prompt
            return "forbidden"
        if self.status == 413 or _TOO_LONG.search(text):
            return "too_long"
        if _FILTERED.search(text):
            return "filtered"
        if self.status in (400, 405, 415, 422) or _ONE_CHOICE.search(text):
            return "objection"
        return "failed"

    @property
    def lacks_a_chat_template(self) -> bool:
        return bool(_NO_TEMPLATE.search(self.message))

    def names(self, fields: Iterable[str]) -> list[str]:
        """Return those of the request's fields that the server objects to."""
        fields = list(fields)
        if self.param in fields:
            return [self.param]
        named = [name for name in fields if re.search(rf"(?<![\w\\]){re.escape(name)}(?!\w)", self.message)]
        if not named and "n" in fields and _ONE_CHOICE.search(self.message):
            return ["n"]
        return named


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that the server asks us to wait, or None if it does not say."""
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            seconds = float(headers[name]) * scale
            if math.isfinite(seconds):
                return max(seconds, 0)
    with suppress(KeyError, ValueError):
        return max(parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(), 0)
    return None
