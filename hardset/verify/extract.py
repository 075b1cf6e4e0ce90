"""Finding the part of a response that is its answer."""

import re

_BOX = re.compile(r"\\(?:boxed|fbox)\s*(?:(\{)|(?<=\s)([^\s$]+))")
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_MARKED = re.compile(r"<answer>([^<]*(?:<(?!/?answer>)[^<]*)*)</answer>|^####[ \t]*(\S.*)\s*\Z", re.MULTILINE)
# A closing dollar has no space before it and no digit after it. An opening one with no such partner is money.
_FORMULA_OR_MONEY = re.compile(
    r"(\$\$[^$]+\$\$|(?<!\\)\$(?!\d)[^$]+\$|(?<!\\)\$[^$\n]*[^\s$\\]\$(?!\d))|\\?\$(?=\.?\d)"
)


def split_reasoning(text: str) -> tuple[str, str]:
    """(reasoning, reply). The opening tag may have been in the prompt; a thought never closed leaves no reply."""
    thought, closed, reply = text.rpartition("</think>")
    if closed:
        return thought.strip().removeprefix("<think>").strip(), reply.strip()
    if text.lstrip().startswith("<think>"):
        return text.strip().removeprefix("<think>").strip(), ""
    return "", text


def last_box(text: str) -> str | None:
    """What the last `\\boxed{...}` holds, or None if there is no box or it never closes."""
    boxes = list(_BOX.finditer(text))
    if not boxes:
        return None
    box = boxes[-1]
    if box[2]:
        return box[2].rstrip(".,")
    depth = 1
    for brace in _BRACE.finditer(text, box.end()):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            return text[box.end() : brace.start()].strip()
    return None


def marked_answer(text: str) -> str | None:
    """An answer that the text marks as final: in a box, in answer tags, or on a last line after `####`."""
    if (boxed := last_box(text)) is not None:
        return boxed
    marks = _MARKED.findall(text)
    return "".join(marks[-1]).strip() if marks else None


def without_money_signs(text: str) -> str:
    """Drop the `$` of amounts, which would otherwise pair up as if they enclosed a formula."""
    return _FORMULA_OR_MONEY.sub(lambda found: found[1] or "", text)


def formula_spans(text: str) -> list[tuple[int, int]]:
    """Where the text is inside dollar-delimited mathematics."""
    return [found.span() for found in _FORMULA_OR_MONEY.finditer(text) if found[1]]
