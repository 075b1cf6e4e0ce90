"""Taking a question out of the chat and the instructions that another trainer wrapped it in.

Only what says how to reply is removed. "Express your answer in cents" is part of the problem, and stays.
"""

import re
from typing import Any

from hardset.curate.read.columns import structured
from hardset.errors import RowError

_REACH = 600
_CUE = re.compile(
    r"step[ -]by[ -]step|boxed|\x08oxed|####|[\"'`]Answer:|Answer: \$Answer|</?(?:think|answer)>|code ?block|```"
    r"|reasoning process|(?:solve|answer) the (?:following )?(?:[\w-]+ ){0,3}(?:problem|question)"
    r"|\bstdin\b.*\bstdout\b",
    re.IGNORECASE,
)
_OF_THE_REPLY = frozenset(
    re.findall(
        r"\w+",
        """a about after an and answer answers approach are as assistant at be before between block box boxed briefly
        by c carefully clear clearly code coding command complete concise correct cpp detail detailed down e each
        efficiently enclose enclosed end ensure essential exactly explain explanation final finally first follow
        following for form format formatted from g give given giving here i in include input inside internal into is
        it its just language last latex let like line make markdown marks math mathematical mathematics monologue must
        need now of on only output own oxed place please present print problem process program programming provide put
        python python3 question quotes read reason reasoning remember reply respond response result return s should
        show single so solution solve standard stdin stdout step steps sure tag tags that the then think thinking this
        thought through to us use using where will with within without work working wrap write you your""",
    )
)
_SENTENCE = r"[A-Z](?:[^\n.?!]|\.(?!\s|\Z))*"
_LEADING = re.compile(rf"{_SENTENCE}(?:[.!]\s+|\n\s*)")
_TRAILING = re.compile(rf"(?<![\w\\])(?=[A-Z][a-z])(?=({_SENTENCE})[.!]?\Z)")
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
    while True:  # a question need not end in a full stop, so a capital letter marks where an instruction may start
        endings = _TRAILING.finditer(text, max(len(text) - _REACH, 1))
        ending = next((each for each in endings if _is_instruction(each[1])), None)
        if ending is None:
            return text
        text = text[: ending.start()].rstrip()


def without_starter(text: str) -> tuple[str, str | None]:
    """The statement, and the starter code that was put after it."""
    found = _STARTER.search(text)
    return (text[: found.start()], found[1].strip("\n") or None) if found else (text, None)


def _is_instruction(sentence: str) -> bool:
    """Any word that is not about the reply may be part of the problem. A long sentence is forgiven a few."""
    words = re.findall(r"[a-z][a-z0-9]*|\d+", sentence.lower())
    return bool(_CUE.search(sentence)) and sum(word not in _OF_THE_REPLY for word in words) <= len(words) // 15
