"""Did the rewrites get harder for the policy?"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from statistics import fmean
from typing import NamedTuple

from hardset.augment.family import Family
from hardset.augment.stages.rewrites import Comparison, Kept
from hardset.data.problem import Band, Problem
from hardset.difficulty.bands import BANDS, band
from hardset.difficulty.scores import paired_change
from hardset.difficulty.tally import Tally
from hardset.errors import RowError
from hardset.rollout.solver import Solver
from hardset.rollout.streams import REPORT, SELECT


class _Shares(NamedTuple):
    """This holds the shares of some rollouts that passed and that were cut off."""

    passed: float
    cut_off: float


class _Paired(NamedTuple):
    """This holds the shares of one parent, beside those of its rewrites of one aspect."""

    parent: _Shares
    rewrites: _Shares


class Hardness:
    """This measures the policy on rewrites and on their parents."""

    def __init__(self, policy: Solver, rollouts: int, aspects: Sequence[str]) -> None:
        self._policy, self._rollouts, self._aspects = policy, rollouts, aspects
        self._rates: dict[str, dict[str, _Paired]] = defaultdict(dict)  # by aspect and parent
        self._asked: Counter[tuple[str, Band]] = Counter()
        self._kept: Counter[tuple[str, Band]] = Counter()
        self.unmeasured = 0

    async def keep_harder(self, family: Family) -> None:
        """Drop each rewrite that the policy never solves, or solves as often as its parent.

        It samples on the selecting stream, whose samples `measure` then reuses.
        """
        if not (kept := family.kept()):
            return
        try:
            before = (await self._measured(family.parent, SELECT)).successes
            # Below two successes there is no room between the parent and none, so nothing is bought.
            children = await asyncio.gather(*(self._measured(child, SELECT) for _, child in kept if before > 1))
        except RowError as error:
            for draft, _ in kept:
                draft.drop(error)
            return
        parent = f"its parent in {before} of {self._rollouts}"
        for place, (draft, _) in enumerate(kept):
            if not children:
                draft.drop(RowError("out_of_reach", f"the policy solved {parent}, which leaves no room to be harder"))
                continue
            after = children[place].successes
            if not 0 < after < before:
                reason = "not_harder" if after else "out_of_reach"
                draft.drop(RowError(reason, f"the policy solved it in {after} attempts, and {parent}"))

    async def compare(self, family: Family, chosen: Collection[str]) -> None:
        """Measure a chosen parent and its rewrites on fresh samples, as those that chose them would flatter them."""
        if family.parent.id not in chosen or not family.drafts:
            return
        rewrites = [child for _, child in family.kept()]
        problems = (family.parent, *rewrites)
        try:
            parent, *children = await asyncio.gather(*(self._measured(each, REPORT) for each in problems))
        except RowError:
            self.unmeasured += 1
            return
        its_band = band(parent.successes, parent.rollouts)
        self._asked.update((draft.aspect, its_band) for draft in family.drafts)
        self._kept.update((draft.aspect, its_band) for draft, _ in family.kept())
        for aspect in self._aspects:
            if variants := [each for each, child in zip(children, rewrites, strict=True) if child.aspect == aspect]:
                self._rates[aspect][family.parent.id] = _Paired(self._shares([parent]), self._shares(variants))

    def report(self) -> dict[str, Comparison]:
        """Return the comparison of each aspect that was asked for."""
        asked = {aspect for aspect, _ in self._asked}
        return {aspect: self._report(aspect) for aspect in self._aspects if aspect in asked}

    def _report(self, aspect: str) -> Comparison:
        bands = [each for each in BANDS if self._asked[aspect, each]]
        kept: dict[str, Kept] = {
            each: Kept(asked=self._asked[aspect, each], kept=self._kept[aspect, each]) for each in bands
        }
        pairs = [self._rates[aspect][name] for name in sorted(self._rates[aspect])]
        if not pairs:
            return Comparison(problems=0, kept_by_band=kept)
        change, low, high = paired_change([pair.rewrites.passed - pair.parent.passed for pair in pairs])
        return Comparison(
            problems=len(pairs),
            parents=round(fmean(pair.parent.passed for pair in pairs), 4),
            parents_cut_off=round(fmean(pair.parent.cut_off for pair in pairs), 4),
            rewrites=round(fmean(pair.rewrites.passed for pair in pairs), 4),
            rewrites_cut_off=round(fmean(pair.rewrites.cut_off for pair in pairs), 4),
            change=round(change, 4),
            interval=(round(low, 4), round(high, 4)),
            kept_by_band=kept,
        )

    def _shares(self, tallies: Sequence[Tally]) -> _Shares:
        """Return the shares of all these tallies' rollouts that passed and that were cut off."""
        total = len(tallies) * self._rollouts
        return _Shares(
            passed=sum(each.successes for each in tallies) / total,
            cut_off=sum(each.truncated for each in tallies) / total,
        )

    async def _measured(self, problem: Problem, stream: str) -> Tally:
        return Tally.of(problem, await self._policy.attempts(problem, self._rollouts, stream))
