"""The problems of a train stage, and which phases each takes part in as they are ranked again."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from hardset.data.digest import digest
from hardset.data.problem import Problem, Row
from hardset.data.spool import DiskList
from hardset.difficulty.candidates import Candidates
from hardset.difficulty.evidence import is_solved_by_another_model
from hardset.difficulty.hard_focus import assign_phases
from hardset.difficulty.priors.ranking import RankingPriors
from hardset.difficulty.settings import TOLERANCE
from hardset.difficulty.tally import Tally
from hardset.errors import RowError
from hardset.rollout.prompts import Messages
from hardset.rollout.solver import Solver
from hardset.selection import Selector
from hardset.tasks.base import Grader
from hardset.tasks.grader import has_verified_solution
from hardset.train.job import JobRow
from hardset.train.recent import FirstAndLast
from hardset.train.stages.train import Reranking
from hardset.train.starting_counts import selector_for

log = logging.getLogger("hardset")


@dataclass(slots=True)
class _Member:
    place: int
    """The index of the problem's row in the list on disk."""
    ranked_as: str
    """The id by which the problem is ranked. A guided copy has its parent's, and so goes where its parent goes."""
    is_guided: bool
    phase: int
    content: str
    """A hash of all in the row that training reads."""


class PhaseMembers:
    """Holds a train stage's rows on disk, and tracks the last phase that each takes part in."""

    def __init__(self, scratch: Path, grader: Grader, priors: RankingPriors | None = None) -> None:
        self.stored_rows: DiskList[Row] = DiskList(scratch)
        self._scratch, self._grader, self._priors = scratch, grader, priors
        self._members: list[_Member] = []

    def add(self, problem: Problem, prompt: Messages) -> None:
        """Mark the row that was last appended to `stored_rows` as one to train on."""
        content = digest([problem.id, prompt, self._grader.training_key(problem).hex()])[:32]
        ranked_as = problem.parent_id if problem.prefix and problem.parent_id else problem.id
        self._members.append(
            _Member(len(self.stored_rows) - 1, ranked_as, bool(problem.prefix), problem.phase or 0, content)
        )

    @property
    def last_phase(self) -> int:
        return max((member.phase for member in self._members), default=-1)

    def of(self, phase: int) -> list[JobRow]:
        """Return the rows that take part in a phase."""
        return [JobRow(number, member.content) for number, member in enumerate(self._members) if member.phase >= phase]

    def selector(self, phase: int, trained: Mapping[str, FirstAndLast], group_size: int, seed: int) -> Selector:
        problems = (self.stored_rows[member.place].problem for member in self._members if member.phase >= phase)
        return selector_for(problems, trained, group_size, int(digest([seed, phase])[:8], 16))

    def rows(self) -> Iterator[Row]:
        """Yield every row of the input, with the phase that it was trained up to."""
        phases = {member.place: member.phase for member in self._members}
        for place in range(len(self.stored_rows)):
            problem, fault = self.stored_rows[place]
            is_changed = place in phases and phases[place] != (problem.phase or 0)
            yield Row(replace(problem, phase=phases[place]) if is_changed else problem, fault)

    def _has_sound_gold(self, problem: Problem) -> bool:
        try:
            is_solved = Tally.recorded(problem).can_be_learnt() or is_solved_by_another_model(problem, policy=None)
            return is_solved or has_verified_solution(problem, self._grader)
        except RowError as error:
            log.warning("%s", error.detail)
            return False

    def rerank(
        self, trained: int, coming: int, policy: Solver, known: Mapping[str, tuple[int, int]], cap: int, seed: int
    ) -> Reranking:
        """Fill the phases after `trained` anew from its problems, at the sizes that they had."""
        pool = Candidates(self.stored_rows, self._scratch, cap, self._priors)
        ranked = {each.ranked_as: each for each in self._members if each.phase >= trained and not each.is_guided}
        sizes = [sum(each.phase > phase for each in ranked.values()) for phase in range(trained, self.last_phase)]
        for name, member in ranked.items():
            problem = self.stored_rows[member.place].problem
            tally = Tally.of(problem)
            tally.rollouts, tally.successes = known.get(name, (0, 0))
            pool.add(member.place, problem, tally, bool(member.phase) or self._has_sound_gold(problem))
        pool.look_at_all(policy)
        pool.rank(policy, lambda _: [sizes[coming - trained - 1]], TOLERANCE)
        phases = assign_phases(pool.rates(), sizes, seed)
        before = {name for name, member in ranked.items() if member.phase >= coming}
        for member in self._members:
            if member.ranked_as in ranked:
                member.phase = trained + phases.get(member.ranked_as, 0)
        usage = policy.sampler.usage
        return Reranking(
            after=trained,
            problems=len(ranked),
            from_training=sum(rollouts for name, (rollouts, _) in known.items() if name in ranked),
            sampled=usage.bought.samples + usage.reused.samples,
            replaced=sum(ranked[name].phase < coming for name in before),
        )
