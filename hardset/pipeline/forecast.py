"""A stand-in for every model, so that the real stages can be run to count what they would buy.

Samples that the store has are the real ones. The others follow a pass rate that is drawn for each problem.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from hardset.curate.prompt_length import estimate
from hardset.data.digest import digest
from hardset.data.manifest import Tokens
from hardset.data.problem import Problem
from hardset.difficulty.priors.reading import rate_in
from hardset.rollout.budget import Cap
from hardset.rollout.engines.pool import Engines
from hardset.rollout.request import FORECAST, Completion, Request
from hardset.rollout.sampler import Sampler
from hardset.rollout.session import Session
from hardset.rollout.settings import Generation, Solving
from hardset.rollout.solver import Solver
from hardset.verify.settings import Grading
from hardset.verify.verdict import Grade

_PRIOR = (0.4, 0.9)
"""The Beta distribution from which a pass rate is drawn, as counts of right and wrong rollouts.

It is that of competition problems before a small model: a mean of 0.3, and a sixth unsolved in 64 rollouts.
"""
_PRIOR_ROLLOUTS = 3
"""The number of the policy's own rollouts that a row's prior pass rate is worth, when a rate is drawn around it."""
_MARK = "A forecast "
"""The words that start every made-up response."""
_WITHOUT_RAY = {"ray_address": None}
_AS_LETTERS = str.maketrans("0123456789", "ghijklmnop")


class Length(NamedTuple):
    """This holds the tokens that a completion is expected to have, and the most that it may have."""

    expected: int
    limit: int
    is_from_store: bool


@dataclass
class Forecast:
    """A forecast holds what the stages of one plan share."""

    foreseen: set[tuple[bytes, str, int]] = field(default_factory=set)
    """The samples that are already counted as bought, each as its request's key, its stream and its index."""
    seen: dict[str, Counter[bool]] = field(default_factory=dict)
    """The number of real rollouts that were right (True) and wrong (False), by the problem's id."""
    rates: dict[str, float] = field(default_factory=dict)
    """The pass rate that was drawn for each problem, by its id."""
    lengths: dict[str, Length] = field(default_factory=dict)
    """The length of each role's completions, in the latest stage that had the role."""
    priors: Sequence[str] = ()
    """The priors of the stage that is being planned."""


class ForecastSession(Session):
    """This session makes up the samples that the store lacks, and counts them as bought."""

    def __init__(
        self, forecast: Forecast, store: Path, engines: Engines, grading: Grading, caps: Sequence[Cap]
    ) -> None:
        super().__init__(store, engines, grading.model_copy(update=_WITHOUT_RAY), caps)
        self._forecast = forecast

    def _new_sampler(self, settings: Generation, role: str) -> Sampler:
        sampler = _Sampler(settings.model_copy(update=_WITHOUT_RAY), role, self.store, self.engines, self._caps)
        sampler.forecast = self._forecast
        expected = sampler.length or settings.max_tokens // 2
        self._forecast.lengths[role] = Length(expected, settings.max_tokens, is_from_store=bool(sampler.length))
        return sampler

    def solver(self, settings: Solving, role: str) -> Solver:
        solver = _Solver(self.sampler(settings, role), settings.templates, self.grader, self.threads)
        solver.forecast = self._forecast
        return solver


class _Sampler(Sampler):
    forecast: Forecast

    @cached_property
    def length(self) -> int | None:
        return self.store.mean_length(self.conditions)

    async def _fill(self, request: Request, stream: str, missing: list[int], have: dict[int, Completion]) -> None:
        """Make up the missing samples, and count the tokens of those that the plan has not yet counted."""
        new = {(request.key, stream, index) for index in missing} - self.forecast.foreseen
        self.forecast.foreseen |= new
        requests = ceil(len(new) / self.settings.samples_per_request)
        length = self.forecast.lengths[self.usage.role].expected
        self.usage.bought += Tokens(
            samples=len(new), prompt=requests * estimate(request.messages), completion=len(new) * length
        )
        for index in missing:
            name = digest([request.key.hex(), stream, index])[:16].translate(_AS_LETTERS)
            have[index] = Completion(f"{_MARK}{name}.", "", FORECAST, 0, 0)


class _Solver(Solver):
    forecast: Forecast

    async def _known(self, *_: object) -> dict[int, list[Any]]:
        """Return no stored verdicts, so that `_grade` sees every real sample and learns the problem's rate."""
        return {}

    def _remember(self, *_: object) -> None:
        pass

    async def _grade(self, responses: set[str], problem: Problem) -> dict[str, Grade]:
        """Grade the real responses, and draw a verdict for each made-up one from the problem's pass rate."""
        made_up = {response for response in responses if response.startswith(_MARK)}
        grades = await super()._grade(responses - made_up, problem)
        successes, rollouts = problem.successes or 0, problem.rollouts or 0
        seen = self.forecast.seen.setdefault(problem.id, Counter({True: successes, False: rollouts - successes}))
        seen.update(map(bool, grades.values()))
        if made_up and problem.id not in self.forecast.rates:
            self.forecast.rates[problem.id] = self._drawn_rate(problem, seen)
        for response in made_up:
            is_right = Random(response).random() < self.forecast.rates[problem.id]
            grades[response] = Grade("correct" if is_right else "wrong")
        return grades

    def _drawn_rate(self, problem: Problem, seen: Counter[bool]) -> float:
        """Draw a pass rate for the problem, given its prior and its real rollouts."""
        prior_rate = rate_in(problem, self.forecast.priors)
        if prior_rate is None:
            right, wrong = _PRIOR
        else:
            right = _PRIOR_ROLLOUTS * prior_rate + 0.05
            wrong = _PRIOR_ROLLOUTS * (1 - prior_rate) + 0.05
        return Random(problem.id).betavariate(seen[True] + right, seen[False] + wrong)
