"""Finding where a base model, having answered, runs on into a question of its own."""

import re

# "Question", "Q", "Problem", "User", and the same in Chinese
_ASKING = r"(?:Q|Question|QUESTION|Problem|PROBLEM|Exercise|Instruction|User|USER|Human|问题|题目|问)"
# These head the steps of a solution just as often, so they count only after a final answer.
_MAY_BE_ASKING = r"(?:[Ee]xample|Task|Input|question|problem|user)"
_BEFORE_A_HEADING = r"\n[ \t#*\[]{0,8}+(?:New |Next |Another |Follow-up )?"
_NUMBERED = r"(?P<number> ?\d{1,3})?"
_COLON = r"\*{0,2} ?[:\uff1a\]](?!(?<=Q:) ?[($\\])"  # but "Q: (5, 7)" is a point
_FULL_STOP = r"(?<=\d)[.)]\*{0,2}(?= )"  # "Problem 2. A van"
_END_OF_LINE = r"\.? ?\*{0,2}(?=\n)"  # "### Problem 3"
_AFTER_A_HEADING = f"{_NUMBERED}(?:{_COLON}|{_FULL_STOP}|{_END_OF_LINE})"

HEADING = f"{_BEFORE_A_HEADING}{_ASKING}{_AFTER_A_HEADING}"
"""The heading of a question, such as "Question:", "**Q2:**" or "[Question]", with the line break before it."""
_HEADINGS = re.compile(f"{_BEFORE_A_HEADING}(?:(?P<is_sure>{_ASKING})|{_MAY_BE_ASKING}){_AFTER_A_HEADING}")
_HEADING_AFTER_A_SENTENCE = re.compile(r"(?<=[.$}\d]) ?(?=(?:Human|Question|Q):)")
"""Where an end-of-text token was skipped, the next document follows with no line break."""

_FINAL_ANSWERS = (
    r"\\boxed(?! ?\{ ?\})",  # an empty box only repeats the prompt
    r"#### ?[-$\d]",  # #### 24
    r"[Tt]he (?:correct )?answer is(?! [a-z]{2,20}[ ?])",  # but not "the answer is some number"
    r"(?i:final answer)\*{0,2}(?: is|:|\n)",
    r"</answer>",
    r"答案[是为:\uff1a】]|故选",
)
_FINAL_ANSWER = re.compile("|".join(_FINAL_ANSWERS))
_ANY_ANSWERS = (
    r"\b(?:Answer|ANSWER)\*{0,2}:|答[:\uff1a]",
    r"\nA:(?!.*\nB:)",  # "A: 24", but not a list of A and B
    r"\A\s*+\(?(?:[A-J]|-?[\d.,/]{1,20})\)?\.? *\n",  # a first line that is only "24" or "(B)"
)
_ANY_ANSWER = re.compile("|".join(_ANY_ANSWERS))
_QUESTION_WORD = re.compile(r"\b(?:[Hh]ow|[Ww]hat|[Ww]hich)\b")
_THINKING_ALOUD = re.compile(r"\b(?:wait|but|hmm|however|actually|check|so|what if|let|i|we|me)\b", re.IGNORECASE)
_NUMBER = re.compile(r"\d+")
_LONGEST_QUESTION = 600


def before_own_question(reply: str, question: str) -> str:
    """Cut the reply where the model goes on to pose a question of its own."""
    if "n:" in reply or "Q:" in reply:
        reply = _HEADING_AFTER_A_SENTENCE.sub("\n", reply)
    if _HEADINGS.search(reply):
        reply = _before_a_heading(reply, question)
    return _before_a_bare_question(reply, question) if "?" in reply and question else reply


def _before_a_heading(reply: str, question: str) -> str:
    """Cut the reply at the first heading that opens a new question, and not a step of the solution."""
    text = f"\n{reply}"  # a heading may be on the first line
    headings = list(_HEADINGS.finditer(text))
    ends = [heading.start() for heading in headings[1:]] + [len(text)]
    final_answer_at, any_answer_at = _first_place(_FINAL_ANSWER, text), _first_place(_ANY_ANSWER, text)
    first = next((heading for heading in headings if heading["is_sure"]), headings[0])
    given, worked_with = _numbers(question), _numbers(text[: headings[0].start()])
    for heading, end in zip(headings, ends, strict=True):
        section = text[heading.end() : end]
        has_answered = final_answer_at < heading.start()
        has_begun = worked_with or has_answered or any_answer_at < heading.start()
        is_new = bool(question and has_begun and _numbers_asked_about(section) - worked_with - given)
        if not heading["is_sure"]:
            is_over = has_answered and is_new
        elif heading is first:
            is_over = has_answered or is_new or any_answer_at < heading.start()
        else:  # a reply may ask itself questions on its way, or number the parts of the problem
            is_a_part = bool(heading["number"] and first["number"])
            is_over = (has_answered and not is_a_part) or (is_new and any_answer_at < heading.start())
        if is_over:
            return text[1 : heading.start()]
        worked_with |= _numbers(section)
    return reply


def _before_a_bare_question(reply: str, question: str) -> str:
    """Cut at a line after the final answer that asks about new numbers, and does not read as a second thought."""
    start = reply.find("\n", _first_place(_FINAL_ANSWER, reply))
    if start < 0:
        return reply
    known = _numbers(question) | _numbers(reply[:start])
    for line in reply[start + 1 :].split("\n"):
        is_new = len(_numbers_asked_about(line) - known) > 1
        if is_new and _QUESTION_WORD.search(line) and not _THINKING_ALOUD.search(line):
            return reply[:start]
        known |= _numbers(line)
        start += len(line) + 1
    return reply


def _first_place(pattern: re.Pattern[str], text: str) -> int:
    found = pattern.search(text)
    return found.start() if found else len(text)


def _numbers_asked_about(text: str) -> set[str]:
    """Return the numbers before the first question mark, and none if the text asks nothing."""
    asked, mark, _ = text[:_LONGEST_QUESTION].replace("\uff1f", "?").partition("?")
    return _numbers(asked) if mark else set()


def _numbers(text: str) -> set[str]:
    return set(_NUMBER.findall(text))
