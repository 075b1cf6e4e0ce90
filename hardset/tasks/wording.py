"""What several math filters look for in the text of a question or a gold."""

import re
from functools import lru_cache

from hardset.data.problem import Problem

VERBS = "find|compute|calculate|determine|evaluate|simplify|solve|express|estimate|derive|write|give|state|count|list"
ASKS = re.compile(rf"\?|\b(?:{VERBS}|what is|how many)\b", re.IGNORECASE)
PART_ASKS = re.compile(
    rf"\?|(?:^|[.,;:]\s)\s*(?:then |hence |also )?(?:{VERBS}|prove|show that|what|how)\b", re.IGNORECASE
)
"""A question mark, or a request at the start of a clause."""
_ASYMPTOTE = r"\[asy\].*?(?:\[/asy\]|\Z)"  # [asy] draw(A--B); [/asy]
_TIKZ = r"\\begin\{(?:tikz)?picture\}.*?(?:\\end\{\w*picture\}|\Z)"  # \begin{tikzpicture} ... \end{tikzpicture}
DRAWING = re.compile(f"{_ASYMPTOTE}|{_TIKZ}", re.DOTALL)
_MARKUP = re.compile(r"\\(?:text\w*|math\w+|mbox|boxed|operatorname)\b|\\[ ,;!]|[${}*~]")


_in_lower_case = lru_cache(maxsize=1)(str.lower)  # each filter asks in turn


def mentions(problem: Problem, *words: str) -> bool:
    """Test quickly for any of some lower-case words, which spares most problems a slow pattern."""
    question = _in_lower_case(problem.question)
    for word in words:  # noqa: SIM110 (this runs several times for every row, and a loop is faster than any)
        if word in question:
            return True
    return False


def plain(text: str) -> str:
    """Remove the LaTeX and Markdown that only dress a text, as in `$\\textbf{(A)}$`."""
    return _MARKUP.sub("", text).strip()
