"""The problems that may be focused on, and the samples that it takes to rank them."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from hardset.data.problem import Problem, Row
from hardset.data.spool import DiskList
from hardset.difficulty.bands import with_guessing, without_guessing
from hardset.difficulty.hard_focus import JEFFREYS, Belief, boundaries, next_look
from hardset.difficulty.measurer import until_solved
from hardset.difficulty.priors.ranking import RankingPriors
from hardset.difficulty.tally import Tally
from hardset.errors import RowError
from hardset.rollout.scheduler import schedule
from hardset.rollout.solver import Solver

FIRST_LOOK = 2


@dataclass(slots=True)
class Entry:
    """An entry holds what is known of one problem that is being ranked."""

    place: int
    """The index of the problem's row in the list on disk."""
    tally: Tally
    has_evidence: bool
    """Whether something other than the tally shows that the gold is right."""
    shares_gold_with: str | None
    """The parent's id, if the problem is a rewrite that is known to have the parent's answer."""
    fault: RowError | None = None
    belief: Belief = JEFFREYS

    def likely_rate(self) -> float:
        rate = self.belief.likely_rate(self.tally.rollouts, self.tally.total_reward)
        return without_guessing(rate, self.tally.guess_rate)


class Candidates:
    """Holds the problems that may be focused on, and samples them until they can be ranked.

    An unsolved problem often has a wrong gold, and picking the hardest concentrates those. So an unsolved problem needs
    evidence: a solution that reaches the gold, another model's solve, or being a certified or confirmed rewrite of a
    problem whose gold is sound.
    """

    def __init__(self, rows: DiskList[Row], scratch: Path, cap: int, priors: RankingPriors | None = None) -> None:
        """Start with no problems. `cap` is the most rollouts for a problem, and 0 if there is no policy to sample."""
        self._rows, self._scratch, self._cap, self._priors = rows, scratch, cap, priors
        self.first_look = min(1 if priors else FIRST_LOOK, cap)
        self.entries: dict[str, Entry] = {}

    def add(self, place: int, problem: Problem, tally: Tally, has_evidence: bool) -> None:
        parent_id = problem.parent_id if problem.preservation in ("certified", "confirmed") else None
        self.entries.setdefault(problem.id, Entry(place, tally, has_evidence, parent_id))

    def rates(self) -> dict[str, float]:
        """Return the likely rate, beyond guessing, of each admitted problem. The priors are first learnt anew."""
        if self._priors:
            tallies = {name: entry.tally for name, entry in self.entries.items() if not entry.fault}
            for name, belief in self._priors.beliefs(tallies).items():
                self.entries[name].belief = belief
        return {name: entry.likely_rate() for name, entry in self.entries.items() if self._is_admitted(entry)}

    def look_at_all(self, policy: Solver) -> None:
        """Take the first few samples of every problem, from which ranking starts."""
        size = self.first_look

        async def work(problem: Problem, entry: Entry) -> None:
            entry.tally.add(problem, await policy.attempts(problem, size, start=entry.tally.rollouts, most=self._cap))

        self._sweep(policy, "ranking", [each for each in self.entries.values() if each.tally.rollouts < size], work)

    def seek_successes(self, policy: Solver) -> None:
        """Sample each problem that lacks evidence until the policy solves it. One success is evidence too."""

        async def work(problem: Problem, entry: Entry) -> None:
            await until_solved(policy, problem, self._cap, entry.tally)

        self._seek(policy, "curriculum (unsolved)", work)

    def seek_solves(self, checker: Solver, cap: int) -> None:
        """Have a stronger model try each problem that lacks evidence, up to `cap` times."""

        async def work(problem: Problem, entry: Entry) -> None:
            entry.has_evidence = (await until_solved(checker, problem, cap, Tally.of(problem))).is_solved(cap)

        self._seek(checker, "curriculum (stronger model)", work)

    def rank(self, policy: Solver, sizes: Callable[[int], Sequence[int]], tolerance: float) -> None:
        """Sample the problems near an edge of a phase. The edges are found again each time the samples may double."""
        limit, cap = FIRST_LOOK, self._cap
        while True:
            limit = min(2 * limit, cap)
            rates = self.rates()
            edges = boundaries(list(rates.values()), sizes(len(rates)))
            if not self._sample_near(policy, edges, limit, tolerance) and limit == cap:
                return

    def _sample_near(self, policy: Solver, edges: tuple[float, ...], limit: int, tolerance: float) -> bool:
        """Sample the problems near these edges, up to `limit` rollouts each, and say whether there were any."""

        def wanted(entry: Entry) -> int | None:
            tally = entry.tally
            if tally.rollouts >= limit:
                return None
            own_edges = tuple(with_guessing(edge, tally.guess_rate) for edge in edges)
            return next_look(tally.rollouts, tally.total_reward, self._cap, own_edges, tolerance, entry.belief)

        async def work(problem: Problem, entry: Entry) -> None:
            while size := wanted(entry):
                entry.tally.add(
                    problem, await policy.attempts(problem, size, start=entry.tally.rollouts, most=self._cap)
                )

        near = [entry for entry in self.entries.values() if self._is_admitted(entry) and wanted(entry)]
        self._sweep(policy, f"ranking (up to {limit})", near, work)
        return bool(near)

    def _seek(self, solver: Solver, label: str, work: Callable[[Problem, Entry], Awaitable[None]]) -> None:
        """Do `work` on each problem that lacks evidence.

        Parents come first, since evidence for one is evidence for its rewrites.
        """
        for is_rewrite in (False, True):
            doubted = (entry for entry in self.entries.values() if not (entry.fault or self._is_admitted(entry)))
            self._sweep(solver, label, [each for each in doubted if bool(each.shares_gold_with) == is_rewrite], work)

    def _sweep(
        self, solver: Solver, label: str, entries: list[Entry], work: Callable[[Problem, Entry], Awaitable[None]]
    ) -> None:
        """Do `work` on each of these entries, and note on an entry any fault that its problem meets."""

        async def guarded(entry: Entry) -> None:
            try:
                await work(self._rows[entry.place].problem, entry)
            except RowError as error:
                entry.fault = error

        if entries:
            schedule(
                solver.sampler, entries, guarded, lambda _: None, label=label, total=len(entries), scratch=self._scratch
            )

    def _is_admitted(self, entry: Entry) -> bool:
        """Say whether the problem may be focused on: it has no fault, and it or its parent shows its gold sound."""
        family = filter(None, (entry, self.entries.get(entry.shares_gold_with or "")))
        return not entry.fault and any(each.has_evidence or each.tally.can_be_learnt(self._cap) for each in family)
