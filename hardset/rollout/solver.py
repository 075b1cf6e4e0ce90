"""A model's graded attempts at a problem."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from itertools import chain, zip_longest
from typing import Any, NamedTuple, TypeVar

from hardset.data.manifest import Tokens
from hardset.data.problem import Problem
from hardset.errors import HardsetError, RowError
from hardset.rollout.images import attach
from hardset.rollout.prompts import messages_for
from hardset.rollout.request import Completion, Conditions, Request
from hardset.rollout.sampler import Sampler
from hardset.rollout.store.reader import Outcome
from hardset.rollout.streams import SELECT
from hardset.tasks.base import Grader
from hardset.tasks.grader import unusable
from hardset.tasks.lookup import task_of
from hardset.tasks.prompts import Templates
from hardset.verify.verdict import GRADER_FAILED, Grade

T = TypeVar("T")

TRUNCATED = Grade("truncated")
"""The grade of a completion that ran out of tokens. It is wrong, whatever it holds so far."""
_AT_ONCE = 20_000
"""Responses with fewer characters than this, in all, take less time to grade than to hand to a thread."""
_FAILURES_IN_A_ROW = 20
"""A user's grader that fails on so many rows, with none graded in between, is broken, and buying stops."""
_MOST_CACHED = 1024


class _Keys(NamedTuple):
    problem: Problem
    """It is held, so that no other object can take its place in memory while that is the cache's key."""
    request: Request
    grader_key: bytes
    first_ungraded: dict[str, int]
    """For each stream in which the store lacked the last verdicts asked for, the index that follows those."""


class Solver:
    """A Solver samples a model's attempts at a problem and grades them. It reuses the verdicts that are stored."""

    def __init__(self, sampler: Sampler, templates: Templates, grader: Grader, threads: Executor) -> None:
        self.sampler = sampler
        self._templates = templates
        self._grader = grader
        self._threads = threads
        self._latest: dict[int, _Keys] = {}
        self._grader_failures = 0
        self.unanswered = 0
        """The number of samples that held no answer or program."""

    async def attempts(
        self, problem: Problem, n: int, stream: str = SELECT, start: int = 0, most: int = 0
    ) -> list[Grade]:
        """Return the grades of samples `start` to n-1. Raises RowError if any cannot be had.

        `most` is the largest n that the caller may come to ask for, which lets the Batch API buy in fewer rounds.
        """
        known = await self._known(problem, n, stream, start)
        if not all(map(known.__contains__, range(start, n))) or start >= n:
            return [grade for _, grade in await self._graded(problem, n, stream, start, known, most)]
        # Every verdict is stored, so no text is read. Turn the outcomes into columns, in the order of `Outcome`'s
        # fields. The column of credits is there only if some outcome has one.
        outcomes = map(known.__getitem__, range(start, n))
        verdicts, details, _, prompt, completion, *credits = zip_longest(*outcomes, fillvalue=0)
        self.sampler.count_reused(Tokens(samples=n - start, prompt=sum(prompt), completion=sum(completion)))
        self._count_unanswered(verdicts)
        fields = list(zip(verdicts, details, *credits, strict=True))
        grades = {each: Grade(*each) for each in set(fields)}  # most repeat, and making a Grade is slow
        return list(map(grades.__getitem__, fields))

    async def graded(
        self, problem: Problem, n: int, stream: str = SELECT, start: int = 0
    ) -> list[tuple[Completion, Grade]]:
        """Return samples `start` to n-1, each with its grade."""
        return await self._graded(problem, n, stream, start, await self._known(problem, n, stream, start))

    async def unusable(self, problem: Problem) -> RowError | None:
        """Return the reason that the problem cannot be graded, if there is one."""
        if task_of(problem).is_slow_to_grade:
            return await self.ask(unusable, problem)
        return unusable(problem, self._grader)

    async def ask(self, check: Callable[[Problem, Grader], T], problem: Problem) -> T:
        """Run a check that uses the grader, without holding up other rows."""
        return await asyncio.wrap_future(self._threads.submit(check, problem, self._grader))

    def _keys(self, problem: Problem) -> _Keys:
        """Return the problem's request, and the grader's key for it.

        Those of the latest problems are cached, as stopping early comes back to each many times.
        """
        known = self._latest.get(id(problem))
        if known is None:
            request = request_for(problem, self._templates, self.sampler.conditions)
            known = self._latest[id(problem)] = _Keys(problem, request, self._grader.key(problem), {})
            if len(self._latest) > _MOST_CACHED:
                del self._latest[next(iter(self._latest))]
            if problem.images or problem.tests:  # these may be large, so no other problem is kept beside it
                self._latest = {id(problem): known}
        return known

    async def _known(self, problem: Problem, n: int, stream: str, start: int) -> dict[int, list[Any]]:
        """Return the fields of each stored `Outcome`, by the sample's index."""
        if not self._grader.is_cacheable:
            return {}
        keys = self._keys(problem)
        found: dict[int, list[Any]] = {}
        if keys.first_ungraded.pop(stream, None) != start:  # or the store has none of these either
            async with self.sampler.store_lock:
                found = self.sampler.store.outcomes(keys.request, stream, keys.grader_key, n, start)
        if not (found or task_of(problem).is_slow_to_grade):
            keys.first_ungraded[stream] = n
        return found

    async def _graded(
        self, problem: Problem, n: int, stream: str, start: int, known: dict[int, list[Any]], most: int = 0
    ) -> list[tuple[Completion, Grade]]:
        keys = self._keys(problem)
        request, task = keys.request, keys.grader_key
        samples = await self.sampler.sample_of(request, n, stream, start, most)
        finished = [(index, sample) for index, sample in enumerate(samples, start) if not sample.truncated]
        stored = (
            (sample.text, Outcome(*known[index]).grade_of(sample)) for index, sample in finished if index in known
        )
        grades = {text: grade for text, grade in stored if grade is not None}
        grades |= await self._grade({sample.text for _, sample in finished} - grades.keys(), problem)
        if any(grade.passed is None for grade in grades.values()):
            raise RowError("ungradable", "the grader could not grade a response to this problem")
        graded = [(sample, TRUNCATED if sample.truncated else grades[sample.text]) for sample in samples]
        if self._grader.is_cacheable and not known.keys() >= set(range(start, n)):
            self._remember(request, stream, task, start, graded)
        self._count_unanswered([grade.verdict for _, grade in graded])
        return graded

    def _remember(
        self, request: Request, stream: str, task: bytes, start: int, graded: list[tuple[Completion, Grade]]
    ) -> None:
        self.sampler.store.put_outcomes(request, stream, task, start, [Outcome.of(*pair) for pair in graded])

    def _count_unanswered(self, verdicts: Sequence[str]) -> None:
        self.unanswered += verdicts.count("no_answer") + verdicts.count("no_code")

    async def _grade(self, responses: set[str], problem: Problem) -> dict[str, Grade]:
        """Grade each response: here if that is quick, and otherwise on a thread."""
        short = responses if sum(map(len, responses)) < _AT_ONCE else ()
        tried = ((response, self._grader.grade_at_once(response, problem)) for response in short)
        grades = {response: grade for response, grade in tried if grade is not None}
        if rest := list(responses - grades.keys()):
            grades.update(zip(rest, await self._grade_in_threads(rest, problem), strict=True))
        return grades

    async def _grade_in_threads(self, responses: list[str], problem: Problem) -> list[Grade]:
        batches = [[response] for response in responses] if task_of(problem).is_slow_to_grade else [responses]
        gradings = [asyncio.wrap_future(self._threads.submit(self._grade_all, batch, problem)) for batch in batches]
        try:
            graded = await asyncio.gather(*gradings)
        except RowError as error:
            for grading in gradings:  # or each of the row's other responses would wait out the time limit
                grading.cancel()
            if error.reason == GRADER_FAILED:
                self._grader_failures += 1
            if self._grader_failures >= _FAILURES_IN_A_ROW:
                raise HardsetError(
                    f"the grader failed on {_FAILURES_IN_A_ROW} rows in a row. The last: {error.detail}. "
                    "All that was bought is stored; mend the grader, and run this again"
                ) from None
            raise
        self._grader_failures = 0
        return list(chain.from_iterable(graded))

    def _grade_all(self, responses: list[str], problem: Problem) -> list[Grade]:
        return [self._grader.grade(response, problem) for response in responses]


def request_for(problem: Problem, templates: Templates, conditions: Conditions) -> Request:
    return Request(conditions, attach(messages_for(problem, templates), problem.images))
