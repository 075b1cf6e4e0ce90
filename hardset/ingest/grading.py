"""Grading imported rollouts, and keeping them in the store under keys of their own."""

from collections.abc import Sequence
from typing import NamedTuple

from hardset.data.problem import Problem
from hardset.errors import RowError
from hardset.ingest.attempts import Attempt
from hardset.rollout.earlier import imported_conditions, imported_key, imported_request
from hardset.rollout.solver import TRUNCATED
from hardset.rollout.store.reader import Outcome
from hardset.rollout.store.writer import Store
from hardset.rollout.streams import IMPORTED
from hardset.tasks.base import Grader
from hardset.tasks.grader import unusable
from hardset.verify.idle_workers import in_parallel
from hardset.verify.verdict import Grade


class Graded(NamedTuple):
    """This holds the grades of one problem's rollouts."""

    grades: list[Grade]
    key: str
    """The key that the rollouts are stored under."""


class Importer:
    """An importer grades imported rollouts, and stores them."""

    def __init__(self, model: str, grader: Grader, store: Store) -> None:
        self._grader, self._store, self._conditions = grader, store, imported_conditions(model)
        store.name(self._conditions["model"], f"{model} (imported)")

    def graded(self, batch: Sequence[tuple[Problem, Sequence[Attempt]]]) -> list[Graded | RowError]:
        """Grade and store the rollouts of some problems. Verdicts that the store has are not worked out again."""
        keys = [imported_key([each.sample for each in attempts]) for _, attempts in batch]
        faults = [unusable(problem, self._grader) for problem, _ in batch]
        known = [
            {} if fault else self._known(problem, attempts, key)
            for (problem, attempts), key, fault in zip(batch, keys, faults, strict=True)
        ]
        slow = [(place, text) for place, grades in enumerate(known) for text, grade in grades.items() if grade is None]

        def grade_slowly(job: tuple[int, str]) -> Grade | RowError:
            place, text = job
            problem, _ = batch[place]
            try:
                return self._grader.grade(text, problem)
            except RowError as error:
                return error

        results = in_parallel(grade_slowly, slow, self._grader.workers)
        for (place, text), result in zip(slow, results, strict=True):
            if isinstance(result, RowError):
                faults[place] = faults[place] or result
            else:
                known[place][text] = result
        found = [
            fault or self._stored(problem, attempts, grades, key)
            for (problem, attempts), grades, key, fault in zip(batch, known, keys, faults, strict=True)
        ]
        self._store.commit()
        return found

    def _known(self, problem: Problem, attempts: Sequence[Attempt], key: str) -> dict[str, Grade | None]:
        """Return the grade of each distinct text, or None for one that takes a helper process."""
        stored = {}
        if self._grader.is_cacheable:
            request = imported_request(self._conditions, key)
            stored = self._store.outcomes(request, IMPORTED, self._grader.key(problem), len(attempts))
        grades: dict[str, Grade | None] = {}
        for number, attempt in enumerate(attempts):
            sample = attempt.sample
            if not (sample.truncated or sample.text in grades):
                grade = Outcome(*stored[number]).grade_of(sample) if number in stored else None
                grades[sample.text] = self._grader.grade_at_once(sample.text, problem) if grade is None else grade
        return grades

    def _stored(
        self, problem: Problem, attempts: Sequence[Attempt], by_text: dict[str, Grade | None], key: str
    ) -> Graded | RowError:
        """Store one problem's rollouts and return their grades, or return a fault if any could not be graded."""
        samples = [each.sample for each in attempts]
        found = [TRUNCATED if sample.truncated else by_text[sample.text] for sample in samples]
        grades = [grade for grade in found if grade is not None and grade.passed is not None]
        if len(grades) < len(found):
            return RowError("ungradable", "the grader could not grade a response to this problem")
        request = imported_request(self._conditions, key)
        self._store.put_samples(request, IMPORTED, dict(enumerate(samples)))
        if self._grader.is_cacheable:
            outcomes = [Outcome.of(*pair) for pair in zip(samples, grades, strict=True)]
            self._store.put_outcomes(request, IMPORTED, self._grader.key(problem), 0, outcomes)
        return Graded(grades, key)
