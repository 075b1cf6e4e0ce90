"""From what an answer column holds to a gold answer."""

import re
from typing import Any

from hardset.curate.read.gold_forms import listed
from hardset.data.problem import answer_text
from hardset.errors import RowError
from hardset.verify.math.extract import boxed_answer, last_box
from hardset.verify.reasoning import split_reasoning

_ANSWER_LABEL = r"(?:(?:final )?answer:?\s*)?"  # "Final answer: "
_RESTATED = r"(?:\nThe answer is.*)?"  # a last line such as "The answer is: 72"
_WORKED = re.compile(rf"(?:^|\s)####[ \t]*{_ANSWER_LABEL}(\S.*){_RESTATED}\Z", re.IGNORECASE)  # GSM8K's "#### 72"
_IN_WORDS = re.compile(r"(?<![\\a-zA-Z{])[a-zA-Z]{3,}")  # apples, but not \frac or {cm}
_TAGGED = re.compile(r"<answer>((?:(?!<answer>).)*)</answer>\s*\Z", re.DOTALL)  # <answer>72</answer>
_STATES = r"\b[Tt]he (?:final )?answer is:?|(?:\A|\n)(?:Final )?[Aa]nswer:(?! The)"  # "The answer is" or "Answer:"
_SIGN_OFF = r"\.?(?: I hope it is correct\.?)?"
_STATED = re.compile(rf"(?:{_STATES}) {{0,9}}(\S[^\n]{{0,80}}?){_SIGN_OFF}\Z")  # The answer is 72.
_OPTION_LETTER = r"\\(?:text\w*|mathrm) ?\{ ?\([A-E]\) ?\}"  # \textbf{(C)}
_ITS_OPTION = re.compile(rf", {_OPTION_LETTER}\Z|\A{_OPTION_LETTER}, ")
"""The second box of "12 or (C)", as a solution ends whose question once had options."""
_CALCULATOR_NOTE = re.compile(r"<<[^<>\n]*>>")  # <<48/2=24>>
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")  # 1,200.5
_PADDED = re.compile(r"(-?)0*(\d+?)(?:\.0+)?")  # 007 or 7.0; it captures the sign and the 7
_WITH_COMMA = re.compile(r"-?(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d+)?")  # 3,5 or 7.000,5


def gold_and_solution(answer: Any, solution: str) -> tuple[str, str]:
    """Return the gold and the solution, from what the answer column and the solution column hold.

    Either column may hold a worked solution that ends in the gold, as GSM8K's and MATH's do.
    """
    gold = answer_text(listed(answer))
    if not gold and solution:  # a model's guesses while it thinks are no gold
        thinking, reply = split_reasoning(solution)
        if thinking:
            if reply:
                gold, _ = gold_and_solution(None, reply)
            return gold, solution
    text = gold or solution
    worked = _WORKED.search(text, max(len(text) - 500, 0)) if "####" in text else None
    has_box = last_box(text) is not None
    if worked and has_box and ("\\boxed" in worked[1] or _IN_WORDS.search(worked[1])):
        worked = None  # the #### starts a Markdown heading
    if worked:
        if not (gold and solution):
            solution = _CALCULATOR_NOTE.sub("", text)
        marked = worked[1]
        gold = marked.replace(",", "") if _THOUSANDS.fullmatch(marked) else marked
    elif has_box and gold and _is_one_formula(gold):
        gold = gold.replace(f"\\boxed{{{last_box(gold)}}}", last_box(gold) or "")
    elif has_box:
        is_bare = text.strip("$. ").startswith("\\boxed")
        gold = boxed_answer(text) or ""
        if not solution and not is_bare:
            solution = text
        if len(_ITS_OPTION.findall(gold)) == 1:
            without_option = _ITS_OPTION.sub("", gold)
            if "(" not in without_option:
                gold = without_option
    elif tagged := _TAGGED.search(text, max(len(text) - 2000, 0)):
        is_bare = tagged.start() == 0
        if not (gold and solution):
            solution = "" if is_bare else text
        gold = tagged[1].strip()
    elif not gold and (stated := _STATED.search(solution, max(len(solution) - 120, 0))):  # MetaMathQA's ending
        gold = "" if _IN_WORDS.search(stated[1]) and " " in stated[1] else stated[1]
    elif not gold and len(solution) <= 60 and "\n" not in solution and not _IN_WORDS.search(solution):
        gold, solution = solution, ""  # TRL's sets keep a bare answer there
    padded = _PADDED.fullmatch(gold) if len(gold) < 100 else None
    if padded:
        sign, digits = padded.groups()
        gold = sign + digits
    return gold, solution


def _is_one_formula(gold: str) -> bool:
    """Say whether the gold's box is only a part of its formula, as when a boxed 3 is multiplied by a root."""
    outside = gold.replace(f"\\boxed{{{last_box(gold)}}}", "")
    return bool(re.search(r"\d|\\(?:sqrt|pi)", outside)) and not (
        re.search(r"[=\n]|boxed", outside) or _IN_WORDS.search(outside)
    )


def with_decimal_point(answer: Any, mark: str | None) -> Any:
    """Return an answer with a decimal point, from a file that may write 3,5 for 3.5.

    Raises RowError if the decimal mark matters and `mark` does not say which it is.
    """
    if not isinstance(answer, str):
        return answer
    answer = answer.strip()
    if not _WITH_COMMA.fullmatch(answer):
        return answer
    if mark is None and "," in answer:
        advice = "pass --decimal-mark ',' if it is one, or '.' if not"
        raise RowError("unreadable", f"the comma in the answer '{answer}' may be a decimal mark; {advice}")
    if mark is None and "." in answer:
        advice = "pass --decimal-mark ',' if it does, or '.' if not"
        raise RowError("unreadable", f"the point in the answer '{answer}' may group thousands; {advice}")
    return answer.replace(".", "").replace(",", ".") if mark == "," else answer
