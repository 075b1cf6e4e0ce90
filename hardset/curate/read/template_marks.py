"""Taking a question out of a chat template that was rendered into its text."""

import re
from typing import NamedTuple


class _Frame(NamedTuple):
    """A _Frame holds a template's marks. The user's turn stands between `start` and the first `end` after that."""

    start: re.Pattern[str]
    end: re.Pattern[str]
    needs: re.Pattern[str] | None = None
    """A pattern that the text must also have if the marks are plain words, which may be part of the problem."""


def _frame(start: str, end: str, needs: str | None = None) -> _Frame:
    return _Frame(re.compile(start), re.compile(end), re.compile(needs) if needs else None)


_BAR = r"[|\uff5c]"
_FRAMES = (
    _frame(r"<\|im_start\|>user(?:<\|im_sep\|>)?", r"<\|im_(?:end|start)\|>"),  # ChatML: Qwen, SmolLM, Phi-4
    _frame(r"<\|(?:start_header_id|header_start)\|>user<\|\w+\|>", r"<\|eot(?:_id)?\|>"),  # Llama 3 and 4
    _frame(r"\[INST\](?:\s{0,9}<<SYS>>(?s:.{0,4000}?)<</SYS>>)?", r"\[/INST\]"),  # Llama 2, Mistral
    _frame(r"<start_of_turn>user", r"<end_of_turn>"),  # Gemma
    _frame(r"<\|start\|>user<\|message\|>", r"<\|end\|>"),  # gpt-oss
    _frame(r"<\|start_of_role\|>user<\|end_of_role\|>", r"<\|end_of_text\|>"),  # Granite
    _frame(rf"(?i)<{_BAR}user{_BAR}>", rf"(?i)<{_BAR}(?:assistant|end){_BAR}>|</s>"),  # DeepSeek, GLM, Phi-3, Tulu
    # R1-Zero's "A conversation between User and Assistant. ... User: ... Assistant:"
    _frame(
        r"\bUser:", r"\bAssistant:", needs=r"(?i)\A.{0,40}\b(?:conversation|chat) between (?:an? |the )?(?:\w+ )?user"
    ),
    _frame(
        r"\A(?:User|Human):",
        r"\s(?:Assistant|AI):(?=\s{0,9}(?:<think>\s{0,9})?\Z)",
        needs=r"(?:Assistant|AI):\s*(?:<think>\s*)?\Z",
    ),
    # Alpaca's and LiveCodeBench's headings
    _frame(
        r"### ?(?:Instruction|Question|Problem):",
        r"\n### ?(?:Response|Answer|Solution):",
        needs=r"\n### ?(?:Response|Answer|Solution):[^\n]{0,80}\s{0,9}\Z",
    ),
    _frame(
        r"\A(?:Question|Problem|Q):",
        r"\n(?:Answer|Solution|A):(?=\s{0,9}\Z)",
        needs=r"\n(?:Answer|Solution|A):\s{0,9}\Z",
    ),
)
_SWITCH = re.compile(r"(?:\A|(?<=\s))/(?:no_?think|think)(?=\s|\Z)")  # /think or /no_think
_START_TOKEN = rf"<s>|<bos>|<{_BAR}begin[\w\u2581]{{0,20}}{_BAR}>"  # <|begin_of_text|>
_EMPTY_THINKING = r"<think>(?:\s{0,9}</think>)?"  # <think> or <think></think>
_END_TOKEN = rf"</s>|<{_BAR}(?:end|eot|im_end)[\w\u2581]{{0,20}}{_BAR}>"  # <|im_end|>
_AT_THE_ENDS = re.compile(rf"\A(?:{_START_TOKEN})|(?:{_EMPTY_THINKING}|{_END_TOKEN})\Z")
ANY_MARK = re.compile(
    rf"<{_BAR}[\w\u2581]{{3,30}}{_BAR}>"  # <|im_start|>
    r"|\[/?INST\]|<(?:start|end)_of_turn>"  # Llama 2's and Gemma's marks
    r"|(?<!\S)/no_?think\b"  # /no_think
    r"|conversation between User"  # R1-Zero's template
)
_CUES = ("<", "[INST]", "think", "Assistant:", "### ")
_SPEAKER = re.compile(r"\Auser: (?!.*\b(?:user|assistant):)", re.DOTALL)
_HEADING = re.compile(r"^(?:(?P<asks>Question|Problem|Q)|Answer|Solution|A):", re.MULTILINE)
_FIRST_HEADINGS = ("Question:", "Problem:", "Q:")


def without_marks(text: str) -> str:
    """Return the user's turn of a rendered chat template, or the text as it is if it has no marks."""
    if text.startswith(_FIRST_HEADINGS):
        text = _without_worked_examples(text)
    elif text.startswith("user: "):
        text = _SPEAKER.sub("", text)
    if not (text.endswith(":") or any(map(text.__contains__, _CUES))):  # most questions are spared the patterns
        return text
    for frame in _FRAMES:
        starts = list(frame.start.finditer(text))
        if len(starts) == 1 and (frame.needs is None or frame.needs.search(text)):  # several turns are left to be seen
            (start,) = starts
            end = frame.end.search(text, start.end())
            text = text[start.end() : end.start() if end else None].strip()
            if "Instruction" in start.group():
                text = text.replace("\n\n### Input:\n", "\n\n")
    return _AT_THE_ENDS.sub("", _SWITCH.sub("", text).strip()).strip()


def from_last_user_turn(text: str) -> str:
    """Cut off the turns that come before the user's last one, such as worked examples, if tokens mark them."""
    marked = (frame for frame in _FRAMES if frame.needs is None)
    starts = (start.start() for frame in marked for start in frame.start.finditer(text))
    return text[max(starts, default=0) :]


def _without_worked_examples(text: str) -> str:
    """Take the last question of a few-shot prompt: "Question: ... Answer: ... Question: ...", perhaps "Answer:"."""
    headings = list(_HEADING.finditer(text))
    end = len(text)
    if not text[headings[-1].end() :].strip():  # the last heading is left for the model to fill in
        end = headings.pop().start()
    takes_turns = all(bool(heading["asks"]) == (place % 2 == 0) for place, heading in enumerate(headings))
    if len(headings) < 3 or not (takes_turns and headings[-1]["asks"]):
        return text
    return text[headings[-1].end() : end].strip()
