"""Taking a remark off the end of an answer, such as "for all real x" or "where k is an integer"."""

import re

from hardset.verify.math.latex import UNIT_MARK

_LONGEST_REMARK = 100

_DOMAIN_WORD = (
    r"\b(?:all|any|every|each|some|an?|is|are|being|arbitrary|positive|real|natural|integers?|numbers?|constants?"
    rf"|[a-zA-Z])(?:{UNIT_MARK})?\b"
)
_DOMAIN = rf"(?:[ ,]{{0,2}}{_DOMAIN_WORD}){{1,8}}"  # " any real constant c"
_IN_A_SET = r" ?\\in ?(?:\\mathbb ?\{?[ZNR]\}?|[ZNR])(?:\^\{?[+*]\}?)?"  # " \in \mathbb{Z}^+"
_OPENINGS = (
    rf"(?:\b(?:for|where|with)\b|\\forall){_DOMAIN}",  # "for all x"
    r"(?<=[,; (])[a-zA-Z](?= ?\\in)",  # the k of "k \in Z"
    # ", C is an arbitrary constant"
    r"(?:(?<=[,;(])|(?<=[,;] ))[a-zA-Z] (?:is )?(?:an? |any )?(?:arbitrary )?(?:real )?(?:constant|integer)\b",
)
_MORE = rf",? and(?: for)?(?= (?:all|any|every|some|an?|[a-zA-Z] ?\\in)\b){_DOMAIN}(?:{_IN_A_SET})?"  # " and any c"
_REMARK = re.compile(rf"[,;]? ?\(?(?:{'|'.join(_OPENINGS)})(?:{_IN_A_SET})?(?:{_MORE})?\)?\Z")

_YES_OR_NO = re.compile(r"yes|no|true|false", re.IGNORECASE)
# "Yes, it does" and "No. There is none"
_WITH_A_SENTENCE = re.compile(
    rf"({_YES_OR_NO.pattern})[,.] (?:it|there|the|this|that|they|he|she|such|because|since)\b", re.IGNORECASE
)
_RESERVATION = re.compile(r"\b(?:or|but|if|unless|except|only|maybe|perhaps|yes|no|true|false)\b", re.IGNORECASE)


def without_remark(text: str) -> tuple[str, set[str]]:
    """Return a normalised answer without its remark, and the letters that the remark says are free."""
    remark = _REMARK.search(text[-_LONGEST_REMARK:])
    if not remark or len(remark[0]) == len(text):
        return text, set()
    answer = text[: -len(remark[0])]
    if re.search(r"\b(?:or|and) ?\Z", answer):
        return text, set()
    return answer.strip(), set(re.findall(r"(?<![\\\w{])[a-z](?!\w)", remark[0])) - {"a"}


def without_explanation(gold: str, given: str) -> str:
    """Read "Yes, it does" as "Yes", if the gold says no more than that and the answer takes nothing back."""
    found = _WITH_A_SENTENCE.match(given) if _YES_OR_NO.fullmatch(gold) else None
    return found[1] if found and not _RESERVATION.search(given, found.end()) else given
