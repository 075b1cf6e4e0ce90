"""Finding the options that a reply commits to. The gold never guides this."""

import re
from collections.abc import Sequence

from hardset.verify.choice.naming import AS_A_WORD, among, leading_label, listed_by, named_by, only_names, wholly
from hardset.verify.choice.options import plain
from hardset.verify.math.extract import boxed_answer, tagged_answer

_TAIL = 2000
"""How much of the end of a reply is searched for an answer in plain text."""
_NEARBY = 200
_MOST_ANNOUNCEMENTS = 8
_MOST_LINES = 40
_LAST_SENTENCES = 3

_BOX = re.compile(r"\\(?:boxed|fbox|framebox)\b(?! ?\{ ?\})")  # an empty one only repeats the prompt
_BRACED = re.compile(r"\A\s*\{(?:[^{}]|\{[^{}]*\})*\}")
_ANNOUNCEMENTS = (
    # "The answer is", "Answer:", "the correct option would be", and "answer": in JSON
    r"\b(?:answers?|(?:correct|right|best) (?:option|choice)s?|(?:my|final) choice)[*\"]{0,3}"
    r"(?:(?: to (?:this|the) \w+)? (?:is|are|(?:would|should|must|could|might) be)\b| ?[:=])[*:\s]*",
    r"\bI(?: would| will|'d|'ll)? (?:choose|pick|select|go with) ",
    r"^#### *",
    r"\u6545\u9009|\u7b54\u6848[\u662f\u4e3a:\uff1a]+",  # the same in Chinese
)
_ANNOUNCED = re.compile("|".join(_ANNOUNCEMENTS), re.IGNORECASE | re.MULTILINE)
# What stands before an announcement that is none.
_OF_ANOTHER_ANSWER = r"\b(?:wrong|incorrect|other|remaining|tempting|(?:next|second)[- ]best)"  # "the wrong answer is"
_SUPPOSING = r"\b(?:if|whether|suppose|assume|assuming|unless|doubt)"  # "if the answer is"
_DOUBTING = r"(?:\bnot|n't) (?:think|believe|sure)"  # "I don't think the answer is"
_NOT_MEANT = re.compile(
    rf"(?:{_OF_ANOTHER_ANSWER}|(?:{_SUPPOSING}|{_DOUBTING})(?: that)? the(?: correct| right| final)?) \Z", re.IGNORECASE
)
# "B is correct", "option (B) is the right answer"
_DECLARED_RIGHT = re.compile(r" (?:is|are) (?:the )?(?:correct|right)\b")
_CLAUSE_START = re.compile(r"[\n.;:!?]|,(?<!\b[A-Z],)|,(?= [A-Z] is\b)")
# "So B.", "Therefore, option B.", "It should be C.", "This matches option B.", "Nine times seven is 63."
_CONCLUSION = re.compile(
    r"(?:\b(?:so|therefore|thus|hence|is|it's|be|equals|gives?|get|matches|corresponds to)\b,?|=) (?=\S)", re.IGNORECASE
)
# ", because ", " rather than "
_REASON = re.compile(
    r"[,;]? \(?(?:because|since|as(?! well)(?<!well as)|which|but not|not|rather than|instead of|while)\s"
)
_SENTENCE_END = re.compile(r"\n|(?<=[.!?]) ")
_DENIAL = re.compile(r"\b(?:not|never|neither|none|incorrect|wrong|cannot|too)\b|n['\u2019]t\b", re.IGNORECASE)
_SECOND_THOUGHTS = re.compile(
    r"\b(?:wait|actually|mistake|correction|no,|oops|instead|on second thought)", re.IGNORECASE
)

_LETTER = r"(?:(?:option|choice) )?\(?(?-i:([A-Z]))\)?(?![\w'\u2019])"
_SOFTENER = r"[ ,]{0,3}(?:also |maybe |perhaps |possibly |it is |it's )?"
_SECOND_THOUGHT = r"alternatively|maybe|perhaps|possibly|so is|(?:it|answer) (?:could|might|may)(?: also)? be"
_RIGHT_AS_WELL = r"(?:also|equally) (?:correct|right|possible|true|valid)|\w+ too\W?\Z"
_OFFERS_OF_ANOTHER = (
    rf"\A[ ,.)]{{0,4}}\(?(?:or|and|as well as|/|&|,){_SOFTENER}{_LETTER}(?! (?:is|are) )",  # "or C"
    rf"\b(?:{_SECOND_THOUGHT}){_SOFTENER}{_LETTER}",  # "it could also be C"
    rf"(?<!\w){_LETTER} (?:is|could be|might be) (?:{_RIGHT_AS_WELL})",  # "C is also correct"
)
_OFFER = re.compile("|".join(_OFFERS_OF_ANOTHER), re.IGNORECASE)
# "A or", just before a box
_OFFER_BEFORE = re.compile(rf"(?<!\w){_LETTER}(?:,? or| and| ?/)(?: maybe| perhaps| possibly)? ?\Z", re.IGNORECASE)


def chosen_letters(reply: str, options: Sequence[str], strict: bool) -> set[str]:
    """Return the letters of the options that the reply gives as its answer."""
    if (tagged := tagged_answer(reply)) is not None:
        named = chosen_letters(tagged, options, strict=False)
        if not named:
            return named
        _, _, after_tags = reply.rpartition("</answer>")
        return named | _also_given(after_tags, options)
    if _BOX.search(reply):
        return _boxed(reply, options)
    return set() if strict else _in_plain_text(reply[-_TAIL:].strip(), options)


def _boxed(reply: str, options: Sequence[str]) -> set[str]:
    """Read the last box, with any other option that is offered beside it. A box must be an option as a whole."""
    boxed = (boxed_answer(reply) or "")[:_TAIL]
    is_in_words = boxed.startswith("\\text") and "\\" not in plain(boxed)
    named = only_names(boxed, options) or _labelled(boxed, options)
    if not named and is_in_words:
        named = _in_plain_text(plain(boxed), options)
    if not named:
        return set()
    *_, last = _BOX.finditer(reply)
    before = plain(reply[max(last.start() - _NEARBY, 0) : last.start()])
    after = _BRACED.sub("", reply[last.end() :][:_TAIL])
    return named | among(_OFFER_BEFORE.findall(before), options) | _also_given(after, options)


def _in_plain_text(reply: str, options: Sequence[str]) -> set[str]:
    return (
        only_names(reply, options)
        or _announced(reply, options)
        or _declared_right(reply, options)
        or _by_its_lines(reply, options)
    )


def _announced(reply: str, options: Sequence[str]) -> set[str]:
    """Read what follows the last "the answer is". One that stands just before it, with no work between, counts too."""
    named: set[str] = set()
    denied: set[str] = set()
    following = len(reply)
    for announcement in reversed(list(_ANNOUNCED.finditer(reply))[-_MOST_ANNOUNCEMENTS:]):
        if _NOT_MEANT.search(reply[max(announcement.start() - 60, 0) : announcement.start()]):
            continue
        rest, gap = reply[announcement.end() :], reply[announcement.end() : following]
        if named:
            is_beside = len(gap) < 30 and not _SECOND_THOUGHTS.search(gap)
            return named | (_stated(gap, options) if is_beside else set())
        claim = _first_claim(rest.partition("\n")[0])
        if _DENIAL.match(plain(claim)) and not wholly(claim, options):  # "not B", but not the option "None of these"
            denied |= named_by(claim, options)
        elif named := _stated(rest, options):
            following = announcement.start()
            if named & denied:
                return set()
    return named


def _declared_right(reply: str, options: Sequence[str]) -> set[str]:
    """Return the options that the reply calls right, as in "B is correct", with any that it offers as well."""
    named: set[str] = set()
    for verdict in list(_DECLARED_RIGHT.finditer(reply))[-_MOST_ANNOUNCEMENTS:]:
        subject = _CLAUSE_START.split(reply[max(verdict.start() - 80, 0) : verdict.start()])[-1]
        if not (_DENIAL.search(subject) or re.search(r"(?i)\b(?:if|whether)\b", subject)):
            named |= named_by(subject, options)
    if named:
        named |= _offered(reply, options)
    return named


def _by_its_lines(reply: str, options: Sequence[str]) -> set[str]:
    """Read a reply that ends in a conclusion or a letter, or starts with one.

    A reply that only goes through the options chooses none.
    """
    lines = reply.splitlines() or [""]
    first = wholly(lines[0], options)
    letter, rest = leading_label(lines[-1], options)
    if letter and not (rest or first):
        return letter
    if not first and (concluded := _concluded(reply, options)):
        return concluded
    labelled = set().union(*(_labelled(line, options) for line in lines[:_MOST_LINES]))
    if labelled:
        _, _, later_lines = reply.partition("\n")
        labelled |= _also_given(later_lines, options)
    return labelled


def _concluded(text: str, options: Sequence[str]) -> set[str]:
    """Read the last sentence that mentions an option, if it ends by arriving at one."""
    sentences = [plain(sentence) for sentence in _SENTENCE_END.split(text.strip())[-_LAST_SENTENCES:]]
    sentence = next((each for each in reversed(sentences) if named_by(each, options)), "")
    for conclusion in list(_CONCLUSION.finditer(sentence))[-_MOST_ANNOUNCEMENTS:]:
        clause = sentence[: conclusion.start()].rpartition(",")[2]
        is_meant = not (_DENIAL.search(clause) or re.search(r"(?i)\b(?:if|mistake|might|tempt\w+)\b", clause))
        if is_meant and (named := only_names(sentence[conclusion.end() :].rstrip("!"), options)):
            return named
    return set()


def _stated(text: str, options: Sequence[str]) -> set[str]:
    """Read the answer at the start of the text, with any other that is given after it."""
    line, *later_lines = text.splitlines() or [""]
    line = line.strip('",}') if line.startswith('"') else line.removeprefix("- ")
    if named := wholly(line, options) or _labelled(line, options):
        for later in later_lines[:_MOST_LINES]:  # a list of answers, one on each line
            if not (listed := wholly(later.removeprefix("- "), options)):
                break
            named |= listed
        return named | _also_given("\n".join(later_lines), options)
    claim = _first_claim(line)
    named = named_by(claim, options)
    if named:
        named |= _also_given(text[len(claim) :], options)
    return named


def _labelled(line: str, options: Sequence[str]) -> set[str]:
    """Read a line that starts with a label, as "(B) 63" and "B. The others are odd." do, unless it rules that out."""
    letter, rest = leading_label(line, options)
    if not letter:
        return set()
    claim = _first_claim(rest)
    if named := wholly(line, options) or wholly(_first_claim(plain(line).replace(". ", ") ", 1)), options):
        return named | _also_given(rest[len(claim) :], options)
    if re.match(r"(?:\S+ ){0,3}(?:is|are) (?:not|wrong|incorrect|too)\b", rest) and not re.match(r"[A-Z] |The ", rest):
        return set()
    offers_more = re.search(r"\bor\b|\b[A-Z][).]\s", claim) and not _DENIAL.search(claim)
    in_the_claim = named_by(claim, options) if offers_more else listed_by(claim, options)
    return letter | in_the_claim | _also_given(rest, options)


def _first_claim(text: str) -> str:
    """Return the first sentence, without the reason that is given for it."""
    sentence = re.split(r"(?<=[.!?])(?<!\b[A-Z]\.)\s", text, maxsplit=1)[0]
    return _REASON.split(sentence, maxsplit=1)[0]


def _also_given(text: str, options: Sequence[str]) -> set[str]:
    """Return the options that the text after an answer offers as well, or turns to on second thoughts."""
    text = text[:_TAIL]
    named = _offered(text, options)
    if restated := re.match(r"[ $]{0,3}(?::|, which is) (.+)", text):  # "B, which is 72"
        named |= wholly(_first_claim(restated[1]), options)
    if change := _SECOND_THOUGHTS.search(text):
        later = text[change.start() :]
        announcement = _ANNOUNCED.search(later)
        claim = _first_claim(later[announcement.end() :].partition("\n")[0]) if announcement else ""
        named |= only_names(claim, options) | _concluded(later, options)
    return named


def _offered(text: str, options: Sequence[str]) -> set[str]:
    """Return the options that the text offers as alternatives, as in "or C" and "C is also correct"."""
    bare, named = plain(text), set()
    for offer in _OFFER.finditer(bare):
        group = offer.lastindex or 0
        if not AS_A_WORD.match(bare, offer.start(group)):
            named |= among(offer[group], options)
    if alternative := re.match(r"[ ,()]{0,4}or (?:maybe |perhaps |possibly )?(.+)", bare):
        named |= named_by(_first_claim(alternative[1]), options)
    return named
