"""The user's turn in a prompt as a trainer logs it: a chat, or a chat that was rendered and then decoded.

Decoding drops the special tokens and leaves the roles as bare words: "system\\n...\\nuser\\n...\\nassistant\\n".
"""

import re
from typing import Any, NamedTuple

from hardset.curate.read import chats
from hardset.curate.read.columns import structured
from hardset.curate.read.template_marks import ANY_MARK, from_last_user_turn, without_marks

_REACH = 400
_FIRST_ROLE = re.compile(r"\s{0,9}(?:system|developer|user)(?![a-z ])")
_LAST_ROLE = re.compile(r"(?:assistant|\nmodel)\s{0,9}(?:<think>\s{0,9}(?:</think>\s{0,9})?)?\Z")
_BEFORE_A_PREFILL = re.compile(r"\n(?:assistant|model)\n|assistant\n\n")


class _RoleMarks(NamedTuple):
    """This holds the patterns with which one family of models opens a user's turn and an assistant's."""

    user: re.Pattern[str]
    assistant: re.Pattern[str]


_ROLE_MARKS = (
    # ChatML and Gemma, whose roles have lines of their own
    _RoleMarks(re.compile(r"(?:\A|\n)user\n"), re.compile(r"\n(?:assistant|model)\n")),
    # Llama 3, whose roles follow the turn before directly
    _RoleMarks(re.compile(r"user\n\n"), re.compile(r"assistant\n\n")),
    # gpt-oss, Phi-4 and Granite, as in "Be brief.userWhat is 2 + 2?"
    _RoleMarks(re.compile(r"(?<![ \w])user(?![a-z\s])|\Auser|(?<=[a-z])user(?=[A-Z])"), re.compile(r"assistantfinal")),
)
_TOOLS_RESULT = re.compile(r"\s{0,9}<(?:tool_response|tool_result|tool_output|observation|information|output)>")
_OPEN_THOUGHT = re.compile(r"(<think>|\[THINK\])\s{0,9}\Z")


def user_turn(prompt: Any) -> str | None:
    """Return what the user last said, with any instructions that it has. It is None if the prompt is no text."""
    if chats.is_chat(prompt):
        turns = filter(None, (chats.last_turn([turn], by_the_user=True) for turn in reversed(structured(prompt))))
        prompt = next((turn["content"] for turn in turns if not _TOOLS_RESULT.match(str(turn["content"]))), None)
    if not isinstance(prompt, str):
        return None
    text = prompt.replace("\r\n", "\n")
    if _FIRST_ROLE.match(text):
        return _between_bare_roles(text).strip()
    return without_marks(from_last_user_turn(text).strip()) if ANY_MARK.search(text) else text.strip()


def open_thought(prompt: Any) -> str:
    """Return the mark, if the prompt ends by opening the model's thinking. The reply then starts within a thought."""
    found = _OPEN_THOUGHT.search(prompt, max(len(prompt) - 20, 0)) if isinstance(prompt, str) else None
    return found[1] if found else ""


def _between_bare_roles(text: str) -> str:
    """Return the last user's turn of a chat whose roles are bare words, or the whole text if none is found."""
    near_the_end = max(len(text) - _REACH, 0)
    prefills = list(_BEFORE_A_PREFILL.finditer(text, near_the_end))
    end = _LAST_ROLE.search(text, near_the_end)
    if not end and prefills:
        end = prefills[-1]
    if not end:
        return text
    for user, assistant in _ROLE_MARKS:
        # A question may itself have a line that says "user", so the turn starts at the first after an assistant's.
        replies = [0, *(found.end() for found in assistant.finditer(text, 0, end.start()))]
        for place in reversed(replies):
            if start := user.search(text, place, end.start()):
                return text[start.end() : end.start()]
    return text
