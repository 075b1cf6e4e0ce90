"""How well the outcomes at which sampling stopped are expected to agree with those of the full count."""

from collections import Counter
from functools import cache

from hardset.data.problem import Problem
from hardset.difficulty.gradients import RATES
from hardset.difficulty.priors.stopping import InformedRule, full_counts_of, is_in_range, still_to_come
from hardset.difficulty.stages.measure import ExpectedAccuracy
from hardset.difficulty.stopping import TOO_EASY, TOO_HARD, Floats, Rule


class Accuracy:
    """Estimates the accuracy of stopping early, over the measured training rows that it is given, kept or not."""

    def __init__(self) -> None:
        self._ends: Counter[tuple[Rule, int, int]] = Counter()

    def add(self, problem: Problem, stopping: Rule) -> None:
        if problem.rollouts and not (problem.is_held_out or problem.prefix):
            self._ends[stopping, problem.rollouts, problem.successes or 0] += 1

    def expected(self, spread: Floats) -> ExpectedAccuracy | None:
        """Return the expected agreement with the full count, and the recall of the range, or None with no rows.

        `spread` is the distribution of the set's pass rates. It stands in for a rule that has no prior of its own.
        """

        @cache
        def chances(stopping: Rule, rollouts: int) -> Floats:
            if isinstance(stopping, InformedRule):
                return still_to_come(stopping.full_counts, rollouts)
            return still_to_come(full_counts_of(spread, RATES, stopping.cap), rollouts)

        agreeing = in_range = in_range_and_kept = 0.0
        for (stopping, rollouts, successes), rows in self._ends.items():
            chance = rows * chances(stopping, rollouts)[successes]
            full_outcomes = stopping.goal.outcomes[successes:][: len(chance)]
            outcome = stopping.result(rollouts, successes).outcome
            agreeing += chance[full_outcomes == outcome].sum()
            rows_in_range = chance[is_in_range(full_outcomes)].sum()
            in_range += rows_in_range
            if outcome not in (TOO_HARD, TOO_EASY):
                in_range_and_kept += rows_in_range
        if not self._ends:
            return None
        has_range = in_range > 0 and any(stopping.goal.kept != (0, 1) for stopping, _, _ in self._ends)
        recall = round(in_range_and_kept / in_range, 4) if has_range else None
        return ExpectedAccuracy(agreement=round(agreeing / self._ends.total(), 4), recall=recall)
