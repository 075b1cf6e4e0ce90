"""Putting a streamed reply back together, as the server would have sent it whole."""

import json
from collections import defaultdict
from io import StringIO
from typing import Any

from hardset.rollout.engines.replies import plain_text

_TEXTS = ("content", "reasoning", "reasoning_content", "refusal")
_OF_THE_REPLY = {"model", "system_fingerprint", "usage", "error"}


class StreamedReply:
    """A StreamedReply builds a whole reply from server-sent events, which may come in pieces of any size.

    It raises ValueError, TypeError or AttributeError if they are malformed.
    """

    def __init__(self) -> None:
        self._unfinished_line = b""
        self._fields: dict[str, Any] = {}
        self._texts: dict[int, dict[str, StringIO]] = defaultdict(lambda: defaultdict(StringIO))
        self._finish_reasons: dict[int, str] = {}

    @property
    def has_text(self) -> bool:
        """Say whether the model has begun to write, so that the request may be charged for."""
        return any(text.tell() for texts in self._texts.values() for text in texts.values())

    def feed(self, piece: bytes) -> None:
        *lines, self._unfinished_line = (self._unfinished_line + piece).split(b"\n")
        data = (line[5:].strip() for line in lines if line.startswith(b"data:"))
        events = b",".join(each for each in data if each and each != b"[DONE]")
        for event in json.loads(f"[{events.decode(errors='replace')}]"):
            self._take(event)

    def whole(self) -> dict[str, Any]:
        self.feed(b"\n")
        choices = [
            {
                "index": index,
                "message": {name: _with_pairs_joined(text.getvalue()) for name, text in self._texts[index].items()},
                "finish_reason": self._finish_reasons.get(index),
            }
            for index in range(max(self._texts, default=-1) + 1)
        ]
        return self._fields | {"choices": choices}

    def _take(self, event: dict[str, Any]) -> None:
        for name in event.keys() & _OF_THE_REPLY:
            if event[name]:
                self._fields[name] = event[name]
        for choice in event.get("choices") or ():
            index = choice.get("index") or 0
            texts = self._texts[index]
            delta = choice.get("delta") or {"content": choice.get("text")}
            for name, piece in delta.items():
                if piece is not None and name in _TEXTS:
                    texts[name].write(piece if type(piece) is str else plain_text(piece))
            if reason := choice.get("finish_reason"):
                self._finish_reasons.setdefault(index, reason)


def _with_pairs_joined(text: str) -> str:
    """Join the halves of each surrogate pair, which may have come in two events."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
