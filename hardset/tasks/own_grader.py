"""A user's grader, run in worker processes so that it can neither hang nor crash the command."""

from numbers import Real

from hardset.data.digest import short_digest
from hardset.data.problem import Problem
from hardset.data.schema import with_own_names
from hardset.errors import HardsetError, RowError, brief
from hardset.verify.idle_workers import MAX_WORKERS
from hardset.verify.pool import CallError, OutOfTimeError, WorkerDiedError, WorkerPool, user_folders
from hardset.verify.reasoning import split_reasoning
from hardset.verify.verdict import GRADER_FAILED, Grade

_ROUNDING = 1e-9
"""The margin within which a reward counts as 1. Seven sevenths, added up, may miss 1 by a little."""


class OwnGrader:
    """An OwnGrader grades responses with the user's function.

    The function runs on a worker's main thread, so it may use signals as math-verify does.
    """

    workers = MAX_WORKERS

    def __init__(self, function: str, timeout: float, thinking_marks: str | None = None) -> None:
        self._function, self._timeout, self._thinking_marks = function, timeout, thinking_marks
        self._pool = WorkerPool(function, timeout=timeout, path=user_folders())
        own_version = self._pool.version()
        self.version = f"{function}/{own_version}" + (f"/{thinking_marks}" if thinking_marks else "")
        self.is_cacheable = own_version is not None  # without one, there is no telling when the function has changed

    def grade(self, response: str, problem: Problem, partial_credit: bool = False) -> Grade:
        """Grade the response. Raise RowError if the function raises, hangs or crashes."""
        _, reply = split_reasoning(response, self._thinking_marks)
        try:
            reward = self._pool.call(reply, with_own_names({"source": problem.source} | problem.as_given()))
        except OutOfTimeError:
            what = f"{self._function} took over {self._timeout:g} seconds (--grader-timeout allows more)"
            raise RowError(GRADER_FAILED, f"{what}, {_where(problem, reply)}") from None
        except (CallError, WorkerDiedError) as error:
            raise RowError(GRADER_FAILED, f"{error}, {_where(problem, reply)}") from None
        if reward is None:
            return Grade("ungradable")
        if not _is_a_reward(reward):
            raise HardsetError(
                f"the grader {self._function} returned {brief(repr(reward), 60)} {_where(problem, reply)}; "
                "it should return True, False, a number from 0 to 1, or None"
            )
        return Grade("correct") if reward > 1 - _ROUNDING else Grade("wrong", credit=float(reward))

    def grade_at_once(self, response: str, problem: Problem) -> None:
        return None

    def key(self, problem: Problem) -> bytes:
        return short_digest([self.version, problem.as_given()])

    def training_key(self, problem: Problem) -> bytes:
        return self.key(problem)

    def check_gold(self, problem: Problem) -> None:
        return None

    def prepare(self, problem: Problem) -> None:
        """Do nothing, since the function was loaded, and so tried, when the grader was opened."""

    def close(self) -> None:
        self._pool.close()


def _is_a_reward(value: object) -> bool:
    if getattr(value, "ndim", 0):  # an array, which cannot be compared
        return False
    return value in (True, False) or (isinstance(value, Real) and 0 <= float(value) <= 1 + _ROUNDING)


def _where(problem: Problem, reply: str) -> str:
    row = f"the row {problem.id}" if problem.id else "the row"
    return f"on {row} ({brief(problem.question, 60)!r}) with the reply {brief(reply, 60)!r}"
