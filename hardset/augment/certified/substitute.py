"""A certified child: one number of the parent gives way to a letter, which a proved sub-problem defines."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from fractions import Fraction
from random import Random
from typing import NamedTuple

from hardset.augment.certified.families import ARITHMETIC, FAMILIES
from hardset.augment.certified.needed import can_be_recovered, evidence_for, is_a_bound
from hardset.augment.certified.proofs import Puzzle
from hardset.augment.certified.sites import Site, safe_sites
from hardset.augment.certified.wording import UNKNOWNS, framed, reworded
from hardset.augment.markup import letters, prose
from hardset.augment.settings import CERTIFIED_VERSION
from hardset.data.problem import Problem, Subproblem
from hardset.verify.math.quantities import plain_value, quantities

# The letters that each capital of a family's formulas may become, the most usual first.
_LETTERS = {
    "K": "knmNMqjhKQ",
    "X": "xtuzwsv",
    "Y": "yvwsrqb",
    "Z": "zwsrqcb",
    "T": "twurqcp",
    "F": "fghpFGH",
    "A": "abcuvsw",
    "N": "njmrtqs",
}
# A parent that speaks of "the triangle" must not find another one before it.
_THINGS = re.compile(
    r"\b(triangle|rectang|polygon|circle|chord|sequence|series|line|function|polynomial|equation|root|box|curve|parabola"
    r"|point|region|tournament|player|game|prize|token|winner|pump|river|member|judge|urn|counter|pond"
    r"|constant|real number"
    r"|positive integer)(?:s|es|le|les|ular)?\b"
)
_DRAFTS = 6


class HidingOptions(NamedTuple):
    """This says how one number is to be hidden."""

    levels: Sequence[int]
    original: Problem | None = None
    """The problem that the parent is a rewrite of. Its solution says which numbers are needed."""
    is_nested: bool = False
    """Whether the number is taken from the parent's own sub-problem."""
    promise: Callable[[str], float] | None = None
    """A score for each family's name. Families are tried from the highest down, or at random if there is none."""
    version: int = CERTIFIED_VERSION


def certified_child(parent: Problem, hiding: HidingOptions, seed: str) -> Problem | None:
    """Return a child of the parent in which a proved sub-problem hides one number.

    Return None if no number is fit to hide, or no sub-problem fits the numbers and letters that are left free.
    """
    rng = Random(f"{seed}/{parent.id}")
    gold = plain_value(parent.answer)
    # If the gold were the hidden value, solving the sub-problem alone would be rewarded.
    sites = [site for site in safe_sites(parent.question) if site.value != gold]
    taken = letters(parent.question) | letters(f"${parent.answer}$")
    things = set(_THINGS.findall(parent.question.lower()))
    secrets = {gold} if gold is not None and gold not in range(10) else set()  # one digit gives nothing away
    secrets |= quantities(parent.subproblem["value"] if parent.subproblem else "")
    if not sites:
        return None
    for site in _best_first(sites, parent, hiding, rng):
        unsaid = {site.value, *secrets}
        for family, level, puzzle in _proved(site.value, hiding, rng):
            if unsaid & quantities(puzzle.statement) or things & set(_THINGS.findall(puzzle.statement.lower())):
                continue
            unknowns = _LETTERS["K"] if hiding.version == 1 else "".join(rng.sample(UNKNOWNS, len(UNKNOWNS)))
            if names := _names(puzzle, unknowns, taken, letters(parent.solution or "")):
                return _child(parent, site, Chosen(puzzle, names, family, level), hiding, rng)
    return None


class Chosen(NamedTuple):
    """This holds the sub-problem that was chosen to hide a number."""

    puzzle: Puzzle
    names: dict[str, str]
    """The letter for each of the puzzle's capitals."""
    family: str
    level: int


def _best_first(sites: list[Site], parent: Problem, hiding: HidingOptions, rng: Random) -> list[Site]:
    """Return the sites that may be hidden, with those first that are most surely needed."""
    if hiding.version == 1:
        used = quantities(parent.solution or "")
        return sorted(sites, key=lambda site: (site.value not in used, site.is_money, rng.random()))
    question = parent.question
    sites = [site for site in sites if not (can_be_recovered(question, site) or is_a_bound(question, site))]
    inner = quantities(parent.subproblem["text"]) if parent.subproblem else set()
    if hiding.is_nested:  # a sub-problem is built from its numbers, so it needs them all
        return sorted((site for site in sites if site.value in inner), key=lambda _: rng.random())
    evidence = evidence_for(hiding.original or parent)
    needed = [site for site in sites if evidence.get(Fraction(site.value)) and site.value not in inner]
    return sorted(needed, key=lambda site: (-evidence[Fraction(site.value)], site.is_money, rng.random()))


def _proved(value: int, hiding: HidingOptions, rng: Random) -> Iterator[tuple[str, int, Puzzle]]:
    """Give the family, the level and the puzzle of sub-problems whose only solution is proved to be the value."""
    for level in rng.sample(hiding.levels, len(hiding.levels)):
        kinds = FAMILIES if level else ARITHMETIC
        fitting = [name for name, kind in kinds.items() if kind.least <= value <= kind.most]
        fitting = rng.sample(fitting, len(fitting))
        if hiding.promise:
            fitting.sort(key=hiding.promise, reverse=True)
        for name in fitting:
            for _ in range(_DRAFTS):
                puzzle = kinds[name].draft(value, level, rng)
                if puzzle and set(puzzle.solved.values) == {value}:
                    yield name, level, puzzle
                    break


def _names(
    puzzle: Puzzle, unknowns: str, taken: Collection[str], in_solution: Collection[str]
) -> dict[str, str] | None:
    """Return a free letter for each capital, or None if there are too few.

    K stays in play, so its letter avoids those of the parent's solution too.
    """
    used = set("".join(re.findall(r"\$[^$]*\$", " ".join([puzzle.statement, *puzzle.steps, *puzzle.solved.steps]))))
    names: dict[str, str] = {}
    for capital, pool in (_LETTERS | {"K": unknowns}).items():
        if capital in used:
            free = [letter for letter in pool if letter not in taken and letter not in names.values()]
            if not free:
                return None
            names[capital] = min(free, key=lambda letter: capital == "K" and letter in in_solution)
    return names


def _child(parent: Problem, site: Site, chosen: Chosen, hiding: HidingOptions, rng: Random) -> Problem:
    """Return the parent with a letter at the site, and with the sub-problem that defines the letter."""
    puzzle, names, family, level = chosen
    question, variable = parent.question, names["K"]
    # Where a dollar sign means money, it cannot open a formula as well.
    uses_brackets = re.search(r"(?<!\\)\$", prose(question)) or ("\\(" in question and "$" not in question)
    opening, closing = ("\\(", "\\)") if uses_brackets else ("$", "$")
    table = str.maketrans(names)

    def written(text: str) -> str:
        return re.sub(r"\$([^$]*)\$", lambda found: opening + found[1].translate(table) + closing, text)

    stand_in = variable if site.in_formula or site.is_money else written("$K$")
    body = f"{question[: site.start]}{stand_in}{question[site.end :]}"
    statement = written(puzzle.statement if hiding.version == 1 else reworded(puzzle.statement, rng))
    # One frame is enough for a question, and an inner sub-problem comes before the one that uses it.
    is_plain = hiding.version == 1 or parent.subproblem
    steps = map(written, [*puzzle.steps, *puzzle.solved.steps, f"So $K = {site.value}$."])
    return parent.child(
        "certified",
        f"{statement}\n\n{body}" if is_plain else framed(statement, body, written("$K$"), rng),
        solution="\n".join([*steps, parent.solution]) if parent.solution else None,
        subproblem=Subproblem(text=statement, variable=variable, value=str(site.value), family=family, level=level),
        preservation="certified",
        preservation_evidence=(
            f"sympy proved that the sub-problem's only solution is {variable} = {site.value}, and putting "
            f"{question[site.start : site.end]} for {stand_in} gives back the text that it was made from"
        ),
    )
