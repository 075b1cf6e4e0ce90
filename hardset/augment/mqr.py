"""MathForge's question reformulation: what the reformulator is asked, and what is taken from its reply."""

import re
from functools import cache
from importlib.resources import files

from hardset.data.problem import Problem
from hardset.rollout.prompts import Messages, render

# Left to itself a model tells the same few stories, so each problem is dealt a theme by its id.
THEMES = (
    "archaeology",
    "astronomy",
    "beekeeping",
    "cartography",
    "city planning",
    "cooking",
    "film making",
    "forestry",
    "libraries and archives",
    "medicine",
    "music",
    "railways",
    "seafaring",
    "sport",
    "textile trade",
    "weather forecasting",
)
_LABEL = re.compile(
    r"\A(?:(?:sure|certainly)\W+)?(?:here(?:'s| is)[^\n:.]*(?:problem|question|version):"
    r"|[#* ]*(?:rewritten |new |harder )?(?:problem|question)\**:\**)\s*",
    re.IGNORECASE,
)


def rewrite_messages(problem: Problem, aspect: str, max_added_words: int) -> Messages:
    """The reformulator sees the question only, so it cannot leak a gold that it was never told."""
    change = render(_template(aspect), theme=THEMES[int(problem.id, 16) % len(THEMES)])
    text = render(_template("rewrite"), question=problem.question, change=change, max_added_words=max_added_words)
    return [{"role": "user", "content": text}]


def rewritten_question(reply: str) -> str:
    """The reply without the label that models put in front, such as "Rewritten problem:"."""
    return _LABEL.sub("", _LABEL.sub("", reply.strip()))


@cache
def _template(name: str) -> str:
    return files(__package__).joinpath(f"templates/{name}.jinja").read_text(encoding="utf-8")
