"""A chat, in OpenAI's form or ShareGPT's: the user's turn, the reply, and a gold that a turn may carry."""

from typing import Any, NamedTuple

from hardset.curate.read.columns import structured
from hardset.errors import RowError

_SPEAKER = ("role", "from", "speaker")
_SAID = ("content", "value", "text", "parts")
_USER = ("user", "human", "prompter")
_ASSISTANT = ("assistant", "gpt", "model", "bot", "chatgpt")


class Chat(NamedTuple):
    """A Chat holds the parts of a problem that were found in a list of turns."""

    question: Any
    reply: Any
    """The assistant's last turn after the question, if there is one."""
    gold: Any
    """The gold that a turn carries. Open-Reasoner-Zero keeps it in the assistant's turn, as `ground_truth`."""


def is_chat(value: Any) -> bool:
    turns = structured(value)
    return isinstance(turns, list) and bool(turns) and all(isinstance(turn, dict) and _speaker(turn) for turn in turns)


def read_chat(value: Any) -> Chat | None:
    """Take a chat apart, or return None if the value is none. Raises RowError unless it has one user turn."""
    if not is_chat(value):
        return None
    turns = structured(value)
    asked = [place for place, turn in enumerate(turns) if _speaker(turn) in _USER]
    if len(asked) != 1:
        raise RowError("unreadable", f"the prompt should have one user turn, found {len(asked)}")
    replies = [turn for turn in turns[asked[0] :] if _speaker(turn) in _ASSISTANT]
    gold = next((turn["ground_truth"] for turn in turns if turn.get("ground_truth") is not None), None)
    return Chat(
        question=_said(turns[asked[0]]),
        reply=_said(replies[-1]) if replies else None,
        gold=gold.get("value") if isinstance(gold, dict) and "value" in gold else gold,
    )


def last_turn(value: Any, by_the_user: bool) -> dict[str, Any] | None:
    """Return a chat's last turn by the user or by the assistant, with its text as `content`."""
    speakers = _USER if by_the_user else _ASSISTANT
    turn = next((turn for turn in reversed(structured(value)) if _speaker(turn) in speakers), None)
    if turn is None:
        return None
    return {**turn, "content": _said(turn)}


def system_turn(value: Any) -> str | None:
    turns = structured(value) if is_chat(value) else ()
    return next((str(_said(turn)) for turn in turns if _speaker(turn) == "system"), None)


def reply_in(value: Any) -> Any:
    """Return the last turn's text of a chat that holds only the reply. Any other value comes back as it is."""
    return _said(structured(value)[-1]) if is_chat(value) else value


def _speaker(turn: dict[str, Any]) -> str | None:
    return next((turn[key].strip().lower() for key in _SPEAKER if isinstance(turn.get(key), str)), None)


def _said(turn: dict[str, Any]) -> Any:
    said = next((turn[key] for key in _SAID if turn.get(key) is not None), None)
    if not isinstance(said, list):
        return said
    texts = (part.get("text") if isinstance(part, dict) else part for part in said)
    return "\n".join(str(text) for text in texts if text)
