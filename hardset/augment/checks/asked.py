"""What a question asks for, as far as its words show, and whether a rewrite asks for something else."""

import re

from hardset.augment.checks.formulas import canonical
from hardset.augment.checks.mentions import Unit, normalised, unit_of
from hardset.augment.markup import DIAGRAM, formulas, masked, prose

_VERBS = "find|compute|calculate|determine|evaluate|simplify|solve|factor|expand|convert|count|figure out|work out"
_QUESTION = r"\b(?:how|what|which(?= (?:of|is|one)\b))\b(?=(?:[^.?]|\.\S){0,400}\?)"  # the "How" of "How many?"
_CLAUSE_START = r"(?:^|[.,;:$?\]]\s*|\b(?:then|and|please|is to|you|help \w+) )"  # ". ", or "then "
_COMMAND = rf"(?:{_VERBS}|express|give|state|enter|write|identify|estimate|tell|what|how)\b"  # Find
_OPENING = re.compile(f"{_QUESTION}|{_CLAUSE_START}{_COMMAND}", re.IGNORECASE | re.MULTILINE)
_ABOUT_FORM = re.compile(r"\W*(?:\w+ )?(?:express|give|state|enter|write)\b.{0,20}\b(?:answers?|results?)\b", re.I)
"""An instruction on the answer's form, such as "Express your answer as a fraction"."""
_END = re.compile(r"\?|\.(?:\s|\$|\Z)|,? (?:if|given|when|assuming|considering|after|where|such that)\b")
_TARGET = re.compile(
    rf"\W*(?:\w+ )?(?:{_VERBS}|what is)(?: for| the value of| the (?:length|measure) of)?\s*\Z", re.IGNORECASE
)
# Within each group, asking for one is not asking for another.
_RIVALS = [
    [re.compile(rf"\b(?:{names})", re.IGNORECASE) for names in group]
    for group in (
        (
            "greatest|largest|maxim|biggest|highest|longest|larger|greater(?! than)",
            "(?<!at )least|smallest|minim|fewest|lowest|shortest|smaller|lesser",
        ),
        (r"sum\b", r"product\b", r"difference\b"),
        (r"areas?\b", "perimeter|circumference", "volume"),
        ("radi(?:us|i)", "diameter"),
        (r"mean\b|average", "median", r"mode\b"),
        ("remainder when", "quotient"),
        (r"sin(?:e|\b)", r"cos(?:ine|\b)", r"tan\b"),
        ("numerator", "denominator"),
        ("real part", "imaginary part"),
        (r"even\b", r"odd\b"),
        (r"width|wide\b", r"height|tall\b"),
    )
]
_NAME = re.compile(r"\b[A-Z][a-z]{2,}\b")
_NO_NAME = re.compile(r"\w+day|How|What|The|Mrs|Find|Calculate|Determine|Compute")


def asks(text: str) -> bool:
    """Say whether the text asks for anything."""
    return "?" in text or bool(_OPENING.search(text))


def other_request(parent: str, rewrite: str) -> str | None:
    """Describe a sign that the rewrite asks for something else, or return None.

    Words rarely prove that two requests are the same, so this reports only a sign that they are not.
    """
    ours, theirs = request(parent), request(rewrite)
    if not (ours and theirs):
        return None
    for group in _RIVALS:
        wanted, asked = ([found[0] for rival in group if (found := rival.search(text))] for text in (ours, theirs))
        if wanted and asked and not any(rival.search(ours) and rival.search(theirs) for rival in group):
            return f"it asks for '{asked[0]}', and its parent for '{wanted[0]}'"
    unit, word = _unit(ours)
    other_unit, other_word = _unit(theirs)
    is_another_of_its_kind = unit and other_unit and unit != other_unit and unit.kind == other_unit.kind
    if is_another_of_its_kind and word.rstrip("s") in rewrite + other_word:
        return f"it asks for {other_word}, and its parent for {word}"
    kept = {each for each in _units(parent) & _units(rewrite) if unit and each.kind == unit.kind != "money"}
    if kept and unit not in _units(rewrite):
        return f"it does not ask for {word}, as its parent does"
    is_worded_alike = prose(ours).replace("\0", "") == prose(theirs).replace("\0", "")
    target, other = _target(ours, is_worded_alike), _target(theirs, is_worded_alike)
    if target and other and target != other and _is_another(target, other, parent, rewrite):
        return f"it asks for {other}, and its parent for {target}"
    people, others = _names(ours), _names(theirs)
    if len(people) == len(others) == 1 and people != others and others <= _names(parent) and people <= _names(rewrite):
        return f"it asks about {others.pop()}, and its parent about {people.pop()}"
    return None


def request(text: str) -> str:
    """Return the text's last request, without its conditions."""
    text = masked(text, DIAGRAM)
    starts = [found.start() for found in _OPENING.finditer(text) if not _ABOUT_FORM.match(text, found.start())]
    if not starts:
        return ""
    end = _END.search(text, starts[-1] + 3)
    return text[starts[-1] : end.end() if end else None].lstrip(".,;:$?] ")


def _unit(asked: str) -> tuple[Unit | None, str]:
    """Return the unit that a request wants its answer in, and the word for it."""
    found = re.search(r"(?:how many(?: more| total)?|number of|\bin) ([a-z]+(?:s|eet))\b", normalised(asked))
    return (unit_of(found[1]), found[1]) if found else (None, "")


def _units(text: str) -> set[Unit]:
    return set(filter(None, map(unit_of, re.findall("[a-z]{2,}", normalised(text)))))


def _target(asked: str, whatever_its_words: bool) -> str | None:
    """Return the request's one formula, if it asks for the value of that and nothing else."""
    if len(spans := formulas(asked)) != 1:
        return None
    start, end = spans[0]
    if whatever_its_words or (_TARGET.match(asked[:start]) and len(asked[end:].split()) < 2):
        return asked[start:end]
    return None


def _is_another(target: str, other: str, parent: str, rewrite: str) -> bool:
    """Say whether `other` is another formula than `target`, and could not be a new name for the same thing."""
    ours, theirs = canonical(target), canonical(other)
    known = {token for start, end in formulas(parent) for token in canonical(parent[start:end])}
    has_new_names = any(token.isalpha() and token not in known for token in theirs)
    if has_new_names:  # unless it is the letter that a sub-problem defines, in a question that keeps its own letters
        if not len(theirs) == len(ours) == 1:
            return False
        return bool(re.search(rf"(?i:let) \W*{re.escape(theirs[0])}\b.*\b{re.escape(ours[0])}\b", rewrite, re.S))
    return sorted(ours) != sorted(theirs) and len(ours) <= 9 and "=" not in (*ours, *theirs)


def _names(text: str) -> set[str]:
    return {name for name in _NAME.findall(text) if not _NO_NAME.fullmatch(name)}
