"""Measuring with priors. What two random samples show decides when the other problems stop.

The first is measured in full. The second, which is larger, is measured by the rules that the first leads to. It costs
nothing more, as its problems had to be measured anyway, and it makes the rules for the rest a good deal surer.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hardset.curate.source import Source
from hardset.data.digest import short_digest
from hardset.data.problem import Problem, Row
from hardset.data.spool import DiskList
from hardset.difficulty.measurer import Measurer, rule_for, sampled_by
from hardset.difficulty.priors.model import RATES, Counts, learn
from hardset.difficulty.priors.stopping import InformedRule, full_counts_of, informed_rules
from hardset.difficulty.priors.survey import Survey
from hardset.difficulty.settings import MeasureSettings
from hardset.difficulty.stages.measure import PriorFigures
from hardset.difficulty.stopping import Floats, Goal, Rule
from hardset.difficulty.tally import Tally
from hardset.errors import RowError
from hardset.rollout.scheduler import schedule
from hardset.rollout.session import CALIBRATION, Session
from hardset.rollout.solver import Solver

_WORTH_HAVING = 0.97
"""A prior helps if it is expected to need less than this share of the rollouts that the set's own spread would."""


class _Measured(NamedTuple):
    """Holds the measurement of a problem that is in one of the two samples."""

    content: bytes
    """A hash of the problem, as a copy with the same id may have another gold."""
    stopping: Rule
    tally: Tally


class Calibrated:
    """Measures each problem by a rule that depends only on its own priors, the whole input and the two samples."""

    def __init__(self, found: Survey, measurer: Measurer, session: Session, settings: MeasureSettings) -> None:
        self._found, self._measurer, self._session, self._settings = found, measurer, session, settings
        self._samples: dict[str, _Measured] = {}
        self._rules: dict[Goal, list[InformedRule]] = {}
        self._rows: Counter[tuple[Rule, int]] = Counter()
        """The rows so far, by the rule that they would have had with no prior, and by their group."""

    def calibrate(self, source: Source, scratch: Path) -> None:
        """Measure the samples, and learn from them. Call it before anything else."""
        found, settings, whole = self._found, self._settings, source.whole()
        chosen = {*found.in_full, *found.next}
        places: dict[str, int] = {}
        own = chosen if whole is source else {problem.id for problem in source.problems() if problem.id in chosen}
        stored_problems: DiskList[Problem] = DiskList(scratch)

        def measure(label: str, names: Sequence[str], rule_of: Callable[[Problem], Rule]) -> None:
            for is_own in (True, False):
                if some := [places[name] for name in names if (name in own) == is_own]:
                    solver = self._measurer.solver if is_own else self._for_other_rows
                    self._measure_all(label, stored_problems, some, solver, rule_of, scratch)
            self._learn()

        with closing(stored_problems):
            for problem in whole.problems():
                if problem.id in chosen and problem.id not in places:
                    places[problem.id] = len(stored_problems)
                    stored_problems.append(problem)
            measure("measure (a sample in full)", found.in_full, lambda each: rule_for(each, settings, is_fixed=True))
            measure("measure (a second sample)", found.next, lambda each: self.rule(each, rule_for(each, settings)))

    def rule(self, problem: Problem, plain: Rule) -> Rule:
        """Return the problem's own rule. `plain` is the one that it has with no prior."""
        place, sampled = self._found.features.places.get(problem.id), self._samples.get(problem.id)
        if sampled and sampled.stopping.goal == plain.goal:
            return sampled.stopping
        if place is None or plain.goal not in self._rules:
            return plain
        return self._rules[plain.goal][int(self._beliefs.groups[place])]

    async def measure(self, row: Row, plain: Rule) -> Row:
        problem, stopping = row.problem, self.rule(row.problem, plain)
        sampled = self._samples.get(problem.id)
        if sampled and sampled.stopping is stopping and not row.fault and sampled.content == _content(problem):
            row = self._measurer.concluded(problem, sampled.tally, stopping)
        else:
            row = await self._measurer.measure(row, stopping)
        if row.problem.rollouts and (place := self._found.features.places.get(problem.id)) is not None:
            self._rows[plain, int(self._beliefs.groups[place])] += 1
        return row

    def figures(self) -> PriorFigures:
        """Return the figures of the priors, with the rollouts expected without them. Call it after the last row."""
        costs = {plain: _rollouts_at_each_rate(plain) for plain in {plain for plain, _ in self._rows}}
        spreads = self._beliefs.spreads
        without = sum(rows * float(spreads[group] @ costs[plain]) for (plain, group), rows in self._rows.items())
        return PriorFigures(
            names=self._found.priors,
            calibration_rows=sum(name in self._samples for name in self._found.in_full),
            helps=self._helps,
            rollouts_without=round(without),
        )

    @cached_property
    def _for_other_rows(self) -> Solver:
        return self._session.solver(self._settings, CALIBRATION)

    def _measure_all(
        self,
        label: str,
        stored_problems: DiskList[Problem],
        places: Sequence[int],
        solver: Solver,
        rule_of: Callable[[Problem], Rule],
        scratch: Path,
    ) -> None:
        """Measure the problems at these places, and keep their tallies.

        A problem that cannot be measured is left out here, and meets its fault again in its own turn.
        """

        async def work(place: int) -> None:
            problem = stored_problems[place]
            stopping = rule_of(problem)
            try:
                if not await solver.unusable(problem):
                    tally = await sampled_by(stopping, solver, problem)
                    self._samples[problem.id] = _Measured(_content(problem), stopping, tally)
            except RowError:
                return

        schedule(solver.sampler, places, work, lambda _: None, label=label, total=len(places), scratch=scratch)

    def _learn(self) -> None:
        """Fit the model to the samples so far, and make each goal's rules."""
        found, confidence = self._found, self._settings.confidence
        tallies = {name: self._samples[name].tally for name in sorted(self._samples)}
        self._beliefs = learn(found.features, Counts.of(found.features, tallies, counts_partial_rewards=False))
        sizes: dict[Goal, Floats] = defaultdict(lambda: np.zeros(len(self._beliefs.spreads)))
        for (goal, group), size in Counter(zip(found.goals, self._beliefs.groups.tolist(), strict=True)).items():
            sizes[goal][group] = size
        full_counts = full_counts_of(self._beliefs.spreads, RATES, self._settings.rollouts)
        with_priors = with_one_spread = 0.0
        for goal, rows in sizes.items():
            shares = rows / rows.sum()
            self._rules[goal], expected = informed_rules(goal, confidence, full_counts, shares)
            _, pooled = informed_rules(goal, confidence, (shares @ full_counts)[None], np.ones(1))
            with_priors += rows.sum() * expected.rollouts
            with_one_spread += rows.sum() * pooled.rollouts
        self._helps = bool(with_priors < _WORTH_HAVING * with_one_spread)


def _content(problem: Problem) -> bytes:
    return short_digest(problem.as_given())


def _rollouts_at_each_rate(stopping: Rule) -> Floats:
    expected: Floats = np.sum([rollouts * chance for rollouts, _, chance in stopping.chances(RATES)], axis=0)
    return expected
