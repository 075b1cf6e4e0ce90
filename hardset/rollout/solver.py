"""A model's graded attempts at a problem."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from hardset.data.problem import Problem
from hardset.errors import RowError
from hardset.rollout.prompts import messages_for
from hardset.rollout.request import SELECT
from hardset.rollout.sampler import Sampler
from hardset.rollout.settings import Prompting
from hardset.verify.grader import Grade, Grader

T = TypeVar("T")

TRUNCATED = Grade("truncated")
"""A completion that ran out of tokens is wrong, whatever it holds so far."""


class Solver:
    def __init__(self, sampler: Sampler, prompting: Prompting, grader: Grader) -> None:
        self.sampler = sampler
        self._prompting = prompting
        self._grader = grader

    async def attempts(self, problem: Problem, n: int, stream: str = SELECT) -> list[Grade]:
        """The grades of samples 0 to n-1. Raises RowError if any cannot be had."""
        samples = await self.sampler.sample(messages_for(problem, self._prompting), n, stream)
        grades = await self._grade({sample.text for sample in samples if not sample.truncated}, problem)
        if any(grade.passed is None for grade in grades.values()):
            raise RowError("ungradable", "the grader could not grade a response to this problem")
        return [TRUNCATED if sample.truncated else grades[sample.text] for sample in samples]

    async def ask(self, check: Callable[[Problem, Grader], T], problem: Problem) -> T:
        """Run a check that uses the grader, without holding up other rows."""
        return await asyncio.to_thread(check, problem, self._grader)

    async def _grade(self, responses: set[str], problem: Problem) -> dict[str, Grade]:
        store = self.sampler.store
        keys = {response: self._grader.key(response, problem) for response in responses}
        grades = {response: grade for response, key in keys.items() if key and (grade := store.verdict(key))}
        if new := responses - grades.keys():
            grades |= await asyncio.to_thread(lambda: {text: self._grader.grade(text, problem) for text in new})
            for response in new:
                if key := keys[response]:
                    store.put_verdict(key, grades[response])
        return grades
