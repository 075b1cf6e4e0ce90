"""A rollout as another tool wrote it: text, a chat, or a record with its score and why it ended."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from hardset.curate.read import chats
from hardset.curate.read.columns import structured
from hardset.errors import RowError, brief
from hardset.rollout.request import Completion
from hardset.verify.turns import without_last_tokens

TEXTS = ("response", "completion", "output", "generation", "generated_text", "generated_solution", "model_output")
SCORES = (
    *("acc", "accuracy", "correct", "is_correct", "symbolic_correct", "correctness", "correctness_math_verify"),
    *("passed", "exact_match", "score", "scores", "reward", "rewards"),
)
"""The names of a column of scores. A verdict comes before a reward, which may also pay for form or length."""
ENDINGS = ("finish_reason", "finish_reasons", "stop_reason", "stop_reasons")
THOUGHTS = ("reasoning_content", "reasoning", "thinking")
_CUT_OFF = ("length", "max_tokens", "max_length", "max_output_tokens")
_BROKEN_OFF = ("abort", "aborted", "error", "content_filter", "cancelled", "timeout")
_TRUTHS = {"true": 1.0, "false": 0.0}


class Attempt(NamedTuple):
    """An attempt is one imported rollout, with its score and its place in the files."""

    sample: Completion
    score: float | None
    """The score that the other tool gave the rollout."""
    where: str
    knows_its_ending: bool


class Metadata(NamedTuple):
    """This holds what the other columns of a row say of one of its rollouts."""

    score: Any = None
    ending: Any = None
    thought: Any = None


def choices_in(value: Any) -> Any:
    """Return the choices of an API's whole reply, also as a batch's output wraps it. Anything else stays as it is."""
    if not isinstance(value, Mapping):
        return value
    reply = value.get("body", value)
    if isinstance(reply, Mapping) and ("choices" in reply or "error" in reply):
        return reply.get("choices")
    return None if reply is None else value


def as_list(value: Any, holds_lists: bool) -> list[Any] | None:
    """Return the rollouts of a cell that holds several, or None if it holds one. Raises RowError if that is unclear.

    Unless its column `holds_lists`, text is never JSON, and messages are one chat.
    """
    if holds_lists and isinstance(value, str) and value.startswith(("['", '["', "[{", "[[", "[]")):
        value = structured(value)
        if isinstance(value, str):
            raise RowError("unreadable", "its list of rollouts is text that is not JSON; save it as JSONL or Parquet")
    is_one_chat = chats.is_chat(value) and not (holds_lists and _are_all_replies(value))
    return value if isinstance(value, list) and not is_one_chat else None


def attempt_of(value: Any, metadata: Metadata, opening: str, where: str) -> Attempt | None:
    """Read one rollout. It is None if there is none, or its request failed, which says nothing of the model.

    `opening` is the mark with which the prompt opened a thought, if it did.
    """
    if chats.is_chat(value):
        value = chats.last_turn(value, by_the_user=False)
    if isinstance(value, Mapping):
        value, metadata = _of_a_record(value, metadata)
    ending = str(metadata.ending).strip().lower() if metadata.ending not in (None, "") else None
    thought = metadata.thought.strip() if isinstance(metadata.thought, str) else ""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        # A server gives no text for a reply that ended while it was thinking, and a CSV file none for an empty one.
        value = "" if ending or thought or _as_score(metadata.score) is not None else None
    if value is None or ending in _BROKEN_OFF:
        return None
    if not isinstance(value, str | int | float):
        raise RowError("unreadable", f"a rollout should be text, found {brief(repr(value), 80)}")
    text = without_last_tokens(str(value).replace("\r\n", "\n"))
    if not (thought or text.lstrip().startswith(opening)):
        text = opening + text
    sample = Completion.from_text(text, ending in _CUT_OFF, prompt_tokens=0, completion_tokens=0)
    if thought and not sample.reasoning:
        sample = replace(sample, reasoning=thought)
    return Attempt(sample, _as_score(metadata.score), where, knows_its_ending=ending is not None)


def as_number(value: Any) -> float | None:
    """Read a score or a truth value, which a CSV file has as text."""
    try:
        number = float(_TRUTHS.get(value.strip().lower(), value) if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def _as_score(value: Any) -> float | None:
    """Read a score. It is never in the thousands, so a comma in one is a spreadsheet's decimal mark."""
    return as_number(value.replace(",", ".") if isinstance(value, str) else value)


def _are_all_replies(turns: Any) -> bool:
    return all(chats.last_turn([turn], by_the_user=False) for turn in structured(turns))


def _of_a_record(record: Mapping[str, Any], metadata: Metadata) -> tuple[Any, Metadata]:
    """Take apart a message, one of an API's choices, or a record such as {"text": ..., "score": ...}."""
    fields = {**record, **record["message"]} if isinstance(record.get("message"), Mapping) else record

    def first(names: tuple[str, ...], otherwise: Any) -> Any:
        return next((fields[name] for name in names if fields.get(name) is not None), otherwise)

    if not fields.keys() & {"content", "text", *TEXTS}:
        raise RowError("unreadable", f"a rollout has no text; its fields are {brief(', '.join(map(str, fields)), 80)}")
    metadata = Metadata(
        first(SCORES, metadata.score), first(ENDINGS, metadata.ending), first(THOUGHTS, metadata.thought)
    )
    return first(("content", "text", *TEXTS), None), metadata
