"""A question's options: finding them in its text, writing them under it, and telling which one a text is."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from string import ascii_uppercase
from typing import NamedTuple

from hardset.verify.math.arithmetic import evaluate
from hardset.verify.math.latex import normalise

LETTERS = tuple(ascii_uppercase)
_LONGEST_VALUE = 200

_SECOND_LABEL = re.compile(r"[Bb2](?<![A-Za-z\d^_.].)[ }*]{0,2}(?:[).:\]\uff09\uff0e\uff1a\u3001]|(?<=\nB )-)")
_FIRST_LABEL = re.compile(_SECOND_LABEL.pattern.replace("Bb2", "Aa1").replace("nB", "nA"))
"""Any list of options has both, so most questions are spared the patterns below."""
_DRAWING = re.compile(r"\[asy\].*?(?:\[/asy\]|\Z)|```.*?(?:```|\Z)", re.DOTALL)
_DRESSED_LABELS = (
    r"\\(?:text\w*|math\w+|mbox|rm)\s?\{[\s\\]*(\(?[A-Za-z][).:])[\s\\,;]*\}",  # \textbf{(A) }, \text{(A)}, \textbf{A.}
    r"(\()\\(?:text\w*|math\w+)\s?\{([A-Z])\}(\))",  # (\mathrm{A})
    r"\*\*(\(?[A-Za-z][).:])\*\*",  # **A)**
)
_DRESSED_LABEL = re.compile("|".join(_DRESSED_LABELS))
_SPACING = re.compile(r"\\q?quad\b|\\hspace\{[^{}]*\}|\\(?:newline|item)\b|<br ?/?>")
# (A), [A], A), A., A: and their full-width forms, with a letter or a number
_OPENING_BRACKET = r"(?<![\w\\'^)\]])(?P<open>[(\[\uff08]) ?"  # the bracket of "(A)", but not of "f(A)"
_NO_BRACKET = r"(?<![^\s,;?$\uff1f\u3002])"  # the start of "A."
_CLOSINGS = (
    r" ?[)\]\uff09]",  # "A)"
    r"[.:](?!(?<=\d.)\d|[a-z]\.)",  # "A.", but not "1.5" or "i.e."
    r"(?<=\n[A-Z]) -(?= )",  # "A - " at the start of a line
    r"[\uff0e\uff1a\u3001]",  # a full-width stop, colon or comma
)
_LABEL = re.compile(
    rf"(?:{_OPENING_BRACKET}|{_NO_BRACKET})(?P<name>[A-Za-z]|\d{{1,2}})(?P<close>{'|'.join(_CLOSINGS)})"
)
_NAMES = (LETTERS, tuple(ascii_uppercase.lower()), tuple(str(number) for number in range(1, len(LETTERS) + 1)))
_AROUND_AN_OPTION = re.compile(r"\A(?:[\s~]|\\[ ,;!])+|(?:[\s~,;]|\\[ ,;!\\]|\\\Z|\n[ \t]*[-*]\Z)+\Z")
_STYLE_COMMAND = r"\\(?:text\w*|math\w+|mbox|left|right|displaystyle)\b"  # \textbf
_GAP_OR_DELIMITER = r"\\[ ,;!()\[\]]|\\?\$"  # \, or \( or $
_MARKDOWN_OR_TIE = r"\*\*|__|[`~]"  # ** or ~
_MARKUP = re.compile(f"{_STYLE_COMMAND}|{_GAP_OR_DELIMITER}|{_MARKDOWN_OR_TIE}")


class ListedOptions(NamedTuple):
    """ListedOptions holds a question that was taken apart at its options."""

    before: str
    labels: Sequence[str]
    texts: list[str]
    after: str
    are_on_lines: bool
    """Whether each option starts a line."""


def with_options(stem: str, options: Sequence[str]) -> str:
    """Write the options under the question, lettered from A."""
    lines = (f"{letter}. {text}" for letter, text in zip(LETTERS, options, strict=False))
    return f"{stem}\n\n" + "\n".join(lines)


def listed_options(question: str) -> ListedOptions | None:
    """Find the longest list of labelled items in a question. Whether they are options is for the caller to judge."""
    if not (_SECOND_LABEL.search(question) and _FIRST_LABEL.search(question)):
        return None
    text = _SPACING.sub(" ", _DRESSED_LABEL.sub(lambda found: f" {''.join(filter(None, found.groups()))} ", question))
    outside_drawings = _DRAWING.sub(lambda found: "\0" * len(found[0]), text)
    styles: dict[tuple[str, str], list[re.Match[str]]] = {}
    for label in _LABEL.finditer(outside_drawings):
        styles.setdefault((label["open"] or "", label["close"].strip()), []).append(label)
    runs = []
    for labels in styles.values():
        at_line_starts = [label for label in labels if _starts_a_line(text, label)]
        for candidates in (at_line_starts, labels):
            for names in _NAMES:
                run = _longest_run(candidates, names)
                if len(run) > 1 and not _ends_a_sentence(text, run[0]):
                    runs.append(run)
    if not runs:
        return None
    # Statements may be numbered above the options that combine them, so letters come first.
    best = max(runs, key=lambda run: (run[0]["name"] == "A", run[0]["name"] == "a", len(run)))
    texts = [_trimmed(text[label.end() : following.start()]) for label, following in pairwise(best)]
    end = _end_of_last_option(outside_drawings, best[-1].end(), has_several_lines=all("\n" in each for each in texts))
    texts.append(_trimmed(text[best[-1].end() : end]))
    if not all(texts):
        return None
    return ListedOptions(
        before=text[: best[0].start()].rstrip("-* \t").rstrip(),
        labels=[label["name"] for label in best],
        texts=texts,
        after=text[end:].strip(),
        are_on_lines=all(_starts_a_line(text, label) for label in best),
    )


def plain(text: str) -> str:
    """Return an option's text without its typography."""
    text = _MARKUP.sub("", unicodedata.normalize("NFC", text)).replace("\\dfrac", "\\frac").replace("\\%", "%")
    text = " ".join(text.split()).rstrip(".").strip("\"' ")
    return text[1:-1].strip() if re.fullmatch(r"\{[^{}]*\}", text) else text


def options_with_text(text: str, options: Sequence[str]) -> list[int]:
    """Return the places of the options that this text is: as written, else in any case, else by its value."""
    for form in (str.strip, plain, _squeezed, _caseless, _value):
        if (wanted := form(text)) not in (None, ""):
            places = [place for place, option in enumerate(options) if form(option) == wanted]
            if places:
                return places
    return []


def _squeezed(text: str) -> str:
    return plain(text).replace(" ", "")


def _caseless(text: str) -> str:
    return plain(text).casefold()


def _value(text: str) -> object:
    return evaluate(normalise(text)) if len(text) <= _LONGEST_VALUE and re.search(r"\d", text) else None


def _starts_a_line(text: str, label: re.Match[str]) -> bool:
    start = max(label.start() - 20, 0)
    return text[start : label.start()].rstrip("-* \t$").endswith("\n")


def _ends_a_sentence(text: str, label: re.Match[str]) -> bool:
    """Say whether the label is really a name at a sentence's end, as in "She leaves town A. Then ..."."""
    return label["close"] == "." and bool(re.search(r"\b(?!is |are )[a-z]+ \$?\Z", text[: label.start()][-20:]))


def _longest_run(labels: Sequence[re.Match[str]], names: Sequence[str]) -> list[re.Match[str]]:
    """Return the labels that count up from the first name. Of two runs that are as long, the later is the list."""
    longest: list[re.Match[str]] = []
    starts = [place for place, label in enumerate(labels) if label["name"] == names[0]]
    for start in starts[-8:]:
        run: list[re.Match[str]] = []
        for label in labels[start:]:
            if len(run) < len(names) and label["name"] == names[len(run)]:
                run.append(label)
        if len(run) >= len(longest):
            longest = run
    return longest


def _end_of_last_option(text: str, start: int, has_several_lines: bool) -> int:
    """Return where the last option ends.

    It ends with its line or, where the others have several, its paragraph. An instruction may follow that.
    """
    line = re.compile(r"\s*[^\n]*(?:\n[^\n]+)*" if has_several_lines else r"\s*[^\n]*").match(text, start)
    return line.end() if line else len(text)


def _trimmed(option: str) -> str:
    """Strip the separators, and the end of a formula that began in another option, as in $(A) 1 (B) 2$."""
    option = _AROUND_AN_OPTION.sub("", option)
    if re.fullmatch(r"[^$]*\$\s*\$?|\$\s[^$]*", option) and not option.endswith("\\$"):
        option = _AROUND_AN_OPTION.sub("", option.replace("$", ""))
    for opening, closing in (("\\[", "\\]"), ("\\(", "\\)")):
        if option.endswith(closing) and opening not in option:
            option = _AROUND_AN_OPTION.sub("", option.removesuffix(closing))
    return option
