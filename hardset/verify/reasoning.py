"""Telling a model's thinking from its reply."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from hardset.verify.turns import NEXT_TURN, without_last_tokens


class Format(NamedTuple):
    """A Format says how one family of models marks its thinking. The marks are regular expressions."""

    sign: str
    """Plain text without which the marks are not looked for. It spares most replies every pattern."""
    opening: str
    closing: str
    """The mark that ends the thinking, together with the mark that opens the reply, if there is one."""


def _exactly(sign: str, opening: str, *closings: str) -> Format:
    return Format(sign, re.escape(opening), "|".join(map(re.escape, closings)))


FORMATS = {
    # DeepSeek, Qwen, GLM, Kimi K2, Nemotron, OLMo, Step and most others. ERNIE goes on with <response>, and Hunyuan
    # may add a suffix, as in <think:6124c78e>.
    "think": Format("think", r"<think(?::\w{1,40})?>", r"</think(?::\w{1,40})?>(?:\s{0,9}<response>)?"),
    "LongCat": _exactly("think", "<longcat_think>", "</longcat_think>"),
    "Apertus": _exactly("<|", "<|inner_prefix|>", "<|inner_suffix|>"),
    "Solar": _exactly("<|", "<|think|>", "<|content|>"),
    "Seed-OSS": _exactly("think", "<seed:think>", "</seed:think>"),
    "MiniMax M3": _exactly("think", "<mm:think>", "</mm:think>"),
    "K2 Horizon": Format("think", r"<ifm\|think(?:_fast|_faster)?>", r"</ifm\|think(?:_fast|_faster)?>"),
    "Mistral": _exactly("THINK]", "[THINK]", "[/THINK]"),
    "Kimi-VL": _exactly("◁", "◁think▷", "◁/think▷"),
    "Kimi K3": Format("<|", r"<\|open\|> ?think ?<\|sep\|>", r"<\|(?:close\|> ?think|open\|> ?response) ?<\|sep\|>"),
    "Gemma 4": Format("channel", r"<\|channel>(?:thought\n)?", r"<channel\|>"),
    "Cohere": _exactly("<|", "<|START_THINKING|>", "<|END_THINKING|>", "<|START_RESPONSE|>", "<|START_TEXT|>"),
    "PLaMo": _exactly("<|", "<|plamo:begin_think:plamo|>", "<|plamo:end_think:plamo|>"),
    "Inkling": _exactly("<|", "<|content_thinking|>", "<|content_text|>"),
    "OpenThoughts": _exactly("<|", "<|begin_of_thought|>", "<|end_of_thought|>", "<|begin_of_solution|>"),
    "Muse": Format("<|", r"(?:to=self|\A|<\|start\|>assistant)<\|message\|>", r"to=(?:user|commentary)<\|message\|>"),
    "gpt-oss": Format(
        "<|",
        r"(?:<\|channel\|>|\A(?=\w{8,10}<\|))(?:analysis|commentary)(?:<\|message\|>)?",
        r"(?:<\|end\|><\|start\|>assistant)?<\|channel\|>final(?: ?<\|constrain\|>\w{1,20})? ?<\|message\|>",
    ),
    "Granite": Format(
        "my thought process:", r"\A\s*Here(?: is|'s) my thought process:", r"Here(?: is|'s) my response:"
    ),
    # What is left of the marks when special tokens are skipped: "analysisAdd them.assistantfinalIt is 4."
    "gpt-oss, as words": Format(
        "analysis", r"\A\s*analysis(?![\s:,.;=_])|assistant(?:analysis|commentary)", "assistantfinal"
    ),
    "gpt-oss, opened in the prompt": _exactly("assistantfinal", "assistantanalysis", "assistantfinal"),
    "Muse, as words": Format("to=self", r"\A\s*to=self|assistant to=self", "assistant to=user"),
}
ASKED_FOR = ("<thinking>", "<thought>", "<reasoning>", "<THINK>")
"""Tags that a model writes because a prompt asks for them. A user's grader may check that it did, so they stay in the
stored reply, and only the built-in graders take them for thinking."""

_QUOTES = ("''", '""', "``")


def split_reasoning(text: str, own_marks: str | None = None, with_asked_for: bool = False) -> tuple[str, str]:
    """Return the thinking and the reply. `own_marks` is the setting `thinking_marks`.

    The reply begins after the last closing mark, whose opening may have been in the prompt. It ends at a thought that
    is never closed.
    """
    start, end, found = 0, len(text), []
    for sign, formats in _formats_by_sign(own_marks, with_asked_for, "<" in text):
        if sign in text:
            found += [marks for marks in map(_pattern, formats) if marks.search(text)]
    for marks in found:
        own_start, own_end = _reply_span(text, marks)
        start, end = max(start, own_start), min(end, own_end)
    if (start, end) == (0, len(text)):
        return "", text
    thinking = text[:start] + text[max(start, end) :]
    for marks in found:
        thinking = marks.sub("", thinking)
    return thinking.strip(), without_last_tokens(text[start:end]).lstrip("\r\n")


def decode(tokenizer: Any, tokens: list[int]) -> str:
    """Decode a completion without its special tokens, unless some of them mark thinking, as Mistral's do."""
    return marked_text(tokenizer, tokens) or str(tokenizer.decode(tokens, skip_special_tokens=True))


def marked_text(tokenizer: Any, tokens: list[int]) -> str | None:
    """Decode a completion with its special tokens, or return None if it has no marks of thinking."""
    text = str(tokenizer.decode(tokens, skip_special_tokens=False))
    _, reply = split_reasoning(text)
    return None if reply == text else text


def _reply_span(text: str, marks: re.Pattern[str]) -> tuple[int, int]:
    """Return where the reply starts and ends, going by one format alone."""
    start, opened_at = 0, None
    for mark in _unquoted(marks, text):
        if mark["closes"] is not None:
            start, opened_at = mark.end(), None
        elif opened_at is None:
            opened_at = mark.start()
            if start and NEXT_TURN.search(text, start, opened_at):  # this thought is about another question
                break
    return start, len(text) if opened_at is None else opened_at


def _unquoted(marks: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """Yield the marks in the text, except one that is only spoken of, as in `print("<think>")`."""
    for mark in marks.finditer(text):
        before, after = text[mark.start() - 1 : mark.start()], text[mark.end() : mark.end() + 1]
        if before + after not in _QUOTES:
            yield mark


@cache
def _formats_by_sign(
    own_marks: str | None, with_asked_for: bool, may_have_tags: bool
) -> list[tuple[str, list[Format]]]:
    """Group the formats to look for by their `sign`.

    Most replies have no angle bracket, and are spared the search for every sign that is part of a tag.
    """
    marks = own_marks.split(",") if own_marks else []
    own = [_exactly("", opening, closing) for opening, closing in zip(marks[::2], marks[1::2], strict=True)]
    asked_for = [_exactly(tag[1:], tag, f"</{tag[1:]}") for tag in ASKED_FOR if with_asked_for]
    formats: dict[str, list[Format]] = {}
    for each in (*FORMATS.values(), *asked_for, *own):
        if may_have_tags or each in own or "<" not in each.opening:
            formats.setdefault(each.sign, []).append(each)
    return list(formats.items())


@cache
def _pattern(marks: Format) -> re.Pattern[str]:
    """Compile a pattern that matches either mark. The empty group `closes` tells them apart."""
    return re.compile(f"(?:{marks.closing})(?P<closes>)|{marks.opening}")
