"""The layouts of chat and instruction sets, which have no column named for the question or the answer."""

from collections.abc import Callable

from hardset.curate.read import code_layouts
from hardset.curate.read.chats import is_chat, read_chat
from hardset.curate.read.names import OTHER_ANSWER, Names, plain_name, value_at
from hardset.errors import RowError

Parts = dict[str, str]
"""The input's column for each part of a problem."""

_CHATS = ("messages", "conversations", "conversation", "chat", "dialog", "dialogue", "raw_prompt")
_REPLIES = ("output", "response", "completion", "reply")


def completed(parts: Parts, names: Names) -> Parts:
    """Fill in the parts that are missing, by whichever layouts fit."""
    for layout in LAYOUTS.values():
        parts = parts | layout(parts, names)
    return parts


def holds_chats(names: Names, column: str) -> bool:
    return any(is_chat(value_at(record, column)) for record in names.sample)


def _chat(parts: Parts, names: Names) -> Parts:
    """Read OpenAI's messages, ShareGPT's conversations and Open-Reasoner-Zero's pairs."""
    column = parts.get("question") or names.first(*_CHATS)
    if not (column and holds_chats(names, column)):
        return {}
    if _has_replies(names, column):
        return {"question": column, "chat": column}
    return {"question": column}


def _has_replies(names: Names, column: str) -> bool:
    """Say whether the chats go on past the question. A short start of the reply, such as "<think>", is no solution."""
    for record in names.sample:
        try:
            chat = read_chat(value_at(record, column))
        except RowError:
            continue
        if chat and (chat.gold is not None or any(map(str.isalnum, str(chat.reply or "").replace("<think>", "")))):
            return True
    return False


def _alpaca(parts: Parts, names: Names) -> Parts:
    """Read `instruction` and `input`, which are the question together."""
    instruction, details = names.first("instruction"), names.first("input")
    if "question" in names.flagged or not instruction or parts.get("question", details) != details:
        return {}
    if details:
        return {"question": instruction, "details": details}
    return {"question": instruction}


def _input_and_output(parts: Parts, names: Names) -> Parts:
    has_an_answer = "answer" in parts or names.first(*_REPLIES)
    column = names.first("input")
    return {"question": column} if column and has_an_answer and "question" not in parts else {}


def _other_answer(parts: Parts, names: Names) -> Parts:
    """Take a gold under a rarer name, before a model's reply is taken for it."""
    if parts.keys() & {"answer", "solution", *code_layouts.PARTS}:
        return {}
    for column in filter(None, (name if "." in name else names.first(name) for name in OTHER_ANSWER)):
        values = {str(value).lower() for row in names.sample if (value := value_at(row, column)) is not None}
        says_if_a_reply_is_right = values <= {"0", "1", "true", "false"} and plain_name(column) == "label"
        if values and not says_if_a_reply_is_right:
            return {"answer": column}
    return {}


def _reply(parts: Parts, names: Names) -> Parts:
    """Take a model's worked reply for the solution if there is no gold. Its last box is then the gold."""
    if "question" not in parts or parts.keys() & {"answer", "solution", "chat", *code_layouts.PARTS}:
        return {}
    column = names.first(*_REPLIES)
    return {"reply": column} if column and plain_name(column) != names.graded_column else {}


LAYOUTS: dict[str, Callable[[Parts, Names], Parts]] = {
    "chat": _chat,
    "alpaca": _alpaca,
    "other_answer": _other_answer,
    "input_and_output": _input_and_output,
    "reply": _reply,
}
