"""The search itself, in rounds.

In a round each open problem tries one rung, and only then is anything learnt. So the choices do not depend on the order
in which replies arrive, and a run that is repeated buys nothing. Problems join in growing waves, so that most are
aimed with what the first few have shown.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, chain, repeat
from random import Random

from hardset.augment.aiming.ladder import CERTIFIED_RUNGS, Ladder, Outcome, Rung, Try, rungs_of
from hardset.augment.aiming.stopping import CONFIDENCE, RungRules
from hardset.augment.certified.substitute import HidingOptions, certified_child
from hardset.augment.checks.checker import too_weak
from hardset.augment.drafting import Drafter
from hardset.augment.family import Draft, Families, Family, no_surer_than
from hardset.augment.mqr import applies
from hardset.augment.settings import AugmentSettings, steps_of
from hardset.augment.stages.aim import Aim, Fresh, RungCounts
from hardset.curate.selection import sampled
from hardset.data.digest import digest
from hardset.data.problem import Problem
from hardset.difficulty.measurer import sampled_by
from hardset.difficulty.scores import mean_rate
from hardset.difficulty.stopping import TOO_EASY, TOO_HARD, rule
from hardset.difficulty.tally import Tally
from hardset.errors import RowError
from hardset.rollout.solver import Solver
from hardset.rollout.streams import REPORT

_WAVES = (4, 12, 32, 96, 256)
"""The number of problems that have joined by each of the first rounds. After those, all have."""
_REASONS = {"too_easy": "not_harder", "too_hard": "out_of_reach", "only_longer": "only_longer"}


@dataclass
class Search:
    """A search holds the rungs that one problem has tried, and what came of them."""

    tries: list[Try] = field(default_factory=list)
    trying: Rung | None = None
    is_over: bool = False
    landed: str | None = None
    """The id of the rewrite that landed in the target range, if one did."""


class Aimer:
    """An aimer looks for a rewrite of each too easy problem that the policy solves at the target rate."""

    def __init__(self, policy: Solver, drafter: Drafter, settings: AugmentSettings) -> None:
        assert settings.target
        self._policy, self._drafter, self._settings, self._target = policy, drafter, settings, settings.target
        self._ladder = Ladder(rungs_of(settings.aspects, settings.levels))
        self._rules = RungRules(settings.policy.rollouts, settings.target)
        self._searches: dict[str, Search] = {}
        self._counts: Counter[str] = Counter()
        self._fresh: list[Outcome] = []

    def search(self, families: Families, parents: Iterable[str]) -> None:
        """Measure the parents, and then try rungs in rounds until each search has landed or run out."""
        sampler = self._policy.sampler
        families.sweep_with(sampler, "augment (measuring)", partial(self._measure_parent, wanted=set(parents)))
        order = sorted(self._searches, key=lambda name: digest([self._settings.seed, name]))
        for size in chain(_WAVES, repeat(len(order))):
            if all(search.is_over for search in self._searches.values()):
                return
            joined = {name: self._searches[name] for name in order[:size] if not self._searches[name].is_over}
            families.sweep("augment (choosing rungs)", partial(self._with_next_rungs, joined=joined))
            tried = [search for search in joined.values() if search.trying]
            self._drafter.complete(families)
            families.sweep_with(sampler, "augment (aiming)", self._measure_try)
            self._ladder.learn(search.tries[-1] for search in tried)
            self._rules.learn(search.tries[-1] for search in tried)

    def check_on_fresh_samples(self, families: Families) -> None:
        """Measure the rewrites that landed again, as the samples that chose a rewrite would flatter it."""
        chosen = sampled(Counter(set(self._searches)), self._settings.compare, self._settings.seed)

        async def check(family: Family) -> None:
            if family.parent.id not in chosen:
                return
            if not (child := self._landed(family)):
                self._fresh.append("not_made")
                return
            try:
                tally = Tally.of(child, await self._policy.attempts(child, self._settings.policy.rollouts, REPORT))
            except RowError:
                self._counts["unmeasured"] += 1
            else:
                rate = tally.successes / tally.rollouts
                low, high = self._target
                self._fresh.append(self._outcome(tally, is_too_easy=rate > high, is_too_hard=rate < low))

        families.sweep_with(self._policy.sampler, "augment (checking on fresh samples)", check)

    def figures(self) -> Aim:
        searches, fresh = self._searches.values(), None
        measured = [[each for each in search.tries if each.rollouts] for search in searches]
        if self._fresh:
            share, *interval = (round(end, 4) for end in mean_rate([each == "landed" for each in self._fresh]))
            revived = self._fresh.count("landed")
            fresh = Fresh(problems=len(self._fresh), revived=revived, share=share, interval=interval)
        return Aim(
            too_easy=len(searches),
            left_alone=self._counts["left_alone"],
            unmeasured=self._counts["unmeasured"],
            landed=sum(bool(search.landed) for search in searches),
            landed_in_two_tries=sum(bool(search.landed) and len(search.tries) <= 2 for search in searches),
            without_a_rewrite=sum(not own for own in measured),
            tries=sum(map(len, measured)),
            parents_rollouts=self._counts["parents_rollouts"],
            rewrites_rollouts=sum(each.rollouts for own in measured for each in own),
            rungs={
                rung.name: RungCounts.model_validate(dict(own)) for rung, own in self._ladder.outcomes.items() if own
            },
            fresh=fresh,
        )

    async def _measure_parent(self, family: Family, wanted: set[str]) -> None:
        """Measure a wanted parent, and open a search for it if it is too easy."""
        if family.parent.id not in wanted:
            return
        _, highest_rate = self._target
        stopping = rule(self._settings.policy.rollouts, CONFIDENCE, kept=(0, highest_rate), asks_for_band=False)
        try:
            tally = await sampled_by(stopping, self._policy, family.parent)
        except RowError:
            self._counts["unmeasured"] += 1
            return
        self._counts["parents_rollouts"] += tally.rollouts
        if stopping.result(tally.rollouts, tally.successes).outcome == TOO_EASY:
            self._searches[family.parent.id] = Search()
        else:
            self._counts["left_alone"] += 1

    def _with_next_rungs(self, families: Iterable[Family], joined: dict[str, Search]) -> Iterator[Family]:
        """Give each family, having begun the most promising rung for each one whose search is in this round."""
        for family in families:
            if search := joined.get(family.parent.id):
                number = len(search.tries)
                rng = Random(f"{self._settings.seed}/{family.parent.id}/{number}")
                open_rungs = self._ladder.best_first(search.tries, rng)
                search.trying = next((rung for rung in open_rungs if self._begin(family, rung, number, rng)), None)
                search.is_over = not search.trying
            yield family

    def _begin(self, family: Family, rung: Rung, variant: int, rng: Random) -> bool:
        """Add the drafts of a rung to the family, if the problem can have such a rewrite."""
        steps = steps_of(rung.aspect)
        if not all(applies(step, family.parent) for step in steps):
            return False
        if rung.needs_a_model:
            family.drafts += [Draft(path, variant, level=rung.level) for path in accumulate(steps, "{}+{}".format)]
            return True
        child = _certified(family.parent, rung, partial(self._ladder.promise, rung, rng=rng), str(rng.random()))
        if not child or any(row.problem.id == child.id for draft in family.drafts for row in draft.failed):
            return False
        draft = Draft(rung.aspect, variant, "done")
        family.drafts.append(draft)
        family.adopt(draft, child)
        return True

    async def _measure_try(self, family: Family) -> None:
        """Measure the rewrite that the family is trying, and record the outcome in its search."""
        search = self._searches.get(family.parent.id)
        if not (search and (rung := search.trying)):
            return
        *steps, last = [draft for draft in family.drafts if draft.variant == len(search.tries)]
        for draft in steps:  # what failed on the way stays, to be written among the rejects
            draft.child, draft.state = None, "done"
        last.state = "done"
        tried = await self._measured(last, rung)
        search.tries.append(tried)
        search.trying = None
        search.is_over = tried.outcome == "landed" or len(search.tries) == self._settings.tries
        if last.child:
            search.landed = last.child.id
            self._add_harder_rungs(family, rung, variant=len(search.tries))
        family.drafts = [draft for draft in family.drafts if draft.child or draft.failed]

    async def _measured(self, draft: Draft, rung: Rung) -> Try:
        """Measure the draft's child, and drop it unless it lands."""
        if not (child := draft.child):
            return Try(rung, "not_made")
        stopping = self._rules.of(rung)
        try:
            if fault := too_weak(child, self._settings.min_preservation):
                raise fault
            tally = await sampled_by(stopping, self._policy, child)
        except RowError as error:
            draft.drop(error)
            return Try(rung, "not_made")
        settled = stopping.result(tally.rollouts, tally.successes).outcome
        outcome = self._outcome(tally, settled == TOO_EASY, settled == TOO_HARD)
        if outcome != "landed":
            detail = f"the policy solved it in {tally.successes} of {tally.rollouts} attempts"
            if tally.truncated:
                detail += f", and {tally.truncated} ran out of tokens"
            draft.drop(RowError(_REASONS[outcome], detail))
        subproblem_family = child.subproblem["family"] if child.subproblem else None
        return Try(rung, outcome, subproblem_family, tally.rollouts, tally.successes)

    def _outcome(self, tally: Tally, is_too_easy: bool, is_too_hard: bool) -> Outcome:
        if is_too_easy:
            return "too_easy"
        _, highest_rate = self._target
        if tally.truncated and tally.successes > highest_rate * (tally.rollouts - tally.truncated):
            return "only_longer"  # it is still too easy whenever the policy gets to the end
        return "too_hard" if is_too_hard else "landed"

    def _add_harder_rungs(self, family: Family, landed: Rung, variant: int) -> None:
        """Add as many certified rewrites above the rung that landed as the setting harder_rungs asks for."""
        wanted = self._settings.harder_rungs
        for rung in (rung for rung in CERTIFIED_RUNGS if rung.height > landed.height):
            if wanted and (child := _certified(family.parent, rung, None, f"{self._settings.seed}/{rung.name}")):
                draft = Draft(rung.aspect, variant, "done")
                family.drafts.append(draft)
                family.adopt(draft, child)
                wanted -= 1

    def _landed(self, family: Family) -> Problem | None:
        wanted = self._searches[family.parent.id].landed
        return next((child for _, child in family.kept() if child.id == wanted), None)


def _certified(parent: Problem, rung: Rung, promise: Callable[[str], float] | None, seed: str) -> Problem | None:
    """Take all the steps of a certified rung."""
    base = parent
    for step in steps_of(rung.aspect):
        if not (
            child := certified_child(base, HidingOptions([rung.level or 0], parent, step == "nested", promise), seed)
        ):
            return None
        base = no_surer_than(base, child)
    return base
