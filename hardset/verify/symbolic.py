"""The comparison by math-verify. It runs in a worker process, which supplies the time and memory limits."""

import logging
from functools import lru_cache
from typing import Any

from math_verify import parse, verify

from hardset.verify.extract import marked_answer, split_reasoning, without_money_signs

logging.getLogger("math_verify").setLevel(logging.ERROR)  # it warns that its own time-out is off


def compare(response: str, gold: str) -> tuple[str, str | None]:
    """The verdict, and the answer that was read from the response."""
    expected = _parse_answer(gold)
    if not expected:
        return "ungradable", None
    reply = split_reasoning(response)[1]
    marked = marked_answer(reply)
    found = parse(without_money_signs(reply), parsing_timeout=None) if marked is None else _parse_answer(marked)
    if not found:
        return "no_answer", None
    return "correct" if verify(expected, found, timeout_seconds=None) else "wrong", str(found[-1])


@lru_cache(maxsize=1024)
def _parse_answer(answer: str) -> list[Any]:
    formula = without_money_signs(answer).replace("\\$", "").replace("$", "").strip()
    return list(parse(f"\\boxed{{{formula}}}", parsing_timeout=None)) if formula else []
