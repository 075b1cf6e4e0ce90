"""Taking a question out of the chat and the instructions that another trainer wrapped it in.

Only what says how to reply is removed. "Express your answer in cents" is part of the problem, and stays.
"""

import re
from typing import Any

from hardset.curate.read.columns import structured
from hardset.errors import RowError

_REACH = 600
_OPENER = (
    r"(?:(?:Now,? |Please,? |Remember to |Make sure to |Be sure to |You (?:should|must|need to) )*"
    r"(?i:let[\u2019']?s|let us|think|reason|put|place|output|write|provide|return|present|give|show|solve|work|wrap"
    r"|enclose|end|format|read|explain|answer)|You FIRST|(?:The|Your) (?:reasoning|final answer|last line|answer|code))"
)
_CUE = re.compile(
    r"step[ -]by[ -]step|\\+boxed\s?(?:\{+\s?(?:\.\.\.|your answer|answer)?\s?\}|(?![{\w]))|\x08oxed\{\}|####"
    r"|[\"'`]Answer:|Answer: \$Answer|</?(?:think|answer)>|code block|```python```|markdown code"
    r"|the following (?:[\w-]+ ){0,3}(?:problem|question)(?: using the programming language [\w+]+)?[.:]?\Z"
    r"|^read (?:the )?input from stdin and (?:print|write) (?:the )?output to stdout",
    re.IGNORECASE,
)
_SENTENCE = rf"{_OPENER}\b(?:[^\n.?!]|\.(?!\s|\Z))*"
_LEADING = re.compile(rf"{_SENTENCE}(?:[.!]\s+|\n\s*)")
_TRAILING = re.compile(rf"(?<![a-zA-Z])(?=({_SENTENCE})[.!]?\Z)")
_OF_A_PROBLEM = re.compile(r"\d|\$[^$]+\$(?!Answer)")
_STARTER = re.compile(r"\n+Starter code:\s*```\w*\n((?:(?!```).)*)```\s*\Z", re.DOTALL | re.IGNORECASE)


def user_turn(value: Any) -> Any:
    """The text of a chat's user turn. Any other value comes back as it is."""
    chat = structured(value)
    if not (isinstance(chat, list) and chat and all(isinstance(turn, dict) and "role" in turn for turn in chat)):
        return value
    turns = [turn.get("content") for turn in chat if turn["role"] == "user"]
    if len(turns) != 1:
        raise RowError("unreadable", f"the prompt should have one user turn, found {len(turns)}")
    if isinstance(turns[0], list):
        return "\n".join(str(part["text"]) for part in turns[0] if isinstance(part, dict) and part.get("text"))
    return turns[0]


def unwrapped(text: str) -> str:
    while (sentence := _LEADING.match(text, 0, _REACH)) and _is_instruction(sentence[0]):
        text = text[sentence.end() :]
    while True:
        endings = _TRAILING.finditer(text, max(len(text) - _REACH, 1))
        start = next((ending.start() for ending in endings if _is_last_instruction(text, ending)), None)
        if start is None:
            return text
        text = text[:start].rstrip()


def without_starter(text: str) -> tuple[str, str | None]:
    """The statement, and the starter code that was put after it."""
    found = _STARTER.search(text)
    return (text[: found.start()], found[1].strip("\n") or None) if found else (text, None)


def _is_last_instruction(text: str, ending: re.Match[str]) -> bool:
    """A question need not end in a full stop, so a capital letter marks where the instruction starts."""
    return text[ending.start()].isupper() and _is_instruction(ending[1])


def _is_instruction(sentence: str) -> bool:
    return bool(_CUE.search(sentence.strip())) and not _OF_A_PROBLEM.search(sentence.replace("$Answer", "Answer"))
