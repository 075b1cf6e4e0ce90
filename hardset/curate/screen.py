"""Putting a problem through its task's filters and the user's own."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from hardset.data.problem import Problem, Row
from hardset.data.review import Review
from hardset.data.schema import with_own_names
from hardset.errors import HardsetError, RowError, brief
from hardset.tasks.base import Grader
from hardset.tasks.lookup import TASKS, task_of
from hardset.verify.pool import CallError, WorkerPool, user_folders


class Screen:
    """A Screen runs every filter whose reason is not `allowed`, the cheap ones first.

    It is safe to call from any thread.
    """

    def __init__(
        self,
        grader: Grader,
        allowed: Collection[str],
        max_characters: int,
        own_filters: Sequence[str] = (),
        review: Review | None = None,
    ) -> None:
        self._review = review or Review()
        self._grader, self._allowed, self._max_characters = grader, allowed, max_characters
        self._filters = {
            task: {reason: check for reason, check in task.filters.items() if reason not in allowed} for task in TASKS
        }
        self._own_filters = [_OwnFilter(function, reason) for function, reason in _reasons(own_filters).items()]

    def __call__(self, problem: Problem) -> Row:
        row = self._screened(problem)
        if not (row.fault and problem.amended and self._review.settles(problem, row.fault.reason)):
            return row
        # A person has overruled the filters. That cannot make a gold gradable.
        return Row(replace(problem, other_solutions=()), self._grader.check_gold(problem))

    def _screened(self, problem: Problem) -> Row:
        task, length, most = task_of(problem), len(problem.question), self._max_characters
        if length > most and "too_long" not in self._allowed:
            return Row(problem, RowError("too_long", f"it has {length:,} characters, and max_characters is {most:,}"))
        for reason, check in self._filters[task].items():
            try:
                detail = check(problem, self._grader)
            except RowError:  # a user's grader need not understand a reference solution
                continue
            if detail:
                return Row(problem, RowError(reason, detail))
        try:
            for own_filter in self._own_filters:
                if fault := own_filter(problem):
                    return Row(problem, fault)
            if "reference_fails" in self._allowed:
                return Row(replace(problem, other_solutions=()) if problem.other_solutions else problem)
            return task.check_reference(problem, self._grader)
        except RowError as error:  # a user's grader failed
            return Row(problem, error)

    def close(self) -> None:
        for own_filter in self._own_filters:
            own_filter.close()


class _OwnFilter:
    """An _OwnFilter calls a user's filter function in a worker process."""

    def __init__(self, function: str, reason: str) -> None:
        self._function, self._reason = function, reason
        self._pool = WorkerPool(function, path=user_folders())

    def __call__(self, problem: Problem) -> RowError | None:
        try:
            verdict = self._pool.call(with_own_names(problem.row()))
        except CallError as error:
            raise HardsetError(f"{error}, on the row {problem.id} ({brief(problem.question, 60)!r})") from None
        if isinstance(verdict, str) and verdict:
            return RowError(self._reason, verdict)
        if verdict not in (True, False):
            found = brief(repr(verdict), 60)
            raise HardsetError(f"the filter {self._function} returned {found}, not True, False or a reason")
        return None if verdict else RowError(self._reason, f"{self._function} returned False")

    def close(self) -> None:
        self._pool.close()


def _reasons(functions: Sequence[str]) -> dict[str, str]:
    """Give each filter its reason: `filtered` if it is the only one, and otherwise `filtered:` and its name."""
    names = {function: function.partition(":")[2] for function in functions}
    if len(names) == 1:
        return dict.fromkeys(names, "filtered")
    uses = Counter(names.values())
    return {function: f"filtered:{name if uses[name] == 1 else function}" for function, name in names.items()}
