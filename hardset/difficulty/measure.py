"""The measure stage: how often the policy solves each problem."""

from collections import Counter
from functools import partial

from hardset.curate.source import Row, Source
from hardset.data.folder import Output
from hardset.difficulty.bands import with_pass_rate
from hardset.difficulty.settings import MeasureSettings, Measuring
from hardset.errors import RowError
from hardset.rollout.request import REPORT, SELECT
from hardset.rollout.scheduler import schedule
from hardset.rollout.session import Session
from hardset.rollout.solver import Solver
from hardset.verify.grader import unusable


def measure(source: Source, out: Output, session: Session, settings: MeasureSettings) -> None:
    solver = session.policy_solver(settings)
    totals: Counter[str] = Counter()

    def emit(row: Row) -> None:
        problem, fault = row
        out.put(problem, fault)
        if not fault:
            totals.update(rollouts=problem.rollouts or 0, truncated=problem.truncated or 0)
            totals["unsolved and cut off"] += bool(problem.truncated and not problem.successes)

    work = partial(measured, solver=solver, rollouts=settings.rollouts)
    schedule(solver.sampler, source, work, emit, label="measure", total=source.count, scratch=out.scratch)
    if solver.unanswered:
        out.notes.append(f"Rollouts that hold no answer or program, and count as wrong: {solver.unanswered:,}.")
    out.stats["rollouts"] = {"total": totals["rollouts"], "truncated": totals["truncated"]}
    if totals["truncated"]:
        out.notes.append(
            f"{totals['truncated']:,} of {totals['rollouts']:,} rollouts were cut off at max_tokens="
            f"{settings.max_tokens} and count as wrong. Unsolved problems with such a rollout: "
            f"{totals['unsolved and cut off']:,}."
        )


async def measured(row: Row, solver: Solver, rollouts: int) -> Row:
    """The row with its pass rate, or with the reason why it has none. Nothing is bought for a gold that is no use."""
    problem, fault = row
    if fault := fault or await solver.ask(unusable, problem):
        return problem, fault
    try:
        # A guided row's prefix was picked for succeeding on the selecting stream, so that stream would flatter it.
        grades = await solver.attempts(problem, rollouts, REPORT if problem.prefix else SELECT)
    except RowError as error:
        return problem, error
    return with_pass_rate(problem, grades), None


class Measurer:
    """For the stages after `measure`: keeps the pass rates that rows bring, if they are known to be this policy's.

    Rows from anywhere else may have been edited, so they are measured again, which is free if the store has them.
    """

    def __init__(self, source: Source, session: Session, settings: Measuring) -> None:
        self.solver = session.policy_solver(settings)
        self._rollouts = settings.rollouts
        before = source.manifest.policy if source.manifest and source.is_as_written else None
        self._trusted = bool(before and session.policy and before.key == session.policy.key)

    async def ensure(self, row: Row) -> Row:
        """The row with a pass rate from at least `rollouts` samples."""
        if self._trusted and (row[0].rollouts or 0) >= self._rollouts:
            return row
        return await measured(row, self.solver, self._rollouts)

    async def ensure_if_unsolved(self, row: Row) -> Row:
        """The same, but a row that is known to have a success is not measured further."""
        return row if self._trusted and row[0].successes else await self.ensure(row)
