"""Where a reference solution may be cut to make an oracle prefix. Pure functions."""

import random
import re

from hardset.augment.checks.mentions import mentions
from hardset.augment.markup import masked
from hardset.verify.code.extract import find_program
from hardset.verify.math.prose import formula_spans
from hardset.verify.math.quantities import digit_positions, plain_value, quantities

_LINE_END = r"(?<=\S)[ \t]*\n"
_AFTER_A_STOP = r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr)\.)(?<!Mrs\.)"  # after "is 5.", but not "J." or "Mr."
_STEP_END = re.compile(rf"{_LINE_END}|{_AFTER_A_STOP} +(?=[A-Z$\\])")
_BLOCK = re.compile(
    r"(?<!\\)\\\[.*?\\\]"  # \[ x = 1 \]
    r"|\\\(.*?\\\)"  # \( x = 1 \)
    r"|\\begin\{(\w+\*?)\}.*?\\end\{\1\}"  # \begin{align*} ... \end{align*}
    r"|\[asy\].*?\[/asy\]"  # a drawing
    r"|```.*?```",  # a block of code
    re.DOTALL,
)
_MONEY = re.compile(r"\\\$")
_LEADS_ON = re.compile(r"(?<=[,:])|(?<=[a-z])(?=\s*(?:\\\[|\$\$|\\begin|\$[^\d$]|\[asy\]))")
"""The end of a line whose sentence goes on in the next, as "We can write" does before a formula."""
_FRACTION = re.compile(r"-?(?:\\[dt]?frac\{?(\d+?)\}?\{?(\d+)\}?|(\d+)/(\d+))")
_FINAL = re.compile(r"\\boxed|\\fbox|####|\banswer is\b", re.IGNORECASE)
_AS_RESULT = re.compile(r"(?:=|\b(?:is|are|equals|gives|get|leaves))[\s$\\(-]*\Z")


def prefixes(question: str, solution: str, answer: str, most: int, answer_in_words: str = "") -> list[str]:
    """Return the candidate prefixes, shortest first.

    Each ends at a step's end outside any formula, within three quarters of the solution and before the answer.
    `answer_in_words` is another way to give it away, such as an option's text where the answer is its letter.
    """
    formulas = [*formula_spans(masked(solution, _MONEY)), *(block.span() for block in _BLOCK.finditer(solution))]
    limit = min(0.75 * len(solution), _answer_position(question, solution, answer))
    if answer_in_words not in ("", answer):  # the question lists it, and to name it is a leak all the same
        limit = min(limit, _answer_position("", solution, answer_in_words))
    ends = [step.start() for step in _STEP_END.finditer(solution) if not _LEADS_ON.match(solution, step.start())]
    ends = [end for end in ends if end <= limit and not any(start < end < stop for start, stop in formulas)]
    return [solution[:end] for end in _spaced(ends, most)]


def code_prefixes(solution: str, starter_code: str, most: int) -> list[str]:
    """Return the candidate prefixes of a reference program or an editorial, shortest first.

    A program is cut at the ends of lines, and put in a code block.
    """
    if is_editorial(solution):
        return prefixes("", solution, "", most)
    given = len(starter_code.strip()) if solution.startswith(starter_code.strip()) else 0  # the prompt shows it already
    program = None if "```" in solution else find_program(solution, None, None, reads_input=True)
    opening = f"```{program.language}\n" if program else ""
    lines = (line for line in re.finditer(r"(?m)^.*\S", solution) if not line[0].lstrip().startswith("```"))
    ends = [line.end() for line in lines if given < line.end() <= given + 0.75 * (len(solution) - given)]
    return [opening + solution[:end] for end in _spaced(ends, most)]


def is_editorial(solution: str) -> bool:
    """Say whether the solution explains in prose alone, with no program."""
    return find_program(solution, None, None, reads_input=True) is None


def _spaced(ends: list[int], most: int) -> list[int]:
    """Return at most `most` of the ends, evenly spaced. If `most` is 0, return them all."""
    if not most or len(ends) <= most:
        return ends
    return [ends[len(ends) * step // most - 1] for step in range(1, most + 1)]


def fallback(candidates: list[str], solution: str, seed: str) -> str:
    """Return POPE's choice when no prefix helps: a random one under a quarter of the solution, else the shortest."""
    short = [prefix for prefix in candidates if 4 * len(prefix) < len(solution)]
    return random.Random(seed).choice(short or candidates[:1])


def _answer_position(question: str, solution: str, answer: str) -> int:
    """Return where the solution first gives the answer away.

    Without this limit, "the shortest prefix that succeeds" would select for a leak.
    """
    if not answer:
        return len(solution)
    value = plain_value(answer)
    if value is None:
        pattern = _spellings(answer)
        places, is_given = [found.start() for found in pattern.finditer(solution)], bool(pattern.search(question))
    else:
        places = [start for found, start in digit_positions(solution) if found == value]
        places += [
            each.start for each in mentions(solution) if each.value == value and each.is_firm and each.text[0].isalpha()
        ]
        is_given = value in quantities(question)
    if is_given:  # restating the question leaks nothing; arriving at the same value does
        places = [start for start in places if _AS_RESULT.search(solution[max(start - 20, 0) : start])]
    return min([*places, *(final.start() for final in _FINAL.finditer(solution)), len(solution)])


def _spellings(answer: str) -> re.Pattern[str]:
    """Return a pattern that finds the answer with any spacing, and a fraction in any of its forms."""
    bare = "".join(answer.strip("$").split())
    forms = [re.sub(r"(?<=\\)[dt]?frac", name, bare) for name in ("frac", "dfrac", "tfrac")]
    if fraction := _FRACTION.fullmatch(bare):
        top, bottom = filter(None, fraction.groups())
        forms.append(f"{top}/{bottom}")
        for size in ("", "d", "t"):
            forms += [f"\\{size}frac{{{top}}}{{{bottom}}}", f"\\{size}frac{top}{bottom}"]
    spaced = "|".join(r"\s*".join(map(re.escape, form)) for form in forms)
    return re.compile(rf"(?<![\w\\])(?:{spaced})(?!\w)")
