"""What a problem's graded attempts add up to."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Self

from hardset.data.problem import Doubt, Problem
from hardset.difficulty.bands import lucky_successes
from hardset.errors import brief
from hardset.rollout.solver import TRUNCATED
from hardset.tasks.lookup import task_of
from hardset.verify.verdict import Grade


@lru_cache(maxsize=4096)
def _shortened(answer: str) -> str:
    return brief(answer, 200)


@dataclass(slots=True)
class Tally:
    """A tally holds the counts of one problem's graded rollouts."""

    rollouts: int = 0
    successes: int = 0
    """The number of rollouts that earned the full reward."""
    truncated: int = 0
    wrong: Counter[str] = field(default_factory=Counter)
    """The number of times that each wrong answer was given. A program that fails gives no answer."""
    partial_rewards: list[float] = field(default_factory=list)
    """The rewards that were above 0 and below 1."""
    guess_rate: float = 0

    @classmethod
    def of(cls, problem: Problem, grades: Sequence[Grade] = ()) -> Self:
        return cls(guess_rate=task_of(problem).guess_rate(problem)).add(problem, grades)

    @classmethod
    def recorded(cls, problem: Problem) -> Self:
        """Make the tally that the problem's columns tell of."""
        return cls(
            rollouts=problem.rollouts or 0,
            successes=problem.successes or 0,
            truncated=problem.truncated or 0,
            wrong=Counter({problem.rival_answer: problem.rival_votes or 0} if problem.rival_answer else {}),
            partial_rewards=list(problem.partial_rewards or ()),
            guess_rate=task_of(problem).guess_rate(problem),
        )

    def add(self, problem: Problem, grades: Sequence[Grade]) -> Self:
        self.rollouts += len(grades)
        has_answers = not task_of(problem).is_solved_by_a_program
        for grade in grades:
            if grade.verdict == "correct":
                self.successes += 1
            elif grade.verdict == TRUNCATED.verdict:
                self.truncated += 1
            elif has_answers and grade.verdict == "wrong" and grade.detail:
                answer = _shortened(grade.detail)
                self.wrong[answer] = self.wrong.get(answer, 0) + 1
            if grade.credit:
                self.partial_rewards.append(grade.credit)
        return self

    @property
    def total_reward(self) -> float:
        return self.successes + sum(self.partial_rewards)

    def is_solved(self, cap: int = 0) -> bool:
        """Say whether it has more successes than guessing would give in `cap` rollouts, or in its own if more."""
        return self.successes > lucky_successes(self.guess_rate, max(cap, self.rollouts))

    def can_be_learnt(self, cap: int = 0) -> bool:
        """Say whether it is solved, or at least earns more in some rollouts than in others."""
        is_always_the_same = len(self.partial_rewards) == self.rollouts and len(set(self.partial_rewards)) == 1
        return self.is_solved(cap) or (bool(self.partial_rewards) and not is_always_the_same)

    @property
    def rival(self) -> tuple[str | None, int]:
        """Return the commonest wrong answer, and how many attempts gave it."""
        return self.wrong.most_common(1)[0] if self.wrong else (None, 0)

    @property
    def doubt(self) -> Doubt | None:
        """Say why the problem may be less hard than it looks, if there is a reason."""
        _, votes = self.rival
        finished = self.rollouts - self.truncated
        if votes >= 3 and 2 * votes >= finished and votes > 4 * self.successes:
            return "suspect_gold"
        return "truncation" if self.is_mostly_cut_off else None

    @property
    def is_mostly_cut_off(self) -> bool:
        """Say whether the problem is unsolved, and half or more of its rollouts ran out of tokens."""
        return not self.is_solved() and 2 * self.truncated >= max(self.rollouts, 1)
