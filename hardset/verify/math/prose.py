"""Reading a final answer out of plain text."""

import re
from typing import NamedTuple

from hardset.verify.math import chinese
from hardset.verify.math.latex import PLAIN_NUMBER, has_prose
from hardset.verify.math.markdown import without_markdown
from hardset.verify.math.quantities import NUMBER_WORDS

_LONGEST_BARE_ANSWER = 1500
"""The longest text that may be an answer as a whole. A longer one may be only the end of a reply."""

HEDGE = r"\b(?:or|alternatively|maybe|perhaps|possibly)\b"
_NEGATION = r"(?=[nri])(?:\bnot|n't|\bnever|\brather than|\binstead of)"  # its first letter rules most places out fast
DENIED = re.compile(rf"{_NEGATION}(?: be| equal to)?[\s*$]*\Z", re.IGNORECASE)

_IN_DOUBLE_DOLLARS = r"\$\$[^$]++\$\$"  # $$x + 1$$
_DOLLARS_WITHOUT_A_DIGIT_FIRST = r"(?<!\\)\$(?!\.?\d)[^$]++\$"  # $x + 1$
# A closing dollar has no space before it and no digit after it. An opening one with no such partner is money.
_DOLLARS_SURELY_CLOSED = r"(?<!\\)\$[^$\n]*[^\s$\\]\$(?!\d)"  # $2 + x$, but not "$2 and $3"
_IN_DOLLARS = f"{_IN_DOUBLE_DOLLARS}|{_DOLLARS_WITHOUT_A_DIGIT_FIRST}|{_DOLLARS_SURELY_CLOSED}"
# The search for the end stops at the next opening, so no text is read twice.
_INLINE_FORMULA = r"\\\((?:[^\\]++|\\(?![()]))++\\\)"  # \(x\)
_DISPLAYED_FORMULA = r"(?<!\\)\\\[(?:[^\\]++|\\\\\[|\\(?![\[\]]))++\\\]"  # \[x\]
_IN_BRACKETS = f"{_INLINE_FORMULA}|{_DISPLAYED_FORMULA}"
_FORMULA = f"{_IN_DOLLARS}|{_IN_BRACKETS}"
_IN_CHINESE = rf"{chinese.SCALE}|[{chinese.HAN}]{{0,2}}(?:以上|以下|以内)"
"""A scale word, or "or more" and "or less"."""
_NUMERALS = (
    r"\d{1,2}:\d\d\s?[apAP]\.?[mM]\b",  # 3:30 pm
    r"\d+ \d+/\d+|\d+ and a half",  # 2 1/2
    r"\d{1,3}(?:(?:,|\{,\}| |\\,)\d{3})+(?!\d)(?:\.\d+)?",  # 1,234.5
    r"\d*\.\d+|\d+",  # 0.5 or 12
)
_SUFFIXES = (
    r"e-?\d+",  # 2e-3
    r"[a-z]+",  # 2x or 5th
    r"!(?= ?[-+*/=])",  # 5! + 1
    r"\s?%",  # 5%
    rf"\s(?:(?:percent|hundred|thousand|[mb]illion)\b|{_IN_CHINESE})",  # 5 million
)
_NUMBER = rf"(?:\\?\$)?(?<![\w.])(?:{'|'.join(_NUMERALS)})(?:{'|'.join(_SUFFIXES)})?"
_LATEX = r"(?<!\S)(?=[^\s$]{0,99}(?:\\[a-z]|\^|[√π]))[^\s$]*[^\s$.,;]"  # \frac{1}{2} or x^2, without dollars
_BRACKETED = r"(?:sqrt)?[(\[] ?-?\d[-+*/\d., ]{0,60}[)\]]"  # (3, 4) or sqrt(2)
_TERM = rf"(?:{_LATEX}|{_BRACKETED}|{_NUMBER})"
_MINUS = r"(?:(?<![\w)])[-\u2212\u2013]|\bnegative )"  # "-" or "negative "
_OPERATOR = r"(?: ?[-+*/^\u00d7÷] ?|:| (?=\\|[√π]))"  # " + ", ":", or the space in "2 \pi"
# A number is taken with all the arithmetic that it stands in: "3 / 4" and "(3, 4)" do not mention 4.
_EXPRESSION = f"{_MINUS}?{_TERM}(?:{_OPERATOR}{_TERM})*"
_FORMULAS = re.compile(_FORMULA)
# Only LaTeX, "negative" and "sqrt" start with a letter. Saying so first spares most characters all the other tests.
_MAY_START_A_VALUE = r"(?=[^\sa-mo-rt-zA-Z]|(?<!\S)[^\s$]{0,99}?[\\^√π])"
MENTION = re.compile(f"{_MAY_START_A_VALUE}(?:{_FORMULA}|{_EXPRESSION})")

_ANNOUNCEMENTS = (
    # "The answer is", "Answer:"
    r"(?i:\b(?:answers?|correct (?:option|choice))\**(?: (?:is|are|would be|should be)\b|\s*[:=\u2014→]))[*:\s]*",
    r"^A:[ \t]*+(?=.*\Z)",  # "A: 24" on the last line
    r"^####(?![ \t]*(?:[A-Za-z*]{2}|\d+\. |#))[ \t]*",  # "#### 24", but not a heading in Markdown
)
_ANNOUNCED = re.compile("|".join(_ANNOUNCEMENTS), re.MULTILINE)
# "### Final Answer", "5. Final result" or "Answer", alone on its line
_START_OF_A_HEADING = r"^[#> ]{0,8}(?:(?:step )?\d{1,2}[.:)] )?"  # "### Step 5: "
_NAMES_THE_ANSWER = r"(?:(?P<final>final|最终) ?)?(?:answer|答案|(?<=final )result)"  # "Final Answer"
_HEADING = re.compile(rf"{_START_OF_A_HEADING}{_NAMES_THE_ANSWER} {{0,2}}\n", re.IGNORECASE | re.MULTILINE)
_HEADING_SIGN = re.compile(r"(?:nswer|NSWER|esult|ESULT|答案) {0,2}\n")
# "could be", "is probably" and "another option is", before a value
_GUESS = re.compile(
    r"\b(?:(?:could|might|may|can)(?: also)? be|probably|(?:option|possibility|guess|candidate) is)[\s$]{0,3}\Z"
)
_OR_MAYBE = r",? or (?:else |maybe |perhaps |possibly )?"  # " or maybe "
_COULD_ALSO_BE = r"[.,]? (?:[Bb]ut )?[Ii]t (?:could|might|may) also be "  # ". It could also be "
_SECOND_THOUGHT = re.compile(rf"(?:\$|\\\))?(?:{_OR_MAYBE}|{_COULD_ALSO_BE})")
_YES_OR_NO = re.compile(r"(?:yes|no|true|false),", re.IGNORECASE)
_SENTENCE_END = re.compile(r"\n|(?<=[.!?])\s+(?=[A-Z])")
_REASON = re.compile(r",? \(?(?:because|since|as|which is|i\.e\.)\s")
_BOUND_IN_WORDS = r"\b(?:(?:more|less|fewer|greater) than|root of|between \S+ and)"  # "more than"
_BOUND_BY_A_SIGN = r"\w ?[<>≤≥≠]=?(?<!>>)(?<!<<)"  # "x >="
_BOUNDED = re.compile(rf"(?:{_BOUND_IN_WORDS}|{_BOUND_BY_A_SIGN})[\s*]*\Z", re.IGNORECASE)
_CIRCUMSTANCE = re.compile(r"\b(?:after|in|for|on|of|per|from|with|over|by|at|during|among)(?: the| all)? \Z")
_NOT_A_WORD = re.compile(r"\\[a-zA-Z]+|\band\b|\b[a-zA-Z](?:_\S{1,20}?)?\s*+=|[\W_]")


class Span(NamedTuple):
    start: int
    end: int
    text: str


def formula_spans(text: str) -> list[tuple[int, int]]:
    return [found.span() for found in _FORMULAS.finditer(text)]


def only_joins(gap: str) -> bool:
    """Say whether the text between two values makes them items of one list."""
    return not _NOT_A_WORD.sub("", gap) and not re.search(r"\\(?:Rightarrow|implies|therefore|to)\b|^\W*=", gap)


def bare(mention: str) -> str:
    text = re.sub(r"\A\\[(\[]|\\[)\]]\Z", "", mention.strip("$*")).strip()
    return text.replace("negative ", "-").replace(" and a half", " 1/2")


def plain_answer(text: str, parts: int, question: str) -> str | None:
    """Read the answer of a reply that has no box and no tags."""
    text = without_markdown(text.replace("\r\n", "\n"))
    if chinese.has_chinese(text):
        text = chinese.with_english_cues(text)
    text = text.strip()
    last_line = text.rfind("\n") + 1  # most replies announce their answer there
    announcements = list(_ANNOUNCED.finditer(text, last_line)) or list(_ANNOUNCED.finditer(text))
    if headed := _under_a_heading(text, announcements[-1].end() if announcements else 0, parts, question):
        return headed
    if announcements and (stated := _stated(text[announcements[-1].end() :], parts, question)):
        return stated
    if len(text) > _LONGEST_BARE_ANSWER:
        return _concluding(text, parts, question)
    if "\n" not in text and text.isascii() and not has_prose(text) and not _FORMULAS.search(text):
        return text.rstrip(".") or None  # the reply is nothing but an answer
    if concluded := _concluding(text, parts, question):
        return concluded
    return text.rstrip(".!") if len(text.split()) <= 3 else None


def _under_a_heading(text: str, start: int, parts: int, question: str) -> str | None:
    """Read the paragraph under the last heading that names the answer. What follows it is taken for a remark."""
    if not _HEADING_SIGN.search(text, start):
        return None
    headings = list(_HEADING.finditer(text, start))
    if not headings:
        return None
    paragraph, _, rest = text[headings[-1].end() :].strip().partition("\n\n")
    if paragraph.endswith(":"):
        paragraph = rest.partition("\n\n")[0]
    first_line, _, below = paragraph.partition("\n")
    if _is_a_lone_value(first_line) and MENTION.fullmatch(first_line.strip()) and re.match(r"[A-Z][a-z]+ ", below):
        paragraph, rest = first_line, below
    if not (headings[-1]["final"] or _is_a_lone_value(paragraph)) or re.match(HEDGE, rest.lstrip(), re.IGNORECASE):
        return None  # "Answer" may as well head the whole of the work
    concluded = _concluding(paragraph, parts, question) if "\n" in paragraph else None
    return concluded or _stated(paragraph, parts, question)


def _is_a_lone_value(text: str) -> bool:
    return "\n" not in text and "=" not in text and not has_prose(text)


def rival_after(text: str, end: int) -> str:
    """Return another value that is offered straight after the answer, as ", 5", or "" if there is none."""
    doubt = _SECOND_THOUGHT.match(text, end)
    if not doubt:
        return ""
    rival = MENTION.match(text[doubt.end() : doubt.end() + 200])
    return f", {bare(rival[0])}" if rival else ""


def _stated(rest: str, parts: int, question: str) -> str | None:
    """Read the answer that follows "the answer is"."""
    if PLAIN_NUMBER.fullmatch(rest):
        return rest
    opening = _FORMULAS.match(rest)
    start = opening.end() if opening else 0
    end = _SENTENCE_END.search(rest, start)
    sentence = rest[: end.start() if end else None].strip().rstrip(".*")
    if reason := _REASON.search(sentence, start):
        sentence = sentence[: reason.start()].rstrip("*")
    if not has_prose(sentence) and not _FORMULAS.search(sentence):
        return sentence + rival_after(rest, len(sentence))
    if parts == 1:
        outside_formulas = _FORMULAS.sub(lambda formula: " " * len(formula[0]), sentence)
        sentence = sentence[outside_formulas.rfind("=") + 1 :]
    mentions = _mentions(sentence)
    if mentions and not has_prose(sentence[: mentions[0].start]):
        return _with_neighbours(sentence, mentions, parts)
    if mentions:  # a whole sentence follows, and its answer comes last as in any other
        return _concluding(sentence, parts, question)
    return sentence if len(sentence.split()) <= 4 or _YES_OR_NO.match(sentence) else None


def _concluding(text: str, parts: int, question: str) -> str | None:
    """Return the last value in the text, unless its last sentence shows that another one is meant."""
    mentions = [span for span in _mentions(text) if re.search(r"[\d\\π]", bare(span.text))]
    last_sentence = _SENTENCE_END.split(text)[-1]
    closing = [span for span in mentions if span.end > len(text) - len(last_sentence)]
    if not closing:
        words = [word[0] for word in NUMBER_WORDS.finditer(last_sentence.lower()) if _is_a_count(word)]
        if words:
            return words[-1]
    # "8 limbs after 15 days" ends on a number that the question gave.
    given = set(re.findall(r"\d[\d,.]*\d|\d", question))
    while len(closing) > 1 and bare(closing[-1].text) in given and _CIRCUMSTANCE.search(_before(text, closing[-1])):
        closing.pop()
        mentions.pop()
    return _with_neighbours(text, mentions[::-1], parts) if mentions else None


def _mentions(text: str) -> list[Span]:
    found = (Span(*match.span(), match[0]) for match in MENTION.finditer(text))
    return [span for span in found if not DENIED.search(_before(text, span))]


def _with_neighbours(text: str, mentions: list[Span], parts: int) -> str:
    """Return the first of `mentions`, with the next ones if they are alternatives to it or items of one list."""
    chosen, gaps = mentions[:1], []
    if bound := _BOUNDED.search(_before(text, chosen[0])):
        return bound[0] + bare(chosen[0].text)
    for span in mentions[1:]:
        gap = text[min(span.end, chosen[-1].end) : max(span.start, chosen[-1].start)]
        offered = len(gap) <= 24 and re.search(rf"{HEDGE}[\s,]*(?:it is |it's |even |else )?\Z", gap, re.IGNORECASE)
        hedged = offered or (len(gap) <= 60 and _are_guesses(text, span, chosen[-1]))
        if not (hedged or (only_joins(gap) and (parts > 1 or re.fullmatch(r"[*$]*(?:, |,? and )[*$]*", gap)))):
            break
        chosen.append(span)
        gaps.append(gap)
    if parts == 1 and gaps == [", "]:  # as in "In 2020, 18 people came"
        chosen = chosen[:1]
    return ", ".join(bare(span.text) for span in sorted(chosen))


def _are_guesses(text: str, *spans: Span) -> bool:
    """Say whether each value is only floated, as in "It could be 11. It could be 12"."""
    return all(_GUESS.search(_before(text, span)) for span in spans)


def _before(text: str, span: Span) -> str:
    return text[max(span.start - 30, 0) : span.start]


def _is_a_count(word: re.Match[str]) -> bool:
    """Say whether a number in words is a result.

    It is not in "one" as a pronoun, "the two friends", or "half" and "twice" as manners of speaking.
    """
    before = _before(word.string, Span(*word.span(), word[0]))
    if word[0] == "one":
        return bool(re.search(r"\b(?:is|equals|only|exactly) \Z", before))
    is_no_result = DENIED.search(before) or re.search(r"\b(?:the|these|those|all) \Z", before)
    return not re.match("half|twice|thrice|doubl|tripl", word[0]) and not is_no_result
