"""Where in a question a letter can stand for a number without changing what is asked.

The letter is defined as that very number, so only notation can go wrong: the digits may be a label or part of another
numeral, or the letter may read as something else. A number is safe only if what stands on both sides is known to be.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from hardset.augment.markup import DIAGRAM, Span, formulas, masked
from hardset.verify.math.quantities import digit_positions, in_words


class Site(NamedTuple):
    """A site is a place in a question where a letter may stand for a whole number."""

    start: int
    end: int
    value: int
    in_formula: bool
    is_money: bool


def _pattern(text: str, flags: int = 0) -> re.Pattern[str]:
    return re.compile(text, re.DOTALL | flags)


_ASKS_FOR_AN_EXPRESSION = r"in terms of (?!\$?\\?(?:pi|π))"  # "in terms of x", but not of pi
_OTHER_NUMERALS = (
    r"\bbinary\b|\b(?:hexa|duo)decimal|\boctal\b|\bternary\b|\bradix\b"
    r"|\bbases?-|\b(?:in|to|from|its|their|which|what|number|integer) bases?\b"  # "base-7", or "in base 7"
    r"|\d\}?\)?\s*_"  # 101_2
    r"|roman numeral"
)
_NO_SITE = _pattern(f"{_ASKS_FOR_AN_EXPRESSION}|{_OTHER_NUMERALS}", re.IGNORECASE)
_WORKED_SOLUTION = _pattern(r"^\W*Solution:.*?(?=^\W*(?:Sub)?problem\b|\Z)", re.MULTILINE | re.IGNORECASE)
_VERBATIM = _pattern(
    r"\\begin\{(tabular|array|verbatim)\}.*?(?:\\end\{\1\}|\Z)"  # a table in LaTeX
    r"|```.*?(?:```|\Z)|`[^`\n]+`"  # code
    r"|https?://\S+"  # a link
)
_TABLE = _pattern(r"<table.*?(?:</table>|\Z)|^[ \t]*\|[^\n]*\|[^\n]*\|[ \t]*$", re.MULTILINE)  # in HTML or Markdown
_OPTION_A, _OPTION_B, _OPTION_C = (rf"(?:\({each}\)|\b{each}[).:}}]|\({each.lower()}\))" for each in "ABC")  # (A), B.
_OPTIONS = _pattern(rf"{_OPTION_A}(?=.{{0,300}}{_OPTION_B}.{{0,300}}{_OPTION_C}).*")
_NOT_PROBLEM_TEXT = (DIAGRAM, _WORKED_SOLUTION, _VERBATIM, _TABLE, _OPTIONS)
_SENTENCE_END = re.compile(r"(?<=[.?!])(?<!\.\.)(?<!\. \.)\s+(?=[A-Z(])|(?<=[.?]\$)\s+(?=[A-Z(])")
_A_SERIES = r"\.\.\.|\. \. \.|…|\\[lcvd]?dots|\band so (?:on|forth)\b|\betc\b"  # 2, 4, 6, ...
_AN_EXAMPLE = (
    r"\bfor (?:example|instance)\b|\be\.g\.|\bsuch as\b|\blike \$?\d|\ban example\b|\bthe format\b"
    r"|\bone (?:such|\w+ \w+ that)\b[^.]{0,60} is \W?\d+\W*\Z"  # One such number is 12.
)
_A_HINT = r"\bhint\b|\bnote\b[:,]"
_AN_INSTRUCTION = (  # Round your answer
    r"\A\(?(?:express|give|write|enter|round|provide|leave|state|type)\b[^.?]{0,40}\b(?:answers?|results?|them|it)\b"
)
_NOT_ABOUT_VALUES = _pattern(f"{_A_SERIES}|{_AN_EXAMPLE}|{_A_HINT}|{_AN_INSTRUCTION}", re.IGNORECASE)
_ANSWERS_FORM = (
    r"\bnearest\b[^.?]{0,24}|\b(?:in|of) the form\b.{0,60}"  # nearest 10
    r"|\d\W{0,3}(?:decimal|significant|places\b|s\.f\.|d\.p\.|digits?\b)"  # 2 decimal places
)
_GOES_WITHOUT_SAYING = (
    r"(?:<|\\le|\\leq)\s*(?:180|360)\b"  # the range of an angle
    r"|\b52\W{1,2}(?:playing )?cards"
    r"|(?:\\times|\\cdot|\u00d7)\s*10\s*\^\s*(?:\{-?\d+\}|\d)"  # \times 10^3
    r"|\d+-\d+-\d+\W{0,2}(?:right )?triangle"  # 30-60-90 triangle
)
_ABOUT_FORMAT = _pattern(f"{_ANSWERS_FORM}|{_GOES_WITHOUT_SAYING}")
_NUMERAL = re.compile(r"(?<![\d.])\d+(?:(?:\.|:|(?:,\\!|\{,\}|\\,|,| )(?=\d{3}(?!\d)))\d+)*")  # 12, 1.5, 3:30 or 1,000
_WHOLE = re.compile(r"[1-9]\d{0,8}|[1-9]\d{0,2}(?:(?:,\\!|\{,\}|,)\d{3}){1,2}")  # 12 or 1,000
_LIST = re.compile(r"(?<!\d)\d+(?:[$ ]{0,3}(?:,[$ ]{0,3}(?:and |or )?|and |or )\$?\d+){2,}")  # 2, 4 and 6
_CURRENCY = "$£€¥₹"

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.?"
_BEFORE_A_YEAR = re.compile(r"\b(?:in|since|until|year|during|before|after|(?:beginning|start|end) of) \Z", re.I)
_NUMBERED_THING = (  # the "room " of "room 12"
    r"\b(?:no\.|chapter|page|grade|level|room|route|highway|team|player|group|figure|fig\.|table|problem|question|part"
    r"|subproblem|step|case|equation|option|size|version|model|gate|platform|class|type|stage|phase|box|bag|machine"
    r"|store|plan|section|track|channel|episode|season|rule|statement|test|exam|quiz|game|row|column|floor|seat|year"
    r"|an)\s+\Z"
)
# "bus number ", but not "the number " or "prime number "
_THING_NUMBER = r"\b(?!the |any |a |and |by )[a-z]+(?<!al)(?<!prime)(?<!whole)(?<!digit) number\s+\Z"
# "on day ", but not "per day "
_NUMBERED_PERIOD = r"(?<!\ba )(?<!\bper )(?<!\beach )(?<!\bevery )\b(?:day|week|month|round)\s+\Z"
_LABEL = _pattern(rf"{_NUMBERED_THING}|{_THING_NUMBER}|\ball \Z|{_NUMBERED_PERIOD}", re.IGNORECASE)
# "on Apollo ", "iPhone ", "May " or "May 5, "
_NAME = _pattern(rf"(?:[\w,] [A-Z]\w*|\b[a-z]+[A-Z]\w*|\b{_MONTH}|\b{_MONTH} \d+,?) \Z")
_PROSE_BEFORE = _pattern(rf"(?:\A|(?<!\d)\s|[(]|(?<![\w{_CURRENCY}])\\?[{_CURRENCY}])\Z")
_PROSE_AFTER = _pattern(r"\Z|\s|[,.;:?!)](?!\w)|\\?%|°")
_CONTINUATIONS = (
    r"\\[dt]?frac|\d|[¼-¾⅐-⅞]",  # 2 1/2
    r"[-\u2013/x\u00d7] ?\d|[(^]",  # 2 x 4
    r"(?:st|nd|rd|th)\b",  # 2 nd
    r"[ap]\.?m\b|[AP]\.?M\b|o.?clock",  # 2 pm
    r"and (?:an?|one|two|three|\d+/)[ -]?(?:half|quarter|third|\d)",  # 2 and a half
    r"hundred|thousand|[mb]illion|dozen",  # 2 million
    rf"(?:of )?{_MONTH}\b|A\.?D\b|B\.?C\b",  # 2 May, or 200 BC
)
_NUMBER_GOES_ON = _pattern(rf"\s*\$?\s*(?:{'|'.join(_CONTINUATIONS)})")
_ITEM_NUMBER = _pattern(r"(?:\A|\n|[.:?] )\s*\(?\Z")
_A_PLURAL = re.compile(r" (?:more |fewer |less |[a-z]+ )?[a-z]+s\b")

_OPERATOR = (
    r"\\(?:cdot|times|div|pm|mp|[lg]eq?|[lg]t|neq?|equiv|approx|to|rightarrow|bmod|mod|star|ast|diamond"
    r"|[Dd]iamond(?:suit)?|oplus|otimes|ominus|spadesuit|heartsuit|clubsuit|bowtie|nabla|mid|choose|over|quad|qquad)"
    r"(?![a-zA-Z])"
)
_FUNCTION = r"\\(?:sin|cos|tan|cot|sec|csc|log|ln)(?![a-zA-Z])"
_SIGN_BEFORE = (  # "x + ", "(" or "\begin{pmatrix}"
    r"(?:\A|(?<![_^])[-+]|[=<>(,|/*&{]|(?<!\\sqrt)(?<!\\\\)\[|\\[\\$]|\\begin\{\w*(?:matrix|cases)\})\s*"
)
_COMMAND_BEFORE = rf"(?:{_OPERATOR}|{_FUNCTION}|\\pmod|\\l(?:floor|ceil|angle))\s+"  # "\cdot "
_FORMULA_BEFORE = _pattern(rf"(?:{_SIGN_BEFORE}|{_COMMAND_BEFORE})\Z")
_SAFE_AFTER = (
    r"\Z|[-+=<>)\]},;|/*&!?]",  # the formula's end, or a sign
    r"\.\s*(?:\Z|\\\\|\\end)",  # a full stop
    r"\^(?!\s*\{?\s*(?:\\(?:text|mathrm|rm|mbox)\w*\s*\{?\s*)?(?:st|nd|rd|th)\b)",  # ^2, but not ^{\text{th}}
    _OPERATOR,
    _FUNCTION,
    r"\\(?:[\\%}]|right|r(?:floor|ceil|angle)|pmod|end|pi\b|sqrt|theta|(?:text|mbox)\{\s+[a-z])",  # \pi, \text{ cm}
)
_FORMULA_AFTER = _pattern(rf"\s*(?:{'|'.join(_SAFE_AFTER)})")
_NOT_A_UNIT = r"(?!(?:[ck]?m|mm|k?g|ft|in|yd|mi|lbs?|oz|ml|hrs?|min|sec|mph|st|nd|rd|th|[hsl]|e\d)(?![a-z]))"
_COEFFICIENT_OF = re.compile(_NOT_A_UNIT + r"[a-z]{1,3}(?![a-zA-Z\d])")  # the xy of 3xy, but not the cm of 3cm
_GROUP = re.compile(r"\\[{}]|[{}]")
_HOLDS_A_VALUE = _pattern(r"(?:\\(?:[dtc]?frac|[dt]?binom|sqrt(?:\[\w\])?|pmod)|[-+=(,]|\A)\s*\Z")  # \sqrt
_MIXED = _pattern(r"\d[\s$]*(?:\\[,!; ])?\s*\\[dt]?frac\s*\Z")  # 2\frac
_RAISED = _pattern(r"(?:[\d)]|(?<![a-zA-Z])[a-eijr-z]|_\{[^{}]*\})\s*\^\s*\Z")  # 2^ or x^, but not f^
_DELIMITER = re.compile(r"\$\$?|\\[(\[]|\\begin\{[a-z*]+\}")


def safe_sites(question: str) -> list[Site]:
    """Return the sites of the whole numbers from 2 up that a letter can stand for.

    A number that the question gives twice has none: the other mention would give it away.
    """
    if _NO_SITE.search(question):
        return []
    text = "".join(_sentences(masked(question, *_NOT_PROBLEM_TEXT)))
    spans = formulas(question)
    mentions: Counter[object] = Counter([*(value for value, _ in digit_positions(question)), *in_words(question)])
    sites = []
    for found in _NUMERAL.finditer(question):
        start, end = found.span()
        if "\0" in text[start:end] or not _WHOLE.fullmatch(found[0]):
            continue
        value = int(re.sub(r"\D", "", found[0]))
        if value < 2 or mentions[value] != 1:
            continue
        if _is_in_a_run(question, start):
            continue
        if span := next(((opens, closes) for opens, closes in spans if opens < start < closes), None):
            if _is_safe_in_formula(question, found, span):
                sites.append(Site(start, end, value, in_formula=True, is_money=False))
        elif _is_safe_in_prose(question, start, end, value):
            is_money = start > 0 and question[start - 1] in _CURRENCY
            sites.append(Site(start, end, value, in_formula=False, is_money=is_money))
    return sites


def _sentences(text: str) -> Iterator[str]:
    """Give each sentence, with examples, patterns and instructions on the answer's form blanked out."""
    ends = [found.end() for found in _SENTENCE_END.finditer(text)]
    for start, end in zip([0, *ends], [*ends, len(text)], strict=True):
        sentence = text[start:end]
        yield "\0" * len(sentence) if _NOT_ABOUT_VALUES.search(sentence) else masked(sentence, _ABOUT_FORMAT)


def _is_in_a_run(question: str, start: int) -> bool:
    """Say whether the number is listed with others at even steps, as in 2, 4, 6, from which it could be guessed."""
    listing = next((found for found in _LIST.finditer(question) if found.start() <= start < found.end()), None)
    values = [int(digits) for digits in re.findall(r"\d{1,9}", listing[0])] if listing else []
    return any(a + c == 2 * b for a, b, c in zip(values, values[1:], values[2:], strict=False))


def _is_safe_in_prose(question: str, start: int, end: int, value: int) -> bool:
    before, after = question[max(start - 40, 0) : start], question[end : end + 40]
    if not (_PROSE_BEFORE.search(before) and _PROSE_AFTER.match(after)) or _NUMBER_GOES_ON.match(after):
        return False
    if _is_a_label(before, after, value):
        return False
    # A dollar sign or a command that no formula accounts for: this may be inside one.
    return not (before.endswith("$") and re.match(r"[^\n$]{0,30}?(?:\\[a-z]|[\^=]|\S\$(?!\d))", after))


def _is_a_label(before: str, after: str, value: int) -> bool:
    """Say whether the number names something, such as an item, a year or a room, and counts nothing."""
    if _ITEM_NUMBER.search(before) and after[:1] in (".", ")", ":"):
        return True
    if before.endswith("(") and after.startswith(")"):
        return True
    if 1500 <= value <= 2200 and _BEFORE_A_YEAR.search(before):
        return True
    is_counting = bool(_A_PLURAL.match(after)) and not before.lower().endswith("an ")
    return bool(_LABEL.search(before) or (_NAME.search(before) and not is_counting))


def _is_safe_in_formula(question: str, found: re.Match[str], span: Span) -> bool:
    formula_start, formula_end = span
    opening = _DELIMITER.match(question, formula_start)
    assert opening
    closing = len(opening[0])
    if opening[0].startswith(r"\begin"):
        closing -= len("begin") - len("end")
    before, after = question[opening.end() : found.start()], question[found.end() : formula_end - closing]
    has_digit_names = "digit" in question  # then 3ab may be a numeral
    may_be_a_pair = re.search(r"\d,\d", found[0]) and re.search(r"[(\[{]", before)
    is_item_number = re.search(r"(?:\A|[&\\]|quad)\s*\(\Z", before[-20:]) and after.startswith(")")
    if may_be_a_pair or is_item_number or not _FORMULA_BEFORE.search(before[-200:]):
        return False
    if not (_FORMULA_AFTER.match(after) or (_COEFFICIENT_OF.match(after) and not has_digit_names)):
        return False
    outside_before = question[max(formula_start - 40, 0) : formula_start]
    outside_after = question[formula_end : formula_end + 40]
    value = int(re.sub(r"\D", "", found[0]))
    if not after.strip() and (not _PROSE_AFTER.match(outside_after) or _NUMBER_GOES_ON.match(outside_after)):
        return False
    if not before.strip() and re.search(r"(?:[\w#.-]|\d )\Z", outside_before) and len(opening[0]) == 1:
        return False
    if not (before + after).strip(" .,") and _is_a_label(outside_before, outside_after, value):
        return False
    return all(_holds_a_value(lead, outside_before, value) for lead in _enclosing(before))


def _enclosing(before: str) -> list[str]:
    """Return, for each brace that is open at the end of `before`, the text up to the command that it belongs to."""
    opened: list[str] = []
    closed_at, closed_lead = -1, ""  # of the group that was closed last
    for brace in _GROUP.finditer(before):
        if brace[0] == "{":
            is_next_argument = closed_at >= 0 and not before[closed_at : brace.start()].strip()
            opened.append(closed_lead if is_next_argument else before[max(brace.start() - 60, 0) : brace.start()])
        elif brace[0] == "}" and opened:
            closed_at, closed_lead = brace.end(), opened.pop()
    return opened


def _holds_a_value(lead: str, outside: str, value: int) -> bool:
    """Say whether the braces that `lead` comes before hold a plain value, as those of a fraction or a root do.

    A small exponent is left alone, as it gives an expression its kind: a quadratic, a cube.
    """
    if _MIXED.search(outside + lead):
        return False
    return bool(_HOLDS_A_VALUE.search(lead) or (value >= 10 and _RAISED.search(lead)))
