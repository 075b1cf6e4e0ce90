"""The kinds of rewrite from easiest to hardest, and what is learnt across problems of where each one lands."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from random import Random
from typing import Literal, NamedTuple

from hardset.augment.settings import NEED_NO_MODEL, steps_of

Outcome = Literal["landed", "too_easy", "too_hard", "only_longer", "not_made"]
_SHARED = 0.5
"""A miss on one rung counts this much against each rung that lies further in the same direction."""
_RUNGS_WEIGHT = 3
"""A family starts from its rung's share of landings, as if that were so many tries of its own."""


class Rung(NamedTuple):
    """A rung is one kind of rewrite: an aspect, and the level of its certified steps."""

    height: float
    """The rung's place on the ladder, by the steps that it takes. What it does to a policy is learnt."""
    aspect: str
    level: int | None = None

    @property
    def name(self) -> str:
        return self.aspect if self.level is None else f"{self.aspect}, level {self.level}"

    @property
    def needs_a_model(self) -> bool:
        return not set(steps_of(self.aspect)) <= NEED_NO_MODEL


CERTIFIED_RUNGS = [
    Rung(1, "certified", 0),
    Rung(2, "certified+certified", 0),
    Rung(3, "certified+nested", 0),
    Rung(4, "certified", 1),
    Rung(5, "certified", 2),
    Rung(6, "certified", 3),
    Rung(7, "certified+certified", 3),
    Rung(8, "certified+certified+nested", 3),
]


class Try(NamedTuple):
    """A try holds what came of one rung on one problem."""

    rung: Rung
    outcome: Outcome
    family: str | None = None
    rollouts: int = 0
    successes: int = 0


def rungs_of(aspects: Sequence[str], levels: Sequence[int]) -> list[Rung]:
    """Return the certified rungs of those levels, each aspect that a model writes, and the two together."""
    written = [aspect for aspect in aspects if Rung(0, aspect).needs_a_model]
    rungs = []
    for aspect in written:
        hides_a_number = {"subproblem", "certified"} & set(steps_of(aspect))
        rungs.append(Rung(4.5 if hides_a_number else 0.5, aspect))
    if len(written) < len(aspects):
        rungs += CERTIFIED_RUNGS
        stories = [each for each in written if each in ("background", "term")]
        for story in stories:
            rungs += [Rung(2.5, f"{story}+certified", 0), Rung(8.5, f"{story}+certified", 3)]
    return sorted(rung for rung in rungs if rung.level is None or rung.level in levels)


class Ladder:
    """A ladder learns how often each rung lands, and chooses the next to try by Thompson sampling."""

    def __init__(self, rungs: Sequence[Rung]) -> None:
        self.rungs = rungs
        self.outcomes: dict[Rung, Counter[Outcome]] = {rung: Counter() for rung in rungs}
        self._by_family: dict[tuple[Rung, str | None], Counter[bool]] = defaultdict(Counter)

    def learn(self, tries: Iterable[Try]) -> None:
        for each in tries:
            self.outcomes[each.rung][each.outcome] += 1
            self._by_family[each.rung, each.family][each.outcome == "landed"] += 1

    def best_first(self, so_far: Sequence[Try], rng: Random) -> list[Rung]:
        """Order the rungs that a problem's own tries leave open, by a draw of each one's chance of landing."""
        too_easy = [each.rung.height for each in so_far if each.outcome == "too_easy"]
        too_hard = [each.rung.height for each in so_far if each.outcome == "too_hard"]
        lowest, highest = sorted((max(too_easy, default=0), min(too_hard, default=self.rungs[-1].height)))
        misses = Counter(each.rung for each in so_far)
        chances = {
            rung: rng.betavariate(*self._evidence(rung)) / (1 + misses[rung])
            for rung in self.rungs
            if lowest <= rung.height <= highest
        }
        return sorted(chances, key=chances.__getitem__, reverse=True)

    def promise(self, rung: Rung, family: str, rng: Random) -> float:
        """Draw the chance that this family of sub-problems lands, on this rung."""
        landed, missed = self._evidence(rung)
        own, scale = self._by_family.get((rung, family), Counter()), _RUNGS_WEIGHT / (landed + missed)
        return rng.betavariate(own[True] + scale * landed, own[False] + scale * missed)

    def _evidence(self, rung: Rung) -> tuple[float, float]:
        """Return the two parameters of a Beta distribution of the rung's chance of landing."""
        own, others = self.outcomes[rung], self.outcomes.items()
        below = sum(counts["too_hard"] for other, counts in others if other.height < rung.height)
        above = sum(counts["too_easy"] for other, counts in others if other.height > rung.height)
        # What the rungs around it suggest fades as its own tries come in.
        shared = _SHARED * (below + above) / (1 + own["landed"])
        return 1 + own["landed"], 1 + own.total() - own["landed"] + shared
