"""The two parts of a code problem: an opening that may be retold, and a specification that may not."""

import re

_HEADING = (
    r"(?:(?:sample|example|standard) )?(?:inputs?|outputs?)(?: ?(?:/|and|&) ?output)?"  # Sample Input, Input/Output
    r"(?: (?:format|specification|description|data))?"  # the "Format" of "Input Format"
    r"|examples?|samples?|constraints?|limits?|restrictions?|interaction"
    r"|function (?:signature|description)|arguments|parameters|returns|test cases?|subtasks?|scoring"
)
# "-----Input-----", or "**Example 1:**"
_HEADING_LINE = rf"^[-#*=_\[ \t]*(?:{_HEADING})(?: ?#?\d+)?[ \t]*(?:[-#*=_\]: \t]*$|[*_]*:)"
# ">>> add(1, 2)", or "def add("
_CODE_LINE = (
    r"^[ \t]*(?:```|>>>|assert\b|def \w+\(|class \w+[:(]|from \w+ import |import \w+$|It should pass this test)"
)
# "The first line has an integer n."
_LINE_ON_THE_FORMAT = r"^.*\b(?:(?:first|only|single|next) line|standard (?:input|output)|stdin|stdout)\b"
_SPECIFICATION = re.compile(f"{_HEADING_LINE}|{_CODE_LINE}|{_LINE_ON_THE_FORMAT}", re.IGNORECASE | re.MULTILINE)


def split_statement(question: str) -> tuple[str, str]:
    """Return the question's opening and its specification.

    The specification runs from the first heading, example or piece of code. With none, it is the whole question.
    """
    found = _SPECIFICATION.search(question)
    if not found:
        return "", question
    return question[: found.start()].rstrip(), question[found.start() :]


def opening_of(reply: str) -> str:
    """Return the reply up to any specification, which models repeat even when asked not to."""
    found = _SPECIFICATION.search(reply)
    opening = reply[: found.start()] if found else reply
    return re.sub(r"\n[^\w\n]*specification\W*\Z", "", opening, flags=re.I).strip()
