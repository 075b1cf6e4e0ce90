"""Reading the samples in a server's reply. Pure functions."""

from typing import Any, NamedTuple

from hardset.rollout.request import Completion
from hardset.verify.reasoning import split_reasoning

_FINISHED = {"stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete", "tool_calls", "function_call"}
_OUT_OF_TOKENS = {"length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"}
"""The finish reasons of a choice that ran out of tokens.

A choice whose reason is in neither set was cut short by the server, and is no sample.
"""


class Choice(NamedTuple):
    """A Choice is one of a reply's samples, before the tokens are shared out among them."""

    text: str
    reasoning: str
    finish_reason: str


_BLANK = Choice(text="", reasoning="", finish_reason="stop")


class BilledTokens(NamedTuple):
    """These are the tokens that a server billed for a whole request."""

    prompt_tokens: int
    completion_tokens: int
    """The completion tokens, including any reasoning."""
    has_reasoning_apart: bool
    """True if the server left some of those tokens out of its own `completion_tokens`, as xAI and Gemini do."""


def bill_of(reply: dict[str, Any]) -> BilledTokens:
    usage = reply.get("usage") or {}
    prompt = int(usage.get("prompt_tokens") or 0)
    completion = int(usage.get("completion_tokens") or 0)
    details = usage.get("completion_tokens_details") or {}
    reasoning = int(details.get("reasoning_tokens") or 0)
    total = int(usage.get("total_tokens") or 0)
    # A count of reasoning that is larger than the completion's cannot be a part of it.
    with_reasoning = completion + reasoning if reasoning > completion else completion
    billed = max(total - prompt, with_reasoning)
    return BilledTokens(prompt, billed, has_reasoning_apart=billed > completion)


def choices_of(reply: dict[str, Any], n: int) -> list[Choice | None]:
    """Return the reply's choices in order, with None for each that holds no sample."""
    choices = sorted(reply["choices"], key=lambda choice: choice.get("index") or 0)[:n]
    found = list(map(_read_choice, choices))
    # A blank is the model's own only if the server counted a token for it: an end of sequence at once.
    if not bill_of(reply).completion_tokens:
        return [None if choice == _BLANK else choice for choice in found]
    return found


def why_no_sample(reply: dict[str, Any]) -> str:
    reasons = {_finish_reason(choice) for choice in reply["choices"]} - _FINISHED - _OUT_OF_TOKENS
    return f"a reply whose finish_reason was {min(reasons)}" if reasons else "a reply with no text"


def completions(choices: list[Choice | None], bill: BilledTokens) -> list[Completion | None]:
    """Share the whole bill out among the samples, so that choices which are no use are still counted."""
    lengths = [len(choice.text) + len(choice.reasoning) + 1 if choice else 0 for choice in choices]
    samples: list[Completion | None] = []
    prompt_tokens = bill.prompt_tokens
    for choice, tokens in zip(choices, _apportion(bill.completion_tokens, lengths), strict=True):
        if choice is None:
            samples.append(None)
        else:
            samples.append(Completion(choice.text, choice.reasoning, choice.finish_reason, prompt_tokens, tokens))
            prompt_tokens = 0  # only the first sample is charged for the prompt
    return samples


def _finish_reason(choice: dict[str, Any]) -> str:
    """Return the choice's finish reason, in lower case.

    A server that has no such field sends only what is finished. One that sends null has not finished.
    """
    return str(choice.get("finish_reason", "stop") or "null").lower()


def _read_choice(choice: dict[str, Any]) -> Choice | None:
    """Read one choice of a reply, or return None if it holds no sample."""
    message = choice.get("message") or {"content": choice.get("text")}
    finish_reason = _finish_reason(choice)
    truncated = finish_reason in _OUT_OF_TOKENS
    if choice.get("error") or not (truncated or finish_reason in _FINISHED):
        return None
    content = message.get("content")
    if content is None:
        content = message.get("refusal")
    reasoning = plain_text(message.get("reasoning") or message.get("reasoning_content"))
    if content is None and not reasoning and not truncated:
        return None
    text = plain_text(content).encode(errors="replace").decode()  # JSON can carry half of a surrogate pair
    reasoning = reasoning.encode(errors="replace").decode()
    if not text.strip() and not truncated:  # the model finished, and the server filed all it said under reasoning
        text, reasoning = reasoning, ""
    thought, text = split_reasoning(text)
    return Choice(text, "\n".join(filter(None, (reasoning, thought))), "length" if truncated else "stop")


def plain_text(content: Any) -> str:
    """Return a message's content, which may be a list of parts, as text."""
    if isinstance(content, list):
        return "".join(part.get("text", "") for part in content if part.get("type") == "text")
    return content or ""


def _apportion(total: int, weights: list[int]) -> list[int]:
    """Share `total` out in proportion to the weights, so that the shares add up to it exactly.

    A server counts tokens only for a whole request, and they are shared out by length.
    """
    shares, whole = [], sum(weights)
    for weight in weights:
        share = total * weight // whole if weight else 0
        shares.append(share)
        total -= share
        whole -= weight
    return shares
