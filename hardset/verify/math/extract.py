"""Finding the part of a reply that is its answer. The gold never guides this, except by how many parts it has."""

import re
from typing import NamedTuple

from hardset.verify.math.latex import LIST, has_prose, normalise, split
from hardset.verify.math.quantities import NUMBER_WORDS

_MOST_BOXES = 64
_TAIL = 2000
"""How much of the end of a reply is searched for an answer in plain text."""

_BOX = re.compile(r"\\(?:boxed|fbox)(?:\s{0,9}(\{)| ([^\s$]+))")
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_HEDGE = r"\b(?:or|alternatively|maybe|perhaps|possibly)\b"
_NOT_A_WORD = re.compile(r"\\[a-zA-Z]+|\band\b|\b[a-zA-Z](?:_\S+?)?\s*=|[\W_]")
_NAME_BEFORE = re.compile(r"(?<![\w\\])([a-zA-Z](?:_\w|_\{\w+\})?)\s*=\s*\Z")

# A closing dollar has no space before it and no digit after it. An opening one with no such partner is money.
_FORMULA = (
    r"\$\$[^$]+\$\$|(?<!\\)\$(?!\.?\d)[^$]+\$|(?<!\\)\$[^$\n]*[^\s$\\]\$(?!\d)|\\\([\s\S]{1,999}?\\\)"
    r"|(?<!\\)\\\[[\s\S]{1,999}?\\\]"
)
_FORMULAS = re.compile(_FORMULA)
_NUMBER = (
    r"(?:(?<![\w)])[-\u2212])?(?:\\?\$)?(?<![\w.])(?:\d{1,2}:\d\d(?:\s?[apAP]\.?[mM]\b)?|(?:\d+ )?\d+/\d+"
    r"|\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d*\.\d+|\d+)(?:e-?\d+|[a-z]+|\s?%|\s(?:percent|hundred|thousand|[mb]illion)\b)?"
)
_LOOSE_LATEX = r"(?<!\S)(?=[^\s$]*(?:\\[a-z]|\^|[√π]))[^\s$]*[^\s$.,;]"
_MENTION = re.compile(f"{_FORMULA}|{_LOOSE_LATEX}|{_NUMBER}")
_ANNOUNCED = re.compile(r"(?i:\banswers?\**(?: (?:is|are|would be|should be)\b|\s*[:=]))[*:\s]*|^(?:A:|####)\s*", re.M)
_SENTENCE_END = re.compile(r"\n|(?<=[.!?])\s+(?=[A-Z])")
_DENIED = re.compile(r"(?:\bnot|n't|\bnever|\brather than|\binstead of)(?: be| equal to)?[\s*]*\Z", re.IGNORECASE)
_BOUNDED = re.compile(r"\b(?:(?:more|less|fewer|greater) than|between \S+ and)[\s*]*\Z", re.IGNORECASE)


class _Span(NamedTuple):
    start: int
    end: int
    text: str


def final_answer(reply: str, parts: int = 1, strict: bool = False) -> str | None:
    """The answer that the reply commits to. Several that it offers side by side come back as one list."""
    tagged = _tagged(reply)
    if tagged is not None:
        boxed = _boxed(tagged, parts)
        return (
            boxed
            or (_plain(tagged, parts) if has_prose(tagged) and len(tagged.split()) > 3 else None)
            or tagged
            or None
        )
    if _BOX.search(reply) and ((boxed := _boxed(reply, parts)) or last_box(reply) is None):
        return boxed  # None for a box that never closes: the reply was cut off
    return None if strict else _plain(reply[-_TAIL:], parts)


def last_box(text: str) -> str | None:
    """What the last `\\boxed{...}` holds, or None if there is no box or it never closes."""
    openings = list(_BOX.finditer(text))
    box = _read_box(text, openings[-1]) if openings else None
    return box.text if box else None


def formula_spans(text: str) -> list[tuple[int, int]]:
    return [found.span() for found in _FORMULAS.finditer(text)]


def _tagged(reply: str) -> str | None:
    before, closed, _ = reply.rpartition("</answer>")
    _, opened, inside = before.rpartition("<answer>")
    return inside.strip() if closed and opened else None


def _read_box(text: str, opening: re.Match[str]) -> _Span | None:
    if opening[2]:
        return _Span(*opening.span(), opening[2].rstrip(".,"))
    depth = 1
    for brace in _BRACE.finditer(text, opening.end(), opening.end() + 20_000):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            return _Span(opening.start(), brace.end(), text[opening.end() : brace.start()].strip())
    return None


def _boxed(text: str, parts: int) -> str | None:
    """The last box, with those that stand beside it. An earlier one that was followed by more work is superseded."""
    chosen: list[_Span] = []
    for opening in reversed(list(_BOX.finditer(text))[-_MOST_BOXES:]):
        box = _read_box(text, opening)
        if box is None and not chosen:
            return None
        if box is None or not box.text or (chosen and box.end > chosen[0].start):
            continue
        # The parts of an answer may be boxed a sentence apart, unless the last box lists them itself.
        is_whole = chosen and (len(chosen) >= parts or len(split(normalise(chosen[-1].text[:_TAIL]), LIST)) > 1)
        if is_whole and not _stand_together(text[box.end : chosen[0].start]):
            break
        chosen.insert(0, box)
    if len(chosen) < 2:
        return chosen[0].text if chosen else None
    names = [_NAME_BEFORE.search(text[max(box.start - 20, 0) : box.start]) for box in chosen]
    named = [
        f"{name[1]} = {box.text}" if name and "=" not in box.text else box.text
        for name, box in zip(names, chosen, strict=True)
    ]
    return ", ".join(dict.fromkeys(named))


def _stand_together(gap: str) -> bool:
    if len(gap) > 60:
        return False
    if re.search(_HEDGE, gap, re.IGNORECASE):
        return True
    return not _NOT_A_WORD.sub("", gap) and not re.search(r"\\(?:Rightarrow|implies|therefore|to)\b|^\W*=", gap)


def _plain(text: str, parts: int) -> str | None:
    text = text.strip()
    announcements = list(_ANNOUNCED.finditer(text))
    if announcements and (stated := _stated(text[announcements[-1].end() :], parts)):
        return stated
    if "\n" not in text and not has_prose(text) and not _FORMULAS.search(text):
        return text.rstrip(".") or None  # the reply is nothing but an answer
    mentions = [span for span in _mentions(text) if re.search(r"[\d\\π]", _bare(span.text))]
    last_sentence = _SENTENCE_END.split(text)[-1]
    if not mentions or mentions[-1].end <= len(text) - len(last_sentence):
        words = [found for found in NUMBER_WORDS.finditer(last_sentence.lower()) if _is_a_count(found)]
        if words:
            return words[-1][0]
    if not mentions:
        return text.rstrip(".!") if len(text.split()) <= 3 else None
    return _with_neighbours(text, mentions[::-1], parts)


def _stated(rest: str, parts: int) -> str | None:
    """The answer that follows "the answer is"."""
    opening = _FORMULAS.match(rest)
    end = _SENTENCE_END.search(rest, opening.end() if opening else 0)
    sentence = rest[: end.start() if end else None].strip().rstrip(".*")
    if not has_prose(sentence) and not _FORMULAS.search(sentence):
        return sentence
    equals = [
        at for at in re.finditer("=", sentence) if not any(a < at.start() < b for a, b in formula_spans(sentence))
    ]
    if equals and parts == 1:
        sentence = sentence[equals[-1].end() :]
    if mentions := _mentions(sentence):
        return _with_neighbours(sentence, mentions, parts)
    return sentence if len(sentence.split()) <= 4 else None


def _mentions(text: str) -> list[_Span]:
    found = (_Span(*match.span(), match[0]) for match in _MENTION.finditer(text))
    return [span for span in found if not _DENIED.search(text[max(span.start - 20, 0) : span.start])]


def _with_neighbours(text: str, mentions: list[_Span], parts: int) -> str:
    """The first of `mentions`, with the next ones if they are alternatives to it or further parts of the answer."""
    chosen = mentions[:1]
    if bound := _BOUNDED.search(text[max(chosen[0].start - 30, 0) : chosen[0].start]):
        return bound[0] + _bare(chosen[0].text)
    for span in mentions[1:]:
        gap = text[min(span.end, chosen[-1].end) : max(span.start, chosen[-1].start)]
        hedged = len(gap) <= 24 and re.search(rf"{_HEDGE}[\s,]*(?:it is |it's |even )?\Z", gap, re.IGNORECASE)
        if not (hedged or (parts > 1 and not _NOT_A_WORD.sub("", gap))):
            break
        chosen.append(span)
    return ", ".join(_bare(span.text) for span in sorted(chosen))


def _bare(mention: str) -> str:
    return re.sub(r"\A\\[(\[]|\\[)\]]\Z", "", mention.strip("$*")).strip()


def _is_a_count(word: re.Match[str]) -> bool:
    """ "One" is as often a pronoun, and "half" or "twice" a manner of speaking."""
    if word[0] == "one":
        return bool(re.search(r"\b(?:is|equals|only|exactly) \Z", word.string[: word.start()]))
    return not re.match("half|twice|thrice|doubl|tripl", word[0]) and not _DENIED.search(word.string[: word.start()])
