"""Finding where a model's turn ends, by the special tokens that were left in its text."""

import re

from hardset.verify.run_on import HEADING

# Each form is written without its opening bracket.
_IN_ANGLE_BRACKETS = (
    r"\|close\|>(?:response|message)<\|sep\|>",  # Kimi K3
    r"[|\uff5c][\w\u2581:.-]{2,40}[|\uff5c]>",  # <|im_end|>, <|eot_id|>, and DeepSeek's with wide bars
    r"/(?:s|response|longcat_s)>",
    r"(?:eos|EOS|eoa|pad|turn\||seed:eos|end_of_[a-z]{3,12}|start_of_turn|extra_id_\d|SPECIAL_\d{1,3})>",
    r"(?<=\A<)s>",  # anywhere else, <s> is HTML
)
_IN_SQUARE_BRACKETS = (
    r"\|endofturn\|\]|e~\[|EOS\]|INST\]",  # EXAONE, MiniMax, Kimi, Mistral
    r"end of text\]",  # llama.cpp
)
_ANGLE_TOKEN = re.compile(rf"<(?=[^<\d])(?:{'|'.join(_IN_ANGLE_BRACKETS)})")
_SQUARE_TOKEN = re.compile(rf"\[(?:{'|'.join(_IN_SQUARE_BRACKETS)})")
_TOKEN = re.compile(f"{_ANGLE_TOKEN.pattern}|{_SQUARE_TOKEN.pattern}")

NEXT_TURN = re.compile(rf"{HEADING}|<\|(?:im_end|endoftext|eot_id|user)\|>|</s>")
"""A sure sign that whatever follows belongs to another question."""


def before_end_token(reply: str) -> str:
    """Cut the reply at its first special token. Those that stand before any text only open it."""
    # A pattern that starts with one character is searched for several times as fast.
    has_a_token = ("<" in reply and _ANGLE_TOKEN.search(reply)) or ("[" in reply and _SQUARE_TOKEN.search(reply))
    if not has_a_token:
        return reply
    start = 0
    for token in _TOKEN.finditer(reply):
        if reply[start : token.start()].strip() not in ("", "assistant"):
            return reply[start : token.start()]
        start = token.end()
    return reply[start:]


def without_last_tokens(reply: str) -> str:
    """Drop special tokens from the very end only, as a program may well hold `</s>`."""
    end = len(reply)
    for token in reversed(list(_TOKEN.finditer(reply))):
        if reply[token.end() : end].strip():
            break
        end = token.start()
    return reply[:end]
