"""Finding the part of a reply that is its answer. The gold never guides this, except by how many parts it has."""

import re

from hardset.verify.math.arithmetic import evaluate
from hardset.verify.math.chinese import ANNOUNCES
from hardset.verify.math.latex import LIST, has_prose, normalise, split
from hardset.verify.math.markdown import without_decorations, without_markdown
from hardset.verify.math.prose import DENIED, HEDGE, MENTION, Span, bare, only_joins, plain_answer, rival_after

_MOST_BOXES = 64
_TAIL = 2000
"""How much of the end of a reply is searched for an answer in plain text."""

_BOX = re.compile(r"\\(?:boxed|fbox|framebox)(?:\s{0,9}(\{)| ([^\s$]+))")
_PLAIN_TO_THE_CLOSE = re.compile(r"([^{}\\]{0,200}+)\}")  # the "42}" of \boxed{42}
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_UNBROKEN = re.compile(r"\A[!-~]*")
_NAME_BEFORE = re.compile(r"(?<![\w\\])([a-zA-Z](?:_\w|_\{\w+\})?)\s*=\s*\Z")


def final_answer(reply: str, parts: int, strict: bool, question: str) -> str | None:
    """Return the answer that the reply commits to. Several that it offers side by side come back as one list."""
    if (tagged := tagged_answer(reply)) is not None:
        return boxed_answer(tagged, parts) or _in_tags(tagged, parts, question)
    if boxes := _final_boxes(reply, parts):
        return without_decorations(_listed(reply, boxes)) + rival_after(reply, boxes[-1].end)
    if strict or (_BOX.search(reply) and last_box(reply) is None):  # a box that never closes was cut off
        return None
    return plain_answer(_tail(reply), parts, question)


def _tail(text: str) -> str:
    """Return the end of a long text, without the word or number that the cut falls in."""
    return text if len(text) <= _TAIL else _UNBROKEN.sub("", text[-_TAIL:])


def _in_tags(tagged: str, parts: int, question: str) -> str | None:
    """Read what answer tags hold, which may be a value or a few sentences."""
    if len(tagged) <= _TAIL:
        tagged = without_markdown(tagged).strip()
    found = MENTION.search(tagged[:_TAIL])
    is_a_sentence = found and has_prose(tagged if "\n" in tagged else tagged[: found.start()])
    if not (is_a_sentence or ANNOUNCES.search(tagged)):
        return tagged or None
    return _rival_claims(_tail(tagged)) or plain_answer(_tail(tagged), parts, question) or tagged


def _rival_claims(text: str) -> str | None:
    """List the values of closing sentences that differ in nothing else, as in "It is 11. It is 12."."""
    sentences = re.split(r"(?<=\.)\s", text)[-2:]
    values = [MENTION.findall(sentence) for sentence in sentences]
    frames = {MENTION.sub("", sentence).strip().rstrip(".") for sentence in sentences}
    are_rivals = len(frames) == 1 and [len(each) for each in values] == [1, 1]
    return ", ".join(bare(value) for (value,) in values) if are_rivals else None


def boxed_answer(text: str, parts: int = 1) -> str | None:
    boxes = _final_boxes(text, parts)
    return _listed(text, boxes) if boxes else None


def all_boxes(text: str) -> list[str]:
    boxes = (_read_box(text, opening) for opening in list(_BOX.finditer(text))[-_MOST_BOXES:])
    return [box.text for box in boxes if box]


def last_box(text: str) -> str | None:
    """Return what the last `\\boxed{...}` holds, or None if there is no box or it never closes."""
    openings = list(_BOX.finditer(text))
    box = _read_box(text, openings[-1]) if openings else None
    return box.text if box else None


def tagged_answer(reply: str) -> str | None:
    """Return what the last `<answer>` tags hold, listed with what any tags just before them hold."""
    before, closed, _ = reply.rpartition("</answer>")
    before, opened, inside = before.rpartition("<answer>")
    if not (closed and opened):
        return None
    earlier, closed, gap = before.rpartition("</answer>")
    rival = earlier.rpartition("<answer>")[2].strip() if closed and _stand_together(gap) else ""
    return ", ".join(dict.fromkeys(filter(None, (rival, inside.strip()))))


def _read_box(text: str, opening: re.Match[str]) -> Span | None:
    if without_braces := opening[2]:  # \boxed 5
        return Span(*opening.span(), without_braces.rstrip(".,"))
    if plain := _PLAIN_TO_THE_CLOSE.match(text, opening.end()):  # most boxes hold no brace and no command
        return Span(opening.start(), plain.end(), plain[1].strip())
    depth = 1
    for brace in _BRACE.finditer(text, opening.end(), opening.end() + 20_000):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            return Span(opening.start(), brace.end(), text[opening.end() : brace.start()].strip())
    return None


def _final_boxes(text: str, parts: int) -> list[Span]:
    """Return the last box, with those beside it. An earlier one that was followed by more work is superseded."""
    chosen: list[Span] = []
    for opening in reversed(list(_BOX.finditer(text))[-_MOST_BOXES:]):
        box = _read_box(text, opening)
        if box is None and not chosen:
            break
        if box is None or not box.text or (chosen and box.end > chosen[0].start):
            continue
        before = text[max(box.start - 20, 0) : box.start]
        if DENIED.search(before):
            continue
        if before.endswith("-") and re.search(r"[$=(] ?-\Z", before):
            box = box._replace(start=box.start - 1, text=f"-({box.text})")
        # The parts of an answer may be boxed a sentence apart, unless the last box lists them itself.
        is_whole = chosen and (len(chosen) >= parts or len(split(normalise(chosen[-1].text[:_TAIL]), LIST)) > 1)
        if is_whole and not _stand_together(text[box.end : chosen[0].start]):
            break
        chosen.insert(0, box)
    return chosen


def _listed(text: str, boxes: list[Span]) -> str:
    """Join the boxes into one list, each with its name, and without a value that is only written again another way."""
    if len(boxes) == 1:
        return boxes[0].text
    items: dict[object, str] = {}
    for box in boxes:
        name = _NAME_BEFORE.search(text[max(box.start - 20, 0) : box.start])
        item = f"{name[1]} = {box.text}" if name and "=" not in box.text else box.text
        value = evaluate(normalise(item[:_TAIL]))
        items.setdefault(item if value is None else value, item)
    return ", ".join(items.values())


def _stand_together(gap: str) -> bool:
    return len(gap) <= 60 and bool(re.search(HEDGE, gap, re.IGNORECASE) or only_joins(gap))
